"""A program that was written against a release still runs.

Each interface-N.json lists a release's arguments, with their kinds and defaults, and its flags.
"""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import typer

import sdulearn
from sdulearn import cli

pytestmark = pytest.mark.usefixtures("short_search")

RELEASES = [json.loads(file.read_text()) for file in Path(__file__).parent.glob("interface-*.json")]


def released(part):
    return [item for release in RELEASES for item in release[part].items()]


def test_released_arguments_keep_their_kinds_and_order_and_new_ones_are_optional():
    for name, arguments in released("python"):
        today = dict(inspect.signature(attrgetter(name)(sdulearn)).parameters)
        today.pop("self", None)
        positional = [argument for argument, kind, _ in arguments if "POSITIONAL_OR" in kind]
        assert list(today)[: len(positional)] == positional, name
        for argument, kind, default in arguments:
            parameter = today.pop(argument)
            assert parameter.kind.name == kind, (name, argument)
            assert default is None or parameter.default is not parameter.empty, (name, argument)
        assert [new.name for new in today.values() if new.default is new.empty] == [], name


def test_released_flags_remain():
    commands = typer.main.get_command(cli.app).commands
    for name, flags in released("flags"):
        options = commands[name].params
        today = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert today >= set(flags), name


def test_a_program_of_the_released_classes_runs(problem, tmp_path):
    model = sdulearn.PairClassifier(gamma=0.1, alpha=1e-3, n_components=30, random_state=0)
    model.fit(problem.X, similar=problem.similar, dissimilar=problem.dissimilar)
    sdulearn.save(model, tmp_path / "model.sdu")
    model = sdulearn.load(tmp_path / "model.sdu")

    X, y = problem.X_test[:200], problem.y_test[:200]
    assert model.score(X, y) > 0.95
    assert model.prior_ == pytest.approx(0.7, abs=0.05)
    assert model.predict_proba(X).shape == model.to_torch()(torch.tensor(X)).shape == (200, 2)
    assert model.decision_function(X).shape == model.certified_radius(X).shape == (200,)
    for name in ("fgsm", "pgd", "carlini_wagner"):
        moved = getattr(sdulearn.attacks, name)(model, X, y, epsilon=1.0, norm="l2", bounds=(-9, 9))
        assert 0.5 < model.score(moved, y) < 0.9


@pytest.mark.slow
def test_a_script_of_the_released_flags_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reading = "--id-column id --decimal . --encoding utf-8 --header --device cpu"
    columns = "--pair-columns first,second,answer"
    for line in (
        "example",
        f"fit points.csv --pairs pairs.csv -o model.sdu {reading} {columns} --method pair "
        "--prior 0.6 --norm l2 --scaling standard --seed 1 --review review.csv",
        f"predict model.sdu new.csv --output out.csv {reading}",
        f"evaluate model.sdu new.csv --pairs new-pairs.csv {reading} {columns} --epsilon 0.1",
        "evaluate model.sdu new.csv --label-column diagnosis --positive benign --norm linf",
    ):
        assert cli.run(line.split()) == 0
    assert list(pd.read_csv("review.csv"))[:5] == ["first", "second", "answer", "line", "support"]
    benign = pd.read_csv("new.csv").diagnosis == "benign"
    assert np.mean(pd.read_csv("out.csv").prediction == benign) > 0.9
