"""The description inside a model file, and the migrations from older formats.

Every field's name here is a name in users' files. To change one, raise `FORMAT` and add a
migration. docs/model-file.md explains the format.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from sdulearn.persistence.container import Arrays, Contents

FORMAT = 2

Migration = Callable[[dict[str, Any], Arrays], tuple[dict[str, Any], Arrays]]
"""From the description and the arrays of one format to those of the next.

It sees plain JSON and arrays, and none of our classes, so it never has to change again.
"""


class _Record(BaseModel):
    # A field that we do not know was written by a newer sdulearn, and must not be dropped silently.
    model_config = ConfigDict(extra="forbid", frozen=True)


class StoredDates(_Record):
    """A column of dates. Its time is (days since 1970 − offset) / unit."""

    offset: float
    unit: float
    order: str | None


class StoredVectors(_Record):
    """A column of lists. Its features are (list − offsets) / unit."""

    fills: list[float]
    offsets: list[float]
    unit: float


class StoredEmbedded(_Record):
    """A column of texts or pictures. Its features are the pretrained model's embedding / unit."""

    kind: Literal["text", "image"]
    model: str
    digest: str
    revision: str | None
    folder: str | None
    fills: list[float]
    unit: float


class StoredEncoder(_Record):
    """How a table's columns become features. The first four lists have an entry a column."""

    numeric: list[str]
    fills: list[float]
    offsets: list[float]
    units: list[float]
    scaling: str
    categories: dict[str, list[str]]
    dates: dict[str, StoredDates]
    vectors: dict[str, StoredVectors]
    embedded: dict[str, StoredEmbedded]
    left_out: dict[str, str]
    width: int | None
    is_sparse: bool
    input_names: list[str] | None
    reference_rows: list[list[float]]


class StoredTableParams(_Record):
    """The arguments of `TableClassifier`, but for its estimator. The lists are tagged JSON."""

    scaling: str
    ignore: JsonValue
    categorical: JsonValue
    keep: JsonValue
    text: JsonValue
    image: JsonValue
    text_model: str | None
    image_model: str | None
    date_order: str | None
    id_column: JsonValue
    first_row: int | None
    pair_columns: JsonValue
    answers: JsonValue
    pairs_are: str | None
    skip_unknown_ids: bool
    norm: str | None


class StoredTable(_Record):
    """What a `TableClassifier` adds to the estimator inside it."""

    params: StoredTableParams
    encoder: StoredEncoder
    ids: str | None
    pair_sketch: list[int]


class StoredEstimator(_Record):
    """An estimator, apart from its arrays. A field that does not apply to it is not written."""

    estimator: str
    """The stored name of its class."""
    params: dict[str, JsonValue] = {}
    """Its arguments under their public names, as tagged JSON."""
    fitted: dict[str, JsonValue] = {}
    """Its fitted attributes under their public names, as tagged JSON."""
    expansion: str | None = None
    """The stored name of the kind of its fitted function."""
    numbers: dict[str, int | float] = {}
    """The parts of that function that are not arrays."""


class StoredModel(StoredEstimator):
    """The whole description."""

    table: StoredTable | None


def _from_1_to_2(description: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 2 adds to the estimator and to the table."""
    return _with_table_of_2(_with_estimates_of_2(_with_settings_of_2(description))), arrays


def _with_settings_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """New parameters get the values that describe a model which was fitted without them."""
    new_params: dict[str, dict[str, Any]] = {
        "PairClassifier": {"local": "auto", "n_classes": 2},
        "ConstantReference": {"n_classes": 2},
        "SupervisedReference": {"n_classes": 2},
        "QSGClassifier": {"margin_share": 1.0},
        "SDUClassifier": {"epsilon": 0.0, "norm": "l2"},
    }
    if description["estimator"] not in new_params:
        return description
    return description | {"params": description["params"] | new_params[description["estimator"]]}


def _with_estimates_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """Our estimators gain their data's extent, and PairClassifier more estimates, all unknown."""
    if description["estimator"] == "UserEstimator":
        return description
    unknown: dict[str, Any] = {"feature_ranges_": None, "typical_distance_": None}
    if description["estimator"] == "PairClassifier":
        two_nans = [math.nan, math.nan]
        unknown["withheld_reason_"] = None
        unknown["recall_"] = {"$array": two_nans, "dtype": "<f8"}
        unknown["precision_"] = {"$array": two_nans, "dtype": "<f8"}
        unknown["noise_rates_"] = {"$tuple": two_nans}
        unknown |= dict.fromkeys(["pair_precision_", "pair_recall_", "label_accuracy_"], math.nan)
        prior = description["fitted"]["prior_"]
        unknown["n_classes_"] = 2
        unknown["class_shares_"] = {"$array": [1 - prior, prior], "dtype": "<f8"}
        unknown["uses_graph_"] = False
        unknown["named_classes_"] = None
        unknown["n_cells_"] = 1
    with_norms = (
        "SDUClassifier",
        "QSGClassifier",
        "KernelSGDClassifier",
        "AdversarialSDUClassifier",
    )
    if description["estimator"] in with_norms:
        unknown["function_norm_"] = math.nan
    return description | {"fitted": description["fitted"] | unknown}


def _with_table_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """A table gains more types of column, more arguments, and a sketch of its pairs."""
    table = description["table"]
    if table is None:
        return description
    new_params: dict[str, Any] = {
        "text": {"$tuple": []},
        "image": {"$tuple": []},
        "text_model": None,
        "image_model": None,
        "date_order": None,
        "id_column": None,
        "first_row": None,
        "pair_columns": {"$tuple": []},
        "answers": {"$tuple": []},
        "pairs_are": None,
        "skip_unknown_ids": False,
        "norm": None,
    }
    new_encoding: dict[str, Any] = {
        "dates": {},
        "vectors": {},
        "embedded": {},
        "input_names": None,
        "reference_rows": [],
    }
    table = table | {
        "params": table["params"] | new_params,
        "encoder": table["encoder"] | new_encoding,
        "pair_sketch": [],
    }
    return description | {"table": table}


MIGRATIONS: dict[int, Migration] = {1: _from_1_to_2}
"""The step from each format to the next."""


def migrate(contents: Contents, newest_format: int) -> Contents:
    """`contents` in `newest_format`. The file that they came from is not touched."""
    description = contents.description
    arrays = contents.arrays
    for older_format in range(contents.format, newest_format):
        description, arrays = MIGRATIONS[older_format](description, arrays)
    return Contents(newest_format, description, arrays)
