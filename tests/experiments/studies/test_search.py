import json
import os
import signal
import sqlite3
from contextlib import closing
from functools import partial
from itertools import count

import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

from forked import forked
from project import Project, wait_for
from sdulearn.core.errors import InputError
from sdulearn.experiments.files import MethodFiles
from sdulearn.experiments.params import load_params
from sdulearn.experiments.studies import open_study
from sdulearn.model_selection.search import Search
from sdulearn.model_selection.validation import TrialResult
from sdulearn.models.spaces import Range

pytestmark = pytest.mark.slow
SPACE = {"x": Range(low=0.0, high=1.0)}
QUICK = {"run.methods": ["su-sl"], "methods.su-sl.settings": {"n_components": 20}}
ENDED = [TrialState.COMPLETE, TrialState.PRUNED]


def search(study, objective, n_trials):
    return Search(study=study, space=SPACE, objective=objective, n_trials=n_trials, seed=0)


def tuned(project):
    method = load_params().run.methods[0]
    if not (project.root / "data/pairs").exists():
        project.prepare()
    project.stage("tune", "digits", method)
    return json.loads(MethodFiles("digits", method).best.read_text())


def trial_is_running(project, number):
    with closing(sqlite3.connect(project.root / "tracking/mlflow.db", timeout=30)) as database:
        query = "SELECT 1 FROM runs WHERE status = 'RUNNING' AND name LIKE 'trial %' AND "
        return database.execute(query + "CAST(substr(name, 7) AS INT) >= ?", [number]).fetchone()


@pytest.mark.forks
def test_a_killed_search_resumes_as_if_unbroken_and_prunes_poor_trials(
    project, tmp_path, monkeypatch
):
    settings = QUICK | {"tune.trials": 15}
    project.set(settings)
    project.prepare()
    for kill, trial in ((signal.SIGTERM, 2), (signal.SIGKILL, 6)):
        tune = ("stage", "tune", "digits", "su-sl")
        with forked(project.root, *tune, child_writer=kill == signal.SIGTERM) as process:
            wait_for(partial(trial_is_running, project, trial))
            os.kill(process.pid, kill)
            process.join()
        assert "Traceback" not in project.logs()
        assert bool(project.runs("attributes.status = 'RUNNING'")) == (kill == signal.SIGKILL)

    best = tuned(project)
    assert not project.runs("attributes.status = 'RUNNING'")
    assert project.runs("attributes.status = 'KILLED'")
    (study,) = project.studies()
    assert not study.get_trials(states=[TrialState.RUNNING])

    # The journal has the trials of all three starts.
    journal = json.loads((project.root / "results/runs/tune.digits.su-sl.json").read_text())
    assert len(journal["children"]) == 15

    unbroken = Project.create(tmp_path / "unbroken")
    unbroken.set(settings)
    monkeypatch.chdir(unbroken.root)
    assert tuned(unbroken) == best
    tried = [[t.params for t in s.get_trials(states=ENDED)] for s in (study, *unbroken.studies())]
    assert tried[0] == tried[1]
    assert len({trial["gamma"] for trial in tried[0]}) == 15

    pruned = unbroken.studies()[0].get_trials(states=[TrialState.PRUNED])
    assert len(pruned) == len(unbroken.runs("tags.pruned = 'True' and metrics.folds = 1")) > 0


@pytest.mark.usefixtures("untracked")
def test_more_trials_extend_a_study_and_any_other_change_starts_one(project):
    for n_trials in (1, 2):
        project.set({"tune.trials": n_trials})
        tuned(project)
        assert [len(study.trials) for study in project.studies()] == [n_trials]
    changes = {
        "pairs.seed": 1,
        "tune.seed": 1,
        "threat.epsilon": 0.1,
        "methods.qsg-atsdu.search.gamma.high": 0.25,
        "methods.qsg-atsdu.settings.n_steps": 3,
    }
    for n_studies, (key, value) in enumerate(changes.items(), start=2):
        project.set({key: value, "tune.trials": 1})
        if key.startswith("pairs"):
            project.prepare()
        tuned(project)
        assert len(project.studies()) == n_studies


def test_with_fewer_trials_the_studys_best_is_still_the_trained_one(project, monkeypatch):
    rising = count()
    monkeypatch.setattr(TrialResult, "for_optuna", lambda _: next(rising))
    project.set(QUICK | {"tune.trials": 3})
    best_of_three = tuned(project)
    project.set({"tune.trials": 2})
    best_of_two = tuned(project)

    longer, shorter = project.studies()
    assert (longer.user_attrs["trials"], longer.best_params) == (3, best_of_three)
    assert (len(shorter.trials), shorter.best_params) == (2, best_of_two)
    assert best_of_two != best_of_three
    assert len(project.runs("attributes.run_name LIKE 'trial %'")) == 3  # None ran twice.


def test_a_study_says_what_it_searched_and_names_its_objective(project):
    project.set({"run.methods": ["qsg-atsdu", "su-sl"], "pairs.wrong_answers": 0.2})
    project.set({"methods.su-sl.settings": {"n_components": 20}})
    tuned(project)
    project.stage("tune", "digits", "su-sl")
    robust, plain = project.studies()
    assert robust.study_name[:-3] == "qsg-atsdu.repro."
    assert "0.25" in robust.user_attrs["objective"]
    assert "0.25" not in plain.user_attrs["objective"]
    assert "gamma from 0.001 to 1" in robust.user_attrs["searched"]
    assert "pairs.wrong_answers = 0.2" in robust.user_attrs["settings"]
    for run in project.runs("params.method = 'qsg-atsdu' AND attributes.run_name LIKE 'trial %'"):
        metrics = run.data.metrics
        blend = 0.75 * metrics["est_clean"] + 0.25 * metrics["est_pgd"]
        assert metrics["score"] == pytest.approx(blend)


def test_a_trial_that_ended_before_its_first_heartbeat_is_retried(project, monkeypatch):
    monkeypatch.setattr("sdulearn.model_selection.search.GRACE_SECONDS", 0)
    study = open_study("key", "study")
    study.ask()
    search(study, lambda _, settings: settings["x"], 1).lead()
    assert [trial.state.name for trial in study.trials] == ["FAIL", "COMPLETE"]


@pytest.mark.usefixtures("untracked")
def test_whole_numbers_and_choices_can_be_searched(project):
    spaces = {"n_components": {"low": 2, "high": 9, "whole": True}, "loss": {"choices": ["hinge"]}}
    project.set({"methods.qsg-atsdu.search": spaces, "methods.qsg-atsdu.settings": {"n_steps": 3}})
    best = tuned(project)
    assert best["loss"] == "hinge"
    assert best["n_components"] in range(2, 10)


def test_when_every_trial_fails_their_own_error_is_reported(project):
    project.set({"methods.qsg-atsdu.search.learning_rate": {"low": 1e30, "high": 1e31}})
    project.set({"methods.qsg-atsdu.settings.precondition": False})  # It would damp the steps.
    with pytest.raises(InputError, match=r"Every trial .* failed.*Training diverged"):
        tuned(project)
    assert len(project.runs("attributes.status = 'FAILED'")) == 1 + load_params().tune.trials


def test_one_failed_trial_does_not_end_the_search(project):
    def objective(trial, _):
        if trial.number == 1:
            raise InputError("bad settings")
        return trial.number

    assert search(open_study("key", "study"), objective, 3).lead().number == 2


@pytest.mark.filterwarnings("ignore:Heartbeat of storage")
def test_the_trial_of_a_silent_machine_is_retried_with_its_settings(project, monkeypatch):
    monkeypatch.setattr("sdulearn.experiments.studies.GRACE_SECONDS", 1)
    study, lost = open_study("key", "study"), []
    silent = study.ask({"x": FloatDistribution(0, 1)})
    silent.set_user_attr("process", "another-machine 1 1")
    study._storage.record_heartbeat(silent._trial_id)
    search(study, lambda _, settings: settings["x"], 2).lead(lost.append)
    assert [trial.state.name for trial in study.trials] == ["FAIL", "COMPLETE", "COMPLETE"]
    assert [trial.params for trial in lost] == [silent.params] == [study.trials[2].params]


def test_a_process_whose_trial_was_given_up_goes_on(project):
    def objective(trial, settings):
        if trial.number == 0:
            study.tell(0, state=TrialState.FAIL)
        trial.report(1, 0)
        return 1

    study = open_study("key", "study")
    assert search(study, objective, 1).lead().number == 1
