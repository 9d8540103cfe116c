"""Evenly spaced lines that follow a flow."""

import math

import numpy as np

from ..core.arrays import Array
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .kernels.streamlines import ARC, COL, COUNTS, LINE, ROW, Directions, Lines, place_lines
from .resolution import thinned
from .tables import check_length

#: By default this many lines fit across the flow.
_LINES_ACROSS = 60
_MOST_LINES_ACROSS = 1000
#: How far a line goes at a time, in spacings.
_STRIDE = 0.2
#: Where flows cross, lines that differ by more than this do not crowd each other.
_CROSSING = math.radians(25)
_SEEDS_PER_REPORT = 20_000


def trace_streamlines(
    flow: Flow, *, spacing: float | None = None, progress: Progress = silent
) -> list[Array]:
    """Trace evenly spaced lines along one frame of a flow, after [1]_.

    Lines end at no-flow, at discontinuities and where they crowd. Crossing flows get their own.

    Parameters
    ----------
    flow : Flow
        One frame.
    spacing : float, optional
        The distance between lines, in pixels. By default 60 lines fit across the flow.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    list of (n, 2) ndarray
        The rows and columns of each line, in image pixels.

    Notes
    -----
    Each line is seeded one spacing from another, and stops at half a spacing from one, or at a turn
    of over 35 degrees.

    References
    ----------
    .. [1] B. Jobard and W. Lefer, "Creating Evenly-Spaced Streamlines of Arbitrary Density",
       Visualization in Scientific Computing '97, pp. 43-55. :DOI:`10.1007/978-3-7091-6876-9_5`

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> len(tf.trace_streamlines(tf.Flow.from_angles(np.zeros((40, 40))), spacing=10))
    4
    """
    flow.geometry.require_plane("Tracing streamlines")
    if flow.frame_shape:
        raise ValueError("Streamlines are traced one frame at a time: pass flow.frame(index).")
    check_length("spacing", spacing)
    extent = np.multiply(flow.lattice.shape, flow.pitch)
    spacing = spacing or max(extent.max() / _LINES_ACROSS, flow.step)
    if spacing < (least := math.sqrt(extent.prod()) / _MOST_LINES_ACROSS):
        raise ValueError(f"Too many lines: give a spacing of {math.ceil(least)} pixels or more.")
    flow = thinned(flow, spacing * _STRIDE).compute(progress=part(progress, 0, 0.2))
    field = _field(flow, spacing)
    points = _place(field, _seeds(flow, field), part(progress, 0.2, 1))
    points = points[np.lexsort((points[:, ARC], points[:, LINE]))]
    indices = points[:, [ROW, COL]] / (field.down, field.across) - 0.5
    places = indices * flow.lattice.step + flow.lattice.origin
    return np.split(places, np.flatnonzero(np.diff(points[:, LINE], prepend=-1)))[1:]


def _field(flow: Flow, spacing: float) -> Directions:
    angle = np.ascontiguousarray(np.radians(flow.fields["angle"]), np.float32)
    period = np.full(flow.lattice.shape, np.radians(flow.periods), np.float32)
    down, across = (float(pitch / spacing) for pitch in flow.pitch)
    alike = _CROSSING if np.isfinite(angle[1:]).any() else math.pi
    return Directions(angle, period, down, across, alike, _STRIDE)


def _seeds(flow: Flow, field: Directions) -> Array:
    """Where to start when no line leads on: by rank, the surest directions first."""
    rank, row, col = where = np.nonzero(np.isfinite(field.angle))
    seeds = np.column_stack(
        [(row + 0.5) * field.down, (col + 0.5) * field.across, field.angle[where]]
    )
    ordered: Array = seeds[np.lexsort((-flow.fields["confidence"][where], rank))]
    return ordered


def _place(field: Directions, seeds: Array, progress: Progress) -> Array:
    squares = np.ceil(np.multiply(field.period.shape, (field.down, field.across))).astype(int) + 3
    # Lines are at least half a spacing apart, so this is more than can fit.
    room = int(3 * squares.prod() * len(field.angle) / _STRIDE)
    lines = Lines(
        np.empty((room, 5)), np.full(squares, -1), np.empty(room, int), np.zeros(1, COUNTS)
    )
    expected = max(2 * len(seeds) * field.down * field.across / _STRIDE, 1)
    counts = lines.counts[0]  # a view
    while counts["sides"] < 2 * counts["points"] or counts["seeds"] < len(seeds):
        place_lines(field, lines, seeds, _SEEDS_PER_REPORT)
        progress(min((counts["sides"] + counts["seeds"]) / (expected + len(seeds)), 1.0))
    progress(1.0)
    return lines.points[: counts["points"]]
