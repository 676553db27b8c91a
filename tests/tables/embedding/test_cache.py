"""The cache of embeddings, with a stand-in for the network that counts what it is given."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from sdulearn import InputError
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.embed import embed_pictures, embed_texts
from sdulearn.tables.embedding.models import PretrainedModel

TEXTS = PretrainedModel(kind="text", name="a", digest="1")
PICTURES = PretrainedModel(kind="image", name="b", digest="2")
WRITER = """
import os, signal, sys
import numpy as np
from sdulearn.tables.embedding import cache

first = int(sys.argv[1])
for number in range(first, first + 60):
    cache.write_vectors("m", {str(number): np.full(384, number, np.float32)})
with cache._transaction() as database:
    database.execute("PRAGMA cache_size = 1")  # So that the file itself is half written.
    database.execute("UPDATE vectors SET vector = zeroblob(1536)")
    os.kill(os.getpid(), signal.SIGKILL)
"""


class CountingNetwork:
    batch_size = 2

    def __init__(self):
        self.seen = []

    def __call__(self, items):
        if "interrupt here" in items:
            raise KeyboardInterrupt
        self.seen += items
        return torch.tensor([[len(str(item)), 4.0] for item in items])


@pytest.fixture
def network(tmp_path, monkeypatch):
    network = CountingNetwork()
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setattr(
        "sdulearn.tables.embedding.embed.load_network", lambda model, device: network
    )
    return network


def test_each_text_is_encoded_once_for_each_model(network):
    vectors = embed_texts(TEXTS, ["abc", "", "abc"])
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [0, 1], [0.6, 0.8]])
    np.testing.assert_array_equal(embed_texts(TEXTS, ["new", "abc"])[1], vectors[0])
    assert network.seen == ["", "abc", "new"]
    embed_texts(PretrainedModel(kind="text", name="a", digest="other"), ["abc"])
    assert network.seen[3:] == ["abc"]
    assert b"new" not in cache.cache_path().read_bytes()


def test_a_picture_is_known_by_its_content(network, tmp_path):
    first, copy = tmp_path / "a.bmp", tmp_path / "b.bmp"
    for path in (first, copy):
        Image.new("L", (4, 4), 0).save(path)
    embed_pictures(PICTURES, [first])
    embed_pictures(PICTURES, [copy, first.read_bytes()])
    Image.new("L", (8, 8), 255).save(first)
    embed_pictures(PICTURES, [first, copy])
    assert network.seen == [first, first]


def test_a_bad_picture_is_found_before_any_is_encoded(network, tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in range(4)]
    for shade, path in enumerate(paths):
        Image.new("L", (4, 4), shade).save(path)
    paths[-1].write_text("no picture")
    with pytest.raises(InputError, match=r"3\.png"):
        embed_pictures(PICTURES, paths)
    assert network.seen == []


def test_an_interrupted_run_resumes(network):
    with pytest.raises(KeyboardInterrupt):
        embed_texts(TEXTS, ["a", "interrupt here", "b", "ccc"])
    embed_texts(TEXTS, ["a", "b", "ccc"])
    assert network.seen == ["a", "b", "ccc"]


def test_two_processes_that_are_killed_while_writing_leave_what_they_had_finished(network):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, first]) for first in ("0", "40")]
    assert [writer.wait() for writer in writers] == [-signal.SIGKILL] * 2
    vectors = cache.read_vectors("m", map(str, range(100)))
    assert [vector[-1] for vector in vectors.values()] == list(range(100))


def test_a_cache_that_cannot_be_used_is_named(network, tmp_path):
    with cache.cache_in(tmp_path):
        cache.cache_path().write_text("This is no database, and it is long enough to show it.")
        with pytest.raises(InputError, match=f"{tmp_path}.*Delete it.*SDULEARN_CACHE_DIR"):
            embed_texts(TEXTS, ["a"])
    embed_texts(TEXTS, ["a"])
