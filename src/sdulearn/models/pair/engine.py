"""One fit from start to end: count the classes, fit the candidates, and let them compete."""

from dataclasses import dataclass, replace

from sdulearn.models.pair.class_count import count_classes, guess_n_classes
from sdulearn.models.pair.clusters import RowClusters, fit_clusters
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.distillation import imitate
from sdulearn.models.pair.global_basis import GlobalModels
from sdulearn.models.pair.global_search import fit_global, fit_rough_kernel
from sdulearn.models.pair.graph import fit_teacher, on_graph
from sdulearn.models.pair.local_search import fit_local
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.selection import simplest_unbeaten
from sdulearn.models.pair.solver import KernelModels

CLUSTERS = "clusters"
GRAPH = "graph"
KERNEL = "kernel"
LOCAL_KERNELS = "local kernels"
# By their freedom to follow the answers.
_SIMPLEST_FIRST = (CLUSTERS, GRAPH, KERNEL, LOCAL_KERNELS)

# With fewer pairs, a global kernel has about as many centres as local ones can use.
_MIN_PAIRS_FOR_LOCAL_KERNELS = 20_000
# Where local kernels have this share of a rough global kernel's loss, a good one is hopeless.
_HOPELESS_LOSS_RATIO = 0.7

Candidates = dict[str, CrossFit[KernelModels]]


@dataclass(frozen=True, kw_only=True)
class Contest:
    problem: PairProblem
    """With the number of classes that was fitted."""
    losses: dict[str, float]
    """Each candidate's held-out Brier score, from the simplest on."""
    winner: str
    fit: CrossFit[KernelModels]
    """The winner's."""


def run_contest(problem: PairProblem, allowed: range) -> Contest:
    """Fit one of the `allowed` numbers of classes, by the candidate that held-out pairs prefer."""
    n_classes = guess_n_classes(problem.supervision, allowed)
    graph = on_graph(problem, n_classes)
    may_cluster = problem.is_open_contest and allowed[-1] > 2 and not problem.is_supervised
    clusters = RowClusters(problem) if may_cluster else None
    if len(allowed) > 1:
        views = [problem] if graph is None else [problem, graph]
        n_classes = count_classes(views, allowed, clusters)
    problem = problem.with_classes(n_classes)

    candidates = _fit_kernels(problem)
    if clusters is not None and n_classes > 2:
        candidates[CLUSTERS] = fit_clusters(problem, problem.full_sample, clusters)
    if graph is not None:
        teacher = candidates[GRAPH] = fit_teacher(graph.with_classes(n_classes))
        # A student is dear, so only a teacher that wins gets one. It must then win for itself.
        if simplest_unbeaten(_in_order(candidates)) == GRAPH:
            candidates[GRAPH] = imitate(problem, teacher, graph.supervision.unlabeled)

    candidates = _in_order(candidates)
    winner = simplest_unbeaten(candidates)
    losses = {name: fit.loss for name, fit in candidates.items()}
    fit = candidates[winner]
    if problem.are_neighbours and n_classes == 2:
        fit = _between_dissimilar_neighbours(fit)
    return Contest(problem=problem, losses=losses, winner=winner, fit=fit)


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


def _between_dissimilar_neighbours(fit: CrossFit[KernelModels]) -> CrossFit[KernelModels]:
    """Dissimilar neighbours straddle the boundary, so each model's mean score on them becomes 0."""
    pairs = fit.sample.likelihood.pairs
    if pairs is None or not isinstance(fit.models, GlobalModels):
        return fit
    is_used = fit.sample.training[:, : len(pairs.answers)] & (pairs.answers < 0)
    pair_means = fit.scores[:, 0][:, pairs.pairs].mean(dim=-1)
    shifts = ((pair_means * is_used).sum(dim=1) / is_used.sum(dim=1).clamp_min(1))[:, None]
    models = replace(fit.models, biases=fit.models.biases - shifts)
    return replace(fit, models=models, scores=fit.scores - shifts[..., None])


def _in_order(candidates: Candidates) -> Candidates:
    return {name: candidates[name] for name in _SIMPLEST_FIRST if name in candidates}
