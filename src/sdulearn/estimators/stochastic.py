"""What the estimators that descend the SDU risk in mini-batches share."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from tqdm import tqdm

from sdulearn.backend.linalg import enclosing_l2_radius
from sdulearn.backend.settings import (
    COMMON_RULES,
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Rule,
    one_of,
)
from sdulearn.backend.training_data import TrainingData
from sdulearn.errors import InputError
from sdulearn.estimation.risks import paper_risk
from sdulearn.estimators.base import ExpansionClassifier, resolve_gamma
from sdulearn.estimators.pointwise import check_prior, check_sets, resolve_prior
from sdulearn.expansions.base import Expansion
from sdulearn.objectives.losses import DECREASING, LOSSES
from sdulearn.objectives.robust_risk import RobustRisk, feature_space_radius
from sdulearn.solvers.stochastic.batches import draw_batches, fixed_sample
from sdulearn.solvers.stochastic.descent import DescentProblem, DescentSolver, Steps
from sdulearn.supervision.labels import Labels
from sdulearn.supervision.pairs import Supervision

# The paper's Theorem 3 divides the step size by n_steps to this power.
_THEOREM_POWER = 0.75


class StochasticClassifier(ExpansionClassifier):
    """Descends the robust SDU risk in mini-batches. A subclass supplies `_solver`."""

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alpha": NON_NEGATIVE,
        "du_weight": FRACTION,
        "learning_rate": POSITIVE,
        "loss": one_of(DECREASING),
        "objective": one_of(("corrected", "printed")),
        "schedule": one_of(("constant", "theorem")),
        "n_steps": COUNT,
        "n_components": COUNT,
        "n_passes": POSITIVE,
        "average": FRACTION,
    }
    gamma: float | None
    alpha: float
    du_weight: float
    learning_rate: float
    epsilon: float
    norm: str
    loss: str
    objective: str
    schedule: str
    n_steps: int
    n_passes: float
    average: float
    verbose: bool

    @abstractmethod
    def _solver(self, steps: Steps, rng: np.random.Generator) -> DescentSolver:
        """The solver that takes these steps. `rng` is for its own random choices."""

    def _check_settings(self) -> None:
        super()._check_settings()
        check_prior(self.prior)

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> Expansion:
        check_sets(supervision)
        # Separate streams, so that a seed gives the same batches whatever the prior or the solver.
        prior_rng, batch_rng, solver_rng = rng.spawn(3)
        self.gamma_ = resolve_gamma(self.gamma, data)
        self.prior_ = resolve_prior(self.prior, data, supervision, prior_rng)

        risk = paper_risk(supervision, self.prior_, self.du_weight)
        batches = tqdm(
            draw_batches(risk, self.n_steps, self.n_passes, batch_rng),
            desc=type(self).__name__,
            total=self.n_steps,
            disable=not self.verbose,
        )
        problem = DescentProblem(
            data=data,
            rows=supervision.rows,
            batches=batches,
            sample=fixed_sample(risk),
            objective=self._objective(data),
            gamma=self.gamma_,
        )
        descent = self._solver(self._steps(), solver_rng).solve(problem)
        if not np.isfinite([*descent.history, descent.norm]).all():
            raise InputError(
                f"Training diverged at learning_rate={self.learning_rate:g}. Use a smaller one."
            )
        self.loss_curve_ = descent.history
        self.function_norm_ = descent.averaged_norm
        return descent.expansion

    def _steps(self) -> Steps:
        size = self.learning_rate
        if self.schedule == "theorem":
            size = size / self.n_steps**_THEOREM_POWER
        n_averaged = max(1, round(self.average * self.n_steps))
        return Steps(count=self.n_steps, size=size, averaged=n_averaged)

    def _objective(self, data: TrainingData) -> RobustRisk:
        """What the solver descends."""
        return self._robust_risk(data, self.objective)

    def _robust_risk(self, data: TrainingData, objective: str) -> RobustRisk:
        """The "corrected" or the "printed" risk, for the ℓ₂ ball around the threat's ball."""
        l2_radius = enclosing_l2_radius(self.epsilon, self.norm, data.n_features)
        return RobustRisk(
            loss=LOSSES[self.loss],
            alpha=self.alpha,
            radius=feature_space_radius(self.gamma_, l2_radius),
            as_printed=objective == "printed",
        )
