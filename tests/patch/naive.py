"""Slow, obvious versions of the kernels, and scenes whose flow is known."""

import itertools

import numpy as np
from scipy import ndimage


def stripes(angle, spacing, shape=(96, 96)):
    rows, cols = np.indices(shape)
    across = rows * np.cos(np.radians(angle)) + cols * np.sin(np.radians(angle))
    return np.sin(2 * np.pi * across / spacing)


def bent(texture, size=160):
    """A conformal warp of a colour texture, with its exact rotation and scale at each pixel."""
    rows, cols = np.indices((size, size)) - (size - 1) / 2
    stretch = np.exp(0.7j + (0.3 + 0.5j) * (cols - 1j * rows) / (size / 2))
    source = (size / 2) / (0.3 + 0.5j) * (np.exp(-0.7j) - 1 / stretch)
    at = np.array([-source.imag, source.real]) + len(texture) / 2
    planes = [ndimage.map_coordinates(texture[..., c], at, float) for c in range(3)]
    return np.dstack(planes), np.angle(stretch, deg=True), abs(stretch)


def rings(image, row, col, rotation, radius):
    """Five rings of 24 samples, counter-clockwise on screen."""
    radii = radius * np.arange(1, 6)[:, None] / 5
    turns = rotation + 2 * np.pi * np.arange(24) / 24
    at = [row - radii * np.sin(turns), col + radii * np.cos(turns)]
    return ndimage.map_coordinates(image, at, order=1, cval=np.nan).ravel()


def turning(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def window(image, place, matrix):
    """32 by 32 samples, row by row from the top, through a matrix with x right and y up."""
    down, right = np.indices((32, 32)).reshape(2, -1) - 15.5
    x, y = matrix @ np.array([right, -down])
    return ndimage.map_coordinates(image, [place[0] - y, place[1] + x], order=1, cval=np.nan)


def under(texture, matrix):
    """The texture, warped about its centre by a matrix with x right and y up."""
    centre = (len(texture) - 1) / 2
    rows, cols = np.indices(texture.shape) - centre
    x, y = np.tensordot(np.linalg.inv(matrix), [cols, -rows], 1)
    return ndimage.map_coordinates(texture, [centre - y, centre + x], mode="mirror")


def seen_through(pattern, to_flat, size):
    """A function of x and y on a surface, with the exact warp at each pixel. Both have y up."""
    y, x = np.mgrid[size // 2 : -size // 2 : -1, -size // 2 : size // 2] + 0.5
    offsets = (-1 / 3, 0, 1 / 3)
    image = np.mean([pattern(*to_flat(x + i, y + j)) for i in offsets for j in offsets], axis=0)
    slopes = [np.subtract(to_flat(x + i, y + j), to_flat(x, y)) for i, j in 1e-4 * np.eye(2)]
    return image, np.linalg.inv(np.transpose(slopes, (2, 3, 1, 0)) / 1e-4)


def partial_correlation(first, second, others):
    left = [one - np.linalg.lstsq(others.T, one)[0] @ others for one in (first, second)]
    return left[0] @ left[1] / np.prod(np.linalg.norm(left, axis=1))


def bilateral(values, weights, features, row, col, sigma):
    """At one point, from those within two sigmas along each axis: every second, if many."""
    y, x = np.indices(values.shape) - np.array([row, col])[:, None, None]
    read = (np.maximum(abs(y), abs(x)) <= 2 * sigma) & ((y % 2 + x % 2 == 0) | (sigma <= 2))
    unlike = np.sum((features - features[:, row, col, None, None]) ** 2, axis=0)
    near = np.exp(-(y**2 + x**2) / (2 * sigma**2))
    return np.average(values, weights=read * weights * near / (1 + unlike / 8) ** 4)


def residual(window, whitening, weights):
    """Its RMS under the weights, with the unknown samples that make it least; and the contrast."""
    known = np.isfinite(window)
    samples = np.nan_to_num(window - np.nanmean(window))
    samples[~known] = np.linalg.lstsq(whitening[:, ~known], -whitening @ samples)[0]
    rms = np.sqrt(np.average((whitening @ samples) ** 2, weights=weights * known))
    return rms if weights @ known > 0.25 else np.nan, np.nanstd(window)


def energy(costs, pairwise, labels):
    """Equation 1 of Tai et al."""
    own = np.take_along_axis(costs, labels[..., None], axis=-1).sum()
    down, across = pairwise[labels[1:], labels[:-1]], pairwise[labels[:, 1:], labels[:, :-1]]
    return own + down.sum() + across.sum()


def least_energy(costs, pairwise):
    rows, cols, count = costs.shape
    every = itertools.product(range(count), repeat=rows * cols)
    return min(energy(costs, pairwise, np.reshape(labels, (rows, cols))) for labels in every)


def paper_cost(feature, means, covariances, weights):
    """Minus twice the log density of the nearest Gaussian, less a constant."""
    nearest = np.linalg.norm(means - feature, axis=1).argmin()
    deviation, covariance = feature - means[nearest], covariances[nearest]
    distance = deviation @ np.linalg.solve(covariance, deviation)
    return distance + np.linalg.slogdet(covariance)[1] - 2 * np.log(weights[nearest])


def plane_value(values, weights, row, col, sigma, reach):
    """At one point, the weighted least-squares plane through the values around it."""
    y, x = np.indices(values.shape) - np.array([row, col])[:, None, None]
    near = (np.maximum(abs(y), abs(x)) <= reach) & (y**2 + x**2 <= reach * (reach + 1))
    root = np.sqrt(weights * np.exp(-(y**2 + x**2) / (2 * sigma**2)))[near]
    design = np.column_stack([np.ones(near.sum()), y[near], x[near]])
    return np.linalg.lstsq(design * root[:, None], values[near] * root)[0][0]
