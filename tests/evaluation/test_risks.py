"""Each pointwise risk and the error rate from pairs, against those from labels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from problems import make_problem
from sdulearn.evaluation.risks import (
    flatten,
    label_free_error,
    noisy_sd_risk,
    nsu_risk,
    paper_risk,
    sconf_risk,
    sdu_risk,
)


def logistic(z):
    return np.logaddexp(0, -z)


def risk_value(risk, scores):
    rows, weights = flatten(risk)
    return weights[:, 0] @ logistic(scores[rows]) + weights[:, 1] @ logistic(-scores[rows])


@pytest.mark.parametrize("prior", [0.7, 0.2])
@pytest.mark.parametrize(
    "mix", [{"su": 1}, {"du": 1}, {"sd": 1}, {"su": 0.2, "du": 0.3, "sd": 0.5}]
)
def test_risk_matches_the_labelled_risk(prior, mix):
    problem = make_problem(200_000, 200_000, prior=prior, gap=2.0, width=1)
    scores = 0.8 * problem.X[:, 0] - 0.3
    labelled = logistic((2 * problem.y - 1) * scores).mean()
    estimate = risk_value(sdu_risk(problem.supervision, prior, **mix), scores)
    assert estimate == pytest.approx(labelled, abs=0.012)


@pytest.mark.parametrize("prior", [0.75, 0.2])
@pytest.mark.parametrize("name", ["nsu", "noisy-sd", "sconf"])
@pytest.mark.slow
def test_risks_for_unsure_answers_match_the_labelled_risk(name, prior):
    problem = make_problem(400_000, 400_000, prior=prior, gap=2.0, width=1)
    rng = np.random.default_rng(0)
    clean, flips = problem.supervision, (0.1, 0.25)
    truth = clean.answers > 0
    said = truth ^ (rng.random(len(truth)) < np.where(truth, *flips))
    noisy = replace(clean, similar=clean.pairs[said], dissimilar=clean.pairs[~said])
    p = expit(2 * problem.X[:, 0] + np.log(prior / (1 - prior)))[clean.pairs]
    risk = {
        "nsu": nsu_risk(noisy, prior, np.mean(~truth[said])),
        "noisy-sd": noisy_sd_risk(noisy, prior, flips),
        "sconf": sconf_risk(
            replace(clean, confidence=p.prod(axis=1) + (1 - p).prod(axis=1)), prior
        ),
    }[name]
    scores = 0.8 * problem.X[:, 0] - 0.3
    labelled = logistic((2 * problem.y - 1) * scores).mean()
    assert risk_value(risk, scores) == pytest.approx(labelled, abs=0.012)


def test_weights_are_those_of_the_papers_equation_2(problem):
    plus, minus, mix = 0.7, 0.3, 0.4
    alike, unlike, gap = plus**2 + minus**2, 2 * plus * minus, plus - minus
    risk = paper_risk(problem.supervision, plus, mix)
    expected = {
        "similar": alike * (1 - mix) / gap * np.array([plus, -minus]),
        "dissimilar": unlike / gap * np.array([-(plus * mix + minus), plus + minus * mix]),
        "unlabeled": mix / gap * np.array([plus, -minus]),
    }
    for name, weights in expected.items():
        np.testing.assert_allclose(risk[name].weights[0], weights)


@pytest.mark.parametrize(("attacked", "wrong"), [(False, 0), (True, 0), (True, 0.15)])
@pytest.mark.parametrize("prior", [0.3, 0.5, 0.7])
@pytest.mark.slow
def test_label_free_error_matches_the_labelled_error(prior, attacked, wrong):
    problem = make_problem(300_000, 0, prior=prior, wrong=wrong, gap=2.0, width=1)
    score = problem.X[:, 0] - 0.2
    flipped = np.abs(score) < 0.3 * attacked
    labelled = (((score > 0) != problem.y) | flipped).mean()
    estimate = label_free_error(problem.supervision, prior, score > 0, flipped, wrong)
    assert estimate == pytest.approx(labelled, abs=0.01)
