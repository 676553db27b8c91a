"""Change one thing at a time, with the rest at the tuned settings.

The figures are for reading. Nothing is chosen by them, since they come from the test set.
"""

from sdulearn.errors import TooLargeError
from sdulearn.workflow.layout import DatasetFiles, MethodFiles, read_json, write_json
from sdulearn.workflow.methods import build
from sdulearn.workflow.metrics import means
from sdulearn.workflow.params import Params, Setting
from sdulearn.workflow.progress import progress
from sdulearn.workflow.sweeps import DATA_SWEEPS
from sdulearn.workflow.tracking.runs import stage_run


def run(params: Params, dataset: str, method: str) -> None:
    sweeps, files = params.methods[method].ablate, MethodFiles(dataset, method)
    points = [(sweep, value) for sweep, values in sweeps.items() for value in values]
    with stage_run(
        params.tracking.experiment,
        "ablate",
        params.ablate.model_dump(),
        device=params.device if points else "cpu",
        data=DatasetFiles(dataset).fingerprint(),
        dataset=dataset,
        method=method,
    ) as stage:
        records = []
        for sweep, value in progress(points, "points"):
            with stage.child(f"{sweep} {value}", {"sweep": sweep, sweep: value}) as child:
                try:
                    seeds = _measure(params, dataset, method, sweep, value)
                except TooLargeError as refusal:
                    child.refuse(refusal)
                    continue
                child.log_metrics(means(seeds))
            records.append({"sweep": sweep, "value": value, "seeds": seeds})
        write_json(files / "ablate.json", records)
        stage.log_artifact(files / "ablate.json")


def _measure(
    params: Params, dataset: str, method: str, sweep: str, value: Setting
) -> list[dict[str, float]]:
    from sdulearn.evaluation.robustness import Examination, clean_metrics, standard_attacks
    from sdulearn.workflow.arrays import read_arrays, read_rows
    from sdulearn.workflow.draws import draw, fit_arguments, make_extra

    entry, data, threat = params.datasets[dataset], DatasetFiles(dataset), params.threat
    X, truth = read_rows(data), read_arrays(data.truth)
    X_test, y_test = (truth[name][: params.ablate.test_rows] for name in ("X_test", "y_test"))
    settings = read_json(MethodFiles(dataset, method) / "best.json")
    sizes = entry.pairs, entry.unlabeled
    if sweep in DATA_SWEEPS:
        sizes = DATA_SWEEPS[sweep](entry, value)
    else:
        settings[sweep] = value
    pgd = {"pgd": standard_attacks(threat.norm, params.ablate.steps, n_restarts=0)["pgd"]}

    seeds = []
    for seed in range(params.ablate.seeds):
        supervision = draw(truth["y_train"], sizes, params.pairs, seed)
        extra = make_extra(method, X, truth["y_train"], supervision, params.pairs)
        model = build(method, params, settings, seed).fit(
            X, **fit_arguments(method, supervision, extra)
        )
        metrics = clean_metrics(model.predict(X_test), y_test) | {"pairs": sizes[0]}
        if hasattr(model, "certified_radius"):
            examination = Examination(model, X_test, y_test, threat.norm)
            metrics |= examination.attack(pgd, threat.epsilon) | examination.robust(threat.epsilon)
        seeds.append(metrics)
    return seeds
