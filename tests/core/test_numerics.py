"""The numerical building blocks, each against a slow and obvious version."""

import numpy as np
import pytest
from common import compiled
from numpy.testing import assert_allclose
from scipy import ndimage

from napari_textureflow.compute.curvature import curvatures
from napari_textureflow.compute.gaussian import blur, local_mean, resample
from napari_textureflow.compute.pyramid import Pyramid, anchored_grid, octaves
from napari_textureflow.compute.regression import PlaneSums, biweight, fit_plane
from napari_textureflow.compute.turns import shortest_turn
from napari_textureflow.core.lattice import Lattice


def test_the_shortest_turn_is_the_least_of_all_turns():
    turn = compiled(shortest_turn)
    for to, start in np.random.default_rng(0).uniform(-400, 400, (50, 2)):
        expected = min(to - start + 180 * np.arange(-6, 7), key=abs)
        assert turn(to, start, 180.0) == pytest.approx(expected)


def test_the_plane_is_that_of_ridge_regression():
    random = np.random.default_rng(1)
    (y, x, v), w = random.normal(0.5, 1, (3, 30)), random.random(30)
    sums = PlaneSums(*(np.sum(w * t) for t in (1, y, x, y * y, y * x, x * x, v, v * y, v * x)))
    design = np.stack([np.ones(30), y, x])
    inverse = np.linalg.inv(design * w @ design.T + np.diag([0, 0.05, 0.05]) * w.sum())
    assert_allclose(compiled(fit_plane)(sums, 0.05), [*inverse @ design @ (w * v), inverse[0, 0]])


def test_the_biweight_falls_to_nothing_at_the_tolerance():
    weight = compiled(biweight)
    assert [weight(r, 2.0) for r in (0.0, -1.0, 2.0, 5.0, np.nan)] == [1, 0.75**2, 0, 0, 0]


@pytest.mark.parametrize("apart", [90, 20])
def test_curvatures_follow_each_flow_through_swaps_of_rank(apart):
    rows, cols = np.mgrid[:9, :11] * np.array([3.0, 4.0])[:, None, None]
    flows = np.array([170 + 0.5 * cols, 170 - apart - 0.25 * rows]) % 180
    slopes = np.pi / 180 * np.array([0.5, 0.25j])[:, None, None]
    expected = slopes * np.exp(-1j * np.radians(flows))
    swapped = np.random.default_rng(5).random(rows.shape) < 0.5
    flows, expected = (np.where(swapped, both[::-1], both) for both in (flows, expected))
    bend, splay = curvatures(flows, (3, 4), 180, 30)
    assert_allclose(bend + 1j * splay, expected, atol=1e-6)


def test_a_jump_is_no_curve_and_a_lone_row_has_no_splay():
    angle = np.array([[[0, 0, 60, 60, np.nan]]])
    assert np.isnan(curvatures(angle, (1, 1), 180, 30)).all()
    assert_allclose(curvatures(angle, (1, 1), 180, 30, isolated=0), [0 * angle] * 2)


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (300, 250)])
@pytest.mark.parametrize("sigma", [0.7, 5.0, 60.0])
def test_blur_is_a_gaussian_with_zeros_beyond_the_edge(shape, sigma):
    planes = np.random.default_rng(0).random((2, *shape), np.float32)
    expected = ndimage.gaussian_filter(planes, sigma, mode="constant", truncate=2.6, axes=(1, 2))
    assert_allclose(blur(planes, sigma), expected, atol=1e-5)


def test_resampling_keeps_positions_and_has_the_stated_width():
    source, target = Lattice.of_pixels((60, 70)), Lattice((4, 5), (3.0, 3.0), (24.3, 27.5))
    rows, cols = np.moveaxis(source.positions, -1, 0)
    planes = np.array([rows, cols, (rows - 30) ** 2], np.float32)
    down, across, squares = resample(planes, source, target, 4.0)
    assert_allclose(np.stack([down, across], -1), target.positions, atol=0.01)
    assert_allclose(squares - (down - 30) ** 2, 16, rtol=0.02)


def gaussian_means(values, grid, sigma, moved):
    """Of the values that are not NaN, by the definition of the taps within a grid or to another."""

    def taps(offsets):
        if moved:
            return np.maximum(np.exp(-0.5 * (offsets / (1.1 * sigma)) ** 2) - np.exp(-3.38), 0)
        return np.exp(-0.5 * (offsets / sigma) ** 2) * (abs(offsets) <= round(2.6 * sigma))

    (y, x), known = np.indices(values.shape), ~np.isnan(values)
    means = [
        np.average(values[known], weights=(taps(y - row) * taps(x - col))[known])
        for row, col in grid.positions.reshape(-1, 2)
    ]
    return np.reshape(means, grid.shape)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("moved", [False, True])
def test_local_means_leave_out_masks_and_what_is_beyond_the_border(gaps, moved):
    values, draws = np.random.default_rng(1).random((2, 9, 41))
    values[draws < gaps] = np.nan
    source = Lattice.of_pixels(values.shape)
    target = anchored_grid(values.shape, (4, 20), 3.7) if moved else source
    expected = gaussian_means(values, target, 2.13, moved)
    assert_allclose(local_mean(values, source, target, 2.13), expected, atol=1e-5)


@pytest.mark.parametrize("mask_border", [False, True])
def test_a_pyramid_has_the_stated_blur_and_keeps_its_mask(mask_border):
    squares = (np.indices((129, 129), np.float32)[0] - 64) ** 2
    squares[:, 100:] = np.nan
    pyramid = Pyramid(squares, (64, 64), octaves(0.9), 0.9, mask_border=mask_border)
    pixels, grid, sigma = pyramid.level(2)
    assert (grid.step, grid.origin, sigma) == ((4, 4), (0, 0), 3.6)
    assert pixels[16, 12] == pytest.approx(sigma**2, rel=0.05)
    assert np.isnan(pixels[:, 25:]).all()
    assert np.isnan(pixels[0, 12]) == mask_border
