"""Which of a flow's vectors to show, and how long, so that it can be read at a glance."""

import math
from collections.abc import Mapping

import numpy as np

from ..core import warps
from ..core.angles import AXIAL, to_vector
from ..core.arrays import AnyArray, Array
from ..core.fields import FIELDS
from ..core.flow import Flow
from .colours import direction_colours

#: A part of an image: top, left, bottom and right, in image pixels.
View = tuple[float, float, float, float]

#: About this many vectors fill a picture, each still long enough to show its direction.
READABLE_COUNT = 2500
STROKE_SHARE = 0.85
_LEAST_SHARE = 0.22
#: A texture that repeats more often than this in a full turn gets one line, and not a blot.
_MOST_TURNS = 8


def thin(flow: Flow, view: View | None = None, *, count: int = READABLE_COUNT) -> Flow:
    """The flow at evenly spaced points, with at most about `count` of each frame in `view`.

    The same points are kept wherever a view of one size lies, so panning does not shuffle them.
    A lazy flow stays lazy. A view that misses the flow gives one without points.
    """
    lattice = flow.lattice
    bounds = [(0.0, size - 1.0) for size in lattice.shape]
    if view is not None:
        corners = (np.reshape(view, (2, 2)) - lattice.origin) / lattice.step
        bounds = [(first, last) for first, last in corners.T]
    height, width = (
        min(last - first + 1, size) * pitch
        for (first, last), size, pitch in zip(bounds, lattice.shape, flow.pitch, strict=True)
    )
    # The second term holds for a strip that is narrower than the spacing.
    spacing = max(math.sqrt(abs(height * width) / count), 4 * max(height, width) / count)
    rows, cols = (
        _every(max(1, math.ceil(spacing / pitch - 0.1)), size, *ends)
        for ends, size, pitch in zip(bounds, lattice.shape, flow.pitch, strict=True)
    )
    return flow.crop(rows, cols)


def thin_volume(flow: Flow, first: Array, last: Array, count: float) -> Flow:
    """`thin` for the box of a volume between two corners, in voxels.

    Along an axis on which they are equal, the nearest layer of points is taken: that is a slice.
    """
    lattice, is_cut = flow.lattice, first == last
    bounds = (np.array([first, last]) - lattice.origin) / lattice.step
    extents = (np.minimum(bounds[1] - bounds[0] + 1, lattice.shape) * flow.pitch)[~is_cut]
    spacing = (extents.prod() / count) ** (1 / max(len(extents), 1))
    kept = []
    for axis, (size, pitch) in enumerate(zip(lattice.shape, flow.pitch, strict=True)):
        if is_cut[axis]:
            index = int(np.clip(np.rint(bounds[0, axis]), 0, size - 1))
            kept.append(slice(index, index + int(0 <= first[axis] < flow.image_shape[axis])))
        else:
            kept.append(_every(max(1, math.ceil(spacing / pitch - 0.1)), size, *bounds[:, axis]))
    planes, rows, cols = kept
    return flow.crop(rows, cols, planes)


def labels_at(labels: AnyArray, flow: Flow, part: Flow) -> Array:
    """Labels on the voxels or on the points of one frame, at the points of a `part` of it."""
    is_on_voxels = labels.shape == flow.image_shape
    for axis, voxels in enumerate(part.lattice.nearest_pixels(flow.image_shape)):
        points = flow.lattice.nearest(axis, part.lattice.along(axis))
        labels = np.take(labels, voxels if is_on_voxels else points, axis)
    return np.asarray(labels)


def foreshortened(projected: Array) -> Array:
    """Unit vectors as projected on a slice. One that stands upright on it is left as a dot."""
    length = np.linalg.norm(projected, axis=-1, keepdims=True)
    return np.asarray(projected * np.maximum(1, _LEAST_SHARE / np.maximum(length, 1e-12)))


def stroke_length(shown: Flow) -> float:
    """The length at which the vectors of a thinned flow do not touch their neighbours."""
    return STROKE_SHARE * shown.step


def all_lines(directions: Mapping[str, Array], period: Array) -> tuple[Array, Array]:
    """The lines that show some directions: the index of each one's direction, and its angle.

    `directions` has a flow's arrays at some points. Each gets one line, and those come first. If a
    texture repeats within a half turn, as a check does, its angle wraps from one family of lines to
    the next. So all its families are drawn alike, as its warp lays them, and no seam shows.
    """
    turns = 360 / period
    is_symmetric = np.isclose(turns, turns.round()) & (turns.round() <= _MOST_TURNS)
    families = np.where(is_symmetric, np.lcm(turns.round().astype(int), 2) // 2, 1)
    family, owner = np.nonzero(np.arange(families.max(initial=1))[:, None] < families)
    angle = directions["angle"][owner].astype(float)
    warp = {name: directions[name][owner] for name in warps.ARRAYS if name in directions}
    unstretched = angle - np.nan_to_num(warp.get("skew", 0)) + family * period[owner]
    return owner, np.where(families[owner] > 1, warps.stretched(unstretched, warp), angle)


def strokes(shown: Flow) -> tuple[Array, Array, Array]:
    """The ends ``(n, 2, 2)`` in image rows and columns, the colour and the period of each vector.

    `shown` is one frame in memory. Every overlapping direction is included, with `all_lines`. In a
    volume's `Section`, vectors are projected.
    """
    known = np.isfinite(shown.fields["angle"])
    found = {name: one[known] for name, one in shown.fields.items() if FIELDS[name].per_direction}
    period = np.stack([np.broadcast_to(one.periods, known.shape[1:]) for one in shown.directions])
    owner, drawn = all_lines(found, period[known])
    centre = np.broadcast_to(shown.positions, (*known.shape, 2))[known][owner]
    angle, period = found["angle"][owner], period[known][owner]
    rise = found["elevation"][owner] if "elevation" in found else np.zeros(len(owner))
    lengths = foreshortened(np.cos(np.radians(rise))[:, None]) * stroke_length(shown)
    half = to_vector(drawn, shown.pixel_size) * lengths / 2
    colours = direction_colours(angle * AXIAL / period, rise)
    return np.stack([centre - half, centre + half], axis=1), colours, period


def _every(stride: int, size: int, first: float, last: float) -> slice:
    """Every `stride`-th index from `first` to `last`, of a set centred on ``range(size)``."""
    offset = (size - 1) % stride // 2
    start = offset + stride * max(0, math.ceil((first - offset) / stride))
    return slice(start, max(0, min(size, math.floor(last) + 1)), stride)
