import os
import subprocess
import sys

import numpy as np
import pytest
from common import agreement, angle_error, stripes
from core.scenes import waves

import napari_textureflow as tf

BYTES = np.rint(127 + 60 * waves((96, 104))).astype(np.uint8)
FORMS = {
    "offset": lambda a: a.astype(np.int64) * 4 + 10**12,
    "big-endian": lambda a: a.astype(">u2"),
    "tiny": lambda a: a * 1e-200,
    "huge": lambda a: a.astype(np.float32) * 1e30,
    "half": lambda a: a.astype(np.float16),
    "rgba": lambda a: np.dstack([a, a, a, np.full_like(a, 255)]),
    "one channel": lambda a: a[..., None],
    "column-major": np.asfortranarray,
}


@pytest.fixture(scope="module", params=["fibres", "patch"])
def estimate(request):
    def run(image, **options):
        patch = image[24:72, 24:72] if request.param == "patch" else None
        return tf.estimate_flow(image, patch, **options)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_storage_does_not_change_the_answer(estimate, form):
    expected = estimate(BYTES).angle
    assert np.isfinite(expected).mean() > 0.9
    assert agreement(estimate(FORMS[form](BYTES)).angle, expected, degrees=0.1) > 0.995


def test_nan_mask_and_transparency_are_the_same(estimate):
    mask = np.ones(BYTES.shape, bool)
    mask[:, 80:] = False
    masked = estimate(BYTES, mask=mask)
    outside = masked.positions[..., 1] > 80
    assert masked.background[outside].all()
    assert np.isfinite(masked.angle[~outside]).mean() > 0.9
    for image in (np.where(mask, BYTES, np.nan), np.dstack([BYTES] * 3 + [mask])):
        assert agreement(estimate(image).angle, masked.angle, degrees=0.1) > 0.995


def test_angles_are_physical_on_pixels_that_are_not_square(estimate):
    image = stripes(30, 7, (96, 150), pixel_size=(1.0, 0.5))
    flow = estimate(image, pixel_size=(1.0, 0.5), unit="µm")
    assert np.median(angle_error(flow.dense().angle, 30)) < 1
    assert flow.pitch[0] == pytest.approx(flow.pitch[1])
    np.testing.assert_allclose(flow.positions.mean(axis=(0, 1)), [47.5, 74.5])


def test_a_flows_settings_repeat_it(estimate):
    flow = estimate(BYTES, pixel_size=0.13, lengths_in="physical")
    assert flow.settings.step == pytest.approx(0.13 * flow.step)
    again = estimate(BYTES, pixel_size=0.13, settings=flow.settings)
    np.testing.assert_array_equal(again.angle, flow.angle)


def test_a_patch_without_a_pixel_size_is_taken_to_have_the_images():
    image = stripes(30, 7, (96, 150), pixel_size=(1.0, 0.5))
    flow = tf.estimate_flow(image, tf.Patch(image[:48, :80]), pixel_size=(1.0, 0.5))
    assert np.median(angle_error(flow.rotation, 0)) < 1


def test_frames_share_their_settings_and_a_masked_one_is_empty():
    stack = np.stack([stripes(20, 6), stripes(70, 14), np.full((96, 96), np.nan)])[None]
    flow = tf.estimate_flow(stack)
    assert flow.frame_shape == (1, 3)
    assert flow.settings == tf.choose_settings(list(stack[0]))
    alone = tf.estimate_flow(stack[0, 1], settings=flow.settings)
    np.testing.assert_array_equal(flow.frame(0, 1).angle, alone.angle)
    assert flow.frame(0, 2).background.all()


def test_a_study_with_several_pixel_sizes_gets_physical_lengths():
    settings = tf.choose_settings([stripes(0, 8), stripes(0, 16)], pixel_sizes=[2.0, 1.0])
    assert settings.lengths_in == "physical"


def test_physical_lengths_are_reported_as_they_were_given():
    flow = tf.estimate_flow(stripes(0, 8), pixel_size=0.31, lengths_in="physical", window=3.3)
    assert flow.settings.window == 3.3


def test_a_length_in_the_wrong_unit_is_refused():
    with pytest.raises(ValueError, match="Check its unit"):
        tf.estimate_flow(stripes(0, 8), pixel_size=500, lengths_in="physical", window=3)


def test_the_last_of_four_leading_channels_does_not_mask_a_patch():
    image = np.stack([stripes(30, 8)] * 3 + [np.zeros((96, 96))])
    flow = tf.estimate_flow(image, image[:, :48, :48], channel_axis=0, channel="sum")
    assert np.nanmedian(angle_error(flow.angle, 30)) < 2


def test_many_hot_pixels_are_mended():
    image = 200 + 10 * BYTES.astype(np.uint16)
    hot = np.random.default_rng(0).random(image.shape) < 0.01
    clean = tf.estimate_flow(image)
    flow = tf.estimate_flow(np.where(hot, 65535, image), settings=clean.settings)
    assert agreement(flow.angle, clean.angle, degrees=2) > 0.9


def test_a_single_image_has_no_frames():
    with pytest.raises(IndexError, match="no frame"):
        tf.Flow.from_angles(np.zeros((4, 4))).frame(0)


def test_lengths_that_were_given_in_pixels_stay_in_pixels():
    images, fixed = np.stack([stripes(0, 8), stripes(0, 16)]), tf.Settings(window=4)
    settings = tf.choose_settings(images, pixel_sizes=np.array([2.0, 1.0]), settings=fixed)
    assert (settings.lengths_in, settings.window) == ("pixels", 4)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((1, 100)), {}, "at least 8 x 8"),
        (np.zeros(100), {}, "at least 8 x 8"),
        (BYTES, {"unit": "µm"}, "pixel size in µm"),
        (BYTES * 1j, {}, "real numbers"),
        (BYTES, {"mask": np.zeros(BYTES.shape)}, "mask is empty"),
        (BYTES, {"mask": np.ones((5, 5))}, "made for this image"),
        (BYTES, {"channel": 1}, "no channel 1"),
        (BYTES, {"pixel_size": 0}, "positive"),
        (BYTES, {"pixel_size": (1, 1000)}, "longer than wide"),
        (BYTES, {"lengths_in": "physical", "step": 2}, "no pixel size"),
        (BYTES, {"patch": []}, "patches"),
    ],
)
def test_bad_input_says_what_to_do(image, options, message):
    with pytest.raises(ValueError, match=message):
        tf.estimate_flow(image, **options)


@pytest.mark.parametrize("frames", [(), (4,)])
def test_progress_rises_and_can_cancel(frames):
    image = np.broadcast_to(BYTES, (*frames, *BYTES.shape))
    flow = tf.estimate_flow(image)

    def cancel(fraction):
        if fraction > 0.3:
            raise tf.Cancelled

    for function, argument in ((tf.estimate_flow, image), (tf.relax_flow, flow)):
        seen = []
        function(argument, progress=seen.append)
        assert (np.diff(seen) > -1e-9).all()
        assert seen[-1] == pytest.approx(1)
        with pytest.raises(tf.Cancelled):
            function(argument, progress=cancel)


def test_threads_agree_under_numbas_workqueue():
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, napari_textureflow as tf
image = np.sin(np.hypot(*np.mgrid[20:116, 20:116]))
run = lambda patch: tf.relax_flow(tf.estimate_flow(image, patch)).angle
results = list(ThreadPoolExecutor(4).map(run, [None, image[20:68, 20:68]] * 2))
np.testing.assert_array_equal(results[0], results[2])
np.testing.assert_array_equal(results[1], results[3])
"""
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "3"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
