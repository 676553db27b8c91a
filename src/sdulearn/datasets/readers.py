"""Readers for the upstream formats. Each returns unscaled rows and their original classes."""

import bz2
import gzip
import tarfile
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

Labelled = tuple[NDArray[Any], NDArray[Any]]

_CIFAR_RECORD = 1 + 3 * 32 * 32


def open_decompressed(path: Path) -> IO[bytes]:
    opener = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix, open)
    return cast(IO[bytes], opener(path, "rb"))  # type: ignore[operator]


def read_bundled(_: list[Path], loader: str) -> Labelled:
    from sklearn import datasets

    return getattr(datasets, loader)(return_X_y=True)


def read_libsvm(paths: list[Path], width: int) -> Labelled:
    """`width` is stated because a file does not show features that are 0 in all its rows."""
    from sklearn.datasets import load_svmlight_file

    parts = [load_svmlight_file(path, n_features=width, zero_based=False) for path in paths]
    X = np.concatenate([rows.astype(np.float32).toarray() for rows, _ in parts])
    return X, np.concatenate([classes for _, classes in parts])


def read_mnist(paths: list[Path]) -> Labelled:
    """`paths` are idx files: images, their labels, images, their labels."""
    arrays = [_read_idx(path) for path in paths]
    images = np.concatenate(arrays[0::2])
    return images.reshape(len(images), -1), np.concatenate(arrays[1::2])


def read_cifar(paths: list[Path]) -> Labelled:
    with tarfile.open(paths[0], "r:*") as archive:
        batches = {
            member.name: stream.read()
            for member in archive
            if member.name.endswith(".bin") and (stream := archive.extractfile(member))
        }
    content = b"".join(batches[name] for name in sorted(batches))
    records = np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD)
    return records[:, 1:], records[:, 0]


def read_covertype(paths: list[Path]) -> Labelled:
    with open_decompressed(paths[0]) as stream:
        table = np.loadtxt(stream, np.int16, delimiter=",", ndmin=2)
    return table[:, :-1], table[:, -1]


def _read_idx(path: Path) -> NDArray[np.uint8]:
    with open_decompressed(path) as stream:
        shape = np.frombuffer(stream.read(4 * stream.read(4)[3]), ">u4")
        return np.frombuffer(stream.read(), np.uint8).reshape(shape)
