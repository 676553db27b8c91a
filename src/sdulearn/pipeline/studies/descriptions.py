"""What a study says of itself in the Optuna dashboard."""

from typing import Any

from sdulearn.model_selection.validation import Scoring
from sdulearn.pipeline.job import Job
from sdulearn.pipeline.tracking.tracker import shaping_settings


def name_in_words(job: Job) -> str:
    """The settings that most often tell two studies apart. The digest after them does the rest."""
    words = [f"wrong={job.pairs.wrong_answers:g}", f"prior={job.pairs.prior:.2g}"]
    if job.method.robust:
        words.append(f"{job.params.threat.norm}={job.params.threat.epsilon:g}")
    return f"{job.dataset}.{job.name}.{','.join(words)}"


def study_attributes(job: Job, scoring: Scoring) -> dict[str, Any]:
    tune = job.tune
    ranges = "; ".join(f"{name} {values}" for name, values in job.method.search.items())
    settings = shaping_settings(job.params, "tune", job.dataset, job.name)
    return {
        "description": (
            f"The search of {job.name} on {job.dataset}: {job.method.description}. It has "
            f"{job.info.pairs:,} pairs, {job.pairs.wrong_answers:.0%} of them answered wrongly on "
            f"purpose, and {job.info.unlabeled:,} unlabeled rows."
        ),
        "searched": ranges,
        "objective": _describe_objective(scoring, tune.folds),
        "settings": "; ".join(
            f"{key} = {value}" for key, value in settings.items() if not key.startswith("search.")
        ),
    }


def _describe_objective(scoring: Scoring, n_folds: int) -> str:
    accuracy = f"accuracy, estimated with no labels from the held-out pairs of {n_folds} folds"
    caveat = "The estimate is not clipped, and may pass 1."
    if not scoring.is_blend:
        return f"Clean {accuracy}. {caveat}"
    return (
        f"{1 - scoring.attacked_weight:g} × clean {accuracy}, plus {scoring.attacked_weight:g} × "
        f"that under PGD with the budget {scoring.norm} {scoring.epsilon:g}. {caveat}"
    )
