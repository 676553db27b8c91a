"""The paper's claims and three questions of our own: the rule for each, and its verdict."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from functools import partial
from statistics import fmean

import numpy as np

from sdulearn.experiments.job import SOLVER_SWEEP
from sdulearn.experiments.paper.printed import (
    ATTACKS,
    BASELINES,
    EXACT,
    PLAIN,
    PROTOCOL,
    QSG,
    SYMBOLS,
    TUNED_MARGIN,
    printed_accuracies,
    title,
    value_label,
)
from sdulearn.experiments.report.markdown import Markdown
from sdulearn.experiments.report.summaries import predicts_one_class, sweep_points
from sdulearn.experiments.results import AblationPoint, Convergence, Result
from sdulearn.experiments.tracking.descriptions import in_words

ResultsByMethod = dict[str, Result]
"""One data set's results, of the methods that were run."""

TIE_POINTS = 1
"""Accuracies that differ by no more percentage points than this count as equal."""

# The rules' thresholds. Points are percentage points.
_COLLAPSE_POINTS = 10
_MIN_SPEED_UP = 15
_MAX_POINTS_FOR_SPEED = 2
_STABLE_POINTS = 5

_SLOWER_METHODS = ("sgd-sdu", "nsu")

# Theorem 3's slope is −0.25, and this leaves room for noise.
_MAX_SLOPE = -0.2


class Outcome(Enum):
    """Each value is Markdown, which "on" and the names of data sets may follow."""

    REPRODUCED = "**reproduced**"
    ONLY_AS_CONSTANT = "met **only by a constant answer**"
    NOT_REPRODUCED = "**not reproduced**"
    NOT_TESTABLE = "not testable"
    REACHED = "**yes**"
    NOT_REACHED = "**no**"
    OBJECTIVE = "**the objective**"
    SOLVER = "**the solver**"
    BOTH = "**both**"
    NO_SHORTFALL = "no shortfall"


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    evidence: str
    """The rest of a sentence that begins with the data set, as in "On MNIST, …"."""


Rule = Callable[[ResultsByMethod], Finding | None]
"""None only where what its claim is about was not run, or the paper has no figure. A figure that
is missing from a method that was run is an error."""


@dataclass(frozen=True)
class Claim:
    text: str
    rule_text: str
    """The rule, in words."""
    rule: Rule


def _mean_percent(result: Result, metric: str) -> float:
    return 100 * fmean(result.metric(metric))


def _under_attacks(result: Result) -> dict[str, float]:
    """The accuracy under each of the paper's attacks that was run.

    Its PGD runs only if params.yaml gives it a step, and C&W only in the ℓ₂ norm.
    """
    return {attack: _mean_percent(result, attack) for attack in ATTACKS if result.metric(attack)}


def _under_strongest_attack(result: Result) -> float:
    return min(_under_attacks(result).values())


def _printed_for_qsg(results: ResultsByMethod) -> dict[str, float] | None:
    """The paper's figures for QSG-ATSDU, if it has any on this data set and we ran that method."""
    if QSG not in results:
        return None
    return printed_accuracies(results[QSG].dataset, QSG)


def _constant_remark(result: Result) -> str:
    """Words to follow a figure of a model that has learned nothing."""
    if not predicts_one_class(result):
        return ""
    seeds = "" if all(result.metric("one_class")) else " with some seeds"
    return f" (by giving nearly every row one class{seeds})"


def _outcome(holds: bool, *, is_constant: bool = False) -> Outcome:
    """No attack and no setting moves a constant answer, which is no credit to a method."""
    if not holds:
        return Outcome.NOT_REPRODUCED
    return Outcome.ONLY_AS_CONSTANT if is_constant else Outcome.REPRODUCED


def _matches_printed_clean(results: ResultsByMethod) -> Finding | None:
    printed = _printed_for_qsg(results)
    if printed is None:
        return None
    qsg = results[QSG]
    ours = _mean_percent(qsg, "clean")
    return Finding(
        _outcome(ours >= printed["clean"] - TIE_POINTS, is_constant=predicts_one_class(qsg)),
        f"it gets {ours:.1f}%{_constant_remark(qsg)}, and the paper prints {printed['clean']:g}%",
    )


def _matches_printed_attacked(results: ResultsByMethod) -> Finding | None:
    printed = _printed_for_qsg(results)
    if printed is None:
        return None
    qsg = results[QSG]
    ours = _under_attacks(qsg)
    attack = min(ours, key=lambda name: ours[name] - printed[name])
    return Finding(
        _outcome(ours[attack] >= printed[attack] - TIE_POINTS, is_constant=predicts_one_class(qsg)),
        f"it compares worst under {PROTOCOL[attack]}, where it keeps {ours[attack]:.1f}%"
        f"{_constant_remark(qsg)} and the paper prints {printed[attack]:g}%",
    )


def _beats_baselines(results: ResultsByMethod) -> Finding | None:
    baselines = _baselines(results)
    if QSG not in results or not baselines:
        return None
    qsg = results[QSG]
    best = max(baselines, key=_under_strongest_attack)
    ours = _under_strongest_attack(qsg)
    theirs = _under_strongest_attack(best)
    return Finding(
        _outcome(ours > theirs + TIE_POINTS, is_constant=predicts_one_class(qsg)),
        f"it keeps {ours:.1f}%{_constant_remark(qsg)}, and the best baseline, {title(best.name)}, "
        f"keeps {theirs:.1f}%{_constant_remark(best)}",
    )


def _baselines_collapse(results: ResultsByMethod) -> Finding | None:
    losses = {
        baseline.name: _mean_percent(baseline, "clean") - _under_strongest_attack(baseline)
        for baseline in _baselines(results)
    }
    if not losses:
        return None
    costs = in_words(f"{title(name)} {loss:.1f} points" for name, loss in losses.items())
    return Finding(_outcome(min(losses.values()) > _COLLAPSE_POINTS), f"the attack costs {costs}")


def _trains_faster(results: ResultsByMethod) -> Finding | None:
    if not results.keys() >= {QSG, *_SLOWER_METHODS}:
        return None
    qsg = results[QSG]
    rivals = [results[method] for method in _SLOWER_METHODS]
    compared = [rival for rival in rivals if rival.share_of_rows == qsg.share_of_rows]
    if not compared:
        return None
    times = in_words(f"{rival.fit_seconds:.1f} s for {title(rival.name)}" for rival in compared)
    evidence = f"a fit takes {qsg.fit_seconds:.1f} s, against {times}"
    for rival in rivals:
        if rival not in compared:
            evidence += f"; {title(rival.name)} is left out, as it was given another number of rows"
    return Finding(
        _outcome(all(qsg.fit_seconds < rival.fit_seconds for rival in compared)), evidence
    )


def _outpaces_adversarial_training(results: ResultsByMethod) -> Finding | None:
    if not results.keys() >= {QSG, "at-sdu-all"}:
        return None
    qsg = results[QSG]
    rival = results["at-sdu-all"]
    speed_up = rival.fit_seconds / qsg.fit_seconds
    ours = _under_strongest_attack(qsg)
    theirs = _under_strongest_attack(rival)
    holds = speed_up >= _MIN_SPEED_UP and ours >= theirs - _MAX_POINTS_FOR_SPEED
    return Finding(
        _outcome(holds, is_constant=predicts_one_class(qsg)),
        f"AT-SDU takes {speed_up:.1f} times as long. Under attack it keeps {theirs:.1f}%"
        f"{_constant_remark(rival)}, and QSG-ATSDU {ours:.1f}%{_constant_remark(qsg)}",
    )


def _is_stable(
    results: ResultsByMethod, *, sweep: str, apart_from: Collection[str] = ()
) -> Finding | None:
    if QSG not in results:
        return None
    points = [point for point in sweep_points(results[QSG], sweep) if point.value not in apart_from]
    if not points:
        return None
    n_constant = sum(all(seed.one_class for seed in point.seeds) for point in points)
    if n_constant == len(points):
        evidence = "it gives nearly every row one class at every value"
        return Finding(Outcome.ONLY_AS_CONSTANT, evidence)

    def described(point: AblationPoint) -> str:
        return f"{_clean_percent(point):.1f}% at {SYMBOLS[sweep]} = {value_label(point.value)}"

    worst = min(points, key=_clean_percent)
    best = max(points, key=_clean_percent)
    evidence = f"clean accuracy runs from {described(worst)} to {described(best)}"
    if n_constant:
        evidence += f". At {n_constant} of {len(points)} values it gives nearly every row one class"
    holds = _clean_percent(best) - _clean_percent(worst) <= _STABLE_POINTS
    return Finding(_outcome(holds, is_constant=n_constant >= len(points) / 2), evidence)


def _clean_percent(point: AblationPoint) -> float:
    return 100 * fmean(seed.clean for seed in point.seeds)


def _baselines(results: ResultsByMethod) -> list[Result]:
    return [results[method] for method in BASELINES if method in results]


def solver_points(qsg: Result) -> dict[str, AblationPoint]:
    """For each solver that was tried at QSG-ATSDU's tuned settings, what it reached."""
    return {str(point.value): point for point in sweep_points(qsg, SOLVER_SWEEP)}


def mean_objective(point: AblationPoint) -> float:
    return fmean(seed.objective for seed in point.seeds if seed.objective is not None)


def _what_is_at_fault(results: ResultsByMethod) -> Finding | None:
    printed = _printed_for_qsg(results)
    if printed is None or EXACT not in results:
        return None
    qsg = results[QSG]
    exact = results[EXACT]
    by_descent = _mean_percent(qsg, "clean")
    at_minimum = _mean_percent(exact, "clean")
    enough = printed["clean"] - TIE_POINTS
    if by_descent >= enough:
        outcome = Outcome.NO_SHORTFALL
    elif at_minimum <= by_descent + TIE_POINTS:
        outcome = Outcome.OBJECTIVE
    elif at_minimum >= enough:
        outcome = Outcome.SOLVER
    else:
        outcome = Outcome.BOTH
    return Finding(
        outcome,
        f"the paper prints {printed['clean']:g}%, QSG-ATSDU gets {by_descent:.1f}%"
        f"{_constant_remark(qsg)}, and the objective's own minimum gets {at_minimum:.1f}%"
        f"{_constant_remark(exact)}",
    )


def _plain_steps_reach_printed(results: ResultsByMethod) -> Finding | None:
    printed = _printed_for_qsg(results)
    if printed is None or PLAIN not in results:
        return None
    clean = _mean_percent(results[PLAIN], "clean")
    return Finding(
        Outcome.REACHED if clean >= printed["clean"] - TIE_POINTS else Outcome.NOT_REACHED,
        f"they get {clean:.1f}%{_constant_remark(results[PLAIN])} where the paper prints "
        f"{printed['clean']:g}%, and ours get {_mean_percent(results[QSG], 'clean'):.1f}%",
    )


def _smaller_margin_reaches_printed(results: ResultsByMethod) -> Finding | None:
    printed = _printed_for_qsg(results)
    if printed is None or TUNED_MARGIN not in results:
        return None
    tuned = results[TUNED_MARGIN]
    clean = _mean_percent(tuned, "clean")
    return Finding(
        Outcome.REACHED if clean >= printed["clean"] - TIE_POINTS else Outcome.NOT_REACHED,
        f"it gets {clean:.1f}%{_constant_remark(tuned)} where the paper prints "
        f"{printed['clean']:g}%. Under its most harmful attack it keeps "
        f"{_under_strongest_attack(tuned):.1f}%, against "
        f"{_under_strongest_attack(results[QSG]):.1f}% with the whole margin",
    )


_STABLE = f"Clean accuracy varies by at most {_STABLE_POINTS} points over the values that we try"

CLAIMS = [
    Claim(
        "QSG-ATSDU has the printed clean accuracy",
        f"Ours is at most {TIE_POINTS} point below the paper's.",
        _matches_printed_clean,
    ),
    Claim(
        "It has the printed accuracy under attack",
        f"Ours is at most {TIE_POINTS} point below the paper's under each of the three attacks.",
        _matches_printed_attacked,
    ),
    Claim(
        "It withstands the attacks better than SU-SL, SDU-DH and nSU",
        f"It leads them all by over {TIE_POINTS} point, with each under its most harmful attack.",
        _beats_baselines,
    ),
    Claim(
        "Those baselines lose much of their accuracy under attack",
        f"Each loses over {_COLLAPSE_POINTS} points to its most harmful attack.",
        _baselines_collapse,
    ),
    Claim(
        "It trains faster than SGD-SDU and nSU",
        "Its fit is the quickest on the same rows.",
        _trains_faster,
    ),
    Claim(
        "It is about 20 times faster than AT-SDU, and as robust",
        f"It is at least {_MIN_SPEED_UP} times as fast as `at-sdu-all`, and at most "
        f"{_MAX_POINTS_FOR_SPEED} points behind it under the most harmful attack.",
        _outpaces_adversarial_training,
    ),
    Claim(
        "Its accuracy is stable over ε in training",
        f"{_STABLE}.",
        partial(_is_stable, sweep="epsilon"),
    ),
    Claim("Its accuracy is stable over λ", f"{_STABLE}.", partial(_is_stable, sweep="alpha")),
    Claim(
        "The ratio n_SD : n_U matters little",
        f"{_STABLE}, apart from 1:5.",
        partial(_is_stable, sweep="ratio", apart_from=["1:5"]),
    ),
]

# For where QSG-ATSDU is below its printed accuracy.
QUESTIONS = [
    Claim(
        "Where it falls short, is the solver or the objective at fault?",
        f"The objective, if its own minimum (`{EXACT}`) is at most {TIE_POINTS} point more "
        f"accurate than QSG-ATSDU. Otherwise the solver, if that minimum comes within {TIE_POINTS} "
        "point of the printed accuracy, and both if it does not.",
        _what_is_at_fault,
    ),
    Claim(
        "Does it have the printed clean accuracy with the paper's plain steps?",
        f"`{PLAIN}` is at most {TIE_POINTS} point below the paper's figure.",
        _plain_steps_reach_printed,
    ),
    Claim(
        "Does it have the printed clean accuracy if the search picks the margin?",
        f"`{TUNED_MARGIN}` is at most {TIE_POINTS} point below the paper's figure.",
        _smaller_margin_reaches_printed,
    ),
]


@dataclass(frozen=True)
class Verdict:
    claim: str
    rule: Markdown
    outcome: Markdown
    evidence: list[str]
    """Whole sentences."""


def verdicts(ran: dict[str, ResultsByMethod], convergence: Convergence | None) -> list[Verdict]:
    """One for each claim. `ran` is by data set, and `convergence` is None if it was not run."""
    return [
        *(_judge(claim, ran) for claim in CLAIMS),
        _judge_rate(convergence),
        Verdict(
            claim="The baselines run out of memory on large sets",
            rule=Markdown("None, since that depends on the implementation."),
            outcome=Markdown(Outcome.NOT_TESTABLE.value),
            evidence=["Ours use Nyström centres or a subsample, and so stay within memory."],
        ),
        *(_judge(question, ran) for question in QUESTIONS),
    ]


def _judge(claim: Claim, ran: dict[str, ResultsByMethod]) -> Verdict:
    datasets_with: dict[Outcome, list[str]] = {outcome: [] for outcome in Outcome}
    evidence = []
    for dataset, results in ran.items():
        finding = claim.rule(results)
        if finding is not None:
            datasets_with[finding.outcome].append(title(dataset))
            evidence.append(f"On {title(dataset)}, {finding.evidence}.")

    parts = [f"{kind.value} on {in_words(names)}" for kind, names in datasets_with.items() if names]
    return Verdict(
        claim=claim.text,
        rule=Markdown(claim.rule_text),
        outcome=Markdown("; ".join(parts) or Outcome.NOT_TESTABLE.value),
        evidence=evidence or ["This run lacks the methods or the ablation that the rule needs."],
    )


def _judge_rate(convergence: Convergence | None) -> Verdict:
    outcome = Outcome.NOT_TESTABLE
    evidence = "This run lacks the experiment."
    if convergence is not None:
        means = np.mean(convergence.squared_norms, axis=1)
        slope, _ = np.polyfit(np.log(convergence.steps), np.log(means), deg=1)
        evidence = f"On digits, the slope is {slope:.2f} up to T = {convergence.steps[-1]:,}."
        if slope <= _MAX_SLOPE:
            outcome = Outcome.REPRODUCED
        else:
            evidence += " That cannot refute the theorem, an upper bound with unknown constants."
    return Verdict(
        claim="Theorem 3: the mean squared gradient norm falls as T^(−¼)",
        rule=Markdown(f"Its slope against T, on log scales, is {_MAX_SLOPE} or steeper."),
        outcome=Markdown(outcome.value),
        evidence=[evidence],
    )
