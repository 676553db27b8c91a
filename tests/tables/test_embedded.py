"""Columns of texts in a table. Their embeddings are made up, and put in the cache beforehand."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import sdulearn
from problems import gaussians
from sdulearn import DataWarning, InputError, PairClassifier, TableClassifier
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.embed import item_digest
from sdulearn.tables.embedding.models import DEFAULT_MODELS, find_model

pytestmark = [
    pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning"),
    pytest.mark.usefixtures("short_search"),
]

N_ROWS = 120
WIDTH = 24
QUICK = PairClassifier(n_classes=2, gamma=0.2, alpha=0.01, random_state=0)
TEXTS = [f"this is what customer {row} wrote to us" for row in range(N_ROWS)]
ROWS, CLASSES = gaussians(N_ROWS, np.random.default_rng(0), width=WIDTH, gap=8)
VECTORS = normalize(ROWS + 1).astype(np.float32)
PAIRS = pd.DataFrame({"a": range(0, N_ROWS, 2), "b": range(1, N_ROWS, 2)}).assign(
    same=CLASSES[::2] == CLASSES[1::2]
)


@pytest.fixture(autouse=True)
def _cached_embeddings(tmp_path, monkeypatch):
    """All is cached, so nothing may need the hub or a network."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path))
    cache.write_hub_model(DEFAULT_MODELS["text"], "revision", "digest")
    key = find_model("text").cache_key
    cache.write_vectors(key, dict(zip(map(item_digest, TEXTS), VECTORS, strict=True)))
    for library in ("huggingface_hub", "transformers"):
        monkeypatch.setitem(sys.modules, library, None)


def table(n_numeric=0, **columns):
    numbers = np.random.default_rng(1).normal(size=(N_ROWS, n_numeric))
    return pd.DataFrame(numbers).add_prefix("x").assign(note=TEXTS, **columns)


def fit(X, text=("note",), **settings):
    return TableClassifier(QUICK, text=text, **settings).fit(X, pairs=PAIRS)


def test_a_sole_column_gives_its_unit_vectors():
    model = fit(table(id=range(N_ROWS)), id_column="id")
    np.testing.assert_array_equal(model.transform(table()), VECTORS)
    assert model.score(table(), CLASSES) > 0.95
    assert model.columns_["note"] == "texts by sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize("n_numeric", [1, 40])
@pytest.mark.filterwarnings("ignore:The classes are of about equal size")
def test_texts_together_vary_as_much_as_all_other_columns(n_numeric):
    X = table(n_numeric, title=TEXTS[::-1], site=["north", "south"] * (N_ROWS // 2))
    variances = fit(X, text=["note", "title"]).transform(X).var(axis=0)
    others, note, title = np.split(variances, [-2 * WIDTH, -WIDTH])
    assert note.sum() == pytest.approx(title.sum())
    assert note.sum() + title.sum() == pytest.approx(others.sum(), rel=0.1)


def test_an_outlier_elsewhere_does_not_let_the_texts_swamp_the_table():
    X = table(1)
    X.loc[0, "x0"] = 1e6
    assert fit(X).transform(X)[:, 1:].var(axis=0).sum() == pytest.approx(1)


def test_an_empty_text_gets_the_mean_and_a_warning():
    model = fit(table())
    with pytest.warns(DataWarning) as caught:
        features = model.transform(pd.DataFrame({"note": [TEXTS[3], "  ", None, "N/A"]}))
    assert re.search("'note'.* 3 row.*row 1", str(caught[-1].message))
    np.testing.assert_allclose(features, [VECTORS[3], *[VECTORS.mean(axis=0)] * 3], atol=1e-6)
    with pytest.raises(InputError, match="'blank' of X is empty"):
        fit(table(blank=""), text=["note", "blank"])


def test_a_column_has_one_type():
    with pytest.raises(InputError, match=r"'note'.*only one"):
        fit(table(2), ignore=["note"])
    with pytest.raises(InputError, match="Did you mean note"):
        fit(table(), text=["notes"])


def test_a_column_that_was_not_named_gets_a_hint():
    X = table(2, photo=[f"day {row}/IMG_{row}.JPG" for row in range(N_ROWS)])
    with pytest.warns(DataWarning) as caught:
        fit(X, text=(), first_row=0)
    assert "text=['note'] reads its meaning" in str(caught[0].message)
    assert "image=['photo'] learns from the pictures" in str(caught[1].message)


def test_a_saved_model_loads_and_describes_itself_with_no_cache(tmp_path, monkeypatch, command):
    X = table(2)
    model = fit(X)
    sdulearn.save(model, "model.sdu")
    np.testing.assert_array_equal(sdulearn.load("model.sdu").transform(X), model.transform(X))

    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "empty"))
    assert "note (texts by sentence-transformers/all-MiniLM" in command("columns model.sdu")
    with pytest.raises(InputError, match=r"sdulearn\[embed\]"):
        sdulearn.load("model.sdu").predict(X)


def test_the_commands_say_what_radii_mean_and_prove_nothing_about_edits(command):
    table(2, id=range(N_ROWS), truth=CLASSES).to_csv("points.csv", index=False)
    PAIRS.to_csv("pairs.csv", index=False)
    for line in (
        "fit points.csv --pairs pairs.csv -o model.sdu --text note --ignore truth",
        "evaluate model.sdu points.csv --label-column truth",
        "columns model.sdu",
        "predict model.sdu points.csv -o out.csv --explain --change x0=0.01",
    ):
        assert "edits to a text" in command(line)
    predictions = pd.read_csv("out.csv")
    assert predictions.reason_1.str.startswith("note (+").mean() > 0.9
    assert predictions.certified.mean() > 0.9

    refusal = command("predict model.sdu points.csv -o out.csv --change note=1", fails=True)
    assert "holds texts" in refusal
