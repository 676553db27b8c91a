"""A quick pilot model, whose held-out scores show how the pairs were collected and answered."""

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.errors import InputError
from sdulearn.core.folds import make_folds
from sdulearn.core.kernels import draw_frequencies, fourier_features
from sdulearn.core.pairs import Supervision
from sdulearn.core.spectral import pair_direction
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats, Positions
from sdulearn.evaluation.assumptions import check_two_classes
from sdulearn.evaluation.reasons import Reason, Withheld

# The pilot model only has to separate the classes roughly, so it is kept small.
_MAX_PAIRS = 4000
_N_FREQUENCIES = 128
_N_FOLDS = 4
# Most uses need a steady score more than a sharp one, so the ridge is strong.
_RIDGE_FACTOR = 10.0
# Keeps a constant score from being divided by 0.
_MIN_SPREAD = 1e-12


def vet_pairs(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator
) -> Withheld | None:
    """Why no model's accuracy may be estimated from these pairs and what to do, or else None."""
    sample = supervision.drawn_at_random().at_most(_MAX_PAIRS, rng)
    scores = np.zeros(data.X.shape[0])
    try:
        _, sample_scores = pilot_scores(data, sample, rng)
    except InputError:
        return Reason.NOTHING_HELD_OUT.explain()
    scores[sample.rows] = np.tanh(sample_scores)
    return check_two_classes(data.X, supervision, scores, held_out=sample)


def pilot_scores(
    data: TrainingData,
    supervision: Supervision,
    rng: np.random.Generator,
    *,
    ridge_factor: float = _RIDGE_FACTOR,
    max_pairs: int = _MAX_PAIRS,
) -> tuple[Supervision, Floats]:
    """A subsample, and a cross-fitted score for each of its rows: one fitted without that row."""
    if not len(supervision.pairs):
        raise InputError("No pair was drawn at random.")
    rows, sample = supervision.at_most(max_pairs, rng).compact()
    folds = make_folds(sample, _N_FOLDS, rng)
    features = _centred_features(data, rows, rng)

    held_out_scores = np.zeros(len(rows))
    first_fold_scores = None
    for fold, (train, _) in enumerate(folds):
        pairs = torch.from_numpy(train.pairs).to(data.device)
        answers = torch.from_numpy(train.answers).to(features)
        ridge = ridge_factor / len(pairs)
        scores = features @ pair_direction(features, pairs, answers, ridge=ridge)
        if first_fold_scores is None:
            first_fold_scores = scores
        # An eigenvector's sign and length are arbitrary, so make the folds agree on both.
        sign = (scores @ first_fold_scores).sign()
        standardised = scores * sign / (scores.std() + _MIN_SPREAD)
        in_fold = folds.fold_of_row == fold
        held_out_scores[in_fold] = standardised.cpu().numpy()[in_fold]
    return sample, held_out_scores


def _centred_features(data: TrainingData, rows: Positions, rng: np.random.Generator) -> Tensor:
    """Random Fourier features with mean 0, as (len(rows), 2·n_frequencies)."""
    gamma = 1 / data.median_squared_distance
    frequencies = draw_frequencies(_N_FREQUENCIES, data.n_features, gamma, rng).to(data.device)
    parts = [
        fourier_features(data[rows[block]], frequencies)
        for block in blocks(len(rows), data.n_features, data.device)
    ]
    features = torch.cat(parts).flatten(1)
    features -= features.mean(dim=0)
    return features
