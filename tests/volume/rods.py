"""Volumes of straight rods, and errors of direction."""

import numpy as np
from scipy import ndimage


def unit(vectors):
    vectors = np.asarray(vectors, float)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def error(found, truth):
    return np.degrees(np.arccos(abs((found * unit(truth)).sum(axis=-1)).clip(max=1)))


def rod(shape, through, direction, width=2.5):
    """A solid rod without ends."""
    offsets = np.moveaxis(np.indices(shape, np.float32), 0, -1) - through
    distance = np.linalg.norm(np.cross(offsets, unit(direction)), axis=-1)
    return ndimage.gaussian_filter(np.clip(width / 2 + 0.5 - distance, 0, 1), 0.7)


def rods(shape, directions, seed=0):
    """A thin rod without ends for each direction, each through a random point."""
    rng, fine = np.random.default_rng(seed), np.zeros([2 * side for side in shape], np.float32)
    run = np.arange(-2 * max(shape), 2 * max(shape), 0.25)[:, None]
    for direction in unit(directions):
        points = np.rint(2 * (rng.uniform(0, shape) + run * direction)).astype(int)
        np.add.at(fine, tuple(points[((points >= 0) & (points < fine.shape)).all(axis=1)].T), 1)
    return ndimage.gaussian_filter(fine, 2.0)[::2, ::2, ::2] * 12


def grain(shape, direction, seed=0, sheets=False):
    """A dense texture that is constant along a direction or, for sheets, across it."""
    rng, places = np.random.default_rng(seed), np.indices(shape, np.float32)
    waves = (
        unit(np.cross(rng.normal(size=(24, 3)), direction))
        if not sheets
        else unit([direction] * 24)
    )
    waves = (waves * rng.uniform(0.7, 1.3, (24, 1))).astype(np.float32)
    return sum(np.sin(np.tensordot(k, places, 1) + rng.uniform(0, 7)) for k in waves) / 3.5


def noisy(volume, sigma, seed=1):
    return (volume + np.random.default_rng(seed).normal(0, sigma, volume.shape)).astype(np.float32)
