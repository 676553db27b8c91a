"""Read and encode a user's table as its entry in params.yaml says."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.backend.devices import CPU
from sdulearn.backend.memory import check_memory
from sdulearn.errors import MissingCellsWarning
from sdulearn.pipeline.artifacts.layout import project_root
from sdulearn.pipeline.params import AnsweredPairs, LabelledTable, OwnData
from sdulearn.supervision.pairs import Positions, Supervision
from sdulearn.tabular.ids import Points
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.table_encoder import TableEncoder
from sdulearn.tabular.task import Task, load_task, read_points

# The stages hold the table in float32, and at times once more in float64.
_BYTES_PER_CELL = 12


def spec_of(entry: OwnData) -> TableSpec:
    """A pretrained model's folder starts from the real project, even in a temporary experiment."""
    models = {key: model_place(getattr(entry, key)) for key in ("text_model", "image_model")}
    return TableSpec.of(dict(entry) | models)


def model_place(name: str | None) -> str | None:
    """The path of a pretrained model's folder, or else its name on the hub."""
    return None if name is None else str(model_folder(name) or name)


def model_folder(name: str) -> Path | None:
    folder = project_root() / Path(name).expanduser()
    return folder if folder.is_dir() else None


def read_rows(entry: AnsweredPairs | LabelledTable) -> Points:
    label = entry.label if isinstance(entry, LabelledTable) else None
    return read_points(project_root() / entry.rows, spec_of(entry), label_column=label)


def load_answered(entry: AnsweredPairs, *, labels: Path | None = None) -> Task:
    """The entry's two files as they are now, and any file of `labels`."""
    root = project_root()
    return load_task(root / entry.points, [root / entry.pairs], spec_of(entry), labels=labels)


def encode(
    entry: OwnData, points: Points, train: Positions, pairs: Supervision
) -> tuple[TableEncoder, NDArray[np.float32]]:
    """An encoder that has seen only the `train` rows and their `pairs`, and all rows' features.

    So the table is encoded once for all methods, and no test row leaks into the encoding.
    """
    encoder = TableEncoder(spec_of(entry), device="cpu")
    # `transform` counts the missing cells of all rows.
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        encoder.fit(points.take(train), pairs=pairs.pairs)
    return encoder, _dense(encoder.transform(points).astype(np.float32))


def _dense(X: Any) -> NDArray[np.float32]:
    if not sparse.issparse(X):
        return X
    n_rows, n_features = X.shape
    way_out = "Use `sdulearn fit`, which keeps it sparse."
    check_memory(_BYTES_PER_CELL * n_rows * n_features, CPU, "The pipeline's dense table", way_out)
    return X.toarray()
