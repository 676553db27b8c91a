"""Limits on a change in the user's own terms: how far each feature may move, and no further."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sdulearn.attacks.arguments import check_features
from sdulearn.core.arrays import blocks, from_torch, read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.errors import InputError, TooLargeError
from sdulearn.core.types import Floats, Indices, Mask, Matrix
from sdulearn.expansions.branch_and_bound import Boxes

# Every combination of categories is tried, so each multiplies the time by itself.
_MAX_COMBINATIONS = 10_000


class Edits(Protocol):
    """A few alternative changes to some features of a row, such as shifts of a date."""

    def __len__(self) -> int:
        """How many there are, with leaving the row as it is."""

    def apply(self, points: Floats, choices: Indices) -> None:
        """Make in each of the (n_points, n_features) points the change that has its number."""


@dataclass(frozen=True, kw_only=True)
class ChangeLimits:
    """The changes that each row should withstand. A feature that is not named does not move."""

    features: Sequence[int] = ()
    """The indices of the features that may move, all at once."""
    half_widths: ArrayLike = 0.0
    """How far each may move either way, in the units of `X`. It is broadcast to the shape
    (n_rows, len(features))."""
    categories: Sequence[Sequence[int]] = ()
    """Groups of one-hot features, by their indices. Each may switch to any of its categories."""
    edits: Sequence[Edits] = ()
    """Each is tried in full, as a group of categories is. It touches no feature named above."""

    def checked(self, n_rows: int, n_features: int) -> "CheckedLimits":
        """These limits for a matrix of that shape, or an error that says why they do not fit."""
        features = check_features("features", self.features, n_features)
        groups = [check_features("categories", group, n_features) for group in self.categories]
        named, counts = np.unique(np.concatenate([features, *groups]), return_counts=True)
        if (counts > 1).any():
            raise InputError(
                f"The limits name feature {named[counts > 1][0]} twice. A feature either moves "
                "or is in one group of categories."
            )
        groups = [group for group in groups if len(group)]
        n_choices = [len(group) for group in groups] + [len(edits) for edits in self.edits]
        n_combinations = math.prod(n_choices)
        if n_combinations > _MAX_COMBINATIONS:
            raise TooLargeError(
                f"The categories and dates that may change have {n_combinations:,} combinations, "
                f"and at most {_MAX_COMBINATIONS:,} are tried. Let fewer columns change."
            )
        half_widths = self._checked_half_widths(n_rows, len(features))
        return CheckedLimits(features, half_widths, groups, self.edits)

    def _checked_half_widths(self, n_rows: int, n_moving: int) -> Floats:
        try:
            given = np.asarray(from_torch(self.half_widths), np.float64)
            half_widths = np.broadcast_to(given, (n_rows, n_moving))
        except (TypeError, ValueError):
            raise InputError(
                "half_widths must be one number, one for each moving feature, or an array of "
                f"shape ({n_rows}, {n_moving}): one for each row and moving feature."
            ) from None
        if not (np.isfinite(given) & (given >= 0)).all():
            raise InputError("half_widths has a negative, missing or infinite entry. Mend those.")
        return half_widths


@dataclass(frozen=True)
class CheckedLimits:
    """`ChangeLimits` as arrays. They allow each row one box for each combination of categories."""

    features: Indices
    half_widths: Floats
    """(n_rows, len(features))."""
    groups: list[Indices]
    edits: Sequence[Edits]

    def boxes(self, X: Matrix, classes: Tensor, is_wanted: Mask) -> Iterator[tuple[Indices, Boxes]]:
        """All boxes of the wanted rows, a block at a time, with the row that each belongs to.

        The caller may clear entries of `is_wanted` on the way, to skip the rows that it has
        settled. `classes` holds each row's, on the device that the boxes should be on.
        """
        n_rows, n_features = X.shape
        n_choices = self._count_choices(X)
        n_boxes = n_choices.prod(axis=1) * math.prod(len(edits) for edits in self.edits)
        # Every row's first combination comes before any row's second.
        for block in blocks(n_rows * int(n_boxes.max()), n_features, classes.device):
            combinations, rows = np.divmod(np.arange(block.start, block.stop), n_rows)
            is_due = is_wanted[rows] & (combinations < n_boxes[rows])
            if not is_due.any():
                continue
            rows = rows[is_due]
            centres = read_rows(X, rows, CPU).numpy()
            self._switch(centres, combinations[is_due], n_choices[rows])
            boxes = Boxes(
                centres=torch.from_numpy(centres).to(classes.device),
                half_widths=torch.from_numpy(self.half_widths[rows]).to(classes.device),
                classes=classes[torch.from_numpy(rows)],
            )
            yield rows, boxes

    def _count_choices(self, X: Matrix) -> Indices:
        """How many values each group can take in each row, as (n_rows, n_groups).

        A row with no category, as when its cell was empty, may also stay without one.
        """
        n_choices = np.empty((X.shape[0], len(self.groups)), np.int64)
        for index, group in enumerate(self.groups):
            values = read_rows(X[:, group], slice(None), CPU).numpy()
            n_ones = (values == 1).sum(axis=1)
            is_one_hot = np.isin(values, (0, 1)).all(axis=1) & (n_ones <= 1)
            if not is_one_hot.all():
                raise InputError(
                    f"In row {is_one_hot.argmin()}, the features {group.tolist()} are not one-hot. "
                    "A group of categories must hold zeros and at most one 1, unscaled."
                )
            n_choices[:, index] = len(group) + (n_ones == 0)
        return n_choices

    def _switch(
        self,
        points: Floats,
        combinations: Indices,
        n_choices: Indices,
    ) -> None:
        """Write into each point its combination: a number with a digit for each group and edit."""
        for index, group in enumerate(self.groups):
            combinations, choices = np.divmod(combinations, n_choices[:, index])
            points[:, group] = choices[:, None] == np.arange(len(group))
        for edits in self.edits:
            combinations, choices = np.divmod(combinations, len(edits))
            edits.apply(points, choices)
