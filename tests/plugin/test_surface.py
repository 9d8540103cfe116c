import numpy as np
import pytest

import napari_textureflow as tf
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.patches import patch_layer_options
from napari_textureflow.plugin.panels.retexture import Retexture
from napari_textureflow.samples import TEXTURES


@pytest.fixture
def flow(viewer):
    angle = np.full((20, 24), 70.0)
    angle[:, 12:] = np.nan
    made = tf.Flow.from_angles(angle, step=4)
    show_flow(viewer, flow_layers(made, "flow"))
    return made


def test_another_image_s_patch_is_painted_as_the_api_does(viewer, flow, open_panel, press):
    swatch = TEXTURES["twill"].swatch(80)
    viewer.add_image(swatch, name="cloth")
    box = np.array([[8, 8], [8, 71], [71, 71], [71, 8]])
    viewer.add_shapes([box], **patch_layer_options("cloth", (80, 80)))
    panel = open_panel(Retexture)
    for seed in (0, 5):
        panel.seed.value = seed
        assert press(panel, panel.run_button) == ""
    (painted,) = (layer.data for layer in viewer.layers if "retextured" in layer.name)
    assert np.array_equal(painted[..., :3], tf.synthesize(swatch[8:72, 8:72], flow, seed=5))
    assert (painted[:, :44, 3] == 255).all()
    assert not painted[:, 48:, 3].any()


def test_it_asks_for_a_flow(open_panel, press):
    panel = open_panel(Retexture)
    assert "no flow yet" in press(panel, panel.run_button)


@pytest.mark.usefixtures("flow")
def test_it_asks_for_a_patch(open_panel, press):
    panel = open_panel(Retexture)
    assert "Select patch" in press(panel, panel.run_button)


@pytest.mark.usefixtures("flow")
def test_the_patch_s_image_makes_way_for_the_flow_s(viewer, open_panel, press):
    own = viewer.add_image(np.zeros((80, 96)))
    cloth = viewer.add_image(TEXTURES["twill"].swatch(80), name="cloth")
    viewer.add_shapes([[[8, 8], [71, 71]]], **patch_layer_options("cloth", (80, 80)))
    panel = open_panel(Retexture)
    assert press(panel, panel.run_button) == ""
    assert own.visible
    assert not cloth.visible
