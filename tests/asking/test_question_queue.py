import threading
from itertools import combinations

from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.background import BackgroundJob
from sdulearn.asking.question_queue import QuestionQueue
from sdulearn.asking.screens import Option, Screen

QUESTIONS = [Question(*pair) for pair in combinations(range(8), 2)]


def test_answering_goes_on_while_a_batch_is_chosen_and_nothing_is_asked_twice():
    answered = []

    def asked():
        return AskedPairs.of(answered, ["same"] * len(answered))

    def answer():
        answered.append(queue.screen.question)
        queue.advance(asked())

    def choose(before, n):
        while queue.screen:
            answer()
        return before.unasked(QUESTIONS)[:n]

    queue = QuestionQueue(choose, lambda question: Screen([Option(question, [question.b])]))
    while not queue.is_exhausted:
        queue.renew(asked)
        if queue.screen:
            answer()
    assert answered == QUESTIONS


def test_a_batch_of_old_questions_exhausts_the_queue():
    queue = QuestionQueue(lambda asked, n: QUESTIONS[:1], lambda question: Screen([]))
    queue.renew(lambda: AskedPairs.of(QUESTIONS[:1], ["not sure"]))
    assert queue.is_exhausted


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
