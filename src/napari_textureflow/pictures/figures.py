"""What the matplotlib figures share: their style, the legend, and saving."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..core.angles import to_vector
from ..core.arrays import Array
from ..core.atomic import atomic_path
from .colours import colour_disc, colour_wheel

#: The endings of the files that a figure can be saved as, and what each is.
FORMATS = {".png": "Image", ".svg": "Drawing", ".pdf": "Document"}
#: The width of a journal's page, 180 mm, and a size of text that it takes, in points.
PAGE_INCHES, PRINT_FONT_SIZE = 7.09, 8.0


def style_axes(axes: Axes, x_label: str, y_label: str, ink: str, font_size: float) -> None:
    """Label a plot, and draw its text and axes in the colour `ink`, on no background."""
    axes.set_xlabel(x_label, color=ink, size=font_size, parse_math=False)
    axes.set_ylabel(y_label, color=ink, size=font_size, parse_math=False)
    axes.set_facecolor("none")
    axes.tick_params(colors=ink, labelsize=font_size)
    axes.yaxis.get_offset_text().set(color=ink, size=font_size)
    axes.spines[:].set(color=ink, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def draw_wheel(
    axes: Axes, period: float, text_colour: str = "black", *, in_space: bool = False
) -> None:
    """Fill `axes` with the legend of the colours of angles, or of directions `in_space`."""
    axes.imshow(colour_disc(256) if in_space else colour_wheel(256, period), extent=(-1, 1, 1, -1))
    if in_space:
        axes.text(0, 0, "z", ha="center", va="center", color="black")
    for angle in np.arange(0, period, period / 4 if period >= 180 else period / 2):
        down, right = 1.42 * to_vector(angle)
        axes.text(right, down, f"{angle:g}°", ha="center", va="center", color=text_colour)
    axes.set(xlim=(-1.9, 1.9), ylim=(1.9, -1.9))
    axes.set_axis_off()


def wheel_picture(side: int, period: float) -> Array:
    """That legend as RGB bytes ``(side, side, 3)``, on black."""
    canvas: Any = FigureCanvasAgg(Figure((1.5, 1.5), side / 1.5, facecolor="black"))
    draw_wheel(canvas.figure.add_axes((0, 0, 1, 1)), period, "white")
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def save_figure(figure: Figure, path: str | Path, *, dpi: float = 300) -> None:
    """Write a PNG, an SVG or a PDF, by the extension. A failure leaves the old file."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise ValueError(f"Cannot save {Path(path).name}: end it in .pdf, .png or .svg.")
    # Journals refuse the Type 3 fonts that matplotlib would embed.
    with atomic_path(path) as temporary, rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, format=suffix[1:], dpi=dpi)
