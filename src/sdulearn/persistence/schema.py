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
    """Of the pretrained model's files, at its `revision` on the hub or in its `folder`."""
    revision: str | None
    folder: str | None
    reads_whole: bool
    """False where an older format cut long texts and cropped pictures."""
    prefix: str
    fills: list[float]
    """The mean embedding, which stands for an empty cell."""
    unit: float


class StoredEncoder(_Record):
    """How a table's columns become features.

    The features are those of the numbers, categories, dates, vectors, phrases and embedded columns,
    in that order. The first four lists have an entry for each numeric column: a missing cell
    becomes its fill, and the feature is (number − offset) / unit.
    """

    numeric: list[str]
    fills: list[float]
    offsets: list[float]
    units: list[float]
    scaling: str
    categories: dict[str, list[str]]
    spellings: dict[str, list[str]]
    """How the table wrote each of `categories`."""
    dates: dict[str, StoredDates]
    vectors: dict[str, StoredVectors]
    phrases: dict[str, StoredPhrases]
    embedded: dict[str, StoredEmbedded]
    left_out: dict[str, str]
    """For each column that was judged to be of no use, the reason."""
    width: int | None
    """The number of columns of a table with no header, which go by position."""
    is_sparse: bool
    """Whether it was a LIBSVM file, whose columns are named by their indices."""
    input_names: list[str] | None
    """All the table's columns, in order. None without a header, and from format 1."""
    reference_rows: list[list[float]]
    """The features of the made-up rows that explanations start from. Empty from format 1."""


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
    """The name of the fit's column of ids."""
    pair_sketch: list[int]
    """Hashes of up to 1,000 training pairs, by which `evaluate` notices them."""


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
