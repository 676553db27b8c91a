"""Where the stages keep their files. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path("data/sources")
PLAN = Path("data/plan")
RESULTS = Path("results")
REPORT = RESULTS / "report"
METRICS = RESULTS / "metrics.json"
PLOTS = RESULTS / "plots"


def project_root() -> Path:
    """The real project, even when `dvc exp run --temp` or `--queue` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def stage_label(stage: str, *subject: str) -> str:
    """One name for a stage and the data set and method that it runs on: `train.digits.pair`."""
    return ".".join([stage, *subject])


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


@dataclass(frozen=True)
class DatasetFiles:
    dataset: str

    @property
    def fetched(self) -> Path:
        return Path("data/fetched", f"{self.dataset}.npz")

    @property
    def encoded(self) -> Path:
        """A cache of embeddings that holds just this data set's texts and pictures."""
        return Path("data/encoded", self.dataset)

    @property
    def encoded_columns(self) -> Path:
        """What that cache was made from."""
        return self.encoded / "columns.json"

    @property
    def folder(self) -> Path:
        return Path("data/pairs", self.dataset)

    @property
    def rows(self) -> Path:
        """The scaled training rows."""
        return self.folder / "rows.npy"

    @property
    def info(self) -> Path:
        return self.folder / "facts.json"

    @property
    def encoding(self) -> Path:
        """For a user's table, the file of its fitted encoder."""
        return self.folder / "encoding.sdu"

    @property
    def truth(self) -> Path:
        """The test set and every true label. No tune or train stage may read it."""
        return self.folder / "truth.npz"

    @property
    def replay(self) -> Path:
        return RESULTS / "datasets" / self.dataset / "replay.json"

    def draw(self, seed: int) -> Path:
        return self.folder / "draws" / f"{seed}.npz"

    def labels(self, method: str) -> Path:
        """The labels that one method is given: none, unless its row says so."""
        return self.folder / "labels" / f"{method}.npz"


@dataclass(frozen=True)
class MethodFiles:
    dataset: str
    method: str

    @property
    def folder(self) -> Path:
        return RESULTS / "datasets" / self.dataset / self.method

    @property
    def best(self) -> Path:
        """The settings that the search chose."""
        return self.folder / "best.json"

    @property
    def train(self) -> Path:
        return self.folder / "train.json"

    @property
    def attack(self) -> Path:
        return self.folder / "attack.json"

    @property
    def ablate(self) -> Path:
        return self.folder / "ablate.json"

    @property
    def refusal(self) -> Path:
        """Stands in for the models of a method that was not run, and says why."""
        return self.folder / "models/refused.txt"

    def model(self, seed: int) -> Path:
        return self.folder / "models" / f"{seed}.sdu"
