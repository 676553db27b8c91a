"""FGSM, projected gradient descent and Carlini-Wagner: the attacks within a ball of a norm."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from sdulearn.attacks.arguments import Bounds, check_arguments, make_target
from sdulearn.attacks.target import N_DESCENDED_RIVALS, Candidate, Target, best_of, with_restarts
from sdulearn.core.errors import InputError
from sdulearn.core.linalg import unit

# The nearest row of another class is sought in a sample, so that the time stays linear.
_MAX_NEIGHBOURS = 2048
# Against local kernels, this many descents start in neighbouring cells.
_N_CROSSINGS = 2
# Carlini-Wagner aims this share of the margin past the boundary, so rounding cannot undo a flip.
_OVERSHOOT = 1e-3
# Its bisection starts at half this many times epsilon, which leaves room for a curved path.
_MAX_REACH = 4
# Its first step goes half of the way to its aim. Later ones go less far, so that they settle.
_INITIAL_RATE = 0.5


def fgsm(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    norm: str = "l2",
    bounds: Bounds | None = None,
    fixed: ArrayLike | None = None,
    threshold: float = 0.0,
) -> NDArray[np.float64]:
    """Move each row one step of length `epsilon` in the direction that lowers its margin fastest.

    With many classes it tries such a step towards each rival, and keeps the one that does most
    harm. A row stays where it is if every step would raise its margin.

    Parameters
    ----------
    model : fitted classifier
    X : array of shape (n_rows, n_features)
    y : array of shape (n_rows,)
        The true class of each row.
    epsilon : float
        The largest change, in the units of `X`.
    norm : {"l2", "linf", "l1"}
    bounds : (low, high), optional
        The range that the moved rows must stay in: numbers, or one for each feature.
    fixed : array, optional
        Features that must not move, such as one-hot categories: their indices, or a boolean mask.
    threshold : float
        The score above which a row counts as `classes_[1]`. It needs a model of two classes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> from sdulearn.attacks import fgsm
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = SDUClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> moved = fgsm(model, X, y, epsilon=1.0)
    >>> model.score(X, y), model.score(moved, y)
    (0.9..., 0.7...)

    References
    ----------
    Goodfellow, Shlens and Szegedy, "Explaining and harnessing adversarial examples",
    arXiv:1412.6572, 2014.
    """
    target = make_target(
        model, X, y, epsilon=epsilon, norm=norm, bounds=bounds, fixed=fixed, threshold=threshold
    )
    return target.moved_by(lambda block: best_of(_single_steps(block)).change)


def pgd(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    norm: str = "l2",
    bounds: Bounds | None = None,
    fixed: ArrayLike | None = None,
    threshold: float = 0.0,
    n_steps: int = 20,
    step_size: float | None = None,
    n_restarts: int = 2,
    random_state: int | None = 0,
) -> NDArray[np.float64]:
    """Move each row to the point of lowest margin that projected gradient descent finds.

    With many classes it descends from the row towards each of its three nearest rivals. Against
    local kernels it also descends from just across the two most harmful borders of the row's cell.

    Parameters
    ----------
    model, X, y, epsilon, norm, bounds, fixed, threshold
        As in `fgsm`.
    n_steps : int
        Steps from each start.
    step_size : float, optional
        Length of every step. By default it falls from `epsilon` towards 0.
    n_restarts : int
        Further starts for the rows that survive the descent from the row itself: first towards
        the nearest row of another class, then at random.
    random_state : int, optional

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> from sdulearn.attacks import pgd
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = SDUClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> moved = pgd(model, X, y, epsilon=1.0)
    >>> model.score(X, y), model.score(moved, y)
    (0.9..., 0.7...)

    References
    ----------
    Madry, Makelov, Schmidt, Tsipras and Vladu, "Towards deep learning models resistant to
    adversarial attacks", arXiv:1706.06083, 2017.
    """
    check_arguments(n_steps=n_steps, n_restarts=n_restarts, step_size=step_size)
    target = make_target(
        model, X, y, epsilon=epsilon, norm=norm, bounds=bounds, fixed=fixed, threshold=threshold
    )
    if step_size is None:
        step_sizes = [epsilon * (1 - step / n_steps) ** 2 for step in range(n_steps)]
    else:
        step_sizes = [step_size] * n_steps
    rng = np.random.default_rng(random_state)
    sample = rng.permutation(len(target.points))[:_MAX_NEIGHBOURS]
    neighbours = target[torch.from_numpy(sample)]

    def search(block: Target) -> Tensor:
        starts = _starts(block, neighbours, n_restarts, rng)
        descents = (partial(_descend, aimed, start, step_sizes) for aimed, start in starts)
        return with_restarts(next(descents)(slice(None)), descents).change

    return target.moved_by(search)


def carlini_wagner(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    norm: str = "l2",
    bounds: Bounds | None = None,
    fixed: ArrayLike | None = None,
    threshold: float = 0.0,
    n_steps: int = 20,
    n_searches: int = 4,
) -> NDArray[np.float64]:
    """Move each row by the shortest flipping change found, if that is within `epsilon`.

    Minimises ½‖δ‖² + c·max(0, margin(x + δ)), with a bisection on c for each row. The method has no
    budget of its own, so a row stays where it is unless a flip is found within `epsilon`. With many
    classes it searches towards each of a row's three nearest rivals. Against local kernels it also
    tries the shortest step across each border of the row's cell.

    Parameters
    ----------
    model, X, y, epsilon, bounds, fixed, threshold
        As in `fgsm`.
    norm : {"l2"}
    n_steps : int
        Descent steps for each value of c.
    n_searches : int
        Values of c to try.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> from sdulearn.attacks import carlini_wagner
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = SDUClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> moved = carlini_wagner(model, X, y, epsilon=1.0)
    >>> model.score(X, y), model.score(moved, y)
    (0.9..., 0.7...)

    References
    ----------
    Carlini and Wagner, "Towards evaluating the robustness of neural networks", IEEE Symposium on
    Security and Privacy 2017.
    """
    check_arguments(n_steps=n_steps, n_searches=n_searches)
    target = make_target(
        model, X, y, epsilon=epsilon, norm=norm, bounds=bounds, fixed=fixed, threshold=threshold
    )
    if norm != "l2":
        raise InputError(f"carlini_wagner minimises the l2 norm. Use pgd for norm={norm!r}.")

    def search(block: Target) -> Tensor:
        change, length = best_of(_flips(block, n_steps, n_searches))
        return change * (length <= block.epsilon)[:, None]

    return target.moved_by(search)


def _single_steps(target: Target) -> Iterator[Candidate]:
    """No change, and then a step of the whole budget towards each rival."""
    no_change = torch.zeros_like(target.points)
    yield Candidate(no_change, target.margin(no_change))
    for aimed in target.nearest_rivals_first():
        _, downhill = aimed.margin_and_downhill(no_change)
        change = target.project(target.epsilon * target.norm.steepest(downhill))
        yield Candidate(change, target.margin(change))


def _descend(
    target: Target, start: Tensor, step_sizes: list[float], rows: Tensor | slice
) -> Candidate:
    """Descend some rows from the change `start`. Return the best on the way, with exact margins."""
    target = target[rows]

    def path(change: Tensor) -> Iterator[Candidate]:
        for step_size in step_sizes:
            margin, downhill = target.margin_and_downhill(change)
            yield Candidate(change, margin)
            change = target.project(change + step_size * target.norm.steepest(downhill))
        yield Candidate(change, target.margin_and_downhill(change)[0])

    best = best_of(path(target.project(start[rows]))).change
    return Candidate(best, target.margin(best))


def _starts(
    target: Target, neighbours: Target, n_restarts: int, rng: np.random.Generator
) -> Iterator[tuple[Target, Tensor]]:
    """For each descent, the target aimed at a rival, and the change from which it starts."""
    by_distance = target.nearest_rivals_first()
    for aimed in by_distance[:N_DESCENDED_RIVALS]:
        yield aimed, torch.zeros_like(target.points)
    for crossing in target.worst_crossings(_N_CROSSINGS):
        yield target.aimed_at_worst(crossing), crossing
    if n_restarts > 0:
        yield _towards_other_class(by_distance[0], neighbours)
    for _ in range(n_restarts - 1):
        yield by_distance[0], _random_change(target, rng)


def _towards_other_class(target: Target, neighbours: Target) -> tuple[Target, Tensor]:
    """Aim each point at the nearest of `neighbours` in another class, and start there."""
    distances = torch.cdist(target.points, neighbours.points)
    same_class = target.margins.classes[:, None] == neighbours.margins.classes
    distances[same_class] = torch.inf
    nearest = distances.argmin(dim=1)
    aimed = target.aimed_at(neighbours.margins.classes[nearest])
    return aimed, neighbours.points[nearest] - target.points


def _random_change(target: Target, rng: np.random.Generator) -> Tensor:
    """A change of the whole budget, in a random direction for each point."""
    noise = torch.from_numpy(rng.standard_normal(target.points.shape)).to(target.points)
    noise = target.free_part(noise)
    change = target.epsilon * noise / target.norm.length(noise)[:, None]
    return change.nan_to_num(0.0)  # No feature may be free.


def _flips(target: Target, n_steps: int, n_searches: int) -> Iterator[Candidate]:
    """Changes with their lengths, which are infinite where they do not flip the point."""

    def if_flipped(change: Tensor) -> Candidate:
        is_flipped = target.margin(change) < 0
        return Candidate(change, torch.where(is_flipped, change.norm(dim=1), torch.inf))

    yield if_flipped(torch.zeros_like(target.points))
    for aimed in target.nearest_rivals_first()[:N_DESCENDED_RIVALS]:
        yield from _bisect_reach(aimed, n_steps, n_searches)
    yield from map(if_flipped, target.border_crossings())


def _bisect_reach(target: Target, n_steps: int, n_searches: int) -> Iterator[Candidate]:
    """For each value of c, the shortest change found that lets the rival win.

    c is measured in units of the local slope, which makes it a distance: the *reach*, or the
    furthest that the descent can go. So the search does not depend on the scale of the scores.
    """
    no_change = torch.zeros_like(target.points)
    overshoot = _OVERSHOOT * target.margin(no_change).abs()

    def path(change: Tensor, reach: Tensor) -> Iterator[Candidate]:
        for step in range(n_steps + 1):
            margin, downhill = target.margin_and_downhill(change)
            is_flipped = margin < -overshoot / 2
            yield Candidate(change, torch.where(is_flipped, change.norm(dim=1), torch.inf))
            rate = _INITIAL_RATE * (1 - step / (n_steps + 1))
            change = _proximal_step(change, margin + overshoot, downhill, reach=reach, rate=rate)
            change = target.clip(change)

    low = torch.zeros_like(overshoot)
    high = torch.full_like(overshoot, _MAX_REACH * target.epsilon)
    for _ in range(n_searches):
        reach = (low + high) / 2
        shortest = best_of(path(no_change, reach))
        yield shortest
        was_flipped = shortest.loss.isfinite()
        low = torch.where(was_flipped, low, reach)
        high = torch.where(was_flipped, reach, high)


def _proximal_step(
    change: Tensor, margin: Tensor, downhill: Tensor, *, reach: Tensor, rate: float
) -> Tensor:
    """Shorten the change, then push it to the linearised boundary as far as the hinge allows."""
    direction = unit(downhill)
    to_boundary = (margin / downhill.norm(dim=1)).nan_to_num(0.0)
    lost_by_shortening = rate * (direction * change).sum(dim=1)
    push = (to_boundary + lost_by_shortening).clamp_min(0).minimum(rate * reach)
    return (1 - rate) * change + push[:, None] * direction
