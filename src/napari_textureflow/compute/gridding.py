"""The lattice that lies under a set of places, whether they are on a grid or scattered."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.lattice import Lattice

_NEIGHBOURS = 8
_SAMPLED_PLACES = 2000
# How far, in steps, a line of a grid may be from where it belongs: positions are often rounded.
_GRID_TOLERANCE = 0.2


def find_lattice(places: Array, frames: Sequence[Array] = ()) -> Lattice:
    """The grid that ``(n, axes)`` places are on, or else a square one with about a place a cell.

    `frames` gives each place's index along each leading axis.
    """
    # Places that differ only by float32 rounding are the same place.
    tolerance = 1e-6 * max(float(abs(places).max()), 1e-30)
    lines, line_numbers = zip(*(_lines(axis, tolerance) for axis in places.T), strict=True)
    place_number = np.ravel_multi_index(line_numbers, tuple(map(len, lines)))
    chosen = _fullest_frame(frames, len(places))
    distinct = places[chosen][np.unique(place_number[chosen], return_index=True)[1]]
    nearest, spacing = _distances(distinct)
    grids = [_grid(*axis, nearest) for axis in zip(lines, line_numbers, strict=True)]
    even = [grid for grid in grids if grid is not None]
    if len(even) < len(grids):
        step = (spacing,) * len(grids)
        origin = (places.min(axis=0) + places.max(axis=0)) / 2
    else:
        origin, steps = np.transpose(even)
        step = tuple(float(one or steps.max() or 1) for one in steps)
    return extend_lattice(Lattice((1,) * len(step), step, tuple(origin.tolist())), places)


def extend_lattice(lattice: Lattice, places: Array) -> Lattice:
    """The lattice with as many more rows and columns as it needs to hold every place."""
    index = np.rint((places - lattice.origin) / lattice.step)
    first = index.min(axis=0, initial=0)
    last = np.maximum(index.max(axis=0, initial=0), np.subtract(lattice.shape, 1))
    shape, origin = last - first + 1, lattice.origin + first * lattice.step
    return Lattice(tuple(map(int, shape)), lattice.step, tuple(origin.tolist()))


def nearest_points(lattice: Lattice, places: Array) -> tuple[Array, ...]:
    """The index along each axis of the lattice's point that is nearest to each place."""
    return tuple(lattice.nearest(axis, along) for axis, along in enumerate(places.T.astype(float)))


def _lines(coordinates: Array, tolerance: float) -> tuple[Array, Array]:
    """The distinct coordinates, and which of them each one is."""
    values, inverse = np.unique(coordinates, return_inverse=True)
    starts = np.diff(values, prepend=-np.inf) > tolerance
    return values[starts], (np.cumsum(starts) - 1)[inverse]


def _fullest_frame(frames: Sequence[Array], count: int) -> Array:
    number = np.zeros(count, np.intp)
    for index in frames:
        number = np.unique(number * (index.max() + 1) + index, return_inverse=True)[1]
    return np.flatnonzero(number == np.bincount(number).argmax())


def _distances(places: Array) -> tuple[float, float]:
    """The usual distance to the nearest place, and the side of the area that each place has."""
    from scipy.spatial import KDTree

    count = min(_NEIGHBOURS, len(places) - 1)
    if count == 0:
        return 1.0, 1.0
    sample = places[np.random.default_rng(0).permutation(len(places))[:_SAMPLED_PLACES]]
    nearest, farthest = np.median(KDTree(places).query(sample, [2, count + 1])[0], axis=0)
    axes = places.shape[1]
    ball = math.pi ** (axes / 2) / math.gamma(axes / 2 + 1)
    return float(nearest), float(farthest * (ball / count) ** (1 / axes))


def _grid(lines: Array, line_numbers: Array, nearest: float) -> tuple[float, float] | None:
    """The origin and step of evenly spaced lines; a step of 0 for one line; None if uneven."""
    counts = np.bincount(line_numbers)
    # A few vectors that were added by hand do not spoil a grid.
    busy = counts > counts.max() / 4
    for kept in (lines, lines[busy]) if counts[busy].sum() > 0.9 * counts.sum() else (lines,):
        if len(kept) == 1:
            return float(kept[0]), 0.0
        gaps = np.diff(kept)
        index = np.cumsum(np.rint(np.r_[0, gaps] / gaps[gaps < 1.5 * gaps.min()].mean()))
        step = (kept[-1] - kept[0]) / index[-1]
        # Scattered places that are whole numbers lie on a grid too, but a far finer one.
        if step > 0.6 * nearest and np.ptp(kept - index * step) < 2 * _GRID_TOLERANCE * step:
            return float(f"{kept[0]:.7g}"), float(f"{step:.7g}")
    return None
