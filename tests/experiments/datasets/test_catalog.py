"""What the catalog says of incomplete data."""

import bz2

import pytest

from sdulearn.core.errors import InputError
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, many_classes, two_classes

CONTENT = b"+1 1:1 3:0.5\n-1 2:1\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [(bz2.compress(CONTENT), "4 rows.*98,528"), (b"junk", "damaged")],
)
def test_files_without_a_checksum_are_judged_by_content(tmp_path, monkeypatch, content, message):
    monkeypatch.setenv("SDULEARN_DATA_DIR", str(tmp_path))
    for file in SOURCES["acoustic"].files:
        (tmp_path / file.name).write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*Replace .*acoustic.bz2"):
        load_source(SOURCES["acoustic"], tmp_path)


def test_a_class_that_the_source_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no class 2.*\[0, 1\]"):
        two_classes(load_source(SOURCES["breast-cancer"], tmp_path), [1], [2])


def test_many_classes_are_all_of_a_source_or_those_listed(tmp_path):
    X, digits = load_source(SOURCES["digits"], tmp_path)
    assert many_classes((X, digits), 10)[1].tolist() == digits.tolist()
    kept, y = many_classes((X, digits), [8, 3, 5])
    assert kept[y == 0].tolist() == X[digits == 8].tolist()
    assert kept[y == 2].tolist() == X[digits == 5].tolist()
    with pytest.raises(InputError, match="10 classes"):
        many_classes((X, digits), 7)
    with pytest.raises(InputError, match="no class 10"):
        many_classes((X, digits), [1, 2, 10])
