"""The page's groups and its advice, kept up with the answers in the background."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sdulearn.asking.advice import TOO_EARLY, advise
from sdulearn.asking.answer_log import AnswerLog
from sdulearn.asking.background import BackgroundJob
from sdulearn.asking.group_names import GroupNames
from sdulearn.asking.groups import Groups, find_groups_in, telling_columns
from sdulearn.asking.pool import Pool
from sdulearn.asking.views import Viewer
from sdulearn.core.errors import InputError

# The advice takes a second look at the answers, so it is renewed only after this many.
_ANSWERS_PER_ADVICE = 10


class Regrouper:
    """It only reads the answers and the names. A group keeps its number as they change."""

    def __init__(self, pool: Pool, log: AnswerLog, names: GroupNames, viewer: Viewer) -> None:
        self.groups: Groups | None = None
        """The last that were found, which may be behind the answers."""
        self.advice = TOO_EARLY
        self.job = BackgroundJob(self._catch_up)
        self._pool = pool
        self._log = log
        self._names = names
        self._viewer = viewer
        self._basis_of_groups: Any = None
        self._numbers: dict[int, int] = {}
        """That of each member's group."""
        self._next_number = 1
        self._n_answers_at_advice = 0
        self._grouping = threading.RLock()

    def basis(self) -> Any:
        """All that a fit reads."""
        teaching = self._log.asked.teaching
        return teaching.pairs.tobytes(), teaching.votes.tobytes(), self._names.by_row

    def shown(self) -> Groups:
        """The groups that the user has before them."""
        if self.groups is None:
            raise InputError("There are no groups yet. Answer more first.")
        return self.groups

    def current(self) -> Groups | None:
        """The groups of the answers as they are now, which may take a while."""
        with self._grouping:
            if (basis := self.basis()) != self._basis_of_groups:
                groups = find_groups_in(self._pool, self._log.asked, self._names.by_row)
                if groups is not None:
                    groups = groups.numbered_as(self._numbers, self._next_number)
                    self._numbers = {row: one.number for row, one in groups.of_member.items()}
                    self._next_number = max(self._next_number, groups.each[-1].number + 1)
                    self._viewer.columns = telling_columns(self._pool, groups)
                self.groups, self._basis_of_groups = groups, basis
            return self.groups

    @contextmanager
    def moving(self, rows: Sequence[int]) -> Iterator[None]:
        """The block moves the `rows`. Those that stay keep their group's number, however few."""
        with self._grouping:
            yield
            self._numbers = {row: one for row, one in self._numbers.items() if row not in rows}

    def _catch_up(self) -> None:
        asked = self._log.asked
        groups = self.current()
        n_new = len(asked.teaching) - self._n_answers_at_advice
        # "You can stop" stands while answers are only added.
        if n_new <= -_ANSWERS_PER_ADVICE or (
            n_new >= _ANSWERS_PER_ADVICE and not self.advice.has_enough
        ):
            self.advice = advise(self._pool, asked, groups)
            self._n_answers_at_advice = len(asked.teaching)
