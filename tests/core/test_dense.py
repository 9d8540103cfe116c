import pickle

import dask.array as da
import numpy as np
import pytest
from common import angle_error, with_fields
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow.measure import dense


@pytest.mark.parametrize("step", [2, 3, 5])
@pytest.mark.parametrize("period", [90, 180, 360])
def test_a_smooth_field_is_bilinear_on_the_circle(step, period):
    rng = np.random.default_rng(step)
    unwrapped, scale = rng.uniform(-8, 8, (7, 9)), rng.uniform(0.5, 2, (7, 9))
    flow = with_fields(tf.Flow.from_angles(unwrapped, step=step, period=period), scale=scale)
    at = (np.indices(flow.image_shape) - (step - 1) / 2) / step
    expected = [ndimage.map_coordinates(v, at, order=1, mode="nearest") for v in (unwrapped, scale)]
    found = flow.dense()
    assert angle_error(found.angle, expected[0], period).max() < 1e-3
    assert ((found.angle >= 0) & (found.angle < period)).all()
    np.testing.assert_allclose(found.scale, expected[1], rtol=1e-5)


def test_discontinuities_and_holes_stay_sharp():
    angle = np.array([[10.0, 10.0, 80.0, np.nan]])
    found = tf.Flow.from_angles(angle, step=4).dense().angle
    np.testing.assert_array_equal(found, np.kron(angle, np.ones((4, 4))))


def test_overlapping_flows_are_not_mixed_when_their_ranks_swap():
    flow = tf.Flow.from_angles([[10.0, 74.0]], [[70.0, 14.0]], step=2).dense()
    np.testing.assert_allclose(flow.angle[0], [10, 11, 73, 74])
    np.testing.assert_allclose(flow.directions[1].angle[0], [70, 71, 13, 14])


def test_curvature_keeps_its_size_where_the_angle_wraps():
    flow = tf.Flow.from_angles([[179.0, 1.0]], step=4)
    found = with_fields(flow, kappa_t=[[-0.1, 0.1]], kappa_n=[[0.05, -0.05]]).dense()
    sign = np.where(found.angle > 90, -1, 1)
    np.testing.assert_allclose(found.kappa_t * sign, 0.1, atol=2e-3)
    np.testing.assert_allclose(found.kappa_n * sign, -0.05, atol=2e-3)


def test_pixels_beyond_the_lattice_have_no_flow():
    flow = tf.Flow.from_angles(np.zeros((2, 2)), step=4, origin=(41.5, 1.5)).dense()
    assert np.isnan(flow.angle[:40]).all()
    assert flow.background[:40].all()
    assert (flow.angle[40:] == 0).all()


def test_lazy_frames_in_tiles_match(monkeypatch):
    monkeypatch.setattr(dense, "TILE_SIDE", 13)
    maps = np.random.default_rng(0).uniform(0, 180, (2, 2, 9, 11))
    flow = tf.Flow.from_angles(*maps, step=3)
    lazy = flow.replace(fields={k: da.from_array(v, chunks=4) for k, v in flow.fields.items()})
    assert lazy.dense().is_lazy
    for name, values in lazy.dense().compute().frame(1).fields.items():
        np.testing.assert_array_equal(values, flow.frame(1).dense().fields[name])


def test_a_field_is_interpolated_once_and_only_when_it_is_read(monkeypatch):
    made, interpolate = [], dense.interpolate
    monkeypatch.setattr(dense, "interpolate", lambda *a: (made.extend(a[-1]), interpolate(*a)))
    found = tf.Flow.from_angles([[10.0, 20.0]], step=4).dense()
    assert "signal" in found.fields
    assert "width" not in found.fields
    assert np.shares_memory(found.confidence, found.confidence)
    assert made == ["confidence"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).angle, found.angle)


def test_fields_in_double_precision_are_interpolated_too():
    flow = tf.Flow.from_angles([[10.0, 20.0]], step=4)
    double = flow.replace(fields={name: one.astype(float) for name, one in flow.fields.items()})
    for name, values in double.dense().fields.items():
        np.testing.assert_array_equal(values, flow.dense().fields[name])


def test_a_dense_flow_keeps_its_values_when_its_source_is_edited():
    flow = tf.Flow.from_angles([[10, 20]], step=4)
    dense = flow.dense()
    flow.angle[:] = 70
    assert dense.angle.max() <= 20
