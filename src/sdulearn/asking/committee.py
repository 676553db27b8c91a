"""What the answers so far say about each row's class, by a committee of light models.

Each member cuts the map into cells of its own, merges those into classes by their closeness and
by the answers between them, and then moves the borders by the pairs' likelihood. So the members
differ wherever the answers leave room, and their mean is unsure there.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from sdulearn.asking.row_map import RowMap
from sdulearn.core.arrays import Positions, evenly_spaced
from sdulearn.core.lbfgs import Stopping, lbfgs
from sdulearn.models.pair.clusterings import merge_clusters
from sdulearn.models.pair.likelihood import PairTerms
from sdulearn.models.pair.scores import matching_order

Floats = NDArray[np.float64]

# Each member's number of cells for each class.
_CELLS_PER_CLASS = (2, 2, 3, 3, 3, 4, 4, 4, 5, 6)
# Merging costs the cube of the number of cells.
_MAX_CELLS = 200
# The others are stuck in optima that the answers have ruled out.
_N_KEPT_MEMBERS = 5
# In a merge of cells, an answer weighs as much as this share of the map's variance.
_ANSWER_WEIGHT = 0.02
# The merges and the first weights see this many nodes, beside those that were asked about.
_N_SAMPLED_NODES = 1500
# The logit of a node's own class starts this far ahead.
_START_LEAD = 6.0
# For each node. It only keeps the regression well posed.
_START_RIDGE = 1e-3
# The precision of the Gaussian prior that holds a member's weights near their start.
_PENALTY = 0.1
# No offset, and 4% of either answer wrong: one surprise moves a border, and does not tear it.
_ANSWER_PARAMS = (0.0, -2.5, -2.5)
# The members only need to be ranked, and to show where the borders run.
_STOPPING = Stopping(max_iter=30, tol=1e-2)

# The classes are counted on clusterings of these sizes, so 30 or so can be found.
_COUNTING_CELLS = (30, 40, 50)
# A class must explain more than this many answers, since a wrong one would make a class too.
_COUNTING_SLACK = 1
# Classes beyond those that the answers show. They split off what may be a class not yet met.
_N_SPARE_CLASSES = 2


@dataclass(frozen=True)
class Answered:
    """The answers so far, as nodes of a map."""

    pairs: Positions
    """(n_pairs, 2)."""
    answers: Floats
    """(n_pairs,): +1 for a similar pair and −1 for a dissimilar one."""


def class_beliefs(
    row_map: RowMap, answered: Answered, n_classes: int, rng: np.random.Generator
) -> Floats:
    """(n_nodes, n_classes): the mean probabilities of the members that fit the answers best."""
    nodes, in_sample = _sample(row_map, answered)
    points = row_map.points[nodes].double().numpy()
    cell_counts = [min(factor * n_classes, _MAX_CELLS) for factor in _CELLS_PER_CLASS]
    starts = [
        _merged(row_map.cells(n_cells, rng)[nodes], points, in_sample, n_classes)
        for n_cells in cell_counts
    ]
    weights = _weights_of(row_map.features[nodes], np.array(starts), n_classes)
    if len(answered.pairs):
        weights = _fit(weights, row_map.features, answered)[:_N_KEPT_MEMBERS]
    members = (weights @ row_map.features.T).softmax(dim=1)
    aligned = [member[matching_order(member, members[0])] for member in members]
    return torch.stack(aligned).mean(dim=0).T.double().numpy()


def classes_to_look_for(row_map: RowMap, answered: Answered, rng: np.random.Generator) -> int:
    """A few more classes than it takes to explain the answers."""
    nodes, in_sample = _sample(row_map, answered)
    points = row_map.points[nodes].double().numpy()
    counts = [
        _fewest_classes(row_map.cells(n_cells, rng)[nodes], points, in_sample)
        for n_cells in _COUNTING_CELLS
    ]
    return int(np.median(counts)) + _N_SPARE_CLASSES


def _fewest_classes(clusters: Positions, points: Floats, answered: Answered) -> int:
    """How far the clusters can be merged before they explain clearly fewer of the answers."""
    n_explained = {}
    for count in range(max(len(np.unique(clusters)), 2), 1, -1):
        clusters = _merged(clusters, points, answered, count)
        n_explained[count] = answered.answers @ np.equal(*clusters[answered.pairs].T)
    enough = max(n_explained.values()) - _COUNTING_SLACK
    return min(count for count, explained in n_explained.items() if explained >= enough)


def _sample(row_map: RowMap, answered: Answered) -> tuple[Positions, Answered]:
    """Some nodes with all the paired ones, and the answers as indices into those."""
    sample = evenly_spaced(np.arange(len(row_map.rows)), _N_SAMPLED_NODES)
    nodes = np.union1d(sample, answered.pairs)
    return nodes, Answered(np.searchsorted(nodes, answered.pairs), answered.answers)


def _merged(clusters: Positions, points: Floats, answered: Answered, count: int) -> Positions:
    """The clusters of `points`, merged down to `count` by closeness and by the answers."""
    votes = np.zeros((clusters.max() + 1,) * 2)
    np.add.at(votes, tuple(clusters[answered.pairs].T), answered.answers)
    return merge_clusters(clusters, points, _ANSWER_WEIGHT * (votes + votes.T), count)


def _weights_of(features: Tensor, classes: Positions, n_classes: int) -> Tensor:
    """(n_members, n_classes, n_features): a ridge regression on each member's classes."""
    targets = _START_LEAD * (one_hot(torch.from_numpy(classes), n_classes) - 1 / n_classes)
    features = features.double()
    gram = features.T @ features
    gram.diagonal().add_(_START_RIDGE * len(features))
    return torch.linalg.solve(gram, features.T @ targets.double()).mT.float()


def _fit(start: Tensor, features: Tensor, answered: Answered) -> Tensor:
    """Each member's most probable weights, the member with the lowest objective first."""
    nodes, pairs = np.unique(answered.pairs, return_inverse=True)
    likelihood = PairTerms(
        pairs=torch.from_numpy(pairs.reshape(-1, 2)),
        answers=torch.from_numpy(answered.answers).float(),
        n_classes=start.shape[1],
    )
    objective = partial(_objective, start=start, features=features[nodes], likelihood=likelihood)
    minimum = lbfgs(objective, torch.zeros_like(start).flatten(1), torch.clone, _STOPPING)
    weights = start + minimum.point.view_as(start)
    return weights[minimum.history[:, -1].argsort()]


def _objective(
    moves: Tensor, *, start: Tensor, features: Tensor, likelihood: PairTerms
) -> tuple[Tensor, Tensor]:
    """Each member's negative log-posterior and its gradient, with its weights moved by `moves`."""
    scores = (start + moves.view_as(start)) @ features.T
    params = torch.tensor(_ANSWER_PARAMS).expand(len(moves), -1)
    loss = likelihood.loss(scores, params, torch.ones(len(moves), len(likelihood.pairs)))
    values = loss.value + _PENALTY / 2 * moves.square().sum(dim=1)
    return values, (loss.grad_scores @ features).flatten(1) + _PENALTY * moves
