"""SemiBoost, which lets any classifier learn from unlabeled rows."""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import Tags
from sklearn.utils.extmath import safe_sparse_dot
from tqdm import tqdm

from sdulearn.core.arrays import blocks
from sdulearn.core.devices import CPU
from sdulearn.core.errors import InputError
from sdulearn.core.labels import check_labels, warn_if_pairs_contradict
from sdulearn.core.pair_arguments import check_supervision
from sdulearn.core.settings import (
    COMMON_RULES,
    COUNT,
    NON_NEGATIVE,
    Rule,
    make_generator,
    number,
)
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Matrix, Positions
from sdulearn.models.base import BasePairClassifier, check_varied
from sdulearn.models.paper.semiboost_solver import (
    Round,
    boost,
    checked_similarity,
    clustered_neighbour_similarity,
    dense_similarity,
    neighbour_similarity,
    with_answers,
)

_BUILT_IN = {"knn": neighbour_similarity, "rbf": dense_similarity}
# The default SVC gets its share of at most this many rows. Its time grows with the square of its
# sample, and a larger one makes it no more accurate.
_MAX_ROWS_FOR_SHARE = 5000
# The search for exact neighbours is quadratic too, and beyond this it would outlast the rounds.
_MAX_ROWS_FOR_EXACT_NEIGHBOURS = 10_000


def _is_classifier(value: Any) -> bool:
    # `is_classifier` raises on what is no estimator, and `clone` knows one by this method.
    return hasattr(value, "get_params") and is_classifier(value)


def _is_similarity(value: Any) -> bool:
    if isinstance(value, str):
        return value in _BUILT_IN or value == "precomputed"
    return callable(value)


class SemiBoostClassifier(BasePairClassifier):
    """Boost a classifier with unlabeled rows, so that similar rows get similar scores.

    Each round labels a sample of the unlabeled rows by their similarity to the labelled rows and
    to each other, fits a fresh clone of `estimator` on them and the labelled rows, and adds its
    vote. It needs a few labels of both classes. It has no gradient and no certificate.

    Parameters
    ----------
    estimator : classifier, optional
        By default scikit-learn's SVC, in a time that is linear in the rows: `sample_share` is then
        a share of at most 5,000, and above 10,000 neighbours are sought within k-means clusters.
        A given `SVC()` has neither limit.
    n_estimators : int
        The most rounds. It stops earlier when a round no longer helps.
    similarity : {"knn", "rbf", "precomputed"} or callable
        The RBF kernel between nearest neighbours, which is sparse; that between all rows; the
        `similarity_matrix` given to `fit`; or a function from `X` to such a matrix.
    gamma : float, optional
        That of the RBF kernel. By default, 1 over the median squared distance between neighbours.
    n_neighbors : int
        For `similarity="knn"`.
    unlabeled_weight : float, optional
        Weight of the agreement among unlabeled rows. By default, labelled over unlabeled rows.
    sample_share : float
        Share of the unlabeled rows that a round draws.
    random_state : int or NumPy generator, optional
        It also seeds the clones.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (2,)
    estimators_, estimator_weights_ : list, array
        The members, which predict −1 or +1, and their weights. If no round helped, the one
        member is `base_estimator_`.
    base_estimator_ : classifier
        A clone fitted on the labelled rows alone, also with the classes −1 and +1.
    loss_curve_ : list of float
        The objective at the start and after each round.
    pair_faults_ : dict
        Counts of self-pairs, repeats and contradictions among the pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SemiBoostClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> known = np.where(np.arange(600) < 10, y, -1)  # Ten labels.
    >>> SemiBoostClassifier(random_state=0).fit(X, known).score(X, y)
    0.9...

    References
    ----------
    Mallapragada, Jin, Jain and Liu, "SemiBoost: boosting for semi-supervised learning", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 31(11), 2009.
    """

    _keeps_rows = True
    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "estimator": Rule("a scikit-learn classifier", _is_classifier).or_none(),
        "n_estimators": COUNT,
        "similarity": Rule("'knn', 'rbf', 'precomputed' or a function", _is_similarity),
        "n_neighbors": COUNT,
        "unlabeled_weight": NON_NEGATIVE.or_none(),
        "sample_share": number("a number above 0 and up to 1", lambda share: 0 < share <= 1),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 20,
        similarity: str | Callable[[Any], Any] = "knn",
        gamma: float | None = None,
        n_neighbors: int = 10,
        unlabeled_weight: float | None = None,
        sample_share: float = 0.1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.similarity = similarity
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.unlabeled_weight = unlabeled_weight
        self.sample_share = sample_share
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        unlabeled: ArrayLike | None = None,
        similarity_matrix: Any = None,
        chosen: ArrayLike | None = None,
    ) -> Self:
        """Learn from a few labelled rows and many unlabeled ones.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or tensor of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Labels, with -1, None or NaN where unknown.
        similar, dissimilar : arrays of shape (n_pairs, 2), optional
            Row positions of pairs whose similarity is set to the largest there is, and to 0.
        unlabeled : array of shape (n_unlabeled,), optional
            The rows to use beside the labelled and the paired ones. By default, all.
        similarity_matrix : array or sparse matrix of shape (n_rows, n_rows), optional
            Symmetric and non-negative, for `similarity="precomputed"`.
        chosen : array of shape (n_chosen, 2), optional
            The pairs that were not drawn at random. Nothing is estimated, so they are like others.
        """
        self._check_settings()
        self.__dict__.pop("estimators_", None)  # A refit that fails must not look fitted.
        checked_X = self._check_training_rows(X)
        n_rows = checked_X.shape[0]
        supervision, self.pair_faults_ = check_supervision(
            n_rows, similar, dissimilar, unlabeled, chosen=chosen, pairs_needed=False
        )
        labels = check_labels(y, n_rows)
        if len(set(labels.signs)) < 2:
            raise InputError(
                "SemiBoost needs labels of both classes in y, with -1 for the unlabeled rows. "
                "With pairs and no labels, use PairClassifier."
            )
        warn_if_pairs_contradict(labels, supervision, n_rows)
        check_varied(TrainingData(checked_X, np.arange(n_rows), CPU))

        signs = np.zeros(n_rows)
        signs[labels.rows] = labels.signs
        # The labelled rows take part too, whether or not they are in a pair.
        rows, compacted = supervision.including(labels.rows).compact()
        rng = make_generator(self.random_state)
        similarity = self._similarity(checked_X, rows, similarity_matrix, rng)
        similarity = with_answers(similarity, compacted.similar, compacted.dissimilar)

        self.base_estimator_ = self._fit_member(checked_X[labels.rows], labels.signs, rng)
        boosting = boost(
            checked_X[rows],
            signs[rows],
            similarity,
            fit_member=partial(self._fit_member, rng=rng),
            votes_of=self._votes,
            unlabeled_weight=self.unlabeled_weight,
            sample_size=self._sample_size(len(rows) - len(labels.rows)),
            rng=rng,
        )
        rounds = tqdm(
            islice(boosting, self.n_estimators),
            desc="SemiBoost",
            total=self.n_estimators,
            disable=not self.verbose,
        )
        self._record(list(rounds))
        self._record_extent(TrainingData(checked_X, rows, CPU), rows)
        self.classes_ = labels.classes
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The members' weighted vote on each row. Above 0 means `classes_[1]`."""
        X = self._check_rows_to_predict(X)
        votes = [self._votes(member, X) for member in self.estimators_]
        return self.estimator_weights_ @ votes

    def _similarity(
        self, X: Matrix, rows: Positions, precomputed: Any, rng: np.random.Generator
    ) -> Matrix:
        """The similarity among `rows` of `X`, as (len(rows), len(rows))."""
        if (precomputed is not None) != (self.similarity == "precomputed"):
            raise InputError("Give similarity_matrix with similarity='precomputed', and only then.")
        if precomputed is not None:
            return checked_similarity(precomputed, X.shape[0])[rows][:, rows]
        if callable(self.similarity):
            return checked_similarity(self.similarity(X[rows]), len(rows))
        is_default = self.estimator is None and self.similarity == "knn"
        if is_default and len(rows) > _MAX_ROWS_FOR_EXACT_NEIGHBOURS:
            return clustered_neighbour_similarity(X[rows], self.n_neighbors, self.gamma, rng)
        return _BUILT_IN[self.similarity](X[rows], self.n_neighbors, self.gamma)

    def _fit_member(self, X: Matrix, signs: NDArray[np.float64], rng: np.random.Generator) -> Any:
        """Fit a new clone, with a seed from `rng` for it and for every estimator inside it."""
        member = SVC() if self.estimator is None else clone(self.estimator)
        seeds = {
            name: int(rng.integers(2**31))
            for name in member.get_params()
            if name == "random_state" or name.endswith("__random_state")
        }
        member.set_params(**seeds)
        return member.fit(X, signs.astype(np.int64))

    def _sample_size(self, n_unlabeled: int) -> int:
        """How many unlabeled rows a round draws."""
        if self.estimator is None:
            n_unlabeled = min(n_unlabeled, _MAX_ROWS_FOR_SHARE)
        return math.ceil(self.sample_share * n_unlabeled)

    def _votes(self, member: Any, X: Matrix) -> NDArray[Any]:
        """A member's class, −1 or +1, for each row."""
        is_rbf_svc = type(member) is SVC and member.kernel == "rbf"
        return _svc_votes(member, X) if is_rbf_svc else member.predict(X)

    def _record(self, rounds: list[Round]) -> None:
        """Set the fitted ensemble. If no round helped, it is the base estimator alone."""
        self.loss_curve_ = [round_.objective_after for round_ in rounds]
        if rounds:
            self.loss_curve_.insert(0, rounds[0].objective_before)
            self.estimator_weights_ = np.array([round_.weight for round_ in rounds])
            self.estimators_ = [round_.member for round_ in rounds]
        else:
            self.estimator_weights_ = np.array([1.0])
            self.estimators_ = [self.base_estimator_]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _svc_votes(svc: SVC, X: Matrix) -> NDArray[np.int64]:
    """`svc.predict(X)` for an RBF kernel and the classes −1 and +1.

    LIBSVM computes one kernel value at a time, which takes about twenty times as long.
    """
    centres = svc.support_vectors_
    gamma = svc._gamma  # The number that gamma="scale" came to has no public name.
    scores = np.empty(X.shape[0])
    for block in blocks(X.shape[0], 2 * centres.shape[0], CPU):
        kernel = rbf_kernel(X[block].astype(np.float64), centres, gamma=gamma)
        scores[block] = safe_sparse_dot(kernel, svc.dual_coef_.T)[:, 0]
    return np.where(scores + svc.intercept_ >= 0, 1, -1)
