"""The state behind the page: its questions, its refits in the background, and what it shows."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import asdict

from sdulearn.asking.items import Items
from sdulearn.asking.page.progress import Checkpoint, Progress, advise
from sdulearn.asking.page.questions import QuestionQueue
from sdulearn.asking.page.refits import GroupNames, Refitter
from sdulearn.asking.page.views import View, Viewer
from sdulearn.asking.pool import ANSWERS, Answer, AskedPairs
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError

WriteModel = Callable[[FitRequest], str]
"""Fits and writes a model, and returns the summary to show."""


class AnnotationSession:
    """Takes the user's actions from any thread. Between `start` and `stop` it learns from them."""

    def __init__(
        self,
        request: FitRequest,
        *,
        items: Items,
        queue: QuestionQueue,
        names: GroupNames,
        progress: Progress,
        write_model: WriteModel,
    ) -> None:
        self.items = items
        self._queue = queue
        self._names = names
        self._progress = progress
        self._write_model = write_model
        self._viewer = Viewer(items)
        self._refitter = Refitter(request, items, names, progress)
        self._naming = threading.Lock()
        # A refit may take a minute, and the questions must not wait for it.
        self._choosing = BackgroundJob(queue.renew_questions)
        self._refitting = BackgroundJob(lambda: self._refitter.refit_if_due(queue.asked))

    def start(self) -> None:
        self._queue.renew_questions()
        self._choosing.start()
        self._refitting.start()

    def stop(self) -> None:
        self._choosing.stop()
        self._refitting.stop()

    def answer(self, turn: str, answer: Answer) -> None:
        self._queue.answer(turn, answer)
        self._choosing.wake()
        self._refitting.wake()

    def undo(self, turn: str) -> None:
        self._queue.undo(turn)
        self._refitting.wake()

    def set_only_random(self, only_random: bool) -> None:
        self._queue.set_only_random(only_random)
        self._choosing.wake()

    def name_group(self, row: int, name: str) -> None:
        """Give a name to the group of which `row` is an example."""
        with self._naming:
            self._names.give(row, name, in_place_of=self._refitter.named_rows_beside(row))
        self._refitting.wake()

    def finish(self) -> str:
        """Write the model, and return its summary."""
        asked = self._queue.asked
        for kind in ("same", "different"):
            if not asked.count(kind):
                raise InputError(f'No answer is "{kind}" yet, so there is no model. Answer more.')
        # Python's warnings are shared by all threads, and the summary must get this fit's own.
        with self._choosing.paused(), self._refitting.paused():
            return self._write_model(self._refitter.final_request())

    def state(self) -> View:
        """All that the page shows."""
        turn = self._queue.turn()
        refit = self._refitter.latest
        checkpoints = self._progress.checkpoints
        latest = checkpoints[-1] if checkpoints else None
        upcoming_rows = [row for question in turn.questions[1:] for row in question.rows]
        return {
            "turn": turn.key,
            "question": self._viewer.question(turn.questions[0]) if turn.questions else None,
            "next_pictures": [one for row in upcoming_rows for one in self._viewer.pictures(row)],
            "last_answer": turn.last_answer,
            "only_random": turn.only_random,
            "counts": _counts(turn.asked),
            "advice": advise(latest),
            "estimate": _estimate(latest, refit.withheld_reason if refit else None),
            "checkpoints": [_without_nan(checkpoint) for checkpoint in checkpoints],
            "groups": self._viewer.groups(refit, self._names.by_row) if refit else [],
            "groups_note": self._groups_note(),
        }

    def _groups_note(self) -> str:
        refit = self._refitter.latest
        sentences = ["None yet."]
        if refit is not None:
            sentences = [
                f"From {refit.n_answers:,} answers. A name sticks to the group's first example."
            ]
        if self._refitting.failure:
            sentences.append(f"The last refit failed: {self._refitting.failure}")
        elif self._refitting.is_busy:
            sentences.append("Refitting…")
        if self._choosing.failure:
            sentences.append(f"The questions are random, since: {self._choosing.failure}")
        return " ".join(sentences)


def _counts(asked: AskedPairs) -> str:
    each = ", ".join(f"{asked.count(kind):,} {kind}" for kind in ANSWERS)
    return f"{sum(map(asked.count, ANSWERS)):,} saved: {each}"


def _estimate(latest: Checkpoint | None, withheld_reason: str | None) -> str:
    if latest is None:
        return ""
    if math.isnan(latest.accuracy):
        return f"Accuracy is not estimated yet. {withheld_reason or ''}"
    return (
        f"Estimated accuracy: {latest.accuracy:.0%} (95% interval {latest.low:.0%} to "
        f"{latest.high:.0%}). Putting all items in the largest group gets {latest.constant:.0%}."
    )


def _without_nan(checkpoint: Checkpoint) -> View:
    """JSON has null in its place."""
    return {
        name: None if math.isnan(value) else value for name, value in asdict(checkpoint).items()
    }


class BackgroundJob:
    """Runs `job` after each `wake`. Wakes that come while it runs are served by one more run."""

    def __init__(self, job: Callable[[], None]) -> None:
        self.failure: str | None = None
        """Why the last run failed, if it did."""
        self._job = job
        self._is_wanted = threading.Event()
        self._running = threading.Lock()
        self._is_stopped = False
        # The context holds the wording of messages, which a new thread would lose.
        self._thread = threading.Thread(target=copy_context().run, args=[self._serve], daemon=True)

    @property
    def is_busy(self) -> bool:
        return self._is_wanted.is_set() or self._running.locked()

    def start(self) -> None:
        self._thread.start()
        self.wake()

    def wake(self) -> None:
        self._is_wanted.set()

    def stop(self) -> None:
        """Let the run in progress end, and start no other."""
        self._is_stopped = True
        self.wake()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Wait for the run in progress, and start none within the block."""
        with self._running:
            yield

    def _serve(self) -> None:
        while self._is_wanted.wait() and not self._is_stopped:
            with self._running:
                self._is_wanted.clear()
                self._run_once()
            if self._is_stopped:
                return

    def _run_once(self) -> None:
        try:
            self._job()
        except Exception as error:  # Answering must go on, whatever became of the job.
            logging.getLogger(__name__).debug("A background job failed.", exc_info=True)
            self.failure = str(error) or type(error).__name__
        else:
            self.failure = None
