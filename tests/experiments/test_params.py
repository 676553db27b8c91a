import re

import pytest
from ruamel.yaml import YAML

from project import REPOSITORY
from sdulearn import cli
from sdulearn.core.errors import InputError
from sdulearn.experiments.params import load_params, refuse_anchors
from sdulearn.experiments.stages import run_stage
from sdulearn.experiments.stages.check import check_params
from sdulearn.models.method_table import METHODS

QSG = "methods.qsg-atsdu"
REPLAY = {"answers": [20], "seeds": 1, "most_rows": 100}


def test_every_row_of_the_table_is_valid(project):
    project.set({"run.methods": list(METHODS), "methods": {}})
    check_params(load_params())


def test_the_repositorys_entries_repeat_the_table_and_use_no_anchor():
    params = load_params(REPOSITORY / "params.yaml")
    assert [params.method(name) for name in params.methods] == [METHODS[n] for n in params.methods]
    # `dvc exp run -S` silently loses a change to an anchored entry.
    events = YAML().parse((REPOSITORY / "params.yaml").read_text())
    assert not [event for event in events if getattr(event, "anchor", None)]


def test_the_printed_entries_of_the_methods_change_nothing(project, command, capsys):
    assert set(command("methods").split()) > set(METHODS)
    for name in METHODS:
        assert cli.run(["methods", name]) == 0
    project.set({"methods": YAML(typ="safe", pure=True).load(capsys.readouterr().out)})
    params = load_params()
    assert {name: params.method(name) for name in params.methods} == METHODS


def test_a_section_replaces_the_methods_own_and_the_others_stay(project):
    project.set({"methods.sgd-sdu": {"settings": {"gamma": 0.5}}, "methods.nsu": {"search": {}}})
    params = load_params()
    assert params.method("sgd-sdu").settings == {"gamma": 0.5}
    assert params.method("sgd-sdu").search.keys() == {"alpha", "du_weight"}
    assert params.method("nsu").search == {}
    assert params.method("nsu").build().risk == "nsu"


def test_a_second_setting_adds_to_the_first(project):
    entry = {"method": "qsg-atsdu", "settings": {"alpha": 0.5, "n_passes": 7}}
    project.set({"methods.qsg-long": entry, "run.methods": ["qsg-atsdu", "qsg-long"]})
    params = load_params()
    check_params(params)
    model = params.method("qsg-long").build(epsilon=0.2)
    assert (model.alpha, model.n_passes, model.n_steps, model.epsilon) == (0.5, 7, 10, 0.2)
    assert "alpha" not in params.method("qsg-long").search
    assert params.method("qsg-atsdu").build().n_passes == 3


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("tune.trails", 5, "mean trials?"),
        ("seed", 5, "mean seeds?"),
        ("tune.trials", 0, "tune.trials is 0"),
        ("tune.trials", "many", "tune.trials is 'many'"),
        ("tune", {}, "tune.trials is missing"),
        ("pairs.prior", 1.2, "pairs.prior is 1.2"),
        ("pairs.prior", 0.5, "Use PairClassifier"),
        ("threat.norm", "l3", "threat.norm is 'l3'"),
        ("device", "tpu", "device is 'tpu'"),
        ("run.datasets", ["minst"], "run.datasets names minst"),
        ("run.datasets", ["digits", "digits"], "listed twice"),
        ("datasets.digits.source", "digit", "source: unknown name digit"),
        ("datasets.digits.negative", [0], "class 0 is both"),
        ("datasets.digits.negative", [], "positive and negative"),
        ("datasets.digits.classes", 10, "make two classes"),
        ("datasets.digits-10.classes", [4, 9], "for two"),
        ("datasets.digits-10.classes", [4, 9, 4], "listed twice"),
        ("datasets.digits-10.classes", "auto", "number of classes"),
        ("datasets.x", {"points": "a", "pairs": "b", "classes": 2000}, "500"),
        ("datasets.x", {"points": "a", "pairs": "b", "classes": 3, "prior": 0.6}, "prior is the"),
        (f"{QSG}.settings.loss", "square", "loss is 'square'"),
        (f"{QSG}.settings.gamma", 1.0, "gamma is in both"),
        (f"{QSG}.search.gamma.low", 99, "search.gamma: low (99.0)"),
        (f"{QSG}.search.gamma.lo", 1, "mean low?"),
        (f"{QSG}.search.du_weight.high", 2, "search.du_weight: du_weight is 2.0"),
        (f"{QSG}.search.sigma", {"low": 1, "high": 2}, "search: unknown name sigma"),
        (f"{QSG}.ablate.ratio", ["1/5"], "ablate.ratio: '1/5'"),
        ("run.methods", ["piar"], "Did you mean pair?"),
        ("methods.mine", {"settings": {}}, "its estimator"),
        ("methods.pair.method", "nsu", "built-in"),
        ("methods.mine", {"method": "nus"}, "unknown method nus"),
        ("methods.mine", {"method": "nsu", "estimator": "a.B"}, "both method and estimator"),
        ("replay", REPLAY | {"answers": [50, 20]}, "replay.answers: "),
        ("replay", REPLAY | {"answers": []}, "replay.answers is []"),
        ("replay", REPLAY | {"datasets": ["digit"]}, "replay.datasets: unknown name digit"),
        ("tune.cheaper", {"n_step": 1}, "Did you mean n_steps?"),
    ],
)
def test_a_fault_is_named(project, key, value, message):
    project.set({key: value})
    with pytest.raises(InputError, match=re.escape(message)):
        check_params(load_params())


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("nowhere.Classifier", "nowhere.Classifier cannot be imported"),
        ("sklearn.svm.Classifier", "cannot be imported"),
        ("pathlib.Path", "has no get_params"),
        (
            "sklearn.pipeline.Pipeline",
            "a default",
        ),
    ],
)
def test_a_class_that_is_no_estimator_is_named(project, path, message):
    project.set({"methods.mine": {"estimator": path}, "run.methods": ["mine"]})
    with pytest.raises(InputError, match=f"methods.mine.estimator: .*{message}"):
        check_params(load_params())


def test_an_estimator_that_cannot_be_stored_is_refused_before_any_work(project):
    entry = {"estimator": "own_networks.NetworkClassifier", "settings": {"kind": "lambda"}}
    project.set({"methods.mine": entry, "run.methods": ["mine"]})
    with pytest.raises(InputError, match=r"methods\.mine\.estimator: This NetworkClassifier"):
        check_params(load_params())


def test_an_exponent_without_a_point_is_a_number(project):
    text = (REPOSITORY / "params.yaml").read_text()
    (project.root / "params.yaml").write_text(text.replace("epsilon: 0.3", "epsilon: 1e-05"))
    assert load_params().threat.epsilon == 1e-5


@pytest.mark.parametrize(("content", "message"), [("a: [1", "not valid YAML"), ("", "the file is")])
def test_a_broken_file_is_named(tmp_path, content, message):
    (tmp_path / "params.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_params(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    ("name", "subject", "message"),
    [
        ("tuen", [], "Did you mean tune?"),
        ("tune", ["digits"], "sdulearn stage tune DATASET METHOD"),
        ("fetch", ["a9a"], "does not select a9a"),
    ],
)
def test_a_wrong_stage_call_gets_its_cure(monkeypatch, name, subject, message):
    monkeypatch.chdir(REPOSITORY)
    monkeypatch.setattr("sdulearn.experiments.project._switch_to_local_code", lambda *_: None)
    with pytest.raises(InputError, match=re.escape(message)):
        run_stage(name, subject)


def test_an_anchor_is_refused(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("note: salt & pepper\n")
    refuse_anchors(path)
    path.write_text("a: 1\nb: &shared {gamma: 1}\nc: *shared\n")
    with pytest.raises(InputError, match="line 2 has the anchor &shared"):
        refuse_anchors(path)
