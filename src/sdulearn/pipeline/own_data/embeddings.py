"""A data set's texts and pictures: what they are now, and their vectors."""

from pathlib import Path

from sdulearn.embedding import cache
from sdulearn.embedding.embed import item_digest
from sdulearn.embedding.models import DEFAULT_MODELS, Kind, find_model
from sdulearn.embedding.pictures import check_file
from sdulearn.errors import without_data_warnings
from sdulearn.io.raw_table import RawTable
from sdulearn.pipeline.artifacts.files import content_digest
from sdulearn.pipeline.own_data.encoding import model_folder, model_place, read_rows, spec_of
from sdulearn.pipeline.params import AnsweredPairs, LabelledTable
from sdulearn.records import Record
from sdulearn.tabular.columns import kinds_to_embed
from sdulearn.tabular.embedded import embed_items, items_in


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
        return read_rows(entry).table


def columns_to_embed(entry: AnsweredPairs | LabelledTable, table: RawTable) -> list[ColumnToEmbed]:
    """It reads every picture's file, but decodes none and loads no model."""
    models = {"text": entry.text_model, "image": entry.image_model}
    kinds = sorted(kinds_to_embed(table, spec_of(entry)).items())
    return [_describe(table, name, kind, models[kind]) for name, kind in kinds]


def store_vectors(table: RawTable, column: ColumnToEmbed, folder: Path, *, device: str) -> None:
    """Embed through the user's cache, so only what is new, and copy to the cache in `folder`."""
    items = items_in(table, column.name, column.kind)
    if not items:
        return  # The fit of the encoding refuses an empty column.
    model = find_model(column.kind, model_place(column.model))
    vectors = embed_items(items, model, device, table)
    digests = map(item_digest, items.values())
    with cache.cache_in(folder):
        cache.write_vectors(model.digest, dict(zip(digests, vectors, strict=True)))
        if model.revision is not None:
            cache.write_hub_model(model.name, model.revision, model.digest)


def _describe(table: RawTable, name: str, kind: Kind, model: str | None) -> ColumnToEmbed:
    model = model or DEFAULT_MODELS[kind]
    folder = model_folder(model)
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
