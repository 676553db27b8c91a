import re
from pathlib import Path

import pytest

from made_up_results import attacked_seed, make_params, make_result, refused_result, sweep
from sdulearn.experiments.files import experiment_file, write_json
from sdulearn.experiments.paper.page import write_paper_page

OUTCOME = {"clean": 0.8, "balanced": 0.75, "constant": 0.7, "one_class": 0.0}
OUTCOME |= {"fits": 200, "score": 0.85, "settings": {"gamma": 0.1}}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_page_sets_our_figures_beside_the_papers():
    write_json(experiment_file("convergence"), {"steps": [1, 16], "squared_norms": [[1], [0.5]]})
    write_json(experiment_file("grid"), {"grid": [OUTCOME], "optuna": [OUTCOME | {"clean": 0.82}]})
    params = make_params(paper={"page": True, "experiments": ["convergence", "grid"]})
    ablate = sweep("unlabeled", {0.5: 0.8, 1.0: 0.9}) + sweep("class_share", {0.6: 0.8, 0.8: 0.9})
    ablate += sweep("ratio", {"1:2": 0.8, "2:1": 0.9})
    results = [
        make_result("sgd-sdu", dataset="mnist", share_of_rows=0.1),
        make_result("qsg-margin", dataset="mnist", best={"margin_share": 0.4}),
        make_result("qsg-atsdu", attacked_seed(0.9, 0.8), dataset="mnist", ablate=ablate),
        make_result("qsg-printed", attacked_seed(0.95, 0.7), dataset="mnist"),
        make_result("qsg-plain", attacked_seed(0.88, 0.77), dataset="mnist"),
        make_result("at-sdu-d", dataset="mnist"),
        refused_result("nsu", "It needs 9 GB.", dataset="mnist"),
    ]
    write_paper_page(Path("paper"), params, {"mnist": results})

    page = Path("paper/README.md").read_text(encoding="utf-8")
    assert "| qsg-atsdu | 90.0 *(94.1)* | 80.0 *(93.3)* |" in page
    assert "It needs 9 GB." in page
    assert "| sgd-sdu § |" in page
    assert re.search("35 .*pairs.* 30 .*unlabeled", page)
    assert "| MNIST | 0.40 |" in page
    assert page.count("Acoustic") == 1
    assert "| 1.0 | 1.0 *(6.6)* |" in page
    assert "| MNIST | +5.0 | +5.0 | -10.0 | -10.0 |" in page
    assert "| MNIST | -2.0 | -2.0 | -3.0 | -3.0 |" in page
    assert "slope is -0.25" in page
    assert "+2.0 points" in page
    images = re.findall(r"!\[.*\]\((.*)\)", page)
    assert images == ["headline.png", "time.png", "ratio.png", "mnist-noise.png", "convergence.png"]
    assert all(Path("paper", image).stat().st_size > 5000 for image in images)
