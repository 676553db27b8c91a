"""Prove that every point of a box is given one class, by branch and bound."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.base import Expansion, FittedFunction
from sdulearn.expansions.box_bounds import BoxBounder, box_bounder
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.prototypes import Prototypes


@dataclass(frozen=True)
class Boxes:
    """Boxes in the user's coordinates, in which only some features move, in float64."""

    centres: Tensor
    """(n_boxes, n_features)."""
    half_widths: Tensor
    """(n_boxes, n_moving)."""
    classes: Tensor
    """(n_boxes,): the index of the class that each box should keep."""

    def __getitem__(self, boxes: Tensor | slice) -> "Boxes":
        return Boxes(self.centres[boxes], self.half_widths[boxes], self.classes[boxes])


def prove_boxes(function: FittedFunction, boxes: Boxes, moving: Tensor, max_parts: int) -> Tensor:
    """For each box, True only if all its points are predicted to be of its class.

    `moving` holds the indices of the features that move. A rival is ruled out if the box lies
    within the radius that is certified against it, or else by a search of up to `max_parts` parts.
    """
    is_proven = function.logits(boxes.centres).argmax(dim=1) == boxes.classes
    half_widths = _rounded_up(boxes.half_widths, boxes.centres[:, moving])
    half_diagonals = half_widths.norm(dim=1, keepdim=True) * (1 + ROUNDING * len(moving))
    is_threat = is_proven[:, None] & ~(function.rival_radii(boxes.centres) > half_diagonals)
    is_threat.scatter_(1, boxes.classes[:, None], False)

    threatened, rivals = is_threat.nonzero().unbind(dim=1)
    contests = set(zip(boxes.classes[threatened].tolist(), rivals.tolist(), strict=True))
    for own, rival in sorted(contests):
        undecided = is_proven & (boxes.classes == own) & is_threat[:, rival]
        bounder = _margin_bounder(function, own, rival, moving)
        if bounder is None:
            is_proven &= ~undecided
            continue
        indices = undecided.nonzero()[:, 0]
        for block in blocks(len(indices), max_parts * len(moving), indices.device):
            some = indices[block]
            is_proven[some] = _halve_until_decided(bounder, boxes[some], moving, max_parts)
    return is_proven


def _margin_bounder(
    function: FittedFunction, own: int, rival: int, moving: Tensor
) -> BoxBounder | None:
    """Bounds the lead of one class over another, if anything beats the certified radius."""
    if len(moving) and isinstance(function, Expansion):
        return box_bounder(function.reordered([rival, own]), moving)
    if len(moving) and isinstance(function, MulticlassExpansion):
        sizes = function.weights.abs().sum(dim=0) + function.biases.abs()
        return box_bounder(function.between(own, rival), moving, float(sizes[own] + sizes[rival]))
    if len(moving) and isinstance(function, Prototypes):
        return box_bounder(function.between(own, rival), moving)
    return None


@dataclass(frozen=True)
class _Parts:
    """Parts of boxes that are not proven yet. By their ends, so that two halves leave no gap."""

    owners: Tensor
    """The index of the box that each is a part of."""
    low: Tensor
    """(n_parts, n_moving)."""
    high: Tensor

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, parts: Tensor | slice) -> "_Parts":
        return _Parts(self.owners[parts], self.low[parts], self.high[parts])

    def halved(self, scales: Tensor) -> "_Parts":
        """Both halves of each part, cut across the side that is longest after scaling."""
        longest = ((self.high - self.low) * scales).argmax(dim=1, keepdim=True)
        middle = ((self.low + self.high) / 2).gather(1, longest)
        return _Parts(
            owners=self.owners.repeat(2),
            low=torch.cat([self.low, self.low.scatter(1, longest, middle)]),
            high=torch.cat([self.high.scatter(1, longest, middle), self.high]),
        )


def _halve_until_decided(
    bounder: BoxBounder, boxes: Boxes, moving: Tensor, max_parts: int
) -> Tensor:
    """Halve every unproven part, until none is left, one holds a flip, or the work runs out."""
    n_boxes = len(boxes.centres)
    middle = boxes.centres[:, moving]
    half_widths = _rounded_up(boxes.half_widths, middle)
    owners = torch.arange(n_boxes, device=middle.device)
    parts = _Parts(owners, low=middle - half_widths, high=middle + half_widths)
    n_bounded = torch.ones_like(owners)
    is_given_up = torch.zeros_like(owners, dtype=torch.bool)

    while len(parts):
        is_open = torch.empty_like(parts.owners, dtype=torch.bool)
        holds_flip = torch.empty_like(is_open)
        for block in blocks(len(parts), bounder.numbers_per_box, middle.device):
            is_open[block], holds_flip[block] = _examine(bounder, parts[block], boxes, moving)
        is_given_up[parts.owners[holds_flip]] = True
        n_bounded += 2 * torch.bincount(parts.owners[is_open], minlength=n_boxes)
        is_given_up |= n_bounded > max_parts
        parts = parts[is_open & ~is_given_up[parts.owners]].halved(bounder.scales)
    return ~is_given_up


def _examine(
    bounder: BoxBounder, parts: _Parts, boxes: Boxes, moving: Tensor
) -> tuple[Tensor, Tensor]:
    """For each part, whether its bound fails, and whether a flip was found in it."""
    middle = (parts.low + parts.high) / 2
    half_widths = _rounded_up((parts.high - parts.low) / 2, middle)
    points = boxes.centres[parts.owners]
    points[:, moving] = middle
    bound = bounder.bound(points, half_widths)
    is_open = ~(bound.lowest > 0)  # A bound that overflowed to NaN proves nothing.

    points[:, moving] = middle + bound.worst_step * half_widths
    holds_flip = torch.zeros_like(is_open)
    holds_flip[is_open] = bounder.f.value(points[is_open]) <= bounder.f.threshold
    return is_open, holds_flip


def _rounded_up(half_widths: Tensor, middle: Tensor) -> Tensor:
    """Half-widths that also hold the ends middle ± half_widths, however those are rounded."""
    return half_widths + ROUNDING * (half_widths + middle.abs())
