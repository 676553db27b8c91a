"""Change one thing at a time, with the rest at the tuned settings.

The figures are for reading. Nothing is chosen by them, since they come from the test set.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sdulearn.core.errors import RefusalError, without_data_warnings
from sdulearn.core.linalg import enclosing_l2_radius
from sdulearn.core.pairs import Supervision
from sdulearn.core.progress import progress
from sdulearn.evaluation.evaluate import AttackPlan, Truth, evaluate_model
from sdulearn.evaluation.risks import by_row, paper_risk
from sdulearn.evaluation.scorers import PairScorer
from sdulearn.experiments.datasets.sampling import draw_rows, most_rows
from sdulearn.experiments.draws import Draw, draw_pairs, give_labels, read_pairs
from sdulearn.experiments.files import read_arrays, read_json, read_rows, write_json
from sdulearn.experiments.job import (
    DATA_SWEEPS,
    SOLVER_SWEEP,
    SOLVERS,
    SWEEPS_WITHOUT_LABELS,
    Job,
    Sample,
)
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import AblatedSeed, AblationPoint, figures_of, mean_figures
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.runs import Run
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.experiments.trained import name_classes, read_test_set
from sdulearn.models.method import accepted_by
from sdulearn.models.paper.objectives import LOSSES, RobustRisk, feature_space_radius
from sdulearn.models.spaces import Setting

_CURVES = ("clean", "balanced", "pgd", "certified")

# What defines the objective beside the threat, and the step size, which the descents share.
_SHARED_SETTINGS = ("loss", "gamma", "alpha", "du_weight", "learning_rate")


def run(params: Params, tracker: Tracker, dataset: str, method: str) -> None:
    job = Job(params, dataset, method)
    changes = [(sweep, value) for sweep, values in job.method.ablate.items() for value in values]
    with tracker.stage_run(
        "ablate", params.ablate.model_dump(), device=params.device, dataset=dataset, method=method
    ) as stage:
        points = []
        for sweep, value in progress(changes, "points"):
            # A point is another model. Under the method's name it would spoil that group's means.
            logged = {"method": f"{method} (ablated)", "sweep": sweep, sweep: value}
            with stage.child(f"{sweep} {value}", logged) as child:
                child.describe(descriptions.ABLATION_POINT)
                try:
                    point = measure_point(job, sweep, value)
                except RefusalError as refusal:
                    child.refuse(refusal)
                else:
                    child.log_metrics(mean_figures(point.seeds))
                    points.append(point)
        for sweep in job.method.ablate:
            _log_curves(stage, sweep, [point for point in points if point.sweep == sweep])
        stage.describe(_describe(points))
        write_json(job.files.ablate, points)
        stage.log_artifact(job.files.ablate)


def _steps(points: Sequence[AblationPoint]) -> list[int]:
    """MLflow's steps are whole numbers. They count a sweep's values, unless those are ratios."""
    if all(point.sweep == "ratio" for point in points):
        sizes = [(2 * point.seeds[0].pairs, point.seeds[0].unlabeled) for point in points]
        return [round(100 * paired / (paired + unlabeled)) for paired, unlabeled in sizes]
    return list(range(1, len(points) + 1))


def _log_curves(stage: Run, sweep: str, points: list[AblationPoint]) -> None:
    """`value` is the true x axis."""
    means = dict(zip(_steps(points), (mean_figures(point.seeds) for point in points), strict=True))
    for name in _CURVES:
        curve = [(step, mean[name]) for step, mean in means.items() if name in mean]
        stage.log_curve(f"{sweep}/{name}", curve)
    values = [point.value for point in points if isinstance(point.value, int | float)]
    if len(values) == len(points):
        stage.log_curve(f"{sweep}/value", zip(_steps(points), values, strict=True))


def _describe(points: Sequence[AblationPoint]) -> str:
    """The stage's description, which says what each step of its curves is.

    It is a list, since MLflow leaves no space between the columns of a table.
    """
    lines = [descriptions.STAGES["ablate"], ""]
    for _, group in groupby(points, key=lambda point: point.sweep):
        swept = list(group)
        for step, point in zip(_steps(swept), swept, strict=True):
            mean = mean_figures(point.seeds)
            change = descriptions.plain(f"{point.sweep} = {point.value}")
            figures = [f"{name} {mean[name]:.3f}" for name in ("clean", "balanced", "constant")]
            lines.append(f"- **{change}** is step {step}: {', '.join(figures)}")
    return "\n".join(lines)


def measure_point(job: Job, sweep: str, value: Setting) -> AblationPoint:
    """Fit and test each seed, with `sweep` at `value` and the rest at the tuned settings."""
    job.check_runnable()
    settings = read_json(job.files.best, dict[str, Setting])
    sample = job.sample
    changes_solver = sweep == SOLVER_SWEEP and job.name in SOLVERS
    if sweep in DATA_SWEEPS:
        if not job.info.labelled and sweep not in SWEEPS_WITHOUT_LABELS:
            raise RefusalError(f"Changing {sweep} needs labels, and this data set has none.")
        sample = DATA_SWEEPS[sweep](sample, value)
    elif not changes_solver:
        settings[sweep] = value

    X = read_rows(job.data_files)
    X_test, truth = _test_rows(job, sample)
    threat, ablate = job.params.threat, job.params.ablate
    plan = AttackPlan(
        epsilon=threat.epsilon, norm=threat.norm, attacks=["pgd"], steps=ablate.steps, restarts=0
    )
    seeds = []
    for seed in range(ablate.seeds):
        draw = _draw_anew(job, X, sample, seed) if job.info.labelled else _thin(job, sample, seed)
        model = job.build(settings, seed=seed, prior=sample.prior)
        if changes_solver:
            model = _with_solver(job, model, str(value))
        started = time.perf_counter()
        with without_data_warnings():  # An ablation tries poor settings on purpose.
            draw.fit(model, X)
        seconds = time.perf_counter() - started
        name_classes(model, job.method, job.dataset)
        figures = figures_of(evaluate_model(model, X_test, truth, plan).metrics)
        if changes_solver:
            figures["objective"] = objective_value(model, X, draw.supervision)
        seeds.append(
            AblatedSeed(**figures, pairs=sample.pairs, unlabeled=sample.unlabeled, fit_s=seconds)
        )
    return AblationPoint(sweep=sweep, value=value, seeds=seeds)


def _test_rows(job: Job, sample: Sample) -> tuple[NDArray[Any], Truth]:
    """The first test rows, at the sample's class share. Held-out pairs are all kept."""
    X, truth = read_test_set(job.dataset)
    if isinstance(truth, PairScorer):
        return X, truth
    rows = np.arange(len(truth))
    if sample.prior != job.info.prior:
        count = most_rows(truth, sample.prior)
        rows = draw_rows(truth, count, sample.prior, np.random.default_rng(0))
    rows = rows[: job.params.ablate.test_rows]
    return X[rows], truth[rows]


def _draw_anew(job: Job, X: NDArray[Any], sample: Sample, seed: int) -> Draw:
    y = read_arrays(job.data_files.truth)["y_train"]
    settings = job.pairs.at_prior(sample.prior)
    settings = settings.model_copy(update={"wrong_answers": sample.wrong_answers})
    pairs = draw_pairs(y, settings, n_pairs=sample.pairs, n_unlabeled=sample.unlabeled, seed=seed)
    access = job.method.labels
    return Draw.of(pairs, access, give_labels(access, X, y, pairs, settings))


def _thin(job: Job, sample: Sample, seed: int) -> Draw:
    """A random part of the user's own pairs, which are the same for every seed."""
    given = Draw(read_pairs(job.data_files, seed=0))
    return given.part(n_pairs=sample.pairs, n_unlabeled=sample.unlabeled, seed=seed)


def _with_solver(job: Job, model: Any, solver: str) -> Any:
    """An unfitted estimator of the method `solver`, with the objective and the seed of `model`.

    If the objective's own minimum is no better than what a descent reaches, it is at fault.
    """
    settings = model.get_params()
    shared = {name: settings[name] for name in _SHARED_SETTINGS if name in settings}
    other = replace(job, name=solver).build({}, seed=model.random_state)
    return other.set_params(**accepted_by(other, shared))


def objective_value(model: Any, X: NDArray[Any], supervision: Supervision) -> float:
    """The paper's objective at a fitted model, on all the rows that it was trained on."""
    rows, weights = by_row(paper_risk(supervision, model.prior_, model.du_weight))
    l2_radius = enclosing_l2_radius(model.epsilon, model.norm, X.shape[1])
    risk = RobustRisk(
        loss=LOSSES[model.loss],
        alpha=model.alpha,
        radius=feature_space_radius(model.gamma_, l2_radius),
    )
    scores = torch.from_numpy(model.decision_function(X[rows]))
    norm = scores.new_tensor(model.function_norm_)
    value, _, _ = risk.evaluate(scores, torch.from_numpy(weights), norm)
    return float(value)
