"""Items, questions and groups as the page's script takes them, with users' text cut to fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdulearn.asking.asked import AskedPairs
from sdulearn.asking.checker import Findings
from sdulearn.asking.groups import Group, Groups, Names
from sdulearn.asking.items import FieldComparer, FieldComparison, Items, cut
from sdulearn.asking.screens import Screen
from sdulearn.tables.content_keys import is_content_key
from sdulearn.tables.io.cells import fold

View = dict[str, Any]

# Nobody compares more fields than this, or longer ones. A text is shown whole, as it is read.
_MAX_FIELDS = 40
_MAX_FIELD_LENGTH = 1000
# An item with no more fields than this is taken in at a glance.
_MAX_GLANCED_FIELDS = 8
_N_EXAMPLES = 3
_N_PICTURED_EXAMPLES = 4
_N_OTHERS = 12
_ANSWERS_PER_PAGE = 25


class Viewer:
    def __init__(self, items: Items) -> None:
        self.columns: Sequence[str] = ()
        """The most telling first."""
        self._items = items
        self._comparer = FieldComparer(items)

    @property
    def may_pick(self) -> bool:
        """Whether several groups fit on a screen. Fields are compared in a table, with one."""
        n_fields = len(self._items.names_of("field"))
        return n_fields <= _MAX_GLANCED_FIELDS and n_fields < len(self._items.columns)

    def screen(self, screen: Screen) -> View:
        row, members = screen.question.a, screen.options[0].members
        is_pick = len(screen.options) > 1
        fields = [] if is_pick else self._fields(row, members)
        most_different = sorted(fields, key=lambda field: -field["gap"])[:_MAX_FIELDS]
        shown_names = {field["name"] for field in most_different}
        return {
            "item": self._whole(row, with_fields=is_pick),
            "options": [
                {
                    "title": option.title,
                    "members": [self._whole(one, with_fields=is_pick) for one in option.members],
                }
                for option in screen.options
            ],
            "fields": [field for field in fields if field["name"] in shown_names],
            "n_hidden_fields": len(fields) - len(shown_names),
        }

    def pictures(self, row: int) -> list[str]:
        """The addresses of a row's pictures. They hold numbers, and never a path."""
        return [
            f"picture/{row}/{number}"
            for number, name in enumerate(self._items.names_of("image"))
            if self._items.picture(row, name) is not None
        ]

    def card(self, group: Group, groups: Groups, names: Names) -> View:
        n_examples = _N_PICTURED_EXAMPLES if self._items.names_of("image") else _N_EXAMPLES
        examples = [*group.members, *groups.others_in(group, _N_OTHERS)][:n_examples]
        return {
            "number": group.number,
            "name": group.name(names),
            "title": group.title(names),
            "share": groups.share(group),
            "examples": list(map(self._brief, examples)),
        }

    def group(self, group: Group, groups: Groups, names: Names) -> View:
        def listed(rows: list[int]) -> list[View]:
            return [self._brief(row, n_fields=_MAX_GLANCED_FIELDS) for row in rows]

        return self.card(group, groups, names) | {
            "members": listed(group.members),
            "others": listed(groups.others_in(group, _N_OTHERS)),
            "nearest": [other.number for other in groups.nearest(group)],
        }

    def answers(self, asked: AskedPairs, search: str, page: int) -> View:
        """A page of those whose number is `search`, or whose items hold it, from the newest."""
        places = np.arange(len(asked))[::-1]
        if words := fold(search):
            rows = np.unique(asked.pairs).tolist()
            found = [row for row in rows if words in fold(" ".join(self._texts(row)))]
            has_words = places[np.isin(asked.pairs[places], found).any(axis=1)].tolist()
            numbered = [place for place in places.tolist() if str(place + 1) == words]
            places = np.array(list(dict.fromkeys(numbered + has_words)), np.int64)
        start = page * _ANSWERS_PER_PAGE
        is_check = asked.is_check
        lines = [
            {
                "number": place + 1,
                "items": list(map(self._brief, asked.pairs[place].tolist())),
                "answer": asked.answers[place],
                "is_check": bool(is_check[place]),
            }
            for place in places[start : start + _ANSWERS_PER_PAGE].tolist()
        ]
        return {"lines": lines, "has_more": start + _ANSWERS_PER_PAGE < len(places)}

    def _fields(self, row: int, members: list[int]) -> list[View]:
        """A field differs as much as it does from the nearest member's."""

        def field(comparisons: Sequence[FieldComparison]) -> View:
            first, nearest = comparisons[0], min(comparisons, key=lambda one: one.gap)
            values = [first.values[0], *(one.values[1] for one in comparisons)]
            ranks = [one.ranks or (None, None) for one in comparisons]
            return {
                "name": first.name,
                "values": [cut(value, _MAX_FIELD_LENGTH) for value in values],
                "ranks": [ranks[0][0], *(of_member for _, of_member in ranks)],
                "difference": nearest.difference,
                "gap": nearest.gap,
            }

        by_member = [self._comparer.compare(row, member) for member in members]
        return list(map(field, zip(*by_member, strict=True)))

    def _whole(self, row: int, *, with_fields: bool) -> View:
        cells = self._items.named_cells(row)
        fields = self._items.names_of("field") if with_fields else []
        return {
            "id": self._id(row),
            "pictures": self.pictures(row),
            "texts": [cells[name] for name in self._items.names_of("text")],
            "fields": ", ".join(f"{name} {cut(cells[name], _MAX_FIELD_LENGTH)}" for name in fields),
        }

    def _brief(self, row: int, **size: int) -> View:
        return {
            "row": row,
            "id": self._id(row),
            "picture": next(iter(self.pictures(row)), None),
            "caption": self._items.caption(row, self.columns, **size),
        }

    def _id(self, row: int) -> str:
        name = self._items.ids[row]
        return f"row {row}" if is_content_key(name) else cut(name, _MAX_FIELD_LENGTH)

    def _texts(self, row: int) -> list[str]:
        return [self._id(row), *self._items.cells(row)]


def findings_view(findings: Findings, titles: Sequence[str]) -> View:
    """`titles` are those of the model's groups."""
    measured = findings.measurement
    return {
        "accuracy": measured.accuracy,
        "interval": measured.interval,
        "n_rows": measured.n_rows,
        "n_groups": measured.n_groups,
        "constant": measured.constant,
        "noise_rates": measured.noise_rates,
        "precisions": [
            (title, precision)
            for title, precision in zip(titles, findings.precision.tolist(), strict=True)
            if not np.isnan(precision)
        ],
        "twins": [(titles[first], titles[second]) for first, second in findings.twins],
    }
