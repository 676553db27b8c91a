"""Get a data set's rows and their two classes, unscaled. A user's files are read and checked."""

from pathlib import Path

from sdulearn.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.workflow.arrays import write_arrays
from sdulearn.workflow.layout import DatasetFiles, fingerprint, project_root
from sdulearn.workflow.params import AnsweredPairs, LabelledTable, Params, PublicData
from sdulearn.workflow.tracking.runs import stage_run


def run(params: Params, dataset: str) -> None:
    entry, files = params.datasets[dataset], DatasetFiles(dataset)
    logged = entry.model_dump(exclude=entry.not_for_fetch)
    with stage_run(params.tracking.experiment, "fetch", logged, dataset=dataset) as stage:
        if isinstance(entry, PublicData):
            data = load_source(SOURCES[entry.source], project_root() / "data/downloads")
            X, y = two_classes(data, entry.positive, entry.negative)
            write_arrays(files.fetched, X=X, y=y)
            stage.log_metrics({"rows": len(X), "features": X.shape[1], "share": y.mean()})
        else:
            stage.log_metrics({"rows": _check_files(entry, files.fetched)})
        stage.tag("data", fingerprint([files.fetched]))


def _check_files(entry: LabelledTable | AnsweredPairs, out: Path) -> int:
    """Only a digest is kept. Cells become numbers in the pairs stage, after the split."""
    from sdulearn.files.tables.reading import split_sheet
    from sdulearn.workflow.own_data import read_answered, read_labelled

    read = read_labelled(entry) if isinstance(entry, LabelledTable) else read_answered(entry)
    paths = [split_sheet(project_root() / name)[0] for name in entry.files.values()]
    write_arrays(out, digest=fingerprint(paths))
    return len(read[0].rows)
