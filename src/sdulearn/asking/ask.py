"""What `sdulearn ask` does: serve the page, or write a sheet."""

import socket
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import uvicorn

from sdulearn.asking.asked import Asked
from sdulearn.asking.page.desk import Desk, WriteModel
from sdulearn.asking.page.interview import Interview
from sdulearn.asking.page.names import Names
from sdulearn.asking.page.pairs_file import PairsFile, Wording, is_begun, sole_writer
from sdulearn.asking.page.progress import Progress
from sdulearn.asking.page.web import HOST, build_app
from sdulearn.asking.sheets.write import check_sheet, write_sheet
from sdulearn.asking.survey import read_survey
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError, without_data_warnings
from sdulearn.io.paths import check_outputs
from sdulearn.pipeline.servers import choose_port

_USUAL_PORT = 8765


def ask_on_sheet(request: FitRequest, path: Path, n: int) -> tuple[list[Path], int]:
    """Write the next `n` questions. Returns the files, and how many questions they hold."""
    check_sheet(path, n)
    survey = read_survey(_with_last_file_if_begun(request))
    check_sheet(path, n, survey.items)
    questions = survey.suggest(Asked.in_files(survey.answers), n)
    if questions.empty:
        raise InputError("Every pair has been asked about. Fit a model, or add items.")
    return write_sheet(path, questions, survey.items), len(questions)


def ask_on_page(
    request: FitRequest,
    *,
    port: int | None,
    on_ready: Callable[[str], None],
    write_model: WriteModel,
) -> None:
    """Serve the page until the user finishes. `on_ready` is given its address.

    New answers go to the last of the request's pairs files.
    """
    inputs = [request.points, *request.pairs[:-1]]
    pairs_path = request.pairs[-1]
    beside = [_beside(pairs_path, "labels"), _beside(pairs_path, "progress")]
    check_outputs([pairs_path, *beside, request.output], inputs)
    port = choose_port(port, usual=_USUAL_PORT, flag="--port")
    with sole_writer(pairs_path), socket.create_server((HOST, port)) as listener:
        desk = open_desk(request, write_model)
        with (
            without_data_warnings()
        ):  # Early fits are full of doubts. The final one reports its own.
            desk.start()
            on_ready(f"http://{HOST}:{port}/")
            serve(desk, listener)
            desk.stop()


def open_desk(request: FitRequest, write_model: WriteModel) -> Desk:
    """Read the files, and take up the asking where they left it."""
    path = request.pairs[-1]
    survey = read_survey(_with_last_file_if_begun(request))
    wording = Wording()
    if is_begun(path):
        wording = Wording.of(survey.answers.tables[-1], request.spec.answers)
    file = PairsFile(path, wording)
    file.begin()

    asked = Asked.in_files(survey.answers)
    ids = survey.items.ids
    return Desk(
        request,
        items=survey.items,
        interview=Interview(file, ids, asked, choose=survey.choose, draw=survey.draw),
        names=Names(_beside(path, "labels"), survey.answers.finder, ids),
        progress=Progress(_beside(path, "progress"), asked.n_answered),
        write_model=write_model,
    )


def serve(desk: Desk, listener: socket.socket) -> None:
    """Serve the page on a socket that is listening, until the model is written."""

    def stop() -> None:
        server.should_exit = True

    server = uvicorn.Server(uvicorn.Config(build_app(desk, on_finish=stop), log_level="warning"))
    server.run([listener])


def _with_last_file_if_begun(request: FitRequest) -> FitRequest:
    """The last pairs file need not exist yet."""
    if request.pairs and not is_begun(request.pairs[-1]):
        return replace(request, pairs=request.pairs[:-1])
    return request


def _beside(pairs: Path, holds: str) -> Path:
    """Such as pairs.labels.csv for pairs.csv."""
    return pairs.with_name(f"{pairs.stem}.{holds}.csv")
