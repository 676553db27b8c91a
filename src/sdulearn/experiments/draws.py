"""Split a data set, and draw what each seed's fit gets: pairs, unlabeled rows and any labels."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.pairs import Supervision, Votes
from sdulearn.core.types import Positions
from sdulearn.experiments.datasets.sampling import class_probabilities, draw_supervision, split_rows
from sdulearn.experiments.entries import PublicData
from sdulearn.experiments.files import DatasetFiles, DatasetInfo, read_arrays, write_arrays
from sdulearn.experiments.params import Pairs, Params
from sdulearn.models.method import LabelAccess

GivenLabels = NDArray[np.float32]
"""For each row, its class, or the probability of class 1, if a method is told it. Otherwise NaN."""


@dataclass(frozen=True)
class Draw:
    """All that a fit gets beside the rows."""

    supervision: Supervision
    y: GivenLabels | None = None

    @classmethod
    def of(
        cls, supervision: Supervision, access: LabelAccess | None, given: GivenLabels | None
    ) -> "Draw":
        """Pass the given labels on as they are, or as a confidence for each pair."""
        if given is None or access is not LabelAccess.CONFIDENCES:
            return cls(supervision, given)
        members = given[supervision.pairs]
        same_class = members.prod(axis=1) + (1 - members).prod(axis=1)
        return cls(replace(supervision, confidence=same_class.clip(0, 1)))

    def part(self, *, n_pairs: int, n_unlabeled: int, seed: int) -> "Draw":
        """So many of the pairs and of the unlabeled rows, at random. The labels all stay."""
        rng = np.random.default_rng(seed)
        keep = rng.permutation(len(self.supervision.pairs)) < n_pairs
        unlabeled = rng.permutation(self.supervision.unlabeled)[:n_unlabeled]
        return replace(self, supervision=self.supervision.select(keep, unlabeled))

    def fit(self, estimator: Any, X: NDArray[Any]) -> Any:
        return estimator.fit(X, self.y, **self.supervision.fit_keywords)


def draw_pairs(
    y: NDArray[Any], settings: Pairs, *, n_pairs: int, n_unlabeled: int, seed: int
) -> Supervision:
    """One seed's random pairs, answered by the labels `y`, and its unlabeled rows."""
    has_two_classes = y.max() < 2
    return draw_supervision(
        y,
        n_pairs=n_pairs,
        n_unlabeled=n_unlabeled,
        prior=settings.prior if has_two_classes else None,
        wrong_answers=settings.wrong_answers,
        rng=np.random.default_rng([settings.seed, 1, seed]),
    )


def give_labels(
    access: LabelAccess | None,
    X: NDArray[Any],
    y: NDArray[Any],
    supervision: Supervision,
    settings: Pairs,
) -> GivenLabels | None:
    """The part of the true labels `y` that a method may see."""
    match access:
        case None:
            return None
        case LabelAccess.CONFIDENCES:
            return class_probabilities(X, y, supervision)
        case LabelAccess.PAIRED_LABELS:
            rows = supervision.pairs
        case LabelAccess.FEW_LABELS:
            rows = _few_rows(y, supervision, settings)
    labels = np.full(len(y), np.nan, np.float32)
    labels[rows] = y[rows]
    return labels


def write_pairs(files: DatasetFiles, seed: int, supervision: Supervision) -> None:
    arrays: dict[str, Any] = supervision.sets
    if supervision.is_chosen is not None:
        arrays["is_chosen"] = supervision.is_chosen
    if supervision.votes is not None:
        arrays |= asdict(supervision.votes)
    write_arrays(files.draw(seed), **arrays)


def read_pairs(files: DatasetFiles, seed: int) -> Supervision:
    arrays = read_arrays(files.draw(seed))
    votes = None
    if "n_yes" in arrays:
        votes = Votes(arrays["n_yes"], arrays["n_no"], float(arrays["error_rate"]))
    return Supervision(
        similar=arrays["similar"],
        dissimilar=arrays["dissimilar"],
        unlabeled=arrays["unlabeled"],
        is_chosen=arrays.get("is_chosen"),
        votes=votes,
    )


def read_draw(files: DatasetFiles, method: str, access: LabelAccess | None, seed: int) -> Draw:
    given = read_arrays(files.labels(method)).get(str(seed))
    return Draw.of(read_pairs(files, seed), access, given)


def _few_rows(y: NDArray[Any], supervision: Supervision, settings: Pairs) -> Positions:
    """Rows of both classes at their shares. Unlabeled rows come first: no fold scores on them."""
    rows = np.concatenate([supervision.unlabeled, supervision.pairs.ravel()])
    n_positive = round(settings.prior * settings.few_labels)
    n_positive = min(max(n_positive, 1), settings.few_labels - 1)
    n_negative = settings.few_labels - n_positive
    return np.concatenate([rows[y[rows] == 1][:n_positive], rows[y[rows] == 0][:n_negative]])


@dataclass(frozen=True, kw_only=True)
class SplitDataset:
    rows: NDArray[np.float32]
    """The scaled training rows."""
    draws: list[Supervision]
    """Each seed's pairs among them."""
    truth: dict[str, NDArray[Any]]
    """`X_test`, with `y_test` and `y_train`, or else with the held-out pairs."""
    info: DatasetInfo
    encoding: Any = None
    """For a user's table, the `TableEncoder` that was fitted on the training rows."""


def split_rng(params: Params) -> np.random.Generator:
    return np.random.default_rng([params.pairs.seed, 0])


def draw_each_seed(y: NDArray[Any], info: DatasetInfo, params: Params) -> list[Supervision]:
    settings = params.pairs.at_prior(info.prior)
    return [
        draw_pairs(y, settings, n_pairs=info.pairs, n_unlabeled=info.unlabeled, seed=seed)
        for seed in range(params.seeds)
    ]


def split_public(
    X: NDArray[Any], y: NDArray[Any], entry: PublicData, params: Params
) -> SplitDataset:
    settings = params.pairs
    n_classes = int(y.max()) + 1
    prior = settings.prior if n_classes == 2 else None
    split = split_rows(
        X,
        y,
        prior=prior,
        test_share=settings.test_share,
        most_test_rows=settings.most_test_rows,
        scaling=entry.scaling,
        rng=split_rng(params),
    )
    info = DatasetInfo(
        pairs=entry.pairs,
        unlabeled=entry.unlabeled,
        source_rows=len(y),
        used_rows=2 * entry.pairs + entry.unlabeled + len(split.y_test),
        n_classes=n_classes,
        prior=prior,
        share=prior,
    )
    return SplitDataset(
        rows=split.X_train,
        draws=draw_each_seed(split.y_train, info, params),
        truth={"y_train": split.y_train, "X_test": split.X_test, "y_test": split.y_test},
        info=info,
    )
