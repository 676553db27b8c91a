"""The report's figures. A method has one colour throughout."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from sdulearn.experiments.params import REPLAYED_METHOD, Params
from sdulearn.experiments.report.charts import Chart, draw_chart, new_panel
from sdulearn.experiments.report.markdown import NORM_SIGNS
from sdulearn.experiments.report.summaries import (
    curve_by_budget,
    mean_and_sd,
    measured,
    sweep_points,
)
from sdulearn.experiments.results import AblationPoint, ReplayResults, Result
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Setting


@dataclass(frozen=True)
class _Measure:
    """A kind of accuracy, and how it is drawn."""

    title: str
    metric: str
    line: str
    marker: str

    @property
    def style(self) -> dict[str, Any]:
        return {"linestyle": self.line, "marker": self.marker, "markersize": 4}


_CLEAN = _Measure("clean", metric="clean", line="-", marker="o")
_WORST = _Measure("attacked", metric="worst", line="--", marker="s")
_PGD = _Measure("attacked", metric="pgd", line="--", marker="s")
_CERTIFIED = _Measure("certified", metric="certified", line=":", marker="^")
CONSTANT_STYLE: dict[str, Any] = {
    "color": "black",
    "linewidth": 0.8,
    "linestyle": "-.",
    "zorder": 3,
}
MARKERS = "osD^vPX<>"

_SWEEP_TITLES = {
    "ratio": "rows in pairs : unlabeled rows",
    "pairs": "number of pairs",
    "unlabeled": "number of unlabeled rows",
    "wrong_answers": "share of wrong answers",
    "class_share": "share of class 1 (π₊)",
    "epsilon": "epsilon (ε) in training",
    "gamma": "gamma (the paper's σ)",
    "alpha": "alpha (the paper's λ)",
    "du_weight": "du_weight (the paper's γ)",
}
# Values whose largest is this many times their smallest would crowd one end of a linear axis.
_LOG_SCALE_RATIO = 20
# Up to this ratio, a log axis has room for a label at every value.
_LABELLED_RATIO = 1000

# tab20 has a dark and a light shade of ten hues, and tab20b four shades of five. Dark comes first.
_TAB20 = [colormaps["tab20"](i) for i in range(20)]
_TAB20B = [colormaps["tab20b"](i) for i in range(20)]
_BUILT_IN_COLOURS = [*_TAB20[0::2], *_TAB20[1::2], *_TAB20B[1::4], *_TAB20B[3::4]]
_ADDED_COLOURS = [*_TAB20B[0::4], *_TAB20B[2::4]]


def colour(method: str, names: Iterable[str] = ()) -> ColorType:
    """A method's colour. A built-in method has the same one everywhere.

    Methods that params.yaml adds take further colours in the order of `names`. One that is not
    among `names` takes the next.
    """
    if method in METHODS:
        place = list(METHODS).index(method)
        return _BUILT_IN_COLOURS[place % len(_BUILT_IN_COLOURS)]
    added = [name for name in [*names, method] if name not in METHODS]
    return _ADDED_COLOURS[added.index(method) % len(_ADDED_COLOURS)]


# A replay's curves of questions are of one method. The paler one's bars can be told apart.
_REPLAYED = colour(REPLAYED_METHOD)
_REPLAY_STYLES: dict[str, dict[str, Any]] = {
    "chosen": {"color": _REPLAYED, "linestyle": "-", "marker": "o", "markersize": 4},
    "random": {"color": _REPLAYED, "linestyle": "--", "marker": "s", "markersize": 4, "alpha": 0.5},
    "labels": {"color": colour("supervised"), "linestyle": ":", "marker": "^", "markersize": 4},
}
_REPLAY_TITLES = {
    "chosen": "chosen questions",
    "random": "random questions",
    "labels": "as many random labels",
}
_KMEANS_STYLE: dict[str, Any] = {"color": colour("kmeans"), "linewidth": 2.5}


def robustness_chart(params: Params, results: list[Result]) -> Chart:
    """Attacked and certified accuracy against the budget, of results that were attacked."""
    measures = [_WORST]
    if any(result.metric("certified") for result in results):
        measures.append(_CERTIFIED)

    # The constant answer is every panel's baseline, and needs no curve beside that.
    drawn = [result for result in results if result.name != "constant"]
    styles = [_nested_style(place, len(drawn)) for place in range(len(drawn))]
    panels = []
    for measure in measures:
        axes = new_panel()
        for result, style in zip(drawn, styles, strict=True):
            curve = curve_by_budget(result)
            shares = [measured(seeds, measure.metric) for seeds in curve.values()]
            tint = colour(result.name, params.method_names)
            if all(shares):
                plot_means(
                    axes, list(curve), as_percentages(shares), color=tint, elinewidth=0.8, **style
                )
        plot_constant(axes, results[0])
        axes.set_xlabel(f"budget ε ({NORM_SIGNS[params.threat.norm]})")
        axes.set_ylabel(f"{measure.title} accuracy (%)")
        axes.set_ylim(-4, 104)
        panels.append(axes)
    legend = [
        Line2D([], [], color=colour(result.name, params.method_names), label=result.name, **style)
        for result, style in zip(drawn, styles, strict=True)
    ]
    return draw_chart(panels, [*legend, constant_key()])


def _nested_style(place: int, n_curves: int) -> dict[str, Any]:
    """A later curve is thinner and has another, hollow marker, so that it hides no earlier one."""
    width = np.linspace(2.4, 0.9, max(n_curves, 2))[place]
    marker = MARKERS[place % len(MARKERS)]
    return {
        "linewidth": width,
        "marker": marker,
        "markersize": 2 + 2.5 * width,
        "fillstyle": "none",
    }


def learning_chart(params: Params, results: list[Result]) -> Chart:
    """The results' learning curves. Methods minimise different things, so each has a panel."""
    panels = []
    for result in results:
        axes = new_panel(fit_margins=True)  # An objective's labels may have many digits.
        tint = colour(result.name, params.method_names)
        for seed in result.train:
            axes.plot(seed.loss, color=tint, alpha=0.6, linewidth=1)
        axes.set(xlabel="step", ylabel="objective on fixed rows", title=result.name)
        panels.append(axes)
    return draw_chart(panels)


def ablation_chart(params: Params, results: list[Result], sweeps: list[str]) -> Chart:
    """Accuracy along each sweep, which at least one of the results must have."""
    panels = []
    methods: list[str] = []
    measure_keys: list[Line2D] = []
    for sweep in sweeps:
        swept = [result for result in results if sweep_points(result, sweep)]
        methods += [result.name for result in swept if result.name not in methods]
        if len(swept) == 1:
            measures = [_CLEAN, _PGD, _CERTIFIED]
            measure_keys = [_measure_key(measure) for measure in measures]
        else:
            # Three lines for each of several methods would be illegible.
            measures = [_CLEAN]
        panels.append(_ablation_panel(params, swept, sweep, measures))
    return draw_chart(panels, [*method_keys(params, methods), constant_key(), *measure_keys])


def replay_chart(replay: ReplayResults, n_classes: int) -> Chart:
    """Clean and balanced accuracy against the number of answers."""
    panels = [
        _replay_panel(replay, "clean", constant=replay.kmeans[0].constant),
        _replay_panel(replay, "balanced", constant=1 / n_classes),
    ]
    legend = [
        Line2D([], [], label=_REPLAY_TITLES[questions], **style)
        for questions, style in _REPLAY_STYLES.items()
    ]
    legend += [Line2D([], [], label="kmeans, no answers", **_KMEANS_STYLE), constant_key()]
    return draw_chart(panels, legend)


def plot_means(axes: Axes, x: Any, seeds: Iterable[Sequence[float]], **style: Any) -> None:
    """At each x, the mean over its seeds with a bar of one standard deviation each way."""
    summaries = np.array([mean_and_sd(values) for values in seeds])
    axes.errorbar(x, summaries[:, 0], yerr=summaries[:, 1], capsize=2, **style)


def as_percentages(shares: Iterable[Sequence[float]]) -> list[list[float]]:
    return [[100 * share for share in seeds] for seeds in shares]


def plot_constant(axes: Axes, result: Result) -> None:
    """A level line at the accuracy of always answering the larger class."""
    axes.axhline(100 * result.metric("constant")[0], **CONSTANT_STYLE)


def method_keys(params: Params, methods: Iterable[str]) -> list[Line2D]:
    """The legend's entries for these methods."""
    return [
        Line2D([], [], color=colour(method, params.method_names), linewidth=3, label=method)
        for method in methods
    ]


def constant_key() -> Line2D:
    """The legend's entry for the constant answer."""
    return Line2D([], [], label="constant answer", **CONSTANT_STYLE)


def _measure_key(measure: _Measure) -> Line2D:
    return Line2D([], [], color="grey", label=measure.title, **measure.style)


def _ablation_panel(
    params: Params, results: list[Result], sweep: str, measures: list[_Measure]
) -> Axes:
    axes = new_panel()
    values = [_swept_value(point) for result in results for point in sweep_points(result, sweep)]
    positions = set_x_axis(axes, values)
    constant_at = {}
    for result in results:
        points = sweep_points(result, sweep)
        x = [positions[_swept_value(point)] for point in points]
        tint = colour(result.name, params.method_names)
        for measure in measures:
            shares = [measured(point.seeds, measure.metric) for point in points]
            _plot_accuracy(axes, x, shares, measure, tint)
        for position, point in zip(x, points, strict=True):
            constant_at[position] = 100 * point.seeds[0].constant

    if sweep == "class_share":
        x = sorted(constant_at)
        axes.plot(x, [constant_at[position] for position in x], **CONSTANT_STYLE)
    else:
        axes.axhline(constant_at[x[0]], **CONSTANT_STYLE)
    axes.set_xlabel(_SWEEP_TITLES.get(sweep, sweep), parse_math=False)
    axes.set_ylabel("clean accuracy (%)" if measures == [_CLEAN] else "accuracy (%)")
    return axes


def _swept_value(point: AblationPoint) -> Setting:
    """The point's value. Shares of the pairs and of the unlabeled rows are given as counts."""
    if point.sweep == "pairs":
        return point.seeds[0].pairs
    if point.sweep == "unlabeled":
        return point.seeds[0].unlabeled
    return point.value


def set_x_axis(axes: Axes, values: Collection[Any]) -> dict[Setting, float]:
    """Suit the axis to the values, and return each one's position on it.

    Words stand side by side, as does a lone number. Numbers that span a wide range get a log scale.
    """
    distinct = list(dict.fromkeys(values))
    are_numbers = all(type(value) in (int, float) for value in distinct)
    if not are_numbers or len(distinct) == 1:
        axes.set_xticks(range(len(distinct)), [str(value) for value in distinct], parse_math=False)
        return {value: place for place, value in enumerate(distinct)}

    smallest = min(distinct)
    largest = max(distinct)
    if smallest > 0 and largest >= _LOG_SCALE_RATIO * smallest:
        axes.set_xscale("log")
        axes.minorticks_off()
        if largest <= _LABELLED_RATIO * smallest:
            axes.set_xticks(distinct, [f"{value:g}" for value in distinct])
    return {value: value for value in distinct}


def _plot_accuracy(
    axes: Axes, x: list[float], shares: list[list[float]], measure: _Measure, tint: ColorType
) -> None:
    """Plot each x's shares over the seeds, unless the method lacks this measure."""
    if all(shares):
        plot_means(axes, x, as_percentages(shares), color=tint, **measure.style)


def _replay_panel(replay: ReplayResults, measure: str, *, constant: float) -> Axes:
    axes = new_panel()
    for questions, curve in replay.curves.items():
        shares = [measured(seeds, measure) for seeds in curve.values()]
        if shares:
            plot_means(axes, list(curve), as_percentages(shares), **_REPLAY_STYLES[questions])
    axes.axhline(100 * fmean(measured(replay.kmeans, measure)), **_KMEANS_STYLE)
    axes.axhline(100 * constant, **CONSTANT_STYLE)
    axes.set(xlabel="answers", ylabel=f"{measure} accuracy (%)")
    axes.set_xlim(left=0)
    return axes
