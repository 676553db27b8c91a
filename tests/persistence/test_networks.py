"""An estimator that holds a torch network is stored without pickle, and loads only if trusted."""

import json
import pickle
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
import torch

import sdulearn
from own_networks import ModuleClassifier, NetworkClassifier
from sdulearn.models.method import Method
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Choices
from sdulearn.persistence.model_file import untrusted_types
from sdulearn.persistence.objects import pack, unpack, untrusted_types_in
from sdulearn.persistence.storable import check_storable

OWN = "own_networks.NetworkClassifier"


def stored(value):
    packed = pack(value, "It")
    return unpack(packed, untrusted_types_in(packed))


@pytest.mark.parametrize(
    ("model", "needed"),
    [
        (NetworkClassifier(), [OWN]),
        (sdulearn.TableClassifier(NetworkClassifier(n_classes=3)), [OWN]),
        (ModuleClassifier(), ["own_networks.ModuleClassifier"]),
        (NetworkClassifier("residual"), [OWN, "own_networks.Residual", "torch.tanh"]),
        (
            NetworkClassifier("recurrent"),
            [OWN, "own_networks.Recurrent", "torch.nn.functional.relu"],
        ),
    ],
    ids=["sequential", "in a table", "a module itself", "own module", "recurrent"],
)
def test_a_network_loads_as_it_was_once_its_code_is_trusted(
    problem, tmp_path, monkeypatch, model, needed
):
    for name in ("Pickler", "Unpickler", "dumps", "loads"):
        monkeypatch.delattr(pickle, name)
    path = tmp_path / "model.sdu"
    sdulearn.save(problem.fit(model), path)
    assert untrusted_types(path) == needed
    for name in needed:
        with pytest.raises(sdulearn.InputError, match="trusted="):
            sdulearn.load(path, trusted=set(needed) - {name})
    loaded = sdulearn.load(path, trusted=needed)
    X = problem.X_test[:50]
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_a_hook_on_a_layer_of_torch_needs_trust():
    layer = torch.nn.Linear(2, 2)
    assert untrusted_types_in(pack(layer, "It")) == []
    layer.register_forward_hook(print)
    with pytest.raises(sdulearn.InputError, match=r"builtins\.print"):
        unpack(pack(layer, "It"), trusted=[])


@pytest.mark.parametrize(
    "tensor",
    [
        torch.arange(12).reshape(3, 4).T[1:],
        torch.tensor(0.1, dtype=torch.bfloat16),
        torch.tensor([True, False]),
        torch.empty(0, 3),
        2 * torch.ones(2, requires_grad=True),
        torch.nn.Parameter(torch.ones(2), requires_grad=False),
    ],
)
def test_a_tensor_keeps_its_values_and_its_kind(tensor):
    loaded = stored(tensor)
    torch.testing.assert_close(loaded, tensor, rtol=0, atol=0)
    assert (type(loaded), loaded.requires_grad) == (type(tensor), tensor.requires_grad)


def test_training_goes_on_as_it_would_have():
    def step(network, optimizer, schedule, generator, dtype, shape):
        optimizer.zero_grad()
        network(torch.randn(shape, generator=generator, dtype=dtype)).square().sum().backward()
        optimizer.step()
        schedule.step()

    network = torch.nn.Linear(3, 2).double()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.1)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    generator = torch.Generator().manual_seed(1)
    parts = [network, optimizer, schedule, generator, torch.float64, torch.Size([5, 3])]
    step(*parts)
    loaded = stored(parts)
    for _ in range(2):
        step(*parts)
        step(*loaded)
    torch.testing.assert_close(loaded[0].state_dict(), network.state_dict(), rtol=0, atol=0)


def test_the_functions_that_files_name_stay_where_they_are():
    optimizer = torch.optim.SGD([torch.ones(1)])
    packed = pack([optimizer, torch.float32, torch.device("cuda"), torch.Generator()], "It")
    nodes = []
    json.loads(ZipFile(BytesIO(packed)).read("schema.json"), object_hook=nodes.append)
    ours = [node for node in nodes if node.get("__module__") == "sdulearn.persistence.tensors"]
    kinds = ("tensor", "dtype", "device", "generator", "optimizer_state")
    assert {node["__class__"] for node in ours} == {f"restore_{kind}" for kind in kinds}
    assert stored(torch.device("cuda")) == torch.device("cpu")


@pytest.mark.parametrize(
    "part",
    [
        torch.eye(2).to_sparse(),
        torch.nn.LazyLinear(2),
        torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(2, 2)),
    ],
    ids=["sparse", "never run", "parametrized"],
)
def test_what_cannot_be_stored_is_named(problem, tmp_path, part):
    model = problem.fit(NetworkClassifier())
    model.extra_ = part
    with pytest.raises(sdulearn.InputError, match="extra_"):
        sdulearn.save(model, tmp_path / "model.sdu")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"settings": {"kind": "lambda"}}, "network_"),
        ({"search": {"kind": Choices(choices=["linear", "lambda"])}}, "network_"),
        ({"settings": {"kind": "pictures"}}, "network_"),
        ({"estimator": "own_networks.StillTraining"}, "eval"),
        ({"estimator": "own_networks.Forgetful"}, "network_"),
        ({"estimator": "own_networks.Mismatched"}, "to_torch"),
    ],
    ids=["lambda", "one choice", "other width", "dropout", "loses its network", "another network"],
)
def test_a_method_that_cannot_be_stored_is_found_without_data(row, cause):
    check_storable(Method(estimator=OWN, description=""))
    with pytest.raises(sdulearn.InputError, match=cause):
        check_storable(Method(**{"estimator": OWN, "description": ""} | row))


def test_built_in_methods_are_not_tried(monkeypatch):
    monkeypatch.setattr(Method, "build", lambda *_, **__: pytest.fail("It was built."))
    for method in METHODS.values():
        check_storable(method)
