"""Thresholds, explanations and limits on columns, against edits of the table itself."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import sdulearn
from sdulearn import DataWarning, InputError, PairClassifier, TableClassifier
from sdulearn.model_selection.search_cv import PairSearchCV
from sdulearn.tables.classifier import encoder_of, table_model
from sdulearn.tables.spec import TableSpec

QUICK = PairClassifier(n_classes=2, gamma=0.05, alpha=1e-3, n_components=40, random_state=0)
HOMES = ["own", "rent", "other"]

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*missing cell"),
    pytest.mark.usefixtures("short_search"),
]


def with_estimator(model, estimator):
    return table_model(estimator, encoder_of(model), TableSpec())


@pytest.fixture(scope="module")
def loans():
    """A table whose class depends on all columns but noise and note, with its pairs."""
    rng = np.random.default_rng(0)
    n_rows = 600
    days = rng.integers(0, 700, n_rows)
    points = pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.4, n_rows).round(),
            "age": rng.integers(20, 70, n_rows),
            "noise": rng.normal(size=n_rows),
            "home": rng.choice(HOMES, n_rows),
            "opened": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
            "note": "x",
        },
        index=[f"r{number}" for number in range(n_rows)],
    )
    merit = points.income / 600 + points.age / 20 + (points.home == "own") + days / 400
    y = (merit > merit.quantile(0.35)).to_numpy().astype(int)
    points.loc[points.index[::17], "income"] = np.nan
    points.loc[points.index[::19], "home"] = None
    points.loc[points.index[::23], "opened"] = pd.NaT
    pairs = np.arange(n_rows).reshape(-1, 2)
    alike = y[pairs[:, 0]] == y[pairs[:, 1]]
    return points, y, {"similar": pairs[alike], "dissimilar": pairs[~alike]}


@pytest.fixture(scope="module")
def model(loans):
    points, _, sets = loans
    return TableClassifier(QUICK).fit(points, **sets)


@pytest.fixture
def rows(loans):
    return loans[0][:120]


def survives(model, rows, options, threshold=None):
    """Whether each prediction holds under every combination of the columns' `options`."""
    edited = [
        rows.assign(**dict(zip(options, cells, strict=True)))
        for cells in itertools.product(*options.values())
    ]
    predicted = model.predict(pd.concat(edited), threshold=threshold).reshape(-1, len(rows))
    return (predicted == model.predict(rows, threshold=threshold)).all(axis=0)


@pytest.mark.parametrize("threshold", [None, 0.8])
def test_proofs_and_attacks_agree_with_a_grid_of_edited_cells(model, rows, threshold):
    change = {"income": "10%", "AGE": 3, "home": "any", "opened": 2}
    options = {
        "income": [rows.income * factor for factor in (0.9, 1, 1.1)],
        "age": [rows.age + years for years in (-3, 0, 3)],
        "home": [rows.home, *HOMES],
        "opened": [rows.opened + pd.Timedelta(days=days) for days in range(-2, 3)],
    }
    expected = survives(model, rows, options, threshold)
    assert 0.3 < expected.mean() < 0.8
    assert model.is_certified(rows, change, threshold=threshold).tolist() == expected.tolist()

    attacked = model.attack(rows, change, threshold=threshold)
    before, after = (model.predict(table, threshold=threshold) for table in (rows, attacked))
    assert (before == after).tolist() == expected.tolist()
    pd.testing.assert_frame_equal(attacked[expected], rows[expected], check_dtype=False)
    pd.testing.assert_frame_equal(attacked[["noise", "note"]], rows[["noise", "note"]])
    assert (attacked.income / rows.income - 1).abs().max() == pytest.approx(0.1)
    assert (attacked.age - rows.age).abs().max() == pytest.approx(3)
    assert set(attacked.home.dropna()) == set(HOMES)
    assert set((attacked.opened - rows.opened).dropna().dt.days) <= set(range(-2, 3))
    for name in ("income", "opened"):
        assert attacked[name].isna().equals(rows[name].isna())


def test_a_date_alone_can_flip_a_row(model, rows):
    options = {"opened": [rows.opened + pd.Timedelta(days=days) for days in range(-20, 21)]}
    expected = survives(model, rows, options)
    assert not expected.all()
    as_text = rows.assign(opened=rows.opened.dt.strftime("%Y-%m-%d"))
    assert model.is_certified(as_text, "opened = 20 days").tolist() == expected.tolist()
    attacked = model.attack(as_text, "opened=20")
    assert (model.predict(attacked) == model.predict(rows)).tolist() == expected.tolist()


def test_each_entry_of_a_vector_may_move(loans):
    points, _, sets = loans
    numbers = np.column_stack([points.income.fillna(3000) / 600, points.age / 20])
    table = pd.DataFrame({"a, b": list(numbers)})
    model = TableClassifier(QUICK).fit(table, **sets)
    corners = itertools.product((-0.2, 0.2), repeat=2)
    expected = survives(model, table, {"a, b": [list(numbers + step) for step in corners]})
    assert not expected.all()
    assert model.is_certified(table, "a, b=0.2").tolist() == expected.tolist()
    assert (
        model.predict(model.attack(table, "a, b=0.2")) == model.predict(table)
    ).tolist() == list(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("incme=5%", "Did you mean income"),
        ("income", "'income'.*no limit"),
        ("income=2,5%", "decimal point"),
        ("income=-1", "from 0 up"),
        ({"income": np.nan}, "from 0 up"),
        ("income=1e999", "from 0 up"),
        ("income=1,Income=2", "twice"),
        ("income=any", "holds numbers"),
        ("home=1", "'home=any'"),
        ("opened=5%", "whole days"),
        ("opened=100000", "combinations"),
        ("", "Name columns"),
        (0.1, "Name columns"),
    ],
)
def test_a_wrong_change_is_refused(model, rows, change, message):
    with pytest.raises(InputError, match=message):
        model.is_certified(rows, change)


def test_a_column_that_is_not_read_may_change_freely(model, rows):
    with pytest.warns(DataWarning, match="'note'.*freely"):
        assert model.is_certified(rows, "note=any").all()


@pytest.mark.parametrize("threshold", [0.2, 0.9])
def test_radii_hold_for_the_threshold_in_each_columns_unit(model, rows, threshold):
    predicted = model.predict(rows, threshold=threshold)
    assert predicted.tolist() == (model.predict_proba(rows)[:, 1] > threshold).tolist()

    def all_hold(radii):
        step = 0.999 * radii * model.column_units_["income"]
        options = {"income": [rows.income - step, rows.income + step]}
        return survives(model, rows, options, threshold).all()

    assert all_hold(model.certified_radius(rows, threshold=threshold))
    assert not all_hold(model.certified_radius(rows))


def test_a_threshold_needs_a_probability(model, loans):
    points, y, _ = loans
    for threshold in (0, 1, 50, np.nan, "0.5"):
        with pytest.raises(InputError, match="above 0 and below 1"):
            model.predict(points, threshold=threshold)
    machine = with_estimator(model, LinearSVC().fit(model.transform(points), y))
    with pytest.raises(InputError, match="LinearSVC give no probability"):
        machine.predict(points, threshold=0.3)
    with pytest.raises(InputError, match="LinearSVC has no certificate"):
        machine.is_certified(points, "age=1")


def test_a_search_answers_by_its_best_estimator(loans, rows):
    points, _, sets = loans
    search = PairSearchCV(QUICK, {"alpha": [1e-3]}, n_trials=1, cv=2, random_state=0)
    model = TableClassifier(search).fit(points, **sets)
    best = with_estimator(model, model.estimator_.best_estimator_)
    for method, arguments in (("certified_radius", ()), ("is_certified", ("age=5",))):
        results = [getattr(one, method)(rows, *arguments, threshold=0.7) for one in (model, best)]
        np.testing.assert_array_equal(*results)


def test_a_linear_models_reasons_are_its_weights_times_the_cells(model, loans):
    points, y, _ = loans
    X = model.transform(points)
    linear = with_estimator(model, LogisticRegression().fit(X, y))
    terms = pd.DataFrame((X - X.mean(axis=0)) * linear.estimator_.coef_, points.index)
    owners = [name.split("_")[0] for name in linear.get_feature_names_out()]
    expected = terms.T.groupby(owners, sort=False).sum().T
    explained = linear.explain(points)
    # The reference rows' mean is near the table's, and shifts a whole column alike.
    pd.testing.assert_frame_equal(explained - explained.mean(), expected)
    assert (explained.mean().abs() < 0.15 * explained.std() + 0.05).all()


def test_explanations_find_what_made_the_classes_and_are_saved(model, rows, tmp_path):
    importances = model.column_importances(rows)
    assert importances.index[[0, -1]].tolist() == ["income", "noise"]
    assert importances.sum() == pytest.approx(1)
    explained = model.explain(rows)
    assert np.ptp(explained.sum(axis=1) - model.decision_function(rows)) < 1e-9
    sdulearn.save(model, tmp_path / "model.sdu")
    pd.testing.assert_frame_equal(
        sdulearn.load(tmp_path / "model.sdu").explain(rows[:3]), explained[:3]
    )


def test_feature_names_follow_scikit_learn(model, loans, tmp_path):
    points, y, sets = loans
    sdulearn.save(model, tmp_path / "model.sdu")
    for copy in (model, sdulearn.load(tmp_path / "model.sdu"), pickle.loads(pickle.dumps(model))):
        assert copy.feature_names_in_.tolist() == list(points)
        assert copy.feature_names_in_.dtype == object
        assert copy.n_features_in_ == 6
    names = model.get_feature_names_out(list(points))
    assert names[:5].tolist() == ["income", "age", "noise", "home_other", "home_own"]
    assert len(names) == model.transform(points).shape[1]
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(points.to_numpy()), model.predict(points))

    refitted = pickle.loads(pickle.dumps(model)).fit(points[["income", "age"]].to_numpy(), **sets)
    assert refitted.n_features_in_ == 2
    assert not hasattr(refitted, "feature_names_in_")

    pipeline = Pipeline([("same", FunctionTransformer()), ("model", clone(model))])
    pipeline.fit(points, **{f"model__{name}": pairs for name, pairs in sets.items()})
    np.testing.assert_array_equal(pipeline.predict(points), model.predict(points))
    assert model.score(points, np.where(np.arange(600) < 100, y, -1)) == model.score(
        points[:100], y[:100]
    )


@pytest.mark.parametrize(
    "method", ["transform", "predict", "certified_radius", "explain", "column_importances"]
)
def test_an_unfitted_model_says_so(model, rows, method):
    with pytest.raises(NotFittedError):
        getattr(clone(model), method)(rows)


class PairsFromLabels(TableClassifier):
    """scikit-learn's checks give only labels, so this asks them about a chain of pairs."""

    def fit(self, X, y):
        labels = np.ravel(y)
        pairs = np.column_stack([np.arange(len(labels) - 1), np.arange(1, len(labels))])
        is_first_class = labels == labels[:1]
        alike = is_first_class[:-1] == is_first_class[1:]
        return super().fit(X, similar=pairs[alike], dissimilar=pairs[~alike])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_estimators_fit_returns_self",
        "check_readonly_memmap_input",
        "check_estimators_unfitted",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_n_features_in",
        "check_n_features_in_after_fitting",
        "check_mixin_order",
        "check_dtype_object",
        "check_pipeline_consistency",
        "check_estimator_sparse_tag",
        "check_estimators_pickle",
        "check_f_contiguous_array_estimator",
        "check_decision_proba_consistency",
        "check_transformer_general",
        "check_transformer_preserve_dtypes",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_fit2d_1feature",
        "check_fit2d_predict1d",
        "check_get_params_invariance",
        "check_set_params",
        "check_dict_unchanged",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
    ],
)
@pytest.mark.slow
def test_scikit_learns_checks(check):
    getattr(estimator_checks, check)("TableClassifier", PairsFromLabels(QUICK))
