"""AccuracyCheck: measure a model by asking whether random rows belong with their groups."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from sdulearn.asking.asked import UNANSWERED, AskedPairs, Question
from sdulearn.asking.checker import Checker
from sdulearn.core.arrays import ARRAY_CHECKS, from_torch
from sdulearn.core.errors import InputError
from sdulearn.core.labels import check_labels
from sdulearn.core.pair_arguments import check_pairs
from sdulearn.core.settings import COMMON_RULES, COUNT, check_settings, make_generator, number
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.tables.classifier import TableClassifier
from sdulearn.tables.decisions import DecisionRule

_RULES = {
    "n": number("a whole number from 0 to 10,000", lambda n: 0 <= n <= 10_000, Integral),
    "n_rows": COUNT.or_none(),
    "random_state": COMMON_RULES["random_state"],
}
_WORDS = {True: "same", False: "different"}


class AccuracyCheck:
    """Measure a model's accuracy without labels, however its training pairs were picked.

    It draws rows at random, and asks whether each is of the kind of members of its predicted group,
    until one answer leads by two. That allows for wrong answers and for "not sure". The figure is
    the accuracy once each group has its members' name, so two groups of one class both count as
    right. It is stored in the model as `measured_`, which `save` keeps and a new fit drops.

    Decide beforehand how many answers to give. Stopping at a lucky figure flatters it.

    Parameters
    ----------
    model : fitted classifier
        Any of this package's. Its predictions are taken once, so it must not be fitted again.
    X : array, DataFrame, sparse matrix or tensor of shape (n_rows, n_features)
        The rows of its fit, which new ones may follow. No row that it knew the answer for is
        checked, and no copy of one.
    similar, dissimilar : arrays of shape (n_pairs, 2)
        Row positions in `X` of the pairs that it was fitted on.
    y : array of shape (n_rows,), optional
        Any known labels that it was fitted on, as in `fit`.
    n_rows : int, optional
        How many rows to check. Once they are settled, `ask` gives no question.
    random_state : int or NumPy generator, optional

    Attributes
    ----------
    accuracy_ : float
        NaN, like the other figures, until ten rows have answers.
    accuracy_interval_ : (float, float)
        Its 95% interval. A row that got only "not sure" may be right or wrong, and so widens it.
    noise_rates_ : (float, float)
        The estimated rates of wrong "yes" and of wrong "no".
    precision_ : array of shape (n_classes,)
        For each of the model's `classes_`, the share of its rows that are right. NaN for one of
        which fewer than ten rows were checked.
    n_groups_ : int
    twin_groups_ : list of pairs of classes
        The six nearest pairs of groups are compared. These are those that are one class.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import AccuracyCheck, SDUClassifier
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> answers = {"similar": pairs[same], "dissimilar": pairs[~same]}
    >>> model = SDUClassifier(random_state=0).fit(X, **answers)
    >>> check = AccuracyCheck(model, X, **answers, random_state=0)
    >>> for _ in range(10):
    ...     questions = check.ask(20)
    ...     check.tell(questions, y[questions.a] == y[questions.b])
    >>> low, high = check.accuracy_interval_
    >>> 0.85 < low < model.score(X, y) < high
    True
    """

    def __init__(
        self,
        model: Any,
        X: ArrayLike,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        y: ArrayLike | None = None,
        n_rows: int | None = None,
        random_state: Any = None,
    ) -> None:
        check_settings({"n_rows": n_rows, "random_state": random_state}, _RULES)
        check_is_fitted(model)
        if isinstance(model, TableClassifier):
            model, X = model.estimator_, model.transform(X)
        self._rule = DecisionRule.of(model)
        with ignoring_outside_rows():
            class_scores = self._rule.class_scores(X)
        self._fitted_classes = self._rule.estimator.classes_
        self._n_rows = n_rows
        self._answers: dict[Question, str] = {}
        self._checker = Checker(
            check_array(from_torch(X), **ARRAY_CHECKS),
            class_scores,
            _taught(similar, dissimilar, len(class_scores)),
            labelled=check_labels(y, len(class_scores), None).rows.tolist(),
            rng=make_generator(random_state),
        )
        self._checker.require_rows()
        self.n_groups_ = class_scores.shape[1]
        self._record_findings()

    def ask(self, n: int) -> pd.DataFrame:
        """The next `n` questions, or fewer if no more are left, in the columns a and b.

        They are row positions in `X`, and ask "are these two of one class?".
        """
        check_settings({"n": n}, _RULES)
        questions = self._checker.questions(self._asked(), n, self._n_rows)
        self._answers |= dict.fromkeys(questions, UNANSWERED)
        pairs = [(question.a, question.b) for question in questions]
        return pd.DataFrame(pairs, columns=["a", "b"], dtype=np.int64)

    def tell(
        self, questions: pd.DataFrame | ArrayLike, answers: ArrayLike | Sequence[bool | None]
    ) -> None:
        """Give questions from `ask` their answers: True for "same", False, or None for "not sure".

        A second answer to a question replaces the first.
        """
        if self._rule.estimator.classes_ is not self._fitted_classes:
            raise InputError("The model was fitted again. Start a new AccuracyCheck of it.")
        if isinstance(questions, pd.DataFrame):
            questions = questions.filter(["a", "b"])
        pairs = np.asarray(questions).reshape(-1, 2).tolist()
        words = list(map(_word_of, np.asarray(answers, object).ravel()))
        if len(words) != len(pairs):
            raise InputError(
                f"There are {len(pairs)} questions and {len(words)} answers. Match them."
            )
        asked = {question.rows: question for question in self._answers}
        if strangers := [pair for pair in pairs if frozenset(pair) not in asked]:
            raise InputError(
                f"This check did not ask about the rows {strangers[0]}. Only its own questions are "
                "a random sample, so take them from `ask`."
            )
        self._answers |= zip((asked[frozenset(pair)] for pair in pairs), words, strict=True)
        self._record_findings()

    def _asked(self) -> AskedPairs:
        return AskedPairs.of(list(self._answers), list(self._answers.values()))

    def _record_findings(self) -> None:
        estimator = self._rule.estimator
        self.accuracy_ = math.nan
        self.accuracy_interval_ = self.noise_rates_ = (math.nan, math.nan)
        self.precision_ = np.full(self.n_groups_, np.nan)
        self.twin_groups_: list[tuple[Any, ...]] = []
        if (findings := self._checker.findings(self._asked())) is not None:
            self.accuracy_ = findings.measurement.accuracy
            self.accuracy_interval_ = findings.measurement.interval
            self.noise_rates_ = findings.measurement.noise_rates
            self.precision_ = findings.precision
            self.twin_groups_ = [
                tuple(estimator.classes_[list(two)].tolist()) for two in findings.twins
            ]
            findings.measurement.store_in(estimator)


def _taught(similar: ArrayLike | None, dissimilar: ArrayLike | None, n_rows: int) -> AskedPairs:
    kinds = check_pairs("similar", similar, n_rows), check_pairs("dissimilar", dissimilar, n_rows)
    if not any(map(len, kinds)):
        raise InputError("Give the pairs that the model was fitted on, as similar and dissimilar.")
    questions = [Question(a, b) for a, b in np.concatenate(kinds).tolist()]
    return AskedPairs.of(questions, ["same"] * len(kinds[0]) + ["different"] * len(kinds[1]))


def _word_of(answer: Any) -> str:
    if pd.isna(answer):
        return "not sure"
    if answer not in _WORDS:
        raise InputError(f'{answer!r} is no answer. Give True for "same", False, or None.')
    return _WORDS[answer]
