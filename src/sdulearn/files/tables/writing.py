"""Write a table whole or not at all, with users' text kept as text."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sdulearn.errors import InputError
from sdulearn.files.atomic import atomic_path
from sdulearn.files.tables.reading import split_sheet

# What a spreadsheet would run as a formula. A plain negative number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = [split_sheet(path)[0] for path in inputs if path]
    for path in filter(None, outputs):
        for other in taken:
            both_exist = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (both_exist and path.samefile(other)):
                raise InputError(f"Writing {path} would replace {other}. Choose another name.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
        taken.append(path)


def check_format(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".npy", ".gz", ".bz2", ".xz", ".zip"):
        raise InputError(f"{path} cannot be written in that format. Use .csv, .tsv or .parquet.")


def write_table(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """As Parquet or TSV if the name says so, and otherwise as CSV."""
    with atomic_path(path) as draft:
        if path.suffix.lower() == ".parquet":
            _write_parquet(draft, chunks)
            return
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        with draft.open("w", encoding="utf-8", newline="") as stream:
            for place, chunk in enumerate(chunks):
                words = [name for name in chunk if chunk[name].dtype.kind not in "biuf"]
                safe = chunk.assign(**{name: chunk[name].map(_as_text) for name in words})
                safe.to_csv(stream, sep=separator, header=not place, index=False)


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_parquet(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    import pyarrow.parquet

    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
