"""The pairs of a table that have not been asked."""

from collections.abc import Iterable

import numpy as np

from sdulearn.core.types import Positions

Pair = tuple[int, int]


class UnaskedPairs:
    """Hands out pairs of two different `rows`, each once, whichever row comes first."""

    def __init__(self, rows: Positions, asked: Positions) -> None:
        self.rows = rows
        self._asked = {frozenset(pair) for pair in asked.tolist() if pair[0] != pair[1]}

    def __len__(self) -> int:
        return len(self.rows) * (len(self.rows) - 1) // 2 - self.n_asked

    @property
    def n_asked(self) -> int:
        return len(self._asked)

    def take_first(self, candidates: Iterable[Pair]) -> Pair | None:
        """The first of `candidates` that is unasked, if any. It counts as asked from now on."""
        for first, second in candidates:
            pair = frozenset((first, second))
            if first != second and pair not in self._asked:
                self._asked.add(pair)
                return first, second
        return None

    def take_random(self, rng: np.random.Generator) -> Pair:
        """Any unasked pair, each as likely as the others. There must be one."""
        while True:
            first, second = self.rows[rng.integers(len(self.rows), size=2)].tolist()
            if pair := self.take_first([(first, second)]):
                return pair
