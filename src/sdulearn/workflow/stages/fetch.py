"""Get a data set's rows and their two classes, unscaled."""

from sdulearn.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.workflow.arrays import write_arrays
from sdulearn.workflow.layout import DatasetFiles, fingerprint, project_root
from sdulearn.workflow.params import Params
from sdulearn.workflow.tracking.runs import stage_run


def run(params: Params, dataset: str) -> None:
    entry, files = params.datasets[dataset], DatasetFiles(dataset)
    logged = entry.model_dump(include={"source", "positive", "negative"})
    with stage_run(params.tracking.experiment, "fetch", logged, dataset=dataset) as stage:
        data = load_source(SOURCES[entry.source], project_root() / "data/downloads")
        X, y = two_classes(data, entry.positive, entry.negative)
        write_arrays(files.fetched, X=X, y=y)
        stage.tag("data", fingerprint([files.fetched]))
        stage.log_metrics({"rows": len(X), "features": X.shape[1], "share": y.mean()})
