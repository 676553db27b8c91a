"""The contest of the kernel models: fit the candidates, and keep the simplest that is unbeaten."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sdulearn.core.types import Positions
from sdulearn.models.pair.class_count import count_classes, fit_counted, guess_n_classes
from sdulearn.models.pair.clusters import RowClusters, fit_clusters
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.distillation import distil, imitate
from sdulearn.models.pair.global_search import (
    cut_between_neighbours,
    fit_global,
    fit_rough_kernel,
)
from sdulearn.models.pair.graph import Graph, fit_teacher, on_graph
from sdulearn.models.pair.groups.grouping import Grouping
from sdulearn.models.pair.groups.teacher import fit_on_map, groups_of, map_of, members_problem
from sdulearn.models.pair.local_search import fit_local
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.propagation import corrected
from sdulearn.models.pair.selection import MIN_GAIN, simplest_unbeaten
from sdulearn.models.pair.solver import KernelModels

GROUPS = "groups"
LABELS = "labels"
CLUSTERS = "clusters"
GRAPH = "graph"
KERNEL = "kernel"
LOCAL_KERNELS = "local kernels"
# By their freedom to follow the answers.
_SIMPLEST_FIRST = (GROUPS, LABELS, CLUSTERS, GRAPH, KERNEL, LOCAL_KERNELS)

# With fewer pairs, a global kernel has about as many centres as local ones can use.
_MIN_PAIRS_FOR_LOCAL_KERNELS = 20_000
# Where local kernels have this share of a rough global kernel's loss, a good one is hopeless.
_HOPELESS_LOSS_RATIO = 0.7

# With more classes, a search for a kernel costs minutes, and a few members of each cannot guide it.
_MAX_CLASSES_FOR_KERNEL_OF_MEMBERS = 12

Candidates = dict[str, CrossFit[Any]]


@dataclass(frozen=True, kw_only=True)
class Contest:
    problem: PairProblem
    """With the number of classes that was fitted."""
    losses: dict[str, float]
    """Each candidate's held-out Brier score, from the simplest on."""
    winner: str
    fit: CrossFit[KernelModels]
    """The winner's."""


class KernelLearner:
    """Fits a problem with any number of classes, on one graph and one sample for k-means."""

    def __init__(self, problem: PairProblem) -> None:
        self._problem = problem
        self._graph: Graph | None = None

    def run_contest(self, allowed: range) -> Contest:
        """Fit the groups that the answers have made, or else count the classes."""
        problem = self._problem
        if not (problem.settings.alpha or problem.settings.local):
            grouping = groups_of(problem.data.X, problem.supervision, problem.labels, allowed)
            if grouping is not None:
                return _contest_of_groups(problem, grouping)
        return fit_counted(problem, allowed, self)

    def fit(self, n_classes: int) -> Contest:
        graph = self._graph_for(n_classes)
        problem = self._problem.with_classes(n_classes)
        candidates = _fit_kernels(problem)
        if n_classes > 2 and self._clusters is not None:
            candidates[CLUSTERS] = fit_clusters(problem, problem.full_sample, self._clusters)
        # Among many classes few pairs are similar, and one of them must not decide the contest.
        has_only_pairs = n_classes > 2 and not len(problem.labels.rows)
        contest = partial(simplest_unbeaten, min_gain=MIN_GAIN if has_only_pairs else 0)
        untaught: dict[str, Positions] = {}
        if graph is not None:
            candidates[GRAPH] = fit_teacher(graph.problem.with_classes(n_classes))
            untaught[GRAPH] = graph.problem.supervision.unlabeled
        if problem.is_open_contest and problem.has_labels_of_each_class:
            row_map = map_of(problem.data.X, problem.supervision, problem.labels)
            candidates[LABELS] = fit_on_map(problem, row_map)
            untaught[LABELS] = np.union1d(row_map.rows, problem.full_sample.rows)

        candidates = _in_order(candidates)
        if graph is not None and contest(candidates) == GRAPH:
            kernel = candidates.get(KERNEL) or candidates[LOCAL_KERNELS]
            candidates[GRAPH] = corrected(graph, candidates[GRAPH], kernel)
        # A student is dear, so only a teacher that wins gets one. It must then win for itself.
        while (winner := contest(candidates)) in untaught:
            candidates[winner] = imitate(problem, candidates[winner], untaught.pop(winner))
        losses = {name: fit.loss for name, fit in candidates.items()}
        fit = candidates[winner]
        if problem.are_neighbours and n_classes == 2:
            fit = cut_between_neighbours(fit)
        return Contest(problem=problem, losses=losses, winner=winner, fit=fit)

    def count(self, allowed: range) -> int:
        graph = self._graph_for(guess_n_classes(self._problem.supervision, allowed))
        views = [self._problem] if graph is None else [graph.problem, self._problem]
        return count_classes(views, allowed, self._clusters)

    def kernel_view(self) -> PairProblem:
        return self._problem

    def _graph_for(self, n_classes: int) -> Graph | None:
        """The first that is made serves every later number of classes too."""
        self._graph = self._graph or on_graph(self._problem, n_classes)
        return self._graph

    @cached_property
    def _clusters(self) -> RowClusters | None:
        problem = self._problem
        # With no folds they win unjudged, as the simplest. They should not beat labels so.
        may_win = problem.folds is not None or not len(problem.labels.rows)
        may_cluster = may_win and not (problem.settings.asks_for_kernel or problem.is_supervised)
        return RowClusters(problem) if may_cluster else None


def _contest_of_groups(problem: PairProblem, grouping: Grouping) -> Contest:
    """The members are as good as labels, so held-out members judge the candidates."""
    members, order = members_problem(problem, grouping)
    teacher = fit_on_map(members, grouping.row_map, grouping.beliefs[:, order])
    candidates: Candidates = {GROUPS: teacher}
    if grouping.n_groups <= _MAX_CLASSES_FOR_KERNEL_OF_MEMBERS:
        candidates[KERNEL] = fit_global(members)
    winner = simplest_unbeaten(candidates)
    return Contest(
        problem=replace(problem.with_classes(grouping.n_groups), folds=members.folds),
        losses={name: fit.loss for name, fit in candidates.items()},
        winner=winner,
        fit=distil(members, teacher, grouping.row_map.rows)
        if winner == GROUPS
        else candidates[winner],
    )


def _fit_kernels(problem: PairProblem) -> Candidates:
    """The kernel models of the pairs. Settings that describe one, or no folds, leave only that."""
    if problem.settings.local:
        return {LOCAL_KERNELS: fit_local(problem, fit_rough_kernel(problem))}

    candidates: Candidates = {}
    may_be_local = problem.is_open_contest and problem.settings.local is None
    if may_be_local and problem.n_pairs >= _MIN_PAIRS_FOR_LOCAL_KERNELS:
        rough = fit_rough_kernel(problem)
        candidates[LOCAL_KERNELS] = fit_local(problem, rough)
        if candidates[LOCAL_KERNELS].loss < _HOPELESS_LOSS_RATIO * rough.loss:
            return candidates
    return candidates | {KERNEL: fit_global(problem)}


def _in_order(candidates: Candidates) -> Candidates:
    return {name: candidates[name] for name in _SIMPLEST_FIRST if name in candidates}
