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
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.raw_table import RawTable, as_raw_table

# JSON has no infinity. A radius is a lower bound, so a smaller one is still true.
_MAX_RADIUS = np.finfo(np.float64).max


class _Served:
    def __init__(self, path: str) -> None:
        # A logged model brings its own code, so whoever loads it has trusted it already.
        self._model = as_table_model(load(path, trusted=untrusted_types(path)))

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Each row's prediction, score, certified_radius and probability."""
        # As a table, rows with no names are refused. A client would never see a warning.
        table = as_raw_table(_as_rows(model_input))
        X = self._model.transform(self._with_decoded_pictures(table))
        answer = DecisionRule.of(self._model.estimator_).table(X, self._model.norm)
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


def _as_rows(model_input: Any) -> Any:
    """A dict of single cells is one row. pandas reads every other form of input as a table."""
    if isinstance(model_input, Mapping) and all(np.ndim(v) == 0 for v in model_input.values()):
        return [{name: np.asarray(cell, object).item() for name, cell in model_input.items()}]
    return model_input


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)
