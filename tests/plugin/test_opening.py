"""Other programs' images and regions in the window."""

import mrcfile
import numpy as np
import pytest
import tifffile
from napari.layers._layer_actions import _split_stack
from npe2 import PluginManager
from PIL import Image
from qtpy.QtWidgets import QFileDialog
from roifile import ImagejRoi, roiwrite

import napari_textureflow as tf
from napari_textureflow.core.units import Calibration
from napari_textureflow.plugin import files
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.pixel_size import TYPED_KEY, calibration_of
from napari_textureflow.plugin.layers.placement import Placement, Viewport
from napari_textureflow.plugin.panels.analyze.inputs import AnalysisInput
from napari_textureflow.plugin.panels.analyze.options import Options
from napari_textureflow.plugin.panels.estimate import EstimateFlow
from napari_textureflow.recipe import Recipe
from napari_textureflow.vectors import flow_from_vectors

PLUGIN = "napari-textureflow"


@pytest.fixture(autouse=True)
def current_viewer(monkeypatch, viewer):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)


@pytest.fixture
def open_with_us(monkeypatch):
    def choose(path):
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
        files.open_files()

    return choose


@pytest.fixture
def stained(tmp_path, stripes):
    """A file of two planes along z, in two channels. Only actin runs at over 90 degrees."""
    pixels = np.array([[stripes(20 + z), stripes(110 + z)] for z in range(2)])
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeZ": 3}
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "actin"]}, **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata=metadata)
    return tmp_path / "a.ome.tif"


@pytest.fixture
def saved_channel(open_panel, press, choose_file, tmp_path):
    """Measures a layer that runs at 110 degrees, and gives the channel in its saved settings."""
    panel = open_panel(EstimateFlow)

    def run(layer):
        panel.image.value = layer
        press(panel, panel.run_button)
        assert np.nanmedian(flow_of(panel.result.layer).angle) == pytest.approx(110, abs=2)
        path = choose_file(tmp_path / "settings.json")
        press(panel, panel.result.recipe_button)
        return Recipe.load(path).settings.channel

    return run


def test_no_folder_or_tiff_is_claimed(tmp_path):
    for path in (tmp_path, tmp_path / "a.tif"):
        readers = PluginManager.instance().iter_compatible_readers(str(path))
        assert [reader.plugin_name for reader in readers] == ["napari"]


def test_an_instruments_file_opens_with_its_steps(viewer, tmp_path):
    with mrcfile.new(tmp_path / "a.mrc", np.zeros((2, 9, 3), np.float32)) as file:
        file.voxel_size = 2, 3, 4
    (layer,) = viewer.open(tmp_path / "a.mrc", plugin=None)
    assert (layer.scale.tolist(), layer.axis_labels) == ([4, 3, 2], ("z", "y", "x"))
    assert calibration_of(layer) == Calibration((3, 2), "Å")


def test_settings_hold_the_channel_of_a_layer(viewer, stained, open_with_us, saved_channel):
    open_with_us(stained)
    assert saved_channel(viewer.layers["a actin"]) == "actin"
    viewer.layers.clear()
    assert saved_channel(viewer.open(stained, channel_axis=1)[1]) == "actin"


@pytest.mark.parametrize("z", [0, 1])
def test_settings_hold_the_channel_under_the_slider(viewer, stained, saved_channel, z):
    (layer,) = viewer.open(stained)
    viewer.dims.set_point([0, 1], [z, 1])
    assert saved_channel(layer) == "actin"


def test_settings_hold_the_channel_of_a_split_stack(viewer, stained, stripes, saved_channel):
    viewer.open(stained)
    _split_stack(viewer.layers, axis=1)
    assert saved_channel(viewer.layers[1]) == "actin"
    viewer.layers.clear()
    viewer.add_image(np.array([stripes(20), stripes(110)]))
    _split_stack(viewer.layers)
    assert saved_channel(viewer.layers[1]) == 1


@pytest.mark.parametrize(("label", "channel"), [("channel", 1), ("t", None)])
def test_without_a_file_an_axis_of_channels_is_known_by_its_label(
    viewer, stripes, saved_channel, label, channel
):
    layer = viewer.add_image(np.array([stripes(20), stripes(110)]), axis_labels=(label, "y", "x"))
    viewer.dims.set_point(0, 1)
    assert saved_channel(layer) == channel


@pytest.mark.parametrize(
    ("side", "size"), [(1, (0.5, "µm")), (0.5, (0.5, "µm")), (500, (0.5, "µm")), (2, (2, "unit"))]
)
def test_a_scale_without_a_unit_gets_its_files(viewer, stained, side, size):
    (layer,) = viewer.open(stained, scale=(1, 1, side, side))
    assert calibration_of(layer) == Calibration((size[0], size[0]), size[1])
    layer.metadata[TYPED_KEY] = "7 nm"
    assert calibration_of(layer) == Calibration((7, 7), "nm")


def test_a_kymograph_has_no_pixel_size(viewer, stripes):
    assert calibration_of(viewer.add_image(stripes(), scale=(2, 0.5), units=("s", "um"))) is None


def test_a_data_bar_gets_no_flow(viewer, open_panel, press, stripes, tmp_path):
    tags = [(34682, "s", 0, "[Image]\r\nResolutionX=128\r\nResolutionY=70\r\n")]
    tifffile.imwrite(tmp_path / "a.tif", stripes(), extratags=tags, metadata=None)
    viewer.open(tmp_path / "a.tif")
    panel = open_panel(EstimateFlow)
    press(panel, panel.run_button)
    flow = flow_of(panel.result.layer)
    assert 60 < flow.positions[np.isfinite(flow.angle)][:, 0].max() < 70


@pytest.mark.parametrize("mode", ["P", "LA"])
def test_what_napari_misreads_is_not_measured(
    viewer, open_panel, press, open_with_us, stripes, tmp_path, mode
):
    colours = np.uint8(np.dstack([stripes(a) for a in (30, 32, 34)]) * 90 + 128)
    Image.fromarray(colours).convert(mode).save(tmp_path / "a.tif")
    viewer.open(tmp_path / "a.tif")
    panel = open_panel(EstimateFlow)
    assert "IO Utilities > Open file" in press(panel, panel.run_button)
    open_with_us(tmp_path / "a.tif")
    press(panel, panel.run_button)
    assert np.nanmedian(flow_of(panel.result.layer).angle) == pytest.approx(32, abs=3)


@pytest.mark.parametrize("positions", [(0, 0), (2, 0)])
def test_rois_lie_on_their_image_and_keep_their_names(viewer, tmp_path, positions):
    square = np.array([(0, 0), (10, 0), (10, 10), (0, 10)])
    rois = [ImagejRoi.frompoints(square * 2, name="cell"), ImagejRoi.frompoints(square, name="{x}")]
    rois[0].position, rois[1].position = positions
    roiwrite(tmp_path / "RoiSet.zip", rois)
    image = viewer.add_image(np.zeros((2, 30, 40)), scale=(1, 2, 2), translate=(0, 50, 9))
    (shapes,) = viewer.open(tmp_path / "RoiSet.zip", plugin=None)
    shapes.add_rectangles([shapes.data[0][[0, 2]]] if shapes.ndim == 2 else [shapes.data[0]])
    flow = files.on_its_image(tf.Flow.from_angles(image.data), viewer)
    table = tf.summarize(
        flow, AnalysisInput.of(flow, "", shapes, Options(), Viewport.of(viewer)).labels
    )
    last = table[table["frame"] == 1]
    assert list(zip(last["label"], last["area"], strict=True)) == [
        ("cell", 400),
        ("{x}", 100),
        (shapes.nshapes, 400),
    ]
    assert ("cell" in table[table["frame"] == 0]["label"].tolist()) == (positions[0] == 0)


def test_an_roi_lies_on_every_channel_of_its_slice(viewer, stained, tmp_path):
    rois = [ImagejRoi.frompoints([(0, 0), (9, 0), (9, 9)], z=z, name=str(z)) for z in (1, 0)]
    roiwrite(tmp_path / "RoiSet.zip", rois)
    viewer.open(stained)
    (shapes,) = viewer.open(tmp_path / "RoiSet.zip", plugin=None)
    assert [one[0, :2].tolist() for one in shapes.data] == [[1, 0], [1, 1], [0, 0], [0, 1]]


def test_a_table_whose_last_cells_overhang_is_laid_on_its_image(viewer):
    viewer.add_image(np.zeros((52, 52)), scale=(3, 3))
    rows, cols = 10 * np.indices((6, 6)).reshape(2, -1) + 6
    flow = flow_from_vectors({"row": rows, "col": cols, "angle": 0 * rows})
    assert files.on_its_image(flow, viewer).metadata["napari_layer"]["scale"] == [3, 3]


@pytest.mark.parametrize("axes", ["TYX", "TCYX"])
def test_a_films_interval_reaches_its_flow(viewer, open_panel, press, stripes, tmp_path, axes):
    film = np.array([[stripes(20 * time + 50 * one) for one in range(2)] for time in range(3)])
    film, metadata = film if "C" in axes else film[:, 0], {"axes": axes, "finterval": 4}
    tifffile.imwrite(tmp_path / "a.tif", film.astype("f4"), imagej=True, metadata=metadata)
    viewer.open(tmp_path / "a.tif")
    panel = open_panel(EstimateFlow)
    panel.frames.value = (0,)
    press(panel, panel.run_button)
    assert tf.summarize(flow_of(panel.result.layer))["time"].tolist() == [0, 4, 8]


def test_a_typed_pixel_size_reaches_the_layers(viewer, open_panel, press, stripes):
    def sizes():
        return {(Placement.of(one).pixel_size[0], Placement.of(one).unit) for one in lying}

    lying = [viewer.add_image(stripes()), viewer.add_shapes([np.array([(5, 5), (40, 40)])])]
    panel = open_panel(EstimateFlow)
    press(panel, panel.run_button)
    lying.append(panel.result.layer)
    for text, size in (("0.25 um", (0.25, "µm")), ("30 nm", (30, "nm")), ("", (1, "pixel"))):
        panel.pixel_size.value = text
        panel.pixel_size.native.editingFinished.emit()
        assert sizes() == {size}
        press(panel, panel.run_button)
        assert panel.result.layer is lying[2]
        assert (flow_of(lying[2]).pixel_size[0], flow_of(lying[2]).unit) == size
