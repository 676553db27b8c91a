"""`sdulearn ask`. It imports its work late, so that --help is quick."""

import signal
import sys
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from sdulearn.cli import options
from sdulearn.cli.summaries import collecting_doubts, describe_fit
from sdulearn.errors import InputError

if TYPE_CHECKING:
    from sdulearn.commands.fit_request import FitRequest
    from sdulearn.tabular.spec import TableSpec

# About ten minutes' work. Shorter batches are better chosen, and longer ones take fewer rounds.
_DEFAULT_SHEET_SIZE = 100


@options.table_options(options.Columns, options.Pairs, options.Reading)
def ask(
    spec: "TableSpec",
    points: options.PointsFile,
    pairs: Annotated[
        list[Path] | None,
        Option(help="The CSV file that gets the answers. Repeat it to give earlier files first."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The model file that finishing writes.")
    ] = Path("model.sdu"),
    classes: options.Classes = "auto",
    sheet: Annotated[
        Path | None,
        Option(help="Write the questions to an .xlsx, a .csv or a Label Studio .json instead."),
    ] = None,
    n: Annotated[
        int | None, Option("-n", min=1, help="The number of questions on it. By default 100.")
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8765, or a free port.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page, if this is a terminal.")] = True,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Answer questions about pairs on a page, and get a classifier."""
    if sheet is None and n is not None:
        raise InputError("-n is the number of questions on a sheet. Add --sheet, or leave it out.")
    if sheet is None and not pairs:
        raise InputError("Name the file that is to keep the answers, as in --pairs pairs.csv.")

    from sdulearn.commands.fit_request import FitRequest

    request = FitRequest(
        points=points,
        pairs=pairs or [],
        output=output,
        spec=spec,
        n_classes=options.n_classes(classes),
        method="pair",
        seed=seed,
        device=device,
    )
    if sheet is None:
        _serve_page(request, port=port, opens_browser=browser and sys.stdout.isatty())
    else:
        _write_sheet(request, sheet, n or _DEFAULT_SHEET_SIZE)


def _serve_page(request: "FitRequest", *, port: int | None, opens_browser: bool) -> None:
    from sdulearn.asking.ask import ask_on_page

    def announce(address: str) -> None:
        # Every file is whole at all times, so a stop need not wait for a fit in the background.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)
        writes = "replaces" if request.output.exists() else "writes"
        echo(f"Answer at {address}")
        echo(f"Each answer is saved in {request.pairs[-1]}, and Finish {writes} {request.output}.")
        echo("Ctrl-C stops, and the same command goes on from there.")
        if opens_browser:
            webbrowser.open(address)

    ask_on_page(request, port=port, on_ready=announce, write_model=_write_model)


def _write_model(request: "FitRequest") -> str:
    from sdulearn.commands.fit import fit_files

    with collecting_doubts() as doubts:
        result = fit_files(request)
    summary = describe_fit(request, result, doubts, labels_check=False)
    echo(summary)
    return summary


def _write_sheet(request: "FitRequest", sheet: Path, n: int) -> None:
    from sdulearn.asking.ask import ask_on_sheet

    files, n_questions = ask_on_sheet(request, sheet, n)
    echo(f"Wrote {n_questions:,} questions to {files[0]}.")
    if len(files) > 1:
        echo(f"In Label Studio, paste {files[1]} as the labeling interface, then import them.")
    answered = "its export" if len(files) > 1 else "the filled sheet"
    echo(f"Give {answered} to fit with --pairs, or to ask for the next batch.")
