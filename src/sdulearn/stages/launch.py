"""Start a stage by name, or a worker."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import sdulearn
from sdulearn.errors import InputError, settings_worded, suggestion
from sdulearn.pipeline.job import Job
from sdulearn.pipeline.params import Params, load_params
from sdulearn.pipeline.params.loading import as_key
from sdulearn.pipeline.project import check_project_format
from sdulearn.pipeline.tracking.child_writer import ChildWriter
from sdulearn.pipeline.tracking.outages import reporting_outages
from sdulearn.pipeline.tracking.records import Writer
from sdulearn.pipeline.tracking.tracker import Tracker
from sdulearn.stages import SUBJECTS


def run_stage(name: str, subject: list[str]) -> None:
    """`subject` is the data set and the method, for the stages that have them."""
    if name not in SUBJECTS:
        raise InputError(f"There is no stage {name}. {suggestion(name, SUBJECTS)}")
    if len(subject) != len(SUBJECTS[name]):
        usage = " ".join(["sdulearn stage", name, *map(str.upper, SUBJECTS[name])])
        raise InputError(f"The stage {name} is run as: {usage}")
    params = enter_project(["stage", name, *subject])
    _check_selected(params, SUBJECTS[name], subject)

    with reporting_outages(), settings_worded(as_key):
        writer = _start_writer(name, params)
        try:
            import_module(f"sdulearn.stages.{name}").run(params, Tracker(params, writer), *subject)
        finally:
            writer.disconnect()


def run_worker(subject: list[str], patience: float) -> int:
    """Help with the searches of the selection, or of the data set and method in `subject`."""
    params = enter_project(["worker", *subject, "--wait", str(patience)])
    _check_selected(params, SUBJECTS["tune"], subject)
    datasets = subject[:1] or params.run.datasets
    methods = subject[1:] or params.run.methods
    jobs = [Job(params, dataset, method) for dataset in datasets for method in methods]
    jobs = [job for job in jobs if job.method.search and not job.is_skipped]
    if not jobs:
        raise InputError("None of these methods has a search in params.yaml. Choose one that has.")

    from sdulearn.pipeline.studies.worker import work

    with reporting_outages():
        return work(jobs, patience)


def enter_project(arguments: list[str]) -> Params:
    """Get ready to work in this folder's project. `arguments` would start this command again."""
    check_project_format(Path())
    _switch_to_local_code(arguments)
    # Last on the path, so that a user's module hides no library.
    sys.path += [str(Path.cwd()), str(Path.cwd() / "src")]
    return load_params()


def _start_writer(stage: str, params: Params) -> Writer:
    if stage != "track":
        return ChildWriter(params.tracking.experiment)
    # That stage does nothing but talk to MLflow.
    from sdulearn.pipeline.tracking.writer import MlflowWriter

    return MlflowWriter(params.tracking.experiment)


def _check_selected(params: Params, kinds: tuple[str, ...], subject: list[str]) -> None:
    selections: dict[str, tuple[str, list[str]]] = {
        "dataset": ("run.datasets", params.run.datasets),
        "method": ("run.methods", params.run.methods),
        "experiment": ("paper.experiments", list(params.paper.experiments)),
    }
    for kind, name in zip(kinds, subject, strict=False):
        key, selected = selections[kind]
        if name not in selected:
            cure = suggestion(name, selected)
            raise InputError(f"{key} in params.yaml does not select {name}. {cure}")


def _switch_to_local_code(arguments: list[str]) -> None:
    """In a checkout of sdulearn itself, run that checkout's code and not another's.

    A queued or temporary experiment is a snapshot, but an editable install is the live code.
    """
    source = Path("src").absolute()
    is_checkout = (source / "sdulearn/stages").is_dir()
    if not is_checkout or (source / "sdulearn/__init__.py").samefile(sdulearn.__file__):
        return
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "sdulearn", *arguments]
    environment = os.environ | {"PYTHONPATH": path}
    if os.name == "nt":  # Windows has no exec that its parent would wait for.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
