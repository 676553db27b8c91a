"""The pointwise risks, solved to their minimum."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from sdulearn.core.errors import InputError
from sdulearn.core.labels import Labels
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.linalg import enclosing_l2_radius
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import COMMON_RULES, COUNT, FRACTION, POSITIVE, Rule, one_of
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation import risks
from sdulearn.evaluation.class_share import (
    estimate_share,
    resolve_prior,
    share_from_similar,
    usable_share,
)
from sdulearn.evaluation.dilution import (
    contamination_rate,
    estimate_dilution,
    flip_rate,
    undiluted_share,
)
from sdulearn.evaluation.risks import check_prior, check_sets
from sdulearn.expansions.base import Expansion
from sdulearn.models.base import ExpansionClassifier, resolve_gamma, warn_unconverged
from sdulearn.models.paper.exact_solvers import (
    LinearFit,
    LinearProblem,
    NystromFeatures,
    solve_double_hinge,
    solve_robust,
    solve_smooth,
    solve_squared,
)
from sdulearn.models.paper.objectives import LOSSES, feature_space_radius

# The sets that each risk reads.
_SETS_OF_RISK = {
    "sdu": (),  # Any two.
    "su": ("similar", "unlabeled"),
    "du": ("dissimilar", "unlabeled"),
    "sd": ("similar", "dissimilar"),
    "nsu": ("similar", "unlabeled"),
    "noisy-sd": ("similar", "dissimilar"),
    "sconf": ("similar", "dissimilar"),
}
# The risks that allow for wrong answers.
_NOISY_RISKS = ("nsu", "noisy-sd")
# The corrections divide by 1 − κ, so an estimate near 1 would magnify noise without limit.
_MAX_DILUTION = 0.8
# f = 0 names no class. A bias of this size gives such a model the larger one.
_TIE_BREAK = 1e-6


def _is_noise_rate(value: Any) -> bool:
    is_two_rates = isinstance(value, tuple | list) and len(value) == 2
    rates = value if is_two_rates else [value]
    return all(FRACTION.allows(rate) and rate < 0.5 for rate in rates)


def _share_from_confidence(at_random: Supervision) -> float:
    """The larger class's share, from the mean confidence of random pairs, or ½ if there is none."""
    if at_random.confidence is None or not len(at_random.confidence):
        return 0.5
    return share_from_similar(float(at_random.confidence.mean()))


class SDUClassifier(ExpansionClassifier):
    """A kernel classifier that minimises an unbiased estimate of the labelled risk.

    Each `risk` is Σᵢ aᵢ·ℓ(f(xᵢ)) + bᵢ·ℓ(−f(xᵢ)) with its own signed weights, to which
    (alpha/2)‖f‖² is added. The paper's SU-SL is `risk="su"`, and its SDU-DH is
    `loss="double-hinge"`. None of these risks exists for balanced classes.

    Parameters
    ----------
    risk : {"sdu", "su", "du", "sd", "nsu", "noisy-sd", "sconf"}
        The letters name the sets that it reads. "nsu" and "noisy-sd" allow for wrong answers, and
        "sconf" reads the `confidence` given to `fit`.
    loss : {"squared", "double-hinge", "logistic"}
        The loss ℓ. The squared one has a closed form.
    correction : {"relu", "abs"}, optional
        Against overfitting: count a negative estimate of a class's loss as 0, or as its size.
    gamma : float, optional
        The kernel is exp(−gamma‖x − x′‖²). By default, 1 over the median squared distance.
    alpha : float
        Strength of the penalty.
    du_weight : float
        For "sdu", the share of the DU risk; the SD risk has the rest.
    epsilon : float
        Above 0, every margin is cut as in `QSGClassifier`, so that the fit is the minimum which
        that method descends towards. It needs the logistic loss, with no correction.
    norm : {"l2", "linf", "l1"}
        How `epsilon` is measured.
    prior : float, optional
        Share of `classes_[1]`, not 0.5. By default it is estimated from the pairs.
    noise_rate : float or (float, float), optional
        For "nsu", the share of the similar pairs that is in truth dissimilar. For "noisy-sd", the
        rate of wrong answers, or those on truly similar and on truly dissimilar pairs. By default
        it is estimated, and taken for 0 unless the pairs show more than overlapping classes would.
    n_components : int, optional
        Number of Nyström centres. As many as there are rows is the exact kernel, whose model
        keeps the rows. Fewer are means of several rows, by default one for every two, up to 3,000.
    max_iter : int
        The most iterations of a solver.
    tol : float
        The duality gap to reach for the double hinge. Otherwise the fit stops when five
        iterations together gain less than this share.
    random_state : int or NumPy generator, optional
    device : str
        "auto", "cpu", "cuda" or "cuda:N".

    Attributes
    ----------
    classes_ : array of shape (2,)
    prior_, noise_rate_, gamma_ : float
        As given or estimated. `noise_rate_` is 0 for the risks that assume right answers.
    n_components_, n_iter_ : int
    function_norm_ : float
        ‖f‖ in the kernel's Hilbert space.
    loss_curve_ : list of float
        The objective at each iteration; empty for the closed form.
    pair_faults_ : dict
        Counts of self-pairs, repeats and contradictions among the pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = SDUClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> model.score(X, y)
    0.9...

    The SU risk needs no dissimilar pair. The last 200 rows are in no pair, and so are unlabeled.

    >>> model = SDUClassifier(risk="su", prior=2 / 3, random_state=0)
    >>> model.fit(X, similar=pairs[same], unlabeled=np.arange(400, 600)).score(X, y)
    0.9...

    References
    ----------
    Bao, Niu and Sugiyama, "Classification from pairwise similarity and unlabeled data", ICML 2018.
    The risk "su".

    Shimada, Bao, Sato and Sugiyama, "Classification from pairwise similarities/dissimilarities and
    unlabeled data via empirical risk minimization", Neural Computation 33(5), 2021. The risks "du",
    "sd" and "sdu".

    Wu, Liu, Han, Yu, Niu and Sugiyama, "Learning from noisy pairwise similarity and unlabeled
    data", JMLR 23(307), 2022. The risk "nsu".

    Dan, Bao and Sugiyama, "Learning from noisy similar and dissimilar data", ECML PKDD 2021. The
    risk "noisy-sd".

    Cao, Feng, Xu, An, Niu and Sugiyama, "Learning from similarity-confidence data", ICML 2021. The
    risk "sconf".
    """

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "risk": one_of(_SETS_OF_RISK),
        "loss": one_of(("squared", "double-hinge", "logistic")),
        "correction": one_of(("relu", "abs")).or_none(),
        "alpha": POSITIVE,
        "du_weight": FRACTION,
        "noise_rate": Rule("one or two numbers from 0 to below 0.5", _is_noise_rate).or_none(),
        "n_components": COUNT.or_none(),
        "max_iter": COUNT,
        "tol": POSITIVE,
    }

    def __init__(
        self,
        *,
        risk: str = "sdu",
        loss: str = "squared",
        correction: str | None = None,
        gamma: float | None = None,
        alpha: float = 0.01,
        du_weight: float = 0.5,
        epsilon: float = 0.0,
        norm: str = "l2",
        prior: float | None = None,
        noise_rate: float | tuple[float, float] | None = None,
        n_components: int | None = None,
        max_iter: int = 2000,
        tol: float = 1e-4,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.risk = risk
        self.loss = loss
        self.correction = correction
        self.gamma = gamma
        self.alpha = alpha
        self.du_weight = du_weight
        self.epsilon = epsilon
        self.norm = norm
        self.prior = prior
        self.noise_rate = noise_rate
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        unlabeled: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        chosen: ArrayLike | None = None,
    ) -> Self:
        """Learn from pairs of rows of `X`.

        Parameters
        ----------
        X, y, similar, dissimilar, unlabeled, chosen
            As in `QSGClassifier.fit`.
        confidence : array of shape (n_similar + n_dissimilar,), optional
            For "sconf": each pair's probability of being similar, those of `similar` first. The
            pairs must be random ones, and which of the two lists holds a pair does not matter.
        """
        if confidence is not None and self.risk != "sconf":
            raise InputError(f"risk={self.risk!r} would ignore confidence. Use risk='sconf'.")
        return self._check_and_fit(
            X,
            y,
            similar=similar,
            dissimilar=dissimilar,
            unlabeled=unlabeled,
            chosen=chosen,
            confidence=confidence,
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        check_prior(self.prior)
        if self.noise_rate is not None and self.risk not in _NOISY_RISKS:
            raise InputError(
                f"risk={self.risk!r} would ignore noise_rate. Use 'nsu' or 'noisy-sd'."
            )
        if self.risk == "nsu" and isinstance(self.noise_rate, tuple | list):
            raise InputError(f"noise_rate is {self.noise_rate!r}. For 'nsu' it is one number.")
        if self.epsilon > 0 and (self.loss != "logistic" or self.correction is not None):
            raise InputError(
                "An epsilon above 0 needs loss='logistic' and no correction. For the hinge losses, "
                "use QSGClassifier."
            )

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> Expansion:
        self._check_sets_of_risk(supervision)
        check_sets(supervision)
        self.gamma_ = resolve_gamma(self.gamma, data)
        self.prior_, self.noise_rate_ = self._prior_and_noise(data, supervision, rng)

        rows, risk_weights = risks.by_row(self._risk(supervision))
        features = NystromFeatures(data, rows, self.gamma_, self.n_components, rng)
        problem = LinearProblem(
            features=features.matrix,
            risk_weights=torch.from_numpy(risk_weights).to(data.device),
            alpha=self.alpha,
        )
        fit = self._solve(problem)
        if not fit.converged:
            warn_unconverged(self.max_iter)
        self.n_components_ = len(features.centres)
        self._keeps_rows = self.n_components_ == len(rows)
        self.loss_curve_ = fit.history
        self.n_iter_ = max(len(fit.history) - 1, 1)
        self.function_norm_ = float(fit.weights.norm())
        expansion = features.expansion(fit.weights)
        if self.function_norm_ == 0:
            return replace(expansion, bias=math.copysign(_TIE_BREAK, self.prior_ - 0.5))
        return expansion

    def _check_sets_of_risk(self, supervision: Supervision) -> None:
        if supervision.confidence is not None:
            return  # Then it does not matter which of the two lists holds a pair.
        for name in _SETS_OF_RISK[self.risk]:
            if not len(supervision.sets[name]):
                members = "rows" if name == "unlabeled" else "pairs"
                raise InputError(
                    f"risk={self.risk!r} needs {name} {members}, and there are none. Add some, or "
                    "use risk='sdu', which takes any two sets."
                )

    def _prior_and_noise(
        self, data: TrainingData, supervision: Supervision, rng: np.random.Generator
    ) -> tuple[float, Any]:
        """The class share and the noise rate, each as given or else estimated."""
        prior = self.prior
        if supervision.confidence is not None:
            if prior is None:
                prior = usable_share(_share_from_confidence(supervision.drawn_at_random()))
            return prior, 0.0
        if self.risk not in _NOISY_RISKS or self.noise_rate == 0:
            return resolve_prior(prior, data, supervision, rng), 0.0
        if prior is not None and self.noise_rate is not None:
            return prior, self.noise_rate

        dilution = min(estimate_dilution(data, supervision, rng), _MAX_DILUTION)
        # Also when the prior is given, so that a seed gives the same centres either way.
        apparent_share = estimate_share(data, supervision, rng, quiet=prior is not None)
        if prior is None:
            prior = usable_share(undiluted_share(apparent_share, dilution))
        if self.noise_rate is not None:
            return prior, self.noise_rate
        if self.risk == "nsu":
            return prior, contamination_rate(dilution, prior)
        return prior, flip_rate(dilution, prior)

    def _risk(self, supervision: Supervision) -> risks.Risk:
        match self.risk:
            case "su":
                return risks.sdu_risk(supervision, self.prior_, su=1.0)
            case "du":
                return risks.sdu_risk(supervision, self.prior_, du=1.0)
            case "sd":
                return risks.sdu_risk(supervision, self.prior_, sd=1.0)
            case "nsu":
                return risks.nsu_risk(supervision, self.prior_, self.noise_rate_)
            case "noisy-sd":
                flips = tuple(np.broadcast_to(self.noise_rate_, 2))
                return risks.noisy_sd_risk(supervision, self.prior_, flips)
            case "sconf":
                return risks.sconf_risk(supervision, self.prior_)
            case _:
                return risks.paper_risk(supervision, self.prior_, self.du_weight)

    def _solve(self, problem: LinearProblem) -> LinearFit:
        """By the most exact solver that the loss and the correction allow."""
        stopping = Stopping(self.max_iter, self.tol)
        if self.epsilon > 0:
            l2_radius = enclosing_l2_radius(self.epsilon, self.norm, self.n_features_in_)
            radius = feature_space_radius(self.gamma_, l2_radius)
            return solve_robust(problem, stopping, LOSSES[self.loss], radius)
        if self.correction is None and self.loss == "squared":
            return solve_squared(problem)
        if self.correction is None and self.loss == "double-hinge":
            return solve_double_hinge(problem, stopping)
        return solve_smooth(problem, stopping, LOSSES[self.loss], self.correction)
