"""Images that were enlarged, compressed, soiled or cut short, and settings that are absurd."""

import numpy as np
import pytest
from common import angle_error
from fibres.pictures import as_jpeg, clutter, lines, on_lattice, order_parameter, radius, stripes
from PIL import Image
from scipy import ndimage

import napari_textureflow as tf


def streaks(size, seed=0):
    """Fine fibres that run at 30 degrees, with a deviation of 1."""
    level = ndimage.gaussian_filter(clutter(seed, 2 * size), (1.2, 12))
    turned = ndimage.rotate(level, 30, reshape=False)[size // 2 :, size // 2 :][:size, :size]
    return turned / turned.std()


@pytest.mark.parametrize("method", ["NEAREST", "BILINEAR", "BICUBIC", "LANCZOS"])
@pytest.mark.parametrize("factor", [3, 6])
def test_an_enlarged_image_shows_its_fibres_and_not_its_old_pixels(method, factor):
    small = Image.fromarray((streaks(72) + 0.25 * clutter(1, 72)).astype(np.float32))
    large = np.array(small.resize((72 * factor,) * 2, Image.Resampling[method]))
    errors = angle_error(tf.estimate_flow(large).angle, 30)
    assert np.isfinite(errors).mean() > 0.8
    assert (errors[np.isfinite(errors)] < 8).mean() > 0.85


def test_the_blocks_of_a_jpeg_are_no_fibres():
    pixels = 90 + 25 * streaks(320) * (radius(320) < 75) + 16 * clutter(1, 320)
    flow = tf.relax_flow(tf.estimate_flow(as_jpeg(pixels, 30)))
    distance = on_lattice(flow, radius(320))
    assert np.isfinite(flow.angle[distance > 100]).mean() < 0.1
    assert angle_error(flow.angle[distance < 65], 30).mean() < 2


def test_no_stray_flow_lies_beyond_the_margin_of_a_bright_fibre():
    distance = lines(23, 80)
    flow = tf.estimate_flow(np.exp(-(distance**2) / 2) + 0.02 * clutter(0, 256))
    distance = on_lattice(flow, distance)
    assert angle_error(flow.angle[distance < 2], 23).mean() < 1
    assert flow.background[distance > 22].mean() > 0.9


def test_bare_glass_stays_empty_in_a_jpeg_that_was_resized():
    glass = 230 - 25 * abs(streaks(256)) * (radius(256) < 60) + 1.3 * clutter(1, 256)
    resized = Image.fromarray(as_jpeg(glass, 80)).resize((333, 333), Image.Resampling.BICUBIC)
    flow = tf.estimate_flow(np.array(resized))
    assert np.isfinite(flow.angle[on_lattice(flow, radius(333)) > 100]).mean() < 0.02


def test_the_contours_of_a_rounded_slope_are_no_fibres():
    rows, cols = np.indices((192, 192))
    assert np.isnan(tf.estimate_flow(np.rint(rows / 6 + cols / 15)).angle).all()


def test_the_noise_of_an_empty_field_does_not_dilute_one_fibre():
    rows, cols = np.indices((320, 320))
    distance = abs(rows - 0.4 * cols - 90) / np.hypot(1, 0.4)
    flow = tf.estimate_flow(np.exp(-(distance**2) / 4) + 0.02 * clutter(0, 320))
    assert order_parameter(flow) > 0.95
    assert np.isfinite(flow.angle[on_lattice(flow, distance) > 15]).mean() < 0.01


def test_fibres_in_a_long_cell_have_their_own_width():
    rows, cols = np.indices((256, 256)) - 128
    cell = ndimage.gaussian_filter(1.0 * (np.hypot(rows / 32, cols / 115) < 1), 1)
    flow = tf.estimate_flow(cell * (20 + streaks(256)) + 0.3 * clutter(1, 256))
    assert tf.summarize(flow)["mean_width"].item() < 6


def test_an_edge_along_the_rows_is_no_scan_line():
    rows = np.indices((256, 256))[0]
    image = np.where(rows < 128, 2 + clutter(0, 256) / 100, stripes(2, 7, 256) / 200)
    assert (angle_error(tf.estimate_flow(image).angle, 2)[-15:] < 3).mean() > 0.9


def test_a_gap_is_background_even_if_its_noise_is_not_white():
    image = stripes(60, 6) * (radius(128) > 22) + 0.1 * clutter(0, grain=0.8)
    flow = tf.estimate_flow(image, window=10, narrowest_window=2.5)
    assert flow.background[on_lattice(flow, radius(128)) < 10].mean() > 0.8


def test_the_flat_middles_of_stripes_have_their_flow():
    image = np.hstack([stripes(20, 5, 128), np.tanh(20 * stripes(20, 36, 128))])
    image += 0.03 * np.hstack([clutter(0), clutter(1)])
    flow = tf.estimate_flow(image)
    assert (angle_error(flow.angle, 20)[5:-5, flow.lattice.cols > 140] < 3).mean() > 0.97


def test_a_few_very_bright_specks_do_not_take_over():
    image, spots = streaks(384), np.zeros((384, 384))
    spots[60::130, 60::100] = 2 * np.pi * 9 * 150
    flow = tf.estimate_flow(image + ndimage.gaussian_filter(spots, 3))
    assert order_parameter(flow) == pytest.approx(
        order_parameter(tf.estimate_flow(image)), abs=0.03
    )


def test_a_size_that_rests_on_few_points_is_not_given():
    flow = tf.estimate_flow(stripes(30, 8))
    few = np.where(radius(32) < 3, flow.fields["width"], np.nan)
    table = tf.summarize(flow.replace(fields={**flow.fields, "width": few}))
    assert np.isnan(table["mean_width"].item())
    assert table["mean_spacing"].item() == pytest.approx(8, rel=0.01)


def test_wide_stripes_have_a_spacing():
    flow = tf.estimate_flow(stripes(30, 50, 256) + 0.1 * clutter(0, 256))
    assert np.median(flow.spacing[4:-4, 4:-4]) == pytest.approx(50, rel=0.05)


def test_gentle_shading_is_followed_beside_hard_edges():
    image = np.hstack([np.sign(stripes(0, 12))[:, :64], 0.012 * lines(40, 1000, 128)])
    flow = tf.estimate_flow(image, mode="shading")
    assert (angle_error(flow.angle[:, flow.lattice.cols > 90], 40) < 2).mean() > 0.9


@pytest.mark.parametrize(
    ("lengths", "advice"),
    [
        ({"window": 1e6}, "Check its unit"),
        ({"step": 1e12}, "Check its unit"),
        ({"fibre_size": 250, "step": 1}, "Use 4 pixels or more"),
        ({"window": 500, "step": 1}, "Use 4 pixels or more"),
    ],
)
def test_absurd_lengths_are_refused(lengths, advice):
    with pytest.raises(ValueError, match=advice):
        tf.estimate_flow(stripes(0, 5), **lengths)


def test_the_widest_fibres_can_be_asked_for():
    flow = tf.estimate_flow(stripes(30, 480, 2200)[::1, :2000], fibre_size=220)
    assert np.nanmedian(angle_error(flow.angle, 30)) < 1
    assert tf.Settings.model_validate(flow.settings.model_dump()).window <= 500


@pytest.mark.parametrize("radius", [24, 40])
def test_a_tightly_bent_fibre_is_followed_all_round(radius):
    down, right = np.indices((200, 200)) - 99.5
    offset = np.hypot(down, right) - radius
    noise = np.random.default_rng(radius).normal(0, 0.05, offset.shape)
    angle = tf.estimate_flow(np.exp(-(offset**2) / 23) + noise).dense().angle
    errors = angle_error(angle, np.degrees(np.arctan2(right, down)))[abs(offset) < 1]
    assert (errors < 10).mean() > 0.95
