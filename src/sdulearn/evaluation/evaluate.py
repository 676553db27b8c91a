"""`evaluate_model`, the one function that measures a model. Attacks check its certificates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.attacks.black_box import black_box_accuracy, black_box_distances, survival_rate
from sdulearn.attacks.gradient import carlini_wagner, fgsm, pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.within_limits import attack_within_limits
from sdulearn.core.linalg import get_norm
from sdulearn.core.types import Floats, Mask, Matrix, Positions
from sdulearn.evaluation.certificates import at_threshold, certified_within_limits
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import (
    CleanMetrics,
    CurvePoint,
    Evaluation,
    Metrics,
    RobustMetrics,
    class_indices,
)
from sdulearn.evaluation.scorers import LabelScorer, PairScorer, Scorer
from sdulearn.expansions.capabilities import Differentiable, HasNetwork

Truth = NDArray[Any] | PairScorer
"""The rows' labels, among the model's classes, or else pairs to estimate every figure from."""
Attack = Callable[..., Floats]

# Attacking a row in every corner of its box takes far longer than proving it.
_N_CHECKED_ROWS = 100


class BrokenCertificateError(AssertionError):
    """An attack flipped a prediction that was certified. That is a bug in sdulearn."""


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

    def has_black_box_for(self, X: Matrix) -> bool:
        """That attack moves every feature of dense rows."""
        return "box" in self.attacks and not len(self.fixed) and not sparse.issparse(X)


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
    `threshold`. Labels are compared with `classes_` as they are: see `metrics.matching_names`.

    A model with no gradient has no certificate either. It faces only the black-box attack, which
    needs labels, dense rows and a ball with no fixed feature. A user's network has no certificate
    and may hide its gradient, so it faces both kinds of attack.
    """
    scorer = (
        truth
        if isinstance(truth, PairScorer)
        else LabelScorer(class_indices(truth, model.classes_))
    )
    decider = at_threshold(model, threshold)
    clean = scorer.clean_metrics(class_indices(decider.predict(X), model.classes_))
    if isinstance(plan, ChangeLimits) and isinstance(model, Differentiable):
        robust = _measure_within_limits(model, X, scorer, plan, threshold)
        return Evaluation(metrics=Metrics(**dict(clean), **dict(robust)))
    if isinstance(plan, AttackPlan):
        if isinstance(model, Differentiable | HasNetwork):
            return _evaluate_white_box(model, X, truth, scorer, plan, threshold, clean)
        if not isinstance(truth, PairScorer) and plan.has_black_box_for(X):
            return _evaluate_black_box(decider, X, truth, clean, plan)
    return Evaluation(metrics=Metrics(**dict(clean)))


def _evaluate_white_box(
    model: Any,
    X: Matrix,
    truth: Truth,
    scorer: Scorer,
    plan: AttackPlan,
    threshold: float,
    clean: CleanMetrics,
) -> Evaluation:
    def evaluator_in(norm: str) -> RobustnessEvaluator:
        return RobustnessEvaluator(model, X, scorer, norm, plan.max_rows, threshold=threshold)

    evaluator = evaluator_in(plan.norm)
    attacks = _gradient_attacks(plan, plan.norm)
    if plan.paper_step:
        attacks["pgd10"] = partial(
            pgd, n_steps=10, step_size=plan.paper_step, n_restarts=0, fixed=plan.fixed
        )
    robust = evaluator.measure(attacks, plan.epsilon, further_budgets=plan.curve)
    may_hide_gradient = not isinstance(model, Differentiable)
    if may_hide_gradient and not isinstance(truth, PairScorer) and plan.has_black_box_for(X):
        rate = evaluator.attack_sample_in_black_box(truth, plan)
        worst = evaluator.at(plan.epsilon).worst
        figures = {"box": clean.clean * rate, "box_hit": 1 - rate, "worst": worst}
        robust = robust.model_copy(update=figures)
    return Evaluation(
        metrics=Metrics(**dict(clean), **dict(robust)),
        curve=[evaluator.at(epsilon) for epsilon in plan.budgets],
        other_norms={
            norm: evaluator_in(norm).measure(_gradient_attacks(plan, norm), epsilon)
            for norm, epsilon in plan.other_norms.items()
        },
    )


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
        metrics=Metrics(**dict(clean), box=worst, box_hit=hit_rate, worst=worst),
        curve=[CurvePoint(epsilon=epsilon, worst=share) for epsilon, share in by_budget.items()],
    )


class RobustnessEvaluator:
    """A model on held-out rows under one norm. It remembers how near each row was flipped.

    With labels, `max_attacked` limits the attacks to the first rows. Certified rows are proven to
    survive, so only the survival rate of the correct but uncertified rows is taken from those.
    """

    def __init__(
        self,
        model: Any,
        X: Matrix,
        scorer: Scorer,
        norm: str,
        max_attacked: int | None = None,
        *,
        threshold: float = 0.0,
    ) -> None:
        self._model = model
        self._threshold = threshold
        self._decider = at_threshold(model, threshold)
        self._X = X
        self._scorer = scorer
        self._norm = norm
        self._predicted = self._decider.predict(X)
        self._indices = class_indices(self._predicted, model.classes_)
        self._radius = np.zeros(len(self._indices))
        if isinstance(model, Differentiable):
            self._radius = self._decider.certified_radius(X, norm=norm)
        self._correct = scorer.countable(self._indices)
        self._flipped_at = np.where(self._correct, np.inf, 0.0)
        self._attacked = self._correct.copy()
        if max_attacked and isinstance(scorer, LabelScorer):
            self._attacked[max_attacked:] = False
        self._black_box: tuple[Positions, Floats] = (np.empty(0, np.int64), np.empty(0))

    def measure(
        self, attacks: Mapping[str, Attack], epsilon: float, further_budgets: Collection[float] = ()
    ) -> RobustMetrics:
        """Run each attack. At the further budgets, FGSM and PGD take the rows that still hold."""
        figures = {}
        for name, attack in attacks.items():
            figures[name], figures[f"{name}_hit"] = self.attack(attack, epsilon)
        for budget in sorted(set(further_budgets) - {0, epsilon}):
            for name in ("fgsm", "pgd"):
                if name in attacks:
                    self._flip(attacks[name], self._attacked & (self._flipped_at > budget), budget)
        point = self.at(epsilon)
        return RobustMetrics(**figures, worst=point.worst, certified=point.certified)

    def attack(self, attack: Attack, epsilon: float) -> tuple[float, float]:
        """The accuracy under this attack alone, and the share of its rows that it flipped."""
        flipped = self._flip(attack, self._attacked, epsilon)
        survives_attack = self._correct.copy()
        survives_attack[flipped] = False
        hit_rate = len(flipped) / max(int(self._attacked.sum()), 1)
        return self._attacked_accuracy(survives_attack, epsilon), hit_rate

    def attack_sample_in_black_box(self, y: NDArray[Any], plan: AttackPlan) -> float:
        """The share of a sample of the correct rows that survive that attack alone."""
        sizes = {"n_rows": plan.black_box_rows, "n_queries": plan.black_box_queries}
        self._black_box = black_box_distances(self._decider, self._X, y, norm=self._norm, **sizes)
        return survival_rate(self._black_box[1], plan.epsilon)

    def at(self, epsilon: float) -> CurvePoint:
        """The share of rows that survived every attack so far, and the share proven to."""
        worst = self._attacked_accuracy(self._flipped_at > epsilon, epsilon)
        if not isinstance(self._model, Differentiable):
            # The black box's sample tells what share of the other attacks' survivors it flips.
            rows, distances = self._black_box
            had_survived = self._attacked[rows] & (self._flipped_at[rows] > epsilon)
            worst *= survival_rate(distances[had_survived], epsilon)
            return CurvePoint(epsilon=epsilon, worst=worst)
        certified = self._scorer.accuracy(self._indices, self._radius >= epsilon)
        if not isinstance(self._scorer, LabelScorer):
            # Certified rows are among the survivors, but an estimate for fewer rows may be higher.
            certified = min(certified, worst)
        return CurvePoint(epsilon=epsilon, worst=worst, certified=certified)

    def _attacked_accuracy(self, survives_attack: Mask, epsilon: float) -> float:
        uncertified = self._correct & (self._radius < epsilon)
        tried = uncertified & self._attacked
        spared = uncertified & ~self._attacked
        tried_rate = survives_attack[tried].sum() / max(tried.sum(), 1)
        measured = self._scorer.accuracy(self._indices, survives_attack & ~spared)
        return measured + float(tried_rate * spared.mean())

    def _flip(self, attack: Attack, among: Mask, epsilon: float) -> Positions:
        """Attack some rows, and return those that were flipped."""
        rows = np.flatnonzero(among)
        if not len(rows):
            return rows
        classes = self._predicted[rows]
        threat = {"epsilon": epsilon, "norm": self._norm, "threshold": self._threshold}
        moved = attack(self._model, self._X[rows], classes, **threat)
        is_flipped = self._decider.predict(moved) != classes
        rows = rows[is_flipped]
        change = np.asarray(moved[is_flipped] - self._X[rows])
        distance = get_norm(self._norm).length(torch.from_numpy(change)).numpy()
        self._check_certificate(rows, distance)
        self._flipped_at[rows] = np.minimum(self._flipped_at[rows], distance)
        return rows

    def _check_certificate(self, rows: Positions, distance: Floats) -> None:
        inside = distance < self._radius[rows]
        if inside.any():
            row = rows[inside][0]
            raise BrokenCertificateError(
                f"Row {row} was flipped by an {self._norm} change of {distance[inside][0]:.6g}, "
                f"inside its certified radius of {self._radius[row]:.6g}. Please report this."
            )


def _measure_within_limits(
    model: Any, X: Matrix, scorer: Scorer, limits: ChangeLimits, threshold: float
) -> RobustMetrics:
    """The share of rows that withstand an attack within `limits`, and the share proven to."""
    decider = at_threshold(model, threshold)
    predicted = decider.predict(X)
    indices = class_indices(predicted, model.classes_)
    is_certified = certified_within_limits(model, X, limits, threshold=threshold)

    # Certified rows need no attack. The first few get one all the same, to check the proofs.
    is_attacked = ~is_certified
    is_attacked[:_N_CHECKED_ROWS] = True
    rows = np.flatnonzero(is_attacked)
    their_limits = replace(limits, half_widths=limits.checked(*X.shape).half_widths[rows])
    moved = attack_within_limits(model, X[rows], predicted[rows], their_limits, threshold=threshold)
    is_flipped = np.zeros_like(is_certified)
    is_flipped[rows] = decider.predict(moved) != predicted[rows]
    if (is_flipped & is_certified).any():
        raise BrokenCertificateError(
            f"Row {np.argmax(is_flipped & is_certified)} was flipped by a change within the "
            "limits for which it was certified. Please report this."
        )
    worst = scorer.accuracy(indices, ~is_flipped)
    # An estimate from pairs may be higher for fewer rows.
    return RobustMetrics(worst=worst, certified=min(scorer.accuracy(indices, is_certified), worst))
