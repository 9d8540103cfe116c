"""Each kernel against a slow, plain version of itself."""

import numpy as np
import pytest
from common import angle_error
from fibres import naive
from fibres.pictures import clutter, lines, stripes
from numpy.testing import assert_allclose
from scipy import ndimage

from napari_textureflow.compute.gaussian import interpolate
from napari_textureflow.compute.pyramid import anchored_grid
from napari_textureflow.core.lattice import Lattice
from napari_textureflow.engine.fibres import (
    bank,
    directions,
    drawings,
    elements,
    histograms,
    significance,
    sizes,
    tensor,
    widths,
)

NO_MARKS = elements.NoiseFloor(0.0, 0.0, 0.0)


def band_of(image, wavelength):
    centre = tuple((side - 1) / 2 for side in image.shape)
    octave = int(np.log2(wavelength / 4))
    levels = bank.pyramid_levels(image[None].astype(np.float32), centre, octave + 1)
    cells = anchored_grid(image.shape, centre, 2 * 2**octave)
    return bank.filter_band(levels[octave], cells, wavelength), levels


@pytest.mark.parametrize("wavelength", [4, 8, 11])
@pytest.mark.parametrize("direction", [0, 3, 13])
def test_a_filter_is_one_product_of_spectra(wavelength, direction):
    image = clutter(0, 321, 1.2)
    down, right = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(321)] * 2, indexing="ij")
    u = np.hypot(down, right) * wavelength / (2 * np.pi)
    turn = np.angle((down + 1j * right) * np.exp(-1j * direction * np.pi / 16))
    gain = 2 * u**3 * np.exp(1.5 * (1 - u**2) - 0.5 * (turn * 16 / np.pi) ** 2)
    pitch = 2 ** int(np.log2(wavelength / 4))
    gain *= np.sin(np.pi / 2 * np.clip((np.pi - pitch * np.hypot(down, right)) / 0.8, 0, 1)) ** 2
    band, _ = band_of(image, wavelength)
    at = np.ix_(*(axis[12:-12].astype(int) for axis in (band.cells.rows, band.cells.cols)))
    expected = abs(np.fft.ifft2(np.fft.fft2(image) * gain)[at])
    found = np.sqrt(band.energy[12:-12, 12:-12, direction])
    # A level of the pyramid has only about the blur that it states.
    tolerance = 0.01 if pitch == 1 else 0.15
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("wavelength", [4, 8])
def test_the_noise_is_the_mean_energy_of_white_noise_and_is_as_predicted(wavelength):
    band, _ = band_of(clutter(1, 400), wavelength)
    energy = band.energy[8:-8, 8:-8].mean()
    around = np.exp(band.around[1] / band.around[0] + np.euler_gamma)
    assert around[8:-8, 8:-8].mean() == pytest.approx(energy, rel=0.05)
    assert energy == pytest.approx(bank.WHITE_ENERGY * (4 / wavelength) ** 2, rel=0.2)


def test_elements_are_the_peaks_over_direction():
    band, _ = band_of(clutter(2, 90) + stripes(50, 5, 90), 4)
    found = elements.find_elements(band, None, None, NO_MARKS)
    energy = band.energy.transpose(2, 0, 1)
    peaks = (energy > np.roll(energy, 1, 0)) & (energy >= np.roll(energy, -1, 0))
    peaks &= (energy > 2.5 * band.noise) & (band.coverage > 0.3)
    _, row, col = np.nonzero(peaks)
    expected = zip(row, col, energy[peaks], strict=True)
    assert sorted(zip(found.row, found.col, found.energy, strict=True)) == sorted(expected)


@pytest.mark.parametrize(("angle", "spacing"), [(4, 6.5), (17, 8), (100, 11), (140, 9)])
def test_elements_of_stripes_have_their_angle_wavelength_and_width(angle, spacing):
    band, levels = band_of(stripes(angle, spacing, 160), 8)
    found = elements.find_elements(band, None, None, NO_MARKS)
    inner = (np.maximum(abs(found.row - 20), abs(found.col - 20)) < 12) & (found.energy > 0.1)
    assert angle_error(np.degrees(found.angle[inner]), angle).max() < 0.1
    assert_allclose(np.exp(found.log_wavelength[inner]), spacing, rtol=0.01)
    assert_allclose(
        widths.measure_widths(found, band.cells, 8, levels[0])[0][inner], spacing / 2, rtol=0.08
    )


def test_a_step_is_an_edge_and_a_ridge_is_a_line():
    distance = lines(30, 1000, 128) - 420
    ridge, step = np.exp(-(distance**2) / 4), np.tanh(distance)
    lengths = []
    for image in ridge, step:
        found = elements.find_elements(
            band_of(image + 0.02 * clutter(0), 8)[0], None, None, NO_MARKS
        )
        lengths.append(found.length.sum())
    assert lengths[0] > 100
    assert lengths[1] < 0.1 * lengths[0]


def test_the_tensor_is_that_of_two_separable_filters():
    image = clutter(3, 41, 1.0).astype(np.float32)
    smooth, slope = np.array([1, 16, 36, 16, 1]), np.array([-25, -160, 0, 160, 25])
    down, right = (
        ndimage.correlate(image.astype(float), np.outer(*pair))
        for pair in ((slope, smooth), (smooth, slope))
    )
    squared, energy = (
        ndimage.gaussian_filter(one, 1.6)[::2, ::2]
        for one in ((down + 1j * right) ** 2, down**2 + right**2)
    )
    total, cos, sin = tensor.structure_tensor(
        image[None], Lattice.of_pixels((41, 41)), anchored_grid((41, 41), (20, 20), 2)
    )
    found = (cos + 1j * sin) / total
    # The window's tails are cut off.
    assert_allclose(found[4:-4, 4:-4], (squared / energy)[4:-4, 4:-4], atol=0.06)


CELLS, GRID = Lattice((17, 70), (1.0, 1.0), (1.0, -2.0)), Lattice((5, 19), (4.0, 4.0), (1.0, -2.0))


@pytest.fixture(scope="module")
def scattered():
    """Items on `CELLS`, two groups of two weights, and their shares in the points of `GRID`."""
    random = np.random.default_rng(0)
    row, col = np.sort(random.integers(17, size=300)), random.integers(70, size=300)
    items = histograms.Oriented(*np.array([row, col, random.uniform(-0.5, 3.5, 300)], np.float32))
    gaps = CELLS.rows[row, None] - GRID.rows, CELLS.cols[col, None] - GRID.cols
    return items, random.random((2, 2, 300), np.float32), [(1 - abs(g) / 4).clip(0) for g in gaps]


def test_histograms_share_linearly_and_reading_is_their_transpose(scattered):
    items, weights, tents = scattered
    turns = angle_error(np.degrees(items.angle)[:, None], 15 * np.arange(12))
    sums = histograms.histogram(items, CELLS, weights[:, :1].copy(), histograms.profile(), GRID)
    shares = (1 - turns / 30).clip(0) / 2
    assert_allclose(sums, np.einsum("gi,ib,ir,ic->gbrc", weights[:, 0], shares, *tents), atol=1e-5)
    assert_allclose(
        histograms.read(sums, GRID, items, CELLS),
        np.einsum("gbrc,ib,ir,ic->gi", sums, (1 - turns / 15).clip(0), *tents),
        atol=1e-5,
    )


def test_harmonics_are_sums_of_waves_and_a_second_weight_is_summed_plainly(scattered):
    items, weights, tents = scattered
    by = histograms.profile(harmonics=2, second=True)
    sums = histograms.histogram(items, CELLS, weights, by, GRID)
    waves = np.exp(2j * np.outer(items.angle, [1, 2]))
    expected = np.einsum("gi,ik,ir,ic->gkrc", weights[:, 0], waves, *tents)
    assert_allclose(sums[:, 1:5:2] + 1j * sums[:, 2:5:2], expected, atol=2e-3)
    assert_allclose(sums[:, [0, 5]], np.einsum("gki,ir,ic->gkrc", weights, *tents), atol=1e-5)


def test_interpolation_is_bilinear():
    planes, coarse = clutter(4, 9)[None].astype(np.float32), Lattice((9, 9), (4.0, 4.0), (0.0, 1.0))
    fine = Lattice((20, 20), (2.0, 2.0), (-3.0, 0.0))
    at = np.moveaxis((fine.positions - coarse.origin) / 4, -1, 0)
    assert_allclose(
        interpolate(planes, coarse, fine)[0],
        ndimage.map_coordinates(planes[0], at, order=1, mode="nearest"),
        atol=1e-5,
    )


def votes_for(angles, weights):
    """Votes ``(votes, rows, cols)``, in degrees, as planes."""
    weights, phases = np.broadcast_to(weights, angles.shape), np.radians(2 * angles)
    waves = [wave(k * phases) for k in range(1, 7) for wave in (np.cos, np.sin)]
    return np.array([(weights * wave).sum(axis=0) for wave in (1, *waves, 1)], np.float32)


@pytest.mark.parametrize(
    ("angles", "weights"), [((10, 14, 31), (1, 2, 1)), ((5, 55, 130), (1, 0.5, 0.05))]
)
def test_peaks_are_those_of_a_dense_search(angles, weights):
    angles, weights = np.reshape(angles, (3, 1, 1)), np.reshape(weights, (3, 1, 1))
    votes = votes_for(angles, weights)
    phases, heights = directions.Windows.over(votes, 100, 10, 10).peaks()
    trials = np.arange(0, 180, 0.02)
    density = (weights * np.cos(np.radians(trials - angles)) ** 16).sum(axis=(0, 1))
    expected = trials[(density > np.roll(density, 1)) & (density > np.roll(density, -1))]
    assert_allclose(np.sort(np.degrees(phases[heights > 0]) / 2 % 180), expected, atol=0.7)


def test_a_steady_turn_is_followed_to_the_border_whatever_the_window():
    grid = Lattice.of_pixels((40, 50))
    truth = 20 + 0.3 * grid.positions[..., 0] - 0.2 * grid.positions[..., 1]
    windows = directions.Windows.over(votes_for(truth[None], 1.0), 1, 8, 8)
    found = windows.refined(windows.peaks()[0][0])
    assert angle_error(np.degrees(found) / 2, truth).max() < 0.8


def uniform(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def test_the_noise_comes_from_the_fourier_series_of_the_log_energy():
    energy, coverage, logs = uniform(5, 37, 16) ** 4, uniform(1, 5, 37), uniform(6, 5, 37)
    bank._log_series(energy, coverage, 0, 0, uniform(16, 16), logs)
    assert_allclose(logs, naive.log_series(energy, coverage[0]), atol=1e-5)


@pytest.mark.parametrize("inherits", [False, True])
def test_a_window_leaves_the_evidence_that_it_does_not_explain(inherits):
    sums, area, left = uniform(12, 3, 21) / 10, uniform(1, 3, 21) + 1, uniform(25, 3, 21) / 4
    left[-1] += 0.75
    inherited = (2.8 * left[:12] / left[-1], left[12:24] / left[-1]) if inherits else (0, 1)
    expected = naive.explained(sums / area, *inherited)
    significance._explain(sums, area, inherits, 2.8, left, 0, 3)
    assert_allclose([sums, left[:12], left[12:24]], expected, atol=1e-5)


def test_flat_steps_are_counted_among_those_that_are_known():
    plane = np.rint(3 * uniform(9, 37))
    plane[plane == 3] = np.nan
    for shares, axis in zip(drawings._flat_shares(plane), (1, 0), strict=True):
        assert_allclose(shares, naive.flat_shares(plane, axis))


def test_each_element_weighs_in_the_sizes_by_its_sharpness_and_its_evidence():
    found, columns, out = elements.Elements(*uniform(11, 37)), 2 * uniform(4, 37), uniform(6, 37)
    sizes._weigh(found, *columns, 4.0, out, 0, 37)
    assert_allclose(out, naive.size_weights(found, *columns, 4.0), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("size", [0.5, 3.0])
def test_a_narrower_window_moves_the_phases_by_a_wiener_gain(size):
    (narrow, wide, height), means = 7 * uniform(3, 4, 21), uniform(14, 4, 21)
    turns, (spot, region) = uniform(2, 4, 21), uniform(2, 2, 4, 21)
    directions._compare(narrow, wide, height, means, size, turns, 0, 4)
    expected = naive.compared(narrow, wide, height, means[-1] / means[0], size)
    assert_allclose(turns, expected, rtol=1e-4, atol=1e-6)
    expected = naive.moved(wide, narrow, spot, region)
    directions._move(wide, narrow, spot, region, 0, 4)
    assert_allclose(wide, expected, atol=1e-5)
