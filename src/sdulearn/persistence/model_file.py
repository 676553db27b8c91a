"""Save and load a fitted model. Loading runs no code that the caller has not said to trust."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sklearn.utils.validation import check_is_fitted

from sdulearn.core.errors import InputError, StoredRowsWarning, warn_data
from sdulearn.models.base import BasePairClassifier
from sdulearn.persistence.container import (
    Contents,
    read_container,
    starts_like_a_model,
    write_container,
)
from sdulearn.persistence.estimators import SKOPS_ARRAYS, restore_estimator, store_estimator
from sdulearn.persistence.migrations import migrate
from sdulearn.persistence.objects import untrusted_types_in
from sdulearn.persistence.schema import FORMAT, StoredModel, StoredTable
from sdulearn.persistence.tables import restore_table, store_table
from sdulearn.tables.classifier import TableClassifier
from sdulearn.tables.encoder import TableEncoder


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model to `path`, whole or not at all.

    `model` is one of sdulearn's estimators, a scikit-learn classifier of your own whose class can
    be imported, or a `TableClassifier` around either. Yours may hold torch networks.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> import sdulearn
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> model = sdulearn.SDUClassifier(random_state=0)
    >>> model = model.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> sdulearn.save(model, "model.sdu")
    >>> sdulearn.load("model.sdu").predict([[-2, 0], [2, 0]])
    array([0, 1])
    """
    estimator = model
    table = None
    if isinstance(model, TableClassifier):
        check_is_fitted(model)
        estimator = model.estimator_
        table = store_table(model, model._encoder)
    record, arrays = store_estimator(estimator)
    if isinstance(estimator, BasePairClassifier) and estimator._keeps_rows:
        warn_data(
            f"This {type(estimator).__name__} keeps training rows, so the file gives them away. "
            "Guard it as you guard them, or take the default method.",
            StoredRowsWarning,
        )
    stored = StoredModel(table=table, **record.model_dump(exclude_unset=True))
    write_container(Path(path), Contents(FORMAT, stored.model_dump(exclude_unset=True), arrays))


def load(path: str | PathLike[str], *, trusted: Collection[str] = ()) -> Any:
    """Read a model that `save` wrote. It runs on whatever device this machine has.

    `trusted` lists the import paths of types that loading may import and run. It matters only for
    your own classes, and for SemiBoost on a base estimator that is not known to be safe. The error
    names the types.
    """
    try:
        contents = _read(path)
        stored = StoredModel.model_validate(contents.description)
        estimator = restore_estimator(stored, contents.arrays, trusted)
        return estimator if stored.table is None else restore_table(stored.table, estimator)
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        raise _unknown_model(path, f"{field}: {first['msg']}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise _unknown_model(path, str(error)) from error


def untrusted_types(path: str | PathLike[str]) -> list[str]:
    """What `load` needs as `trusted` for this file, sorted. None of the types is imported."""
    arrays = _read(path).arrays
    types: set[str] = set()
    for name in SKOPS_ARRAYS:
        if name in arrays:
            types.update(untrusted_types_in(arrays[name]))
    return sorted(types)


def check_is_model(path: Path) -> None:
    """Refuse to replace a file that is no model."""
    if path.is_file() and path.stat().st_size and not starts_like_a_model(path):
        raise InputError(f"{path} exists, and is no model. Choose another name, or remove it.")


def save_encoder(encoder: TableEncoder, path: Path) -> None:
    """Write the part of a model file that is known before any estimator is fitted."""
    settings = TableClassifier(**encoder.spec.model_params)
    table = store_table(settings, encoder.encoder_).model_dump(exclude_unset=True)
    write_container(path, Contents(FORMAT, {"table": table}, {}))


def load_around(estimator: Any, path: Path) -> TableClassifier:
    """The encoder that `save_encoder` wrote, before an `estimator` fitted on its features."""
    return restore_table(StoredTable.model_validate(_read(path).description["table"]), estimator)


def _read(path: str | PathLike[str]) -> Contents:
    return migrate(read_container(Path(path), FORMAT), FORMAT)


def _unknown_model(path: str | PathLike[str], detail: str) -> InputError:
    return InputError(
        f"{path} holds a model that this sdulearn does not know ({detail}). Upgrade sdulearn."
    )
