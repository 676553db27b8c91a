"""Search a method's settings with Optuna. A method with nothing to search passes through."""

from typing import Any

from sdulearn.errors import TooLargeError
from sdulearn.workflow.layout import DatasetFiles, MethodFiles, write_json
from sdulearn.workflow.params import Params
from sdulearn.workflow.tracking.runs import Run, stage_run


def run(params: Params, dataset: str, method: str) -> None:
    searched = bool(params.methods[method].search)
    with stage_run(
        params.tracking.experiment,
        "tune",
        params.tune.model_dump() if searched else {},
        device=params.device if searched else "cpu",
        data=DatasetFiles(dataset).fingerprint(),
        dataset=dataset,
        method=method,
    ) as stage:
        try:
            best = _search(params, dataset, method, stage) if searched else {}
        except TooLargeError as refusal:
            best = {}
            stage.refuse(refusal)
        path = MethodFiles(dataset, method) / "best.json"
        write_json(path, best)
        stage.log_artifact(path)


def _search(params: Params, dataset: str, method: str, stage: Run) -> dict[str, Any]:
    from sdulearn.workflow.studies import open_study, search
    from sdulearn.workflow.tuning import SCORE, Objective

    objective = Objective(params, dataset, method, stage)
    study = open_study(objective.study_name(), "label-free accuracy")
    stage.tag("study", study.study_name)
    best = search(study, objective, objective.opening(), params.tune.trials, params.tune.seed)
    stage.log_params(best.params | {"best_trial": best.number})
    stage.log_metrics({SCORE: best.values[0]})
    return dict(sorted(best.params.items()))
