"""Turn beliefs about the classes into questions of one form: is this row of that class?

The row is paired with one that is surely of the class. Most questions go where the doubt is
greatest. The others compare the classes themselves, since two that look unlike may still be one.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sdulearn.asking.committee import Answered
from sdulearn.asking.unasked import Pair
from sdulearn.core.arrays import Positions

Floats = NDArray[np.float64]

# Doubt is p(1 − p). However sure the committee is, a node has this much about its own class, in
# case two classes were merged, and this much about the next likeliest, in case one was split.
_DOUBT_OF_OWN_CLASS = 0.02
_DOUBT_OF_RIVAL = 0.01
# An answer about a cell also says this much about the cell's other classes.
_SPILLOVER = 0.5
# Within a cell, a node is drawn with a chance in proportion to its doubt to this power.
_DOUBT_POWER = 3
# Partners come from this surest share of a class. They vary, so each question also tests whether
# the class is one, and no single odd row can spoil many answers.
_SURE_SHARE = 0.25
# Each question that a node is in multiplies its chance of another by this.
_REUSE = 0.1
# Every two classes are compared this often, as one answer may be wrong.
_N_COMPARISONS = 2
# Until then, this share of the questions compares classes.
_COMPARING_SHARE = 1 / 3


class _NodeDrawer:
    """Draws nodes at random, and rather those that have been in few questions."""

    def __init__(self, beliefs: Floats, asked: Positions, rng: np.random.Generator) -> None:
        self._rng = rng
        self._n_uses = np.bincount(asked.ravel(), minlength=len(beliefs))
        sizes = np.bincount(beliefs.argmax(axis=1), minlength=beliefs.shape[1])
        # A class that has no members gets its likeliest node.
        self._sure_nodes = [
            np.argsort(-of_class)[: 1 + int(_SURE_SHARE * size)]
            for of_class, size in zip(beliefs.T, sizes, strict=True)
        ]

    def among(self, nodes: Positions, weights: Floats | float = 1.0) -> int:
        n_uses = self._n_uses[nodes]
        chances = weights * _REUSE ** (n_uses - n_uses.min()) + np.finfo(float).tiny
        node = int(self._rng.choice(nodes, p=chances / chances.sum()))
        self._n_uses[node] += 1
        return node

    def surely_of(self, of_class: int) -> int:
        return self.among(self._sure_nodes[of_class])


def proposals(
    beliefs: Floats,
    cells: Positions,
    answered: Answered,
    unsure: Positions,
    rng: np.random.Generator,
) -> Iterator[Pair]:
    """Pairs of nodes without end, the most useful first. Some may be repeats.

    `beliefs` is (n_nodes, n_classes), `cells` is (n_nodes,), and `unsure` (n_unsure, 2).
    """
    draw = _NodeDrawer(beliefs, np.concatenate([answered.pairs, unsure]), rng)
    doubtful = _doubtful_pairs(beliefs, cells, answered, draw)
    for first_class, second_class in _classes_to_compare(beliefs, answered):
        while rng.random() > _COMPARING_SHARE:
            yield next(doubtful)
        yield draw.surely_of(first_class), draw.surely_of(second_class)
    yield from doubtful


def _classes_to_compare(beliefs: Floats, answered: Answered) -> Iterator[Pair]:
    """Pairs of classes with too few answers between them: the fewest, then the closest, first."""
    n_classes = beliefs.shape[1]
    n_answers = np.zeros((n_classes, n_classes))
    np.add.at(n_answers, tuple(beliefs.argmax(axis=1)[answered.pairs].T), 1)
    n_answers += n_answers.T
    first, second = np.triu_indices(n_classes, k=1)
    overlaps = (beliefs.T @ beliefs)[first, second]
    for n_comparisons in range(_N_COMPARISONS):
        for index in np.argsort(-overlaps):
            if n_answers[first[index], second[index]] <= n_comparisons:
                yield first[index], second[index]


def _doubtful_pairs(
    beliefs: Floats, cells: Positions, answered: Answered, draw: _NodeDrawer
) -> Iterator[Pair]:
    """Each is about the cell and the class with the most doubt for each answer that they have."""
    doubts = _doubts(beliefs, answered)
    cell_doubts = np.zeros((cells.max() + 1, beliefs.shape[1]))
    np.add.at(cell_doubts, cells, doubts)
    # With the root of its size, a small cell is not passed over: it may be a rare class.
    cell_doubts /= np.sqrt(np.bincount(cells))[:, None]
    n_answers = _count_answers(beliefs, cells, answered)
    while True:
        known = n_answers + _SPILLOVER * n_answers.sum(axis=1, keepdims=True)
        cell, of_class = np.unravel_index((cell_doubts / (1 + known)).argmax(), known.shape)
        n_answers[cell, of_class] += 1
        members = np.flatnonzero(cells == cell)
        node = draw.among(members, weights=doubts[members, of_class] ** _DOUBT_POWER)
        yield node, draw.surely_of(int(of_class))


def _doubts(beliefs: Floats, answered: Answered) -> Floats:
    """(n_nodes, n_classes): how open it is whether each node is of each class.

    The share of the answers that the beliefs contradict is added everywhere. So where classes
    overlap, the questions spread out from the border, whose answers are then mere luck.
    """
    doubts = beliefs * (1 - beliefs)
    nodes = np.arange(len(beliefs))
    ranked = np.argsort(-beliefs, axis=1)
    own_classes, rivals = ranked[:, :2].T
    is_contradicted = np.equal(*own_classes[answered.pairs].T) != (answered.answers > 0)
    contradicted_share = is_contradicted.sum() / max(len(is_contradicted), 1)
    doubts[nodes, own_classes] += _DOUBT_OF_OWN_CLASS + contradicted_share
    doubts[nodes, rivals] += _DOUBT_OF_RIVAL + contradicted_share / (beliefs.shape[1] - 1)
    return doubts


def _count_answers(beliefs: Floats, cells: Positions, answered: Answered) -> Floats:
    """(n_cells, n_classes): the answers on a cell's nodes with partners of a class.

    A "no" rules out only one of a node's other classes, so it counts for that share.
    """
    n_classes = beliefs.shape[1]
    classes = beliefs.argmax(axis=1)
    first, second = answered.pairs.T
    counts = np.zeros((cells.max() + 1, n_classes))
    weights = np.where(answered.answers > 0, 1.0, 1 / (n_classes - 1))
    np.add.at(counts, (cells[first], classes[second]), weights)
    np.add.at(counts, (cells[second], classes[first]), weights)
    return counts
