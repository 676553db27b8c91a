"""AT-SDU, the paper's minimax baseline."""

from typing import Any, ClassVar

import numpy as np

from sdulearn.backend.linalg import get_norm
from sdulearn.backend.settings import COUNT, Rule, one_of
from sdulearn.backend.training_data import TrainingData
from sdulearn.estimators.stochastic import StochasticClassifier
from sdulearn.objectives.losses import LOSSES
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.stochastic.adversary import Adversary
from sdulearn.solvers.stochastic.descent import DescentSolver, Steps
from sdulearn.solvers.stochastic.doubly_stochastic import DoublyStochasticSolver

_SETS = ("similar", "dissimilar", "unlabeled")


class AdversarialSDUClassifier(StochasticClassifier):
    """Adversarial training of the SDU risk, with real PGD inside every step.

    It has the random features and the batches of `QSGClassifier`. In place of the bound ε′‖f‖, it
    attacks each row of a batch twice, once against each class.

    Parameters
    ----------
    perturb : {"all", "similar", "dissimilar", "unlabeled"}
        The rows that are attacked.
    attack_steps : int
        Steps of PGD, each of length 2.5·epsilon/attack_steps.
    epsilon : float
        The attack's budget in `norm`, in the units of `X`. The default is the paper's, for
        features in [0, 1].
    gamma, alpha, du_weight, learning_rate, norm, prior, loss, schedule
        As in `QSGClassifier`.
    n_steps, n_components, n_passes, average, random_state, device, verbose
        As in `QSGClassifier`.

    Attributes
    ----------
    classes_, prior_, gamma_, function_norm_, pair_faults_
        As in `QSGClassifier`.
    loss_curve_ : list of float
        As there, on unattacked rows: attacking them would cost more than the fit.
    """

    _rules: ClassVar[dict[str, Rule]] = StochasticClassifier._rules | {
        "perturb": one_of(("all", *_SETS)),
        "attack_steps": COUNT,
    }

    def __init__(
        self,
        *,
        perturb: str = "all",
        attack_steps: int = 10,
        gamma: float | None = None,
        alpha: float = 1e-3,
        du_weight: float = 0.5,
        learning_rate: float = 2.0,
        epsilon: float = 0.3,
        norm: str = "l2",
        prior: float | None = None,
        loss: str = "logistic",
        schedule: str = "constant",
        n_steps: int = 100,
        n_components: int = 32,
        n_passes: float = 1.0,
        average: float = 0.0,
        random_state: Any = None,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.perturb = perturb
        self.attack_steps = attack_steps
        self.gamma = gamma
        self.alpha = alpha
        self.du_weight = du_weight
        self.learning_rate = learning_rate
        self.epsilon = epsilon
        self.norm = norm
        self.prior = prior
        self.loss = loss
        self.schedule = schedule
        self.n_steps = n_steps
        self.n_components = n_components
        self.n_passes = n_passes
        self.average = average
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _solver(self, steps: Steps, rng: np.random.Generator) -> DescentSolver:
        adversary = None
        if self.epsilon > 0:
            adversary = Adversary(
                sets=_SETS if self.perturb == "all" else (self.perturb,),
                epsilon=self.epsilon,
                norm=get_norm(self.norm),
                n_steps=self.attack_steps,
            )
        return DoublyStochasticSolver(
            steps, block_size=self.n_components, rng=rng, adversary=adversary
        )

    def _objective(self, data: TrainingData) -> RobustRisk:
        """The risk with uncut margins, because the adversary moves the points themselves."""
        return RobustRisk(loss=LOSSES[self.loss], alpha=self.alpha, radius=0.0)
