"""An attack that keeps to `ChangeLimits`: projected gradient descent, then every corner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from sdulearn.attacks.arguments import check_arguments, check_classes, check_inputs
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.target import N_DESCENDED_RIVALS, Candidate, Margins, best_of, with_restarts
from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.devices import CPU
from sdulearn.expansions.base import FittedFunction
from sdulearn.expansions.branch_and_bound import Boxes

# Each further feature doubles the corners. These 1,024 cost about as much as ten descents.
_MAX_FEATURES_FOR_CORNERS = 10

_Find = Callable[[Boxes, Margins], Tensor]
"""A way to find the position in each box that lowers the margins most."""


def attack_within_limits(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    limits: ChangeLimits,
    *,
    threshold: float = 0.0,
    n_steps: int = 20,
    n_restarts: int = 2,
    random_state: int | None = 0,
) -> NDArray[np.float64]:
    """Move each row, within its limits, to the point of lowest margin that is found.

    Every combination of the categories that may switch is tried, until the row is flipped.
    `model`, `X`, `y` and `threshold` are as in `fgsm`.

    Parameters
    ----------
    limits : ChangeLimits
    n_steps : int
        Steps from each start.
    n_restarts : int
        Random starts for the rows that survive the descent from the row itself.
    random_state : int, optional
    """
    check_arguments(n_steps=n_steps, n_restarts=n_restarts)
    function, X = check_inputs(model, X, threshold)
    examples = read_rows(X, slice(None), CPU).numpy()
    n_rows, n_features = examples.shape
    checked = limits.checked(n_rows, n_features)
    margins = Margins.of(function, check_classes(y, model.classes_, n_rows))
    moving = torch.from_numpy(checked.features).to(function.device)
    search = _BoxSearch(function, moving, n_steps, n_restarts, np.random.default_rng(random_state))

    lowest_margin = np.empty(n_rows)
    for block in blocks(n_rows, n_features, function.device):
        lowest_margin[block] = (
            margins[block].value(read_rows(X, block, function.device)).cpu().numpy()
        )
    survives_attack = lowest_margin >= 0
    for rows, boxes in checked.boxes(X, margins.classes, survives_attack):
        points, lowest = (found.cpu().numpy() for found in search.worst_points(boxes))
        # A block may hold several boxes of one row.
        np.minimum.at(lowest_margin, rows, lowest)
        is_best = lowest == lowest_margin[rows]
        examples[rows[is_best]] = points[is_best]
        survives_attack &= lowest_margin >= 0
    return examples


@dataclass(frozen=True)
class _BoxSearch:
    """Searches boxes. A "position" is (n_boxes, n_moving) shares of the half-widths, in [−1, 1]."""

    function: FittedFunction
    moving: Tensor
    n_steps: int
    n_restarts: int
    rng: np.random.Generator

    def worst_points(self, boxes: Boxes) -> tuple[Tensor, Tensor]:
        """The point of lowest margin that is found in each box, and that margin."""
        points = torch.empty_like(boxes.centres)
        margins = points.new_empty(len(points))
        for block in blocks(len(points), self.function.n_terms, points.device):
            position, margins[block] = self._search(boxes[block])
            points[block] = self._points(boxes[block], position)
        return points, margins

    def _search(self, boxes: Boxes) -> Candidate:
        margins = Margins.of(self.function, boxes.classes)
        unmoved = Candidate(torch.zeros_like(boxes.half_widths), margins.value(boxes.centres))
        if not len(self.moving):
            return unmoved

        def fall(gradient: Tensor) -> Tensor:
            return (gradient[:, self.moving].abs() * boxes.half_widths).sum(dim=1)

        def attempt(find: _Find, aimed: Margins, rows: Tensor) -> Candidate:
            position = find(boxes[rows], aimed[rows])
            return Candidate(position, aimed[rows].value(self._points(boxes[rows], position)))

        by_distance = margins.nearest_first(boxes.centres, fall)
        ways: list[tuple[_Find, Margins]] = []
        ways += [(self._from_middle, aimed) for aimed in by_distance[:N_DESCENDED_RIVALS]]
        ways += [(self._from_random_start, by_distance[0])] * self.n_restarts
        if len(self.moving) <= _MAX_FEATURES_FOR_CORNERS:
            ways.append((self._worst_corner, by_distance[0]))
        return with_restarts(unmoved, [partial(attempt, find, aimed) for find, aimed in ways])

    def _from_middle(self, boxes: Boxes, aimed: Margins) -> Tensor:
        return best_of(self._path(boxes, aimed, torch.zeros_like(boxes.half_widths))).change

    def _from_random_start(self, boxes: Boxes, aimed: Margins) -> Tensor:
        start = torch.from_numpy(self.rng.uniform(-1, 1, boxes.half_widths.shape))
        return best_of(self._path(boxes, aimed, start.to(boxes.half_widths))).change

    def _path(self, boxes: Boxes, aimed: Margins, position: Tensor) -> Iterator[Candidate]:
        """Shrinking steps against the gradient's signs."""
        for step in range(self.n_steps + 1):
            margin, gradient = aimed.value_and_gradient(self._points(boxes, position))
            yield Candidate(position, margin)
            uphill = gradient[:, self.moving].sign().double()
            position = (position - (1 - step / self.n_steps) ** 2 * uphill).clamp(-1, 1)

    def _worst_corner(self, boxes: Boxes, margins: Margins) -> Tensor:
        n_boxes, n_features = boxes.centres.shape
        device = boxes.centres.device
        ends = torch.tensor([-1.0, 1.0], dtype=torch.float64, device=device)
        corners = torch.cartesian_prod(*[ends] * len(self.moving)).view(-1, len(self.moving))
        values = corners.new_empty(n_boxes * len(corners))
        for block in blocks(len(values), n_features, device):
            trials = torch.arange(block.start, block.stop, device=device)
            owners = trials // len(corners)
            points = self._points(boxes[owners], corners[trials % len(corners)])
            values[block] = margins[owners].value(points)
        return corners[values.view(n_boxes, len(corners)).argmin(dim=1)]

    def _points(self, boxes: Boxes, position: Tensor) -> Tensor:
        middle = boxes.centres[:, self.moving]
        points = boxes.centres.clone()
        # Rounding the sum must not carry a point past its limit, even by one bit.
        points[:, self.moving] = torch.nextafter(middle + position * boxes.half_widths, middle)
        return points
