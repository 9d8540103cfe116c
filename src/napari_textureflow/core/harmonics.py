"""A distribution of fibres over direction, kept as its first angular harmonics.

Harmonic k is the mean of ``exp(2 i k angle)`` over the fibres. The first is the order vector.
Harmonics add up over points, weighted by their signal, so every statistic of a region follows
from the same sums.
"""

import math
from collections.abc import Mapping

import numpy as np

from .arrays import AnyArray, Array, Fields
from .fields import HARMONICS

#: How many harmonics a flow keeps.
COUNT = len(HARMONICS) // 2


def as_complex(arrays: Mapping[str, AnyArray]) -> AnyArray:
    """``(COUNT, ...)``, from a flow's arrays or a table's columns."""
    pairs = zip(HARMONICS[::2], HARMONICS[1::2], strict=True)
    return np.stack([arrays[cos] + 1j * arrays[sin] for cos, sin in pairs])


def as_arrays(harmonics: Array) -> Fields:
    """The inverse of `as_complex`."""
    parts = (part for one in harmonics for part in (one.real, one.imag))
    return dict(zip(HARMONICS, parts, strict=True))


def of_angle(angle: Array) -> Array:
    """The harmonics of fibres that all lie at `angle`, in degrees. NaN is taken for 0.

    Multiplying a distribution's harmonics by these turns it by that angle.
    """
    phase = np.radians(2 * np.nan_to_num(angle))
    return np.cumprod(np.broadcast_to(np.exp(1j * phase), (COUNT, *phase.shape)), axis=0)


def cosine_power(power: int, count: int = COUNT) -> Array:
    """The terms 0 to `count` of ``cos(t) ** (2 * power)`` as a series in ``cos(2 k t)``."""
    terms = [math.comb(2 * power, power + k) * (2 if k else 1) for k in range(count + 1)]
    return np.array([term / 4**power for term in terms], np.float32)
