"""What a few members say about every node's class: ridge regression, then label propagation."""

from itertools import product

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from sdulearn.core.types import Float32s, Positions
from sdulearn.models.pair.groups.row_map import RowMap

# Left-out members choose among these. The first ridge suits clusters, and the last overlap.
_RIDGES = (0.15, 1.0, 6.0)
_SHARPNESSES = (3.0, 5.0, 8.0, 12.0, 18.0, 27.0)
# A Gaussian prior on the logarithm of the sharpness, and a cost for each e-fold of the ridge.
_USUAL_SHARPNESS = 12.0
_SHARPNESS_SD = 0.5
_COST_OF_RIDGE = 2.0
# The constant coordinate, which lets the classes differ in size.
_INTERCEPT = 0.3
# A row is of any class with this chance, wherever it lies.
STRAY_SHARE = 0.03
# In each round of propagation, a node keeps this share of the regression's belief.
_OWN_SHARE = 0.3
_N_ROUNDS = 4


def regress(row_map: RowMap, members: Positions, classes: Positions, n_classes: int) -> Float32s:
    """The softmax of a ridge regression on the `members`, tuned by leave-one-out.

    It is (n_nodes, n_classes). A member's own row comes from the others, if its class has any.
    """
    points = np.column_stack(
        [row_map.points[members], np.full(len(members), _INTERCEPT, np.float32)]
    )
    targets = np.eye(n_classes, dtype=np.float32)[classes]
    eigenvalues, axes = np.linalg.eigh(points.T @ points)
    rotated = points @ axes
    moments = rotated.T @ targets
    has_peers = np.bincount(classes)[classes] > 1

    def left_out_scores(ridge: float) -> Float32s:
        shrunk = rotated / (eigenvalues + ridge)
        leverages = (shrunk * rotated).sum(axis=1, keepdims=True)
        return ((shrunk @ moments - leverages * targets) / (1 - leverages))[has_peers]

    scores = {ridge: left_out_scores(ridge) for ridge in _RIDGES}

    def cost(setting: tuple[float, float]) -> float:
        ridge, sharpness = setting
        own = softmax(sharpness * scores[ridge], axis=1)[targets[has_peers] > 0]
        loss = -np.log(with_strays(own, n_classes)).sum()
        unusual = (np.log(sharpness / _USUAL_SHARPNESS) / _SHARPNESS_SD) ** 2 / 2
        return float(loss + unusual + _COST_OF_RIDGE * np.log(ridge))

    ridge, sharpness = min(product(_RIDGES, _SHARPNESSES), key=cost)
    weights = axes @ (moments / (eigenvalues + ridge)[:, None])
    all_scores = row_map.points @ weights[:-1] + _INTERCEPT * weights[-1]
    all_scores[members[has_peers]] = scores[ridge]
    return softmax(sharpness * all_scores, axis=1)


def self_train(row_map: RowMap, beliefs: Float32s, nodes: Positions, *, n_members: int) -> Float32s:
    """The regression again, on every node's sharpened `beliefs`.

    The `nodes` that were asked about count fully, and all the rest together as much as the members.
    """
    points = row_map.points
    weights = np.full(len(points), n_members / len(points), np.float32)
    weights[nodes] = 1
    targets = normalize(beliefs**2, "l1")
    targets[nodes] = beliefs[nodes]
    weighted = points.T * weights
    gram = weighted @ points + _RIDGES[0] * np.eye(len(weighted), dtype=np.float32)
    return softmax(_USUAL_SHARPNESS * points @ np.linalg.solve(gram, weighted @ targets), axis=1)


def with_strays(beliefs: Float32s, n_classes: int) -> Float32s:
    return (1 - STRAY_SHARE) * beliefs + STRAY_SHARE / n_classes


def propagate(row_map: RowMap, beliefs: Float32s, nodes: Positions, known: Float32s) -> Float32s:
    """Average (n_nodes, n_classes) `beliefs` over neighbours. `nodes` keep their `known` ones."""
    start = beliefs.copy()
    start[nodes] = known
    spread = start
    for _ in range(_N_ROUNDS):
        spread = _OWN_SHARE * start + (1 - _OWN_SHARE) * (row_map.graph @ spread)
        spread[nodes] = known
    return spread
