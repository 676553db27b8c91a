"""`sdulearn register`, on the results of tiny projects and on a model file."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sdulearn
from problems import make_problem
from project import PATIENCE, REPOSITORY, Project, free_port, loopback, wait_for
from sdulearn import cli
from sdulearn.cli.example import write_example

pytestmark = [
    pytest.mark.slow,
    # The method blunt is made to learn nothing, and so finds no larger class.
    pytest.mark.filterwarnings("ignore:The classes are of about equal size"),
    pytest.mark.filterwarnings("ignore:The model seems to have learned nothing"),
]

FIXED = {"gamma": 0.01, "alpha": 1e-3, "n_components": 60}
QUICK = {
    "seeds": 1,
    "attack.other_norms": {},
    "methods.pair.settings": FIXED,
    "methods.pair.ablate": {},
    "attack.restarts": 0,
    "methods.blunt": {"method": "pair", "settings": FIXED | {"gamma": 3.0, "alpha": 1.0}},
}
OWN_PAIRS = QUICK | {
    "run.datasets": ["mine"],
    "run.methods": ["pair"],
    "datasets.mine": {"points": "data/points.csv", "pairs": "data/pairs.csv", "classes": 2},
}


@pytest.fixture
def register(capsys):
    """Run the command, and return what it printed."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = cli.run(["register", *arguments])
        printed = capsys.readouterr()
        assert bool(status) == fails, printed
        return printed.err if fails else printed.out

    return run


@pytest.fixture(scope="module")
def finished_on_own_pairs(tmp_path_factory):
    methods = {"run.methods": ["constant", "blunt", "pair"]}
    folder = tmp_path_factory.mktemp("own")
    return Project.finished(folder, OWN_PAIRS | methods, lambda: write_example(Path("data")))


@pytest.fixture
def answered(finished_on_own_pairs, tmp_path, monkeypatch):
    logged_files = shutil.ignore_patterns("artifacts")  # Thousands, and a final fit needs none.
    project = Project(
        shutil.copytree(finished_on_own_pairs.root, tmp_path / "copy", ignore=logged_files)
    )
    monkeypatch.chdir(project.root)
    return project


def ranking_in(printed):
    return {name: float(value) for name, value in re.findall(r"^  (\S+) +([\d.]+)%", printed, re.M)}


def answer_pairs(project, share_of_left, by="x"):
    """Write points in four clusters, and answers on one of their features. Run the stages."""
    rng = np.random.default_rng(0)
    is_left = {"x": rng.random(300) < share_of_left, "y": rng.random(300) < 0.7}
    points = {name: rng.normal(np.where(side, -4, 4)) for name, side in is_left.items()}
    pd.DataFrame(points).to_csv("data/points.csv", index_label="id")
    pairs = pd.DataFrame(np.arange(300).reshape(-1, 2), columns=["a", "b"])
    pairs["same"] = is_left[by][pairs.a] == is_left[by][pairs.b]
    pairs.to_csv("data/pairs.csv", index=False)
    project.run_stages()
    return np.where(is_left["x"], "left", "right")


def test_own_pairs_give_the_best_method_fitted_on_all_the_answers(answered, register):
    printed = register()
    figures = json.loads(Path("results/metrics.json").read_text())["mine"]
    ranking = ranking_in(printed)
    assert list(ranking) == ["pair", "blunt"]
    assert ranking == pytest.approx({m: 100 * figures[m]["clean"] for m in ranking}, abs=0.06)

    version = answered.client.get_model_version_by_alias("mine", "champion")
    result = answered.client.get_run(version.tags["result_run"])
    assert result.data.params["stage"] == "result"
    for name in ("method", "dataset", "experiment"):
        assert version.tags[name] == result.data.params[name]
    assert version.tags["data"] in [one.dataset.digest for one in result.inputs.dataset_inputs]
    assert float(version.tags["estimate"]) == pytest.approx(result.data.metrics["clean"], abs=1e-4)
    assert f"/runs/{result.info.run_id}?" in version.description
    (model,) = answered.client.get_run(version.run_id).outputs.model_outputs
    listed = answered.client.get_logged_model(model.model_id).tags["mlflow.modelVersions"]
    assert json.loads(listed) == [{"name": "mine", "version": 1}]

    by_hand = sdulearn.TableClassifier(
        sdulearn.PairClassifier(**FIXED, n_classes=2, random_state=0)
    )
    by_hand.fit(pd.read_csv("data/points.csv", index_col="id"), pairs=pd.read_csv("data/pairs.csv"))
    new = pd.read_csv("data/new.csv")
    scores = answered.load_model("models:/mine@champion").predict(new).score
    np.testing.assert_allclose(scores, by_hand.decision_function(new), atol=1e-3)


def test_options_choose_the_figure_and_the_address_and_a_model_is_added_once(answered, register):
    figures = json.loads(Path("results/metrics.json").read_text())["mine"]
    for figure, metric in (("attacked", "worst"), ("certified", "certified")):
        printed = register(
            "--by", figure, "--name", "robust", "--alias", figure, "--method", "pair"
        )
        assert ranking_in(printed)["pair"] == pytest.approx(100 * figures["pair"][metric], abs=0.06)
    assert "repro-1" in printed
    assert answered.client.get_registered_model("robust").aliases == {"attacked": 1, "certified": 1}


def test_a_model_under_the_constant_gets_the_alias_only_by_name(answered, register):
    def aliases():
        return answered.client.get_registered_model("mine").aliases

    with pytest.warns(sdulearn.DataWarning, match="no more accurate"):
        assert "models:/mine/1" in register("--method", "blunt")
    assert aliases() == {}
    register()  # It takes no names of classes from the version that was held back.
    assert aliases() == {"champion": 2}
    with pytest.warns(sdulearn.DataWarning, match="no more accurate"):
        register("--method", "blunt", "--name", "other", "--alias", "champion")
    assert answered.client.get_model_version_by_alias("other", "champion").tags["method"] == "blunt"


def test_the_estimate_allows_for_wrong_answers(project, register):
    problem = make_problem(3000, 0, gap=5.0, wrong=0.2)
    Path("data").mkdir(exist_ok=True)
    pd.DataFrame(problem.X, columns=list("wxyz")).to_csv("data/points.csv", index_label="id")
    pairs = pd.DataFrame(problem.supervision.pairs, columns=["a", "b"])
    pairs.assign(same=problem.supervision.answers > 0).to_csv("data/pairs.csv", index=False)
    settings = {"gamma": 0.1, "alpha": 1e-3, "n_components": 30}
    project.set(OWN_PAIRS | {"methods.pair.settings": settings, "pairs.test_share": 0.5})
    project.run_stages()

    assert "wrong answers" in register()
    model = project.load_model("models:/mine@champion")
    predicted = model.predict(pd.DataFrame(problem.X_test, columns=list("wxyz"))).prediction
    estimate = project.client.get_model_version("mine", "1").tags["estimate"]
    # Taking the answers as right would lose 11 points.
    assert float(estimate) == pytest.approx(np.mean(predicted == problem.y_test), abs=0.04)


def test_a_bad_request_registers_nothing(answered, register):
    Path("one.csv").write_text("id,label\ncase-001,ill\ncase-002,ill\n")
    Path("unknown.csv").write_text("id,label\ncase-001,ill\ncase-999,well\n")
    for arguments, message in {
        "--method constant": "is a reference",
        "--method pairs": "Did you mean pair?",
        "--dataset digits": "does not select digits",
        "--alias v2": "an alias",
        "--name a/b": "--name",
        "--labels one.csv": "names 1 class",
        "--labels unknown.csv": "'case-999'",
        "--labels data/new.csv": "a row's id",
        "model.sdu --by clean": "as it is",
    }.items():
        assert message in register(*arguments.split(), fails=True)

    answered.set({"threat.epsilon": 0.5})
    assert "params.yaml" in register(fails=True)
    pd.read_csv("data/pairs.csv")[1:].to_csv("data/pairs.csv", index=False)
    assert "has changed" in register(fails=True)
    assert not answered.client.search_registered_models()


def test_classes_keep_their_meaning_when_the_larger_one_changes(project, register):
    def classes_at_left_and_right(name):
        loaded = project.load_model(f"models:/{name}@champion")
        answer = loaded.predict(pd.DataFrame({"x": [-4, 4], "y": [4, 4]}))
        assert (answer.probability > 0.5).tolist() == (answer.score > 0).tolist()
        return answer.prediction.tolist(), np.sign(answer.score).tolist()

    project.set(
        OWN_PAIRS | {"methods.pair.settings": {"gamma": 0.3, "alpha": 1e-3, "n_components": 20}}
    )
    Path("data").mkdir(exist_ok=True)
    sides = answer_pairs(project, share_of_left=0.75)
    pd.Series(sides[:12]).to_csv("labels.csv")
    assert "agrees with 12 of them" in register("--labels", "labels.csv", "--name", "named")
    register()
    assert classes_at_left_and_right("mine") == ([1, 0], [1, -1])
    assert classes_at_left_and_right("named") == (["left", "right"], [-1, 1])

    sides = answer_pairs(project, share_of_left=0.25)
    register("--name", "fresh")
    assert classes_at_left_and_right("fresh") == ([0, 1], [-1, 1])
    assert "from version 1" in register()
    assert classes_at_left_and_right("mine") == ([1, 0], [1, -1])
    register("--name", "named")
    assert classes_at_left_and_right("named") == (["left", "right"], [-1, 1])

    pd.Series(np.where(sides[:12] == "left", "right", "left")).to_csv("labels.csv")
    with pytest.warns(sdulearn.DataWarning, match="other classes"):
        register("--labels", "labels.csv", "--name", "named")
    assert classes_at_left_and_right("named") == (["right", "left"], [1, -1])

    answer_pairs(project, share_of_left=0.25, by="y")
    assert "agree on only" in register(fails=True)
    assert project.client.get_registered_model("mine").aliases == {"champion": 2}


def test_a_file_whose_classes_have_swapped_does_not_take_the_alias(project, register):
    project.add_empty_stores()
    for name, prior in {"first": 0.7, "again": 0.8, "swapped": 0.3}.items():
        problem = make_problem(prior=prior)
        model = sdulearn.TableClassifier(
            sdulearn.PairClassifier(**FIXED, n_classes=2, random_state=0)
        )
        model.fit(pd.DataFrame(problem.X, columns=list("wxyz")), **problem.pairs)
        sdulearn.save(model, f"{name}.sdu")
    model = sdulearn.load("first.sdu")
    problem = make_problem(prior=0.7)
    pairs = {kind: problem.pairs[kind] for kind in ("similar", "dissimilar")}
    check = sdulearn.AccuracyCheck(
        model, pd.DataFrame(problem.X, columns=list("wxyz")), **pairs, random_state=0
    )
    questions = check.ask(60)
    check.tell(questions, problem.y[questions.a] == problem.y[questions.b])
    sdulearn.save(model, "first.sdu")
    assert f"{check.accuracy_:.1%}" in register("first.sdu", "--name", "mine")
    assert re.search(f"Version 1.*{check.accuracy_:.1%}", register("again.sdu", "--name", "mine"))
    assert "--labels" in register("swapped.sdu", "--name", "mine", fails=True)
    assert project.client.get_registered_model("mine").aliases == {"champion": 2}


def test_a_labelled_data_set_is_ranked_without_its_labels(tmp_path, register, monkeypatch):
    noisy = {
        "run.methods": ["constant", "blunt", "pair"],
        "pairs.wrong_answers": 0.2,
        "tune.folds": 3,
    }
    noisy["methods.pair.settings"] = {"gamma": 0.2, "alpha": 3e-4, "n_components": 60}
    project = Project.finished(tmp_path, QUICK | noisy)
    monkeypatch.chdir(project.root)
    tested = json.loads(Path("results/metrics.json").read_text())["digits"]["pair"]
    for path in ("data/pairs/digits/truth.npz", "data/fetched/digits.npz"):
        Path(path).unlink()
    # Nor may the figures that were measured on test labels have a say.
    results = Path("results/datasets/digits")
    shutil.copy(results / "blunt/attack.json", results / "pair/attack.json")

    certified, attacked, clean = (
        ranking_in(register("--by", figure, "--method", "pair"))["pair"]
        for figure in ("certified", "attacked", "clean")
    )
    assert 50 < certified < attacked < clean == pytest.approx(100 * tested["clean"], abs=7)
    ranking = ranking_in(register())
    assert list(ranking) == ["pair", "blunt"]
    assert ranking["blunt"] == pytest.approx(70, abs=1)  # It gives the constant answer.
    X = np.load("data/pairs/digits/rows.npy")
    expected = sdulearn.load(results / "pair/models/0.sdu").decision_function(X)
    scores = project.load_model("models:/digits@champion").predict(X).score
    np.testing.assert_array_equal(scores, expected)
    assert "Leave out --labels" in register("--labels", "labels.csv", fails=True)


def test_a_file_is_registered_outside_a_project_and_served_as_printed(
    tmp_path, register, monkeypatch
):
    folder = Project(tmp_path / "my files")
    write_example(folder.root)
    folder.add_empty_stores()
    monkeypatch.chdir(folder.root)
    saved = sdulearn.TableClassifier(sdulearn.PairClassifier(**FIXED, n_classes=2, random_state=0))
    saved.fit(pd.read_csv("points.csv", index_col="id"), pairs=pd.read_csv("pairs.csv"))
    sdulearn.save(saved, "cells.v1.sdu")
    assert "pairs.csv" in register("pairs.csv", fails=True)
    own = REPOSITORY / "tests/release/models/own-committee.sdu"
    assert "params.yaml" in register(str(own), fails=True)
    register("cells.v1.sdu")
    printed = register("cells.v1.sdu")
    assert folder.client.get_registered_model("cells.v1").aliases == {"champion": 1}
    assert not Path("mlflow.db").exists()

    (setting,) = shlex.split(re.search("export (.*)", printed)[1])
    monkeypatch.setenv(*setting.split("=", 1))
    serve = re.search("(mlflow models serve .*) --port", printed)[1].split()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    new = pd.read_csv("new.csv")[:5]
    with folder.serving(*serve, "--host", "127.0.0.1", "--port", str(port)) as server:
        wait_for(lambda: server.poll() is not None or loopback.answers(f"{url}/ping"))
        assert server.poll() is None, folder.logs()

        def post(**request):
            return loopback.post(f"{url}/invocations", timeout=PATIENCE, **request)

        as_csv = {"Content-Type": "text/csv"}
        for answer in (
            post(json={"dataframe_records": new.to_dict("records")}),
            post(data=new.to_csv(index=False), headers=as_csv),
        ):
            served = pd.DataFrame(answer.json()["predictions"])
            assert served.prediction.tolist() == saved.predict(new).tolist()
            np.testing.assert_allclose(served.probability, saved.predict_proba(new)[:, 1])
        bad = new.assign(**{"mean radius": "wide"})
        assert post(data=bad.to_csv(index=False), headers=as_csv).status_code == 400
