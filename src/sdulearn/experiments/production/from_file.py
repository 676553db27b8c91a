"""Register a model file as it is, inside a project or in a folder that is none."""

import math
from pathlib import Path

from sdulearn.core.errors import InputError
from sdulearn.evaluation.measurement import Measurement
from sdulearn.expansions.capabilities import EstimatesAccuracy
from sdulearn.experiments.files import file_digest
from sdulearn.experiments.params import load_params
from sdulearn.experiments.production.final_fit import PreviousVersion
from sdulearn.experiments.production.meaning import keeps_meaning
from sdulearn.experiments.project import project_format
from sdulearn.experiments.tracking import registry
from sdulearn.experiments.tracking.descriptions import in_words, plain
from sdulearn.experiments.tracking.registry import Address, Registration, registration_run
from sdulearn.experiments.tracking.signature import describe_model
from sdulearn.experiments.tracking.writer import MlflowWriter
from sdulearn.persistence.model_file import load, untrusted_types
from sdulearn.tables.classifier import TableClassifier, as_table_model

# That of a new project, so that `sdulearn init` in this folder finds the runs.
_DEFAULT_EXPERIMENT = "sdulearn"


def register_file(file: Path, *, name: str | None, alias: str | None) -> Registration:
    """Make the file the next version of `name`, which is by default the file's own name."""
    if own_types := untrusted_types(file):
        raise InputError(
            f"{file} needs code that is not sdulearn's ({in_words(own_types)}), which a file "
            "cannot bring along. Add the estimator under `methods` in a project's params.yaml, run "
            "`dvc repro`, and then `sdulearn register` with no file."
        )
    model = as_table_model(load(file))
    address = Address(name or file.stem, alias)
    estimator = model.estimator_
    tags = {"method": type(estimator).__name__, "file": file.name, "file_digest": file_digest(file)}
    classes = in_words(model.classes_)
    notes = [f"It is {file.name} as it was saved: a {tags['method']} of the classes {classes}."]
    if (measured := Measurement.stored_in(estimator)) is not None:
        tags["figure"] = "clean"
        tags["estimate"] = f"{measured.accuracy:.4f}"
        tags["estimated_from"] = f"a check of {measured.n_rows} random rows"
        notes.append(f"Its clean accuracy is {measured}.")
    elif isinstance(estimator, EstimatesAccuracy) and math.isfinite(estimator.accuracy_):
        tags["figure"] = "clean"
        tags["estimate"] = f"{estimator.accuracy_:.4f}"
        tags["estimated_from"] = "the fit's own held-out pairs"
        notes.append(f"Its fit estimated its clean accuracy at {estimator.accuracy_:.1%}.")

    writer = MlflowWriter(_experiment_name())
    previous = registry.current_version(writer.client, address)
    if previous is not None and previous.tags.get("file_digest") != tags["file_digest"]:
        notes.append(_check_meaning(model, PreviousVersion(writer, address.name, previous)))
    version = same = registry.same_model(
        writer.client, address, {"file_digest": tags["file_digest"]}
    )
    if version is None:
        description = " ".join(map(plain, notes))
        with registration_run(writer, address, {"file": file.name}) as run:
            run.describe(description)
            # MLflow allows a dot in the name of a registered model, but not of a logged one.
            run.record.model = describe_model(address.name.replace(".", "-"), file)
        model_id = registry.model_logged_by(writer.client, run.id)
        version = registry.add_version(
            writer.client, address, model_id, tags=tags, description=description
        )
    constant = max(getattr(estimator, "class_shares_", [0.0]))
    beats_constant = float(tags.get("estimate", math.inf)) > round(constant, 4)
    has_alias = registry.move_alias(writer.client, address, version, beats_constant=beats_constant)
    return Registration(
        address=address,
        version=version,
        is_new=same is None,
        has_alias=has_alias,
        previous=previous,
        notes=notes,
    )


def _check_meaning(model: TableClassifier, previous: PreviousVersion) -> str:
    """A sentence on why the classes mean what programs expect of them, or else an error."""
    names = model.classes_.tolist()
    if all(isinstance(name, str) and not name.startswith("unnamed ") for name in names):
        return "Labels named them."
    if keeps_meaning(previous.load(), model):
        return f"They keep their meaning from version {previous.version.number}."
    raise InputError(
        f"{previous} seems to mean other things by its classes than this file does, so nothing was "
        "registered. Fit with --labels that give the classes their earlier names, or start another "
        "registered model with --name."
    )


def _experiment_name() -> str:
    if project_format(Path()) is None:
        return _DEFAULT_EXPERIMENT
    return load_params().tracking.experiment
