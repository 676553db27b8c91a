"""Questions and groups as the page's script takes them, with users' text cut to what fits."""

from dataclasses import asdict, replace
from typing import Any

from sdulearn.asking.items import FieldComparer, Items
from sdulearn.asking.page.refits import Group, Refit
from sdulearn.asking.pool import Question

View = dict[str, Any]

# Nobody reads more than this of an item before answering.
_MAX_FIELDS = 40
_MAX_FIELD_LENGTH = 200
_MAX_TEXT_LENGTH = 5000
# An example takes two or three lines.
_MAX_CAPTION_LENGTH = 90
_N_CAPTION_FIELDS = 2
_N_WRITTEN_EXAMPLES = 4


class Viewer:
    def __init__(self, items: Items) -> None:
        self._items = items
        self._comparer = FieldComparer(items)

    def question(self, question: Question) -> View:
        """Whether it was chosen is left out, since that could sway the answer."""
        fields = self._comparer.compare(question.a, question.b)
        most_different = sorted(fields, key=lambda field: -field.gap)[:_MAX_FIELDS]
        shown_names = {field.name for field in most_different}
        shown = [
            replace(field, values=_cut_both(field.values))
            for field in fields
            if field.name in shown_names
        ]
        return {
            "items": [self._item(question.a), self._item(question.b)],
            "fields": [asdict(field) for field in shown],
            "n_hidden_fields": len(fields) - len(shown),
        }

    def pictures(self, row: int) -> list[str]:
        """The addresses of a row's pictures. They hold numbers, and never a path."""
        return [
            f"picture/{row}/{number}"
            for number, name in enumerate(self._items.names_of("image"))
            if self._items.picture(row, name) is not None
        ]

    def groups(self, refit: Refit, names: dict[int, str]) -> list[View]:
        """`names` are labels of rows. A group goes by those of its own rows."""
        return [self._group(group, refit, names) for group in refit.groups]

    def _item(self, row: int) -> View:
        cells = self._cells(row)
        texts = [
            {"name": name, "value": _cut(cells[name], _MAX_TEXT_LENGTH)}
            for name in self._items.names_of("text")
        ]
        return {"id": self._id(row), "pictures": self.pictures(row), "texts": texts}

    def _group(self, group: Group, refit: Refit, names: dict[int, str]) -> View:
        named = [row for row in names if refit.group_of_row[row] == group.number]
        rows = list(dict.fromkeys([*named, *group.examples]))[: len(group.examples)]
        if not self._items.names_of("image") and len(rows) > _N_WRITTEN_EXAMPLES:
            rows = rows[::2]
        return {
            "name": " / ".join(dict.fromkeys(names[row] for row in named)),
            "share": group.share,
            "examples": [self._example(row, refit.important_columns) for row in rows],
        }

    def _example(self, row: int, important_columns: list[str]) -> View:
        cells = self._cells(row)
        texts = [cells[name] for name in self._items.names_of("text")]
        fields = self._items.names_of("field")
        important = [name for name in important_columns if name in cells] or fields
        parts = texts or [f"{name} {cells[name]}" for name in important[:_N_CAPTION_FIELDS]]
        return {
            "row": row,
            "id": self._id(row),
            "picture": next(iter(self.pictures(row)), None),
            "caption": _cut(", ".join(parts), _MAX_CAPTION_LENGTH),
        }

    def _id(self, row: int) -> str:
        return _cut(self._items.ids[row], _MAX_FIELD_LENGTH)

    def _cells(self, row: int) -> dict[str, str]:
        names = [column.name for column in self._items.columns]
        return dict(zip(names, self._items.cells(row), strict=True))


def _cut_both(values: tuple[str, str]) -> tuple[str, str]:
    return _cut(values[0], _MAX_FIELD_LENGTH), _cut(values[1], _MAX_FIELD_LENGTH)


def _cut(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
