"""Take the outputs of a stage's unchanged steps back from DVC's cache.

A stage runs several steps in one process, since each process spends seconds on imports. DVC knows
only whole stages, and deletes all their outputs when anything has changed. So a stage also writes
a digest of each step's inputs, and its next run repeats only the steps whose digests differ.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sdulearn.experiments.files import (
    RESULTS,
    DatasetFiles,
    MethodFiles,
    content_digest,
    file_digest,
    journal_file,
    plan_file,
    stage_label,
    write_json,
)

_LOCK = Path("dvc.lock")


@dataclass(frozen=True, kw_only=True)
class Step:
    after: tuple[str, ...] = ()
    """The steps of its stage whose outputs it reads."""
    reads: tuple[Path, ...] = ()
    """The outputs of other stages that it reads."""
    writes: tuple[Path, ...]


def steps_on_dataset(dataset: str) -> dict[str, Step]:
    data = DatasetFiles(dataset)
    return {
        "fetch": Step(writes=(data.fetched,)),
        "encode": Step(writes=(data.encoded,)),
        "pairs": Step(after=("fetch", "encode"), writes=(data.folder,)),
    }


def steps_on_method(dataset: str, method: str) -> dict[str, Step]:
    """Neither tune nor train reads the true labels."""
    data, files = DatasetFiles(dataset), MethodFiles(dataset, method)
    first_seed = (data.rows, data.info, data.draw(0), data.labels(method))
    return {
        "tune": Step(reads=first_seed, writes=(files.best,)),
        "train": Step(
            after=("tune",), reads=(data.draws, data.encoding), writes=(files.models, files.train)
        ),
        "attack": Step(
            after=("train",), reads=(data.truth,), writes=(files.attack, files.predictions)
        ),
        "ablate": Step(after=("tune",), reads=(data.truth,), writes=(files.ablate,)),
    }


class Reuse:
    """For one run of the stage that holds these `steps`."""

    def __init__(self, steps: dict[str, Step], subject: list[str]) -> None:
        self._steps, self._subject = steps, subject
        self._file = RESULTS / "steps" / f"{stage_label(*subject)}.json"
        self._digests: dict[str, str] = {}
        for name, step in steps.items():
            files = [plan_file(self._label(name))]
            for path in step.reads:
                files += sorted(path.iterdir()) if path.is_dir() else [path]
            earlier_steps = [self._digests[earlier] for earlier in step.after]
            self._digests[name] = content_digest([file_digest(*files), earlier_steps])

    def restore(self) -> list[str]:
        """Bring back the outputs of the unchanged steps, and name those steps."""
        has_run_before = _LOCK.exists() and self._file.as_posix().encode() in _LOCK.read_bytes()
        if "DVC_STAGE" not in os.environ or not has_run_before:
            return []

        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        # The cache may have been emptied, or another `dvc repro` may be rewriting dvc.lock.
        with suppress(DvcException, OSError):
            last_run = DVCFileSystem(config={"core": {"remote": ""}}, skip_instance_cache=True)
            before = json.loads(last_run.read_text(self._file.as_posix()))
            if before == self._digests:
                return []  # Only `--force` makes DVC run an unchanged stage.
            unchanged = [name for name in self._steps if before.get(name) == self._digests[name]]
            for name in unchanged:
                for path in (*self._steps[name].writes, journal_file(self._label(name))):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    last_run.get(path.as_posix(), str(path), recursive=True)
            return unchanged
        return []

    def record(self) -> None:
        write_json(self._file, self._digests)

    def _label(self, step: str) -> str:
        return stage_label(step, *self._subject)
