"""Fit a model to the members of groups, or to known labels, by their beliefs on the row map."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.folds import folds_of_random_pairs
from sdulearn.core.labels import Labels
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Float32s, Matrix, Positions
from sdulearn.models.pair.cross_fit import ALL, CrossFit
from sdulearn.models.pair.groups.beliefs import propagate, regress
from sdulearn.models.pair.groups.grouping import MAX_PAIRS, Answered, Grouping, find_groups
from sdulearn.models.pair.groups.row_map import RowMap, map_rows
from sdulearn.models.pair.likelihood import fit_answer_params
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_scores

# Questions about groups compare rows with a few members, each of which is then in this many pairs.
_MIN_USES_OF_ANCHOR = 3
# Random pairs use all rows alike: the variance of their numbers of uses is about the mean.
_MIN_DISPERSION = 2.0
# A label outweighs a few wrong answers.
_VOTES_OF_LABEL = 4.0
# Keeps the logarithms of beliefs finite.
_MIN_BELIEF = 1e-5
# Only the rates of wrong answers are fitted.
_STOPPING = Stopping(max_iter=20, tol=1e-3)


@dataclass(frozen=True, kw_only=True)
class MapModels:
    """They know only the map's nodes, and give any other row its nearest node's scores."""

    X: Matrix
    row_map: RowMap
    node_scores: Tensor
    """(n_models, n_scores, n_nodes)."""

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        return self.node_scores[models][..., self.row_map.nodes_of(self.X, rows)]

    def scaled(self, factor: float) -> "MapModels":
        return replace(self, node_scores=self.node_scores * factor)


def map_of(X: Matrix, supervision: Supervision, labels: Labels) -> RowMap:
    return map_rows(X, supervision.including(labels.rows).rows)


def groups_of(
    X: Matrix, supervision: Supervision, labels: Labels, allowed: range
) -> Grouping | None:
    """The groups of the answers and the labels, if the questions were about groups."""
    if not _asks_about_members(supervision):
        return None
    row_map = map_of(X, supervision, labels)
    answered = _with_labels(X, supervision, labels, row_map)
    grouping = find_groups(row_map, answered, allowed)
    if grouping.is_stray.any() and np.sum(~grouping.is_stray) >= allowed[0]:
        grouping = grouping.without(grouping.is_stray)

    n_others = np.sum(grouping.votes_between < 0, axis=1)
    is_distinct = n_others >= min(2, grouping.n_groups - 1)
    are_classes = 2 * grouping.sizes[is_distinct].sum() > grouping.sizes.sum()
    n_named = len(np.unique(grouping.groups[answered.is_labelled]))
    has_names = n_named == len(np.unique(labels.codes))
    return grouping if are_classes and has_names and grouping.n_groups in allowed else None


def members_problem(problem: PairProblem, grouping: Grouping) -> tuple[PairProblem, Positions]:
    """The supervised problem of the members, and the group that each of its classes is.

    Each member is paired with itself, so that samples and folds count it as they do a pair.
    """
    problem = problem.with_classes(grouping.n_groups)
    labels, answered, row_map = problem.labels, grouping.answered, grouping.row_map
    labelled = np.searchsorted(answered.nodes, row_map.nodes_of(problem.data.X, labels.rows))
    order = np.full(grouping.n_groups, -1)
    order[labels.codes] = grouping.groups[labelled]
    order[order < 0] = np.setdiff1d(np.arange(grouping.n_groups), order)

    is_sure = grouping.is_member & (grouping.posteriors.argmax(axis=1) == grouping.groups)
    rows = row_map.rows[answered.nodes[is_sure]]
    members = replace(
        problem,
        supervision=Supervision(
            np.column_stack([rows, rows]), np.empty((0, 2), np.int64), rows[:0]
        ),
        labels=Labels(labels.classes, rows, order.argsort()[grouping.groups[is_sure]]),
        folds=folds_of_random_pairs(problem.supervision, problem.data.X.shape[0], problem.rng),
        ranks=problem.rng.permutation(len(rows)),
        is_supervised=True,
        are_neighbours=False,
    )
    return members, order


def fit_on_map(
    problem: PairProblem, row_map: RowMap, beliefs: Float32s | None = None
) -> CrossFit[MapModels]:
    """The model of the problem's labels alone. Model 0 has the `beliefs`, if any are given."""
    sample, labels = problem.full_sample, problem.labels
    nodes = row_map.nodes_of(problem.data.X, labels.rows)
    is_seen = np.vstack(
        [np.ones(len(nodes), bool), ~problem.in_folds(labels.rows, sample.n_models - 1)]
    )

    def beliefs_from(seen: np.ndarray) -> Float32s:
        known = np.eye(problem.n_classes, dtype=np.float32)[labels.codes[seen]]
        regression = regress(row_map, nodes[seen], labels.codes[seen], problem.n_classes)
        return propagate(row_map, regression, nodes[seen], known)

    first = beliefs_from(is_seen[0]) if beliefs is None else beliefs
    logits = torch.from_numpy(np.stack([first, *map(beliefs_from, is_seen[1:])]))
    logits = logits.add_(_MIN_BELIEF).log_().mT.to(problem.data.device)
    models = MapModels(X=problem.data.X, row_map=row_map, node_scores=as_scores(logits))
    scores = models.scores(sample.rows)
    answer_params = sample.likelihood.initial_params(scores).repeat(sample.n_models, 1)
    if sample.likelihood.pairs is not None:
        answer_params, _ = fit_answer_params(
            sample.likelihood, scores, sample.training, answer_params, _STOPPING
        )
    problem.on_fit()
    return CrossFit(
        sample=sample,
        models=models,
        scores=scores,
        answer_params=answer_params,
        history=[],
        converged=True,
    )


def _asks_about_members(supervision: Supervision) -> bool:
    """Whether most pairs were chosen, and most that got a "no" have a row that is in many."""
    n_uses = np.bincount(supervision.pairs.ravel(), minlength=supervision.rows[-1] + 1)
    if supervision.is_chosen is None:
        uses = n_uses[supervision.rows]
        are_chosen = uses.var() > _MIN_DISPERSION * uses.mean()
        refused = supervision.dissimilar
    else:
        are_chosen = supervision.is_chosen.mean() >= 0.5
        refused = supervision.pairs[supervision.is_chosen & ~supervision.is_similar]
    has_anchor = n_uses[refused].max(axis=1, initial=0) >= _MIN_USES_OF_ANCHOR
    is_few = len(supervision.pairs) <= MAX_PAIRS
    return bool(is_few and are_chosen and 2 * has_anchor.sum() > len(refused))


def _with_labels(X: Matrix, supervision: Supervision, labels: Labels, row_map: RowMap) -> Answered:
    """The answers, after pairs that say what the labels do."""
    _, firsts, classes = np.unique(labels.codes, return_index=True, return_inverse=True)
    alike = np.column_stack([labels.rows, labels.rows[firsts][classes]])
    unlike = labels.rows[firsts][np.column_stack(np.triu_indices(len(firsts), k=1))]
    pairs = np.concatenate([alike, unlike, supervision.pairs])
    of_labels = np.repeat([_VOTES_OF_LABEL, -_VOTES_OF_LABEL], [len(alike), len(unlike)])
    votes = np.concatenate([of_labels, supervision.answers])
    return Answered.of(row_map.nodes_of(X, pairs), votes, row_map.nodes_of(X, labels.rows))
