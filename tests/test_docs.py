"""The manual against the code. test_examples.py runs its examples."""

import re
import runpy

import pytest

from manual import PAGES, read
from notebook_runs import pictures_of
from project import REPOSITORY
from sdulearn import cli
from sdulearn.core.records import Section
from sdulearn.experiments.entries import AnsweredPairs, LabelledTable, MethodEntry
from sdulearn.experiments.params import Params
from sdulearn.models.method_table import METHODS


@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_the_tour_notebook_runs():
    assert pictures_of("tour.ipynb") == 3


def anchors(page):
    """Those that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = read(REPOSITORY / "README.md")
    pages = [page.relative_to(REPOSITORY).as_posix() for page in PAGES[1:]]
    assert [page for page in pages if f"]({page})" not in readme] == []


def test_the_version_is_printed(capsys):
    assert cli.run(["--version"]) == 0
    assert re.fullmatch(r"sdulearn \d+\.\d+\.\d+\n", capsys.readouterr().out)


def test_every_method_and_key_is_documented():
    manual = "".join(map(read, PAGES))
    keys = [*METHODS]
    for name, field in Params.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, Section)
        keys += field.annotation.model_fields if is_section else [name]
    keys += [*AnsweredPairs.model_fields, *LabelledTable.model_fields, *MethodEntry.model_fields]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []


def test_the_benchmarks_tables_replace_those_of_the_results_page():
    page = runpy.run_path(str(REPOSITORY / "benchmarks/page.py"))
    tables = page["speed_tables"]("Two cores.\n\n## threads\n\n| new |\n")
    old = "<!-- threads -->\n| old |\n<!-- end -->\nText.\n<!-- rows -->\n| kept |\n<!-- end -->"
    assert page["filled"](old, tables) == old.replace("old", "new")
