"""The commands of a project: the pipeline, its viewers and its workers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from sdulearn.cli.options import names
from sdulearn.cli.register import register


def init(folder: Annotated[Path, Argument(help="The project's folder.")]) -> None:
    """Write a project that is ready for `dvc repro`, or upgrade one. Nothing is lost."""
    from sdulearn.experiments.project import init_project

    for note in init_project(folder):
        echo(note)
    echo(f"The project is ready. In {folder}, edit params.yaml if you wish, and run: dvc repro")


def methods(
    name: Annotated[str | None, Argument(help="Print this method's entry for params.yaml.")] = None,
) -> None:
    """List the built-in methods. Given one, print its settings, search and ablations."""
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
        int | None, Option(min=0, max=65535, help="By default 5000, or a free port.")
    ] = None,
    optuna_port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8080, or a free port.")
    ] = None,
) -> None:
    """Serve MLflow and the Optuna dashboard, to this machine only."""
    from sdulearn.experiments.tracking.databases import reporting_outages
    from sdulearn.experiments.viewers import viewers

    with reporting_outages(), viewers(mlflow_port, optuna_port) as started:
        echo(f"MLflow runs:    {started.runs}")
        echo(f"Optuna studies: {started.studies}")
        echo("Press Ctrl-C to stop.")
        started.serve_forever()


def worker(
    dataset: Annotated[str | None, Argument(help="By default, every selected one.")] = None,
    method: Annotated[str | None, Argument(help="By default, every selected one.")] = None,
    wait: Annotated[
        float, Option(min=0, help="Seconds to wait for the next search to open.")
    ] = 600,
) -> None:
    """Run trials for a tune stage. That may be here or on another machine."""
    from sdulearn.experiments.stages.worker import run_worker

    count = run_worker([name for name in (dataset, method) if name], wait)
    echo(f"This worker ran {count} trial(s).")


def paper(
    datasets: Annotated[str, Option(help="A subset, with commas.")] = "",
    methods: Annotated[str, Option(help="A subset, with commas.")] = "",
    seeds: Annotated[int | None, Option(min=1, help="By default 10, or 3 with --small.")] = None,
    small: Annotated[bool, Option("--small", help="The budget of the published page.")] = False,
    plan: Annotated[bool, Option("--plan", help="Say what would run, and stop.")] = False,
    folder: Annotated[Path, Option(help="The project to run it in.")] = Path("paper"),
    jobs: Annotated[
        int, Option(min=1, help="Methods to run side by side. With one GPU, 1 gives true times.")
    ] = 2,
) -> None:
    """Reproduce the paper. Run it again to resume."""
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
    name: Annotated[str, Argument(help="A stage of dvc.yaml, such as tune.")],
    subject: Annotated[
        list[str] | None, Argument(help="The data set, then the method.", metavar="[ON]...")
    ] = None,
) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from sdulearn.experiments.stages import run_stage

    run_stage(name, subject or [])


COMMANDS = (init, methods, ui, register, worker, paper, stage)
