"""The page's web application. It answers only at its secret address, and to its own page."""

import mimetypes
import secrets
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import Body, FastAPI, HTTPException, Query, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from sdulearn.asking.asked import Answer
from sdulearn.asking.items import thumbnail
from sdulearn.asking.session import AnnotationSession, StaleTurnError, Step
from sdulearn.asking.views import View
from sdulearn.core.errors import InputError
from sdulearn.core.processes import LOOPBACK

_PAGE_FOLDER = Path(__file__).with_name("static")
# Twice the width of a side of the page, for dense screens.
_PICTURE_SIZE = 800
# No request of the page comes near it.
_MAX_BODY_BYTES = 65_536
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}

Text = Annotated[str, Body(embed=True)]
Number = Annotated[int, Body(embed=True)]


def new_token() -> str:
    """The secret in the page's address, which keeps the machine's other accounts out."""
    return secrets.token_hex(16)


def listen(port: int) -> socket.socket:
    listener = socket.create_server((LOOPBACK, port))
    # Otherwise each reply's body waits 40 ms, until the browser has acknowledged its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def serve(session: AnnotationSession, listener: socket.socket, token: str) -> None:
    """Serve the page at /TOKEN/ on a socket that is listening, until the model is written."""

    def stop() -> None:
        server.should_exit = True

    app = build_app(session, token, on_finish=stop)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    server.run([listener])


def build_app(session: AnnotationSession, token: str, *, on_finish: Callable[[], None]) -> FastAPI:
    """`on_finish` is called once the model is written."""
    app = FastAPI(openapi_url=None)  # Its pages of documentation load scripts from the internet.
    app.middleware("http")(partial(_guard, token))
    # A site can point its own name at 127.0.0.1, and would then count as this page.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    app.mount(f"/{token}", _routes(session, on_finish))
    return app


def _routes(session: AnnotationSession, on_finish: Callable[[], None]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for error in (StaleTurnError, InputError, OSError):
        app.add_exception_handler(error, _refusal)

    @app.get("/state")
    def state() -> View:
        return session.state()

    @app.get("/groups")
    def groups() -> list[View]:
        return session.groups()

    @app.get("/groups/{number}")
    def group(number: int) -> View:
        return session.group(number)

    @app.get("/answers")
    def answers(search: str = "", page: Annotated[int, Query(ge=0)] = 0) -> View:
        return session.answers(search, page)

    @app.post("/answer")
    def answer(
        turn: Text,
        answer: Annotated[Answer, Body()],
        step: Annotated[Step, Body()] = "answer",
        picked: Number = 0,
    ) -> View:
        session.answer(turn, step, answer, picked)
        return session.state()

    @app.post("/undo")
    def undo(turn: Text) -> View:
        session.undo(turn)
        return session.state()

    @app.post("/change")
    def change(
        number: Number, rows: Annotated[tuple[int, int], Body()], answer: Annotated[Answer, Body()]
    ) -> View:
        session.change(number, rows, answer)
        return session.state()

    @app.post("/name")
    def name(group: Number, name: Text) -> View:
        session.name(group, name)
        return session.state()

    @app.post("/move")
    def move(
        rows: Annotated[list[int], Body()], into: Annotated[int | None, Body()] = None
    ) -> View:
        if not all(row in range(len(session.items)) for row in rows):
            raise HTTPException(404, "There is no such item. Reload the page.")
        session.move(rows, into)
        return session.state()

    @app.post("/merge")
    def merge(group: Number, into: Number) -> View:
        session.merge(group, into)
        return session.state()

    @app.post("/dissolve")
    def dissolve(group: Number) -> View:
        session.dissolve(group)
        return session.state()

    @app.post("/measure")
    def measure() -> View:
        session.measure()
        return session.state()

    @app.post("/finish")
    def finish() -> View:
        session.finish()
        on_finish()
        return session.state()

    @app.get("/picture/{row}/{number}")
    def picture(row: int, number: int) -> Response:
        columns = session.items.names_of("image")
        is_listed = row in range(len(session.items)) and number in range(len(columns))
        listed = session.items.picture(row, columns[number]) if is_listed else None
        if listed is None:
            raise HTTPException(404)
        return Response(thumbnail(listed, _PICTURE_SIZE), media_type="image/jpeg")

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry often says otherwise.
    app.mount("/", StaticFiles(directory=_PAGE_FOLDER, html=True))
    return app


async def _guard(
    token: str, request: Request, handle: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Refuse a request without the token, and a change that another site asks for."""
    if not secrets.compare_digest(request.url.path.split("/")[1].encode(), token.encode()):
        return JSONResponse({"detail": "Open the address that `sdulearn ask` printed last."}, 403)
    # A browser always says which page is asking.
    if request.method not in ("GET", "HEAD"):
        if request.headers.get("origin") != f"http://{request.headers['host']}":
            return JSONResponse({"detail": "Only the page itself may answer."}, 403)
        if int(request.headers.get("content-length", _MAX_BODY_BYTES)) >= _MAX_BODY_BYTES:
            return JSONResponse({"detail": "The request is too long."}, 413)
    response = await handle(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(_: Request, error: Exception) -> Response:
    """The page shows `detail`, and stays where it is."""
    if isinstance(error, StaleTurnError):
        detail = "That press was for an earlier question, and was not saved. This is the next one."
        return JSONResponse({"detail": detail}, 409)
    if isinstance(error, OSError):
        detail = f"Nothing was saved: {error.strerror or error}. Check the disk, and try again."
        return JSONResponse({"detail": detail}, 500)
    return JSONResponse({"detail": str(error)}, 400)
