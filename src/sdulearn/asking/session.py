"""The state behind the page: what it shows, and what becomes of each thing that the user does."""

import secrets
import threading
from collections.abc import Sequence
from typing import Literal, Protocol

from sdulearn.asking import corrections
from sdulearn.asking.answer_log import AnswerLog
from sdulearn.asking.asked import ANSWERS, Answer, AskedPairs, Question
from sdulearn.asking.background import BackgroundJob
from sdulearn.asking.checker import Checker
from sdulearn.asking.group_names import GroupNames, check_name, names_beside
from sdulearn.asking.groups import Group, Groups
from sdulearn.asking.journal import Journal
from sdulearn.asking.measuring import Measuring
from sdulearn.asking.pairs_file import PairsFile, PairsLayout, is_begun
from sdulearn.asking.pool import Pool
from sdulearn.asking.question_queue import QuestionQueue
from sdulearn.asking.regrouper import Regrouper
from sdulearn.asking.screens import Screen, screen_for
from sdulearn.asking.views import View, Viewer
from sdulearn.core.errors import InputError
from sdulearn.tables.labels import label_key
from sdulearn.tables.pair_columns import CHECKS, Origin

Step = Literal["answer", "measure"]


class Fitter(Protocol):
    """`fit`, on the files as they are. The same files give the same model."""

    def checker(self) -> Checker:
        """That of the model, which is not written."""

    def write(self) -> str:
        """Write the model, and return its summary."""


class StaleTurnError(Exception):
    """A press that was meant for an earlier question: from a second tab, or sent twice."""


class AnnotationSession:
    """Takes up the asking where the pool's files left it. New answers go to the last of them.

    It takes the user's actions from any thread. Between `start` and `stop` it learns from them.
    """

    def __init__(self, pool: Pool, fitter: Fitter) -> None:
        self.items = pool.items
        self._pool = pool
        self._fitter = fitter
        self._log = _open_log(pool)
        self._names = GroupNames(names_beside(pool.pairs[-1]), pool.answers.finder)
        self._journal = Journal(self._log, self._names)
        self._viewer = Viewer(pool.items)
        self._queue = QuestionQueue(pool.choose, self._lay_out)
        self._measuring: Measuring | None = None
        self._regrouper = Regrouper(pool, self._log, self._names, self._viewer)
        self._turn = secrets.token_hex()
        self._last_action = ""
        self._summary: str | None = None
        # It is held for a change to the files.
        self._changing = threading.RLock()
        self._choosing = BackgroundJob(self._renew_questions)

    def start(self) -> None:
        self._choosing.start()
        self._regrouper.job.start()

    def stop(self) -> None:
        self._choosing.stop()
        self._regrouper.job.stop()

    def state(self) -> View:
        with self._changing:
            asked, names, groups = self._log.asked, self._names.by_row, self._regrouper.groups
            measuring = self._current_measuring()
            last = self._journal.last
            can_undo = last is not None or self._log.has_own_answer
            return {
                "turn": self._turn,
                "counts": _counts(asked),
                "last_action": self._last_action,
                "undo": (last.description if last else "the last answer") if can_undo else None,
                "answer": self._questions_view(self._queue),
                "advice": vars(self._regrouper.advice),
                "n_groups": len(groups.each) if groups else 0,
                "n_named": sum(bool(one.name(names)) for one in groups.each) if groups else 0,
                "measure": measuring
                and self._questions_view(measuring.queue) | measuring.view(asked, groups, names),
                "failure": self._choosing.failure or self._regrouper.job.failure,
                "summary": self._summary,
            }

    def groups(self) -> list[View]:
        groups, names = self._regrouper.current(), self._names.by_row
        return [self._viewer.card(one, groups, names) for one in groups.each] if groups else []

    def group(self, number: int) -> View:
        groups = self._regrouper.shown()
        return self._viewer.group(groups.numbered(number), groups, self._names.by_row)

    def answers(self, search: str, page: int) -> View:
        return self._viewer.answers(self._log.asked, search, page)

    def answer(self, turn: str, step: Step, answer: Answer, picked: int = 0) -> None:
        """Write the answer to the question of this `turn`, and only then move on."""
        with self._changing:
            measuring = self._current_measuring()
            if turn != self._turn or (step == "measure" and measuring is None):
                raise StaleTurnError
            queue = measuring.queue if step == "measure" and measuring else self._queue
            if (screen := queue.screen) is None:
                raise StaleTurnError
            answers = screen.answers(answer, picked)
            description = screen.described(answer, picked)
            with self._journal.change(description, screen):
                self._log.record(answers)
            is_placed = answer == "same" and len(screen.options) > 1
            queue.advance(self._log.asked, placed=screen.question.a if is_placed else None)
            self._have_changed(f"Saved: {description}.")

    def undo(self, turn: str) -> None:
        """Take back the last change. If it was an answer, its question is asked again."""
        with self._changing:
            if turn != self._turn:
                raise StaleTurnError
            if self._journal.last is None:
                screen: Screen | None = self._lay_out(self._log.remove_last())
                description = "the last answer"
            else:
                change = self._journal.undo()
                screen, description = change.screen, change.description
            self._start_anew(screen)
            self._have_changed(f"Undone: {description}.")

    def change(self, number: int, rows: tuple[int, int], answer: Answer) -> None:
        """Give the earlier answer of this `number`, which is about these `rows`, anew."""
        with self._changing:
            asked = self._log.asked[number - 1 : number]
            if asked.pairs.tolist() != [list(rows)]:
                raise InputError("The list of answers has changed. Look again.")
            question = Question(*rows, Origin(asked.origins[0]))
            description = f"answer {number} is now “{answer}”"
            with self._journal.change(description):
                self._log.record({question: answer})
            self._start_anew()
            self._have_changed(f"Saved: {description}.")

    def name(self, number: int, name: str) -> None:
        """Two groups with one name are one, so the name of another merges them."""
        with self._changing:
            groups, names = self._regrouper.shown(), self._names.by_row
            group, name = groups.numbered(number), check_name(name)
            for other in groups.each:
                if name and other is not group and label_key(other.name(names)) == label_key(name):
                    self.move(group.members, other.number)
                    return
            description = f"{group.title(names)} is now {f'called {name}' if name else 'unnamed'}"
            with self._journal.change(description):
                self._names.drop(group.members)
                if name:
                    self._names.give(group.members[0], name)
            self._queue.redraw()
            self._have_changed(f"Saved: {description}.", regroups=False)

    def merge(self, number: int, into: int) -> None:
        self.move(self._regrouper.shown().numbered(number).members, into)

    def move(self, rows: Sequence[int], into: int | None) -> None:
        """Into the group of that number, or else into a new one."""
        with self._changing:
            groups, names = self._regrouper.shown(), self._names.by_row
            target = None if into is None else groups.numbered(into)
            correction = corrections.move(
                self._log.asked, groups, rows, target, self._pool.n_classes
            )
            whole = next((one for one in groups.each if set(one.members) == set(rows)), None)
            moved = whole.title(names) if whole else f"{len(rows)} item{'s' * (len(rows) > 1)}"
            description = f"{moved} went into {target.title(names) if target else 'a new group'}"
            with self._regrouper.moving(rows), self._journal.change(description):
                self._keep_names(groups, rows, target)
                self._log.record(correction)
            self._start_anew()
            self._have_changed(f"Saved: {description}.")

    def dissolve(self, number: int) -> None:
        with self._changing:
            groups = self._regrouper.shown()
            group = groups.numbered(number)
            correction = corrections.dissolve(self._log.asked, groups, group, self._pool.n_classes)
            description = f"{group.title(self._names.by_row)} was dissolved"
            with self._journal.change(description):
                self._names.drop(group.members)
                self._log.record(correction)
            self._start_anew()
            self._have_changed(f"Saved: {description}.")

    def measure(self) -> None:
        """Fit the model and freeze it. The answers of an earlier check count where they hold."""
        self._regrouper.current()
        with self._choosing.paused(), self._regrouper.job.paused():
            basis = self._regrouper.basis()
            self._check_can_fit()
            measuring = Measuring(self._fitter.checker(), basis, self._lay_out)
            measuring.queue.renew(lambda: self._log.asked)
        with self._changing:
            self._measuring = measuring
            self._turn = secrets.token_hex()

    def finish(self) -> None:
        self._check_can_fit()
        # Python's warnings are shared by all threads, and the summary must get this fit's own.
        with self._choosing.paused(), self._regrouper.job.paused():
            self._summary = self._fitter.write()

    def _check_can_fit(self) -> None:
        for kind in ("same", "different"):
            if kind not in self._log.asked.teaching.answers:
                raise InputError(f'No answer is "{kind}" yet, so there is no model. Answer more.')
        if self._pool.n_classes == 2 and len(set(self._names.by_row.values())) == 1:
            raise InputError("Only one of the two groups has a name. Name the other one too.")
        self._pool.check_unchanged()

    def _keep_names(self, groups: Groups, moved: Sequence[int], target: Group | None) -> None:
        """A name stays with its group when the item that bears it leaves, or else goes along."""
        names = self._names.by_row
        is_target_named = target is not None and bool(target.name(names))
        for row in filter(names.__contains__, moved):
            source = groups.of_member.get(row)
            staying = [one for one in source.members if one not in moved] if source else []
            if staying or is_target_named:
                self._names.drop([row])
            if staying and not any(one in self._names.by_row for one in staying):
                self._names.give(staying[0], names[row])

    def _start_anew(self, screen: Screen | None = None) -> None:
        is_check = screen is not None and screen.question.origin in CHECKS
        if not is_check:
            self._queue.restart(screen)
        if self._measuring is not None:
            self._measuring.queue.restart(screen if is_check else None)

    def _have_changed(self, action: str, *, regroups: bool = True) -> None:
        self._last_action = action
        self._turn = secrets.token_hex()
        if regroups:
            self._choosing.wake()
            self._regrouper.job.wake()

    def _current_measuring(self) -> Measuring | None:
        measuring = self._measuring
        return measuring if measuring and measuring.basis == self._regrouper.basis() else None

    def _lay_out(self, question: Question) -> Screen:
        names, may_pick = self._names.by_row, self._viewer.may_pick
        return screen_for(
            question, self._log.asked, self._regrouper.groups, names, may_pick=may_pick
        )

    def _questions_view(self, queue: QuestionQueue) -> View:
        screen = queue.screen
        upcoming = [row for question in queue.upcoming for row in question.rows]
        return {
            "question": screen and self._viewer.screen(screen),
            "is_exhausted": screen is None and queue.is_exhausted,
            "next_pictures": [one for row in upcoming for one in self._viewer.pictures(row)],
        }

    def _renew_questions(self) -> None:
        measuring = self._current_measuring()
        for queue in [measuring.queue, self._queue] if measuring else [self._queue]:
            queue.renew(lambda: self._log.asked)


def _open_log(pool: Pool) -> AnswerLog:
    path, answers, words = pool.pairs[-1], pool.answers, pool.spec.answers
    layout = PairsLayout.of(answers.tables[-1], words) if is_begun(path) else PairsLayout()
    file = PairsFile(path, layout)
    file.begin()
    earlier = AskedPairs.in_files(answers, n_files=len(pool.pairs) - 1)
    return AnswerLog(file, earlier, answers.finder, layout.vocabulary)


def _counts(asked: AskedPairs) -> str:
    counts = {kind: int((asked.answers == kind).sum()) for kind in ANSWERS}
    each = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    return f"{sum(counts.values()):,} saved: {each}"
