"""Direction fields with a known answer, in degrees."""

import numpy as np

import napari_textureflow as tf

SIZE = 64
#: Each point as x + iy, with y up and 0 in the middle.
POINTS = np.add.outer(-1j * np.arange(SIZE), np.arange(SIZE)) - (SIZE - 1) / 2 * (1 - 1j)
X, Y, RADIUS = POINTS.real, POINTS.imag, abs(POINTS)
GENTLE = 20 + 25 * np.sin(X / 20) + 20 * np.cos(Y / 25)


def spoiled(angle, jitter=0, outliers=0, missing=0, period=180, seed=0):
    rng = np.random.default_rng(seed)
    angle = angle + rng.normal(0, jitter, angle.shape)
    wild = rng.random(angle.shape) < outliers
    angle[wild] = rng.uniform(0, period, wild.sum())
    angle[rng.random(angle.shape) < missing] = np.nan
    return angle


def relaxed(*maps, period=180, **changes):
    return tf.relax_flow(tf.Flow.from_angles(*maps, period=period), **changes)
