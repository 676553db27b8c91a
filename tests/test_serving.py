"""A served model opens pictures only in the folder that its owner names."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sdulearn
from sdulearn import InputError, serving
from sdulearn.tables import embedded
from sdulearn.tables.embedding.models import PretrainedModel


def embed(model, pictures, device):
    """In these tests a picture's content is its embedding."""
    contents = [one.read_bytes() if isinstance(one, Path) else one for one in pictures]
    return np.array([list(content) for content in contents], np.float32)


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(embedded, "embed_pictures", embed)
    pretrained = PretrainedModel(kind="image", name="bytes", digest="")
    monkeypatch.setattr(embedded, "find_model", lambda *_: pretrained)
    y = np.arange(60) % 3 > 0
    table = pd.DataFrame(
        {"photo": [bytes([1 + 9 * one, 1 + row % 4]) for row, one in enumerate(y)]}
    )
    pairs = np.arange(60).reshape(-1, 2)
    is_same = y[pairs[:, 0]] == y[pairs[:, 1]]
    estimator = sdulearn.SDUClassifier(prior=2 / 3)
    model = sdulearn.TableClassifier(estimator, image=["photo"])
    sdulearn.save(model.fit(table, similar=pairs[is_same], dissimilar=pairs[~is_same]), "model.sdu")

    Path("photos").mkdir()
    for path in ("photos/in.png", "out.png"):
        Path(path).write_bytes(b"\x02\x03")
    Path("photos/link.png").symlink_to(tmp_path / "out.png")
    return serving._load_pyfunc("model.sdu")


def test_a_path_in_the_named_folder_is_as_good_as_the_picture(served, monkeypatch):
    path = Path("photos/in.png").resolve()
    with pytest.raises(InputError, match=serving.PICTURES_VARIABLE):
        served.predict([str(path)])
    monkeypatch.setenv(serving.PICTURES_VARIABLE, "photos")
    content = path.read_bytes()
    cells = [content, base64.b64encode(content).decode(), "in.png", str(path), f"file:{path}", None]
    *scores, of_none = served.predict(cells).score
    assert scores == pytest.approx([scores[0]] * 5)
    assert of_none != pytest.approx(scores[0])


@pytest.mark.parametrize("path", ["../out.png", "..\\out.png", "link.png", "{}/out.png"])
def test_no_file_outside_it_is_opened(served, monkeypatch, tmp_path, path):
    monkeypatch.setenv(serving.PICTURES_VARIABLE, "photos")
    with pytest.raises(InputError, match="outside"):
        served.predict([path.format(tmp_path)])
