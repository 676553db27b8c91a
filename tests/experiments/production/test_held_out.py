"""Held-out pairs stay held out as a user's files grow."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sdulearn.core.errors import DataWarning, InputError
from sdulearn.experiments.own_data.splitting import split_own_data
from sdulearn.experiments.params import load_params

N_ROWS = 600
LEDGER = Path("held-out/mine.seed-0.one-in-5.json")


@pytest.fixture(autouse=True)
def own_pairs(project):
    entry = {"points": "points.csv", "pairs": "pairs.csv", "scaling": "none", "prior": 0.7}
    project.set({"run.datasets": ["mine"], "datasets.mine": entry})


def split(rows, pairs, prefix="row"):
    """The training and the held-out pairs, by the rows' numbers, which are their first feature."""
    rows = np.asarray(rows)
    points = {"id": [f"{prefix}-{row}" for row in rows], "x": rows + 0.25, "y": np.sin(rows)}
    pd.DataFrame(points).to_csv("points.csv", index=False)
    answers = [
        (f"{prefix}-{a}", f"{prefix}-{b}", int((a % 4 > 0) == (b % 4 > 0))) for a, b in pairs
    ]
    pd.DataFrame(answers, columns=["a", "b", "same"]).to_csv("pairs.csv", index=False)

    params = load_params()
    made = split_own_data("mine", params.datasets["mine"], params)
    training = made.rows[made.draws[0].pairs, 0]
    tested = np.concatenate([made.truth["similar"], made.truth["dissimilar"]])
    held_out = made.truth["X_test"][tested, 0]
    return [set(map(frozenset, side.astype(int).tolist())) for side in (training, held_out)]


def disjoint_pairs(rows, seed=0):
    return np.random.default_rng(seed).permutation(rows).reshape(-1, 2)


@pytest.mark.parametrize("n_first", [60, 500], ids=["few shared rows", "one linked group"])
def test_pairs_keep_their_sides_as_the_files_grow_and_are_shuffled(n_first):
    rng = np.random.default_rng(0)
    pairs = []
    training, held_out = set(), set()
    for n_rows, n_new in ((300, n_first), (300, 60), (N_ROWS, 200)):
        candidates = {tuple(sorted(rng.choice(n_rows, 2, replace=False))) for _ in range(n_new)}
        pairs += sorted(candidates - set(pairs))
        now_training, now_held_out = split(rng.permutation(n_rows), rng.permutation(pairs))
        assert training < now_training
        assert held_out <= now_held_out
        training, held_out = now_training, now_held_out
        assert not frozenset.union(*training) & frozenset.union(*held_out)


def test_new_pairs_of_unpaired_rows_are_all_used_and_a_fifth_is_held_out():
    pairs = disjoint_pairs(range(N_ROWS))
    split(range(N_ROWS), pairs[:50])
    training, held_out = split(range(N_ROWS), pairs)
    assert len(training) + len(held_out) == len(pairs)
    assert len(held_out) == pytest.approx(len(pairs) / 5, abs=10)


def test_a_new_row_follows_its_partner():
    pairs = disjoint_pairs(range(200))
    training, held_out = split(range(200), pairs)
    later = [(row, row + 200) for row in range(200)]
    now_training, now_held_out = split(range(400)[::-1], [*pairs, *later])
    assert held_out < now_held_out
    assert len(now_training) == 3 * len(training)
    assert len(now_held_out) == 3 * len(held_out)


def test_rows_that_leave_and_return_keep_their_sides():
    pairs = disjoint_pairs(range(200))
    first = split(range(200), pairs)
    split(pairs[40:].ravel(), pairs[40:])
    assert split(range(200)[::-1], pairs) == first


def test_the_same_files_give_the_same_arrays_with_and_without_a_ledger():
    split(range(300), disjoint_pairs(range(200)))
    params = load_params()
    again = split_own_data("mine", params.datasets["mine"], params)
    LEDGER.unlink()
    anew = split_own_data("mine", params.datasets["mine"], params)
    np.testing.assert_array_equal(again.rows, anew.rows)
    np.testing.assert_array_equal(again.truth["X_test"], anew.truth["X_test"])


def test_another_seed_holds_out_other_pairs_and_forgets_nothing(project):
    pairs = disjoint_pairs(range(200))
    first = split(range(200), pairs)
    project.set({"pairs.seed": 1})
    assert split(range(200), pairs) != first
    project.set({"pairs.seed": 0})
    assert split(range(200)[::-1], pairs) == first


def test_a_ledger_that_no_longer_fits_is_reported():
    pairs = disjoint_pairs(range(200))
    training, _ = split(range(200), pairs)
    with pytest.raises(InputError, match="and 0 would test"):
        split(range(200), map(tuple, training))
    with pytest.warns(DataWarning, match="none of the ids"):
        split(range(200), pairs, prefix="renamed")
    LEDGER.write_text("<<<<<<< HEAD")
    with pytest.raises(InputError, match=r"damaged.*Git"):
        split(range(200), pairs)


def test_the_ledger_holds_no_id_and_one_of_version_0_2_keeps_its_sides():
    pairs = disjoint_pairs(range(200))
    sides = {f"row-{row}": "training" for row in pairs[30:].ravel()}
    sides |= {f"row-{row}": "held-out" for row in pairs[:30].ravel()}
    LEDGER.parent.mkdir()
    LEDGER.write_text(json.dumps({"paired": sides, "unpaired": {}}))
    for _ in range(2):
        assert split(range(200), pairs)[1] == set(map(frozenset, pairs[:30].tolist()))
        assert "row-" not in LEDGER.read_text()
