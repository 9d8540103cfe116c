import numpy as np
import pytest

import napari_textureflow as tf
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.patches import patch_layer_options
from napari_textureflow.plugin.layers.placement import Placement
from napari_textureflow.plugin.panels.analyze.defects import show_faults
from napari_textureflow.plugin.panels.surface import SurfacePanel
from napari_textureflow.samples import TEXTURES


@pytest.fixture
def scene(viewer, stripes):
    """The second frame of a stack that is scaled and moved, and its flow."""
    frames = np.stack([stripes(10, (80, 96)), stripes(70, (80, 96))])
    image = viewer.add_image(frames, scale=(1, 2, 2), translate=(0, 10, 30))
    angle = np.full((20, 24), 70.0)
    angle[:, 18:] = np.nan
    flow = Placement.of(image).starting_at([1]).place(tf.Flow.from_angles(angle, step=4))
    show_flow(viewer, flow_layers(flow, "flow"))
    return frames[1], flow


def test_the_image_is_flattened_beside_itself(viewer, scene, open_panel, press):
    panel = open_panel(SurfacePanel)
    assert press(panel, panel.flatten_button) == ""
    flat = viewer.layers["flow flattened"]
    assert np.array_equal(flat.data[0], tf.flatten(*scene).filled())
    assert flat.extent.world[0, -1] > viewer.layers[0].extent.world[1, -1]


def test_another_image_s_patch_is_painted_as_the_api_does(viewer, scene, open_panel, press):
    swatch = TEXTURES["twill"].swatch(80)
    cloth = viewer.add_image(swatch, name="cloth")
    box = np.array([[8, 8], [8, 71], [71, 71], [71, 8]])
    viewer.add_shapes([box], **patch_layer_options("cloth", (80, 80)))
    panel = open_panel(SurfacePanel)
    for angle in (0, 30):
        panel.angle.value = angle
        assert press(panel, panel.run_button) == ""
    (painted,) = (layer.data for layer in viewer.layers if "retextured" in layer.name)
    assert np.array_equal(painted[0], tf.retexture(*scene, swatch[8:72, 8:72], angle=30))
    assert viewer.layers[0].visible
    assert not cloth.visible


def test_a_picture_is_laid_at_the_last_point_inside_the_outline(viewer, scene, open_panel, press):
    panel = open_panel(SurfacePanel)
    logo = viewer.add_image(np.eye(9)).data
    viewer.add_points([[0, 0], [10 + 2 * 30, 30 + 2 * 20]])
    mask = np.zeros((80, 96), np.uint8)
    mask[:32] = 1
    panel.mask.value = viewer.add_labels(mask, scale=(2, 2), translate=(10, 30))
    assert press(panel, panel.picture_button) == ""
    expected = tf.lay_picture(*scene, logo, centre=(30, 20), mask=mask)
    assert np.array_equal(viewer.layers["flow with picture"].data[0], expected)


def test_faults_are_ringed_on_their_image(viewer, scene):
    mismatch = np.full((1, 20, 24), 0.1, np.float32)
    mismatch[0, 10, 8] = 0.5
    flow = scene[1].replace(fields={**scene[1].fields, "mismatch": mismatch})
    for threshold in (100, 8, 8):
        show_faults(viewer, flow, "flow", tf.find_faults(flow, threshold=threshold))
    (points,) = (layer for layer in viewer.layers if "faults" in layer.name)
    (place,) = points.data
    assert points.data_to_world(place) == viewer.layers[0].data_to_world((1, 41.5, 33.5))


def test_it_asks_for_what_is_missing(viewer, open_panel, press):
    panel = open_panel(SurfacePanel)
    assert "no flow yet" in press(panel, panel.run_button)
    show_flow(viewer, flow_layers(tf.Flow.from_angles(np.zeros((8, 8)), step=4), "flow"))
    assert "Open the image" in press(panel, panel.flatten_button)
    viewer.add_image(np.zeros((32, 32)))
    assert "Select patch" in press(panel, panel.run_button)
    assert "Open the picture" in press(panel, panel.picture_button)
