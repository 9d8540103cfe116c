"""Figures for print: the image with what was measured on it, beside its plot."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..analysis.boundary import angle_to_boundary, boundary_period, map_boundary_angle
from ..analysis.columns import heading, unit_of
from ..analysis.compare import DEFAULT_COLUMN
from ..analysis.labels import Labels
from ..analysis.painting import paint_regions
from ..analysis.timeline import main_axis
from ..core.arrays import AnyArray
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .backdrop import channels_under
from .curves import draw_counts, draw_histogram, draw_profile, draw_trend, trend_axes
from .figures import PAGE_INCHES, PRINT_FONT_SIZE, save_figure
from .hemisphere import direction_density, draw_directions
from .maps import (
    column_colours,
    draw_defects,
    draw_distances,
    draw_image,
    draw_map,
    draw_outlines,
    draw_vectors,
)
from .plots import draw_distribution
from .section import Section
from .strokes import thin

#: From along a boundary to across it.
BOUNDARY_COLOURS = "plasma"
_HEIGHT = 3.1
_VECTORS = 900


@dataclass(frozen=True, eq=False)
class Page:
    """One frame of a flow on its image, of which figures are saved: 180 mm wide, at 300 dpi.

    A path ends in ``.png``, ``.svg`` or ``.pdf``.

    Parameters
    ----------
    flow : Flow
    image : array, optional
        As it was given to `estimate_flow`. Without it, the flow is shown on black.
    labels : array or list of Shape, optional
        The regions or boundaries, as for `summarize`.
    frame : int, optional
        The frame that is shown, as tables count them.
    channel_axis, channel_names : optional
        As they were given to `estimate_flow`.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> from napari_textureflow.pictures.pages import Page
    >>> edge = tf.Shape([(0, 9), (20, 12)], closed=False)
    >>> Page(tf.Flow.from_angles(np.zeros((20, 20))), labels=[edge]).save_boundary("edge.pdf")
    """

    flow: Flow
    image: AnyArray | None = None
    labels: Labels = None
    frame: int = 0
    channel_axis: int | None = None
    channel_names: Sequence[str] | None = None

    def save_distribution(
        self,
        path: str | Path,
        distribution: pd.DataFrame,
        *,
        title: str = "",
        centred: bool = False,
        angle_label: str = "Angle (°)",
    ) -> None:
        """The vectors, beside the rose and histogram of one region of `angle_distribution`."""
        figure, axes, plot = self._begin(dimming=0.55, ratio=1.4)
        draw_vectors(axes, thin(self._plane, count=_VECTORS).compute(), PAGE_INCHES / 2.4)
        draw_outlines(axes, self._plane, self._labels)
        draw_distribution(plot, distribution, title=title, centred=centred, angle_label=angle_label)
        save_figure(figure, path)

    def save_directions(self, path: str | Path, label: Hashable = None, *, title: str = "") -> None:
        """A volume's middle slice, beside the equal-area plot of one `label`, or of all regions."""
        self.flow.geometry.require_volume("An equal-area plot")
        figure, axes, plot = self._begin(dimming=0.55, ratio=1.3)
        draw_vectors(axes, thin(self._plane, count=_VECTORS).compute(), PAGE_INCHES / 2.3)
        draw_outlines(axes, self._plane, self._labels)
        axes.set_title(self._section.caption, size=PRINT_FONT_SIZE)
        density = direction_density(self.flow, self.labels, self._index, label)
        draw_directions(plot, density, title=title)
        save_figure(figure, path)

    def save_boundary(
        self,
        path: str | Path,
        *,
        band: float | None = None,
        max_distance: float | None = None,
        progress: Progress = silent,
    ) -> None:
        """The map of the angle to the boundaries, beside that angle against distance."""
        flow, labels, period = self._plane, self._labels, boundary_period(self.flow)
        table = angle_to_boundary(
            flow, labels, band=band, max_distance=max_distance, progress=part(progress, 0, 0.5)
        )
        angle, distance = map_boundary_angle(
            flow, labels, max_distance=max_distance, progress=part(progress, 0.5, 1)
        )
        figure, axes, plot = self._begin(ratio=0.95)
        words = "Angle to the boundary (°)"
        draw_map(axes, angle, flow.lattice, words, BOUNDARY_COLOURS, (0, period / 2))
        draw_outlines(axes, flow, labels)
        draw_distances(axes, flow, distance)
        draw_profile(plot, table, period=period)
        save_figure(figure, path)

    def save_defects(self, path: str | Path, defects: pd.DataFrame, counts: pd.DataFrame) -> None:
        """The defects and any tracks, beside the plot of their `count_defects`."""
        figure, axes, plot = self._begin(dimming=0.7, ratio=1.3)
        if len(counts) > 1:
            axes.set_title(self._moment(counts), size=PRINT_FONT_SIZE, parse_math=False)
        # Of a film of stacks, only this plane's tracks lie on the picture.
        if "track" in defects and len(self.flow.frame_shape) > 1:
            indices = np.unravel_index(defects["frame"], self.flow.frame_shape)
            here = np.transpose(indices) == self._index
            defects = defects[np.delete(here, main_axis(self.flow).place, axis=1).all(axis=1)]
        draw_defects(axes, self.flow, defects, self.frame)
        draw_counts(plot, counts)
        save_figure(figure, path)

    def save_regions(self, path: str | Path, summary: pd.DataFrame, column: str) -> None:
        """The regions, coloured by a column of their `summarize`, beside its histogram."""
        figure, axes, plot = self._begin(ratio=0.9)
        rows = summary[summary["frame"] == self.frame]
        painted = paint_regions(self._plane, self._labels, rows.assign(frame=0), column)
        draw_map(axes, *painted, heading(column, summary), *column_colours(summary, column))
        draw_outlines(axes, self._plane, self._labels)
        draw_histogram(plot, rows, column)
        save_figure(figure, path)

    def save_trend(
        self,
        path: str | Path,
        summary: pd.DataFrame,
        column: str = DEFAULT_COLUMN,
        *,
        against: str | None = None,
        selected: Hashable = None,
    ) -> None:
        """The regions, beside a column of their `summarize` against time, depth or frame."""
        figure, axes, plot = self._begin(ratio=1.3)
        axes.set_title(self._moment(summary), size=PRINT_FONT_SIZE, parse_math=False)
        draw_outlines(axes, self._plane, self._labels)
        draw_trend(plot, summary, column, against=against, selected=selected)
        save_figure(figure, path)

    @property
    def _index(self) -> tuple[int, ...]:
        if not 0 <= self.frame < math.prod(self.flow.frame_shape):
            raise ValueError(f"This flow has no frame {self.frame}.")
        return tuple(map(int, np.unravel_index(self.frame, self.flow.frame_shape)))

    @cached_property
    def _section(self) -> Section:
        channels = channels_under(self.flow, self.image, self.channel_axis, self.channel_names)
        return Section.of(self.flow, channels, self.labels, self._index)

    @property
    def _plane(self) -> Flow:
        return self._section.flow

    @property
    def _labels(self) -> Labels:
        return self._section.labels

    def _moment(self, table: pd.DataFrame) -> str:
        """When and how deep the frame is."""
        if self.flow.is_volume:
            return self._section.caption
        row = table[table["frame"] == self.frame]
        names = trend_axes(table) if len(row) else []
        words = (f"{name} {row[name].iloc[0]:g} {unit_of(name, table)}".strip() for name in names)
        return ", ".join(words)

    def _begin(self, *, ratio: float, dimming: float = 1.0) -> tuple[Figure, Axes, SubFigure]:
        """A figure with the image on its left, and room `ratio` times as wide for a plot."""
        figure = Figure((PAGE_INCHES, _HEIGHT), layout="constrained")
        grid = figure.add_gridspec(1, 2, width_ratios=(1, ratio))
        left, right = map(figure.add_subfigure, (grid[0], grid[1]))
        axes = left.add_subplot()
        draw_image(axes, self._plane, self._section.channels, dimming=dimming)
        return figure, axes, right
