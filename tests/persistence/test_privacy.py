"""A model file gives no row away, or says that it does, and is no more open than its input."""

import stat
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import euclidean_distances

import sdulearn
from problems import make_problem, three_gaussians
from sdulearn import KernelSGDClassifier, PairClassifier, SDUClassifier
from sdulearn.core.errors import StoredRowsWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::sdulearn.DataWarning"),
    pytest.mark.usefixtures("short_search"),
]


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (PairClassifier(), {}),
        (PairClassifier(n_classes=3), {"draw": three_gaussians}),
        (PairClassifier(epsilon=0.3), {}),
        (PairClassifier(local=True), {}),
        (SDUClassifier(), {}),
    ],
    ids=["two", "three", "robust", "local", "paper"],
)
@pytest.mark.slow
def test_the_centres_are_no_rows_and_too_few_to_solve_for_them(model, shape, tmp_path):
    problem = make_problem(100, 0, width=20, **shape)
    sdulearn.save(problem.fit(model.set_params(random_state=0)), tmp_path / "model.sdu")
    arrays = load_file(tmp_path / "model.sdu")
    centres = arrays["centres"].reshape(-1, 20)
    # Two rows lie about 6 apart.
    assert euclidean_distances(centres, problem.X).min() > 1
    assert len(np.unique(centres, axis=0)) <= len(problem.X) / 2


@pytest.mark.parametrize("model", [SDUClassifier(n_components=200), KernelSGDClassifier(n_steps=2)])
def test_a_model_that_keeps_rows_says_so(model, tmp_path):
    with pytest.warns(StoredRowsWarning):
        sdulearn.save(make_problem(100, 0).fit(model), tmp_path / "model.sdu")


def test_outputs_are_as_private_as_their_input(tables, command):
    Path("points.csv").chmod(0o600)
    command("fit points.csv --pairs pairs.csv -o model.sdu")
    command("predict model.sdu points.csv -o out.csv")
    command("ask points.csv --sheet sheet.csv -n 5")
    for name in ("model.sdu", "out.csv", "sheet.csv"):
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


def test_only_a_file_of_the_same_kind_is_replaced(tables, command):
    Path("answers.csv").write_text("a,b,same\np1,p2,yes\n")
    command("fit points.csv --pairs pairs.csv -o model.sdu")
    command("fit points.csv --pairs pairs.csv -o answers.csv", fails=True)
    command("predict model.sdu points.csv -o answers.csv", fails=True)
    assert Path("answers.csv").read_text() == "a,b,same\np1,p2,yes\n"
