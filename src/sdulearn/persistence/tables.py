"""Map a `TableClassifier`'s settings and encoding to their stored names, and back."""

from dataclasses import replace
from os import fspath
from typing import Any

from sklearn.base import clone

from sdulearn.persistence.objects import from_json, to_json
from sdulearn.persistence.schema import (
    StoredDates,
    StoredEmbedded,
    StoredEncoder,
    StoredPhrases,
    StoredTable,
    StoredTableParams,
    StoredVectors,
)
from sdulearn.tables.classifier import TableClassifier
from sdulearn.tables.dates import DateColumn
from sdulearn.tables.embedded import EmbeddedColumn
from sdulearn.tables.embedding.models import PretrainedModel
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.features import CategoricalColumn, NumericColumn, VectorColumn
from sdulearn.tables.phrases import PhraseColumn


def store_table(model: TableClassifier, encoder: Encoder) -> StoredTable:
    """The record of the settings of `model`, and of a fitted `encoder`."""
    params = model.get_params(deep=False)
    for name in ("text_model", "image_model"):
        if params[name] is not None:
            params[name] = fspath(params[name])
    stored_params = {name: to_json(params[name]) for name in StoredTableParams.model_fields}
    return StoredTable(
        params=StoredTableParams.model_validate(stored_params),
        encoder=_store_encoder(encoder),
        ids=encoder.id_column,
        pair_sketch=encoder.pair_sketch,
    )


def restore_table(record: StoredTable, estimator: Any) -> TableClassifier:
    """The model that `store_table` was given, around its fitted `estimator`."""
    model = TableClassifier(clone(estimator), **from_json(record.params.model_dump()))
    encoder = replace(
        _restore_encoder(record.encoder), id_column=record.ids, pair_sketch=record.pair_sketch
    )
    return model._set_fitted(estimator, encoder)


def _store_encoder(encoder: Encoder) -> StoredEncoder:
    return StoredEncoder(
        numeric=[column.name for column in encoder.numeric],
        fills=[column.fill for column in encoder.numeric],
        offsets=[column.offset for column in encoder.numeric],
        units=[column.scale for column in encoder.numeric],
        scaling=encoder.scaling,
        categories={column.name: column.categories for column in encoder.categorical},
        spellings={
            column.name: column.spellings for column in encoder.categorical if column.spellings
        },
        dates={
            column.name: StoredDates(offset=column.offset, unit=column.scale, order=column.order)
            for column in encoder.dates
        },
        vectors={
            column.name: StoredVectors(
                fills=column.fills, offsets=column.offsets, unit=column.scale
            )
            for column in encoder.vectors
        },
        phrases={
            column.name: StoredPhrases(fills=column.fills, unit=column.scale)
            for column in encoder.phrases
        },
        embedded={column.name: _store_embedded(column) for column in encoder.embedded},
        left_out=encoder.left_out,
        width=encoder.n_positional_columns,
        is_sparse=encoder.is_sparse,
        input_names=encoder.input_names,
        reference_rows=encoder.reference_rows,
    )


def _store_embedded(column: EmbeddedColumn) -> StoredEmbedded:
    return StoredEmbedded(
        kind=column.model.kind,
        model=column.model.name,
        digest=column.model.digest,
        revision=column.model.revision,
        folder=column.model.folder,
        reads_whole=column.model.reads_whole,
        prefix=column.model.prefix,
        fills=column.fills,
        unit=column.scale,
    )


def _restore_embedded(name: str, record: StoredEmbedded) -> EmbeddedColumn:
    model = PretrainedModel(
        kind=record.kind,
        name=record.model,
        digest=record.digest,
        revision=record.revision,
        folder=record.folder,
        reads_whole=record.reads_whole,
        prefix=record.prefix,
    )
    return EmbeddedColumn(name=name, model=model, fills=record.fills, scale=record.unit)


def _restore_encoder(record: StoredEncoder) -> Encoder:
    by_column = zip(record.numeric, record.fills, record.offsets, record.units, strict=True)
    return Encoder(
        numeric=[
            NumericColumn(name, fill=fill, offset=offset, scale=scale)
            for name, fill, offset, scale in by_column
        ],
        categorical=[
            CategoricalColumn(name, words, record.spellings.get(name))
            for name, words in record.categories.items()
        ],
        dates=[
            DateColumn(name=name, offset=dates.offset, scale=dates.unit, order=dates.order)
            for name, dates in record.dates.items()
        ],
        vectors=[
            VectorColumn(name=name, fills=lists.fills, offsets=lists.offsets, scale=lists.unit)
            for name, lists in record.vectors.items()
        ],
        phrases=[
            PhraseColumn(name=name, fills=phrases.fills, scale=phrases.unit)
            for name, phrases in record.phrases.items()
        ],
        embedded=[_restore_embedded(name, column) for name, column in record.embedded.items()],
        scaling=record.scaling,
        left_out=record.left_out,
        n_positional_columns=record.width,
        is_sparse=record.is_sparse,
        input_names=record.input_names,
        reference_rows=record.reference_rows,
    )
