"""What lets a fit grow: the memory budget, mapped and sparse rows, and no wait for each block."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.utils._python_dispatch import TorchDispatchMode

from problems import make_problem
from sdulearn import PairClassifier, QSGClassifier
from sdulearn.core import devices

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_search")]

PAIR = {"n_classes": 2, "gamma": 0.1, "alpha": 1e-4, "n_components": 20, "random_state": 0}
MODELS = [PairClassifier(**PAIR), QSGClassifier(n_steps=10, n_passes=0.1, random_state=0)]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("sdulearn.core.arrays._CPU_BLOCK", 1)


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_the_memory_budget_changes_no_bit_of_the_result(small_blocks, problem, epsilon):
    least = devices.solver_bytes(20, len(problem.X))
    budgets = [None, (least + 1) / devices.GIB, (least + 4 * 20 * 300) / devices.GIB]
    models = [problem.fit(PairClassifier(**PAIR, epsilon=epsilon, memory_gib=b)) for b in budgets]
    for model in models[1:]:
        np.testing.assert_array_equal(*(m.decision_function(problem.X) for m in (model, models[0])))


def test_a_budget_that_cannot_be_kept_gets_a_warning(problem):
    with pytest.warns(UserWarning, match="over the budget.*raise memory_gib"):
        problem.fit(PairClassifier(**PAIR, memory_gib=1e-6))


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_mapped_rows_give_the_same_model(model, problem, tmp_path):
    np.save(tmp_path / "rows.npy", problem.X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    scores = [problem.fit(model, X=X).decision_function(X) for X in (mapped, problem.X)]
    np.testing.assert_array_equal(*scores)


def test_mapped_rows_get_a_smaller_budget(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "free_bytes", lambda device: 100 * devices.GIB)
    mapped = np.memmap(tmp_path / "rows", mode="w+", shape=(2, 2))
    cpu = torch.device("cpu")
    assert devices.default_budget(mapped, cpu) < 2 * devices.GIB
    assert devices.default_budget(np.array(mapped), cpu) == 8 * devices.GIB


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_sparse_rows_are_made_dense_only_in_blocks(small_blocks, monkeypatch, model):
    problem, heights, to_array = make_problem(2000, 1000), [], sparse.csr_array.toarray
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda X: heights.append(X.shape[0]) or to_array(X)
    )
    X = sparse.csr_array(problem.X)
    problem.fit(model, X=X).certified_radius(X)
    assert 0 < max(heights) <= 512


class Waits(TorchDispatchMode):
    """Counts the operations whose result the host must wait for on a GPU."""

    names = ("_local_scalar_dense", "nonzero", "bincount", "unique", "masked_select", "equal")
    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.count += any(name in function.__name__ for name in self.names)
        return function(*arguments, **options or {})


@pytest.mark.filterwarnings("ignore:The solver")
@pytest.mark.parametrize("model", [PairClassifier(**PAIR, max_iter=3), MODELS[1]], ids=type)
def test_more_blocks_bring_no_more_waits(monkeypatch, model):
    # The solver asks once an iteration whether it is done, so fix their number.
    monkeypatch.setattr("sdulearn.core.lbfgs._PATIENCE", 1000)
    problem, counts = make_problem(1500, 500), []
    for size in (1 << 20, 1):
        monkeypatch.setattr("sdulearn.core.arrays._CPU_BLOCK", size)
        with Waits() as waits, torch.no_grad():
            problem.fit(model).certified_radius(problem.X)
        counts.append(waits.count)
    assert counts[0] == counts[1] > 0
