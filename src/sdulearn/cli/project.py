"""The commands of a project: the pipeline, its viewers and its workers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from sdulearn.cli.options import names
from sdulearn.cli.register import register


def init(folder: Annotated[Path, Argument(help="The project's folder.")]) -> None:
    """Make a project that is ready for `dvc repro`, or upgrade one.

    It writes dvc.yaml, params.yaml and DVC's settings, and keeps the files that are there. An
    upgrade replaces dvc.yaml, and keeps the old one as a backup.
    """
    from sdulearn.experiments.project import init_project

    for note in init_project(folder):
        echo(note)
    echo(f"The project is ready. In {folder}, edit params.yaml if you wish, and run: dvc repro")


def methods(
    name: Annotated[
        str | None,
        Argument(
            help="Print this method's settings, search space and ablations, as params.yaml takes "
            "them."
        ),
    ] = None,
) -> None:
    """List the built-in methods, or print one's defaults."""
    from sdulearn.experiments.entries import default_entry
    from sdulearn.models.method_table import METHODS

    if name is not None:
        echo(default_entry(name))
        return
    width = max(map(len, METHODS))
    for known, method in METHODS.items():
        echo(f"{known:<{width}}  {method.description}")


def ui(
    mlflow_port: Annotated[
        int | None,
        Option(
            min=0, max=65535, metavar="PORT", help="MLflow's port. By default 5000, or a free one."
        ),
    ] = None,
    optuna_port: Annotated[
        int | None,
        Option(
            min=0,
            max=65535,
            metavar="PORT",
            help="The dashboard's port. By default 8080, or a free one.",
        ),
    ] = None,
) -> None:
    """Serve MLflow and the Optuna dashboard, to this machine only.

    Run it in a project's folder.
    """
    from sdulearn.experiments.tracking.databases import reporting_outages
    from sdulearn.experiments.viewers import viewers

    with reporting_outages(), viewers(mlflow_port, optuna_port) as started:
        echo(f"MLflow runs:    {started.runs}")
        echo(f"Optuna studies: {started.studies}")
        echo("Press Ctrl-C to stop.")
        started.serve_forever()


def worker(
    dataset: Annotated[
        str | None, Argument(help="Work on this data set. By default, all of run.datasets.")
    ] = None,
    method: Annotated[
        str | None, Argument(help="Work on this method. By default, all of run.methods.")
    ] = None,
    wait: Annotated[
        float,
        Option(min=0, metavar="SECONDS", help="How long to wait for the next search to open."),
    ] = 600,
) -> None:
    """Run trials of a project's searches, beside `dvc repro`.

    It joins each search as that opens, and ends after the last. On another machine it needs the
    same project, and shared stores in SDULEARN_STUDY_URI and MLFLOW_TRACKING_URI.
    """
    from sdulearn.experiments.stages.worker import run_worker

    count = run_worker([name for name in (dataset, method) if name], wait)
    echo(f"This worker ran {count} trial(s).")


def paper(
    datasets: Annotated[
        str, Option(metavar="NAMES", help="Only these data sets, with commas.")
    ] = "",
    methods: Annotated[str, Option(metavar="NAMES", help="Only these methods, with commas.")] = "",
    seeds: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Seeds for each figure. By default 10, or 3 with --small."),
    ] = None,
    small: Annotated[
        bool,
        Option("--small", help="Use the smaller budget that the published page was made with."),
    ] = False,
    plan: Annotated[bool, Option("--plan", help="Say what would run, and stop.")] = False,
    folder: Annotated[
        Path, Option(metavar="FOLDER", help="The project that it makes and runs.")
    ] = Path("paper"),
    jobs: Annotated[
        int,
        Option(
            min=1,
            metavar="N",
            help="Methods to run side by side. On one GPU, take 1 for true training times.",
        ),
    ] = 2,
) -> None:
    """Reproduce the experiments of the QSG-ATSDU paper.

    It runs them in a project of their own, and writes a page that sets the results beside the
    published ones. It takes hours. Stop it at any time: the same command resumes.
    """
    from sdulearn.experiments.paper.running import (
        PUBLISHED,
        describe,
        paper_params,
        prepare,
        publish_page,
        run_project,
    )

    params = paper_params(names(datasets), names(methods), seeds, small)
    echo(describe(params, folder))
    if plan:
        return
    prepare(params, folder)
    status = run_project(folder, jobs)
    is_published_run = params == paper_params([], [], None, small=True)
    if status == 0 and is_published_run and publish_page(folder):
        echo(f"The page in {PUBLISHED} is now this run's.")
    raise Exit(status)


def stage(
    name: Annotated[str, Argument(help="A step such as tune, or several with + between them.")],
    subject: Annotated[
        list[str] | None,
        Argument(help="What it runs on: the data set, and then the method."),
    ] = None,
) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from sdulearn.experiments.stages import run_stage

    run_stage(name, subject or [])


COMMANDS = (init, methods, ui, register, worker, paper, stage)
