"""Remember which rows are held out, so that held-out pairs stay held out as answers are added.

The ledger is no output of the pairs stage. DVC would delete it before each run, or with `persist`
would give up its run cache for every data set. A cached split stays valid, since a paired row never
changes sides.
"""

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ValidationError
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.records import Record
from sdulearn.core.types import Mask, Positions
from sdulearn.experiments.files import project_root, write_json

Side = Literal["training", "held-out"]


class Ledger(Record):
    """The side of each row, by a hash of its id. Rows that have left the points stay in it."""

    salt: str | None = None
    """None in a file of version 0.2, which holds the ids themselves."""
    paired: dict[str, Side] = {}
    """The rows that have been in a pair. Their sides are final."""
    unpaired: dict[str, Side] = {}
    """These keep their sides until their first pair, which would be lost if they differed."""

    def assign(
        self,
        ids: Sequence[str],
        pairs: Positions,
        *,
        links: Positions,
        proposed: Mask,
        originals: Positions,
    ) -> Mask:
        """Which rows are held out now, as (n_rows,).

        A row that is in a pair for the first time joins the nearest row whose side is final, if a
        chain of `links` leads to one. Those are the `pairs` that may be held out. Any other new row
        goes where `proposed` puts it. The pairs are of `originals`, each of which takes over the
        final side of its copies.
        """
        is_held_out = proposed.copy()
        is_paired = _is_in_a_pair(pairs, len(ids))
        final_rows: list[int] = []
        keys = self._keys(ids)
        for row, key in enumerate(keys):
            if key in self.unpaired and not is_paired[row]:
                is_held_out[row] = self.unpaired[key] == "held-out"
        for side in ("held-out", "training"):  # An item that has trained can never test.
            rows = originals[[self.paired.get(key) == side for key in keys]]
            is_held_out[rows] = side == "held-out"
            final_rows += rows.tolist()

        if final_rows:
            nearest = _nearest_of(sorted(set(final_rows)), links, len(ids))
            is_linked = nearest >= 0
            is_held_out[is_linked] = is_held_out[nearest[is_linked]]
        elif self.paired:
            warn_data(
                "The points have none of the ids of the earlier pairs, so other pairs are held out "
                "now, and the figures do not compare with earlier ones."
            )
        return is_held_out[originals]

    def updated(
        self, ids: Sequence[str], pairs: Positions, is_held_out: Mask, originals: Positions
    ) -> "Ledger":
        """This ledger, with the sides that `assign` gave."""
        paired = dict(self.paired)
        unpaired = dict(self.unpaired)
        is_paired = _is_in_a_pair(pairs, len(ids))[originals]
        for row, name in enumerate(self._keys(ids)):
            side: Side = "held-out" if is_held_out[row] else "training"
            if is_paired[row]:
                paired[name] = side
                unpaired.pop(name, None)
            elif name not in paired:
                unpaired[name] = side
        return Ledger(salt=self.salt, paired=paired, unpaired=unpaired)

    def hashed(self) -> "Ledger":
        """With hashes in place of any ids, which would be committed along with the file."""
        if self.salt is not None:
            return self
        salted = Ledger(salt=secrets.token_hex(16))
        paired, unpaired = (
            dict(zip(salted._keys(list(sides)), sides.values(), strict=True))
            for sides in (self.paired, self.unpaired)
        )
        return Ledger(salt=salted.salt, paired=paired, unpaired=unpaired)

    def _keys(self, ids: Sequence[str]) -> list[str]:
        salted = (f"{self.salt} {name}".encode(errors="surrogatepass") for name in ids)
        return [hashlib.blake2b(text, digest_size=10).hexdigest() for text in salted]


def read_ledger(file: Path) -> Ledger:
    """The project's own, even in a temporary experiment. It is empty before the first run."""
    path = project_root() / file
    if not path.exists():
        return Ledger().hashed()
    try:
        return Ledger.model_validate_json(path.read_bytes()).hashed()
    except ValidationError as error:
        raise InputError(
            f"{file} is damaged ({error.errors()[0]['msg']}). Restore it from Git, or delete it to "
            "split the pairs anew."
        ) from None


def write_ledger(file: Path, ledger: Ledger) -> None:
    """A temporary experiment gets it too, or `dvc exp apply` would bring an older one back."""
    for folder in {project_root(), Path.cwd()}:
        write_json(folder / file, ledger)


def _is_in_a_pair(pairs: Positions, n_rows: int) -> Mask:
    return np.bincount(pairs.ravel(), minlength=n_rows) > 0


def _nearest_of(sources: list[int], pairs: Positions, n_rows: int) -> Positions:
    """For each row, the source that the fewest pairs lead to. It is negative if none does."""
    edges = pairs.astype(np.int32).T  # SciPy's graph routines take no wider indices.
    graph = sparse.coo_array((np.ones(len(pairs)), edges), shape=(n_rows, n_rows))
    _, _, nearest = dijkstra(
        graph,
        directed=False,
        indices=sources,
        unweighted=True,
        min_only=True,
        return_predecessors=True,
    )
    return nearest
