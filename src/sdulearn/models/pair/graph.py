"""Let unlabeled rows teach: the same pair model, on the rows' coordinates in a neighbour graph.

That model knows only the graph's rows and has no certificate. So it is a teacher, which is
distilled into a kernel model of the features if it wins the contest.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sdulearn.core.neighbour_graph import neighbour_weights, spectral_coordinates
from sdulearn.core.nystrom import choose_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.global_search import C_of, GlobalFit, Grid, fit_kernel, fit_pilot
from sdulearn.models.pair.problem import PairProblem

# Among fewer rows, twenty neighbours are not near.
_MIN_NODES = 200
# The search for neighbours costs the square of the nodes. Beyond these, rows are sampled.
_MAX_NODES_OF_TWO_CLASSES = 20_000
_MAX_NODES = 60_000
# With two classes, two answers are worth a label, so fewer unlabeled rows for each paired one than
# this would add little. With more classes an answer says far less.
_MIN_UNLABELED_PER_ROW = 2
# Few pairs do best with few coordinates, which follow the largest clusters. More pairs can use
# finer ones, as far as the eigenvectors are affordable.
_MIN_COORDINATES = 30
_COORDINATES_PER_CLASS = 3
_PAIRS_PER_ADDED_COORDINATE = 200
_MAX_ADDED_COORDINATES = 50
# Classes are compact in the graph's coordinates, so few centres and a wide kernel will do.
_N_CENTRES = 300
_CENTRES_PER_CLASS = 8
_GAMMA = 0.5
_C_FACTORS = (0.25, 1.0, 4.0)


@dataclass(frozen=True)
class Graph:
    problem: PairProblem
    """In the graph's coordinates. Its unlabeled rows are the nodes."""
    weights: sparse.csr_array
    """(n_nodes, n_nodes): of the edges."""


def on_graph(problem: PairProblem, n_classes: int) -> Graph | None:
    """The same pairs, labels and folds on a graph's coordinates, or None where none is tried.

    It suits about `n_classes` classes. The nodes include every paired and labelled row.
    """
    supervision = problem.supervision
    needed = replace(supervision, unlabeled=problem.labels.rows).rows
    unlabeled = supervision.unlabeled[~np.isin(supervision.unlabeled, needed)]
    has_two_classes = n_classes == 2
    max_nodes = _MAX_NODES_OF_TWO_CLASSES if has_two_classes else _MAX_NODES
    adds_little = len(unlabeled) < _MIN_UNLABELED_PER_ROW * len(needed)
    if (
        problem.folds is None
        or problem.is_supervised
        # A given alpha is the penalty of the pairs' own likelihood, so it asks for that model.
        or problem.settings.alpha
        or problem.settings.local
        or not _MIN_NODES - len(unlabeled) <= len(needed) <= max_nodes
        or (has_two_classes and adds_little and not problem.are_neighbours)
    ):
        return None

    nodes = np.union1d(needed, problem.rng.permutation(unlabeled)[: max_nodes - len(needed)])
    added = min(problem.n_pairs // _PAIRS_PER_ADDED_COORDINATE, _MAX_ADDED_COORDINATES)
    n_coordinates = max(_MIN_COORDINATES, _COORDINATES_PER_CLASS * n_classes) + added
    weights = neighbour_weights(problem.data, nodes, problem.rng)
    coordinates = spectral_coordinates(weights, n_coordinates, problem.rng)

    # Sparse, so that the rows outside the graph take no memory.
    places = (np.ones(len(nodes), np.float32), (nodes, np.arange(len(nodes))))
    placement = sparse.csr_array(places, shape=(problem.data.X.shape[0], len(nodes)))
    X = placement @ sparse.csr_array(coordinates)
    in_coordinates = replace(
        problem,
        data=TrainingData(X, nodes, problem.data.device, problem.data.budget),
        supervision=replace(supervision, unlabeled=nodes),
        settings=replace(problem.settings, gamma=None, n_components=None),
        needs_restarts=True,
        relative_gamma=_GAMMA,
    )
    return Graph(in_coordinates, weights)


def fit_teacher(problem: PairProblem) -> GlobalFit:
    """The model of a `Graph`'s problem."""
    data = problem.data
    sample = problem.full_sample
    pilot = fit_pilot(problem)
    Cs = [C_of(pilot) * factor for factor in _C_FACTORS]
    grid = Grid(gamma=pilot.models.gamma, Cs=Cs)
    n_centres = max(_N_CENTRES, _CENTRES_PER_CLASS * problem.n_classes)
    centres = choose_centres(data, sample.rows, n_centres, problem.rng)
    return fit_kernel(problem, sample, data, centres, grid, pilot)
