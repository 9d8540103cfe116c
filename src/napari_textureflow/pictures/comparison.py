"""The figure of a comparison: every value, the means that were tested, and pooled roses."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from ..analysis.compare import Observations, describe
from ..core import angles
from ..core.arrays import Array
from .figures import PAGE_INCHES, PRINT_FONT_SIZE, save_figure, style_axes
from .plots import draw_rose

# Okabe and Ito's, which stay apart for the colour-blind.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_WIDTH = 0.6  # of a condition's points, as a share of the distance between conditions
_MOST_CAPTIONS = 3
_FEWEST_LETTERS = 7  # in a line; with less room, names are turned on their side
_LABELLED_ROSE_INCHES = 1.2
_MOST_VECTOR_POINTS = 20_000


def save_comparison(
    path: str | Path, observations: Observations, roses: Mapping[Any, pd.DataFrame]
) -> None:
    """Write `comparison_figure` as a PNG, an SVG or a PDF."""
    save_figure(comparison_figure(observations, roses), path)


def comparison_figure(observations: Observations, roses: Mapping[Any, pd.DataFrame]) -> Figure:
    """`draw_comparison` at the width of a page, under the tests if there are only a few."""
    count = len(observations.conditions)
    figure = Figure((PAGE_INCHES, 3.0 if count < 3 else 4.2), layout="constrained")
    draw_comparison(figure, observations, roses)
    if 0 < math.comb(count, 2) <= _MOST_CAPTIONS:
        lines = [
            textwrap.fill(describe(pair), 115) for _, pair in observations.compare().iterrows()
        ]
        figure.suptitle("\n".join(lines), size=PRINT_FONT_SIZE, parse_math=False)
    return figure


def draw_comparison(
    figure: Figure,
    observations: Observations,
    roses: Mapping[Any, pd.DataFrame],
    *,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Draw each row faintly, each observation boldly, and a line at each condition's mean.

    `roses` has a distribution of angles for each condition, or for none. They share a scale.
    """
    if not roses:
        grid = figure.add_gridspec(1)
    elif figure.get_figwidth() < 1.5 * figure.get_figheight():
        grid = figure.add_gridspec(2, height_ratios=(1.2, 1))
    else:
        grid = figure.add_gridspec(1, 2, width_ratios=(1, 1.5))
    colours = {name: _COLOURS[i % len(_COLOURS)] for i, name in enumerate(observations.conditions)}
    axes = figure.add_subplot(grid[0])
    _draw_values(axes, observations, colours, ink)
    style_axes(axes, "", observations.heading, ink, font_size)
    _name_conditions(axes, observations, _room(figure, grid[0]), font_size)
    if roses:
        ordered = {name: roses[name] for name in colours if name in roses}
        _draw_roses(figure, grid[1], ordered, colours, ink, font_size)


def _draw_values(
    axes: Axes, observations: Observations, colours: Mapping[Any, str], ink: str
) -> None:
    random, centre = np.random.default_rng(0), _centre(observations)

    def shown(values: Any) -> Array:
        array: Array = np.asarray(values, float)
        if observations.is_circular:
            array = centre + angles.difference(array, centre, observations.period)
        return array

    for place, (name, colour) in enumerate(colours.items()):
        rows, means = (t[t["condition"] == name] for t in (observations.rows, observations.means))
        # Each observation has a lane, with its own rows around it.
        lane = _WIDTH / max(len(means), 1)
        x = pd.Series(place + lane * (np.arange(len(means)) - (len(means) - 1) / 2))
        x.index = means["observation"]
        axes.scatter(
            rows["observation"].map(x) + random.uniform(-0.3, 0.3, len(rows)) * lane,
            shown(rows["value"]),
            s=7,
            color=colour,
            alpha=float(np.clip(8 / math.sqrt(len(rows) + 1), 0.08, 0.45)),
            linewidths=0,
            rasterized=len(rows) > _MOST_VECTOR_POINTS,
        )
        size = float(np.clip(600 / (len(means) + 1), 12, 36))
        axes.scatter(x, shown(means["value"]), size, color=colour, edgecolors=ink, lw=0.7, zorder=3)
        level = shown([observations.estimate(name).mean] * 2)
        axes.plot(place + np.array([-0.6, 0.6]) * _WIDTH, level, color=ink, lw=1.2)
    axes.set_xlim(-0.55, len(colours) - 0.45)


def _name_conditions(axes: Axes, observations: Observations, room: float, font_size: float) -> None:
    names, counts = observations.conditions, observations.means["condition"].value_counts()
    letters = _letters(0.85 * room / len(names), font_size)
    wrapped = [textwrap.wrap(str(one), letters, break_long_words=False) for one in names]
    upright = letters >= _FEWEST_LETTERS and all(
        len(one) <= 3 and max(map(len, one), default=0) <= letters for one in wrapped
    )
    long = _letters(axes.figure.bbox.height / axes.figure.dpi / 3.5, font_size)
    lines = (_wrapped(one, letters, 3) if upright else _wrapped(one, long, 2) for one in names)
    labels = [f"{line}\nn = {counts.get(one, 0)}" for one, line in zip(names, lines, strict=True)]
    axes.set_xticks(range(len(names)), labels, parse_math=False, rotation=0 if upright else 90)


def _centre(observations: Observations) -> float:
    """The middle of an axis of angles that is cut in the widest gap between the observations."""
    values, period = np.sort(observations.means["value"].to_numpy(float)), observations.period
    if not (observations.is_circular and len(values)):
        return 0.0
    gaps = np.diff(values, append=values[0] + period)
    centre, start = values[gaps.argmax()] + (gaps.max() + period) / 2, observations.start
    return float(start + angles.wrap(centre - start, period))


def _draw_roses(
    figure: Figure,
    place: SubplotSpec,
    roses: Mapping[Any, pd.DataFrame],
    colours: Mapping[Any, str],
    ink: str,
    font_size: float,
) -> None:
    beside = place.get_gridspec().ncols > 1
    rows = max(round(math.sqrt(len(roses) / (1 if beside else 2.5))), 1)
    grid = place.subgridspec(rows, math.ceil(len(roses) / rows))
    room = _room(figure, place) / grid.ncols
    limit = 1.1 * max(one["share"].fillna(0).max() for one in roses.values())
    for index, (name, rose) in enumerate(roses.items()):
        axes = figure.add_subplot(grid[index], polar=True)
        draw_rose(axes, rose, colour=colours[name], limit=limit, ink=ink, font_size=font_size)
        title = _wrapped(name, _letters(room, font_size), 2)
        axes.set_title(title, color=ink, size=font_size, parse_math=False)
        if room < _LABELLED_ROSE_INCHES:
            axes.tick_params(labelbottom=False, labelleft=False)


def _room(figure: Figure, place: SubplotSpec) -> float:
    """The width of a part of the figure, in inches."""
    ratios = np.asarray(place.get_gridspec().get_width_ratios(), float)
    return float(figure.get_figwidth() * ratios[place.colspan.start] / sum(ratios))


def _letters(inches: float, font_size: float) -> int:
    return max(int(72 * inches / (0.62 * font_size)), 2)


def _wrapped(name: Any, letters: int, lines: int) -> str:
    found = (lines > 1 and textwrap.wrap(str(name), letters)) or [str(name)]
    if len(found) > lines or len(found[-1]) > letters:  # names often differ only at their end
        found[lines - 1 :] = ["…" + str(name)[1 - letters :]]
    return "\n".join(found)
