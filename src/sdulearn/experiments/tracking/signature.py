"""Describe a model file for MLflow: the columns that it takes, and those that it answers with."""

from collections.abc import Sequence
from pathlib import Path

from sdulearn.experiments.tracking.runs import ColumnRecord, ModelRecord
from sdulearn.models.pair.boosting_classifier import TreeClassifier
from sdulearn.persistence.model_file import load, untrusted_types
from sdulearn.tables.classifier import as_table_model, encoder_of

_EMBEDDING_LIBRARIES = (
    "httpx2",
    "huggingface-hub",
    "pillow",
    "platformdirs",
    "sentence-transformers",
    "transformers",
)


def describe_model(name: str, file: Path, own_code: Sequence[Path] = ()) -> ModelRecord:
    model = as_table_model(load(file, trusted=untrusted_types(file)))
    columns = encoder_of(model)
    if columns.n_positional_columns is not None:
        inputs = [ColumnRecord(type="double") for _ in range(columns.n_positional_columns)]
    else:
        inputs = [ColumnRecord(type="double", name=one.name) for one in columns.numeric]
        inputs += [ColumnRecord(type="string", name=one.name) for one in columns.categorical]
        inputs += [ColumnRecord(type="string", name=one.name) for one in columns.dates]
        inputs += [ColumnRecord(type="array", name=one.name) for one in columns.vectors]
        inputs += [ColumnRecord(type="string", name=one.name) for one in columns.phrases]
        inputs += [ColumnRecord(type="string", name=name) for name in columns.texts]
        inputs += [ColumnRecord(type="string", name=name) for name in columns.pictures]
    requirements = ["lightgbm"] if isinstance(model.estimator_, TreeClassifier) else []
    if columns.embedded:
        requirements += _EMBEDDING_LIBRARIES
    has_whole_classes = model.classes_.dtype.kind in "iu"
    outputs = [
        ColumnRecord(type="long" if has_whole_classes else "string", name="prediction"),
        ColumnRecord(type="double", name="score"),
        ColumnRecord(type="double", name="certified_radius"),
        ColumnRecord(type="double", name="probability"),
    ]
    if columns.categorical:
        outputs.append(ColumnRecord(type="string", name="unseen"))
    return ModelRecord(
        name=name,
        file=file.as_posix(),
        inputs=inputs,
        outputs=outputs,
        own_code=[path.as_posix() for path in own_code],
        requirements=requirements,
    )
