"""Registered models on a local Spark, against `predict`. They need the extra `spark`, and Java."""

import datetime
import os
import sys
from decimal import Decimal

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sdulearn
from manual import examples
from sdulearn import cli
from sdulearn.serving import PICTURES_VARIABLE

sql = pytest.importorskip("pyspark.sql")
functions = pytest.importorskip("pyspark.sql.functions")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sdulearn.DataWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning:pyspark"),
]

N_ROWS = 60
RNG = np.random.default_rng(0)
Y = np.arange(N_ROWS) % 3 > 0
PAIRS = RNG.permutation(N_ROWS).reshape(-1, 2)
IS_SAME = Y[PAIRS[:, 0]] == Y[PAIRS[:, 1]]
SETS = {"similar": PAIRS[IS_SAME], "dissimilar": PAIRS[~IS_SAME]}
QUICK = sdulearn.PairClassifier(n_classes=2, gamma=0.2, alpha=0.01, random_state=0)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """One worker, which gets several batches in each task."""
    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
        "spark.sql.warehouse.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as one:
            yield one


@pytest.fixture
def as_udf(spark, tmp_path, request):
    def register(model, **options):
        name = request.node.name
        sdulearn.save(model, tmp_path / "model.sdu")
        assert cli.run(["register", str(tmp_path / "model.sdu"), "--name", name]) == 0
        return mlflow.pyfunc.spark_udf(spark, f"models:/{name}@champion", **options)

    return register


def answers(frame, column):
    rows = frame.select(column.alias("answer")).select("answer.*").collect()
    return pd.DataFrame([row.asDict() for row in rows])


def assert_as_predicted(answer, model, table):
    assert answer.prediction.tolist() == model.predict(table).tolist()
    np.testing.assert_allclose(answer.score, model.decision_function(table), atol=1e-4)
    np.testing.assert_allclose(answer.probability, model.predict_proba(table)[:, 1], atol=1e-4)


def test_a_table_of_every_type_with_nulls_in_any_order(spark, as_udf):
    days = RNG.integers(0, 300, N_ROWS).tolist()
    cells = {
        "age int": (RNG.integers(20, 50, N_ROWS) + 30 * Y).tolist(),
        "price decimal(6,2)": [Decimal(int(n)) / 100 for n in RNG.integers(9999, size=N_ROWS)],
        "weight float": (RNG.integers(99, size=N_ROWS) / 4).tolist(),
        "garage string": RNG.choice(["None", "Åre", "007"], N_ROWS).tolist(),
        "shop long": RNG.choice([7, 12], N_ROWS).tolist(),
        "member boolean": (RNG.random(N_ROWS) < 0.5).tolist(),
        "joined date": [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in days],
        "seen timestamp": [datetime.datetime(2021, 1, 1, 9) + datetime.timedelta(d) for d in days],
        "place array<double>": RNG.normal(size=(N_ROWS, 3)).tolist(),
    }
    table = pd.DataFrame({field.split()[0]: column for field, column in cells.items()})
    model = sdulearn.TableClassifier(QUICK, categorical=["garage", "shop"])
    model.fit(table, np.where(Y, "stays", "leaves"), **SETS)
    assert not [name for name, kind in model.columns_.items() if kind.startswith("left out")]

    # The first batch is all nulls. Then each column has one null, and a category is new.
    new = pd.DataFrame(dict(zip(table, cells.values(), strict=True)), dtype=object).head(16)
    new.iloc[:4] = None
    for column in range(new.shape[1]):
        new.iloc[4 + column, column] = None
    new.loc[15, "garage"] = "boat"
    frame = spark.createDataFrame(new.to_numpy().tolist(), ", ".join(cells))
    frame = frame.select(functions.lit("other").alias("note"), *reversed(frame.columns))
    classify = as_udf(model)
    answer = answers(frame, classify(functions.struct("*")))
    assert_as_predicted(answer, model, new)
    np.testing.assert_allclose(answer.certified_radius, model.certified_radius(new), atol=1e-6)
    assert answer.unseen.tolist() == [""] * 15 + ["garage = boat"]

    with pytest.raises(Exception, match=r"InputError.*struct"):
        answers(frame, classify(*table))


def test_columns_without_names_go_in_order_and_an_absent_figure_is_null(spark, as_udf):
    X = RNG.integers(0, 4, (N_ROWS, 2)) + 4 * Y[:, None]
    model = sdulearn.PairBoostingClassifier(n_classes=2, max_leaf_nodes=4).fit(X, **SETS)
    frame = spark.createDataFrame(X[:6].tolist(), "a long, b short")
    answer = answers(frame, as_udf(model)("a", "b"))
    assert_as_predicted(answer, model, X[:6])
    assert answer.certified_radius.tolist() == [None] * 6


def networks_in_worker(spark):
    """The worker's process, and how many pretrained networks it has loaded so far."""

    def count(batches):
        from sdulearn.tables.embedding.networks import load_network

        for _ in batches:
            yield pd.DataFrame({"pid": [os.getpid()], "loads": [load_network.cache_info().misses]})

    return tuple(spark.range(1).mapInPandas(count, "pid long, loads long").collect()[0])


def test_texts_are_encoded_by_a_network_that_is_loaded_once(spark, as_udf):
    texts = [f"{'My card is lost' if y else 'A recipe for soup'} {n}" for n, y in enumerate(Y)]
    model = sdulearn.TableClassifier(QUICK, text=["body"])
    model.fit(pd.DataFrame({"body": texts}), **SETS)
    new = [*texts[:12], None, "", "บัตรหาย"]
    rows = spark.sparkContext.parallelize([(text,) for text in new], numSlices=3)
    frame = spark.createDataFrame(rows, "body string")
    classify = as_udf(model)
    worker, n_loads = networks_in_worker(spark)
    for column in (functions.struct("body"), "body"):
        assert_as_predicted(answers(frame, classify(column)), model, pd.DataFrame({"body": new}))
    assert networks_in_worker(spark) == (worker, n_loads + 1)


def test_pictures_come_as_bytes_or_as_paths(spark, as_udf, tmp_path):
    folder = tmp_path / "my photos"
    folder.mkdir()
    paths = [folder / f"{number}.png" for number in range(6)]
    for number, path in enumerate(paths):
        Image.new("RGB", (32, 32), (200 * Y[number], 20 * number, 99)).save(path)
    table = pd.DataFrame({"photo": [str(paths[row % 6]) for row in range(N_ROWS)]})
    model = sdulearn.TableClassifier(QUICK, image=["photo"]).fit(table, **SETS)
    classify = as_udf(model, extra_env={PICTURES_VARIABLE: str(folder)})

    files = (
        spark.read.format("binaryFile").load(str(folder)).coalesce(1).sortWithinPartitions("path")
    )
    for column in (functions.struct(files.content.alias("photo")), "path"):
        assert_as_predicted(answers(files, classify(column)), model, table.head(6))
    names = spark.createDataFrame([("0.png", None), (None, None)], "photo string, content binary")
    expected = pd.DataFrame({"photo": [str(paths[0]), None]})
    assert_as_predicted(answers(names, classify("photo")), model, expected)
    assert_as_predicted(answers(names, classify("content")), model, expected.iloc[[1, 1]])


def test_the_manuals_example(spark, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    register, _, on_spark = examples("production.md")
    for line in register.commands:
        command(line.removeprefix("sdulearn "))
    # The session was started in another folder.
    code = on_spark.text.replace("new.csv", str(tmp_path / "new.csv"))
    exec(code, names := {"mlflow": mlflow})
    expected = sdulearn.load("cells.sdu").predict(pd.read_csv("new.csv"))
    assert [row.prediction for row in names["scored"].collect()] == expected.tolist()
