"""Model files that a release wrote still open, and predict what they did.

The files in models/ were written once, by the release that brought their format,
and must never be written again. Those named own-* hold a user's estimator, which skops stored whole
with the import paths of that release.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sdulearn
from sdulearn import cli
from sdulearn.persistence.classes import CLASSES
from sdulearn.persistence.model_file import untrusted_types

MODELS = Path(__file__).with_name("models")
PREDICTIONS = pd.read_csv(MODELS / "1-predictions.csv", dtype={"prediction": str})
EXPECTED = {
    f"{number}-{name}": expected
    for number in "23"
    for name, expected in json.loads((MODELS / f"{number}-expected.json").read_text()).items()
}
STORED_WHOLE = json.loads((MODELS / "own-expected.json").read_text())
TABLES = {
    number: pd.read_json(MODELS / f"{number}-rows.jsonl", lines=True, precise_float=True)
    for number in "23"
}


@pytest.mark.parametrize("name", PREDICTIONS.model.unique())
@pytest.mark.parametrize("saved_again", [False, True])
def test_the_predict_command_writes_what_the_release_wrote(name, saved_again, tmp_path):
    model = MODELS / f"1-{name}.sdu"
    if saved_again:
        sdulearn.save(sdulearn.load(model), tmp_path / "model.sdu")
        model = tmp_path / "model.sdu"
    rows = MODELS / ("1-rows.svm" if name == "sparse" else "1-rows.csv")
    assert cli.run(["predict", str(model), str(rows), "-o", str(tmp_path / "out.csv")]) == 0

    out = pd.read_csv(tmp_path / "out.csv", dtype={"prediction": str})
    expected = PREDICTIONS[PREDICTIONS.model == name]
    assert list(out)[:4] == ["id", "prediction", "score", "certified_radius"]
    assert out.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(out.score, expected.score, rtol=1e-9)
    np.testing.assert_allclose(out.certified_radius, expected.certified_radius, rtol=0.01)


@pytest.mark.parametrize("name", ["table", "waves"])
def test_a_loaded_model_gives_the_releases_scores(name):
    model = sdulearn.load(MODELS / f"1-{name}.sdu")
    expected = pd.read_csv(MODELS / "1-expected.csv")
    rows = expected[["size", "kind"]] if name == "table" else expected[["size"]]
    np.testing.assert_allclose(model.decision_function(rows), expected[f"{name}_score"], rtol=1e-9)
    assert (model.certified_radius(rows) > 0.99 * expected[f"{name}_radius"]).all()
    assert model.classes_.tolist() == (["large", "small"] if name == "table" else [0, 1])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_predicts_what_it_did(name):
    model = sdulearn.load(MODELS / f"{name}.sdu")
    table = TABLES[name[0]]
    rows = table if name.endswith("table") else table[["a", "b", "c"]].to_numpy()
    expected = EXPECTED[name]
    assert model.predict(rows).tolist() == expected["prediction"]
    np.testing.assert_allclose(model.decision_function(rows), expected["score"], rtol=1e-6)
    if "probability" in expected:
        np.testing.assert_allclose(model.predict_proba(rows), expected["probability"], atol=1e-6)
    if "certified_radius" in expected:
        assert (model.certified_radius(rows) >= 0.99 * np.array(expected["certified_radius"])).all()


def test_what_format_3_added_is_whole():
    groups = sdulearn.load(MODELS / "3-groups.sdu")
    assert groups.measured_["n_groups"] == groups.n_classes_ == 3
    assert groups.selection_.candidate.tolist() == ["groups", "kernel"]
    # Between two classes, and so within the box of the training rows.
    assert groups.is_outside_data([[4.5, 0, 0], [4.5, 4.5, 4.5]]).tolist() == [False, True]

    settings = sdulearn.load(MODELS / "3-qsg.sdu").get_params()
    assert settings["precondition"]
    assert settings["reuse_features"]

    table = sdulearn.load(MODELS / "3-table.sdu")
    assert set(table.attack(TABLES["3"], "kind=any,a=9,b=9").kind) <= {"Red", "Green", "Blue"}


@pytest.mark.parametrize("name", STORED_WHOLE)
def test_a_users_estimator_loads_with_the_releases_trusted_list(name, tmp_path):
    expected = STORED_WHOLE[name]
    model = sdulearn.load(MODELS / f"own-{name}.sdu", trusted=expected["trusted"])
    sdulearn.save(model, tmp_path / "again.sdu")
    again = sdulearn.load(tmp_path / "again.sdu", trusted=expected["trusted"])
    rows = TABLES["2"] if name == "table" else TABLES["2"][["a", "b", "c"]].to_numpy()
    for loaded in (model, again):
        assert loaded.predict(rows).tolist() == expected["prediction"]
        np.testing.assert_allclose(loaded.decision_function(rows), expected["score"], rtol=1e-6)
    with pytest.raises(sdulearn.InputError, match="trusted="):
        sdulearn.load(MODELS / f"own-{name}.sdu", trusted=expected["trusted"][:-1])


def test_a_class_that_has_moved_is_found_by_its_row(monkeypatch):
    monkeypatch.setitem(CLASSES, "PairClassifier", "released_estimators:OwnPairClassifier")
    path = MODELS / "own-pipeline.sdu"
    assert "released_estimators.OwnPairClassifier" in untrusted_types(path)
    model = sdulearn.load(path, trusted=STORED_WHOLE["pipeline"]["trusted"])
    assert type(model[-1]).__name__ == "OwnPairClassifier"


def test_settings_and_fitted_attributes_are_whole():
    robust = sdulearn.load(MODELS / "1-robust.sdu")
    assert (robust.epsilon, robust.n_components, robust.n_components_) == (0.2, 8, 8)
    assert robust.accuracy_interval_[0] < robust.accuracy_ < robust.accuracy_interval_[1]
    assert len(robust.loss_curve_) == robust.n_iter_ + 1
    assert robust.feature_scales_.tolist() == [1, 1, 1]
    assert robust.pair_faults_["repeated"] == 0

    named = sdulearn.load(MODELS / "1-named.sdu")
    assert named.noise_rate == named.noise_rate_ == (0.05, 0.1)
    assert named.feature_names_in_.tolist() == ["a", "b", "c"]

    semiboost = sdulearn.load(MODELS / "1-semiboost.sdu")
    assert len(semiboost.estimators_) == len(semiboost.estimator_weights_)
    assert semiboost.base_estimator_.classes_.tolist() == [-1, 1]


def test_estimates_that_a_release_did_not_make_are_unknown():
    robust = sdulearn.load(MODELS / "1-robust.sdu")
    assert np.isnan([*robust.recall_, *robust.precision_, *robust.noise_rates_]).all()
    assert robust.withheld_reason_ is None
    assert not robust.is_outside_data(np.full((1, 3), 1e6)).any()


@pytest.mark.parametrize("name", ["waves", "kernel-sgd", "adversarial"])
def test_a_stored_descent_says_that_it_took_plain_steps(name):
    settings = sdulearn.load(MODELS / f"1-{name}.sdu").get_params()
    assert not settings["precondition"]
    assert not settings.get("reuse_features")
