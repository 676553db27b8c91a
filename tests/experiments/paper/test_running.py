import fnmatch
import sys

import pytest
from ruamel.yaml import YAML

from made_up_results import make_params
from sdulearn.experiments.paper import running
from sdulearn.experiments.paper.running import drop_last_lock_entry, stage_patterns
from sdulearn.models.method_table import METHODS

LOCK = """\
schema: '2.0'
stages:
  check:
    cmd: sdulearn stage check
  fetch@digits:
    cmd: sdulearn stage fetch digits
    params: {seeds: "3"}
"""


def test_a_lock_that_is_cut_anywhere_keeps_only_whole_entries(tmp_path):
    lock = tmp_path / "dvc.lock"
    for length in range(len(LOCK) + 1):
        lock.write_text(LOCK[:length])
        drop_last_lock_entry(lock)
        assert lock.exists() == (length > LOCK.index("fetch@"))
        if lock.exists():
            stages = YAML(typ="safe").load(lock)["stages"]
            assert stages == {"check": {"cmd": "sdulearn stage check"}}


def test_each_pattern_matches_one_methods_stages_and_the_slow_come_first():
    patterns = stage_patterns(make_params(run={"datasets": ["digits"], "methods": list(METHODS)}))
    stages = [f"method@digits-10-{method}" for method in METHODS]
    matched = [stage for pattern in patterns for stage in fnmatch.filter(stages, pattern)]
    assert sorted(matched) == sorted(stages)
    assert matched.index("method@digits-10-at-sdu-all") < matched.index("method@digits-10-pair")


@pytest.mark.slow
def test_a_job_that_fails_is_left_to_the_last_run(project, monkeypatch):
    script = "import sys; print(sys.argv[1], file=open('log', 'a')); sys.exit(len(sys.argv) > 2)"
    monkeypatch.setattr(running, "_REPRO", [sys.executable, "-c", script])
    project.set({"run.methods": ["nsu", "pair", "constant"]})
    assert running.run_project(project.root, n_jobs=2) == 0
    calls = (project.root / "log").read_text().split()
    assert calls == ["pairs", *["--single-item"] * 3, "--keep-going"]
