"""What a user is told when a model cannot be had. The hub is a server on this machine."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sdulearn import InputError
from sdulearn.tables.embedding.models import files_of, find_model
from sdulearn.tables.embedding.pictures import read_picture

FIND = """
import sys
from sdulearn.tables.embedding.models import find_model
from sdulearn.core.errors import InputError
try:
    find_model("text", *sys.argv[1:])
except InputError as error:
    print(error)
"""
SECONDS_BEFORE_HUNG = 120


def message(port, tmp_path, *name):
    """In a new process, since the hub's library reads its variables once."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "HF_HOME": str(tmp_path),
        "HF_HUB_ETAG_TIMEOUT": "1",
        "NO_PROXY": "127.0.0.1",
        "SDULEARN_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-c", FIND, *name]
    return subprocess.check_output(command, env=environment, text=True, timeout=SECONDS_BEFORE_HUNG)


@pytest.mark.slow
@pytest.mark.parametrize("is_silent", [False, True], ids=["refused", "silent"])
def test_no_network_and_no_model(tmp_path, is_silent):
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if is_silent:
            hub.listen()
        printed = message(hub.getsockname()[1], tmp_path)
    assert "all-MiniLM-L6-v2 is not on this machine" in printed
    assert "hf download" in printed


@pytest.mark.slow
def test_an_unknown_name_takes_one_request_with_no_telemetry(tmp_path):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            printed = [message(hub.server_port, tmp_path, name) for name in ("a/b", "./no/folder")]
        finally:
            hub.shutdown()
    assert all("neither a folder" in line for line in printed)
    ((path, user_agent),) = requests
    assert path == "/api/models/a/b"
    assert "torch" not in user_agent


def test_a_cache_that_another_program_left_partly_filled_is_completed(tmp_path, monkeypatch):
    def download(name, *, local_files_only, **_):
        if not local_files_only:
            (tmp_path / "snapshot/model.safetensors").touch()
        return tmp_path / "snapshot"

    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/config.json").write_text("{}")
    monkeypatch.setenv("SDULEARN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: None)
    model = find_model("text", "someone/e5-small")
    (tmp_path / "snapshot/model.safetensors").unlink()
    assert (files_of(model) / "model.safetensors").exists()
    assert model.prefix == "query: "


def test_pickled_weights_are_refused(tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(InputError, match=r"no weights in a \.safetensors file"):
        find_model("text", tmp_path)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(InputError, match=r"pip install 'sdulearn\[embed\]'"):
        read_picture(b"")
