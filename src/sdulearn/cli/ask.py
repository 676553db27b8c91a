"""`sdulearn ask`: serve the page of questions, or write them on a sheet."""

import signal
import socket
import sys
import webbrowser
from dataclasses import fields, replace
from pathlib import Path

from typer import echo

from sdulearn.asking.pairs_file import sole_writer
from sdulearn.asking.pool import AskedPairs, Pool
from sdulearn.asking.session import AnnotationSession, files_beside
from sdulearn.asking.sheets import check_sheet, write_sheet
from sdulearn.asking.web import HOST, serve
from sdulearn.cli.fit import build_estimator, fit
from sdulearn.cli.options import Ask, Fit
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.core.processes import choose_port
from sdulearn.tables.io.paths import check_outputs

# About ten minutes' work. Shorter batches are better chosen, and longer ones take fewer rounds.
_DEFAULT_SHEET_SIZE = 100
_USUAL_PORT = 8765


def ask(options: Ask) -> None:
    if options.sheet is None and options.n is not None:
        raise InputError("-n is the number of questions on a sheet. Add --sheet, or leave it out.")
    if options.sheet is None and not options.pairs:
        raise InputError("Name the file that is to keep the answers, as in --pairs pairs.csv.")
    names = vars(options).keys() & {one.name for one in fields(Fit)}
    shared = {name: getattr(options, name) for name in names}
    fitting = replace(Fit(**shared), pairs=options.pairs or [], method="pair")
    if options.sheet is None:
        _ask_on_page(fitting, options.port, opens_browser=options.browser and sys.stdout.isatty())
    else:
        _ask_on_sheet(fitting, options.sheet, options.n or _DEFAULT_SHEET_SIZE)


def open_session(options: Fit) -> AnnotationSession:
    """Take up the asking where the files left it. Finishing runs `fit` with these options."""

    def write_model(labels: Path | None) -> str:
        return fit(replace(options, labels=labels), labels_check=False)

    return AnnotationSession(_read_pool(options), write_model)


def _ask_on_page(options: Fit, port: int | None, *, opens_browser: bool) -> None:
    *earlier, path = options.pairs
    check_outputs([path, *files_beside(path), options.output], [options.points, *earlier])
    port = choose_port(port, usual=_USUAL_PORT, flag="--port")
    address = f"http://{HOST}:{port}/"
    with sole_writer(path), socket.create_server((HOST, port)) as listener:
        session = open_session(options)
        # Early fits are full of doubts. The final one reports its own.
        with without_data_warnings():
            session.start()
            # Every file is whole at all times, so a stop need not wait for a fit in the background.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, signal.SIG_DFL)
            writes = "replaces" if options.output.exists() else "writes"
            echo(f"Answer at {address}")
            echo(f"Each answer is saved in {path}, and Finish {writes} {options.output}.")
            echo("Ctrl-C stops, and the same command goes on from there.")
            if opens_browser:
                webbrowser.open(address)
            serve(session, listener)
            session.stop()


def _ask_on_sheet(options: Fit, path: Path, n: int) -> None:
    check_sheet(path, n)
    pool = _read_pool(options)
    check_sheet(path, n, pool.items)
    questions = pool.choose(AskedPairs.in_files(pool.answers), n)
    if not questions:
        raise InputError("Every pair has been asked about. Fit a model, or add items.")
    sheet, *configuration = write_sheet(path, questions, pool.items)
    echo(f"Wrote {len(questions):,} questions to {sheet}.")
    for file in configuration:
        echo(f"In Label Studio, paste {file} as the labeling interface, then import them.")
    answered = "its export" if configuration else "the filled sheet"
    echo(f"Give {answered} to fit with --pairs, or to ask for the next batch.")


def _read_pool(options: Fit) -> Pool:
    estimator = build_estimator(options, "pair").set_params(verbose=False)
    return Pool(options.points, options.pairs, options.spec, estimator)
