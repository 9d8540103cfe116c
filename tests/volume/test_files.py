"""A volume's flow saves, opens again, and exports."""

import re

import numpy as np
import pandas as pd
import pytest
from volume.rods import error, grain

import napari_textureflow as tf
from napari_textureflow.vectors import flow_from_vectors, vector_table


@pytest.fixture(scope="module")
def flow():
    volume = np.stack([grain((10, 20, 24), (1, 2, 2)), grain((10, 20, 24), (0, 1, -1))])
    mask = np.indices(volume.shape[1:])[2] > 3
    return tf.relax_flow(tf.estimate_volume(volume, mask=mask, voxel_size=(1, 0.5, 0.5), unit="µm"))


@pytest.mark.parametrize("ending", [".tflow", ".tflow.zarr", ".tflow.csv"])
def test_it_opens_again_whole(flow, ending, tmp_path):
    flow.save(tmp_path / f"a{ending}")
    again = tf.Flow.load(tmp_path / f"a{ending}")
    assert (again.geometry, again.settings) == (flow.geometry, flow.settings)
    assert again.fields.keys() == flow.fields.keys()
    for name, values in again.compute().fields.items():
        np.testing.assert_allclose(values, flow.fields[name], rtol=1e-4, atol=1e-6, err_msg=name)
    pd.testing.assert_frame_equal(tf.summarize(again), tf.summarize(flow), atol=1e-4)


def test_a_table_without_its_header_keeps_its_places(flow, tmp_path):
    vector_table(flow.frame(0)).to_csv(tmp_path / "a.csv", index=False)
    again = tf.Flow.load(tmp_path / "a.csv")
    assert again.pixel_size == flow.pixel_size
    assert again.lattice.step == flow.lattice.step
    np.testing.assert_allclose(tf.summarize(again).a_zy, tf.summarize(flow).a_zy[:1], atol=1e-4)


def test_an_azimuth_beyond_a_half_turn_reverses_the_elevation():
    table = {"plane": [0], "row": [0], "col": [0], "angle": [270], "elevation": [45]}
    assert error(flow_from_vectors(table).direction, (1, 1, 0)) < 0.1
    with pytest.raises(ValueError, match="elevation from -90 to 90"):
        flow_from_vectors(table | {"elevation": [120]})


def test_vtk_has_x_first_and_physical_places(flow, tmp_path):
    one = flow.frame(0)
    one.save(tmp_path / "a.vti")
    head, _, data = (tmp_path / "a.vti").read_bytes().partition(b'<AppendedData encoding="raw">')

    def attribute(pattern):
        return np.array(re.search(pattern + '="([^"]*)"', head.decode())[1].split(), float)

    np.testing.assert_allclose(attribute("Origin"), (one.positions[0, 0, 0] * one.pixel_size)[::-1])
    np.testing.assert_allclose(attribute("Spacing"), np.multiply(one.pitch, one.pixel_length)[::-1])
    start = data.index(b"_") + 9 + int(attribute('Name="direction"[^>]*offset')[0])
    vectors = np.frombuffer(data, "<f4", one.direction.size, start).reshape(one.direction.shape)
    np.testing.assert_allclose(vectors[..., ::-1], np.nan_to_num(one.direction))
    assert [path.name for path in tmp_path.iterdir()] == ["a.vti"]
    with pytest.raises(ValueError, match="one volume"):
        flow.save(tmp_path / "b.vti")
    with pytest.raises(ValueError, match="is for volumes"):
        tf.Flow.from_angles([[0]]).save(tmp_path / "b.vti")
