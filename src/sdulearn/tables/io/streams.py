"""A file's bytes and lines, whatever its compression and its text encoding."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes
from xopen import xopen

from sdulearn.core.errors import InputError, setting, warn_data

# A line is held whole, so a file with no line ends must be refused before it fills the memory.
MAX_LINE_LENGTH = 1 << 24

_ZIP_SIGNATURE = b"PK\x03\x04"
BYTE_ORDER_MARK = "\ufeff"
# DOS ends a text file with Ctrl-Z, and some programs pad one with zeros.
_PADDING = "\x1a\0"

# Left to choose among all code pages, charset-normalizer misreads Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# It drops a reading that looks too little like prose, and a table of ids and symbols often does.
_NO_LIMIT_ON_MESS = 100.0
# The size of the sample that it is shown.
_SAMPLE_SIZE = 1 << 20
# A small archive can unpack to gigabytes, so the search for a sample ends after this many blocks.
_MAX_BLOCKS = 128
# Of the longest code unit, UTF-32's.
_UNIT_SIZE = 4
# A table has a digit or a separator far sooner than this. A binary file may never have one.
_MAX_EXTRA_UNITS = 100_000
# UTF-16 that is misread as single bytes is nearly half zeros. Padded cells leave far fewer.
_MAX_SHARE_OF_ZEROS = 0.3
_CONTROL_CHARACTER = re.compile("[\x01-\x08\x0e-\x1a]")


def starts_with(path: Path, signature: bytes) -> bool:
    """Whether the file itself, not what it unpacks to, starts with these bytes."""
    with path.open("rb") as stream:
        return stream.read(len(signature)) == signature


def is_zip(path: Path) -> bool:
    """Whether the file is a zip archive, as most workbooks are too. It may be a damaged one."""
    return starts_with(path, _ZIP_SIGNATURE)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed file, or of the only file in a zip archive.

    Damaged compression raises an OSError.
    """
    try:
        with _open_only_member(path) if is_zip(path) else _open_decompressed(path) as stream:
            yield stream
    except (OSError, ValueError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has an exception of its own.
        raise OSError(str(error)) from error


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    # xopen goes by the content only if it sees no name, and a browser that unpacks a download
    # often leaves it its .gz. With threads=0 it starts no other program.
    with (
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as nameless,
        xopen(nameless, "rb", threads=0) as stream,
    ):
        yield stream


@contextmanager
def _open_only_member(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        # Folders do not count, nor does the metadata that macOS adds.
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{path} is an archive of {len(names)} files. Unpack the table.")
        with archive.open(names[0]) as stream:
            yield stream


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """The lines of a text file with their ends, which may be LF, CRLF or CR."""
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        try:
            while line := text.readline(MAX_LINE_LENGTH):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(
                        f"{path} has a line of over {MAX_LINE_LENGTH:,} characters, which is the "
                        "limit. Check that it is a table with a line for each row."
                    )
                yield line.lstrip(BYTE_ORDER_MARK).rstrip(_PADDING)
        except UnicodeError:
            raise InputError(
                f"{path} is not text in the encoding {encoding}. Name its own with "
                f"{setting('encoding')}."
            ) from None


def resolve_encoding(path: Path, given: str | None) -> str:
    """The name of the codec to read `path` with. A file that is not text is refused."""
    if given is not None:
        _check_known(given)
        return given
    matches = from_bytes(
        _sample(path),
        cp_isolation=_ENCODINGS,
        threshold=_NO_LIMIT_ON_MESS,
        preemptive_behaviour=False,  # A cell that says "charset=…" declares nothing.
    )
    candidates = [match.encoding for match in matches if _may_be_table(str(match), match.encoding)]
    if not candidates:
        raise InputError(
            f"{path} is not a table that sdulearn reads. Save it as CSV, TSV, xlsx, Parquet, npy "
            f"or LIBSVM, or if it is text, name its encoding with {setting('encoding')}."
        )
    # The library ranks readings as prose, but hardly any other text is valid UTF-8 by chance.
    encoding = "utf_8" if "utf_8" in candidates else candidates[0]
    if encoding == "cp1252":
        warn_data(
            f"{path} is not UTF-8, so it was read as Windows-1252. {setting('encoding')} names "
            "another."
        )
    return encoding


def _check_known(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None


def _may_be_table(text: str, encoding: str) -> bool:
    """Binary files have zeros among control codes, and misread UTF-16 has no separators."""
    text = text.rstrip("\0\x1a")
    n_zeros = text.count("\0")
    may_be_padded = encoding in ("utf_8", "cp1252") and n_zeros < _MAX_SHARE_OF_ZEROS * len(text)
    if n_zeros and (not may_be_padded or _CONTROL_CHARACTER.search(text)):
        return False
    return text.isascii() or any(separator in text for separator in "\n\r\t,;")


def _sample(path: Path) -> bytes:
    """The first block that is more than ASCII, on which the encodings differ, or else the first."""
    with open_bytes(path) as stream:
        first = _read_block(stream)
        block = first
        for _ in range(_MAX_BLOCKS):
            if not block.isascii():
                return block
            block = _read_block(stream)
    return first


def _read_block(stream: IO[bytes]) -> bytes:
    """A block that goes on until it ends in ASCII, and so not within a character."""
    parts = [stream.read(_SAMPLE_SIZE)]
    while not parts[-1][-_UNIT_SIZE:].isascii() and len(parts) <= _MAX_EXTRA_UNITS:
        parts.append(stream.read(_UNIT_SIZE))
    return b"".join(parts)
