from types import SimpleNamespace

import pytest

from sdulearn.models.pair.selection import hill_climb


@pytest.mark.parametrize(("lowest", "found"), [(-3, -3), (7, 7), (40, 9)])
def test_climbing_finds_the_lowest_place_and_tries_none_twice(lowest, found):
    tried = []

    def attempt(place):
        tried.append(place)
        return SimpleNamespace(place=place, loss=abs(place - lowest))

    assert hill_climb(attempt, (0, 2), (2, 1), range(-10, 10)).place == found
    assert len(tried) == len(set(tried)) < 10
