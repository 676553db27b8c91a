"""Check params.yaml and the store, and write the plan, which tells DVC what must run again.

The plan is one small file for each stage. It holds the digest of the stage's code, and the part of
the method's row that the stage reads. dvc.yaml could name neither: the code is wherever the package
is installed, and a method's defaults are not in params.yaml.
"""

import shutil
from collections.abc import Iterator
from typing import Any

from sdulearn.pipeline.artifacts.files import write_json
from sdulearn.pipeline.artifacts.layout import PLAN, stage_label
from sdulearn.pipeline.digests import stage_digest
from sdulearn.pipeline.params import REPLAYED_METHOD, OwnData, Params
from sdulearn.pipeline.params.checks import check_params
from sdulearn.pipeline.sources import has_texts_or_pictures, write_sources
from sdulearn.pipeline.sweeps import swept_solvers
from sdulearn.pipeline.tracking.tracker import Tracker

Plans = Iterator[tuple[str, dict[str, Any]]]
"""Each stage's label, and what its file holds."""


def run(params: Params, tracker: Tracker) -> None:
    check_params(params)
    write_sources(params)
    write_plan(params)
    tracker.writer.connect()


def write_plan(params: Params) -> None:
    shutil.rmtree(PLAN, ignore_errors=True)
    for label, content in _plans(params):
        write_json(PLAN / f"{label}.json", content)


def _plans(params: Params) -> Plans:
    methods = {name: params.method(name) for name in params.run.methods}
    labels = {name: method.labels for name, method in methods.items()}
    for dataset in params.run.datasets:
        users_files = isinstance(params.datasets[dataset], OwnData)
        fetch = stage_digest("fetch", users_files=users_files)
        yield stage_label("fetch", dataset), {"code": fetch}
        yield stage_label("encode", dataset), _encode_plan(params, dataset)
        pairs = stage_digest("pairs", users_files=users_files)
        yield stage_label("pairs", dataset), {"code": pairs, "labels": labels}
        for name in methods:
            yield from _method_plans(params, dataset, name)
        yield stage_label("replay", dataset), _replay_plan(params, dataset)

    for experiment in params.paper.experiments:
        qsg = params.method("qsg-atsdu")
        code = stage_digest("experiment", qsg)
        yield stage_label("experiment", experiment), {"code": code, "settings": qsg.settings}
    descriptions = {name: method.description for name, method in methods.items()}
    yield "report", {"code": stage_digest("report"), "descriptions": descriptions}


def _encode_plan(params: Params, dataset: str) -> dict[str, Any]:
    """The stage depends on no file of the user's, so other columns and new answers leave it be."""
    entry = params.datasets[dataset]
    if not has_texts_or_pictures(entry):
        return {}

    from sdulearn.pipeline.own_data.entries import columns_to_embed, read_item_table

    columns = columns_to_embed(entry, read_item_table(entry))
    return {"code": stage_digest("encode", users_files=True), "columns": columns}


def _replay_plan(params: Params, dataset: str) -> dict[str, Any]:
    """It holds the section `replay` too, since DVC refuses to name one that params.yaml lacks."""
    replay = params.replay_on(dataset)
    if replay is None:
        return {}
    method = params.method(REPLAYED_METHOD)
    return {
        "code": stage_digest("replay", method),
        "settings": method.settings,
        "replay": replay.model_dump(exclude={"datasets"}),
    }


def _method_plans(params: Params, dataset: str, name: str) -> Plans:
    """These stages read encoded rows, so none depends on the code that reads users' files."""
    method = params.method_on(dataset, name)
    budget = params.budget(dataset)
    search = {"search": method.search, **budget.search_sizes(name)}
    solvers = [params.method_on(dataset, solver) for solver in swept_solvers(name, method)]
    ablate = {
        "ablate": method.ablate,
        "solvers": [(stage_digest("ablate", solver), solver.settings) for solver in solvers],
    }
    fitted = {
        "estimator": method.estimator,
        "settings": method.fixed | method.settings,
        "robust": method.robust,
        "labels": method.labels,
        "skipped": params.skips(dataset, name),
        "share_of_rows": budget.share_of_rows(name),
    }
    for stage, reads in (
        ("tune", fitted | search),
        ("train", fitted),
        ("attack", {"unnamed": method.unnamed}),
        ("ablate", fitted | ablate),
    ):
        yield stage_label(stage, dataset, name), {"code": stage_digest(stage, method), **reads}
