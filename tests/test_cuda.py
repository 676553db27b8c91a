"""The `cuda` branches against the CPU: on a real GPU if there is one, or else on a simulated one.

Tests that take `simulated` always use the simulation, since they look inside it or break it.
"""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

import sdulearn
from problems import answer, gaussians, make_problem
from sdulearn import PairClassifier, QSGClassifier, SDUClassifier
from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.core.devices import CPU, free_bytes, resolve_device
from sdulearn.core.errors import InputError, TooLargeError
from sdulearn.core.kernels import rbf_kernel
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.experiments.tracking.meter import Meter, hardware
from sdulearn.model_selection import PairSearchCV
from sdulearn.models.method import LabelAccess, accepted_by
from sdulearn.models.method_table import METHODS
from sdulearn.models.pair import engine
from simulated_gpu import DEVICE, simulated_gpu

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_search")]

MIB = 1 << 20
QUICK = {
    "alpha": 0.01,
    "attack_steps": 2,
    "gamma": 0.1,
    "n_components": 24,
    "n_steps": 8,
    "tol": 0.05,
}
ON_A_DEVICE = [name for name, method in METHODS.items() if "device" in method.build().get_params()]


@pytest.fixture
def gpu():
    with nullcontext() if torch.cuda.is_available() else simulated_gpu():
        yield


@pytest.fixture
def simulated():
    with simulated_gpu() as gpu:
        yield gpu


@pytest.fixture
def tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.fixture(scope="module")
def small():
    problem = make_problem(100, 100)
    return replace(problem, X_test=problem.X_test[:100], y_test=problem.y_test[:100])


def fit(name, problem, device, **settings):
    method = METHODS[name]
    quick = accepted_by(method.build(), QUICK | settings)
    model = method.build(quick, prior=0.7, epsilon=0.2, device=device)
    return problem.fit(model, y=problem.y if method.labels is LabelAccess.PAIRED_LABELS else None)


@pytest.mark.parametrize("name", ON_A_DEVICE)
def test_a_gpu_fit_agrees_with_the_cpu_and_loads_there(gpu, small, tmp_path, name):
    X = small.X_test
    on_gpu = fit(name, small, "cuda")
    assert on_gpu._expansion.device.type == "cuda"
    assert np.mean(fit(name, small, "cpu").predict(X) == on_gpu.predict(X)) >= 0.98

    sdulearn.save(on_gpu, tmp_path / "model.sdu")
    moved = sdulearn.load(tmp_path / "model.sdu").set_params(device="cpu")
    np.testing.assert_allclose(moved.decision_function(X), on_gpu.decision_function(X), atol=1e-8)
    np.testing.assert_allclose(moved.certified_radius(X), on_gpu.certified_radius(X), rtol=1e-3)


def test_the_search_for_gamma_and_alpha_runs_on_sparse_rows(gpu, small):
    model = PairClassifier(n_classes=2, n_components=24, random_state=0, device="cuda")
    small.fit(model, X=sparse.csr_array(small.X))
    assert small.accuracy(model) > 0.9


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_pairs_of_neighbours_are_fitted_on_the_device(gpu):
    X, y = gaussians(300, np.random.default_rng(0), gap=3.0, width=10)
    nearest = NearestNeighbors(n_neighbors=1).fit(X).kneighbors(return_distance=False)
    similar, dissimilar = answer(np.column_stack([np.arange(150), nearest[:150]]), y)
    model = PairClassifier(gamma=0.05, n_components=24, random_state=0, device="cuda")
    model.fit(X, similar=similar, dissimilar=dissimilar)
    assert "graph" in model.selection_["candidate"].tolist()
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("attack", [fgsm, pgd, carlini_wagner])
@pytest.mark.parametrize("name", ["pair", "qsg-atsdu"])
def test_attacks_agree_with_the_cpu(gpu, small, name, attack):
    model = fit(name, small, "cpu").set_params(device="cuda")
    X, y = small.X_test, small.y_test
    on_gpu = model.score(attack(model, X, y, epsilon=1.0, bounds=(-9, 9)), y)
    model.set_params(device="cpu")
    on_cpu = model.score(attack(model, X, y, epsilon=1.0, bounds=(-9, 9)), y)
    assert on_gpu == pytest.approx(on_cpu, abs=0.011)
    assert on_gpu < small.accuracy(model)


@pytest.mark.parametrize("name", ["pair", "qsg-atsdu", "constant"])
@pytest.mark.parametrize(
    "threat",
    [
        AttackPlan(epsilon=1.0, steps=3, fixed=[4, 5]),
        ChangeLimits(features=[0, 1, 2], half_widths=1.0, categories=[[4, 5]]),
    ],
    ids=["ball", "limits"],
)
def test_evaluation_at_a_threshold_agrees_with_the_cpu(gpu, small, name, threat):
    def with_category(X):
        return np.column_stack([X, X[:, 3] > 0, X[:, 3] <= 0])

    model = fit(name, replace(small, X=with_category(small.X)), "cpu")
    model.set_params(device="cuda")
    arguments = (with_category(small.X_test), small.y_test, threat)
    on_gpu = evaluate_model(model, *arguments, threshold=0.2).metrics
    on_cpu = evaluate_model(model.set_params(device="cpu"), *arguments, threshold=0.2).metrics
    assert on_gpu.certified == on_cpu.certified > 0
    assert on_gpu.worst == pytest.approx(on_cpu.worst, abs=0.011)


def test_arguments_may_be_cuda_tensors(gpu, small):
    def cuda(values):
        return torch.tensor(values, device="cuda")

    confidence = np.repeat([0.9, 0.1], [len(small.similar), len(small.dissimilar)])
    model = SDUClassifier(risk="sconf", prior=0.7, n_components=24, random_state=0)
    expected = small.accuracy(small.fit(model, confidence=confidence))
    pairs = {name: cuda(rows) for name, rows in small.pairs.items()}
    model.fit(cuda(small.X), confidence=cuda(confidence), **pairs)
    X, y = cuda(small.X_test), cuda(small.y_test)
    assert model.score(X, y, sample_weight=cuda(np.ones(len(y)))) == expected

    low, high = small.X_test.min(axis=0), small.X_test.max(axis=0)
    moved = fgsm(model, X, y, epsilon=5.0, bounds=(cuda(low), cuda(high)))
    np.testing.assert_array_equal(moved, fgsm(model, X, y, epsilon=5.0, bounds=(low, high)))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_fit_works_under_inference_mode(gpu, small, device):
    with torch.inference_mode():
        model = fit("pair-robust", small, device)
    expected = fit("pair-robust", small, device).decision_function(small.X)
    np.testing.assert_allclose(model.decision_function(small.X), expected)


def test_tf32_does_not_reach_the_kernels_exponent(gpu, tf32):
    points = torch.tensor(np.random.default_rng(0).normal(size=(256, 62)))
    exact = torch.exp(-0.01 * torch.cdist(points, points) ** 2)
    on_gpu = points.float().cuda()
    np.testing.assert_allclose(rbf_kernel(on_gpu, on_gpu, 0.01).cpu(), exact, atol=5e-6)
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("name", ["pair-robust", "qsg-atsdu"])
def test_certificates_do_not_depend_on_tf32(gpu, tf32, small, name):
    model = fit(name, small, "cuda")
    on_gpu = model.certified_radius(small.X_test)
    on_cpu = model.set_params(device="cpu").certified_radius(small.X_test)
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-3)


def test_nested_meters_each_see_their_gpu_peak(gpu):
    outer = Meter(hardware("cuda"))
    torch.ones(16 * MIB, dtype=torch.uint8, device="cuda").max()
    inner = Meter(hardware("cuda")).stop()
    figures = outer.stop()
    assert figures["gpu_mib"] >= inner["gpu_mib"] + 15
    assert figures["gpu_s"] >= inner["gpu_s"] >= 0
    assert figures["gpu_s"] > 0
    assert "gpu_s" not in Meter(hardware("cpu")).stop()


def test_memory_in_torchs_cache_counts_as_free(simulated):
    kept = torch.empty(MIB, dtype=torch.uint8, device="cuda")
    torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")
    assert free_bytes(DEVICE) == simulated.capacity - kept.nbytes


def test_a_loaded_model_is_uploaded_once_and_follows_its_device(simulated, small, tmp_path):
    sdulearn.save(fit("pair", small, "cpu"), tmp_path / "model.sdu")
    model = sdulearn.load(tmp_path / "model.sdu").set_params(device="cuda")
    row = small.X_test[:1]

    def cost_of_a_radius():
        simulated.uploaded_bytes = simulated.n_operations = 0
        model.certified_radius(row)
        return simulated.uploaded_bytes, simulated.n_operations

    first_bytes, first_operations = cost_of_a_radius()
    later_bytes, later_operations = cost_of_a_radius()
    assert first_bytes > later_bytes == row.nbytes
    assert first_operations > later_operations

    model.set_params(device="cpu")
    model.predict(row)
    assert cost_of_a_radius() == (0, 0)
    assert simulated.allocated == 0


@pytest.mark.parametrize(("n_rows", "n_features"), [(9000, 2), (1200, 100)])
def test_eigenproblems_come_in_batches_that_suit_cusolver_and_the_memory(n_rows, n_features):
    rng = np.random.default_rng(0)
    ones = torch.ones(n_features, dtype=torch.float64)
    centres = torch.tensor(rng.normal(size=(3, n_features))).float()
    expansion = RBFExpansion(
        weights=torch.ones(3).double(),
        bias=-1.0,
        origin=ones,
        scales=ones,
        centres=centres,
        gamma=0.01,
        order=2,
    )
    with simulated_gpu(capacity=128 * MIB) as gpu:
        expansion = expansion.to(DEVICE)
        expansion.over_rows(expansion.certified_radius, rng.normal(size=(n_rows, n_features)))
    batch_sizes = [shape[0] for shape in gpu.eigenproblem_shapes]
    assert sum(batch_sizes) == n_rows
    assert max(batch_sizes) <= 4096


def test_a_gpu_that_torch_has_no_code_for_is_passed_over_or_refused():
    with simulated_gpu():
        assert resolve_device("auto") == DEVICE
    with simulated_gpu(has_kernels=False):
        with pytest.warns(RuntimeWarning, match="no kernel image.*The CPU is used"):
            assert resolve_device("auto") == CPU
        with pytest.raises(InputError, match=r"no kernel image.*choose 'cpu'"):
            resolve_device("cuda")


def test_running_out_of_gpu_memory_is_a_refusal(small):
    model = QSGClassifier(n_steps=2, n_components=4000, prior=0.7)
    with simulated_gpu(capacity=4 * MIB), pytest.raises(TooLargeError, match="out of memory"):
        small.fit(model)
    assert not model.__sklearn_is_fitted__()


def test_a_search_goes_on_after_a_trial_that_ran_out_of_memory(small):
    search = PairSearchCV(
        QSGClassifier(n_steps=2, prior=0.7, random_state=0),
        {"n_components": [4000, 8]},
        n_trials=4,
        cv=2,
        random_state=0,
    )
    with simulated_gpu(capacity=4 * MIB):
        small.fit(search)
    assert search.best_params_ == {"n_components": 8}
    assert any(
        "out of memory" in trial.user_attrs.get("error", "") for trial in search.study_.trials
    )


@pytest.mark.parametrize(
    "mix",
    [
        lambda host, device: host + device,
        lambda host, device: host @ device[:],
        lambda host, device: torch.cat([device.exp(), host]),
        lambda host, device: host.add_(device.sum()),
        lambda host, device: host[device.long()],
        lambda host, device: device.index_put_((device.long(),), host),
        lambda host, device: np.asarray(device),
    ],
)
def test_the_simulation_fails_where_devices_mix(simulated, mix):
    host = torch.ones(2)
    mix(host.clone(), host.clone())
    with pytest.raises((RuntimeError, TypeError), match=r"same device|on the cpu|to numpy"):
        mix(host, host.cuda())


def test_the_simulation_rounds_products_as_tf32_does(simulated, tf32):
    matrix = torch.tensor([[1 + 2**-10, 1 + 2**-12]], device="cuda")
    assert (matrix @ torch.eye(2, device="cuda")).tolist() == [[1 + 2**-10, 1]]


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_a_graph_and_labels_teach_many_classes(gpu, monkeypatch):
    monkeypatch.setattr(engine, "simplest_unbeaten", lambda *_, **__: engine.GRAPH)
    X, y = make_blobs(210, centers=6 * np.eye(3, 60), random_state=0)
    pairs = np.arange(120).reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    known = np.where(np.arange(210) >= 200, y, -1)
    model = PairClassifier(n_classes=3, gamma=0.005, n_components=20, random_state=0, device="cuda")
    model.fit(X, known, similar=pairs[is_same], dissimilar=pairs[~is_same])
    assert model.uses_graph_
    assert model.score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore:The accuracy is not estimated")
@pytest.mark.parametrize("name", ["pair-robust", "supervised", "kmeans", "constant"])
def test_many_classes_are_fitted_attacked_and_certified_as_on_the_cpu(gpu, name):
    X, y = make_blobs(300, centers=4 * np.eye(3, 5), random_state=0)
    pairs = np.arange(200).reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    method = METHODS[name]
    quick = accepted_by(method.build(), QUICK | {"n_components": 12})
    model = method.build(quick, n_classes=3, epsilon=0.5, device="cuda")
    model.fit(X, y if method.labels else None, similar=pairs[is_same], dissimilar=pairs[~is_same])
    assert model._expansion.device.type == "cuda"

    X, y = X[-40:], model.predict(X[-40:])
    threats = [AttackPlan(epsilon=1.5, steps=3), ChangeLimits(features=[0, 1], half_widths=1.0)]
    on_gpu = [evaluate_model(model, X, y, threat).metrics for threat in threats]
    model.set_params(device="cpu")
    on_cpu = [evaluate_model(model, X, y, threat).metrics for threat in threats]
    for gpu_metrics, cpu_metrics in zip(on_gpu, on_cpu, strict=True):
        assert gpu_metrics.certified == cpu_metrics.certified
        assert gpu_metrics.worst == pytest.approx(cpu_metrics.worst, abs=0.03)
