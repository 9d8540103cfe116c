"""A table's numbers against distance, time or depth."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..analysis.columns import heading, period_of, unit_of
from ..analysis.weights import common_period
from ..core.angles import AXIAL
from .colours import NEGATIVE, POSITIVE, SERIES
from .figures import PRINT_FONT_SIZE, style_axes

#: A band is nearly empty if its share of flow is under this much of the fullest one's.
_SPARSE = 0.15
_FROM_0_TO_1 = ("order_parameter", "signal_share", "flow_share", "fraction")


def draw_profile(
    figure: FigureBase,
    table: pd.DataFrame,
    *,
    selected: Hashable = None,
    period: float = AXIAL,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Plot one frame of `angle_to_boundary`.

    A dot's area follows that of its band's flow. Bands that are nearly empty, as those inside a
    tumour are of collagen, are grey and not joined, lest a few specks pass for a trend.
    """
    axes, right_angle = figure.add_subplot(), common_period(period, AXIAL) / 2
    flowing = (table["area"] * table["flow_share"]).fillna(0)
    table = table.assign(size=3 + 30 * flowing / (flowing.max() or 1))
    sparse = table["flow_share"] < _SPARSE * table["flow_share"].max()
    axes.scatter("distance", "mean_angle", "size", "grey", data=table[sparse], lw=0, clip_on=False)
    table["mean_angle"] = table["mean_angle"].mask(sparse)
    _draw_series(axes, table, "distance", "mean_angle", selected, ink, font_size)
    axes.axhline(right_angle / 2, color="grey", lw=0.6, ls="--", zorder=0)
    axes.axvline(0, color="grey", lw=0.6, zorder=0)
    ticks = np.linspace(0, right_angle, 3)
    axes.set_yticks(ticks, ["along\n0", f"{ticks[1]:g}", f"{ticks[2]:g}\nacross"])
    axes.set_ylim(0, right_angle)
    x_label = f"Distance from the boundary ({unit_of('distance', table)})".removesuffix(" ()")
    style_axes(axes, x_label, "Angle to the boundary (°)", ink, font_size)


def draw_trend(
    figure: FigureBase,
    table: pd.DataFrame,
    column: str,
    *,
    against: str | None = None,
    selected: Hashable = None,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Plot a column of `summarize` for each region, by default against time, depth or frame."""
    axes, against = figure.add_subplot(), against or trend_axes(table)[0]
    _draw_series(axes, table, against, column, selected, ink, font_size)
    if column in _FROM_0_TO_1:
        axes.set_ylim(0, 1.02)
    _style(axes, table, against, heading(column, table), ink, font_size)


def draw_counts(
    figure: FigureBase,
    counts: pd.DataFrame,
    *,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Plot `count_defects`: density and speed against time, or the numbers in a single frame."""
    colours = {"positive": POSITIVE, "negative": NEGATIVE}
    if len(counts) == 1:
        axes = figure.add_subplot()
        bars = axes.bar(list(colours), counts[list(colours)].iloc[0], color=list(colours.values()))
        axes.bar_label(bars, color=ink, size=font_size)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        style_axes(axes, "Charge", "Defects", ink, font_size)
        return
    against, rows = trend_axes(counts)[0], 1 + ("positive_speed" in counts)
    table = counts.assign(**{sign: counts[sign] / counts["area"] for sign in colours})
    means = table.groupby(against).mean(numeric_only=True)  # over the planes of a stack
    plots = figure.subplots(rows, sharex=True, squeeze=False)[:, 0]
    for axes, name, ending in zip(plots, ("density", "speed"), ("", "_speed"), strict=False):
        for (sign, colour), style in zip(colours.items(), ("o-", "D--"), strict=True):
            size = 4.5 if sign == "positive" else 2.5  # their numbers are often equal
            axes.plot(means[sign + ending], style, color=colour, lw=1, ms=size, label=sign)
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
        axes.ticklabel_format(axis="y", scilimits=(-2, 4), useMathText=True)
        _style(axes, counts, against, heading(name, counts).replace(" ", "\n", 1), ink, font_size)
        axes.label_outer()
    _legend(plots[0], list(plots[0].lines), ink, font_size)


def draw_histogram(
    figure: FigureBase,
    summary: pd.DataFrame,
    column: str,
    *,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Plot how a column of one frame's `summarize` is spread over its regions."""
    axes, values = figure.add_subplot(), summary[column].to_numpy(float)
    axes.hist(values[np.isfinite(values)], "sqrt", color=SERIES[0], rwidth=0.95)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.locator_params("x", nbins=5)
    style_axes(axes, heading(column, summary), "Regions", ink, font_size)


def trend_axes(table: pd.DataFrame) -> list[str]:
    """What a table can be plotted against: its time and depth, or else its frames."""
    return [name for name in ("time", "depth") if name in table] or ["frame"]


def _draw_series(
    axes: Axes, table: pd.DataFrame, x: str, y: str, selected: Hashable, ink: str, font_size: float
) -> None:
    """A line for each region. Too many to tell apart are grey, but for the `selected` one."""
    others = [name for name in ("time", "depth") if name != x and x != "distance"]
    keys = [n for n in ("texture", "family", *others) if n in table and table[n].nunique() > 1]
    groups = table.groupby(["label", *keys], sort=False)
    few, named = groups.ngroups <= len(SERIES), []
    for number, ((label, *rest), rows) in enumerate(groups):
        values = rows[y].to_numpy(float, copy=True)
        if np.isfinite(period := period_of(y, rows)):
            known = np.isfinite(values)
            values[known] = np.unwrap(values[known], period=period)
        if not (few or label == selected):
            axes.plot(rows[x], values, color="grey", alpha=0.4, lw=0.5)
            continue
        words = [f"{key} {value:g}" for key, value in zip(keys, rest, strict=True)]
        name = ", ".join([label if isinstance(label, str) else f"region {label}", *words])
        colour = SERIES[number if few else 0]
        named += axes.plot(rows[x], values, color=colour, lw=1.2, label=name, zorder=3)
        axes.scatter(rows[x], values, rows.get("size", 9), colour, lw=0, zorder=3, clip_on=False)
    if groups.ngroups > 1 and 0 < len(named) <= len(SERIES):
        _legend(axes, named, ink, font_size)


def _legend(axes: Axes, lines: list[Line2D], ink: str, font_size: float) -> None:
    # Names are set afterwards: matplotlib would drop one that starts with an underscore.
    legend = axes.legend(
        lines, ["-"] * len(lines), frameon=False, labelcolor=ink, fontsize=font_size, ncols=2
    )
    legend.set_in_layout(False)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def _style(
    axes: Axes, table: pd.DataFrame, against: str, y_label: str, ink: str, font_size: float
) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=against == "frame"))
    style_axes(axes, heading(against, table), y_label, ink, font_size)
