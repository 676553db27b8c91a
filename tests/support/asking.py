"""`sdulearn ask` in a process of its own, and someone who answers it."""

import csv
import re
import time
from contextlib import contextmanager
from pathlib import Path

import requests

from forked import forked, log_of, status_of


@contextmanager
def asking(arguments):
    """Yield the process and the address of its page. It is killed on leaving."""
    with forked(Path.cwd(), "ask", *arguments.split()) as process:
        while not (address := re.search(r"(http://127\.0\.0\.1:\d+/[\w-]+/)\n", log_of(Path()))):
            assert status_of(process, seconds=0.05) is None, log_of(Path())
        yield process, address[1]


def lines_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def right_answer(question, class_of):
    """The answer and the option that someone who knows the classes gives to the page's question."""
    classes = [class_of[option["members"][0]["id"]] for option in question["options"]]
    own = class_of[question["item"]["id"]]
    return (
        {"answer": "same", "picked": classes.index(own)}
        if own in classes
        else {"answer": "different"}
    )


class Client:
    """The requests that the page's script makes."""

    def __init__(self, address):
        self.address = address
        self.origin = address.rsplit("/", 2)[0]
        self._session = requests.Session()
        self._session.trust_env = False

    def get(self, path, **headers):
        return self._session.get(self.address + path, headers=headers)

    def post(self, path, headers=None, **body):
        headers = {"Origin": self.origin} if headers is None else headers
        return self._session.post(self.address + path, json=body, headers=headers)

    def do(self, path, **body):
        reply = self.post(path, **body)
        assert reply.ok, reply.text
        return reply.json()

    @property
    def state(self):
        return self.get("state").json()

    def asking(self, step="answer"):
        """The state, once the step has a question or will get none."""
        deadline = time.monotonic() + 300  # A stall must fail, and not hang.
        while not ((state := self.state)[step]["question"] or state[step]["is_exhausted"]):
            assert not state["failure"]
            assert time.monotonic() < deadline, state
            time.sleep(0.02)
        return state

    def answer(self, class_of, count=1000, step="answer"):
        for _ in range(count):
            state = self.asking(step)
            if not state[step]["question"]:
                return
            press = right_answer(state[step]["question"], class_of)
            self.do("answer", turn=state["turn"], step=step, **press)

    def members(self):
        """The ids of each group's members, by its number."""
        numbers = [card["number"] for card in self.get("groups").json()]
        groups = {number: self.get(f"groups/{number}").json() for number in numbers}
        return {number: [one["id"] for one in group["members"]] for number, group in groups.items()}


def shown_ids(page):
    """The item and the first member of each group beside it, once they may be answered."""
    page.wait_for_selector('#different[aria-disabled="false"]')
    firsts = ".subject article, .members article:first-child"
    if not page.locator(".subject").count():
        firsts = "thead th[data-id]:nth-child(-n+3)"
    return page.locator(firsts).evaluate_all("all => all.map((one) => one.dataset.id)")


def answer_by_key(page, class_of, count):
    """Answer truthfully, and return the ids that were shown."""
    shown = []
    for _ in range(count):
        item, *members = ids = shown_ids(page)
        classes = [class_of[member] for member in members]
        key = "d"
        if class_of[item] in classes:
            key = "s" if len(members) == 1 else str(1 + classes.index(class_of[item]))
        page.keyboard.press(key)
        shown.append(tuple(ids))
    shown_ids(page)
    return shown
