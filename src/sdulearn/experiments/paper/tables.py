"""The tables of the paper's page."""

from statistics import fmean

from sdulearn.experiments.paper.claims import (
    ResultsByMethod,
    Verdict,
    mean_objective,
    solver_points,
)
from sdulearn.experiments.paper.printed import (
    ADVERSARIAL,
    PRINTED_SECONDS,
    PROTOCOL,
    QSG,
    TUNED_MARGIN,
    printed_accuracies,
    title,
)
from sdulearn.experiments.params import Params
from sdulearn.experiments.report.markdown import Markdown, percent, table
from sdulearn.experiments.report.summaries import measured
from sdulearn.experiments.report.tables import ONE_CLASS_MARK, label
from sdulearn.experiments.results import GridComparison, Result

# The metrics that the paper's tables lack.
_STRICTER_VIEW = ["balanced", "constant", "worst", "certified"]
_SUBSAMPLE_MARK = "§"


def verdict_table(verdicts: list[Verdict]) -> Markdown:
    rows = [[verdict.claim, verdict.outcome] for verdict in verdicts]
    return table(["claim or question", "verdict"], rows, n_text_columns=2)


def budget_table(params: Params, ran: dict[str, ResultsByMethod]) -> Markdown:
    """The size of each data set, and of the search that every method gets on it."""
    rows = []
    for dataset, results in ran.items():
        result = next(iter(results.values()))
        tune = params.tune_on(dataset)
        searched_pairs = min(tune.most_pairs, result.info.pairs)
        sizes = [result.info.pairs, result.info.unlabeled, result.attack.rows]
        counts = [*sizes, tune.trials, searched_pairs]
        rows.append([title(dataset), *(f"{count:,}" for count in counts)])
    return table(["data", "pairs", "unlabeled rows", "test rows", "trials", "pairs searched"], rows)


def accuracy_table(results: ResultsByMethod) -> Markdown:
    """One of Tables 3 to 5."""
    rows = []
    for result in results.values():
        if result.name not in ADVERSARIAL:
            stricter = [percent(result.metric(name)) for name in _STRICTER_VIEW]
            rows.append([_marked_label(result), *_protocol_cells(result), *stricter])
    return table(["method", *PROTOCOL.values(), *_STRICTER_VIEW], rows)


def solver_table(ran: dict[str, ResultsByMethod]) -> Markdown | None:
    """What each solver reaches at QSG-ATSDU's tuned settings, or None if that was not tried."""
    names = ["clean", "balanced", "constant", "pgd"]
    rows = []
    for dataset, results in ran.items():
        points = solver_points(results[QSG]) if QSG in results else {}
        for solver, point in points.items():
            mark = f" {ONE_CLASS_MARK}" if any(seed.one_class for seed in point.seeds) else ""
            accuracies = [percent(measured(point.seeds, name)) for name in names]
            objective = f"{mean_objective(point):.3f}"
            rows.append([title(dataset), solver + mark, objective, *accuracies])
    if not rows:
        return None
    header = ["data", "solver", "objective", "clean", "balanced", "constant", "attacked"]
    return table(header, rows, n_text_columns=2)


def margin_table(ran: dict[str, ResultsByMethod]) -> Markdown | None:
    """The share of the margin that each search picked, or None if none searched it."""
    rows = [
        [title(dataset), f"{results[TUNED_MARGIN].best['margin_share']:.2f}"]
        for dataset, results in ran.items()
        if TUNED_MARGIN in results and "margin_share" in results[TUNED_MARGIN].best
    ]
    return table(["data", "share of the margin"], rows) if rows else None


def adversarial_table(ran: dict[str, ResultsByMethod]) -> Markdown | None:
    """Table 6, or None if no data set has both QSG-ATSDU and a variant of AT-SDU."""
    names = ["balanced", "constant", "worst"]
    rows = []
    for dataset, results in ran.items():
        variants = [results[method] for method in ADVERSARIAL if method in results]
        if QSG not in results or not variants:
            continue
        for result in [*variants, results[QSG]]:
            rows.append(
                [
                    title(dataset),
                    _marked_label(result),
                    *_protocol_cells(result),
                    *(percent(result.metric(name)) for name in names),
                    f"{result.fit_seconds:.1f}",
                    _time_ratio(result, results[QSG]),
                ]
            )
    if not rows:
        return None
    header = ["data", "method", *PROTOCOL.values(), *names, "fit (s)", "times QSG's"]
    return table(header, rows, n_text_columns=2)


def lead_table(ran: dict[str, ResultsByMethod], variant: str) -> Markdown | None:
    """A variant's lead over QSG-ATSDU, or None if no data set has both."""
    names = ["clean", "balanced", "worst", "certified"]
    rows = []
    for dataset, results in ran.items():
        if results.keys() >= {QSG, variant}:
            changed, qsg = results[variant], results[QSG]
            gaps = [fmean(changed.metric(name)) - fmean(qsg.metric(name)) for name in names]
            rows.append([title(dataset), *(f"{100 * gap:+.1f}" for gap in gaps)])
    if not rows:
        return None
    return table(["data", *names], rows)


def search_table(comparison: GridComparison) -> Markdown:
    """What the grid and Optuna spent, and what their choices scored."""
    searches = {"grid": comparison.grid, "optuna": comparison.optuna}
    rows = [
        [
            search,
            f"{fmean(seed.fits for seed in seeds):,.0f}",
            percent([seed.score for seed in seeds]),
            percent([seed.clean for seed in seeds]),
            percent([seed.balanced for seed in seeds]),
            percent([seed.constant for seed in seeds]),
        ]
        for search, seeds in searches.items()
    ]
    return table(["search", "fits", "label-free score", "clean", "balanced", "constant"], rows)


def optuna_lead(comparison: GridComparison) -> float:
    """The test accuracy of Optuna's choice less that of the grid's, in percentage points."""
    by_optuna = fmean(seed.clean for seed in comparison.optuna)
    by_grid = fmean(seed.clean for seed in comparison.grid)
    return 100 * (by_optuna - by_grid)


def _marked_label(result: Result) -> str:
    return f"{label(result)} {_SUBSAMPLE_MARK}" if result.share_of_rows < 1 else label(result)


def _protocol_cells(result: Result) -> list[str]:
    """Our cells, each with the paper's figure in brackets if it has this row."""
    ours = {name: percent(result.metric(name)) for name in PROTOCOL}
    printed = printed_accuracies(result.dataset, result.name)
    if printed is None:
        return list(ours.values())
    return [Markdown(f"{cell} *({printed[name]:.1f})*") for name, cell in ours.items()]


def _time_ratio(result: Result, qsg: Result) -> str:
    """How many times as long as QSG-ATSDU a fit takes, with the paper's ratio in brackets."""
    ours = f"{result.fit_seconds / qsg.fit_seconds:.1f}"
    printed = PRINTED_SECONDS.get(result.dataset)
    if printed is None:
        return ours
    return Markdown(f"{ours} *({printed[result.name] / printed[QSG]:.1f})*")
