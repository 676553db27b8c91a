"""One module for each step of the pipeline. Its `run` takes the params, a tracker and its subject.

A stage of dvc.yaml runs one step, or several in one process.
"""

from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from sdulearn.core.errors import InputError, settings_worded, suggestion
from sdulearn.experiments.entries import has_texts_or_pictures
from sdulearn.experiments.files import DatasetFiles, MethodFiles, read_dataset_info, write_json
from sdulearn.experiments.job import Job
from sdulearn.experiments.params import Params, as_key
from sdulearn.experiments.project import check_project_format, enter_project
from sdulearn.experiments.stages.reuse import Reuse, Step, steps_on_dataset, steps_on_method
from sdulearn.experiments.tracking.databases import reporting_outages
from sdulearn.experiments.tracking.runs import Writer
from sdulearn.experiments.tracking.tracker import Tracker, log_no_run
from sdulearn.experiments.tracking.workarounds import ChildWriter, NoWriter

SUBJECTS = {
    "check": (),
    "fetch": ("dataset",),
    "encode": ("dataset",),
    "pairs": ("dataset",),
    "tune": ("dataset", "method"),
    "train": ("dataset", "method"),
    "attack": ("dataset", "method"),
    "ablate": ("dataset", "method"),
    "replay": ("dataset",),
    "experiment": ("experiment",),
    "report": (),
    "track": (),
}


# The stages that hold several steps.
_STEPS_OF: dict[str, Callable[..., dict[str, Step]]] = {
    "fetch+encode+pairs": steps_on_dataset,
    "tune+train+attack+ablate": steps_on_method,
}


def run_stage(name: str, subject: list[str]) -> None:
    """`name` is a step, or several with a + between them. `subject` is what they run on."""
    names = name.split("+")
    for step in names:
        _check_usage(step, subject)
    check_project_format(Path())
    params = enter_project(["stage", name, *subject])
    check_selected(params, SUBJECTS[names[0]], subject)
    if name not in _STEPS_OF:
        _run_steps(params, names, subject)
        return

    reuse = Reuse(_STEPS_OF[name](*subject), subject)
    if unchanged := reuse.restore():
        print(f"Unchanged, and taken from DVC's cache: {', '.join(unchanged)}.")
    _run_steps(params, [step for step in names if step not in unchanged], subject)
    reuse.record()


def _check_usage(step: str, subject: list[str]) -> None:
    if step not in SUBJECTS:
        raise InputError(f"There is no stage {step}. {suggestion(step, SUBJECTS)}")
    if len(subject) != len(SUBJECTS[step]):
        usage = " ".join(["sdulearn stage", step, *map(str.upper, SUBJECTS[step])])
        raise InputError(f"The stage {step} is run as: {usage}")


def _run_steps(params: Params, steps: list[str], subject: list[str]) -> None:
    with reporting_outages(), settings_worded(as_key), ExitStack() as stack:
        writer = None
        for step in steps:
            if idle := _output_if_idle(params, step, subject):
                write_json(*idle)
                log_no_run(step, *subject)
                continue
            if writer is None:
                writer = _start_writer(step, params)
                stack.callback(writer.disconnect)
            import_module(f"{__name__}.{step}").run(params, Tracker(params, writer), *subject)


def _output_if_idle(params: Params, stage: str, subject: list[str]) -> tuple[Path, Any] | None:
    """The file and the content that a step leaves if it has nothing to do. None if it has work.

    This is settled here, because a step's own module takes seconds to import.
    """
    match stage, *subject:
        case "encode", dataset if not has_texts_or_pictures(params.datasets[dataset]):
            return DatasetFiles(dataset).encoded_columns, []
        case "tune", dataset, method if not Job(params, dataset, method).is_searched:
            return MethodFiles(dataset, method).best, {}
        case "ablate", dataset, method if not Job(params, dataset, method).is_ablated:
            return MethodFiles(dataset, method).ablate, []
        case "replay", dataset if params.replay_on(dataset) is None:
            return DatasetFiles(dataset).replay, {}
        case "replay", dataset if not read_dataset_info(dataset).labelled:
            refusal = "The true labels answer its questions, and this data set has none."
            return DatasetFiles(dataset).replay, {"refusal": refusal}
    return None


def _start_writer(stage: str, params: Params) -> Writer:
    if stage == "report":
        # Opening the store takes longer than the report. The next stage logs it from its journal.
        return NoWriter()
    if stage != "track":
        return ChildWriter(params.tracking.experiment)
    # That stage does nothing but talk to MLflow.
    from sdulearn.experiments.tracking.writer import MlflowWriter

    return MlflowWriter(params.tracking.experiment)


def check_selected(params: Params, kinds: tuple[str, ...], subject: list[str]) -> None:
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
