"""Start a stage by name."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import sdulearn
from sdulearn.errors import InputError
from sdulearn.workflow.params import load_params, suggestion
from sdulearn.workflow.stages import SUBJECTS


def run_stage(name: str, subject: list[str]) -> None:
    """`subject` is the data set and the method, for the stages that have them."""
    if name not in SUBJECTS:
        raise InputError(f"There is no stage {name}. {suggestion(name, SUBJECTS)}")
    if len(subject) != len(SUBJECTS[name]):
        usage = " ".join(["sdulearn stage", name, *map(str.upper, SUBJECTS[name])])
        raise InputError(f"The stage {name} is run as: {usage}")
    _switch_to_local_code(name, subject)
    params = load_params()
    for kind, value in zip(SUBJECTS[name], subject, strict=True):
        if value not in (selected := getattr(params.run, f"{kind}s")):
            raise InputError(
                f"run.{kind}s in params.yaml does not select {value}. {suggestion(value, selected)}"
            )
    import_module(f"sdulearn.workflow.stages.{name}").run(params, *subject)


def _switch_to_local_code(name: str, subject: list[str]) -> None:
    """Run the working directory's code, which is what DVC hashes, and not another checkout's.

    A queued or temporary experiment is a snapshot, but an editable install is the live code.
    """
    local = Path("src").resolve()
    running = Path(sdulearn.__file__).resolve().parents[1]
    if local == running or not (local / "sdulearn/__init__.py").exists():
        return
    path = os.pathsep.join(filter(None, [str(local), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "sdulearn", "stage", name, *subject]
    environment = os.environ | {"PYTHONPATH": path}
    if os.name == "nt":  # Windows has no exec that its parent would wait for.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
