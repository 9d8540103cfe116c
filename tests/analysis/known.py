"""Flows whose statistics are known."""

import numpy as np
from scipy import ndimage as ndi

import napari_textureflow as tf


def plane(shape, centre=None):
    """Each point as x + iy, with y up."""
    rows, cols = np.indices(shape)
    row, col = (np.array(shape) - 1) / 2 if centre is None else centre
    return (cols - col) - 1j * (rows - row)


def winding(shape, *defects, offset=0.0):
    """The angles around defects, each ``(row, col, charge)``."""
    return offset + sum(q * np.angle(plane(shape, at), deg=True) for *at, q in defects)


def wobble(shape, sigma, deviation, seed=0):
    """Gaussian angles whose correlation is ``exp(-r^2 / (4 sigma^2))``."""
    noise = ndi.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma, mode="wrap")
    return deviation * noise / noise.std()


def uniform(angle, shape=(32, 32), **options):
    return tf.Flow.from_angles(np.full(shape, angle, float), **options)


def box(top, left, bottom, right):
    """The outline of the pixels ``[top:bottom, left:right]``."""
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)]) - 0.5
