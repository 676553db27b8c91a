"""Downloads from a server on loopback, and copies in the user's folder."""

import bz2
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sdulearn.core.errors import InputError
from sdulearn.experiments.datasets import catalog
from sdulearn.experiments.datasets.catalog import RemoteFile, Source, load_source, obtain

CONTENT = b"+1 1:1 3:0.5\n-1 2:1\n"
CHECKSUM = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """A file on loopback. It gives the `faults` first, one for each request."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.requests += 1
            fault = http.faults.pop(0) if http.faults else None
            self.send_response(503 if fault == "busy" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"cut": CONTENT[:5], "garbled": CONTENT[::-1]}.get(fault, CONTENT))

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.faults, http.requests = [], 0
        url = f"http://127.0.0.1:{http.server_port}/rows"
        http.file = RemoteFile("rows", url, CHECKSUM, CHECKSUM, ("rows.bz2",))
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def test_a_download_is_retried_then_kept(server, tmp_path):
    server.faults = ["busy"]
    for _ in range(2):
        assert obtain(server.file, tmp_path).read_bytes() == CONTENT
    assert server.requests == 2


@pytest.mark.parametrize(("fault", "checksum"), [("garbled", CHECKSUM), ("cut", None)])
def test_a_failed_download_leaves_nothing_and_says_what_to_put_where(
    server, tmp_path, fault, checksum
):
    server.faults = [fault]
    with pytest.raises(InputError, match=r"Save it as .*rows.*SDULEARN_DATA_DIR"):
        obtain(replace(server.file, checksum=checksum), tmp_path, retries=0)
    assert not list(tmp_path.iterdir())


def test_a_damaged_download_is_fetched_again(server, tmp_path):
    (tmp_path / "rows").write_bytes(b"old")
    assert obtain(server.file, tmp_path).read_bytes() == CONTENT


def test_the_users_folder_replaces_the_network(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SDULEARN_DATA_DIR", str(tmp_path))
    source = Source(partial(catalog.read_libsvm, n_features=4), ((2, 4),), (server.file,))
    with pytest.raises(InputError, match=f"rows is not in {tmp_path}.*Save {server.file.url}"):
        load_source(source, tmp_path / "downloads")

    copy = tmp_path / "below/rows.bz2"
    copy.parent.mkdir()
    copy.write_bytes(bz2.compress(CONTENT)[:-9])
    with pytest.raises(InputError, match=r"rows\.bz2 is damaged"):
        load_source(source, tmp_path / "downloads")

    copy.write_bytes(bz2.compress(CONTENT))
    X, classes = load_source(source, tmp_path / "downloads")
    assert (X.tolist(), classes.tolist()) == ([[1, 0, 0.5, 0], [0, 1, 0, 0]], [1, -1])
    assert server.requests == 0
