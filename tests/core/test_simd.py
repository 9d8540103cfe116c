"""Vectors, their functions and their transforms, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from napari_textureflow.compute import fourier, simd_math
from napari_textureflow.compute.decimation import wide_blur
from napari_textureflow.compute.jit import kernel
from napari_textureflow.compute.simd import LANES, aligned, load, store


@kernel
def functions(x, y, out):
    for at in range(0, len(x), LANES):
        cos, sin = simd_math.cos_sin(load(x, at))
        log, exp = simd_math.log(abs(load(x, at)) ** 7), simd_math.exp(load(x, at))
        for k, value in enumerate((cos, sin, log, exp, simd_math.atan2(load(y, at), load(x, at)))):
            store(out, (k, at), value)


@kernel
def sample(planes, rows, cols, out):
    for at in range(0, len(rows), LANES):
        store(out, at, simd_math.bilinear(planes, len(planes) - 1, load(rows, at), load(cols, at)))


def test_functions_are_right_up_to_the_end_of_an_array_and_write_nothing_beyond():
    x, y = np.random.default_rng(0).uniform(-9, 9, (2, 1001)).astype(np.float32)
    out = np.zeros((6, len(x)), np.float32)
    functions(x, y, out[:5])
    expected = np.cos(x), np.sin(x), 7 * np.log(abs(x)), np.exp(x), np.arctan2(y, x)
    assert_allclose(out[:5], expected, rtol=3e-6, atol=2e-5)
    assert not out[5].any()


@pytest.mark.parametrize("shape", [(7, 9), (1, 5), (5, 1), (1, 1), (2, 2)])
def test_bilinear_values_go_on_beyond_the_border(shape):
    random = np.random.default_rng(0)
    planes, at = random.random((2, *shape), "f"), random.uniform(-3, 12, (2, 200)).astype("f")
    at[:, 0], found = np.nan, np.empty(200, np.float32)
    sample(planes, *at, found)
    expected = ndimage.map_coordinates(planes[1], at[:, 1:], order=1, mode="nearest")
    assert_allclose(found[1:], expected, atol=1e-6)


def test_aligned_arrays_start_on_a_cache_line():
    assert_array_equal([aligned(size, 3).ctypes.data % 64 for size in range(1, 9)], 0)


@pytest.mark.parametrize("size", [2, 8, 64, 128])
def test_a_transform_is_numpys_inverse(size):
    given = np.random.default_rng(size).normal(size=(2, size, LANES))
    values = np.zeros((2, 3 * size, LANES), np.float32)
    values[:, 1 + 3 * fourier.bit_reversed(size)] = given
    fourier.transform(values, 1, 3, size)
    expected = np.fft.ifft(given[0] + 1j * given[1], axis=0, norm="forward")
    assert_allclose(values[0, 1::3] + 1j * values[1, 1::3], expected, atol=3e-5)


def test_the_transform_of_a_square_is_numpys_inverse():
    planes = np.random.default_rng(0).random((2, 140, 150), np.float32)
    work = aligned(2, 2048, LANES)
    fourier.transform_square(planes, 1, 5, 9, work)
    real, imag = work.reshape(2, -1)[:, fourier.place_in_square(*np.indices((128, 128)))]
    expected = np.fft.ifft2(planes[1, 5:133, 9:137], norm="forward")
    assert_allclose(real + 1j * imag, expected, atol=2e-3)


@pytest.mark.parametrize("sigma", [3, 4.5, 7, 20])
def test_a_wide_blur_is_a_gaussian_up_to_the_border_and_commutes_with_mirroring(sigma):
    plane = np.zeros((61, 90), np.float32)
    plane[:20, 50:] = plane[40:43, :30] = 1
    found = wide_blur(plane[None], sigma)[0]
    assert_allclose(found, ndimage.gaussian_filter(plane, sigma, mode="constant"), atol=0.015)
    assert_allclose(
        wide_blur(plane[None, ::-1, ::-1].copy(), sigma)[0, ::-1, ::-1], found, atol=1e-6
    )
