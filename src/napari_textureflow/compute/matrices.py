"""Small matrices inside kernels. With `simd` vectors as entries, 16 problems are solved at once."""

import numpy as np

from ..core.arrays import Floats
from .jit import Index, inline
from .simd import LANES, Vector, load, load_whole, store, transpose, zeros

#: `multiply` sums this many rows at a time, which keeps the processor busy.
ROWS = 8


@inline
def vectors(count: Index) -> Floats:
    """Room for so many vectors, none of which straddles cache lines."""
    room = np.empty((count + 1) * LANES, np.float32)
    first = -np.int64(room.ctypes.data // room.itemsize) % LANES
    return room[first : first + count * LANES].reshape(count, LANES)


@inline
def zero_matrix(size: Index) -> Floats:
    """A square matrix of vectors."""
    matrix = vectors(size * size)
    for k in range(len(matrix)):
        store(matrix, k, zeros())
    return matrix.reshape(size, size, LANES)


@inline
def multiply(left: Floats, right: Floats, product: Floats) -> None:
    """``product[:] = left @ right``, in half of BLAS's time at these sizes.

    The product's shape must be a multiple of ``(ROWS, LANES)``.
    """
    for col in range(0, right.shape[1], LANES):
        for row in range(0, len(left), ROWS):
            a = b = c = d = e = f = g = h = zeros()
            for k in range(len(right)):
                x = load_whole(right, (k, col))
                a, b = a + x * left[row, k], b + x * left[row + 1, k]
                c, d = c + x * left[row + 2, k], d + x * left[row + 3, k]
                e, f = e + x * left[row + 4, k], f + x * left[row + 5, k]
                g, h = g + x * left[row + 6, k], h + x * left[row + 7, k]
            for below, total in enumerate((a, b, c, d, e, f, g, h)):
                store(product, (row + below, col), total)


@inline
def transposed(rows: Floats, first: Index) -> Floats:
    """``rows[first : first + LANES].T``. Lanes beyond the last row repeat it."""
    columns = vectors(-(-rows.shape[1] // LANES) * LANES)
    for k in range(0, len(columns), LANES):
        for lane in range(LANES):
            store(columns, k + lane, load(rows, (min(first + lane, len(rows) - 1), k)))
        transpose(columns, k)
    return columns[: rows.shape[1]]


@inline
def dot(first: Floats, second: Floats) -> Vector:
    """The sum of the products of two lists of vectors."""
    total = zeros()
    for k in range(len(first)):
        total += load(first, k) * load(second, k)
    return total


@inline
def add_products(gram: Floats, values: tuple[Vector, ...]) -> None:
    """Add one observation of some variables to the lower half of their Gram matrix."""
    for row in range(len(values)):
        for col in range(row + 1):
            store(gram, (row, col), load(gram, (row, col)) + values[row] * values[col])


@inline
def entry(gram: Floats, row: Index, col: Index) -> Vector:
    """Of a symmetric matrix whose lower half is kept."""
    return load(gram, (max(row, col), min(row, col)))


@inline
def sweep(gram: Floats, pivot: Index, ridge: Vector) -> None:
    """Regress the other variables of a Gram matrix on one (Goodnight, 1979).

    Among those not yet swept, the products become those of the residuals. Among the swept, they
    become minus the inverse, and between the two, the coefficients.
    """
    inverse = 1.0 / (max(load(gram, (pivot, pivot)), 0.0) + ridge)
    for row in range(len(gram)):
        for col in range(row + 1):
            if row != pivot and col != pivot:
                shared = entry(gram, row, pivot) * entry(gram, col, pivot) * inverse
                store(gram, (row, col), load(gram, (row, col)) - shared)
    for other in range(len(gram)):
        store(gram, (max(other, pivot), min(other, pivot)), entry(gram, other, pivot) * inverse)
    store(gram, (pivot, pivot), -inverse)
