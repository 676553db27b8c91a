import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asking import lines_of
from sdulearn.asking.items import Question
from sdulearn.asking.pairs_file import PairsFile, PairsLayout
from sdulearn.asking.pool import AskedPairs
from sdulearn.asking.question_queue import QuestionQueue, StaleTurnError
from sdulearn.asking.session import BackgroundJob

N_ROWS = 6
PAIRS = list(combinations(range(N_ROWS), 2))
NOTHING = AskedPairs(
    pairs=np.empty((0, 2), int), answers=np.empty(0, str), chosen=np.empty(0, bool)
)


def choose(asked, n):
    return asked.unasked(Question(a, b, chosen=True) for a, b in PAIRS)[:n]


def draw(asked, n):
    return asked.unasked(Question(b, a, chosen=False) for a, b in reversed(PAIRS))[:n]


def queue_in(folder, choose=choose):
    file = PairsFile(Path(folder) / "pairs.csv", PairsLayout())
    file.begin()
    ids = [str(row) for row in range(N_ROWS)]
    return QuestionQueue(file, ids, NOTHING, choose=choose, draw=draw), file.path


@pytest.fixture(autouse=True, scope="module")
def _no_wait_for_the_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda descriptor: None)
        yield


ACTIONS = ["same", "different", "not sure", "undo", "stale", "renew", "random", "chosen"]


@given(st.lists(st.sampled_from(ACTIONS), min_size=20, max_size=60))
def test_the_file_holds_just_the_answers_that_stand(actions):
    with tempfile.TemporaryDirectory() as folder:
        queue, path = queue_in(folder)
        standing = []
        spent_key = "none yet"
        for action in actions:
            turn = queue.turn()
            assert bool(turn.questions) == (len(standing) < len(PAIRS))
            if action == "renew":
                queue.renew_questions()
            elif action in ("random", "chosen"):
                queue.set_only_random(action == "random")
            elif action == "stale":
                with pytest.raises(StaleTurnError):
                    queue.answer(spent_key, "same")
            elif action == "undo" and standing:
                queue.undo(turn.key)
                assert queue.turn().questions[0] == standing.pop()[0]
                spent_key = turn.key
            elif action != "undo" and turn.questions:
                queue.answer(turn.key, action)
                standing.append((turn.questions[0], action))
                spent_key = turn.key
            if queue.turn().key == turn.key:
                assert queue.turn().questions[:1] == turn.questions[:1]

        written = [list(line.values()) for line in lines_of(path)]
        assert written == [
            [str(one.a), str(one.b), answer, str(one.chosen).lower()] for one, answer in standing
        ]
        assert len({one.rows for one, _ in standing}) == len(standing) == len(queue.asked)


def test_presses_at_the_same_moment_count_once(tmp_path):
    queue, path = queue_in(tmp_path)
    key = queue.turn().key
    with ThreadPoolExecutor(8) as pool:
        presses = [pool.submit(queue.answer, key, "same") for _ in range(8)]
    assert sum(press.exception() is None for press in presses) == 1
    assert len(lines_of(path)) == 1


def test_an_answer_that_cannot_be_written_is_asked_again(tmp_path, monkeypatch):
    queue, path = queue_in(tmp_path)
    before = queue.turn()

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        with pytest.raises(OSError, match="No space"):
            queue.answer(before.key, "same")
    assert queue.turn().questions == before.questions
    queue.answer(before.key, "same")
    assert len(lines_of(path)) == 1


def test_answering_does_not_wait_for_the_choice_of_questions(tmp_path):
    has_begun = threading.Event()
    may_end = threading.Event()

    def slow_choose(asked, n):
        has_begun.set()
        may_end.wait()
        return choose(asked, n)

    queue, path = queue_in(tmp_path, slow_choose)
    job = BackgroundJob(queue.renew_questions)
    job.start()
    has_begun.wait()
    for _ in range(3):
        queue.answer(queue.turn().key, "same")
    may_end.set()
    job.stop()
    while (turn := queue.turn()).questions:
        queue.answer(turn.key, "different")

    lines = lines_of(path)
    assert [line["chosen"] for line in lines[:3]] == ["false"] * 3
    assert lines[5]["chosen"] == "true"
    assert len({frozenset((line["a"], line["b"])) for line in lines}) == len(lines) == len(PAIRS)


def test_a_failed_job_says_why():
    has_run = threading.Event()

    def job():
        has_run.set()
        raise ValueError("too few")

    background = BackgroundJob(job)
    background.start()
    has_run.wait()
    background.stop()
    assert background.failure == "too few"
