"""Smooth fields of poses from noisy measurements, with their discontinuities kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import ndimage

from ...compute.gaussian import local_mean
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands, parallel_map
from ...compute.regression import PlaneSums, biweight, fit_plane
from ...compute.simd import LANES, load, load_whole, store, zeros
from ...compute.simd_math import shortest_turn as shortest_turns
from ...compute.turns import shortest_turn
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .poses import difference, squared_length

#: How far, in any number of a pose, a measurement may lie from the fit and still count.
TOLERANCE = 0.6
#: The fit's window is cut off at this many sigmas.
WINDOW_REACH = 2.3
#: How far a wider window's fit may stray from a narrower one's, as a multiple of the variance that
#: noise explains.
_LEPSKI_THRESHOLD = 2.0
#: Keeps the slopes still where the measurements lie on one line. In squared steps of the grid.
_RIDGE = 0.05
#: A period for what has none.
_NO_PERIOD = 1e3


@dataclass(frozen=True)
class Warp:
    """A pose near each point of a grid, with each of its four numbers a plane."""

    grid: Lattice
    #: ``(4, *grid.shape, 3)``: each one's value, and its slopes per row and per column of the grid.
    planes: Floats
    #: Of the turn, in radians.
    period: float = math.pi

    @classmethod
    def flat(cls, grid: Lattice, poses: Array, period: float = math.pi) -> "Warp":
        """From one pose, or from one for each point."""
        planes = np.zeros((4, math.prod(grid.shape), 3), np.float32)
        planes[..., 0] = poses.reshape(-1, 4).T
        return cls(grid, planes.reshape(4, *grid.shape, 3), period)

    @classmethod
    def by_consensus(cls, grid: Lattice, poses: Array, period: float) -> "Warp":
        """Flat planes through the pose, of the nine around each point, that is nearest the rest."""
        padded = np.pad(poses.reshape(*grid.shape, 4), ((1, 1), (1, 1), (0, 0)), mode="edge")
        chosen = np.empty((*grid.shape, 4))
        _medoids(padded, period, chosen)
        return cls.flat(grid, chosen, period)

    def without_islands(self, least: int) -> "Warp":
        """Pieces of fewer points than this, with jumps all round, take the poses around them."""
        poses, (rows, cols) = self.poses.reshape(*self.grid.shape, 4), self.grid.shape
        links = np.zeros((2 * rows - 1, 2 * cols - 1), bool)  # points, and the gaps between them
        links[::2, ::2] = True
        for some, gaps in (poses, links[1::2, ::2]), (poses.swapaxes(0, 1), links.T[1::2, ::2]):
            gaps[:] = squared_length(difference(some[1:], some[:-1], self.period)) < TOLERANCE**2
        pieces = ndimage.label(links)[0][::2, ::2]
        sizes = np.bincount(pieces.ravel())
        small = sizes[pieces] < min(least, sizes.max())
        nearest = ndimage.distance_transform_edt(small, return_distances=False, return_indices=True)
        return Warp.flat(self.grid, poses[tuple(nearest)], self.period)

    @property
    def poses(self) -> Array:
        """``(points, 4)``, row by row."""
        return np.ascontiguousarray(self.planes[..., 0].reshape(4, -1).T, np.float64)

    def shifted(self, change: Array) -> "Warp":
        """With one change added to every pose."""
        return replace(self, planes=self.planes + Warp.flat(self.grid, change).planes)

    def fitted(self, poses: Array, weights: Array, sigmas: Sequence[float]) -> "Warp":
        """The warp near this one that fits measured `poses`, with a weight for each number.

        Each point takes the widest of the windows, in grid steps, that agrees with the narrower
        ones to within the noise (Lepski's rule).
        """
        values, trusts = (
            np.ascontiguousarray(np.broadcast_to(one, poses.shape).T, np.float32).reshape(
                self.planes.shape[:-1]
            )
            for one in (poses, weights)
        )
        fits = list(zip(self.planes, values, trusts, self._periods, strict=True))
        planes = parallel_map(lambda fit: _fit_widest(*fit, sigmas), fits)
        return replace(self, planes=np.stack(planes))

    def on(self, lattice: Lattice) -> "Warp":
        """The same at other points. Nothing is blended across a discontinuity."""
        rows, cols = self.grid.index(0, lattice.rows), self.grid.index(1, lattice.cols)
        planes = np.empty((4, *lattice.shape, 3), np.float32)

        def band(start: int, stop: int) -> None:
            for given, found, period in zip(self.planes, planes, self._periods, strict=True):
                _interpolate(given, period, rows[start:stop], cols, found[start:stop])

        in_bands(band, len(rows), values=planes.size)
        planes[..., 1:] *= lattice.step[0] / self.grid.step[0]
        return Warp(lattice, planes, self.period)

    @property
    def _periods(self) -> tuple[float, ...]:
        return (self.period, *[_NO_PERIOD] * 3)


def _fit_widest(
    start: Floats, values: Floats, weights: Floats, period: float, sigmas: Sequence[float]
) -> Floats:
    planes, misses = fit_planes(values, weights, start, period, sigmas[0])
    if len(sigmas) == 1:
        return planes
    grid = Lattice.of_pixels(values.shape[:2])
    squares = local_mean(weights * np.minimum(misses**2, 0.15**2), grid, grid, 4)
    usual = local_mean(weights, grid, grid, 4) + 1e-9
    # A point that was measured worse than those around it, as at a border, leans on them more.
    noise = (squares / usual + 1e-6) * (usual / (weights + 1e-9)).clip(1)
    trust = np.ones_like(values)
    for narrower, sigma in pairwise(sigmas):
        change = fit_planes(values, weights, planes, period, sigma)[0] - planes
        strayed = local_mean(change[..., 0] ** 2, grid, grid, 1) * narrower**2 / noise
        trust /= 1 + (strayed / _LEPSKI_THRESHOLD) ** 3
        planes += trust[..., None] * change
    return planes


def fit_planes(
    values: Floats, weights: Floats, start: Floats, period: float, sigma: float
) -> tuple[Floats, Floats]:
    """A robust plane through the `values` around each point, found from the planes at `start`.

    Also how far each point's own value lies from the plane through the others.
    """
    planes, misses = np.moveaxis(start, -1, 0).copy(), np.empty_like(values)
    (rows, cols), reach = values.shape, int(WINDOW_REACH * sigma)
    window = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    seen = np.zeros((2, rows, cols + 2 * reach + LANES), np.float32)
    seen[..., reach : reach + cols] = values, weights
    work = partial(_fit, seen, window, period, planes, misses)
    in_bands(work, rows, values=values.size * len(window) ** 2)
    return np.moveaxis(planes, 0, -1).copy(), misses


@kernel
def _medoids(padded: Array, period: float, chosen: Array) -> None:
    distances = np.empty(9)
    for row in range(chosen.shape[0]):
        for col in range(chosen.shape[1]):
            distances[:] = 0
            for first in range(9):
                for second in range(first):
                    one = padded[row + first // 3, col + first % 3]
                    other = padded[row + second // 3, col + second % 3]
                    squares = shortest_turn(one[0], other[0], period) ** 2
                    for number in range(1, 4):
                        squares += (one[number] - other[number]) ** 2
                    distances[first] += math.sqrt(squares)
                    distances[second] += math.sqrt(squares)
            best = distances.argmin()
            for number in range(4):
                chosen[row, col, number] = padded[row + best // 3, col + best % 3, number]


@kernel
def _fit(
    seen: Floats,
    window: Floats,
    period: float,
    planes: Floats,
    misses: Floats,
    start: int,
    stop: int,
) -> None:
    """Two reweighted steps. `seen` holds the values and their weights, in rows that are padded."""
    (rows, cols), reach, full = misses.shape, len(window) // 2, zeros() + period
    for row in range(start, stop):
        for col in range(0, cols, LANES):
            for _ in range(2):
                value = load(planes, (0, row, col))
                slope_y, slope_x = load(planes, (1, row, col)), load(planes, (2, row, col))
                wy = wx = wyy = wyx = wxx = wv = wvy = wvx = zeros()
                w = zeros() + 1e-12
                for y in range(max(-reach, -row), min(reach, rows - 1 - row) + 1):
                    half = int(math.sqrt(reach * (reach + 1) - y * y))
                    for x in range(-half, half + 1):
                        other = row + y, col + reach + x
                        expected = value + y * slope_y + x * slope_x
                        v = shortest_turns(load_whole(seen, (0, *other)), expected, full)
                        weight = window[reach + y] * window[reach + x] * biweight(v, TOLERANCE)
                        weight *= load_whole(seen, (1, *other))
                        u, t, v = weight * y, weight * x, weight * v
                        w, wy, wx = w + weight, wy + u, wx + t
                        wyy, wyx, wxx = wyy + u * y, wyx + u * x, wxx + t * x
                        wv, wvy, wvx = wv + v, wvy + v * y, wvx + v * x
                step = fit_plane(PlaneSums(w, wy, wx, wyy, wyx, wxx, wv, wvy, wvx), _RIDGE)
                own = shortest_turns(load_whole(seen, (0, row, col + reach)), value, full)
                weight = load_whole(seen, (1, row, col + reach)) * biweight(own, TOLERANCE)
                store(
                    misses, (row, col), (own - step.value) / max(1.0 - weight * step.leverage, 0.05)
                )
                store(planes, (0, row, col), value + step.value)
                store(planes, (1, row, col), slope_y + step.slope_y)
                store(planes, (2, row, col), slope_x + step.slope_x)


@kernel
def _interpolate(planes: Floats, period: float, rows: Array, cols: Array, found: Floats) -> None:
    """Blend the four nearest planes, but for those that disagree with the very nearest."""
    height, width, _ = planes.shape
    for i in range(len(rows)):
        for j in range(len(cols)):
            y, x = min(max(rows[i], 0), height - 1), min(max(cols[j], 0), width - 1)
            own = _evaluate(planes, int(y + 0.499), int(x + 0.499), rows[i], cols[j])
            total = shift = down = right = 0.0
            for row in range(int(y), math.ceil(y) + 1):
                for col in range(int(x), math.ceil(x) + 1):
                    other = _evaluate(planes, row, col, rows[i], cols[j])
                    miss = shortest_turn(np.float32(other - own), np.float32(0), np.float32(period))
                    weight = (1.0 - abs(row - y)) * (1 - abs(col - x))
                    weight *= float(biweight(miss, np.float32(2 * TOLERANCE)))
                    total += weight
                    shift += weight * float(miss)
                    down += weight * planes[row, col, 1]
                    right += weight * planes[row, col, 2]
            found[i, j, 0] = own + shift / total
            found[i, j, 1], found[i, j, 2] = down / total, right / total


@inline
def _evaluate(planes: Floats, row: int, col: int, y: float, x: float) -> float:
    value, down, right = planes[row, col, 0], planes[row, col, 1], planes[row, col, 2]
    return float(value + (y - row) * down + (x - col) * right)
