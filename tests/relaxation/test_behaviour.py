"""What relaxation promises, on fields with a known answer."""

import numpy as np
import pytest
from common import angle_error, with_fields
from relaxation.fields import GENTLE, POINTS, RADIUS, X, Y, relaxed, spoiled
from scipy import ndimage

import napari_textureflow as tf


@pytest.mark.parametrize(
    "truth", [GENTLE, 30 * np.sin(X / 2.5), 20 * np.sin(Y / 2) + 25 * np.cos(X / 3), 0 * X + 11.25]
)
def test_a_good_field_is_not_made_worse(truth):
    flow = relaxed(truth)
    assert angle_error(flow.angle, truth).max() < 0.1
    assert not flow.inferred.any()


@pytest.mark.parametrize(
    ("damage", "most"),
    [
        ({"jitter": 1}, 0.3),
        ({"jitter": 10}, 1.2),
        ({"jitter": 5, "outliers": 0.5}, 1.5),
        ({"jitter": 5, "missing": 0.7}, 1.5),
    ],
)
def test_noise_is_removed(damage, most):
    errors = angle_error(relaxed(spoiled(GENTLE, **damage)).angle, GENTLE)
    assert np.isfinite(errors).mean() > 0.99
    assert np.nanmean(errors) < most


def test_noise_is_removed_where_it_is_and_detail_kept_where_it_is_not():
    truth = np.where(X < 0, 20 * np.sin(Y / 2.5), 0)
    errors = angle_error(relaxed(np.where(X < 0, truth, spoiled(truth, jitter=8))).angle, truth)
    assert errors[X < -8].max() < 0.1
    assert errors[X > 8].mean() < 1


def test_a_small_hole_is_filled_and_marked():
    hole = RADIUS < 4.5
    flow = relaxed(np.where(hole, np.nan, spoiled(GENTLE, jitter=2)))
    assert np.array_equal(flow.inferred, hole)
    assert angle_error(flow.angle, GENTLE)[hole].max() < 3
    assert flow.confidence[RADIUS < 1].max() < 0.5 < flow.confidence[~hole].min()


def test_a_replaced_outlier_is_marked():
    measured = GENTLE.copy()
    measured[20, 30] += 70
    flow = relaxed(measured)
    assert np.argwhere(flow.inferred).tolist() == [[20, 30]]
    assert angle_error(flow.angle, GENTLE).max() < 0.2


def test_free_edges_and_large_holes_stay_where_they_are():
    ring = (RADIUS > 9) & (RADIUS < 22)
    reported = np.isfinite(relaxed(np.where(ring, spoiled(GENTLE, jitter=3), np.nan)).angle)
    assert reported[ring].all()
    assert not reported[(RADIUS < 8) | (RADIUS > 22)].any()


def test_background_is_never_filled():
    gap = abs(X) < 1
    flow = tf.Flow.from_angles(np.where(gap, np.nan, GENTLE))
    signal = np.where(gap & (Y > 0), 0, 1).astype(np.float32)
    flow = tf.relax_flow(with_fields(flow, signal=signal))
    assert np.array_equal(np.isnan(flow.angle), signal == 0)


def test_a_single_fibre_is_kept_and_a_stray_vector_is_not():
    fibre = abs(RADIUS - 20) < 0.6
    measured = np.where(fibre, np.degrees(np.angle(POINTS)) + 90, np.nan)
    measured[32, 32] = 10
    flow = relaxed(measured)
    assert np.isfinite(flow.angle[fibre]).all()
    assert np.isnan(flow.angle[abs(RADIUS - 20) > 1]).all()
    assert np.median(abs(flow.kappa_t[fibre])) == pytest.approx(1 / 20, rel=0.1)


@pytest.mark.parametrize("period", [360, 180, 90, 60])
def test_what_is_no_flow_is_rejected(period):
    noise = spoiled(GENTLE, outliers=1, period=period)
    flow = relaxed(np.where(X < 0, GENTLE, noise), period=period)
    assert np.isfinite(flow.angle[X < 0]).all()
    assert np.isfinite(flow.angle[X > 4]).mean() < 0.01
    assert not flow.background.any()


@pytest.mark.parametrize("changes", [{"rho_min": 1}, {"beta": 0.5}])
def test_stricter_settings_reject_more(changes):
    measured = spoiled(GENTLE, jitter=8, outliers=0.55)
    lenient, strict = relaxed(measured), relaxed(measured, **changes)
    assert np.isfinite(strict.angle).mean() < 0.5 < np.isfinite(lenient.angle).mean()


def test_the_papers_step_gives_the_same_flow():
    measured = spoiled(GENTLE, jitter=5, outliers=0.3)
    for delta in 0.25, 1e-6:
        assert (
            angle_error(relaxed(measured, delta=delta).angle, relaxed(measured).angle) < 1
        ).mean() > 0.99


@pytest.mark.parametrize("jump", [45, 90])
def test_a_discontinuity_in_orientation_is_kept(jump):
    across = X + 0.3 * Y
    truth = GENTLE + jump * (across > 0)
    errors = angle_error(relaxed(spoiled(truth, jitter=5, outliers=0.1, missing=0.1)).angle, truth)
    assert np.nanmean(errors[(abs(across) > 0.5) & (abs(across) < 3)]) < 3
    assert np.isfinite(errors).all()


@pytest.mark.parametrize(("damage", "blur"), [({}, 0), ({"jitter": 2, "outliers": 0.05}, 1)])
def test_a_discontinuity_in_curvature_is_kept(damage, blur):
    """Figure 12: straight lines run on into circles without a jump in orientation."""
    around = POINTS + 38j
    truth = np.where(X < 0, 0, np.degrees(np.angle(around)) - 90)
    flow = relaxed(spoiled(truth, **damage))
    bend = (abs(flow.kappa_t) * abs(around))[54:61].mean(axis=0)
    assert bend[: 32 - blur][-4:].max() < 0.15
    assert bend[32 + blur :][:4].min() > 0.85


@pytest.mark.parametrize("charge", [1, 0.5, -0.5, -1])
def test_a_singularity_is_kept(charge):
    truth = charge * np.degrees(np.angle(POINTS)) + 30
    flow = relaxed(spoiled(truth, jitter=5, outliers=0.1))
    loop = flow.angle[27:37, 27:37]
    around = np.r_[loop[-1], loop[::-1, -1], loop[0, ::-1], loop[:, 0]]
    assert np.sum((np.diff(around) + 90) % 180 - 90) == pytest.approx(360 * charge, abs=0.1)
    assert angle_error(flow.angle, truth)[(RADIUS > 2) & (RADIUS < 8)].mean() < 4


@pytest.mark.parametrize("turns", [(0, 45), (0, 90), (0, 60, 120)])
def test_overlapping_flows_are_kept_apart(turns):
    truths = np.array([GENTLE + turn for turn in turns])
    flow = relaxed(*(spoiled(t, 4, 0.1, 0.2, seed=seed) for seed, t in enumerate(truths)))
    close = angle_error(flow.fields["angle"][:, None], truths) < 5
    assert close.any(axis=0).all(axis=0).mean() > 0.97


def test_a_hole_in_one_of_two_flows_is_filled():
    hole = RADIUS < 3
    flow = relaxed(GENTLE, np.where(hole, np.nan, GENTLE + 70))
    assert angle_error(flow.fields["angle"], GENTLE + 70).min(axis=0).max() < 0.5
    assert np.array_equal(flow.fields["inferred"].any(axis=0), hole)


def test_scraps_among_incoherent_signal_are_rejected_not_joined():
    rng = np.random.default_rng(0)
    scraps = np.where(rng.random((32, 32)) < 0.2, rng.uniform(0, 180, (32, 32)), np.nan)
    flow = tf.Flow.from_angles(np.kron(scraps, np.ones((2, 2))))
    flow = tf.relax_flow(with_fields(flow, signal=np.ones(X.shape, np.float32)))
    assert np.isfinite(flow.angle).mean() < 0.03


def test_shading_is_kept_on_a_smooth_surface_and_rejected_on_a_textured_one():
    y, x = np.mgrid[127.5:-128:-1, -127.5:128]
    image = np.exp(-((x + 60) ** 2 + y**2) / 150**2)
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=x.shape), 2)
    flow = tf.relax_flow(tf.estimate_flow(image + (x > 0) * texture, mode="shading")).dense()
    errors = angle_error(flow.angle, np.degrees(np.arctan2(y, x + 60)) + 90)[x < -20]
    assert (errors < 3).mean() > 0.9
    assert np.isfinite(flow.angle[x > 20]).mean() < 0.05


def test_a_second_flow_stays_where_it_was_measured():
    flow = relaxed(GENTLE, np.where(RADIUS < 15, GENTLE + 70, spoiled(GENTLE, outliers=1)))
    second = np.isfinite(flow.directions[1].angle)
    assert second[RADIUS < 15].all()
    assert second[RADIUS > 19].mean() < 0.01


@pytest.mark.parametrize("period", [360, 180, 90, 60])
@pytest.mark.parametrize("pixel_size", [(1, 1), (2, 1), (1, 4)])
def test_curvatures_are_equation_3(period, pixel_size):
    position = 3 * (X * pixel_size[1] + 1j * Y * pixel_size[0]) / max(pixel_size)
    truth = np.degrees(np.angle(position)) + 50
    flow = tf.Flow.from_angles(spoiled(truth, jitter=1), step=3, period=period)
    flow = tf.relax_flow(flow.replace(pixel_size=pixel_size))
    expected = 1j / position.conj() * np.exp(-1j * np.radians(flow.angle))
    ring = (RADIUS > 10) & (RADIUS < 28)
    assert (abs(flow.kappa_t + 1j * flow.kappa_n - expected) * abs(position))[ring].mean() < 0.08
    assert angle_error(flow.angle, truth, period)[ring].mean() < 0.3
    assert np.nanmin(flow.angle) >= 0
    assert np.nanmax(flow.angle) < period


def test_a_period_of_360_tells_head_from_tail():
    truth = GENTLE + 180 * (X > 0)
    flipped = np.random.default_rng(0).random(X.shape) < 0.08
    errors = angle_error(relaxed(truth + 180 * flipped, period=360).angle, truth, 360)
    assert errors[abs(X) > 3].max() < 1


def test_consistency_rises_and_levels_off():
    history = []
    relaxed(spoiled(GENTLE, 5, 0.3), on_iteration=history.append, max_iterations=1000)
    assert len(history) < 70
    assert history[-1] > 1.5 * history[0]
    assert history[-1] == pytest.approx(history[-2], abs=1e-5)
