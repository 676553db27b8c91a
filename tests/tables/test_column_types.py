"""What dates, lists and markers become, and that each column's unit is true."""

import numpy as np
import pandas as pd
import pytest

import sdulearn
from sdulearn import DataWarning, InputError, PairClassifier, TableClassifier
from sdulearn.models.references import ConstantReference

DATES = pd.Series(pd.date_range("2022-01-05 14:30", periods=60, freq="11D"))


def fit(columns, **settings):
    model = TableClassifier(ConstantReference(prior=0.7), **settings)
    return model.fit(pd.DataFrame(columns), similar=[[0, 1]], dissimilar=[[1, 2]])


def encoded(columns, **settings):
    return fit(columns, **settings).transform(pd.DataFrame(columns))


def test_a_date_becomes_time_season_and_weekday():
    X = encoded({"day": DATES}, scaling="feature")
    np.testing.assert_allclose(X[:, 0] - X[0, 0], np.linspace(0, 1, 60), atol=1e-12)
    season = np.exp(2j * np.pi * (DATES.dt.day_of_year.to_numpy() - 0.5) / 365.25)
    np.testing.assert_allclose(X[:, 2] + 1j * X[:, 1], season, atol=0.02)
    weekdays = pd.DataFrame(X[:, 3:].round(6)).groupby(DATES.dt.day_of_week).nunique()
    assert weekdays.to_numpy().tolist() == [[1, 1]] * 7


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S+01:00",
        "%Y/%m/%d %I:%M:%S %p GMT+1",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%y %H:%M",
        "%A, %B %d, %Y %H:%M",
    ],
)
def test_every_form_of_a_date_gives_the_same_features(form):
    np.testing.assert_allclose(encoded({"day": DATES.dt.strftime(form)}), encoded({"day": DATES}))


def test_the_order_of_day_and_month_is_asked_for_and_remembered():
    early = {"day": ["01/02/2024", "03/04/2024", "05/04/2024"]}
    with pytest.raises(InputError, match=r"'01/02/2024'.*date_order='dmy'"):
        fit(early)
    iso = {"day": ["2024-01-02", "2024-03-04", "2024-05-04"]}
    np.testing.assert_array_equal(encoded(early, date_order="mdy"), encoded(iso))

    model = fit({"day": DATES.dt.strftime("%d/%m/%Y")})
    new = pd.DataFrame({"day": ["01/02/2024", "2024-02-01"]})
    np.testing.assert_array_equal(*model.transform(new))
    american = pd.DataFrame({"day": ["02/13/2024", "2024-02-13"]})
    with pytest.raises(InputError, match=r"row 0: '02/13/2024'.* not a date"):
        model.transform(american)
    np.testing.assert_array_equal(*model.set_params(date_order="mdy").transform(american))


def test_versions_are_no_dates():
    model = fit({"version": ["1.2.10", "1.3.11", "2.1.10"]})
    assert model.columns_ == {"version": "3 categories"}


def test_lists_become_vectors_with_one_scale():
    vectors = np.random.default_rng(0).normal(size=(30, 4)) * [1, 2, 3, 4]
    model = fit({"embedding": list(vectors)})
    unit = np.sqrt(vectors.var(axis=0).mean())
    assert model.column_units_ == {"embedding": pytest.approx(unit)}
    with pytest.warns(DataWarning, match="1 missing"):
        X = model.transform(pd.DataFrame({"embedding": [*vectors.tolist(), None]}))
    np.testing.assert_allclose(X, np.r_[(vectors - vectors.mean(axis=0)) / unit, [[0] * 4]])
    with pytest.raises(InputError, match=r"row 1.* not a list of 4"):
        model.transform(pd.DataFrame({"embedding": [[1, 2, 3, 4], [1, 2]]}))
    with pytest.warns(DataWarning, match="lists of different lengths"):
        fit({"x": [1, 2, 4], "tags": [[1], [1, 2], [3]]})


def test_dates_and_vectors_are_the_same_after_saving(tmp_path):
    table = pd.DataFrame({"day": DATES.dt.strftime("%d/%m/%Y"), "v": list(np.eye(60)[:, :3])})
    model = fit(table)
    sdulearn.save(model, tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu")
    # Alone, the first row's date would be ambiguous.
    np.testing.assert_array_equal(loaded.transform(table[:1]), model.transform(table)[:1])
    assert loaded.columns_ == {"day": "dmy dates as time, season and weekday", "v": "vectors of 3"}


@pytest.mark.filterwarnings("ignore:.*missing cell")
@pytest.mark.parametrize(
    ("cells", "settings", "n_categories"),
    [
        (["EU", "NA", "APAC"], {}, 3),
        (["+", "-", "+"], {}, 2),
        (["red", "NA", "blue"], {}, 2),
        (["Europe", "NA", "Asia"], {"keep": ["c"]}, 3),
    ],
)
def test_a_marker_is_a_category_where_it_looks_like_the_others(cells, settings, n_categories):
    X = encoded({"c": cells}, **settings)
    assert X.shape[1] == np.count_nonzero(X.any(axis=0)) == n_categories


def test_truth_values_may_change_their_spelling():
    words = pd.DataFrame({"member": ["True", "False", "True"]})
    numbers = pd.DataFrame({"member": [1, 0, 1]})
    for model in (fit(words), fit(numbers)):
        np.testing.assert_array_equal(model.transform(words), model.transform(numbers))


@pytest.mark.parametrize(("norm", "order"), [("l2", 2), ("l1", 1), ("linf", np.inf)])
def test_a_change_of_one_unit_has_at_most_the_length_one(norm, order):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.lognormal(0, 2, 60), "day": DATES, "c": ["a", "b"] * 30})
    model = fit(table, norm=norm)

    def lengths(**changed):
        change = model.transform(table.assign(**changed)) - model.transform(table)
        return np.linalg.norm(change, order, axis=1)

    np.testing.assert_allclose(lengths(x=table.x + model.column_units_["x"]), 1)
    later = DATES + pd.Timedelta(days=model.column_units_["day"])
    assert 0.5 < lengths(day=later).max() <= 1
    stated = {"√2": np.sqrt(2), "2": 2, "1": 1}[model.units_.split()[-1]]
    np.testing.assert_allclose(lengths(c=["b", "a"] * 30), stated)


@pytest.mark.filterwarnings("ignore:.*far outside the training data")
def test_a_radius_holds_in_the_column_units_and_those_are_not_called_standard_deviations(tables):
    points = tables.points.set_index("id")[["size"]]
    points.iloc[-1] = 1e6
    model = TableClassifier(PairClassifier(n_classes=2, gamma=0.2, alpha=1e-3, random_state=0))
    model.fit(points, pairs=tables.pairs)
    assert model.column_units_["size"] < points["size"].std() / 10
    assert "standard deviation" not in model.units_
    reach = 0.999 * model.certified_radius(points) * model.column_units_["size"]
    for sign in (1, -1):
        assert (model.predict(points.add(sign * reach, axis=0)) == model.predict(points)).all()


def test_a_spreadsheets_serial_dates_get_a_warning():
    days = [45_292, 45_300, 45_300, 45_651]
    with pytest.warns(DataWarning, match="'start date'.*plain numbers") as caught:
        fit({"start date": days, "salary": days})
    assert len(caught) == 1


@pytest.mark.parametrize("write", [str, lambda vector: str(vector.tolist())])
def test_vectors_that_were_written_as_text_are_vectors(write):
    vectors = np.random.default_rng(0).normal(size=(30, 4)).round(3)
    texts = [write(vector) for vector in vectors]
    np.testing.assert_array_equal(encoded({"embedding": texts}, scaling="none"), vectors)


def test_durations_count_in_days():
    waits = pd.to_timedelta([12, 36, 48], unit="h")
    assert encoded({"wait": waits}, scaling="none").ravel().tolist() == [0.5, 1.5, 2]


def test_numbers_with_leading_zeros_get_a_warning():
    with pytest.warns(DataWarning, match="'zip'.*categorical") as caught:
        fit({"zip": ["01067", "10115", "10115"], "month": ["01", "02", "11"]})
    assert len(caught) == 1


@pytest.mark.parametrize("lost", [{"size": np.nan}, {"kind": "other"}], ids=str)
def test_a_column_with_no_usable_cell_is_named(lost):
    table = pd.DataFrame({"size": np.linspace(0, 1, 30), "kind": ["a", "b"] * 15})
    with pytest.warns(DataWarning) as caught:
        fit(table).transform(table.assign(**lost))
    assert f"such as {next(iter(lost))!r}, hold nothing" in str(caught[-1].message)
