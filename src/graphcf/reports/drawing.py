"""Charts drawn with matplotlib, at the width of a paper's column."""

import textwrap
import warnings
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from graphcf.output import atomic
from graphcf.reports.charts import Chart, Series
from graphcf.reports.spread import Spread

# Okabe and Ito's palette, which colour-blind readers can tell apart, with wine for its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#333333")
MARKERS = "os^Dv<>PX"
DASHES = ("-", "--", ":", "-.")
LOG_SPAN = 20  # An axis is logarithmic when its values span this factor.
LEGEND_CHARACTERS = 64
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.2,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
}


class Painter:
    """Draws charts, and gives a row the same look in all of them."""

    def __init__(self, identities: Iterable[Hashable]) -> None:
        self.numbers = {identity: n for n, identity in enumerate(dict.fromkeys(identities))}

    def draw(self, chart: Chart) -> Figure:
        figure = Figure(figsize=(4.8, 3.2))
        axes = figure.add_axes((0.13, 0.16, 0.85, 0.82), xlabel=chart.x_label, ylabel=chart.y_label)
        numbers = [self.numbers[series.identity] for series in chart.series]
        if len(set(numbers)) < len(numbers):  # One model's curves on several splits.
            numbers = list(range(len(numbers)))
        looks = [_look(number, chart.kind) for number in numbers]
        for series, look in zip(chart.series, looks, strict=True):
            _plot(axes, series, look, chart.kind)
        _scale_x(axes, chart)

        # The space keeps matplotlib from hiding a name that starts with an underscore.
        names = [textwrap.fill(f" {series.label}", LEGEND_CHARACTERS) for series in chart.series]
        figure.legend(
            [Line2D([], [], **look) for look in looks],
            names,
            loc="upper center",
            bbox_to_anchor=(0.53, -0.02 if chart.group_names else 0.03),
            ncols=max(1, LEGEND_CHARACTERS // (max(map(len, names)) + 9)),
            handletextpad=0.3,
            handlelength=1 if chart.kind == "points" else 3.2,
        )
        return figure


def save(draw: Callable[[], Figure], *files: Path) -> None:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        for file in files:
            with atomic(file) as draft:
                figure.savefig(draft, format=file.suffix[1:])


def draw_spreads(spreads: list[Spread]) -> Figure:
    """A panel for each, on one scale of shades."""
    across = min(len(spreads), 3)
    down, darkest = -(-len(spreads) // across), max(each.density.max() for each in spreads)
    figure = Figure(figsize=(4.8, 1.75 * down), layout="constrained")
    for place, each in enumerate(spreads, 1):
        axes = figure.add_subplot(down, across, place)
        axes.imshow(each.density**0.5, "Blues", vmin=0, vmax=darkest**0.5, origin="lower")
        lines = textwrap.wrap(each.label, 24, break_long_words=False, break_on_hyphens=False)
        size = 8 * 24 / max(24, *map(len, lines))
        axes.set_title("\n".join([*lines, f"uniformity {each.uniformity:.2f}"]), size=size)
        axes.set_axis_off()
    return figure


def _look(number: int, kind: str) -> dict[str, Any]:
    """The three cycles have different lengths, so no two rows differ in colour alone."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "markersize": 6.5 if kind == "points" else 4.5,
        "linestyle": "" if kind == "points" else DASHES[number % len(DASHES)],
    }


def _plot(axes: Axes, series: Series, look: dict[str, Any], kind: str) -> None:
    mean = np.array([score.mean for score in series.y])
    deviation = np.array([score.deviation or 0.0 for score in series.y])
    if kind != "curves":
        axes.errorbar(series.x, mean, deviation, elinewidth=0.8, **look)
    elif series.x[-1] == 0:
        axes.axhline(mean[0], 0.02, 0.98, **look)
    else:
        axes.plot(series.x, mean, markevery=1 + len(mean) // 8, **look)
        low, high = mean - deviation, mean + deviation
        axes.fill_between(series.x, low, high, color=look["color"], alpha=0.15, linewidth=0)


def _scale_x(axes: Axes, chart: Chart) -> None:
    values = sorted({x for series in chart.series for x in series.x})
    positive = [x for x in values if x > 0]
    if chart.kind == "groups":
        axes.set_xticks(range(len(chart.group_names)), chart.group_names)
        return
    if chart.kind == "curves":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        return
    if positive and positive[-1] >= LOG_SPAN * positive[0]:
        if positive == values:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(
                LogLocator(subs=(1, 3) if values[-1] < 1e3 * values[0] else (1,))
            )
        else:  # A weight of zero has a place on the axis too.
            axes.set_xscale("symlog", linthresh=positive[0])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
    if chart.kind == "sweep" and len(values) <= 7:
        axes.set_xticks(values, [f"{x:g}" for x in values])
