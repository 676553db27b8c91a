"""A chart is a few panels of one size and a legend, each drawn once as a picture of its own.

A web page lets the pictures wrap to the screen's width. A Markdown page gets them on one sheet.
"""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""A picture, as (height, width, 4) values of red, green, blue and opacity."""

# Sizes are in inches. At this width, ten-point text is legible when a panel fills a phone's screen.
_PANEL_WIDTH = 3.6
_PANEL_HEIGHT = 2.8
_LEGEND_ROW_HEIGHT = 0.21
_LEGEND_COLUMNS = 2
_DPI = 150
# Left, bottom, width and height, as shares of the panel. Fitting them would draw it twice.
_AXES_BOX = (0.2, 0.17, 0.75, 0.73)
# More ticks than this would make their labels touch.
_MAX_TICK_INTERVALS = 6
# Outside these powers of ten, the labels of the y axis would not fit its margin as plain decimals.
_PLAIN_POWERS = (-3, 4)
_MAX_PANELS_ACROSS = 3
# On zlib's scale of 0 to 9. Higher levels take longer and save little on these pictures.
_PNG_COMPRESSION = 3
_WHITE = 255


@dataclass(frozen=True)
class Chart:
    panels: list[Pixels]
    legend: Pixels | None

    def sheet(self) -> Pixels:
        """The panels in rows of about equal length, above the legend."""
        n_rows = math.ceil(len(self.panels) / _MAX_PANELS_ACROSS)
        n_columns = math.ceil(len(self.panels) / n_rows)
        starts = range(0, len(self.panels), n_columns)
        rows = [np.hstack(self.panels[start : start + n_columns]) for start in starts]
        if self.legend is not None:
            rows.append(self.legend)
        width = max(row.shape[1] for row in rows)
        return np.vstack([_centred(row, width) for row in rows])


def new_panel(*, fit_margins: bool = False) -> Axes:
    """Empty axes on a figure of their own. `fit_margins` is slower, and suits wide labels."""
    figure = Figure(figsize=(_PANEL_WIDTH, _PANEL_HEIGHT), dpi=_DPI)
    if fit_margins:
        figure.set_layout_engine("constrained")
        axes = figure.add_subplot()
    else:
        axes = figure.add_axes(_AXES_BOX)
    axes.grid(alpha=0.25)
    axes.locator_params(nbins=_MAX_TICK_INTERVALS)
    axes.ticklabel_format(axis="y", scilimits=_PLAIN_POWERS)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def draw_chart(panels: Sequence[Axes], legend: Sequence[Line2D] = ()) -> Chart:
    """Draw panels from `new_panel`, and a legend of these lines by their labels."""
    pictures = [_pixels(cast(Figure, axes.figure)) for axes in panels]
    return Chart(pictures, _draw_legend(legend) if legend else None)


def png_bytes(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    imsave(file, pixels, format="png", dpi=_DPI, pil_kwargs={"compress_level": _PNG_COMPRESSION})
    return file.getvalue()


def _draw_legend(lines: Sequence[Line2D]) -> Pixels:
    n_rows = math.ceil(len(lines) / _LEGEND_COLUMNS)
    figure = Figure(figsize=(_PANEL_WIDTH, _LEGEND_ROW_HEIGHT * (n_rows + 0.5)), dpi=_DPI)
    figure.legend(handles=lines, loc="center", ncols=_LEGEND_COLUMNS, frameon=False, fontsize=9)
    return _pixels(figure)


def _pixels(figure: Figure) -> Pixels:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def _centred(pixels: Pixels, width: int) -> Pixels:
    """The picture in the middle of a white strip of this width."""
    spare = width - pixels.shape[1]
    margins = (spare // 2, spare - spare // 2)
    return np.pad(pixels, [(0, 0), margins, (0, 0)], constant_values=_WHITE)
