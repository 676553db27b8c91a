"""Which edits of the code change which stages' digests."""

import importlib
from pathlib import Path

import grimp
import pytest

import sdulearn
from sdulearn.experiments import digests
from sdulearn.experiments.digests import own_code, stage_digest, stage_modules
from sdulearn.models.method import Method
from sdulearn.models.method_table import METHODS

pytestmark = pytest.mark.slow

PACKAGE = Path(sdulearn.__file__).parent
ON_A_METHOD = ("tune", "train", "attack", "ablate")
QSG = {f"{stage} qsg-atsdu" for stage in ON_A_METHOD}
PAIR = {f"{stage} pair" for stage in ON_A_METHOD}


def all_digests():
    found = {stage: stage_digest(stage) for stage in ("fetch", "pairs", "report")}
    found["own pairs"] = stage_digest("pairs", users_files=True)
    for stage in ON_A_METHOD:
        for name in ("pair", "qsg-atsdu"):
            found[f"{stage} {name}"] = stage_digest(stage, METHODS[name])
    return found


@pytest.fixture
def changed_by(monkeypatch):
    """The stages whose digest changes if some lines are added to a file of the package."""

    def changed(name, lines):
        before = all_digests()
        read = Path.read_bytes
        assert (PACKAGE / name).is_file()

        def edited(path):
            return read(path) + lines.encode() if path == PACKAGE / name else read(path)

        monkeypatch.setattr(Path, "read_bytes", edited)
        return {stage for stage, digest in all_digests().items() if digest != before[stage]}

    return changed


def test_a_comment_or_a_docstring_changes_nothing(changed_by):
    assert changed_by("core/pairs.py", '\n\n# A comment.\n"""A docstring."""\n') == set()


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("tables/io/delimited.py", {"own pairs"}),
        ("models/paper/semiboost.py", set()),
        ("experiments/tracking/writer.py", set()),
        ("experiments/report/tables.py", {"report"}),
        ("model_selection/sampler.py", {"tune pair", "tune qsg-atsdu"}),
        ("models/pair/classifier.py", PAIR | {"own pairs"}),
    ],
)
def test_an_edit_changes_only_the_stages_that_run_that_code(changed_by, name, stages):
    assert changed_by(name, "EDITED = True\n") == stages


def test_a_solver_and_the_draws_reach_every_stage_that_uses_them(changed_by):
    assert changed_by("models/paper/doubly_stochastic.py", "A = 1\n") - {"report"} == QSG
    assert changed_by("experiments/draws.py", "A = 1\n") >= {"pairs", "tune qsg-atsdu"}


def test_the_closure_is_the_one_that_grimp_finds():
    graph = grimp.build_graph("sdulearn", exclude_type_checking_imports=True, cache_dir=None)
    for module in list(graph.modules):
        if f"{module}.".startswith(tuple(f"{name}." for name in digests._PLUMBING)):
            graph.remove_module(module)
    for stage in ("fetch", "encode", "pairs", *ON_A_METHOD, "replay", "experiment", "report"):
        root = f"sdulearn.experiments.stages.{stage}"
        expected = graph.find_upstream_modules(root) | {root}
        assert stage_modules(stage, users_files=True).keys() == expected


def test_a_users_estimator_is_followed_into_the_projects_modules(tmp_path, monkeypatch):
    (tmp_path / "my_tools").mkdir()
    (tmp_path / "my_tools/__init__.py").write_text("")
    (tmp_path / "my_tools/numbers.py").write_text("GAMMA = 1\n")
    (tmp_path / "my_model.py").write_text(
        "import numpy\nfrom my_tools import numbers\nfrom sdulearn import QSGClassifier\n"
        "class Mine(QSGClassifier): ...\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    method = Method(estimator="my_model.Mine", description="")

    before = stage_digest("train", method)
    (tmp_path / "my_tools/numbers.py").write_text("GAMMA = 2\n")
    assert stage_digest("train", method) != before
    assert "sdulearn.models.paper.stochastic" in stage_modules("train", method)
    assert own_code(method) == [Path("my_model.py"), Path("my_tools")]
    assert own_code(METHODS["pair"]) == []
