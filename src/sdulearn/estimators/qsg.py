"""QSG-ATSDU, the method of the paper."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sdulearn.backend.settings import FRACTION, Rule
from sdulearn.backend.training_data import TrainingData
from sdulearn.estimators.stochastic import StochasticClassifier
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.stochastic.descent import DescentSolver, Steps
from sdulearn.solvers.stochastic.doubly_stochastic import DoublyStochasticSolver


class QSGClassifier(StochasticClassifier):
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
    margin_share : float
        Train with this share of r. The bound is loose, so less than all of it may give a model
        that is both more accurate and as robust at `epsilon`. 1 is the paper's method.
    prior : float, optional
        Share of `classes_[1]`, not 0.5. By default it is estimated from the pairs.
    loss : {"logistic", "hinge", "double-hinge"}
        The loss ℓ.
    objective : {"corrected", "printed"}
        "printed" is the paper's Eq. (9), which takes the best case for the negative class.
    schedule : {"constant", "theorem"}
        "theorem" divides the step size by n_steps^¾, as the paper's Theorem 3 does.
    n_steps : int
        The number of gradient steps, which is the paper's T.
    n_components : int
        Frequencies drawn at each step. The model holds n_steps × n_components of them.
    n_passes : float
        Passes over the rows in all, which sets the size of a batch. It is never below 256 rows.
    average : float
        The model is the mean of this last share of the iterates, which removes much of the noise
        of a large constant step. 0 keeps the last iterate, as the paper does.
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
    function_norm_ : float
        ‖f‖ as the steps have tracked it: the mean over the iterates that are averaged.
    loss_curve_ : list of float
        The objective after each step, on a fixed sample of about 1,000 training rows, of the model
        that a fit would return there: the mean of the last share `average` of the iterates so
        far. Its ‖f‖ is taken as the mean of their norms.
    pair_faults_ : dict
        Counts of self-pairs, repeats and contradictions among the pairs.
    """

    _rules: ClassVar[dict[str, Rule]] = StochasticClassifier._rules | {"margin_share": FRACTION}

    def __init__(
        self,
        *,
        gamma: float | None = None,
        alpha: float = 1e-3,
        du_weight: float = 0.5,
        learning_rate: float = 2.0,
        epsilon: float = 0.0,
        norm: str = "l2",
        margin_share: float = 1.0,
        prior: float | None = None,
        loss: str = "logistic",
        objective: str = "corrected",
        schedule: str = "constant",
        n_steps: int = 100,
        n_components: int = 32,
        n_passes: float = 1.0,
        average: float = 0.0,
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
        self.margin_share = margin_share
        self.prior = prior
        self.loss = loss
        self.objective = objective
        self.schedule = schedule
        self.n_steps = n_steps
        self.n_components = n_components
        self.n_passes = n_passes
        self.average = average
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _solver(self, steps: Steps, rng: np.random.Generator) -> DescentSolver:
        return DoublyStochasticSolver(steps, block_size=self.n_components, rng=rng)

    def _objective(self, data: TrainingData) -> RobustRisk:
        risk = super()._objective(data)
        return replace(risk, radius=self.margin_share * risk.radius)
