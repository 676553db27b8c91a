"""A classifier of raw tables, which keeps its encoding inside.

Nothing here reads a table's file, so a change to a reader cannot change what a fitted model does.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, TransformerTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.labels import accuracy_on_known
from sdulearn.core.linalg import get_norm
from sdulearn.core.pair_arguments import check_pairs
from sdulearn.core.types import Matrix
from sdulearn.expansions.capabilities import (
    Certifiable,
    KnowsItsData,
    Probabilistic,
    own_norm,
)
from sdulearn.models.pair.classifier import PairClassifier
from sdulearn.tables.answerers import fit_without_guessers
from sdulearn.tables.answers import match_pairs
from sdulearn.tables.changes import Change, TableLimits
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.embedding.models import ModelName
from sdulearn.tables.encoder import Encoder, TableEncoder, identity_encoder
from sdulearn.tables.features import CellCounts
from sdulearn.tables.ids import Points, as_points
from sdulearn.tables.io.raw_table import RawTable, as_frame, as_raw_table
from sdulearn.tables.labels import groups_by_position
from sdulearn.tables.spec import TableSpec

_KINDS_OF_PAIRS = ("similar", "dissimilar")


def _if_estimator_is(capability: type) -> Any:
    """Offer a method only if the estimator inside has `capability`."""
    return available_if(lambda model: isinstance(model._estimator_or_default(), capability))


class TableClassifier(ClassifierMixin, BaseEstimator):
    """An estimator behind an encoding of numbers, categories, dates, vectors, texts and pictures.

    It is what `sdulearn fit` saves. Columns are matched by name, and one that looks like an id or
    free text is left out with a warning.

    Wherever a method takes `threshold`, a row is of `classes_[1]` if its probability of that class
    is higher. That needs two classes. By default the most probable class wins.

    Parameters
    ----------
    estimator : a classifier that learns from pairs, optional
        By default `PairClassifier()`. Its `epsilon` is in the units that `units_` names.
    scaling : {"auto", "standard", "feature", "shared", "none"}
        Divide each numeric column by its winsorised deviation, by its range, by the range of all,
        or by nothing. "auto" is "feature" for a table of mostly zeros, and otherwise "standard".
    ignore, categorical, keep : lists of column names
        Columns to leave out, to read as categories, and to use although they look like ids.
    text, image : lists of column names
        Columns of texts, and of pictures' paths or bytes, for a pretrained model to embed. They
        need the extra `embed`. Together they weigh as much as all the other columns.
    text_model, image_model : str or path, optional
        A folder, or a name on the Hugging Face Hub. By default all-MiniLM-L6-v2 and dinov2-small.
        After the fit, they may be set to say where the same model lies now.
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024. It is needed only if the dates leave that open.
    id_column : str, optional
        The column, or the index, whose values the pairs hold. By default, the one that has them.
    first_row : {0, 1}, optional
        The pairs hold row numbers, counted from this.
    pair_columns : list of column names
        The two columns of ids and the answers, if the table of pairs leaves that open.
    answers : (alike, not alike)
        The two words of the answers, if they are not the usual ones.
    pairs_are : {"similar", "dissimilar"}, optional
        The answer for all pairs, if they come with none.
    skip_unknown_ids : bool
        Skip and count the pairs that name no row. By default they are an error.
    norm : {"l2", "linf", "l1"}, optional
        The norm of the radii. By default the estimator's, or "l2".

    Attributes
    ----------
    estimator_ : the fitted clone, which takes the rows of `transform`
    classes_ : array of shape (n_classes,)
    n_features_in_, feature_names_in_ : int, array of str
        The columns of the fit's table, the unused ones included. A table with no names has none.
    units_ : str
        The units of `epsilon` and of radii, in words.
    column_units_ : dict
        The change in each column that counts as 1, in its own units, or in days for dates. So a
        row's prediction withstands any change of one column by less than radius × unit.
    columns_ : dict
        What each column became, or why it was left out, in words.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sdulearn import TableClassifier
    >>> rng = np.random.default_rng(0)
    >>> is_apple = rng.random(400) < 0.7
    >>> fruit = pd.DataFrame({"id": [f"fruit-{number}" for number in range(400)]})
    >>> fruit["grams"] = rng.normal(np.where(is_apple, 150, 70), 20)
    >>> fruit["colour"] = rng.choice(["red", "yellow"], 400)
    >>> pairs = pd.DataFrame({"a": fruit.id[:200].tolist(), "b": fruit.id[200:].tolist()})
    >>> pairs["answer"] = np.where(is_apple[:200] == is_apple[200:], "same", "different")
    >>> known = [*np.where(is_apple[:10], "apple", "plum"), *[None] * 390]
    >>> model = TableClassifier().fit(fruit, known, pairs=pairs)
    >>> new = pd.DataFrame({"grams": [160, 60], "colour": ["red", "yellow"]})
    >>> model.predict(new).tolist()
    ['apple', 'plum']
    >>> model.is_certified(new, {"grams": "10%", "colour": "any"})
    array([ True,  True])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        scaling: str = "auto",
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        keep: Sequence[str] = (),
        text: Sequence[str] = (),
        image: Sequence[str] = (),
        text_model: ModelName | None = None,
        image_model: ModelName | None = None,
        date_order: str | None = None,
        id_column: str | None = None,
        first_row: int | None = None,
        pair_columns: Sequence[str] = (),
        answers: Sequence[object] = (),
        pairs_are: str | None = None,
        skip_unknown_ids: bool = False,
        norm: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.scaling = scaling
        self.ignore = ignore
        self.categorical = categorical
        self.keep = keep
        self.text = text
        self.image = image
        self.text_model = text_model
        self.image_model = image_model
        self.date_order = date_order
        self.id_column = id_column
        self.first_row = first_row
        self.pair_columns = pair_columns
        self.answers = answers
        self.pairs_are = pairs_are
        self.skip_unknown_ids = skip_unknown_ids
        self.norm = norm

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        pairs: Any = None,
        groups: Any = None,
        **sets: Any,
    ) -> Self:
        """Learn the encoding of a table, and then a classifier from pairs of its rows.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)
            Its index or a column holds the ids.
        y : array of shape (n_rows,), optional
            A few known labels, as for `PairClassifier.fit`.
        pairs : DataFrame of shape (n_pairs, 3), optional
            Two columns of ids and one of answers: 1 or 0, yes or no, same or different. The ids
            may be a MultiIndex instead. A column `chosen` marks pairs not drawn at random. With a
            column `answerer`, the answers of anyone who guesses are left out.
        groups : DataFrame of ids and their groups, or lists of ids, optional
            Rows that all belong together, named as in `pairs`. Without `pairs`, they are positions.
            It may also be each row's group, as for `PairClassifier.fit`.
        **sets
            Passed on to the estimator: `similar` and `dissimilar` in place of `pairs`, and so on.
        """
        if self.norm is not None:
            get_norm(self.norm)
        spec = self._spec
        points = as_points(X, spec.id_column)
        answers = None
        if pairs is not None:
            if "similar" in sets or "dissimilar" in sets:
                raise InputError("Give either pairs, or similar and dissimilar.")
            answers = match_pairs(points, pairs, spec)
            points = points.with_ids_of(answers.finder)
        if groups is not None and answers is not None:
            groups = groups_by_position(
                groups, points.table, answers.finder, skip_unknown_ids=spec.skip_unknown_ids
            )
        if groups is not None:
            sets["groups"] = groups
        for kind in _KINDS_OF_PAIRS:
            if isinstance(sets.get(kind), pd.MultiIndex):  # It holds ids, and not positions.
                one_kind = replace(spec, pair_columns=(), pairs_are=kind)
                sets[kind] = match_pairs(points, sets[kind], one_kind).pairs
        given = sets if answers is None else answers.sets
        all_pairs = [check_pairs(kind, given.get(kind), len(points)) for kind in _KINDS_OF_PAIRS]

        estimator = clone(self._estimator_or_default())
        encoder = TableEncoder(spec, device=_device_of(estimator))
        features = encoder.fit_transform(points, pairs=np.concatenate(all_pairs))
        if answers is None:
            estimator.fit(features, y, **sets)
        else:
            answers.check_matching(features)
            fit_without_guessers(
                lambda of_pairs: estimator.fit(features, y, **sets | of_pairs), answers, features
            )
        return self._set_fitted(estimator, encoder.encoder_)

    def fit_transform(self, X: Any, y: ArrayLike | None = None, **arguments: Any) -> Matrix:
        """`fit` with these arguments, and then `transform`."""
        return self.fit(X, y, **arguments).transform(X)

    def transform(self, X: Any) -> Matrix:
        """The features that `estimator_` takes, of shape (n_rows, n_features)."""
        table = self._table_of(X)
        return encoder_of(self).transform(table)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """A name for each feature of `transform`, such as Income or Home_rent."""
        check_is_fitted(self)
        given = None if input_features is None else np.asarray(input_features).tolist()
        if given is not None and len(given) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        if given is not None and self._encoder.input_names not in (None, given):
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        return np.array(self._encoder.feature_names, object)

    def predict(self, X: Any, *, threshold: float | None = None) -> NDArray[Any]:
        """The class of each row.

        With a `threshold`, it is `classes_[1]` only where that class's probability is higher.
        """
        features = self.transform(X)
        if threshold is None:
            return self.estimator_.predict(features)
        return DecisionRule.of(self.estimator_, threshold).predict(features)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows whose class `y` gives. -1, None and NaN are skipped."""
        return accuracy_on_known(self.predict(X), y, sample_weight)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The score of each row. Above 0 means `classes_[1]`. With more classes, one for each."""
        features = self.transform(X)
        return self.estimator_.decision_function(features)

    @_if_estimator_is(Probabilistic)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each class in the order of `classes_`, as (n_rows, n_classes)."""
        features = self.transform(X)
        return self.estimator_.predict_proba(features)

    @_if_estimator_is(KnowsItsData)  # type: ignore[untyped-decorator]
    def is_outside_data(self, X: Any) -> NDArray[np.bool_]:
        """Whether each row lies so far outside the training data that its prediction is a guess.

        So does one with a text whose characters the pretrained model does not know.
        """
        table = self._table_of(X)
        counts = CellCounts()
        is_outside = self.estimator_.is_outside_data(encoder_of(self).encode(table, counts))
        is_outside[counts.unreadable] = True
        counts.warn(table.source)
        return is_outside

    @_if_estimator_is(Certifiable)  # type: ignore[untyped-decorator]
    def certified_radius(
        self, X: Any, *, norm: str | None = None, threshold: float | None = None
    ) -> NDArray[np.float64]:
        """For each row, a distance in `units_` within which no change can flip its prediction.

        It holds for the embedding of a text or a picture, and proves nothing about edits to them.
        `norm` defaults to the model's own, and `threshold` is as in `predict`.
        """
        features = self.transform(X)
        return DecisionRule.of(self.estimator_, threshold).certified_radius(
            features, norm or self.norm
        )

    def is_certified(
        self, X: Any, change: Change, *, threshold: float | None = None
    ) -> NDArray[np.bool_]:
        """For each row, True only if it is proven that no such `change` flips its prediction.

        Parameters
        ----------
        X : DataFrame of shape (n_rows, n_columns)
        change : dict or str
            How far each column may move either way, all at once: a number in its own units, or in
            days for dates, a percentage of the cell's value, or "any" for categories. Other columns
            do not move. {"Income": "5%", "Age": 2} may also be written "Income=5%,Age=2".
        threshold : float, optional
            As in `predict`.
        """
        table = self._table_of(X)
        features = self.transform(table)
        limits = TableLimits(change, encoder_of(self)).encode(table, features)
        return DecisionRule.of(self.estimator_, threshold).is_certified(features, limits)

    def attack(self, X: Any, change: Change, *, threshold: float | None = None) -> pd.DataFrame:
        """A copy of `X`, in which each row is changed so that its prediction flips, if it can be.

        The arguments are those of `is_certified`. A row for which no flip is found stays as it is.
        """
        table = self._table_of(X)
        features = self.transform(table)
        encoder = encoder_of(self)
        limits = TableLimits(change, encoder)
        rule = DecisionRule.of(self.estimator_, threshold)
        moved = rule.attack(features, limits.encode(table, features))

        attacked = table.cells.copy()
        names = encoder.names_in(table)
        for name, new_cells in limits.decode(table, features, moved).items():
            attacked[names[name]] = _with_cells(attacked[names[name]], new_cells)
        return attacked.set_axis(as_frame(X).columns, axis=1)

    def explain(self, X: Any) -> pd.DataFrame:
        """What each column adds to each row's score, with the rows and the columns' names of `X`.

        These are Shapley values. A row's add up to its score, less the mean score of some made-up
        rows in which each column is spread as it was in the fit. With more than two classes, the
        score is the lead of the row's predicted class over the runner-up.
        """
        table = self._table_of(X)
        features = self.transform(table)
        encoder = self._encoder.ensure_reference(features)
        values = DecisionRule.of(self.estimator_).contributions(encoder, features)
        return values.set_axis(table.cells.index)

    def column_importances(self, X: Any) -> pd.Series:
        """How far shuffling each column of `X` moves the scores: shares of 1, the largest first."""
        features = self.transform(X)
        return DecisionRule.of(self.estimator_).importances(self._encoder, features)

    def _estimator_or_default(self) -> Any:
        return PairClassifier() if self.estimator is None else self.estimator

    @property
    def _spec(self) -> TableSpec:
        return TableSpec.of(vars(self))

    def _set_fitted(self, estimator: Any, encoder: Encoder) -> Self:
        """Take on a fitted estimator, and the encoder of the features that it was fitted on."""
        self._encoder = encoder
        self.estimator_ = estimator
        self.classes_ = estimator.classes_
        self.units_ = encoder.units(norm_of(self))
        self.column_units_ = encoder.column_units
        self.columns_ = encoder.describe()
        # A model file of format 1 lists only the columns that it reads.
        names = encoder.input_names or encoder.names
        self.n_features_in_ = encoder.n_positional_columns or len(names)
        self.__dict__.pop("feature_names_in_", None)
        if encoder.n_positional_columns is None and not encoder.is_sparse:
            self.feature_names_in_ = np.array(names, object)
        return self

    def _table_of(self, X: Any) -> RawTable:
        """`X` as a table. An array as wide as the fit's table is taken to have its columns."""
        check_is_fitted(self)
        if isinstance(X, Points | RawTable):
            return X.table if isinstance(X, Points) else X
        table = as_raw_table(X)
        if table.has_header or self._encoder.is_sparse:
            return table
        n_columns = table.cells.shape[1]
        names = self._encoder.input_names
        if names is None and self._encoder.n_positional_columns is None:
            return table  # An older file, whose columns can be matched only by name.
        if n_columns != self.n_features_in_:
            raise InputError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Reshape your data to have the fit's "
                "columns in their order."
            )
        if names is None:
            return table
        warn_data(
            "X does not have valid feature names, so its columns were taken in the fit's order."
        )
        return as_raw_table(table.cells.set_axis(names, axis=1))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A model file of 0.2 may hold a whole TableClassifier, with these two beside its encoder.
        if "_pair_sketch" in state:
            moved = {"id_column": state.pop("_id_column"), "pair_sketch": state.pop("_pair_sketch")}
            state["_encoder"] = replace(state["_encoder"], **moved)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._estimator_or_default()).classifier_tags
        tags.classifier_tags.multi_class = inner is not None and inner.multi_class
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.target_tags.required = False
        tags.transformer_tags = TransformerTags()
        return tags


def table_model(
    estimator: Any, encoder: Encoder, spec: TableSpec, *, norm: str | None = None
) -> TableClassifier:
    """A fitted model, from an `encoder` and an `estimator` that was fitted on its features."""
    model = TableClassifier(clone(estimator), norm=norm, **spec.model_params)
    return model._set_fitted(estimator, encoder)


def norm_of(model: TableClassifier) -> str:
    """The norm in which a fitted model gives its radii."""
    return model.norm or own_norm(model.estimator_)


def encoder_of(model: TableClassifier) -> Encoder:
    """How a fitted model turns a table into features, with what was set anew since the fit."""
    return model._encoder.adapted(model._spec, _device_of(model.estimator_))


def as_table_model(model: Any) -> TableClassifier:
    """Any loaded model, as one that takes tables. A bare estimator is taken over, not copied."""
    if isinstance(model, TableClassifier):
        return model
    # The encoder matches the names from now on, and hands the estimator arrays with none.
    names = vars(model).pop("feature_names_in_", None)
    encoder = identity_encoder(model.n_features_in_, None if names is None else names.tolist())
    return table_model(model, encoder, TableSpec(scaling="none"))


def _device_of(estimator: Any) -> str:
    """Pretrained models compute on the device of `estimator`, or of the one that it wraps."""
    params = estimator.get_params()
    return params.get("device", params.get("estimator__device", "auto"))


def _with_cells(column: pd.Series, new_cells: pd.Series) -> pd.Series:
    """`column`, with `new_cells` at the positions that are their index."""
    if new_cells.empty:
        return column
    if new_cells.dtype.kind == "M" and isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)  # The model goes by the clock as it is written.
    cells = column.to_numpy(object, copy=True)
    cells[new_cells.index] = new_cells.to_numpy(object)
    return pd.Series(cells, column.index).infer_objects()
