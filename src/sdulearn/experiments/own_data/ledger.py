"""Remember which rows are held out, so that held-out pairs stay held out as answers are added.

The ledger is no output of the pairs stage. DVC would delete it before each run, or with `persist`
would give up its run cache for every data set. A cached split stays valid, since a paired row never
changes sides.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from sdulearn.core.arrays import Positions
from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.records import Record
from sdulearn.experiments.files import project_root, write_json

Side = Literal["training", "held-out"]
Mask = NDArray[np.bool_]


class Ledger(Record):
    """The side of each row, by its id. Rows that have left the points stay in it."""

    paired: dict[str, Side] = {}
    """The rows that have been in a pair. Their sides are final."""
    unpaired: dict[str, Side] = {}
    """These keep their sides until their first pair, which would be lost if they differed."""

    def assign(
        self, ids: Sequence[str], pairs: Positions, *, links: Positions, proposed: Mask
    ) -> Mask:
        """Which rows are held out now, as (n_rows,).

        A row that is in a pair for the first time joins the nearest row whose side is final, if a
        chain of `links` leads to one. Those are the `pairs` that may be held out. Any other new row
        goes where `proposed` puts it.
        """
        is_held_out = proposed.copy()
        is_paired = _is_in_a_pair(pairs, len(ids))
        final_rows = []
        for row, name in enumerate(ids):
            if name in self.paired:
                is_held_out[row] = self.paired[name] == "held-out"
                final_rows.append(row)
            elif name in self.unpaired and not is_paired[row]:
                is_held_out[row] = self.unpaired[name] == "held-out"

        if final_rows:
            nearest = _nearest_of(final_rows, links, len(ids))
            is_linked = nearest >= 0
            is_held_out[is_linked] = is_held_out[nearest[is_linked]]
        elif self.paired:
            warn_data(
                "The points have none of the ids of the earlier pairs, so other pairs are held out "
                "now, and the figures do not compare with earlier ones."
            )
        return is_held_out

    def updated(self, ids: Sequence[str], pairs: Positions, is_held_out: Mask) -> "Ledger":
        """This ledger, with the sides that `assign` gave."""
        paired = dict(self.paired)
        unpaired = dict(self.unpaired)
        is_paired = _is_in_a_pair(pairs, len(ids))
        for row, name in enumerate(ids):
            side: Side = "held-out" if is_held_out[row] else "training"
            if is_paired[row]:
                paired[name] = side
                unpaired.pop(name, None)
            elif name not in paired:
                unpaired[name] = side
        return Ledger(paired=paired, unpaired=unpaired)


def read_ledger(file: Path) -> Ledger:
    """The project's own, even in a temporary experiment. It is empty before the first run."""
    path = project_root() / file
    if not path.exists():
        return Ledger()
    try:
        return Ledger.model_validate_json(path.read_bytes())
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
