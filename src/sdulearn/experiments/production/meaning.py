"""Tell whether two models mean the same by their classes, with no rows at hand.

Both score the same made-up rows. If a class means the same in both, its scores rise and fall
together.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from sdulearn.core.types import Floats
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.tables.classifier import TableClassifier, encoder_of
from sdulearn.tables.dates import DateColumn
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.features import CategoricalColumn, NumericColumn, VectorColumn

_N_PROBES = 500
# Two fits of one question come well above this, and those of two questions well below.
_MIN_CORRELATION = 0.5


def keeps_meaning(earlier: TableClassifier, model: TableClassifier) -> bool:
    """Whether each class of the `earlier` model is plainly the class of that name in `model`."""
    names = model.classes_.tolist()
    if not set(earlier.classes_.tolist()) <= set(names) or (probes := _probes(model)) is None:
        return False
    before = _centred_scores(earlier, _translated(probes, encoder_of(model), encoder_of(earlier)))
    now = _centred_scores(model, probes)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.corrcoef(before.T, now.T)[: before.shape[1], -len(names) :])
    classes, matches = linear_sum_assignment(correlations, maximize=True)
    has_same_names = model.classes_[matches].tolist() == earlier.classes_.tolist()
    return has_same_names and correlations[classes, matches].mean() > _MIN_CORRELATION


def _probes(model: TableClassifier) -> Floats | None:
    """Features that are spread as the fit's were, column by column. None if that is not known."""
    rng = np.random.default_rng(0)
    encoder = encoder_of(model)
    if encoder.reference_rows:
        reference = np.array(encoder.reference_rows)
        parts = [rng.choice(reference[:, column], _N_PROBES) for column in encoder.feature_slices]
        return np.hstack(parts)
    ranges = getattr(model.estimator_, "feature_ranges_", None)
    if ranges is None:
        return None
    low, high = ranges
    return rng.uniform(low, high, (_N_PROBES, len(low)))


def _translated(X: Floats, source: Encoder, target: Encoder) -> Floats:
    """The `source`'s features as the `target` would have made them. Those that it lacks are 0."""
    offsets, scales = _offsets_and_scales(source)
    unscaled = dict(zip(source.feature_names, (X * scales + offsets).T, strict=True))
    offsets, scales = _offsets_and_scales(target)
    columns = [
        unscaled.get(name, np.full(len(X), offset))
        for name, offset in zip(target.feature_names, offsets, strict=True)
    ]
    return (np.column_stack(columns) - offsets) / scales


def _offsets_and_scales(encoder: Encoder) -> tuple[Floats, Floats]:
    offsets, scales = np.zeros(len(encoder.feature_names)), np.ones(len(encoder.feature_names))
    for column, features in zip(encoder.columns, encoder.feature_slices, strict=True):
        if isinstance(column, NumericColumn | DateColumn):
            offsets[features.start], scales[features.start] = column.offset, column.scale
        elif isinstance(column, VectorColumn):
            offsets[features], scales[features] = column.offsets, column.scale
        elif not isinstance(column, CategoricalColumn):
            scales[features] = column.scale
    return offsets, scales


@ignoring_outside_rows()
def _centred_scores(model: TableClassifier, X: Floats) -> Floats:
    scores = DecisionRule.of(model.estimator_).class_scores(X)
    return scores - scores.mean(axis=1, keepdims=True)
