"""A region's mean angle and order parameter, which its summary and its rose both give."""

import numpy as np

from ..core import angles
from ..core.arrays import Array
from ..core.flow import Flow
from .weights import counts_fibres, ratio


def mean_and_order(
    flow: Flow, period: float, vector: Array, mass: Array, measured: Array, directed: Array
) -> tuple[Array, Array]:
    """From each region's totals of `Weights.order`, `mass`, `measured` and `directed`."""
    # Signal of which nothing is known has no order, not an order of zero.
    known = directed > 0 if counts_fibres(flow) else (measured > 0) | (vector != 0)
    order = np.minimum(ratio(abs(vector), mass * known), 1)
    degrees = np.where((measured > 0) & (order > 0), period / (2 * np.pi), np.nan)
    return angles.wrap(np.angle(vector) * degrees, period), order
