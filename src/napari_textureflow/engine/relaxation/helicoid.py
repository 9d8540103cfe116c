"""A robust fit of the right helicoid (proposition 3) to the measurements of each flow.

A right helicoid is the simplest flow that has a given angle and both curvatures at a point. It is
fitted by Gauss-Newton steps, with weights that reject the measurements of other flows.
"""

import math
from typing import NamedTuple

import numpy as np

from ...compute.jit import borrowing, kernel
from ...compute.parallel import in_bands
from ...compute.regression import PlaneSums, biweight, fit_plane
from ...compute.simd import LANES, Vector, anywhere, load, load_whole, store, where, zeros
from ...compute.simd_math import atan2, shortest_turn
from ...core.arrays import Array, Floats
from ...core.progress import Progress
from .compatibilities import LabelSpace
from .slots import Slots

#: The farthest that a fit looks, in lattice points.
MAX_REACH = 7.5
#: A fit looks farther until this many measurements lie on it.
_LEAST_INLIERS = 5
_RIDGE = 0.004
#: A measurement this far from the helicoid does not count.
_TOLERANCE = math.radians(40)

# Slots are fitted 16 points at a time, from planes ``(quantities, ranks, rows, cols)`` with a rim.
_ANGLE, _GRADIENT_X, _GRADIENT_Y, _MEASURED, _WEIGHT, _REACH, _KINK = range(7)
_RIM = int(MAX_REACH)
_DISC = range(-_RIM, _RIM + 1)
#: The points that a window can hold, nearest first: how far up and right, and the squared distance.
_OFFSETS = np.array(
    sorted(((y, x, y * y + x * x) for y in _DISC for x in _DISC), key=lambda at: at[2])
)

_Helicoid = tuple[Vector, Vector, Vector]


class Helicoids(NamedTuple):
    """A helicoid for each slot: its angle in radians, and the angle's gradient with y up."""

    angle: Floats
    gradient_x: Floats
    gradient_y: Floats


class Observations(NamedTuple):
    """The measurement that belongs to each slot's flow. Its weight is 0 if there is none."""

    angle: Floats
    weight: Floats


class Windows(NamedTuple):
    """Which neighbours count for each slot."""

    #: How far away they may be, in lattice points.
    reach: Floats
    #: One whose gradient is this far from the helicoid's counts half: a discontinuity lies between.
    kink: Floats


class _Scales(NamedTuple):
    """The period, the distances between rows and between columns, and the largest residual."""

    period: float
    down: float
    across: float
    angle_tolerance: float


def fit_helicoids(
    slots: Slots,
    labels: LabelSpace,
    initial: Helicoids,
    observed: Observations,
    windows: Windows,
    progress: Progress,
) -> Helicoids:
    """Improve each slot's `initial` helicoid, by the measurements in its window.

    A neighbour counts as far as its measurement lies on the helicoid, and as far as its own initial
    helicoid has the same curvatures.
    """
    fitted = Helicoids(*(np.empty_like(values) for values in initial))
    scales = _Scales(labels.period, labels.pitch[0], labels.pitch[1], _TOLERANCE * labels.shrink)
    (rows, cols), columns = slots.shape, (*initial, *observed, *windows)

    def fit(start: int, stop: int) -> None:
        low, high = max(start - _RIM, 0), min(stop + _RIM, rows)
        ranks = np.diff(slots.first[low:high]).max()
        shape = ranks, stop - start + 2 * _RIM, cols + 2 * _RIM + LANES
        planes = np.zeros((len(columns), *shape), np.float32)
        out = np.empty((len(fitted), *shape), np.float32)
        for plane, values in zip(planes, columns, strict=True):
            _exchange(slots.first, values, plane, start - _RIM, low, high, True)
        _fit_rows(planes, planes[_WEIGHT].any(axis=2), scales, out)
        for plane, values in zip(out, fitted, strict=True):
            _exchange(slots.first, values, plane, start - _RIM, start, stop, False)

    in_bands(fit, rows, progress, most=slots.band_rows // 2 + 1, values=64 * len(slots.point))
    return fitted


@kernel
def _exchange(
    first: Array, values: Floats, planes: Floats, top: int, start: int, stop: int, spread: bool
) -> None:
    """Copy some rows' slots to `planes`, one for each rank, whose first row is `top`; or back."""
    for row in range(start, stop):
        for col in range(first.shape[1] - 1):
            slot = first[row, col]
            while slot < first[row, col + 1]:
                at = np.uintp(slot - first[row, col]), np.uintp(row - top), np.uintp(col + _RIM)
                if spread:
                    planes[at] = values[np.uintp(slot)]
                else:
                    values[np.uintp(slot)] = planes[at]
                slot += 1


@kernel
def _fit_rows(planes: Floats, measured: Array, scales: _Scales, out: Floats) -> None:
    """Take two steps for each slot. The first widens its window if it must.

    `measured` says whether each rank has any weight in each row.
    """
    _, ranks, height, width = planes.shape
    for rank in range(ranks):
        for row in range(_RIM, height - _RIM):
            for col in range(_RIM, width - _RIM - LANES, LANES):
                at = rank, row, col
                reach = load(planes, (_REACH, *at))
                if not anywhere(reach > 0.0):
                    continue
                guess = (
                    load(planes, (_ANGLE, *at)),
                    load(planes, (_GRADIENT_X, *at)),
                    load(planes, (_GRADIENT_Y, *at)),
                )
                steps = 0
                while steps < 2:
                    helicoid, inliers = _gauss_newton(planes, measured, scales, at, reach, guess)
                    few = (inliers < _LEAST_INLIERS) & (reach > 0.0) & (reach < MAX_REACH)
                    if steps == 0 and anywhere(few):
                        reach = where(few, min(reach + 1.0, MAX_REACH), reach)
                    else:
                        guess, steps = helicoid, steps + 1
                for k in range(3):
                    store(out, (k, *at), guess[k])


@borrowing
def _gauss_newton(
    planes: Floats,
    measured: Array,
    scales: _Scales,
    at: tuple[int, int, int],
    reach: Vector,
    helicoid: _Helicoid,
) -> tuple[_Helicoid, Vector]:
    """One step of reweighted least squares, and how many measurements had a part in it."""
    (_, row, col), (angle, gradient_x, gradient_y) = at, helicoid
    falloff, sharpness = 1.0 / reach**2, 1.0 / load(planes, (_KINK, *at)) ** 2
    inliers = w = wu = wv = wuu = wuv = wvv = wr = wur = wvr = zeros()
    for k in range(len(_OFFSETS)):
        up, right, nearness = _OFFSETS[k, 0], _OFFSETS[k, 1], 1.0 - _OFFSETS[k, 2] * falloff
        if not anywhere(nearness > 0.0):
            break
        for rank in range(len(measured)):
            other = rank, row - up, col + right
            if not measured[rank, row - up]:
                continue
            weight = load_whole(planes, (_WEIGHT, *other)) * max(0.0, nearness)
            if not anywhere(weight > 0.0):
                continue
            x, y = right * scales.across, up * scales.down
            # The helicoid turns by the argument of real + i imag.
            real, imag = 1.0 + gradient_y * x - gradient_x * y, gradient_x * x + gradient_y * y
            inverse = 1.0 / max(real * real + imag * imag, 0.1)
            measurement = load_whole(planes, (_MEASURED, *other))
            residual = shortest_turn(measurement, angle + atan2(imag, real), scales.period)
            kink_x = (gradient_x * real - gradient_y * imag) * inverse
            kink_y = (gradient_y * real + gradient_x * imag) * inverse
            kink_x -= load_whole(planes, (_GRADIENT_X, *other))
            kink_y -= load_whole(planes, (_GRADIENT_Y, *other))
            bent = (kink_x * kink_x + kink_y * kink_y) * sharpness
            weight *= biweight(residual, scales.angle_tolerance) / (1.0 + bent * bent)
            inliers += where(weight > 0.0, 1.0, 0.0)
            # The derivatives of the turn by the two parts of the gradient.
            u, v = (x * real + y * imag) * inverse, (y * real - x * imag) * inverse
            w, wu, wv = w + weight, wu + weight * u, wv + weight * v
            wuu, wuv, wvv = wuu + weight * u * u, wuv + weight * u * v, wvv + weight * v * v
            residual *= weight
            wr, wur, wvr = wr + residual, wur + residual * u, wvr + residual * v

    # The ridge acts on the whole gradient, not on its change: it flattens what the measurements
    # leave open, as across a line.
    wur, wvr = wur - w * _RIDGE * gradient_x, wvr - w * _RIDGE * gradient_y
    step = fit_plane(PlaneSums(w, wv, wu, wvv, wuv, wuu, wr, wvr, wur), _RIDGE)
    return (
        angle + where(w > 1e-4, step.value, 0.0),
        gradient_x + where(w > 1e-4, step.slope_x, 0.0),
        gradient_y + where(w > 1e-4, step.slope_y, 0.0),
    ), inliers
