import pytest


@pytest.fixture
def short_search(monkeypatch):
    shorten_searches(monkeypatch)


def shorten_searches(patch):
    """Cut the rough fits that only start or rank others, and the training of prototypes.

    They are most of a small fit's time. Tests of how good the defaults are do not take this.
    """
    from sdulearn.evaluation import pilot
    from sdulearn.models.pair import clusters, distillation, global_search, local_search, starts

    for stopping in (
        clusters._STOPPING,
        distillation._SEARCH_STOPPING,
        global_search._SEARCH_STOPPING,
        local_search._SEARCH_STOPPING,
        starts._STOPPING,
    ):
        patch.setitem(vars(stopping), "max_iter", 5)
    patch.setattr(pilot, "_N_FREQUENCIES", 32)
    patch.setattr("sdulearn.models.pair.prototypes._MIN_STEPS", 40)
