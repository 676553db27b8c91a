"""A data set, split into what the methods may see and what only the tests may."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.datasets.sampling import split_rows
from sdulearn.pipeline.artifacts.dataset_info import DatasetInfo
from sdulearn.pipeline.artifacts.draws import draw_pairs
from sdulearn.pipeline.params import Params, PublicData
from sdulearn.supervision.pairs import Supervision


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
        pairs=entry.pairs, unlabeled=entry.unlabeled, n_classes=n_classes, prior=prior, share=prior
    )
    return SplitDataset(
        rows=split.X_train,
        draws=draw_each_seed(split.y_train, info, params),
        truth={"y_train": split.y_train, "X_test": split.X_test, "y_test": split.y_test},
        info=info,
    )
