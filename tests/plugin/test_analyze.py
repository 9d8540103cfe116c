import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from napari.layers import Layer
from qtpy.QtWidgets import QApplication

import napari_textureflow as tf
from napari_textureflow.pictures.colours import angle_colours
from napari_textureflow.plugin.layers.labels import SUMMARIZED
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.placement import Placement
from napari_textureflow.plugin.panels.analyze import Analyze
from napari_textureflow.plugin.panels.analyze.pictures import PICTURES
from napari_textureflow.plugin.panels.analyze.tables import TABLES

LEFT = np.array([[8, 8], [8, 56], [120, 56], [120, 8]])
RIGHT = LEFT + np.array([0, 64])
MOVED = {"scale": (0.5, 0.5), "translate": (30, -20), "rotate": 25, "units": ("um", "um")}


def halves(left=30.0, right=120.0):
    """Angles on 32 x 32 points."""
    return np.tile(np.repeat([left, right], 16), (32, 1))


def winding(charge):
    rows, cols = np.indices((32, 32))
    return charge * np.degrees(np.arctan2(15.5 - rows, cols - 15.5))


@pytest.fixture
def add_flow(viewer):
    """Shows an image of 128 x 128 pixels with a flow of these angles on it."""

    def add(angles, lazy=False, **where):
        pixels = np.broadcast_to(np.arange(128) % 2, (*np.shape(angles)[:-2], 128, 128))
        placement = Placement.of(viewer.add_image(pixels, name="image", **where))
        flow = tf.Flow.from_angles(angles, step=4)
        if lazy:
            flow = flow.replace(fields={k: da.from_array(v) for k, v in flow.fields.items()})
        flow = placement.place(flow.replace(pixel_size=placement.pixel_size, unit=placement.unit))
        show_flow(viewer, flow_layers(flow, "flow"))
        return flow

    return add


@pytest.fixture
def panel(open_panel):
    made = open_panel(Analyze)
    made.show()
    return made


@pytest.fixture
def settle(qtbot, panel):
    """Waits for the panel, and returns its table."""

    def wait():
        qtbot.waitUntil(lambda: not panel.busy, timeout=180_000)
        return panel.table.frame

    return wait


def choose(panel, title):
    panel.measure.value = next(one for one in TABLES if one.title == title)


def plotted_peak(panel):
    distribution = panel.chart.plot.distribution(lambda _: None)
    return distribution["angle"].iloc[distribution["share"].argmax()]


def test_the_table_is_the_api_s_and_can_be_copied_and_saved(
    panel, add_flow, settle, choose_file, tmp_path
):
    flow = add_flow(halves(30, 50), **MOVED)
    pd.testing.assert_frame_equal(settle(), tf.summarize(flow))
    choose_file(tmp_path / "table")
    for button in (panel.copy_button, panel.save_button):
        button.native.click()
        settle()
    saved = pd.read_csv(tmp_path / "table.csv")
    copied = pd.read_csv(io.StringIO(QApplication.clipboard().text()), sep="\t")
    pd.testing.assert_frame_equal(saved, copied)
    assert saved.columns[0] == "file"
    assert saved["mean_angle"].item() == pytest.approx(40, abs=0.01)
    assert saved[["area", "unit"]].to_numpy().tolist() == [[64 * 64, "µm"]]


def test_drawn_regions_get_rows_and_the_plot_follows_the_selection(
    panel, add_flow, settle, choose_file, tmp_path
):
    add_flow(halves(31, 121), **MOVED)
    panel.draw_button.native.click()
    settle()
    assert "Draw a rectangle" in panel.measuring.message.value
    shapes = panel.regions.layer
    shapes.add_rectangles([LEFT, RIGHT])
    assert settle()["mean_angle"].tolist() == pytest.approx([31, 121], abs=0.01)
    assert shapes.text.values.tolist() == ["1", "2"]

    panel.table.selectRow(1)
    assert plotted_peak(panel) == 122.5
    shapes.selected_data = {0}
    assert plotted_peak(panel) == 32.5
    assert panel.table.currentIndex().row() == 0
    choose_file(tmp_path / "rose.svg")
    panel.plot_button.native.click()
    settle()
    assert "Region 1" in (tmp_path / "rose.svg").read_text()


def test_the_table_keeps_up_with_painting_and_undoing(viewer, panel, add_flow, settle):
    add_flow(halves())
    labels = panel.regions.value = viewer.add_labels(np.zeros((128, 128), np.uint8))
    assert settle().empty
    labels.paint((60, 20), 3)
    labels.paint((60, 100), 7)
    assert settle()["label"].tolist() == [3, 7]
    labels.undo()
    assert settle()["label"].tolist() == [3]


def test_a_stale_table_is_never_saved(viewer, panel, add_flow, settle, choose_file, tmp_path):
    add_flow(halves())
    shapes = panel.regions.value = viewer.add_shapes([LEFT])
    settle()
    shapes.data = [RIGHT]
    choose_file(tmp_path / "table.csv")
    panel.save_button.native.click()
    assert settle()["mean_angle"].item() == pytest.approx(120, abs=0.01)
    assert not (tmp_path / "table.csv").exists()


def test_labels_of_another_size_are_read_where_they_lie(viewer, panel, add_flow, settle):
    add_flow(halves())
    coarse = np.array([[0, 5], [0, 0]])
    panel.regions.value = viewer.add_labels(coarse, scale=(64, 64), translate=(31.5, 31.5))
    assert settle()[["label", "area", "mean_angle"]].to_numpy()[0] == pytest.approx([5, 4096, 120])


def test_the_plot_follows_the_slider_and_a_row_moves_it(viewer, panel, add_flow, settle):
    add_flow([halves(a, a) for a in (11, 61, 141)], scale=(5, 1, 1))
    assert settle()["frame"].tolist() == [0, 1, 2]
    panel.plots.kind.value = "Rose"
    viewer.dims.set_point(0, 10)
    assert plotted_peak(panel) == 142.5
    panel.table.selectRow(0)
    assert viewer.dims.point[0] == 0
    assert plotted_peak(panel) == 12.5


def test_a_shape_on_one_frame_is_measured_there_alone(viewer, panel, add_flow, settle):
    add_flow([halves(10), halves(60)])
    panel.regions.value = viewer.add_shapes([np.insert(LEFT, 0, 1, axis=1)])
    assert settle()[["frame", "mean_angle"]].to_numpy().tolist() == [pytest.approx([1, 60])]
    viewer.dims.set_point(0, 0)
    panel.plots.kind.value = "Rose"
    assert panel.chart.plot.distribution(lambda _: None)["share"].isna().all()


def test_faults_are_listed(panel, viewer, settle):
    flow, mismatch = tf.Flow.from_angles(np.zeros((20, 20)), step=4), np.ones((1, 20, 20), "f4")
    mismatch[0, 8, 11] = 3
    show_flow(viewer, flow_layers(flow.replace(fields={**flow.fields, "mismatch": mismatch}), "a"))
    panel.measure.value = next(one for one in TABLES if one.title == "Faults")
    assert settle()[["row", "col"]].values.tolist() == [[33.5, 45.5]]


@pytest.mark.parametrize(
    "measure",
    [one for one in TABLES if one.title not in ("Faults", "Volume by depth")],
    ids=lambda measure: measure.title,
)
def test_every_table_has_rows_and_a_plot(viewer, panel, add_flow, settle, measure):
    add_flow([winding(0.5)] * 2)
    panel.regions.value = viewer.add_shapes([LEFT])
    panel.measure.value = measure
    assert len(settle()) > 0
    assert panel.table.model().rowCount() == len(panel.table.frame)
    assert not panel.chart.image.isNull()


def test_an_open_boundary_gives_a_table_a_map_and_a_figure(
    viewer, panel, add_flow, settle, choose_file, tmp_path
):
    add_flow(halves(80, 20), **MOVED)
    panel.boundary_button.native.click()
    settle()
    panel.regions.layer.add_paths([[(-1, 63.5), (60, 63.5), (128, 63.5)]])
    for name, text in (("band", "8"), ("reach", "16")):
        panel.boxes.controls[name].value = text
    assert settle()["distance"].tolist() == [-12, -4, 4, 12]
    assert settle()["mean_angle"].tolist() == pytest.approx([10, 10, 70, 70])
    assert "positive right of" in panel.measuring.message.value
    panel.boxes.controls["swap_sides"].value = True
    assert settle()["mean_angle"].tolist() == pytest.approx([70, 70, 10, 10])
    panel.add_picture("Angle to boundary map")
    choose_file(tmp_path / "figure.svg")
    panel.plot_button.native.click()
    settle()
    angle = viewer.layers["boundary angle: flow"].data[9, [0, 12, 20]]
    np.testing.assert_allclose(angle, [np.nan, 10, 70], atol=0.01)
    text = (tmp_path / "figure.svg").read_text()
    assert "Distance from the boundary (µm)" in text
    assert "10 µm" in text
    panel.boxes.controls["band"].value = "2,5"
    assert settle() is None
    assert "Band must be" in panel.measuring.message.value


def test_a_film_s_defects_are_tracked_in_its_layer_s_units(viewer, panel, add_flow, settle):
    rows, cols = np.indices((32, 32))
    film = [np.degrees(np.arctan2(15.5 - rows, cols - 12.5 - time)) / 2 for time in range(3)]
    add_flow(film, scale=(2, 0.5, 0.5), units=("min", "um", "um"))
    panel.defects_button.native.click()
    assert settle()["speed"].tolist() == pytest.approx([1] * 3, rel=0.02)
    assert settle()["time_unit"][0] == "min"
    tracks = viewer.layers["tracks: flow"]
    np.testing.assert_allclose(tracks.data[:, 1:], viewer.layers["defects: flow"].data)
    panel.boxes.controls["interval"].value = "4 s"
    panel.boxes.controls["radius"].value = "5"
    assert settle()[["radius", "speed"]].iloc[1].tolist() == pytest.approx([5, 0.5], rel=0.02)
    choose(panel, "Defects")
    settle()
    assert "tracks: flow" not in viewer.layers


def test_regions_are_coloured_by_a_column_and_measured_from_a_reference(
    viewer, panel, add_flow, settle
):
    add_flow(halves(31, 121))
    panel.regions.value = viewer.add_shapes([LEFT, RIGHT])
    assert settle()["relative_angle"].tolist() == pytest.approx([59, 31], abs=0.01)
    panel.picture_menu.aboutToShow.emit()
    columns = panel.picture_menu.actions()[-1].menu().actions()
    next(one for one in columns if one.text() == "relative angle").trigger()
    settle()
    painted = viewer.layers["relative angle (°): flow"].data[60, [2, 30, 90]]
    np.testing.assert_allclose(painted, [np.nan, 59, 31], atol=0.01)
    panel.boxes.controls["reference"].value = "20"
    assert settle()["relative_angle"].tolist() == pytest.approx([11, 79], abs=0.01)
    assert plotted_peak(panel) == 12.5


def test_the_angle_to_a_boundary_asks_for_regions(panel, add_flow, settle):
    add_flow(halves())
    choose(panel, "Angle to boundary")
    assert settle() is None
    assert "draw the regions" in panel.measuring.message.value


@pytest.mark.parametrize(("charge", "rays"), [(0.5, 1), (-0.5, 3), (1, 0)])
def test_defects_lie_on_the_image_with_their_axes(viewer, panel, add_flow, settle, charge, rays):
    add_flow(winding(charge), **MOVED)
    panel.defects_button.native.click()
    assert settle()["charge"].tolist() == [charge]
    points = viewer.layers["defects: flow"]
    centre = viewer.layers["image"].data_to_world((63.5, 63.5))
    assert points.data_to_world(points.data[0]) == pytest.approx(centre, abs=0.5)
    points.selected_data = {0}
    points.remove_selected()
    assert points.features["charge"].tolist() == [charge]
    assert len(viewer.layers["defect axes: flow"].data) == rays
    assert panel.flow.layer.name == "flow"


def test_a_flow_without_defects_says_so(panel, add_flow, settle):
    add_flow(halves(10, 10))
    panel.defects_button.native.click()
    assert settle().empty
    assert "no defects" in panel.measuring.message.value


def test_found_regions_are_measured_and_replaced_until_they_are_edited(
    viewer, panel, add_flow, settle
):
    flow = add_flow(halves(), **MOVED)
    for _ in range(2):
        panel.find_button.native.click()
        pd.testing.assert_frame_equal(settle(), tf.summarize(flow, tf.find_regions(flow)))
    (first,) = (layer for layer in viewer.layers if "regions" in layer.name)
    first.paint((5, 5), 9)
    panel.find_button.native.click()
    assert 9 not in settle()["label"].tolist()
    assert first in viewer.layers
    assert first.data[5, 5] == 9


@pytest.mark.parametrize(
    "title", [t for t in PICTURES if "_".join(t.lower().split()[:-1]) not in SUMMARIZED]
)
@pytest.mark.parametrize("frames", [(), (2,)])
def test_pictures_cover_the_image(viewer, panel, add_flow, settle, title, frames):
    add_flow(np.broadcast_to(winding(0.5), (*frames, 32, 32)), scale=(*frames, 2, 1))
    before = set(viewer.layers)
    panel.add_picture(title)
    settle()
    added = next(layer for layer in viewer.layers if layer not in before)
    assert added.extent.world[:, -2:] == pytest.approx(np.array([[0, 0], [254, 127]]), abs=12)


@pytest.mark.parametrize(
    ("field", "name", "value"), [("scale", "scale: a", 3), ("spacing", "spacing (µm): a", 1.5)]
)
def test_a_map_of_a_length_is_in_the_image_s_unit(viewer, panel, settle, field, name, value):
    flow = tf.Flow.from_angles(halves()).replace(pixel_size=(0.5, 0.5), unit="µm")
    flow = flow.replace(fields={**flow.fields, field: 3 * flow.fields["confidence"]})
    show_flow(viewer, flow_layers(flow, "a"))
    panel.add_picture(f"{field.capitalize()} map")
    settle()
    np.testing.assert_array_equal(viewer.layers[name].data, np.full((32, 32), value))


def test_the_survey_has_the_image_s_brightness_and_a_wheel(viewer, panel, add_flow, settle):
    add_flow(halves(60, 120))
    own = viewer.add_points(name="survey: flow")
    for _ in range(2):
        panel.add_picture("Colour survey")
        settle()
    survey, wheel = viewer.layers[1:3]
    assert own in viewer.layers
    assert sum("survey" in layer.name for layer in viewer.layers) == 2
    assert survey.data[9, 9] == pytest.approx(255 * angle_colours(60)[:3], abs=1)
    assert not survey.data[9, 8].any()
    assert wheel.name == "wheel: flow"
    assert wheel.extent.world[0, 1] > 127.5


def test_a_bend_map_is_in_physical_units(viewer, panel, add_flow, settle):
    add_flow(winding(1) + 90, **MOVED)
    panel.add_picture("Bend map")
    settle()
    radius = np.hypot(0.5, 10.5) * 4 * 0.5
    bend = viewer.layers["bend (rad/µm): flow"].data[16, 26]
    assert bend == pytest.approx(1 / radius, rel=0.02)


def test_a_flow_on_disk_is_read_only_on_request(panel, add_flow, settle):
    add_flow(halves(30, 30), lazy=True)
    assert settle() is None
    panel.measure_button.native.click()
    assert settle()["mean_angle"].item() == pytest.approx(30)


def test_another_plugin_s_vectors_are_analysed(viewer, panel, settle):
    viewer.add_layer(Layer.create(np.tile([-1.0, 1.0], (12, 12, 1)), {}, "vectors"))
    assert settle()["mean_angle"].item() == pytest.approx(45)


def test_deleting_the_flow_empties_the_panel(viewer, panel, add_flow, settle):
    add_flow(halves())
    settle()
    viewer.layers.remove("flow")
    assert settle() is None
    assert "no flow yet" in panel.measuring.message.value
    assert not panel.save_button.enabled


def test_a_flow_of_one_frame_of_a_stack_stays_on_that_frame(viewer, panel, settle):
    stack = np.zeros((3, 128, 128))
    stack[2, :, 1::2] = 1
    placement = Placement.of(viewer.add_image(stack)).starting_at([2])
    flow = placement.place(tf.Flow.from_angles(winding(0.5), step=4))
    show_flow(viewer, flow_layers(flow, "flow"))
    on_frames = [np.insert(LEFT, 0, frame, axis=1) for frame in (1, 2)]
    panel.regions.value = viewer.add_shapes(on_frames)
    assert settle()["label"].tolist() == [2]
    for title in ("Colour survey", "Streamlines"):
        panel.add_picture(title)
        settle()
    panel.defects_button.native.click()
    settle()
    for name in ("survey", "streamlines", "defects"):
        assert viewer.layers[f"{name}: flow"].extent.world[:, 0].tolist() == [2, 2]
    assert viewer.layers["survey: flow"].data[0, 9, 8:10].max(axis=-1).clip(0, 1).tolist() == [0, 1]


def test_a_slide_s_pictures_have_a_bounded_size(viewer, panel, settle, monkeypatch):
    monkeypatch.setattr("napari_textureflow.plugin.panels.analyze.pictures._POINTS_A_FRAME", 4096)
    flow = tf.Flow.from_angles(np.full((256, 256), 30.0), step=200)
    flow = flow.replace(fields={name: da.from_array(one) for name, one in flow.fields.items()})
    show_flow(viewer, flow_layers(flow, "flow"))
    for title in ("Colour survey", "Confidence map"):
        panel.add_picture(title)
        settle()
    for name in ("survey: flow", "confidence: flow"):
        assert viewer.layers[name].data.shape[:2] == (64, 64)
        assert viewer.layers[name].extent.world[1] == pytest.approx(51_200, abs=800)
