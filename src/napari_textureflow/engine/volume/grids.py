"""Moving between grids: the volume's voxels, and those on which it is measured."""

import math

import numpy as np
from scipy import sparse

from ...compute.gaussian import TINY, blur, correlate
from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice

#: Of the Lanczos kernel, which leaves white noise white.
LOBES = 3


def resampled(voxels: Floats, target: Lattice) -> Floats:
    """A volume at the points of a lattice."""
    for axis, size in enumerate(voxels.shape):
        points, width = target.along(axis), max(target.step[axis], 1.0)
        if target.step[axis] == 1 and points[0] == round(points[0]):
            if (points[0], len(points)) != (0, size):
                voxels = voxels.take(points.astype(np.intp), axis, mode="clip")
            continue
        reach = math.ceil(LOBES * width)
        taps = np.floor(points)[:, None] + np.arange(1 - reach, reach + 1)
        offsets = (taps - points[:, None]) / width
        weights = np.sinc(offsets) * np.sinc(offsets / LOBES) * (abs(offsets) < LOBES)
        weights /= weights.sum(axis=1, keepdims=True)
        # Mirrored: repeating the border's voxels would leave their noise unaveraged.
        taps = np.minimum(np.maximum(taps, -1 - taps), 2 * size - 1 - taps)
        entries = np.arange(len(points)).repeat(2 * reach), taps.clip(0, size - 1).ravel()
        matrix = sparse.csr_array((weights.ravel(), entries), (len(points), size), np.float32)
        lines = np.moveaxis(voxels, axis, 0)
        lines = (matrix @ lines.reshape(size, -1)).reshape(-1, *lines.shape[1:])
        voxels = np.moveaxis(lines, 0, axis)
    return np.ascontiguousarray(voxels)


def smooth(values: Array, sigma: float) -> Floats:
    """Gaussian-weighted sums along the last three axes, with zero beyond the border."""
    depth, height, width = values.shape[-3:]
    taps = blur(np.eye(1, 63, 31, np.float32)[None], sigma)[0, 0]
    taps = np.trim_zeros(taps) / taps.sum()
    reach = len(taps) // 2
    out = np.empty(values.shape, np.float32)
    padded = np.zeros((depth + 2 * reach, height, width), np.float32)
    for one, result in zip(
        *(a.reshape(-1, depth, height, width) for a in (values, out)), strict=True
    ):
        blur(np.ascontiguousarray(one, np.float32), sigma, out=padded[reach:-reach])
        correlate(padded.ravel(), 0, height * width, taps, result.ravel())
    return out


def pooled(values: Array) -> Floats:
    """Sums over cubes of 2 points, along the last three axes. The last may be incomplete."""
    for axis in (-3, -2, -1):
        lines = np.moveaxis(values, axis, 0)
        total = lines[::2].astype(np.float32)
        total[: len(lines) // 2] += lines[1::2]
        values = np.moveaxis(total, 0, axis)
    return np.ascontiguousarray(values)


def repeated(values: Array, shape: tuple[int, ...], side: int = 2) -> Array:
    """The value of each cube of `side` points at each of them, which have this shape."""
    for axis in (-1, -2, -3):
        values = values.take(np.arange(shape[axis]) // side, axis)
    return values


def enlarged(values: Floats, shape: tuple[int, ...]) -> Floats:
    """As `repeated` for cubes of 2, but interpolated linearly."""
    out = np.empty((*values.shape[:-3], *shape), np.float32)
    coarse, fine = (
        np.ascontiguousarray(values).reshape(-1, *values.shape[-3:]),
        out.reshape(-1, *shape),
    )
    in_bands(lambda start, stop: _enlarge(coarse, start, stop, fine), shape[0], values=out.size)
    return out


@kernel
def _enlarge(coarse: Floats, start: int, stop: int, out: Floats) -> None:
    _, depth, height, width = coarse.shape
    line, near, far = np.empty(width + 2, np.float32), np.float32(0.75), np.float32(0.25)
    for c in range(len(coarse)):
        for z in range(start, stop):
            k, m = z // 2, min(max(z // 2 + 2 * (z % 2) - 1, 0), depth - 1)
            for y in range(out.shape[2]):
                j, n = y // 2, min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)
                for i in range(width):
                    line[i + 1] = near * (near * coarse[c, k, j, i] + far * coarse[c, k, n, i])
                    line[i + 1] += far * (near * coarse[c, m, j, i] + far * coarse[c, m, n, i])
                line[0], line[width + 1] = line[1], line[width]
                for i in range(width):
                    out[c, z, y, 2 * i] = near * line[i + 1] + far * line[i]
                for i in range(out.shape[3] // 2):
                    out[c, z, y, 2 * i + 1] = near * line[i + 1] + far * line[i + 2]


def local_mean(values: Floats, weights: Floats, sigma: float) -> Floats:
    """Weighted Gaussian means, on cubes of 2 points. `sigma` is in those cubes."""
    return smooth(pooled(values * weights), sigma) / (smooth(pooled(weights), sigma) + TINY)
