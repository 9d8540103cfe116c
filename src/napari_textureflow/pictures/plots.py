"""The rose plot and the histogram of a distribution of angles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from ..core.angles import difference, wrap
from ..core.arrays import Array
from .colours import angle_colours
from .figures import PAGE_INCHES, PRINT_FONT_SIZE, save_figure, style_axes

_INCHES = (PAGE_INCHES, 3.0)


def save_distribution(
    path: str | Path, distribution: pd.DataFrame, *, title: str = "", centred: bool = False
) -> None:
    """Draw a distribution of angles as a rose plot and a histogram, on white.

    Parameters
    ----------
    path : str or Path
        A ``.png``, an ``.svg`` or a ``.pdf``.
    distribution : DataFrame
        The rows of `angle_distribution` for one region of one frame.
    title : str, optional
    centred : bool, optional
        Let the angles run from -90 to 90, and not from 0 to 180.

    Examples
    --------
    >>> import napari_textureflow as tf
    >>> from napari_textureflow.pictures.plots import save_distribution
    >>> save_distribution("rose.svg", tf.angle_distribution(tf.Flow.from_angles([[20, 30]])))
    """
    figure = Figure(_INCHES, layout="constrained")
    draw_distribution(figure, distribution, title=title, centred=centred)
    save_figure(figure, path)


def draw_distribution(
    figure: Figure | SubFigure,
    distribution: pd.DataFrame,
    *,
    title: str = "",
    centred: bool = False,
    angle_label: str = "Angle (°)",
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Fill `figure` with a rose plot and a histogram of one region of `angle_distribution`."""
    bins = _Bins.of(distribution, centred)
    tall = figure.bbox.height > 0.9 * figure.bbox.width
    grid = figure.add_gridspec(2, height_ratios=(1.5, 1)) if tall else figure.add_gridspec(1, 2)
    rose, histogram = figure.add_subplot(grid[0], polar=True), figure.add_subplot(grid[1])
    draw_rose(rose, distribution, centred=centred, ink=ink, font_size=font_size)
    _draw_histogram(histogram, bins, ink, font_size)
    style_axes(histogram, angle_label, "Share", ink, font_size)
    words = ": ".join(filter(None, [title, bins.caption]))
    figure.suptitle(words, color=ink, size=font_size, parse_math=False)


def draw_rose(
    axes: Axes,
    distribution: pd.DataFrame,
    *,
    centred: bool = False,
    colour: Any = None,
    limit: float | None = None,
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Draw a rose on polar `axes`, from the ``angle`` and ``share`` of one distribution.

    The area of a petal, not its length, is in proportion to its share: lengths would make a slight
    preference look strong. Rings give the scale. A line lies along the mean, and reaches the rim
    if the order is 1. Petals have the colours of their angles, or else `colour`. Give roses that
    are compared one `limit`, the share at the rim.
    """
    bins = _Bins.of(distribution, centred)
    turns = bins.period * np.arange(max(round(360 / bins.period), 1))
    around = (bins.angle + turns[:, None]).ravel()
    colours = angle_colours(around, bins.period) if colour is None else colour
    petals = np.tile(np.sqrt(bins.share), len(turns))
    axes.bar(np.radians(around), petals, np.radians(bins.width), color=colours, zorder=2)

    limit = limit or 1.1 * bins.share.max() or 1
    rings = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, limit))
    is_small = axes.bbox.width / axes.figure.dpi < 15 * font_size / 72
    rings = rings[(rings > 0) & (rings < 0.85 * limit)][-1 if is_small else -2 :]
    axes.set_yticks(np.sqrt(rings), [_percent(ring) for ring in rings], ha="center", va="center")
    compass = np.array([0, 90, 180, -90 if centred else 270])
    axes.set_xticks(np.radians(compass % 360), [f"{_signed(one, 'd')}°" for one in compass])
    # The rings' labels go on a diagonal away from the mean, clear of the petals and the compass.
    across = 135 if np.nan_to_num(bins.mean) % 180 < 90 else 45
    axes.set(ylim=(0, np.sqrt(limit)), rlabel_position=across, facecolor="none")
    if np.isfinite(bins.mean):
        for angle in np.radians(bins.mean + turns):
            axes.plot([angle] * 2, [0, bins.order * np.sqrt(limit)], color=ink, lw=1.5, zorder=3)
    axes.grid(alpha=0.5, linewidth=0.5)
    axes.tick_params(colors=ink, labelsize=font_size, pad=0)
    axes.tick_params("y", labelsize=0.85 * font_size)
    axes.spines[:].set(color=ink, linewidth=0.6)


@dataclass(frozen=True)
class _Bins:
    """A distribution, in the range in which it is shown."""

    angle: Array
    share: Array
    period: float
    start: float
    mean: float
    order: float

    @classmethod
    def of(cls, distribution: pd.DataFrame, centred: bool) -> Self:
        angle, share = (distribution[name].to_numpy(float) for name in ("angle", "share"))
        if not len(angle) or (np.diff(angle) <= 0).any():
            raise ValueError("Plot one region of one frame: select its rows of the distribution.")
        period = round(2 * angle[0] * len(angle), 6)
        if "order_parameter" in distribution:
            mean, order = distribution[["mean_angle", "order_parameter"]].iloc[0]
        else:  # as when several were pooled
            resultant = share @ np.exp(2j * np.pi * angle / period)
            mean, order = wrap(np.angle(resultant) * period / (2 * np.pi), period), abs(resultant)
        if centred:
            angle, mean = difference(angle, 0, period), difference(mean, 0, period)
        return cls(angle, np.nan_to_num(share), period, -period / 2 * centred, mean, order)

    @property
    def width(self) -> float:
        return self.period / len(self.angle)

    @property
    def caption(self) -> str:
        if not np.isfinite(self.mean):
            return ""
        return f"mean {_signed(self.mean, '.1f')}°, order {self.order:.2f}"


def _draw_histogram(axes: Axes, bins: _Bins, ink: str, font_size: float) -> None:
    axes.bar(bins.angle, bins.share, bins.width, color=angle_colours(bins.angle, bins.period))
    ticks = bins.start + np.linspace(0, bins.period, 5)
    axes.set(xticks=ticks, xlim=ticks[[0, -1]], ylim=(0, 1.05 * bins.share.max() or 1))
    axes.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda tick, _: _percent(tick))
    if np.isfinite(bins.mean):
        axes.axvline(bins.mean, color=ink, lw=1.2)
    if not bins.share.any():
        axes.text(ticks[2], 0.5, "No flow", ha="center", color=ink, size=font_size)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _signed(number: float, spec: str) -> str:
    return format(number, spec).replace("-", "\N{MINUS SIGN}")
