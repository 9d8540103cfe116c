"""Defects of fields that are built around them."""

import numpy as np
import pandas as pd
import pytest
from analysis.known import plane, uniform, winding, wobble
from common import lazy

import napari_textureflow as tf
from napari_textureflow.analysis.cores import fit_cores
from napari_textureflow.core.angles import difference

SHAPE = (96, 96)
CORE = (40.3, 52.8)
PAIR = (30.2, 28.6, 0.5), (62.7, 66.1, -0.5)


def found(flow, **options):
    table = tf.find_defects(flow, **options).sort_values("charge", ascending=False)
    return table[["row", "col", "charge"]].to_numpy()


@pytest.mark.parametrize(
    ("charge", "period", "repeat"),
    [
        (0.5, 180, 360),
        (-0.5, 180, 120),
        (-1, 180, 90),
        (-1, 360, 180),
        (0.25, 90, 120),
        (-1 / 6, 60, 360 / 7),
    ],
)
@pytest.mark.parametrize("axis", [0, 100, 250])
def test_position_charge_and_axis(charge, period, repeat, axis):
    # The flow points along the ray at `axis`.
    angle = winding(SHAPE, (*CORE, charge), offset=axis * (1 - charge))
    (defect,) = tf.find_defects(tf.Flow.from_angles(angle, period=period)).itertuples()
    assert (defect.row, defect.col) == pytest.approx(CORE, abs=0.3)
    assert (defect.charge, defect.fit) == (pytest.approx(charge), pytest.approx(1, abs=0.05))
    assert 0 <= defect.axis < repeat
    assert difference(defect.axis, axis, repeat) == pytest.approx(0, abs=2)


@pytest.mark.parametrize("noise", [0, 10])
def test_a_whorl_is_one_defect_without_an_axis(noise):
    angle = winding(SHAPE, (*CORE, 1), offset=70) + wobble(SHAPE, 0, noise)
    (defect,) = tf.find_defects(tf.Flow.from_angles(angle)).itertuples()
    assert (defect.charge, defect.axis) == pytest.approx((1, np.nan), nan_ok=True)


@pytest.mark.parametrize("charge", [0.5, -0.5, 1])
@pytest.mark.parametrize("hole", [3, 10, 25])
def test_a_core_without_flow(charge, hole):
    angle = np.where(abs(plane(SHAPE, CORE)) < hole, np.nan, winding(SHAPE, (*CORE, charge)))
    np.testing.assert_allclose(found(tf.Flow.from_angles(angle)), [(*CORE, charge)], atol=1, rtol=0)


def test_holes_edges_and_jumps_are_no_defects():
    z = plane(SHAPE)
    for angle in (
        np.where(abs(z) < 20, np.nan, z.real),
        np.where(z.real < 5, np.nan, winding(SHAPE, (47.5, 47.5, 0.5))),
        np.where(z.real < 0, 0, 90) + wobble(SHAPE, 1, 3),
        np.full(SHAPE, np.nan),
    ):
        assert tf.find_defects(tf.Flow.from_angles(angle)).empty


def test_noise_makes_no_defects_and_hides_none():
    random = np.random.default_rng(0)
    noise = random.uniform(0, 180, SHAPE)
    assert tf.find_defects(tf.Flow.from_angles(noise)).empty
    angle = np.where(
        random.random(SHAPE) < 0.15, noise, winding(SHAPE, *PAIR) + wobble(SHAPE, 0, 12)
    )
    np.testing.assert_allclose(found(tf.Flow.from_angles(angle)), PAIR, atol=2)


def test_crossing_flows_whose_ranks_flicker_have_no_defects():
    first = wobble(SHAPE, 10, 15)
    maps = np.random.default_rng(0).permuted([first, first + 88], axis=0)
    assert tf.find_defects(tf.Flow.from_angles(*maps)).empty


def test_the_radius_sets_the_closest_pair():
    flow = tf.Flow.from_angles(winding(SHAPE, (48.2, 43.3, 0.5), (48.2, 53.3, -0.5)))
    flow = flow.replace(pixel_size=(0.1, 0.1))
    assert len(found(flow, radius=0.3)) == 2
    assert len(found(flow, radius=1.5)) == 0
    with pytest.raises(ValueError, match="radius must be a positive"):
        tf.find_defects(flow, radius=-1)


def test_steps_and_oblong_pixels():
    z = plane(SHAPE, CORE)
    angle = np.angle(z.real + 2j * z.imag, deg=True) / 2 + 20
    flow = tf.Flow.from_angles(angle, step=3).replace(pixel_size=(0.2, 0.1), unit="µm")
    (defect,) = tf.find_defects(flow).itertuples()
    assert (defect.row, defect.col) == pytest.approx((3 * CORE[0] + 1, 3 * CORE[1] + 1), abs=0.5)
    assert (defect.y, defect.x) == pytest.approx((0.2 * defect.row, 0.1 * defect.col))
    assert (defect.axis, defect.unit) == (pytest.approx(40, abs=1), "µm")


def test_frames_share_one_radius_and_lazy_flows_agree():
    moving = [winding(SHAPE, (40.5, 30.5 + 5 * frame, 0.5)) for frame in range(3)]
    flow = tf.Flow.from_angles([*moving, uniform(0, SHAPE).angle])
    table = tf.find_defects(flow)
    assert table.frame.tolist() == [0, 1, 2]
    assert table.x.tolist() == pytest.approx([30.5, 35.5, 40.5], abs=0.1)
    assert table.radius.nunique() == 1
    pd.testing.assert_frame_equal(tf.find_defects(lazy(flow)), table)


def test_mirroring_commutes():
    angle = np.angle(wobble(SHAPE, 4, 1) + 1j * wobble(SHAPE, 4, 1, seed=1), deg=True) / 2
    first = found(tf.Flow.from_angles(angle), radius=4)
    second = found(tf.Flow.from_angles(-angle[::-1]), radius=4) * (-1, 1, 1) + (95, 0, 0)
    assert len(first) >= 10
    np.testing.assert_allclose(*(one[one[:, 1].argsort()] for one in (first, second)), atol=1e-3)


def test_cores_are_placed_by_the_angles_around_them_if_those_fit():
    truth = np.array(PAIR)[:, :2]
    guess, reaches = np.add(truth, [(2, -1.5), (-1, 2)]), np.full((2, 2), 5.0)
    for noise, expected in ((3, truth), (30, guess)):
        phasors = np.exp(2j * np.radians(winding(SHAPE, *PAIR) + wobble(SHAPE, 0, noise)))
        places = fit_cores(phasors, guess, np.array([1, -1]), reaches)
        np.testing.assert_allclose(places, expected, atol=0.3)


def test_one_radius_serves_several_flows():
    clean = winding((96, 96), (47.3, 48.2, 0.5))
    noisy = np.random.default_rng(0).uniform(0, 180, clean.shape)
    flows = [
        tf.Flow.from_angles(one).replace(pixel_size=(0.5, 0.5), unit="µm") for one in (clean, noisy)
    ]
    alone = [tf.choose_radius([flow]) for flow in flows]
    assert alone[0] == tf.find_defects(flows[0]).radius.item() < alone[1]
    radius = tf.choose_radius(flows)
    assert radius > alone[0]
    assert tf.find_defects(flows[0], radius=radius).charge.tolist() == [0.5]
    with pytest.raises(ValueError, match="same unit"):
        tf.choose_radius([flows[0], flows[1].replace(unit="mm")])


def test_a_defect_between_two_that_merge_joins_them():
    angle = winding((80, 80), (40.5, 32.5, -0.5), (40.5, 40.5, 0.5), (40.5, 48.5, -0.5))
    assert tf.find_defects(tf.Flow.from_angles(angle), radius=6.5)["charge"].tolist() == [-0.5]
