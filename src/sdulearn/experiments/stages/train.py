"""Fit the best settings on each seed's pairs, and save and log the models."""

import math
import warnings
from typing import Any

from sdulearn.core.errors import RefusalError, UnnamedClassesWarning, WithheldEstimateWarning
from sdulearn.core.progress import progress
from sdulearn.evaluation.reasons import Reason
from sdulearn.expansions.capabilities import (
    EstimatesAccuracy,
    HasClassShare,
    HasKernelWidth,
    HasLossCurve,
    HasPenalty,
    WithholdsEstimates,
)
from sdulearn.experiments.digests import own_code
from sdulearn.experiments.draws import read_draw
from sdulearn.experiments.files import read_json, read_rows, write_json, write_text
from sdulearn.experiments.job import SKIPPED, Job
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import FitMetrics, TrainedSeed, figures_of, mean_figures
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.meter import Meter
from sdulearn.experiments.tracking.runs import Run
from sdulearn.experiments.tracking.signature import describe_model
from sdulearn.experiments.tracking.tracker import Tracker, log_no_run
from sdulearn.experiments.trained import save_trained
from sdulearn.models.spaces import Setting

# Every other reason doubts how the pairs were drawn or answered.
_LACK_OF_EVIDENCE = (
    Reason.NOTHING_HELD_OUT,
    Reason.TOO_FEW,
    Reason.TOO_FEW_FOR_MANY_CLASSES,
    Reason.TOO_MANY_MISSES,
)
FALSE_ALARM = "Its tests of the pairs gave a false alarm, as they do for a few random draws in 100."


def run(params: Params, tracker: Tracker, dataset: str, method: str) -> None:
    job = Job(params, dataset, method)
    if job.is_skipped:
        _write_refusal(job, SKIPPED)
        log_no_run("train", dataset, method)
        return

    best = read_json(job.files.best, dict[str, Setting])
    job.files.refusal.unlink(missing_ok=True)
    with tracker.stage_run(
        "train", best, device=params.device, dataset=dataset, method=method
    ) as stage:
        try:
            job.check_runnable()
            seeds = progress(range(params.seeds), "seeds")
            with warnings.catch_warnings():
                if job.info.labelled:  # The test labels will give the accuracy.
                    warnings.simplefilter("ignore", WithheldEstimateWarning)
                if job.needs_naming:
                    warnings.simplefilter("ignore", UnnamedClassesWarning)
                trained = [_train_seed(job, best, seed, stage) for seed in seeds]
        except RefusalError as refusal:
            stage.refuse(refusal)
            _write_refusal(job, str(refusal))
        else:
            stage.log_metrics(mean_figures([seed.metrics for seed in trained]))
            write_json(job.files.train, trained)


def _write_refusal(job: Job, reason: str) -> None:
    write_text(job.files.refusal, reason)
    write_json(job.files.train, [])


def _train_seed(job: Job, best: dict[str, Setting], seed: int, stage: Run) -> TrainedSeed:
    model = job.build(best, seed=seed)
    X = read_rows(job.data_files)
    draw = read_draw(job.data_files, job.name, job.method.labels, seed)
    if job.share_of_rows < 1:
        draw = draw.part(n_pairs=job.sample.pairs, n_unlabeled=job.sample.unlabeled, seed=seed)
    with stage.child(f"seed {seed}", model.get_params() | {"seed": seed}) as run:
        run.describe(descriptions.TRAINED_SEED)
        meter = Meter(run.hardware)
        try:
            draw.fit(model, X)
        finally:
            cost = meter.stop()
        metrics = _fit_metrics(model, cost)
        curve = model.loss_curve_ if isinstance(model, HasLossCurve) else []
        save_trained(model, job.dataset, job.files.model(seed), is_named=not job.needs_naming)

        run.log_metrics(figures_of(metrics))
        withheld = _why_withheld(model, job)
        if withheld is not None:
            run.tag("withheld", withheld)
        run.log_curve("loss", enumerate(curve))
        run.record.datasets = stage.record.datasets
        name = descriptions.model_name(job.name, job.dataset, seed)
        run.record.model = describe_model(name, job.files.model(seed), own_code(job.method))
    return TrainedSeed(
        metrics=metrics, loss=curve, run=run.id, device=run.hardware.name, withheld=withheld
    )


def _why_withheld(model: Any, job: Job) -> str | None:
    """Pairs that were drawn from labels are known to be random, whatever a model makes of them."""
    if not isinstance(model, WithholdsEstimates):
        return None
    code = getattr(model, "withheld_code_", None)
    if job.info.labelled and code is not None and code not in _LACK_OF_EVIDENCE:
        return FALSE_ALARM
    return model.withheld_reason_


def _fit_metrics(model: Any, cost: dict[str, float]) -> FitMetrics:
    estimates = isinstance(model, EstimatesAccuracy) and not math.isnan(model.accuracy_)
    return FitMetrics(
        fit_s=cost["wall_s"],
        fit_gpu_s=cost.get("gpu_s"),
        prior=model.prior_ if isinstance(model, HasClassShare) else None,
        gamma=_unless_nan(model.gamma_) if isinstance(model, HasKernelWidth) else None,
        alpha=_unless_nan(model.alpha_) if isinstance(model, HasPenalty) else None,
        est_clean=model.accuracy_ if estimates else None,
        est_low=model.accuracy_interval_[0] if estimates else None,
        est_high=model.accuracy_interval_[1] if estimates else None,
    )


def _unless_nan(setting: float | None) -> float | None:
    """A model of prototypes has no kernel, and so no width or penalty."""
    return None if setting is None or math.isnan(setting) else setting
