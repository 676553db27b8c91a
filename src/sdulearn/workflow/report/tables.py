"""The report's Markdown tables."""

from collections.abc import Iterable, Sequence

from sdulearn.workflow.methods import METHODS
from sdulearn.workflow.report.results import NORM_SIGNS, Result, mean_and_sd

LEGEND = (
    "† is given true labels. ‡ predicts one class for at least 99% of the test rows, with at "
    "least one seed."
)
_TITLES = {
    "clean": "clean",
    "balanced": "balanced",
    "constant": "constant",
    "fgsm": "FGSM",
    "pgd": "PGD",
    "cw": "C&W",
    "worst": "worst",
    "certified": "certified",
}


def accuracy_table(results: list[Result]) -> str:
    names = [name for name in _TITLES if name in results[0].attack[0]["metrics"]]
    rows = [[_label(r), *(_percent(r.metric(name)) for name in names)] for r in results]
    return _table(["method", *(_TITLES[name] for name in names)], rows)


def success_table(results: list[Result]) -> str:
    names = [name for name in _TITLES if f"{name}_hit" in results[0].attack[0]["metrics"]]
    rows = [[_label(r), *(_percent(r.metric(f"{name}_hit")) for name in names)] for r in results]
    return _table(["method", *(_TITLES[name] for name in names)], rows)


def other_norms_table(results: list[Result], budgets: dict[str, float]) -> str:
    names = ("fgsm", "pgd", "worst", "certified")
    rows = [
        [
            _label(result),
            f"{NORM_SIGNS[norm]} {epsilon:g}",
            *(_percent(s["other_norms"][norm][name] for s in result.attack) for name in names),
        ]
        for norm, epsilon in budgets.items()
        for result in results
    ]
    return _table(["method", "budget", *(_TITLES[name] for name in names)], rows)


def fit_table(results: list[Result]) -> str:
    rows = []
    for result in results:
        fits = [seed["metrics"] for seed in result.train]
        tuned = ", ".join(f"{name} {_short(value)}" for name, value in result.best.items())
        own = _percent(fit["est_clean"] for fit in fits) if "est_clean" in fits[0] else "–"
        seconds = mean_and_sd(fit["fit_s"] for fit in fits)[0]
        rows.append([_label(result), f"{seconds:.2f}", own, tuned or "–"])
    return _table(["method", "fit (s)", "own estimate of clean", "settings from Optuna"], rows)


def ablation_table(result: Result) -> str:
    names = ("clean", "balanced", "constant", "pgd", "certified")
    rows = []
    for point in result.ablate:
        mark = " ‡" * any(seed["one_class"] for seed in point["seeds"])
        cells = [_percent(seed[name] for seed in point["seeds"]) for name in names]
        rows.append([point["sweep"], _short(point["value"]) + mark, *cells])
    return _table(["changed", "to", *(_TITLES[name] for name in names)], rows)


def _label(result: Result) -> str:
    marks = " †" * METHODS[result.method].uses_labels + " ‡" * any(result.metric("one_class"))
    return result.method + marks


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _percent(shares: Iterable[float]) -> str:
    shares = list(shares)
    mean, sd = mean_and_sd(shares)
    return f"{100 * mean:.1f}" + f" ± {100 * sd:.1f}" * (len(shares) > 1)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
