"""The loader that MLflow's python_function flavour calls. Logged models name this module.

The model answers in a server, in a user's own process, and in the workers of Spark.
"""

import base64
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sdulearn.core.errors import InputError
from sdulearn.persistence.model_file import load, untrusted_types
from sdulearn.tables.classifier import as_table_model, encoder_of
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.embedded import pictures_in
from sdulearn.tables.embedding.cache import without_cache
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.features import CellCounts
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.raw_table import RawTable, as_raw_table

PICTURES_VARIABLE = "SDULEARN_PICTURE_DIR"
"""Names the one folder in which a served model may open the pictures that cells name."""

# JSON has no infinity. A radius is a lower bound, so a smaller one is still true.
_MAX_RADIUS = np.finfo(np.float64).max
_MISSING_TO_PANDAS = {"none", "na", "n/a", "null", "nan"}


class _Served:
    def __init__(self, path: str) -> None:
        # A logged model brings its own code, so whoever loads it has trusted it already.
        self._model = as_table_model(load(path, trusted=untrusted_types(path)))

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Each row's prediction, score, certified_radius and probability, and its unseen cells."""
        encoder = encoder_of(self._model)
        # As a table, rows with no names are refused. A client would never see a warning.
        table = as_raw_table(_as_rows(model_input, encoder))
        counts = CellCounts()
        with without_cache():
            X = encoder.encode(_with_pictures(table, encoder), counts)
        if _is_in_spark():
            # As `predict` does. Spark's nulls are real, and one odd row must not end a whole job.
            counts.warn("A batch of Spark's")
        else:
            _check_no_category_is_lost(table, encoder)
            if counts.unreadable:
                place = counts.first_unreadable
                raise InputError(f"{place} has a text that the model cannot read.")
        answer = DecisionRule.of(self._model.estimator_).table(X, self._model.norm)
        if encoder.categorical:
            answer["unseen"] = _unseen_cells(table, encoder)
        answer["certified_radius"] = answer["certified_radius"].clip(upper=_MAX_RADIUS)

        # MLflow's server writes a float's NaN as NaN, which is not JSON, and pandas' NA as null.
        absent = answer.columns[answer.isna().any()]
        return answer.astype(dict.fromkeys(absent, "Float64"))


def _is_in_spark() -> bool:
    pyspark = sys.modules.get("pyspark")
    return pyspark is not None and pyspark.TaskContext.get() is not None


def _with_pictures(table: RawTable, encoder: Encoder) -> RawTable:
    """A client sends the pictures themselves. A path would name one of the server's files."""
    if not encoder.pictures:
        return table
    folder = os.environ.get(PICTURES_VARIABLE)
    names = encoder.names_in(table)
    table = replace(table, cells=table.cells.copy(), folder=Path(folder or "").resolve())
    for column in (names[name] for name in encoder.pictures):
        cells = [_picture(cell, column, takes_paths=bool(folder)) for cell in table.cells[column]]
        table.cells[column] = cells
        for row, picture in enumerate(pictures_in(table, column)):
            if isinstance(picture, Path) and not picture.resolve().is_relative_to(table.folder):
                raise InputError(
                    f"{table.locate(row)} names a picture outside the folder {PICTURES_VARIABLE}. "
                    "Move it there, or send the picture itself."
                )
    return table


def _picture(cell: Any, column: str, *, takes_paths: bool) -> bytes | str:
    """Its content, or else its path. The dot of a file's suffix is never in base64."""
    if isinstance(cell, bytes):
        return cell
    try:
        return base64.b64decode("".join(cell_text(cell).split()), validate=True)
    except ValueError:
        if takes_paths:
            return cell_text(cell).removeprefix("file:")  # As Spark writes a path.
        raise InputError(
            f"A served model opens no paths. Put the picture itself in the column {column!r}, as "
            f"bytes or in base64, or run the model with {PICTURES_VARIABLE} set to their folder."
        ) from None


def _check_no_category_is_lost(table: RawTable, encoder: Encoder) -> None:
    """MLflow reads CSV by pandas, which makes an empty cell of a category such as None."""
    for column in encoder.categorical:
        lost = _MISSING_TO_PANDAS.intersection(column.categories)
        if lost and table.cells[encoder.names_in(table)[column.name]].isna().any():
            raise InputError(
                f"An empty cell in the column {column.name!r} may have been the category "
                f'{min(lost)!r}. Send the rows as JSON, with "" for a missing cell.'
            )


def _unseen_cells(table: RawTable, encoder: Encoder) -> list[str]:
    """For each row, the categories that the fit did not see, such as "Home = boat"."""
    names = encoder.names_in(table)
    notes: list[list[str]] = [[] for _ in range(len(table))]
    for column in encoder.categorical:
        known = {"", *column.categories}
        for row, word in enumerate(column.words_in(table, names[column.name])):
            if word not in known:
                notes[row].append(f"{column.name} = {word}")
    return ["; ".join(parts) for parts in notes]


def _as_rows(model_input: Any, encoder: Encoder) -> Any:
    """A dict of single cells is one row, and a plain list is the column of a model of one."""
    if isinstance(model_input, Mapping):
        if all(np.ndim(cell) == 0 for cell in model_input.values()):
            return [{name: np.asarray(one, object).item() for name, one in model_input.items()}]
        return model_input
    if _is_in_spark():
        return _with_names(model_input, encoder)
    if len(encoder.embedded) == len(encoder.columns) == 1:
        frame = pd.DataFrame(model_input)
        if frame.columns.tolist() == [0]:
            return frame.set_axis(encoder.names, axis=1)
    return model_input


def _with_names(batch: pd.DataFrame, encoder: Encoder) -> pd.DataFrame:
    """Spark's columns keep their names only in a struct. MLflow calls others "0", "1" and so on."""
    has_no_names = batch.columns.tolist() == [str(number) for number in range(batch.shape[1])]
    if not has_no_names or encoder.n_positional_columns or set(encoder.names) <= set(batch):
        return batch
    if batch.shape[1] == len(encoder.names) == 1:
        return batch.set_axis(encoder.names, axis=1)
    raise InputError(
        "The model matches columns by their names, which Spark passes on only in a struct. Call "
        'it with pyspark.sql.functions.struct("*").'
    )


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)
