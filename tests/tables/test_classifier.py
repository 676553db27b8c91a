import pickle
from pathlib import Path

import grimp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import sdulearn
from sdulearn import PairClassifier, TableClassifier
from sdulearn.core.errors import DataWarning
from sdulearn.tables.classifier import encoder_of, table_model
from sdulearn.tables.encoder import TableEncoder
from sdulearn.tables.io.streams import open_bytes
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import load_task

pytestmark = pytest.mark.usefixtures("short_search")

QUICK = PairClassifier(n_classes=2, gamma=0.2, alpha=1e-3, random_state=0)


def fit(tables, points=None, **settings):
    points = (tables.points if points is None else points).set_index("id")
    return TableClassifier(QUICK, **settings).fit(points, pairs=tables.pairs)


def test_it_learns_and_is_the_same_after_saving(tables):
    model = fit(tables, ignore=["weight"])
    assert model.score(tables.points, tables.truth) > 0.97
    sdulearn.save(model, "model.sdu")
    for copy in (sdulearn.load("model.sdu"), pickle.loads(pickle.dumps(model))):
        for method in ("predict_proba", "certified_radius"):
            expected = getattr(model, method)(tables.points)
            np.testing.assert_array_equal(getattr(copy, method)(tables.points), expected)
        assert clone(copy).ignore == ["weight"]


def test_columns_are_matched_by_name(tables):
    model, points = fit(tables), tables.points
    shuffled = points[points.columns[::-1]].rename(columns=str.upper).assign(more=1)
    np.testing.assert_array_equal(model.transform(shuffled), model.transform(points))
    with pytest.raises(ValueError, match="lacks the model's column 'weight'"):
        model.predict(points.drop(columns="weight"))


@pytest.mark.filterwarnings("ignore:With gamma|.*learned nothing")
def test_missing_and_unseen_cells_are_filled_and_counted(tables):
    model = fit(tables, scaling="none")
    new = pd.DataFrame({"size": [None, 1], "weight": ["n/a", "2"], "café": ["NOIR ", "thé"]})
    with pytest.warns(DataWarning, match="2 missing"), pytest.warns(DataWarning, match="1 cell"):
        X = model.transform(new)
    medians = tables.points[["size", "weight"]].quantile(0.5, interpolation="lower").tolist()
    assert X.tolist() == [[*medians, 0, 0, 1], [1, 2, 0, 0, 0]]


def test_scalings(tables):
    numbers = tables.points[["size", "weight"]]
    by_range = fit(tables, scaling="feature").transform(tables.points)[:, :2]
    np.testing.assert_allclose(by_range, MinMaxScaler().fit_transform(numbers), atol=1e-12)
    outlier = tables.points.assign(size=np.r_[1e200, numbers["size"][1:]])
    for points in (tables.points, outlier):
        deviations = fit(tables, points).transform(tables.points)[:, :2].std(axis=0)
        np.testing.assert_allclose(deviations, 1, atol=0.05)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("serial", np.random.default_rng(0).permutation(200) + 1000),
        ("customer_id", np.arange(200) % 9),
        ("code", [f"x{number}" for number in range(200)]),
        ("note", [f"the cup was number {number} of them" for number in range(200)]),
    ],
)
@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning")
def test_an_id_or_free_text_is_used_only_on_request(tables, name, values):
    points = tables.points.assign(**{name: values})
    n_features = 5  # Two numbers and three categories.
    with pytest.warns(DataWarning, match=f"{name!r} looks like"):
        assert fit(tables, points).estimator_.n_features_in_ == n_features
    assert fit(tables, points, keep=[name]).estimator_.n_features_in_ > n_features


def test_wordy_categories_that_share_words_are_alike(tables):
    jobs = np.where(tables.truth, "police officer", "school bus driver")
    points = tables.points[["id"]].assign(job=[f"{job} {n % 25}" for n, job in enumerate(jobs)])
    model = fit(tables, points.assign(weight=tables.points.weight))
    unseen = pd.DataFrame({"job": ["Police Officer Candidate", "Bus Driver"], "weight": 0})
    assert model.predict(unseen).tolist() == [1, 0]
    sdulearn.save(model, "model.sdu")
    assert b"officer" not in Path("model.sdu").read_bytes()
    loaded = sdulearn.load("model.sdu")
    np.testing.assert_array_equal(loaded.decision_function(unseen), model.decision_function(unseen))


def test_very_many_categories_take_few_features(tables, monkeypatch):
    monkeypatch.setattr("sdulearn.tables.columns.MAX_CATEGORIES", 2)
    assert "n-grams" in fit(tables).columns_["café"]


def test_the_category_dtype_makes_categories_of_numbers(tables):
    points = tables.points.assign(
        shop=pd.Categorical(np.random.default_rng(0).integers(4, size=200))
    )
    assert fit(tables, points).columns_["shop"] == "4 categories"


def test_the_points_of_a_file_give_the_model_of_their_dataframe(tables):
    tables.points.assign(y=1 - tables.truth, site="A").to_csv("points.csv", index=False)
    task = load_task(Path("points.csv"), [Path("pairs.csv")], TableSpec(), label_column="y")
    points, answers = task.points, task.answers
    # The labels of the points would swap the classes, if the fit looked at them.
    expected = fit(tables).decision_function(tables.points)
    for supervision in ({"pairs": tables.pairs}, answers.sets):
        model = TableClassifier(QUICK).fit(points, **supervision)
        np.testing.assert_array_equal(model.decision_function(points), expected)
    encoder = encoder_of(model)
    assert (encoder.names, encoder.id_column) == (["size", "weight", "café"], "id")
    assert list(encoder.left_out) == ["site"]

    some = points.take(np.array([7, 2]))
    assert some.ids == ["p7", "p2"]
    assert some.labels.tolist() == (1 - tables.truth[[7, 2]]).tolist()
    np.testing.assert_array_equal(model.transform(some), model.transform(points)[[7, 2]])


def test_the_encoder_is_a_step_of_a_pipeline_and_makes_the_same_model(tables):
    spec = TableSpec(id_column="id", ignore=["weight"])
    y = np.array(["no", "yes"])[tables.truth]
    pipeline = clone(make_pipeline(TableEncoder(spec), LogisticRegression())).fit(tables.points, y)
    encoder, estimator = pipeline
    reference = fit(tables, ignore=["weight"])
    np.testing.assert_array_equal(
        encoder.transform(tables.points), reference.transform(tables.points)
    )
    np.testing.assert_array_equal(
        encoder.get_feature_names_out(), reference.get_feature_names_out()
    )

    model = table_model(estimator, encoder.encoder_, spec)
    expected = pipeline.predict_proba(tables.points)
    np.testing.assert_array_equal(model.predict_proba(tables.points), expected)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.ignore == ["weight"]
    assert not hasattr(model, "certified_radius")


def test_a_model_does_not_depend_on_the_readers_of_files():
    graph = grimp.build_graph("sdulearn", cache_dir=None)
    imported = graph.find_upstream_modules(sdulearn.load.__module__)
    assert TableClassifier.__module__ in imported
    assert open_bytes.__module__ not in imported  # Every reader opens its file with that.
