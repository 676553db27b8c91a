"""The page that sets the measured figures beside the paper's. Its text is in templates/."""

from functools import partial
from pathlib import Path

from sdulearn.experiments.files import experiment_file, read_json
from sdulearn.experiments.paper import figures, tables
from sdulearn.experiments.paper.claims import ResultsByMethod, verdicts
from sdulearn.experiments.paper.printed import PRINTED, QSG, title
from sdulearn.experiments.params import Params
from sdulearn.experiments.report.figures import ablation_chart
from sdulearn.experiments.report.markdown import write_page
from sdulearn.experiments.report.summaries import sweep_points
from sdulearn.experiments.results import Convergence, GridComparison, Result
from sdulearn.experiments.tracking.descriptions import in_words


def write_paper_page(folder: Path, params: Params, results: dict[str, list[Result]]) -> None:
    """Write README.md, README.html and their pictures, from what `read_results` returns."""
    convergence = None
    if "convergence" in params.paper.experiments:
        convergence = read_json(experiment_file("convergence"), Convergence)
    grid = None
    if "grid" in params.paper.experiments:
        grid = read_json(experiment_file("grid"), GridComparison)

    ran = _without_refused(results)
    every_result = [result for methods in results.values() for result in methods]
    context = {
        "params": params,
        "ran": ran,
        "convergence": convergence,
        "grid": grid,
        "verdicts": verdicts(ran, convergence),
        "absent": [title(dataset) for dataset in PRINTED if dataset not in results],
        "devices": sorted({seed.device for result in every_result for seed in result.train}),
        "centres": _fixed_centres(params),
        "refused": [result for result in every_result if result.refusal],
        "qsg_swept": partial(_qsg_swept, ran),
        "swept": partial(_swept, ran),
        "sweeps_among": _sweeps_among,
        "tables": tables,
        "figures": figures,
        "ablation_chart": ablation_chart,
        "title": title,
        "in_words": in_words,
    }
    write_page(
        folder / "README.md",
        title="Reproducing the paper",
        package="sdulearn.experiments.paper",
        template="README.md.jinja",
        context=context,
    )


def _without_refused(results: dict[str, list[Result]]) -> dict[str, ResultsByMethod]:
    """The results of the methods that were run, for each data set that has any."""
    ran: dict[str, ResultsByMethod] = {}
    for dataset, methods in results.items():
        by_method = {result.name: result for result in methods if not result.refusal}
        if by_method:
            ran[dataset] = by_method
    return ran


def _fixed_centres(params: Params) -> dict[int, list[str]]:
    """For each number of Nyström centres that settings fix, the methods that have it."""
    methods_with: dict[int, list[str]] = {}
    for name in params.run.methods:
        method = params.method(name)
        count = method.settings.get("n_components")
        if method.estimator == "sdulearn.SDUClassifier" and isinstance(count, int):
            methods_with.setdefault(count, []).append(name)
    return methods_with


def _qsg_swept(ran: dict[str, ResultsByMethod], sweep: str) -> list[Result]:
    """QSG-ATSDU's result on each data set on which it has this sweep."""
    found = [results[QSG] for results in ran.values() if QSG in results]
    return [result for result in found if sweep_points(result, sweep)]


def _swept(ran: dict[str, ResultsByMethod], sweeps: list[str]) -> dict[str, list[Result]]:
    """The results that have any of these sweeps, for each data set that has such results."""
    swept = {}
    for dataset, by_method in ran.items():
        results = [result for result in by_method.values() if _sweeps_among([result], sweeps)]
        if results:
            swept[dataset] = results
    return swept


def _sweeps_among(results: list[Result], sweeps: list[str]) -> list[str]:
    """Those of the sweeps that any of the results has."""
    return [sweep for sweep in sweeps if any(sweep_points(result, sweep) for result in results)]
