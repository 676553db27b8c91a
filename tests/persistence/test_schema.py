"""The names in a model file are those that the release wrote, whatever the code calls things."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import sdulearn
from sdulearn.persistence import migrations, model_file
from sdulearn.persistence.classes import CLASSES
from sdulearn.persistence.container import read_container, write_container
from sdulearn.persistence.estimators import BUILT_IN
from sdulearn.persistence.schema import FORMAT

RELEASED = Path(__file__).parents[1] / "release/models"
FILES = sorted(RELEASED.glob("[0-9]-*.sdu"))


def read(path):
    return read_container(path, FORMAT)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_is_written_back_as_its_migration(path, tmp_path):
    sdulearn.save(sdulearn.load(path), tmp_path / "again.sdu")
    released = migrations.migrate(read(path), FORMAT)
    again = read(tmp_path / "again.sdu")
    assert again.format == FORMAT
    np.testing.assert_equal(again.description, released.description)  # NaN equals NaN there.
    assert again.arrays.keys() == released.arrays.keys()
    # The bytes of skops hold the addresses that the objects had.
    for name in released.arrays.keys() - {"learners"}:
        np.testing.assert_array_equal(again.arrays[name], released.arrays[name], strict=True)


def test_every_built_in_estimator_has_a_released_file_and_every_class_its_present_import_path():
    released = {read(path).description["estimator"] for path in FILES}
    assert released == BUILT_IN.keys()
    for import_path in CLASSES.values():
        found = resolve_name(import_path)
        assert f"{found.__module__}:{found.__qualname__}" == import_path


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"novelty": 1}, "novelty"),
        ({"estimator": "os:system"}, "os:system"),
        ({"expansion": "TreeExpansion"}, "TreeExpansion"),
        ({"numbers": {"bias": 1.0, "depth": 3}}, "depth"),
        ({"params": {"n_trees": 3}}, "n_trees"),
    ],
)
def test_an_unknown_name_asks_for_an_upgrade(change, named, tmp_path):
    contents = read(RELEASED / "1-linear.sdu")
    changed = replace(contents, description=contents.description | change)
    write_container(tmp_path / "model.sdu", changed)
    with pytest.raises(sdulearn.InputError, match=f"{named}.*Upgrade"):
        sdulearn.load(tmp_path / "model.sdu")


def test_an_older_file_passes_through_each_migration_in_turn(monkeypatch):
    def double_the_bias(description, arrays):
        return description | {"numbers": {"bias": 2 * description["numbers"]["bias"]}}, arrays

    def add_the_bias_to_the_weights(description, arrays):
        return description, {"weights": arrays["weights"] + description["numbers"]["bias"]}

    monkeypatch.setattr(model_file, "FORMAT", FORMAT + 2)
    monkeypatch.setitem(migrations.MIGRATIONS, FORMAT, double_the_bias)
    monkeypatch.setitem(migrations.MIGRATIONS, FORMAT + 1, add_the_bias_to_the_weights)
    model = sdulearn.load(RELEASED / "1-linear.sdu")  # Its weights are 0, and its bias is 1.
    assert model.decision_function([[0, 0, 0], [1, 1, 1]]).tolist() == [2, 8]


def test_the_migration_to_format_2_only_adds():
    old = read(RELEASED / "1-table.sdu")
    table = migrations.migrate(old, 2).description["table"]
    for part in ("params", "encoder"):
        assert table[part].items() > old.description["table"][part].items()
    model = sdulearn.load(RELEASED / "1-table.sdu")
    assert list(model.column_units_.values()) == old.description["table"]["encoder"]["units"]


def test_a_released_file_with_another_type_is_damaged(tmp_path):
    content = (RELEASED / "1-linear.sdu").read_bytes()
    (tmp_path / "model.sdu").write_bytes(content.replace(b'"F64"', b'"I64"'))
    with pytest.raises(sdulearn.InputError, match="damaged"):
        sdulearn.load(tmp_path / "model.sdu")


def test_every_older_format_has_a_migration():
    assert list(migrations.MIGRATIONS) == list(range(1, FORMAT))
