"""How far apart the lines of each family are: in the patch, and wherever a warp shows them."""

import math
from functools import lru_cache

import numpy as np

from ...core.arrays import Array, Fields, Floats
from .model import Model
from .poses import similarity, to_matrices
from .windows import area

#: A profile has this many samples across the lines, over two windows, and averages this many along
#: them, over one.
_ACROSS, _ALONG = 192, 24
_PROFILES = 32
#: Edges alternate, as a chessboard's do, if their mean keeps under this share of their energy.
_ALTERNATING = 0.7
#: Lines repeat if their profile correlates with itself this well. The repeat is the shortest shift
#: that reaches this share of the best.
_REGULAR, _NEARLY_BEST = 0.45, 0.7


def line_fields(model: Model, natural: float, warp: Array, crossing: Floats) -> Fields:
    """The spacing of each family under a warp ``(..., 2, 2)``, and the shear between them."""
    areas = natural * area(warp.reshape(-1, 2, 2)).reshape(warp.shape[:-2])

    def seen(direction: float | None) -> Floats:
        if direction is None:
            return np.full(areas.shape, np.nan, np.float32)
        turn = math.radians(direction)
        along = np.linalg.norm(warp @ np.array([math.cos(turn), math.sin(turn)]), axis=-1)
        return np.asarray(line_spacing(model, turn) * areas / along, np.float32)

    return {
        "spacing": seen(model.direction),
        "cross_spacing": seen(model.cross_direction),
        "shear": abs(90 - crossing),
    }


@lru_cache(maxsize=16)
def line_spacing(model: Model, direction: float) -> float:
    """Between the lines that have this direction, in radians. NaN if they do not repeat."""
    step = 2 * model.width / _ACROSS
    slopes = np.diff(_strips(model, direction, step), axis=1)
    signed, unsigned = slopes.mean(axis=2), abs(slopes).mean(axis=2)
    if np.isfinite(signed).sum(axis=1).max() < _ACROSS / 8:
        return math.nan
    alternating = np.nanvar(signed) < _ALTERNATING * np.nanvar(unsigned)
    return step * _repeat(unsigned if alternating else signed)


def _strips(model: Model, direction: float, step: float) -> Floats:
    """``(strips, across, along)``: pieces of the first example, with the lines along their rows."""
    example = model.examples[0]
    spots = example.spots(model.width / 2, _PROFILES)
    matrices = to_matrices(spots.poses) @ to_matrices(similarity(direction - model.turn))
    along = np.linspace(-0.5, 0.5, _ALONG) * model.width
    across = (np.arange(_ACROSS) - (_ACROSS - 1) / 2) * step
    pattern = np.array(np.meshgrid(along, across), np.float32).reshape(2, -1)
    blur = np.full(len(matrices), max(1.5 * step, 0.7))
    samples, _ = example.space.sample(spots.positions, matrices, pattern, blur)
    return samples.reshape(-1, _ACROSS, _ALONG)


def _repeat(profiles: Floats) -> float:
    """The period, in samples, that the rows share. NaN in them is unknown."""
    known = np.isfinite(profiles)
    values = np.where(known, profiles - np.nanmean(profiles), 0)

    def lagged(first: Array, second: Array) -> Array:
        sums = [np.correlate(one, other, "full") for one, other in zip(first, second, strict=True)]
        total: Array = np.sum(sums, axis=0)[profiles.shape[1] - 1 :]
        return total

    # Normalised over each overlap (McLeod and Wyvill, 2005), so that its length moves no peak.
    ones = known.astype(np.float32)
    overlap, energy = lagged(ones, ones), lagged(values**2, ones) + lagged(ones, values**2)
    likeness = (2 * lagged(values, values) / (energy + 1e-12))[overlap > overlap[0] / 3]
    before, here, after = likeness[:-2], likeness[1:-1], likeness[2:]
    peaks = np.flatnonzero((here > before) & (here >= after) & (np.minimum.accumulate(here) < 0))
    if not len(peaks) or here[peaks].max() < _REGULAR:
        return math.nan
    peaks = peaks[here[peaks] > _NEARLY_BEST * here[peaks].max()]
    lags = peaks + 1 + (before - after)[peaks] / (2 * (before - 2 * here + after)[peaks])
    period = lags[0]
    for lag in lags[1:]:  # a multiple of the period gives it more precisely
        if abs(lag / period - round(lag / period)) < 0.2:
            period = lag / round(lag / period)
    return float(period)
