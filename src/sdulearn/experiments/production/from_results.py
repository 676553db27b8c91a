"""Register the best of a project's present results."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sdulearn.core.errors import InputError
from sdulearn.experiments.digests import own_code
from sdulearn.experiments.entries import AnsweredPairs, files_digest
from sdulearn.experiments.files import MethodFiles, content_digest, data_fingerprint, file_digest
from sdulearn.experiments.params import Params
from sdulearn.experiments.production.final_fit import PreviousVersion, fit_on_all_answers
from sdulearn.experiments.production.ranking import (
    Candidate,
    Figure,
    Ranking,
    choose_dataset,
    find_candidates,
    rank,
)
from sdulearn.experiments.tracking import registry
from sdulearn.experiments.tracking.descriptions import OF_EMBEDDINGS, plain
from sdulearn.experiments.tracking.lineage import seed_runs
from sdulearn.experiments.tracking.registry import Address, Registration, Version, registration_run
from sdulearn.experiments.tracking.signature import describe_model
from sdulearn.experiments.tracking.writer import MlflowWriter
from sdulearn.experiments.trained import load_trained, name_classes, save_trained
from sdulearn.persistence.model_file import save
from sdulearn.tables.io.paths import split_sheet


@dataclass(frozen=True, kw_only=True)
class RegisterRequest:
    """The options of `sdulearn register` in a project."""

    dataset: str | None
    method: str | None
    figure: Figure
    labels: Path | None
    name: str | None
    alias: str | None


@dataclass(frozen=True)
class _LoggedModel:
    id: str
    notes: list[str]


def register_best(params: Params, request: RegisterRequest) -> tuple[Ranking, Registration]:
    """Rank the methods of a data set, and make the winner's model the next version."""
    dataset = choose_dataset(params, request.dataset)
    address = Address(request.name or dataset, request.alias)
    entry = params.datasets[dataset]
    if request.labels is not None and not isinstance(entry, AnsweredPairs):
        raise InputError(f"The classes of {dataset} come from its own labels. Leave out --labels.")

    writer = MlflowWriter(params.tracking.experiment)
    ranking = rank(params, find_candidates(writer, params, dataset, request.method), request.figure)
    best = ranking.best
    previous = registry.current_version(writer.client, address)
    source = {"training": best.candidate.stages["train"].record.key}
    if isinstance(entry, AnsweredPairs):
        # The final fit learns from answers that the training leaves out.
        source["files"] = files_digest(entry)
    if request.labels is not None:
        file, sheet = split_sheet(request.labels)
        source["labels"] = content_digest([file_digest(file), sheet]) if file.is_file() else ""
    version = same = registry.same_model(writer.client, address, source)
    notes = []
    if version is None:
        model = _log_model(writer, params, best.candidate, address, request.labels, previous)
        notes = model.notes
        version = registry.add_version(
            writer.client,
            address,
            model.id,
            tags=_tags(params, ranking) | source,
            description=_describe(writer, ranking, notes),
        )
    beats_constant = best.clean > best.constant and not math.isclose(best.clean, best.constant)
    has_alias = registry.move_alias(writer.client, address, version, beats_constant=beats_constant)
    return ranking, Registration(
        address=address,
        version=version,
        is_new=same is None,
        has_alias=has_alias,
        previous=previous,
        notes=notes,
    )


def _log_model(
    writer: MlflowWriter,
    params: Params,
    winner: Candidate,
    address: Address,
    labels_file: Path | None,
    previous: Version | None,
) -> _LoggedModel:
    result = winner.result
    if isinstance(params.datasets[result.dataset], AnsweredPairs):
        return _log_final_fit(writer, params, winner, address, labels_file, previous)
    if result.info.needs_naming(result.method):
        return _log_named_model(writer, winner, address)
    return _first_seeds_model(writer, winner)


def _first_seeds_model(writer: MlflowWriter, winner: Candidate) -> _LoggedModel:
    """The model of the pairs that the figure came from. Only test labels could pick a seed."""
    run = seed_runs(writer, winner.stages["train"])[0]
    model_id = registry.model_logged_by(writer.client, run.info.run_id)
    return _LoggedModel(model_id, [f"It is the first seed's model of {winner.result.name}."])


def _log_named_model(writer: MlflowWriter, winner: Candidate, address: Address) -> _LoggedModel:
    """The first seed's model, whose classes only now get the names of the data set's."""
    result = winner.result
    logged = {"dataset": result.dataset, "method": result.name}
    with tempfile.TemporaryDirectory() as folder, registration_run(writer, address, logged) as run:
        run.tag("result_run", winner.result_run)
        run.describe(f"Names the classes of {_result_link(writer, winner)}.")
        model = load_trained(MethodFiles(result.dataset, result.name).model(seed=0))
        name_classes(model, result.method, result.dataset)
        file = Path(folder, "model.sdu")
        save_trained(model, result.dataset, file)
        name = f"{result.name}-on-{result.dataset}-named"
        run.record.model = describe_model(name, file, own_code(result.method))

    note = f"It is the first seed's model of {result.name}. Training labels named its classes."
    return _LoggedModel(registry.model_logged_by(writer.client, run.id), [note])


def _log_final_fit(
    writer: MlflowWriter,
    params: Params,
    winner: Candidate,
    address: Address,
    labels_file: Path | None,
    previous: Version | None,
) -> _LoggedModel:
    result = winner.result
    earlier = None if previous is None else PreviousVersion(writer, address.name, previous)
    logged = {"dataset": result.dataset, "method": result.name, **result.best}
    with (
        tempfile.TemporaryDirectory() as folder,
        registration_run(writer, address, logged, device=params.device) as run,
    ):
        run.tag("result_run", winner.result_run)
        run.describe(f"Fits the settings of {_result_link(writer, winner)} on all the answers.")
        fit = fit_on_all_answers(params, result, labels_file=labels_file, previous=earlier)
        run.log_metrics({"pairs": fit.n_pairs})
        file = Path(folder, "model.sdu")
        save(fit.model, file)
        name = f"{result.name}-on-{result.dataset}-all-answers"
        run.record.model = describe_model(name, file, own_code(result.method))

    fitted = f"{result.name} was fitted on all {fit.n_pairs:,} answers, the held-out ones too."
    return _LoggedModel(registry.model_logged_by(writer.client, run.id), [fitted, fit.naming])


def _tags(params: Params, ranking: Ranking) -> dict[str, str]:
    best = ranking.best
    dataset = best.candidate.result.dataset
    tags = {
        "figure": ranking.figure,
        "estimate": f"{best.value:.4f}",
        "balanced": f"{best.balanced:.4f}",
        "constant": f"{best.constant:.4f}",
        "estimated_from": ranking.basis,
        "method": best.method,
        "dataset": dataset,
        "experiment": best.candidate.experiment,
        "data": data_fingerprint(dataset),
        "result_run": best.candidate.result_run,
    }
    if ranking.figure != "clean":
        tags["threat"] = f"{params.threat.epsilon:g} in {params.threat.norm}"
    return tags


def _describe(writer: MlflowWriter, ranking: Ranking, notes: list[str]) -> str:
    best = ranking.best
    compared = ", ".join(plain(standing.method) for standing in ranking.standings)
    paragraphs = [
        f"**{plain(best.method)}** is {plain(best.candidate.result.method.description)}.",
        f"Its {ranking.figure} accuracy is about {best.value:.1%}, estimated without labels from "
        f"{ranking.basis}. Always answering the largest class gives {best.constant:.1%}. The "
        f"methods that were ranked, the best first: {compared}.",
        " ".join(map(plain, notes)),
        f"Result: {_result_link(writer, best.candidate)}",
    ]
    if best.candidate.result.info.embedded:
        paragraphs.append(OF_EMBEDDINGS)
    return "\n\n".join(paragraphs)


def _result_link(writer: MlflowWriter, candidate: Candidate) -> str:
    title = f"{candidate.result.name} on {candidate.result.dataset} ({candidate.experiment})"
    return f"[{plain(title)}]({writer.experiment.link(candidate.result_run)})"
