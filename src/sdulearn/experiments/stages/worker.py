"""Help a tune stage, on this machine or another, with its trials."""

import time

import optuna

from sdulearn.core.errors import InputError
from sdulearn.experiments.files import data_fingerprint
from sdulearn.experiments.job import Job
from sdulearn.experiments.project import enter_project
from sdulearn.experiments.stages import SUBJECTS, check_selected
from sdulearn.experiments.stages.tune import study_digests, tracked_search
from sdulearn.experiments.studies import load_studies, open_storage
from sdulearn.experiments.tracking.databases import reporting_outages
from sdulearn.experiments.tracking.meter import hardware
from sdulearn.experiments.tracking.runs import Run, provenance_tags
from sdulearn.experiments.tracking.store import open_client
from sdulearn.experiments.tracking.writer import MlflowWriter

_POLL_SECONDS = 1
_CURES = {
    "data": "Run `dvc repro pairs` here, with the same files and params.yaml.",
    "params.yaml": "Copy the tune stage's params.yaml here.",
    "code": "Install the same version of sdulearn here.",
}


def run_worker(subject: list[str], patience: float) -> int:
    """Help with the searches of the selection, or of the data set and method in `subject`."""
    params = enter_project(["worker", *subject, "--wait", str(patience)])
    check_selected(params, SUBJECTS["tune"], subject)
    datasets = subject[:1] or params.run.datasets
    methods = subject[1:] or params.run.methods
    jobs = [Job(params, dataset, method) for dataset in datasets for method in methods]
    jobs = [job for job in jobs if job.is_searched]
    if not jobs:
        raise InputError("None of these methods has a search in params.yaml. Choose one that has.")

    with reporting_outages():
        return _work(jobs, patience)


def _work(jobs: list[Job], patience: float) -> int:
    """Join each job's search as it opens. Returns the number of trials that were run."""
    storage = open_storage()
    store = MlflowWriter(jobs[0].params.tracking.experiment)
    pending = [(job, study_digests(job)) for job in jobs]
    n_trials = 0
    deadline = time.monotonic() + patience
    while True:
        for job, digests in list(pending):
            studies = load_studies(storage, dataset=job.dataset, method=job.name)
            study = _open_search(store, studies, digests)
            if study is not None:
                n_trials += _run_trials(study, job)
                pending.remove((job, digests))
                deadline = time.monotonic() + patience
        if not pending or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    if len(pending) == len(jobs):
        raise InputError(
            f"No tune stage opened a search in {patience:g} s. Run `dvc repro` with the same "
            "SDULEARN_STUDY_URI and MLFLOW_TRACKING_URI, or raise --wait."
        )
    return n_trials


def _open_search(
    store: MlflowWriter, studies: list[optuna.Study], digests: dict[str, str]
) -> optuna.Study | None:
    """The study whose leader is running, if its trials compare with this worker's."""
    other = None
    for study in studies:
        leader = study.user_attrs.get("leader")
        if not leader:
            continue
        is_ours = study.user_attrs["facts"] == digests
        if store.find(leader) is None:
            if is_ours:
                raise InputError(
                    f"The tune stage of {study.study_name} logs to another MLflow store. Set "
                    "MLFLOW_TRACKING_URI to the same server on every machine."
                )
        elif store.is_running(leader):
            if is_ours:
                return study
            other = study
    if other is not None:
        differs = next(key for key in _CURES if other.user_attrs["facts"][key] != digests[key])
        raise InputError(
            f"This worker's {differs} differs from that of the open search {other.study_name}, so "
            f"it will not join. {_CURES[differs]}"
        )
    return None


def _run_trials(study: optuna.Study, job: Job) -> int:
    """Run trials below the leader's run, for as long as that is running and any are left."""
    leader_id = study.user_attrs["leader"]
    if leader_id is None:
        return 0
    client = open_client()
    experiment = client.get_experiment(client.get_run(leader_id).info.experiment_id)
    writer = MlflowWriter(experiment.name)
    record = writer.read(leader_id)
    assert record is not None
    tags = provenance_tags() | {"data": data_fingerprint(job.dataset)}
    leader = Run(writer, leader_id, record, hardware(job.params.device), tags)

    search = tracked_search(study, job, leader)
    n_trials = 0
    try:
        while writer.is_running(leader_id) and search.try_one():
            n_trials += 1
    finally:
        writer.disconnect()
    return n_trials
