"""Crossing families keep their identity across the image and from frame to frame."""

import numpy as np
import pytest
from analysis.known import plane, uniform, wobble
from common import with_fields

import napari_textureflow as tf


def shuffled(*maps):
    """A flow whose directions are ranked at random."""
    return tf.Flow.from_angles(*np.random.default_rng(0).permuted(np.stack(maps), axis=0))


def test_families_that_turn_through_each_others_angles():
    turning = np.tile(np.linspace(0, 270, 540), (40, 1))
    second = np.where(wobble(turning.shape, 3, 1) > -0.5, turning + 65, np.nan)
    strips = np.tile(1 + np.arange(540) // 60, (40, 1))
    table = tf.summarize(shuffled(turning, second), strips, by="family")
    for family, truth in enumerate((turning, second), start=1):
        alone = tf.summarize(tf.Flow.from_angles(truth), strips)
        found = table[table.family == family]
        assert found.mean_angle.tolist() == pytest.approx(alone.mean_angle.tolist(), abs=1.5)
        assert found.flow_share.tolist() == pytest.approx(alone.flow_share.tolist(), abs=0.01)


def test_spokes_and_rings():
    z = plane((128, 128))
    spokes = np.where(abs(z) > 15, np.angle(z, deg=True), np.nan)
    table = tf.summarize(shuffled(spokes, spokes + 90), by="family").sort_values("mean_bend")
    assert table.mean_bend.tolist() == pytest.approx(
        [0, np.mean(1 / abs(z[abs(z) > 15]))], abs=1e-3
    )


def test_three_families_and_their_fractions():
    flow = tf.Flow.from_angles(*(angle + wobble((48, 48), 2, 4, angle) for angle in (130, 10, 70)))
    flow = with_fields(flow, strength=np.reshape([0.5, 0.3, 0.2], (3, 1, 1)))
    table = tf.summarize(flow, by="family")
    assert table.mean_angle.tolist() == pytest.approx([130, 10, 70], abs=2)
    assert table.fraction.tolist() == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert len(tf.summarize(flow)) == 1


def test_close_families_that_keep_their_gap_stay_apart():
    flow = shuffled(uniform(32).angle, uniform(57).angle)
    assert sorted(tf.summarize(flow, by="family").mean_angle) == pytest.approx([32, 57], abs=0.1)


def test_a_family_keeps_its_number_when_it_stops_being_the_strongest():
    first, second = (
        np.reshape(pair, (2, 1, 1)) + np.zeros((24, 24)) for pair in ([20, 105], [100, 25])
    )
    flow = with_fields(
        tf.Flow.from_angles(first, second), strength=np.reshape([0.7, 0.3], (2, 1, 1, 1))
    )
    assert tf.summarize(flow, by="family").mean_angle.tolist() == pytest.approx([20, 100, 25, 105])


def test_one_flow_or_none_is_one_family():
    for angle in (40, np.nan):
        flow = tf.Flow.from_angles(uniform(angle).angle, uniform(np.nan).angle)
        assert tf.summarize(flow, by="family").mean_angle.tolist() == pytest.approx(
            [angle], nan_ok=True
        )
