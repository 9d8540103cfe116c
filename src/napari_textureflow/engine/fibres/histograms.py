"""Sums of line elements over place and direction, as histograms and as angular harmonics.

Both are one operation, `scatter`. What an element adds to each plane is a function of its angle,
and is looked up in a `Profile`.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ...compute.gaussian import Taps, interpolate, linear_taps
from ...compute.jit import borrowing, kernel
from ...compute.parallel import in_bands, in_vectors
from ...compute.simd import (
    LANE,
    LANES,
    aligned,
    anywhere,
    floor,
    is_number,
    load,
    load_whole,
    store,
    store_whole,
    transpose,
    where,
    zeros,
)
from ...compute.simd_math import bilinear
from ...core import angles
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .elements import Elements

#: How many bins cover a half turn.
BINS = 12
#: A profile is listed at so many angles, and is linear between them.
_ANGLES = 16 * BINS
_BAND_VALUES = 1 << 17  # stay in the cache


class Oriented(NamedTuple):
    """Points of a grid, each with an angle in radians. `Elements` start with the same columns."""

    row: Floats
    col: Floats
    angle: Floats

    @classmethod
    def everywhere(cls, angle: Floats) -> Self:
        """Every point of a plane of angles, or of several planes in turn."""
        *_, rows, cols = np.indices(angle.shape, np.float32)
        return cls(rows.ravel(), cols.ravel(), angle.ravel())


Items: TypeAlias = Oriented | Elements


class Source(NamedTuple):
    """Items to `scatter`, in the order of their rows."""

    items: Items
    #: ``(groups, 1 or 2, items)``.
    weights: Floats
    #: Each point of the items' grid is shared among those of the target as these say.
    taps: tuple[Taps, Taps]


class Profile(NamedTuple):
    """What an item adds to each of a group's planes, for each unit of its one or two weights."""

    #: ``(angles, LANES)``, for the first weight, at angles from minus a half turn to a whole one.
    table: Floats
    #: For the second weight, whatever the angle.
    plain: Floats
    planes: int


@cache
def profile(*, harmonics: int | None = None, second: bool = False) -> Profile:
    """Planes for the first weight's bins, or so many of its `harmonics`; then one for a `second`.

    A weight is shared among the bins within 30 degrees. Harmonics are its products with `waves`.
    """
    angle = np.pi * (np.arange(3 * _ANGLES + 2) / _ANGLES - 1)
    if harmonics is None:
        apart = angles.difference(angle[:, None] / np.pi * BINS, np.arange(BINS), BINS)
        shapes = np.maximum(2 - abs(apart), 0) / 4
    else:
        shapes = waves(angle, harmonics)
    table, planes = aligned(len(angle), LANES), shapes.shape[1]
    table[:] = np.pad(shapes, [(0, 0), (0, LANES - planes)])
    return Profile(table, np.float32(second) * (planes == LANE), planes + second)


def waves(angle: Array, harmonics: int) -> Floats:
    """``(angles, 1 + 2 * harmonics)``: 1, and the cos and sin of 2, 4, ... times each angle."""
    columns = (wave(2 * k * angle) for k in range(1, harmonics + 1) for wave in (np.cos, np.sin))
    return np.column_stack([np.ones_like(angle), *columns]).astype(np.float32)


#: One plane for each of two weights.
TWO_SUMS = profile(harmonics=0, second=True)


def scatter(sources: Sequence[Source], by: Profile, shape: tuple[int, ...]) -> Floats:
    """``(groups, planes, *shape)``: the sums of all these weights, spread over place and angle."""
    groups, width = len(sources[0].weights), (shape[1] // LANES + 1) * LANES
    out = np.empty((groups, by.planes, *shape), np.float32)
    starts = [
        one.items.row.searchsorted(np.arange(len(one.taps[0].first) + 1, dtype=np.float32))
        for one in sources
    ]

    def fill(start: int, stop: int) -> None:
        sums = aligned(stop - start + 1, groups, width, LANES)
        sums[:] = 0
        for (items, weights, (down, across)), first in zip(sources, starts, strict=True):
            _scatter(first, *items[1:3], weights, by.table, by.plain, *down, *across, start, sums)
        _to_planes(sums, start, out)

    most = max(_BAND_VALUES // (groups * width * LANES), 16)
    work = sum(one.weights.size for one in sources) * 8 + out.size
    in_bands(fill, shape[0], most=most, values=work)
    return out


def histogram(items: Items, cells: Lattice, weights: Floats, by: Profile, grid: Lattice) -> Floats:
    """`scatter` items on `cells`, each shared linearly among the nearest points of `grid`."""
    return scatter([Source(items, weights, linear_taps(grid, cells))], by, grid.shape)


def on_finest(bands: Iterable[tuple[Floats, Lattice]]) -> tuple[Floats, Lattice]:
    """The sum of planes on ever coarser grids, on the first of them."""
    *finer, (sums, grid) = bands
    for more, finer_grid in reversed(finer):
        sums, grid = np.add(more, interpolate(sums, grid, finer_grid), out=more), finer_grid
    return sums, grid


def read(sums: Floats, grid: Lattice, items: Items, cells: Lattice) -> Floats:
    """``(quantities, items)``: sums ``(quantities, bins, *grid.shape)``, at items on `cells`.

    They are linear between points and between bins, of which there may be just one. An item
    whose angle is NaN reads 0, and costs little.
    """
    top, left = (np.subtract(cells.origin, grid.origin) / grid.step).tolist()
    values = np.empty((len(sums), len(items.row)), np.float32)
    bins, planes = sums.shape[1], sums.reshape(-1, *grid.shape)
    scale = cells.step[0] / grid.step[0]
    in_vectors(
        lambda *band: _read(planes, bins, top, left, scale, *items[:3], values, *band),
        values.shape[1],
        values=8 * values.size,
    )
    return values


@kernel
def _scatter(
    starts: Array,
    cols: Floats,
    angle: Floats,
    weights: Floats,
    table: Floats,
    plain: Floats,
    first_rows: Array,
    down: Floats,
    first_cols: Array,
    across: Floats,
    top: int,
    sums: Floats,
) -> None:
    """Add to `sums`, whose first row is the target's `top`. Row k's items begin at ``starts[k]``.

    Each row is first spread across, in the spare last row of `sums`, and that is spread down.
    """
    rows = sums.reshape(len(sums), -1)
    entries, line, spare = table.reshape(-1), rows[-1], len(sums) - 1
    for row in range(len(first_rows)):
        first = first_rows[row] - top
        if first >= spare or first + down.shape[1] <= 0:
            continue
        items = np.uintp(starts[row]), np.uintp(starts[row + 1])
        for tap in range(0, across.shape[1], 2):
            _spread(items, cols, angle, weights, entries, plain, first_cols, across, tap, line)
        for k in range(max(-first, 0), min(spare - first, down.shape[1])):
            share = down[row, k]
            for at in range(0, len(line), LANES):
                added = share * load_whole(line, at)
                store_whole(rows, (first + k, at), load_whole(rows, (first + k, at)) + added)
        line[:] = 0


@borrowing
def _spread(
    items: tuple[np.uintp, np.uintp],
    cols: Floats,
    angle: Floats,
    weights: Floats,
    entries: Floats,
    plain: Floats,
    first: Array,
    shares: Floats,
    tap: int,
    line: Floats,
) -> None:
    """Add a range of items to two points each: those of this `tap` and the next.

    `entries` is the flat table, and `line` a flat row of sums. Unsigned indices spare numba a test.
    """
    second, pitch = weights.shape[1] - 1, len(line) // len(weights)
    other, has_next = load_whole(plain, 0), tap + 1 < shares.shape[1]
    for item in range(*items):
        place = (angle[item] + np.float32(math.pi)) * np.float32(_ANGLES / math.pi)
        entry = min(max(int(place), 0), 3 * _ANGLES) * LANES
        low, high = load_whole(entries, entry), load_whole(entries, entry + LANES)
        shape = low + (place - np.floor(place)) * (high - low)
        col = np.uintp(np.int32(cols[item]))
        share = shares[col, np.uintp(tap)]
        beside = shares[col, np.uintp(tap + 1)] if has_next else np.float32(0)
        for group in range(len(weights)):
            added = weights[group, 0, item] * shape + weights[group, second, item] * other
            at = group * pitch + (first[col] + tap) * LANES
            store_whole(line, at, load_whole(line, at) + share * added)
            store_whole(line, at + LANES, load_whole(line, at + LANES) + beside * added)


@kernel
def _to_planes(sums: Floats, top: int, out: Floats) -> None:
    """Move the lanes of `_scatter`'s sums to the planes of `out`."""
    for row in range(len(sums) - 1):
        for group in range(len(out)):
            for col in range(0, out.shape[3], LANES):
                transpose(sums, (row, group, col))
                for plane in range(out.shape[1]):
                    values = load(sums, (row, group, col + plane))
                    store(out, (group, plane, top + row, col), values)


@kernel
def _read(
    planes: Floats,
    bins: int,
    top: float,
    left: float,
    scale: float,
    rows: Floats,
    cols: Floats,
    angle: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    for at in range(start, stop, LANES):
        row, col = top + scale * load(rows, at), left + scale * load(cols, at)
        place = load(angle, at) * (bins / math.pi)
        for quantity in range(len(out)):
            value = zeros()
            for side in range(min(bins, 2) if anywhere(is_number(place)) else 0):
                bin_ = floor(place) + side
                share = 1.0 - abs(place - bin_) * (min(bins, 2) - 1)
                plane = quantity * bins + bin_ - bins * floor((bin_ + 0.5) / bins)
                value += share * bilinear(planes, plane, row, col)
            store(out, (quantity, at), where(is_number(place), value, 0.0))
