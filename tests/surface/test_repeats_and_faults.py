import numpy as np
import pytest
from scipy import ndimage

import napari_textureflow as tf

from .weaves import bent, sheared, weave


@pytest.mark.parametrize(
    ("pitch", "over", "turn", "shear", "own_patch"),
    [((9, 12), 1, 33, 15, True), ((6, 7), 1, 70, 25, False), ((10, 11), 2, 20, 0, True)],
)
def test_threads_are_counted_and_their_shear_measured(pitch, over, turn, shear, own_patch):
    cloth = weave(sheared(turn, shear), 144, pitch, over)
    patch = cloth[24:120, 24:120] if own_patch else weave(sheared(0, 0), 96, pitch, over)
    flow = tf.relax_flow(tf.estimate_flow(cloth, patch, pixel_size=0.01, unit="cm"))
    row = tf.summarize(flow).iloc[0]
    spacings = 0.01 * np.array(pitch) * np.cos(np.radians(shear))
    assert sorted([row.mean_spacing, row.mean_cross_spacing]) == pytest.approx(spacings, rel=0.02)
    assert [row.line_count, row.cross_line_count] == pytest.approx(
        [1 / row.mean_spacing, 1 / row.mean_cross_spacing]
    )
    assert row.mean_shear == pytest.approx(shear, abs=1)


def test_courses_in_strong_perspective_are_counted():
    rows, cols = np.indices((160, 160)) - 79.5
    courses = rows / (1 + cols / 250 + rows / 300) / 24
    wall = np.exp(-(np.sin(np.pi * courses) ** 2) / 0.05)
    wall += np.random.default_rng(0).normal(0, 0.1, wall.shape)
    assert tf.estimate_flow(wall, wall).dense().spacing[80, 80] == pytest.approx(24, rel=0.06)


@pytest.mark.parametrize("width", [0, 1.5, 2.5])
def test_lines_that_do_not_repeat_have_no_spacing(width):
    profile = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 1)), width)
    streaks = np.tile(profile, 128)
    flow = tf.estimate_flow(streaks, streaks[16:112, 16:112])
    assert np.isfinite(flow.angle).any()
    assert np.isnan([flow.spacing, flow.cross_spacing, flow.shear]).all()


def test_a_mark_is_a_fault_and_a_bend_is_not():
    sound = weave(bent)
    patch = tf.Patch(sound[100:180, 20:100])
    assert tf.find_faults(tf.estimate_flow(sound, patch), threshold=5).empty
    marked = sound.copy()
    marked[50:58, 130:138] *= 0.4
    flow = tf.estimate_flow(np.stack([sound, marked]), patch, pixel_size=0.5, unit="mm")
    (fault,) = tf.find_faults(tf.relax_flow(flow)).itertuples()
    assert fault.severity > 20
    assert (fault.frame, fault.unit) == (1, "mm")
    assert (fault.y, fault.x) == pytest.approx((27, 67), abs=3)


def test_faults_need_a_patch():
    with pytest.raises(ValueError, match="with a patch"):
        tf.find_faults(tf.Flow.from_angles([[0]]))
