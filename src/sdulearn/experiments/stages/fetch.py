"""Get a data set's rows and their classes, unscaled.

Of a user's files it keeps only a digest: their cells become numbers after the split, in `pairs`.
"""

from sdulearn.experiments.datasets.catalog import SOURCES, load_source, many_classes, two_classes
from sdulearn.experiments.entries import PublicData, files_digest
from sdulearn.experiments.files import DatasetFiles, file_digest, project_root, write_arrays
from sdulearn.experiments.params import Params
from sdulearn.experiments.tracking.tracker import Tracker


def run(params: Params, tracker: Tracker, dataset: str) -> None:
    entry = params.datasets[dataset]
    fetched = DatasetFiles(dataset).fetched
    logged = entry.model_dump(exclude=entry.not_for_fetch)
    with tracker.stage_run("fetch", logged, dataset=dataset) as stage:
        if isinstance(entry, PublicData):
            data = load_source(SOURCES[entry.source], project_root() / "data/downloads")
            if entry.classes is None:
                X, y = two_classes(data, entry.positive, entry.negative)
                stage.log_metrics({"share": y.mean()})
            else:
                X, y = many_classes(data, entry.classes)
            write_arrays(fetched, X=X, y=y)
            stage.log_metrics({"rows": len(X), "features": X.shape[1]})
        else:
            write_arrays(fetched, digest=files_digest(entry))
        stage.tag("data", file_digest(fetched))
