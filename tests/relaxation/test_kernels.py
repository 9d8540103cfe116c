"""Each kernel against its naive version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from relaxation import naive

from napari_textureflow import Settings
from napari_textureflow.core.progress import silent
from napari_textureflow.engine.relaxation import network
from napari_textureflow.engine.relaxation.compatibilities import (
    ANY_CURVATURE,
    CURVATURES,
    LabelSpace,
    compatibilities,
)
from napari_textureflow.engine.relaxation.discs import disc_sum
from napari_textureflow.engine.relaxation.helicoid import (
    Helicoids,
    Observations,
    Windows,
    fit_helicoids,
)
from napari_textureflow.engine.relaxation.measurements import Measurements
from napari_textureflow.engine.relaxation.neighbours import mean_of_neighbours
from napari_textureflow.engine.relaxation.ranking import ranked
from napari_textureflow.engine.relaxation.slots import Directions, Slots

AXIAL = LabelSpace.of(180, (1, 1))


def table_by_place(labels):
    """The compatibilities, with the neighbour's row and column as their first axes."""
    table, s_max = compatibilities(labels)
    return table.transpose(2, 3, 0, 1, 4), s_max


def full(shape, directions=1):
    return Slots.counted(np.full(shape, directions, np.uint8))


def as_planes(values, shape):
    return np.moveaxis(values.reshape(*shape, -1), -1, 0)


def random_network(labels, shape):
    """A flow among noise, and noise alone in the second direction."""
    rng, slots = np.random.default_rng(0), full(shape, 2)
    count = len(slots.point)
    orientation = rng.integers(0, labels.orientations, count)
    flow = (np.arange(count) % 2 == 0) & (rng.random(count) < 0.7)
    orientation[flow] = rng.integers(-2, 3, flow.sum()) % labels.orientations
    curvature, confidence = rng.integers(0, ANY_CURVATURE + 1, count), rng.integers(1, 9, count) / 8
    return slots, network.State.starting(orientation, curvature, confidence.astype(np.float32))


def naive_supports(labels, nodes, shape):
    """For each slot and curvature class, as a share of s_max."""
    table, s_max = table_by_place(labels)
    orientation, curvature, level = (as_planes(nodes[name], shape) for name in nodes.dtype.names)
    planes = orientation, curvature, level / network.LEVELS
    return np.array(
        [
            naive.supports(table, *planes, row, col, orientation[rank, row, col]) / s_max
            for row, col, rank in np.ndindex(*shape, len(orientation))
        ]
    )


@pytest.mark.parametrize(("period", "beta"), [(180, 0), (360, 0.2)])
def test_an_iteration_is_equation_12(period, beta):
    labels, shape = LabelSpace.of(period, (1, 1.5)), (10, 11)
    slots, state = random_network(labels, shape)
    supports, before = naive_supports(labels, state.nodes, shape), state.confidence.copy()
    settings = Settings(delta=0.25, beta=beta, rho_min=0.3, max_iterations=1)
    reports = []
    context = np.ones(shape, np.float32)
    network.converge(slots, state, context, labels, settings, silent, reports.append, fill=False)

    chosen = supports[np.arange(len(before)), state.nodes["curvature"]]
    assert (chosen >= supports.max(axis=1) - network.HYSTERESIS - 1e-6).all()
    expected = [naive.updated(*pair, 0.25, beta, 0.3) for pair in zip(before, chosen, strict=True)]
    assert_allclose(state.confidence, expected, atol=1e-5)
    assert_allclose(reports, [np.dot(expected, naive.normalised(chosen, beta, 0.3))], rtol=1e-4)


def test_supports_left_out_of_date_change_no_decision():
    shape, settings = (12, 13), Settings()
    slots, state = random_network(AXIAL, shape)
    context = np.ones(shape, np.float32)
    network.converge(slots, state, context, AXIAL, settings, silent, silent, fill=False)
    supports = naive_supports(AXIAL, state.nodes, shape)
    held = supports[np.arange(len(supports)), state.nodes["curvature"]]
    assert 0.2 < state.alive.mean() < 0.6
    assert_array_equal(state.alive, held >= settings.rho_min / 2)


@pytest.mark.parametrize("curvature", [0, 1, 0 + 2j, -1 + 1j])
def test_compatibilities_peak_on_the_right_helicoid(curvature):
    table, s_max = table_by_place(AXIAL)
    own = CURVATURES.tolist().index(curvature)
    gradient = AXIAL.gradients[own]
    for y, x in [(0, 1), (2, 1), (-2, 2), (-3, 0), (1, -2)]:
        turn = naive.right_helicoid(gradient.real, gradient.imag, x, y) / AXIAL.orientation_step
        peak = table[4 - y, 4 + x, ANY_CURVATURE, :, own].argmax()
        assert abs((peak - turn + 16) % 32 - 16) < 0.75
    assert table[:, :, :ANY_CURVATURE, :, own].max(axis=(2, 3)).sum() == pytest.approx(s_max, 1e-3)


def test_excitation_has_an_inhibitory_surround_and_nothing_beyond():
    profile = table_by_place(AXIAL)[0][4, 5, 0, :, 0]
    assert (profile[[-2, -1, 0, 1, 2]] > 0).all()
    assert (profile[[-6, -5, 5, 6]] < 0).all()
    assert not profile[10:-10].any()


def test_fit_is_least_squares():
    rng, shape = np.random.default_rng(1), (13, 13)
    rows, cols = np.indices(shape)
    angle = naive.right_helicoid(0.05, -0.03, cols - 6, 6 - rows) + rng.normal(0, 0.01, shape)
    measured = angle.astype(np.float32).ravel()
    ones = np.ones_like(measured)
    initial = Helicoids(measured, 0.04 * ones, -0.02 * ones)
    evidence, windows = Observations(measured % np.pi, ones), Windows(4.5 * ones, 10 * ones)
    fitted = np.reshape(
        fit_helicoids(full(shape), AXIAL, initial, evidence, windows, silent), (3, *shape)
    )
    for row, col in [(6, 6), (3, 8), (0, 5)]:
        assert_allclose(fitted[:, row, col], naive.helicoid_fit(angle, row, col, 4.5), atol=5e-4)


@pytest.mark.parametrize("radius", [1, 3.2, 6])
def test_disc_sum(radius):
    plane = np.random.default_rng(2).random((9, 21))
    assert_allclose(disc_sum(plane, radius), naive.disc_sum(plane, radius), rtol=1e-5)


def test_mean_of_neighbours():
    rng, shape = np.random.default_rng(3), (7, 8)
    angle, values = (rng.uniform(0, np.pi, shape).astype(np.float32) for _ in range(2))
    weights = rng.uniform(-1, 1, shape).clip(0).astype(np.float32)
    flows = Directions(full(shape), angle.ravel())
    flat = values.ravel(), weights.ravel(), np.ones(angle.size, bool)
    expected = [
        naive.mean_of_neighbours(angle, values, weights, *point, 2, 0.3)
        for point in np.ndindex(shape)
    ]
    assert_allclose(mean_of_neighbours(flows, AXIAL, *flat, 2, 0.3), expected, rtol=1e-5)


def test_nearest_measurement():
    rng, shape = np.random.default_rng(4), (5, 6)
    angle, mask = rng.uniform(0, 180, (3, *shape)).astype(np.float32), rng.random((3, *shape)) < 0.5
    measured = Measurements.chosen({"angle": angle, "confidence": np.ones_like(angle)}, mask)
    found, turn = measured.nearest(full(shape), np.zeros(30, np.float32), np.pi)
    turns = np.where(mask, (angle + 90) % 180 - 90, np.inf).reshape(3, -1)
    rank, some = abs(turns).argmin(axis=0), mask.any(axis=0).ravel()
    assert_allclose(np.degrees(turn), turns[rank, range(30)], atol=1e-3)
    assert_array_equal(measured.source[found][some], (rank * 30 + np.arange(30))[some])


def test_ranking_keeps_the_best_in_order():
    rng = np.random.default_rng(5)
    point, confidence = rng.integers(0, 12, 25), rng.random(25, np.float32)
    found = ranked([{"point": point, "confidence": confidence}], ["confidence"], (2, 3, 4))
    expected = [[*sorted(confidence[point == at])[::-1], np.nan, np.nan][:2] for at in range(12)]
    assert_array_equal(found["confidence"].reshape(2, -1).T, expected)
