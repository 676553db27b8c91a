"""What a logged model takes and answers, through MLflow's own handler of requests."""

import json
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

import sdulearn
from sdulearn.experiments.tracking.signature import _EMBEDDING_LIBRARIES, describe_model
from sdulearn.experiments.tracking.writer import _REQUIREMENTS, _save_for_mlflow
from sdulearn.models.references import ConstantReference
from sdulearn.persistence.estimators import BUILT_IN

COLUMNS = ["prediction", "score", "certified_radius", "probability"]
RNG = np.random.default_rng(0)
Y = RNG.random(200) < 0.7
X = RNG.integers(0, 4, (200, 2)) + 4 * Y[:, None]
TABLE = pd.DataFrame({"age": X[:, 0], "rooms": X[:, 1], "town": RNG.choice(["Ely", "Åre"], 200)})
PAIRS = np.arange(200).reshape(-1, 2)
ALIKE = Y[PAIRS[:, 0]] == Y[PAIRS[:, 1]]
SETS = {"similar": PAIRS[ALIKE], "dissimilar": PAIRS[~ALIKE]}


def logged(model, folder):
    file = Path(folder, "model.sdu")
    sdulearn.save(model, file)
    _save_for_mlflow(describe_model("model", file), str(folder / "logged"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", sys.path.copy())  # Loading puts the model's code first.
        return mlflow.pyfunc.load_model(str(folder / "logged"))


def not_json(constant):
    raise AssertionError(f"{constant} is not JSON.")


def post(loaded, body):
    """Text is sent as CSV, and anything else as JSON."""
    kind = "text/csv" if isinstance(body, str) else "application/json"
    text = body if isinstance(body, str) else json.dumps(body)
    answer = invocations(text.encode(), kind, loaded, loaded.metadata.get_input_schema())
    return pd.DataFrame(json.loads(answer.response, parse_constant=not_json)["predictions"])


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    model = sdulearn.TableClassifier(sdulearn.PairClassifier(gamma=0.3, alpha=1e-3))
    model.fit(TABLE, np.where(Y, "stays", "leaves"), **SETS)
    return model, logged(model, tmp_path_factory.mktemp("named"))


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    model = sdulearn.PairClassifier(gamma=0.05, alpha=1e-3).fit(X, **SETS)
    return model, logged(model, tmp_path_factory.mktemp("unnamed"))


@pytest.mark.parametrize(
    "body",
    [
        TABLE.to_csv(index=False),
        TABLE[["town", "rooms", "age"]].to_csv(),
        {"dataframe_records": TABLE.to_dict("records")},
        {"dataframe_split": TABLE.to_dict("split")},
        {"inputs": TABLE.to_dict("list")},
        {"instances": TABLE.to_dict("records")},
    ],
    ids=["csv", "csv with other columns", "records", "split", "inputs", "instances"],
)
def test_named_columns_are_served_in_every_format(named, body):
    model, loaded = named
    served = post(loaded, body)
    assert list(served) == [*COLUMNS, "unseen"] == loaded.metadata.get_output_schema().input_names()
    assert served.prediction.tolist() == model.predict(TABLE).tolist()
    np.testing.assert_allclose(served.certified_radius, model.certified_radius(TABLE))
    np.testing.assert_allclose(served.probability, 1 / (1 + np.exp(-served.score)))


@pytest.mark.parametrize(
    "body",
    [
        pd.DataFrame(X).to_csv(index=False),
        {"inputs": X.tolist()},
        {"dataframe_split": {"data": X.tolist()}},
    ],
    ids=["csv", "inputs", "split"],
)
def test_whole_numbers_are_served_without_names(unnamed, body):
    model, loaded = unnamed
    np.testing.assert_allclose(post(loaded, body).score, model.decision_function(X))


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.float32, np.float64])
def test_a_loaded_model_takes_every_type_of_number(named, unnamed, kind):
    table = TABLE.astype({"age": kind, "rooms": kind})
    for (model, loaded), rows in ((named, table), (unnamed, X.astype(kind))):
        np.testing.assert_allclose(loaded.predict(rows).score, model.decision_function(rows))


def test_codes_survive_the_servers_reading_of_csv_and_unseen_ones_are_named(tmp_path):
    table = pd.DataFrame({"shop": np.where(Y, "007", "012")})
    estimator = sdulearn.PairClassifier(gamma=0.3, alpha=1e-3)
    model = sdulearn.TableClassifier(estimator, categorical=["shop"]).fit(table, **SETS)
    served = post(logged(model, tmp_path), "shop\n007\n012\n5\n")
    expected = model.decision_function(pd.DataFrame({"shop": ["007", "012"]}))
    np.testing.assert_allclose(served.score[:2], expected)
    assert served.unseen.tolist() == ["", "", "shop = 5"]


def test_one_row_may_be_a_dict_and_may_lack_a_cell(named):
    model, loaded = named
    row = {"age": None, "rooms": 5, "town": "Ely"}
    with pytest.warns(sdulearn.DataWarning, match="missing"):
        expected = model.decision_function(pd.DataFrame([row]))
    for body in ({"inputs": row}, {"dataframe_records": [row]}, "age,rooms,town\n,5,Ely\n"):
        np.testing.assert_allclose(post(loaded, body).score, expected)
    assert [column["name"] for column in loaded.metadata.metadata["inputs"]] == list(row)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("age,rooms,town\nold,5,Ely\n", "'old' in the column 'age'"),
        ("age,rooms,town\ninf,5,Ely\n", "'inf' in the column 'age'"),
        ({"dataframe_records": [{"age": 1, "town": "Ely"}]}, "'rooms'"),
        ({"inputs": [[1, 2, 3]]}, "Add a header"),
    ],
)
def test_a_bad_request_gets_a_400_with_its_cause(named, body, cause):
    with pytest.raises(MlflowException) as refusal:
        post(named[1], body)
    assert refusal.value.get_http_status_code() == 400
    assert cause in json.loads(refusal.value.serialize_as_json())["stack_trace"]


def test_an_absent_probability_and_an_endless_radius_are_valid_json(tmp_path):
    loaded = logged(ConstantReference(prior=0.7).fit(X, **SETS), tmp_path)
    served = post(loaded, {"inputs": X[:2].tolist()})
    assert served.probability.tolist() == [None, None]
    assert (served.certified_radius > 1e100).all()
    assert np.isnan(loaded.predict(X).probability.to_numpy()).all()


@pytest.mark.slow
def test_the_requirements_are_what_a_logged_model_can_import():
    graph = grimp.build_graph("sdulearn", include_external_packages=True, cache_dir=None)
    roots = [
        "sdulearn",
        "sdulearn.serving",
        *(path.partition(":")[0] for path in BUILT_IN.values()),
    ]
    imported = set().union(*map(graph.find_upstream_modules, roots))
    libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    distributions = packages_distributions()
    libraries -= {"sdulearn", "lightgbm"}
    needed = {distributions[name][0].replace("_", "-") for name in libraries}
    assert needed == {*_REQUIREMENTS, *_EMBEDDING_LIBRARIES}


@pytest.mark.slow
@pytest.mark.parametrize("has_trees", [False, True])
def test_trees_are_served_and_only_they_require_lightgbm(has_trees, tmp_path):
    trees = sdulearn.PairBoostingClassifier(max_leaf_nodes=4, random_state=0)
    model = (trees if has_trees else ConstantReference(prior=0.7)).fit(X, **SETS)
    served = post(logged(model, tmp_path), {"inputs": X[:5].tolist()})
    np.testing.assert_allclose(served.score, model.decision_function(X[:5]))
    assert served.certified_radius.isna().all() == has_trees
    assert ("lightgbm==" in (tmp_path / "logged/requirements.txt").read_text()) == has_trees
