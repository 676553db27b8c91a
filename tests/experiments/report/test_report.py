import json
import re

import numpy as np
import pytest

from sdulearn.evaluation.evaluate import BrokenCertificateError
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.experiments.files import journal_file
from sdulearn.models.method_table import METHODS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("untracked")]


# These differ from another method only in a setting.
VARIANTS = {"at-sdu-s", "at-sdu-d", "at-sdu-u", "qsg-printed", "qsg-margin", "qsg-plain"}


def test_every_kind_of_method_reaches_the_report_with_its_marks(project):
    methods = {name: row for name, row in METHODS.items() if name not in VARIANTS}
    project.set({"run.methods": list(methods), "datasets.digits.pairs": 100, "tune.trials": 1})
    project.set({"seeds": 1, "attack.rows": 60, "attack.other_norms": {}})
    for method in ("pair", "pair-robust", "supervised"):
        small = {"n_components": 40, "gamma": 0.1, "alpha": 1e-4}
        project.set({f"methods.{method}.settings": small})
    for method in ("sgd-sdu", "at-sdu-all"):
        project.set({f"methods.{method}.settings.n_steps": 5})
    project.set({"methods.semiboost.settings.n_estimators": 2, "attack.black_box_queries": 40})
    project.set(
        {"methods.semiboost.ablate": {"ratio": ["1:1"]}, "methods.sdu-dh.settings.tol": 0.05}
    )
    project.set({"methods.pair.ablate": {"pairs": [0.5, 1.0]}, "methods.supervised.ablate": {}})
    for method in ("pair-trees", "supervised-trees"):
        project.set({f"methods.{method}": {"settings": {"max_leaf_nodes": 4}, "ablate": {}}})
    project.set({"methods.qsg-atsdu.ablate": {"alpha": [0.01]}})
    project.run_stages(draw_charts=True)

    folder = project.root / "results/report"
    report = (folder / "report.md").read_text()
    table = report[report.index("| method | clean | balanced | constant |") :].split("\n\n")[0]
    rows = {
        cells[0]: cells[1:] for line in table.splitlines()[2:] if (cells := line[2:-2].split(" | "))
    }
    expected = list(methods)
    expected.insert(expected.index("semiboost") + 1, "semiboost's")  # Its base learner.
    assert [name.split()[0] for name in rows] == expected
    assert rows["constant ‡"][:3] == ["70.1", "50.0", "70.1"]
    assert {name.split()[0] for name in rows if "†" in name} == {
        "supervised",
        "supervised-trees",
        "sconf",
        "semiboost",
        "semiboost's",
    }
    assert "40 probes" in report

    images = re.findall(r"!\[.*\]\((.*)\)", report)
    assert {"digits-robustness.png", "digits-pairs.png", "digits-ablations.png"} <= set(images)
    assert all((folder / image).stat().st_size > 5000 for image in images)
    assert (folder / "report.html").read_text().count("data:image/png") >= len(images)

    for method, row in methods.items():
        with np.load(project.root / f"data/pairs/digits/labels/{method}.npz") as given:
            assert bool(given.files) == bool(row.labels)
    names = [
        json.loads(journal_file(f"attack.digits.{method}").read_text())["metrics"].keys()
        for method in methods.keys() - {"semiboost", "pair-trees", "supervised-trees"}
    ]
    assert all(one == names[0] for one in names)


def test_a_method_that_cannot_fit_in_memory_is_a_dash_and_the_others_run(project, monkeypatch):
    monkeypatch.setattr("sdulearn.core.devices.free_bytes", lambda _: 2**20)
    project.set({"run.methods": ["su-sl", "qsg-atsdu"], "methods.su-sl.ablate": {"alpha": [0.1]}})
    project.set({"seeds": 1, "tune.trials": 1, "methods.qsg-atsdu.ablate": {}})
    with pytest.warns(UserWarning, match="su-sl was refused"):
        project.run_stages()
    report = (project.root / "results/report/report.md").read_text()
    assert "| su-sl | – | – |" in report
    assert re.search("su-sl was not run.*n_components", report)
    assert re.search(r"\| qsg-atsdu( ‡)? \| \d", report)


def test_the_attack_stage_fails_on_a_broken_certificate(project, monkeypatch):
    project.set({"methods.qsg-atsdu.search": {}, "methods.qsg-atsdu.settings": {}, "seeds": 1})
    project.prepare()
    for stage in ("tune", "train"):
        project.stage(stage, "digits", "qsg-atsdu")
    honest = FourierExpansion.certified_radius
    monkeypatch.setattr(FourierExpansion, "certified_radius", lambda *a: 10 * honest(*a))
    with pytest.raises(BrokenCertificateError):
        project.stage("attack", "digits", "qsg-atsdu")
    assert not list(project.root.glob("results/**/attack.json"))
