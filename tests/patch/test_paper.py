import numpy as np
import pytest
from patch import naive

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core import angles
from napari_textureflow.engine.patch import matching
from napari_textureflow.engine.patch.grids import Plane
from napari_textureflow.engine.patch.paper import features, labels, propagation
from napari_textureflow.engine.patch.scale_space import ScaleSpace


def rings_of(image, positions, radius):
    space = ScaleSpace.of(Plane.whole(image.astype(np.float32)), 2)
    return features.Rings.of([space], np.reshape(positions, (-1, 2)), radius * np.eye(2))


def test_small_rings_interpolate_the_pixels():
    image = np.random.default_rng(0).normal(size=(40, 40))
    expected = naive.rings(image, 20.3, 15.6, 0, 4.5)
    found = rings_of(image, (20.3, 15.6), 4.5).samples[0].T.ravel()
    np.testing.assert_allclose(found, (expected - expected.mean()) / expected.std(), atol=1e-3)


def test_the_papers_cost_is_that_of_the_nearest_gaussian():
    random = np.random.default_rng(0)
    means, weights = random.normal(size=(3, 24)), np.array([0.2, 0.3, 0.5])
    covariances = np.array([np.cov(random.normal(size=(24, 80))) for _ in range(3)])
    component, samples = random.normal(size=5) / 3, random.normal(size=(4, 24, 5))
    mixture = features.Mixture.of(means, np.linalg.inv(covariances), weights)
    expected = [
        [naive.paper_cost(np.roll(ring, -turn), means, covariances, weights) for turn in range(24)]
        for ring in samples @ component
    ]
    np.testing.assert_allclose(
        features.nearest_costs(samples @ component, mixture)[0], expected, rtol=1e-4
    )


def test_the_mixture_makes_a_half_turn_of_stripes_cheap():
    positions = np.random.default_rng(0).uniform(10, 85, (600, 2))
    rings = rings_of(naive.stripes(30, 10), positions, 5).samples
    unlikeness = features.PrincipalFeatures.of(rings, 5).unlikeness()
    assert unlikeness[0] == 0
    assert unlikeness[12] < 0.25 * unlikeness[6]


def test_the_prior_is_equations_4_and_5():
    unlikeness = 3 * np.sin(np.radians(15 * np.arange(24))) ** 2
    pairwise = labels.pairwise_costs(unlikeness)
    np.testing.assert_allclose(pairwise, pairwise.T)
    turning = [0, 20 / 23 * 0.5 * 3, 5, 0, 20 / 23 * 0.5 * 3]
    np.testing.assert_allclose(pairwise[0, [0, 3, 6, 12, 21]], turning, atol=1e-6)
    np.testing.assert_allclose(pairwise[0, [24, 96, 102]], [10 / 7, 5, 10])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [(1, 6), (2, 3)])
def test_propagation_finds_the_least_energy(shape, seed):
    costs = np.random.default_rng(seed).uniform(0, 2, (*shape, 4)).astype(np.float32)
    pairwise = np.minimum(0.4 * abs(np.arange(4)[:, None] - np.arange(4)), 1).astype(np.float32)
    found = naive.energy(costs, pairwise, propagation.solve(costs, pairwise))
    assert found == pytest.approx(
        naive.least_energy(costs, pairwise), abs=1e-5 if 1 in shape else 0.2
    )


def test_propagation_with_pruning_removes_noise_and_keeps_an_edge():
    truth = np.where(np.arange(20) < 10, 30, 150) * np.ones((20, 1), int)
    costs = (
        np.random.default_rng(0).uniform(0, 3, (20, 20, 192))
        + (np.arange(192) != truth[..., None]) * 1.5
    )
    pairwise = np.minimum(0.5 * abs(np.arange(192)[:, None] - np.arange(192)), 1).astype(np.float32)
    assert (costs.argmin(axis=-1) == truth).mean() < 0.6
    assert (propagation.solve(costs.astype(np.float32), pairwise) == truth).mean() > 0.97


@pytest.mark.parametrize("sure", [(0, 0), (5, 7), (11, 11)])
def test_priority_lets_one_sure_node_decide_before_the_others_prune(sure, monkeypatch):
    """Every other node finds all labels nearly alike, and the right one the worst of them."""
    costs = np.random.default_rng(0).uniform(0, 0.002, (12, 12, 192)).astype(np.float32)
    costs[..., 100], costs[sure] = 0.003, 50 * (np.arange(192) != 100)
    pairwise = np.float32(1) - np.eye(192, dtype=np.float32)
    assert (propagation.solve(costs, pairwise) == 100).all()
    monkeypatch.setattr(propagation, "_CONFUSED", 1e3)  # all nodes tie, and go row by row
    assert (propagation.solve(costs, pairwise) == 100).all() == (sure == (0, 0))


@pytest.mark.parametrize("name", ["twill", "basket", "brickwork", "roof tiles"])
def test_it_stands_alone_and_is_as_accurate_as_the_manual_says(name, monkeypatch):
    monkeypatch.delattr(matching.Search, "match")
    pattern = samples.TEXTURES[name]
    image, rotation, scale = naive.bent(pattern.swatch(360, seed=1))
    flow = tf.estimate_flow(image, pattern.swatch(), method="paper").dense()
    assert np.isfinite(flow.angle).mean() > 0.97
    assert np.nanmean(angles.difference(flow.rotation, rotation, pattern.period) ** 2) < 3**2
    assert np.nanmean((flow.scale - scale) ** 2) < 0.16**2
    assert np.nanmax(flow.stretch) == pytest.approx(1, abs=1e-4)
