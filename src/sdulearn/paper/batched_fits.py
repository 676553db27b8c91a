"""Fit QSG-ATSDU with many settings at once, which takes the paper's grid from an hour to seconds.

Fits that differ only in alpha and du_weight share their batches and their random features. On a
small table it is enough to track each fit's scores of all rows, and no model is built.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.backend.devices import CPU
from sdulearn.backend.training_data import TrainingData
from sdulearn.estimation.risks import Risk, flatten, paper_risk
from sdulearn.kernels.rbf import draw_frequencies, fourier_features
from sdulearn.objectives.objectives import LOSSES, RobustRisk, feature_space_radius
from sdulearn.solvers.descent import Steps, draw_batches, shrink_and_norm
from sdulearn.supervision.pairs import Supervision

# At this weight the risk uses all three sets, so its batches serve every other weight.
_MIXED_DU_WEIGHT = 0.5


class Variant(NamedTuple):
    """The settings in which the fits differ."""

    alpha: float
    du_weight: float


def scores_of_variants(
    model: Any, variants: Sequence[Variant], X: NDArray[Any], supervision: Supervision
) -> NDArray[np.float32]:
    """The (n_variants, n_rows) scores of `X` that the QSGClassifier `model` would give.

    Row i is what `decision_function` returns after a fit with the settings of `variants[i]`. At
    a du_weight of 0 or 1 the risk is the same but the batches are not, as the estimator leaves the
    unused kind of pair out of them.
    """
    data = TrainingData(X, supervision.rows, CPU)
    points = data[np.arange(len(X))]
    _, batch_rng, feature_rng = np.random.default_rng(model.random_state).spawn(3)
    n_averaged = max(1, round(model.average * model.n_steps))
    steps = Steps(model.n_steps, model.learning_rate, n_averaged)
    mixed_risk = paper_risk(supervision, model.prior, _MIXED_DU_WEIGHT)
    batches = draw_batches(mixed_risk, steps.count, model.n_passes, batch_rng)

    alphas = torch.tensor([variant.alpha for variant in variants])
    set_weights = _set_weights(variants, supervision, model.prior)
    radius = feature_space_radius(model.gamma, model.epsilon)

    @torch.vmap
    def evaluate_each(alpha: Any, scores: Tensor, weights: Tensor, norm: Tensor) -> Any:
        return RobustRisk(LOSSES[model.loss], alpha, radius).evaluate(scores, weights, norm)

    scores = points.new_zeros(len(variants), len(X))
    averaged_scores = torch.zeros_like(scores)
    norms = torch.zeros_like(alphas)
    for step, batch in enumerate(batches):
        rows, _ = flatten(batch)
        weights = _row_weights(batch, set_weights)
        _, grad_scores, grad_norms = evaluate_each(alphas, scores[:, rows], weights, norms)

        frequencies = draw_frequencies(
            model.n_components, data.n_features, model.gamma, feature_rng
        )
        features = fourier_features(points, frequencies).flatten(1)
        gradients = grad_scores @ features[rows]
        overlaps = (grad_scores * scores[:, rows]).sum(dim=1)
        lengths = gradients.norm(dim=1)
        shrink, norms = shrink_and_norm(norms, steps.size, grad_norms, overlaps, lengths)

        scores.mul_(shrink[:, None])
        scores.addmm_(gradients, features.T, alpha=-steps.size)
        averaged_scores.add_(scores, alpha=steps.share(step))
    return averaged_scores.numpy()


def _set_weights(
    variants: Sequence[Variant], supervision: Supervision, prior: float
) -> dict[str, Tensor]:
    """For each set of rows, the (n_variants, 2) weights of its two losses in the risk."""
    weights = {name: np.zeros((len(variants), 2)) for name in supervision.sets}
    for place, variant in enumerate(variants):
        for name, term in paper_risk(supervision, prior, variant.du_weight).items():
            # All rows of a set have the same weights.
            weights[name][place] = term.weights[0]
    return {name: torch.tensor(values).float() for name, values in weights.items()}


def _row_weights(batch: Risk, set_weights: dict[str, Tensor]) -> Tensor:
    """The (n_variants, n_batch_rows, 2) weights, with each set's spread over its rows."""
    parts = []
    for name, term in batch.items():
        n_rows = len(term.rows)
        parts.append(set_weights[name][:, None].expand(-1, n_rows, -1) / n_rows)
    return torch.cat(parts, dim=1)
