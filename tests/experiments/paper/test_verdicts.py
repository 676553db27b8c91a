"""Each rule on both sides of its threshold. On MNIST the paper prints 94.07 clean, 93.27 FGSM."""

import re

import pytest

from made_up_results import attacked_seed, clean_figures, make_result, sweep, trained_seed
from sdulearn.experiments.paper import claims
from sdulearn.experiments.paper.claims import CLAIMS, QUESTIONS, Outcome, verdicts
from sdulearn.experiments.results import AttackedSeed, Convergence

YES = Outcome.REPRODUCED
NO = Outcome.NOT_REPRODUCED
CONSTANT = Outcome.ONLY_AS_CONSTANT
NOT_TESTABLE = Outcome.NOT_TESTABLE.value


def on_mnist(name, clean=0.95, attacked=0.94, seconds=1.0, one_class=0.0, **fields):
    seed = attacked_seed(clean, attacked)
    metrics = seed.metrics.model_copy(update={"one_class": one_class})
    seed = seed.model_copy(update={"metrics": metrics})
    return make_result(name, seed, dataset="mnist", train=[trained_seed(seconds)], **fields)


def qsg(**figures):
    return on_mnist("qsg-atsdu", **figures)


def swept(name, accuracies):
    return qsg(ablate=sweep(name, accuracies))


def constant_at_every_epsilon():
    (point,) = sweep("epsilon", {0.3: 0.7})
    seeds = [seed.model_copy(update={"one_class": 1.0}) for seed in point.seeds]
    return qsg(ablate=[point.model_copy(update={"seeds": seeds})])


def verdict(claim, *results, convergence=None):
    """The verdict on the one claim that holds these words."""
    ran = {}
    for result in results:
        ran.setdefault(result.dataset, {})[result.name] = result
    (found,) = [verdict for verdict in verdicts(ran, convergence) if claim in verdict.claim]
    return found


SLOW_SGD = on_mnist("sgd-sdu", seconds=2)
SLOW_NSU = on_mnist("nsu", seconds=2)
CASES = [
    ("ATSDU has the printed", YES, [qsg(clean=0.931)]),
    ("ATSDU has the printed", NO, [qsg(clean=0.93)]),
    ("printed accuracy under attack", YES, [qsg(attacked=0.923)]),
    ("printed accuracy under attack", NO, [qsg(attacked=0.922)]),
    ("withstands", YES, [qsg(), on_mnist("nsu", attacked=0.92)]),
    ("withstands", NO, [qsg(), on_mnist("nsu", attacked=0.92), on_mnist("su-sl", attacked=0.935)]),
    ("withstands", CONSTANT, [qsg(one_class=1.0), on_mnist("nsu", attacked=0.92)]),
    ("lose much", YES, [on_mnist("nsu", attacked=0.84)]),
    ("lose much", NO, [on_mnist("nsu", attacked=0.84), on_mnist("su-sl", attacked=0.86)]),
    ("trains faster", YES, [qsg(), SLOW_SGD, SLOW_NSU]),
    ("trains faster", NO, [qsg(), SLOW_SGD, on_mnist("nsu", seconds=0.5)]),
    ("trains faster", YES, [qsg(), on_mnist("sgd-sdu", seconds=0.5, share_of_rows=0.1), SLOW_NSU]),
    ("20 times", YES, [qsg(), on_mnist("at-sdu-all", seconds=15, attacked=0.955)]),
    ("20 times", NO, [qsg(), on_mnist("at-sdu-all", seconds=14)]),
    ("20 times", NO, [qsg(attacked=0.91), on_mnist("at-sdu-all", seconds=15)]),
    ("over ε", YES, [swept("epsilon", {0.0: 0.94, 1.0: 0.9})]),
    ("over ε", NO, [swept("epsilon", {0.0: 0.94, 1.0: 0.88})]),
    ("over ε", CONSTANT, [constant_at_every_epsilon()]),
    ("over λ", YES, [swept("alpha", {0.01: 0.94, 1.0: 0.9})]),
    ("over λ", NO, [swept("alpha", {0.01: 0.94, 1.0: 0.88})]),
    ("The ratio", YES, [swept("ratio", {"1:5": 0.7, "1:1": 0.9, "5:1": 0.94})]),
    ("The ratio", NO, [swept("ratio", {"1:1": 0.88, "5:1": 0.94})]),
    ("at fault", Outcome.NO_SHORTFALL, [qsg(clean=0.931), on_mnist("exact-atsdu", clean=0.99)]),
    ("at fault", Outcome.OBJECTIVE, [qsg(clean=0.9), on_mnist("exact-atsdu", clean=0.909)]),
    ("at fault", Outcome.BOTH, [qsg(clean=0.9), on_mnist("exact-atsdu", clean=0.911)]),
    ("at fault", Outcome.SOLVER, [qsg(clean=0.9), on_mnist("exact-atsdu", clean=0.931)]),
    ("plain steps", Outcome.REACHED, [qsg(clean=0.9), on_mnist("qsg-plain", clean=0.931)]),
    ("plain steps", Outcome.NOT_REACHED, [qsg(clean=0.99), on_mnist("qsg-plain", clean=0.93)]),
    ("picks the margin", Outcome.REACHED, [qsg(), on_mnist("qsg-margin", clean=0.931)]),
    ("picks the margin", Outcome.NOT_REACHED, [qsg(), on_mnist("qsg-margin", clean=0.93)]),
]


@pytest.mark.parametrize(("claim", "outcome", "results"), CASES)
def test_a_rule_gives_its_outcome_and_a_sentence(claim, outcome, results):
    found = verdict(claim, *results)
    assert found.outcome == f"{outcome.value} on MNIST"
    (sentence,) = found.evidence
    assert sentence.startswith("On MNIST, ")
    assert sentence.endswith(".")


@pytest.mark.parametrize("claim", [*CLAIMS, *QUESTIONS], ids=lambda claim: claim.text)
def test_every_rule_has_cases_with_different_outcomes(claim):
    assert len({outcome for words, outcome, _ in CASES if words in claim.text}) >= 2


def test_a_verdict_names_the_data_sets_and_gives_each_its_figures():
    on_a9a = make_result("qsg-atsdu", attacked_seed(0.75, 0.6), dataset="a9a")
    found = verdict("printed accuracy under attack", qsg(), on_a9a)
    assert found.outcome == "**reproduced** on MNIST; **not reproduced** on a9a"
    assert re.search(r"a9a.*FGSM.*60\.0%.*77\.33%", found.evidence[1])


@pytest.mark.parametrize(
    ("claim", "results", "words"),
    [
        ("ATSDU has the printed", [qsg(clean=0.7, one_class=1.0)], "one class"),
        ("over λ", [swept("alpha", {2**-7: 0.9, 1.0: 0.7})], "90.0% at λ = 2⁻⁷"),
        ("lose much", [on_mnist("nsu", attacked=0.84)], "nSU 11.0 points"),
        (
            "trains faster",
            [qsg(), on_mnist("sgd-sdu", share_of_rows=0.1), SLOW_NSU],
            "SGD-SDU is left out",
        ),
    ],
)
def test_the_evidence_says_what_its_figures_are(claim, results, words):
    assert words in verdict(claim, *results).evidence[0]


@pytest.mark.parametrize(("n_constant", "outcome"), [(1, YES), (2, CONSTANT)])
def test_stability_is_no_credit_where_half_of_the_models_are_constant(n_constant, outcome):
    result = swept("alpha", {1.0: 0.7, 0.1: 0.7, 0.01: 0.72, 0.001: 0.74})
    for point in result.ablate[:n_constant]:
        point.seeds[:] = [seed.model_copy(update={"one_class": 1.0}) for seed in point.seeds]
    found = verdict("over λ", result)
    assert found.outcome == f"{outcome.value} on MNIST"
    assert f"At {n_constant} of 4 values" in found.evidence[0]


def test_the_rate_is_reproduced_or_left_open():
    steep = Convergence(steps=[1, 16], squared_norms=[[1.0], [0.5]])
    flat = Convergence(steps=[1, 16], squared_norms=[[1.0], [0.9]])
    assert verdict("Theorem 3", convergence=steep).outcome == YES.value
    assert verdict("Theorem 3", convergence=flat).outcome == NOT_TESTABLE


def test_claims_about_methods_that_were_not_run_are_not_testable():
    found = verdicts({"mnist": {"pair": on_mnist("pair")}}, None)
    assert {verdict.outcome for verdict in found} == {NOT_TESTABLE}
    for claim in ("withstands", "trains faster", "20 times", "stable over λ", "at fault"):
        assert verdict(claim, qsg()).outcome == NOT_TESTABLE


def test_a_data_set_that_the_paper_lacks_has_no_printed_figure_to_match():
    on_digits = make_result("qsg-atsdu", dataset="digits")
    assert verdict("ATSDU has the printed", on_digits).outcome == NOT_TESTABLE


def test_a_renamed_metric_fails(monkeypatch):
    monkeypatch.setattr(claims, "ATTACKS", ("fgsm", "paper_pgd", "cw"))
    with pytest.raises(AttributeError, match="no metric paper_pgd"):
        verdict("printed accuracy under attack", qsg())


def test_a_method_that_was_run_but_lacks_its_figures_fails():
    unattacked = make_result("qsg-atsdu", AttackedSeed(metrics=clean_figures(0.9)), dataset="mnist")
    with pytest.raises(ValueError, match="empty"):
        verdict("printed accuracy under attack", unattacked)
