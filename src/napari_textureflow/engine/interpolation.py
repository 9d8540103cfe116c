"""Values between the points of a lattice, never mixing two different flows."""

from typing import NamedTuple

import numpy as np

from ..compute.jit import kernel
from ..compute.parallel import in_bands
from ..core.arrays import Array, Fields, Floats
from ..core.fields import Blend, fields_among
from ..core.progress import Progress

JUMP = 1 / 5  # neighbours that differ by more of their period lie across a discontinuity
_BAND_PIXELS = 1 << 17  # stays in the cache


class Targets(NamedTuple):
    """The places along one axis at which values are wanted, relative to the lattice."""

    #: The nearest point, or -1 for none.
    nearest: Array
    #: The offset from it, in steps, from -0.5 to 0.5.
    offset: Floats


def interpolate(
    fields: Fields, periods: tuple[float, ...], rows: Targets, cols: Targets, progress: Progress
) -> Fields:
    """One plane's fields at these rows and columns.

    `periods` has each texture's, in degrees. Each place has the directions of its nearest point,
    blended bilinearly with those of the neighbours that continue them. What cannot be blended is
    the nearest point's.
    """
    shape = (len(rows.nearest), len(cols.nearest))
    result = {
        name: np.empty((*values.shape[:-2], *shape), values.dtype)
        for name, values in fields.items()
    }

    def band(start: int, stop: int) -> None:
        nearest = rows.nearest[start:stop]
        first = max(nearest[nearest >= 0].min(initial=nearest.max()) - 1, 0)
        near = slice(first, nearest.max() + 2)  # the points that this band touches
        _interpolate_band(
            {name: np.ascontiguousarray(values[..., near, :]) for name, values in fields.items()},
            periods,
            Targets(np.maximum(nearest - first, -1), rows.offset[start:stop]),
            cols,
            {name: values[..., start:stop, :] for name, values in result.items()},
        )

    in_bands(band, shape[0], progress, most=max(1, _BAND_PIXELS // shape[1]))
    return result


def _interpolate_band(
    fields: Fields, periods: tuple[float, ...], rows: Targets, cols: Targets, out: Fields
) -> None:
    """`interpolate` into `out`, treating each field as its `Blend` says."""
    angle = fields["angle"]
    texture = fields.get("texture", np.ones(angle.shape, np.uint8))
    period = np.array([periods[0], *periods], np.float32)[texture]
    partners = _match(angle, period, texture)
    no_period = np.zeros_like(period)
    ranks = sum(not np.isnan(plane).all() for plane in angle)
    # The angle comes first, since vectors are turned back by it.
    for field in fields_among(["angle", *fields]):
        sources, results = ([arrays[name] for name in field.arrays] for arrays in (fields, out))
        if field.blend is Blend.VECTOR:
            sources = list(_turned(sources[0], sources[1], angle))
        for values, result in zip(sources, results, strict=True):
            if field.blend is Blend.NEAREST:
                values.take(cols.nearest, -1).take(rows.nearest, -2, out=result, mode="wrap")
                result[..., rows.nearest < 0, :] = result[..., cols.nearest < 0] = field.missing
                continue
            result[ranks:] = field.missing
            cycle = period if field.blend is Blend.CIRCULAR else no_period
            floats = values.astype(np.float32, copy=False)
            for rank in range(ranks):
                _blend(floats, cycle, partners, rank, rows, cols, result[rank])
        if field.blend is Blend.VECTOR:
            x, y = (result[:ranks] for result in results)
            x[:], y[:] = _turned(x, y, -out["angle"][:ranks])


def _turned(x: Floats, y: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """The vectors (x, y), turned counter-clockwise by `angle` degrees."""
    radians = angle * np.float32(np.pi / 180)
    cos, sin = np.cos(radians), np.sin(radians)
    return x * cos - y * sin, x * sin + y * cos


@kernel
def _match(angle: Floats, period: Floats, texture: Array) -> Array:
    """For each direction and each of its 3 x 3 neighbours, the rank that continues it, or -1."""
    ranks, height, width = angle.shape
    partners = np.full((ranks, height, width, 3, 3), -1, np.int8)
    for rank in range(ranks):
        for row in range(height):
            for col in range(width):
                own, cycle = angle[rank, row, col], period[rank, row, col]
                if np.isnan(own):
                    continue
                for i in range(3):
                    for j in range(3):
                        r, c = row + i - 1, col + j - 1
                        best, least = -1, JUMP * cycle
                        for other in range(ranks if 0 <= r < height and 0 <= c < width else 0):
                            gap = abs(angle[other, r, c] - own)
                            gap = min(gap, cycle - gap)
                            if gap < least and texture[other, r, c] == texture[rank, row, col]:
                                best, least = other, gap
                        partners[rank, row, col, i, j] = best
    return partners


@kernel
def _blend(
    values: Floats,
    period: Floats,
    partners: Array,
    rank: int,
    rows: Targets,
    cols: Targets,
    out: Floats,
) -> None:
    """Interpolate one rank of a field: on the circle where `period` is not 0.

    `partners` is from `_match`. Each row of points is first blended across, once for all the rows
    of `out` that are nearest to it.
    """
    # Unpacked once: numba counts a reference each time that a loop reads an array from a tuple.
    (nearest_rows, down), (nearest_cols, across) = rows, cols
    width = values.shape[2]
    change = np.empty((3, 3, width), np.float32)  # each neighbour's value less the point's
    lines = np.empty((4, len(nearest_cols)), np.float32)  # own value; change above, level, below
    cycles = np.zeros(len(nearest_cols), np.float32)
    for y, row in enumerate(nearest_rows):
        if row < 0:
            out[y] = np.nan
            continue
        if y == 0 or row != nearest_rows[y - 1]:
            _differences(values, period, partners, rank, row, change)
            for x, col in enumerate(nearest_cols):
                side, weight = (0 if across[x] < 0 else 2), abs(across[x])
                lines[0, x] = values[rank, row, col] if col >= 0 else np.nan
                cycles[x] = period[rank, row, col]
                for i in range(3):
                    middle = change[i, 1, col]
                    lines[1 + i, x] = middle + weight * (change[i, side, col] - middle)
        beyond, weight = lines[1 if down[y] < 0 else 3], abs(down[y])
        for x in range(len(nearest_cols)):
            value = lines[0, x] + (lines[2, x] + weight * (beyond[x] - lines[2, x]))
            value = value + cycles[x] if value < 0 else value
            out[y, x] = value - cycles[x] if value >= cycles[x] else value


@kernel
def _differences(
    values: Floats, period: Floats, partners: Array, rank: int, row: int, change: Floats
) -> None:
    """Fill `change`, ``(3, 3, cols)``, with how each neighbour differs from each point of a row.

    A side that does not continue the point is level with it, and such a corner is in the plane
    of its two sides.
    """
    for col in range(values.shape[2]):
        own, cycle = values[rank, row, col], period[rank, row, col]
        for i in range(3):
            for j in range(3):
                other = partners[rank, row, col, i, j]
                gap = values[other, row + i - 1, col + j - 1] - own if other >= 0 else np.nan
                if 2 * abs(gap) > cycle:  # quicker than `shortest_turn`, and a cycle may be 0
                    gap -= np.copysign(cycle, gap)
                change[i, j, col] = 0 if np.isnan(gap) and (i == 1 or j == 1) else gap
        for i in range(0, 3, 2):
            for j in range(0, 3, 2):
                if np.isnan(change[i, j, col]):
                    change[i, j, col] = change[i, 1, col] + change[1, j, col]
