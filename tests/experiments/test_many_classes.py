"""One small project of four classes, from a user's labelled table to the registered model."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from project import Project
from sdulearn import cli
from sdulearn.experiments.files import (
    METRICS,
    REPORT,
    DatasetFiles,
    read_arrays,
    read_dataset_info,
    write_arrays,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The accuracy is not estimated", "ignore:.* was refused"),
]

NAMES = np.array(["ash", "birch", "cedar", "damson"])
FIXED = {"gamma": 0.2, "alpha": 1e-4, "n_components": 40}
SETTINGS = {
    "run.datasets": ["trees"],
    "run.methods": ["pair", "qsg-atsdu", "supervised", "kmeans", "constant"],
    "seeds": 1,
    "pairs.wrong_answers": 0.02,
    "attack.other_norms": {},
    "methods.pair": {"settings": FIXED, "ablate": {"class_share": [0.6], "pairs": [0.8]}},
    "methods.supervised": {"settings": FIXED, "ablate": {}},
    "datasets.trees": {"table": "trees.csv", "label": "kind", "classes": 4},
}


@pytest.fixture(scope="module")
def table():
    centres = [[0, 0], [6, 0], [0, 6], [6, 6]]
    X, y = make_blobs([200, 400, 150, 250], centers=centres, random_state=0)
    return pd.DataFrame({"height": X[:, 0], "girth": X[:, 1], "kind": NAMES[y]})


@pytest.fixture(scope="module")
def finished(tmp_path_factory, table):
    project = Project.create(tmp_path_factory.mktemp("many") / "project")
    table.to_csv(project.root / "trees.csv", index=False)
    project.set(SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        project.run_stages()
        yield project


def test_every_method_of_many_classes_is_measured_beside_the_constant_answer(finished):
    metrics = json.loads(METRICS.read_text())["trees"]
    for method in ("pair", "supervised", "kmeans"):
        figures = metrics[method]
        assert 0.8 < figures["certified"] <= figures["worst"] <= figures["clean"]
        assert figures["balanced"] > 0.95
    assert metrics["constant"]["clean"] == metrics["constant"]["constant"] == 0.4
    assert metrics["constant"]["balanced"] == 0.25


def test_a_binary_method_is_a_dash_with_its_reason(finished):
    report = (REPORT / "report.md").read_text()
    assert re.search(r"\| qsg-atsdu( +\| +[–—-])+ +\|", report)
    assert re.search("qsg-atsdu was not run.*two classes", report)
    (row,) = finished.runs("params.stage = 'result' AND params.method = 'qsg-atsdu'")
    assert "two classes" in row.data.tags["refused"]
    assert not finished.runs("attributes.status = 'FAILED'")


def test_the_registered_model_answers_with_the_tables_own_names(finished, table):
    assert cli.run(["register"]) == 0
    answer = finished.load_model("models:/trees@champion").predict(table.drop(columns="kind"))
    assert np.mean(answer["prediction"] == table["kind"]) > 0.95
    assert answer["probability"].between(0.25, 1).all()


def test_test_labels_name_no_class(finished):
    """Were the classes matched on the test set, renaming its labels would change nothing."""
    file = DatasetFiles("trees").truth
    truth = read_arrays(file)
    write_arrays(file, **truth | {"y_test": (truth["y_test"] + 1) % 4})
    finished.stage("attack", "trees", "kmeans")
    attack = json.loads((finished.root / "results/datasets/trees/kmeans/attack.json").read_text())
    assert attack["seeds"][0]["metrics"]["clean"] < 0.05


@pytest.mark.filterwarnings("ignore:No accuracy will be estimated")
@pytest.mark.parametrize("is_selected", [False, True])
def test_a_users_pairs_stand_in_for_labels_only_if_they_are_random(project, table, is_selected):
    table.drop(columns="kind").to_csv("points.csv", index_label="id")
    pairs = pd.DataFrame(np.arange(1000).reshape(-1, 2), columns=["a", "b"])
    pairs["same"] = np.equal(*table["kind"].to_numpy()[pairs.to_numpy().T])
    if is_selected:
        pairs = pairs[pairs["same"] | (pairs.index % 4 == 0)]
    pairs.to_csv("pairs.csv", index=False)
    entry = {"points": "points.csv", "pairs": "pairs.csv", "classes": 4}
    project.set({"run.datasets": ["mine"], "datasets.mine": entry, "pairs.test_share": 0.5})
    project.prepare()
    reason = read_dataset_info("mine").withheld
    assert "selected by their answer" in reason if is_selected else reason is None
