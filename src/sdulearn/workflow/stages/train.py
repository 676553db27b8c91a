"""Fit the best settings on each seed's pairs."""

import time
from typing import Any

from sdulearn.files.model_file import save
from sdulearn.workflow.arrays import read_rows
from sdulearn.workflow.draws import read_draw, read_given_labels
from sdulearn.workflow.layout import DatasetFiles, MethodFiles, read_json, write_json
from sdulearn.workflow.methods import build
from sdulearn.workflow.metrics import fit_figures, means
from sdulearn.workflow.params import Params
from sdulearn.workflow.progress import progress
from sdulearn.workflow.tracking.runs import stage_run


def run(params: Params, dataset: str, method: str) -> None:
    data, files = DatasetFiles(dataset), MethodFiles(dataset, method)
    X, best = read_rows(data), read_json(files / "best.json")
    with stage_run(
        params.tracking.experiment,
        "train",
        best | {"seeds": params.seeds},
        device=params.device,
        data=data.fingerprint(),
        dataset=dataset,
        method=method,
    ) as stage:
        records: list[dict[str, Any]] = []
        for seed in progress(range(params.seeds), "seeds"):
            model = build(method, params, best, seed)
            y, supervision = read_given_labels(data, method, seed), read_draw(data, seed)
            with stage.child(f"seed {seed}", model.get_params() | {"seed": seed}) as child:
                started = time.perf_counter()
                model.fit(X, y, **vars(supervision))
                metrics = {"fit_s": time.perf_counter() - started, **fit_figures(model)}
                curve = getattr(model, "loss_curve_", [])
                save(model, files.model(seed))
                child.log_metrics(metrics)
                child.log_curve("loss", curve)
                child.log_artifact(files.model(seed))
            records.append({"metrics": metrics, "loss": curve})
        write_json(files / "train.json", records)
        stage.log_metrics(means([record["metrics"] for record in records]))
