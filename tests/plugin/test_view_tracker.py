import numpy as np
import pytest
from common import lazy
from napari.layers import Layer

import napari_textureflow as tf
from napari_textureflow.core.flow import Texture
from napari_textureflow.plugin.layer_flow import LayerFlow, flow_of
from napari_textureflow.plugin.layers.outputs import flow_layers
from napari_textureflow.plugin.layers.view_tracker import track_view


@pytest.fixture
def show(viewer):
    def show(flow):
        track_view(viewer)
        return [viewer.add_layer(Layer.create(*data)) for data in flow_layers(flow, "flow")][-1]

    return show


def look_at(viewer, centre, zoom):
    viewer.scene.camera.center, viewer.scene.camera.zoom = centre, zoom


@pytest.mark.parametrize("store", [lambda flow: flow, lazy], ids=["memory", "lazy"])
def test_vectors_follow_the_zoom(qtbot, viewer, show, store):
    flow = tf.Flow.from_angles(np.indices((900, 900)).sum(axis=0) % 180)
    vectors = show(store(flow))
    qtbot.waitUntil(lambda: 1000 < len(vectors.data) < 4000)
    look_at(viewer, (700, 200), 25)
    qtbot.waitUntil(lambda: vectors.features["row"].between(670, 730).all())
    shown = vectors.features
    assert set(np.diff(np.unique(shown["col"]))) == {1}
    np.testing.assert_array_equal(shown["angle"], (shown["row"] + shown["col"]) % 180)
    assert flow_of(vectors).lattice == flow.lattice

    look_at(viewer, (-5000, 0), 25)
    qtbot.waitUntil(lambda: len(vectors.data) == 0)
    viewer.reset_view()
    qtbot.waitUntil(lambda: len(vectors.data) > 1000)
    assert len(np.unique(vectors.edge_color, axis=0)) > 5


def test_vectors_follow_the_slider(qtbot, viewer, show):
    vectors = show(tf.Flow.from_angles(np.arange(40.0)[:, None, None] * np.ones((20, 20))))
    for frame in (33, 2):
        viewer.dims.set_point(0, frame)
        qtbot.waitUntil(lambda frame=frame: set(vectors.data[:, 0, 0]) == {frame})
        assert set(vectors.features["angle"]) == set(vectors.features["frame"]) == {frame}
    assert viewer.dims.nsteps[0] == 40


def test_an_edited_layer_stops_following(qtbot, viewer, show):
    vectors = show(tf.Flow.from_angles(np.zeros((300, 300))))
    vectors.data[0, 1] *= 2
    edited = vectors.data.copy()
    look_at(viewer, (50, 50), 30)
    qtbot.wait(250)
    np.testing.assert_array_equal(vectors.data, edited)


def test_the_length_control_keeps_vectors_centred(qtbot, show):
    vectors = show(tf.Flow.from_angles(np.full((20, 20), 30.0), step=4))
    vectors.length = 3
    centres = vectors.features[["row", "col"]].to_numpy()
    qtbot.waitUntil(lambda: np.allclose(vectors.data[:, 0] + 1.5 * vectors.data[:, 1], centres))
    assert LayerFlow.of(vectors).origin == "whole"


def test_crossing_families_are_both_drawn(show):
    vectors = show(tf.Flow.from_angles(np.full((9, 9), 30.0), np.full((9, 9), 110.0)))
    assert vectors.features["angle"].value_counts().to_dict() == {30: 81, 110: 81}


def test_each_textures_colours_wrap_at_its_own_period(show):
    flow = tf.Flow.from_angles([[0.0, 89.9, 179.9]])
    texture = np.array([[[1, 2, 1]]], np.uint8)
    vectors = show(
        flow.replace(fields={**flow.fields, "texture": texture}, textures=(Texture(), Texture(90)))
    )
    assert np.ptp(vectors.edge_color, axis=0).max() < 0.01


def test_a_wide_view_of_a_slide_is_read_once(qtbot, viewer, show):
    reads = []

    def counted(block):
        reads.append(block.size)
        return block

    flow = lazy(tf.Flow.from_angles(np.indices((900, 900)).sum(axis=0) % 180), "auto")
    angle = flow.fields["angle"].map_blocks(counted, meta=np.empty((), np.float32))
    vectors = show(flow.replace(fields={**flow.fields, "angle": angle}))
    qtbot.waitUntil(lambda: len(vectors.data) > 0)
    reads.clear()
    look_at(viewer, (700, 200), 3)
    qtbot.waitUntil(lambda: vectors.features["row"].min() > 500)
    shown = vectors.features
    np.testing.assert_array_equal(shown["angle"], (shown["row"] + shown["col"]) % 180)
    assert not reads


def test_labels_show_while_they_are_selected(qtbot, viewer, show):
    vectors = show(tf.Flow.from_angles(np.zeros((20, 20))))
    labels, selection = viewer.layers["orientation: flow"], viewer.layers.selection
    qtbot.wait(100)
    assert not labels.visible
    selection.active = labels
    qtbot.waitUntil(lambda: labels.visible)
    selection.active = vectors
    qtbot.waitUntil(lambda: not labels.visible)

    selection.active = labels
    qtbot.waitUntil(lambda: labels.visible)
    labels.visible = False
    labels.visible = True
    selection.active = vectors
    qtbot.wait(100)
    assert labels.visible
