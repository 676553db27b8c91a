"""The one solver: a risk plus a ridge penalty, on any basis, for many models at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from sdulearn.core.lbfgs import Stopping, lbfgs
from sdulearn.expansions.base import FittedFunction
from sdulearn.models.pair.cross_fit import CrossFit, Models
from sdulearn.models.pair.likelihood import CURVATURE, Likelihood
from sdulearn.models.pair.problem import Sample
from sdulearn.models.pair.scores import class_probabilities, matching_order, reordered


class KernelModels(Models, Protocol):
    """Models on centres, of which an estimator can keep the first: kernels, or prototypes."""

    @property
    def alpha(self) -> float:
        """The penalty that they were fitted with, or NaN."""

    def function(self) -> FittedFunction:
        """The first of them, as an estimator keeps it."""


KernelModelsT_co = TypeVar("KernelModelsT_co", bound=KernelModels, covariant=True)


class Basis(Protocol[KernelModelsT_co]):
    """The kernels of some rows, as a linear map from weights to scores, with a preconditioner.

    Weights are (n_functions, n_weights), and include the biases. Scores are (n_functions, n_rows).
    The functions come in equal groups, one for each of `alphas`.
    """

    @property
    def alphas(self) -> Sequence[float]: ...

    def matvec(self, weights: Tensor) -> Tensor:
        """The scores of these weights."""

    def rmatvec(self, grad_scores: Tensor) -> Tensor:
        """The gradient by the weights, from that by the scores."""

    def gram_product(self, weights: Tensor) -> Tensor:
        """The gradient of half of each function's squared norm."""

    def precondition(self, grad_weights: Tensor) -> Tensor:
        """Multiply gradients by the inverse of an approximate Hessian."""

    def project(self, scores: Tensor) -> Tensor:
        """Weights whose scores are close to these."""

    def models(self, weights: Tensor, alpha: float) -> KernelModelsT_co:
        """The models of (n_models, n_scores, n_weights) weights."""


class Risk(Protocol):
    """A mean loss of each of a batch of models, which may have parameters of its own."""

    def initial_params(self, like: Tensor) -> Tensor: ...

    def __call__(self, weights: Tensor, params: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Its values and its two gradients, at (n_models, n_scores, n_weights) weights."""


class _LikelihoodRisk:
    """Each model's negative log-posterior for the terms that it masks, over their members."""

    def __init__(self, basis: Basis[KernelModels], likelihood: Likelihood, masks: Tensor) -> None:
        self._basis = basis
        self._likelihood = likelihood
        self._masks = masks.float().repeat(len(basis.alphas), 1)
        self._n_members = likelihood.count_members(self._masks)[:, None]

    def initial_params(self, like: Tensor) -> Tensor:
        return self._likelihood.initial_params(like)

    def __call__(self, weights: Tensor, params: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores = self._basis.matvec(weights.flatten(0, 1)).unflatten(0, weights.shape[:2])
        loss = self._likelihood.loss(scores, params.float(), self._masks)
        grad_weights = self._basis.rmatvec(loss.grad_scores.flatten(0, 1)).view(len(weights), -1)
        return (
            loss.value / self._n_members[:, 0],
            grad_weights / self._n_members,
            loss.grad_params / self._n_members,
        )


@dataclass(frozen=True, kw_only=True)
class Solution:
    """Where the solver ended. Each tensor's first two axes are those of the alphas and models."""

    weights: Tensor
    params: Tensor
    scores: Tensor
    history: Tensor
    converged: Tensor


def weights_near(basis: Basis[KernelModels], scores: Tensor) -> Tensor:
    """(n_alphas, n_models, n_scores, n_weights), from (n_models, n_scores, n_rows) scores."""
    n_alphas = len(basis.alphas)
    weights = basis.project(scores.flatten(0, 1).repeat(n_alphas, 1))
    return weights.unflatten(0, (n_alphas, *scores.shape[:2]))


def minimise(basis: Basis[KernelModels], risk: Risk, start: Tensor, stopping: Stopping) -> Solution:
    """Minimise the risk plus (α/2)·Σₖ‖gₖ‖², from the weights `start`.

    Each model is fitted with each of the basis's alphas, all as one batch of problems, so that an
    iteration passes over the kernel only twice.
    """
    n_alphas, n_models, n_scores, _ = start.shape
    n_problems = n_alphas * n_models
    weights = start.reshape(n_problems, -1)
    params = risk.initial_params(weights).expand(n_problems, -1)
    sizes = [weights.shape[1], params.shape[1]]
    alphas = weights.new_tensor(basis.alphas).repeat_interleave(n_models)[:, None]

    def by_function(weights: Tensor) -> Tensor:
        return weights.reshape(n_problems * n_scores, -1)

    def objective(points: Tensor) -> tuple[Tensor, Tensor]:
        weights, params = points.split(sizes, dim=1)
        functions = by_function(weights)
        value, grad_weights, grad_params = risk(functions.view(n_problems, n_scores, -1), params)
        grad_penalty = alphas * basis.gram_product(functions).reshape(n_problems, -1)
        penalty = (weights * grad_penalty).sum(dim=1) / 2
        gradient = torch.cat([grad_penalty + grad_weights, grad_params.to(points)], dim=1)
        return value + penalty, gradient

    def precondition(gradients: Tensor) -> Tensor:
        grad_weights, grad_params = gradients.split(sizes, dim=1)
        steps = basis.precondition(by_function(grad_weights)).reshape(n_problems, -1)
        return torch.cat([steps, grad_params / CURVATURE], dim=1)

    minimum = lbfgs(objective, torch.cat([weights, params], dim=1), precondition, stopping)
    weights, params = minimum.point.split(sizes, dim=1)
    shape = (n_alphas, n_models)
    return Solution(
        weights=by_function(weights).unflatten(0, (*shape, n_scores)),
        params=params.float().unflatten(0, shape),
        scores=basis.matvec(by_function(weights)).unflatten(0, (*shape, n_scores)),
        history=minimum.history.unflatten(0, shape),
        converged=minimum.converged.unflatten(0, shape),
    )


def fit_likelihood(
    basis: Basis[KernelModels],
    likelihood: Likelihood,
    masks: Tensor,
    start: Tensor,
    stopping: Stopping,
) -> Solution:
    """Fit a model to the terms of each mask, from (n_models, n_scores, n_rows) scores."""
    if likelihood.pairs is not None:
        start = reordered(start, likelihood.naming_orders(start, masks))
    risk = _LikelihoodRisk(basis, likelihood, masks)
    return minimise(basis, risk, weights_near(basis, start), stopping)


def cross_fit(
    basis: Basis[KernelModelsT_co], sample: Sample, start: Tensor, stopping: Stopping
) -> CrossFit[KernelModelsT_co]:
    """Fit a sample's models with each penalty, and keep the one with the lowest held-out loss."""
    likelihood = sample.likelihood
    solution = fit_likelihood(basis, likelihood, sample.training, start, stopping)

    best = 0
    if len(basis.alphas) > 1:
        losses = likelihood.brier_scores(
            solution.scores.flatten(0, 1), solution.params.flatten(0, 1)
        )
        of_folds = losses.unflatten(0, (len(basis.alphas), -1))[:, 1:]
        best = int((of_folds * sample.held_out).sum(dim=(1, 2)).argmin())
    probabilities = class_probabilities(solution.scores[best])
    orders = [matching_order(of_model, probabilities[0]) for of_model in probabilities]
    return CrossFit(
        sample=sample,
        models=basis.models(reordered(solution.weights[best], orders), basis.alphas[best]),
        scores=reordered(solution.scores[best], orders),
        answer_params=solution.params[best],
        history=solution.history[best, 0].tolist(),
        converged=bool(solution.converged[best, 0]),
    )
