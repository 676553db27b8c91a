"""Read, embed and encode a user's table as its entry in params.yaml says."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.core.copies import find_originals
from sdulearn.core.devices import CPU, check_memory
from sdulearn.core.errors import MissingCellsWarning, without_data_warnings
from sdulearn.core.pairs import Supervision
from sdulearn.core.records import Record
from sdulearn.core.types import Positions
from sdulearn.experiments.entries import AnsweredPairs, LabelledTable, OwnData
from sdulearn.experiments.files import content_digest, project_root
from sdulearn.tables.columns import kinds_to_embed
from sdulearn.tables.embedded import embed_items, items_in
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.embed import item_digest
from sdulearn.tables.embedding.models import DEFAULT_MODELS, Kind, find_model
from sdulearn.tables.embedding.pictures import check_file
from sdulearn.tables.encoder import TableEncoder
from sdulearn.tables.ids import Points
from sdulearn.tables.io.raw_table import RawTable
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import Task, load_task, read_points

# The stages hold the table in float32, and at times once more in float64.
_BYTES_PER_CELL = 12


def _spec_of(entry: OwnData) -> TableSpec:
    """A pretrained model's folder starts from the real project, even in a temporary experiment."""
    models = {key: _model_place(getattr(entry, key)) for key in ("text_model", "image_model")}
    return TableSpec.of(dict(entry) | models)


def _model_place(name: str | None) -> str | None:
    """The path of a pretrained model's folder, or else its name on the hub."""
    return None if name is None else str(_model_folder(name) or name)


def _model_folder(name: str) -> Path | None:
    folder = project_root() / Path(name).expanduser()
    return folder if folder.is_dir() else None


def load_points(entry: AnsweredPairs | LabelledTable) -> Points:
    label = entry.label if isinstance(entry, LabelledTable) else None
    return read_points(project_root() / entry.rows, _spec_of(entry), label_column=label)


def load_answered(entry: AnsweredPairs, *, labels: Path | None = None) -> Task:
    """The entry's two files as they are now, and any file of `labels`."""
    root = project_root()
    return load_task(root / entry.points, [root / entry.pairs], _spec_of(entry), labels=labels)


def encode(
    entry: OwnData, points: Points, train: Positions, pairs: Supervision
) -> tuple[TableEncoder, NDArray[np.float32]]:
    """An encoder that has seen only the `train` rows and their `pairs`, and all rows' features.

    So the table is encoded once for all methods, and no test row leaks into the encoding.
    """
    encoder = TableEncoder(_spec_of(entry), device="cpu")
    # `transform` counts the missing cells of all rows.
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        encoder.fit(points.take(train), pairs=pairs.pairs)
    return encoder, _dense(encoder.transform(points).astype(np.float32))


def find_copies(entry: OwnData, points: Points) -> Positions:
    """Each row's original. A copy must be on its original's side of a split."""
    with without_data_warnings():  # `encode` gives them.
        X = TableEncoder(_spec_of(entry), device="cpu").fit_transform(points)
    return find_originals(X, np.arange(len(points)))


def _dense(X: Any) -> NDArray[np.float32]:
    if not sparse.issparse(X):
        return X
    n_rows, n_features = X.shape
    way_out = "Use `sdulearn fit`, which keeps it sparse."
    check_memory(_BYTES_PER_CELL * n_rows * n_features, CPU, "The pipeline's dense table", way_out)
    return X.toarray()


class ColumnToEmbed(Record):
    """All that decides a column's vectors, beside the code."""

    name: str
    kind: Kind
    model: str
    """As in params.yaml: a name on the hub, or a folder."""
    model_digest: str | None = None
    """Of a folder's files. A name on the hub has none, so that no check needs the network."""
    n_items: int
    items_digest: str
    """Of each row's text, or of its picture's path and content."""


def read_item_table(entry: AnsweredPairs | LabelledTable) -> RawTable:
    with without_data_warnings():  # The pairs stage reads it again, and warns.
        return load_points(entry).table


def columns_to_embed(entry: AnsweredPairs | LabelledTable, table: RawTable) -> list[ColumnToEmbed]:
    """It reads every picture's file, but decodes none and loads no model."""
    models = {"text": entry.text_model, "image": entry.image_model}
    kinds = sorted(kinds_to_embed(table, _spec_of(entry)).items())
    return [_describe(table, name, kind, models[kind]) for name, kind in kinds]


def store_vectors(table: RawTable, column: ColumnToEmbed, folder: Path, *, device: str) -> None:
    """Embed through the user's cache, so only what is new, and copy to the cache in `folder`."""
    items = items_in(table, column.name, column.kind)
    if not items:
        return  # The fit of the encoding refuses an empty column.
    model = find_model(column.kind, _model_place(column.model))
    vectors = embed_items(items, model, device, table)
    digests = map(item_digest, items.values())
    with cache.cache_in(folder):
        cache.write_vectors(model.cache_key, dict(zip(digests, vectors, strict=True)))
        if model.revision is not None:
            cache.write_hub_model(model.name, model.revision, model.digest)


def _describe(table: RawTable, name: str, kind: Kind, model: str | None) -> ColumnToEmbed:
    model = model or DEFAULT_MODELS[kind]
    folder = _model_folder(model)
    items = items_in(table, name, kind)
    paths = []
    if kind == "image":
        paths = [cell for cell in table.cells[name].tolist() if isinstance(cell, str)]
        for picture in items.values():
            check_file(picture)
    contents = [(row, item_digest(item)) for row, item in items.items()]
    return ColumnToEmbed(
        name=name,
        kind=kind,
        model=model,
        model_digest=None if folder is None else find_model(kind, folder).digest,
        n_items=len(items),
        items_digest=content_digest([paths, contents]),
    )
