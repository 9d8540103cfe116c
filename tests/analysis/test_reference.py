import numpy as np
import pytest
from analysis.known import box, plane, uniform, wobble
from skimage.measure import regionprops

import napari_textureflow as tf
from napari_textureflow import samples


def ellipse(angle, aspect=3, shape=(96, 96)):
    turned = plane(shape) * np.exp(-1j * np.radians(angle))
    return np.hypot(turned.real, aspect * turned.imag) < 40


@pytest.mark.parametrize("axis", [0, 35, 100, 170])
def test_fibres_are_measured_from_their_cell_s_long_axis(axis):
    cell, flow = ellipse(axis), uniform(axis - 22.5, (24, 24), step=4)
    row, (known,) = tf.summarize(flow, cell).iloc[0], regionprops(cell.astype(int))
    assert (row["reference_angle"] - np.degrees(known.orientation)) % 180 == pytest.approx(90)
    assert row["aspect_ratio"] == pytest.approx(3, abs=0.05)
    assert row["relative_angle"] == pytest.approx(22.5, abs=0.3)
    assert row["alignment"] == pytest.approx(0.707, abs=0.01)
    rose = tf.angle_distribution(flow, cell, reference="axis")
    assert rose["angle"][rose["share"].argmax()] == 157.5


def test_the_long_axis_is_physical_and_a_round_cell_or_the_image_has_none():
    flow, square = uniform(30, (32, 48)), [tf.Shape(box(4, 4, 20, 20))]
    for labels in (square, None):
        assert tf.summarize(flow, labels)[["relative_angle", "alignment"]].isna().all(axis=None)
        assert tf.angle_distribution(flow, labels, reference="axis")["share"].isna().all()
    row = tf.summarize(flow.replace(pixel_size=(2, 1)), square).iloc[0]
    assert row[["aspect_ratio", "relative_angle"]].tolist() == pytest.approx([2, 60])


@pytest.mark.parametrize("counted", [False, True])
def test_a_reference_turns_the_rose_which_has_the_summary_s_mean_and_order(counted):
    flow = tf.Flow.from_angles(wobble((40, 40), 3, 20))
    flow = tf.estimate_flow(samples.fibres(96).image) if counted else flow
    row = tf.summarize(flow, reference=20).iloc[0]
    plain, turned = (tf.angle_distribution(flow, reference=one) for one in (0, 20))
    np.testing.assert_allclose(turned["share"], np.roll(plain["share"], -4), atol=1e-3)
    assert turned["mean_angle"][0] == pytest.approx((row["mean_angle"] - 20) % 180, abs=1e-3)
    assert turned["order_parameter"][0] == pytest.approx(row["order_parameter"], abs=1e-5)
    cosine = turned["share"] @ np.cos(2 * np.radians(turned["angle"]))
    assert row["alignment"] == pytest.approx(cosine, abs=0.01)


@pytest.mark.parametrize("reference", ["long", np.nan])
def test_a_reference_that_is_no_angle_is_refused(reference):
    with pytest.raises(ValueError, match="reference"):
        tf.summarize(uniform(0), reference=reference)
