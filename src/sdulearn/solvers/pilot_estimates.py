"""Estimate the larger class's share and the noise from pairs, with a quick model of their own."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.backend.arrays import Positions, blocks
from sdulearn.backend.training_data import TrainingData
from sdulearn.errors import InputError, setting, warn_data
from sdulearn.estimation.assumptions import check_two_classes
from sdulearn.estimation.class_share import combined_share, share_from_scores
from sdulearn.estimation.dilution import dilution_from_scores
from sdulearn.estimation.reasons import Reason, Withheld
from sdulearn.kernels.rbf import draw_frequencies, fourier_features
from sdulearn.solvers.spectral import pair_direction
from sdulearn.supervision.folds import make_folds
from sdulearn.supervision.pairs import Supervision

# The pilot model only has to separate the classes roughly, so it is kept small.
_MAX_PAIRS = 4000
# Telling noise from overlap takes more: wrong answers blunt the pilot too.
_MAX_PAIRS_FOR_NOISE = 20_000
_N_FREQUENCIES = 128
_N_FOLDS = 4
# The share needs a steady score more than a sharp one, so its pilot has a stronger ridge.
_SHARE_RIDGE_FACTOR = 10.0
# A share with a larger standard deviation is little more than a guess.
_MAX_SHARE_ERROR = 0.1
# Keeps a constant score from being divided by 0.
_MIN_SPREAD = 1e-12


def estimate_share(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator, *, quiet: bool = False
) -> float:
    """The larger class's share. Unless `quiet`, it warns if the pairs leave that uncertain."""
    supervision = supervision.drawn_at_random()
    try:
        sample, scores = _held_out_scores(data, supervision, rng, ridge_factor=_SHARE_RIDGE_FACTOR)
    except InputError:  # No pairs can be held out, so only their counts are left.
        share, error = combined_share(supervision, from_scores=0.5, error=np.inf)
    else:
        estimate = share_from_scores(sample, np.tanh(scores), rng)
        share, error = combined_share(supervision, *estimate)
    if error > _MAX_SHARE_ERROR and not quiet:
        warn_data(
            f"The pairs hardly show the larger class's share: {share:.0%}, give or take "
            f"{100 * error:.0f} points. Give {setting('prior')} if you know it, or answer more "
            "random pairs."
        )
    return share


def estimate_dilution(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator
) -> float:
    """The κ of `dilution_from_scores`, or 0 with a warning if no pairs can be held out."""
    at_random = supervision.drawn_at_random()
    try:
        sample, scores = _held_out_scores(data, at_random, rng, max_pairs=_MAX_PAIRS_FOR_NOISE)
    except InputError as error:
        warn_data(f"{error} The noise could not be estimated and was taken for 0. Give noise_rate.")
        return 0.0
    return dilution_from_scores(sample, scores)


def vet_pairs(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator
) -> Withheld | None:
    """Why no model's accuracy may be estimated from these pairs and what to do, or else None."""
    sample = supervision.drawn_at_random().at_most(_MAX_PAIRS, rng)
    scores = np.zeros(data.X.shape[0])
    try:
        _, pilot_scores = _held_out_scores(data, sample, rng, ridge_factor=_SHARE_RIDGE_FACTOR)
    except InputError:
        return Reason.NOTHING_HELD_OUT.explain()
    scores[sample.rows] = np.tanh(pilot_scores)
    return check_two_classes(data.X, supervision, scores, held_out=sample)


def _held_out_scores(
    data: TrainingData,
    supervision: Supervision,
    rng: np.random.Generator,
    *,
    ridge_factor: float = 1.0,
    max_pairs: int = _MAX_PAIRS,
) -> tuple[Supervision, NDArray[np.float64]]:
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
