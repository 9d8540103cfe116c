"""Each kernel against a naive version."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from napari_textureflow.engine.volume import averaging, crossings, grids, tensors, votes

ENTRY = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
SHAPE = (5, 6, 11)


def matrices(six):
    return np.moveaxis(six[ENTRY], (0, 1), (-2, -1)).astype(float)


@pytest.fixture(scope="module")
def field():
    roots = np.random.default_rng(0).normal(size=(*SHAPE, 3, 4))
    full = roots @ roots.swapaxes(-1, -2)
    return np.array(
        [full[..., i, j] for i, j in zip((0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2), strict=True)],
        np.float32,
    )


@pytest.mark.parametrize("gain", [1e-8, 1, 1e8])
def test_eigenvectors(field, gain):
    values, vectors = np.linalg.eigh(matrices(field))
    found = tensors.axes_of(field * np.float32(gain))
    np.testing.assert_allclose(found.least / gain, values[..., 0], atol=1e-3)
    np.testing.assert_allclose(found.middle / gain, values[..., 1], atol=1e-2)
    cosine = (np.moveaxis(found.direction, 0, -1) * vectors[..., 0]).sum(axis=-1)
    np.testing.assert_allclose(abs(cosine), 1, atol=1e-4)


def test_votes_are_the_squared_hessian():
    volume = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(8, 10, 270)), 1)
    orders = np.eye(3, dtype=int)
    hessian = np.array(
        [
            [ndimage.gaussian_filter(volume, 1, a + b, mode="nearest") for a in orders]
            for b in orders
        ]
    )
    squared = np.einsum("ij...,jk...->...ik", hessian, hessian)
    expected = squared.reshape(4, 2, 5, 2, 135, 2, 3, 3).mean(axis=(1, 3, 5))
    found = matrices(votes.cast_votes(volume.astype(np.float32), sheets=False).misfit)
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())


@pytest.mark.parametrize("stride", [1, 2])
def test_averaging(field, stride):
    full = matrices(field)
    values, vectors = np.linalg.eigh(full)
    expected = np.zeros_like(full)
    for here in np.ndindex(SHAPE):
        total = 0
        for offset in itertools.product((-stride, 0, stride), repeat=3):
            there = tuple(np.add(here, offset))
            if all(0 <= index < size for index, size in zip(there, SHAPE, strict=True)):
                n = vectors[there][:, 0]
                weight = max(1 - (n @ full[here] @ n / values[here][0] - 1) / 3, 0) ** 2
                expected[here] += weight * full[there]
                total += weight
        expected[here] /= total
    found = averaging.average(field, tensors.axes_of(field), stride, 3)
    np.testing.assert_allclose(matrices(found), expected, atol=0.02)


def test_residuals(field):
    n = np.random.default_rng(1).normal(size=(3, *SHAPE)).astype(np.float32)
    n /= np.linalg.norm(n, axis=0)
    across = np.eye(3) - np.einsum("i...,j...->...ij", n, n)
    expected = matrices(field) - across @ matrices(field) @ across
    np.testing.assert_allclose(matrices(averaging.residuals(field, n)), expected, atol=1e-4)


def test_products(field):
    found = np.zeros((6, 6, 2, 2, 3), np.float32)
    crossings._add_products(field, found)
    block = field[:, :4, 4:, 8:].reshape(6, -1)
    np.testing.assert_allclose(found[:, :, 0, 1, 2], block @ block.T, rtol=1e-4, atol=1e-3)


def test_enlarging(field):
    shape = (9, 12, 21)
    expected = ndimage.map_coordinates(
        field[0], np.indices(shape) / 2 - 0.25, order=1, mode="nearest"
    )
    np.testing.assert_allclose(grids.enlarged(field, shape)[0], expected, rtol=1e-5)
