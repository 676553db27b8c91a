"""The manual against the code."""

import re

import pytest

from project import REPOSITORY
from sdulearn.workflow.methods import METHODS
from sdulearn.workflow.params import Params, Section

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in read(p)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL)), names)
    assert names["model"].accuracy_ > 0.9


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\(([^):#]+)[)#]", read(page))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_method_and_key_is_documented():
    manual = "".join(map(read, PAGES))
    keys = [*METHODS]
    for name, field in Params.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, Section)
        keys += field.annotation.model_fields if is_section else [name]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []
