"""From a model file and a points file to predictions, in bounded memory."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import Certifiable, KnowsItsData, Probabilistic
from sdulearn.estimation.extent import ignoring_outside_rows, warn_of_outside_rows
from sdulearn.io.cells import cell_text
from sdulearn.io.paths import check_outputs
from sdulearn.io.raw_table import RawTable
from sdulearn.io.writing import check_format, write_table
from sdulearn.methods.method import accepted_by
from sdulearn.persistence.model_file import load
from sdulearn.progress import progress
from sdulearn.tabular.changes import TableLimits
from sdulearn.tabular.classifier import (
    TableClassifier,
    as_table_model,
    encoder_of,
    input_columns,
    norm_of,
)
from sdulearn.tabular.decisions import Decider
from sdulearn.tabular.encoder import Encoder
from sdulearn.tabular.explanations import ensure_reference, support_for_predictions
from sdulearn.tabular.features import CellCounts
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import stream_points

# 32 MB of features. Categories can make far more of them than a chunk of the file has cells.
_FEATURES_PER_BLOCK = 4_000_000
# Reasons and proofs take far longer for each row, and the progress bar should keep moving.
_FEATURES_PER_SLOW_BLOCK = 100_000
# In smaller blocks, encoding each column would take most of the time.
_MIN_ROWS_PER_BLOCK = 256
# A prediction that is quicker than this shows no progress bar.
_SECONDS_BEFORE_PROGRESS = 5

# More would be a table of its own, which `TableClassifier.explain` gives.
_N_REASONS = 3
# A column that adds less than this share of what all add together is noise beside the others.
_MIN_SHARE_OF_SUPPORT = 0.05


@dataclass(frozen=True, kw_only=True)
class PredictRequest:
    """The arguments of `sdulearn predict`."""

    model: Path
    points: Path
    output: Path
    spec: TableSpec
    threshold: float | None
    explain: bool
    change: str | None
    trusted: Sequence[str]
    device: str


@dataclass
class Robustness:
    """How many rows withstand a change."""

    limits: TableLimits
    n_certified: int = 0
    n_flipped: int = 0


@dataclass(frozen=True, kw_only=True)
class PredictResult:
    """What `sdulearn predict` wrote."""

    model: TableClassifier
    class_counts: Counter[str]
    has_probabilities: bool
    has_radii: bool
    norm: str
    """Of the radii."""
    date_columns: list[str]
    robustness: Robustness | None


def open_model(
    path: Path, spec: TableSpec, *, device: str, trusted: Collection[str]
) -> TableClassifier:
    """The model in a file, as one that takes tables like `spec` and computes on `device`."""
    model = as_table_model(load(path, trusted=trusted))
    model.estimator_.set_params(**accepted_by(model.estimator_, {"device": device}))
    given = {name: getattr(spec, name) for name in ("date_order", "text_model", "image_model")}
    return model.set_params(**{name: value for name, value in given.items() if value is not None})


def predict_file(request: PredictRequest) -> PredictResult:
    """Write each row's id or number, its prediction, and what else was asked about it."""
    check_outputs([request.output], inputs=[request.model, request.points])
    check_format(request.output)
    model = open_model(request.model, request.spec, device=request.device, trusted=request.trusted)
    first_row = (model.first_row or 0) if request.spec.first_row is None else request.spec.first_row
    predictor = _BlockPredictor(model, request)
    is_slow = request.explain or request.change is not None
    n_numbers = _FEATURES_PER_SLOW_BLOCK if is_slow else _FEATURES_PER_BLOCK
    max_rows = max(n_numbers // model.estimator_.n_features_in_, _MIN_ROWS_PER_BLOCK)

    def predicted_blocks() -> Iterator[pd.DataFrame]:
        with progress(None, "predict", unit=" rows", delay=_SECONDS_BEFORE_PROGRESS) as bar:
            for points in stream_points(request.points, request.spec, model, max_rows=max_rows):
                start = first_row + predictor.class_counts.total()
                block = predictor.predict(points.table)
                block.insert(0, "id", points.ids or range(start, start + len(points)))
                bar.update(len(points))
                yield block

    write_table(request.output, predicted_blocks())
    predictor.cell_counts.warn(str(request.points))
    warn_of_outside_rows(predictor.n_outside, predictor.class_counts.total())
    return PredictResult(
        model=model,
        class_counts=predictor.class_counts,
        has_probabilities=isinstance(model.estimator_, Probabilistic),
        has_radii=isinstance(model.estimator_, Certifiable),
        norm=norm_of(model),
        date_columns=input_columns(model).dates,
        robustness=predictor.robustness,
    )


class _BlockPredictor:
    """Makes the output for one block of rows after another, and keeps count for the summary."""

    def __init__(self, model: TableClassifier, request: PredictRequest) -> None:
        self._decider = Decider.of(model.estimator_, request.threshold)
        self._encoder = encoder_of(model)
        self._norm = model.norm
        self._explains = request.explain
        self.cell_counts = CellCounts()
        self.class_counts = Counter[str]()
        self.n_outside = 0
        self.robustness = None
        if request.change is not None:
            self._decider.check_takes_limits()
            self.robustness = Robustness(TableLimits(request.change, self._encoder))

    @ignoring_outside_rows()  # The whole file gets one warning.
    def predict(self, table: RawTable) -> pd.DataFrame:
        X = self._encoder.encode(table, self.cell_counts)
        block = self._decider.table(X, self._norm, by_class=True)
        self.class_counts.update(block["prediction"].astype(str))
        if isinstance(self._decider.estimator, KnowsItsData):
            block["outside_data"] = self._decider.estimator.is_outside_data(X)
            self.n_outside += int(block["outside_data"].sum())
        if self.robustness is not None:
            block = block.join(self._verdicts(self.robustness, table, X))
        if self._explains:
            self._encoder = ensure_reference(self._encoder, X)
            support = support_for_predictions(self._decider, self._encoder, X)
            block = block.join(_RowNotes(self._encoder, table).reasons(support))
        return block

    def _verdicts(self, robustness: Robustness, table: RawTable, X: Matrix) -> pd.DataFrame:
        """Whether each row is proven to withstand the change, or else a change that flips it."""
        limits = robustness.limits
        is_certified = self._decider.is_certified(X, limits.encode(table, X))
        flipped_by = np.full(len(table), "", object)
        rows = np.flatnonzero(~is_certified)
        if len(rows):
            doubtful = table.take(rows)
            moved = self._decider.attack(X[rows], limits.encode(doubtful, X[rows]))
            new_cells = limits.decode(doubtful, X[rows], moved)
            flipped_by[rows] = _RowNotes(self._encoder, doubtful).changes(new_cells)
        robustness.n_certified += int(is_certified.sum())
        robustness.n_flipped += int((flipped_by != "").sum())
        return pd.DataFrame({"certified": is_certified, "flipped_by": flipped_by})


class _RowNotes:
    """Quotes the cells of `table`, under the names that `encoder` knows its columns by."""

    def __init__(self, encoder: Encoder, table: RawTable) -> None:
        self._table = table
        self._vectors = {column.name for column in encoder.vectors}
        self._embedded = {column.name for column in encoder.embedded}
        self._names = {} if table.sparse_features is not None else encoder.names_in(table)

    def reasons(self, support: pd.DataFrame) -> pd.DataFrame:
        """The columns that speak most for each row's class, such as "Records = yes (+1.2)".

        `support` is what each column adds to the lead of that class. Spare reasons are empty.
        """
        values = support.to_numpy()
        names = support.columns.tolist()
        floors = _MIN_SHARE_OF_SUPPORT * values.clip(min=0).sum(axis=1)
        reasons = np.full((len(values), _N_REASONS), "", object)
        for row, ranking in enumerate(np.argsort(-values, axis=1, kind="stable")):
            for place, column in enumerate(ranking[:_N_REASONS]):
                value = values[row, column]
                if value > floors[row] or (place == 0 and value > 0):
                    reasons[row, place] = f"{self._quote(row, names[column])} ({value:+.2g})"
        return pd.DataFrame(reasons, columns=[f"reason_{n + 1}" for n in range(_N_REASONS)])

    def changes(self, new_cells: dict[str, pd.Series]) -> NDArray[np.object_]:
        """Each row's new cells, such as "Income = 122.55; Age = 28". Empty if it has none."""
        notes: list[list[str]] = [[] for _ in range(len(self._table))]
        for name, cells in new_cells.items():
            for row, cell in zip(cells.index, cells, strict=True):
                shown = "moved" if name in self._vectors else f"= {_text_of_new(cell)}"
                notes[row].append(f"{_title(name)} {shown}")
        return np.array(["; ".join(parts) for parts in notes], object)

    def _quote(self, row: int, name: str) -> str:
        if name in self._vectors or name in self._embedded:
            return _title(name)
        if self._table.sparse_features is not None:
            cell = self._table.sparse_features[row, int(name)]
        else:
            cell = self._table.cells[self._names[name]].iloc[row]
        text = cell_text(cell)
        return f"{_title(name)} = {text}" if text else f"{_title(name)} is empty"


def _title(name: str) -> str:
    return f"column {name}" if name.isdigit() else name


def _text_of_new(cell: object) -> str:
    """A number without the noise in its last digits, and any other cell as it is."""
    return f"{cell:.12g}" if isinstance(cell, float) else cell_text(cell)
