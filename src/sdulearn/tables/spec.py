"""All that a user may say about their tables, under the names of every front end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from sdulearn.tables.embedding.models import Kind, ModelName
from sdulearn.tables.io.raw_table import ReadOptions


@dataclass(frozen=True, kw_only=True)
class TableSpec(ReadOptions):
    """How to read a table, encode its columns, and match pairs to its rows.

    The fields are the options of the commands and the keys of a data set in params.yaml. Those
    that this class adds to `ReadOptions` are also arguments of `TableClassifier`, which documents
    them.
    """

    id_column: str | None = None

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    image: Sequence[str] = ()
    text_model: ModelName | None = None
    image_model: ModelName | None = None
    scaling: str = "auto"
    date_order: str | None = None

    first_row: int | None = None
    pair_columns: Sequence[str] = ()
    answers: Sequence[object] = ()
    pairs_are: str | None = None
    skip_unknown_ids: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From those of `settings` that are fields. The others are ignored."""
        return cls(**{one.name: settings[one.name] for one in fields(cls) if one.name in settings})

    @property
    def model_params(self) -> dict[str, Any]:
        """The arguments of a `TableClassifier` that treats a table in this way."""
        for_files = {one.name for one in fields(ReadOptions)}
        return {name: value for name, value in vars(self).items() if name not in for_files}

    def pretrained_model(self, kind: Kind) -> ModelName | None:
        """The model that was named for texts, or for pictures."""
        return self.text_model if kind == "text" else self.image_model
