"""The manual against the code."""

import inspect
import re
import runpy
import sys

import nbformat
import pytest
from docstring_parser import DocstringStyle, parse
from matplotlib import pyplot
from ruamel.yaml import YAML

from project import REPOSITORY
from sdulearn import cli
from sdulearn.core.records import Section
from sdulearn.experiments.entries import AnsweredPairs, LabelledTable, MethodEntry
from sdulearn.experiments.params import Params
from sdulearn.models.method_table import METHODS

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
EXTENDING = REPOSITORY / "docs/extending.md"
OWN_DATA = REPOSITORY / "docs/own-data.md"


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in read(p) and p != EXTENDING], ids=lambda p: p.name
)
@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    assert cli.run(["example"]) == 0
    exec("\n".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL)), names)
    assert getattr(names["model"], "estimator_", names["model"]).accuracy_ > 0.9


def test_the_first_run_prints_what_the_manual_shows(tmp_path, monkeypatch, capsys):
    def outline(text):
        """Another processor's rounding may move the figures, and the rows and columns named."""
        return re.sub(r": .*…|\d[\d.]*|(worst|mean)\s+\w+", "0", text).split()

    monkeypatch.chdir(tmp_path)
    (console,) = re.findall(r"```console\n(.*?)```", read(OWN_DATA), re.DOTALL)
    steps = re.findall(r"^\$ sdulearn (.*)\n([^$]*)", console, re.MULTILINE)
    assert len(steps) == 4
    for command, shown in steps:
        assert cli.run(command.split()) == 0
        assert outline(capsys.readouterr().out) == outline(shown)


@pytest.mark.slow
def test_the_worked_example_of_a_new_method_runs(project, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", read(EXTENDING), re.DOTALL)
    (entry,) = re.findall(r"```yaml\n(.*?)```", read(EXTENDING), re.DOTALL)
    (project.root / "network.py").write_text(code)
    entry = YAML(typ="safe").load(entry)
    entry["methods"]["network"] |= {"settings": {"n_steps": 50}, "ablate": {}}
    project.set({"run.methods": ["network"], "methods": entry["methods"], "seeds": 1})
    project.set({"tune.trials": 2, "attack.black_box_rows": 10, "attack.black_box_queries": 80})
    project.run_stages()
    (result,) = project.runs("params.stage = 'result' AND params.method = 'network'")
    figures = result.data.metrics
    assert figures["constant"] + 0.15 < min(figures["clean"], figures["balanced"])
    assert figures["worst"] <= figures["pgd"] < figures["clean"]
    assert "certified" not in figures
    assert "one hidden layer" in (project.root / "results/report/report.md").read_text()
    assert cli.run(["register"]) == 0

    # The registered model brings the module with it.
    (project.root / "network.py").unlink()
    script = (
        "import mlflow, numpy;"
        "model = mlflow.pyfunc.load_model('models:/digits@champion');"
        "test = numpy.load('data/pairs/digits/truth.npz');"
        "print((model.predict(test['X_test']).prediction == test['y_test']).mean())"
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.client.tracking_uri)
    accuracy = float(project.run(sys.executable, "-c", script).split()[-1])
    assert accuracy == pytest.approx(figures["clean"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_the_tour_notebook_runs():
    """In this process, since a kernel of its own would take as long to start."""
    pyplot.switch_backend("agg")
    pyplot.close("all")
    cells = nbformat.read(REPOSITORY / "notebooks/tour.ipynb", as_version=4).cells
    exec("\n".join(cell.source for cell in cells if cell.cell_type == "code"), {})
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    pyplot.close("all")
    for figure in figures:
        figure.draw_without_rendering()
    assert len(figures) == 3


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


def test_the_reference_is_that_of_the_docstrings():
    maker = runpy.run_path(str(REPOSITORY / "docs/make_reference.py"))
    assert read(maker["PAGE"]) == maker["page"](), "Run `make reference`."


def test_the_docstrings_list_every_parameter_and_no_other():
    maker = runpy.run_path(str(REPOSITORY / "docs/make_reference.py"))
    for name, thing in maker["public_objects"]().items():
        items = parse(inspect.getdoc(thing), DocstringStyle.NUMPYDOC).params
        listed = [n for item in items if item.args[0] == "param" for n in item.arg_name.split(", ")]
        if listed:
            assert sorted(listed) == sorted(inspect.signature(thing).parameters), name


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
