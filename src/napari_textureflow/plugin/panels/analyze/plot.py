"""The plots of the panel's tables, on screen and saved, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ....analysis.columns import measurements
from ....analysis.compare import DEFAULT_COLUMN
from ....analysis.weights import flow_period
from ....core.progress import Progress
from ....pictures.curves import draw_counts, draw_histogram, draw_profile, draw_trend, trend_axes
from ....pictures.hemisphere import direction_density, draw_directions
from ....pictures.pages import Page
from ....pictures.plots import draw_distribution
from ...qt.charts import FONT_SIZE, Chart
from ...qt.widgets import Box, NarrowComboBox, row
from .inputs import Measured

_EMPTY_BINS = 4


@dataclass(frozen=True)
class TablePlot:
    """A plot of a table, for the frame in view, the selected region and the chosen column."""

    measured: Measured
    frame: tuple[int, ...]
    label: int | str
    column: str

    uses_column = False

    @property
    def frame_number(self) -> int:
        """The frame, as tables count them."""
        shape = self.measured.source.flow.frame_shape
        return int(np.ravel_multi_index(self.frame, shape)) if self.frame else 0

    @property
    def rows(self) -> pd.DataFrame:
        """The table's rows of this frame."""
        return self.measured.table[self.measured.table["frame"] == self.frame_number]

    @property
    def title(self) -> str:
        """The region and the frame, in words."""
        words = [f"Region {self.label}" if self.measured.source.has_regions else "Whole image"]
        return ", ".join(words + ["frame " + ", ".join(map(str, self.frame))] * bool(self.frame))

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        """Fill the panel's `Chart`."""
        raise NotImplementedError

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        """Write the plot beside its image, for print."""
        raise NotImplementedError


@dataclass(frozen=True)
class RosePlot(TablePlot):
    """The distribution of angles in one region of one frame."""

    centred: bool = False
    #: Whether the angles are measured from the reference, or else from the x axis.
    relative: bool = False

    def distribution(self, progress: Progress) -> pd.DataFrame:
        """Its rows of `angle_distribution`. A region that this frame lacks has no flow."""
        source = self.measured.source
        table = source.distribution(self.frame, source.reference if self.relative else 0, progress)
        if (rows := table["label"] == self.label).any():
            return table[rows]
        edges = np.linspace(0, source.flow.period, _EMPTY_BINS + 1)
        return pd.DataFrame({"angle": (edges[1:] + edges[:-1]) / 2, "share": np.nan})

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        table = self.distribution(progress)
        draw_distribution(figure, table, **self._style, ink=ink, font_size=FONT_SIZE)

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        page.save_distribution(path, self.distribution(progress), **self._style)

    @property
    def _style(self) -> dict[str, Any]:
        source = self.measured.source
        start = "long axis" if source.reference == "axis" else f"{source.reference:g}°"
        label = f"Angle from {start} (°)" if self.relative else "Angle (°)"
        return {"title": self.title, "centred": self.centred, "angle_label": label}


class DirectionsPlot(TablePlot):
    """The equal-area plot of the directions in one region of a volume."""

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        source = self.measured.source
        density = direction_density(source.flow, source.labels, self.frame, self.label, progress)
        draw_directions(figure, density, title=self.title, ink=ink, font_size=FONT_SIZE)

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        page.save_directions(path, self.label, title=self.title)


@dataclass(frozen=True)
class TrendPlot(TablePlot):
    """A column against time, depth or frame."""

    against: str

    uses_column = True

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        choice: dict[str, Any] = {"against": self.against, "selected": self.label}
        draw_trend(figure, self.measured.table, self.column, **choice, ink=ink, font_size=FONT_SIZE)

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        table = self.measured.table
        page.save_trend(path, table, self.column, against=self.against, selected=self.label)


class RegionsPlot(TablePlot):
    """How a column is spread over the regions."""

    uses_column = True

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        draw_histogram(figure, self.rows, self.column, ink=ink, font_size=FONT_SIZE)

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        page.save_regions(path, self.measured.table, self.column)


class ProfilePlot(TablePlot):
    """The angle to the boundaries against the distance from them."""

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        period = flow_period(self.measured.source.flow)
        draw_profile(
            figure, self.rows, selected=self.label, period=period, ink=ink, font_size=FONT_SIZE
        )

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        options = self.measured.source.options
        page.save_boundary(path, band=options.band, max_distance=options.reach, progress=progress)


class DefectsPlot(TablePlot):
    """The defects' density and speed against time."""

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        draw_counts(figure, self.measured.counts, ink=ink, font_size=FONT_SIZE)

    def save(self, path: Path, page: Page, progress: Progress) -> None:
        page.save_defects(path, self.measured.defects, self.measured.counts)


#: The plots that suit a table, by their titles, the best first. Each is made as a `TablePlot` is.
Plots: TypeAlias = dict[str, Callable[..., TablePlot]]


def roses(measured: Measured) -> Plots:
    """The roses of a table's regions. With a reference that the user gave, that one is first."""
    if measured.source.flow.is_volume:
        return {"Directions": DirectionsPlot}
    source, half = measured.source, flow_period(measured.source.flow) / 2
    plain: Plots = {
        "Rose": RosePlot,
        f"Rose, -{half:g}° to {half:g}°": partial(RosePlot, centred=True),
    }
    relative: Plots = {"Rose about the reference": partial(RosePlot, centred=True, relative=True)}
    if source.options.reference is not None:
        return relative | plain
    return plain | relative if source.has_regions else plain


def summary_plots(measured: Measured) -> Plots:
    """A stack's trends, the roses, and the spread of a column over several regions."""
    table, plots = measured.table, Plots()
    if table["frame"].nunique() > 1 or (measured.source.flow.is_volume and "depth" in table):
        plots = {f"Against {one}": partial(TrendPlot, against=one) for one in trend_axes(table)}
    plots |= roses(measured)
    return plots | {"Over regions": RegionsPlot} if measured.can_be_painted else plots


class PlotBox(Box):
    """A chart, under the choice of its plot and of that plot's column."""

    def __init__(self) -> None:
        self.kind = NarrowComboBox(tooltip="What to plot.")
        self.column = NarrowComboBox(tooltip="The column to plot.")
        self.chart = Chart(175, "Select a row, a shape or a label, or move a slider, to plot it.")
        self._choices = row(self.kind, self.column)
        super().__init__(self._choices, self.chart)
        self._plots: Plots = {}
        self._subject: tuple[Measured, tuple[int, ...], int | str] | None = None
        self._choices.hide()
        for box in (self.kind, self.column):
            box.changed.connect(self._draw)

    def offer(self, plots: Plots, table: pd.DataFrame) -> None:
        """List the plots of a new table. The user's choice stays, unless another has come first."""
        same_lead = list(plots)[:1] == list(self._plots)[:1]
        kind = self.kind.value if same_lead and self.kind.value in plots else next(iter(plots))
        columns = measurements(table) or [DEFAULT_COLUMN]
        column = next(c for c in (self.column.value, DEFAULT_COLUMN, *columns) if c in columns)
        self._plots = plots
        with self.kind.changed.blocked(), self.column.changed.blocked():
            self.kind.refill([(title, title) for title in plots], kind)
            self.column.refill([(name.replace("_", " "), name) for name in columns], column)
        self._choices.visible = len(plots) > 1

    def present(self, subject: tuple[Measured, tuple[int, ...], int | str] | None) -> None:
        """Plot a table for a frame and a region, or nothing."""
        self._subject = subject
        self._draw()

    def _draw(self) -> None:
        plot = self._subject and self._plots[self.kind.value](*self._subject, self.column.value)
        self.chart.present(plot)
        if plot:
            self.column.visible = plot.uses_column
