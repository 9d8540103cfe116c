"""The charts in the panels. matplotlib is loaded and run in other threads, so no panel waits."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from qtpy.QtCore import QRectF
from qtpy.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QWidget

from ...core.arrays import Array
from ...core.errors import BAD_INPUT
from ...core.progress import Progress
from .jobs import Worker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT_SIZE = 7.5
_DPI = 96


class Plot(Protocol):
    """What a `Chart` shows. Plots that are equal look the same."""

    def draw(self, figure: "Figure", ink: str, progress: Progress) -> None:
        """Fill `figure`, with text and axes in the colour `ink`."""


class Chart(QWidget):
    """Shows one plot at a time, in the colours of napari's theme."""

    def __init__(self, height: int, tooltip: str) -> None:
        super().__init__()
        self.plot: Plot | None = None
        self.worker = Worker(self)
        self.image = QImage()
        self.setFixedHeight(height)
        self.setToolTip(tooltip)

    def present(self, plot: Plot | None) -> None:
        """Show another plot, or nothing."""
        if plot == self.plot:
            return
        self.plot = plot
        if plot is None:
            self.worker.cancel()
            self.image = QImage()
            self.update()
        elif not self.worker.busy:  # or a playing film would cancel every drawing
            self._render()

    def resizeEvent(self, event: QResizeEvent | None) -> None:  # noqa: N802
        self._render()

    def paintEvent(self, event: QPaintEvent | None) -> None:  # noqa: N802
        with QPainter(self) as painter:
            painter.drawImage(QRectF(self.rect()), self.image)

    def _render(self) -> None:
        if (plot := self.plot) is None:
            return
        ink = self.palette().windowText().color().name()
        inches, dpi = (self.width() / _DPI, self.height() / _DPI), _DPI * self.devicePixelRatioF()

        def work(progress: Progress) -> QImage:
            from matplotlib.backends.backend_agg import FigureCanvasAgg
            from matplotlib.figure import Figure

            canvas: Any = FigureCanvasAgg(
                Figure(inches, dpi, facecolor="none", layout="constrained")
            )
            plot.draw(canvas.figure, ink, progress)
            canvas.draw()
            return as_image(np.asarray(canvas.buffer_rgba()))

        def show(outcome: Future[QImage]) -> None:
            try:
                self.image = outcome.result()
            except BAD_INPUT:  # the panel has met the same fault, and reports it
                self.image = QImage()
            self.update()
            if plot != self.plot:
                self._render()

        self.worker.start(work, show)


@dataclass(frozen=True)
class WheelPlot:
    """The legend of the colours of angles that repeat after `period` degrees."""

    period: float
    in_space: bool = False

    def draw(self, figure: "Figure", ink: str, progress: Progress) -> None:
        from ...pictures.figures import draw_wheel

        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        draw_wheel(axes, self.period, ink, in_space=self.in_space)
        for text in axes.texts:
            text.set_fontsize(FONT_SIZE)


@dataclass(frozen=True)
class ConvergencePlot:
    """The average local consistency after each iteration of a relaxation."""

    values: tuple[float, ...]

    def draw(self, figure: "Figure", ink: str, progress: Progress) -> None:
        from ...pictures.figures import style_axes

        axes = figure.add_subplot()
        axes.plot(range(1, len(self.values) + 1), self.values, ".-", color="#56b4e9")
        axes.update_datalim([(1, 0), (2, 1)])  # or a level line would be blown up
        axes.locator_params("x", nbins=6, steps=None, integer=True)
        style_axes(axes, "Iteration", "Consistency", ink, FONT_SIZE)


def as_image(rgba: Array) -> QImage:
    """A Qt image of RGBA bytes ``(height, width, 4)``."""
    height, width = rgba.shape[:2]
    return QImage(rgba.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()
