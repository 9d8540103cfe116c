"""Small matrices inside kernels, against NumPy."""

import numpy as np
from common import compiled
from numpy.testing import assert_allclose, assert_array_equal

from napari_textureflow.compute import matrices
from napari_textureflow.compute.jit import kernel
from napari_textureflow.compute.simd import LANES, load, zeros


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@kernel
def regress(observed):
    gram = matrices.zero_matrix(3)
    for index in range(len(observed)):
        one = observed[index]
        matrices.add_products(gram, (load(one, 0), load(one, 1), load(one, 2)))
    for pivot in range(2):
        matrices.sweep(gram, pivot, zeros())
    return gram


def test_a_product_is_numpys():
    left, right, product = noise(24, 37), noise(37, 32), noise(24, 32)
    compiled(matrices.multiply)(left, right, product)
    assert_allclose(product, left @ right, atol=1e-5)


def test_rows_become_lanes_and_the_last_fills_those_that_are_left():
    rows = noise(21, 41)
    columns = compiled(matrices.transposed)(rows, 16)
    assert_array_equal(columns, rows[np.arange(16, 32).clip(max=20)].T)
    assert columns.ctypes.data % 64 == 0


def test_sweeping_is_least_squares_in_each_lane():
    observed = noise(30, 3, LANES)
    for lane, gram in enumerate(np.moveaxis(regress(observed), -1, 0)):
        design, values = observed[:, :2, lane], observed[:, 2, lane]
        coefficients, left, *_ = np.linalg.lstsq(design, values)
        assert_allclose(gram[2], [*coefficients, *left], atol=1e-4)
        assert_allclose(-gram[:2, :2], np.tril(np.linalg.inv(design.T @ design)), atol=1e-6)
