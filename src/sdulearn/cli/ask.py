"""`sdulearn ask`: serve the page of questions, or write them on a sheet."""

import signal
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from typer import echo

from sdulearn.asking.advice import advise
from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.checker import Checker
from sdulearn.asking.group_names import GroupNames, names_beside
from sdulearn.asking.groups import find_groups_in, telling_columns
from sdulearn.asking.pairs_file import sole_writer
from sdulearn.asking.pool import Pool
from sdulearn.asking.screens import screen_for
from sdulearn.asking.session import AnnotationSession
from sdulearn.asking.sheet_layout import sheet_of_groups, sheet_of_questions
from sdulearn.asking.sheets import check_sheet, write_sheet
from sdulearn.asking.web import listen, new_token, serve
from sdulearn.cli.fit import build_estimator, fit, fit_model, labels_file
from sdulearn.cli.options import Ask, Fit
from sdulearn.core.atomic import remove_drafts
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.core.permissions import OWNER_ONLY
from sdulearn.core.processes import LOOPBACK, choose_port
from sdulearn.persistence.model_file import check_is_model, load
from sdulearn.tables.classifier import as_table_model
from sdulearn.tables.io.paths import check_outputs

# A hundred are ten minutes' work. Shorter batches are better chosen, and longer take fewer rounds.
_DEFAULT_SHEET_SIZES = {"answer": 100, "name": 1, "measure": 300}
_USUAL_PORT = 8765
_USUAL_MODEL = Path("model.sdu")
# A browser that has to start first has read its file by then.
_SECONDS_TO_OPEN = 30


def ask(options: Ask) -> None:
    for_sheets = {"-n": options.n, "--step": options.step != "answer", "--labels": options.labels}
    for flag, is_given in for_sheets.items():
        if is_given and options.sheet is None:
            raise InputError(f"{flag} is for a sheet. Add --sheet, or leave it out.")
    if options.sheet is None and not options.pairs:
        raise InputError("Name the file that is to keep the answers, as in --pairs pairs.csv.")
    names = vars(options).keys() & {one.name for one in fields(Fit)}
    shared = {name: getattr(options, name) for name in names}
    output = options.output or _USUAL_MODEL
    fitting = replace(Fit(**shared), pairs=options.pairs or [], output=output, method="pair")
    if options.sheet is None:
        _ask_on_page(fitting, options)
    else:
        _ask_on_sheet(fitting, options, options.sheet)


@dataclass(frozen=True)
class _Fitter:
    """Runs `fit` with these options."""

    options: Fit
    pool: Pool
    is_output_named: bool

    def checker(self) -> Checker:
        return fit_model(self.options).checker()

    def write(self) -> str:
        self.check_output()
        return fit(self.options)

    def check_output(self) -> None:
        output = self.options.output
        check_is_model(output)
        if not self.is_output_named and output.exists():
            _check_is_of_these_answers(output, self.pool)


def open_session(options: Fit, asking: Ask) -> AnnotationSession:
    """Take up the asking where the files left it."""
    pool = _read_pool(options, asking)
    fitter = _Fitter(options, pool, is_output_named=asking.output is not None)
    fitter.check_output()
    return AnnotationSession(pool, fitter)


def _check_is_of_these_answers(path: Path, pool: Pool) -> None:
    with suppress(InputError):  # It may be a model of other columns.
        if pool.has_trained(as_table_model(load(path))):
            return
    raise InputError(
        f"{path} exists, and is no model of these answers. Name the file to write with --output."
    )


def _ask_on_page(options: Fit, asking: Ask) -> None:
    *earlier, path = options.pairs
    check_outputs([path, names_beside(path), options.output], [options.points, *earlier])
    port = choose_port(asking.port, usual=_USUAL_PORT, flag="--port")
    token = new_token()
    address = f"http://{LOOPBACK}:{port}/{token}/"
    with sole_writer(path), listen(port) as listener:
        for file in (path.resolve(), names_beside(path)):
            remove_drafts(file)
        session = open_session(options, asking)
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
    file.touch(OWNER_ONLY)
    file.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
    remove = threading.Timer(_SECONDS_TO_OPEN, file.unlink, kwargs={"missing_ok": True})
    remove.daemon = True
    remove.start()
    webbrowser.open(file.as_uri())


def _ask_on_sheet(options: Fit, asking: Ask, path: Path) -> None:
    n = asking.n or _DEFAULT_SHEET_SIZES[asking.step]
    check_sheet(path, n)
    pool = _read_pool(options, asking)
    check_sheet(path, n, pool.items)
    asked = AskedPairs.in_files(pool.answers)
    labels = labels_file(options)
    names = GroupNames(labels, pool.answers.finder).by_row if labels else {}
    with without_data_warnings():
        groups = find_groups_in(pool, asked, names)
    telling = telling_columns(pool, groups) if groups else []
    if asking.step != "answer" and groups is None:
        raise InputError(
            "The answers show no groups yet. Have more answered first, with no --step."
        )

    if groups is not None and asking.step == "name":
        write_sheet(path, sheet_of_groups(groups, names, pool.items, telling), pool.items)
        echo(f"Wrote {len(groups.each):,} groups to {path}. Type their names under label.")
        echo("Two groups that get one name become one.")
        echo(f"Then add --labels {path}, and write a sheet with --step measure.")
        return

    questions = pool.choose(asked, n) if asking.step == "answer" else _checks(options, asked, n)
    if not questions:
        raise InputError("Nothing is left to ask. Fit a model, or add items.")
    screens = [screen_for(question, asked, groups, names, may_pick=False) for question in questions]
    sheet, *configuration = write_sheet(
        path, sheet_of_questions(screens, pool.items, telling), pool.items
    )
    echo(f"Wrote {len(questions):,} questions to {sheet}.")
    for file in configuration:
        echo(f"In Label Studio, paste {file} as the labeling interface, then import them.")
    answered = "its export" if configuration else "the filled sheet"
    if asking.step == "measure":
        echo(f"Give {answered} to fit as one more --pairs. It measures, and teaches nothing.")
        return
    echo(f"Give {answered} to fit with --pairs, or to ask for the next batch.")
    if groups is not None:
        with without_data_warnings():
            advice = advise(pool, asked, groups)
        verdict = (
            "You can skip this sheet, and go on to --step name"
            if advice.has_enough
            else "More answers will probably help"
        )
        echo(f"The answers so far show {len(groups.each):,} groups. {advice.reason} {verdict}.")


def _checks(options: Fit, asked: AskedPairs, n: int) -> list[Question]:
    with without_data_warnings():
        checker = fit_model(options).checker()
    checker.require_rows()
    return checker.questions(asked, n)


def _read_pool(options: Fit, asking: Ask) -> Pool:
    estimator = build_estimator(options, "pair").set_params(verbose=False)
    return Pool(options.points, options.pairs, options.spec, estimator, asking.show or [])
