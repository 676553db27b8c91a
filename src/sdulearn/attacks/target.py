"""What the attacks share: margins to lower, a budget, and the loop that keeps each point's best."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from sdulearn.attacks.network import Network
from sdulearn.core.arrays import blocks
from sdulearn.core.linalg import Norm
from sdulearn.core.types import Floats, Indices
from sdulearn.expansions.base import FittedFunction, margin_mix
from sdulearn.expansions.local import LocalKernels

# Each costs a gradient. AutoAttack also takes the nine rivals of highest score.
_MAX_RIVALS = 9

N_DESCENDED_RIVALS = 3
"""An attack that takes many steps aims at this many of the nearest rivals, one after the other."""
# A change is shortened by this factor, so that the rounding of its norm cannot exceed the budget.
_JUST_INSIDE = 1 - 1e-12
# Aim this share of the budget past a border, so that rounding cannot undo the crossing.
_OVERSHOOT = 1e-6


class Candidate(NamedTuple):
    """A change to each of some points, and what the attack minimises: a margin, or a length."""

    change: Tensor
    """(n_points, n_moving_features)."""
    loss: Tensor
    """(n_points,)."""


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """For each point, the first candidate of lowest loss."""
    candidates = iter(candidates)
    change, loss = next(candidates)
    for candidate in candidates:
        is_better = candidate.loss < loss
        change = torch.where(is_better[:, None], candidate.change, change)
        loss = torch.where(is_better, candidate.loss, loss)
    return Candidate(change, loss)


def with_restarts(first: Candidate, restarts: Iterable[Callable[[Tensor], Candidate]]) -> Candidate:
    """Improve `first` in place. Each restart is given the indices of the points not yet flipped."""
    change, margin = first
    for restart in restarts:
        survivors = (margin >= 0).nonzero()[:, 0]
        so_far = Candidate(change[survivors], margin[survivors])
        change[survivors], margin[survivors] = best_of([so_far, restart(survivors)])
    return first


@dataclass(frozen=True)
class Margins:
    """By how much each point's class leads. Methods take those points, moved, in the same order."""

    function: FittedFunction | Network
    classes: Tensor
    """(n_points,): the index of the class that each point should keep."""
    rivals: Tensor
    """(n_points,): the other class that is aimed at."""

    @classmethod
    def of(cls, function: FittedFunction | Network, classes: Tensor | Indices) -> Self:
        """Aimed at any rival."""
        classes = torch.as_tensor(classes, device=function.device)
        return cls(function, classes, rivals=(classes + 1) % function.n_classes)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(self, classes=self.classes[rows], rivals=self.rivals[rows])

    def value(self, points: Tensor) -> Tensor:
        """The margin over the worst rival, as prediction computes it. Below 0 is a flip."""
        return self.over_each_class(points).amin(dim=1)

    def over_each_class(self, points: Tensor) -> Tensor:
        """(n_points, n_classes). The margin over a point's own class is infinite."""
        logits = self.function.logits(points)
        own = self.classes[:, None]
        return (logits.gather(1, own) - logits).scatter_(1, own, torch.inf)

    def value_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The margin over the rival that is aimed at, in float32 precision, and its gradient."""
        mix = margin_mix(self.classes, self.rivals, self.function.n_classes)
        return self.function.mix_and_gradient(points, mix)

    def aimed_at(self, rivals: Tensor) -> Self:
        return replace(self, rivals=torch.where(rivals == self.classes, self.rivals, rivals))

    def nearest_first(self, points: Tensor, fall: Callable[[Tensor], Tensor]) -> list[Self]:
        """These margins aimed at each rival in turn, by the distance to the linearised boundary.

        `fall` tells from gradients how far an allowed change lowers each linearised margin.
        """
        n_rivals = min(self.function.n_classes - 1, _MAX_RIVALS)
        if n_rivals == 1:
            return [self]
        by_score = self.over_each_class(points).topk(n_rivals, dim=1, largest=False).indices
        distances = []
        for rivals in by_score.unbind(dim=1):
            margin, gradient = self.aimed_at(rivals).value_and_gradient(points)
            distances.append(margin / fall(gradient))
        by_distance = by_score.gather(1, torch.stack(distances, dim=1).argsort(dim=1, stable=True))
        return [self.aimed_at(rivals) for rivals in by_distance.unbind(dim=1)]


@dataclass(frozen=True)
class Box:
    """The lowest and the highest value of each feature, both (n_features,)."""

    low: Tensor
    high: Tensor


@dataclass(frozen=True)
class Target:
    """Points under attack. A "change" is a tensor of their shape that is added to them."""

    points: Tensor
    """(n_points, n_features), float64."""
    margins: Margins
    epsilon: float
    norm: Norm
    box: Box | None
    is_free: Tensor | None
    """Whether each feature may move, as (n_features,). None frees all."""

    def __getitem__(self, rows: Tensor | slice) -> "Target":
        return replace(self, points=self.points[rows], margins=self.margins[rows])

    def margin(self, change: Tensor) -> Tensor:
        """The margin over the worst rival at the changed points, as prediction computes it."""
        return self.margins.value(self.points + change)

    def margin_and_downhill(self, change: Tensor) -> tuple[Tensor, Tensor]:
        """The margin that is aimed at, roughly, and minus its gradient where a move is allowed."""
        margin, gradient = self.margins.value_and_gradient(self.points + change)
        downhill = self.free_part(-gradient.double())
        if self.box is not None:
            can_rise = change < self.box.high - self.points
            can_fall = change > self.box.low - self.points
            downhill = downhill * torch.where(downhill > 0, can_rise, can_fall)
        return margin, downhill

    def aimed_at(self, rivals: Tensor) -> "Target":
        """This target, aimed at one other class for each point."""
        return replace(self, margins=self.margins.aimed_at(rivals))

    def aimed_at_worst(self, change: Tensor) -> "Target":
        """This target, aimed at the rival of highest score at each changed point."""
        return self.aimed_at(self.margins.over_each_class(self.points + change).argmin(dim=1))

    def nearest_rivals_first(self) -> list["Target"]:
        """This target aimed at each rival in turn. With two classes there is one."""

        def dual_norm(gradient: Tensor) -> Tensor:
            gradient = self.free_part(gradient)
            return (gradient * self.norm.steepest(gradient)).sum(dim=1)

        aimed = self.margins.nearest_first(self.points, dual_norm)
        return [replace(self, margins=margins) for margins in aimed]

    def free_part(self, change: Tensor) -> Tensor:
        """The change, with 0 for each feature that is held fixed."""
        if self.is_free is None:
            return change
        return torch.where(self.is_free, change, 0.0)

    def clip(self, change: Tensor) -> Tensor:
        """Bring the changed points into the box. That never lengthens a change."""
        if self.box is None:
            return change
        return change.clamp(self.box.low - self.points, self.box.high - self.points)

    def project(self, change: Tensor) -> Tensor:
        """Bring a change within the free features, the budget and the box."""
        return self.clip(self.norm.project(self.free_part(change), self.epsilon))

    def border_crossings(self) -> list[Tensor]:
        """For each border of the points' cells, the shortest change across it, within the budget.

        Local kernels' scores jump there, and no gradient leads across. Smooth scores have none.
        """
        function = self.margins.function
        if not isinstance(function, LocalKernels):
            return []
        changes = []
        for normals, distances in function.tree.borders(self.points):
            directions = self.norm.steepest(self.free_part(normals))
            lengths = distances / (directions * normals).sum(dim=1) + _OVERSHOOT * self.epsilon
            lengths = torch.where(lengths <= self.epsilon, lengths, 0.0)
            changes.append(self.project(lengths[:, None] * directions))
        return changes

    def worst_crossings(self, count: int) -> list[Tensor]:
        """Each point's `count` border crossings of lowest margin, from the lowest on."""
        changes = self.border_crossings()
        if not changes:
            return []
        margins = torch.stack([self.margin(change) for change in changes])
        stays = torch.stack([~change.any(dim=1) for change in changes])
        ranked = margins.masked_fill(stays, torch.inf).argsort(dim=0, stable=True)
        points = torch.arange(len(self.points), device=ranked.device)
        return list(torch.stack(changes)[ranked[:count], points])

    def moved_by(self, search: Callable[["Target"], Tensor]) -> Floats:
        """The adversarial examples that `search` finds, as (n_points, n_features).

        `search` is given each block of points and returns their changes. Whatever it returns,
        the budget and the box are enforced here.
        """
        n_points, n_features = self.points.shape
        examples = torch.empty_like(self.points)
        numbers_per_point = self.margins.function.n_terms + n_features
        for block in blocks(n_points, numbers_per_point, examples.device):
            target = self[block]
            change = target.project(search(target)) * _JUST_INSIDE
            # Rounding the sum must not carry a point past the budget, even by one bit.
            moved = torch.nextafter(target.points + change, target.points)
            if self.box is not None:
                moved = moved.clamp(self.box.low, self.box.high)
            examples[block] = moved
        return examples.cpu().numpy()
