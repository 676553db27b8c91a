"""The manual's examples, followed from the top of each page as a reader would."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML
from sklearn.datasets import load_digits

import sdulearn
import shortcuts
from forked import printed_by
from manual import PAGES, examples, read
from project import REPOSITORY, TINY, Project
from sdulearn import cli
from sdulearn.cli import ask
from sdulearn.experiments.tracking.writer import CARRIED_CODE

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_page_with_examples_is_followed():
    """test_reference.py has the generated pages, and test_spark.py the example of Spark."""
    followed = {"README", "experiments", "your-data", "files", "production", "robustness"}
    generated = {"reference", "commands"}
    assert {page.stem for page in PAGES if "```" in read(page)} == followed | generated


def test_the_readme_repeats_make_targets_and_the_guide():
    """test_repro.py runs its commands for researchers."""
    make, _researchers, _python, practitioners = examples("README.md")
    targets = re.findall(r"^([\w-]+):", read(REPOSITORY / "Makefile"), re.MULTILINE)
    assert {line.removeprefix("make ") for line in make.commands} <= set(targets)
    guide = [line for example in examples("your-data.md") for line in example.commands]
    assert practitioners.commands == guide[:3]


@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize("page", ["README.md", "robustness.md"])
def test_the_python_examples(page):
    (code,) = [one.text for one in examples(page) if one.language == "python"]
    exec(code, names := {})
    assert names["model"].accuracy_ > 0.9


@pytest.mark.usefixtures("short_search")
def test_the_example_of_a_pairs_file(command):
    (example,) = examples("files.md")
    Path("more.csv").write_text(example.text)
    command("example")
    printed = command("fit points.csv --pairs pairs.csv --pairs more.csv --classes 2 -o model.sdu")
    assert "1 of them chosen" in printed


@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
def test_registering_and_loading(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # Loading puts the model's code first.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    Project(tmp_path).add_empty_stores()
    register, load, _spark = examples("production.md")
    for line in register.commands:
        command(line.removeprefix("sdulearn "))
    exec(load.text, names := {})
    new = pd.read_csv("new.csv")
    expected = sdulearn.load("cells.sdu").predict(new)
    assert names["model"].predict(new).prediction.tolist() == expected.tolist()


def fill_sheet(path, class_of):
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.rows
    for row in rows:
        cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
        if "label" in cells:
            cells["label"].value = class_of[cells["id"].value]
        else:
            is_same = class_of[cells["a"].value] == class_of[cells["b"].value]
            cells["answer"].value = "same" if is_same else "different"
    book.save(path)


def answer_on_page(page, class_of):
    while not page.state["advice"]["has_enough"]:
        page.answer(class_of, 10)
    for number, members in page.members().items():
        page.do("name", group=number, name=class_of[members[0]])
    page.do("measure")
    page.answer(class_of, step="measure")
    page.do("finish")


def outline(text):
    """Another processor's rounding may move the figures, and the rows and columns named."""
    return re.sub(r": .*…|\d[\d.]*|(worst|mean)\s+\w+", "0", text).split()


@pytest.mark.slow
@pytest.mark.usefixtures("short_search")
def test_the_practitioners_guide(open_page, embed, monkeypatch, capsys):
    """The pictures' pixels stand in for their embeddings."""
    monkeypatch.setattr("sdulearn.asking.measuring.N_CHECKED_ROWS", 15)
    monkeypatch.setitem(ask._DEFAULT_SHEET_SIZES, "measure", 60)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))[:250]
    class_of = {f"{n:03}.png": f"digit {digits.target[row]}" for n, row in enumerate(order, 1)}
    names = {}

    def run(line):
        arguments = shlex.split(line)[1:]
        if arguments[0] == "ask" and "--sheet" not in arguments:
            return answer_on_page(open_page(" ".join(arguments[1:])), class_of)
        capsys.readouterr()
        assert cli.run(arguments) == 0
        if "--sheet" in arguments:
            fill_sheet(arguments[arguments.index("--sheet") + 1], class_of)
        if "--pictures" in arguments:
            files = [Path("digits", name) for name in class_of]
            pixels = np.array([np.ravel(Image.open(file).resize((8, 8))) for file in files])
            embed("image", files, pixels - pixels.mean(axis=0))
        return capsys.readouterr().out

    for example in examples("your-data.md"):
        if example.language == "python":
            exec(example.text, names)
        elif example.language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n([^$]*)", example.text, re.MULTILINE):
                assert outline(run(line)) == outline(shown)
        else:
            for line in example.commands:
                run(line)

    predicted = pd.read_csv("predictions.csv", index_col=0).prediction
    assert np.mean(predicted == pd.Series(class_of)) > 0.9
    for path in ("model.sdu", "team.sdu"):
        model = sdulearn.load(path).estimator_
        assert set(model.classes_) == set(class_of.values())
        assert model.measured_["accuracy"] > 0.8
    assert {"reason_1", "certified"} <= set(pd.read_csv("why.csv"))
    assert Path("doubts.csv").exists()
    assert names["check"].accuracy_interval_[0] > 0.8


def follow_in_project(project, line):
    """Returns the steps that the command ran."""
    program, *arguments = shlex.split(line)
    if line == "dvc exp run --run-all":
        return project.run_queue()
    if program == "dvc":
        return project.dvc(*arguments)
    if program == "git":
        project.run(program, *arguments)
    elif line != "sdulearn ui":  # test_repro.py starts that, and opens its links.
        assert cli.run(arguments) == 0
    return set()


def results_of(project):
    rows = [row.data for row in project.results()]
    return {
        (row.params["method"], str(float(row.params["pairs.wrong_answers"]))): row.metrics
        for row in rows
    }


def make_small(project):
    project.set(TINY | {"seeds": 1, "tune.trials": 2, "attack.curve": [], "attack.other_norms": {}})
    project.set({"attack.black_box_rows": 10, "attack.black_box_queries": 80})
    project.set({"run.skip": {"cells": ["pair"]}, "ablate.datasets": []})


@pytest.mark.slow
@pytest.mark.forks
def test_the_researchers_guide(tmp_path, monkeypatch):
    shortcuts.take_all(monkeypatch)
    monkeypatch.setattr("sdulearn.experiments.tracking.writer.CARRIED_CODE", CARRIED_CODE)
    start, table, network, entries, *mine, colleagues, plan = examples("experiments.md")
    init, enter = start.commands
    assert cli.run(init.split()[1:]) == 0
    project = Project(tmp_path / enter.removeprefix("cd "))
    monkeypatch.chdir(project.root)
    project.run("git", "init", "--quiet", "--bare", tmp_path / "origin")
    project.run("git", "remote", "add", "origin", tmp_path / "origin")
    exec(table.text, {})
    Path("network.py").write_text(network.text)
    make_small(project)
    for section, keys in YAML(typ="safe").load(entries.text).items():
        project.set({f"{section}.{key}": value for key, value in keys.items()})
    project.set({"methods.network.settings.n_steps": 50})
    project.drop_other_datasets()
    for line in (line for example in [*mine, plan] for line in example.commands):
        follow_in_project(project, line)

    figures = results_of(project)["network", "0.0"]
    assert figures["constant"] + 0.15 < min(figures["clean"], figures["balanced"])
    assert figures["worst"] <= figures["pgd"] < figures["clean"]
    assert "certified" not in figures
    assert "one hidden layer" in Path("results/report/report.md").read_text()
    assert "network" in Path("table.tex").read_text()
    assert Path("curve.pdf").read_bytes().startswith(b"%PDF")
    assert project.client.get_registered_model("cells").aliases == {"champion": 1}

    project.run("git", "clone", "--quiet", tmp_path / "origin", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    for line in colleagues.commands:
        assert follow_in_project(clone, line) == set()
    assert results_of(clone) == results_of(project)
    assert "noise-2" in (clone.root / "results/report/report.md").read_text()

    # A registered network brings its module with it, and this package.
    assert cli.run(["register", "--method", "network"]) == 0
    Path("network.py").unlink()
    script = (
        "import mlflow, pandas;"
        "table = pandas.read_csv('data/cells.csv');"
        "model = mlflow.pyfunc.load_model('models:/cells@champion');"
        "import sdulearn; assert 'artifacts' in sdulearn.__file__;"
        "print((model.predict(table).prediction.astype(int) == table.target).mean())"
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.client.tracking_uri)
    assert float(printed_by(script, project.root).split()[-1]) > 0.9
