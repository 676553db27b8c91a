"""The description inside a model file.

Every field's name here is a name in users' files. To change one, raise `FORMAT` and add a
step to migrations.py. docs/files.md explains the format.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

FORMAT = 3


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


class StoredPhrases(_Record):
    """A column of wordy categories. Its features are their hashed n-grams / unit."""

    fills: list[float]
    unit: float


class StoredEmbedded(_Record):
    """A column of texts or pictures. Its features are the pretrained model's embedding / unit."""

    kind: Literal["text", "image"]
    model: str
    digest: str
    revision: str | None
    folder: str | None
    reads_whole: bool
    prefix: str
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
    spellings: dict[str, list[str]]
    dates: dict[str, StoredDates]
    vectors: dict[str, StoredVectors]
    phrases: dict[str, StoredPhrases]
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
