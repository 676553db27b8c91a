"""Write the paper's settings into a project of their own, run it, and publish its page.

DVC runs one stage at a time, and many stages keep only one core busy. But several `dvc repro` may
share a project. A last, plain one writes the page, and runs whatever the others left undone.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML

from sdulearn.core.errors import InputError, suggestion
from sdulearn.experiments.files import REPORT, write_text
from sdulearn.experiments.params import Params, load_params, read_yaml
from sdulearn.experiments.project import init_project, template
from sdulearn.models.method_table import METHODS

_NOTICE = "# `sdulearn paper` writes this file anew at each start.\n"

_REPRO = [sys.executable, "-m", "dvc", "--wait-for-lock", "repro"]
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_POLL_SECONDS = 1
_LOCK_ENTRY = re.compile(rb"^  \S", re.MULTILINE)

PUBLISHED = Path("docs/reproduction")

_PAGE = "README.md"


def paper_params(
    datasets: list[str], methods: list[str], seeds: int | None, small: bool
) -> dict[str, Any]:
    """The content of params.yaml for the paper. Empty lists and None keep the paper's choice."""
    params = read_yaml(template("params.yaml"))
    settings = read_yaml(Path(__file__).with_name("settings.yaml"))
    changes = settings["full"] | (settings["small"] if small else {})
    if datasets:
        changes["run.datasets"] = _selection("datasets", datasets, params["datasets"])
    if methods:
        changes["run.methods"] = _selection("methods", methods, METHODS)
        if "qsg-atsdu" not in methods:
            changes["paper"] = {"page": True, "experiments": []}
    if seeds:
        changes |= {"seeds": seeds, "ablate.seeds": seeds}

    for key, value in changes.items():
        *parents, last = key.split(".")
        if parents[:1] == ["methods"] and parents[2:] == ["settings"]:
            # A section replaces the method's own, so one more setting must come with those.
            entry = params["methods"].setdefault(parents[1], {})
            entry.setdefault("settings", dict(METHODS[parents[1]].settings))
        section = params
        for parent in parents:
            section = section.setdefault(parent, {})
        # A copy, since YAML would write a shared part as an alias, which `dvc exp run` mishandles.
        section[last] = json.loads(json.dumps(value))
    return params


def _selection(kind: str, names: list[str], known: Collection[str]) -> list[str]:
    for name in names:
        if name not in known:
            raise InputError(f"{name} is not among the {kind}. {suggestion(name, known)}")
    return list(dict.fromkeys(names))


def describe(params: dict[str, Any], folder: Path) -> str:
    run = params["run"]
    lines = [f"In {folder}, with {params['seeds']} seed(s): {', '.join(run['methods'])}"]
    for dataset in run["datasets"]:
        trials = params["budgets"].get(dataset, {}).get("trials", params["tune"]["trials"])
        lines.append(f"  on {dataset}, with {trials} trials a search, and ablations")
    lines.append(f"  experiments on digits: {', '.join(params['paper']['experiments']) or 'none'}")
    lines.append("Stop it at any time. The same command resumes, and skips the finished stages.")
    return "\n".join(lines)


def prepare(params: dict[str, Any], folder: Path) -> None:
    file = folder / "params.yaml"
    if file.exists() and not file.read_text(encoding="utf-8").startswith(_NOTICE):
        raise InputError(f"{folder} holds another project's params.yaml. Choose another --folder.")
    text = io.StringIO()
    YAML().dump(params, text)
    write_text(file, _NOTICE + text.getvalue())
    init_project(folder, git=False)
    write_text(folder / "dvc.yaml", template("dvc.yaml").read_text(encoding="utf-8"))


def run_project(folder: Path, n_jobs: int) -> int:
    """Run or resume it, and return DVC's exit status."""
    drop_last_lock_entry(folder / "dvc.lock")
    environment = _environment(n_jobs)
    if n_jobs > 1:
        status = subprocess.call([*_REPRO, "pairs"], cwd=folder, env=environment)
        if status != 0:
            return status
        patterns = stage_patterns(load_params(folder / "params.yaml"))
        commands = [[*_REPRO, "--single-item", "--glob", pattern] for pattern in patterns]
        _run_side_by_side(commands, n_jobs, folder, environment)
    # Nobody watches a run of hours, so one stage that fails should not hold up the others.
    return subprocess.call([*_REPRO, "--keep-going"], cwd=folder, env=environment)


def stage_patterns(params: Params) -> list[str]:
    """Patterns of stages that need only `pairs`, and nothing of another pattern's."""
    # The robust methods take longest. Starting with them lets all jobs end at about the same time.
    methods = sorted(params.run.methods, key=lambda name: not params.method(name).robust)
    experiments = [f"experiment@{name}" for name in params.paper.experiments]
    return [*(f"method@*-{method}" for method in methods), *experiments]


def drop_last_lock_entry(lock: Path) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it short, and DVC would then refuse it.

    Only the last entry can be broken. DVC restores the stages that the file lacks from its cache.
    """
    if not lock.exists():
        return
    starts = [entry.start() for entry in _LOCK_ENTRY.finditer(lock.read_bytes())]
    if len(starts) > 1:
        os.truncate(lock, starts[-1])
    else:
        lock.unlink()


def _run_side_by_side(
    commands: list[list[str]], n_jobs: int, folder: Path, environment: dict[str, str]
) -> None:
    waiting = list(commands)
    running: list[psutil.Process] = []
    try:
        while waiting or running:
            while waiting and len(running) < n_jobs:
                running.append(psutil.Popen(waiting.pop(0), cwd=folder, env=environment))
            _, running = psutil.wait_procs(running, timeout=_POLL_SECONDS)
    finally:
        for process in running:
            if process.is_running():
                process.terminate()


def _environment(n_jobs: int) -> dict[str, str]:
    """The stages' environment: with this Python's programs, and a job's share of the cores."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"PATH": path}
    data = environment.get("SDULEARN_DATA_DIR")
    if data:
        environment["SDULEARN_DATA_DIR"] = str(Path(data).expanduser().resolve())
    if n_jobs > 1:
        threads = max((os.cpu_count() or 1) // n_jobs, 1)
        for name in _THREAD_VARIABLES:
            environment.setdefault(name, str(threads))
    return environment


def publish_page(project: Path, published: Path = PUBLISHED) -> bool:
    """Replace the published page and its pictures. False, with nothing done, if there is none."""
    written = project / REPORT / "paper"
    if not (published / _PAGE).exists() or _title(published) != _title(written):
        return False
    for picture in published.glob("*.png"):
        picture.unlink()
    for file in [*written.glob("*.png"), written / _PAGE]:
        shutil.copyfile(file, published / file.name)
    return True


def _title(folder: Path) -> bytes:
    return (folder / _PAGE).read_bytes().partition(b"\n")[0].strip()
