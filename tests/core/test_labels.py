"""The vote of the known labels on which class is which."""

import numpy as np
import pytest
import torch

from sdulearn.core.errors import LabelConflictWarning
from sdulearn.core.labels import check_labels, labels_confirm

LABELS = check_labels(torch.tensor([1, 1, -1, 0, 0]), 5)


def test_one_loud_row_does_not_outvote_the_others():
    scores = np.array([1.0, 1.0, -1.0, 4.0])  # The mean margin is below 0.
    assert labels_confirm(LABELS, scores)


def test_a_close_vote_is_a_warning():
    with pytest.warns(LabelConflictWarning, match="2 to 2"):
        labels_confirm(LABELS, np.ones(4))


def test_clear_labels_decide_without_a_warning():
    scores = np.array([1.0, 2.0, -1.0, -2.0])
    assert labels_confirm(LABELS, scores)
    assert not labels_confirm(LABELS, -scores)
