"""One of the paper's two experiments on digits, which fit no table of methods."""

from pathlib import Path

from sdulearn.core.errors import InputError
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.experiments.draws import SplitDataset, split_public
from sdulearn.experiments.entries import PublicData
from sdulearn.experiments.files import experiment_file, write_json
from sdulearn.experiments.paper.convergence import measure_convergence
from sdulearn.experiments.paper.grid import compare_searches
from sdulearn.experiments.params import Params
from sdulearn.experiments.tracking.tracker import Tracker

_EXPERIMENTS = {"convergence": measure_convergence, "grid": compare_searches}


def run(params: Params, tracker: Tracker, experiment: str) -> None:
    logged = {"seeds": params.seeds, **params.threat.model_dump()}
    with tracker.stage_run("experiment", logged, name=experiment) as stage:
        measured = _EXPERIMENTS[experiment](params, split_digits(params))
        write_json(experiment_file(experiment), measured)
        stage.log_artifact(experiment_file(experiment))


def split_digits(params: Params) -> SplitDataset:
    """As the pairs stage would split them, whether or not `run.datasets` selects them."""
    entry = params.datasets.get("digits")
    if not isinstance(entry, PublicData):
        raise InputError("paper.experiments need the entry datasets.digits. Put it back.")
    # scikit-learn ships the digits, so nothing is read from the folder.
    digits = load_source(SOURCES["digits"], Path())
    return split_public(*two_classes(digits, entry.positive, entry.negative), entry, params)
