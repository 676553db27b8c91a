"""`evaluate_model`, the one function that measures a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from numpy.typing import NDArray
from scipy import sparse

from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import Differentiable
from sdulearn.estimation.extent import ignoring_outside_rows
from sdulearn.evaluation.black_box import black_box_accuracy
from sdulearn.evaluation.certificates import at_threshold
from sdulearn.evaluation.metrics import CleanMetrics, CurvePoint, Evaluation, Metrics, RobustMetrics
from sdulearn.evaluation.naming import class_indices
from sdulearn.evaluation.scorers import LabelScorer, PairScorer, Scorer
from sdulearn.evaluation.white_box import Attack, RobustnessEvaluator, robustness_within_limits

Truth = NDArray[Any] | PairScorer
"""The rows' labels, among the model's classes, or else pairs to estimate every figure from."""


@dataclass(frozen=True, kw_only=True)
class AttackPlan:
    """The threat, and how hard to try."""

    epsilon: float
    norm: str = "l2"
    attacks: Collection[str] = ("fgsm", "pgd", "cw", "box")
    """By the names of their metrics. Each runs only if it suits the model and the norm."""
    fixed: Sequence[int] = ()
    """The indices of features that no attack may move, such as one-hot categories."""
    steps: int = 20
    restarts: int = 2
    max_rows: int | None = None
    """With labels, the gradient attacks take only this many rows."""
    paper_step: float | None = None
    """Also run the paper's 10-step PGD, with steps of this length."""
    curve: Collection[float] = ()
    """Further budgets in the same norm."""
    other_norms: Mapping[str, float] = field(default_factory=dict)
    """A budget for each further norm."""
    black_box_rows: int = 50
    black_box_queries: int = 800

    @property
    def budgets(self) -> list[float]:
        return sorted({0.0, self.epsilon, *self.curve})


@ignoring_outside_rows()
def evaluate_model(
    model: Any,
    X: Matrix,
    truth: Truth,
    plan: AttackPlan | ChangeLimits | None = None,
    *,
    threshold: float = 0.0,
) -> Evaluation:
    """Measure a fitted model on held-out rows: clean and, given a plan, attacked and certified.

    The threat is the ball of an `AttackPlan`, or else `ChangeLimits`, which give only the figures
    `worst` and `certified`. Of two classes, a row is `classes_[1]` if its score is above
    `threshold`. Labels are compared with `classes_` as they are: see `naming.matching_names`.

    A model with no gradient has no certificate either. It faces only the black-box attack, which
    needs labels, dense rows and a ball with no fixed feature.
    """
    scorer: Scorer
    if isinstance(truth, PairScorer):
        scorer = truth
    else:
        scorer = LabelScorer(class_indices(truth, model.classes_))
    decider = at_threshold(model, threshold)
    clean = scorer.clean_metrics(class_indices(decider.predict(X), model.classes_))
    if isinstance(plan, ChangeLimits) and isinstance(model, Differentiable):
        robust = robustness_within_limits(model, X, scorer, plan, threshold)
        return Evaluation(metrics=Metrics(**clean.model_dump(), **robust.model_dump()))
    if isinstance(plan, AttackPlan):
        if isinstance(model, Differentiable):
            return _evaluate_white_box(model, X, scorer, clean, plan, threshold=threshold)
        suits_black_box = "box" in plan.attacks and not len(plan.fixed) and not sparse.issparse(X)
        if suits_black_box and not isinstance(truth, PairScorer):
            return _evaluate_black_box(decider, X, truth, clean, plan)
    return Evaluation(metrics=Metrics(**clean.model_dump()))


def _evaluate_white_box(
    model: Any,
    X: Matrix,
    scorer: Scorer,
    clean: CleanMetrics,
    plan: AttackPlan,
    *,
    threshold: float,
) -> Evaluation:
    evaluator = RobustnessEvaluator(model, X, scorer, plan.norm, plan.max_rows, threshold=threshold)
    attacks = _gradient_attacks(plan, plan.norm)
    if plan.paper_step:
        attacks["pgd10"] = partial(
            pgd, n_steps=10, step_size=plan.paper_step, n_restarts=0, fixed=plan.fixed
        )
    attacked = _run_each(evaluator, attacks, plan.epsilon)

    for epsilon in sorted(set(plan.curve) - {0, plan.epsilon}):
        for name in ("fgsm", "pgd"):
            if name in attacks:
                evaluator.attack_survivors(attacks[name], epsilon)

    other_norms = {
        norm: _evaluate_other_norm(model, X, scorer, plan, norm, threshold=threshold)
        for norm in plan.other_norms
    }
    point = evaluator.at(plan.epsilon)
    return Evaluation(
        metrics=Metrics(
            **clean.model_dump(), **attacked, worst=point.worst, certified=point.certified
        ),
        curve=[evaluator.at(epsilon) for epsilon in plan.budgets],
        other_norms=other_norms,
    )


def _evaluate_other_norm(
    model: Any, X: Matrix, scorer: Scorer, plan: AttackPlan, norm: str, *, threshold: float
) -> RobustMetrics:
    epsilon = plan.other_norms[norm]
    evaluator = RobustnessEvaluator(model, X, scorer, norm, plan.max_rows, threshold=threshold)
    attacked = _run_each(evaluator, _gradient_attacks(plan, norm), epsilon)
    point = evaluator.at(epsilon)
    return RobustMetrics(**attacked, worst=point.worst, certified=point.certified)


def _gradient_attacks(plan: AttackPlan, norm: str) -> dict[str, Attack]:
    attacks: dict[str, Attack] = {
        "fgsm": fgsm,
        "pgd": partial(pgd, n_steps=plan.steps, n_restarts=plan.restarts),
    }
    if norm == "l2":
        attacks["cw"] = partial(carlini_wagner, n_steps=plan.steps)
    return {
        name: partial(attack, fixed=plan.fixed)
        for name, attack in attacks.items()
        if name in plan.attacks
    }


def _run_each(
    evaluator: RobustnessEvaluator, attacks: dict[str, Attack], epsilon: float
) -> dict[str, float]:
    """The fields of `RobustMetrics` that belong to these attacks."""
    figures = {}
    for name, attack in attacks.items():
        figures[name], figures[f"{name}_hit"] = evaluator.attack(attack, epsilon)
    return figures


def _evaluate_black_box(
    model: Any, X: Matrix, y: NDArray[Any], clean: CleanMetrics, plan: AttackPlan
) -> Evaluation:
    accuracies = black_box_accuracy(
        model,
        X,
        y,
        plan.budgets,
        norm=plan.norm,
        n_rows=plan.black_box_rows,
        n_queries=plan.black_box_queries,
    )
    by_budget = dict(zip(plan.budgets, accuracies, strict=True))
    worst = by_budget[plan.epsilon]
    hit_rate = 1 - worst / clean.clean if clean.clean else 0.0
    return Evaluation(
        metrics=Metrics(**clean.model_dump(), box=worst, box_hit=hit_rate, worst=worst),
        curve=[CurvePoint(epsilon=epsilon, worst=share) for epsilon, share in by_budget.items()],
    )
