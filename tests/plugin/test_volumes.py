"""A volume in the window: measured, drawn in every view, saved and analysed."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from volume.rods import error, grain, unit

import napari_textureflow as tf
from napari_textureflow.pictures.colours import direction_colours
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.pixel_size import TYPED_KEY, voxel_size_of
from napari_textureflow.plugin.layers.placement import Placement
from napari_textureflow.plugin.layers.view_tracker import track_view
from napari_textureflow.plugin.panels.analyze import Analyze
from napari_textureflow.plugin.panels.estimate import EstimateFlow
from napari_textureflow.plugin.panels.relax import RelaxFlow
from napari_textureflow.recipe import Recipe

DIRECTION = unit([0.5, -0.4, 0.75])
VOXEL = (1.0, 0.5, 0.5)
MICRONS = {"scale": VOXEL, "units": ["µm"] * 3}


@pytest.fixture(scope="module")
def volume():
    return grain((32, 32, 32), DIRECTION)[::2]


@pytest.fixture
def shown(viewer):
    """A film of two volumes and its flow, moved and with oblong voxels."""
    image = viewer.add_image(
        np.zeros((2, 16, 32, 32)), scale=(3, *VOXEL), translate=(0, 7, -20, 5), name="stack"
    )
    flow = tf.Flow.from_directions(np.broadcast_to(DIRECTION, (2, 4, 8, 8, 3)), step=4)
    track_view(viewer)
    flow = Placement.of(image).place(flow.replace(pixel_size=VOXEL, unit="unit"))
    return show_flow(viewer, flow_layers(flow, "flow"))


def test_a_stack_is_a_volume_only_on_request_and_gives_the_librarys_answer(
    viewer, open_panel, press, choose_file, tmp_path, volume
):
    viewer.add_image(volume, name="v", **MICRONS)
    panel = open_panel(EstimateFlow)
    assert panel.kind.value is None
    panel.kind.value = "fibres"
    assert "no meaning for a volume" in press(panel, panel.preview_button)
    assert press(panel, panel.run_button) == ""
    flow = flow_of(viewer.layers["v flow"])
    wanted = tf.estimate_volume(volume, voxel_size=VOXEL, unit="µm")
    np.testing.assert_array_equal(flow.direction, wanted.direction)
    assert "axial blur" in panel.result.text.value.lower()

    path = choose_file(tmp_path / "settings.json")
    press(panel, panel.result.recipe_button)
    assert (Recipe.load(path).volume, Recipe.load(path).pixel_size) == (True, VOXEL)
    path = choose_file(tmp_path / "flow.vti")
    press(panel, panel.result.save_button)
    assert b"VTKFile" in path.read_bytes()[:100]

    relax = open_panel(RelaxFlow)
    assert press(relax, relax.run_button) == ""
    assert np.isfinite(flow_of(viewer.layers["v flow relaxed"]).twist).any()
    assert "of a volume" in press(relax, relax.corrections.stroke_button)


def test_a_mask_and_the_frame_in_view_are_used(viewer, open_panel, press, volume):
    viewer.add_image(np.stack([0 * volume, volume]), name="v", scale=(1, *VOXEL))
    mask = np.zeros(volume.shape, np.uint8)
    mask[:, :, :16] = 1
    panel = open_panel(EstimateFlow)
    panel.kind.value, panel.mask_box.value = "fibres", viewer.add_labels(mask, scale=VOXEL)
    viewer.dims.set_current_step(0, 1)
    assert press(panel, panel.run_button) == ""
    flow = flow_of(layer := viewer.layers["v flow"])
    has_flow = np.isfinite(flow.angle).any(axis=(0, 1))
    assert has_flow.any()
    assert flow.lattice.cols[has_flow].max() < 16
    assert (flow.frame_shape, layer.translate[0]) == ((), 1)


def test_the_voxel_size_comes_from_the_layer_the_file_or_the_user(viewer, tmp_path):
    stack, facts = np.zeros((9, 16, 16), np.uint8), {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 4), metadata=facts)
    (opened,) = viewer.open(tmp_path / "a.tif", plugin="napari")
    assert voxel_size_of(opened).pixel_size == (2, 0.25, 0.25)
    track_view(viewer)
    assert tuple(opened.scale) == voxel_size_of(opened).pixel_size == (2, 0.25, 0.25)
    with pytest.raises(ValueError, match="no voxel size"):
        voxel_size_of(bare := viewer.add_image(stack))
    bare.metadata[TYPED_KEY] = "1 unit"
    assert voxel_size_of(bare).pixel_size == (1, 1, 1)
    assert voxel_size_of(viewer.add_image(stack, scale=(3, 1, 1))).pixel_size == (3, 1, 1)
    flat = viewer.add_image(stack, scale=(1, 0.2, 0.2), units=("pixel", "µm", "µm"))
    with pytest.raises(ValueError, match="distance between its planes"):
        voxel_size_of(flat)
    flat.metadata[TYPED_KEY] = "1,5 x 0.2 x 0.2 um"
    assert voxel_size_of(flat).pixel_size == (1.5, 0.2, 0.2)


@pytest.mark.parametrize("cut", [1, 2, 3, None])
def test_vectors_lie_along_the_fibres_in_every_view(viewer, qtbot, shown, cut):
    axes = [axis for axis in (1, 2, 3) if axis != cut]
    viewer.dims.order = (0, *[cut] * bool(cut), *axes)
    viewer.dims.ndisplay = len(axes)
    viewer.dims.current_step = (1, 5, 5, 5)
    viewer.reset_view()
    sliders = [axis for axis in range(4) if axis not in axes]
    place = np.array([1, 5, 5, 5])[sliders]
    qtbot.waitUntil(lambda: (shown.data[:, 0, sliders] == place).all() and len(shown.data) > 8)
    seen = DIRECTION * np.isin((1, 2, 3), axes)
    assert error(unit(shown.data[:, 1, 1:] * VOXEL), unit(seen)).max() < 0.1
    centres = shown.data[:, 0] + shown.data[:, 1] / 2
    np.testing.assert_allclose((centres[:, axes] - 1.5) % 4, 0, atol=1e-6)
    assert tuple(shown.translate) == (0, 7, -20, 5)
    colours = direction_colours(shown.features["angle"], shown.features["elevation"])
    np.testing.assert_allclose(shown.edge_color, colours, atol=0.06)


@pytest.mark.parametrize("ending", [".tflow", ".tflow.csv", ".tflow.zarr"])
def test_a_saved_volume_reopens_in_its_place(viewer, shown, tmp_path, ending):
    (path,) = shown.save(str(tmp_path / f"a{ending}"), plugin="napari-textureflow")
    index = "/zarr.json" * ending.endswith("zarr")
    opened = viewer.open(path + index, plugin="napari-textureflow")[-1]
    assert Placement.of(opened) == Placement.of(shown)
    np.testing.assert_allclose(flow_of(opened).direction, flow_of(shown).direction, atol=1e-4)


def test_edits_that_a_volume_cannot_follow_are_refused(viewer, qtbot, shown):
    viewer.dims.ndisplay = 3
    qtbot.waitUntil(lambda: len(shown.data) > 0)
    shown.scale = (3, 2, 0.5, 0.5)
    with pytest.raises(ValueError, match="changed shape"):
        flow_of(shown)
    shown.data = shown.data[1:]
    with pytest.raises(ValueError, match="were edited"):
        flow_of(shown)


def test_analyze_gives_the_librarys_tables(
    viewer, qtbot, open_panel, press, choose_file, tmp_path, shown
):
    labels = np.ones((16, 32, 32), np.uint8)
    labels[8:, :, 16:] = 2
    panel = open_panel(Analyze)
    panel.regions.value = viewer.add_labels(labels, scale=VOXEL, translate=(7, -20, 5))
    panel.measure.value = next(one for one in panel.measure.choices if "depth" in one.title)
    panel.boxes.controls["axis"].value = "0 0 -9, 5 0 -9"
    panel.run()
    qtbot.waitUntil(lambda: panel.table.frame is not None and not panel.busy, timeout=60_000)
    wanted = tf.summarize(flow_of(shown), labels, by="depth", axis=[(0, 0, -9), (5, 0, -9)])
    pd.testing.assert_frame_equal(panel.table.frame, wanted)
    assert {"Against depth", "Directions"} <= set(panel.plots.kind.choices)
    panel.plots.kind.value, path = "Directions", choose_file(tmp_path / "directions.svg")
    assert press(panel, panel.plot_button) == f"Saved {path.name}."
    for button in (panel.defects_button, panel.find_button, panel.boundary_button):
        assert "volume" in press(panel, button)


def test_a_volume_that_is_opened_after_a_commands_flow_goes_under_it(viewer):
    track_view(viewer)
    flow = tf.Flow.from_directions(np.ones((4, 4, 4, 3)), step=2)
    vectors = show_flow(viewer, flow_layers(flow.replace(pixel_size=VOXEL, unit="µm"), "flow"))
    image = viewer.add_image(np.zeros((8, 8, 8)), **MICRONS)
    assert (viewer.layers[0], viewer.layers[-1]) == (image, vectors)
