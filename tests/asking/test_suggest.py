"""What `suggest_pairs` promises of any table and any answers."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.datasets import make_blobs

from sdulearn import InputError, suggest_pairs
from sdulearn.models.pair.groups import row_map

X, CLASSES = make_blobs(150, 5, centers=3, random_state=0)


def pairs_of(questions):
    return questions[["a", "b"]].to_numpy()


def as_sets(pairs):
    return [frozenset(pair) for pair in pairs.tolist()]


@given(
    n_rows=st.integers(1, 12),
    n_values=st.integers(1, 4),
    n=st.integers(0, 80),
    kinds=st.sampled_from([[0], [1], [2], [3], [0, 1, 2, 3]]),
    n_classes=st.sampled_from([2, 5, 30, "auto"]),
    seed=st.integers(0, 1000),
)
def test_questions_are_new_and_run_short_only_with_the_pairs(
    n_rows, n_values, n, kinds, n_classes, seed
):
    """The tables are tiny and full of copies, and the answers contradict each other."""
    rng = np.random.default_rng(seed)
    asked = rng.integers(n_rows, size=(20, 2))
    kind = rng.choice(kinds, len(asked))
    questions = suggest_pairs(
        rng.integers(n_values, size=(n_rows, 2)),
        n,
        similar=asked[kind == 0],
        dissimilar=asked[kind == 1],
        unsure=asked[kind == 2],
        n_classes=n_classes,
        random_state=seed,
    )
    unasked = set(map(frozenset, itertools.combinations(range(n_rows), 2)))
    unasked -= set(as_sets(asked[kind < 3]))
    suggested = as_sets(pairs_of(questions))
    assert len(set(suggested)) == len(suggested) == min(n, len(unasked))
    assert set(suggested) <= unasked
    assert questions.dtypes.to_dict() == {"a": np.int64, "b": np.int64, "chosen": bool}


@pytest.mark.parametrize("share", [0, 0.1, 0.25, 0.7, 1])
def test_every_prefix_has_its_random_share(share):
    questions = suggest_pairs(X, 40, n_classes=3, random_share=share, random_state=0)
    n_random = np.cumsum(~questions["chosen"])
    assert np.abs(n_random - share * np.arange(1, 41)).max() < 1


def test_batches_of_one_question_have_the_share_too():
    waiting = np.empty((0, 2), int)
    is_chosen = []
    for _ in range(8):
        question = suggest_pairs(X, 1, unsure=waiting, n_classes=3, random_state=0)
        waiting = np.concatenate([waiting, pairs_of(question)])
        is_chosen.append(question["chosen"].item())
    assert is_chosen.count(False) == 2


def test_random_pairs_are_uniform():
    drawn = [suggest_pairs(X[:6], 2, random_share=1, random_state=seed) for seed in range(300)]
    counts = pd.Series(as_sets(pairs_of(pd.concat(drawn)))).value_counts()
    assert len(counts) == 15
    assert stats.chisquare(counts).pvalue > 0.01


def test_random_pairs_depend_on_neither_the_rows_nor_the_answers():
    asked = np.arange(20).reshape(-1, 2)
    one = suggest_pairs(X, 20, similar=asked, n_classes=3, random_state=0)
    other = suggest_pairs(X[::-1], 20, dissimilar=asked, n_classes=3, random_state=0)
    assert one[~one["chosen"]].equals(other[~other["chosen"]])
    assert not one.equals(other)


def test_random_questions_alone_need_no_map(monkeypatch):
    monkeypatch.setattr(row_map, "_last_map", {})
    suggest_pairs(X, 10, random_share=1)
    assert not row_map._last_map


def test_the_kept_map_changes_no_result(monkeypatch):
    monkeypatch.setattr(row_map, "_last_map", {})
    table = X.copy()
    first = suggest_pairs(table, 10, n_classes=3, random_state=0)
    assert first.equals(suggest_pairs(table, 10, n_classes=3, random_state=0))

    table[:] = table[::-1]
    changed_in_place = suggest_pairs(table, 10, n_classes=3, random_state=0)
    assert len(row_map._last_map) == 1
    row_map._last_map.clear()
    assert changed_in_place.equals(suggest_pairs(table, 10, n_classes=3, random_state=0))


def test_copies_of_a_row_are_not_compared():
    table = np.tile(X, (4, 1))
    first, second = pairs_of(suggest_pairs(table, 200, random_share=0, random_state=0)).T
    assert (table[first] != table[second]).any(axis=1).all()


def test_a_row_outside_the_map_stands_at_its_nearest_node(monkeypatch):
    monkeypatch.setattr(row_map, "_MAX_NODES", 50)
    mapped = row_map.map_rows(X, np.arange(len(X)))
    distances = np.linalg.norm(X[:, None] - X[mapped.rows], axis=2)
    assert len(mapped.rows) == 50
    assert (mapped.nodes_of(X, np.arange(len(X))) == distances.argmin(axis=1)).all()


@pytest.mark.parametrize(
    "table",
    [
        sparse.random_array((120, 5000), density=0.01, format="csc", rng=0),
        sparse.csr_array((120, 300)),
        np.random.default_rng(0).random((12, 20_000)),
        np.r_[X, [[1e12] * 5]],
        torch.from_numpy(X),
        X.tolist(),
    ],
    ids=["sparse", "zeros", "wide", "outlier", "tensor", "list"],
)
def test_any_form_of_table_gets_questions(table):
    with torch.inference_mode():
        questions = suggest_pairs(table, 8, similar=[[0, 1]], dissimilar=[[1, 2]], n_classes=3)
    assert len(questions) == 8


def test_words_are_encoded_and_rows_are_positions():
    frame = pd.DataFrame({"colour": np.array(["red", "green", "blue"])[CLASSES]})
    frame.index += 1000
    pairs = pairs_of(suggest_pairs(frame, 3, n_classes=3, random_share=0, random_state=0))
    assert np.not_equal(*CLASSES[pairs].T).all()  # Equal rows need no question.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "n is -1"),
        ({"n": 2.5}, "n is 2.5"),
        ({"n": 10**9, "X": np.zeros((1000, 1))}, "too many for one batch"),
        ({"n_classes": 1}, "n_classes is 1"),
        ({"random_share": 25}, "random_share is 25"),
        ({"similar": [[0, 150]]}, "from 0 to 149"),
        ({"unsure": [0, 1, 2]}, "unsure has shape"),
        ({"chosen": [[0, 1]]}, "neither similar nor dissimilar"),
        ({"X": np.full((5, 2), np.nan)}, "finite numbers"),
        ({"X": ["some", "words"]}, "as a DataFrame"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        suggest_pairs(**({"X": X, "n": 5} | arguments))
