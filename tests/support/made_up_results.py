"""Params and results that are made by hand, to test the pages without running the pipeline."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sdulearn.evaluation.metrics import CurvePoint, Metrics, RobustMetrics
from sdulearn.experiments.comparison.standings import Entry
from sdulearn.experiments.files import DatasetInfo
from sdulearn.experiments.params import Params, load_params
from sdulearn.experiments.predictions import Predictions
from sdulearn.experiments.results import (
    AblatedSeed,
    AblationPoint,
    AttackedSeed,
    AttackResults,
    FitMetrics,
    Result,
    TrainedSeed,
)

DEFAULT_PARAMS = load_params(Path(__file__).parents[2] / "params.yaml")
LABELLED = DatasetInfo(pairs=350, unlabeled=300, prior=0.7, share=0.7)
UNLABELLED = DatasetInfo(pairs=48, unlabeled=35, prior=0.7, share=0.7, labelled=False)


def make_params(**sections):
    """The repository's params.yaml, with these sections in place of its own."""
    return Params.model_validate(dict(DEFAULT_PARAMS) | sections)


def clean_figures(clean):
    return {"clean": clean, "balanced": clean - 0.05, "constant": 0.7, "one_class": 0.0}


def attacked_seed(clean=0.9, attacked=0.8, **fields):
    """A seed on which every gradient attack leaves the accuracy `attacked`."""
    robust = {"worst": attacked, "certified": attacked - 0.1}
    for attack in ("fgsm", "pgd", "pgd10", "cw"):
        robust |= {attack: attacked, f"{attack}_hit": 1 - attacked / clean}
    return AttackedSeed(
        metrics=Metrics(**clean_figures(clean), **robust),
        curve=[
            CurvePoint(epsilon=0.0, worst=clean, certified=clean),
            CurvePoint(epsilon=0.3, worst=attacked, certified=attacked - 0.1),
        ],
        other_norms={norm: RobustMetrics(**robust) for norm in DEFAULT_PARAMS.attack.other_norms},
        **fields,
    )


def trained_seed(fit_s=1.0, loss=(), **figures):
    return TrainedSeed(metrics=FitMetrics(fit_s=fit_s, **figures), loss=loss, run="", device="CPU")


def sweep(name, accuracies):
    """An ablation with the given clean accuracy at each value."""
    points = []
    for place, (value, clean) in enumerate(accuracies.items(), start=1):
        sizes = {"pairs": 100 * place, "unlabeled": 100 * place}
        seed = AblatedSeed(**clean_figures(clean), **sizes, pgd=0.6, certified=0.5, fit_s=place)
        points.append(AblationPoint(sweep=name, value=value, seeds=[seed]))
    return points


def make_result(name, *seeds, params=DEFAULT_PARAMS, **fields):
    """A method's result on digits, with 200 test rows. `fields` replace those of `Result`."""
    result = Result(
        dataset="digits",
        name=name,
        method=params.method(name),
        info=LABELLED,
        best={},
        train=[trained_seed()],
        attack=AttackResults(rows=200, seeds=seeds or [attacked_seed()]),
        ablate=[],
    )
    return replace(result, **fields)


def refused_result(name, refusal, **fields):
    attack = AttackResults(rows=200, seeds=[])
    return make_result(name, train=[], attack=attack, refusal=refusal, **fields)


def make_entry(method, is_right=None, **fields):
    """A result to compare. `is_right`, of shape (n_seeds, n_rows), gives its figures."""
    made = {"dataset": "digits", "method": method}
    if is_right is not None:
        made["figures"] = clean_figures(float(np.mean(is_right)))
        made["predictions"] = Predictions(is_right, truth=np.ones(is_right.shape[1]))
    return Entry(**made | fields)
