"""Write a batch of questions for other people: as a spreadsheet, or as tasks for Label Studio.

Every format has the columns a, b, answer and chosen, so `fit` reads it back with no options.
"""

import csv
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

import pandas as pd

from sdulearn.asking.items import Column, Items
from sdulearn.asking.sheets.content import (
    MAX_SHOWN_CHARACTERS,
    SIDES,
    ShownQuestion,
    headings,
    lay_out,
    shown_columns,
)
from sdulearn.asking.sheets.label_studio import label_studio_files
from sdulearn.asking.sheets.xlsx import xlsx_files
from sdulearn.errors import InputError, setting
from sdulearn.io.writing import escape_formula
from sdulearn.tabular.ids import guard_id, guard_id_in_csv

# Weeks of work for one person. Later batches ask better questions than one huge batch.
_MAX_QUESTIONS = 10_000
# Nobody compares more fields than this.
_MAX_COLUMNS = 1000
# A sheet is built in memory, and this many take some tens of seconds.
_MAX_SHOWN_CELLS = 500_000
# They are embedded, and this many take about 100 MB.
_MAX_PICTURES = 4000


@dataclass(frozen=True)
class _Format:
    render: Callable[[list[ShownQuestion], list[Column]], Sequence[bytes]]
    """Gives the content of the sheet, and then that of each companion."""
    guard_id: Callable[[str], str] = guard_id
    companion_suffixes: tuple[str, ...] = ()
    embeds_pictures: bool = True


def _csv_files(questions: list[ShownQuestion], columns: list[Column]) -> list[bytes]:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(["answer", *map(escape_formula, headings(columns)), *SIDES, "chosen"])
    for question in questions:
        cells = [escape_formula(cell) for one in question.comparisons for cell in one.texts]
        writer.writerow(["", *cells, *question.ids, str(question.chosen).lower()])
    return [text.getvalue().encode("utf-8-sig")]  # Excel knows UTF-8 only by its byte order mark.


_FORMATS = {
    ".xlsx": _Format(xlsx_files),
    ".csv": _Format(_csv_files, guard_id=guard_id_in_csv, embeds_pictures=False),
    ".json": _Format(label_studio_files, companion_suffixes=(".xml",)),
}


def write_sheet(path: Path, questions: pd.DataFrame, items: Items) -> list[Path]:
    """Write `questions`, from `suggest_pairs`, in the format of the suffix. Returns the files."""
    check_sheet(path, len(questions), items)
    form = _format_of(path)
    laid_out = _with_guarded_ids(lay_out(questions, items), form, items)
    contents = form.render(laid_out, shown_columns(items))
    paths = _paths(path, form)
    _write_new_files(dict(zip(paths, contents, strict=True)))
    return paths


def check_sheet(path: Path, n_questions: int, items: Items | None = None) -> None:
    """Refuse, before any work, a sheet that would replace a file or be past a limit."""
    form = _format_of(path)
    for file in _paths(path, form):
        if file.exists() or file.is_symlink():
            raise InputError(f"{file} exists, and may hold someone's work. Choose another name.")
    if items is not None and len(items.columns) > _MAX_COLUMNS:
        raise InputError(
            f"The items have {len(items.columns):,} columns, and a sheet shows at most "
            f"{_MAX_COLUMNS:,}. Leave some out with {setting('ignore')}."
        )
    limit, reason = _question_limit(form, items)
    if n_questions > limit:
        raise InputError(
            f"A sheet holds at most {limit:,} questions{reason}, and not {n_questions:,}. Write "
            "several smaller ones."
        )


def _question_limit(form: _Format, items: Items | None) -> tuple[int, str]:
    """The most questions that a sheet of these items may hold, and words for the reason."""
    limits = [(_MAX_QUESTIONS, "")]
    if items is not None and items.columns:
        n_columns = len(items.columns)
        limits.append((_MAX_SHOWN_CELLS // (2 * n_columns), f" about {n_columns:,} columns"))
        n_pictures = 2 * len(items.names_of("image"))
        if n_pictures and form.embeds_pictures:
            limits.append((_MAX_PICTURES // n_pictures, f" of {n_pictures} pictures each"))
    return min(limits)


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"{path} names no format of a sheet. Use .xlsx or .csv, or .json for Label Studio."
        )
    return _FORMATS[path.suffix.lower()]


def _paths(path: Path, form: _Format) -> list[Path]:
    return [path, *map(path.with_suffix, form.companion_suffixes)]


def _with_guarded_ids(
    questions: list[ShownQuestion], form: _Format, items: Items
) -> list[ShownQuestion]:
    all_ids = set(items.ids)
    guarded = {name: form.guard_id(name) for question in questions for name in question.ids}
    for name, cell in guarded.items():
        if len(cell) > MAX_SHOWN_CHARACTERS:
            raise InputError(
                f"The id {name[:40]!r}… is too long for a sheet, which takes "
                f"{MAX_SHOWN_CHARACTERS:,} characters. Name others with {setting('id_column')}."
            )
        if cell != name and cell in all_ids:
            raise InputError(
                f"The ids {name!r} and {cell!r} could not be told apart in this sheet. Change one, "
                "or use another format."
            )
    return [replace(one, ids=[guarded[name] for name in one.ids]) for one in questions]


def _write_new_files(contents: dict[Path, bytes]) -> None:
    """All of them or none, and never over a file, even one that has only just appeared."""
    with ExitStack() as undo:
        for path, content in contents.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
                undo.callback(path.unlink)
                path.write_bytes(content)
            except OSError as error:
                raise InputError(
                    f"{path} cannot be written ({error.strerror}). Choose another place."
                ) from None
        undo.pop_all()
