"""Images with a known flow, and a way to compare two results."""

import numpy as np


def stripes(angle, spacing=9.0, shape=(96, 96), pixel_size=(1.0, 1.0)):
    rows, cols = np.indices(shape)
    turn = np.radians(angle)
    across = rows * pixel_size[0] * np.cos(turn) + cols * pixel_size[1] * np.sin(turn)
    return np.sin(2 * np.pi * across / spacing)


def waves(shape=(200, 230), seed=0):
    """Noisy stripes that bend."""
    rows, cols = np.indices(shape)
    phase = rows + 0.4 * cols + 14 * np.sin(cols / 37) + 6 * np.sin(rows / 53)
    noise = np.random.default_rng(seed).normal(0, 0.2, shape)
    return (np.sin(2 * np.pi * phase / 9) + noise).astype(np.float32)


def gap(first, second, period=180):
    return abs((first - second + period / 2) % period - period / 2)


def agreement(first, second, degrees=1.0, period=180):
    """The share of points with the same angle, or with no flow in both."""
    first, second = np.asarray(first), np.asarray(second)
    return ((gap(first, second, period) < degrees) | (np.isnan(first) & np.isnan(second))).mean()
