"""Pictures with people's answers, and texts: the figures of docs/real-answers.md.

Run it as `python -m benchmarks.real_answers FOLDER`. That page says what the folder must hold.
"""

import argparse
import tarfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from sdulearn import PairClassifier
from sdulearn.asking.replay import matched_scores
from sdulearn.tables.embedding.embed import embed_pictures, embed_texts
from sdulearn.tables.embedding.models import find_model

# These birds are a mix of species, and no class.
_MIXED_LABEL = 5
_N_INTENTS = 10
_N_SIMULATED_ANSWERS = 20_000


@dataclass(frozen=True, kw_only=True)
class Task:
    """Embedded items, a pool of answers about them, and the items on which a model is scored."""

    X: NDArray[np.float32]
    y: NDArray[np.int64]
    answers: pd.DataFrame
    """The columns a and b hold row positions, and `same` is 1 or 0."""
    X_test: NDArray[np.float32]
    y_test: NDArray[np.int64]


def crowd_task(folder: Path) -> Task:
    """Photographs and people's answers. They are few, so the same ones are scored."""
    items = pd.read_csv(folder / "items.csv", index_col="id").query(f"label != {_MIXED_LABEL}")
    with tarfile.open(folder / "images.tar") as archive, TemporaryDirectory() as unpacked:
        archive.extractall(unpacked, filter="data")
        X = embed_pictures(find_model("image"), [Path(unpacked, name) for name in items["image"]])
    y = items["label"].to_numpy()

    answers = pd.read_csv(folder / "pairs.csv")
    for column in ("a", "b"):
        answers[column] = items.index.get_indexer(answers[column])
    return Task(X=X, y=y, answers=answers.query("a >= 0 and b >= 0"), X_test=X, y_test=y)


def banking_task(folder: Path) -> Task:
    """Customers' questions of the first ten intents, with right answers on random pairs."""
    train = pd.read_csv(folder / "train.csv")
    intents = pd.Index(train["category"].unique()[:_N_INTENTS])

    def embedded(texts: pd.DataFrame) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        texts = texts[texts["category"].isin(intents)]
        vectors = embed_texts(find_model("text"), texts["text"].tolist())
        return vectors, intents.get_indexer(texts["category"])

    X, y = embedded(train)
    X_test, y_test = embedded(pd.read_csv(folder / "test.csv"))
    a, b = np.random.default_rng(0).integers(len(y), size=(2, _N_SIMULATED_ANSWERS))
    answers = pd.DataFrame({"a": a, "b": b, "same": (y[a] == y[b]).astype(int)}).query("a != b")
    return Task(X=X, y=y, answers=answers, X_test=X_test, y_test=y_test)


def run_seed(task: Task, n_answers: int, seed: int) -> dict[str, float]:
    """Fit a random sample of the answers, and k-means, which is given none."""
    answers = task.answers.sample(n_answers, random_state=seed)
    pairs = answers[["a", "b"]].to_numpy()
    is_yes = answers["same"].to_numpy() == 1
    is_same = task.y[pairs[:, 0]] == task.y[pairs[:, 1]]
    n_classes = len(np.unique(task.y))

    model = PairClassifier(n_classes=n_classes, random_state=seed)
    model.fit(task.X, similar=pairs[is_yes], dissimilar=pairs[~is_yes])
    scores = matched_scores(task.y_test, model.predict(task.X_test))
    clusters = KMeans(n_classes, n_init=10, random_state=seed).fit(task.X).predict(task.X_test)
    cluster_scores = matched_scores(task.y_test, clusters)
    return {
        "accuracy": scores["accuracy"],
        "balanced": scores["balanced_accuracy"],
        "kmeans": cluster_scores["accuracy"],
        "kmeans balanced": cluster_scores["balanced_accuracy"],
        "constant": np.bincount(task.y_test).max() / len(task.y_test),
        "own estimate": model.accuracy_,
        "wrong yes": is_yes[~is_same].mean(),
        "learned wrong yes": model.noise_rates_[0],
        "wrong no": 1 - is_yes[is_same].mean(),
        "learned wrong no": model.noise_rates_[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of the answers")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    trials = {
        "dogs3": (crowd_task(arguments.folder / "crowd/dogs3"), (500, 2000)),
        "birds5": (crowd_task(arguments.folder / "crowd/birds5"), (500, 2000)),
        "banking77": (banking_task(arguments.folder / "banking77"), (300,)),
    }
    for name, (task, counts) in trials.items():
        for n_answers in counts:
            table = pd.DataFrame({seed: run_seed(task, n_answers, seed) for seed in seeds})
            table["mean"] = table.mean(axis=1, skipna=False)
            print(f"\n{name}, {n_answers} answers\n{(100 * table).round(1)}", flush=True)


if __name__ == "__main__":
    main()
