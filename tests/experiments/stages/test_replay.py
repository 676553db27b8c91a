"""The replay of questions, on a table of three classes that k-means cuts in the wrong places."""

import numpy as np
import pandas as pd
import pytest

from project import Project
from sdulearn.experiments.files import (
    PLAN,
    REPORT,
    DatasetFiles,
    read_arrays,
    read_json,
    read_rows,
    write_arrays,
)
from sdulearn.experiments.params import load_params
from sdulearn.experiments.results import ReplayResults
from sdulearn.experiments.stages import replay
from sdulearn.experiments.stages.check import write_plan
from sdulearn.experiments.tracking.runs import NOTE_TAG

pytestmark = pytest.mark.slow

FILES = DatasetFiles("mine")
SETTINGS = {
    "run.datasets": ["mine"],
    "run.methods": ["constant"],
    "seeds": 1,
    "methods.pair.settings": {"gamma": 1.0, "alpha": 1e-4, "n_components": 40},
    "datasets.mine": {"table": "table.csv", "label": "kind", "classes": 3},
    "replay": {"answers": [1, 80], "seeds": 1, "most_rows": 200},
}


def write_table():
    """Each class is two of six far-apart clusters, which lie opposite each other on a circle."""
    clusters = np.arange(480) % 6
    angles = clusters * np.pi / 3
    X = np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(0).normal(0, 0.05, (480, 2))
    pd.DataFrame(X, columns=["p", "q"]).assign(kind=clusters % 3).to_csv("table.csv", index=False)


def replayed():
    return read_json(FILES.replay, ReplayResults)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return Project.finished(tmp_path_factory.mktemp("replay"), SETTINGS, write_table)


@pytest.fixture
def prepared(project, untracked):
    project.set(SETTINGS)
    write_table()
    project.prepare()
    return project


def test_answers_teach_what_clusters_cannot_and_one_answer_gives_no_model(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    (seed,) = replayed().seeds
    assert seed.chosen.keys() == seed.random.keys() == seed.labels.keys() == {80}
    assert seed.labels[80].balanced > 0.95
    assert seed.chosen[80].balanced > 0.95
    assert 0.3 < seed.kmeans.balanced < 0.7
    assert seed.kmeans.constant == pytest.approx(1 / 3)
    assert (
        f"| 80 chosen | {100 * seed.chosen[80].clean:.1f} |" in (REPORT / "report.md").read_text()
    )


def test_its_run_has_the_curves_and_says_where_they_came_from(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    finished.stage("track")  # A second time, which must add no second link.
    (seed,) = replayed().seeds
    (run,) = finished.runs("params.stage = 'replay'")
    (pairs,) = finished.runs("params.stage = 'pairs'")
    (point,) = finished.client.get_metric_history(run.info.run_id, "random/balanced")
    assert (point.step, point.value) == (80, seed.random[80].balanced)
    assert run.data.metrics["kmeans/clean"] == seed.kmeans.clean
    assert run.data.params["replay.most_rows"] == "200"
    assert run.data.tags["pairs_run"] == pairs.info.run_id
    assert run.data.tags[NOTE_TAG].count(pairs.info.run_id) == 1
    assert {given.dataset.name for given in run.inputs.dataset_inputs} == {"mine", "mine-test"}


def test_questions_are_about_training_rows_and_get_the_wrong_answers(prepared, monkeypatch):
    transcripts = []
    simulate_answers = replay.simulate_answers

    def recorded(X, y, *arguments, **keywords):
        transcripts.append((X, y, simulate_answers(X, y, *arguments, **keywords)))
        return transcripts[-1][2]

    monkeypatch.setattr(replay, "simulate_answers", recorded)
    prepared.set({"pairs.wrong_answers": 0.3})
    prepared.stage("replay", "mine")
    for X, y, transcript in transcripts:
        assert len(X) == 200
        assert set(map(tuple, X)) <= set(map(tuple, read_rows(FILES)))
        assert 0.15 < np.mean(transcript.is_similar != np.equal(*y[transcript.pairs].T)) < 0.45
    assert [transcript.is_chosen.any() for _, _, transcript in transcripts] == [True, False]


def test_test_labels_name_no_class(prepared):
    truth = read_arrays(FILES.truth)
    write_arrays(FILES.truth, **truth | {"y_test": (truth["y_test"] + 1) % 3})
    prepared.stage("replay", "mine")
    assert replayed().seeds[0].chosen[80].clean < 0.05


@pytest.mark.usefixtures("untracked")
def test_the_labels_have_a_curve_while_some_classes_have_none(project):
    kinds = np.arange(360) % 12
    X = np.eye(12)[kinds] + np.random.default_rng(0).normal(0, 0.05, (360, 12))
    pd.DataFrame(X).add_prefix("x").assign(kind=kinds).to_csv("table.csv", index=False)
    project.set(SETTINGS | {"datasets.mine.classes": 12, "replay.answers": [6]})
    project.prepare()
    project.stage("replay", "mine")
    assert 2 / 12 <= replayed().seeds[0].labels[6].balanced <= 6 / 12


def test_more_answers_than_there_are_pairs_are_refused(prepared):
    prepared.set({"replay.most_rows": 10})
    with pytest.warns(UserWarning, match="45 pairs"):
        prepared.stage("replay", "mine")
    assert not replayed().seeds


def test_only_its_own_settings_change_its_plan(project):
    def plan(changes):
        project.set(changes)
        write_plan(load_params())
        return (PLAN / "replay.mine.json").read_text()

    write_table()
    first = plan(SETTINGS)
    assert plan({"run.methods": ["kmeans"], "seeds": 5, "replay.datasets": ["mine"]}) == first
    changes = [{"replay.seeds": 2}, {"methods.pair.settings.gamma": 2.0}, {"replay.datasets": []}]
    assert len({first, *map(plan, changes)}) == 4
