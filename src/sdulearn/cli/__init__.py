"""The command line. Commands import late, so that `--help` answers at once."""

import atexit
import gc
import signal
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer

from sdulearn.errors import InputError

app = typer.Typer(
    help="Train robust binary classifiers from similar pairs, dissimilar pairs and unlabeled rows.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def stage(
    name: Annotated[str, typer.Argument(help="A stage of dvc.yaml, such as tune.")],
    subject: Annotated[
        list[str] | None, typer.Argument(help="The data set, then the method.", metavar="[ON]...")
    ] = None,
) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from sdulearn.workflow.launch import run_stage

    run_stage(name, subject or [])


@app.command()
def ui(
    mlflow_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 5000, or a free port.")
    ] = None,
    optuna_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8080, or a free port.")
    ] = None,
) -> None:
    """Open the MLflow UI and the Optuna dashboard, for this machine only."""
    from sdulearn.workflow.viewers import viewers

    with viewers(mlflow_port, optuna_port) as started:
        typer.echo(f"MLflow runs:    {started.runs}")
        typer.echo(f"Optuna studies: {started.studies or 'none yet; `dvc repro` makes them'}")
        if started.servers:
            typer.echo("Press Ctrl-C to stop.")
        started.serve_forever()


def main() -> None:
    # Importing torch, scikit-learn and MLflow makes a million lasting objects. Searching them for
    # garbage again and again, and once more at exit, would add seconds to every stage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _terminate)
    warnings.showwarning = _show_warning
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {error}")


def _terminate(number: int, _: Any) -> NoReturn:
    """Unwind, so that open runs are closed and servers stopped."""
    sys.exit(128 + number)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"warning: {message}", err=True)
