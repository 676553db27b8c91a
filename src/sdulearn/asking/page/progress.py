"""How the model changed as the answers came in, and whether more of them will help."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sdulearn.errors import InputError
from sdulearn.evaluation.naming import Indices, matching_names
from sdulearn.io.writing import write_table

# A model is compared with one from at least this many answers before,
_MIN_RECENT_ANSWERS = 30
# and this share of them: ten answers move little after a thousand, however much is left to learn.
_MIN_RECENT_SHARE = 0.2

# Refits move about this share of the items by chance, across the borders between groups.
_MAX_SETTLED_SHARE = 0.03
# Where classes overlap they move more: up to this part of those that are misplaced anyway.
_MAX_SETTLED_PART_OF_ERRORS = 0.5
# An interval of plus or minus five points is enough to act on.
_MAX_USEFUL_WIDTH = 0.1
# A model that leads the constant answer by less has found little.
_MIN_LEAD = 0.05


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """One refit. A figure that is not known is NaN."""

    answers: int
    groups: int
    accuracy: float
    """Estimated from held-out random pairs, with its 95% interval from `low` to `high`."""
    low: float
    high: float
    constant: float
    """The share of the largest group."""
    recent: int
    """Over how many of the last answers the refits were compared with this one, or 0."""
    moved: float
    """The largest share of the items that one of those refits put in another group."""


class Progress:
    """The checkpoints of a pairs file, which are kept in a CSV file for the next start."""

    def __init__(self, path: Path, n_answers: int) -> None:
        self._path = path
        # Answers may have been taken out of the file since.
        self.checkpoints = [one for one in _read(path) if one.answers <= n_answers]
        self._groups_at: dict[int, Indices] = {}

    def record(
        self,
        n_answers: int,
        groups: Indices,
        *,
        accuracy: float,
        interval: tuple[float, float],
        shares: list[float],
    ) -> None:
        """Add the checkpoint of a model that puts the items in the (n_rows,) `groups`."""
        recent, moved = self._recent_change(n_answers, groups)
        checkpoint = Checkpoint(
            answers=n_answers,
            groups=len(shares),
            accuracy=accuracy,
            low=interval[0],
            high=interval[1],
            constant=max(shares),
            recent=recent,
            moved=moved,
        )
        self._groups_at[n_answers] = groups.astype(np.int16)
        earlier = [one for one in self.checkpoints if one.answers < n_answers]
        self.checkpoints = [*earlier, checkpoint]
        write_table(self._path, [pd.DataFrame(map(asdict, self.checkpoints)).round(4)])

    def _recent_change(self, n_answers: int, groups: Indices) -> tuple[int, float]:
        latest = n_answers - max(_MIN_RECENT_ANSWERS, _MIN_RECENT_SHARE * n_answers)
        old_enough = [count for count in self._groups_at if count <= latest]
        if old_enough:
            then = max(old_enough)
            since = [count for count in self._groups_at if then <= count < n_answers]
            moved = max(share_moved(self._groups_at[count], groups) for count in since)
            return n_answers - then, moved
        # Just after a start, the last comparison of the start before is the latest that is known.
        for checkpoint in self.checkpoints[-1:]:
            if checkpoint.answers > latest:
                return checkpoint.recent, checkpoint.moved
        return 0, math.nan


def share_moved(before: Indices, after: Indices) -> float:
    """The share of rows whose group differs, under the best one-to-one matching of the groups."""
    matched = matching_names(after, before, after.max() + 1)
    return float(np.mean(matched[after] != before))


def _read(path: Path) -> list[Checkpoint]:
    if not path.exists():
        return []
    try:
        return [Checkpoint(**row) for row in pd.read_csv(path).to_dict("records")]
    except (TypeError, ValueError):
        raise InputError(
            f"{path} is not the record of progress that `sdulearn ask` keeps. Move it away."
        ) from None


def advise(latest: Checkpoint | None) -> str:
    """Advice from the latest refit, which is None before the first."""
    if latest is None:
        return "Keep answering. Groups appear after a few answers of each kind."
    if math.isnan(latest.moved):
        return "Keep answering. It is too early to tell whether the groups have settled."

    change = f"The last {latest.recent} answers moved {latest.moved:.0%} of the items"
    if latest.high < latest.constant + _MIN_LEAD:
        return (
            "More answers are unlikely to help: the model does little better than putting all "
            "items in one group. The columns may lack what you compare the items by."
        )
    if not _has_settled(latest):
        return f"More answers will probably help. {change} to another group."

    settled = f"{change}, so more are unlikely to change the groups much."
    if math.isnan(latest.accuracy):
        return (
            f"{settled} That does not show that they are right: look at the examples, and answer "
            "more random questions to get an estimate."
        )
    if latest.high - latest.low > _MAX_USEFUL_WIDTH:
        return f"{settled} You can finish, or answer more random questions to narrow the estimate."
    return f"You can finish. {settled}"


def _has_settled(latest: Checkpoint) -> bool:
    if latest.moved <= _MAX_SETTLED_SHARE:
        return True
    least_error = 1 - latest.high  # NaN without an estimate, and the comparison is then false.
    return latest.moved <= _MAX_SETTLED_PART_OF_ERRORS * least_error
