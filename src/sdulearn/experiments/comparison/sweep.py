"""Find the setting that a row of experiments sweeps, and draw accuracy against it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdulearn.core.atomic import atomic_path
from sdulearn.experiments.comparison.standings import Entry, Measure, changed_settings
from sdulearn.experiments.report.figures import CONSTANT_STYLE, MARKERS, colour, set_x_axis
from sdulearn.experiments.results import SPREADS

# In inches. A panel fills one column of a paper.
_PANEL_WIDTH = 4.2
_PANEL_HEIGHT = 3.2
_LEGEND_ROW_HEIGHT = 0.25
_DPI = 150


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: dict[str, str]
    """By experiment."""
    other_settings: list[str]
    """Those that vary beside it. Each of their values has a curve of its own."""

    def curves(self, entries: Iterable[Entry]) -> dict[tuple[str, str], dict[str, Entry]]:
        """By method and label, the results at each value. Of two at one point, the later counts."""
        curves: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
        for entry in entries:
            value = entry.settings.get(self.setting, self.values.get(entry.experiment))
            if value is not None and "clean" in entry.figures:
                keys = [key for key in self.other_settings if key in entry.settings]
                label = ", ".join([entry.method, *(f"{key}={entry.settings[key]}" for key in keys)])
                curves[entry.method, label][value] = entry
        return dict(curves)


def find_sweep(entries: Sequence[Entry]) -> Sweep | None:
    """Of the setting with the most values. None unless some method was measured at two of them."""
    settings = changed_settings(entries)
    for setting in settings:
        values = {e.experiment: e.settings[setting] for e in entries if setting in e.settings}
        # Settings that change in step with it are part of the same sweep.
        others = [key for key in settings if not _follows(entries, key, setting)]
        sweep = Sweep(setting, values, others)
        if any(len(points) > 1 for points in sweep.curves(entries).values()):
            return sweep
    return None


def _follows(entries: Iterable[Entry], key: str, setting: str) -> bool:
    """Whether the value of `setting` decides that of `key`."""
    seen = defaultdict(set)
    for entry in entries:
        seen[entry.dataset, entry.method, entry.settings.get(setting)].add(entry.settings.get(key))
    return all(len(values) == 1 for values in seen.values())


def draw_sweep(sweep: Sweep, entries: Sequence[Entry], by: Measure) -> Figure:
    """A row of panels for each data set: unattacked accuracy, and that under attack."""
    measured = [entry for entry in entries if by in entry.figures]
    datasets = list(dict.fromkeys(entry.dataset for entry in measured))
    titles: dict[str, str] = {by: f"{by} accuracy (%)"}
    if any("worst" in entry.figures for entry in measured):
        titles["worst"] = "attacked accuracy (%)"
    # The constant answer is drawn as the baseline of every panel.
    curves = sweep.curves(entry for entry in measured if entry.method != "constant")
    methods = [method for method, _ in curves]
    styles = {
        label: {"color": colour(method, methods), "marker": marker, "label": label}
        for (method, label), marker in zip(curves, cycle(MARKERS))
    }
    height = _PANEL_HEIGHT * len(datasets) + _LEGEND_ROW_HEIGHT * len(styles) / len(titles)
    figure = Figure((_PANEL_WIDTH * len(titles), height), _DPI, layout="constrained")
    rows = figure.subplots(len(datasets), len(titles), squeeze=False)
    for dataset, row in zip(datasets, rows, strict=True):
        on_dataset = sweep.curves(entry for entry in measured if entry.dataset == dataset)
        for (metric, title), axes in zip(titles.items(), row, strict=True):
            axes.set(title=dataset, ylabel=title)
            axes.set_xlabel(sweep.setting, parse_math=False)
            _draw_panel(axes, on_dataset, metric, styles)
    keys: dict[str, Artist] = {}
    for axes in figure.axes:
        keys |= {label: key for key, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    legend = figure.legend(
        keys.values(), keys, loc="outside lower center", ncols=len(titles), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _draw_panel(
    axes: Axes,
    curves: dict[tuple[str, str], dict[str, Entry]],
    metric: str,
    styles: dict[str, dict[str, Any]],
) -> None:
    """Each point is a mean over the seeds, with a bar of one standard deviation each way."""
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    numbers = {value: _as_number(value) for points in curves.values() for value in points}
    if not numbers:
        return
    positions = set_x_axis(axes, numbers.values())
    constant: dict[float, float] = {}
    for (_, label), points in curves.items():
        at = {positions[numbers[value]]: entry.figures for value, entry in points.items()}
        constant |= {x: 100 * figures["constant"] for x, figures in at.items()}
        x = sorted(x for x in at if metric in at[x])
        if x and label in styles:
            means = [100 * at[one][metric] for one in x]
            sds = [100 * at[one].get(SPREADS[metric], 0.0) for one in x]
            axes.errorbar(x, means, sds, capsize=2, fillstyle="none", **styles[label])
    if metric != "balanced":
        axes.plot(*zip(*sorted(constant.items()), strict=True), label="constant", **CONSTANT_STYLE)


def _as_number(value: str) -> float | str:
    """MLflow keeps every setting as text."""
    with suppress(ValueError):
        if math.isfinite(number := float(value)):
            return number
    return value


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft)
