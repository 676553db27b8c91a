"""The default models, which the first run downloads, on a few texts and drawn pictures."""

import base64
import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file
from sklearn.preprocessing import normalize

import sdulearn
from sdulearn import InputError, serving
from sdulearn.core.devices import CPU
from sdulearn.tables.embedding.cache import cache_in, cache_path
from sdulearn.tables.embedding.embed import embed_pictures, embed_texts, load_network
from sdulearn.tables.embedding.models import files_of, find_model
from simulated_gpu import simulated_gpu

pytestmark = pytest.mark.slow

FOODS = ["pasta", "soup", "bread", "rice", "pancakes", "curry"]
CARDS = ["lost", "stolen", "blocked", "declined", "expired", "broken"]
TEXTS = [
    *(start + food for start in ("How do I cook ", "A good recipe for ") for food in FOODS),
    *(
        start + fault
        for start in ("My bank card is ", "Help, the credit card got ")
        for fault in CARDS
    ),
]
N_PICTURES = 12


def draw(path, number):
    """Red discs for even numbers, and blue stripes for odd ones."""
    image = Image.new("RGB", (96, 80), "white")
    pen = ImageDraw.Draw(image)
    if number % 2:
        for left in range(number, 96, 12):
            pen.line([left, 0, left, 80], "blue", 4)
    else:
        pen.ellipse([15 + number, 15, 65 + number, 65], "red")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def write_pairs(ids, classes):
    first, second = np.triu_indices(len(ids), 1)
    pairs = pd.DataFrame({"a": ids[first], "b": ids[second]})
    pairs = pairs.assign(same=classes[first] == classes[second]).sample(60, random_state=0)
    pairs.to_csv("pairs.csv", index=False)


def linked_copy(model, folder):
    """A folder of the model's files that takes no room."""
    source = files_of(model)
    return Path(shutil.copytree(source, folder, copy_function=lambda a, b: Path(b).symlink_to(a)))


def rewrite(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.unlink()  # Not through the link.
    path.write_text(json.dumps(content))


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_text_is_the_mean_of_its_tokens_whatever_its_batch():
    model = find_model("text")
    texts = ["Où est ma carte ? 🙂", "word " * 100, "half a pair \ud83d"]
    vectors = embed_texts(model, texts)

    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(files_of(model))
    network = AutoModel.from_pretrained(files_of(model), use_kernels=False)
    with torch.no_grad():
        tokens = network(**tokenizer(texts[0], return_tensors="pt")).last_hidden_state
    np.testing.assert_allclose(vectors[:1], normalize(tokens.mean(dim=1)), atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_picture_is_its_class_token():
    model = find_model("image")
    path = Path("a.png")
    Image.open(draw(path, 0)).resize((224, 224)).save(path)
    vectors = embed_pictures(model, [path])

    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(files_of(model), backend="pil")
    network = AutoModel.from_pretrained(files_of(model), use_kernels=False)
    whole = {"do_resize": False, "do_center_crop": False}
    with torch.no_grad(), Image.open(path) as image:
        tokens = network(**processor(image, **whole, return_tensors="pt")).last_hidden_state
    np.testing.assert_allclose(vectors, normalize(tokens[:, 0]), atol=1e-5)


def test_a_folder_of_pictures_from_fit_to_serving(command):
    names = np.array([f"day {number // 6}/{number}.PNG" for number in range(N_PICTURES)])
    for number, name in enumerate(names):
        draw(Path("photos", name), number)
    shapes = np.arange(N_PICTURES) % 2
    write_pairs(names, shapes)
    assert "image (pictures by facebook/dinov2-small)" in command(
        "fit photos --pairs pairs.csv -o model.sdu"
    )
    assert "edits to a picture" in command("predict model.sdu photos -o out.csv")
    predicted = pd.read_csv("out.csv", index_col="id").prediction[names].to_numpy()
    assert np.array_equal(predicted == predicted[0], shapes == 0)

    # The same pictures in a table, under another name, give a model that takes the folder too.
    items = pd.DataFrame({"file": names, "shape": shapes})
    items.to_csv("photos/items.csv", index=False)
    fit = "fit photos/items.csv --pairs pairs.csv -o table.sdu --image file --label-column shape"
    command(f"{fit} --id-column file")
    assert "Clean 100.0%" in command("evaluate table.sdu photos/items.csv --label-column shape")
    command("predict table.sdu photos -o out.csv")
    assert np.array_equal(pd.read_csv("out.csv", index_col="id").prediction[names], shapes)

    served = serving._load_pyfunc("table.sdu")
    new = [draw(Path(f"new/{number}.jpg"), number) for number in (3, 6)]
    encoded = [base64.b64encode(path.read_bytes()).decode() for path in new]
    assert served.predict(pd.DataFrame({"file": encoded})).prediction.tolist() == [1, 0]
    assert served.predict({"file": new[0].read_bytes()}).prediction.tolist() == [1]
    with pytest.raises(InputError, match="opens no paths"):
        served.predict({"file": str(new[0].resolve())})

    Path("photos", names[2]).unlink()
    assert f"items.csv, line 4: The picture photos/{names[2]} was not found" in command(
        fit, fails=True
    )


def test_a_model_in_a_folder_may_move_but_not_change(command):
    topics = np.repeat([0, 1], len(TEXTS) // 2)
    pd.DataFrame({"id": range(len(TEXTS)), "text": TEXTS}).to_csv("texts.csv", index=False)
    write_pairs(np.arange(len(TEXTS)), topics)
    linked_copy(find_model("text"), "encoder")
    command("fit texts.csv --pairs pairs.csv -o model.sdu --text text --text-model encoder")

    Path("encoder").rename("moved")
    load_network.cache_clear()
    Path("new.csv").write_text("id,text\n1,Baking a cake\n2,The ATM kept my debit card\n")
    predict = "predict model.sdu new.csv -o out.csv"
    assert "--text-model" in command(predict, fails=True)
    command(f"{predict} --text-model moved")
    known = sdulearn.load("model.sdu").predict(pd.DataFrame({"text": TEXTS}))
    assert np.array_equal(known == known[0], topics == 0)
    assert pd.read_csv("out.csv").prediction.tolist() == [known[0], known[-1]]

    rewrite(Path("moved/config.json"), lambda config: config.update(layer_norm_eps=0.1))
    assert "differ from those" in command(f"{predict} --text-model moved", fails=True)
    Path("moved").rename("encoder")
    Path("new.csv").write_text("id,text\n1,A text that is in no cache\n")
    assert "differ from those" in command(predict, fails=True)


@pytest.mark.parametrize(
    ("kind", "file", "change"),
    [
        ("text", "modules.json", lambda modules: modules[1].update(type="own.Pooling")),
        (
            "image",
            "config.json",
            lambda config: config.update(
                model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"}
            ),
        ),
    ],
    ids=["text", "image"],
)
def test_a_models_own_code_is_not_run(kind, file, change):
    folder = linked_copy(find_model(kind), "encoder")
    (folder / "own.py").write_text("open('ran', 'w')")
    rewrite(folder / file, change)
    with pytest.raises(InputError, match="code of its own"):
        load_network(find_model(kind, folder), CPU)
    assert not Path("ran").exists()


@pytest.mark.parametrize("kind", ["text", "image"])
def test_loading_opens_no_connection_even_if_a_model_asks_for_a_kernel(kind, monkeypatch):
    folder = linked_copy(find_model(kind), "encoder")
    wish = dict.fromkeys(["attn_implementation", "_attn_implementation"], "somebody/kernel")
    rewrite(folder / "config.json", lambda config: config.update(wish))
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("This test has no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    load_network(find_model(kind, folder), CPU)
    assert attempts == []


@pytest.mark.parametrize(("kind", "other"), [("text", "image"), ("image", "text")])
def test_a_model_of_the_other_kind_is_refused(kind, other):
    with pytest.raises(InputError, match=f"cannot encode.*Give {kind}_model"):
        load_network(find_model(kind, find_model(other).name), CPU)


@pytest.mark.parametrize("kind", ["text", "image"])
def test_a_gpu_gives_the_vectors_of_the_cpu(kind, tmp_path):
    embed = embed_texts if kind == "text" else embed_pictures
    items = TEXTS[:2] if kind == "text" else [draw(Path("a.png"), 0)]
    model = find_model(kind)
    expected = embed(model, items, device="cpu")
    with cache_in(tmp_path), simulated_gpu() as gpu:
        vectors = embed(model, items, device="cuda")
    load_network.cache_clear()
    assert gpu.n_operations > 100
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def fit_on_texts(command, name, options):
    write_pairs(np.arange(24), np.arange(24) // 12)
    command(f"fit {name} --pairs pairs.csv --first-row 0 -o model.sdu {options}")


def test_texts_are_read_whole_or_said_to_be_unreadable(command):
    pd.DataFrame({"body": TEXTS}).to_json("items.jsonl", orient="records", lines=True)
    fit_on_texts(command, "items.jsonl", "--text body")
    notice = "This message is confidential and meant for its addressee alone. " * 25
    texts = [notice + "How do I cook soup? " * 50, notice + "My card is lost. " * 50, "บัตรหาย"]
    pd.DataFrame({"body": texts}).to_csv("new.csv", index=False)
    assert "--text-model" in command("predict model.sdu new.csv -o out.csv")
    out = pd.read_csv("out.csv")
    assert out.prediction[0] != out.prediction[1]
    assert out.outside_data[2]

    cached = cache_path().read_bytes()
    serving._load_pyfunc("model.sdu").predict(["A client's own words"])
    assert cache_path().read_bytes() == cached
    served = serving._load_pyfunc("model.sdu").predict(TEXTS[:2])
    expected = sdulearn.load("model.sdu").decision_function(pd.DataFrame({"body": TEXTS[:2]}))
    np.testing.assert_allclose(served.score, expected, atol=1e-4)
    pd.DataFrame({"body": ["🍕🍜" * n for n in range(1, 25)]}).to_csv("emoji.csv", index=False)
    line = "fit emoji.csv --text body --pairs pairs.csv --first-row 0 -o emoji.sdu"
    assert "--text-model" in command(line, fails=True)


def test_a_model_of_lines_with_no_header_predicts_every_line(command):
    Path("lines.txt").write_text("\n".join(TEXTS))
    fit_on_texts(command, "lines.txt", "--no-header --separator tab --text 1")
    command("predict model.sdu lines.txt -o out.csv")
    assert pd.read_csv("out.csv").id.tolist() == list(range(24))


def test_a_text_model_that_lacks_weights_is_refused():
    folder = linked_copy(find_model("text"), "partial")
    weights = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    kept = {name: tensor for name, tensor in weights.items() if "layer.5" not in name}
    save_file(kept, folder / "model.safetensors")
    with pytest.raises(InputError, match="lacks some of the weights"):
        load_network(find_model("text", folder), CPU)


def test_a_model_of_format_2_still_cuts_its_texts_and_crops_its_pictures():
    def photo(shape, left):
        image = Image.new("RGB", (320, 180), "white")
        getattr(ImageDraw.Draw(image), shape)((left, 50, left + 80, 130), fill="black")
        image.save(f"{shape}.png")
        return f"{shape}.png"

    bodies = ["please read this notice. " * 100 + "my bill is wrong", "the parcel is late"]
    items = pd.DataFrame({"body": bodies, "photo": [photo("rectangle", 120), photo("ellipse", 0)]})
    model = sdulearn.load(Path(__file__).parents[2] / "release/models/2-embedded.sdu")
    np.testing.assert_allclose(model.decision_function(items), [0.6405215, 0.7584574], atol=1e-4)
