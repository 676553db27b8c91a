"""`sdulearn ask`: serve the page of questions, or write them on a sheet."""

import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from typer import echo

from sdulearn.asking.pairs_file import sole_writer
from sdulearn.asking.pool import AskedPairs, Pool
from sdulearn.asking.session import AnnotationSession, files_beside
from sdulearn.asking.sheets import check_sheet, write_sheet
from sdulearn.asking.web import HOST, new_token, serve
from sdulearn.cli.fit import build_estimator, fit
from sdulearn.cli.options import Ask, Fit
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.core.processes import choose_port
from sdulearn.persistence.model_file import check_is_model, load
from sdulearn.tables.classifier import as_table_model
from sdulearn.tables.io.paths import check_outputs

# About ten minutes' work. Shorter batches are better chosen, and longer ones take fewer rounds.
_DEFAULT_SHEET_SIZE = 100
_USUAL_PORT = 8765
_USUAL_MODEL = Path("model.sdu")
_OWNER_ONLY = 0o600
# A browser that has to start first has read its file by then.
_SECONDS_TO_OPEN = 30


def ask(options: Ask) -> None:
    if options.sheet is None and options.n is not None:
        raise InputError("-n is the number of questions on a sheet. Add --sheet, or leave it out.")
    if options.sheet is None and not options.pairs:
        raise InputError("Name the file that is to keep the answers, as in --pairs pairs.csv.")
    names = vars(options).keys() & {one.name for one in fields(Fit)}
    shared = {name: getattr(options, name) for name in names}
    output = options.output or _USUAL_MODEL
    fitting = replace(Fit(**shared), pairs=options.pairs or [], output=output, method="pair")
    if options.sheet is None:
        _ask_on_page(fitting, options)
    else:
        _ask_on_sheet(fitting, options.sheet, options.n or _DEFAULT_SHEET_SIZE, options.show or [])


def open_session(
    options: Fit, *, show: Sequence[str] = (), is_output_named: bool = True
) -> AnnotationSession:
    """Take up the asking where the files left it. Finishing runs `fit` with these options."""
    pool = _read_pool(options, show)

    def check_output() -> None:
        check_is_model(options.output)
        if not is_output_named and options.output.exists():
            _check_is_of_these_answers(options.output, pool)

    def write_model(labels: Path | None) -> str:
        check_output()
        return fit(replace(options, labels=labels), labels_check=False)

    check_output()
    return AnnotationSession(pool, write_model)


def _check_is_of_these_answers(path: Path, pool: Pool) -> None:
    with suppress(InputError):  # It may be a model of other columns.
        if pool.has_trained(as_table_model(load(path))):
            return
    raise InputError(
        f"{path} exists, and is no model of these answers. Name the file to write with --output."
    )


def _ask_on_page(options: Fit, asking: Ask) -> None:
    *earlier, path = options.pairs
    check_outputs([path, *files_beside(path), options.output], [options.points, *earlier])
    port = choose_port(asking.port, usual=_USUAL_PORT, flag="--port")
    token = new_token()
    address = f"http://{HOST}:{port}/{token}/"
    with sole_writer(path), socket.create_server((HOST, port)) as listener:
        session = open_session(options, show=asking.show or [], is_output_named=bool(asking.output))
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
            if asking.browser and sys.stdout.isatty():
                _open_in_browser(address, beside=path)
            serve(session, listener, token)
            session.stop()


def _open_in_browser(address: str, *, beside: Path) -> None:
    """By way of a file that only this account can read, since a command line shows to all."""
    file = beside.resolve().with_name(f"{beside.stem}.open.html")
    file.unlink(missing_ok=True)
    file.touch(_OWNER_ONLY)
    file.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
    remove = threading.Timer(_SECONDS_TO_OPEN, file.unlink, kwargs={"missing_ok": True})
    remove.daemon = True
    remove.start()
    webbrowser.open(file.as_uri())


def _ask_on_sheet(options: Fit, path: Path, n: int, show: Sequence[str]) -> None:
    check_sheet(path, n)
    pool = _read_pool(options, show)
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


def _read_pool(options: Fit, show: Sequence[str]) -> Pool:
    estimator = build_estimator(options, "pair").set_params(verbose=False)
    return Pool(options.points, options.pairs, options.spec, estimator, show)
