import pytest

from sdulearn.models.method_table import METHODS


@pytest.fixture(autouse=True)
def _short_searches(monkeypatch, short_search):
    """Settings under which the default method needs no search, and the others a short one."""
    for name, value in {"gamma": 0.2, "alpha": 1e-3, "n_components": 40}.items():
        monkeypatch.setitem(METHODS["pair"].settings, name, value)
    monkeypatch.setitem(METHODS["pair-robust"].settings, "n_components", 40)
    monkeypatch.setattr("sdulearn.cli.fit.N_TRIALS", 1)
