"""Split a flow into coherent regions, where its orientation or its curvature jumps."""

import math
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from scipy import sparse

from ..compute.distance import nearest_true
from ..compute.graph import require_memory
from ..core import angles
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.lattice import Lattice, nearest
from ..core.progress import Progress, equal_parts, part, silent
from .blocks import each_frame
from .families import Families
from .resolution import measuring_step, thinned
from .tables import NEEDS_WHOLE_FRAME

#: Jumps are measured over this many points. Curvature is the noisier.
_ANGLE_SPAN = 7
_CURVATURE_SPAN = 9
#: A jump of curvature must stand out from this many points on either side.
_FLANK = 11
#: The least jump of angle that splits is a multiple of the median jump, within these bounds.
_ANGLE_JUMP = (math.radians(12), math.radians(25))
_ABOVE_NOISE = 5
#: The least jump of curvature that splits, in radians per step and in median changes.
_CURVATURE_JUMP = 0.004
_CURVATURE_NOISE = 0.4
#: If this share of points has a second direction, flows cross; otherwise they only meet.
_CROSSED = 1 / 3
#: The side, in points, of the square that a region must hold.
_INTERIOR = 5
_BYTES_PER_POINT = 200
_NEIGHBOURS = ndi.generate_binary_structure(2, 1)


def find_regions(flow: Flow, *, progress: Progress = silent) -> Array:
    """Label the regions within which a flow's orientation and curvature change smoothly.

    Parameters
    ----------
    flow : Flow
        A lazy flow is read one frame at a time.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    (*frames, rows, cols) ndarray of int
        Labels on the flow's lattice, as `summarize` accepts them. In each frame the largest region
        is 1, and no-flow is 0. Regions never span two textures.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> angle = np.zeros((40, 60))
    >>> angle[:, 40:] = 70
    >>> tf.find_regions(tf.Flow.from_angles(angle))[0, [0, -1]].tolist()
    [1, 2]
    """
    flow.geometry.require_plane("Finding regions")
    coarse = thinned(flow, measuring_step(flow))
    working = _BYTES_PER_POINT * math.prod(coarse.lattice.shape)
    require_memory(4 * flow.signal.size + working, NEEDS_WHOLE_FRAME)
    labels = np.zeros((math.prod(flow.frame_shape), *flow.lattice.shape), np.int32)
    for frame, index in zip(
        each_frame(coarse, None, progress), np.ndindex(flow.frame_shape), strict=True
    ):
        plane = frame.flow.compute(progress=part(frame.progress, 0, 0.1))
        angle = plane.angle
        if np.isfinite(plane.fields["angle"][1:2]).sum() > _CROSSED * np.isfinite(angle).sum():
            families = Families.link(frame, None, part(frame.progress, 0.1, 0.2))
            angle = _leading_angle(plane, families)
        found = _label_plane(plane, angle, part(frame.progress, 0.2, 1))
        labels[frame.index] = _on_lattice(found, coarse.lattice, flow.frame(*index))
    return labels.reshape(flow.signal.shape)


def _leading_angle(flow: Flow, families: Families) -> Array:
    """The angle of the first family; the strongest angle would flicker between families."""
    family = families.assign(flow.fields["angle"], (0, 0))
    rank = np.where(family > 0, family, len(families) + 1).argmin(axis=0)
    angle: Array = np.take_along_axis(flow.fields["angle"], rank[None], axis=0)[0]
    return angle


def _label_plane(flow: Flow, angle: Array, progress: Progress) -> Array:
    """The regions of one frame, texture by texture, numbered from the largest."""
    labels = np.zeros(angle.shape, np.int64)
    for (number, texture), share in equal_parts(enumerate(flow.textures, start=1), progress):
        own = np.radians(np.where(flow.texture == number, angle, np.nan))
        if np.isfinite(own).any():
            found = _segment(own, math.radians(texture.period), share)
            labels += np.where(found > 0, found + labels.max(), 0)
    by_size = np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")
    renumbered: Array = np.append(0, by_size.argsort() + 1)[labels]
    return renumbered


def _segment(angle: Array, period: float, progress: Progress) -> Array:
    """Watershed the map of jumps, then merge basins whose border has a small mean jump.

    Judged by its mean, a border holds even where its jump fades for a stretch.
    """
    from skimage.segmentation import watershed

    known = np.isfinite(angle)
    slopes = [_slope(angle, axis, period) for axis in (0, 1)]
    jumps = np.maximum(_angle_jumps(slopes, known), _curvature_jumps(slopes, known))
    progress(0.3)
    # The slope itself says where exactly a jump of the angle lies.
    relief = jumps + np.hypot(*np.nan_to_num(slopes)) * _ANGLE_SPAN / _ANGLE_JUMP[1]
    relief[~known] = relief.max() + 1
    minima = ndi.label(known & (relief == ndi.grey_erosion(relief, footprint=_NEIGHBOURS)))[0]
    basins = watershed(relief, minima, mask=known)
    progress(0.7)
    # A short stretch of great jumps must not outweigh the rest of a border.
    regions = _merge_basins(basins, np.minimum(jumps, 2))
    regions = watershed(relief, _with_interior(regions, jumps < 1), mask=known)
    leftovers = ndi.label(known & (regions == 0))[0]
    progress(1.0)
    labels: Array = np.where(leftovers > 0, leftovers + regions.max(), regions)
    return labels


def _with_interior(regions: Array, smooth: Array) -> Array:
    """The regions that hold a smooth square. Any other is a border's width or a defect's core."""
    known, marked = regions > 0, np.where(smooth, regions, 0)
    lowest = ndi.minimum_filter(np.where(known, marked, regions.max()), _INTERIOR)
    interior = known & (lowest == ndi.maximum_filter(marked, _INTERIOR))
    return np.where(np.isin(regions, lowest[interior]), regions, 0)


def _slope(angle: Array, axis: int, period: float | None = None) -> Array:
    """The turn per step, as the mean of the turns before and after each point."""
    turns = np.diff(angle, axis=axis, prepend=np.nan), np.diff(angle, axis=axis, append=np.nan)
    before, after = turns if period is None else angles.difference(np.stack(turns), 0, period)
    slope: Array = (np.fmin(before, after) + np.fmax(before, after)) / 2
    return slope


def _angle_jumps(slopes: list[Array], known: Array) -> Array:
    """The height of each step in the angle, in units of the least jump that splits."""
    wide, narrow = (_excess_turn(slopes, span) for span in (_ANGLE_SPAN, _ANGLE_SPAN // 2))
    # A wave's steepest stretch stands out too, but over the narrow span by under a fifth as much.
    jumps: Array = np.clip(6 * (narrow - wide / 5), 0, wide)
    jumps /= np.clip(_ABOVE_NOISE * np.median(wide[known]), *_ANGLE_JUMP)
    return jumps


def _excess_turn(slopes: list[Array], span: int) -> Array:
    """The turn that the flanks do not explain: 0 on a ramp or a kink, and the height of a step."""
    excess = []
    for axis, slope in enumerate(slopes):
        turn = _change(slope, axis, span)
        flanks = _flanks(turn, axis, span)
        excess.append(turn - turn.clip(np.minimum(*flanks), np.maximum(*flanks)))
    turns: Array = np.hypot(*excess)
    return turns


def _curvature_jumps(slopes: list[Array], known: Array) -> Array:
    """The change of curvature that stands out from its flanks.

    Around a singularity, and beside a jump of the angle, it changes fast on a flank as well.
    In a wave it does so at the next crest, so the flanks are broad.
    """
    curvatures = [_blurred(slope) for slope in slopes]
    changes, excess = [], []
    for axis in (0, 1):
        change = np.hypot(
            *(_change(_slope(one, axis), axis, _CURVATURE_SPAN) for one in curvatures)
        )
        nearby = ndi.maximum_filter1d(change, _FLANK, axis)
        flank = np.maximum(*_flanks(nearby, axis, _CURVATURE_SPAN + _FLANK // 2))
        changes.append(change)
        excess.append(np.maximum(change - 1.2 * flank, 0))
    jumps: Array = np.hypot(*excess)
    jumps /= max(_CURVATURE_JUMP, _CURVATURE_NOISE * np.median(np.hypot(*changes)[known]))
    return jumps


def _blurred(values: Array) -> Array:
    known = np.isfinite(values)
    total, weight = (
        ndi.gaussian_filter(np.where(known, one, 0), _CURVATURE_SPAN / 5) for one in (values, 1.0)
    )
    return np.where(known, total / np.maximum(weight, 1e-9), np.nan)


def _change(slope: Array, axis: int, span: int) -> Array:
    change: Array = ndi.correlate1d(np.nan_to_num(slope), np.ones(span), axis)
    return change


def _flanks(values: Array, axis: int, distance: int) -> list[Array]:
    """The values this far before each point, and this far after it."""
    return [ndi.correlate1d(values, np.eye(2 * distance + 1)[end], axis) for end in (0, -1)]


def _merge_basins(basins: Array, jumps: Array) -> Array:
    """Join neighbours, the most alike first, while their border's mean jump is below 1."""
    from scipy.sparse.csgraph import connected_components

    sides: list[tuple[Any, Any]] = [(np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])]
    pairs = np.hstack([[basins[one].ravel(), basins[other].ravel()] for one, other in sides])
    heights = np.hstack([np.maximum(jumps[one], jumps[other]).ravel() for one, other in sides])
    count = basins.max() + 1
    merged = np.arange(count)
    for level in np.geomspace(0.02, 1, 24):
        border = (pairs[0] != pairs[1]) & pairs.all(axis=0)
        pairs, heights = np.sort(pairs[:, border], axis=0), heights[border]
        # Entries at the same place add up, to a negative sum if their mean is below the level.
        sums = sparse.csr_array((heights - level, tuple(pairs)), shape=(count, count))
        _, groups = connected_components(sums < 0, directed=False)
        merged, pairs = groups[merged], groups[pairs]
    regions: Array = merged[basins]
    return regions


def _on_lattice(labels: Array, coarse: Lattice, flow: Flow) -> Array:
    """Labels on a thinned lattice, at every point of the flow that they were thinned from."""
    if coarse == flow.lattice:
        return labels
    filled = labels[nearest_true(labels != 0)]
    rows, cols = (
        nearest(coarse.index(axis, flow.lattice.along(axis)), last / 2)
        for axis, last in enumerate(np.subtract(coarse.shape, 1))
    )
    filled = filled.take(rows, axis=0, mode="clip").take(cols, axis=1, mode="clip")
    return np.where(np.isfinite(np.asarray(flow.angle)), filled, 0)
