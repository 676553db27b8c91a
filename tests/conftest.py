import gc
import os
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from problems import make_problem

os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
# The tests use their own stores and files, whatever the person who runs them has set.
for name in (
    "MLFLOW_TRACKING_URI",
    "SDULEARN_DATA_DIR",
    "SDULEARN_STUDY_URI",
    "SDULEARN_DEBUG",
    "DVC_ROOT",
    "DVC_EXP_NAME",
):
    os.environ.pop(name, None)

gc.set_threshold(100_000)  # As in `cli.main`: the libraries make a million lasting objects.

pytest_plugins = [
    "browser_fixtures",
    "fit_fixtures",
    "page_fixtures",
    "project_fixtures",
    "table_fixtures",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """ART's first import writes a file of settings, and fails if two processes do so at once.

    This runs before the workers start. Importing all of ART here would take seconds.
    """
    runpy.run_path(str(Path(find_spec("art").origin).with_name("config.py")))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures, and so a process. Those that fork share their imports.

    The slow ones come first, so that no process is left to finish them alone.
    """
    for item in items:
        group = "forks" if "forks" in item.keywords else item.path.as_posix()
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: "slow" not in item.keywords)


def pytest_collection_finish():
    gc.freeze()  # pytest ends with several searches for garbage, which can pass the libraries over.


@pytest.fixture(scope="session", autouse=True)
def _own_cache_of_embeddings(tmp_path_factory):
    os.environ["SDULEARN_CACHE_DIR"] = str(tmp_path_factory.mktemp("embeddings"))


@pytest.fixture(scope="session")
def problem():
    return make_problem()


def pytest_make_parametrize_id(val):
    """Archives hold the time of their making, and every process must collect the same names."""
    return "bytes" if isinstance(val, bytes) else None
