"""Estimate the larger class's share from pairs, with a quick model of their own."""

import numpy as np
import torch

from sdulearn.errors import InputError
from sdulearn.kernels.fourier import draw_frequencies, fourier_features
from sdulearn.kernels.table import Table
from sdulearn.objectives.priors import combined_share, share_from_scores
from sdulearn.solvers.spectral import pair_direction
from sdulearn.supervision.folds import make_folds
from sdulearn.supervision.pairs import Supervision

_MOST_PAIRS = 4000
_FREQUENCIES = 128


def estimate_share(table: Table, supervision: Supervision, rng: np.random.Generator) -> float:
    """A share of at least ½. Exactly ½ means that the pairs show no larger class."""
    rows, sample = supervision.at_most(_MOST_PAIRS, rng).compact()
    try:
        folds = make_folds(sample, 4, rng)
    except InputError:
        return combined_share(supervision, 0.5, np.inf)
    frequencies = draw_frequencies(_FREQUENCIES, table.width, 1 / table.spread, rng)
    features = fourier_features(table[rows], frequencies.to(table.device)).flatten(1)
    features -= features.mean(dim=0)

    scores = np.zeros(len(rows))
    reference = None
    for fold, (train, _) in enumerate(folds):
        pairs = torch.from_numpy(train.pairs).to(table.device)
        signs = torch.from_numpy(train.signs).to(features)
        everywhere = features @ pair_direction(features, pairs, signs, ridge=1 / len(pairs))
        # An eigenvector's sign is arbitrary, so make the folds agree before they are pooled.
        reference = everywhere if reference is None else reference
        everywhere = everywhere * (everywhere @ reference).sign() / (everywhere.std() + 1e-12)
        inside = folds.fold_of_row == fold
        scores[inside] = everywhere.tanh().cpu().numpy()[inside]
    return combined_share(supervision, *share_from_scores(sample, scores, rng))
