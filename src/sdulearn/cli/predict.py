"""`sdulearn predict`, which takes bounded memory, and `sdulearn columns`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from typer import echo

from sdulearn.cli.layout import (
    Line,
    aligned,
    column_title,
    column_units,
    grid,
    listed,
    unit_amounts,
)
from sdulearn.cli.options import Applying, Columns, Predict, names
from sdulearn.core.progress import progress
from sdulearn.core.types import Matrix, Positions
from sdulearn.evaluation.extent import UNCOVERED_SHARE, ignoring_outside_rows, warn_of_outside_rows
from sdulearn.expansions.capabilities import Certifiable, KnowsItsData, Probabilistic
from sdulearn.models.method import accepted_by
from sdulearn.persistence.model_file import load
from sdulearn.tables.changes import TableLimits
from sdulearn.tables.classifier import as_table_model, encoder_of, norm_of
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.features import CellCounts
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.paths import check_outputs
from sdulearn.tables.io.raw_table import RawTable
from sdulearn.tables.io.writing import check_format, check_holds, write_table
from sdulearn.tables.task import stream_points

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


def predict(options: Predict) -> None:
    check_outputs([options.output], inputs=[options.model, options.points])
    check_format(options.output)
    check_holds(options.output, ("id", "prediction"), "predictions")
    predictor = _Predictor(options)
    write_table(options.output, predictor.blocks())
    echo(predictor.summary())


def columns(options: Columns) -> None:
    model = as_table_model(load(options.model, trusted=names(options.trusted)))
    amounts = unit_amounts(encoder_of(model))
    rows = [[f"{name} ({kind})", amounts.get(name, "")] for name, kind in model.columns_.items()]
    echo(grid([["column", "1 unit is"], *rows]))
    echo(f"Epsilon and radii are in {model.units_}.")


class OpenedModel:
    """A model file with a command's device, threshold and limits on changes."""

    def __init__(self, options: Applying) -> None:
        model = as_table_model(load(options.model, trusted=names(options.trusted)))
        model.estimator_.set_params(**accepted_by(model.estimator_, {"device": options.device}))
        given = {
            name: getattr(options, name) for name in ("date_order", "text_model", "image_model")
        }
        model.set_params(**{name: value for name, value in given.items() if value is not None})
        self.model = model
        self.encoder = encoder_of(model)
        self.rule = DecisionRule.of(model.estimator_, options.threshold)
        self.limits = None
        if options.change:
            self.rule.check_takes_limits()
            self.limits = TableLimits(",".join(options.change), self.encoder)


class _Predictor(OpenedModel):
    """Makes the output for one block of rows after another, and keeps count for the summary."""

    def __init__(self, options: Predict) -> None:
        super().__init__(options)
        self._options = options
        self._cell_counts = CellCounts()
        self._class_counts = Counter[str]()
        self._n_outside = self._n_certified = self._n_flipped = 0

    def blocks(self) -> Iterator[pd.DataFrame]:
        """Each row's id or number, its prediction, and what else was asked about it."""
        options, model = self._options, self.model
        start = (model.first_row or 0) if options.first_row is None else options.first_row
        is_slow = options.explain or self.limits is not None
        n_numbers = _FEATURES_PER_SLOW_BLOCK if is_slow else _FEATURES_PER_BLOCK
        max_rows = max(n_numbers // model.estimator_.n_features_in_, _MIN_ROWS_PER_BLOCK)
        with progress(None, "predict", unit=" rows", delay=_SECONDS_BEFORE_PROGRESS) as bar:
            for points in stream_points(options.points, options.spec, model, max_rows=max_rows):
                block = self._predict(points.table)
                block.insert(0, "id", points.ids or range(start, start + len(points)))
                start += len(points)
                bar.update(len(points))
                yield block
        self._cell_counts.warn(str(options.points))
        has_coverage = getattr(self.rule.estimator, "coverage_radius_", None) is not None
        usual_share = UNCOVERED_SHARE if has_coverage else 0.0
        warn_of_outside_rows(self._n_outside, self._class_counts.total(), usual_share)

    def summary(self) -> str:
        """How many rows of each class were written, and what the figures beside them mean."""
        model, n_rows = self.model, self._class_counts.total()
        each = [f"{count:,} of class {name}" for name, count in self._class_counts.most_common()]
        by_class = " and ".join(each) if len(each) <= 2 else listed(each)
        sentences = [f"Wrote {n_rows:,} rows to {self._options.output}: {by_class}."]
        if isinstance(model.estimator_, Probabilistic):
            sentences.append(self._meaning_of_probability())
        lines: list[Line] = []
        if isinstance(model.estimator_, Certifiable):
            sentences.append(f"Radii are {norm_of(model)} distances in {model.units_}.")
            lines += column_units(self.encoder, model=self._options.model)
        if self.limits is not None:
            verdicts = (
                f"{self._n_certified:,} rows are proven to withstand it, {self._n_flipped:,} can "
                f"be flipped, and {n_rows - self._n_certified - self._n_flipped:,} are undecided"
            )
            lines.append(("Change", f"{self.limits}, and no other column: {verdicts}"))
        return "\n".join([*sentences, aligned(lines)] if lines else sentences)

    def _meaning_of_probability(self) -> str:
        if not self.rule.has_two_classes:
            return "The probability is the predicted class's, and the score its lead over the next."
        sentence = f"The probability is that of class {self.model.classes_[1]}"
        if (threshold := self._options.threshold) is not None:
            sentence += f", which is predicted above {threshold:g}. Radii hold for that"
        return f"{sentence}."

    @ignoring_outside_rows()  # The whole file gets one warning.
    def _predict(self, table: RawTable) -> pd.DataFrame:
        counts = self._cell_counts
        start, n_unreadable = counts.n_rows, len(counts.unreadable)
        X = self.encoder.encode(table, counts)
        block = self.rule.table(X, self.model.norm, by_class=True)
        self._class_counts.update(block["prediction"].astype(str))
        if isinstance(self.rule.estimator, KnowsItsData):
            is_outside = self.rule.estimator.is_outside_data(X)
            self._n_outside += int(is_outside.sum())
            is_outside[[row - start for row in counts.unreadable[n_unreadable:]]] = True
            block["outside_data"] = is_outside
        if self.limits is not None:
            is_certified = self.rule.is_certified(X, self.limits.encode(table, X))
            block["certified"] = is_certified
            block["flipped_by"] = self._flips(self.limits, table, X, np.flatnonzero(~is_certified))
            self._n_certified += int(is_certified.sum())
            self._n_flipped += int((block["flipped_by"] != "").sum())
        if self._options.explain:
            self.encoder = self.encoder.ensure_reference(X)
            block = block.join(self._reasons(table, self.rule.support(self.encoder, X)))
        return block

    def _flips(self, limits: TableLimits, table: RawTable, X: Matrix, rows: Positions) -> list[str]:
        """The new cells that flip each of `rows`, such as "Income = 122.55; Age = 28", if any."""
        notes: list[list[str]] = [[] for _ in range(len(table))]
        if len(rows):
            doubtful = table.take(rows)
            moved = self.rule.attack(X[rows], limits.encode(doubtful, X[rows]))
            vectors = {column.name for column in self.encoder.vectors}
            for name, cells in limits.decode(doubtful, X[rows], moved).items():
                for row, cell in zip(rows[cells.index], cells, strict=True):
                    shown = "moved" if name in vectors else f"= {_text_of_new(cell)}"
                    notes[row].append(f"{column_title(name)} {shown}")
        return ["; ".join(parts) for parts in notes]

    def _reasons(self, table: RawTable, support: pd.DataFrame) -> pd.DataFrame:
        """The columns that speak most for each row's class, such as "Records = yes (+1.2)".

        `support` is what each column adds to the lead of that class. Spare reasons are empty.
        """
        encoder = self.encoder
        unquoted = {column.name for column in encoder.vectors} | {*encoder.texts, *encoder.pictures}
        is_sparse = table.sparse_features is not None
        in_table = {} if is_sparse else encoder.names_in(table)

        def quote(row: int, name: str) -> str:
            if name in unquoted:
                return column_title(name)
            if is_sparse:
                text = cell_text(table.sparse_features[row, int(name)])
            else:
                text = cell_text(table.cells[in_table[name]].iloc[row])
            return f"{column_title(name)} = {text}" if text else f"{column_title(name)} is empty"

        values = support.to_numpy()
        floors = _MIN_SHARE_OF_SUPPORT * values.clip(min=0).sum(axis=1)
        reasons = np.full((len(values), _N_REASONS), "", object)
        for row, ranking in enumerate(np.argsort(-values, axis=1, kind="stable")):
            for place, column in enumerate(ranking[:_N_REASONS]):
                value = values[row, column]
                if value > floors[row] or (place == 0 and value > 0):
                    reasons[row, place] = f"{quote(row, support.columns[column])} ({value:+.2g})"
        return pd.DataFrame(reasons, columns=[f"reason_{n + 1}" for n in range(_N_REASONS)])


def _text_of_new(cell: object) -> str:
    """A number without the noise in its last digits, and any other cell as it is."""
    return f"{cell:.12g}" if isinstance(cell, float) else cell_text(cell)
