"""Measure each seed's model on the test set: clean, under attack, and by certificate."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from sdulearn.core.progress import progress
from sdulearn.evaluation.evaluate import AttackPlan, Truth, evaluate_model
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_logits
from sdulearn.evaluation.scorers import PairScorer
from sdulearn.expansions.capabilities import HasBaseLearner
from sdulearn.experiments.files import MethodFiles, read_dataset_info, write_arrays, write_json
from sdulearn.experiments.params import Params
from sdulearn.experiments.predictions import Predictions
from sdulearn.experiments.results import AttackedSeed, AttackResults, mean_figures
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.runs import Run
from sdulearn.experiments.tracking.tracker import Tracker, log_no_run
from sdulearn.experiments.trained import load_trained, name_classes, read_test_set
from sdulearn.models.method import accepted_by

# MLflow's steps are whole numbers, so a curve's step is the budget in thousandths.
_STEPS_PER_UNIT = 1000


def run(params: Params, tracker: Tracker, dataset: str, method: str) -> None:
    files = MethodFiles(dataset, method)
    X, truth = read_test_set(dataset)
    n_pairs = len(truth.pairs.pairs) if isinstance(truth, PairScorer) else None
    if files.refusal.exists() or read_dataset_info(dataset).withheld:
        write_json(files.attack, AttackResults(rows=len(X), pairs=n_pairs, seeds=[]))
        write_arrays(files.predictions)
        log_no_run("attack", dataset, method)
        return

    threat = params.threat.model_dump()
    logged = threat | params.attack.model_dump()
    with tracker.stage_run(
        "attack", logged, device=params.device, dataset=dataset, method=method
    ) as stage:
        stage.tag("judged_by", "labels" if n_pairs is None else "held-out pairs")
        seeds, predicted = [], []
        for seed in progress(range(params.seeds), "seeds"):
            model = load_trained(files.model(seed))
            model.set_params(**accepted_by(model, {"device": params.device}))
            name_classes(model, params.method(method), dataset)
            with stage.child(f"seed {seed}", threat | {"seed": seed}) as child:
                child.describe(descriptions.ATTACKED_SEED)
                attacked = _attack(model, X, truth, _attack_plan(params))
                _log_means(child, [attacked])
            seeds.append(attacked)
            with ignoring_outside_rows():
                predicted.append(model.predict(X))
        _log_means(stage, seeds)
        write_json(files.attack, AttackResults(rows=len(X), pairs=n_pairs, seeds=seeds))
        stage.log_artifact(files.attack)
        answers = truth.pairs if isinstance(truth, PairScorer) else truth
        Predictions.of(predicted, answers).write(files.predictions)


def _attack_plan(params: Params) -> AttackPlan:
    attack = params.attack
    return AttackPlan(
        epsilon=params.threat.epsilon,
        norm=params.threat.norm,
        steps=attack.steps,
        restarts=attack.restarts,
        max_rows=attack.rows,
        paper_step=attack.paper_step,
        curve=attack.curve,
        other_norms={str(norm): epsilon for norm, epsilon in attack.other_norms.items()},
        black_box_rows=attack.black_box_rows,
        black_box_queries=attack.black_box_queries,
    )


def _attack(model: Any, X: NDArray[Any], truth: Truth, plan: AttackPlan) -> AttackedSeed:
    evaluation = dict(evaluate_model(model, X, truth, plan))
    if isinstance(truth, PairScorer):
        return AttackedSeed(**evaluation, interval=truth.interval(X, class_logits(model, X)))
    if isinstance(model, HasBaseLearner):
        base = model.base_estimator_
        return AttackedSeed(**evaluation, base=evaluate_model(base, X, base.classes_[truth], plan))
    return AttackedSeed(**evaluation)


def _log_means(run: Run, seeds: Sequence[AttackedSeed]) -> None:
    run.log_metrics(mean_figures([seed.metrics for seed in seeds]))
    for norm in seeds[0].other_norms:
        mean = mean_figures([seed.other_norms[norm] for seed in seeds])
        run.log_metrics({f"{norm}_worst": mean["worst"]})
        if "certified" in mean:
            run.log_metrics({f"{norm}_cert": mean["certified"]})

    curve = {}
    for points in zip(*(seed.curve for seed in seeds), strict=True):
        curve[round(_STEPS_PER_UNIT * points[0].epsilon)] = mean_figures(points)
    run.log_curve("eps_worst", [(step, mean["worst"]) for step, mean in curve.items()])
    if seeds[0].metrics.certified is not None:
        run.log_curve("eps_cert", [(step, mean["certified"]) for step, mean in curve.items()])
