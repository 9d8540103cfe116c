"""Correcting a flow by hand: strokes that it must follow, and regions that are erased."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, spatial

from ..compute.graph import run_graph
from ..core import angles
from ..core.arrays import Array, Fields
from ..core.flow import Flow
from ..core.lattice import Lattice
from ..core.progress import Progress, equal_parts, silent
from ..core.shapes import Shape, fill
from ..engine.relaxation.strokes import STROKE_WIDTH, carry_stroke
from . import edits

#: How far a stroke is carried beyond the box around it, in lattice points.
REACH = 400
#: The most points that the box may then have.
MAX_POINTS = 2000**2
#: The stroke is sampled this many times a point, and its tangent is smoothed over so many points.
_SAMPLES, _SMOOTHING = 4, 1.5


@dataclass(frozen=True, eq=False)
class Stroke:
    """A line that a flow must follow.

    Parameters
    ----------
    path : (n, 2) array_like
        Two or more places along it, as rows and columns in image pixels. If the flow's period is
        360 degrees, it runs from the first to the last.
    frame : tuple of int, optional
        The index of the one frame that it lies on. By default it lies on every frame.

    Examples
    --------
    >>> import napari_textureflow as tf
    >>> tf.Stroke([(40, 10), (40, 90)], frame=(3,)).vertices().shape
    (2, 2)
    """

    path: ArrayLike
    frame: tuple[int, ...] | None = None

    def vertices(self) -> Array:
        """The path as a checked array."""
        path = np.asarray(self.path, np.float64)
        if path.shape[1:] != (2,) or not np.isfinite(path).all() or (path == path[:1]).all():
            raise ValueError(
                "A stroke needs two or more different places, each a (row, column) in the "
                "image's pixels."
            )
        return path


def correct_flow(flow: Flow, *corrections: Stroke | Shape, progress: Progress = silent) -> Flow:
    """Make a flow follow strokes, and erase regions of it.

    A `Stroke` turns the coherent region that it lies in or, where families cross, keeps the one
    that it runs along. A `Shape` is erased: it becomes background, until a stroke is drawn in it.
    No other point changes.

    Parameters
    ----------
    flow : Flow
        Any flow in a plane. It is left as it is.
    *corrections : Stroke or Shape
        They are applied in turn. A shape that is not closed is a stroke.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    Flow
        With the changed points marked `corrected` or `erased`. Lazy if `flow` is.

    Notes
    -----
    A stroke's effect depends on what lies under it:

    - One direction, within 15 degrees of it: nothing changes.
    - Several directions, one along it: the others are removed, with their fibres, throughout the
      crossing.
    - No direction along it, or only a trace: the region is turned, with its fibres, curvatures and
      warp, and keeps its own detail. A measured direction within 15 degrees is taken instead, as is
      a ``cross_angle`` that better continues the flow around.
    - An erased region, for most of its length: that is filled with the stroke's direction.
    - Signal without a direction: only those points take its direction. Background never does.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> angle = np.zeros((40, 40))
    >>> angle[10:30, 10:30] = 90
    >>> mended = tf.correct_flow(tf.Flow.from_angles(angle), tf.Stroke([(20, 14), (20, 26)]))
    >>> int(mended.corrected.sum()), round(tf.summarize(mended)["order_parameter"].item(), 3)
    (400, 1.0)
    """
    if not isinstance(flow, Flow) or not all(isinstance(c, Stroke | Shape) for c in corrections):
        raise TypeError("correct_flow takes a Flow, and then each Stroke or Shape to apply to it.")
    flow.geometry.require_plane("Correcting")
    for one, share in equal_parts(corrections, progress):
        frames, flow = _frames(flow, one.frame), edits.with_marks(flow)
        if isinstance(one, Shape) and one.closed:
            flow = _erase(flow, one.corners(), frames)
        else:
            stroke = one if isinstance(one, Stroke) else Stroke(one.outline)
            flow = _follow(flow, stroke.vertices(), frames, share)
    progress(1.0)
    return flow


def _frames(flow: Flow, frame: Iterable[int] | None) -> list[tuple[int, ...]]:
    frames = list(np.ndindex(flow.frame_shape))
    if frame is None:
        return frames
    if (index := tuple(np.atleast_1d(np.asarray(frame)).tolist())) not in frames:
        raise ValueError(f"There is no frame {index} among frames of shape {flow.frame_shape}.")
    return [frames[frames.index(index)]]


def _erase(flow: Flow, corners: Array, frames: list[tuple[int, ...]]) -> Flow:
    chosen = np.zeros(flow.frame_shape, bool)
    for frame in frames:
        chosen[frame] = True
    inside = partial(_inside, (corners - flow.lattice.origin) / flow.lattice.step, chosen)
    if flow.is_lazy:
        where = flow.fields["erased"].map_blocks(inside, meta=np.empty(0, bool))
    else:
        where = inside(flow.erased)
    return flow.replace(fields=edits.erased(dict(flow.fields), where))


def _inside(corners: Array, chosen: Array, block: Array, block_info: Any = None) -> Array:
    """Which points of an array, or of one of Dask's blocks, are in a polygon on `chosen` frames."""
    ends = block_info[0]["array-location"] if block_info else [(0, n) for n in block.shape]
    *frames, (top, _), (left, _) = ends
    plane = np.zeros(block.shape[-2:], bool)
    for row, start, stop in fill(corners, range(*ends[-2]), range(*ends[-1])):
        plane[row - top, start - left : stop - left] = True
    return np.asarray(plane & chosen[(*(slice(*one) for one in frames), None, None)])


def _follow(flow: Flow, path: Array, frames: list[tuple[int, ...]], progress: Progress) -> Flow:
    places, step = _under(path, flow.lattice)
    tangent = angles.from_vector(step, flow.pixel_size)
    corner = np.maximum(places.min(axis=0) - REACH, 0)
    box = tuple(map(slice, corner, places.max(axis=0) + REACH + 1))
    shape = flow.lattice.crop(*box).shape
    if math.prod(shape) > MAX_POINTS:
        raise ValueError("This stroke crosses too much of so large a flow. Draw shorter ones.")
    points = np.ravel_multi_index(tuple((places - corner).T), shape)

    indices, changes = [], []
    for frame, share in equal_parts(frames, progress):
        fields = dict(flow.frame(*frame).crop(*box).fields)
        if flow.is_lazy:
            (fields,) = run_graph(fields, progress=share)
        for changed, values in _changes(flow, fields, points, tangent, share):
            place = np.column_stack(np.unravel_index(changed, shape)) + corner
            indices.append(np.column_stack([np.tile(frame, (len(place), 1)).astype(int), place]))
            changes.append(values)
    values = {name: np.concatenate([one[name] for one in changes], axis=-1) for name in flow.fields}
    return edits.write_points(flow, tuple(np.concatenate(indices).T), values)


def _changes(
    flow: Flow, fields: Fields, points: Array, tangent: Array, progress: Progress
) -> Iterable[tuple[Array, Fields]]:
    """The flat indices and the new values of what a stroke changes in one plane of `flow`."""

    def take(chosen: Array) -> Fields:
        rows, cols = np.unravel_index(chosen, fields["signal"].shape)
        return {name: values[..., rows, cols] for name, values in fields.items()}

    under = take(points)
    has_flow = np.isfinite(under["angle"][0])
    periods = [texture.period for texture in flow.textures]
    choice = carry_stroke(fields, periods, points[has_flow], tangent[has_flow], progress)
    angle = np.where(np.arange(len(under["angle"]))[:, None] == choice.rank, choice.angle, np.nan)
    yield choice.point, edits.redirected(take(choice.point), angle, flow)
    gaps = ~has_flow & (under["signal"] != 0)
    if under["erased"].mean() > 0.5:
        region, nearest = _erased_around(fields["erased"], points)
        yield region, edits.drawn(take(region), tangent[nearest], flow, fields)
    yield points[gaps], edits.drawn(take(points[gaps]), tangent[gaps], flow, fields)


def _erased_around(erased: Array, points: Array) -> tuple[Array, Array]:
    """The points of the erased regions that hold some of `points`, and the nearest to each."""
    regions = ndimage.label(erased, np.ones((3, 3)))[0]
    region = np.flatnonzero(erased & np.isin(regions, regions.flat[points]))
    stroke, places = (
        np.column_stack(np.unravel_index(one, erased.shape)) for one in (points, region)
    )
    return region, spatial.KDTree(stroke).query(places)[1]


def _under(path: Array, lattice: Lattice) -> tuple[Array, Array]:
    """The (row, column) of each point under a stroke, and the stroke's heading there, in pixels."""
    path = (path - lattice.origin) / lattice.step
    along = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    if along[-1] > MAX_POINTS:
        raise ValueError("The stroke is far longer than the flow. Give it in the image's pixels.")
    at = np.linspace(0, along[-1], math.ceil(along[-1] * _SAMPLES) + 1)
    samples = np.column_stack([np.interp(at, along, axis) for axis in path.T])
    heading = ndimage.gaussian_filter1d(np.gradient(samples, axis=0), _SMOOTHING * _SAMPLES, axis=0)
    near = np.rint(samples).astype(int)[:, None] + np.indices((3, 3)).reshape(2, -1).T - 1
    places = np.unique(near[((near >= 0) & (near < lattice.shape)).all(axis=-1)], axis=0)
    distance, sample = spatial.KDTree(samples).query(places)
    if not (covered := distance <= STROKE_WIDTH / 2).any():
        raise ValueError("The stroke lies outside the flow. Draw it on the image.")
    return places[covered], heading[sample[covered]] * lattice.step
