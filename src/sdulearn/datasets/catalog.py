"""Where each public data set comes from and how it is read. docs/data.md credits them."""

import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sdulearn.datasets import readers
from sdulearn.datasets.download import UNREADABLE, RemoteFile, obtain
from sdulearn.datasets.readers import Labelled
from sdulearn.errors import InputError


@dataclass(frozen=True)
class Source:
    read: Callable[[list[Path]], Labelled]
    shapes: tuple[tuple[int, int], ...]
    """The shapes that a complete copy may have."""
    files: tuple[RemoteFile, ...] = ()


_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets"


def _a9a(name: str, sha256: str) -> RemoteFile:
    checksum = f"sha256:{sha256}"
    return RemoteFile(name, f"{_LIBSVM}/binary/{name}", checksum, checksum, (f"{name}.bz2",))


def _mnist(name: str, md5: str) -> RemoteFile:
    return RemoteFile(name, f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}", f"md5:{md5}")


def _sensit(name: str, width: int) -> Source:
    names = (f"{name}.bz2", f"{name}.t.bz2")
    files = tuple(RemoteFile(name, f"{_LIBSVM}/multiclass/vehicle/{name}") for name in names)
    return Source(partial(readers.read_libsvm, width=width), ((98_528, width),), files)


SOURCES = {
    "digits": Source(partial(readers.read_bundled, loader="load_digits"), ((1797, 64),)),
    "breast-cancer": Source(
        partial(readers.read_bundled, loader="load_breast_cancer"), ((569, 30),)
    ),
    "a9a": Source(
        partial(readers.read_libsvm, width=123),
        ((48_842, 123),),
        (
            _a9a("a9a", "f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906"),
            _a9a("a9a.t", "1f448a153f0320399a7e40836eb207655b0bde0f21fc941cc472193daa9f5de9"),
        ),
    ),
    "mnist": Source(
        readers.read_mnist,
        ((70_000, 784),),
        (
            _mnist("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
            _mnist("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
            _mnist("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
            _mnist("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
        ),
    ),
    "cifar10": Source(
        readers.read_cifar,
        ((60_000, 3072), (12_000, 3072)),  # The whole archive, or a copy with two classes.
        (
            RemoteFile(
                "cifar-10-binary.tar.gz",
                "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
                "md5:c32a1d4ab5d03f1284b67883e8d87530",
                other_names=("cifar-10-binary-*.tar.*",),
            ),
        ),
    ),
    "covertype": Source(
        readers.read_covertype,
        ((581_012, 54),),
        (
            RemoteFile(
                "covtype.data.gz",
                "https://ndownloader.figshare.com/files/5976039",
                "sha256:614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
                "sha256:0a9371cef7c964b5475d6053cc3e0894a5aa6f65ad1ed3ecb01c45aa96217945",
                other_names=("covtype.data",),
            ),
        ),
    ),
    "acoustic": _sensit("acoustic", 50),
    "combined": _sensit("combined", 100),
}


def load_source(source: Source, downloads: Path) -> Labelled:
    """Obtain and read a source's files, and check that all its rows are there."""
    paths = [obtain(file, downloads) for file in source.files]
    cure = " ".join(
        f"Replace {path} with {file.url}." for path, file in zip(paths, source.files, strict=True)
    )
    try:
        X, classes = source.read(paths)
    except (*UNREADABLE, ValueError, tarfile.TarError) as error:
        raise InputError(f"A data file is damaged ({error}). {cure}") from error
    if X.shape not in source.shapes:
        raise InputError(
            f"The data has {len(X):,} rows of {X.shape[1]} features, not the "
            f"{source.shapes[0][0]:,} of a complete copy. {cure}"
        )
    return X, classes


def two_classes(data: Labelled, positive: Sequence[int], negative: Sequence[int]) -> Labelled:
    """Keep the rows of the named classes, labelled 1 and 0."""
    X, classes = data
    present = np.unique(classes).astype(int).tolist()
    if missing := sorted({*positive, *negative} - set(present)):
        raise InputError(f"The data has no class {missing[0]}. Choose among {present}.")
    keep = np.isin(classes, [*positive, *negative])
    return X[keep], np.isin(classes[keep], positive).astype(np.int8)
