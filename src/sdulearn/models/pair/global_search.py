"""Choose a global kernel, its feature scales and its penalty on held-out pairs.

A wide search runs on a small sample of the pairs, with few centres. Larger samples get more centres
and a search near the last winner, since the best kernel narrows as pairs are added.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from sdulearn.core.devices import check_solver_budget, solver_bytes
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import KernelOperator, choose_centres, mean_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.global_basis import GlobalBasis, GlobalModels
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.selection import hill_climb
from sdulearn.models.pair.solver import KernelModels, cross_fit
from sdulearn.models.pair.starts import has_local_optima, start_scores

GlobalFit = CrossFit[GlobalModels]

# Candidates only need to be ranked, so they stop early.
_SEARCH_STOPPING = Stopping(max_iter=20, tol=1e-2)
# Penalties, as an SVM's C. All are fitted in the same passes over the kernel. On a weak signal the
# Brier score would favour a still smaller one, whose model is cautious but less often right.
_WIDE_CS = (4.0, 20.0, 100.0, 500.0)
_NEARBY_C_FACTORS = (1 / 3, 1.0, 3.0)
# For each score, where nothing is searched. It suits 16 for two classes and 64 for ten.
_PILOT_C = 16.0
# Gammas are doublings of the median heuristic's, which errs on the wide side.
_FIRST_DOUBLINGS = (0, 3)
_DOUBLINGS = range(-6, 9)
# A search makes many fits, and each factorises matrices of this size.
_SEARCH_CENTRES = 250
_PILOT_CENTRES = 150
_MIN_CENTRES_PER_CLASS = 8
# Nyström's method needs on the order of √rows centres to match the exact kernel. A thousand are
# cheap, and with 4,000 the solver's square matrices take about 1 GiB.
_CENTRES_PER_ROOT_ROW = 10
_CENTRES_RANGE = (1000, 4000)
# Each sample is this many times the last, up to a size that bounds the cost of the search.
_GROWTH = 5
_MAX_SEARCHED_PAIRS = 20_000
# Each round scales the features by their slopes to this power. The first is cautious, because its
# slopes come from a model that the useless features still blur.
_SCALE_POWERS = (0.5, 1.0, 1.0)
# The scales come from held-out pairs too, which they would flatter if there were fewer for each
# feature than this, or if a smaller share of the loss counted as a gain.
_MIN_PAIRS_PER_SCALE = 10
_MIN_SCALE_GAIN = 0.015
_N_SLOPE_ROWS = 2000
# No feature is dropped outright, so that a later round can bring it back.
MIN_SCALE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Grid:
    """What one call of `fit_kernel` tries. A given gamma or alpha replaces its part."""

    gamma: float
    Cs: Sequence[float]
    first_doublings: Sequence[int] = (0,)
    doublings: range = range(1)
    """The multiples of `gamma`, as powers of 2, that a hill climb from the first may reach."""
    stopping: Stopping = _SEARCH_STOPPING


def fit_kernel(
    problem: PairProblem,
    sample: Sample,
    data: TrainingData,
    centres: Tensor,
    grid: Grid,
    start: CrossFit[KernelModels] | None,
) -> GlobalFit:
    """The grid's best fit on the feature scales of `data`, from the scores of an earlier one."""
    settings = problem.settings
    alphas = [settings.alpha] if settings.alpha else [sample.alpha_for(C) for C in grid.Cs]
    first_scores = None if start is None else start.scores_at(sample.rows, slice(sample.n_models))
    fits: dict[int, GlobalFit] = {}

    def attempt(doublings: int) -> GlobalFit:
        gamma = settings.gamma or grid.gamma * 2.0**doublings
        operator = KernelOperator(data, sample.rows, centres, gamma)
        # Kernels that are one doubling apart have nearly the same optimum. Farther ones may not.
        close = [fits[step] for step in (doublings - 1, doublings + 1) if step in fits]
        scores = min(close, key=lambda fit: fit.loss).scores if close else first_scores
        if scores is None:
            scores = start_scores(problem, sample, operator, _pilot_C(problem))
        basis = GlobalBasis(operator, alphas, sample.likelihood.curvature, problem.rng)
        fits[doublings] = cross_fit(basis, sample, scores, grid.stopping)
        problem.on_fit()
        return fits[doublings]

    if settings.gamma or (len(grid.first_doublings) == 1 and len(grid.doublings) <= 1):
        return attempt(0)
    # On a weak signal, a kernel too narrow to learn would have the best untempered loss.
    return hill_climb(attempt, grid.first_doublings, grid.doublings, lambda fit: fit.tempered_loss)


def fit_pilot(problem: PairProblem, *, Cs: Sequence[float] = (), n_pairs: int = 0) -> GlobalFit:
    """One rough fit, to start others from. Its penalty is the best of `Cs`, if any are given."""
    sample = problem.sample(n_pairs or problem.n_search_pairs)
    data = problem.data
    centres = _few_centres(problem, sample, data, _PILOT_CENTRES)
    grid = Grid(
        gamma=problem.relative_gamma / data.median_squared_distance, Cs=Cs or [_pilot_C(problem)]
    )
    # Not the user's alpha: one that suits all the pairs would overfit these few.
    problem = replace(problem, settings=replace(problem.settings, alpha=None))
    return fit_kernel(problem, sample, data, centres, grid, start=None)


def fit_rough_kernel(problem: PairProblem) -> GlobalFit:
    """The better of a wide and a narrow kernel, with few centres, to start local kernels from."""
    best = _search(problem, [_pilot_C(problem)], doublings=range(0))
    return _converge(problem, problem.sample(_MAX_SEARCHED_PAIRS), best, best.models.centres)


def fit_global(problem: PairProblem) -> GlobalFit:
    """Search widely, then nearby on ever larger samples, and fit all the pairs."""
    _check_memory(problem)
    best = _search_scales(problem, _search(problem, _WIDE_CS, _DOUBLINGS), _SCALE_POWERS)
    for size in _sample_sizes(problem) if problem.is_searched else []:
        sample = problem.sample(size)
        n_centres = count_centres(problem, len(sample.rows))
        best = _search_nearby(problem, sample, best, best.models.data.scales, n_centres)
        best = _search_scales(problem, best, _SCALE_POWERS[-1:])

    sample = problem.full_sample
    n_centres = count_centres(problem, len(sample.rows))
    centres = mean_centres(best.models.data, sample.rows, n_centres, problem.rng)
    return _converge(problem, sample, best, centres)


def cut_between_neighbours(fit: CrossFit[KernelModels]) -> CrossFit[KernelModels]:
    """Dissimilar neighbours straddle the boundary, so each model's mean score on them becomes 0."""
    pairs = fit.sample.likelihood.pairs
    if pairs is None or not isinstance(fit.models, GlobalModels):
        return fit
    is_used = fit.sample.training[:, : len(pairs.answers)] & (pairs.answers < 0)
    pair_means = fit.scores[:, 0][:, pairs.pairs].mean(dim=-1)
    shifts = ((pair_means * is_used).sum(dim=1) / is_used.sum(dim=1).clamp_min(1))[:, None]
    models = replace(fit.models, biases=fit.models.biases - shifts)
    return replace(fit, models=models, scores=fit.scores - shifts[..., None])


def count_centres(problem: PairProblem, n_rows: int) -> int:
    """The number of centres of a final model of this many rows."""
    least, most = _CENTRES_RANGE
    default = min(max(round(_CENTRES_PER_ROOT_ROW * math.sqrt(n_rows)), least), most)
    return min(problem.settings.n_components or default, n_rows)


def _pilot_C(problem: PairProblem) -> float:
    return _PILOT_C if problem.n_classes == 2 else 4 * _PILOT_C


def C_of(fit: CrossFit[KernelModels]) -> float:
    return 1 / (fit.models.alpha * fit.sample.n_members)


def equivalent_gamma(models: GlobalModels, data: TrainingData) -> float:
    """The gamma that is as wide against the spread of `data` as the models' is on their scales."""
    return models.gamma * models.data.median_squared_distance / data.median_squared_distance


def slope_scales(problem: PairProblem, fit: GlobalFit, model: int, power: float) -> Tensor:
    """(n_features,): how much a model's scores move with each feature, as a share of the most."""
    rows = problem.rng.permutation(fit.sample.rows)[:_N_SLOPE_ROWS]
    slopes = fit.models.slopes(rows, model)
    return ((slopes / slopes.max()).nan_to_num(1.0) ** power).clamp_min(MIN_SCALE)


def _search(problem: PairProblem, Cs: Sequence[float], doublings: range) -> GlobalFit:
    """The best width and penalty on a small sample, or a pilot if none can be chosen."""
    if not problem.is_searched:
        return fit_pilot(problem)
    sample = problem.sample(problem.n_search_pairs)
    data = problem.data
    gamma = 1 / data.median_squared_distance
    grid = Grid(gamma=gamma, Cs=Cs, first_doublings=_FIRST_DOUBLINGS, doublings=doublings)
    centres = _few_centres(problem, sample, data, _SEARCH_CENTRES)
    start = fit_pilot(problem) if has_local_optima(problem) else None
    return fit_kernel(problem, sample, data, centres, grid, start)


def _search_scales(problem: PairProblem, best: GlobalFit, powers: Sequence[float]) -> GlobalFit:
    """Automatic relevance determination: scale the features by their slopes while that helps."""
    max_features = best.sample.n_members / 2 / _MIN_PAIRS_PER_SCALE
    if (
        problem.folds is None
        or problem.settings.gamma
        or not 1 < problem.data.n_features <= max_features
    ):
        return best
    for power in powers:
        scales = slope_scales(problem, best, 0, power)
        candidate = _search_nearby(problem, best.sample, best, scales, len(best.models.centres))
        if candidate.loss >= best.loss * (1 - _MIN_SCALE_GAIN):
            break
        best = candidate
    return best


def _search_nearby(
    problem: PairProblem, sample: Sample, start: GlobalFit, scales: Tensor, n_centres: int
) -> GlobalFit:
    data = problem.data.scaled(scales)
    Cs = [C_of(start) * factor for factor in _NEARBY_C_FACTORS]
    grid = Grid(gamma=equivalent_gamma(start.models, data), Cs=Cs, doublings=_DOUBLINGS)
    centres = choose_centres(data, sample.rows, n_centres, problem.rng)
    return fit_kernel(problem, sample, data, centres, grid, start)


def _converge(problem: PairProblem, sample: Sample, start: GlobalFit, centres: Tensor) -> GlobalFit:
    stopping = problem.final_stopping(len(sample.rows))
    grid = Grid(gamma=start.models.gamma, Cs=[C_of(start)], stopping=stopping)
    return fit_kernel(problem, sample, start.models.data, centres, grid, start)


def _sample_sizes(problem: PairProblem) -> list[int]:
    """The numbers of pairs to search on after the first sample, in rising order."""
    largest = min(problem.n_pairs // _GROWTH, _MAX_SEARCHED_PAIRS)
    return [size for size in (largest // _GROWTH, largest) if size > problem.n_search_pairs]


def _few_centres(problem: PairProblem, sample: Sample, data: TrainingData, count: int) -> Tensor:
    count = max(count, _MIN_CENTRES_PER_CLASS * problem.n_classes)
    count = min(count, count_centres(problem, len(sample.rows)))
    return choose_centres(data, sample.rows, count, problem.rng)


def _check_memory(problem: PairProblem) -> None:
    """Refuse a final fit that cannot run, and warn of one over the budget."""
    data = problem.data
    n_rows = data.X.shape[0]
    n_centres = count_centres(problem, min(2 * problem.n_pairs, n_rows))
    job = f"Solving for {n_centres:,} centres"
    check_solver_budget(solver_bytes(n_centres, n_rows), data.budget, data.device, job)
