import pytest

import shortcuts
from fit_fixtures import shorten_searches


@pytest.fixture(scope="module", autouse=True)
def _shortcuts():
    """For a whole module, since its tests may share a finished project."""
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.take_all(patch)
        shorten_searches(patch)
        yield
