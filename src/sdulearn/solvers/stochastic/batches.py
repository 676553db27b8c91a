"""Mini-batches of a pointwise risk."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sdulearn.estimation.risks import Risk, Term

# The paper makes one pass, which on small data would leave a batch too small to steer by.
_MIN_BATCH_ROWS = 256
# The learning curve costs one prediction on this many rows, which is under a tenth of 100 steps on
# the smallest batches. On half as many, the sample's own noise bends the curve.
_MAX_FIXED_ROWS = 1024


def draw_batches(
    risk: Risk, n_steps: int, n_passes: float, rng: np.random.Generator
) -> Iterator[Risk]:
    """Yield `n_steps` unbiased samples of the risk, in about `n_passes` shuffled passes.

    The sampling is stratified: the risk's terms fill a batch in proportion to their sizes.
    """
    n_rows = sum(len(term.rows) for term in risk.values())
    batch_rows = max(n_passes * n_rows / n_steps, _MIN_BATCH_ROWS)
    batch_share = min(1.0, batch_rows / n_rows)
    schedules = {
        name: _schedule(len(term.rows), batch_share, n_steps, rng) for name, term in risk.items()
    }
    for step in range(n_steps):
        batch = {}
        for name, term in risk.items():
            drawn = schedules[name][step]
            batch[name] = Term(term.rows[drawn], term.weights[drawn])
        yield batch


def fixed_sample(risk: Risk) -> Risk:
    """A stratified sample of the risk, of evenly spaced rows. A small risk is taken whole."""
    n_rows = sum(len(term.rows) for term in risk.values())
    share = min(1.0, _MAX_FIXED_ROWS / n_rows)
    sample = {}
    for name, term in risk.items():
        size = math.ceil(share * len(term.rows))
        taken = np.arange(size) * len(term.rows) // size
        sample[name] = Term(term.rows[taken], term.weights[taken])
    return sample


def _schedule(
    n_rows: int, batch_share: float, n_steps: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Which of a term's rows each step takes, as (n_steps, batch_size)."""
    batch_size = math.ceil(batch_share * n_rows)
    n_draws = batch_size * n_steps
    passes = [rng.permutation(n_rows) for _ in range(math.ceil(n_draws / n_rows))]
    return np.concatenate(passes)[:n_draws].reshape(n_steps, batch_size)
