"""Search a method's settings with Optuna. A method with nothing to search passes through."""

from sdulearn.errors import RefusalError
from sdulearn.pipeline.artifacts.files import write_json
from sdulearn.pipeline.job import Job
from sdulearn.pipeline.params import Params
from sdulearn.pipeline.tracking.tracker import Tracker


def run(params: Params, tracker: Tracker, dataset: str, method: str) -> None:
    job = Job(params, dataset, method)
    if job.is_skipped or not job.method.search:
        write_json(job.files.best, {})
        tracker.no_run("tune", dataset, method)
        return

    from sdulearn.pipeline.studies.tuning import lead_search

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
