"""The files that pass between stages: where they are, and how they are written and read.

dvc.yaml names the same paths.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError
from sdulearn.core.records import Record
from sdulearn.models.method import Method
from sdulearn.models.spaces import Setting

PLAN = Path("data/plan")
RESULTS = Path("results")
REPORT = RESULTS / "report"
METRICS = RESULTS / "metrics.json"
PLOTS = RESULTS / "plots"

Content = TypeVar("Content")


def project_root() -> Path:
    """The real project, even when `dvc exp run --temp` or `--queue` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def stage_label(stage: str, *subject: str) -> str:
    """One name for a stage and the data set and method that it runs on: `train.digits.pair`."""
    return ".".join([stage, *subject])


def plan_file(label: str) -> Path:
    """A step's settings and a digest of its code, as the check stage found them."""
    return PLAN / f"{label}.json"


def journal_file(label: str) -> Path:
    """What a stage has sent to MLflow, from which its runs can be logged again."""
    return RESULTS / "runs" / f"{label}.json"


def run_id_file(label: str) -> Path:
    """The id of a stage's present run, in the store that was last used."""
    return Path("tracking/run-ids", label)


def ledger_file(dataset: str, *, seed: int, n_folds: int) -> Path:
    """Which rows of a user's pairs are held out. Git keeps it, as DVC would delete an output."""
    return Path("held-out", f"{dataset}.seed-{seed}.one-in-{n_folds}.json")


def experiment_file(experiment: str) -> Path:
    return RESULTS / "datasets/digits" / f"{experiment}.json"


class DatasetFiles:
    def __init__(self, dataset: str) -> None:
        self.fetched = Path("data/fetched", f"{dataset}.npz")
        self.encoded = Path("data/encoded", dataset)
        """A cache of embeddings that holds just this data set's texts and pictures."""
        self.encoded_columns = self.encoded / "columns.json"
        """What that cache was made from."""
        self.folder = Path("data/pairs", dataset)
        self.rows = self.folder / "rows.npy"
        """The scaled training rows."""
        self.info = self.folder / "facts.json"
        self.draws = self.folder / "draws"
        self.encoding = self.folder / "encoding.sdu"
        """For a user's table, the file of its fitted encoder."""
        self.truth = self.folder / "truth.npz"
        """The test set and every true label. No tune or train step may read it."""
        self.replay = RESULTS / "datasets" / dataset / "replay.json"

    def draw(self, seed: int) -> Path:
        return self.draws / f"{seed}.npz"

    def labels(self, method: str) -> Path:
        """The labels that one method is given: none, unless its row says so."""
        return self.folder / "labels" / f"{method}.npz"


class MethodFiles:
    def __init__(self, dataset: str, method: str) -> None:
        self.folder = RESULTS / "datasets" / dataset / method
        self.best = self.folder / "best.json"
        """The settings that the search chose."""
        self.train = self.folder / "train.json"
        self.attack = self.folder / "attack.json"
        self.predictions = self.folder / "predictions.npz"
        self.ablate = self.folder / "ablate.json"
        self.models = self.folder / "models"
        self.refusal = self.models / "refused.txt"
        """Stands in for the models of a method that was not run, and says why."""

    def model(self, seed: int) -> Path:
        return self.models / f"{seed}.sdu"


def existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} is missing. Run `dvc repro`, which runs the stage that makes it.")
    return path


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write records, or plain data. A field that is None is left out."""
    plain = to_jsonable_python(content, exclude_none=True)
    write_text(path, json.dumps(plain, indent=1) + "\n")


def read_json(path: Path, kind: type[Content]) -> Content:
    """Read a file as `kind`: a record, or a list or dict of them. Any other content is an error."""
    try:
        plain = json.loads(existing(path).read_text(encoding="utf-8"))
        return TypeAdapter(kind).validate_python(plain)
    except json.JSONDecodeError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    raise InputError(
        f"{path} is not what its stage writes today ({fault}). Run that stage again, with "
        "`dvc repro --force`."
    )


def file_digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with existing(path).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def content_digest(content: Any) -> str:
    """Of anything that can be written as JSON. The order of a dict does not count."""
    text = json.dumps(to_jsonable_python(content, fallback=repr), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def write_arrays(path: Path, **arrays: Any) -> None:
    with atomic_path(path) as draft:
        np.savez(draft, **arrays)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(existing(path)) as arrays:
        return dict(arrays)


def read_rows(files: DatasetFiles) -> NDArray[np.float32]:
    return np.load(existing(files.rows))


class DatasetInfo(Record):
    pairs: int
    unlabeled: int
    source_rows: int | None = None
    """The rows of the table, or of a public data set's classes."""
    used_rows: int | None = None
    """Those of them that one seed trains on, and those that test it. Format 2 gave neither."""
    n_classes: int = 2
    prior: float | None = None
    """What the methods are told. Without labels it is `share`, kept away from ½."""
    share: float | None = None
    """The share of class 1. Both are None if there are more than two classes."""
    labelled: bool = True
    classes: list[Setting] | None = None
    """For a user's table, the name of each class, from class 0 on."""
    embedded: dict[str, str] | None = None
    """For each column of texts or of pictures, the name of the model that embeds it."""
    withheld: str | None = None
    """Why held-out pairs cannot stand in for labels, and what to do. Then nothing is measured."""

    def needs_naming(self, method: Method) -> bool:
        """Whether true labels must say which of the classes of a method's model is which.

        Pairs never do. Of two classes, a method tells that by the class share that it is given,
        unless they are about equally large.
        """
        if not self.labelled or method.labels is not None:
            return False
        return self.n_classes > 2 or self.is_balanced or method.unnamed

    @property
    def is_balanced(self) -> bool:
        """Whether a model's mistakes could make the smaller of two classes seem the larger."""
        return self.prior is not None and 0.4 < self.prior < 0.6


def read_dataset_info(dataset: str) -> DatasetInfo:
    return read_json(DatasetFiles(dataset).info, DatasetInfo)


def data_fingerprint(dataset: str) -> str:
    """A digest of the training rows and the first seed's pairs."""
    files = DatasetFiles(dataset)
    return file_digest(files.rows, files.draw(0))
