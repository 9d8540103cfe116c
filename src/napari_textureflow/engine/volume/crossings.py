"""Two families of fibres that pass through each other.

Brightness that is the sum of two families, along u and v, has ``u . H v = 0``. That is linear in
the Hessian's six entries, so the symmetric part of ``u v`` is the least eigenvector of their
covariance (Aach et al., 2006). It holds even where single fibres are not resolved.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...compute.jit import kernel
from ...core.arrays import Array, Floats
from .grids import smooth
from .tensors import COLS, ROWS, along, axes_of, f32

#: Crossings are sought in blocks of this many cells a side.
BLOCK = 4
#: The window's sigma, in blocks.
_WINDOW = 1.2
#: One family leaves less than this share of the energy unexplained.
_ONE_FAMILY = 0.025
#: Two families fit this many times better than the next best pair.
_CLEARLY = 2.7
#: Families are at least this far apart, in degrees, and each has this share of the energy.
_APART, _LEAST_SHARE = 30, 0.1

#: Entries times these are coordinates in which the Frobenius norm is the length.
_METRIC = np.array([1, 1, 1, math.sqrt(2), math.sqrt(2), math.sqrt(2)], f32)
_ENTRY = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
_TRACE = np.outer(_METRIC == 1, _METRIC == 1) / 3
#: Isotropic noise has 2.5 times as much variance in the trace as in any other coordinate.
_WHITEN = (np.eye(6) + (2.5**-0.5 - 1) * _TRACE) * _METRIC


class Crossings(NamedTuple):
    """For each block. The first axis of `direction` and `share` is the family."""

    found: Array
    direction: Floats
    share: Floats
    confidence: Floats


def find_crossings(hessian: Floats) -> Crossings:
    """Where two families are mixed, and do not merely lie side by side."""
    shape = tuple(-(-size // BLOCK) for size in hessian.shape[1:])
    products = np.zeros((6, 6, *shape), f32)
    _add_products(hessian, products)
    # H H, whose quadratic form along one family is the energy of the other.
    misfit = np.array(
        [products[_ENTRY[i], _ENTRY[j]].sum(axis=0) for i, j in zip(ROWS, COLS, strict=True)]
    )
    wide = smooth(misfit, _WINDOW)
    found = axes_of(wide).least > _ONE_FAMILY * wide[:3].sum(axis=0)
    result = Crossings(
        found, np.zeros((2, 3, *shape), f32), np.zeros((2, *shape), f32), np.zeros(shape, f32)
    )
    covariance = _WHITEN @ np.moveaxis(smooth(products, _WINDOW)[:, :, found], -1, 0) @ _WHITEN.T
    values = np.linalg.eigvalsh(covariance)
    is_clear = values[:, 1] > _CLEARLY * values[:, 0] + 1e-3 * values[:, 5]
    found[found] = is_clear
    values, vectors = np.linalg.eigh(covariance[is_clear])
    pair = (vectors[..., 0] @ _WHITEN / _METRIC**2)[:, _ENTRY]
    sizes, axes = np.linalg.eigh(pair)
    plus, minus = (axes[..., k] * np.sqrt(abs(sizes[:, k, None])) for k in (2, 0))
    families = np.array([(plus + minus).T, (plus - minus).T])
    families /= np.linalg.norm(families, axis=1, keepdims=True)
    is_pair = (abs(sizes[:, 1]) < 0.2 * np.minimum(sizes[:, 2], -sizes[:, 0])) & (
        abs((families[0] * families[1]).sum(axis=0)) < math.cos(math.radians(_APART))
    )

    def shares(tensors: Floats) -> Floats:
        energies = np.array([along(tensors, other) for other in families[::-1]])
        return np.asarray(energies / (energies.sum(axis=0) + TINY))

    # At the boundary between two plies, each family is missing on one side.
    near, places = smooth(misfit, 0.75 * _WINDOW), np.argwhere(found)
    share = shares(wide[:, found])
    is_pair &= share.min(axis=0) > _LEAST_SHARE
    for offset in itertools.product((-2, 0, 2), repeat=3):
        beside = (places + offset).clip(0, np.subtract(shape, 1))
        is_pair &= (shares(near[:, *beside.T]) > 0.42 * share).all(axis=0)
    result.direction[..., found], result.share[:, found] = families, share
    result.confidence[found] = 1 - values[:, 0].clip(0) / (values[:, 1] + TINY)
    found[found] = is_pair
    # Two fibres of a network may meet in one window, but families go on through many.
    found &= smooth(found, 1.0) > 0.5 * smooth(np.ones(shape), 1.0)
    return result


@kernel
def _add_products(hessian: Floats, out: Floats) -> None:
    _, depth, height, width = hessian.shape
    sums = np.empty(width, f32)
    for z in range(0, depth, BLOCK):
        for y in range(0, height, BLOCK):
            for i in range(6):
                for j in range(i + 1):
                    sums[:] = 0
                    for plane in range(z, min(z + BLOCK, depth)):
                        for row in range(y, min(y + BLOCK, height)):
                            for x in range(np.uint64(width)):
                                sums[x] += hessian[i, plane, row, x] * hessian[j, plane, row, x]
                    line = out[i, j, z // BLOCK, y // BLOCK]
                    for x in range(width):
                        line[x // BLOCK] += sums[x]
                    for x in range(len(line)):
                        out[j, i, z // BLOCK, y // BLOCK, x] = line[x]
