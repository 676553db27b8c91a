"""Search a method's settings with Optuna, in a study whose trials are MLflow runs too."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import optuna
import torch
from optuna.trial import FrozenTrial

from sdulearn.core.errors import RefusalError
from sdulearn.experiments.digests import stage_digest
from sdulearn.experiments.draws import read_draw
from sdulearn.experiments.files import (
    content_digest,
    data_fingerprint,
    file_digest,
    read_rows,
    write_json,
)
from sdulearn.experiments.job import Job
from sdulearn.experiments.params import Params
from sdulearn.experiments.studies import open_study, short_name, study_attributes
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.runs import Run
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.model_selection.sampler import (
    RETRIES_SLOT,
    attempts_by_slot,
    is_settled,
    settled_trials,
)
from sdulearn.model_selection.search import Search
from sdulearn.model_selection.validation import CrossValidation, Scoring, TrialResult
from sdulearn.models.method import accepted_by
from sdulearn.models.spaces import Setting


def run(params: Params, tracker: Tracker, dataset: str, method: str) -> None:
    job = Job(params, dataset, method)
    with tracker.stage_run(
        "tune", job.tune.model_dump(), device=params.device, dataset=dataset, method=method
    ) as stage:
        try:
            job.check_runnable()
            best = lead_search(job, stage)
        except RefusalError as refusal:
            stage.refuse(refusal)
            best = {}
        write_json(job.files.best, best)
        stage.log_artifact(job.files.best)


def lead_search(job: Job, stage: Run) -> dict[str, Setting]:
    """Run the search to its end, and return the best settings."""
    study = _open_jobs_study(job)
    stage.tag("study", study.study_name)
    search = tracked_search(study, job, stage)

    def end_run_of(lost: FrozenTrial) -> None:
        if "mlflow_run" in lost.user_attrs:
            stage.writer.end_lost(lost.user_attrs["mlflow_run"])

    # Workers join a study once it has a leader.
    study.set_user_attr("leader", stage.id)
    with _local_workers(job):
        best = search.lead(on_lost=end_run_of)
    study.set_user_attr("leader", None)

    stage.log_params(best.params | {"best_trial": best.number})
    stage.log_metrics({"score": best.values[0]})
    _complete_journal(stage, study, best)
    return dict(sorted(best.params.items()))


def _complete_journal(stage: Run, study: optuna.Study, best: FrozenTrial) -> None:
    """Add the trials that workers ran, or an earlier tune stage that was killed or shorter."""
    in_journal = {child.key for child in stage.record.children}
    for trial in settled_trials(study, study.user_attrs["trials"]):
        run_id = trial.user_attrs.get("mlflow_run")
        record = None if run_id is None else stage.writer.read(run_id)
        if record is None:
            continue
        if record.key not in in_journal:
            stage.record.children.append(record)
        if trial.number == best.number:
            stage.tag("best_trial_record", record.key)


def study_digests(job: Job) -> dict[str, str]:
    """Digests of all that two trials must share to be compared."""
    fixed = job.build({}, seed=0).get_params()
    fixed.pop("device", None)
    settings = [
        job.method.estimator,
        fixed,
        job.method.search,
        job.method.robust,
        job.pairs,
        job.params.threat,
        job.tune.model_dump(exclude={"trials", "workers"}),
    ]
    labels = file_digest(job.data_files.labels(job.name))
    return {
        "data": content_digest([data_fingerprint(job.dataset), labels]),
        "params.yaml": content_digest(settings),
        "code": stage_digest("tune", job.method),
    }


def _open_jobs_study(job: Job) -> optuna.Study:
    """The study that has, or will have, just this job's trials. Its best is the one to train."""
    digests = study_digests(job)
    key = content_digest([job.dataset, job.name, digests])
    n_trials = job.tune.trials

    study = open_study(key, short_name(job))
    if study.user_attrs.get("trials", 0) > n_trials:
        longer = study
        study = open_study(content_digest([key, n_trials]), short_name(job))
        if not study.trials:
            _copy_first_trials(longer, study, n_trials)
    attributes = study_attributes(job, _scoring(job)) | {"facts": digests, "trials": n_trials}
    for key, value in attributes.items():
        study.set_user_attr(key, value)
    return study


def tracked_search(study: optuna.Study, job: Job, parent: Run) -> Search:
    """A search on the first seed's pairs, whose trials are runs below `parent`."""
    tune = job.tune
    scoring = _scoring(job)
    draw = read_draw(job.data_files, job.name, job.method.labels, seed=0)
    validation = CrossValidation(
        read_rows(job.data_files),
        draw.supervision,
        draw.y,
        n_folds=tune.folds,
        max_pairs=tune.most_pairs,
        seed=tune.seed,
    )

    def objective(trial: optuna.Trial, settings: dict[str, Any]) -> float:
        with parent.child(f"trial {trial.number}", settings | {"trial": trial.number}) as run:
            run.describe(descriptions.TRIAL)
            trial.set_user_attr("mlflow_run", run.id)
            estimator = job.build(settings, seed=tune.seed)
            estimator.set_params(**accepted_by(estimator, tune.cheaper))
            result = validation.run_trial(trial, estimator, scoring)
            _log_trial(run, result)
        return result.for_optuna()

    return Search(
        study=study,
        space=job.method.search,
        objective=objective,
        n_trials=study.user_attrs["trials"],
        seed=tune.seed,
    )


def _scoring(job: Job) -> Scoring:
    return Scoring(
        prior=job.pairs.prior,
        wrong_answers=job.pairs.wrong_answers,
        epsilon=job.params.threat.epsilon if job.method.robust else 0.0,
        norm=job.params.threat.norm,
        attacked_weight=job.tune.attacked_weight,
    )


def _log_trial(run: Run, result: TrialResult) -> None:
    estimate = result.estimate
    run.log_metrics({"score": result.score, "est_clean": estimate.clean, "folds": result.n_folds})
    if estimate.attacked is not None:
        run.log_metrics({"est_pgd": estimate.attacked})
    run.tag("pruned", str(result.pruned))


def _copy_first_trials(source: optuna.Study, target: optuna.Study, n_trials: int) -> None:
    """A shorter search would run the same first trials, so they need not be run again."""
    for slot, attempts in attempts_by_slot(source).items():
        if slot >= n_trials or not is_settled(attempts):
            return
        trial = deepcopy(attempts[-1])
        trial.user_attrs.pop(RETRIES_SLOT, None)
        target.add_trial(trial)


@contextmanager
def _local_workers(job: Job) -> Iterator[None]:
    """Share the cores among `tune.workers` processes, of which this is one."""
    n_processes = job.params.tune.workers
    usual_threads = torch.get_num_threads()
    threads = max(usual_threads // n_processes, 1)
    command = [sys.executable, "-m", "sdulearn", "worker", job.dataset, job.name, "--wait", "0"]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    workers = [subprocess.Popen(command, env=environment) for _ in range(n_processes - 1)]
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(usual_threads)
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.wait()
