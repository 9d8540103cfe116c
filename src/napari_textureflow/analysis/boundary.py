"""How a flow lies to the nearest outline or line, against the distance from it."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..compute.graph import require_memory
from ..core import angles, harmonics
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .blocks import Block, Frame, each_frame
from .density import shares
from .labels import Labels
from .nearest import Boundaries
from .tables import check_length, make_table, round_length
from .weights import Weights, common_period, flow_period, phasor, ratio

#: By default there are about this many bands across the image.
_BANDS = 40


def angle_to_boundary(
    flow: Flow,
    labels: Labels,
    *,
    band: float | None = None,
    max_distance: float | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Measure the angle between a flow and the nearest boundary, against the distance from it.

    Parameters
    ----------
    flow : Flow
        A lazy flow is read block by block.
    labels : array or list of Shape
        The regions, such as tumours, as for `summarize`. The image's edge is no boundary.
        A `Shape` with ``closed=False`` is an open boundary.
    band : float, optional
        The width of the bands of distance, in the flow's unit. By default, about a 40th of the
        image.
    max_distance : float, optional
        Leave out the points that are farther than this from their boundary.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each frame, label and band. ``distance`` is negative inside a region, and to
        the right of a line as it was drawn. ``mean_angle`` is 0 along the boundary and 90 across
        it. docs/reference/columns.md has the rest.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow, left_half = tf.Flow.from_angles(np.zeros((40, 40))), np.indices((40, 40))[1] < 20
    >>> tf.angle_to_boundary(flow, left_half, band=25)[["distance", "mean_angle"]].round(1)
       distance  mean_angle
    0     -12.5        90.0
    1      12.5        90.0
    """
    _check(flow, labels, max_distance)
    check_length("band", band)
    band = band or default_band(flow)
    rows = []
    for frame in each_frame(flow, labels, progress):
        boundaries = Boundaries.of(frame, max_distance)
        add_up = partial(_add_up, boundaries=boundaries, band=band)
        blocks = frame.map(add_up, part(frame.progress, 0.3, 1))
        rows.append(_frame_rows(frame, boundaries, blocks, band))
    return make_table(flow, rows).assign(unit=flow.unit)


def map_boundary_angle(
    flow: Flow, labels: Labels, *, max_distance: float | None = None, progress: Progress = silent
) -> tuple[Array, Array]:
    """Map the angle between a flow and the nearest boundary, and the distance from it.

    Parameters
    ----------
    flow : Flow
    labels : array or list of Shape
    max_distance : float, optional
        All as for `angle_to_boundary`.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    angle, distance : (*frames, rows, cols) ndarray
        At each of the flow's points, the acute angle of the strongest direction, and the signed
        distance in the flow's unit. Both are NaN at the points that the table leaves out.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> line = tf.Shape([(2, 0), (2, 4)], closed=False)
    >>> angle, distance = tf.map_boundary_angle(tf.Flow.from_angles(np.full((5, 5), 150)), [line])
    >>> float(angle[0, 2]), distance[[0, 4], 2].round().tolist()
    (30.0, [2.0, -2.0])
    """
    _check(flow, labels, max_distance)
    require_memory(8 * flow.signal.size)
    maps = np.full((2, math.prod(flow.frame_shape), *flow.lattice.shape), np.nan, np.float32)
    for frame in each_frame(flow, labels, progress):
        work = partial(_map, boundaries=Boundaries.of(frame, max_distance))
        for (top, left), values in frame.map(work, part(frame.progress, 0.3, 1)):
            _, rows, cols = values.shape
            maps[:, frame.index, top : top + rows, left : left + cols] = values
    angle, distance = maps.reshape(2, *flow.signal.shape)
    return angle, distance


def default_band(flow: Flow) -> float:
    """The width of the bands if none is given."""
    return round_length(max(np.multiply(flow.image_shape, flow.pixel_size)) / _BANDS)


def boundary_period(flow: Flow) -> float:
    """The period of angles to a boundary, which has no head or tail."""
    return common_period(flow_period(flow), angles.AXIAL)


def _check(flow: Flow, labels: Labels, max_distance: float | None) -> None:
    flow.geometry.require_plane("The angle to a boundary")
    if labels is None:
        raise ValueError("Give the labels or shapes whose boundaries the angles are measured to.")
    check_length("max_distance", max_distance)


def _add_up(block: Block, boundaries: Boundaries, band: float) -> tuple[Array, Array]:
    """The ``(region, band)`` pairs of a block, and their sums."""
    points, pixels, distance, nearest = boundaries.match(block)
    bands = (abs(distance) // band).astype(np.int64)
    keys = np.column_stack([nearest["region"], np.where(np.signbit(distance), -1 - bands, bands)])
    return _grouped(keys, _terms(block.flow, points, nearest["tangent"]) * pixels)


def _map(block: Block, boundaries: Boundaries) -> tuple[tuple[int, int], Array]:
    """A block's corner, and its angles and distances. A split cell goes to its largest part."""
    flow, (points, pixels, distance, nearest) = block.flow, boundaries.match(block)
    period = boundary_period(flow)
    acute = abs(angles.difference(flow.angle.ravel()[points], nearest["tangent"], period))
    values, order = np.full((2, flow.signal.size), np.nan), pixels.argsort(kind="stable")
    values[:, points[order]] = acute[order], distance[order]
    return block.corner, values.reshape(2, *flow.signal.shape)


def _terms(flow: Flow, points: Array, tangent: Array) -> Array:
    """What a pixel at each of `points` adds to the sums that `_frame_rows` divides."""

    def at_points(values: Array) -> Array:
        return values.reshape(*values.shape[:-2], -1)[..., points]

    weights = Weights(flow, boundary_period(flow))
    period = weights.period
    common = [
        np.ones(len(points)),
        at_points(weights.has_flow),
        at_points(weights.mass),
        (at_points(weights.order) * phasor(-tangent, period)).real,
    ]
    if weights.is_counted:
        # The acute angle does not tell left from right, so only the cosines matter.
        relative = at_points(weights.harmonics) * harmonics.of_angle(-tangent)
        return np.stack([*common, at_points(weights.directed), *relative.real])
    acute = np.nan_to_num(abs(angles.difference(at_points(flow.fields["angle"]), tangent, period)))
    weight = at_points(weights.signal * weights.strengths)
    kinds = 1, acute, acute < period / 6, acute > period / 3
    return np.stack([*common, *((weight * kind).sum(axis=0) for kind in kinds)])


def _acute_sums(mass: Array, cosines: Array) -> tuple[Array, ...]:
    """The last four sums of `_terms`, from the harmonics of the angle to the boundary."""
    by_degree = shares(ratio(cosines, mass).astype(complex), np.arange(181.0))
    by_degree = np.nan_to_num(by_degree[:, :90] + by_degree[:, :89:-1]) * mass[:, None]
    acute = by_degree @ (np.arange(90) + 0.5)
    return mass, acute, by_degree[:, :30].sum(axis=1), by_degree[:, 60:].sum(axis=1)


def _grouped(keys: Array, terms: Array) -> tuple[Array, Array]:
    """The distinct rows of `keys`, sorted, and the sums of the columns of `terms` for each."""
    order = np.lexsort(keys.T[::-1])
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, axis=0, prepend=keys[:1] - 1).any(axis=1))
    return keys[firsts], np.add.reduceat(terms[:, order], firsts, axis=1)


def _frame_rows(
    frame: Frame, boundaries: Boundaries, blocks: list[tuple[Array, Array]], band: float
) -> dict[str, Any]:
    keys, sums = zip(*blocks, strict=True)
    pairs, totals = _grouped(np.concatenate(keys), np.concatenate(sums, axis=1))
    # A region with no boundary near any point still gets a row.
    empty = np.setdiff1d(boundaries.regions, pairs[:, 0])
    regions = np.concatenate([pairs[:, 0], empty])
    order = regions.argsort(kind="stable")
    distance = np.concatenate([(pairs[:, 1] + 0.5) * band, np.full(len(empty), np.nan)])[order]
    pixels, flowing, mass, along, *rest = np.pad(totals, [(0, 0), (0, len(empty))])[:, order]
    if Weights(frame.flow, flow_period(frame.flow)).is_counted:
        directed, *cosines = rest
        mass = mass * (directed > 0)
        rest = [*_acute_sums(mass, np.array(cosines))]
    weight, acute, parallel, perpendicular = rest
    return {
        "frame": frame.index,
        "label": boundaries.labels[np.searchsorted(boundaries.regions, regions[order])],
        "distance": distance,
        "area": pixels * math.prod(frame.flow.pixel_size),
        "flow_share": ratio(flowing, pixels),
        "mean_angle": ratio(acute, weight),
        "alignment": ratio(along, mass * ((weight > 0) | (along != 0))),
        "parallel_share": ratio(parallel, weight),
        "perpendicular_share": ratio(perpendicular, weight),
    }
