"""The figures that only the paper's page has."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from sdulearn.experiments.paper.claims import ResultsByMethod
from sdulearn.experiments.paper.printed import SYMBOLS, title, value_label
from sdulearn.experiments.params import Params
from sdulearn.experiments.report.charts import Chart, draw_chart, new_panel
from sdulearn.experiments.report.figures import (
    CONSTANT_STYLE,
    as_percentages,
    colour,
    constant_key,
    method_keys,
    plot_constant,
    plot_means,
)
from sdulearn.experiments.report.summaries import measured, sweep_points
from sdulearn.experiments.results import Convergence, Result

_HEADLINE_METHODS = ("su-sl", "qsg-atsdu", "qsg-margin", "pair", "pair-robust")
_HEADLINE_TITLES = {"clean": "clean", "worst": "attacked", "certified": "certified"}
# The methods of one measure stand this far apart, so that their bars do not overlap.
_METHOD_SPACING = 0.14
_SWEEP_LINES: dict[str, dict[str, Any]] = {
    "clean": {"label": "clean", "color": "tab:blue", "marker": "o", "linestyle": "-"},
    "pgd": {"label": "attacked", "color": "tab:red", "marker": "s", "linestyle": "--"},
    "balanced": {"label": "balanced", "color": "tab:grey", "marker": "^", "linestyle": ":"},
}


def headline_chart(params: Params, ran: dict[str, ResultsByMethod]) -> Chart:
    """Clean, attacked and certified accuracy of a few methods, with a panel for each data set."""
    ticks = np.arange(len(_HEADLINE_TITLES))
    middle = (len(_HEADLINE_METHODS) - 1) / 2
    panels = []
    for dataset, results in ran.items():
        axes = new_panel()
        for place, method in enumerate(_HEADLINE_METHODS):
            if method in results:
                x = ticks + _METHOD_SPACING * (place - middle)
                shares = [results[method].metric(name) for name in _HEADLINE_TITLES]
                plot_means(axes, x, as_percentages(shares), color=colour(method), fmt="o")
        plot_constant(axes, next(iter(results.values())))
        axes.set_xticks(ticks, list(_HEADLINE_TITLES.values()))
        axes.set(title=title(dataset), ylabel="accuracy (%)", xlim=(-0.5, ticks[-1] + 0.5))
        panels.append(axes)

    methods_run = {method for results in ran.values() for method in results}
    shown = [method for method in _HEADLINE_METHODS if method in methods_run]
    return draw_chart(panels, [*method_keys(params, shown), constant_key()])


def sweep_chart(results: list[Result], sweep: str) -> Chart:
    """One method's accuracy along one of the paper's sweeps, with a panel for each data set."""
    panels = []
    for result in results:
        axes = new_panel()
        points = sweep_points(result, sweep)
        x = range(len(points))
        for metric, style in _SWEEP_LINES.items():
            shares = [measured(point.seeds, metric) for point in points]
            plot_means(axes, x, as_percentages(shares), markersize=4, **style)
        axes.axhline(100 * points[0].seeds[0].constant, **CONSTANT_STYLE)
        axes.set_xticks(x, [value_label(point.value) for point in points])
        axes.set(title=title(result.dataset), xlabel=SYMBOLS[sweep], ylabel="accuracy (%)")
        panels.append(axes)
    keys = [Line2D([], [], markersize=4, **style) for style in _SWEEP_LINES.values()]
    return draw_chart(panels, [*keys, constant_key()])


def time_chart(params: Params, swept: dict[str, list[Result]]) -> Chart:
    """The time of a fit against the number of unlabeled rows, with a panel for each data set."""
    panels = []
    for dataset, results in swept.items():
        axes = new_panel(fit_margins=True)
        for result in results:
            points = sweep_points(result, "unlabeled")
            x = [point.seeds[0].unlabeled for point in points]
            seconds = [[seed.fit_s for seed in point.seeds] for point in points]
            tint = colour(result.name, params.method_names)
            plot_means(axes, x, seconds, color=tint, marker="o", markersize=4)
        axes.set(title=title(dataset), xlabel="unlabeled rows", ylabel="fit (s)", yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
        panels.append(axes)

    methods = [result.name for results in swept.values() for result in results]
    return draw_chart(panels, method_keys(params, dict.fromkeys(methods)))


def convergence_chart(params: Params, convergence: Convergence) -> Chart:
    """The mean squared gradient norm against the number of steps, beside Theorem 3's rate."""
    axes = new_panel(fit_margins=True)
    steps = np.array(convergence.steps)
    norms = convergence.squared_norms
    plot_means(axes, steps, norms, color=colour("sgd-sdu"), marker="o")

    rate = np.mean(norms[0]) * (steps / steps[0]) ** -0.25
    label = "$T^{-1/4}$ from the first point"
    [rate_line] = axes.plot(steps, rate, color="black", linestyle="--", linewidth=0.8, label=label)

    axes.set(xlabel="steps T", ylabel="mean squared gradient norm", xscale="log", yscale="log")
    axes.set_xticks(steps, [f"{count:,}" for count in steps])
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    return draw_chart([axes], [*method_keys(params, ["sgd-sdu"]), rate_line])
