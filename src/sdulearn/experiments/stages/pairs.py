"""Hold out the test set, scale, and draw the pairs and unlabeled rows of each seed.

All seeds share one test set. With one each, the rows that tuning saw would be another seed's
test rows. Where the pairs are the user's own, all seeds share those too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import warn_data
from sdulearn.experiments.draws import SplitDataset, give_labels, split_public, write_pairs
from sdulearn.experiments.entries import PublicData
from sdulearn.experiments.files import (
    DatasetFiles,
    data_fingerprint,
    read_arrays,
    write_arrays,
    write_json,
    write_text,
)
from sdulearn.experiments.params import Params
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.models.method import LabelAccess

# Even a class of one row in 200 has some 25 among this many.
_MAX_NAMING_ROWS = 5000


def run(params: Params, tracker: Tracker, dataset: str) -> None:
    entry = params.datasets[dataset]
    logged = params.pairs.model_dump() | {"scaling": entry.scaling}
    with tracker.stage_run("pairs", logged, dataset=dataset) as stage:
        if isinstance(entry, PublicData):
            fetched = read_arrays(DatasetFiles(dataset).fetched)
            split = split_public(fetched["X"], fetched["y"], entry, params)
        else:
            from sdulearn.experiments.own_data.splitting import split_own_data

            split = split_own_data(dataset, entry, params)
        _write_split(split, DatasetFiles(dataset))
        _write_given_labels(split, DatasetFiles(dataset), params)

        stage.tag("data", data_fingerprint(dataset))
        if split.info.withheld is not None:
            stage.tag("withheld", split.info.withheld)
            warn_data(f"No accuracy will be estimated on {dataset}. {split.info.withheld}")
        stage.log_metrics({name: len(rows) for name, rows in split.draws[0].sets.items()})
        stage.log_metrics({"test_rows": len(split.truth["X_test"])})
        stage.log_metrics(split.info.model_dump(include={"source_rows", "used_rows"}))
        if split.info.share is None:
            stage.log_metrics({"classes": split.info.n_classes})
        else:
            stage.log_metrics({"share": split.info.share})


def _write_split(split: SplitDataset, files: DatasetFiles) -> None:
    with atomic_path(files.rows) as draft:
        np.save(draft, split.rows)
    write_arrays(files.truth, **split.truth, **_naming_rows(split))
    write_json(files.info, split.info)
    for seed, supervision in enumerate(split.draws):
        write_pairs(files, seed, supervision)
    if split.encoding is None:
        write_text(files.encoding, "A public data set needs no encoding.\n")
    else:
        from sdulearn.persistence.model_file import save_encoder

        save_encoder(split.encoding, files.encoding)


def _naming_rows(split: SplitDataset) -> dict[str, NDArray[Any]]:
    """Training rows whose labels name a finished model's classes, so that no test label does."""
    if not split.info.labelled:
        return {}
    rows = np.random.default_rng(0).permutation(split.draws[0].rows)[:_MAX_NAMING_ROWS]
    return {"X_naming": split.rows[rows], "y_naming": split.truth["y_train"][rows]}


def _write_given_labels(split: SplitDataset, files: DatasetFiles, params: Params) -> None:
    """Each method gets a file of its own, which is empty unless its row gives it labels."""
    settings = params.pairs.at_prior(split.info.prior)
    for method in params.run.methods:
        access = params.method(method).labels
        by_seed = {}
        suits_classes = split.info.n_classes == 2 or access is LabelAccess.PAIRED_LABELS
        if access is not None and split.info.labelled and suits_classes:
            y = split.truth["y_train"]
            for seed, supervision in enumerate(split.draws):
                by_seed[str(seed)] = give_labels(access, split.rows, y, supervision, settings)
        write_arrays(files.labels(method), **by_seed)
