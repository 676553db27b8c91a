"""The search's objective: accuracy estimated on held-out pairs, with no labels."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from scipy.stats import qmc

from sdulearn.errors import DataWarning
from sdulearn.evaluation.label_free import label_free_accuracy
from sdulearn.supervision.folds import make_folds
from sdulearn.supervision.pairs import Supervision
from sdulearn.workflow.arrays import read_rows
from sdulearn.workflow.draws import fit_arguments, read_draw, read_extra
from sdulearn.workflow.layout import DatasetFiles, fingerprint
from sdulearn.workflow.methods import METHODS, build
from sdulearn.workflow.metrics import means
from sdulearn.workflow.params import Choices, Params, Range
from sdulearn.workflow.tracking.runs import Run

SCORE = "score"
_OPENING_TRIALS = 12

# What decides a trial's score. A change to any of it starts a new study.
_CODE = (
    "attacks/*.py",
    "estimators/*.py",
    "evaluation/label_free.py",
    "kernels/*.py",
    "objectives/*.py",
    "solvers/*.py",
    "supervision/*.py",
    "workflow/studies.py",
    "workflow/tuning.py",
)


class Objective:
    """Cross-validates a trial's settings on the first seed's pairs, and logs it as a run."""

    def __init__(self, params: Params, dataset: str, method: str, parent: Run) -> None:
        self.params, self.method, self.parent = params, method, parent
        self.files = DatasetFiles(dataset)
        self.X, self.extra = read_rows(self.files), read_extra(self.files, method, 0)
        rng = np.random.default_rng(params.tune.seed)
        sample = read_draw(self.files, 0).at_most(params.tune.most_pairs, rng)
        self.folds = list(make_folds(sample, params.tune.folds, rng))

    def study_name(self) -> str:
        """A name under which only comparable trials meet."""
        params, package = self.params, Path(__file__).parents[1]
        fixed = build(self.method, params, {}).get_params()
        facts = {
            "data": [self.files.fingerprint(), fingerprint([self.files.labels(self.method)])],
            "settings": {name: value for name, value in fixed.items() if name != "device"},
            "space": {
                name: vars(space) for name, space in params.methods[self.method].search.items()
            },
            "objective": [vars(params.pairs), vars(params.threat), METHODS[self.method].robust],
            "tune": params.tune.model_dump(exclude={"trials"}),
            "code": fingerprint(path for glob in _CODE for path in sorted(package.glob(glob))),
        }
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
        return f"{self.files.dataset}.{self.method}.{digest[:10]}"

    def opening(self) -> list[dict[str, Any]]:
        """First trials that cover each range evenly.

        Much of a range may give the constant model. A random start can miss the rest, and TPE
        would then settle on that plateau.
        """
        search = self.params.methods[self.method].search
        ranges = {name: search[name] for name in sorted(search)}
        design = qmc.LatinHypercube(len(ranges), rng=self.params.tune.seed).random(_OPENING_TRIALS)
        return [
            {
                name: space.at(float(share))
                for (name, space), share in zip(ranges.items(), row, strict=True)
            }
            for row in design
        ]

    def __call__(self, trial: optuna.Trial) -> float:
        search = self.params.methods[self.method].search
        settings = {name: _suggest(trial, name, search[name]) for name in sorted(search)}
        with self.parent.child(f"trial {trial.number}", settings | {"trial": trial.number}) as run:
            trial.set_user_attr("mlflow_run", run.id)
            results: list[dict[str, float]] = []
            for step, (train, held_out) in enumerate(self.folds):
                results.append(self._validate(settings, train, held_out))
                mean = means(results)
                clean, weight = mean["est_clean"], self.params.tune.attacked_weight
                score = (1 - weight) * clean + weight * mean.get("est_pgd", clean)
                trial.report(score, step)
                if pruned := step + 1 < len(self.folds) and trial.should_prune():
                    break
            run.log_metrics(mean | {SCORE: score, "folds": len(results)})
            run.tag("pruned", str(pruned))
        if pruned:
            raise optuna.TrialPruned
        return score

    def _validate(
        self, settings: dict[str, Any], train: Supervision, held_out: Supervision
    ) -> dict[str, float]:
        extra = None if self.extra is None else self.extra.copy()
        if extra is not None:
            extra[held_out.pairs] = np.nan
        params = self.params
        model = build(self.method, params, settings, params.tune.seed)
        with warnings.catch_warnings():
            # A search tries poor settings on purpose. The train stage warns about the chosen ones.
            warnings.simplefilter("ignore", DataWarning)
            model.fit(self.X, **fit_arguments(self.method, train, extra))
        threat = params.threat.model_dump() if METHODS[self.method].robust else {}
        return label_free_accuracy(
            model,
            self.X,
            held_out,
            params.pairs.prior,
            wrong_answers=params.pairs.wrong_answers,
            **threat,
        )


def _suggest(trial: optuna.Trial, name: str, space: Range | Choices) -> Any:
    if isinstance(space, Choices):
        return trial.suggest_categorical(name, space.choices)
    if space.whole:
        return trial.suggest_int(name, int(space.low), int(space.high), log=space.log)
    return trial.suggest_float(name, space.low, space.high, log=space.log)
