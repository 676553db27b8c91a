"""The pipeline hands on every vote, and trains on chosen pairs but never tests on them."""

from collections import Counter
from itertools import chain

import numpy as np
import pandas as pd
import pytest

from sdulearn.core.errors import InputError, settings_worded
from sdulearn.experiments.draws import Draw, read_pairs, write_pairs
from sdulearn.experiments.files import DatasetFiles
from sdulearn.experiments.own_data.splitting import split_own_data
from sdulearn.experiments.params import as_key, load_params

ENTRY = {"points": "points.csv", "pairs": "pairs.csv", "scaling": "none", "prior": 0.7}
RANDOM = [(row, row + 101) for row in range(100)]
AMONG_NEW_ROWS = [(row, row + 1) for row in range(210, 290, 2)]


def numbers_of(X, pairs):
    """The pairs by their rows' numbers, which are their first feature."""
    return list(map(tuple, X[pairs, 0].astype(int).tolist()))


class Recorder:
    def fit(self, X, y, *, unlabeled, **sets):
        return {name: numbers_of(X, pairs) for name, pairs in sets.items()}


@pytest.fixture(autouse=True)
def _own_pairs(project):
    project.set({"run.datasets": ["mine"], "datasets.mine": ENTRY})
    rows = np.arange(400)
    points = pd.DataFrame({"id": rows, "x": rows + 0.25, "y": np.sin(rows)})
    points.to_csv("points.csv", index=False)


def is_alike(pair):
    return (pair[0] % 4 > 0) == (pair[1] % 4 > 0)


def lines(pairs, *, chosen=False, is_right=True):
    return [(*pair, is_alike(pair) == is_right, chosen) for pair in pairs]


def split(answers):
    """What a train stage's fit is given, and the held-out pairs."""
    pd.DataFrame(answers, columns=["a", "b", "same", "chosen"]).to_csv("pairs.csv", index=False)
    params = load_params()
    made = split_own_data("mine", params.datasets["mine"], params)
    write_pairs(DatasetFiles("mine"), 0, made.draws[0])
    given = Draw(read_pairs(DatasetFiles("mine"), 0)).fit(Recorder(), made.rows)
    tested = np.concatenate([made.truth["similar"], made.truth["dissimilar"]])
    return given, set(numbers_of(made.truth["X_test"], tested))


def test_chosen_pairs_train_and_are_never_held_out():
    _, first_held_out = split(lines(RANDOM))
    touching = [(row, row + 300) for row in range(100)]
    given, held_out = split(lines(RANDOM) + lines(AMONG_NEW_ROWS + touching, chosen=True))
    assert held_out == first_held_out < set(RANDOM)
    held_out_rows = set(chain(*held_out))
    allowed = [pair for pair in AMONG_NEW_ROWS + touching if held_out_rows.isdisjoint(pair)]
    assert set(AMONG_NEW_ROWS) < set(given["chosen"]) == set(allowed)


def test_every_vote_trains_and_the_majority_tests():
    with pytest.warns(UserWarning, match="Among the pairs"):
        given, held_out = split(3 * lines(RANDOM) + lines(RANDOM, is_right=False))
    n_yes, n_no = Counter(given["similar"]), Counter(given["dissimilar"])
    assert len(held_out) == pytest.approx(20, abs=3)
    for pair in set(RANDOM) - held_out:
        assert (n_yes[pair], n_no[pair]) == ((3, 1) if is_alike(pair) else (1, 3))


def test_chosen_pairs_alone_are_refused():
    with pytest.raises(InputError, match="Answer 100 random pairs"):
        split(lines(RANDOM, chosen=True))


@settings_worded(as_key)
def test_errors_name_keys_and_the_keys_cure_them(project):
    words = [(*pair, "twin" if is_alike(pair) else "other", False) for pair in [*RANDOM, (1, 999)]]
    with pytest.raises(InputError, match=r'`answers: \["YES", "NO"\]`'):
        split(words)
    project.set({"datasets.mine.answers": ["twin", "other"]})
    with pytest.raises(InputError, match="`skip_unknown_ids: true`"):
        split(words)
    project.set({"datasets.mine.skip_unknown_ids": True})
    with pytest.warns(UserWarning, match="1 pair.* unknown row"):
        split(words)
