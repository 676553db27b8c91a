"""The manual's pages, and the examples on them."""

import re
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parents[2]
PAGES = [_ROOT / "README.md", *sorted(_ROOT.glob("docs/**/*.md"))]


class Example(NamedTuple):
    language: str
    text: str

    @property
    def commands(self):
        return [re.sub(r"\s+#.*", "", line) for line in self.text.splitlines()]


def read(page):
    return page.read_text(encoding="utf-8")


def examples(name):
    """The fenced blocks of the first page of this name, in order."""
    page = next(page for page in PAGES if page.name == name)
    return [Example(*found) for found in re.findall(r"```(\w*)\n(.*?)```", read(page), re.DOTALL)]
