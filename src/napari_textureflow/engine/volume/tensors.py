"""Fields of symmetric 3 x 3 tensors, as arrays ``(6, Z, Y, X)`` of zz, yy, xx, zy, zx and yx."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...compute.gaussian import TINY
from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats

#: The row and the column of each component.
ROWS, COLS = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)
#: Kernels work on runs of this many points. In a scratch array whose rows have a fixed length, the
#: compiler can see that they do not overlap, and so vectorises.
RUN = 256

f32: TypeAlias = np.float32
u64: TypeAlias = np.uint64
#: cos(2/3 arccos(s)) for s from 0 to 1, to within 1e-7. It solves a cubic without trigonometry.
_TRISECTION = tuple(
    np.polynomial.Chebyshev.interpolate(lambda s: np.cos(2 / 3 * np.arccos(s)), 7, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(f32)
)


class Axes(NamedTuple):
    """The two least eigenvalues of tensors, and the unit eigenvector ``(3, ...)`` of the least."""

    least: Floats
    middle: Floats
    direction: Floats


def axes_of(tensors: Floats) -> Axes:
    """Decompose tensors, in closed form."""
    out = np.empty((5, *tensors.shape[1:]), f32)
    pointwise(_decompose, tensors, out)
    return Axes(out[0], out[1], out[2:])


def pointwise(work: Callable[..., None], *arrays: Floats, **constants: Any) -> None:
    """Run ``work(*arrays, *constants, start, stop)`` on every core, as ``(components, points)``."""
    flat = [array.reshape(len(array), -1) for array in arrays]
    in_bands(
        lambda start, stop: work(*flat, *constants.values(), start, stop),
        flat[0].shape[1],
        values=sum(array.size for array in flat),
    )


def trace(tensors: Floats) -> Floats:
    return np.asarray(tensors[0] + tensors[1] + tensors[2])


def along(tensors: Array, direction: Array) -> Array:
    """``n . T n``, for directions ``(3, ...)``."""
    z, y, x = direction
    zz, yy, xx, zy, zx, yx = tensors
    return np.asarray(z * (zz * z + 2 * (zy * y + zx * x)) + y * (yy * y + 2 * yx * x) + xx * x * x)


@inline
def least_axis(zz: f32, yy: f32, xx: f32, zy: f32, zx: f32, yx: f32) -> tuple[f32, ...]:
    """The two least eigenvalues of one tensor, and the least one's eigenvector."""
    mean = (zz + yy + xx) * f32(1 / 3)
    a, b, c = zz - mean, yy - mean, xx - mean
    size = np.sqrt(
        (a * a + b * b + c * c) * f32(1 / 6) + (zy * zy + zx * zx + yx * yx) * f32(1 / 3)
    )
    scale = f32(1) / (size + TINY)
    a, b, c, d, e, f = a * scale, b * scale, c * scale, zy * scale, zx * scale, yx * scale
    determinant = a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)
    # The scaled eigenvalues solve x^3 - 3 x = determinant.
    s = np.sqrt(min(max(f32(0.5) - f32(0.25) * determinant, f32(0)), f32(1)))
    c0, c1, c2, c3, c4, c5, c6, c7 = _TRISECTION
    low = f32(-2) * (c0 + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * (c5 + s * (c6 + s * c7)))))))
    middle = f32(-0.5) * (low + np.sqrt(max(f32(12) - f32(3) * low * low, f32(0))))
    # Each column of the adjugate of T - low I lies along the eigenvector. Take the longest.
    a, b, c = a - low, b - low, c - low
    p, q, r = b * c - f * f, a * c - e * e, a * b - d * d
    pq, pr, qr = e * f - d * c, d * f - e * b, d * e - a * f
    first, second = (p >= q) & (p >= r), q >= r
    z = p if first else (pq if second else pr)
    y = pq if first else (q if second else qr)
    x = (pr if first else (qr if second else r)) + f32(1e-12)
    length = f32(1) / np.sqrt(z * z + y * y + x * x)
    least = max(mean + size * low, f32(0))
    return least, max(mean + size * middle, least), z * length, y * length, x * length


@kernel
def _decompose(t: Floats, out: Floats, start: int, stop: int) -> None:
    for i in range(u64(start), u64(stop)):
        out[0, i], out[1, i], out[2, i], out[3, i], out[4, i] = least_axis(
            t[0, i], t[1, i], t[2, i], t[3, i], t[4, i], t[5, i]
        )
