"""The page's server in this process, and items of known classes to ask about."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize

from asking import Client
from sdulearn.core.errors import without_data_warnings


@pytest.fixture
def blobs(tmp_path, monkeypatch):
    """items.csv in the working directory, of four far-apart kinds. It gives each id's kind."""
    monkeypatch.chdir(tmp_path)
    X, y = make_blobs([50, 40, 30, 20], centers=8 * np.eye(4), random_state=0)
    ids = [f"i{number}" for number in range(len(y))]
    pd.DataFrame(X.round(2), ids, list("wxyz")).to_csv("items.csv", index_label="id")
    return dict(zip(ids, np.array(["ant", "bee", "cat", "dog"])[y].tolist(), strict=True))


@pytest.fixture
def embed(tmp_path, monkeypatch):
    """Cache made-up embeddings, so that the page's process loads no pretrained model."""
    from sdulearn.tables.embedding import cache
    from sdulearn.tables.embedding.embed import item_digest
    from sdulearn.tables.embedding.models import DEFAULT_MODELS, find_model

    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "cache"))

    def write(kind, items, vectors):
        cache.write_hub_model(DEFAULT_MODELS[kind], "revision", "digest")
        digests = map(item_digest, items)
        key = find_model(kind).cache_key
        cache.write_vectors(key, dict(zip(digests, normalize(vectors), strict=True)))

    return write


@pytest.fixture
def open_page(command, monkeypatch):
    """Start `sdulearn ask` up to its session, and serve that. A second start ends the first."""
    import uvicorn

    from sdulearn.asking.web import build_app, listen
    from sdulearn.cli import ask

    running = []

    def stop():
        while running:
            session, server, thread = running.pop()
            server.should_exit = True
            thread.join()
            session.stop()

    def start(arguments):
        stop()
        sessions = []
        with monkeypatch.context() as patch:
            patch.setattr(
                ask, "_ask_on_page", lambda *given: sessions.append(ask.open_session(*given))
            )
            command(f"ask {arguments}")
        (session,) = sessions
        session.start()
        app = build_app(session, "0123abcd", on_finish=lambda: None)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        listener = listen(0)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        running.append((session, server, thread))
        return Client(f"http://127.0.0.1:{listener.getsockname()[1]}/0123abcd/")

    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    with without_data_warnings():
        yield start
        stop()
