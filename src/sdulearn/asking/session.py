"""The state behind the page: its questions, its refits in the background, and what it shows."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sdulearn.asking.group_names import GroupNames
from sdulearn.asking.items import FieldComparer, Items, Question
from sdulearn.asking.pairs_file import ANSWERS, Answer, PairsFile, PairsLayout, is_begun
from sdulearn.asking.pool import AskedPairs, Pool
from sdulearn.asking.question_queue import QuestionQueue
from sdulearn.asking.refits import Checkpoint, Group, Progress, Refit, Refitter, advise
from sdulearn.core.errors import InputError
from sdulearn.tables.content_keys import is_content_key

WriteModel = Callable[[Path | None], str]
"""Given any file of labels, it fits and writes a model, and returns the summary to show."""

View = dict[str, Any]

# Nobody compares more fields than this, or longer ones. A text is shown whole, as it is read.
_MAX_FIELDS = 40
_MAX_FIELD_LENGTH = 1000
# An example takes two or three lines.
_MAX_CAPTION_LENGTH = 90
_N_CAPTION_FIELDS = 2
_N_WRITTEN_EXAMPLES = 4


def files_beside(pairs: Path) -> tuple[Path, Path]:
    """Where the groups' names and the checkpoints are kept, such as pairs.labels.csv."""
    return pairs.with_name(f"{pairs.stem}.labels.csv"), pairs.with_name(
        f"{pairs.stem}.progress.csv"
    )


class AnnotationSession:
    """Takes up the asking where the pool's files left it. New answers go to the last of them.

    It takes the user's actions from any thread. Between `start` and `stop` it learns from them.
    """

    def __init__(self, pool: Pool, write_model: WriteModel) -> None:
        path, answers, ids = pool.pairs[-1], pool.answers, pool.items.ids
        layout = PairsLayout()
        if is_begun(path):
            layout = PairsLayout.of(answers.tables[-1], pool.spec.answers)
        file = PairsFile(path, layout)
        file.begin()
        asked = AskedPairs.in_files(answers)
        names_path, progress_path = files_beside(path)

        self.items = pool.items
        self._queue = queue = QuestionQueue(file, ids, asked, choose=pool.choose, draw=pool.draw)
        self._names = GroupNames(names_path, answers.finder)
        self._progress = Progress(progress_path, asked.n_answered)
        self._refitter = Refitter(pool, self._names, self._progress)
        self._viewer = _Viewer(pool.items)
        self._write_model = write_model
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
            return self._write_model(self._refitter.labels_file())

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


class _Viewer:
    """Questions and groups as the page's script takes them, with users' text cut to fit."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._comparer = FieldComparer(items)

    def question(self, question: Question) -> View:
        """Whether it was chosen is left out, since that could sway the answer."""
        fields = self._comparer.compare(question.a, question.b)
        most_different = sorted(fields, key=lambda field: -field.gap)[:_MAX_FIELDS]
        shown_names = {field.name for field in most_different}
        shown = [
            replace(field, values=_cut_both(field.values))
            for field in fields
            if field.name in shown_names
        ]
        return {
            "items": [self._item(question.a), self._item(question.b)],
            "fields": [asdict(field) for field in shown],
            "n_hidden_fields": len(fields) - len(shown),
        }

    def pictures(self, row: int) -> list[str]:
        """The addresses of a row's pictures. They hold numbers, and never a path."""
        return [
            f"picture/{row}/{number}"
            for number, name in enumerate(self._items.names_of("image"))
            if self._items.picture(row, name) is not None
        ]

    def groups(self, refit: Refit, names: dict[int, str]) -> list[View]:
        """`names` are labels of rows. A group goes by those of its own rows."""
        return [self._group(group, refit, names) for group in refit.groups]

    def _item(self, row: int) -> View:
        cells = self._cells(row)
        texts = [{"name": name, "value": cells[name]} for name in self._items.names_of("text")]
        return {"id": self._id(row), "pictures": self.pictures(row), "texts": texts}

    def _group(self, group: Group, refit: Refit, names: dict[int, str]) -> View:
        named = [row for row in names if refit.group_of_row[row] == group.number]
        rows = list(dict.fromkeys([*named, *group.examples]))[: len(group.examples)]
        if not self._items.names_of("image") and len(rows) > _N_WRITTEN_EXAMPLES:
            rows = rows[::2]
        return {
            "name": " / ".join(dict.fromkeys(names[row] for row in named)),
            "share": group.share,
            "examples": [self._example(row, refit.important_columns) for row in rows],
        }

    def _example(self, row: int, important_columns: list[str]) -> View:
        cells = self._cells(row)
        texts = [cells[name] for name in self._items.names_of("text")]
        fields = self._items.names_of("field")
        important = [name for name in important_columns if name in cells] or fields
        parts = texts or [f"{name} {cells[name]}" for name in important[:_N_CAPTION_FIELDS]]
        return {
            "row": row,
            "id": self._id(row),
            "picture": next(iter(self.pictures(row)), None),
            "caption": _cut(", ".join(parts), _MAX_CAPTION_LENGTH),
        }

    def _id(self, row: int) -> str:
        name = self._items.ids[row]
        return f"row {row}" if is_content_key(name) else _cut(name, _MAX_FIELD_LENGTH)

    def _cells(self, row: int) -> dict[str, str]:
        names = [column.name for column in self._items.columns]
        return dict(zip(names, self._items.cells(row), strict=True))


def _cut_both(values: tuple[str, str]) -> tuple[str, str]:
    return _cut(values[0], _MAX_FIELD_LENGTH), _cut(values[1], _MAX_FIELD_LENGTH)


def _cut(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
