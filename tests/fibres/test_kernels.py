"""Each kernel against a slow, plain version of itself."""

import numpy as np
import pytest
from common import angle_error
from fibres.pictures import clutter, lines, stripes
from numpy.testing import assert_allclose
from scipy import ndimage

from napari_textureflow.compute.gaussian import interpolate
from napari_textureflow.compute.pyramid import anchored_grid
from napari_textureflow.core.lattice import Lattice
from napari_textureflow.core.progress import silent
from napari_textureflow.engine.fibres import bank, directions, elements, histograms, tensor, widths

NO_MARKS = elements.NoiseFloor(0.0, 0.0, 0.0)


def band_of(image, wavelength):
    centre = tuple((side - 1) / 2 for side in image.shape)
    octave = int(np.log2(wavelength / 4))
    levels = bank.pyramid_levels(image[None].astype(np.float32), centre, octave + 1)
    cells = anchored_grid(image.shape, centre, 2 * 2**octave)
    return bank.filter_band(levels[octave], cells, wavelength, silent), levels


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
    expected = np.fft.ifft2(np.fft.fft2(image) * gain)[at]
    found = band.responses[0, direction, 12:-12, 12:-12]
    # A level of the pyramid has only about the blur that it states.
    tolerance = 0.01 if pitch == 1 else 0.15
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("wavelength", [4, 8])
def test_the_noise_is_the_mean_energy_of_white_noise_and_is_as_predicted(wavelength):
    band, _ = band_of(clutter(1, 400), wavelength)
    energy = band.energy[:, 8:-8, 8:-8].mean()
    assert band.noise_around[8:-8, 8:-8].mean() == pytest.approx(energy, rel=0.05)
    assert energy == pytest.approx(bank.WHITE_ENERGY * (4 / wavelength) ** 2, rel=0.2)


def test_elements_are_the_peaks_over_direction():
    band, _ = band_of(clutter(2, 90) + stripes(50, 5, 90), 4)
    found, energy = elements.find_elements(band, None, None, NO_MARKS), band.energy
    peaks = (energy > np.roll(energy, 1, 0)) & (energy >= np.roll(energy, -1, 0))
    peaks &= (energy > 2.5 * band.noise) & (band.coverage > 0.3)
    _, row, col = np.nonzero(peaks)
    expected = zip(band.cells.rows[row], band.cells.cols[col], energy[peaks], strict=True)
    assert sorted(zip(found.row, found.col, found.energy, strict=True)) == sorted(expected)


@pytest.mark.parametrize(("angle", "spacing"), [(4, 6.5), (17, 8), (100, 11), (140, 9)])
def test_elements_of_stripes_have_their_angle_wavelength_and_width(angle, spacing):
    band, levels = band_of(stripes(angle, spacing, 160), 8)
    found = elements.find_elements(band, None, None, NO_MARKS)
    inner = (np.maximum(abs(found.row - 80), abs(found.col - 80)) < 45) & (found.energy > 0.1)
    assert angle_error(np.degrees(found.angle[inner]), angle).max() < 0.1
    assert_allclose(np.exp(found.log_wavelength[inner]), spacing, rtol=0.01)
    assert_allclose(widths.measure_widths(found, 8, levels[0])[0][inner], spacing / 2, rtol=0.08)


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
        ndimage.correlate(image.astype(float), np.outer(*pair))[::2, ::2]
        for pair in ((slope, smooth), (smooth, slope))
    )
    squared, energy = (
        ndimage.gaussian_filter(one, 0.8, truncate=2.6)
        for one in ((down + 1j * right) ** 2, down**2 + right**2)
    )
    cos, sin = tensor.structure_tensor(
        image[None], Lattice.of_pixels((41, 41)), anchored_grid((41, 41), (20, 20), 2)
    )
    assert_allclose((cos + 1j * sin)[3:-3, 3:-3], (squared / energy)[3:-3, 3:-3], atol=1e-4)


def test_histograms_share_linearly_and_reading_is_their_transpose():
    random, grid = np.random.default_rng(0), Lattice((5, 6), (4.0, 4.0), (1.0, -2.0))
    row, col, angle, weight = (
        random.uniform([1, -2, -0.5, 0], [17, 18, 3.5, 1], (50, 4)).T.astype(np.float32).copy()
    )
    items = histograms.Oriented(row, col, angle)
    turns = angle_error(np.degrees(angle)[:, None], 15 * np.arange(12))
    tents = [
        (1 - abs(gap)).clip(0)
        for gap in (turns / 15, (row[:, None] - grid.rows) / 4, (col[:, None] - grid.cols) / 4)
    ]
    sums = histograms.histogram(items, weight[None], grid)
    assert_allclose(sums[0], np.einsum("i,ib,ir,ic->brc", weight, *tents), atol=1e-5)
    assert_allclose(
        histograms.read(sums, grid, items)[0],
        np.einsum("brc,ib,ir,ic->i", sums[0], *tents),
        atol=1e-5,
    )


def test_interpolation_is_bilinear():
    planes, coarse = clutter(4, 9)[None].astype(np.float32), Lattice((9, 9), (4.0, 4.0), (0.0, 1.0))
    fine = Lattice((20, 20), (2.0, 2.0), (-3.0, 0.0))
    at = np.moveaxis((fine.positions - coarse.origin) / 4, -1, 0)
    assert_allclose(
        interpolate(planes, coarse, fine)[0],
        ndimage.map_coordinates(planes[0], at, order=1, mode="nearest"),
        atol=1e-5,
    )


def votes_for(angles, weights, grid):
    """Votes ``(votes, rows, cols)``, in degrees, as planes."""
    planes = np.zeros((directions.PLANES, *grid.shape), np.float32)
    row, col = (
        np.broadcast_to(at, angles.shape).astype(np.float32).ravel()
        for at in np.moveaxis(grid.positions, -1, 0)
    )
    items = histograms.Oriented(row, col, np.radians(angles).astype(np.float32).ravel())
    histograms.add_harmonics(
        items, np.broadcast_to(weights, angles.shape).ravel(), grid, planes[:-1]
    )
    planes[-1] = planes[0]
    return planes


@pytest.mark.parametrize(
    ("angles", "weights"), [((10, 14, 31), (1, 2, 1)), ((5, 55, 130), (1, 0.5, 0.05))]
)
def test_peaks_are_those_of_a_dense_search(angles, weights):
    angles, weights = np.reshape(angles, (3, 1, 1)), np.reshape(weights, (3, 1, 1))
    votes = votes_for(angles, weights, Lattice.of_pixels((1, 1)))
    phasors, heights = directions.Windows.over(votes, 100, 10, 10).peaks()
    trials = np.arange(0, 180, 0.02)
    density = (weights * np.cos(np.radians(trials - angles)) ** 16).sum(axis=(0, 1))
    expected = trials[(density > np.roll(density, 1)) & (density > np.roll(density, -1))]
    assert_allclose(np.sort(np.angle(phasors[heights > 0], deg=True) / 2 % 180), expected, atol=0.7)


def test_a_steady_turn_is_followed_to_the_border_whatever_the_window():
    grid = Lattice.of_pixels((40, 50))
    truth = 20 + 0.3 * grid.positions[..., 0] - 0.2 * grid.positions[..., 1]
    windows = directions.Windows.over(votes_for(truth[None], 1.0, grid), 1, 8, 8)
    found = windows.refined(directions.strongest(*windows.peaks()), np.ones(grid.shape, bool))
    assert angle_error(np.angle(found, deg=True) / 2, truth).max() < 0.8
