"""A column of texts or of pictures, which a pretrained model turns into vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting
from sdulearn.tables.embedding.embed import MAX_TEXT_LENGTH, embed_pictures, embed_texts
from sdulearn.tables.embedding.models import ITEM_WORDS, Kind, PretrainedModel, find_model
from sdulearn.tables.embedding.pictures import Picture, PictureError, find_file
from sdulearn.tables.features import CellCounts, read_other_scripts
from sdulearn.tables.io.cells import MISSING, cell_text, fold
from sdulearn.tables.io.raw_table import RawTable
from sdulearn.tables.spec import TableSpec

# A few such texts are strays, which get a warning.
_MAX_UNREADABLE_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class EmbeddedColumn:
    """Becomes embedding / scale. An embedding has the length 1."""

    name: str
    model: PretrainedModel
    fills: list[float]
    """The mean embedding, which stands in for an empty cell."""
    scale: float = 1.0
    device: str = "auto"
    """Where the model computes. The model file does not hold it."""

    @property
    def n_features(self) -> int:
        return len(self.fills)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_{position}" for position in range(self.n_features)]

    @property
    def holds(self) -> str:
        """Either "texts" or "pictures"."""
        return ITEM_WORDS[self.model.kind]

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the features of `table`'s `column` into `out`, of shape (n_rows, n_features)."""
        items = items_in(table, column, self.model.kind)
        out[:] = self.fills
        if items:
            rows = np.array(list(items))
            vectors = embed_items(items, self.model, self.device, table)
            is_read = vectors.any(axis=1)
            out[rows[is_read]] = vectors[is_read]
            counts.add_unreadable(table, rows[~is_read])
        out /= self.scale

        empty = [position for position in range(len(table)) if position not in items]
        counts.add(column, missing=len(empty))
        if empty:
            counts.first_without_item.setdefault(column, table.locate(empty[0]))


def fit_embedded(
    table: RawTable, kinds: Mapping[str, Kind], spec: TableSpec, device: str, variance: float | None
) -> list[EmbeddedColumn]:
    """The encodings of the columns in `kinds`, each scaled to the total `variance` if it is given.

    The total variance is half the mean squared distance between two rows, so it is a column's say
    in a kernel.
    """
    columns = []
    for name, kind in kinds.items():
        items = items_in(table, name, kind)
        if not items:
            raise InputError(
                f"The column {name!r} of {table.source} is empty, so it has no {ITEM_WORDS[kind]} "
                f"to learn from. Fill it, or take it out of {setting(kind)}."
            )
        model = find_model(kind, spec.pretrained_model(kind))
        vectors = embed_items(items, model, device, table).astype(np.float64)
        is_read = vectors.any(axis=1)
        if np.mean(~is_read) > _MAX_UNREADABLE_SHARE:
            place = table.locate(list(items)[int(is_read.argmin())])
            raise InputError(
                f"{model.name} does not know the characters of {np.mean(~is_read):.0%} of the "
                f"texts in {name!r}, such as that at {place}. {read_other_scripts()}"
            )
        vectors = vectors[is_read]
        column = EmbeddedColumn(
            name=name, model=model, fills=vectors.mean(axis=0).tolist(), device=device
        )
        # A column whose cells are all the same has no variance to scale.
        if variance is not None and np.ptp(vectors, axis=0).any():
            column = replace(column, scale=float(np.sqrt(vectors.var(axis=0).sum() / variance)))
        columns.append(column)
    return columns


def pictures_in(table: RawTable, column: str) -> list[Picture | None]:
    """Each row's picture: a path, or the bytes that its cell holds. None for an empty cell."""
    pictures: list[Picture | None] = []
    for cell in table.cells[column].tolist():
        if isinstance(cell, dict):  # As the data sets of Hugging Face hold a picture.
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            pictures.append(cell or None)
        else:
            path = _text_of(cell)
            pictures.append(find_file(table.folder, path) if path else None)
    return pictures


def _text_of(cell: Any) -> str:
    """A cell's text, which is empty for a marker such as n/a too."""
    text = cell_text(cell)
    return "" if fold(text) in MISSING else text


def items_in(table: RawTable, column: str, kind: Kind) -> dict[int, Any]:
    """The texts or the pictures of the cells that have one, by the position of their row."""
    items: list[Any]
    if kind == "image":
        items = pictures_in(table, column)
    else:
        items = [_text_of(cell) for cell in table.cells[column].tolist()]
    return {position: item for position, item in enumerate(items) if item}


def embed_items(
    items: Mapping[int, Any], model: PretrainedModel, device: str, table: RawTable
) -> NDArray[np.float32]:
    """The embeddings of what `items_in` found in `table`. An error names the row."""
    if model.kind == "text":
        longest = max(items, key=lambda position: len(items[position]))
        if len(items[longest]) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{table.locate(longest)} has a text of over {MAX_TEXT_LENGTH:,} characters, which "
                "is the limit. Shorten it."
            )
        return embed_texts(model, list(items.values()), device=device)
    try:
        return embed_pictures(model, list(items.values()), device=device)
    except PictureError as error:
        if table.picture_column is not None:
            raise  # In a folder, the path says where it is.
        position = next(position for position, item in items.items() if item is error.picture)
        raise InputError(f"{table.locate(position)}: {error}") from error
