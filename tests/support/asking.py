"""`sdulearn ask` in a process of its own, and someone who answers it."""

import csv
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def asking(arguments):
    """Yield the process and the address of its page. It is killed on leaving."""
    command = [sys.executable, "-m", "sdulearn", "ask", *arguments.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            printed = ""
            for line in process.stdout:
                printed += line
                if address := re.search(r"http://127\.0\.0\.1:\d+/[\w-]+/", line):
                    yield process, address[0]
                    return
            raise AssertionError(printed)
        finally:
            process.kill()


def lines_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def shown_ids(page):
    """The two items of the question, once it may be answered."""
    page.wait_for_selector('#same[aria-disabled="false"]')
    return page.locator("#question .id").all_text_contents()


def answer_by_key(page, class_of, count):
    """Answer truthfully, and return the pairs that were shown."""
    pairs = []
    for _ in range(count):
        a, b = shown_ids(page)
        page.keyboard.press("s" if class_of[a] == class_of[b] else "d")
        pairs.append((a, b))
    shown_ids(page)
    return pairs
