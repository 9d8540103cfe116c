import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from common import angle_error
from napari.layers import Vectors
from plugin.conftest import PATIENCE_MS
from plugin.geometry import TRANSFORMS, ends_on, in_pixels_of, rectangle

import napari_textureflow as tf
from napari_textureflow.compute.graph import TooLargeError
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.panels.estimate import EstimateFlow


@pytest.fixture
def panel(open_panel):
    return open_panel(EstimateFlow)


@pytest.fixture
def run(panel, press):
    """Presses Run, and returns the Vectors layer."""

    def run():
        assert press(panel, panel.run_button) == ""
        return panel.result.layer

    return run


def names(viewer):
    return [layer.name for layer in viewer.layers]


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_outputs_sit_exactly_on_the_image(viewer, run, stripes, transform):
    image = viewer.add_image(stripes(30), name="a", **transform)
    vectors = run()
    flow = flow_of(vectors)
    start, end = ends_on(image, vectors)
    np.testing.assert_allclose((start + end) / 2, vectors.features[["row", "col"]], atol=1e-6)
    down, right = (end - start).T
    assert np.median(angle_error(np.degrees(np.arctan2(-down, right)), 30)) < 1
    assert vectors.units == image.units

    labels = viewer.layers["orientation: a flow"]
    corners = [(0, 0), np.subtract(labels.data.shape, 1)]
    expected = flow.positions[0, 0], flow.positions[-1, -1]
    np.testing.assert_allclose(in_pixels_of(image, labels, corners), expected, atol=1e-6)

    run()
    assert len(viewer.layers) == 4


def test_the_window_gives_the_answer_of_the_api(viewer, run, stripes):
    viewer.add_image(stripes(), scale=(0.5, 0.25), units="um")
    flow = flow_of(run())
    expected = tf.estimate_flow(stripes(), pixel_size=(0.5, 0.25))
    np.testing.assert_array_equal(flow.angle, expected.angle)
    assert (flow.pixel_size, flow.unit) == ((0.5, 0.25), "µm")


def test_hovering_over_a_label_tells_its_value(viewer, run, stripes):
    viewer.add_image(stripes(30), name="a")
    run()
    labels = viewer.layers["orientation: a flow"]
    labels.visible = True
    assert "angle: 30°" in labels.get_status((48, 64), world=True)["value"]


def test_running_again_spares_what_the_user_changed(viewer, run, stripes):
    viewer.add_points(name="a flow")
    viewer.add_image(stripes(), name="a")
    first = run()
    assert run() is first

    first.data = kept = first.data[::2]
    painted = viewer.layers["orientation: a flow"]
    painted.data[0, 0] += 1
    second = run()
    assert second is not first
    np.testing.assert_array_equal(first.data, kept)
    assert sum("orientation" in name for name in names(viewer)) == 2

    second.name = "keep this"
    third = run()
    third.features["note"] = 1
    assert run() not in (first, second, third)
    assert len(viewer.layers["a flow"].data) == 0


def test_running_again_keeps_the_users_style(viewer, panel, run, stripes):
    viewer.add_image(stripes())
    vectors = run()
    vectors.edge_color = "yellow"
    panel.settings.controls["step"].value = "2"
    run()
    assert flow_of(vectors).step == 2
    assert (vectors.edge_color == (1, 1, 0, 1)).all()


def test_a_result_may_be_empty_and_then_full(viewer, panel, press, run, stripes):
    image = viewer.add_image(np.zeros((96, 128)))
    assert "No fibres" in press(panel, panel.run_button)
    for angle in (30, None, 90):
        image.data = np.zeros((96, 128)) if angle is None else stripes(angle)
        press(panel, panel.run_button)
    vectors = panel.result.layer
    assert vectors.edge_color_mode == "colormap"
    np.testing.assert_allclose(np.median(vectors.edge_color, axis=0), (0, 0.75, 0.75, 1), atol=0.03)


@pytest.mark.parametrize("kind", ["dask", "zarr", "multiscale"])
def test_lazy_layers_are_measured_at_full_resolution(viewer, run, stripes, kind):
    pixels = stripes()
    lazy = zarr.array(pixels, chunks=(32, 32)) if kind == "zarr" else da.from_array(pixels, 40)
    viewer.add_image([lazy, lazy[::2, ::2]] if kind == "multiscale" else lazy)
    np.testing.assert_array_equal(flow_of(run()).angle, tf.estimate_flow(pixels).angle)


def test_the_frame_in_view_is_used(viewer, run, stripes):
    image = viewer.add_image(np.stack([stripes(a) for a in (10, 50, 120)]), scale=(2, 1, 1))
    for frame, angle in ((2, 120), (0, 10)):
        viewer.dims.set_point(0, 2 * frame)
        vectors = run()
        assert np.median(angle_error(vectors.features["angle"], angle)) < 1
        np.testing.assert_allclose(ends_on(image, vectors)[0][:, 0], frame)
    assert len(viewer.layers) == 4


def test_frames_can_be_taken_along_one_axis(viewer, panel, run, stripes):
    frames = np.array([[stripes(10 + 40 * t + 20 * c) for c in range(2)] for t in range(3)])
    image = viewer.add_image(frames, axis_labels=("t", "c", "y", "x"))
    viewer.dims.set_point(1, 1)
    panel.frames.native.setCurrentText("all along axis t")
    vectors = run()
    t, c = ends_on(image, vectors)[0][:, :2].T
    assert (set(t), set(c)) == ({0, 1, 2}, {1})
    assert np.median(angle_error(vectors.features["angle"], 30 + 40 * t)) < 1


def test_a_channel_can_be_chosen(viewer, panel, run, stripes):
    viewer.add_image(np.dstack([stripes(20), stripes(70), stripes(140)]), rgb=True)
    panel.settings.controls["channel"].value = 1
    assert np.median(angle_error(run().features["angle"], 70)) < 1


def test_a_mask_limits_the_flow(viewer, panel, press, run, stripes):
    viewer.add_image(stripes(), translate=(100, 0))
    panel.mask_box.value = mask = viewer.add_labels(np.zeros((200, 128), int))
    assert "mask is empty" in press(panel, panel.run_button)
    mask.data[120:160] = 7
    assert run().features["row"].between(19, 60).all()
    panel.mask_box.value = viewer.add_shapes([rectangle(100, 64, 200, 200)])
    assert run().features["col"].min() > 63


def test_bad_input_gets_a_message(viewer, panel, press, stripes):
    assert "Open an image" in press(panel, panel.run_button)
    line = viewer.add_image(np.arange(50.0)[None])
    assert "1 x 50" in press(panel, panel.run_button)
    viewer.layers.remove(line)
    viewer.add_image(np.stack([stripes()] * 9))
    panel.settings.controls["window"].value = "wide"
    assert "valid number" in press(panel, panel.run_button)
    viewer.dims.roll()
    assert "last two axes" in press(panel, panel.run_button)
    assert not any(isinstance(layer, Vectors) for layer in viewer.layers)


def test_choices_are_shown_and_can_be_fixed_in_physical_units(viewer, panel, press, run, stripes):
    viewer.add_image(stripes(), scale=(0.3, 0.2), units="um")
    automatic = flow_of(run())
    controls = panel.settings.controls
    controls["lengths_in"].value = "physical"
    assert f"{automatic.step * 0.3:.3g} µm" in controls["step"].native.placeholderText()
    press(panel, panel.fix_button)
    assert float(controls["step"].value) == pytest.approx(automatic.step * 0.3)
    np.testing.assert_array_equal(flow_of(run()).angle, automatic.angle)
    controls["lengths_in"].value = "pixels"
    assert float(controls["step"].value) == automatic.step
    press(panel, panel.reset_button)
    assert panel.settings.settings == tf.Settings()


def test_the_controls_come_from_the_settings(panel):
    for name, control in panel.settings.controls.items():
        assert tf.Settings.model_fields[name].description in control.tooltip
    assert panel.settings.settings == tf.Settings()
    smallest = panel.settings.controls["min_scale"]
    assert (smallest.label, smallest.value, smallest.range) == ("Smallest scale", 0.25, (0.125, 1))
    assert panel.settings.controls["mode"].choices == ("fibres", "shading")


def test_a_preview_covers_the_view_and_spares_the_result(viewer, panel, press, run, stripes):
    viewer.add_image(stripes(shape=(400, 400)), name="a")
    whole = flow_of(run())
    viewer.scene.camera.center, viewer.scene.camera.zoom = (100, 300), 8
    assert "preview" in press(panel, panel.preview_button)
    centres = flow_of(viewer.layers["a preview"]).positions.reshape(-1, 2)
    np.testing.assert_allclose(centres.mean(axis=0), (100, 300), atol=2)
    assert np.ptp(centres, axis=0).max() < 110
    assert flow_of(viewer.layers["a flow"]).lattice == whole.lattice


def test_live_follows_the_patch_and_the_settings(qtbot, viewer, panel, stripes):
    viewer.add_image(np.hstack([stripes(20), stripes(80)]))
    panel.patches.value = shapes = viewer.add_shapes([rectangle(20, 20, 70, 70)])

    def wait_for(condition):
        qtbot.waitUntil(
            lambda: panel.result.layer is not None and bool(condition(flow_of(panel.result.layer))),
            timeout=PATIENCE_MS,
        )

    panel.live.value = True
    wait_for(lambda flow: angle_error(flow.textures[0].direction, 20) < 3)
    shapes.data = [rectangle(20, 160, 70, 210)]
    wait_for(lambda flow: angle_error(flow.textures[0].direction, 80) < 3)
    panel.settings.controls["step"].value = "11"
    wait_for(lambda flow: flow.step == 11)
    assert viewer.layers.selection.active is shapes
    qtbot.wait(200)
    assert not panel.runner.busy


def test_too_large_a_result_goes_to_disk(
    qtbot, viewer, panel, press, stripes, choose_file, tmp_path, monkeypatch
):
    def refuse(*_, **__):
        raise TooLargeError("The result needs 900 GB. Save it.")

    viewer.add_image(da.from_array(stripes()))
    with monkeypatch.context() as patched:
        patched.setattr(tf.Flow, "compute", refuse)
        assert "Run to disk" in press(panel, panel.run_button)
    choose_file(tmp_path / "large")
    assert press(panel, panel.disk_button) == ""
    vectors = panel.result.layer
    qtbot.waitUntil(lambda: len(vectors.data) > 0, timeout=PATIENCE_MS)
    assert flow_of(vectors).is_lazy
    saved = tf.Flow.load(tmp_path / "large.tflow.zarr")
    np.testing.assert_array_equal(saved.angle, tf.estimate_flow(stripes()).angle)


def test_the_pixel_size_comes_from_the_file_or_the_user(
    viewer, panel, press, run, stripes, tmp_path
):
    path = tmp_path / "calibrated.tif"
    tifffile.imwrite(path, stripes(), imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    viewer.open(path)
    flow = flow_of(run())
    assert (flow.pixel_size, flow.unit) == ((0.25, 0.25), "µm")
    assert panel.pixel_size.native.placeholderText() == "file: 0.25 µm"
    panel.pixel_size.value = "30"
    assert "with its unit" in press(panel, panel.run_button)
    panel.pixel_size.value = "30 x 15,5 nm"
    vectors = run()
    assert (flow_of(vectors).pixel_size, flow_of(vectors).unit) == ((30, 15.5), "nm")
    angles = vectors.features["angle"][:40]
    vectors.data = vectors.data[:40]
    edited = flow_of(vectors).angle
    np.testing.assert_allclose(edited[np.isfinite(edited)], angles, atol=1e-3)


def test_live_s_pace_with_fibres_is_not_used_for_a_patch(viewer, panel):
    live = panel._live
    live.record_time(2048**2, 0.2)
    assert live.quick_pixels == 2048**2
    panel.patches.value = viewer.add_shapes()
    assert live.quick_pixels <= 600**2
    live.record_time(600**2, 0.5)
    assert live.quick_pixels <= 600**2 / 2


def test_live_measures_all_of_a_small_image_at_any_zoom(qtbot, viewer, panel, stripes):
    viewer.add_image(stripes(), name="a")
    viewer.scene.camera.zoom = 20
    panel.live.value = True
    qtbot.waitUntil(lambda: panel.result.layer is not None, timeout=PATIENCE_MS)
    assert panel.result.layer.name == "a flow"


def test_live_shows_the_middle_and_then_the_whole_view(qtbot, viewer, panel, stripes, monkeypatch):
    monkeypatch.setattr(type(panel._live), "quick_pixels", 80**2)
    viewer.add_image(stripes(shape=(200, 200)), name="a")
    spans, present = [], type(panel.result).present

    def record(box, result):
        spans.append(np.ptp(result.flow.lattice.rows))
        return present(box, result)

    monkeypatch.setattr(type(panel.result), "present", record)
    panel.live.value = True
    qtbot.waitUntil(lambda: "200 x 200" in panel.runner.message.value, timeout=PATIENCE_MS)
    assert spans[0] < 130 < 180 < spans[1]
    assert [layer.name for layer in viewer.layers] == ["a", "a preview"]
