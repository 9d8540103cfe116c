import numpy as np
import pandas as pd
import pytest
from common import angle_error, lazy, with_fields
from napari.layers import Layer
from plugin.geometry import TRANSFORMS, ends_on

import napari_textureflow as tf
from napari_textureflow.core.angles import to_vector
from napari_textureflow.core.fields import FIELDS, HARMONICS
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.outputs import flow_layers
from napari_textureflow.plugin.layers.placement import Viewport
from napari_textureflow.plugin.layers.record import FlowRecord
from napari_textureflow.plugin.layers.vectors import vector_layer
from napari_textureflow.plugin.panels.relax import RelaxFlow

RANDOM = np.random.default_rng(0)
NOISY = tf.Flow.from_angles(RANDOM.normal(40, 6, (80, 80)), step=2)
GRID = np.indices((24, 24)).reshape(2, -1).T * 5.0 + 2


@pytest.fixture
def panel(open_panel):
    return open_panel(RelaxFlow)


@pytest.fixture
def ours(viewer):
    return viewer.add_layer(Layer.create(*flow_layers(NOISY, "noisy")[-1]))


@pytest.fixture
def relax(panel, press):
    def relax():
        assert press(panel, panel.run_button) == ""
        return panel.result.layer

    return relax


def foreign(places, angle):
    return np.stack([places, to_vector(np.broadcast_to(angle, len(places))) * 4], axis=1)


def test_the_whole_flow_is_relaxed_into_a_new_layer(viewer, panel, ours, relax):
    before = ours.data.copy()
    assert len(before) < NOISY.angle.size
    relaxed = relax()
    np.testing.assert_array_equal(flow_of(relaxed).angle, tf.relax_flow(NOISY).angle)
    np.testing.assert_array_equal(ours.data, before)
    assert len(panel.chart.plot.values) > 1
    assert not panel.chart.grab().isNull()
    assert relax() is relaxed


def test_an_edited_vector_changes_only_its_own_point(panel, ours, relax):
    centres = ours.features[["row", "col"]].to_numpy()
    data = ours.data.copy()
    data[0, 1] = to_vector(120) * np.linalg.norm(data[0, 1])
    ours.data = data[:-1]
    assert "Edited vectors" in panel.note.value
    flow = flow_of(ours)
    np.testing.assert_array_equal(flow.positions[flow.corrected], centres[:1])
    np.testing.assert_array_equal(flow.positions[flow.erased], centres[-1:])
    np.testing.assert_array_equal(flow.angle != NOISY.angle, flow.corrected | flow.erased)
    assert flow_of(relax()).angle[flow.corrected] == pytest.approx(120)


@pytest.mark.parametrize("store", [lambda flow: flow, lazy], ids=["memory", "lazy"])
def test_an_edit_keeps_the_other_fields(viewer, store):
    fields = {
        name: np.full(field.shape(1, (4, 4)), 0.5).astype(field.dtype)
        for name, field in FIELDS.items()
        if name in (*NOISY.fields, *HARMONICS, "scale", "width", "strength")
    }
    flow = tf.Flow.from_angles(np.zeros((4, 4)), step=8).replace(fields=fields)
    layer = viewer.add_layer(Layer.create(*vector_layer(flow, "all", Viewport())))
    FlowRecord.of(layer).replace(flow=store(flow)).attach(layer)
    data = layer.data.copy()
    data[0, 1] = to_vector(60) * np.linalg.norm(data[0, 1])
    data[-1, 0] += 1  # no longer one of ours
    layer.data = data
    edited = flow_of(layer).compute()
    for name in fields.keys() - {"angle", *HARMONICS}:
        np.testing.assert_array_equal(edited.fields[name].ravel()[:-1], fields[name].ravel()[:-1])
    # The turned vector takes its fibres with it.
    first = edited.fields["harmonic_cos2"] + 1j * edited.fields["harmonic_sin2"]
    turns = np.exp(2j * np.radians([59.5, *[0] * 14]))
    np.testing.assert_allclose(first.ravel()[:-1], (0.5 + 0.5j) * turns, atol=1e-4)
    assert edited.angle[0, 0] == pytest.approx(60)
    assert (edited.fields["strength"][0, -1, -1], edited.signal[-1, -1]) == (1, 0.5)
    data[-1, 0] += 100
    layer.data = data
    with pytest.raises(ValueError, match="outside the flow"):
        flow_of(layer)


def test_deleting_a_vector_moves_the_order_by_its_points_share(viewer):
    flow = with_fields(tf.Flow.from_angles(np.tile([[30], [np.nan]], (40, 80))), signal=1)
    layer = viewer.add_layer(Layer.create(*vector_layer(flow, "half", Viewport())))
    layer.data = layer.data[1:]
    change = 0.5 - tf.summarize(flow_of(layer)).order_parameter.item()
    assert 0 < change < 1 / flow.signal.size


def test_stretching_a_layer_turns_its_whole_flow(ours):
    ours.scale = (2, 1)
    expected = np.degrees(np.arctan(2 * np.tan(np.radians(NOISY.angle))))
    assert angle_error(flow_of(ours).angle, expected).max() < 1e-3


def test_calibrating_a_layer_calibrates_its_flow(ours):
    ours.scale, ours.units = (0.2, 0.2), ("um", "um")
    flow = flow_of(ours)
    assert (flow.pixel_size, flow.unit, flow.lattice) == ((0.2, 0.2), "µm", NOISY.lattice)


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_another_plugins_grid_stays_in_place(viewer, relax, transform):
    source = viewer.add_vectors(foreign(GRID, RANDOM.normal(70, 4, len(GRID))), **transform)
    start, end = ends_on(source, relax())
    np.testing.assert_allclose(
        ((start + end) / 2 - 2) / 5, np.rint((start + end - 4) / 10), atol=1e-6
    )
    down, right = (end - start).T
    assert np.median(angle_error(np.degrees(np.arctan2(-down, right)), 70)) < 2


def test_centred_vectors_are_recognised(viewer):
    data = foreign(GRID, RANDOM.uniform(0, 180, len(GRID)))
    data[:, 0] -= data[:, 1] / 2
    flow = flow_of(viewer.add_vectors(data))
    np.testing.assert_allclose(flow.positions.reshape(-1, 2), GRID, atol=1e-3)


def test_scattered_velocities_on_one_frame_of_a_stack(viewer, panel, relax):
    data = np.pad(foreign(RANDOM.uniform(0, 100, (900, 2)), 250), ((0, 0), (0, 0), (1, 0)))
    data[:, 0, 0] = 3
    source = viewer.add_vectors(data, scale=(2, 1, 1))
    panel.directed.value = True
    relaxed = relax()
    assert np.median(relaxed.features["angle"]) == pytest.approx(250, abs=0.5)
    assert relaxed.vector_style == "arrow"
    np.testing.assert_allclose(ends_on(source, relaxed)[0][:, 0], 3)


def test_bad_input_gets_a_message(viewer, panel, press):
    assert "no Vectors layer" in press(panel, panel.run_button)
    viewer.add_vectors()
    assert "has no vectors" in press(panel, panel.run_button)
    viewer.add_vectors(np.ones((5, 2, 3)))
    assert "out of the image plane" in press(panel, panel.run_button)


def test_orientationjs_table_lands_on_its_image(viewer, panel, press, relax, choose_file, tmp_path):
    image = viewer.add_image(np.zeros((120, 120)), scale=(0.5, 0.5), translate=(9, 9), units="um")
    table = pd.DataFrame({"X": GRID[:, 1], "Y": GRID[:, 0], "Slice": 0, "DX": -0.866, "DY": 0.5})
    table = table.assign(Orientation=30.0, Coherency=0.9, Energy=0.5)
    table.to_csv(choose_file(tmp_path / "OJ-Table-Vector-Field-.csv"), index=False)
    assert press(panel, panel.open_button) == ""
    relaxed = relax()
    start, end = ends_on(image, relaxed)
    np.testing.assert_allclose((start + end) / 2, GRID, atol=1e-6)
    assert angle_error(relaxed.features["angle"], 30).max() < 0.1


def test_a_flow_on_disk_is_relaxed_to_disk(viewer, panel, press, choose_file, tmp_path):
    NOISY.save(tmp_path / "a.tflow.zarr")
    viewer.open(tmp_path / "a.tflow.zarr" / "zarr.json", plugin="napari-textureflow")
    path = choose_file(tmp_path / "b.tflow.zarr")
    assert press(panel, panel.disk_button) == ""
    np.testing.assert_array_equal(tf.Flow.load(path).angle, tf.relax_flow(NOISY).angle)
    assert panel.chart.plot.values


def test_an_edit_of_a_long_film_changes_one_direction_in_one_frame(viewer):
    film = tf.Flow.from_angles(np.full((30, 9, 9), 20.0), np.full((30, 9, 9), 95.0))
    viewer.add_image(np.zeros((30, 9, 9)))
    viewer.dims.set_point(0, 17)
    vectors = viewer.add_layer(Layer.create(*vector_layer(film, "film", Viewport.of(viewer))))
    vectors.data = vectors.data[1:]
    flow = flow_of(vectors)
    assert (
        np.argwhere(flow.corrected).tolist()
        == np.argwhere(flow.angle != 20).tolist()
        == [[17, 0, 0]]
    )
    assert (flow.angle[17, 0, 0], flow.signal[17, 0, 0]) == (95, 0.5)


def test_either_line_of_a_cross_edits_its_point(viewer):
    check = tf.Flow.from_angles([[88, 2, 5, 7]], step=8, period=90)
    layer = viewer.add_layer(Layer.create(*vector_layer(check, "check", Viewport())))
    assert len(layer.data) == len(layer.features) == 8
    assert not flow_of(layer).corrected.any()
    data = layer.data.copy()
    for line, angle in ((4, 178 - 8), (1, 2 + 20), (5, 92 + 20)):  # each about its centre
        turned = to_vector(angle) * np.linalg.norm(data[line, 1])
        data[line] = data[line, 0] + (data[line, 1] - turned) / 2, turned
    layer.data = data[:-1]
    np.testing.assert_allclose(flow_of(layer).angle, [[80, 22, 5, np.nan]], atol=1e-3)
