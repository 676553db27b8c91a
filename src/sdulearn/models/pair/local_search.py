"""Choose the feature scales and the penalty of local kernels on held-out pairs, and fit them.

Each round of the search learns scales from the last model, grows a tree with them, and goes on from
that model's scores. So the models keep their naming of the classes, and none needs to converge.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from sdulearn.core.devices import FLOAT32_BYTES, check_solver_budget
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import MIN_ROWS_PER_CENTRE
from sdulearn.models.pair.cells import (
    Cells,
    Members,
    cells_of_rows,
    grow_tree,
    place_kernels,
    with_mean_centres,
    with_own_widths,
)
from sdulearn.models.pair.cross_fit import CrossFit
from sdulearn.models.pair.global_search import MIN_SCALE, C_of, GlobalFit, slope_scales
from sdulearn.models.pair.likelihood import CURVATURE
from sdulearn.models.pair.local_basis import LocalBasis, LocalModels, LocalOperator, members_of
from sdulearn.models.pair.neighbourhood_scales import neighbourhood_scales
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.scores import doubt
from sdulearn.models.pair.solver import KernelModels, cross_fit

LocalFit = CrossFit[LocalModels]

# Smaller cells are cheaper, but more of their rows lie at a border.
_MAX_ROWS_PER_CELL = 400
# The solver's square matrices then take about 300 MiB.
_MAX_CELLS = 1024
# Centres are dense, so wide rows get fewer cells. This many numbers take 256 MiB.
_MAX_CENTRE_NUMBERS = 1 << 26
# The centres of a cell. With the bias they are a round number of columns.
_SEARCH_CENTRES = 63
_FINAL_CENTRES = 127
# A given `n_components` is spread over so many cells that each gets a number in this range.
_GIVEN_CENTRES_RANGE = (32, 256)
# The tree is grown on a sample, whose medians are close enough.
_TREE_ROWS_PER_CELL = 64
# A row's chance to be a centre, or in that sample, is this plus its doubt.
_SURE_ROW_WEIGHT = 0.2
# A cell's gamma is this over the median squared distance between its centres.
_SHARPNESS = 4.0
# The loss's second derivative at a sure row, as a share of that at a doubtful one.
_SURE_ROW_CURVATURE = 0.1

# So the cost of the search is bounded, however many pairs there are.
_PAIRS_BY_ROUND = (20_000, 20_000, 30_000)
# One for noisy answers and one for clean ones. Later rounds try the last winner's neighbours.
_FIRST_CS = (8.0, 64.0)
_NEARBY_C_FACTORS = (0.5, 2.0)
_SEARCH_STOPPING = Stopping(max_iter=10, tol=1e-2)
# Later iterations fit the training pairs, and change few predictions.
_MIN_TOL = 4e-2
# With more pairs the kernel outgrows its cache, and an iteration costs several times as much. So
# the fit first converges on half as many, and then takes a few steps on all of them.
_MAX_PAIRS_AT_ONCE = 1_000_000
_N_ITERATIONS_ON_ALL = 5

# L-BFGS remembers three vectors for each of ten steps, and works on about as many more as this.
_COPIES_OF_WEIGHTS = 45
# The likelihood holds about this many numbers for each score.
_COPIES_OF_SCORES = 12
# A row's place in the cells, the batches and the pairs, all as 64-bit integers.
_INDEX_BYTES_PER_ROW = 64


@dataclass(frozen=True)
class _Size:
    depth: int
    n_centres: int
    """In each cell."""

    @property
    def n_cells(self) -> int:
        return 2**self.depth


@dataclass(frozen=True)
class _Round:
    fit: LocalFit
    members: Members
    scales: Tensor


def fit_local(problem: PairProblem, start: GlobalFit) -> LocalFit:
    """Local kernels on all the pairs. With a given alpha, or no folds, nothing is searched."""
    _check_memory(problem)
    is_huge = problem.n_pairs > _MAX_PAIRS_AT_ONCE
    sample = problem.sample(_MAX_PAIRS_AT_ONCE // 2) if is_huge else problem.full_sample

    def final_fit(last: CrossFit[KernelModels], scales: Tensor) -> LocalFit:
        scores = last.scores_at(sample.rows, slice(sample.n_models))
        cells, members = _make_cells(problem, sample, scores, _final_size(problem, sample), scales)
        cells = with_mean_centres(problem.data, cells, members)
        stopping = _stopping(problem, sample)
        return _solve(problem, sample, cells, members, scores, [C_of(last)], stopping)

    scales = problem.data.scales
    if not problem.settings.gamma:
        scales = slope_scales(problem, start, start.guide, power=0.5)
    if problem.settings.alpha or problem.folds is None:
        fit = final_fit(start, scales)
    else:
        best = _search(problem, start, scales)
        fit = final_fit(best.fit, _next_scales(problem, best))
        if fit.loss > best.fit.loss:  # No round has tried those scales.
            fit = final_fit(best.fit, best.scales)
    return _continue_on_all(problem, fit) if is_huge else fit


def _search(problem: PairProblem, start: GlobalFit, scales: Tensor) -> _Round:
    """Each round learns its scales and its penalty from the best round so far."""

    def attempt(
        n_pairs: int, last: CrossFit[KernelModels], scales: Tensor, Cs: Sequence[float]
    ) -> _Round:
        sample = problem.sample(n_pairs)
        size = _default_size(len(sample.rows), problem.data.n_features, _SEARCH_CENTRES)
        scores = last.scores_at(sample.rows, slice(sample.n_models))
        cells, members = _make_cells(problem, sample, scores, size, scales)
        fit = _solve(problem, sample, cells, members, scores, Cs, _SEARCH_STOPPING)
        return _Round(fit, members, scales)

    best = attempt(_PAIRS_BY_ROUND[0], start, scales, _FIRST_CS)
    for n_pairs in _PAIRS_BY_ROUND[1:]:
        Cs = [C_of(best.fit) * factor for factor in _NEARBY_C_FACTORS]
        latest = attempt(n_pairs, best.fit, _next_scales(problem, best), Cs)
        best = min(best, latest, key=lambda tried: tried.fit.loss)
    return best


def _next_scales(problem: PairProblem, last: _Round) -> Tensor:
    if problem.settings.gamma:
        return last.scales
    beliefs = last.fit.beliefs(last.fit.sample.rows, last.fit.guide)
    data = problem.data.scaled(last.scales.clamp_min(MIN_SCALE))
    return neighbourhood_scales(data, last.members, beliefs, problem.rng)


def _continue_on_all(problem: PairProblem, start: LocalFit) -> LocalFit:
    """A few more iterations on all the pairs, or as many as a given `tol` asks for."""
    sample = problem.full_sample
    stopping = _stopping(problem, sample)
    if problem.settings.tol is None:
        stopping = replace(stopping, max_iter=min(stopping.max_iter, _N_ITERATIONS_ON_ALL))
    cells = start.models.cells
    members = members_of(problem.data, cells, sample.rows)
    scores = start.scores_at(sample.rows, slice(sample.n_models))
    fit = _solve(problem, sample, cells, members, scores, [C_of(start)], stopping)
    return fit if problem.settings.tol else replace(fit, converged=start.converged)


def _make_cells(
    problem: PairProblem, sample: Sample, scores: Tensor, size: _Size, scales: Tensor
) -> tuple[Cells, Members]:
    """Cells are smaller, and centres denser, where `scores` leave the rows' classes in doubt."""
    data = problem.data
    rows = sample.rows
    weights = _doubt_of_guide(scores).cpu().numpy() + _SURE_ROW_WEIGHT
    # The first rows of this order are a weighted sample without replacement.
    order = np.argsort(problem.rng.standard_exponential(len(rows)) / weights)
    tree_rows = rows[order[: size.n_cells * _TREE_ROWS_PER_CELL]]
    tree = grow_tree(data.scaled(scales), tree_rows, size.depth, problem.rng)
    members = Members.of(rows, cells_of_rows(tree, data, rows), n_cells=size.n_cells, by=order)

    cells = place_kernels(data, tree, members, n_centres=size.n_centres, scales=scales)
    if problem.settings.gamma:
        return replace(cells, gamma=problem.settings.gamma), members
    return with_own_widths(cells, _SHARPNESS), members


def _solve(
    problem: PairProblem,
    sample: Sample,
    cells: Cells,
    members: Members,
    scores: Tensor,
    Cs: Sequence[float],
    stopping: Stopping,
) -> LocalFit:
    given_alpha = problem.settings.alpha
    alphas = [given_alpha] if given_alpha else [sample.alpha_for(C) for C in Cs]
    size = _Size(cells.tree.depth, cells.centres.shape[1])
    cache_bytes = problem.data.budget - _solver_bytes(problem, sample, size, len(alphas))
    operator = LocalOperator(problem.data, cells, members, cache_bytes)
    at_border = 2 * CURVATURE / sample.likelihood.n_scores
    curvatures = at_border * (_doubt_of_guide(scores) + _SURE_ROW_CURVATURE)
    fit = cross_fit(LocalBasis(operator, alphas, curvatures), sample, scores, stopping)
    problem.on_fit()
    return fit


def _doubt_of_guide(scores: Tensor) -> Tensor:
    """The first fold is always validated on, so its answers should not move the cells."""
    return doubt(scores[min(1, len(scores) - 1)])


def _stopping(problem: PairProblem, sample: Sample) -> Stopping:
    stopping = problem.final_stopping(len(sample.rows))
    return stopping if problem.settings.tol else replace(stopping, tol=max(stopping.tol, _MIN_TOL))


def _default_size(n_rows: int, n_features: int, n_centres: int) -> _Size:
    """Up to `n_centres` in each of as many cells as suit these rows."""
    wanted = math.ceil(math.log2(max(n_rows / _MAX_ROWS_PER_CELL, 1)))
    affordable = _MAX_CENTRE_NUMBERS // (_FINAL_CENTRES * n_features)
    depth = min(wanted, _log2(_MAX_CELLS), _log2(affordable))
    return _Size(depth, min(n_centres, _most_centres(n_rows >> depth)))


def _final_size(problem: PairProblem, sample: Sample) -> _Size:
    """Fewer centres than rows, and at most a given `n_components` in all."""
    n_rows = len(sample.rows)
    size = _default_size(n_rows, problem.data.n_features, _FINAL_CENTRES)
    if problem.settings.n_components is None:
        return size
    total = min(problem.settings.n_components, _most_centres(n_rows))
    least, most = _GIVEN_CENTRES_RANGE
    depth = max(min(size.depth, _log2(total // least)), math.ceil(math.log2(total / most)))
    return _Size(depth, total >> depth)


def _most_centres(n_rows: int) -> int:
    return max(n_rows // MIN_ROWS_PER_CENTRE, 1)


def _log2(count: int) -> int:
    """Rounded down, and 0 for 0."""
    return max(count, 1).bit_length() - 1


def _check_memory(problem: PairProblem) -> None:
    """Refuse a final fit that cannot run, and warn of one over the budget."""
    sample = problem.full_sample
    size = _final_size(problem, sample)
    job = f"Solving for {size.n_cells * size.n_centres:,} local centres"
    needed = _solver_bytes(problem, sample, size, n_alphas=1)
    check_solver_budget(needed, problem.data.budget, problem.data.device, job)


def _solver_bytes(problem: PairProblem, sample: Sample, size: _Size, n_alphas: int) -> int:
    """The bytes that a fit holds beside its cache of the kernel."""
    n_functions = n_alphas * sample.n_models * sample.likelihood.n_scores
    n_rows = len(sample.rows)
    square_matrices = 2 * size.n_centres
    per_centre = square_matrices + 2 * problem.data.n_features + _COPIES_OF_WEIGHTS * n_functions
    numbers = size.n_cells * size.n_centres * per_centre + _COPIES_OF_SCORES * n_functions * n_rows
    return FLOAT32_BYTES * numbers + _INDEX_BYTES_PER_ROW * n_rows
