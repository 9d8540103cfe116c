"""Short Fourier transforms inside kernels, 16 at once: one in each lane of a `simd` vector.

A complex vector is a pair of real ones, and an array of them is ``(2, count, LANES)``. Every
transform has the sign of an inverse one, ``exp(+i ...)``, and is not scaled.
"""

from typing import TypeAlias

import numpy as np

from ..core.arrays import Array, Floats
from .jit import Index, inline, kernel
from .simd import LANES, Vector, load, store, transpose, zeros

Complex: TypeAlias = tuple[Vector, Vector]

#: The length of the longest transform.
LONGEST = 128
_TURNS = 2 * np.pi * np.arange(LONGEST) / LONGEST
_COS, _SIN = np.cos(_TURNS).astype(np.float32), np.sin(_TURNS).astype(np.float32)


def bit_reversed(size: int) -> Array:
    """Where `transform` wants each of its inputs."""
    return np.arange(size).reshape((2,) * (size.bit_length() - 1)).T.ravel()


_REVERSED = bit_reversed(LONGEST)


@inline
def load_complex(values: Floats, at: Index) -> Complex:
    """The complex vector with this number."""
    return load(values, (0, at)), load(values, (1, at))


@inline
def store_complex(values: Floats, at: Index, real: Vector, imag: Vector) -> None:
    """Replace the complex vector with this number."""
    store(values, (0, at), real)
    store(values, (1, at), imag)


@inline
def _turned(values: Floats, at: Index, turn: Index) -> Complex:
    (real, imag), cos, sin = load_complex(values, at), _COS[turn], _SIN[turn]
    return real * cos - imag * sin, real * sin + imag * cos


@kernel
def transform(values: Floats, first: Index, stride: Index, size: Index) -> None:
    """Transform, in place, `size` vectors that lie `stride` apart, in `bit_reversed` order.

    `size` is a power of two. This is Cooley and Tukey's method, two of its stages at a time.
    """
    stop, done = first + size * stride, 1
    at: Index
    if size & 0xAA:  # an odd number of stages
        for at in range(first, stop, 2 * stride):
            (ar, ai), (br, bi) = load_complex(values, at), load_complex(values, at + stride)
            store_complex(values, at, ar + br, ai + bi)
            store_complex(values, at + stride, ar - br, ai - bi)
        done = 2
    while done < size:
        gap, step = done * stride, LONGEST // (4 * done)
        for k in range(done):
            at = first + k * stride
            while at < stop:
                ar, ai = load_complex(values, at)
                br, bi = _turned(values, at + gap, 2 * k * step)
                cr, ci = _turned(values, at + 2 * gap, k * step)
                dr, di = _turned(values, at + 3 * gap, 3 * k * step)
                ar, ai, br, bi = ar + br, ai + bi, ar - br, ai - bi
                cr, ci, dr, di = cr + dr, ci + di, cr - dr, ci - di
                store_complex(values, at, ar + cr, ai + ci)
                store_complex(values, at + gap, br - di, bi + dr)
                store_complex(values, at + 2 * gap, ar - cr, ai - ci)
                store_complex(values, at + 3 * gap, br + di, bi - dr)
                at += 4 * gap
        done *= 4


@kernel
def transform_square(planes: Floats, plane: int, top: int, left: int, work: Floats) -> None:
    """Transform the real square, `LONGEST` a side, that has this corner in a plane.

    `work` is ``(2, 2 * LONGEST**2 // LANES, LANES)``. Frequency (row, col) ends up in
    ``work.reshape(2, -1)`` at `place_in_square`.
    """
    half, one, size = work.shape[1] // 2, np.int64(1), np.int64(LONGEST)
    for col in range(0, LONGEST, LANES):
        strip = half + col // LANES * LONGEST
        for row in range(LONGEST):
            values = load(planes, (plane, top + row, left + col))
            store_complex(work, strip + _REVERSED[row], values, zeros())
        transform(work, strip, one, size)
        for row in range(0, 2 * LONGEST, LANES):
            transpose(work, (row // LONGEST, strip + row % LONGEST))
    for row in range(0, LONGEST, LANES):
        strip = row // LANES * LONGEST
        for col in range(LONGEST):
            real, imag = load_complex(work, half + col // LANES * LONGEST + row + col % LANES)
            store_complex(work, strip + _REVERSED[col], real, imag)
        transform(work, strip, one, size)


def place_in_square(row: Array, col: Array) -> Array:
    """Where `transform_square` leaves these frequencies."""
    return np.asarray((row // LANES * LONGEST + col) * LANES + row % LANES)
