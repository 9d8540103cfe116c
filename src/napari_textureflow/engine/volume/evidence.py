"""How much each cell's vote counts, where there is anything to measure, and how much of it."""

from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...core.arrays import Array, Floats
from .grids import enlarged, local_mean, pooled, repeated, smooth
from .tensors import axes_of, trace
from .votes import Votes, cast_votes

#: The levels of the pyramid. The last one finds fibres some 20 voxels wide.
LEVELS = 3
#: The least misfit that is taken to be noise, in squared deviations of the volume.
_QUIET = np.float32(1e-7)
#: No vote is taken to fit better than this share of its energy, which is about 3 degrees.
_BEST_FIT = np.float32(0.003)
#: A cell stands out if its energy is this many times the misfit around it. Noise has about 5.
_STANDS_OUT = 14
#: Many faint votes make a texture if their two least eigenvalues differ by this share of the trace.
_TEXTURED = 0.035


class Evidence(NamedTuple):
    """What a volume says about each cell."""

    #: ``(6, ...)``: the votes, in units of their own uncertainty.
    votes: Floats
    #: ``(6, ...)``: the Hessian, in units of the contrast around it.
    hessian: Floats
    #: Whether the cell lies on a fibre that can be seen by itself.
    distinct: Array
    #: Whether it lies among fibres that run alike, however faint.
    textured: Array
    #: The fibres' length, or the sheets' area, per voxel.
    amount: Floats


def gather_evidence(voxels: Floats, known: Floats, sheets: bool) -> Evidence:
    """The evidence of fibres of every width. `known` is each cell's share of measured voxels.

    A fibre belongs to the finest level that finds its centre line, so it is counted once.
    """
    votes = cast_votes(voxels, sheets)
    finest = _weigh(votes, known)
    weighted, hessian, distinct, textured, amount = finest
    counted = amount
    for level in range(1, LEVELS):
        side = 2**level
        votes, known = cast_votes(votes.brightness, sheets), pooled(known) / 8
        wider = _weigh(votes, known)
        # From here on amounts are in this level's voxels.
        counted = pooled(counted) * np.float32((2 if sheets else 4) / 8)
        typical = np.float32(0.1 if sheets else 0.02)  # of a centre line, once smoothed
        free = np.maximum(1 - 4 * smooth(counted, 1.0) / typical, 0)
        found = wider.amount * wider.distinct * free
        counted += found
        inside = wider.distinct & (smooth(found, 0.6) > typical)
        if inside.any():
            distinct |= repeated(inside, amount.shape, side)
            weighted += repeated(wider.votes * inside, amount.shape, side) / np.float32(side**3)
            amount += repeated(found * inside, amount.shape, side) / side ** (1 if sheets else 2)
    return Evidence(weighted, hessian, distinct, textured, amount)


def _weigh(votes: Votes, known: Floats) -> Evidence:
    """The evidence of one level."""
    shape = known.shape
    # Filters that reach beyond the border or into a mask see fibres bend there.
    trust = smooth(known, 0.7)
    trust *= trust * trust
    trust *= trust
    local = smooth(votes.misfit, 0.6)
    local /= smooth(np.ones(shape, np.float32), 0.6)
    energy, own_energy = trace(local), trace(votes.misfit)
    least = axes_of(local).least + _QUIET
    # What no direction explains is noise. A geometric mean leaves out ends, junctions and blobs.
    noise = enlarged(np.exp(local_mean(np.log(least), trust + TINY, 1.5)), shape)
    floor = _BEST_FIT * energy
    variance = least + np.float32(0.3) * noise + floor
    weight = trust / variance * np.sqrt(np.minimum(2 * (noise + floor) / variance, 1))
    weighted = votes.misfit * weight
    weighted[:3] += np.float32(1e-3) * trust + TINY  # so that an empty cell has some misfit

    around = smooth(energy, 1.0)
    distinct = (energy > _STANDS_OUT * noise) & (own_energy > np.float32(0.05) * around)
    # With every vote scaled to one size, a few bright fibres do not make a texture around them.
    alike = axes_of(smooth(pooled(votes.misfit * (trust / (own_energy + 3 * _QUIET))), 1.3))
    share = smooth(pooled(trust), 1.3)
    textured = enlarged((alike.middle - alike.least) / np.sqrt(8 * share + TINY), shape) > _TEXTURED
    # The gaps between fibres have centre lines too, but faint ones.
    amount = votes.amount * ((distinct | textured) & (own_energy > np.float32(0.6) * around))
    hessian = votes.hessian * np.sqrt(trust / (around + _STANDS_OUT * noise))
    return Evidence(weighted, hessian, distinct, textured, amount)
