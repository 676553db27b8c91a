import re

import pytest

from sdulearn.core.errors import InputError
from sdulearn.experiments.files import journal_file, read_json
from sdulearn.experiments.paper import convergence, grid
from sdulearn.experiments.paper.printed import SYMBOLS
from sdulearn.experiments.paper.running import describe, paper_params, prepare
from sdulearn.experiments.params import load_params
from sdulearn.experiments.stages.check import check_params
from sdulearn.experiments.tracking.runs import RunRecord


@pytest.mark.parametrize("small", [False, True])
def test_the_settings_are_valid_and_the_papers(tmp_path, small):
    prepare(paper_params([], [], None, small), tmp_path)
    params = load_params(tmp_path / "params.yaml")
    check_params(params)
    assert (params.threat.epsilon, params.pairs.prior) == (0.3, 0.7)
    assert params.method("qsg-atsdu").settings["n_steps"] == 100
    assert (params.seeds, len(params.run.datasets)) == ((3, 4) if small else (10, 6))
    assert not params.run.skip
    assert params.ablate.datasets is None
    assert params.method("sconf").settings["correction"] == "abs"
    for dataset in params.run.datasets:
        assert params.method_on(dataset, "qsg-atsdu").ablate.keys() >= {"solver", *SYMBOLS}


def test_a_subset_is_announced_and_no_other_project_is_overwritten(project):
    params = paper_params(["a9a"], ["nsu", "pair"], 2, False)
    assert re.search(
        "2 seed.*: nsu, pair\n  on a9a.*\n  experiments", describe(params, project.root)
    )
    with pytest.raises(InputError, match="--folder"):
        prepare(params, project.root)
    with pytest.raises(InputError, match="Did you mean mnist"):
        paper_params(["minst"], [], None, False)


@pytest.mark.slow
@pytest.mark.usefixtures("untracked")
def test_the_pipeline_writes_the_page(project, monkeypatch):
    monkeypatch.setattr(convergence, "STEPS", (5, 20))
    monkeypatch.setattr(grid, "POWERS", [0.01, 0.1])
    sweeps = {
        "unlabeled": [0.5, 1.0],
        "class_share": [0.6, 0.8],
        "wrong_answers": [0.2],
        "epsilon": [0.0],
        "solver": ["qsg-atsdu", "exact-atsdu"],
    }
    project.set(
        {
            "run.methods": ["qsg-atsdu", "qsg-printed", "at-sdu-d", "nsu"],
            "run.skip": {"digits": ["nsu"]},
            "budgets.digits": {"trials": 2, "subsample": {"at-sdu-d": 0.5}},
            "seeds": 1,
            "tune.cheaper": {"attack_steps": 1, "n_steps": 3},
            "attack.paper_step": 0.016,
            "attack.rows": 50,
            "paper": {"page": True, "experiments": ["convergence", "grid"]},
            "methods.qsg-atsdu.ablate": sweeps,
            "methods.at-sdu-d.settings.n_steps": 5,
        }
    )
    project.run_stages()
    assert read_json(journal_file("train.digits.nsu"), RunRecord | None) is None
    folder = project.root / "results/report/paper"
    page = (folder / "README.md").read_text()
    for text in (
        "nsu has no result",
        "Acoustic",
        "| digits | exact-atsdu",
        "## Table 6",
        "slope",
        "| grid | 200 |",
    ):
        assert text in page
    assert len(re.findall(r"!\[.*\]\((.*)\)", page)) == 5
    points = read_json(journal_file("ablate.digits.qsg-atsdu"), RunRecord).children
    (point,) = [point for point in points if point.params.get("class_share") == "0.8"]
    assert point.metrics["constant"] == pytest.approx(0.8, abs=0.01)
    assert {len(study.trials) for study in project.studies()} == {2}
