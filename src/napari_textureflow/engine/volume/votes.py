"""What the second derivatives of a volume say about each cell of 2 x 2 x 2 voxels.

Brightness does not change along a fibre, so its direction n has H n = 0, with H the Hessian. The
vote H H is a tensor whose quadratic form, ``|H n|^2``, is the misfit of any direction. Unlike the
gradient, the Hessian is blind to uneven light, and is strongest on a fibre's centre line.
"""

from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY, correlate, derivatives
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...core.arrays import Floats
from .tensors import RUN, f32, u64

#: The sigma of the filters, in voxels.
SIGMA = 1.0
#: Voxels this near to a centre line, or to a sheet's middle, count towards its length or area.
_NEAR = 1.3
#: The order along z, y and x of each derivative: the Hessian, the gradient, the brightness.
_ORDERS = np.array(
    [
        *[(2, 0, 0), (0, 2, 0), (0, 0, 2), (1, 1, 0), (1, 0, 1), (0, 1, 1)],
        *[(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)],
    ]
)
_OUTPUTS = 14


class Votes(NamedTuple):
    """Means over each cell."""

    #: ``(6, ...)``. Its least eigenvector is a fibre's direction, or a sheet's normal.
    misfit: Floats
    hessian: Floats
    #: The blurred volume, which is the next level of a pyramid.
    brightness: Floats
    #: The length of centre lines, or the area of sheets, per voxel. That of noise is included.
    amount: Floats


def cast_votes(voxels: Floats, sheets: bool) -> Votes:
    """The votes of a volume without NaN. Its border's values go on beyond it."""
    taps = derivatives(SIGMA)
    reach = taps.shape[1] // 2
    padded = np.pad(voxels, [(reach, reach + size % 2) for size in voxels.shape], mode="edge")
    out = np.empty((_OUTPUTS, *(-(-size // 2) for size in voxels.shape)), f32)
    in_bands(lambda start, stop: _vote(padded, taps, sheets, start, stop, out), out.shape[1])
    if sheets:  # the misfit of a normal is the part of H that lies across it
        np.subtract(out[:3].sum(axis=0), out[:3], out=out[:3])
        out[3:6] *= -1
    return Votes(out[:6], out[6:12], out[12], out[13])


@kernel
def _vote(padded: Floats, taps: Floats, sheets: bool, start: int, stop: int, out: Floats) -> None:
    _, height, width = padded.shape
    source, extra = padded.reshape(-1), taps.shape[1] - 1
    planes = np.empty((2, 3, height * width), f32)  # filtered along z
    lines = np.empty((3, 3, RUN + extra), f32)  # then along y
    slopes = np.empty(len(_ORDERS) * RUN, f32)  # then along x
    sums = np.empty(_OUTPUTS * RUN, f32)
    for z in range(start, stop):
        for half in range(2):
            for k in range(3):
                at = (2 * z + half) * height * width
                correlate(source, at, height * width, taps[k], planes[half, k])
        for y in range(out.shape[2]):
            for left in range(0, width - extra, RUN):
                count = min(RUN, width - extra - left)
                sums[:] = 0
                for quarter in range(4):
                    at = (2 * y + quarter % 2) * width + left
                    for k in range(3):
                        for j in range(3 - k):
                            line = lines[k, j, : count + extra]
                            correlate(planes[quarter // 2, k], at, width, taps[j], line)
                    for n in range(len(_ORDERS)):
                        line, slope = lines[_ORDERS[n, 0], _ORDERS[n, 1]], slopes[n * RUN :][:count]
                        correlate(line, np.int64(0), np.int64(1), taps[_ORDERS[n, 2]], slope)
                    _add_votes(slopes, count, sheets, sums)
                for n in range(_OUTPUTS):
                    row, pairs = out[n, z, y, left // 2 :], sums[n * RUN :]
                    for x in range(u64(count // 2)):
                        row[x] = (pairs[x + x] + pairs[x + x + u64(1)]) * f32(1 / 8)


@inline
def _add_votes(slopes: Floats, count: int, sheets: bool, sums: Floats) -> None:
    d, s = slopes.reshape(-1, RUN), sums.reshape(-1, RUN)
    for i in range(u64(count)):
        zz, yy, xx, zy, zx, yx = d[0, i], d[1, i], d[2, i], d[3, i], d[4, i], d[5, i]
        gz, gy, gx = d[6, i], d[7, i], d[8, i]
        a, b, c = (
            zz * zz + zy * zy + zx * zx,
            zy * zy + yy * yy + yx * yx,
            zx * zx + yx * yx + xx * xx,
        )
        s[0, i] += a
        s[1, i] += b
        s[2, i] += c
        s[3, i] += zy * (zz + yy) + zx * yx
        s[4, i] += zx * (zz + xx) + zy * yx
        s[5, i] += yx * (yy + xx) + zy * zx
        s[6, i] += zz
        s[7, i] += yy
        s[8, i] += xx
        s[9, i] += zy
        s[10, i] += zx
        s[11, i] += yx
        s[12, i] += d[9, i]
        # A bump of the distance to the crest, with an integral of 1, adds up to the length or the
        # area, whatever the width and the contrast. That distance is the slope over a curvature.
        # For a fibre it is the one along the isophote, which is exact for any round profile.
        total, energy = zz + yy + xx, a + b + c
        product = f32(0.5) * (total * total - energy)  # of the two curvatures across a fibre
        slope = gz * gz + gy * gy + gx * gx
        uphill = gz * (zz * gz + f32(2) * (zy * gy + zx * gx)) + gx * xx * gx
        uphill += gy * (yy * gy + f32(2) * yx * gx)
        curvature = total if sheets else total - uphill / (slope + TINY)
        is_crest = product > (f32(-0.25) if sheets else f32(0.15)) * energy
        bump = max(f32(1) - slope / (f32(_NEAR**2) * curvature * curvature + TINY), f32(0))
        height = f32(15 / (16 * _NEAR)) if sheets else f32(3 / (np.pi * _NEAR**2))
        s[13, i] += height * bump * bump if is_crest else f32(0)
