"""Choose the size and the number of the trees on held-out pairs, and fit the final model.

Scores of 0 are a saddle of the likelihood, which no tree would leave. So the first trees follow a
kernel model, the pilot. It sees each feature's ranks, so that it minds scales and skew no more than
the trees do.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse

from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Matrix, Positions
from sdulearn.models.pair.boosting import Boosting, Forests, Pilot, TreeSample
from sdulearn.models.pair.class_count import count_classes
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.global_search import fit_pilot, fit_rough_kernel
from sdulearn.models.pair.local_search import fit_local
from sdulearn.models.pair.problem import ENOUGH_HELD_OUT_PAIRS, PairProblem

TreeFit = CrossFit[Forests]

# Tried in this order, until one does worse than the last.
_LEAF_COUNTS = (4, 12, 36)
# Beyond the searched pairs, leaves grow as this power of their number. Larger trees than the
# largest cost more than the rounds that they save.
_LEAF_GROWTH = 1.15
_MAX_LEAVES = 1023
# A fold's model that saw this share of the pairs is kept, since a refit would gain little.
_MIN_SHARE_TO_KEEP = 0.95
# The rule of thumb for when no pair can be held out.
_N_UNCHECKED_ROUNDS = 100

# These rounds follow a rough pilot most of the way, and leave the rest to the pairs.
_N_PILOT_ROUNDS = 10
# Large trees soon fit each pair, and then keep both of its rows in the wrong class if they began
# there. So from this many pairs on they follow local kernels, which leave half as many rows wrong.
_MIN_LOCAL_PILOT_PAIRS = 50_000
_N_LOCAL_PILOT_ROUNDS = 60
# These bound that pilot's cost. Kernels read every row as a dense one.
_MAX_LOCAL_PILOT_PAIRS = 100_000
_MAX_LOCAL_PILOT_FEATURES = 500

# Boosting stops when this many stages, and this share of all, have together gained less than this
# share of a constant answer's Brier score. Late gains are slow, and hide in noise.
_MIN_PATIENCE = 3
_PATIENCE_SHARE = 1 / 3
_MIN_GAIN = 0.015


@dataclass(frozen=True)
class TreeContest:
    problem: PairProblem
    """With the folds that `fit` used."""
    losses: dict[int, float]
    """The held-out loss of each number of leaves that was tried."""
    fit: TreeFit


@dataclass(frozen=True)
class TreeLearner:
    """Fits a problem with any number of classes. Kernels on the features' ranks count them."""

    problem: PairProblem
    n_leaves: int | None
    learning_rate: float

    def fit(self, n_classes: int) -> TreeContest:
        return _fit_trees(self.problem.with_classes(n_classes), self.n_leaves, self.learning_rate)

    def count(self, allowed: range) -> int:
        return count_classes([self.kernel_view()], allowed)

    def kernel_view(self) -> PairProblem:
        return _on_ranks(_first_pairs(self.problem, self.problem.n_search_pairs))


def _fit_trees(problem: PairProblem, n_leaves: int | None, learning_rate: float) -> TreeContest:
    """Boost on all the pairs. Without `n_leaves`, that is chosen on a sample of them."""
    small = _first_pairs(problem, problem.n_search_pairs)
    pilot = None if problem.is_supervised else Pilot(fit_pilot(_on_ranks(small)), _N_PILOT_ROUNDS)
    problem = _with_few_held_out(problem)
    binned = TreeSample.of(problem, _best_pilot(problem, pilot), learning_rate)
    if problem.folds is None:
        n_leaves = n_leaves or _LEAF_COUNTS[0]
        n_rounds = min(_N_UNCHECKED_ROUNDS, problem.settings.max_iter)
        return TreeContest(problem, {n_leaves: np.nan}, _fit_all(binned, n_leaves, n_rounds))

    growth = problem.n_pairs / small.n_pairs
    if n_leaves is None and growth > 1:
        searched = _search_leaves(small, TreeSample.of(small, pilot, learning_rate))
        n_leaves = min(round(_best(searched).models.n_leaves * growth**_LEAF_GROWTH), _MAX_LEAVES)
    tried = _search_leaves(problem, binned, (n_leaves,) if n_leaves else _LEAF_COUNTS)
    losses = {fit.models.n_leaves: fit.loss for fit in tried}
    return TreeContest(problem, losses, _with_full_model(binned, _best(tried)))


def _first_pairs(problem: PairProblem, n_pairs: int) -> PairProblem:
    """The problem of the first pairs by rank, in the same folds."""
    keep = problem.ranks < n_pairs
    return replace(problem, supervision=problem.supervision.select(keep), ranks=problem.ranks[keep])


def _on_ranks(problem: PairProblem) -> PairProblem:
    """The same problem, with the features of its paired and labelled rows as ranks."""
    rows = replace(problem.supervision, unlabeled=problem.labels.rows).rows
    data = problem.data
    return replace(problem, data=TrainingData(column_ranks(data.X, rows), rows, data.device))


def column_ranks(X: Matrix, rows: Positions) -> Matrix:
    """A sparse matrix like `X`, with each value of `rows` as its rank in its column among them.

    Ranks are shares of the rows, and ties get their mean. Each column is shifted so that zeros
    stay zeros, which no distance notices. The other rows are empty.
    """
    cells = sparse.csc_array(X[rows], dtype=np.float64)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    for values in np.split(cells.data, cells.indptr[1:-1]):
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        among_nonzero = (counts.cumsum() - counts / 2)[places] - np.sum(values < 0)
        n_zeros = len(rows) - len(values)
        values[:] = (among_nonzero + np.sign(values) * n_zeros / 2) / len(rows)
    return sparse.csc_array((cells.data, rows[cells.indices], cells.indptr), X.shape).tocsr()


def _best_pilot(problem: PairProblem, rough: Pilot | None) -> Pilot | None:
    is_large = problem.n_pairs >= _MIN_LOCAL_PILOT_PAIRS
    if rough is None or not is_large or problem.data.n_features > _MAX_LOCAL_PILOT_FEATURES:
        return rough
    ranked = _on_ranks(_first_pairs(problem, _MAX_LOCAL_PILOT_PAIRS))
    return Pilot(fit_local(ranked, fit_rough_kernel(ranked)), _N_LOCAL_PILOT_ROUNDS)


def _with_few_held_out(problem: PairProblem) -> PairProblem:
    """If the first fold holds more pairs than are needed, move the others out of it."""
    folds = problem.folds
    if folds is None:
        return problem
    pairs = problem.supervision.drawn_at_random().pairs
    held_out = problem.rng.permutation(pairs[(folds.fold_of_row[pairs] == 0).all(axis=1)])
    kept, spare = np.split(held_out, [ENOUGH_HELD_OUT_PAIRS])
    fold_of_row = folds.fold_of_row.copy()
    fold_of_row[np.setdiff1d(spare, kept)] = 1
    return replace(problem, folds=replace(folds, fold_of_row=fold_of_row))


def _search_leaves(
    problem: PairProblem, binned: TreeSample, leaf_counts: tuple[int, ...] = _LEAF_COUNTS
) -> list[TreeFit]:
    """Try ever larger trees, for as long as held-out pairs gain by it."""
    tried: list[TreeFit] = []
    for n_leaves in leaf_counts:
        tried.append(_cross_validate(problem, binned, n_leaves))
        if _best(tried) is not tried[-1]:
            break
    return tried


def _best(fits: list[TreeFit]) -> TreeFit:
    return min(fits, key=lambda fit: fit.loss)


def _cross_validate(problem: PairProblem, binned: TreeSample, n_leaves: int) -> TreeFit:
    """Boost the folds' models until their loss stops falling. The first stands in for model 0."""
    sample = binned.sample
    boosting = Boosting(binned, slice(1, None), n_leaves)
    min_gain = _MIN_GAIN * float(np.var(problem.supervision.is_similar))
    history: list[float] = []
    for stage in boosting.stages(problem.settings.max_iter):
        problem.on_fit()
        losses = sample.likelihood.brier_scores(stage.scores, stage.answer_params)
        history.append(float(losses[sample.held_out].mean()))
        if history[-1] == min(history):
            best = stage
        if _has_stalled(history, min_gain):
            break

    models = [0, *range(len(best.scores))]
    forests = boosting.forests(best)
    return CrossFit(
        sample=sample,
        models=replace(forests, forests=[forests.forests[model] for model in models]),
        scores=best.scores[models],
        answer_params=best.answer_params[models],
        history=history,
        converged=best.n_rounds < problem.settings.max_iter,
    )


def _has_stalled(history: list[float], min_gain: float) -> bool:
    earlier = history[: -max(_MIN_PATIENCE, int(_PATIENCE_SHARE * len(history)))]
    if not earlier:
        return False
    return min(earlier) - min(history) <= min_gain


def _with_full_model(binned: TreeSample, validated: TreeFit) -> TreeFit:
    """Refit model 0 on all the pairs, unless the first fold's saw nearly all of them."""
    if binned.sample.training[1].float().mean() >= _MIN_SHARE_TO_KEEP:
        return validated
    models = validated.models
    full = _fit_all(binned, models.n_leaves, models.n_rounds)
    return replace(
        validated,
        models=replace(models, forests=[*full.models.forests, *models.forests[1:]]),
        scores=torch.cat([full.scores, validated.scores[1:]]),
        answer_params=torch.cat([full.answer_params, validated.answer_params[1:]]),
    )


def _fit_all(binned: TreeSample, n_leaves: int, n_rounds: int) -> TreeFit:
    """Model 0 alone."""
    boosting = Boosting(binned, slice(1), n_leaves)
    (last,) = deque(boosting.stages(n_rounds), maxlen=1)
    return CrossFit(
        sample=binned.sample,
        models=boosting.forests(last),
        scores=last.scores,
        answer_params=last.answer_params,
        history=[],
        converged=True,
    )
