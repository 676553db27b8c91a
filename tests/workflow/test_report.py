import re

import numpy as np
import pytest

from sdulearn.evaluation.robustness import BrokenCertificateError
from sdulearn.kernels.fourier import FourierExpansion
from sdulearn.workflow.methods import METHODS
from sdulearn.workflow.stages import attack, train, tune


def test_every_method_reaches_the_report_with_its_marks(project):
    project.set({"run.methods": list(METHODS), "datasets.digits.pairs": 100, "tune.trials": 2})
    for method in ("pair", "pair-robust", "supervised"):
        small = {"n_components": 40, "gamma": 0.1, "alpha": 1e-4}
        project.set({f"methods.{method}.settings": small})
    project.set({"methods.pair.ablate": {"pairs": [0.5, 1.0]}, "methods.supervised.ablate": {}})
    project.run_stages()

    folder = project.root / "results/report"
    report = (folder / "report.md").read_text()
    table = report[report.index("| method | clean | balanced | constant |") :].split("\n\n")[0]
    rows = {
        cells[0]: cells[1:] for line in table.splitlines()[2:] if (cells := line[2:-2].split(" | "))
    }
    assert [name.split()[0] for name in rows] == list(METHODS)
    assert rows["constant ‡"] == ["70.1 ± 0.0", "50.0 ± 0.0", *["70.1 ± 0.0"] * 6]
    assert {"pair", "supervised †"} <= rows.keys()

    images = re.findall(r"!\[.*\]\((.*)\)", report)
    assert {"digits-robustness.png", "digits-pairs.png", "digits-ablations.png"} <= set(images)
    assert all((folder / image).stat().st_size > 5000 for image in images)
    assert (folder / "report.html").read_text().count("data:image/png") == len(images)

    for method, row in METHODS.items():
        with np.load(project.root / f"data/pairs/digits/labels/{method}.npz") as given:
            assert bool(given.files) == row.uses_labels
    names = [set(run.data.metrics) for run in project.runs("params.stage = 'attack'")]
    assert all(one == names[0] for one in names)


def test_the_attack_stage_fails_on_a_broken_certificate(project, monkeypatch):
    project.set({"methods.qsg-atsdu.search": {}, "methods.qsg-atsdu.settings": {}, "seeds": 1})
    params = project.prepare()
    for stage in (tune, train):
        stage.run(params, "digits", "qsg-atsdu")
    honest = FourierExpansion.certified_radius
    monkeypatch.setattr(FourierExpansion, "certified_radius", lambda *a: 10 * honest(*a))
    with pytest.raises(BrokenCertificateError):
        attack.run(params, "digits", "qsg-atsdu")
    assert not list(project.root.glob("results/**/attack.json"))
