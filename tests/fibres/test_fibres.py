"""What users are promised of `estimate_flow` without a patch."""

import numpy as np
import pytest
from common import agreement, angle_error
from fibres.pictures import clutter, lines, on_lattice, order_parameter, radius, scattered, stripes
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core.fields import FIELDS
from napari_textureflow.measure import planes


@pytest.fixture(scope="module")
def wavy():
    return samples.fibres(256, seed=1)


def mean_error(flow, truth):
    truth = on_lattice(flow, truth)
    errors = angle_error(flow.angle, truth)[np.isfinite(truth)]
    assert np.isfinite(errors).mean() > 0.85
    return np.nanmean(errors)


@pytest.mark.parametrize("spacing", [4, 9, 24])
@pytest.mark.parametrize("angle", [0, 11, 45, 67.5, 90, 152])
def test_stripes_have_their_angle_spacing_and_perfect_order(angle, spacing):
    flow = tf.estimate_flow(stripes(angle, spacing))
    assert angle_error(flow.angle, angle).max() < 0.1
    assert np.median(flow.spacing) == pytest.approx(spacing, rel=0.04)
    assert order_parameter(flow) == pytest.approx(1, abs=0.005)
    assert np.isnan(flow.fields["angle"][1:]).all()


def test_rings_bend_and_do_not_splay():
    flow = tf.estimate_flow(np.sin(radius(192) * 0.8))
    distance = on_lattice(flow, radius(192))
    ring = (distance > 25) & (distance < 80)
    np.testing.assert_allclose(abs(flow.kappa_t[ring]) * distance[ring], 1, atol=0.1)
    assert (abs(flow.kappa_n[ring]) * distance[ring]).max() < 0.1


@pytest.mark.parametrize("angles", [(30, 150), (0, 90), (20, 65), (5, 65, 125)])
def test_crossing_stripes_are_kept_apart(angles):
    image = sum(stripes(angle, 5 + 0.3 * k) for k, angle in enumerate(angles))
    flow = tf.estimate_flow(image)
    found = flow.fields["angle"][: len(angles)]
    errors = np.fmin.reduce(angle_error(found[:, None], np.reshape(angles, (-1, 1, 1))))
    assert (errors < 2).mean() > 0.97
    assert np.nanmax(errors) < 4
    assert np.isnan(flow.fields["angle"][len(angles) :]).all()
    np.testing.assert_allclose(
        np.nanmedian(flow.fields["strength"], axis=(1, 2)), 1 / len(angles), atol=0.1
    )


def test_a_boundary_is_sharp_and_is_no_crossing():
    left = np.arange(128) < 64
    flow = tf.estimate_flow(np.where(left, stripes(30, 5), stripes(100, 5)))
    away = abs(flow.lattice.cols - 63.5) > 6
    truth = np.where(flow.lattice.cols < 63.5, 30, 100)
    assert angle_error(flow.angle, truth)[:, away].max() < 2
    assert np.isnan(flow.fields["angle"][1:, :, away]).all()


def test_curly_fibres_get_a_narrower_window_and_are_followed(wavy):
    curly = samples.fibres(256, seed=1, wavelength=50)
    flow = tf.estimate_flow(curly.image)
    assert flow.settings.window < 0.7 * tf.estimate_flow(wavy.image).settings.window
    assert mean_error(flow, curly.angles[0]) < 7


def test_thick_fibres_beside_thin_ones_each_have_their_direction_and_width():
    thin, thick = (samples.fibres(320, seed=2, width=width, density=0.3) for width in (3, 12))
    flow = tf.estimate_flow(np.hstack([thin.image, thick.image]))
    assert mean_error(flow, np.hstack([thin.angles[0], thick.angles[0]])) < 3
    halves = np.broadcast_to(1 + np.arange(640) // 320, (320, 640))
    np.testing.assert_allclose(tf.summarize(flow, halves)["mean_width"], [3, 12], rtol=0.4)


def test_fine_bands_across_coarse_fibres_each_have_their_spacing():
    flow = tf.estimate_flow(stripes(20, 7, 320) + stripes(110, 40, 320) + 0.1 * clutter(0, 320))
    for direction, angle, spacing in zip(flow.directions, (20, 110), (7, 40), strict=False):
        assert (angle_error(direction.angle, angle) < 2).mean() > 0.9
        assert np.nanmedian(direction.spacing) == pytest.approx(spacing, rel=0.03)
        assert np.nanmedian(direction.width) == pytest.approx(spacing / 2, rel=0.1)


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize(("width", "gap"), [(4, 40), (10, 90), (24, 200)])
def test_flat_fibres_have_their_diameter(width, gap, polarity):
    bars = (width / 2 + 0.5 - lines(25, gap, 400)).clip(0, 1)
    flow = tf.estimate_flow(polarity * bars + 0.03 * clutter(0, 400))
    assert tf.summarize(flow)["mean_width"].item() == pytest.approx(width, rel=0.15)


def test_fibres_that_differ_in_hue_alone_are_followed():
    colour = (
        128
        + 40 * stripes(35, 9)[..., None] * [1, -1, 0]
        + np.dstack([clutter(k) for k in range(3)])
    )
    assert angle_error(tf.estimate_flow(colour).angle, 35).max() < 1


def test_a_dim_but_clean_region_is_followed_and_counts_alike():
    bright, dim = (scattered(np.full(250, angle), seed, 320) for seed, angle in ((0, 20), (1, 110)))
    flow = tf.estimate_flow(np.hstack([bright, dim / 30]) + 1e-3 * np.hstack([clutter(0, 320)] * 2))
    assert (angle_error(flow.angle[:, flow.lattice.cols > 400], 110) < 3).mean() > 0.9
    assert order_parameter(flow) < 0.25


def test_a_plain_edge_is_no_fibre():
    rows, cols = np.indices((256, 256))
    flow = tf.estimate_flow(10.0 * (rows > 0.6 * cols + 40) + clutter(0, 256))
    assert np.isfinite(flow.angle).mean() < 0.02


def test_a_fixed_window_is_the_same_everywhere():
    rows, cols = np.mgrid[:128, :192]
    crimped = np.sin(rows + 2 * np.sin(cols / 6))
    fine, wide = (tf.estimate_flow(crimped, window=window) for window in (2, 20))
    assert (wide.settings.window, wide.settings.narrowest_window) == (20, 20)
    assert np.nanmean(angle_error(fine.angle, 0)) > 9
    assert np.nanmean(angle_error(wide.angle[:, 8:-8], 0)) < 1


def test_a_fixed_fibre_size_picks_one_of_two_textures():
    image = stripes(20, 4, 256) + stripes(110, 32, 256)
    assert angle_error(tf.estimate_flow(image, fibre_size=2).angle, 20).max() < 1
    assert angle_error(tf.estimate_flow(image, fibre_size=16).angle, 110).max() < 1


@pytest.mark.parametrize("mode", ["fibres", "shading"])
def test_the_reported_settings_repeat_the_measurement(wavy, mode):
    first = tf.estimate_flow(wavy.image, mode=mode)
    again = tf.estimate_flow(wavy.image, settings=first.settings)
    assert again.settings == first.settings
    for name, values in first.fields.items():
        assert values.dtype == FIELDS[name].dtype
        np.testing.assert_array_equal(again.fields[name], values)


def test_blank_places_and_clutter_get_no_flow_and_count_for_nothing():
    parts = stripes(60, 6) + 0.05 * clutter(0), 0.05 * clutter(1), clutter(2, grain=1.2)
    flow = tf.estimate_flow(np.hstack(parts))
    fibres, blank, mess = (abs(flow.lattice.cols - centre) < 44 for centre in (64, 192, 320))
    assert angle_error(flow.angle[:, fibres], 60).max() < 1
    assert np.isnan(flow.angle[:, blank | mess]).mean() > 0.98
    assert flow.signal[:, blank | mess].mean() < 0.03 * flow.signal[:, fibres].mean()


@pytest.mark.parametrize("grain", [0, 1, 3, 6])
def test_noise_alone_gets_no_flow(grain):
    assert np.isfinite(tf.estimate_flow(clutter(3, 320, grain)).angle).mean() < 0.04


def test_a_dark_hole_is_empty():
    flow = tf.estimate_flow(stripes(30, 6) * (radius(128) > 22) + 0.03 * clutter(4))
    assert flow.background[on_lattice(flow, radius(128)) < 8].all()


@pytest.mark.parametrize("noise", [0, 0.5, 1.5])
def test_order_is_that_of_the_fibres_whatever_the_noise(noise):
    image = stripes(10, 7, 256) + stripes(70, 7, 256) + noise * clutter(5, 256)
    assert order_parameter(tf.estimate_flow(image)) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("brightness", [5, 300])
def test_bright_blobs_bend_nothing(wavy, brightness):
    spots = np.zeros((256, 256))
    spots[40::85, 50::75] = 2 * np.pi * 9 * brightness * wavy.image.std()
    flow = tf.estimate_flow(wavy.image + ndimage.gaussian_filter(spots, 3))
    plain = tf.estimate_flow(wavy.image)
    assert mean_error(flow, wavy.angles[0]) < mean_error(plain, wavy.angles[0]) + 1.1
    assert np.isfinite(flow.angle).mean() > 0.9 * np.isfinite(plain.angle).mean()


def test_vignetting_bends_nothing():
    light = np.exp(-((radius(128) / 60) ** 2))
    errors = angle_error(tf.estimate_flow((5 + stripes(25, 6)) * light).angle, 25)
    assert (errors < 0.5).mean() > 0.95
    assert np.nanmax(errors) < 1


def test_the_edge_of_a_mask_bends_nothing():
    inside = radius(128) < 40
    flow = tf.estimate_flow(np.where(inside, stripes(25, 8), 50), mask=inside)
    within = on_lattice(flow, inside)
    assert angle_error(flow.angle[within], 25).max() < 0.1
    assert flow.background[~within].all()


def test_turning_and_mirroring_commute(wavy):
    image = wavy.image[:201, :230]
    angle = tf.estimate_flow(image).angle
    turned = np.rot90(tf.estimate_flow(np.rot90(image)).angle, -1) - 90
    mirrored = -tf.estimate_flow(image[:, ::-1]).angle[:, ::-1]
    for other in turned, mirrored:
        assert agreement(other, angle, degrees=0.5) > 0.995


@pytest.mark.parametrize("make", [samples.fibres, samples.crossing_fibres])
def test_tiles_agree_with_the_whole(make, monkeypatch):
    image = make(600, seed=3).image
    whole = tf.estimate_flow(image)
    monkeypatch.setattr(planes, "TILE_SIDE", 220)
    tiled = tf.estimate_flow(image)
    assert agreement(whole.fields["angle"], tiled.fields["angle"], degrees=0.5) > 0.995
    assert np.isclose(whole.spacing, tiled.spacing, rtol=0.05, equal_nan=True).mean() > 0.98


@pytest.mark.parametrize("mode", ["fibres", "shading"])
@pytest.mark.parametrize("image", [np.ones((40, 40)), stripes(30, 5, 8), stripes(30, 5)[:8]])
def test_flat_and_tiny_images_give_no_nonsense(image, mode):
    flow = tf.estimate_flow(image, mode=mode)
    assert not (angle_error(flow.angle, 30) > 5).any()
    assert np.isfinite(flow.signal).all()


def test_shading_follows_equal_brightness_up_to_an_occluding_edge():
    sample = samples.shaded_object(320)
    flow = tf.relax_flow(tf.estimate_flow(sample.image, mode="shading")).dense()
    surface = np.isfinite(sample.angles[0])
    errors = angle_error(flow.angle, sample.angles[0])[surface]
    assert np.isfinite(errors).mean() > 0.95
    assert np.nanmedian(errors) < 1
    assert (errors < 10).mean() > 0.92
    assert np.isnan(flow.angle[~ndimage.binary_dilation(surface, iterations=10)]).mean() > 0.99


@pytest.mark.parametrize("texture", [clutter(6, 192, 1.5), stripes(30, 8, 192)])
def test_shading_rejects_a_textured_surface(texture):
    dome = -((radius(192) / 96) ** 2)
    assert np.isfinite(tf.estimate_flow(dome, mode="shading").angle).mean() > 0.95
    textured = tf.estimate_flow(dome + 0.15 * texture, mode="shading")
    assert np.isfinite(tf.relax_flow(textured).angle).mean() < 0.02
    assert not textured.background.any()
