import numpy as np
import pandas as pd
import pytest
from analysis.known import box, uniform
from matplotlib.figure import Figure

import napari_textureflow as tf
from napari_textureflow.analysis import painting
from napari_textureflow.pictures.curves import draw_profile, draw_trend
from napari_textureflow.pictures.maps import draw_image
from napari_textureflow.pictures.pages import Page
from napari_textureflow.pictures.plots import draw_distribution


def test_a_centred_rose_marks_the_table_s_mean_and_order():
    figure = Figure()
    draw_distribution(figure, tf.angle_distribution(tf.Flow.from_angles([[121, 1]])), centred=True)
    rose, histogram = figure.axes
    angle, length = rose.lines[0].get_xydata()[1]
    assert (np.degrees(angle), length / rose.get_ylim()[1]) == pytest.approx((-29, 0.5), abs=1e-3)
    assert histogram.get_xlim() == (-90, 90)
    assert sorted(bar.get_x() for bar in histogram.patches if bar.get_height()) == [-60, 0]


def test_the_scale_bar_is_as_long_as_it_says():
    axes = Figure().add_subplot()
    draw_image(axes, uniform(0, (40, 120)).replace(pixel_size=(2, 0.25), unit="µm"), None)
    (bar,) = axes.artists
    assert bar.txt_label.get_text() == "5 µm"
    assert bar.size_bar.get_children()[0].get_width() == 20


def test_a_nearly_empty_band_is_not_joined_to_the_profile():
    figure, shares = Figure(), [0.02, 0.9, 0.5]
    table = {"label": 1, "distance": [-1, 1, 3], "area": 9, "flow_share": shares, "mean_angle": 20}
    draw_profile(figure, pd.DataFrame(table))
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), [np.nan, 20, 20])


def test_an_angle_does_not_jump_where_it_wraps_and_names_stay_text():
    figure, names = Figure(), ["_a", r"$\b$"]
    film = tf.Flow.from_angles(np.broadcast_to([[[170]], [[175]], [[5]]], (3, 8, 8)))
    table = tf.summarize(film, [tf.Shape(box(0, 0, 4, 4), name) for name in names])
    draw_trend(figure, table, "mean_angle")
    figure.draw_without_rendering()
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([170, 175, 185])
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == names


@pytest.mark.parametrize("stride", [1, 3])
def test_regions_are_painted_with_their_values(monkeypatch, stride):
    monkeypatch.setattr(painting, "_MOST_PIXELS", 2 * 30 * 30 // stride**2)
    labels = np.random.default_rng(0).choice([0, 4, 9], (2, 30, 30))
    flow = uniform(0, (2, 10, 10), step=3)
    table = tf.summarize(flow, labels).eval("value = label + frame")
    values, _ = painting.paint_regions(flow, labels, table, "value")
    known = np.where(labels > 0, labels + np.arange(2)[:, None, None], np.nan)
    np.testing.assert_array_equal(values, known[:, ::stride, ::stride])


def test_pages_with_nothing_measured_are_still_saved(tmp_path):
    flow, labels = uniform(np.nan, (2, 16, 16)), np.eye(16, dtype=int)
    page, defects = Page(flow, np.zeros((2, 16, 16)), labels, frame=1), tf.track_defects(flow)
    page.save_regions(tmp_path / "regions.svg", tf.summarize(flow, labels), "order_parameter")
    page.save_defects(tmp_path / "defects.pdf", defects, tf.count_defects(flow, defects))
    assert "Order parameter" in (tmp_path / "regions.svg").read_text()
    assert b"/Type3" not in (tmp_path / "defects.pdf").read_bytes()
