"""Open boundaries, and the map of the angle to a boundary."""

import json

import numpy as np
import pandas as pd
import pytest
from analysis.known import box, plane, uniform, wobble
from roifile import ROI_TYPE, ImagejRoi

import napari_textureflow as tf
from napari_textureflow.io.regions import read_regions


def line(*corners, label=1):
    return tf.Shape(corners, label, closed=False)


def test_a_line_has_a_positive_left_and_nothing_beyond_its_ends():
    angle = np.where(np.indices((40, 60))[0] < 20, 10.0, 100.0)
    flow, across = tf.Flow.from_angles(angle), [(19.5, 9.5), (19.5, 39.5)]
    table = tf.angle_to_boundary(flow, [line(*across)], band=10)
    assert table["distance"].tolist() == [-15, -5, 5, 15]
    assert table["mean_angle"].tolist() == pytest.approx([80, 80, 10, 10])
    assert table["area"].tolist() == [300] * 4
    back = tf.angle_to_boundary(flow, [line(*across[::-1])], band=10, max_distance=10)
    assert back["mean_angle"].tolist() == pytest.approx([10, 80])


@pytest.mark.parametrize("pixel_size", [(1, 1), (0.5, 0.2)])
def test_the_map_agrees_with_a_projection_on_the_line(pixel_size):
    flow = tf.Flow.from_angles(wobble((30, 40), 3, 50), step=2).replace(pixel_size=pixel_size)
    ends = np.array([(-9.0, 20.3), (41.2, 55.0)])
    angle, distance = tf.map_boundary_angle(flow, [line(*ends)])
    first, last = ends * pixel_size @ (-1j, 1)
    along = (flow.positions * pixel_size @ (-1j, 1) - first) / (last - first)
    np.testing.assert_array_equal(np.isfinite(distance), (along.real > 0) & (along.real < 1))
    known = np.isfinite(distance)
    np.testing.assert_allclose(distance[known], along.imag[known] * abs(last - first), atol=0.5)
    acute = abs((flow.angle - np.angle(last - first, deg=True) + 90) % 180 - 90)
    np.testing.assert_allclose(angle[known], acute[known], atol=1e-3)


def test_the_sides_of_a_bent_path_are_those_of_the_region_that_it_outlines():
    flow = tf.Flow.from_angles(np.angle(plane((60, 60)), deg=True))
    corners = [(-500, 30.2), (70, -200), (20.4, 30.2), (70, 260)]
    sharp = [(200, 0.3), (20.4, 30.2), (200, 90.3)]
    for path in (corners[1:], sharp):
        _, of_region = tf.map_boundary_angle(flow, [tf.Shape(path)])
        _, of_path = tf.map_boundary_angle(flow, [line(*path)])
        np.testing.assert_array_equal(np.sign(of_path), np.sign(of_region))


def test_lines_and_regions_share_the_points_and_lines_get_no_summary():
    shapes = [line((-1, 25.5), (40, 25.5), label="edge"), tf.Shape(box(8, 4, 20, 12), "cell")]
    flow = uniform(90)
    table = tf.angle_to_boundary(flow, shapes)
    assert table["area"].sum() == 32 * 32
    assert table[table["label"] == "edge"]["mean_angle"].max() == pytest.approx(0, abs=1e-3)
    assert tf.summarize(flow, shapes)["label"].tolist() == ["cell"]
    pd.testing.assert_frame_equal(tf.summarize(flow, shapes[:1]), tf.summarize(flow))


def test_a_line_without_length_has_an_empty_row():
    table = tf.angle_to_boundary(uniform(0), [line((3, 3), (3, 3))])
    assert table["area"].tolist() == [0]


def test_lines_are_read_from_imagej_and_qupath(tmp_path):
    path = ImagejRoi.frompoints([(1, 2), (9, 2), (9, 7)], name="front")
    path.roitype = ROI_TYPE.POLYLINE
    straight = ImagejRoi(roitype=ROI_TYPE.LINE, x1=1, y1=2, x2=9, y2=7, name="axis")
    for roi in (path, straight):
        roi.tofile(tmp_path / "set.zip")
    geometry = {"type": "LineString", "coordinates": [(1.5, 2.5), (9.5, 7.5)]}
    (tmp_path / "a.geojson").write_text(json.dumps({"geometry": geometry}))
    shapes = [
        shape
        for name in ("set.zip", "a.geojson")
        for shape in read_regions(tmp_path / name, (20, 20), lines=True)
    ]
    assert not any(shape.closed for shape in shapes)
    assert [shape.label for shape in shapes] == ["front", "axis", "1"]
    assert [shape.corners()[[0, -1]].tolist() for shape in shapes] == [[[2, 1], [7, 9]]] * 3
