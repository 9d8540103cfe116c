"""Angles to boundaries whose shape is known."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from analysis.known import box, lazy, plane, uniform, with_fields

import napari_textureflow as tf

Z = plane((200, 200))


def circle(radius):
    around = radius * np.exp(2j * np.pi * np.arange(100) / 100)
    return [tf.Shape(np.column_stack([around.real, around.imag]) + 99.5)]


@pytest.mark.parametrize("labels", [abs(Z) < 40, circle(40)], ids=["mask", "shape"])
@pytest.mark.parametrize("period", [180, 360])
def test_along_the_boundary_nearby_and_across_it_far_off(labels, period):
    turn = np.select([abs(Z) < 40, abs(Z) < 60], [45, 90], 0)
    flow = tf.Flow.from_angles(np.angle(Z, deg=True) + turn, period=period)
    table = tf.angle_to_boundary(flow, labels, band=20, max_distance=40).set_index("distance")
    assert table.index.tolist() == [-30, -10, 10, 30]
    table = table.loc[-10:]
    assert table.area.tolist() == pytest.approx(np.pi * np.array([1200, 2000, 2800]), rel=0.02)
    assert table.mean_angle.tolist() == pytest.approx([45, 0, 90], abs=2.5)
    assert table.alignment.tolist() == pytest.approx([0, 1, -1], abs=0.04)
    assert table.parallel_share.tolist() == pytest.approx([0, 1, 0], abs=0.02)
    assert table.perpendicular_share.tolist() == pytest.approx([0, 0, 1], abs=0.02)


def test_oblong_pixels():
    z = Z.real + 2j * Z.imag
    flow = tf.Flow.from_angles(np.angle(z, deg=True) + 60).replace(pixel_size=(2.0, 1.0), unit="mm")
    outside = tf.angle_to_boundary(flow, abs(z) < 60, band=30, max_distance=30).iloc[-1]
    assert (outside.distance, outside.unit) == (15, "mm")
    assert (outside.mean_angle, outside.area) == pytest.approx((30, np.pi * 4500), rel=0.02)


@pytest.mark.parametrize("labels", [Z.real < -50, [tf.Shape(box(0, 0, 200, 50))]])
def test_the_images_edge_is_no_boundary(labels):
    table = tf.angle_to_boundary(uniform(70, Z.shape), labels, band=50)
    assert table.distance.tolist() == [-25, 25, 75, 125]
    assert table.mean_angle.tolist() == pytest.approx([20] * 4, abs=0.01)
    assert table.area.tolist() == [10_000] * 4


def test_touching_labels_keep_their_own_insides():
    labels = np.tile(np.repeat([4, 9, 0], [10, 30, 20]), (60, 1))
    table = tf.angle_to_boundary(uniform(0, (60, 60)), labels, band=100)
    assert table[["label", "distance", "area"]].values.tolist() == [
        [4, -50, 600],
        [9, -50, 1800],
        [9, 50, 1200],
    ]


def test_incoherent_signal_lowers_the_alignment():
    flow = with_fields(tf.Flow.from_angles(np.tile([[90], [np.nan]], (100, 200))), signal=1)
    found = tf.angle_to_boundary(flow, Z.real < 0, band=100).iloc[0]
    assert (found.flow_share, found.alignment, found.mean_angle) == pytest.approx(
        (0.5, 0.5, 0), abs=1e-4
    )


def test_blocks_leave_no_seam_and_lazy_input_agrees():
    z = plane((120, 600), (60, 512))
    flow, disc = tf.Flow.from_angles(np.angle(z, deg=True) + 90), abs(z) < 30
    options = {"band": 5, "max_distance": 20}
    table = tf.angle_to_boundary(flow, disc, **options)
    shifted = tf.angle_to_boundary(
        tf.Flow.from_angles(flow.angle[:, 400:]), disc[:, 400:], **options
    )
    pd.testing.assert_frame_equal(table, shifted, atol=0.2)
    pd.testing.assert_frame_equal(
        table, tf.angle_to_boundary(lazy(flow), da.from_array(disc, chunks=100), **options)
    )


def test_a_region_without_a_boundary_gives_nan():
    for mask in (np.zeros((32, 32), bool), np.ones((32, 32), bool)):
        table = tf.angle_to_boundary(uniform(0), mask)
        assert table.label.tolist() == [1]
        assert table[["distance", "mean_angle", "alignment"]].isna().all(axis=None)


def test_bad_input():
    with pytest.raises(ValueError, match="labels or shapes"):
        tf.angle_to_boundary(uniform(0), None)
    with pytest.raises(ValueError, match="band must be a positive"):
        tf.angle_to_boundary(uniform(0), np.eye(32), band=0)
