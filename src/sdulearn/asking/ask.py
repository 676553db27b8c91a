"""What `sdulearn ask` does: serve the page, or write a sheet."""

import socket
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import uvicorn

from sdulearn.asking.page.pairs_file import PairsFile, PairsLayout, is_begun, sole_writer
from sdulearn.asking.page.progress import Progress
from sdulearn.asking.page.questions import QuestionQueue
from sdulearn.asking.page.refits import GroupNames
from sdulearn.asking.page.session import AnnotationSession, WriteModel
from sdulearn.asking.page.web import HOST, build_app
from sdulearn.asking.pool import AskedPairs, read_pool
from sdulearn.asking.sheets.write import check_sheet, write_sheet
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError, without_data_warnings
from sdulearn.io.paths import check_outputs
from sdulearn.pipeline.servers import choose_port

_USUAL_PORT = 8765


def ask_on_sheet(request: FitRequest, path: Path, n: int) -> tuple[list[Path], int]:
    """Write the next `n` questions. Returns the files, and how many questions they hold."""
    check_sheet(path, n)
    pool = read_pool(_with_last_file_if_begun(request))
    check_sheet(path, n, pool.items)
    questions = pool.suggest(AskedPairs.in_files(pool.answers), n)
    if questions.empty:
        raise InputError("Every pair has been asked about. Fit a model, or add items.")
    return write_sheet(path, questions, pool.items), len(questions)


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
        session = open_session(request, write_model)
        # Early fits are full of doubts. The final one reports its own.
        with without_data_warnings():
            session.start()
            on_ready(f"http://{HOST}:{port}/")
            serve(session, listener)
            session.stop()


def open_session(request: FitRequest, write_model: WriteModel) -> AnnotationSession:
    """Read the files, and take up the asking where they left it."""
    path = request.pairs[-1]
    pool = read_pool(_with_last_file_if_begun(request))
    layout = PairsLayout()
    if is_begun(path):
        layout = PairsLayout.of(pool.answers.tables[-1], request.spec.answers)
    file = PairsFile(path, layout)
    file.begin()

    asked = AskedPairs.in_files(pool.answers)
    ids = pool.items.ids
    return AnnotationSession(
        request,
        items=pool.items,
        queue=QuestionQueue(file, ids, asked, choose=pool.choose, draw=pool.draw),
        names=GroupNames(_beside(path, "labels"), pool.answers.finder, ids),
        progress=Progress(_beside(path, "progress"), asked.n_answered),
        write_model=write_model,
    )


def serve(session: AnnotationSession, listener: socket.socket) -> None:
    """Serve the page on a socket that is listening, until the model is written."""

    def stop() -> None:
        server.should_exit = True

    server = uvicorn.Server(uvicorn.Config(build_app(session, on_finish=stop), log_level="warning"))
    server.run([listener])


def _with_last_file_if_begun(request: FitRequest) -> FitRequest:
    """The last pairs file need not exist yet."""
    if request.pairs and not is_begun(request.pairs[-1]):
        return replace(request, pairs=request.pairs[:-1])
    return request


def _beside(pairs: Path, holds: str) -> Path:
    """Such as pairs.labels.csv for pairs.csv."""
    return pairs.with_name(f"{pairs.stem}.{holds}.csv")
