"""The readers, on tiny files in the upstream formats."""

import bz2
import gzip
import io
import tarfile

import numpy as np
import pytest

from sdulearn.experiments.datasets import catalog
from sdulearn.experiments.datasets.catalog import two_classes


def test_idx_files_are_read(tmp_path):
    arrays = [np.arange(12).reshape(2, 2, 3), np.array([6, 8]), np.ones((1, 2, 3)), np.array([3])]
    paths = [tmp_path / f"{place}.gz" for place in range(4)]
    for path, array in zip(paths, arrays, strict=True):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))
    X, y = two_classes(catalog.read_mnist(paths), [6], [8])
    assert (X.tolist(), y.tolist()) == (np.arange(12).reshape(2, 6).tolist(), [1, 0])


def test_cifar_batches_of_any_length_are_read(tmp_path):
    members = {"b/test_batch.bin": [9], "b/data_batch_1.bin": [1, 3], "b/batches.meta.txt": [7]}
    with tarfile.open(tmp_path / "cifar.tar.bz2", "w:bz2") as archive:
        for name, classes in members.items():
            content = b"".join(bytes([c]) + bytes([10 * c]) * 3072 for c in classes)
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    X, classes = catalog.read_cifar([tmp_path / "cifar.tar.bz2"])
    assert (X.shape, X[:, -1].tolist(), classes.tolist()) == ((3, 3072), [10, 30, 90], [1, 3, 9])


def test_covertype_has_its_class_last(tmp_path):
    (tmp_path / "rows.gz").write_bytes(gzip.compress(b"2596,-51,5\n3000,7,2\n"))
    X, classes = catalog.read_covertype([tmp_path / "rows.gz"])
    assert (X.tolist(), classes.tolist()) == ([[2596, -51], [3000, 7]], [5, 2])


@pytest.mark.parametrize(
    ("name", "compress"), [("rows", bytes), ("rows.gz", gzip.compress), ("rows.bz2", bz2.compress)]
)
def test_a_file_is_decompressed_by_its_suffix_whatever_its_folder_is_called(
    tmp_path, name, compress
):
    path = tmp_path / "data [2]::*" / name
    path.parent.mkdir()
    path.write_bytes(compress(b"1,2"))
    with catalog.open_decompressed(path) as stream:
        assert stream.read() == b"1,2"
