"""Separable Gaussian filters on stacks of planes, ``(planes, rows, cols)``.

`blur` keeps a plane's grid, and `resample` moves to another. For both, everything beyond the edge
counts as zero, so they give weighted sums. `local_mean` divides those by the weight that was
known (normalised convolution), so that borders and masks pull on nothing.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from ..core.lattice import Lattice
from .jit import Index, borrowing, kernel
from .parallel import elementwise, in_bands
from .simd import LANES, aligned, load, load_whole, store, transpose, zeros

#: Where a smoothing Gaussian is cut off, in sigmas.
REACH = 2.6
#: The same for its derivatives, whose tails are longer.
DERIVATIVE_REACH = 4.0
#: Added to divisors that may be zero.
TINY = np.float32(1e-20)

#: How many vectors are summed at once, so that no addition waits for the one before.
_ABREAST = 4


class Taps(NamedTuple):
    """Output ``i`` is the sum over ``k`` of ``weights[i, k] * input[first[i] + k]``."""

    first: Array
    weights: Floats


@lru_cache(maxsize=256)
def _gaussian(sigma: float, power: int, longest: int) -> Floats:
    """Taps that sum to 1, times the offset in sigmas to a `power`, up to the `longest` offset."""
    radius = max(round(REACH * sigma), 1)
    offsets = np.arange(-radius, radius + 1) / sigma
    bell = np.exp(-0.5 * offsets**2)
    taps = (bell / bell.sum() * offsets**power).astype(np.float32)
    return np.asarray(taps[max(radius - longest, 0) : radius + longest + 1])


@lru_cache(maxsize=64)
def derivatives(sigma: float) -> Floats:
    """Taps ``(4, width)`` for a Gaussian's derivatives of order 0 to 3, times sigma to that order.

    They are built on the sampled Gaussian's own orthogonal polynomials, so that each is exactly
    blind to the lower orders: a ramp of light leaves no trace in a third derivative.
    """
    radius = math.ceil(DERIVATIVE_REACH * sigma)
    offsets = np.arange(-radius, radius + 1) / sigma
    root = np.exp(-0.25 * offsets**2)[:, None]
    basis, scales = np.linalg.qr(root * np.vander(offsets, 4, increasing=True))
    return np.ascontiguousarray((root * basis * [1, 1, 2, 6] / scales.diagonal()).T, np.float32)


def blur(
    planes: Floats, sigma: float, powers: tuple[int, int] = (0, 0), out: Floats | None = None
) -> Floats:
    """Gaussian-weighted sums around each point. `sigma` is in points, and the weights sum to 1.

    With `powers`, each weight is multiplied by its offset down and across, in sigmas, to those
    powers. `planes` and `out` must be contiguous.
    """
    down, across = (_gaussian(sigma, *axis) for axis in zip(powers, planes.shape[1:], strict=True))
    out = np.empty_like(planes) if out is None else out
    in_bands(
        lambda start, stop: _blur(planes, down, across, start, stop, out),
        out.shape[1],
        values=out.size,
    )
    return out


def resample(planes: Floats, source: Lattice, target: Lattice, sigma: float) -> Floats:
    """As `blur`, from planes on one grid to the points of another. `sigma` is in pixels."""
    return _weighted_sums(planes, *resampling_taps(source, target, sigma))


def interpolate(planes: Floats, source: Lattice, target: Lattice) -> Floats:
    """Planes on one grid, at the points of a finer one, bilinearly. The border's values go on."""
    return _weighted_sums(planes, *linear_taps(source, target))


def _weighted_sums(planes: Floats, down: Taps, across: Taps) -> Floats:
    planes = np.require(planes, np.float32, ["C", "W"])
    out = np.empty((len(planes), len(down.first), len(across.first)), np.float32)
    in_bands(
        lambda start, stop: resample_rows(planes, 0, down, across, start, stop, out),
        out.shape[1],
        values=max(planes.size, out.size),
    )
    return out


def local_mean(
    values: Array,
    source: Lattice,
    target: Lattice,
    sigma: float,
    least: float = 0.5,
    *,
    mask_border: bool = False,
) -> Floats:
    """Gaussian means of `values`, ``(..., *source.shape)``, around each point of `target`.

    `sigma` is in pixels. NaN is left out, and must be at the same points in every plane. A mean is
    NaN if under the share `least` of its weight is known. What lies beyond the border has no
    weight, or with `mask_border` counts as unknown.
    """
    planes = np.require(values, np.float32, ["C", "W"]).reshape(-1, *source.shape)
    if source == target:
        weigh: Callable[[Floats], Floats] = partial(blur, sigma=sigma / source.step[0])
        down, across = (_weight_inside(size, sigma / source.step[0]) for size in source.shape)
    else:
        weigh = partial(resample, source=source, target=target, sigma=sigma)
        down, across = (t.weights.sum(axis=1) for t in resampling_taps(source, target, sigma))

    sums, known = weigh(planes), None
    if np.isnan(sums[0].min()):
        known = weigh(elementwise(lambda one: np.isfinite(one).astype(np.float32), planes[:1]))[0]
        sums = weigh(
            elementwise(lambda some: np.where(np.isnan(some), np.float32(0), some), planes)
        )

    def divide(start: int, stop: int) -> None:
        inside = down[start:stop, None] * across + TINY
        weight = inside if known is None else known[start:stop]
        if mask_border or known is not None:
            weight[weight < (least if mask_border else least * inside)] = np.nan
        sums[:, start:stop] /= weight

    in_bands(divide, len(down), values=sums.size)
    return sums.reshape(*values.shape[:-2], *target.shape)


def _weight_inside(size: int, sigma: float) -> Floats:
    """The share of `blur`'s weight that lies within an axis of this size, at each of its points."""
    taps = _gaussian(sigma, 0, size)
    return np.convolve(np.ones(size, np.float32), taps)[len(taps) // 2 :][:size]


@lru_cache(maxsize=256)
def resampling_taps(source: Lattice, target: Lattice, sigma: float) -> tuple[Taps, Taps]:
    """The taps of `resample`, down and across."""
    down, across = (
        _taps((points - origin) / step, size, sigma / step)
        for points, origin, step, size in zip(
            (target.rows, target.cols), source.origin, source.step, source.shape, strict=True
        )
    )
    return down, across


@lru_cache(maxsize=256)
def linear_taps(source: Lattice, target: Lattice) -> tuple[Taps, Taps]:
    """The taps of `interpolate`, down and across."""

    def taps(axis: int) -> Taps:
        size = source.shape[axis]
        at = source.index(axis, target.along(axis)).clip(0, size - 1)
        first = at.astype(np.int64).clip(max=max(size - 2, 0))
        weights = np.column_stack([1 - (at - first), at - first])[:, :size]
        return Taps(first, np.ascontiguousarray(weights, np.float32))

    return taps(0), taps(1)


def _taps(centres: Array, size: int, sigma: float) -> Taps:
    """A Gaussian around each of `centres`, on an axis of `size` points. All are in points."""
    sigma *= 1.1  # makes up for the variance that is cut off with the floor
    reach = max(REACH * sigma, 0.75)
    width = math.floor(2 * reach) + 1
    floor = math.exp(-0.5 * (reach / sigma) ** 2)  # taken off, so that no tap drops out abruptly

    def bell(first: Array, count: int) -> Array:
        offsets = first[:, None] + np.arange(count) - centres[:, None]
        return np.asarray(np.maximum(np.exp(-0.5 * (offsets / sigma) ** 2) - floor, 0))

    first = np.ceil(centres - reach).astype(np.int64)
    inside = first.clip(0, max(size - width, 0))
    weights = bell(inside, min(width, size)) / bell(first, width).sum(axis=1, keepdims=True)
    return Taps(inside, weights.astype(np.float32))


@kernel
def correlate(source: Floats, start: Index, stride: Index, taps: Floats, out: Floats) -> None:
    """``out[i] = sum(taps[k] * source[start + k * stride + i])``, on flat arrays."""
    room, i = len(source) - start - (len(taps) - 1) * stride, 0
    while i < len(out) and i + _ABREAST * LANES <= room:
        a = b = c = d = zeros()
        for k in range(len(taps)):
            at = start + k * stride + i
            a += taps[k] * load_whole(source, at)
            b += taps[k] * load_whole(source, at + LANES)
            c += taps[k] * load_whole(source, at + 2 * LANES)
            d += taps[k] * load_whole(source, at + 3 * LANES)
        for total in (a, b, c, d):
            store(out, i, total)
            i += LANES
    for at in range(i, len(out), LANES):
        a = zeros()
        for k in range(len(taps)):
            a += taps[k] * load(source, start + k * stride + at)
        store(out, at, a)


@kernel
def _blur(planes: Floats, down: Floats, across: Floats, start: int, stop: int, out: Floats) -> None:
    line = np.zeros(planes.shape[2] + len(across) + _ABREAST * LANES, np.float32)
    source = planes.reshape(len(planes), -1)
    for plane in range(len(planes)):
        for row in range(start, stop):
            _blur_row(source, down, across, plane, row, line, out)


@borrowing
def _blur_row(
    source: Floats, down: Floats, across: Floats, plane: int, row: int, line: Floats, out: Floats
) -> None:
    """Sum down into `line`, which has zeros on both sides, and then across it."""
    (_, height, width), above, beside = out.shape, len(down) // 2, len(across) // 2
    low, high = max(above - row, 0), min(height + above - row, len(down))
    middle = line[beside : beside + width]
    correlate(source[plane], (row - above + low) * width, width, down[low:high], middle)
    correlate(line, np.int64(0), np.int64(1), across, out[plane, row])


def resample_rows(
    planes: Floats, top: int, rows: Taps, cols: Taps, start: int, stop: int, out: Floats
) -> None:
    """Fill rows `start` to `stop` of `out`, from planes whose first row is the source's `top`."""
    squares = aligned(planes.shape[2] + 2 * LANES, LANES)
    _resample(planes, top, *rows, *cols, start, stop, squares, out)


@kernel
def _resample(
    planes: Floats,
    top: int,
    first_rows: Array,
    down: Floats,
    first_cols: Array,
    across: Floats,
    start: int,
    stop: int,
    squares: Floats,
    out: Floats,
) -> None:
    """Sums across cost more than sums down, so they are made on whichever side has fewer rows."""
    low, high = first_rows[start], first_rows[stop - 1] + down.shape[1]
    if high - low < stop - start:
        wide = np.empty((high - low, out.shape[2]), np.float32)
        for plane in range(len(planes)):
            _sum_across(planes[plane, low - top : high - top], first_cols, across, squares, wide)
            _sum_down(wide.ravel(), low, first_rows[start:], down[start:], out[plane, start:stop])
        return
    few = np.empty((LANES, planes.shape[2]), np.float32)
    for plane in range(len(planes)):
        for row in range(start, stop, LANES):
            count = min(stop - row, LANES)
            _sum_down(planes[plane].ravel(), top, first_rows[row:], down[row:], few[:count])
            _sum_across(few[:count], first_cols, across, squares, out[plane, row:])


@borrowing
def _sum_down(plane: Floats, top: int, first: Array, weights: Floats, out: Floats) -> None:
    """Fill each row of `out` by its `Taps`, from a flat plane that starts at the source's `top`."""
    width = out.shape[1]
    for row in range(len(out)):
        correlate(plane, (first[row] - top) * width, width, weights[row], out[row])


@kernel
def _sum_across(plane: Floats, first: Array, weights: Floats, squares: Floats, out: Floats) -> None:
    """Transpose 16 rows at a time into `squares`, so that the sums across are of vectors too."""
    spare, last = len(squares) - LANES, len(first) - 1
    for row in range(0, len(plane), LANES):
        count = min(len(plane) - row, LANES)
        for col in range(0, plane.shape[1], LANES):
            for k in range(LANES):
                store(squares, col + k, load(plane, (row + min(k, count - 1), col)))
            transpose(squares, col)
        for col in range(0, last + 1, LANES):
            for at in range(col, min(col + LANES, last + 1), 2):
                one, other = np.uintp(at), np.uintp(min(at + 1, last))
                a = b = zeros()
                for k in range(weights.shape[1]):
                    a += weights[one, k] * load(squares, first[one] + k)
                    b += weights[other, k] * load(squares, first[other] + k)
                store(squares, spare + at - col, a)
                store(squares, spare + at - col + 1, b)
            transpose(squares, spare)
            for k in range(count):
                store(out, (row + k, col), load(squares, spare + k))
