"""The pipeline on texts and pictures."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sdulearn
from sdulearn import cli
from sdulearn.core.errors import InputError
from sdulearn.experiments.files import PLAN, REPORT, DatasetFiles, MethodFiles, read_json
from sdulearn.experiments.params import load_params
from sdulearn.experiments.results import ReplayResults
from sdulearn.experiments.stages.check import check_files, write_plan
from sdulearn.tables.embedding import cache, embed, models

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FOODS = ["soup", "bread", "rice", "pasta", "fish", "eggs", "cake", "beans", "salad", "stew"]
CITIES = ["Paris", "Rome", "Oslo", "Lima", "Cairo", "Tokyo", "Delhi", "Bern", "Quito", "Seoul"]
COOKING = ["How do I cook {}", "A recipe for {}", "My {} needs salt", "I burned the {}"]
TRAVEL = ["A flight to {}", "Hotels in {}", "The next train to {}", "A visa for my trip to {}"]
SETTINGS = {
    "run.datasets": ["mine"],
    "run.methods": ["pair"],
    "seeds": 1,
    "attack.other_norms": {},
    "methods.pair": {"settings": {"gamma": 0.5, "alpha": 1e-3}, "ablate": {}},
}


def write_texts():
    texts = [phrase.format(food) for phrase in COOKING for food in FOODS]
    texts += [phrase.format(city) for phrase in TRAVEL for city in CITIES]
    table = pd.DataFrame({"message": texts, "topic": np.repeat(["cooking", "travel"], 40)})
    table.to_csv("texts.csv", index=False)
    return table


def write_picture(name, colour):
    Path("photos").mkdir(exist_ok=True)
    Image.new("RGB", (8, 8), colour).save(Path("photos", name))


def encode_plan():
    """What DVC compares, to tell whether the stage must run."""
    params = load_params()
    check_files(params)
    write_plan(params)
    return (PLAN / "encode.mine.json").read_text()


def forbid(*arguments, **keywords):
    pytest.fail("The pretrained model was needed.")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_texts_are_encoded_once_and_the_registered_model_reads_new_ones(project, monkeypatch):
    write_texts()
    entry = {"table": "texts.csv", "label": "topic", "text": ["message"]}
    replay = {"answers": [20], "seeds": 1, "most_rows": 100}
    project.set(SETTINGS | {"datasets.mine": entry, "replay": replay})
    project.stage("fetch", "mine")
    project.stage("encode", "mine")

    # Running it again takes the vectors from the user's cache, and gives DVC the same files.
    folder = DatasetFiles("mine").encoded
    stored = {file.name: file.read_bytes() for file in folder.iterdir()}
    with monkeypatch.context() as without_model:
        without_model.setattr(embed, "load_network", forbid)
        without_model.setattr(models, "_snapshot", forbid)
        shutil.rmtree(folder)
        project.stage("encode", "mine")

        # The later stages need only those files, as on a colleague's machine.
        without_model.setenv(cache.CACHE_VARIABLE, "an-empty-cache")
        project.stage("pairs", "mine")
        for stage in ("tune", "train", "attack", "ablate"):
            project.stage(stage, "mine", "pair")
        project.stage("replay", "mine")
        project.stage("report")
        project.stage("track")
        assert cli.run(["register"]) == 0
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == stored

    report = (REPORT / "report.md").read_text()
    assert TEXT_MODEL in report
    assert "embedding alone" in report
    (seed,) = read_json(DatasetFiles("mine").replay, ReplayResults).seeds
    assert min(seed.chosen[20].balanced, seed.labels[20].balanced) > 0.9
    (pairs,) = project.runs("params.stage = 'pairs'")
    encoded = project.client.get_run(pairs.data.tags["encode_run"]).data
    assert (encoded.params["text_model"], encoded.metrics["items"]) == (TEXT_MODEL, 80)

    new = pd.DataFrame({"message": ["Bake the potatoes with garlic", "Book a ferry to Dublin"]})
    trained = sdulearn.load(MethodFiles("mine", "pair").model(0))
    assert trained.columns_ == {"message": f"texts by {TEXT_MODEL}"}
    served = project.load_model("models:/mine@champion")
    assert served.predict(new)["prediction"].tolist() == ["cooking", "travel"]
    requirements = next(Path("tracking").rglob("requirements.txt"))
    assert "sentence-transformers==" in requirements.read_text()


@pytest.mark.slow
def test_only_a_text_or_the_model_makes_the_stage_run_again(project):
    table = write_texts()
    entry = {"table": "texts.csv", "label": "topic", "text": ["message"]}
    project.set(SETTINGS | {"datasets.mine": entry})
    plans = [encode_plan()]

    table.assign(topic="other", length=3).to_csv("texts.csv", index=False)
    project.set({"seeds": 4, "run.methods": ["kmeans"], "datasets.mine.pairs": 9, "pairs.seed": 1})
    assert encode_plan() == plans[0]

    table.replace("Hotels in Rome", "Hostels in Rome").to_csv("texts.csv", index=False)
    plans.append(encode_plan())
    project.set({"datasets.mine.text_model": "my-model"})
    plans.append(encode_plan())
    Path("my-model").mkdir()
    for weights in (b"first", b"second"):
        Path("my-model/model.safetensors").write_bytes(weights)
        plans.append(encode_plan())
    assert len(set(plans)) == len(plans)


@pytest.mark.slow
def test_a_folders_pictures_count_by_content_and_name_and_its_answers_do_not(project):
    write_picture("a.png", "red")
    write_picture("b.png", "blue")
    Path("pairs.csv").write_text("a,b,answer\na.png,b.png,same\n")
    project.set(SETTINGS | {"datasets.mine": {"points": "photos", "pairs": "pairs.csv"}})
    plans = [encode_plan()]

    Path("pairs.csv").write_text("a,b,answer\na.png,b.png,different\n")
    write_picture("a.png", "red")
    assert encode_plan() == plans[0]

    write_picture("a.png", "green")
    plans.append(encode_plan())
    Path("photos/b.png").rename("photos/c.png")
    plans.append(encode_plan())
    assert len(set(plans)) == len(plans)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"image": ["photo"]}, r"gone\.png was not found"), ({"text": ["foto"]}, "mean photo")],
)
def test_a_missing_picture_or_column_is_named_before_any_work(project, columns, message):
    write_picture("a.png", "red")
    Path("table.csv").write_text("photo,kind\nphotos/a.png,cat\nphotos/gone.png,dog\n")
    project.set(SETTINGS | {"datasets.mine": {"table": "table.csv", "label": "kind", **columns}})
    with pytest.raises(InputError, match=message):
        encode_plan()
