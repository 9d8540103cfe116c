"""Points along the boundaries of regions, with the direction of the boundary at each."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage as ndi

from ..core import angles
from ..core.arrays import Array
from ..core.geometry import Geometry
from ..core.shapes import Shape, expand, split_rings
from .labels import LabelImage, Polygons, RegionMap

#: How many pixels of labels beyond a box bear on the tangents in it.
MARGIN = 32
#: Tangents are averaged over this many pixels along a boundary, as a Gaussian's sigma, so that
#: they follow neither the pixels' staircase nor the tremor of a hand.
_SMOOTHING = 6.0
#: A corner is rounded by an arc of this radius, in pixels, with a point every few degrees.
_ARC_RADIUS, _ARC_DEGREES = 1e-4, 4

#: `end` is -1 at the first point of an open line, 1 at its last, and otherwise 0.
_POINT = np.dtype(
    [("region", int), ("place", float, 2), ("tangent", float), ("open", bool), ("end", np.int8)]
)


def trace_outlines(window: RegionMap, box: Array, geometry: Geometry) -> Array:
    """The boundary points in a box, about a pixel apart, as records of `_POINT`."""
    low, high = box - 0.5
    curves = _polygon_curves(window) if isinstance(window, Polygons) else _label_curves(window)
    found = [np.empty(0, _POINT)]
    for region, places, headings in curves:
        in_box = ((places >= low) & (places < high)).all(axis=1)
        on_image = ((places > 0) & (places < np.subtract(geometry.image_shape, 1))).all(axis=1)
        kept = in_box & on_image
        found.append(_points(region, places[kept], headings[kept], geometry))
    return np.concatenate(found)


def trace_line(line: Shape, region: int, geometry: Geometry) -> Array:
    """The points of an open line, as `trace_outlines` gives them. It may leave the image."""
    corners = line.corners()
    if not np.ptp(corners, axis=0).any():  # a click without a drag
        return np.empty(0, _POINT)
    places, headings, _ = _along(corners[:-1], np.diff(corners, axis=0), closed=False)
    places = np.concatenate([corners[:1], places, corners[-1:]])
    points = _points(region, places, np.pad(headings, [(1, 1), (0, 0)], "edge"), geometry)
    points["open"] = True
    points["end"][[0, -1]] = -1, 1
    return points


def _points(region: int, places: Array, headings: Array, geometry: Geometry) -> Array:
    points = np.zeros(len(places), _POINT)
    points["region"], points["place"] = region, places
    points["tangent"] = angles.from_vector(headings, geometry.pixel_size)
    return points


def _along(starts: Array, sides: Array, closed: bool) -> tuple[Array, Array, Array]:
    """Places about a pixel apart on straight sides, with the heading and the side at each."""
    counts = np.ceil(np.hypot(*sides.T)).astype(int)
    side, along = expand(np.zeros_like(counts), counts)
    headings = sides[side] / counts[side, None]
    places = starts[side] + headings * (along[:, None] + 0.5)
    # A long side was drawn on purpose, and keeps its direction up to its corners.
    short = counts[side, None] < _SMOOTHING
    headings = np.where(short, _smoothed(headings, closed), headings)

    # Outside a corner, the direction turns from one side's to the next's, as it does for labels.
    after = np.flatnonzero(along == 0)[0 if closed else 1 :]
    first, last = (angles.from_vector(headings[index]) for index in (after - 1, after))
    turns = angles.difference(last, first, 360)
    steps = (abs(turns) // _ARC_DEGREES).astype(int)
    corner, step = expand(np.zeros_like(steps), steps)
    arc = first[corner] + turns[corner] * (step + 0.5) / steps[corner]
    outward = angles.to_vector(arc - np.copysign(90, turns[corner]))
    on_arcs = starts[side[after[corner]]] + _ARC_RADIUS * outward, *[angles.to_vector(arc)] * 2
    on_sides = places, headings, sides[side]
    places, headings, sides = (
        np.insert(one, after[corner], more, axis=0)
        for one, more in zip(on_sides, on_arcs, strict=True)
    )
    return places, headings, sides


def _polygon_curves(window: Polygons) -> Iterator[tuple[int, Array, Array]]:
    rings = ((i, ring) for i, outline in enumerate(window.corners) for ring in split_rings(outline))
    for index, corners in rings:
        places, headings, sides = _along(corners, np.roll(corners, -1, 0) - corners, closed=True)
        outer = ~_is_seam(places, sides, window.touching(index))
        yield window.regions[index], places[outer], headings[outer]


def _is_seam(places: Array, sides: Array, united: list[Array]) -> Array:
    """Which places have their region on both sides, because its shapes overlap or touch."""
    if len(united) < 2:
        return np.zeros(len(places), bool)
    from skimage.measure import points_in_poly

    aside = sides[:, ::-1] * (0.25, -0.25) / np.hypot(*sides.T)[:, None]
    inside = [[points_in_poly(places + way * aside, one) for one in united] for way in (1, -1)]
    return np.asarray(np.any(inside, axis=1).all(axis=0))


def _label_curves(window: LabelImage) -> Iterator[tuple[int, Array, Array]]:
    from skimage.measure import find_contours

    pixels, runs = window.pixels(), window.runs()
    origin = np.array([window.rows.start, window.cols.start])
    regions, firsts = np.unique(runs[:, 0], return_index=True)
    for region, own in zip(regions, np.split(runs, firsts)[1:], strict=True):
        _, rows, starts, stops = own.T
        top, left = np.maximum((rows.min(), starts.min()) - origin - 1, 0)
        bottom, right = (rows.max() + 1, stops.max()) - origin + 1
        inside = pixels[top:bottom, left:right] == region
        for contour in find_contours(inside, 0.5) if min(inside.shape) > 1 else []:
            closed = np.array_equal(contour[0], contour[-1])
            places = (contour[1:] + contour[:-1]) / 2 + origin + (top, left)
            yield region, places, _smoothed(np.diff(contour, axis=0), closed)


def _smoothed(headings: Array, closed: bool) -> Array:
    # Around a small region the whole window would cancel out.
    sigma = min(_SMOOTHING, len(headings) / 8 + 0.1)
    mode = "wrap" if closed else "reflect"
    smoothed: Array = ndi.gaussian_filter1d(headings, sigma, axis=0, mode=mode)
    return smoothed
