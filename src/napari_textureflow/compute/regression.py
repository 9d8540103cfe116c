"""Weighted least squares inside kernels: the fit of a plane, and a robust weight.

Everything here stays in float32 if its arguments are, and vectorises with the loop that calls it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .jit import inline

#: A float32 or a float64.
Real: TypeAlias = Any


class PlaneSums(NamedTuple):
    """The normal equations for values v at offsets (y, x), with weights w.

    Each field is the sum, over the samples, of the product that its name spells.
    """

    w: Real
    wy: Real
    wx: Real
    wyy: Real
    wyx: Real
    wxx: Real
    wv: Real
    wvy: Real
    wvx: Real


class PlaneFit(NamedTuple):
    """The plane ``value + slope_y * y + slope_x * x``."""

    value: Real
    slope_y: Real
    slope_x: Real
    #: How far `value` follows a sample at the origin, for each unit of that sample's weight.
    leverage: Real


@inline
def fit_plane(sums: PlaneSums, ridge: Real) -> PlaneFit:
    """The plane with the least weighted mean square residual plus `ridge` times its squared slope.

    The ridge, a squared length, flattens what the samples leave open, as when they lie on a line.
    The total weight must be positive.
    """
    one = np.float32(1)
    share = one / sums.w
    y, x, v = sums.wy * share, sums.wx * share, sums.wv * share
    # Covariances about the weighted mean, in which the plane's value drops out.
    yy, xx = sums.wyy * share - y * y + ridge, sums.wxx * share - x * x + ridge
    yx, vy, vx = sums.wyx * share - y * x, sums.wvy * share - v * y, sums.wvx * share - v * x
    inverse = one / (yy * xx - yx * yx)
    slope_y, slope_x = (xx * vy - yx * vx) * inverse, (yy * vx - yx * vy) * inverse
    leverage = (one + (y * (xx * y - yx * x) + x * (yy * x - yx * y)) * inverse) * share
    return PlaneFit(v - slope_y * y - slope_x * x, slope_y, slope_x, leverage)


@inline
def biweight(residual: Real, tolerance: Real) -> Real:
    """Tukey's weight, which falls from 1 at no residual to 0 at `tolerance`. NaN gets 0."""
    return max(np.float32(0), np.float32(1) - (residual / tolerance) ** 2) ** 2
