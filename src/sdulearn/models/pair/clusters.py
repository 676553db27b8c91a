"""The most rigid model: each row takes the class of its nearest k-means centre.

It reads no answer, so it cannot learn people's mistakes, and needs none to find the classes.
"""

import warnings

import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn.functional import one_hot

from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import means_around
from sdulearn.expansions.prototypes import nearest_prototype
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.likelihood import fit_answer_params
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.prototypes import PrototypeModels
from sdulearn.models.pair.scores import as_logits, reordered

# Enough to place one centre for each class.
_N_ROWS = 2000
# Clusters are found on this many principal components, which keeps wide rows cheap.
_N_COMPONENTS = 50
# One start of k-means often splits a class and merges two others.
_N_STARTS = 10
# The median row's own class leads the next by this much in logits. Fitting that to the answers
# would take their mistakes for doubt.
_TYPICAL_LEAD = 4.0
# As a share of the median squared distance. It keeps the logits finite where centres coincide.
_MIN_GAP = 1e-4
# Only the rates of wrong answers are fitted.
_STOPPING = Stopping(max_iter=20, tol=1e-3)


class RowClusters:
    """k-means on a sample of all the rows, for any number of classes."""

    def __init__(self, problem: PairProblem) -> None:
        self._data = problem.data
        self._rows = problem.rng.permutation(problem.supervision.rows)[:_N_ROWS]
        self._points = problem.data[self._rows]
        self._centres: dict[int, Tensor] = {}
        self._seed = int(problem.rng.integers(2**31))
        pca = PCA(min(_N_COMPONENTS, *self._points.shape), random_state=self._seed)
        self._components = pca.fit_transform(self._points.cpu().numpy())

    def centres(self, count: int) -> Tensor:
        """(count, n_features), each the mean of several rows."""
        if count not in self._centres:
            self._centres[count] = means_around(self._data, self._rows, self._k_means(count))
        return self._centres[count]

    def _k_means(self, count: int) -> Tensor:
        k_means = KMeans(count, n_init=_N_STARTS, random_state=self._seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = torch.from_numpy(k_means.fit_predict(self._components))
        members = one_hot(clusters.long(), count).T.to(self._points)
        return members @ self._points / members.sum(dim=1, keepdim=True).clamp_min(1)


def fit_clusters(
    problem: PairProblem, sample: Sample, clusters: RowClusters
) -> CrossFit[PrototypeModels]:
    """One prototype for each class."""
    data = problem.data
    likelihood = sample.likelihood
    centres = clusters.centres(problem.n_classes)
    classes = torch.arange(problem.n_classes, device=data.device)
    function = nearest_prototype(centres, classes, data.origin, centres)
    scores = PrototypeModels(data, [function]).scores(sample.rows)
    nearest, second = as_logits(scores[0]).topk(2, dim=0).values
    typical_gap = max(float((nearest - second).median()), _MIN_GAP * data.median_squared_distance)
    factor = _TYPICAL_LEAD / typical_gap

    scores = (scores * factor).expand(sample.n_models, -1, -1)
    orders = likelihood.naming_orders(scores, sample.training)
    scores = reordered(scores, orders)
    start = likelihood.initial_params(scores).repeat(sample.n_models, 1)
    answer_params, objectives = fit_answer_params(
        likelihood, scores, sample.training, start, _STOPPING
    )
    problem.on_fit()
    return CrossFit(
        sample=sample,
        models=PrototypeModels(data, [function.reordered(o) for o in orders]).scaled(factor),
        scores=scores,
        answer_params=answer_params,
        history=[float(objectives[0]) / sample.n_members],
        converged=True,
    )
