"""A column of many wordy categories, such as job titles, encoded by their character n-grams.

One feature for each category would make "Police Officer I" as unlike "Police Officer II" as any
other, and would learn nothing about the rare ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_extraction.text import HashingVectorizer

from sdulearn.tables.features import CellCounts, categories_in
from sdulearn.tables.io.raw_table import RawTable

# Hashing needs no vocabulary, so the model file holds none of the cells' words.
_N_FEATURES = 256
_NGRAM_LENGTHS = (3, 4)
# Most n-grams only tell one rare category from another, so it takes more variance to be heard.
_WEIGHT = 3.0


@dataclass(frozen=True, kw_only=True)
class PhraseColumn:
    """Becomes hashed n-grams / scale. The n-grams of a cell have the length 1."""

    name: str
    fills: list[float]
    """The mean, which stands in for an empty cell."""
    scale: float = 1.0

    @classmethod
    def fit(cls, table: RawTable, name: str, variance: float | None) -> Self:
        """Scaled to have the say of a text with the total `variance`, if that is given."""
        vectors, is_filled = _hashed(table, name, _N_FEATURES)
        vectors = vectors[is_filled]
        column = cls(name=name, fills=vectors.mean(axis=0).tolist())
        if variance is None or not np.ptp(vectors, axis=0).any():
            return column
        scale = np.sqrt(vectors.var(axis=0).sum() / (_WEIGHT * variance))
        return replace(column, scale=float(scale))

    @property
    def n_features(self) -> int:
        return len(self.fills)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_{position}" for position in range(self.n_features)]

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the features of `table`'s `column` into `out`, of shape (n_rows, n_features)."""
        vectors, is_filled = _hashed(table, column, self.n_features)
        out[:] = np.where(is_filled[:, None], vectors, self.fills) / self.scale
        counts.add(column, missing=int((~is_filled).sum()))


def _hashed(
    table: RawTable, column: str, n_features: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each cell's (n_features,) n-grams, and whether it is filled."""
    codes, phrases = pd.factorize(np.array(categories_in(table, column), object))
    hasher = HashingVectorizer(
        analyzer="char_wb", ngram_range=_NGRAM_LENGTHS, n_features=n_features
    )
    return hasher.transform(phrases).toarray()[codes], (phrases != "")[codes]
