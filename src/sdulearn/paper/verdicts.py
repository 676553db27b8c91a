"""A verdict on each of the paper's claims, from what its rule finds on each data set."""

from dataclasses import dataclass

import numpy as np

from sdulearn.paper.claims import CLAIMS, QUESTIONS, Claim, Outcome, ResultsByMethod
from sdulearn.paper.printed import title
from sdulearn.pipeline.artifacts.records import Convergence
from sdulearn.pipeline.report.markdown import Markdown
from sdulearn.pipeline.tracking.descriptions import in_words

# Theorem 3's slope is −0.25, and this leaves room for noise.
_MAX_SLOPE = -0.2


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
