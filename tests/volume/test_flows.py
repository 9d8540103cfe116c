"""Interpolating, relaxing and summarising a volume's flow."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from volume.rods import error

import napari_textureflow as tf
from napari_textureflow import samples

Z, Y, X = np.indices((14, 14, 14), float)
INNER = np.s_[1:-1, 1:-1, 1:-1]


def flow_of(z, y, x, **options):
    return tf.Flow.from_directions(np.stack(np.broadcast_arrays(z, y, x, Z)[:3], -1), **options)


def plies(step=1):
    return flow_of(0, Z < 7, Z >= 7, step=step)


def test_dense_follows_a_turn_over_the_pole_and_keeps_a_boundary():
    dense = flow_of(1, 0, np.tan((X - 6.5) / 10), step=3).dense()
    turn = ((np.arange(42) - 1) / 3 - 6.5) / 10
    expected = np.stack([np.cos(turn), 0 * turn, np.sin(turn)], -1)
    assert error(dense.direction, expected)[..., 1:-1].max() < 0.1
    assert np.unique(plies(3).dense().azimuth.round(3)).tolist() == [0, 90]


def test_relaxation_mends_outliers_and_holes_and_keeps_plies():
    truth = plies().direction
    vectors = truth.copy()
    vectors[3, 4, 5], vectors[9:12, 5:8, 5:8] = (1, 0, 0), np.nan
    flow = tf.relax_flow(tf.Flow.from_directions(vectors))
    assert error(flow.direction, truth).max() < 0.1
    assert flow.inferred.sum() == 28


def test_relaxation_rejects_noise_and_smooths_jitter():
    noise = np.random.default_rng(0).normal(size=(*Z.shape, 3))
    assert np.isfinite(tf.relax_flow(tf.Flow.from_directions(noise)).angle).mean() < 0.03
    flow = tf.Flow.from_directions(0.12 * noise + (0, 0, 1))
    before, after = (np.mean(error(f.direction, (0, 0, 1))) for f in (flow, tf.relax_flow(flow)))
    assert after < 0.7 * before


@pytest.mark.parametrize(
    ("vectors", "name", "expected"),
    [
        ((0, X + 20, -(Y + 20)), "bend", 1 / np.hypot(X + 20, Y + 20)),
        (
            (Z + 20, Y + 20, X + 20),
            "splay",
            2 / np.sqrt((X + 20) ** 2 + (Y + 20) ** 2 + (Z + 20) ** 2),
        ),
        ((0, -np.sin(0.05 * Z), np.cos(0.05 * Z)), "twist", 0.05 + 0 * Z),
    ],
)
def test_bend_splay_and_twist(vectors, name, expected):
    flow = tf.relax_flow(flow_of(*vectors, step=2))
    for other in ("bend", "splay", "twist"):
        wanted = expected[INNER] / 2 * (other == name)
        np.testing.assert_allclose(getattr(flow, other)[INNER], wanted, atol=5e-4)
    row = tf.summarize(flow.replace(pixel_size=(0.5,) * 3, unit="µm")).iloc[0]
    assert row[f"mean_{name}"] == pytest.approx(expected.mean(), rel=0.03)


def test_the_tensor_whole_by_label_and_by_depth():
    flow = plies(2).replace(pixel_size=(3.0, 1.0, 1.0), unit="µm")
    whole = tf.summarize(flow).iloc[0]
    assert whole[["a_zz", "a_yy", "a_xx", "a_yx"]].tolist() == pytest.approx(
        [0, 0.5, 0.5, 0], abs=1e-6
    )
    assert (whole.order_parameter, whole.volume) == pytest.approx((0.25, 3 * 28**3))
    assert np.isnan(whole.mean_azimuth)
    labels = np.zeros((28, 28, 28), int)
    labels[:5, :3], labels[13:17, 20:] = 7, 2
    table = tf.summarize(flow, labels)
    assert table.label.tolist() == [2, 7]
    assert table.a_yy.tolist() == pytest.approx([0.25, 1])
    pd.testing.assert_frame_equal(tf.summarize(flow, da.from_array(labels, 9)), table)
    profile = tf.summarize(flow, by="depth")
    np.testing.assert_allclose(profile.depth, 1.5 + 6 * np.arange(14))
    np.testing.assert_allclose(profile.mean_azimuth, [90] * 7 + [0] * 7, atol=1e-3)


def test_a_summary_adds_up_its_blocks():
    vectors = np.random.default_rng(0).normal(size=(3, 70, 70, 3))
    flow = tf.Flow.from_directions(vectors)
    expected = np.mean(flow.direction[..., 0] * flow.direction[..., 2])
    assert tf.summarize(flow).a_zx[0] == pytest.approx(expected, abs=1e-6)


def test_the_helix_angle_is_that_of_the_sample_from_either_end():
    sample = samples.wound_tube(24)
    flow, expected = (
        tf.Flow.from_directions(sample.direction),
        np.degrees(np.arcsin(sample.direction[..., 0])),
    )
    for axis in (sample.axis, sample.axis[::-1]):
        np.testing.assert_allclose(tf.helix_angle(flow, axis), expected, atol=0.01)
    inner = expected > 40
    assert 40 < tf.summarize(flow, inner, axis=sample.axis).helix_angle[0] < 60


@pytest.mark.parametrize(
    "use",
    [
        tf.angle_distribution,
        tf.find_defects,
        tf.find_regions,
        tf.trace_streamlines,
        tf.track_defects,
        lambda flow: tf.choose_radius([flow]),
        lambda flow: tf.angle_to_boundary(flow, Z > 3),
        lambda flow: tf.map_boundary_angle(flow, Z > 3),
        lambda flow: tf.synthesize(np.random.default_rng(0).random((32, 32)), flow),
        lambda flow: flow.order,
    ],
)
def test_what_is_for_planes_says_so(use):
    with pytest.raises(ValueError, match="is for planes"):
        use(plies())
