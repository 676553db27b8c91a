"""The report's Markdown tables."""

import math
from collections.abc import Iterable, Sequence

from sdulearn.workflow.methods import METHODS
from sdulearn.workflow.params import Params
from sdulearn.workflow.report.results import NORM_SIGNS, Result, column, mean_and_sd

_TITLES = {
    "clean": "clean",
    "balanced": "balanced",
    "constant": "constant",
    "fgsm": "FGSM",
    "pgd": "PGD",
    "cw": "C&W",
    "box": "black box",
    "worst": "worst",
    "certified": "certified",
}


def accuracy_table(results: list[Result], suffix: str = "") -> str:
    """With the suffix "_hit", the attacks' success rates."""
    named = []
    for result in results:
        named.append((_label(result), result))
        if base := result.base_learner():
            named.append((_label(base, f"{result.method}'s base learner alone"), base))
    names = [name for name in _TITLES if any(result.metric(name + suffix) for result in results)]
    names = names or ["clean"]
    rows = [[label, *(_percent(r.metric(name + suffix)) for name in names)] for label, r in named]
    return _table(["method", *(_TITLES[name] for name in names)], rows)


def notes(results: list[Result], params: Params) -> str:
    """What the marks and the dashes of the accuracy table mean."""
    lines = []
    for result in results:
        if given := METHODS[result.method].given:
            lines.append(f"† {result.method} is given {given.value.format(**vars(params.pairs))}.")
        if result.metric("box"):
            lines.append(
                f"{result.method} has no gradient. It faces only a black-box attack, with "
                f"{params.attack.black_box_queries:,} probes for each of "
                f"{params.attack.black_box_rows:,} correctly classified rows. That attack is "
                "weaker, so its figure is an upper bound."
            )
        if result.refusal:
            lines.append(f"{result.method} was not run. {result.refusal}")
    if any(any(result.metric("one_class")) for result in results):
        lines.append("‡ predicts one class for at least 99% of the test rows, with some seed.")
    return "\n".join(f"- {line}" for line in lines)


def other_norms_table(results: list[Result], budgets: dict[str, float]) -> str:
    names = ("fgsm", "pgd", "worst", "certified")
    rows = [
        [
            _label(result),
            f"{NORM_SIGNS[norm]} {epsilon:g}",
            *(
                _percent(column(column(column(result.attack, "other_norms"), norm), name))
                for name in names
            ),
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
        seconds = f"{mean_and_sd(column(fits, 'fit_s'))[0]:.2f}" if fits else "–"
        rows.append([_label(result), seconds, _percent(column(fits, "est_clean")), tuned or "–"])
    return _table(["method", "fit (s)", "own estimate of clean", "settings from Optuna"], rows)


def ablation_table(result: Result) -> str:
    names = ("clean", "balanced", "constant", "pgd", "certified")
    rows = []
    for point in result.ablate:
        mark = " ‡" * any(seed["one_class"] for seed in point["seeds"])
        cells = [_percent(column(point["seeds"], name)) for name in names]
        rows.append([point["sweep"], _short(point["value"]) + mark, *cells])
    return _table(["changed", "to", *(_TITLES[name] for name in names)], rows)


def _label(result: Result, name: str | None = None) -> str:
    marks = " †" * bool(METHODS[result.method].given) + " ‡" * any(result.metric("one_class"))
    return (name or result.method) + marks


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _percent(shares: list[float]) -> str:
    if not shares or math.isnan(sum(shares)):
        return "–"
    mean, sd = mean_and_sd(shares)
    return f"{100 * mean:.1f}" + f" ± {100 * sd:.1f}" * (len(shares) > 1)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
