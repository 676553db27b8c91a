import math
from itertools import permutations

import numpy as np
import pytest

from sdulearn import InputError
from sdulearn.asking.refits import Checkpoint, Progress, advise, share_moved

UNKNOWN = {"accuracy": math.nan, "interval": (math.nan, math.nan), "shares": [0.6, 0.4]}


@pytest.mark.parametrize(("n_before", "n_after"), [(3, 3), (2, 4), (4, 2)])
def test_the_share_moved_is_that_of_the_best_renaming(n_before, n_after):
    rng = np.random.default_rng(0)
    before = rng.integers(n_before, size=60)
    after = rng.integers(n_after, size=60)
    by_brute_force = min(
        np.mean(np.array(names)[after] != before) for names in permutations(range(4))
    )
    assert share_moved(before, after) == pytest.approx(by_brute_force)


def test_groups_that_changed_and_changed_back_have_not_settled(tmp_path):
    groups = np.repeat([0, 1], 50)
    other = np.repeat([0, 1], [70, 30])
    progress = Progress(tmp_path / "progress.csv", 0)
    for n_answers, found in zip(range(10, 70, 10), [groups, other, *[groups] * 4], strict=True):
        progress.record(n_answers, found, **UNKNOWN)
    moved = [checkpoint.moved for checkpoint in progress.checkpoints]
    np.testing.assert_allclose(moved, [np.nan] * 3 + [0.2, 0.2, 0])

    resumed = Progress(tmp_path / "progress.csv", 55)
    assert [checkpoint.answers for checkpoint in resumed.checkpoints] == [10, 20, 30, 40, 50]
    resumed.record(55, groups, **UNKNOWN)
    assert resumed.checkpoints[-1].moved == 0.2


def test_another_file_of_that_name_is_not_replaced(tmp_path):
    (tmp_path / "progress.csv").write_text("week,done\n1,20\n")
    with pytest.raises(InputError, match="Move it away"):
        Progress(tmp_path / "progress.csv", 0)


@pytest.mark.parametrize(
    ("moved", "low", "high", "words"),
    [
        (math.nan, 0.9, 0.99, "too early"),
        (0.2, 0.9, 0.99, "will probably help"),
        (0.05, math.nan, math.nan, "will probably help"),
        (0.01, math.nan, math.nan, "get an estimate"),
        (0.01, 0.8, 0.99, "narrow the estimate"),
        (0.01, 0.93, 0.99, "You can finish."),
        (0.05, 0.75, 0.83, "You can finish."),
        (0.3, 0.5, 0.62, "little better"),
    ],
)
def test_the_advice(moved, low, high, words):
    figures = {"accuracy": (low + high) / 2, "low": low, "high": high, "constant": 0.6}
    assert words in advise(Checkpoint(answers=200, groups=2, recent=40, moved=moved, **figures))
