"""The first scores of a fit. A likelihood of pairs cannot start from 0, which is a saddle of it.

Two classes start from the direction along which similar rows agree. With more classes, or with
pairs that were not drawn at random, there are local optima that gradients do not leave: one class
is split and two are merged, or a region has its classes swapped. Then the best of several wins.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import KernelOperator
from sdulearn.core.spectral import centred_nystrom_features, pair_direction
from sdulearn.models.pair.clusterings import cluster_rows, nearest_labelled_class
from sdulearn.models.pair.global_basis import GlobalBasis
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.scores import as_scores
from sdulearn.models.pair.solver import fit_likelihood

# The standard deviation of a spectral start: well away from 0, yet short of saturating a sigmoid.
_SPREAD = 1.5
# The logit of a row's own cluster leads by this much, for the same reason.
_LEAD = 4.0
# Keeps constant scores at 0 when they are standardised.
_MIN_SPREAD = 1e-20
# Enough to rank the optima. The fit that follows does the rest.
_STOPPING = Stopping(max_iter=25, tol=1e-2)


def has_local_optima(problem: PairProblem) -> bool:
    """Whether the start is the best of several, which is too dear to repeat for every kernel."""
    return not problem.is_supervised and (problem.n_classes > 2 or problem.needs_restarts)


def start_scores(
    problem: PairProblem, sample: Sample, operator: KernelOperator, C: float
) -> Tensor:
    """(n_models, n_scores, n_rows). Each model's come from its own pairs, so its fold is unseen."""
    likelihood = sample.likelihood
    if likelihood.pairs is None:
        return operator.centres.new_zeros(sample.n_models, likelihood.n_scores, len(sample.rows))
    pairs, answers = likelihood.pairs.pairs, likelihood.pairs.answers
    masks = sample.training[:, : len(answers)]
    features = centred_nystrom_features(operator)

    starts = []
    if problem.n_classes == 2:
        directions = [
            pair_direction(features, pairs[mask], answers[mask], ridge=1 / int(mask.sum()))
            for mask in masks
        ]
        scores = torch.stack(directions) @ features.T
        scores *= _SPREAD / (scores.std(dim=1, keepdim=True) + _MIN_SPREAD)
        if not has_local_optima(problem):
            return scores[:, None]
        starts.append(scores[:, None, None])

    clusters = cluster_rows(features, pairs, answers, masks, problem.n_classes, problem.rng)
    if (labels := likelihood.labels) is not None:
        known = labels.targets * sample.training[:, None, len(answers) :]
        by_labels = nearest_labelled_class(features, labels.rows, known, fallback=clusters[:, -1])
        clusters = torch.cat([clusters, by_labels[:, None]], dim=1)
    indicators = one_hot(clusters, problem.n_classes).mT.float()
    starts.append(as_scores((indicators - 1 / problem.n_classes) * _LEAD))
    basis = GlobalBasis(operator, [sample.alpha_for(C)], likelihood.curvature, problem.rng)
    return _best_optima(basis, sample, torch.cat(starts, dim=1))


def _best_optima(basis: GlobalBasis, sample: Sample, starts: Tensor) -> Tensor:
    """Fit from the (n_models, n_starts, n_scores, n_rows) scores, and keep each model's best."""
    likelihood = sample.likelihood
    shape = starts.shape[:2]
    masks = sample.training.repeat_interleave(shape[1], dim=0)
    solution = fit_likelihood(basis, likelihood, masks, starts.flatten(0, 1), _STOPPING)

    scores = solution.scores[0]
    best = solution.history[0, :, -1].view(shape).argmin(dim=1)
    return scores.unflatten(0, shape)[torch.arange(shape[0], device=best.device), best]
