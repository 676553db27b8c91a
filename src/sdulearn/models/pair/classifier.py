"""PairClassifier, the default method."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from sdulearn.core.labels import Labels
from sdulearn.core.linalg import get_norm
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import N_CLASSES, SWITCH, Rule
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Matrix
from sdulearn.expansions.base import Expansion, FittedFunction
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.prototypes import Prototypes
from sdulearn.models.pair.base import KernelLikelihoodClassifier, PairReport
from sdulearn.models.pair.calibration import calibrated
from sdulearn.models.pair.checks import allowed_classes
from sdulearn.models.pair.coverage import coverage_radius, distances_to_centres
from sdulearn.models.pair.engine import GRAPH, GROUPS, LABELS, KernelLearner
from sdulearn.models.pair.robust import make_robust
from sdulearn.models.pair.threat import Threat


class PairClassifier(PairReport, KernelLikelihoodClassifier):
    """A kernel classifier fitted by the likelihood of the pairs' answers. It needs no settings.

    With P(x) = sigmoid(f(x)), two rows are of one class with probability PP′ + (1 − P)(1 − P′).
    The fit minimises half the mean negative log-likelihood of a pair plus (alpha/2)‖g‖², for
    f = g + bias and g a sum of RBF kernels on `n_components` centres. It learns the share of wrong
    answers too, and does not assume that the two kinds of pair were collected in proportion.

    With more classes each has its own f, and their softmax gives the probabilities. Known labels
    are further terms of the likelihood. Where held-out pairs prefer it, the likelihood is fitted on
    a neighbour graph of all the rows instead, and f to the classes that this gives them.
    Many classes may also be the rows' k-means clusters, with one centre each. Of these candidates,
    the simplest that is within a standard error of the best held-out Brier score is kept, and its
    probabilities are calibrated on held-out answers. Copies of a row count as one row, and each
    centre is a mean of several rows.

    Parameters
    ----------
    n_classes : int or "auto"
        Up to 500. "auto" takes the groups that answers to `suggest_pairs` have made, or else the
        fewest classes, up to 30, that held-out pairs do not clearly reject. A `prior` means two.
    gamma : float, optional
        The kernel is exp(−gamma‖x − x′‖²). By default it is chosen on held-out pairs, which may
        also give the features different weights in that distance.
    alpha : float, optional
        Strength of the penalty. By default it is chosen on held-out pairs. If it is given, the
        objective above is the one that is minimised, and no graph is tried.
    n_components : int, optional
        Number of centres, at most half as many as rows. By default it grows with the data.
    local : bool or "auto"
        Whether a tree cuts the rows into cells, each with a small kernel model of its own. "auto"
        tries that from 20,000 pairs on, unless `gamma`, `alpha` or `n_components` is given.
        With True, `n_components` counts all cells' centres, and `alpha` skips the search.
    epsilon : float
        Size of the changes to withstand, in the units of `X`. Above 0, the fit above labels every
        row, unlabeled ones too, and a second model is trained to be certified at this radius:
        learned prototypes or, for two classes, a kernel where held-out rows certify better by it.
        With two classes, `gamma`, `alpha` or `n_components` asks for the kernel.
    norm : {"l2", "linf", "l1"}
        How `epsilon` is measured. Prototypes are trained for this norm, and a kernel for the ℓ₂
        ball around its ball.
    prior : float, optional
        Share of `classes_[1]`. It only says whether that class is the larger one of two.
    max_iter : int
        The most iterations of L-BFGS.
    tol : float, optional
        The final fit stops when five iterations together gain less than this share. By default
        it is 0.003, and grows to 0.02 between 30,000 and 200,000 paired rows.
    memory_gib : float, optional
        What a fit may hold on its device beside `X`. The part of the kernel that fits is cached
        and the rest recomputed, so it changes the time and never the result. By default, half of
        the free memory; on a CPU at most 8, or 1.75 if `X` is memory-mapped.
    random_state : int or NumPy generator, optional
    device : str
        "auto", "cpu", "cuda" or "cuda:N".
    verbose : bool
        Show progress.

    Attributes
    ----------
    n_classes_ : int
    classes_ : array of shape (n_classes,)
    named_classes_ : array
        Those of `classes_` that have a known label. The others' names are arbitrary.
    class_shares_ : array of shape (n_classes,)
        The estimated share of each of `classes_`.
    prior_ : float
        The estimated share of `classes_[1]`.
    accuracy_ : float
        Accuracy on new rows, estimated from held-out pairs with no labels. It assumes that the
        classes are named correctly. NaN, like the other estimates, where it cannot be trusted.
    accuracy_interval_ : (float, float)
        Its 95% interval. The lower end assumes that every answer is correct, so wrong answers
        widen it.
    withheld_reason_ : str or None
        Why the estimates are NaN and what to do about it, in whole sentences, or None if they are
        given. A `DataWarning` says the same.
    recall_, precision_ : arrays of shape (n_classes,)
        Of each of two `classes_`, from held-out pairs, and NaN for more. They take every answer as
        correct, so wrong answers lower them.
    pair_precision_, pair_recall_ : float
        Among held-out random pairs, the share of "yes" in those that are put in one class, and the
        share of the "yes" pairs that are put in one class. Both are from before robust training,
        and NaN if they would be shares of under 10 pairs.
    label_accuracy_ : float
        The accuracy on the known labels, each while it was held out, or NaN. It too is from before
        robust training.
    selection_ : DataFrame
        A row for each `candidate` that was fitted, from the simplest on, with its held-out Brier
        score as `loss`, and whether it `won`. Robust candidates follow, with a winner of their own,
        and a `loss` that is three parts certified error to one part clean error.
    uses_graph_ : bool
        Whether the unlabeled rows taught the model.
    noise_rates_ : (float, float)
        A single vote's estimated rate of wrong "yes" among pairs from two classes, and of wrong
        "no" among pairs from one. Both are NaN unless 50 held-out pairs have several votes, since
        one vote cannot tell a wrong answer from the model's mistake.
    gamma_, alpha_, n_components_ : float, float, int
        The settings of the final model. Prototypes and clusters have NaN for the first two.
    n_cells_ : int
        1 for a global kernel. With more, `gamma_` and `feature_scales_` are a typical cell's.
    feature_scales_ : array of shape (n_features,)
        What each feature is multiplied by inside the kernel: at most 1, and all 1 if `gamma` is
        given or `epsilon` is above 0.
    coverage_radius_ : float or None
        How near to a centre 96% of new rows should lie, for `is_outside_data`. It needs more than
        two classes and 200 rows, and local kernels have none.
    loss_curve_ : list of float
        The final fit's objective at the start and after each iteration. For learned prototypes,
        the mean loss of each tenth of their training.
    n_iter_ : int
        The final fit's iterations.
    pair_faults_ : dict
        Counts of self-pairs, repeats and contradictions among the pairs.

    Examples
    --------
    Three classes, whose number the model is not told. The labels `y` only answer the pairs.

    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import PairClassifier
    >>> X, y = make_blobs([300, 200, 100], centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    >>> pairs = np.arange(500).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = PairClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> model.n_classes_
    3
    >>> model.predict([[0, 0], [4, 0], [0, 4]])  # Numbered from the largest class down.
    array([0, 1, 2])
    >>> model.accuracy_, model.score(X, y)  # Estimated without labels, and true.
    (0.9..., 0.9...)

    References
    ----------
    Hsu, Lv, Schlosser, Odom and Kira, "Multi-class classification without multi-class labels", ICLR
    2019. The pair likelihood.

    Rudi, Carratino and Rosasco, "FALKON: an optimal large scale kernel method", NeurIPS 2017. The
    Nyström centres and their preconditioner.

    Voráček and Hein, "Provably adversarially robust nearest prototype classifiers", ICML 2022. The
    certified prototypes.
    """

    _rules: ClassVar[dict[str, Rule]] = KernelLikelihoodClassifier._rules | {
        "n_classes": N_CLASSES,
        "local": SWITCH,
    }
    coverage_radius_: float | None

    def __init__(
        self,
        *,
        n_classes: int | str = "auto",
        gamma: float | None = None,
        alpha: float | None = None,
        n_components: int | None = None,
        local: bool | str = "auto",
        epsilon: float = 0.0,
        norm: str = "l2",
        prior: float | None = None,
        max_iter: int = 300,
        tol: float | None = None,
        memory_gib: float | None = None,
        random_state: Any = None,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.gamma = gamma
        self.alpha = alpha
        self.n_components = n_components
        self.local = local
        self.epsilon = epsilon
        self.norm = norm
        self.prior = prior
        self.max_iter = max_iter
        self.tol = tol
        self.memory_gib = memory_gib
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        unlabeled: ArrayLike | None = None,
        chosen: ArrayLike | None = None,
        groups: Any = None,
    ) -> Self:
        """Learn from pairs of rows of `X`, and from any labels, groups and unlabeled rows.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or tensor of shape (n_rows, n_features)
            It is never rescaled, so bring the features to comparable scales first.
        y : array of shape (n_rows,), optional
            Known labels, with -1, None or NaN elsewhere. They teach, check the model and name its
            classes. Without them, of two classes 1 is the larger, and of more 0 is the largest.
        similar, dissimilar : arrays of shape (n_pairs, 2)
            Row positions in `X` of the pairs that are, and are not, of one class.
        unlabeled : array of shape (n_unlabeled,), optional
            Row positions of a random sample of rows. By default, the rows in no pair.
        chosen : array of shape (n_chosen, 2), optional
            The pairs among `similar` and `dissimilar` that were not drawn at random, such as
            neighbours or doubtful cases. They are trained on, and nothing is estimated from them.
        groups : list of lists of row positions, or array of shape (n_rows,), optional
            Rows that all belong together, or each row's group with -1, None or NaN for none. Two
            groups may be of one class. They are trained on, like chosen pairs.
        """
        return self._check_and_fit(
            X,
            y,
            similar=similar,
            dissimilar=dissimilar,
            unlabeled=unlabeled,
            chosen=chosen,
            groups=groups,
        )

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> FittedFunction:
        settings = self._settings(data, local=None if isinstance(self.local, str) else self.local)
        with tqdm(desc="PairClassifier", unit=" fits", disable=not self.verbose) as progress:
            problem = self._make_problem(data, supervision, labels, rng, settings, progress.update)
            learner = KernelLearner(problem)
            contest = learner.run_contest(allowed_classes(self._n_classes_asked(), labels))
            problem = contest.problem
            # A given alpha asks for the minimum of that objective.
            clean = contest.fit if self.alpha else calibrated(contest.fit)
            self._record_selection(contest.losses, contest.winner)
            robust = None
            if self.epsilon > 0:
                students = make_robust(problem, clean, Threat(self.epsilon, get_norm(self.norm)))
                losses = contest.losses | students.losses
                self._record_selection(losses, contest.winner, students.winner)
                robust = students.fit

        self.uses_graph_ = contest.winner in (GROUPS, LABELS, GRAPH)
        function = self._record_kernel(robust or clean)
        function = function.reordered(self._report(learner, problem, clean, robust))
        self.coverage_radius_ = None
        if isinstance(function, MulticlassExpansion | Prototypes) and self.n_classes_ > 2:
            self.coverage_radius_ = coverage_radius(function, data, problem.supervision.rows, rng)
        return function

    def is_outside_data(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row is so unlike the training rows that its prediction is a guess.

        It lies far from the box around them or, where there is a `coverage_radius_`, further than
        that from every centre. Rows of a new class do, and about 4% of ordinary ones.
        """
        is_outside = super().is_outside_data(X)
        if self.coverage_radius_ is None:
            return is_outside
        kernel = self._placed_expansion()
        assert isinstance(kernel, MulticlassExpansion | Prototypes)
        distances = distances_to_centres(kernel, self._check_rows(X))
        return is_outside | (distances > self.coverage_radius_)

    def _oriented(self, expansion: Expansion, X: Matrix, labels: Labels) -> Expansion:
        """`_report` has named the classes."""
        return expansion
