"""The page's third step: a frozen model, and the questions that measure it."""

from collections.abc import Callable
from typing import Any

from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.checker import Checker
from sdulearn.asking.groups import Groups, Names
from sdulearn.asking.question_queue import QuestionQueue
from sdulearn.asking.screens import Screen
from sdulearn.asking.views import View, findings_view

N_CHECKED_ROWS = 100
"""It is fixed beforehand, and no figure is shown until then, so nobody stops at a lucky one."""


class Measuring:
    """`basis` is what the model was fitted on."""

    def __init__(self, checker: Checker, basis: Any, lay_out: Callable[[Question], Screen]) -> None:
        checker.require_rows()
        self.basis = basis
        self.queue = QuestionQueue(
            lambda asked, n: checker.questions(asked, n, N_CHECKED_ROWS), lay_out
        )
        self._checker = checker
        self._result: tuple[AskedPairs, View | None] | None = None

    def view(self, asked: AskedPairs, groups: Groups | None, names: Names) -> View:
        n_rows = min(N_CHECKED_ROWS, self._checker.n_free_rows)
        is_done = self.queue.is_exhausted and self.queue.screen is None
        if is_done and (self._result is None or self._result[0] is not asked):
            findings = self._checker.findings(asked)
            titles = self._titles(groups, names)
            self._result = asked, None if findings is None else findings_view(findings, titles)
        return {
            "n_rows": n_rows,
            "n_begun": min(self._checker.n_rows_begun(asked), n_rows),
            "is_done": is_done,
            "result": self._result[1] if is_done and self._result else None,
        }

    def _titles(self, groups: Groups | None, names: Names) -> list[str]:
        """Each of the model's classes goes by the group that has most members in it."""
        predicted = self._checker.predictions.groups

        def title(index: int) -> str:
            each = groups.each if groups else []
            best = max(each, key=lambda one: (predicted[one.members] == index).sum(), default=None)
            return best.title(names) if best else f"Class {index}"

        return list(map(title, range(len(self._checker.predictions.shares))))
