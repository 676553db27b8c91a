"""Replay the loop of questions and answers, with known classes as the answerer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.asking.suggest import RANDOM_SHARE, suggest_pairs
from sdulearn.core.types import Matrix, Positions

Classes = NDArray[Any]

# A batch has this many questions, or this share of the answers so far if that is more. So the
# number of batches grows only with the logarithm of the answers.
_MIN_BATCH_SIZE = 20
_BATCH_SHARE = 0.15


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """Questions in the order in which they were asked, with their answers."""

    pairs: Positions
    """(n_answers, 2)."""
    is_similar: NDArray[np.bool_]
    is_chosen: NDArray[np.bool_]

    def first(self, count: int) -> dict[str, Any]:
        """The first `count` answers, as keywords of `fit` and of `suggest_pairs`."""
        pairs = self.pairs[:count]
        return {
            "similar": pairs[self.is_similar[:count]],
            "dissimilar": pairs[~self.is_similar[:count]],
            "chosen": pairs[self.is_chosen[:count]],
        }


def simulate_answers(
    X: Matrix,
    y: Classes,
    n_answers: int,
    *,
    n_classes: int | str,
    wrong: float = 0.0,
    random_share: float = RANDOM_SHARE,
    seed: int = 0,
) -> Transcript:
    """Ask in batches, and answer from `y`, with the chance `wrong` of a flipped answer."""
    answerer = np.random.default_rng([seed, 1])
    nothing = np.empty(0, bool)
    transcript = Transcript(pairs=np.empty((0, 2), np.int64), is_similar=nothing, is_chosen=nothing)
    for size in _batch_sizes(n_answers):
        questions = suggest_pairs(
            X,
            size,
            **transcript.first(n_answers),
            n_classes=n_classes,
            random_share=random_share,
            random_state=seed,
        )
        pairs = questions[["a", "b"]].to_numpy()
        is_similar = np.equal(*y[pairs].T) ^ (answerer.random(len(pairs)) < wrong)
        transcript = Transcript(
            pairs=np.concatenate([transcript.pairs, pairs]),
            is_similar=np.concatenate([transcript.is_similar, is_similar]),
            is_chosen=np.concatenate([transcript.is_chosen, questions["chosen"]]),
        )
    return transcript


def _batch_sizes(n_answers: int) -> Iterator[int]:
    n_asked = 0
    while n_asked < n_answers:
        size = min(max(_MIN_BATCH_SIZE, round(_BATCH_SHARE * n_asked)), n_answers - n_asked)
        n_asked += size
        yield size
