"""What is drawn on an image: its scale bar, vectors, outlines, maps and defects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.font_manager import FontProperties
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from ..analysis.columns import circle_start, period_of, short_unit
from ..analysis.defects import defect_rays
from ..analysis.labels import Labels
from ..analysis.tables import round_length
from ..core.angles import to_vector
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from ..core.lattice import Lattice
from ..core.progress import Progress, silent
from ..core.shapes import split_rings
from .backdrop import brightness, display_range, shrink
from .colours import NEGATIVE, POSITIVE, angle_palette
from .figures import PRINT_FONT_SIZE
from .strokes import stroke_length, strokes

_LONGEST_SIDE = 2400
_OUTLINE = "white"


def draw_image(
    axes: Axes,
    flow: Flow,
    channels: AnyArray | None,
    *,
    dimming: float = 1.0,
    font_size: float = PRINT_FONT_SIZE,
    progress: Progress = silent,
) -> None:
    """Fill `axes` with ``(channels, height, width)`` in grey, or with black, and a scale bar.

    What is drawn afterwards is placed in the image's pixels.
    """
    rows, cols = flow.image_shape
    if channels is not None:
        pixels, block = shrink(np.moveaxis(channels, 0, -1), _LONGEST_SIDE, progress)
        grey = pixels.mean(axis=-1)
        bottom, right = block * grey.shape - 0.5
        extent = -0.5, right, bottom, -0.5
        axes.imshow(dimming * brightness(grey), cmap="gray", vmin=0, vmax=1, extent=extent)
    axes.set(xlim=(-0.5, cols - 0.5), ylim=(rows - 0.5, -0.5), xticks=[], yticks=[])
    axes.set(aspect=flow.pixel_size[0] / flow.pixel_size[1], facecolor="black")
    axes.spines[:].set_visible(False)

    length = round_length(cols * flow.pixel_size[1] / 6)
    bar = AnchoredSizeBar(
        axes.transData,
        length / flow.pixel_size[1],
        f"{length:g} {short_unit(flow.unit)}",
        "lower right",
        pad=0.3,
        borderpad=0.4,
        sep=3,
        color="white",
        size_vertical=rows / 120,
        fontproperties=FontProperties(size=font_size),
    )
    bar.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    bar.txt_label.get_children()[0].set(parse_math=False)
    axes.add_artist(bar)


def draw_vectors(axes: Axes, shown: Flow, inches: float) -> None:
    """Draw a thinned frame, coloured by angle, on an image that is this many inches wide."""
    ends, colours, period = strokes(shown)
    points_per_pixel = 72 * inches / shown.image_shape[1] / shown.pixel_size[1] * shown.pixel_length
    width = float(np.clip(0.18 * stroke_length(shown) * points_per_pixel, 0.6, 2.5))
    lines = list(ends[..., ::-1])
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=width, capstyle="round"))
    polar = period == 360
    heads = ends[polar, 1]
    axes.scatter(heads[:, 1], heads[:, 0], s=(2.2 * width) ** 2, c=colours[polar], linewidths=0)


def draw_outlines(axes: Axes, flow: Flow, labels: Labels) -> None:
    """Outline one frame's regions, and draw its lines."""
    if isinstance(labels, Sequence):
        lines = [shape.corners() for shape in labels if not shape.closed]
        rings = [ring for shape in labels if shape.closed for ring in split_rings(shape.corners())]
        lines += [np.concatenate([ring, ring[:1]]) for ring in rings]
        axes.add_collection(
            LineCollection([line[:, ::-1] for line in lines], colors=_OUTLINE, linewidths=1.2)
        )
    elif labels is not None:
        from skimage.segmentation import find_boundaries

        stride = -(-max(labels.shape) // (_LONGEST_SIDE // 4))
        edges = find_boundaries(np.asarray(labels[::stride, ::stride]).astype(np.int64))
        is_on_pixels = labels.shape == flow.image_shape
        lattice = Lattice(labels.shape, (1.0, 1.0), (0.0, 0.0)) if is_on_pixels else flow.lattice
        axes.imshow(
            np.where(edges, 1, np.nan),
            ListedColormap([_OUTLINE]),
            extent=_extent(lattice.crop(*[slice(None, None, stride)] * 2)),
            aspect=axes.get_aspect(),
        )


def draw_map(
    axes: Axes,
    values: Array,
    lattice: Lattice,
    label: str,
    colours: str | Colormap,
    limits: tuple[float, float],
) -> None:
    """Tint the image with a value at each point of a lattice, beside a colour bar."""
    tint = axes.imshow(
        values,
        colours,
        vmin=limits[0],
        vmax=limits[1],
        alpha=0.7,
        interpolation="nearest",
        extent=_extent(lattice),
        aspect=axes.get_aspect(),
    )
    bar = axes.figure.colorbar(tint, cax=axes.inset_axes((1.02, 0, 0.04, 1)))
    bar.set_label(label, size=PRINT_FONT_SIZE, parse_math=False)
    bar.ax.tick_params(labelsize=PRINT_FONT_SIZE)
    bar.ax.yaxis.get_offset_text().set_fontsize(PRINT_FONT_SIZE)
    bar.ax.spines[:].set_linewidth(0.6)


def draw_distances(axes: Axes, flow: Flow, distance: Array) -> None:
    """Mark a few distances from a boundary, whose signs tell its sides apart."""
    if min(distance.shape) < 2 or not (abs(distance) > 0).any():
        return
    step = round_length(float(np.nanmax(abs(distance))) / 3.5)
    levels = step * np.array([-4, -3, -2, -1, 1, 2, 3, 4])
    place = flow.lattice.cols, flow.lattice.rows
    lines = axes.contour(*place, distance, levels, colors=_OUTLINE, linewidths=0.5, linestyles=":")
    axes.clabel(lines, fmt=lambda d: f"{d:+g}".replace("-", "\N{MINUS SIGN}"), fontsize=7)


def draw_defects(axes: Axes, flow: Flow, defects: pd.DataFrame, frame: int) -> None:
    """Mark the defects of one frame with their axes, and draw all tracks if there are any."""
    if "track" in defects:
        tracks = [rows for _, rows in defects.groupby("track")]
        paths = [rows[["col", "row"]].to_numpy() for rows in tracks]
        colours = [POSITIVE if rows["charge"].iloc[0] > 0 else NEGATIVE for rows in tracks]
        axes.add_collection(LineCollection(paths, colors=colours, linewidths=1.5))
    here = defects[defects["frame"] == frame]
    places = here[["row", "col"]].to_numpy(float)
    owner, angle = defect_rays(flow, here)
    tips = places[owner] + to_vector(angle, flow.pixel_size) * max(flow.image_shape) / 35
    rays = np.stack([places[owner], tips], axis=1)[..., ::-1]
    axes.add_collection(LineCollection(list(rays), colors=_OUTLINE, linewidths=1))
    positive = here["charge"].to_numpy() > 0
    for chosen, colour, marker in ((positive, POSITIVE, "o"), (~positive, NEGATIVE, "D")):
        row, col = places[chosen].T
        axes.scatter(col, row, 18, colour, marker=marker, ec="black", lw=0.5, zorder=3)


def column_colours(table: pd.DataFrame, column: str) -> tuple[Colormap, tuple[float, float]]:
    """The colours of a summary's column, and the values at their ends."""
    if np.isfinite(period := period_of(column, table[:1])):
        start = circle_start(table[column], period)
        return ListedColormap(angle_palette(256), "angle"), (start, start + period)
    if column == "alignment":
        return colormaps["coolwarm"], (-1, 1)
    return colormaps["viridis"], display_range(table[column].to_numpy(float))


def _extent(lattice: Lattice) -> tuple[float, float, float, float]:
    top, left = np.subtract(lattice.origin, np.divide(lattice.step, 2))
    height, width = np.multiply(lattice.shape, lattice.step)
    return left, left + width, top + height, top
