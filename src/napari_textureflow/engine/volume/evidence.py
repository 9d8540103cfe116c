"""How much each cell's vote counts, where there is anything to measure, and how much of it."""

from typing import Any, NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...core.arrays import Array, Floats
from .grids import enlarged, local_mean, pooled, repeated, smooth
from .tensors import axes_of, f32, trace
from .votes import Votes, cast_votes

#: The levels of the pyramid. The last one finds fibres some 20 voxels wide.
LEVELS = 3
#: The least misfit that is taken to be noise, in squared deviations of the volume.
_QUIET = f32(1e-7)
#: No vote is taken to fit better than this share of its energy, which is about 3 degrees.
_BEST_FIT = f32(0.003)
#: A cell stands out if its energy is this many times the misfit around it, and the second number
#: is enough beside one that does. Noise has about 5.
_STANDS_OUT, _JOINS = 14, 8
#: Many faint votes make a texture if their two least eigenvalues differ by this share of the trace.
_TEXTURED = 0.042
#: Streaks and haze have less energy than this: some 4% of the volume's deviation, squared.
_GRAIN = 0.002
#: The gaps between distinct fibres belong to their texture once this share of cells is on one.
_CROWDED = 0.4
#: On a centre line the second eigenvalue is this share of the energy, and so many times the noise.
_ROUND, _CURVED = 0.1, 3
#: The second level's vote counts this many times if it fits perfectly, and a third of that if its
#: least eigenvalue is the second share of the next. It smooths the beads of a lone fibre.
_COARSE_GAIN, _CLEAN = 4, 0.04


class Evidence(NamedTuple):
    """What a volume says about each cell."""

    #: ``(6, ...)``: the votes, in units of their own uncertainty.
    votes: Floats
    #: The same, weighted by contrast: along one fibre, the brightest stretches are the truest.
    by_contrast: Floats
    #: ``(6, ...)``: the Hessian, in units of the contrast around it.
    hessian: Floats
    #: Whether the cell lies on a fibre that can be seen by itself.
    distinct: Array
    #: Whether it lies among fibres that run alike, however faint.
    textured: Array
    #: Whether that texture is too strong to be the streaks or the haze of something else.
    grained: Array
    #: The fibres' length, or the sheets' area, per voxel.
    amount: Floats
    #: From 0 to 1. Filters that reach beyond the border or into a mask see fibres bend there.
    trust: Floats
    #: How strongly the filters respond to fibres, as against noise, blobs and edges.
    response: Floats
    #: The ratio of the two least eigenvalues: 0 for a clear direction, 1 for none.
    vagueness: Floats


def gather_evidence(voxels: Floats, known: Floats, sheets: bool) -> Evidence:
    """The evidence of fibres of every width. `known` is each cell's share of measured voxels.

    A fibre is counted once, by the level of the pyramid that responds to it most.
    """
    votes = cast_votes(voxels, sheets)
    evidence = _weigh(votes, known)
    shape, strongest = known.shape, evidence.response
    for level in range(1, LEVELS):
        side = 2**level
        votes, known = cast_votes(votes.brightness, sheets), pooled(known) / f32(8)
        wider, finer = _weigh(votes, known), pooled(strongest) / 8
        strongest = np.maximum(wider.response, finer)
        wins = wider.distinct & (smooth(wider.response - finer, 0.8) > 0)
        wins &= smooth(wider.amount * wins, 0.7) > (0.03 if sheets else 0.005)  # near a crest
        if wins.any():
            inside = repeated(wins, shape, side)
            at: Any = (..., *(index // side for index in np.nonzero(inside)))
            evidence.amount[inside] = wider.amount[at] / side ** (1 if sheets else 2)
            evidence.distinct[inside] = True
            evidence.votes[:, inside] += wider.votes[at] / side**3
            evidence.by_contrast[:, inside] += wider.by_contrast[at] / side**2
        if level == 1:
            gain = _COARSE_GAIN * np.exp(wider.vagueness / -_CLEAN)
            evidence.by_contrast[:] += enlarged(wider.by_contrast * gain, shape)
    return evidence


def _weigh(votes: Votes, known: Floats) -> Evidence:
    """The evidence of one level."""
    shape = known.shape
    inside = smooth(known, 0.7)
    trust = np.square(inside * inside * inside)
    local = smooth(votes.misfit, 0.6)
    local /= smooth(np.ones(shape, f32), 0.6)
    energy, own_energy = trace(local), trace(votes.misfit)
    least, middle, _ = axes_of(local)
    response = middle - least
    least += _QUIET
    # What no direction explains is noise. A geometric mean leaves out ends, junctions and blobs.
    noise = enlarged(np.exp(local_mean(np.log(least), trust + TINY, 1.5)), shape)
    floor = _BEST_FIT * energy
    variance = least + f32(0.3) * noise + floor
    weight = np.sqrt(np.minimum(2 * (noise + floor) / variance, 1)) / variance
    weighted = votes.misfit * (weight * trust)
    by_contrast = votes.misfit * (trust / np.sqrt(energy + noise))
    for tensors, least_misfit in ((weighted, 1e-3), (by_contrast, 1e-6)):  # even in an empty cell
        tensors[:3] += f32(least_misfit) * trust + TINY

    around = smooth(energy, 1.0)
    # At the volume's edges and corners a filter averages few voxels, so noise is stronger there.
    contrast = energy / noise * np.square(np.minimum(inside / f32(0.75), 1))
    stands_out = contrast > _STANDS_OUT
    stands_out |= (contrast > _JOINS) & (smooth(stands_out, 0.7) > 0.1)
    distinct = stands_out & (own_energy > f32(0.05) * around)
    # The other votes, each scaled to one size, show fibres that are too faint to be seen singly.
    faint = votes.misfit * (trust * trust * ~stands_out / (own_energy + 3 * _QUIET))
    alike, share = axes_of(smooth(pooled(faint), 1.3)), smooth(pooled(trust), 1.3) + TINY
    faintly = enlarged((alike.middle - alike.least) / np.sqrt(8 * share), shape) > _TEXTURED
    crowded = enlarged(smooth(pooled(distinct * trust), 1.3) / share, shape) > _CROWDED

    # Noise has crests too. So have the gaps between fibres, of the other sign and less sharp.
    curvature = trace(votes.hessian)
    polarity = repeated(smooth(pooled(curvature * own_energy * trust), 2.0), shape)
    is_fibre = (middle > f32(_ROUND) * energy) & (middle > np.where(faintly, 2, _CURVED) * noise)
    is_fibre &= (distinct | faintly) & (curvature * polarity > 0)
    amount = votes.amount * is_fibre * (energy / (energy + f32(_GRAIN)))
    hessian = votes.hessian * np.sqrt(trust / (around + _STANDS_OUT * noise))
    textured, vagueness = faintly | crowded, least / (middle + _QUIET)
    grained = faintly & (energy > _GRAIN)
    return Evidence(
        weighted,
        by_contrast,
        hessian,
        distinct,
        textured,
        grained,
        amount,
        trust,
        response,
        vagueness,
    )
