"""QSG-ATSDU, the method of the paper."""

from typing import Any, ClassVar

import numpy as np
from tqdm.auto import tqdm

from sdulearn.errors import InputError
from sdulearn.estimators.base import ExpansionClassifier, resolve_gamma
from sdulearn.estimators.pointwise import check_prior, check_sets, resolve_prior
from sdulearn.estimators.settings import (
    COMMON_RULES,
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Rule,
    one_of,
)
from sdulearn.kernels.expansion import Expansion
from sdulearn.kernels.norms import get_norm
from sdulearn.kernels.table import Table
from sdulearn.objectives.losses import LOSSES
from sdulearn.objectives.risks import paper_risk
from sdulearn.objectives.robust_risk import RobustRisk, feature_space_radius
from sdulearn.solvers.batches import draw_batches
from sdulearn.solvers.doubly_stochastic import doubly_stochastic
from sdulearn.supervision.labels import Labels
from sdulearn.supervision.pairs import Supervision


class QSGClassifier(ExpansionClassifier):
    """Adversarial SDU learning by quadruply stochastic gradients (QSG-ATSDU).

    Minimises Σᵢ aᵢ·ℓ(f(xᵢ) − r) + bᵢ·ℓ(−f(xᵢ) − r) + (alpha/2)‖f‖², where (aᵢ, bᵢ) are the
    weights of the SDU risk and r = ε′‖f‖ bounds what a change of size `epsilon` does to f. Each
    step draws a batch of rows and a new block of random Fourier features.

    Parameters
    ----------
    gamma : float, optional
        The kernel is exp(−gamma‖x − x′‖²). By default, 1 over the median squared distance.
    alpha : float
        Strength of the penalty.
    du_weight : float
        Share of the DU risk; the SD risk has the rest. If a set is empty, the one risk that
        does without it is used.
    learning_rate : float
        The step size, or its numerator under `schedule="theorem"`.
    epsilon : float
        Size of the changes to withstand, in the units of `X`. 0 trains on the clean risk.
    norm : {"l2", "linf", "l1"}
        How `epsilon` is measured. Training covers the ℓ₂ ball around that norm's ball.
    prior : float, optional
        Share of `classes_[1]`, not 0.5. By default it is estimated from the pairs.
    loss : {"logistic", "hinge", "double-hinge"}
    objective : {"corrected", "printed"}
        "printed" is the paper's Eq. (9), which takes the best case for the negative class.
    schedule : {"constant", "theorem"}
        "theorem" divides the step size by n_steps^¾, as the paper's Theorem 3 does.
    n_steps : int
    n_components : int
        Frequencies drawn at each step. The model holds n_steps × n_components of them.
    batch_size : int, optional
        Rows a step. By default, enough for one pass over the data, and at least 256.
    random_state : int or NumPy generator, optional
    device : str
        "auto", "cpu", "cuda" or "cuda:N".
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (2,)
    prior_ : float
        The share of `classes_[1]` that was given or estimated.
    gamma_ : float
    loss_curve_ : list of float
        The objective on each step's batch.
    pair_faults_ : dict
        Counts of self-pairs, repeats and contradictions among the pairs.
    """

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alpha": NON_NEGATIVE,
        "du_weight": FRACTION,
        "learning_rate": POSITIVE,
        "loss": one_of(LOSSES),
        "objective": one_of(("corrected", "printed")),
        "schedule": one_of(("constant", "theorem")),
        "n_steps": COUNT,
        "n_components": COUNT,
        "batch_size": COUNT.or_none(),
    }

    def __init__(
        self,
        *,
        gamma: float | None = None,
        alpha: float = 1e-3,
        du_weight: float = 0.5,
        learning_rate: float = 2.0,
        epsilon: float = 0.0,
        norm: str = "l2",
        prior: float | None = None,
        loss: str = "logistic",
        objective: str = "corrected",
        schedule: str = "constant",
        n_steps: int = 100,
        n_components: int = 32,
        batch_size: int | None = None,
        random_state: Any = None,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.du_weight = du_weight
        self.learning_rate = learning_rate
        self.epsilon = epsilon
        self.norm = norm
        self.prior = prior
        self.loss = loss
        self.objective = objective
        self.schedule = schedule
        self.n_steps = n_steps
        self.n_components = n_components
        self.batch_size = batch_size
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _check_settings(self) -> None:
        super()._check_settings()
        check_prior(self.prior)

    def _fit(
        self, table: Table, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> Expansion:
        check_sets(supervision)
        for_prior, for_batches, for_features = rng.spawn(3)
        self.gamma_ = resolve_gamma(self.gamma, table)
        self.prior_ = resolve_prior(self.prior, table, supervision, for_prior)
        l2_radius = self.epsilon * get_norm(self.norm).l2_factor(table.width)
        objective = RobustRisk(
            LOSSES[self.loss],
            self.alpha,
            feature_space_radius(self.gamma_, l2_radius),
            as_printed=self.objective == "printed",
        )
        risk = paper_risk(supervision, self.prior_, self.du_weight)
        batches = draw_batches(risk, self.n_steps, self.batch_size, for_batches)
        step_size = self.learning_rate / (self.n_steps**0.75 if self.schedule == "theorem" else 1)
        descent = doubly_stochastic(
            table,
            tqdm(batches, "QSG-ATSDU", self.n_steps, unit="step", disable=not self.verbose),
            objective,
            gamma=self.gamma_,
            step_sizes=[step_size] * self.n_steps,
            block_size=self.n_components,
            rng=for_features,
        )
        if not np.isfinite([*descent.objective, descent.norm]).all():
            raise InputError(
                f"Training diverged at learning_rate={self.learning_rate:g}. Use a smaller one."
            )
        self.loss_curve_ = descent.objective
        return descent.expansion
