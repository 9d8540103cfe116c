"""Angles to boundaries whose shape is known."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from analysis.known import box, plane, uniform
from common import lazy, with_fields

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


@pytest.mark.parametrize("overlap", [0, 10])
def test_shapes_that_unite_have_no_boundary_between_them(overlap):
    flow = uniform(45, (100, 100))
    halves = [tf.Shape(box(20, 20, 80, 50 + overlap)), tf.Shape(box(20, 50, 80, 80))]
    whole = tf.angle_to_boundary(flow, [tf.Shape(box(20, 20, 80, 80))], band=10)
    pd.testing.assert_frame_equal(tf.angle_to_boundary(flow, halves, band=10), whole, atol=1e-6)


def test_an_outline_drawn_along_the_outermost_pixels_is_the_images_edge():
    shape = tf.Shape([(0, 0), (0, 99), (40, 99), (40, 0)])
    table = tf.angle_to_boundary(uniform(0, (100, 100)), [shape], band=20)
    assert table.mean_angle.tolist() == pytest.approx([0] * len(table), abs=1e-4)


def test_a_cropped_flow_is_measured_to_boundaries_beyond_it():
    labels = np.zeros((200, 200), int)
    labels[20:] = 1
    part = uniform(0, (200, 200)).crop(slice(100, 120), slice(0, 50))
    table = tf.angle_to_boundary(part, labels, band=20)
    assert table[["distance", "area", "mean_angle"]].values.tolist() == [[-90, 1000, 0]]


def test_huge_labels_keep_their_own_boundaries():
    labels = (abs(Z) < 60) * np.where(Z.real < 0, 1, 2)
    flow = uniform(20, Z.shape)
    small = tf.angle_to_boundary(flow, labels)
    huge = tf.angle_to_boundary(flow, (labels > 0) * 2**60 + labels)
    pd.testing.assert_frame_equal(huge.assign(label=huge.label - 2**60), small)
