import numpy as np
import pytest
from common import angle_error, lazy, stripes, with_fields

import napari_textureflow as tf
from napari_textureflow.core import warps
from napari_textureflow.core.flow import Texture
from napari_textureflow.engine.relaxation import strokes

ROWS, COLS = np.indices((60, 60))
DISC = np.hypot(ROWS - 30, COLS - 30) < 18
TRUTH = 0.8 * (ROWS - 30) + np.random.default_rng(0).normal(0, 2, DISC.shape)
STROKE = tf.Stroke([(30, 24), (30, 36)])
SQUARE = tf.Shape([(1.5, 1.5), (1.5, 9.5), (9.5, 9.5), (9.5, 1.5)])


@pytest.fixture(scope="module")
def wrong():
    return tf.Flow.from_angles(TRUTH + 90 * DISC)


@pytest.fixture(scope="module")
def mended(wrong):
    return tf.correct_flow(wrong, STROKE, SQUARE)


def assert_same(first, second, where=..., atol=0):
    for name, values in first.fields.items():
        got = np.asarray(second.fields[name])
        np.testing.assert_allclose(got[..., where], values[..., where], atol=atol, err_msg=name)


def test_one_stroke_mends_its_region_and_nothing_else(wrong, mended):
    np.testing.assert_array_equal(mended.corrected, DISC)
    assert angle_error(mended.angle, TRUTH)[DISC].max() < 2
    assert mended.erased.sum() == mended.background.sum() == 64
    assert_same(wrong, mended, ~(DISC | mended.erased))
    assert not wrong.corrected.any()
    assert tf.summarize(mended).corrected_share.item() == (DISC.sum() + 64) / DISC.size


def test_grouping_the_directions_keeps_the_edge(wrong, monkeypatch):
    monkeypatch.setattr(strokes, "_GROUPS", 50)
    np.testing.assert_array_equal(tf.correct_flow(wrong, STROKE).corrected, DISC)


def test_a_region_that_blends_into_its_surroundings_does_not_leak():
    turn = 90.0 * DISC
    turn[4:13, 27:34] = np.linspace(10, 90, 9)[:, None]
    flow = tf.correct_flow(tf.Flow.from_angles(turn), STROKE)
    assert flow.corrected[DISC].mean() > 0.99
    assert not flow.corrected[turn == 0].any()


def test_a_stroke_may_overshoot_its_region():
    angle = np.select([COLS < 20, COLS < 40], [0, 90], 45)
    flow = tf.correct_flow(tf.Flow.from_angles(angle), tf.Stroke([(30, 5), (30, 41)]))
    assert flow.corrected[:, 20:40].all()
    assert not flow.corrected[:, :20].any()
    assert flow.corrected[:, 40:].sum() < 10


def test_only_a_long_stroke_turns_a_whole_flow():
    flow = tf.Flow.from_angles(np.full((60, 60), 90))
    short = tf.correct_flow(flow, STROKE)
    assert 30 < short.corrected.sum() < 100
    assert angle_error(short.angle[30, 24:37], 0).max() < 0.1
    assert tf.correct_flow(flow, tf.Stroke([(30, 10), (30, 50)])).corrected.all()


def test_a_stroke_along_the_flow_changes_nothing():
    assert not tf.correct_flow(tf.Flow.from_angles(TRUTH), STROKE).corrected.any()


def test_a_stroke_crosses_gaps_but_leaves_background():
    signal = np.select([COLS < 28, COLS < 32], [2, 0], np.nan)
    flow = with_fields(tf.Flow.from_angles(np.full((60, 60), np.nan)), signal=signal)
    flow = tf.correct_flow(flow, STROKE)
    np.testing.assert_array_equal(flow.angle[30, 26:34], [0, 0, *[np.nan] * 4, 0, 0])
    assert flow.signal[30, 33] == 2


def test_a_stroke_fills_the_erased_region_that_it_lies_in(wrong):
    flow = tf.correct_flow(wrong, SQUARE, tf.Shape([(8, 3), (3, 8)], closed=False))
    assert (flow.corrected.sum(), flow.erased.sum()) == (64, 0)
    np.testing.assert_allclose(flow.angle[2:10, 2:10], 45, atol=0.01)


def test_a_stroke_is_physical_and_has_a_head():
    flow = tf.Flow.from_angles(np.full((20, 20), 45), period=360).replace(pixel_size=(2, 1))
    flow = tf.correct_flow(flow, tf.Stroke([(5, 18), (13, 2)]))
    np.testing.assert_allclose(flow.angle, 225, atol=0.01)


def test_fibres_turn_with_their_direction_and_leave_with_their_region():
    inside = np.zeros((128, 128), int)
    inside[32:96, 32:96] = 1
    flow = tf.estimate_flow(
        np.where(inside, stripes(135, shape=(128, 128)), stripes(45, shape=(128, 128)))
    )
    before = tf.summarize(flow).iloc[0]
    mended = tf.correct_flow(flow, tf.Stroke([(80, 48), (48, 80)]))
    assert before.order_parameter < 0.6 < 0.9 < tf.summarize(mended).order_parameter.item()
    assert angle_error(tf.summarize(mended, inside).mean_angle.item(), 45) < 2
    assert tf.angle_distribution(mended, bins=2).share[1] < 0.03
    erased = tf.correct_flow(flow, tf.Shape([(26, 26), (26, 102), (102, 102), (102, 26)]))
    assert tf.summarize(erased).order_parameter.item() > 0.9


def test_a_trace_of_the_true_direction_does_not_hold_a_stroke_back():
    trace = np.where((abs(ROWS - 30) < 2) & (abs(COLS - 30) < 7), TRUTH, np.nan)
    flow = tf.correct_flow(tf.Flow.from_angles(TRUTH + 90 * DISC, trace), STROKE)
    np.testing.assert_array_equal(flow.corrected, DISC)
    assert angle_error(flow.angle, TRUTH).max() < 2


def test_a_short_stroke_does_not_turn_a_whole_flow_to_match_its_specks():
    specks = (ROWS % 10 < 3) & (COLS % 10 < 3)
    flow = tf.correct_flow(tf.Flow.from_angles(90 * ~specks), tf.Stroke([(36, 24), (36, 32)]))
    assert flow.corrected.sum() < 150


def test_in_a_crossing_the_family_along_the_stroke_is_kept():
    second = np.where(DISC, TRUTH, np.nan)
    flow = tf.correct_flow(tf.Flow.from_angles(TRUTH + 70 * DISC, second), STROKE)
    np.testing.assert_array_equal(flow.corrected, DISC)
    assert angle_error(flow.angle, TRUTH).max() < 1e-3
    assert np.isnan(flow.directions[1].angle).all()
    np.testing.assert_allclose(flow.signal, np.where(DISC, 0.5, 1))


def test_a_patch_matched_a_quarter_turn_off_gets_its_true_warp():
    def flow_with(warp):
        angle = warps.seen_direction(warp, 0)
        arrays = warps.decompose(warp, angle) | {"texture": 1}
        arrays["crossing"] = (warps.seen_direction(warp, 90) - angle) % 180
        flow = tf.Flow.from_angles(angle, period=360).replace(textures=(Texture(360),))
        return with_fields(flow, **arrays)

    true = np.zeros((60, 60, 2, 2)) + np.array([[1.5, 0.4], [0, 0.8]])
    true[..., 1, 0] = (ROWS - 30) / 150
    flow = flow_with(np.where(DISC[..., None, None], true @ [[0, -1], [1, 0]], true))
    flow = with_fields(flow, spacing=np.where(DISC, 9, 4), cross_spacing=np.where(DISC, 4, 9))
    mended = tf.correct_flow(flow, tf.Stroke([(30, 24), (31, 36)]))  # five degrees off
    np.testing.assert_allclose(mended.warp, true, atol=1e-4)
    assert (mended.spacing == 4).all()
    assert angle_error(mended.cross_angle, flow_with(true).cross_angle).max() < 0.01


def test_curvatures_turn_with_the_flow(wrong):
    mended, right = (
        tf.correct_flow(tf.relax_flow(wrong), STROKE),
        tf.relax_flow(tf.Flow.from_angles(TRUTH)),
    )
    along = np.cos(np.radians(mended.angle - right.angle))
    for name in ("kappa_t", "kappa_n"):
        assert np.median(abs(getattr(mended, name) * along - getattr(right, name))[DISC]) < 0.002


def test_relaxation_keeps_corrections():
    flow = tf.correct_flow(tf.Flow.from_angles(np.full((60, 60), 90)), STROKE, SQUARE)
    relaxed = tf.relax_flow(flow)
    np.testing.assert_array_equal(relaxed.angle[flow.corrected], flow.angle[flow.corrected])
    np.testing.assert_array_equal(relaxed.corrected, flow.corrected)
    np.testing.assert_array_equal(relaxed.background, flow.erased)
    np.testing.assert_array_equal(relaxed.dense().erased, flow.erased)


@pytest.mark.parametrize("suffix", [".tflow", ".tflow.csv", ".tflow.zarr"])
def test_corrections_are_saved(mended, tmp_path, suffix):
    mended.save(tmp_path / f"a{suffix}")
    assert_same(mended, tf.Flow.load(tmp_path / f"a{suffix}"), np.ones_like(DISC), atol=1e-3)


@pytest.mark.parametrize("store", [lambda flow: flow, lambda flow: lazy(flow, 25)])
def test_a_stack_is_corrected_in_one_frame_or_in_all(wrong, mended, store):
    stack = store(tf.Flow.from_angles(np.stack([wrong.angle] * 3)))
    flow = tf.correct_flow(stack, tf.Stroke(STROKE.path, frame=(1,)), SQUARE)
    assert flow.is_lazy == stack.is_lazy
    assert_same(mended, flow.frame(1), np.ones_like(DISC))
    assert_same(wrong, flow.frame(2), ~mended.erased)
    flow = tf.correct_flow(stack, STROKE, tf.Shape(SQUARE.outline, frame=(2,)))
    assert np.asarray(flow.corrected).sum(axis=(1, 2)).tolist() == [DISC.sum()] * 3
    assert np.asarray(flow.erased).sum(axis=(1, 2)).tolist() == [0, 0, 64]


@pytest.mark.parametrize(
    ("stroke", "message"),
    [
        (tf.Stroke([(3, 3), (3, 3)]), "different places"),
        (tf.Stroke([(3, 3), (3, np.nan)]), "different places"),
        (tf.Stroke([(-9, 3), (-9, 30)]), "outside"),
        (tf.Stroke([(3, 3), (3, 1e12)]), "far longer"),
        (tf.Stroke(STROKE.path, frame=(1,)), "no frame"),
    ],
)
def test_a_bad_stroke_is_refused(wrong, stroke, message):
    with pytest.raises(ValueError, match=message):
        tf.correct_flow(wrong, stroke)


@pytest.mark.parametrize(
    "change", [{"angle": TRUTH}, {"signal": TRUTH[1:]}, {"scale": np.ones((2, 60, 60))}, {"a": 0}]
)
def test_arrays_of_a_wrong_shape_are_refused_at_once(wrong, change):
    with pytest.raises(ValueError, match=r"must have the shape|no field"):
        wrong.replace(fields=wrong.fields | change)


@pytest.mark.parametrize("wrong_by", [78, 84, 90])
def test_a_second_family_is_followed_only_if_it_fits_the_flow_around(wrong_by):
    flow = with_fields(tf.Flow.from_angles(wrong_by * DISC), crossing=np.full(DISC.shape, 90))
    assert angle_error(tf.correct_flow(flow, STROKE).angle, 0).max() < 0.1
