"""Check params.yaml and the store, and write the files that tell DVC what must run again.

The plan is one small file for each step. It holds the digest of the step's code, and just the
settings that the step reads. dvc.yaml could name neither: the code is wherever the package is
installed, and what a method reads depends on its row, which is not in params.yaml.
"""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from sdulearn.core.devices import resolve_device
from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.permissions import withheld_by
from sdulearn.expansions.capabilities import ChecksSettings
from sdulearn.experiments.datasets.catalog import SOURCES
from sdulearn.experiments.digests import stage_digest
from sdulearn.experiments.entries import (
    OwnData,
    PublicData,
    files_digest,
    has_texts_or_pictures,
    users_file,
)
from sdulearn.experiments.files import (
    PLAN,
    content_digest,
    plan_file,
    project_root,
    stage_label,
    write_json,
)
from sdulearn.experiments.job import DATA_SWEEPS, SOLVER_SWEEP, SOLVERS, Job, Sample, swept_solvers
from sdulearn.experiments.params import REPLAYED_METHOD, Params, read_yaml, refuse_anchors
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.models.method import Method
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Setting
from sdulearn.persistence.storable import check_storable

Plans = Iterator[tuple[str, dict[str, Any]]]
"""Each step's label, and what its file holds."""

_NEEDED_OF_AN_ESTIMATOR = ("get_params", "set_params", "fit", "predict", "decision_function")
_FOLDERS_OF_DATA = ("data/encoded", "data/pairs", "results", "tracking", "held-out", ".dvc/cache")


def run(params: Params, tracker: Tracker) -> None:
    refuse_anchors()
    check_params(params)
    check_files(params)
    close_folders(params)
    write_plan(params)
    tracker.writer.connect()


def write_plan(params: Params) -> None:
    shutil.rmtree(PLAN, ignore_errors=True)
    for label, content in _plans(params):
        write_json(plan_file(label), content)


def _plans(params: Params) -> Plans:
    methods = {name: params.method(name) for name in params.run.methods}
    for dataset in params.run.datasets:
        yield stage_label("fetch", dataset), _fetch_plan(params, dataset)
        yield stage_label("encode", dataset), _encode_plan(params, dataset)
        yield stage_label("pairs", dataset), _pairs_plan(params, dataset)
        for name in methods:
            yield from _method_plans(Job(params, dataset, name))
        yield stage_label("replay", dataset), _replay_plan(params, dataset)

    for experiment in params.paper.experiments:
        qsg = params.method("qsg-atsdu")
        code = stage_digest("experiment", qsg)
        yield stage_label("experiment", experiment), {"code": code, "settings": qsg.settings}
    descriptions = {name: method.description for name, method in methods.items()}
    settings = content_digest(read_yaml(Path("params.yaml")))
    code = stage_digest("report")
    yield "report", {"code": code, "descriptions": descriptions, "params.yaml": settings}


def _fetch_plan(params: Params, dataset: str) -> dict[str, Any]:
    """It has a digest of the user's tables. The encode step's has one of the pictures."""
    entry = params.datasets[dataset]
    return {
        "code": stage_digest("fetch", users_files=isinstance(entry, OwnData)),
        "entry": entry.model_dump(exclude=entry.not_for_fetch),
        "files": files_digest(entry),
    }


def _pairs_plan(params: Params, dataset: str) -> dict[str, Any]:
    entry = params.datasets[dataset]
    return {
        "code": stage_digest("pairs", users_files=isinstance(entry, OwnData)),
        "entry": entry,
        "pairs": params.pairs,
        "seeds": params.seeds,
        "labels": {name: params.method(name).labels for name in params.run.methods},
    }


def _encode_plan(params: Params, dataset: str) -> dict[str, Any]:
    """The step depends on no file of the user's, so other columns and new answers leave it be."""
    entry = params.datasets[dataset]
    if not has_texts_or_pictures(entry):
        return {}

    from sdulearn.experiments.own_data.entries import columns_to_embed, read_item_table

    columns = columns_to_embed(entry, read_item_table(entry))
    return {"code": stage_digest("encode", users_files=True), "columns": columns}


def _replay_plan(params: Params, dataset: str) -> dict[str, Any]:
    replay = params.replay_on(dataset)
    if replay is None:
        return {}
    method = params.method(REPLAYED_METHOD)
    return {
        "code": stage_digest("replay", method),
        "settings": method.settings,
        "replay": replay.model_dump(exclude={"datasets"}),
        "pairs": params.pairs,
        "device": params.device,
    }


def _method_plans(job: Job) -> Plans:
    """These steps read encoded rows, so none depends on the code that reads users' files."""
    params, method = job.params, job.method
    fitted = {
        "estimator": method.estimator,
        "settings": method.fixed | method.settings,
        "threat": params.threat if method.robust else None,
        "labels": method.labels,
        "skipped": job.is_skipped,
        "share_of_rows": job.share_of_rows,
    }
    tune = {
        "search": method.search,
        "tune": job.tune.model_dump(exclude={"workers"}),
        "wrong_answers": params.pairs.wrong_answers,
    }
    solvers = [params.method_on(job.dataset, name) for name in swept_solvers(job.name, method)]
    ablate = {
        "sweeps": method.ablate,
        "solvers": [(stage_digest("ablate", solver), solver.settings) for solver in solvers],
        "ablate": params.ablate.model_dump(exclude={"datasets"}),
        "pairs": params.pairs,
        "attacked_at": params.threat,
    }
    attack = {"attack": params.attack, "attacked_at": params.threat, "unnamed": method.unnamed}
    for step, has_work, reads in (
        ("tune", job.is_searched, fitted | tune),
        ("train", True, fitted | {"device": params.device, "seeds": params.seeds}),
        ("attack", True, attack),
        ("ablate", job.has_ablations, fitted | ablate),
    ):
        plan = {"code": stage_digest(step, method), **reads} if has_work else {}
        yield stage_label(step, job.dataset, job.name), plan


def check_files(params: Params) -> None:
    for dataset in params.run.datasets:
        for key, name in params.datasets[dataset].files.items():
            file = users_file(name)
            if not file.is_file() and not (key == "points" and file.is_dir()):
                raise InputError(f"params.yaml: datasets.{dataset}.{key}: there is no file {file}.")


def close_folders(params: Params) -> None:
    """Make the folders of rows, models and runs no more open than the user's own files.

    DVC sets the permissions of the files in them.
    """
    entries = [params.datasets[dataset] for dataset in params.run.datasets]
    withheld = withheld_by(users_file(name) for entry in entries for name in entry.files.values())
    for root in {project_root(), Path.cwd()} if withheld else ():
        for folder in (root / name for name in _FOLDERS_OF_DATA):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(folder.stat().st_mode & ~withheld)


def check_params(params: Params) -> None:
    with _under("device"):
        resolve_device(params.device)
    for name, dataset in params.datasets.items():
        if isinstance(dataset, PublicData):
            _check_names(f"datasets.{name}.source", [dataset.source], SOURCES)
    _check_names("run.skip", params.run.skip, params.datasets)
    _check_names("run.skip", chain(*params.run.skip.values()), params.method_names)
    _check_names("ablate.datasets", params.ablate.datasets or [], params.datasets)
    for name in params.run.methods:
        _check_method(name, params)
    if params.replay is not None:
        _check_names("replay.datasets", params.replay.datasets or [], params.datasets)
        _check_method(REPLAYED_METHOD, params)
    _check_names("budgets", params.budgets, params.datasets)
    for name in params.budgets:
        _check_budget(name, params)
    if params.tune.cheaper:
        methods = [*METHODS.values(), *map(params.method, params.run.methods)]
        parameters = {name for method in methods for name in _parameters(method)}
        _check_names("tune.cheaper", params.tune.cheaper, sorted(parameters))


def _check_budget(dataset: str, params: Params) -> None:
    budget = params.budget(dataset)
    key = f"budgets.{dataset}"
    methods = [params.method(name) for name in params.method_names]
    settings = {name for method in methods for name in method.settings}
    sweeps = {name for method in methods for name in method.ablate}
    _check_names(f"{key}.settings", budget.settings, sorted(settings))
    _check_names(f"{key}.sweeps", budget.sweeps or [], sorted(sweeps))
    _check_names(f"{key}.full_search", budget.full_search, params.method_names)
    _check_names(f"{key}.subsample", budget.subsample, params.method_names)
    with _under(f"{key}.settings"):
        for name in params.run.methods:
            _check_settings(params.method_on(dataset, name), params, {})


def _check_method(name: str, params: Params) -> None:
    method = params.method(name)
    key = f"methods.{name}"
    with _under(f"{key}.estimator"):
        parameters = _parameters(method)
    _check_names(f"{key}.settings", method.settings, parameters)
    _check_names(f"{key}.search", method.search, parameters)
    sweeps = [*parameters, *DATA_SWEEPS]
    if name in SOLVERS:
        sweeps.append(SOLVER_SWEEP)
        _check_names(f"{key}.ablate.{SOLVER_SWEEP}", swept_solvers(name, method), SOLVERS)
    _check_names(f"{key}.ablate", method.ablate, sweeps)

    with _under(f"method {name}"):
        _check_settings(method, params, {})
    for parameter, values in method.search.items():
        with _under(f"{key}.search.{parameter}"):
            for value in values.extremes:
                _check_settings(method, params, {parameter: value})
    for sweep, points in method.ablate.items():
        with _under(f"{key}.ablate.{sweep}"):
            for value in points:
                if sweep in DATA_SWEEPS:
                    DATA_SWEEPS[sweep](Sample(1, 1, 0.5, 0), value)
                elif sweep in parameters:
                    _check_settings(method, params, {sweep: value})
    with _under(f"{key}.estimator"):
        threat = params.threat
        check_storable(method, epsilon=threat.epsilon, norm=threat.norm, device=params.device)


def _parameters(method: Method) -> list[str]:
    """The names of the estimator's parameters, after checking that it is an estimator."""
    kind = method.estimator_class()
    missing = [name for name in _NEEDED_OF_AN_ESTIMATOR if name not in dir(kind)]
    if missing:
        raise InputError(
            f"{method.estimator} has no {missing[0]}. Name a scikit-learn classifier whose fit "
            "takes similar, dissimilar and unlabeled."
        )
    try:
        return list(kind().get_params())
    except TypeError as error:
        raise InputError(
            f"{error}. Give every parameter of {method.estimator} a default."
        ) from None


def _check_settings(method: Method, params: Params, overrides: dict[str, Setting]) -> None:
    threat = params.threat
    estimator = method.build(
        overrides, prior=params.pairs.prior, epsilon=threat.epsilon, norm=threat.norm
    )
    if isinstance(estimator, ChecksSettings):
        estimator._check_settings()


def _check_names(key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"params.yaml: {key}: unknown name {name}. {suggestion(name, known)}")


@contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"params.yaml: {key}: {error}") from None
