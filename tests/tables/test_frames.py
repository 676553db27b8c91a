"""Pairs that are given in Python reach the estimator as the right rows."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.base import BaseEstimator

from sdulearn import DataWarning, InputError, TableClassifier

POINTS = pd.DataFrame({"id": [2, 0, 3, 1], "x": [0.1, 0.2, 0.7, 0.9]})
PAIRS = pd.DataFrame({"a": [2, 3], "b": [0, 1], "answer": [1, 0]})
EXPECTED = {"similar": [[0, 1]], "dissimilar": [[2, 3]]}


class Recorder(BaseEstimator):
    def fit(self, X, y, **sets):
        self.sets_ = {name: pairs.tolist() for name, pairs in sets.items()}
        self.classes_ = [0, 1]
        return self


def sets_of(points, pairs, **settings):
    return TableClassifier(Recorder(), **settings).fit(points, pairs=pairs).estimator_.sets_


def test_a_column_of_ids_need_not_be_the_index():
    with pytest.warns(DataWarning, match="first_row=0 says so, and id_column='id' ends"):
        assert sets_of(POINTS, PAIRS) == EXPECTED
    assert sets_of(POINTS, PAIRS, id_column="id") == EXPECTED
    assert sets_of(POINTS.set_index("id"), PAIRS) == EXPECTED
    assert sets_of(POINTS[["x"]], PAIRS, first_row=0)["similar"] == [[2, 0]]


def test_an_index_and_a_column_that_disagree_are_asked_about():
    points = POINTS.set_axis([3, 2, 1, 0])
    with pytest.raises(InputError, match="id_column='index' or id_column='id'"):
        sets_of(points, PAIRS)
    assert sets_of(points[["x"]], PAIRS, id_column="index")["similar"] == [[1, 3]]


def test_pairs_may_stand_in_a_multiindex():
    points = POINTS.set_index("id")
    series = PAIRS.set_index(["a", "b"])["answer"].rename_axis(["id", "id"]).rename(None)
    assert sets_of(points, series) == sets_of(points, series.to_frame("same")) == EXPECTED
    assert sets_of(points, series.index, pairs_are="similar")["similar"] == [[0, 1], [2, 3]]
    model = TableClassifier(Recorder())
    model.fit(points, similar=series.index[:1], dissimilar=series.index[1:])
    assert model.estimator_.sets_ == EXPECTED


def test_chosen_is_passed_on_only_if_some_pair_is():
    points = POINTS.set_index("id")
    assert sets_of(points, PAIRS.assign(chosen=False)) == EXPECTED
    assert sets_of(points, PAIRS.assign(chosen=[False, True])) == EXPECTED | {"chosen": [[2, 3]]}


def test_errors_name_arguments_and_the_arguments_cure_them():
    points = POINTS.set_index("id")
    with pytest.raises(InputError, match="skip_unknown_ids=True") as error:
        sets_of(points, PAIRS.assign(b=[0, 9]))
    assert "--" not in str(error.value)
    worded = PAIRS.assign(answer=["twin", "other"])
    with pytest.raises(InputError, match=r"answers=\('YES', 'NO'\)"):
        sets_of(points, worded)
    assert sets_of(points, worded, answers=("twin", "other")) == EXPECTED
    assert sets_of(points, PAIRS.assign(more=[0, 1]), pair_columns=list(PAIRS)) == EXPECTED


SHUFFLED = np.random.default_rng(1).permutation(301)


@pytest.mark.parametrize(
    ("index", "columns", "values", "cure"),
    [
        (range(301), {}, np.arange(301) + 1, {"first_row": 1}),
        (SHUFFLED, {}, np.arange(301), {"first_row": 0}),
        (pd.RangeIndex(301, name="id"), {"old": SHUFFLED}, SHUFFLED, {"id_column": "old"}),
    ],
    ids=["counted from 1", "positions under a shuffled index", "a column beside a named index"],
)
def test_pairs_are_refused_if_another_reading_fits_far_better(index, columns, values, cure):
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=301)
    points = pd.DataFrame({"x": 4 * classes + rng.normal(size=301), **columns}, index=index)
    first, second = rng.permutation(300).reshape(2, -1)
    is_alike = classes[first] == classes[second]
    pairs = pd.DataFrame({"a": values[first], "b": values[second], "same": is_alike})
    ((name, value),) = cure.items()
    with pytest.raises(InputError, match=f"or {name}={value!r}"):
        sets_of(points, pairs, ignore=list(columns))
    assert sets_of(points, pairs, **cure)["similar"] == np.c_[first, second][is_alike].tolist()


def test_every_vote_and_the_chosen_pairs_reach_the_estimator():
    pairs = pd.DataFrame(
        {"a": [0, 0, 0, 2], "b": [1, 1, 1, 3], "same": [1, 1, 0, 0], "chosen": [0, 0, 0, 1]}
    )
    assert sets_of(POINTS[["x"]], pairs) == {
        "similar": [[0, 1], [0, 1]],
        "dissimilar": [[0, 1], [2, 3]],
        "chosen": [[2, 3]],
    }


def test_the_frame_of_another_library_is_read_by_its_names():
    model = TableClassifier(Recorder(), id_column="id")
    model.fit(pyarrow.table(POINTS.assign(y=[5.0, 1.0, 7.0, 2.0])), pairs=pyarrow.table(PAIRS))
    assert model.estimator_.sets_ == EXPECTED
    rows = pd.DataFrame({"x": [0.3], "y": [4.0]})
    assert (model.transform(pyarrow.table(rows[["y", "x"]])) == model.transform(rows)).all()
