"""PairBoostingClassifier, and the base that it shares with its supervised reference."""

import warnings
from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from sdulearn.core.devices import CPU
from sdulearn.core.errors import setting, warn_data
from sdulearn.core.settings import (
    COMMON_RULES,
    COUNT,
    N_CLASSES,
    POSITIVE,
    Rule,
    make_generator,
    number,
)
from sdulearn.core.training_data import TrainingData
from sdulearn.models.base import check_varied
from sdulearn.models.pair.base import LikelihoodClassifier, PairReport
from sdulearn.models.pair.calibration import calibrated
from sdulearn.models.pair.checks import allowed_classes
from sdulearn.models.pair.class_count import fit_counted
from sdulearn.models.pair.forest import Forest, import_lightgbm
from sdulearn.models.pair.problem import PairProblem, Settings
from sdulearn.models.pair.tree_search import TreeContest, TreeLearner

# LightGBM's own limit.
_MAX_LEAVES = 131_072
_LEAVES = number(
    f"a whole number from 2 to {_MAX_LEAVES}", lambda count: 2 <= count <= _MAX_LEAVES, Integral
)


class TreeClassifier(LikelihoodClassifier):
    """A classifier whose fitted state is a `Forest`. A subclass supplies `_fit`."""

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "n_classes": N_CLASSES,
        "max_leaf_nodes": _LEAVES.or_none(),
        "learning_rate": POSITIVE,
        "max_iter": COUNT,
    }
    _forest: Forest

    def __init__(
        self,
        *,
        n_classes: int | str = "auto",
        max_leaf_nodes: int | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 2000,
        prior: float | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.max_leaf_nodes = max_leaf_nodes
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.prior = prior
        self.random_state = random_state
        self.verbose = verbose

    @abstractmethod
    def _fit(self, problem: PairProblem) -> Forest:
        """Grow the trees, set `classes_`, and put the forest's classes in their order."""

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
        """Learn from pairs of rows of `X`, and from any labels and groups.

        The arguments are those of `PairClassifier.fit`, but the features need no scaling, and the
        unlabeled rows only serve the estimates.
        """
        self._check_settings()
        self.__dict__.pop("_forest", None)  # A refit that fails must not look fitted.
        checked_X = self._check_training_rows(X)
        supervision, labels = self._check_supervision(
            checked_X.shape[0], y, similar, dissimilar, unlabeled, None, chosen, groups
        )
        data = TrainingData(checked_X, supervision.rows, CPU)
        check_varied(data)
        rng = make_generator(self.random_state)
        settings = Settings(max_iter=self.max_iter)
        with tqdm(desc=type(self).__name__, unit=" stages", disable=not self.verbose) as progress:
            problem = self._make_problem(data, supervision, labels, rng, settings, progress.update)
            forest = self._fit(problem)
        self._record_extent(data, supervision.including(labels.rows).rows)
        self._forest = forest
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The log-odds of `classes_[1]` for each row.

        With more than two classes it is (n_rows, n_classes), and the highest score wins.
        """
        X = self._check_rows_to_predict(X)
        return self._forest.scores(X)

    def _check_settings(self) -> None:
        """Refuse a missing LightGBM too, so that it is known before any data is read."""
        super()._check_settings()
        import_lightgbm()

    def _learner(self, problem: PairProblem) -> TreeLearner:
        return TreeLearner(problem, self.max_leaf_nodes, self.learning_rate)

    def _record_trees(self, contest: TreeContest) -> None:
        """Set the attributes that describe the trees, and warn if the rounds ran out."""
        self.max_leaf_nodes_ = contest.fit.models.n_leaves
        self.n_iter_ = contest.fit.models.n_rounds
        losses = {f"{n_leaves} leaves": loss for n_leaves, loss in contest.losses.items()}
        self._record_selection(losses, f"{self.max_leaf_nodes_} leaves")
        if not contest.fit.converged:
            warnings.warn(
                f"Held-out pairs still gained after max_iter={self.max_iter} rounds. Raise "
                "max_iter or learning_rate.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")


class PairBoostingClassifier(PairReport, TreeClassifier):
    """Gradient-boosted trees, fitted by the likelihood of the pairs' answers. It needs no settings.

    The likelihood is that of `PairClassifier`, with its wrong answers, votes and known labels.
    Trees do not mind scales, skew or useless columns, and suit large tables. They have no gradient
    and no certificate, and run on the CPU. They need LightGBM: install the extra `trees`.

    Parameters
    ----------
    n_classes : int or "auto"
        "auto" counts them as `PairClassifier` does, with kernels on the features' ranks.
    max_leaf_nodes : int, optional
        The most leaves of a tree. By default it is chosen on held-out pairs.
    learning_rate : float
        A lower one takes more trees, and may be a little more accurate.
    max_iter : int
        The most rounds. It stops earlier when held-out pairs no longer gain.
    prior : float, optional
        Share of `classes_[1]`. It only says whether that class is the larger one of two.
    random_state : int or NumPy generator, optional
    verbose : bool
        Show progress.

    Attributes
    ----------
    n_classes_, classes_, named_classes_, class_shares_, prior_
        As in `PairClassifier`.
    accuracy_, accuracy_interval_, withheld_reason_, recall_, precision_, noise_rates_
        As in `PairClassifier`, and estimated by the same code.
    pair_precision_, pair_recall_, label_accuracy_, pair_faults_
        As in `PairClassifier`.
    selection_ : DataFrame
        As in `PairClassifier`. The candidates are the sizes of tree that were tried on all pairs.
    max_leaf_nodes_, n_iter_ : int, int
        The most leaves of a tree, and the number of rounds on the likelihood.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import PairBoostingClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> X *= [1000, 0.001]  # Scales do not matter to trees.
    >>> model = PairBoostingClassifier(n_classes=2, random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> model.score(X, y)
    0.9...

    References
    ----------
    Hsu, Lv, Schlosser, Odom and Kira, "Multi-class classification without multi-class labels", ICLR
    2019. The pair likelihood.

    Ke et al., "LightGBM: a highly efficient gradient boosting decision tree", NeurIPS 2017.
    """

    def _fit(self, problem: PairProblem) -> Forest:
        if problem.are_neighbours:
            warn_data(
                "The pairs are of near neighbours, from which trees learn little. Use "
                f"{setting('method', 'pair')}, which follows clusters, or add random pairs."
            )
        learner = self._learner(problem)
        allowed = allowed_classes(self._n_classes_asked(), problem.labels)
        contest = fit_counted(problem, allowed, learner)
        self._record_trees(contest)
        fit = calibrated(contest.fit)
        return fit.models.forests[0].reordered(self._report(learner, contest.problem, fit))
