"""The paper's QSG-ATSDU and its two baselines, which descend the SDU risk in mini-batches."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from tqdm import tqdm

from sdulearn.core.errors import InputError
from sdulearn.core.labels import Labels
from sdulearn.core.linalg import enclosing_l2_radius, get_norm
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import (
    COMMON_RULES,
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Rule,
    one_of,
)
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.class_share import resolve_prior
from sdulearn.evaluation.risks import check_prior, check_sets, paper_risk
from sdulearn.expansions.base import Expansion
from sdulearn.models.base import ExpansionClassifier, resolve_gamma
from sdulearn.models.paper.descent import Descent, DescentProblem, Steps, draw_batches, fixed_sample
from sdulearn.models.paper.doubly_stochastic import Adversary, descend_with_random_features
from sdulearn.models.paper.kernel_sgd import descend_with_exact_kernel
from sdulearn.models.paper.objectives import DECREASING, LOSSES, RobustRisk, feature_space_radius

# The paper's Theorem 3 divides the step size by n_steps to this power.
_THEOREM_POWER = 0.75

_SETS = ("similar", "dissimilar", "unlabeled")

_FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))


class StochasticClassifier(ExpansionClassifier):
    """Descends the robust SDU risk in mini-batches. A subclass supplies `_descend`."""

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alpha": NON_NEGATIVE,
        "du_weight": FRACTION,
        "learning_rate": POSITIVE,
        "loss": one_of(DECREASING),
        "objective": one_of(("corrected", "printed")),
        "schedule": one_of(("linear", "constant", "theorem")),
        "precondition": _FLAG,
        "reuse_features": _FLAG,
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
    precondition: bool
    n_steps: int
    n_passes: float
    average: float
    verbose: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model that pickle or skops stored without these settings took the paper's steps."""
        plain = dict.fromkeys(
            {"precondition", "reuse_features"} & {*self._get_param_names()}, False
        )
        super().__setstate__(plain | state)

    @abstractmethod
    def _descend(self, problem: DescentProblem, steps: Steps, rng: np.random.Generator) -> Descent:
        """Take the steps. `rng` is for the solver's own random choices."""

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
        descent = self._descend(problem, self._steps(), solver_rng)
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
        return Steps(
            count=self.n_steps,
            size=size,
            averaged=n_averaged,
            decays=self.schedule == "linear",
            preconditioned=self.precondition,
        )

    def _objective(self, data: TrainingData) -> RobustRisk:
        """The "corrected" or the "printed" risk, for the ℓ₂ ball around the threat's ball."""
        l2_radius = enclosing_l2_radius(self.epsilon, self.norm, data.n_features)
        return RobustRisk(
            loss=LOSSES[self.loss],
            alpha=self.alpha,
            radius=feature_space_radius(self.gamma_, l2_radius),
            as_printed=self.objective == "printed",
        )


class QSGClassifier(StochasticClassifier):
    """Adversarial SDU learning by quadruply stochastic gradients (QSG-ATSDU).

    Minimises Σᵢ aᵢ·ℓ(f(xᵢ) − r) + bᵢ·ℓ(−f(xᵢ) − r) + (alpha/2)‖f‖², where (aᵢ, bᵢ) are the
    weights of the SDU risk and r = ε′‖f‖ bounds what a change of size `epsilon` does to f. Each
    step draws a batch of rows and a new block of random Fourier features.

    The default steps end much nearer to the minimum than the paper's. For the paper's, set
    `schedule="constant", precondition=False, reuse_features=False, learning_rate=2`.

    Parameters
    ----------
    gamma : float, optional
        The kernel is exp(−gamma‖x − x′‖²). By default, 1 over the median squared distance.
    alpha : float
        Strength of the penalty. On few pairs a small one overfits the signed weights.
    du_weight : float
        Share of the DU risk; the SD risk has the rest. If a set is empty, the one risk that
        does without it is used.
    learning_rate : float
        The first step's size, or its numerator under `schedule="theorem"`. With `precondition`,
        one value suits every `gamma`.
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
    schedule : {"linear", "constant", "theorem"}
        "linear" lowers the step size evenly towards 0. "theorem" divides a constant one by
        n_steps^¾, as the paper's Theorem 3 does.
    precondition : bool
        Step as if the kernel's features were centred and had unit variance. Without it, a wide
        kernel needs many more steps.
    n_steps : int
        The number of gradient steps, which is the paper's T.
    n_components : int
        Frequencies drawn at each step. The model holds n_steps × n_components of them.
    reuse_features : bool
        Estimate each gradient on all the frequencies so far, and not on the new ones alone.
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

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import QSGClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = QSGClassifier(epsilon=0.2, random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> is_right = model.predict(X) == y
    >>> is_certified = model.certified_radius(X) > 0.2
    >>> print(is_right.mean(), (is_right & is_certified).mean())
    0.9... 0.9...

    References
    ----------
    Fan, Shi, Chang and Gu, "Fast and adversarial robust kernelized SDU learning", AISTATS 2024.

    Dai, Xie, He, Liang, Raj, Balcan and Song, "Scalable kernel methods via doubly stochastic
    gradients", NeurIPS 2014.
    """

    _rules: ClassVar[dict[str, Rule]] = StochasticClassifier._rules | {"margin_share": FRACTION}

    def __init__(
        self,
        *,
        gamma: float | None = None,
        alpha: float = 0.004,
        du_weight: float = 0.5,
        learning_rate: float = 32.0,
        epsilon: float = 0.0,
        norm: str = "l2",
        margin_share: float = 1.0,
        prior: float | None = None,
        loss: str = "logistic",
        objective: str = "corrected",
        schedule: str = "linear",
        precondition: bool = True,
        n_steps: int = 100,
        n_components: int = 32,
        reuse_features: bool = True,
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
        self.precondition = precondition
        self.n_steps = n_steps
        self.n_components = n_components
        self.reuse_features = reuse_features
        self.n_passes = n_passes
        self.average = average
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _descend(self, problem: DescentProblem, steps: Steps, rng: np.random.Generator) -> Descent:
        return descend_with_random_features(
            problem, steps, self.n_components, rng, reuse=self.reuse_features
        )

    def _objective(self, data: TrainingData) -> RobustRisk:
        risk = super()._objective(data)
        return replace(risk, radius=self.margin_share * risk.radius)


class KernelSGDClassifier(StochasticClassifier):
    """The objective of `QSGClassifier`, descended with the exact kernel and the exact norm.

    Every training row becomes a centre, so a fit takes time quadratic in the rows, and a
    prediction linear.

    Parameters
    ----------
    gamma, alpha, du_weight, learning_rate, epsilon, norm, prior, loss, objective, schedule
        As in `QSGClassifier`.
    precondition, n_steps, n_passes, average, random_state, device, verbose
        As in `QSGClassifier`.

    Attributes
    ----------
    classes_, prior_, gamma_, function_norm_, loss_curve_, pair_faults_
        As in `QSGClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import KernelSGDClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = KernelSGDClassifier(epsilon=0.2, random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> model.score(X, y)
    0.9...

    References
    ----------
    Fan, Shi, Chang and Gu, "Fast and adversarial robust kernelized SDU learning", AISTATS 2024.
    There it is SGD-SDU.
    """

    _keeps_rows = True

    def __init__(
        self,
        *,
        gamma: float | None = None,
        alpha: float = 0.004,
        du_weight: float = 0.5,
        learning_rate: float = 32.0,
        epsilon: float = 0.0,
        norm: str = "l2",
        prior: float | None = None,
        loss: str = "logistic",
        objective: str = "corrected",
        schedule: str = "linear",
        precondition: bool = True,
        n_steps: int = 100,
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
        self.prior = prior
        self.loss = loss
        self.objective = objective
        self.schedule = schedule
        self.precondition = precondition
        self.n_steps = n_steps
        self.n_passes = n_passes
        self.average = average
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _descend(self, problem: DescentProblem, steps: Steps, rng: np.random.Generator) -> Descent:
        return descend_with_exact_kernel(problem, steps)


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
    gamma, alpha, du_weight, learning_rate, norm, prior, loss, schedule, precondition
        As in `QSGClassifier`.
    n_steps, n_components, reuse_features, n_passes, average, random_state, device, verbose
        As in `QSGClassifier`.

    Attributes
    ----------
    classes_, prior_, gamma_, function_norm_, pair_faults_
        As in `QSGClassifier`.
    loss_curve_ : list of float
        As there, on unattacked rows: attacking them would cost more than the fit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import AdversarialSDUClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = AdversarialSDUClassifier(epsilon=0.2, attack_steps=3, n_steps=30, random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> model.score(X, y)
    0.9...

    References
    ----------
    Madry, Makelov, Schmidt, Tsipras and Vladu, "Towards deep learning models resistant to
    adversarial attacks", arXiv:1706.06083, 2017.

    Fan, Shi, Chang and Gu, "Fast and adversarial robust kernelized SDU learning", AISTATS 2024.
    There it is a baseline.
    """

    _keeps_rows = True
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
        alpha: float = 0.004,
        du_weight: float = 0.5,
        learning_rate: float = 32.0,
        epsilon: float = 0.3,
        norm: str = "l2",
        prior: float | None = None,
        loss: str = "logistic",
        schedule: str = "linear",
        precondition: bool = True,
        n_steps: int = 100,
        n_components: int = 32,
        reuse_features: bool = True,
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
        self.precondition = precondition
        self.n_steps = n_steps
        self.n_components = n_components
        self.reuse_features = reuse_features
        self.n_passes = n_passes
        self.average = average
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _descend(self, problem: DescentProblem, steps: Steps, rng: np.random.Generator) -> Descent:
        adversary = None
        if self.epsilon > 0:
            adversary = Adversary(
                sets=_SETS if self.perturb == "all" else (self.perturb,),
                epsilon=self.epsilon,
                norm=get_norm(self.norm),
                n_steps=self.attack_steps,
            )
        return descend_with_random_features(
            problem, steps, self.n_components, rng, reuse=self.reuse_features, adversary=adversary
        )

    def _objective(self, data: TrainingData) -> RobustRisk:
        """The risk with uncut margins, because the adversary moves the points themselves."""
        return RobustRisk(loss=LOSSES[self.loss], alpha=self.alpha, radius=0.0)
