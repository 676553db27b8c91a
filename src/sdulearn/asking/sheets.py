"""Write a sheet for other people: as a spreadsheet, or as tasks for Label Studio.

Questions have the columns a, b, answer and chosen, so `fit` reads them back with no options.
"""

import csv
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

from sdulearn.asking.items import Items
from sdulearn.asking.label_studio import label_studio_files
from sdulearn.asking.sheet_layout import Sheet
from sdulearn.asking.xlsx import xlsx_files
from sdulearn.core.errors import InputError, setting
from sdulearn.tables.ids import guard_id, guard_id_in_csv
from sdulearn.tables.io.writing import escape_formula

# Weeks of work for one person. Later batches ask better questions than one huge batch.
_MAX_QUESTIONS = 10_000
# Nobody compares more fields than this.
_MAX_COLUMNS = 1000
# A sheet is built in memory, and this many take some tens of seconds.
_MAX_SHOWN_CELLS = 500_000
# They are embedded. With as many again of further members, they take about 200 MB.
_MAX_PICTURES = 4000
_MAX_ID_LENGTH = 10_000
# In units of UTF-16. Excel takes 32,767, and an escape or a guard may add a few.
_MAX_CELL_LENGTH = 32_000


@dataclass(frozen=True)
class _Format:
    render: Callable[[Sheet], Sequence[bytes]]
    """Gives the content of the sheet, and then that of each companion."""
    guard_id: Callable[[str], str] = guard_id
    companion_suffixes: tuple[str, ...] = ()
    embeds_pictures: bool = True
    is_spreadsheet: bool = True


def write_sheet(path: Path, sheet: Sheet, items: Items) -> list[Path]:
    """Write a sheet of these items in the format of the suffix. Returns the files."""
    check_sheet(path, len(sheet.lines), items)
    form = _format_of(path)
    if form.is_spreadsheet:
        _check_lengths(sheet)
    elif not sheet.choices:
        raise InputError("Groups are named in a spreadsheet. Use .xlsx or .csv.")
    contents = form.render(_with_guarded_ids(sheet, form, items))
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


def _check_lengths(sheet: Sheet) -> None:
    """People must see all that the model reads, so a text is never cut."""
    for line in sheet.lines:
        for cells in line.cells:
            for name, text in zip(line.ids, cells.texts, strict=False):
                if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
                    raise InputError(
                        f"The cell {cells.block.name!r} of {name} has over "
                        f"{_MAX_CELL_LENGTH:,} characters, which no spreadsheet shows. Answer on "
                        "the page, or write a .json for Label Studio."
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


def _with_guarded_ids(sheet: Sheet, form: _Format, items: Items) -> Sheet:
    all_ids = set(items.ids)
    guarded = {name: form.guard_id(name) for line in sheet.lines for name in line.ids}
    for name, cell in guarded.items():
        if len(cell) > _MAX_ID_LENGTH:
            raise InputError(
                f"The id {name[:40]!r}… is too long for a sheet, which takes "
                f"{_MAX_ID_LENGTH:,} characters. Name others with {setting('id_column')}."
            )
        if cell != name and cell in all_ids:
            raise InputError(
                f"The ids {name!r} and {cell!r} could not be told apart in this sheet. Change one, "
                "or use another format."
            )
    lines = [replace(line, ids=[guarded[name] for name in line.ids]) for line in sheet.lines]
    return replace(sheet, lines=lines)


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


def _csv_files(sheet: Sheet) -> list[bytes]:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(map(escape_formula, sheet.header))
    for line in sheet.lines:
        texts = [escape_formula(text) for cells in line.cells for text in cells.texts]
        writer.writerow([escape_formula(line.answer), *texts, *line.ids, line.mark])
    return [text.getvalue().encode("utf-8-sig")]  # Excel knows UTF-8 only by its byte order mark.


_FORMATS = {
    ".xlsx": _Format(xlsx_files),
    ".csv": _Format(_csv_files, guard_id=guard_id_in_csv, embeds_pictures=False),
    ".json": _Format(label_studio_files, companion_suffixes=(".xml",), is_spreadsheet=False),
}
