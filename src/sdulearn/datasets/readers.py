"""Readers for the upstream formats. Each returns unscaled rows and their original classes."""

import tarfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

Labelled = tuple[NDArray[Any], NDArray[Any]]
"""X, as (n_rows, n_features), and the class of each row."""

# One byte for the class, and one for each colour of 32 × 32 pixels.
_CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32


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
