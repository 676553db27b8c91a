"""The scorecard's data sets, read from the folder that SDULEARN_DATA_DIR names."""

import json
import os
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.preprocessing import minmax_scale

from benchmarks.scorecard.rows import Array, Task
from sdulearn.experiments.datasets.catalog import DATA_DIR, SOURCES, load_source
from sdulearn.tables.embedding.embed import embed_pictures, embed_texts
from sdulearn.tables.embedding.models import find_model

_DOWNLOADS = Path("data/downloads")
# More rows than any of the scorecard's conditions draws.
_MAX_ROWS = 150_000
_RARE_SHARE = 0.05
# These birds are a mix of species, and no class.
_MIXED_BIRDS = 5


def _file(name: str) -> Path:
    if not os.environ.get(DATA_DIR):
        raise FileNotFoundError(f"{DATA_DIR} names no folder that holds {name}.")
    return Path(os.environ[DATA_DIR]).expanduser() / name


def _codes(classes: Array | pd.Series) -> Array:
    return np.unique(classes, return_inverse=True)[1]


def _public(name: str, *, keep: tuple[int, ...] = (), positive: int | None = None) -> Task:
    """A data set of the catalog, scaled to [0, 1]: some of its classes, or one against the rest."""
    X, classes = load_source(SOURCES[name], _DOWNLOADS)
    rows = np.flatnonzero(np.isin(classes, keep)) if keep else np.arange(len(X))
    rows = np.random.default_rng(0).permutation(rows)[:_MAX_ROWS]
    X = X[rows].astype(np.float32)
    is_picture = name in ("mnist", "cifar10", "digits")
    X = X / X.max() if is_picture else minmax_scale(X)
    return Task(X, _codes(classes[rows] if positive is None else classes[rows] == positive))


def _rare_digit() -> Task:
    """MNIST's threes, thinned to a twentieth of the rows, against its other digits."""
    task = _public("mnist", positive=3)
    threes, others = np.flatnonzero(task.y == 1), np.flatnonzero(task.y == 0)
    n_threes = round(len(others) * _RARE_SHARE / (1 - _RARE_SHARE))
    rows = np.sort(np.concatenate([threes[:n_threes], others]))[::3]
    return Task(task.X[rows], task.y[rows])


def _wine() -> Task:
    X, y = load_wine(return_X_y=True)
    return Task(minmax_scale(X), y)


def _salaries() -> Task:
    """The six largest departments."""
    table = pd.read_csv(_file("tables/employee_salaries.csv")).drop(columns="department_name")
    departments = table.pop("department")
    is_kept = departments.isin(departments.value_counts().index[:6])
    return Task(table[is_kept], _codes(departments[is_kept]))


def _survey() -> Task:
    table = pd.read_csv(_file("tables/midwest_survey.csv")).dropna(subset="Census_Region")
    regions = table.pop("Census_Region")
    giveaways = ["RespondentID", "In_what_ZIP_code_is_your_home_located"]
    return Task(table.drop(columns=giveaways), _codes(regions))


def _texts(train: pd.DataFrame, test: pd.DataFrame) -> Task:
    """Both have a column of texts, and then one of classes."""
    texts, classes = pd.concat([train, test]).to_numpy().T
    vectors = embed_texts(find_model("text"), texts.tolist())
    return Task(vectors, _codes(classes), n_fixed_test_rows=len(test))


def _banking() -> Task:
    return _texts(*(pd.read_csv(_file(f"banking77/{part}.csv")) for part in ("train", "test")))


def _clinc() -> Task:
    parts = json.loads(_file("clinc150/data_full.json").read_text(encoding="utf-8"))
    return _texts(pd.DataFrame(parts["train"]), pd.DataFrame(parts["test"]))


def _stackoverflow() -> Task:
    """The k-th topic keeps 1000/k^0.9 of its titles, and 3,000 of those are learned from."""
    lines = _file("stackoverflow/titles.tsv").read_text(encoding="utf-8").strip().split("\n")
    titles = pd.DataFrame([line.split("\t")[:2] for line in lines], columns=["topic", "title"])
    titles = titles[["title", "topic"]].sample(frac=1, random_state=0)
    place = titles.groupby("topic").cumcount()
    titles = titles[place < np.round(1000 / titles["topic"].astype(int) ** 0.9)]
    titles = titles.sample(frac=1, random_state=1)
    return _texts(titles[:3000], titles[3000:])


def _crowd(name: str) -> Task:
    """Photographs, with people's answers on random pairs of them."""
    folder = _file(f"crowd/{name}")
    items = pd.read_csv(folder / "items.csv", index_col="id").query(f"label != {_MIXED_BIRDS}")
    with tarfile.open(folder / "images.tar") as archive, TemporaryDirectory() as unpacked:
        archive.extractall(unpacked, filter="data")
        X = embed_pictures(find_model("image"), [Path(unpacked, name) for name in items["image"]])

    answers = pd.read_csv(folder / "pairs.csv")
    for column in ("a", "b"):
        answers[column] = items.index.get_indexer(answers[column])
    return Task(X, _codes(items["label"]), answers=answers.query("a >= 0 and b >= 0"))


TASKS: dict[str, Callable[[], Task]] = {
    "breast-cancer": partial(_public, "breast-cancer"),
    "a9a": partial(_public, "a9a"),
    "covertype-2": partial(_public, "covertype", positive=2),
    "mnist-6v8": partial(_public, "mnist", keep=(6, 8)),
    "cifar-2": partial(_public, "cifar10", keep=(1, 9)),
    "mnist-rare": _rare_digit,
    "digits": partial(_public, "digits"),
    "mnist": partial(_public, "mnist"),
    "covertype-7": partial(_public, "covertype"),
    "wine": _wine,
    "salaries": _salaries,
    "survey": _survey,
    "banking77": _banking,
    "clinc150": _clinc,
    "stackoverflow": _stackoverflow,
    "dogs3": partial(_crowd, "dogs3"),
    "birds5": partial(_crowd, "birds5"),
}
