"""The command line. Commands import late, so that `--help` answers at once."""

import atexit
import gc
import os
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer

from sdulearn.cli import options, project
from sdulearn.cli.compare import compare
from sdulearn.core.errors import InputError

COMMANDS = (*options.COMMANDS, *project.COMMANDS, compare)

app = typer.Typer(
    help="Train robust classifiers from similar pairs, dissimilar pairs and unlabeled rows.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in COMMANDS:
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"sdulearn {version('sdulearn')}")
        raise typer.Exit


@app.callback()
def _general_options(
    _version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    """Typer reads the options that come before a command from this signature."""


_COMMAND = typer.main.get_command(app)


def main() -> None:
    # Importing torch, scikit-learn and MLflow makes a million lasting objects. Searching them for
    # garbage again and again, and once more at exit, would add seconds to every stage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _terminate)
    warnings.showwarning = _show_warning
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:] or ["--help"]))


def run(arguments: list[str]) -> int:
    """The exit status. Every error is one line, unless SDULEARN_DEBUG is set."""
    try:
        return _COMMAND(arguments, prog_name="sdulearn", standalone_mode=False) or 0
    except typer.Abort:
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("SDULEARN_DEBUG"):
            raise
        typer.echo(f"error: {' '.join(_describe(error).splitlines())}", err=True)
        return error.exit_code if isinstance(error, typer.TyperException) else 1


def _describe(error: Exception) -> str:
    from sdulearn.experiments.tracking.databases import without_password

    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, typer.TyperException):
        return f"{error.format_message()} See --help."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'}: {error.strerror}. Check the path and the disk."
    return without_password(f"{type(error).__name__}: {error} (SDULEARN_DEBUG=1 shows where.)")


def _terminate(number: int, _: Any) -> NoReturn:
    """Unwind, so that open runs are closed and servers stopped."""
    sys.exit(128 + number)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"warning: {message}", err=True)
