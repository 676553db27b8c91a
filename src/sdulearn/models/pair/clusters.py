"""The most rigid model: each row takes the class of its nearest k-means centre.

It reads no answer, so it cannot learn people's mistakes, and needs none to find the classes.
"""

import torch
from sklearn.cluster import KMeans
from torch import Tensor

from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import KernelOperator
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.global_basis import GlobalModels
from sdulearn.models.pair.global_search import GlobalFit, pilot_C
from sdulearn.models.pair.likelihood import fit_answer_params
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_scores, reordered

# Enough to place one centre for each class.
_N_ROWS = 2000
# One start of k-means often splits a class and merges two others.
_N_STARTS = 10
# The median row's own class leads the next by this much in logits. Fitting that to the answers
# would take their mistakes for doubt.
_TYPICAL_LEAD = 4.0
# Keeps the weights finite where centres coincide.
_MIN_GAP = 1e-4
# Only the rates of wrong answers are fitted.
_STOPPING = Stopping(max_iter=20, tol=1e-3)


def fit_clusters(problem: PairProblem) -> GlobalFit:
    """A global kernel in which each class's score is the kernel to its own centre."""
    data = problem.data
    sample = problem.full_sample
    likelihood = sample.likelihood
    gamma = 1 / data.median_squared_distance
    operator = KernelOperator(data, sample.rows, _means(problem), gamma)
    identity = torch.eye(problem.n_classes, device=data.device)
    nearest, second = operator.matvec(identity).topk(2, dim=0).values
    typical_gap = (nearest - second).median().clamp_min(_MIN_GAP)
    weights = as_scores(identity * _TYPICAL_LEAD / typical_gap)

    scores = operator.matvec(weights).expand(sample.n_models, -1, -1)
    orders = likelihood.naming_orders(scores, sample.training)
    scores = reordered(scores, orders)
    weights = reordered(weights.expand(sample.n_models, -1, -1), orders).double()
    start = likelihood.initial_params(scores).repeat(sample.n_models, 1)
    answer_params, objectives = fit_answer_params(
        likelihood, scores, sample.training, start, _STOPPING
    )
    problem.on_fit()
    return CrossFit(
        sample=sample,
        models=GlobalModels(
            data=data,
            centres=operator.centres,
            gamma=gamma,
            weights=weights,
            biases=torch.zeros_like(weights[..., 0]),
            alpha=sample.alpha_for(pilot_C(problem)),
        ),
        scores=scores,
        answer_params=answer_params,
        history=[float(objectives[0]) / sample.n_members],
        converged=True,
    )


def _means(problem: PairProblem) -> Tensor:
    """(n_classes, n_features): the k-means centres of a sample of all the rows."""
    rows = problem.rng.permutation(problem.supervision.rows)[:_N_ROWS]
    seed = int(problem.rng.integers(2**31))
    k_means = KMeans(problem.n_classes, n_init=_N_STARTS, random_state=seed)
    centres = k_means.fit(problem.data[rows].cpu().numpy()).cluster_centers_
    return torch.from_numpy(centres).to(problem.data.device)
