import numpy as np
import pytest
import tifffile
from common import lazy
from napari.layers import Layer
from napari.layers.utils.stack_utils import stack_to_images
from plugin.conftest import PATIENCE_MS
from plugin.geometry import TRANSFORMS

import napari_textureflow as tf
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.placement import Placement
from napari_textureflow.plugin.layers.view_tracker import track_view
from napari_textureflow.plugin.panels.estimate import EstimateFlow
from napari_textureflow.plugin.panels.relax import RelaxFlow

SQUARE = np.pad(np.ones((12, 12), bool), 6)
WRONG = tf.Flow.from_angles(90.0 * SQUARE, step=4)
STROKE, CORNER = [(48, 34), (48, 62)], [(0, 0), (0, 16), (16, 16), (16, 0)]


@pytest.fixture
def panel(open_panel):
    return open_panel(RelaxFlow)


@pytest.fixture
def draw(qtbot, viewer, panel):
    """Presses a button of the corrections, draws a path if there is one, and gives the flow."""
    box = panel.corrections

    def draw(button, path=None):
        button.native.click()
        if path is not None:
            viewer.layers["drawn corrections"].add_paths([np.array(path, float)])
        qtbot.wait(30)
        qtbot.waitUntil(lambda: not box.runner.busy, timeout=PATIENCE_MS)
        return flow_of(box.flow.layer).compute()

    return draw


@pytest.mark.parametrize("store", [lambda flow: flow, lazy], ids=["memory", "lazy"])
def test_draw_erase_and_undo(viewer, panel, draw, store):
    box, place = panel.corrections, Placement.of(viewer.add_image(SQUARE, **TRANSFORMS["turned"]))
    vectors = show_flow(viewer, flow_layers(place.place(store(WRONG)), "a"))
    flow = draw(box.stroke_button, STROKE)
    np.testing.assert_array_equal(flow.angle, tf.correct_flow(WRONG, tf.Stroke(STROKE)).angle)
    flow = draw(box.erase_button, CORNER)
    assert flow.erased.sum() == 16
    np.testing.assert_array_equal(viewer.layers["corrections: a"].data, SQUARE + 2 * flow.erased)
    assert np.ptp(np.asarray(viewer.layers["orientation: a"].data)[4:]) == 0
    assert not any(viewer.layers[name].editable for name in ("orientation: a", "corrections: a"))

    flow = draw(box.undo_button)
    assert (flow.erased.sum(), flow.corrected.sum()) == (0, SQUARE.sum())
    np.testing.assert_array_equal(draw(box.undo_button).angle, WRONG.angle)
    assert "corrections: a" not in viewer.layers
    assert box.flow.layer is vectors


def test_a_new_run_leaves_a_corrected_flow(qtbot, viewer, panel, draw):
    vectors = show_flow(viewer, flow_layers(WRONG, "a"))
    draw(panel.corrections.stroke_button, STROKE)
    assert show_flow(viewer, flow_layers(WRONG, "a")) is not vectors
    qtbot.waitUntil(lambda: "drawn corrections" not in viewer.layers)
    assert flow_of(vectors).corrected.any()
    assert not viewer.layers["corrections: a"].visible


def test_a_stroke_off_the_flow_is_removed_and_holds_up_no_other(qtbot, viewer, panel, draw):
    box = panel.corrections
    show_flow(viewer, flow_layers(WRONG, "a"))
    draw(box.stroke_button, [(-50, 0), (-50, 30)])
    qtbot.waitUntil(lambda: not box.undo_button.enabled)
    assert "outside the flow" in box.runner.message.value
    assert draw(box.stroke_button, STROKE).corrected.sum() == SQUARE.sum()


def test_a_stroke_holds_for_its_own_frame(viewer, panel, draw):
    show_flow(viewer, flow_layers(tf.Flow.from_angles([WRONG.angle] * 3, step=4), "film"))
    flow = draw(panel.corrections.stroke_button, [(1, *place) for place in STROKE])
    assert flow.corrected.sum(axis=(1, 2)).tolist() == [0, SQUARE.sum(), 0]


def test_the_relaxed_flows_labels_take_the_place_of_the_measured(viewer, panel, press):
    show_flow(viewer, flow_layers(WRONG, "a"))
    press(panel, panel.run_button)
    assert [one.name for one in viewer.layers] == ["orientation: a relaxed", "a", "a relaxed"]
    assert panel.corrections.flow.layer.name == "a relaxed"


def test_a_reopened_flow_is_in_sight(viewer):
    track_view(viewer)
    image = Layer.create(np.zeros((9, 96, 96)), {}, "image")
    for data in flow_layers(Placement.of(image).starting_at([7]).place(WRONG), "a"):
        vectors = viewer.add_layer(Layer.create(*data))
    viewer.add_layer(image)
    assert (viewer.layers[0], viewer.dims.point[0]) == (image, 7)
    viewer.dims.set_point(0, 2)
    viewer.scene.camera.center = (5000, 5000)
    viewer.add_layer(Layer.create(*flow_layers(flow_of(vectors), "again")[-1]))
    assert (viewer.dims.point[0], vectors.visible) == (7, False)
    assert viewer.scene.camera.center[-1] < 96


def test_a_files_pixel_size_reaches_its_layers_and_their_masks(
    viewer, open_panel, stripes, tmp_path
):
    stack, metadata = np.stack([stripes(10), stripes(60)]), {"unit": "um", "axes": "CYX"}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    tifffile.imwrite(tmp_path / "cells.tif", (np.indices((96, 128))[1] // 20).astype(np.uint8))
    (image,) = viewer.open(tmp_path / "a.tif")
    shapes = viewer.add_shapes([np.array(CORNER)])
    panel = open_panel(EstimateFlow)
    viewer.layers.remove(image)
    channels = [viewer.add_layer(one) for one in stack_to_images(image, 0)]
    (cells,) = viewer.open(tmp_path / "cells.tif", layer_type="image")
    assert panel.image.layer is open_panel(EstimateFlow).image.layer is channels[1]
    for layer in (image, shapes, *channels, cells):
        assert (Placement.of(layer).pixel_size, Placement.of(layer).unit) == ((0.25, 0.25), "µm")
    assert not Placement.of(viewer.add_image(stripes(30))).is_calibrated
