"""Write the report, and the files behind `dvc metrics` and `dvc plots`."""

from statistics import fmean

from sdulearn.estimation.matched_accuracy import MIN_ESTIMATE
from sdulearn.methods.method import LabelAccess
from sdulearn.pipeline.artifacts.files import write_json
from sdulearn.pipeline.artifacts.layout import METRICS, PLOTS, REPORT
from sdulearn.pipeline.artifacts.records import ReplayResults, mean_figures
from sdulearn.pipeline.artifacts.results import Result
from sdulearn.pipeline.params import Params
from sdulearn.pipeline.provenance import dvc_experiment, git_commit
from sdulearn.pipeline.report import figures, questions, tables
from sdulearn.pipeline.report.markdown import NORM_SIGNS
from sdulearn.pipeline.report.page import write_page
from sdulearn.pipeline.report.sections import DatasetSection
from sdulearn.pipeline.report.summaries import curve_by_budget

_HEADLINE_METRICS = ("clean", "balanced", "constant", "worst", "certified")


def write_report(
    params: Params, results: dict[str, list[Result]], replays: dict[str, ReplayResults]
) -> None:
    """Write results/report/, results/metrics.json and results/plots/. Both are by data set."""
    _write_pages(params, results, replays)
    _write_metrics(results)
    _write_plots(results)


def _write_pages(
    params: Params, results: dict[str, list[Result]], replays: dict[str, ReplayResults]
) -> None:
    sections = [
        DatasetSection(dataset, params.datasets[dataset], methods, replays.get(dataset))
        for dataset, methods in results.items()
    ]
    every_result = [result for section in sections for result in section.results]
    context = {
        "params": params,
        "sections": sections,
        "methods": {result.name: result.method for result in every_result},
        "attacks": tables.attacks_run(every_result),
        "commit": git_commit(),
        "experiment": dvc_experiment(),
        "tables": tables,
        "figures": figures,
        "questions": questions,
        "LabelAccess": LabelAccess,
        "MIN_ESTIMATE": MIN_ESTIMATE,
        "NORM_SIGNS": NORM_SIGNS,
    }
    write_page(
        REPORT / "report.md",
        title="sdulearn report",
        package="sdulearn.pipeline.report",
        template="report.md.jinja",
        context=context,
    )


def _write_metrics(results: dict[str, list[Result]]) -> None:
    metrics = {
        dataset: {result.name: _headline(result) for result in methods}
        for dataset, methods in results.items()
    }
    write_json(METRICS, metrics)


def _headline(result: Result) -> dict[str, float]:
    """The means over the seeds of those headline metrics that were measured."""
    by_name = {name: result.metric(name) for name in _HEADLINE_METRICS}
    return {name: round(fmean(seeds), 4) for name, seeds in by_name.items() if seeds}


def _write_plots(results: dict[str, list[Result]]) -> None:
    """Write each attacked method's mean accuracy against the budget."""
    PLOTS.mkdir(parents=True, exist_ok=True)
    for dataset, methods in results.items():
        for result in methods:
            # DVC needs every column in every file. Without a certificate, no row is certified.
            points = [
                {"certified": 0.0} | mean_figures(seeds)
                for seeds in curve_by_budget(result).values()
            ]
            if points:
                write_json(PLOTS / f"{dataset}.{result.name}.json", points)
