"""Smooth fields of poses from noisy measurements, with their discontinuities kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ...compute.gaussian import local_mean
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands, parallel_map
from ...compute.regression import PlaneFit, PlaneSums, biweight, fit_plane
from ...compute.turns import shortest_turn
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice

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
    planes, misses = start.copy(), np.empty_like(values)
    reach = int(WINDOW_REACH * sigma)
    window = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    in_bands(
        partial(_fit, values, weights, window, period, planes, misses),
        len(values),
        values=values.size * len(window) ** 2,
    )
    return planes, misses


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
    values: Floats,
    weights: Floats,
    window: Floats,
    period: float,
    planes: Floats,
    misses: Floats,
    start: int,
    stop: int,
) -> None:
    """A whole row of points is fitted at once, so that the innermost loops are vectorised."""
    rows, cols = values.shape
    reach, full = len(window) // 2, np.float32(period)
    plane = np.empty((3, cols), np.float32)
    sums = np.empty((9, cols), np.float32)
    for row in range(start, stop):
        for col in range(cols):
            for term in range(3):
                plane[term, col] = planes[row, col, term]
        for _ in range(2):
            sums.fill(0)
            for down in range(max(-reach, -row), min(reach, rows - 1 - row) + 1):
                for right in range(-reach, reach + 1):
                    if down * down + right * right <= reach * (reach + 1):
                        near = window[reach + down] * window[reach + right]
                        others = values[row + down], weights[row + down]
                        _gather(others, near, down, right, full, plane, sums)
            for col in range(cols):
                shift, slope_down, slope_right, leverage = _solve(sums, col)
                own = shortest_turn(values[row, col], plane[0, col], full)
                leverage *= weights[row, col] * biweight(own, np.float32(TOLERANCE))
                misses[row, col] = (own - shift) / max(1 - leverage, 0.05)
                plane[0, col] += shift
                plane[1, col] += slope_down
                plane[2, col] += slope_right
        for col in range(cols):
            for term in range(3):
                planes[row, col, term] = plane[term, col]


@inline
def _gather(
    others: tuple[Floats, Floats],
    near: np.float32,
    down: int,
    right: int,
    period: np.float32,
    plane: Floats,
    sums: Floats,
) -> None:
    """Add each point's neighbour at one offset to its normal equations."""
    values, weights = others
    y, x = np.float32(down), np.float32(right)
    for index in range(max(0, -right), min(len(values), len(values) - right)):
        col, other = np.uint64(index), np.uint64(index + right)
        expected = plane[0, col] + y * plane[1, col] + x * plane[2, col]
        miss = shortest_turn(values[other], expected, period)
        weight = near * weights[other] * biweight(miss, np.float32(TOLERANCE))
        sums[0, col] += weight
        sums[1, col] += weight * y
        sums[2, col] += weight * x
        sums[3, col] += weight * y * y
        sums[4, col] += weight * y * x
        sums[5, col] += weight * x * x
        sums[6, col] += weight * miss
        sums[7, col] += weight * miss * y
        sums[8, col] += weight * miss * x


@inline
def _solve(sums: Floats, col: int) -> PlaneFit:
    """The change in one point's plane that its normal equations ask for."""
    w, wy, wx = sums[0, col] + 1e-12, sums[1, col], sums[2, col]
    wyy, wyx, wxx = sums[3, col], sums[4, col], sums[5, col]
    wv, wvy, wvx = sums[6, col], sums[7, col], sums[8, col]
    return fit_plane(PlaneSums(w, wy, wx, wyy, wyx, wxx, wv, wvy, wvx), _RIDGE)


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
