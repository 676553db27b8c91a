"""The public data sets: where each comes from, and how it is obtained and read.

docs/params.md credits them.
"""

import hashlib
import os
import tarfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from sdulearn.core.errors import InputError

DATA_DIR = "SDULEARN_DATA_DIR"
"""The environment variable that names a folder of the user's own copies."""

# What reading a damaged or truncated compressed file may raise.
_UNREADABLE = (OSError, EOFError, zlib.error)

# A server that sends nothing for this long is given up.
_TIMEOUT_SECONDS = 30

Labelled = tuple[NDArray[Any], NDArray[Any]]
"""X, as (n_rows, n_features), and the class of each row."""

# One byte for the class, and one for each colour of 32 × 32 pixels.
_CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32


@dataclass(frozen=True)
class RemoteFile:
    """A file of a public data set. Checksums are written "algorithm:digest"."""

    name: str
    url: str
    checksum: str | None = None
    content_checksum: str | None = None
    """Of the decompressed content, which also vouches for a copy that was compressed anew."""
    other_names: tuple[str, ...] = ()
    """Patterns for the names that a local copy may have."""


def obtain(file: RemoteFile, downloads: Path, retries: int = 2) -> Path:
    """The path of a sound copy of the file. With SDULEARN_DATA_DIR set, nothing is downloaded."""
    folder = os.environ.get(DATA_DIR)
    if folder:
        return _find(file, Path(folder).expanduser())
    return _download(file, downloads, retries)


def _find(file: RemoteFile, folder: Path) -> Path:
    """The first sound copy of the file in `folder`, or in a folder just below it."""
    matches = []
    for name in (file.name, *file.other_names):
        matches += sorted(folder.glob(name))
        matches += sorted(folder.glob(f"*/{name}"))
    copies = [path for path in matches if path.is_file()]
    if not copies:
        raise InputError(
            f"{file.name} is not in {folder.resolve()}, which {DATA_DIR} names, or in a folder "
            f"just below it. Save {file.url} there under that name, or unset {DATA_DIR} to "
            "download it."
        )
    for path in copies:
        if _is_sound(path, file):
            return path
    raise InputError(f"{copies[0]} is damaged: its checksum is wrong. Replace it with {file.url}.")


def _is_sound(path: Path, file: RemoteFile) -> bool:
    """Whether a local copy has the right checksum, as far as one is known."""
    try:
        if file.content_checksum:
            return _matches(open_decompressed(path), file.content_checksum)
        if file.checksum and path.name == file.name:
            return _matches(path.open("rb"), file.checksum)
    except _UNREADABLE:
        return False
    return True  # No checksum is known for it. The catalog checks the shape of what is read.


def _matches(stream: IO[bytes], checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == expected  # type: ignore[call-overload]


def _download(file: RemoteFile, downloads: Path, retries: int) -> Path:
    import pooch

    # pooch writes to a temporary file, and moves it into place only when its checksum is right.
    store = pooch.create(
        downloads,
        base_url="",
        registry={file.name: file.checksum},
        urls={file.name: file.url},
        retry_if_failed=retries,
    )
    try:
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)
        return Path(store.fetch(file.name, downloader=downloader))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"Could not download {file.url} ({cause}). Save it as {downloads / file.name}, or "
            f"put {file.name} in a folder and set {DATA_DIR} to that folder."
        ) from error


def open_decompressed(path: Path) -> IO[bytes]:
    """Open a local file for reading, and decompress it as its suffix says."""
    return xopen(path, "rb", threads=0)  # With threads=0 it starts no other program.


def read_digits(_: list[Path]) -> Labelled:
    """The 8 × 8 digits that come with scikit-learn, so there is no file to read."""
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


def read_breast_cancer(_: list[Path]) -> Labelled:
    """The Wisconsin diagnoses that come with scikit-learn, so there is no file to read."""
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer(return_X_y=True)


def read_libsvm(paths: list[Path], n_features: int) -> Labelled:
    """Read LIBSVM files, one after the other, into a dense matrix.

    `n_features` is stated because a file does not show features that are 0 in all its rows.
    """
    from sklearn.datasets import load_svmlight_file

    parts = [load_svmlight_file(path, n_features=n_features, zero_based=False) for path in paths]
    X = np.concatenate([X_part.astype(np.float32).toarray() for X_part, _ in parts])
    classes = np.concatenate([classes_part for _, classes_part in parts])
    return X, classes


def read_mnist(paths: list[Path]) -> Labelled:
    """Read four IDX files: the training images, their labels, the test images and their labels."""
    train_images, train_classes, test_images, test_classes = paths
    images = np.concatenate([_read_idx(train_images), _read_idx(test_images)])
    classes = np.concatenate([_read_idx(train_classes), _read_idx(test_classes)])
    return images.reshape(len(images), -1), classes


def read_cifar(paths: list[Path]) -> Labelled:
    """Read the batches in one archive of CIFAR-10's binary version, in the order of their names."""
    batches = {}
    with tarfile.open(paths[0], "r:*") as archive:
        for member in archive:
            stream = archive.extractfile(member) if member.name.endswith(".bin") else None
            if stream is not None:
                batches[member.name] = stream.read()
    content = b"".join(batches[name] for name in sorted(batches))
    records = np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD_BYTES)
    return records[:, 1:], records[:, 0]


def read_covertype(paths: list[Path]) -> Labelled:
    """Read one CSV file of whole numbers, with the class in the last column."""
    with open_decompressed(paths[0]) as stream:
        table = np.loadtxt(stream, np.int16, delimiter=",", ndmin=2)
    return table[:, :-1], table[:, -1]


def _read_idx(path: Path) -> NDArray[np.uint8]:
    """Read an IDX file of bytes. Its header is a magic number, and then the size of each axis."""
    with open_decompressed(path) as stream:
        magic_number = stream.read(4)
        n_axes = magic_number[3]
        shape = np.frombuffer(stream.read(4 * n_axes), ">u4")
        return np.frombuffer(stream.read(), np.uint8).reshape(shape)


@dataclass(frozen=True)
class Source:
    """A public data set: its files, and the reader that is given their local paths."""

    read: Callable[[list[Path]], Labelled]
    shapes: tuple[tuple[int, int], ...]
    """The shapes (n_rows, n_features) that a complete copy may have."""
    files: tuple[RemoteFile, ...] = ()


_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets"


def _a9a(name: str, sha256: str) -> RemoteFile:
    return RemoteFile(
        name,
        url=f"{_LIBSVM}/binary/{name}",
        checksum=f"sha256:{sha256}",
        content_checksum=f"sha256:{sha256}",
        other_names=(f"{name}.bz2",),
    )


def _mnist(name: str, md5: str) -> RemoteFile:
    url = f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}"
    return RemoteFile(name, url, checksum=f"md5:{md5}")


def _sensit(name: str, n_features: int) -> Source:
    """One of the SensIT Vehicle data sets, which differ in their sensors."""
    files = [
        RemoteFile(file_name, url=f"{_LIBSVM}/multiclass/vehicle/{file_name}")
        for file_name in (f"{name}.bz2", f"{name}.t.bz2")
    ]
    return Source(
        partial(read_libsvm, n_features=n_features),
        shapes=((98_528, n_features),),
        files=tuple(files),
    )


SOURCES = {
    "digits": Source(read_digits, shapes=((1797, 64),)),
    "breast-cancer": Source(read_breast_cancer, shapes=((569, 30),)),
    "a9a": Source(
        partial(read_libsvm, n_features=123),
        shapes=((48_842, 123),),
        files=(
            _a9a("a9a", "f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906"),
            _a9a("a9a.t", "1f448a153f0320399a7e40836eb207655b0bde0f21fc941cc472193daa9f5de9"),
        ),
    ),
    "mnist": Source(
        read_mnist,
        shapes=((70_000, 784),),
        files=(
            _mnist("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
            _mnist("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
            _mnist("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
            _mnist("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
        ),
    ),
    "cifar10": Source(
        read_cifar,
        shapes=((60_000, 3072), (12_000, 3072)),  # The whole archive, or a copy with two classes.
        files=(
            RemoteFile(
                "cifar-10-binary.tar.gz",
                url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
                checksum="md5:c32a1d4ab5d03f1284b67883e8d87530",
                other_names=("cifar-10-binary-*.tar.*",),
            ),
        ),
    ),
    "covertype": Source(
        read_covertype,
        shapes=((581_012, 54),),
        files=(
            RemoteFile(
                "covtype.data.gz",
                url="https://ndownloader.figshare.com/files/5976039",
                checksum="sha256:614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
                content_checksum="sha256:0a9371cef7c964b5475d6053cc3e0894a5aa6f65ad1ed3ecb01c45aa96217945",
                other_names=("covtype.data",),
            ),
        ),
    ),
    "acoustic": _sensit("acoustic", n_features=50),
    "combined": _sensit("combined", n_features=100),
}


def load_source(source: Source, downloads: Path) -> Labelled:
    """Obtain and read a source's files, and check that all its rows are there."""
    paths = [obtain(file, downloads) for file in source.files]
    cure = " ".join(
        f"Replace {path} with {file.url}." for path, file in zip(paths, source.files, strict=True)
    )
    try:
        X, classes = source.read(paths)
    except (*_UNREADABLE, ValueError, tarfile.TarError) as error:
        raise InputError(f"A data file is damaged ({error}). {cure}") from error
    if X.shape not in source.shapes:
        raise InputError(
            f"The data has {len(X):,} rows of {X.shape[1]} features, not the "
            f"{source.shapes[0][0]:,} of a complete copy. {cure}"
        )
    return X, classes


def two_classes(labelled: Labelled, positive: Sequence[int], negative: Sequence[int]) -> Labelled:
    """Keep the rows of the named classes, labelled 1 and 0."""
    X, classes = labelled
    _check_present([*positive, *negative], classes)
    keep = np.isin(classes, [*positive, *negative])
    return X[keep], np.isin(classes[keep], positive).astype(np.int8)


def many_classes(labelled: Labelled, wanted: Sequence[int] | int) -> Labelled:
    """Keep the rows of the listed classes, labelled by their places in the list.

    A number stands for all the classes in rising order, and must be their count.
    """
    X, classes = labelled
    if isinstance(wanted, int):
        present = np.unique(classes).astype(int).tolist()
        if wanted != len(present):
            raise InputError(
                f"classes is {wanted}, but the data has the {len(present)} classes {present}. "
                "Give that number, or list the classes to keep."
            )
        wanted = present
    _check_present(wanted, classes)
    is_of_class = classes[:, None] == np.array(wanted)
    keep = is_of_class.any(axis=1)
    return X[keep], is_of_class[keep].argmax(axis=1).astype(np.int16)


def _check_present(wanted: Sequence[int], classes: NDArray[Any]) -> None:
    present = np.unique(classes).astype(int).tolist()
    missing = sorted(set(wanted) - set(present))
    if missing:
        raise InputError(f"The data has no class {missing[0]}. Choose among {present}.")
