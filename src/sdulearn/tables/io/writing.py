"""Write a table whole or not at all, with users' text kept as text."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError

# What a spreadsheet would run as a formula. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")
# Formats that are read but not written. CSV under such a name would not open.
_READ_ONLY_SUFFIXES = (".xlsx", ".xls", ".ods", ".npy", ".gz", ".bz2", ".xz", ".zst", ".zip")
_MAX_HEADER_LENGTH = 10_000


def check_format(path: Path) -> None:
    """Refuse, before any work, a name that promises a format that is not written."""
    if path.suffix.lower() in _READ_ONLY_SUFFIXES:
        raise InputError(f"{path} cannot be written in that format. Use .csv, .tsv or .parquet.")


def check_holds(path: Path, columns: Collection[str], content: str) -> None:
    """Refuse to replace a file unless it has these `columns`, as an earlier output would."""
    if not path.is_file() or not path.stat().st_size:
        return
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        names = []
        with suppress(pa.ArrowException):
            names = pyarrow.parquet.read_schema(path).names
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            names = re.findall(r"\w+", stream.readline(_MAX_HEADER_LENGTH))
    if not set(columns) <= set(names):
        raise InputError(
            f"{path} exists, and holds no {content}. Choose another name, or remove it."
        )


def write_table(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """Write one or more chunks as Parquet or TSV if the name says so, and otherwise as CSV."""
    suffix = path.suffix.lower()
    with atomic_path(path) as draft:
        if suffix == ".parquet":
            _write_parquet(draft, chunks)
        else:
            _write_delimited(draft, chunks, separator="\t" if suffix == ".tsv" else ",")


def _write_delimited(path: Path, chunks: Iterable[pd.DataFrame], separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        for position, chunk in enumerate(chunks):
            text_columns = [name for name in chunk if chunk[name].dtype.kind not in "biuf"]
            safe = chunk.assign(**{name: chunk[name].map(escape_formula) for name in text_columns})
            safe.to_csv(stream, sep=separator, header=position == 0, index=False)


def escape_formula(value: object) -> object:
    """An apostrophe before a cell makes a spreadsheet show it as text."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value


def _write_parquet(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    import pyarrow.parquet

    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
