"""Faults among the pairs, repeats as votes, and groups as rings of pairs."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sdulearn import InputError
from sdulearn.core.errors import DataWarning
from sdulearn.core.pair_arguments import check_supervision, pairs_from_groups
from sdulearn.core.pairs import linked_groups

pytestmark = pytest.mark.filterwarnings("ignore:Among the pairs")


@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.DataWarning")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=8))
def test_a_contradiction_is_found_exactly_when_no_labelling_fits(answers):
    answers = [(0, 1, True), *((a, b, same) for a, b, same in answers if a != b)]
    fits = any(
        all((y[a] == y[b]) == same for a, b, same in answers)
        for y in itertools.product((0, 1), repeat=6)
    )
    similar, dissimilar = ([(a, b) for a, b, s in answers if s == kind] for kind in (True, False))
    faults = check_supervision(6, similar, dissimilar, None, pairs_needed=False)[1]
    assert (faults["contradictory_groups"] == 0) == fits


def test_the_majority_answers_and_a_tie_is_dropped():
    similar = [[0, 1], [1, 0], [2, 3], [4, 5]]
    dissimilar = [[0, 1], [2, 3], [3, 2], [2, 3], [5, 4], [6, 7]]
    supervision, _ = check_supervision(8, similar, dissimilar, None, chosen=[[3, 2]])
    assert supervision.similar.tolist() == [[0, 1]]
    assert supervision.dissimilar.tolist() == [[2, 3], [6, 7]]
    assert supervision.votes.n_yes.tolist() == [2, 1, 0]
    assert supervision.votes.n_no.tolist() == [1, 3, 1]
    assert supervision.drawn_at_random().pairs.tolist() == [[0, 1], [6, 7]]


def test_the_confidences_of_a_repeated_pair_are_averaged():
    supervision, _ = check_supervision(4, [[0, 1], [2, 3]], [[1, 0]], None, [0.9, 0.7, 0.3])
    assert supervision.confidence == pytest.approx([0.6, 0.7])


def test_nothing_but_ties_is_explained():
    with pytest.raises(ValueError, match="as often"):
        check_supervision(4, [[0, 1]], [[1, 0]], None)


def test_one_disputed_pair_does_not_discredit_the_others():
    pairs = np.arange(400).reshape(-1, 2)
    with pytest.warns(DataWarning, match="both answers"):
        supervision, _ = check_supervision(400, pairs[:120], pairs[119:], None)
    assert len(supervision.pairs) == 199
    assert supervision.votes.reliability.min() > 0.99


@pytest.mark.parametrize(
    "groups",
    [
        [[0, 2, 5, 7], (1, 3), {4}],
        [9, 3, 9, 3, 0, 9, -1, 9],
        pd.Series(["a", "b", "a", "b", None, "a", np.nan, "a"], index=range(8, 0, -1)),
    ],
)
def test_each_form_links_the_rows_of_a_group_and_no_others(groups):
    pairs = pairs_from_groups(groups, 8)
    assert len(pairs) == 4 + 1
    assert linked_groups(pairs, 8).tolist() == [0, 1, 0, 1, 2, 0, 3, 0]


def test_groups_are_chosen_pairs_and_leave_answers_as_they_are():
    supervision, _ = check_supervision(8, [[0, 1]], [[2, 3]], None, groups=[[2, 3], [4, 5]])
    at_random = supervision.drawn_at_random()
    assert at_random.pairs.tolist() == [[0, 1], [2, 3]]
    assert np.sort(supervision.pairs[supervision.is_chosen]).tolist() == [[4, 5]]
    assert supervision.unlabeled.tolist() == [6, 7]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0, 1, 2], "has 3 entries"),
        ("abcdefgh", "is a str"),
        ([[0, 1], [2, 8]], r"groups\[1\]\[1\] is 8"),
    ],
)
def test_misshapen_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        pairs_from_groups(groups, 8)


def test_the_rows_in_no_pair_are_unlabeled_and_tensors_are_read():
    supervision, _ = check_supervision(6, torch.tensor([[0, 4]]), [[4, 2]], None)
    assert supervision.similar.tolist() == [[0, 4]]
    assert supervision.unlabeled.tolist() == [1, 3, 5]
