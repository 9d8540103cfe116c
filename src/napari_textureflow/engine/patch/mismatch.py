"""How unlike the patch each place is: a window, whitened by the covariance of the patch's own.

Whitening damps every shift of a regular texture, but no local mark. So a fault stays in the
residual, at its own place and with its own contrast.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from ...compute.jit import inline, kernel
from ...compute.matrices import ROWS, multiply, transposed, vectors
from ...compute.parallel import in_bands
from ...compute.simd import LANES, Vector, anywhere, is_number, load, sqrt, store, where, zeros
from ...core.arrays import Array, Floats
from .fitting import Warp
from .model import Model
from .poses import to_matrices
from .scale_space import ScaleSpace
from .windows import FLAT, area

#: Samples across a window, and the sigma of the blur under each, in their spacing.
_SIDE, _BLUR = 16, 0.6
#: How many of the patch's windows give the covariance.
_WINDOWS = 600
#: The deviation of the errors of pose, and of the slopes of contrast, that it allows.
_POSE_ERROR, _SHADING = 0.03, 0.15
#: White noise is added to it, with this share of the texture's variance.
_NOISE = 0.1
#: How often the unknown samples of a window are filled in from the known.
_FILLS = 12
#: The contrast around a window counts as at least this share of its own, as beside a backdrop.
_LEAST_AROUND = 0.25
_BATCH = 512

_PATTERN = np.array(np.meshgrid(*[np.linspace(-0.5, 0.5, _SIDE)] * 2), np.float32).reshape(2, -1)
_SQUARES = np.sum(_PATTERN**2, axis=0)
#: A disc of 208 samples. `multiply` needs a multiple of its `ROWS`.
_DISC = np.sort(np.argsort(_SQUARES)[: 26 * ROWS])
_PATTERN, _SQUARES = np.ascontiguousarray(_PATTERN[:, _DISC]), _SQUARES[_DISC]
#: The residual counts near the centre, as far as the next node.
_CENTRE = np.exp(-0.5 * _SQUARES / 0.1**2)
_CENTRE /= _CENTRE.sum()
#: An orthonormal basis of the light that may fall on a window: polynomials of the second degree.
_LIGHT = np.linalg.qr(
    np.transpose([_PATTERN[0] ** i * _PATTERN[1] ** j for i in range(3) for j in range(3 - i)])
)[0]


def find_mismatch(whitening: Floats, space: ScaleSpace, width: float, warp: Warp) -> Floats:
    """At each of the warp's nodes: the RMS residual, as a share of the contrast around it."""
    positions, precision = warp.grid.positions.reshape(-1, 2), whitening @ whitening
    matrices = width * to_matrices(warp.poses)

    def band(start: int, stop: int) -> Floats:
        windows = _windows(space, positions[start:stop], matrices[start:stop])
        order = np.argsort(np.isnan(windows.sum(axis=1)))  # those to be filled in share their lanes
        return _residuals(windows[order], whitening, precision)[:, order.argsort()]

    bands = in_bands(band, len(positions), most=_BATCH, values=len(positions) * len(whitening))
    residual, contrast = np.hstack(bands).reshape(2, *warp.grid.shape)
    # A bold mark raises its own window's contrast, and would hide behind that.
    reach = round(width / warp.grid.step[0] / 2)
    every_second = np.arange(4 * reach + 1) % 2 == 0
    around = ndimage.median_filter(contrast, footprint=np.outer(every_second, every_second))
    mismatch: Floats = residual / np.maximum(around, _LEAST_AROUND * contrast).clip(FLAT)
    return mismatch


def _windows(space: ScaleSpace, positions: Array, matrices: Array) -> Floats:
    blur = _BLUR * np.sqrt(area(matrices)) / _SIDE
    return space.sample(positions, matrices, _PATTERN, blur)[0]


@lru_cache(maxsize=8)
def whitening_of(model: Model) -> Floats:
    """The matrix that takes the light from a window, and damps what is usual in the patch."""
    random, windows = np.random.default_rng(0), []
    for example in model.examples:
        spots = example.spots(model.width / 2, _WINDOWS)
        errors = to_matrices(random.normal(0, _POSE_ERROR, spots.poses.shape))
        matrices = model.width * to_matrices(spots.poses) @ errors
        windows.append(_windows(example.space, spots.positions, matrices))
    samples = np.concatenate(windows)
    known = np.isfinite(samples)
    samples = np.nan_to_num(
        samples - np.nansum(samples, 1)[:, None] / known.sum(1)[:, None].clip(1)
    )
    samples *= 1 + random.normal(0, 2 * _SHADING, (len(samples), 2)) @ _PATTERN
    if 180 % model.period == 0:
        samples = np.concatenate([samples, samples[:, ::-1]])
    unlit = np.eye(len(_LIGHT)) - _LIGHT @ _LIGHT.T
    variances, components = np.linalg.eigh(unlit @ (samples.T @ samples) @ unlit)
    gains = (1 + variances / (_NOISE * variances.mean() + 1e-12)) ** -0.5
    return np.asarray(unlit @ (components * gains) @ components.T, np.float32)


@kernel
def _residuals(windows: Floats, whitening: Floats, precision: Floats) -> Floats:
    """``(2, windows)``: the RMS of each near its centre, once whitened, and its contrast."""
    found, size = np.empty((2, len(windows)), np.float32), windows.shape[1]
    samples, product = vectors(size), vectors(size)
    for at in range(0, len(windows), LANES):
        seen, count, total, squares = transposed(windows, at), zeros(), zeros(), zeros()
        for k in range(size):
            count, total = (
                count + _if_known(seen, k, 1.0),
                total + _if_known(seen, k, load(seen, k)),
            )
        for k in range(size):
            store(samples, k, _if_known(seen, k, load(seen, k) - total / count))
            squares += load(samples, k) ** 2
        store(found, (1, at), sqrt(squares / max(count, 1.0)))
        for _ in range(_FILLS if anywhere(count < size) else 0):
            multiply(precision, samples, product)
            for k in range(size):
                change = load(product, k)
                store(samples, k, load(samples, k) - (change - _if_known(seen, k, change)))
        multiply(whitening, samples, product)
        weight = squares = zeros()
        for k in range(size):
            weight += _if_known(seen, k, _CENTRE[k])
            squares += _if_known(seen, k, _CENTRE[k] * load(product, k) ** 2)
        store(found, (0, at), where(weight > 0.25, sqrt(squares / weight), np.nan))
    return found


@inline
def _if_known(windows: Floats, k: int, value: Vector) -> Vector:
    return where(is_number(load(windows, k)), value, 0.0)
