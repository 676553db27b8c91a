"""Ask about training rows, let their true labels answer, and test the model as the answers grow.

The figures are for reading. Nothing is chosen by them, since they come from the test set.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.asking.replay import simulate_answers
from sdulearn.asking.suggest import RANDOM_SHARE
from sdulearn.core.errors import InputError, RefusalError, without_data_warnings
from sdulearn.core.progress import progress
from sdulearn.core.types import Positions
from sdulearn.evaluation.evaluate import evaluate_model
from sdulearn.evaluation.metrics import CleanMetrics, class_indices, matching_names
from sdulearn.experiments.datasets.sampling import draw_rows, most_rows
from sdulearn.experiments.files import read_arrays, read_rows, write_json
from sdulearn.experiments.job import Job
from sdulearn.experiments.params import REPLAYED_METHOD, Params, Replay
from sdulearn.experiments.results import ReplayedSeed, ReplayResults, figures_of, mean_figures
from sdulearn.experiments.tracking.runs import Run
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.models.references import KMeansReference, SupervisedReference

_MEASURES = ("clean", "balanced")


def run(params: Params, tracker: Tracker, dataset: str) -> None:
    job = Job(params, dataset, REPLAYED_METHOD)
    file = job.data_files.replay
    settings = params.replay_on(dataset)
    assert settings is not None
    logged = {f"settings.{name}": value for name, value in job.method.settings.items()}
    with tracker.stage_run("replay", logged, device=params.device, dataset=dataset) as stage:
        try:
            results = replay_seeds(job, settings)
        except RefusalError as refusal:
            stage.refuse(refusal)
            results = ReplayResults(refusal=str(refusal))
        else:
            _log_means(stage, results)
        write_json(file, results)
        stage.log_artifact(file)


def _log_means(stage: Run, results: ReplayResults) -> None:
    """A curve's step is the number of answers."""
    for questions, curve in results.curves.items():
        means = {count: mean_figures(seeds) for count, seeds in curve.items()}
        for measure in _MEASURES:
            points = [(count, mean[measure]) for count, mean in means.items()]
            stage.log_curve(f"{questions}/{measure}", points)
    kmeans = mean_figures(results.kmeans)
    stage.log_metrics({f"kmeans/{measure}": kmeans[measure] for measure in _MEASURES})
    stage.log_metrics({"constant": kmeans["constant"], "rows": results.rows})


def replay_seeds(job: Job, settings: Replay) -> ReplayResults:
    """Each seed draws its own training rows, at the test set's class share, and asks about them."""
    X = read_rows(job.data_files)
    truth = read_arrays(job.data_files.truth)
    y = truth["y_train"]
    n_rows = min(most_rows(y, job.info.prior), settings.most_rows)
    _check_enough_rows(n_rows, max(settings.answers))

    seeds = []
    for seed in progress(range(settings.seeds), "seeds"):
        rng = np.random.default_rng([job.pairs.seed, 2, seed])
        rows = draw_rows(y, n_rows, job.info.prior, rng)
        replay = _SeedReplay(
            job=job,
            seed=int(rng.integers(2**31)),
            X=X[rows],
            y=y[rows],
            X_test=truth["X_test"],
            y_test=truth["y_test"],
        )
        # A model of a few answers has many doubts, and the curve shows how far they are right.
        with without_data_warnings():
            chosen = replay.curve(settings.answers, random_share=RANDOM_SHARE)
            random = replay.curve(settings.answers, random_share=1.0)
            labels = replay.curve_of_labels(settings.answers)
            kmeans = replay.kmeans()
        seeds.append(ReplayedSeed(chosen=chosen, random=random, labels=labels, kmeans=kmeans))
    return ReplayResults(rows=n_rows, seeds=seeds)


@dataclass(frozen=True, kw_only=True)
class _SeedReplay:
    job: Job
    seed: int
    X: NDArray[np.float32]
    y: NDArray[Any]
    """The labels of `X`. They answer, name a finished model's classes, and teach the reference."""
    X_test: NDArray[np.float32]
    y_test: NDArray[Any]

    def curve(self, counts: list[int], *, random_share: float) -> dict[int, CleanMetrics]:
        """The test figures after each of `counts` of the answers of one transcript."""
        transcript = simulate_answers(
            self.X,
            self.y,
            max(counts),
            n_classes=self.job.info.n_classes,
            wrong=self.job.pairs.wrong_answers,
            random_share=random_share,
            seed=self.seed,
        )
        models = {count: self._fit(transcript.first(count)) for count in counts}
        return {count: self._measure(model) for count, model in models.items() if model is not None}

    def curve_of_labels(self, counts: list[int]) -> dict[int, CleanMetrics]:
        """The same for the supervised reference, with as many true labels of random rows."""
        model = SupervisedReference(
            n_classes=self.job.info.n_classes, random_state=self.seed, device=self.job.params.device
        )
        order = np.random.default_rng(self.seed).permutation(len(self.y))
        curve = {}
        for count in counts:
            rows = order[:count]
            if count <= len(order) and len(np.unique(self.y[rows])) > 1:
                # It learns from the rows of the pairs, whatever their answers.
                pairs = np.resize(np.arange(count), (math.ceil(count / 2), 2))
                curve[count] = self._measure(model.fit(self.X[rows], self.y[rows], similar=pairs))
        return curve

    def kmeans(self) -> CleanMetrics:
        model = KMeansReference(
            n_classes=self.job.info.n_classes, random_state=self.seed, device=self.job.params.device
        )
        # Every fit needs a pair. This one reads no answer, and clusters all the rows.
        return self._measure(model.fit(self.X, similar=[(0, 1)]))

    def _fit(self, answers: dict[str, Positions]) -> Any:
        """None if the answers are too few, as when they are all of one kind."""
        try:
            return self.job.build({}, seed=self.seed).fit(self.X, **answers)
        except RefusalError:
            raise
        except InputError:
            return None

    def _measure(self, model: Any) -> CleanMetrics:
        """Name the model's classes by the training rows, as a person would, and test it."""
        predicted = class_indices(model.predict(self.X), model.classes_)
        model.classes_ = matching_names(predicted, self.y, len(model.classes_))
        return CleanMetrics(**figures_of(evaluate_model(model, self.X_test, self.y_test).metrics))


def _check_enough_rows(n_rows: int, n_answers: int) -> None:
    n_pairs = math.comb(n_rows, 2)
    if n_answers > n_pairs:
        raise RefusalError(
            f"{n_rows:,} rows make only {n_pairs:,} pairs, and replay.answers goes up to "
            f"{n_answers:,}. Lower that, or raise replay.most_rows."
        )
