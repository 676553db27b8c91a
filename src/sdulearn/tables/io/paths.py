"""Make sense of the paths that users give, and keep an output from replacing an input."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from sdulearn.core.errors import InputError


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The file and the sheet of `book.xlsx#Name`, unless a file has that whole name."""
    file_name, _, sheet = path.name.rpartition("#")
    if not file_name or path.exists():
        return path, None
    return path.with_name(file_name), sheet


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = [split_sheet(path)[0] for path in inputs if path is not None]
    for path in outputs:
        if path is None:
            continue
        for other in taken:
            if _is_same_file(path, other):
                raise InputError(f"Writing {path} would replace {other}. Choose another name.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
        taken.append(path)


def check_distinct(paths: Iterable[Path]) -> None:
    """Refuse a table that is given twice, under any name. Two sheets of a workbook differ."""
    for first, second in combinations(paths, 2):
        first_file, first_sheet = split_sheet(first)
        second_file, second_sheet = split_sheet(second)
        if first_sheet == second_sheet and _is_same_file(first_file, second_file):
            fault = "is given twice" if first == second else f"is the same file as {first}"
            raise InputError(f"{second} {fault}, so its answers would count double. Give it once.")


def _is_same_file(first: Path, second: Path) -> bool:
    """By name, for files that do not exist yet, or else as two links to one file."""
    if first.resolve() == second.resolve():
        return True
    return first.exists() and second.exists() and first.samefile(second)
