"""Theorem 3: with the step θ/T^¾, the mean squared gradient norm of T iterates falls as T^(−¼).

The theorem is about iterates in the kernel's Hilbert space, so this runs the exact-kernel descent,
whose gradient norm can be computed exactly.
"""

from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from numpy.typing import NDArray

from sdulearn.core.devices import CPU
from sdulearn.core.errors import without_data_warnings
from sdulearn.core.kernels import rbf_kernel
from sdulearn.core.pairs import Supervision
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.risks import by_row, paper_risk
from sdulearn.experiments.draws import SplitDataset
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import Convergence
from sdulearn.models.method_table import METHODS

STEPS = (25, 100, 400, 1600)
"""The numbers of steps T. They lie evenly on a log scale, on which the rate is a slope."""

# Each iterate costs a fit, so a few evenly spaced ones stand in for all T.
_N_ITERATES = 5
# The theorem is about plain steps of one size.
_DESCENT = replace(METHODS["sgd-sdu"], settings={"schedule": "constant", "precondition": False})


def measure_convergence(params: Params, split: SplitDataset) -> Convergence:
    """For each T and seed, the mean squared gradient norm over the iterates, at θ = 1."""
    squared_norms = [
        [
            _mean_over_iterates(params, split.rows, supervision, n_steps=n_steps, seed=seed)
            for seed, supervision in enumerate(split.draws)
        ]
        for n_steps in STEPS
    ]
    return Convergence(steps=list(STEPS), squared_norms=squared_norms)


def squared_gradient_norm(model: Any, X: NDArray[Any], supervision: Supervision) -> float:
    """The squared Hilbert-space norm of the objective's gradient at a fitted model f.

    The objective is taken on all rows. Its gradient is Σᵢ cᵢ·k(xᵢ, ·) + d·f/‖f‖, where cᵢ is its
    derivative by the score f(xᵢ), and d its derivative by ‖f‖.
    """
    rows, weights = by_row(paper_risk(supervision, model.prior_, model.du_weight))
    objective = model._objective(TrainingData(X, rows, CPU))
    scores = torch.from_numpy(model.decision_function(X[rows]))
    norm = _hilbert_norm(model)
    _, grad_scores, grad_norm = objective.evaluate(scores, torch.from_numpy(weights), norm)

    points = torch.tensor(X[rows]).double()
    rows_term = grad_scores @ rbf_kernel(points, points, model.gamma_) @ grad_scores
    cross_term = 2 * grad_norm / norm * (grad_scores @ scores)
    return float(rows_term + cross_term + grad_norm**2)


def _hilbert_norm(model: Any) -> torch.Tensor:
    """‖f‖ of the fitted model f = Σⱼ wⱼ·k(zⱼ, ·), which is √(wᵀKw)."""
    centres = model._expansion.centres.double()
    weights = model._expansion.weights.double()
    return (weights @ rbf_kernel(centres, centres, model.gamma_) @ weights).sqrt()


def _mean_over_iterates(
    params: Params, X: NDArray[Any], supervision: Supervision, *, n_steps: int, seed: int
) -> float:
    model = _DESCENT.build(
        {"learning_rate": n_steps**-0.75},
        prior=params.pairs.prior,
        epsilon=params.threat.epsilon,
        norm=params.threat.norm,
        device="cpu",
        seed=seed,
    )
    squared_norms = []
    for part in range(_N_ITERATES):
        middle_step = round((part + 0.5) / _N_ITERATES * n_steps)
        model.set_params(n_steps=max(middle_step, 1))
        with without_data_warnings():  # The first iterates have learned nothing yet.
            model.fit(X, **supervision.sets)
        squared_norms.append(squared_gradient_norm(model, X, supervision))
    return fmean(squared_norms)
