"""The loader that MLflow's python_function flavour calls. Logged models name this module."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sdulearn.core.errors import InputError
from sdulearn.persistence.model_file import load, untrusted_types
from sdulearn.tables.classifier import as_table_model, encoder_of
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.embedding.cache import without_cache
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.features import CellCounts
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.raw_table import RawTable, as_raw_table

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
        _check_no_category_is_lost(table, encoder)
        counts = CellCounts()
        with without_cache():
            X = encoder.encode(self._with_decoded_pictures(table), counts)
        if counts.unreadable:
            raise InputError(f"{counts.first_unreadable} has a text that the model cannot read.")
        answer = DecisionRule.of(self._model.estimator_).table(X, self._model.norm)
        if encoder.categorical:
            answer["unseen"] = _unseen_cells(table, encoder)
        answer["certified_radius"] = answer["certified_radius"].clip(upper=_MAX_RADIUS)

        # MLflow's server writes a float's NaN as NaN, which is not JSON, and pandas' NA as null.
        absent = answer.columns[answer.isna().any()]
        return answer.astype(dict.fromkeys(absent, "Float64"))

    def _with_decoded_pictures(self, table: RawTable) -> RawTable:
        """A client sends the pictures themselves. A path would name one of the server's files."""
        encoder = encoder_of(self._model)
        if not encoder.pictures:
            return table
        names = encoder.names_in(table)
        cells = table.cells.copy()
        for column in (names[name] for name in encoder.pictures):
            cells[column] = [_picture_bytes(cell, column) for cell in cells[column]]
        return replace(table, cells=cells)


def _picture_bytes(cell: Any, column: str) -> bytes:
    if isinstance(cell, bytes):
        return cell
    try:
        return base64.b64decode("".join(cell_text(cell).split()), validate=True)
    except ValueError:
        raise InputError(
            f"A served model opens no paths. Put the picture itself in the column {column!r}, in "
            "base64."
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
    if len(encoder.embedded) == len(encoder.columns) == 1 and not isinstance(model_input, Mapping):
        frame = pd.DataFrame(model_input)
        if frame.columns.tolist() == [0]:
            return frame.set_axis(encoder.names, axis=1)
    if isinstance(model_input, Mapping) and all(np.ndim(v) == 0 for v in model_input.values()):
        return [{name: np.asarray(cell, object).item() for name, cell in model_input.items()}]
    return model_input


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)
