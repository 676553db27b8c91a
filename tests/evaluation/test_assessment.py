"""`assess` on fixed models, against their accuracy on labels."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import recall_score

from problems import answer, make_problem
from sdulearn.core.errors import DataWarning, WithheldEstimateWarning
from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.assessment import assess, class_shares, warn_of_assessment
from sdulearn.evaluation.reasons import Reason, suggests_more_classes


def assessed(X, supervision, logits, held_out=None, **options):
    held_out = supervision if held_out is None else held_out
    rng = np.random.default_rng(0)
    return assess(X, supervision, held_out, lambda rows: logits[rows], rng=rng, **options)


def two_classes(n_pairs=2000, n_unlabeled=500, **options):
    """Rows, pairs, the logits of the Bayes classifier, and labels."""
    problem = make_problem(n_pairs, n_unlabeled, gap=2.5, **options)
    scores = 2.5 * problem.X[:, 0] + np.log(0.7 / 0.3)
    return problem.X, problem.supervision, np.c_[0 * scores, scores], problem.y


def five_classes(n_pairs=2000, wrong=0.0):
    X, y = make_blobs(2 * n_pairs, centers=3 * np.eye(5), random_state=0)
    pairs = answer(np.arange(len(X)).reshape(-1, 2), y, np.random.default_rng(0), wrong)
    return X, Supervision(*pairs, np.arange(0)), 3 * X, y


@pytest.mark.parametrize(
    "task",
    [
        two_classes,
        five_classes,
        pytest.param(lambda: two_classes(counts=(1000, 1000)), id="selected by answer"),
        pytest.param(lambda: two_classes(30_000), id="subsampled"),
    ],
)
def test_the_accuracy_is_estimated_for_any_number_of_classes(task):
    X, supervision, logits, y = task()
    assessment = assessed(X, supervision, logits)
    truth = np.mean(logits.argmax(axis=1) == y)
    assert assessment.reason is assessment.withheld_reason is assessment.withheld_code is None
    assert assessment.accuracy == pytest.approx(truth, abs=0.025)
    assert assessment.interval[0] < truth < assessment.interval[1]
    assert assessment.recall.shape == assessment.precision.shape == logits.shape[1:]
    assert 0 < assessment.pair_precision < 1

    shares = class_shares(supervision, lambda rows: logits[rows], assessment.similar_share)
    truth = [0.3, 0.7] if len(shares) == 2 else [0.2] * 5
    assert shares == pytest.approx(truth, abs=0.03)


def test_wrong_answers_are_allowed_for():
    errors = []
    for seed in range(5):
        X, supervision, logits, y = two_classes(4000, wrong=0.2, seed=seed)
        assessment = assessed(X, supervision, logits)
        errors.append(assessment.accuracy - np.mean(logits.argmax(axis=1) == y))
        assert np.isnan(assessment.noise_rates).all()  # One vote a pair cannot show them.
    # Taking the answers as right would lose 9 points.
    assert np.mean(errors) == pytest.approx(0, abs=0.02)


def test_recall_follows_the_order_of_the_classes():
    X, supervision, logits, y = two_classes()
    assessment = assessed(X, supervision, logits)
    recall = recall_score(y, logits.argmax(axis=1), average=None)
    assert assessment.recall == pytest.approx(recall, abs=0.04)
    assert assessment.reordered([1, 0]).recall.tolist() == assessment.recall[::-1].tolist()


@pytest.mark.parametrize("task", [two_classes, five_classes])
def test_another_model_is_judged_on_its_own_part_of_the_pairs(task):
    X, supervision, logits, y = task()
    worse = logits + 2 * np.random.default_rng(1).normal(size=logits.shape)
    part = supervision.select(supervision.pairs[:, 0] < len(X) // 2)

    def judged(rows):
        assert set(rows) <= set(part.rows)
        return worse[rows]

    assessment = assessed(X, supervision, logits, judged=judged, judged_on=part)
    assert assessment.accuracy == pytest.approx(np.mean(worse.argmax(axis=1) == y), abs=0.03)


@pytest.mark.parametrize("task", [two_classes, five_classes])
def test_a_final_model_that_disagrees_widens_the_interval(task):
    X, supervision, logits, _ = task()
    shift = 3 * np.eye(logits.shape[1])[0]
    low, high = assessed(X, supervision, logits).interval
    wider = assessed(X, supervision, logits, final=lambda rows: logits[rows] + shift)
    assert wider.interval[0] < low < high < wider.interval[1]


def test_a_known_share_of_wrong_answers_saves_the_estimate_of_many_classes():
    X, supervision, logits, y = five_classes(4000, wrong=0.2)
    assert assessed(X, supervision, logits).reason is Reason.TOO_MANY_MISSES
    accuracy = assessed(X, supervision, logits, wrong_answers=0.2).accuracy
    assert accuracy == pytest.approx(np.mean(logits.argmax(axis=1) == y), abs=0.03)


def test_one_kind_of_pair_needs_the_prior():
    X, supervision, logits, y = two_classes(n_unlabeled=4000, counts=(0, 2000))
    assert assessed(X, supervision, logits).reason is Reason.NOTHING_HELD_OUT
    low, high = assessed(X, supervision, logits, prior=0.7).interval
    assert (
        low
        < np.mean(logits.argmax(axis=1)[supervision.unlabeled] == y[supervision.unlabeled])
        < high
    )


@pytest.mark.parametrize("task", [two_classes, five_classes])
def test_without_random_held_out_pairs_nothing_is_known(task):
    X, supervision, logits, _ = task(200)
    every_pair = np.ones(200, bool)
    chosen = replace(supervision, is_chosen=every_pair)
    for given, held_out in ((supervision, supervision.select(~every_pair)), (chosen, chosen)):
        assessment = assessed(X, given, logits, held_out)
        assert assessment.reason is Reason.NOTHING_HELD_OUT
        assert np.isnan([assessment.accuracy, assessment.pair_recall, *assessment.recall]).all()
    shares = class_shares(chosen, lambda rows: logits[rows])
    assert shares.sum() == pytest.approx(1)
    with pytest.warns(WithheldEstimateWarning):
        warn_of_assessment(assessment, shares)


@pytest.mark.parametrize("unlabeled", [range(80, 200), range(0, 200, 2)], ids=["rest", "sample"])
def test_questions_about_one_class_do_not_move_the_shares(unlabeled):
    logits = 50 * np.eye(2)[np.arange(200) // 100]
    pairs = np.arange(80).reshape(-1, 2)
    asked = Supervision(pairs, pairs[:0], np.array(unlabeled), is_chosen=np.ones(40, bool))
    assert class_shares(asked, lambda rows: logits[rows]) == pytest.approx([0.5, 0.5])


def test_two_classes_among_five_are_a_sign_of_more():
    X, supervision, logits, _ = five_classes()
    assessment = assessed(X, supervision, logits[:, :2])
    assert suggests_more_classes(assessment.withheld_code)
    assert type(assessment.withheld_code) is str


def test_withholding_keeps_only_what_was_counted():
    X, supervision, logits, _ = two_classes(300)
    given = assessed(X, supervision, logits)
    withheld = given.withheld(Reason.PREFERS_MORE_CLASSES)
    assert "more than two classes" in withheld.withheld_reason
    figures = [withheld.accuracy, *withheld.interval, *withheld.noise_rates, *withheld.precision]
    assert np.isnan(figures).all()
    assert withheld.pair_precision == given.pair_precision


@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning")
@pytest.mark.parametrize("task", [two_classes, five_classes])
def test_scores_that_ignore_the_rows_have_learned_nothing(task):
    X, supervision, logits, _ = task(500)
    assessment = assessed(X, supervision, np.random.default_rng(0).permutation(logits))
    assert not assessment.has_signal
    with pytest.warns(DataWarning, match="learned nothing"):
        warn_of_assessment(assessment, np.full(logits.shape[1], 1 / logits.shape[1]))
