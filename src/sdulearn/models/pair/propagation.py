"""Let the answers correct the neighbour graph, by belief propagation.

A few dozen smooth coordinates cannot follow single rows, however many answers there are. So the
graph's model is only a start. Each row then hears from its partners in the pairs, and from its
neighbours, along edges that weaken where their two ends seem to differ.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from sdulearn.core.types import Positions
from sdulearn.models.pair.calibration import calibrated
from sdulearn.models.pair.cross_fit import ALL, CrossFit
from sdulearn.models.pair.graph import Graph
from sdulearn.models.pair.scores import as_logits, as_scores, class_probabilities, matching_order

_N_ROUNDS = 4
# In each, a row keeps this share of its first belief.
_OWN_SHARE = 0.3
# An edge between rows that surely differ keeps this share of its weight.
_MIN_AGREEMENT = 0.02
# So that answers can overrule any belief.
_MIN_BELIEF = 1e-3


@dataclass(frozen=True)
class NodeModels:
    """They know only the nodes."""

    nodes: Positions
    node_scores: Tensor
    """(n_models, n_scores, n_nodes)."""

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        return self.node_scores[models][..., np.searchsorted(self.nodes, rows)]

    def scaled(self, factor: float) -> "NodeModels":
        return replace(self, node_scores=self.node_scores * factor)


def corrected(graph: Graph, teacher: CrossFit[Any], kernel: CrossFit[Any]) -> CrossFit[Any]:
    """The best on held-out pairs of the graph's `teacher`, and of propagation from two starts.

    One is the teacher. The other is its mean with the `kernel`, whose mistakes are other ones.
    """
    nodes = graph.problem.supervision.unlabeled
    logits = as_logits(teacher.scores_at(nodes))
    of_kernel = torch.stack(
        [
            own[matching_order(own.softmax(dim=0), reference.softmax(dim=0))]
            for own, reference in zip(as_logits(kernel.scores_at(nodes)), logits, strict=True)
        ]
    )
    starts = (logits, (logits + of_kernel) / 2)
    fits = [_propagated(graph, teacher, start.softmax(dim=-2)) for start in starts]
    return min(teacher, *map(calibrated, fits), key=lambda fit: fit.loss)


def _propagated(graph: Graph, teacher: CrossFit[Any], starts: Tensor) -> CrossFit[Any]:
    """From (n_models, n_classes, n_nodes) beliefs. Each model hears only its own answers."""
    nodes, sample = graph.problem.supervision.unlabeled, teacher.sample
    pairs = sample.likelihood.pairs
    assert pairs is not None
    places = np.searchsorted(nodes, sample.rows)
    edges = sparse.coo_array(graph.weights)

    def scores_of(start: Tensor, params: Tensor, mask: Tensor) -> Tensor:
        scores = as_scores((start + _MIN_BELIEF).log())
        for _ in range(_N_ROUNDS):
            beliefs = class_probabilities(scores)
            beliefs[:, places] = pairs.posterior(scores[:, places], params, mask)
            heard = _OWN_SHARE * start + (1 - _OWN_SHARE) * _from_neighbours(edges, beliefs)
            scores = as_scores((heard + _MIN_BELIEF).log())
        return scores

    masks = sample.training[:, : len(pairs.answers)]
    scores = torch.stack(list(map(scores_of, starts, teacher.answer_params, masks)))
    return replace(teacher, models=NodeModels(nodes, scores), scores=scores[..., places])


def _from_neighbours(edges: sparse.coo_array, beliefs: Tensor) -> Tensor:
    """Each node's mean of its neighbours' beliefs, weighted by their agreement with its own."""
    by_node = beliefs.T.contiguous().cpu().numpy()
    classes = by_node.argmax(axis=1)
    agreements = by_node[edges.row, classes[edges.col]] + _MIN_AGREEMENT
    weights = sparse.csr_array((edges.data * agreements, edges.coords), edges.shape)
    return torch.from_numpy(normalize(weights, "l1") @ by_node).T.to(beliefs)
