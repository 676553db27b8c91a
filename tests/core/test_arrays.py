"""Rows in blocks and as centred points, on cases small enough to check by eye."""

import numpy as np
import pytest
import torch

from sdulearn.core.arrays import blocks, map_blocks
from sdulearn.core.devices import CPU
from sdulearn.core.training_data import TrainingData

X = 1e9 + np.array([[0.0], [1.0], [3.0], [500.0], [600.0]])


@pytest.mark.parametrize(("n_rows", "n_blocks"), [(0, 0), (1, 1), (256, 1), (700, 3)])
def test_blocks_hold_every_row_once_and_in_order(n_rows, n_blocks):
    numbers_per_row = 10**6
    assert len(list(blocks(n_rows, numbers_per_row, CPU))) == n_blocks
    points = torch.arange(2.0 * n_rows).view(n_rows, 2)
    assert torch.equal(map_blocks(torch.neg, points, numbers_per_row), -points)


def test_the_origin_is_the_median_of_the_given_rows_and_costs_no_digits():
    data = TrainingData(X, np.arange(3), CPU)
    assert data[np.arange(5)].flatten().tolist() == [-1, 0, 2, 499, 599]


def test_new_scales_reach_the_distances_of_the_copy_alone():
    data = TrainingData(X, np.arange(3), CPU)
    assert data.median_squared_distance == 4
    assert data.scaled(torch.tensor([0.5]).double()).median_squared_distance == 1
    assert data.median_squared_distance == 4
