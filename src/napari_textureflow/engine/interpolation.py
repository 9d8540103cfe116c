"""Values between the points of a lattice, never mixing two different flows."""

from typing import NamedTuple

import numpy as np

from ..compute.jit import inline, kernel
from ..compute.parallel import in_bands
from ..compute.simd import LANES, Vector, aligned, gather, is_number, load, store, where, zeros
from ..compute.simd_math import shortest_turn
from ..core.arrays import Array, Fields, Floats
from ..core.fields import Blend, fields_among

JUMP = 1 / 5  # neighbours that differ by more of their period lie across a discontinuity
_BAND_PIXELS = 1 << 18  # stays in the cache
#: The planes of the points that are blended. They have a rim of NaN.
_ANGLE, _PERIOD, _TEXTURE, _VALUE = range(4)


class Targets(NamedTuple):
    """The places along one axis at which values are wanted, relative to the lattice."""

    #: The nearest point, or -1 for none.
    nearest: Array
    #: The offset from it, in steps, from -0.5 to 0.5.
    offset: Floats


def interpolate(
    fields: Fields, periods: tuple[float, ...], rows: Targets, cols: Targets, out: Fields
) -> None:
    """Fill `out` with some or all of one plane's fields, at these rows and columns.

    `periods` has each texture's, in degrees. Each place has the directions of its nearest point,
    blended bilinearly with those of the neighbours that continue them. What cannot be blended is
    the nearest point's. If `out` has a vector, it must have the angle too.
    """
    needed = {name: values for name, values in fields.items() if name in (*out, "angle", "texture")}

    def band(start: int, stop: int) -> None:
        nearest = rows.nearest[start:stop]
        first = max(nearest[nearest >= 0].min(initial=nearest.max()) - 1, 0)
        near = slice(first, nearest.max() + 2)  # the points that this band touches
        _interpolate_band(
            {name: values[..., near, :] for name, values in needed.items()},
            periods,
            Targets(np.maximum(nearest - first, -1), rows.offset[start:stop]),
            cols,
            {name: values[..., start:stop, :] for name, values in out.items()},
        )

    pixels = len(rows.nearest) * len(cols.nearest)
    most = max(1, _BAND_PIXELS // len(cols.nearest))
    in_bands(band, len(rows.nearest), most=most, values=pixels)


def _interpolate_band(
    fields: Fields, periods: tuple[float, ...], rows: Targets, cols: Targets, out: Fields
) -> None:
    """`interpolate`, treating each field as its `Blend` says."""
    angle = fields["angle"]
    ranks = sum(not np.isnan(plane).all() for plane in angle)
    texture = fields["texture"][:ranks] if "texture" in fields else 1
    points = np.full((4, ranks, angle.shape[1] + 2, angle.shape[2] + 2), np.nan, np.float32)
    inside, period = points[..., 1:-1, 1:-1], np.array([periods[0], *periods], np.float32)[texture]
    inside[_ANGLE], inside[_PERIOD], inside[_TEXTURE] = angle[:ranks], period, texture
    col = cols.nearest.astype(np.float32)
    change, lines = aligned(3, 3, angle.shape[2]), aligned(5, len(col))
    # The angle comes first, since vectors are turned back by it.
    for field in fields_among(sorted(out, key="angle".__ne__)):
        sources, results = ([arrays[name] for name in field.arrays] for arrays in (fields, out))
        if field.blend is Blend.VECTOR:
            sources = list(_turned(sources[0], sources[1], angle))
        for values, result in zip(sources, results, strict=True):
            if field.blend is Blend.NEAREST:
                across = values.astype(result.dtype, copy=False).take(cols.nearest, -1)
                across.take(rows.nearest, -2, out=result, mode="wrap")
                result[..., rows.nearest < 0, :] = result[..., cols.nearest < 0] = field.missing
                continue
            result[ranks:] = field.missing
            inside[_VALUE], circular = values[:ranks], field.blend is Blend.CIRCULAR
            for rank in range(ranks):
                _blend(points, rank, circular, *rows, col, cols.offset, change, lines, result[rank])
        if field.blend is Blend.VECTOR:
            x, y = (result[:ranks] for result in results)
            x[:], y[:] = _turned(x, y, -out["angle"][:ranks])


def _turned(x: Floats, y: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """The vectors (x, y), turned counter-clockwise by `angle` degrees."""
    radians = angle * np.float32(np.pi / 180)
    cos, sin = np.cos(radians), np.sin(radians)
    return x * cos - y * sin, x * sin + y * cos


@kernel
def _blend(
    points: Floats,
    rank: int,
    circular: bool,
    rows: Array,
    down: Floats,
    cols: Floats,
    across: Floats,
    change: Floats,
    lines: Floats,
    out: Floats,
) -> None:
    """Interpolate one rank of a field, on the circle or not, at the `Targets` of both axes.

    Each row of points is first blended across into `lines`, once for all the rows of `out` that
    are nearest to it. They hold the change above, level and below; the own value, and its period.
    """
    for y, row in enumerate(rows):
        if row < 0:
            out[y] = np.nan
            continue
        if y == 0 or row != rows[y - 1]:
            _differences(points, rank, row + 1, circular, change)
            for x in range(0, len(cols), LANES):
                col, offset = load(cols, x), load(across, x)
                side = where(offset < 0.0, 0.0, 2.0)
                for i in range(3):
                    middle = gather(change, (i, 1, col))
                    beside = gather(change, (i, side, col))
                    store(lines, (i, x), middle + abs(offset) * (beside - middle))
                store(lines, (3, x), gather(points, (_VALUE, rank, row + 1, col + 1.0)))
                cycle = gather(points, (_PERIOD, rank, row + 1, col + 1.0)) if circular else zeros()
                store(lines, (4, x), cycle)
        for x in range(0, len(cols), LANES):
            level, beyond = load(lines, (1, x)), load(lines, (0 if down[y] < 0 else 2, x))
            value = load(lines, (3, x)) + (level + abs(down[y]) * (beyond - level))
            cycle = load(lines, (4, x))
            value = where(value < 0.0, value + cycle, value)
            store(out, (y, x), where(value >= cycle, value - cycle, value))


@inline
def _differences(points: Floats, rank: int, row: int, circular: bool, change: Floats) -> None:
    """Fill `change`, ``(3, 3, cols)``, with how each neighbour differs from each point of a row.

    A side that does not continue the point is level with it, and such a corner is in the plane
    of its two sides.
    """
    for col in range(0, change.shape[2], LANES):
        for i, j in ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2), (0, 0), (0, 2), (2, 0), (2, 2)):
            gap = _continued(points, rank, row, col + 1, i - 1, j - 1)
            if circular:
                gap = shortest_turn(gap, zeros(), load(points, (_PERIOD, rank, row, col + 1)))
            is_side = i == 1 or j == 1
            flat = zeros() if is_side else load(change, (i, 1, col)) + load(change, (1, j, col))
            store(change, (i, j, col), where(is_number(gap), gap, flat))


@inline
def _continued(points: Floats, rank: int, row: int, col: int, down: int, right: int) -> Vector:
    """How the value changes to the direction that continues a point at a neighbour, or NaN."""
    angle, period = load(points, (_ANGLE, rank, row, col)), load(points, (_PERIOD, rank, row, col))
    least, value = JUMP * period, zeros() + np.nan
    for other in range(points.shape[1]):
        at = other, row + down, col + right
        gap = abs(load(points, (_ANGLE, *at)) - angle)
        gap = min(gap, period - gap)
        kind = load(points, (_TEXTURE, *at)) - load(points, (_TEXTURE, rank, row, col))
        nearer = (gap < least) & (abs(kind) < 0.5)
        least, value = where(nearer, gap, least), where(nearer, load(points, (_VALUE, *at)), value)
    return value - load(points, (_VALUE, rank, row, col))
