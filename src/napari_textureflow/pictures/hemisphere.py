"""The equal-area plot of a volume's directions."""

from collections.abc import Hashable

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patches import Circle

from ..analysis.orientation import direction_weights
from ..core.angles import to_direction, to_vector
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from ..core.progress import Progress, silent
from .colours import disc_directions
from .figures import PRINT_FONT_SIZE
from .strokes import labels_at, thin_volume

#: The side of the map, in bins, and the deviation of the kernel that smooths it, in degrees.
_BINS, _SMOOTHING = 65, 6.0
#: A larger flow is sampled evenly.
_MOST_POINTS = 100**3


def direction_density(
    flow: Flow,
    labels: AnyArray | None,
    index: tuple[int, ...],
    label: Hashable = None,
    progress: Progress = silent,
) -> Array:
    """The length of fibre along each of `disc_directions`, in multiples of a random network's.

    It is of the frame at `index`, in one `label` or in all `labels`; NaN if there is no flow.
    """
    frame = flow.frame(*index)
    corner = np.array(frame.image_shape, float)
    sample = thin_volume(frame, np.full(3, -1.0), corner, _MOST_POINTS).compute(progress=progress)
    weights = direction_weights(dict(sample.fields))
    if labels is not None:
        names = labels_at(labels[index[: labels.ndim - 3]], frame, sample)
        weights = weights * (names != 0 if label is None else names == label)
    kept = weights > 0
    z, y, x = to_direction(sample.fields["angle"][kept], sample.fields["elevation"][kept])
    # Lambert's projection of the end that points to higher z.
    factor = np.where(z < 0, -1, 1) / np.sqrt(1 + abs(z))
    down, right = np.clip([y * factor, x * factor], -1, 1)
    counts = np.histogram2d(down, right, _BINS, [(-1, 1)] * 2, weights=weights[kept])[0]

    azimuth, elevation = disc_directions(_BINS)
    centres = np.stack(to_direction(azimuth, np.nan_to_num(elevation)), axis=-1).astype(np.float32)
    # Watson's kernel, which has no sign, so that a peak on the rim shows at both its ends.
    cosines = centres @ centres[counts > 0].T
    density = np.exp((cosines**2 - 1) / np.float32(2 * np.radians(_SMOOTHING) ** 2))
    density = density @ counts[counts > 0].astype(np.float32)
    return np.asarray(density / (density[np.isfinite(elevation)].mean() or np.nan))


def draw_directions(
    figure: FigureBase,
    density: Array,
    *,
    title: str = "",
    ink: str = "black",
    font_size: float = PRINT_FONT_SIZE,
) -> None:
    """Plot a `direction_density` as it is seen along z, with rings at elevations of 30 and 60."""
    axes = figure.add_subplot()
    rim = axes.add_patch(Circle((0, 0), 1, fill=False, color=ink, lw=0.6))
    text = {"ha": "center", "va": "center", "size": font_size}
    if np.isnan(density).all():
        axes.text(0, 0, "No flow", color=ink, fontdict=text)
    else:
        top = max(float(density.max()), 2)  # or the noise of a random network would look like peaks
        shown = axes.imshow(
            density, "viridis", vmin=0, vmax=top, extent=(-1, 1, 1, -1), interpolation="bicubic"
        )
        shown.set_clip_path(rim)
        bar = figure.colorbar(shown, ax=axes, shrink=0.8)
        bar.set_label("Multiples of random", color=ink, size=font_size)
        bar.ax.tick_params(colors=ink, labelsize=font_size)
        for elevation in (30, 60):
            radius = np.sqrt(1 - np.sin(np.radians(elevation)))
            axes.add_patch(Circle((0, 0), radius, fill=False, color="white", lw=0.4, alpha=0.6))
            down, right = radius * to_vector(-60)
            axes.text(right, down, f"{elevation}°", color="white", fontdict=text)
        axes.text(0, 0, "z", color="white", fontdict=text)
    for azimuth in (0, 90, 180, 270):
        down, right = to_vector(azimuth) * (1.16, 1.28)
        axes.text(right, down, f"{azimuth}°", color=ink, fontdict=text)
    axes.set(xlim=(-1.5, 1.45), ylim=(1.28, -1.28), aspect=1)
    axes.set_axis_off()
    axes.set_title(title, color=ink, size=font_size, parse_math=False)
