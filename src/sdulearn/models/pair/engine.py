"""One fit from start to end: count the classes, fit the candidates, and let them compete."""

from dataclasses import dataclass, replace

from sdulearn.models.pair import global_search
from sdulearn.models.pair._ablation import off
from sdulearn.models.pair.class_count import count_classes, guess_n_classes
from sdulearn.models.pair.clusters import fit_clusters
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.distillation import imitate
from sdulearn.models.pair.graph import fit_teacher, on_graph
from sdulearn.models.pair.local_search import fit_local
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.selection import simplest_unbeaten
from sdulearn.models.pair.solver import KernelModels

# The candidates, from the one with the least freedom to follow the answers.
CLUSTERS = "clusters"
GRAPH = "graph"
SMALL_KERNEL = "small kernel"
KERNEL = "kernel"
LOCAL_KERNELS = "local kernels"
_SIMPLEST_FIRST = (CLUSTERS, GRAPH, SMALL_KERNEL, KERNEL, LOCAL_KERNELS)

# With fewer pairs, a global kernel has about as many centres as local ones can use.
_MIN_PAIRS_FOR_LOCAL_KERNELS = 20_000
# Where local kernels have this share of the small kernel's loss, a large one is not worth its time.
_HOPELESS_LOSS_RATIO = 0.7

Candidates = dict[str, CrossFit[KernelModels]]
HOOK = None


@dataclass(frozen=True)
class Contest:
    problem: PairProblem
    """With the number of classes that was fitted."""
    candidates: Candidates
    winner: str

    @property
    def losses(self) -> dict[str, float]:
        """Each candidate's held-out Brier score, from the simplest on."""
        return {name: fit.loss for name, fit in _in_order(self.candidates).items()}


def run_contest(problem: PairProblem, allowed: range) -> Contest:
    """Fit one of the `allowed` numbers of classes, by the candidate that held-out pairs prefer."""
    n_classes = guess_n_classes(problem.supervision, allowed)
    graph = on_graph(problem, n_classes)
    if len(allowed) > 1:
        n_classes = count_classes([problem] if graph is None else [problem, graph], allowed)
    problem = problem.with_classes(n_classes)

    candidates = _fit_kernels(problem)
    if _tries_clusters(problem):
        candidates[CLUSTERS] = fit_clusters(problem)
    if graph is not None:
        candidates[GRAPH] = fit_teacher(graph.with_classes(n_classes))
        if _winner(candidates) == GRAPH or HOOK:
            teacher = candidates[GRAPH]
            candidates[GRAPH] = imitate(problem, teacher, graph.supervision.unlabeled)
            if HOOK:
                HOOK(problem, candidates | {"teacher": teacher})
    elif HOOK:
        HOOK(problem, candidates)
    if problem.are_neighbours and n_classes == 2 and not off("cut"):
        candidates = {name: _cut(fit) for name, fit in candidates.items()}
    return Contest(problem, candidates, _winner(candidates))


def _cut(fit):
    if not hasattr(fit.models, "biases"):
        return fit
    pairs = fit.sample.likelihood.pairs
    weights = (fit.sample.training[:, : len(pairs.answers)] & (pairs.answers < 0)).float()
    shift = (fit.scores[:, 0][:, pairs.pairs].mean(dim=-1) * weights).sum(dim=1) / weights.sum(
        dim=1
    ).clamp_min(1)
    new = replace(
        fit,
        scores=fit.scores - shift[:, None, None],
        models=replace(fit.models, biases=fit.models.biases - shift[:, None]),
    )
    vars(new)["held_out_losses"] = fit.held_out_losses
    return new


def _fit_kernels(problem: PairProblem) -> Candidates:
    """The kernel models of the pairs. Settings that describe one, or no folds, leave only that."""
    settings = problem.settings
    searched = global_search.search_kernel(problem)
    if settings.local:
        return {LOCAL_KERNELS: fit_local(problem, searched)}
    is_free = not settings.describe_the_kernel and problem.folds is not None

    candidates: Candidates = {}
    if is_free and settings.local is None and problem.n_pairs >= _MIN_PAIRS_FOR_LOCAL_KERNELS:
        small = global_search.fit_searched_centres(
            problem, searched, problem.sample(global_search.MAX_SEARCHED_PAIRS)
        )
        candidates[LOCAL_KERNELS] = fit_local(problem, small)
        if off("show"):
            print(small.loss, candidates[LOCAL_KERNELS].loss)
        if candidates[LOCAL_KERNELS].loss < _HOPELESS_LOSS_RATIO * small.loss:
            return candidates
    searched = global_search.search_scales(problem, searched)
    if is_free and problem.n_pairs <= global_search.MAX_SEARCHED_PAIRS and not off("small"):
        candidates[SMALL_KERNEL] = global_search.fit_searched_centres(
            problem, searched, problem.full_sample
        )
    return candidates | {KERNEL: global_search.fit_many_centres(problem, searched)}


def _tries_clusters(problem: PairProblem) -> bool:
    is_free = not problem.settings.describe_the_kernel and not problem.is_supervised
    return (
        is_free
        and problem.folds is not None
        and (problem.n_classes > 2 or off("noclusters2"))
        and not off("clusters")
    )


def _winner(candidates: Candidates) -> str:
    return simplest_unbeaten(_in_order(candidates))


def _in_order(candidates: Candidates) -> Candidates:
    return {name: candidates[name] for name in _SIMPLEST_FIRST if name in candidates}
