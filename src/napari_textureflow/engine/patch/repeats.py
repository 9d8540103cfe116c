"""How far apart the lines of each family are: in the patch, and wherever a warp shows them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...compute.jit import kernel
from ...core.arrays import Array, Fields, Floats
from .examples import Example
from .model import Model
from .poses import similarity, to_matrices
from .windows import area

#: A profile has this many samples across the lines, and each averages this many along them.
_ACROSS, _ALONG = 192, 24
_PROFILES = 32
#: Edges alternate, as a chessboard's do, if their mean keeps under this share of their energy.
_ALTERNATING = 0.7
#: Lines repeat if their profile correlates with itself this many deviations better than by chance.
_REGULAR = 4.0
#: The repeat is the shortest shift that reaches this share of the best correlation.
_NEARLY_BEST = 0.7
#: The turns, in radians, and the changes of depth over the patch, that are tried for perspective.
_TURNS, _TILTS = np.radians(np.linspace(-12, 12, 13)), np.linspace(-0.9, 0.9, 19)

_PATTERN = np.array(
    np.meshgrid(np.linspace(-0.5, 0.5, _ALONG), (np.arange(_ACROSS + 1) - _ACROSS / 2) / _ACROSS),
    np.float32,
)


class Family(NamedTuple):
    """Lines in the patch: their direction in radians, and their spacing. NaN if there are none."""

    turn: float
    spacing: float


def find_families(model: Model) -> list[Family]:
    """The lines along the texture's direction, and those that cross them."""
    directions = [one for one in (model.direction, model.cross_direction) if one is not None]
    found = [Family(math.radians(one), line_spacing(model, one)) for one in directions]
    return [*found, Family(math.nan, math.nan)][:2]


def line_fields(lines: Sequence[Family], natural: float, warp: Array, crossing: Floats) -> Fields:
    """The spacing of each family under a warp ``(..., 2, 2)``, and the shear between them."""
    areas = natural * area(warp.reshape(-1, 2, 2)).reshape(warp.shape[:-2])
    fields = {"shear": abs(90 - crossing)}
    for name, (turn, spacing) in zip(("spacing", "cross_spacing"), lines, strict=True):
        along = warp[..., 0] * math.cos(turn) + warp[..., 1] * math.sin(turn)
        fields[name] = np.asarray(spacing * areas / np.linalg.norm(along, axis=-1), np.float32)
    return fields


def line_spacing(model: Model, direction: float) -> float:
    """Between the lines that have this direction, in degrees. NaN if they do not repeat."""
    turn = math.radians(round(round(direction, 2) % 180, 2)) - model.turn
    return _spacing(model.examples[0], turn, model.width)


@lru_cache(maxsize=16)
def _spacing(example: Example, turn: float, width: float) -> float:
    turning = to_matrices(similarity(turn))
    regularity, spacing = _in_strips(example, turning, width)
    if regularity < _REGULAR:
        regularity, spacing = _on_plane(example, turning)
    return spacing if regularity >= _REGULAR else math.nan


def _in_strips(example: Example, turning: Array, width: float) -> tuple[float, float]:
    """The `_repeat` in strips of one window by two, which follow lines that bend."""
    spots = example.spots(width / 2, _PROFILES)
    matrices = width * to_matrices(spots.poses) @ turning @ np.diag([1, 2])
    return _repeat(_profiles(example, spots.positions, matrices, _PATTERN, 2 * width), 2 * width)


def _on_plane(example: Example, turning: Array) -> tuple[float, float]:
    """The `_repeat` in the middle of the example, if all of it is a plane in perspective.

    The lines are first made parallel, which is when their profile is sharpest, and then even.
    """
    spots, side = example.spots(example.side / 2, 25), example.side
    matrices = side * to_matrices(spots.poses.mean(axis=0)) @ turning
    matrices = matrices @ to_matrices(similarity(_TURNS))

    def seen(matrices: Array, fan: float, tilt: float, stride: int) -> Floats:
        points = _PATTERN[:, ::stride]
        points = points / (1 + fan * points[0] + tilt * points[1])
        middles = np.tile(spots.positions.mean(axis=0), (len(matrices), 1))
        return _profiles(example, middles, matrices, points, 1.5 * side)

    energies = [np.nansum(seen(matrices, fan, 0, 2) ** 2, axis=1) for fan in _TILTS]
    fan, turn = np.unravel_index(np.argmax(energies), np.shape(energies))
    return max(_repeat(seen(matrices[[turn]], _TILTS[fan], tilt, 1), side) for tilt in _TILTS)


def _profiles(
    example: Example, positions: Array, matrices: Array, points: Array, length: float
) -> Floats:
    """The edges along each row of `points`, ``(2, rows, cols)``, less their mean. NaN if unseen."""
    blur = np.full(len(matrices), max(1.5 * length / _ACROSS, 0.7))
    pattern = points.reshape(2, -1).astype(np.float32)
    samples, _ = example.space.sample(positions, matrices, pattern, blur)
    return _edges(samples.reshape(-1, *points.shape[1:]))


@kernel
def _edges(samples: Floats) -> Floats:
    """The mean slope from each row to the next: with its sign, unless the edges alternate."""
    edges = np.full((2, len(samples), samples.shape[1] - 1), np.nan, np.float32)
    sums, squares, seen = np.zeros(2), np.zeros(2), 1e-9
    for index, row in np.ndindex(edges.shape[1:]):
        count = signed = unsigned = zero = np.float32(0)
        for col in range(samples.shape[2]):
            slope = samples[index, row + 1, col] - samples[index, row, col]
            count += np.float32(slope == slope)
            slope = slope if slope == slope else zero
            signed, unsigned = signed + slope, unsigned + abs(slope)
        if count > _ALONG / 2:
            seen += 1
            for kind, mean in enumerate((signed / count, unsigned / count)):
                edges[kind, index, row] = mean
                sums[kind], squares[kind] = sums[kind] + mean, squares[kind] + mean * mean
    kind = int(squares[0] - sums[0] ** 2 / seen < _ALTERNATING * (squares[1] - sums[1] ** 2 / seen))
    centred: Floats = edges[kind] - np.float32(sums[kind] / seen)
    return centred


def _repeat(profiles: Floats, length: float) -> tuple[float, float]:
    """How surely rows of this length repeat, in deviations of chance, and the period they share."""
    known = np.isfinite(profiles)
    values = np.where(known, profiles, 0)
    ones, values, squares = fft.rfft([known, values, values**2], 2 * _ACROSS)
    products = np.array([ones * ones.conj(), values * values.conj(), squares * ones.conj()])
    overlap, shared, energy = fft.irfft(products.sum(axis=1).real)[:, :_ACROSS]
    # Normalised over each overlap (McLeod and Wyvill, 2005), so that its length moves no peak.
    overlap, likeness = overlap / len(profiles), shared / energy.clip(1e-12)
    likeness = likeness[overlap > overlap[0] / 3]
    before, here, after = likeness[:-2], likeness[1:-1], likeness[2:]
    parted = np.minimum.accumulate(here) < 0
    peaks = np.flatnonzero((here > before) & (here >= after) & (here > 0) & parted)
    if not len(peaks):
        return 0.0, math.nan
    # Fisher's z. Samples are independent beyond the shift at which the correlation first vanishes.
    independent = overlap[peaks + 1] / (parted.argmax() + 1)
    regularity = np.max(np.arctanh(here[peaks].clip(max=0.999)) * np.sqrt(independent))
    peaks = peaks[here[peaks] > _NEARLY_BEST * here[peaks].max()]
    lags = peaks + 1 + (before - after)[peaks] / (2 * (before - 2 * here + after)[peaks])
    period = lags[0]
    for lag in lags[1:]:  # a multiple of the period gives it more precisely
        if abs(lag / period - round(lag / period)) < 0.2:
            period = lag / round(lag / period)
    return float(regularity), float(period) * length / _ACROSS
