"""Write the report, and the files behind `dvc metrics` and `dvc plots`."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from sdulearn.evaluation.matched_accuracy import MIN_ESTIMATE
from sdulearn.experiments.comparison import wording
from sdulearn.experiments.comparison.standings import Comparison, Entry, compare, mean_ranks
from sdulearn.experiments.entries import AnsweredPairs, LabelledTable, PublicData
from sdulearn.experiments.files import METRICS, PLOTS, REPORT, DatasetInfo, write_json
from sdulearn.experiments.params import Params
from sdulearn.experiments.report import figures, tables
from sdulearn.experiments.report.markdown import NORM_SIGNS, write_page
from sdulearn.experiments.report.summaries import curve_by_budget, predicts_one_class
from sdulearn.experiments.results import (
    AttackResults,
    ReplayResults,
    Result,
    is_reference,
    mean_figures,
)
from sdulearn.experiments.tracking.runs import dvc_experiment, git_commit
from sdulearn.models.method import LabelAccess

_HEADLINE_METRICS = ("clean", "balanced", "constant", "worst", "certified")


@dataclass(frozen=True)
class DatasetSection:
    """What the report's template needs to know about one data set."""

    name: str
    entry: PublicData | LabelledTable | AnsweredPairs
    """The data set's entry in params.yaml."""
    results: list[Result]
    """One for each selected method, whether or not it was run."""
    replay: ReplayResults | None
    """None if params.yaml asks for none on this data set."""

    @property
    def is_public(self) -> bool:
        return isinstance(self.entry, PublicData)

    @property
    def info(self) -> DatasetInfo:
        return self.results[0].info

    @property
    def test_set(self) -> AttackResults:
        """For the numbers of test rows and of held-out pairs, which all methods share."""
        return (self.ran or self.results)[0].attack

    @property
    def ran(self) -> list[Result]:
        return [result for result in self.results if not result.refusal]

    @cached_property
    def entries(self) -> list[Entry]:
        return [
            Entry(
                dataset=self.name,
                method=result.name,
                is_reference=is_reference(result.method),
                figures=result.figures,
                predictions=result.predictions,
            )
            for result in self.ran
            if result.predictions is not None
        ]

    @cached_property
    def comparison(self) -> Comparison | None:
        """None unless two methods were tested."""
        return compare(self.entries)[0] if len(self.entries) > 1 else None

    @property
    def attacked(self) -> list[Result]:
        return [result for result in self.ran if curve_by_budget(result)]

    @property
    def self_assessed(self) -> list[Result]:
        return [result for result in self.ran if tables.own_estimates(result)]

    @property
    def withheld_own_estimates(self) -> dict[str, list[str]]:
        """For each method that withheld its own estimate with some seeds, their reasons."""
        reasons = {
            result.name: [seed.withheld for seed in result.train if seed.withheld]
            for result in self.ran
        }
        return {name: given for name, given in reasons.items() if given}

    @property
    def with_learning_curves(self) -> list[Result]:
        return [result for result in self.ran if any(seed.loss for seed in result.train)]

    @property
    def ablated(self) -> list[Result]:
        return [result for result in self.ran if result.ablate]

    @property
    def sweeps(self) -> list[str]:
        """What any method's ablations changed."""
        sweeps = [point.sweep for result in self.ablated for point in result.ablate]
        return list(dict.fromkeys(sweeps))

    @property
    def has_other_norms(self) -> bool:
        return any(seed.other_norms for result in self.ran for seed in result.attack.seeds)

    @property
    def has_one_class_model(self) -> bool:
        return any(predicts_one_class(result) for result in self.ran)

    @property
    def devices(self) -> list[str]:
        return sorted({seed.device for result in self.ran for seed in result.train})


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
        "ranks": mean_ranks([entry for section in sections for entry in section.entries]),
        "wording": wording,
        "tables": tables,
        "figures": figures,
        "LabelAccess": LabelAccess,
        "MIN_ESTIMATE": MIN_ESTIMATE,
        "NORM_SIGNS": NORM_SIGNS,
    }
    write_page(
        REPORT / "report.md",
        title="sdulearn report",
        package="sdulearn.experiments.report",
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
