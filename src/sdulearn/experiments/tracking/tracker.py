"""What a stage logs with: its one run, the settings and data that shaped it, and its journal."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sdulearn.experiments.files import (
    DatasetFiles,
    data_fingerprint,
    file_digest,
    journal_file,
    read_dataset_info,
    run_id_file,
    stage_label,
    write_json,
    write_text,
)
from sdulearn.experiments.params import Params
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.meter import hardware
from sdulearn.experiments.tracking.runs import (
    DatasetRecord,
    Run,
    Writer,
    dvc_experiment,
    provenance_tags,
    start_run,
)

_TRAINING_STAGES = ("tune", "train")
_TESTING_STAGES = ("attack", "ablate", "replay")

# The sections of params.yaml that each stage depends on, itself or through earlier stages.
_SECTIONS = {
    "pairs": ("pairs", "seeds"),
    "tune": ("pairs", "threat", "tune"),
    "train": ("pairs", "threat", "tune", "seeds", "device"),
    "attack": ("pairs", "threat", "tune", "seeds", "device", "attack"),
    "ablate": ("pairs", "threat", "tune", "ablate"),
    "replay": ("pairs", "device", "replay"),
    "result": ("pairs", "threat", "tune", "seeds", "device", "attack"),
}


@dataclass(frozen=True)
class Tracker:
    params: Params
    writer: Writer

    @contextmanager
    def stage_run(
        self, stage: str, logged: Mapping[str, Any], *, device: str = "cpu", **subject: str
    ) -> Iterator[Run]:
        """The run of a stage on its `subject`: a `dataset` and a `method`, or a `name`."""
        dataset, method = subject.get("dataset"), subject.get("method")
        name = " ".join([stage, *subject.values()])
        if dvc_experiment():
            name += f" ({dvc_experiment()})"
        params = {"stage": stage, **subject, **logged}
        params |= shaping_settings(self.params, stage, dataset, method)
        tags = provenance_tags()
        datasets = []
        if dataset is not None and stage in _TRAINING_STAGES + _TESTING_STAGES:
            tags["data"] = data_fingerprint(dataset)
            datasets = dataset_records(dataset, with_test_set=stage in _TESTING_STAGES)

        with start_run(self.writer, name, params, tags=tags, hardware=hardware(device)) as run:
            run.describe(descriptions.STAGES[stage])
            run.record.datasets = datasets
            yield run
        label = stage_label(stage, *subject.values())
        write_json(journal_file(label), run.record)
        write_text(run_id_file(label), run.id + "\n")


def log_no_run(stage: str, *subject: str) -> None:
    """For a stage that has nothing to do. It leaves an empty journal, and MLflow as it is."""
    label = stage_label(stage, *subject)
    write_json(journal_file(label), None)
    run_id_file(label).unlink(missing_ok=True)


def dataset_records(dataset: str, *, with_test_set: bool) -> list[DatasetRecord]:
    """A data set's training part, and its test set, as inputs of a run."""
    files = DatasetFiles(dataset)
    info = read_dataset_info(dataset)
    training = DatasetRecord(
        name=dataset,
        digest=data_fingerprint(dataset),
        context="training",
        path=files.folder.as_posix(),
        profile={"pairs": info.pairs, "unlabeled_rows": info.unlabeled},
    )
    if not with_test_set:
        return [training]
    test = DatasetRecord(
        name=f"{dataset}-test",
        digest=file_digest(files.truth),
        context="evaluation",
        path=files.truth.as_posix(),
        profile={},
    )
    return [training, test]


def shaping_settings(
    params: Params, stage: str, dataset: str | None, method: str | None
) -> dict[str, Any]:
    """The settings that shaped a run, under their flat keys, such as `pairs.wrong_answers`.

    The keys of a data set's entry start with `data`, and a method's with `settings` or `search`.
    """
    sections = params.model_dump(include=set(_SECTIONS.get(stage, ())))
    if dataset is not None and stage in _SECTIONS:
        sections["data"] = params.datasets[dataset].model_dump(exclude_none=True)
    if dataset is not None and "tune" in sections:
        sections["tune"] = params.tune_on(dataset, method).model_dump()
    if dataset is not None and method is not None:
        row = params.method_on(dataset, method)
        if method in params.budget(dataset).subsample:
            sections["subsample"] = params.budget(dataset).share_of_rows(method)
        sections["estimator"] = row.estimator.rpartition(".")[2]
        sections["settings"] = row.fixed | row.settings
        sections["search"] = {name: str(values) for name, values in row.search.items()}
        if not row.search:
            del sections["tune"]

    settings: dict[str, Any] = {}
    for section, content in sections.items():
        if isinstance(content, dict):
            settings |= {f"{section}.{key}": value for key, value in content.items()}
        else:
            settings[section] = content
    return settings
