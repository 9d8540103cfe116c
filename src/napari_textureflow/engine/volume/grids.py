"""Moving between grids: the volume's voxels, and those on which it is measured."""

import math

import numpy as np
from scipy import sparse

from ...compute.gaussian import TINY, blur, correlate
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice

#: Of the Lanczos kernel, which leaves white noise white.
LOBES = 3


def resampled(voxels: Floats, target: Lattice) -> Floats:
    """A volume at the points of a lattice. Its border's values go on beyond it."""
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


def pooled(values: Array, side: int = 2) -> Floats:
    """Sums over cubes of `side` points, along the last three axes. The last may be incomplete."""
    for axis in (-3, -2, -1):
        after = (slice(None),) * (-1 - axis)
        total = values[..., ::side, *after].astype(np.float32)
        for offset in range(1, side):
            part = values[..., offset::side, *after]
            total[..., : part.shape[axis], *after] += part
        values = total
    return values


def repeated(values: Array, shape: tuple[int, ...], side: int = 2) -> Array:
    """The value of each cube of `pooled` at each of its points, which have this shape."""
    for axis in (-1, -2, -3):
        values = values.take(np.arange(shape[axis]) // side, axis)
    return values


def enlarged(values: Floats, shape: tuple[int, ...]) -> Floats:
    """As `repeated` for cubes of 2, but interpolated linearly."""
    for axis in (-1, -2, -3):
        own, half = np.divmod(np.arange(shape[axis]), 2)
        near, far = values.take(own, axis), values.take(own + 2 * half - 1, axis, mode="clip")
        far -= near
        far *= np.float32(0.25)
        values = np.add(near, far, out=near)
    return values


def local_mean(values: Floats, weights: Floats, sigma: float) -> Floats:
    """Weighted Gaussian means, on cubes of 2 points. `sigma` is in those cubes."""
    return smooth(pooled(values * weights), sigma) / (smooth(pooled(weights), sigma) + TINY)
