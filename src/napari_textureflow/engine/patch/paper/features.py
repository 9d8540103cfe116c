"""Ring features, and the distance to their principal features (sections 3 and 4.2)."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ....compute.jit import kernel
from ....core.arrays import Array, Floats
from ..scale_space import ScaleSpace

ANGLES, RINGS = 24, 5

# The paper leaves the rest open.
#: Samples are means over a Gaussian of this sigma, as a share of the outermost radius.
BLUR = 0.1
_GAUSSIANS = 32
#: A Gaussian with less than this share of the mean weight is dropped.
_LEAST_WEIGHT = 0.2
#: Added to each Gaussian's variances, as a share of the features' mean variance.
_RIDGE = 0.15

_POINTS = np.outer(np.arange(1, RINGS + 1) / RINGS, np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES))
_PATTERN = np.array([_POINTS.real.ravel(), _POINTS.imag.ravel()], np.float32)
#: For each shift, the indices of a ring's samples from that one on.
_SHIFTS = np.add.outer(np.arange(ANGLES), np.arange(ANGLES)) % ANGLES
#: A sample's terms in a quadratic form: its products with those up to half a ring on, and itself.
_TERMS = ANGLES // 2 + 2


class Rings(NamedTuple):
    """Samples on circles, counter-clockwise on screen, in which a turn is a shift."""

    #: ``(points, ANGLES, colours * RINGS)``, free of shading, and 0 where nothing is known.
    samples: Floats
    #: The share of each point's samples that is known, and the deviation that they had.
    coverage: Floats
    contrast: Floats

    @classmethod
    def of(cls, spaces: Sequence[ScaleSpace], positions: Array, matrices: Array) -> "Rings":
        """Of each colour's scale space. `matrices` take the unit circle to the outermost ring."""
        matrices = np.broadcast_to(matrices, (len(positions), 2, 2))
        blur = BLUR * np.hypot(matrices[:, 0, 0], matrices[:, 1, 0])
        samples = np.stack([s.sample(positions, matrices, _PATTERN, blur)[0] for s in spaces], 1)
        coverage, contrast = np.empty((2, len(positions)), np.float32)
        _normalise(samples, coverage, contrast)
        rings = samples.reshape(len(positions), len(spaces) * RINGS, ANGLES).swapaxes(1, 2)
        return cls(rings, coverage, contrast)


class Mixture(NamedTuple):
    """Gaussians over one ring of `ANGLES` numbers. Their means are the principal features."""

    means: Floats
    #: ``(turns * Gaussians, ANGLES)``: the means at each turn.
    turned_means: Floats
    #: A Gaussian's cost is quadratic in the ring: its offset, plus these times the ring's `_TERMS`.
    coefficients: Floats
    offsets: Floats

    @classmethod
    def of(cls, means: Array, precisions: Array, weights: Array) -> "Mixture":
        """The cost is minus twice the log of a Gaussian's weight times its density."""
        pull = np.einsum("gij,gj->gi", precisions, means)
        products = np.take_along_axis(precisions, _SHIFTS[None, :, : _TERMS - 1], axis=2)
        products[..., 1:-1] *= 2  # each of these pairs is listed once
        coefficients = np.dstack([products, -2 * pull]).reshape(len(means), -1)
        offsets = np.vecdot(pull, means) - np.linalg.slogdet(precisions)[1] - 2 * np.log(weights)
        turned = np.concatenate([np.roll(means, turn, axis=1) for turn in range(ANGLES)])
        arrays = means, turned, coefficients, offsets
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))


@dataclass(frozen=True)
class PrincipalFeatures:
    """The patch at one scale."""

    #: Of the outermost ring in the image.
    radius: float
    #: The first principal component over the rings and the colours.
    component: Floats
    mixture: Mixture
    #: The patch's own mean squared distance from the nearest principal feature, at each turn.
    own_distances: Floats

    @classmethod
    def of(cls, rings: Floats, radius: float) -> "PrincipalFeatures":
        """PCA, k-means and EM on `Rings.samples`."""
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        analysis = PCA(1, svd_solver="covariance_eigh").fit(rings.reshape(-1, rings.shape[-1]))
        component = np.ascontiguousarray(analysis.components_[0], np.float32)
        features = (rings @ component).astype(np.float64)
        count = min(_GAUSSIANS, max(len(features) // 16, 1))
        # On one thread k-means always gives the same answer. It warns if places repeat exactly.
        with threadpool_limits(1, "openmp"), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            centres = KMeans(count, n_init=1, random_state=0).fit(features).cluster_centers_
            fitted = GaussianMixture(
                count,
                means_init=centres,
                init_params="k-means++",
                reg_covar=_RIDGE * features.var() + 1e-9,
                tol=0.05,
                random_state=0,
            ).fit(features)
        kept = fitted.weights_ >= _LEAST_WEIGHT / count
        mixture = Mixture.of(fitted.means_[kept], fitted.precisions_[kept], fitted.weights_[kept])
        own = nearest_costs(features[:: math.ceil(len(features) / 200)], mixture)[1].mean(axis=0)
        return cls(radius, component, mixture, own)

    def project(self, rings: Floats) -> Floats:
        """The features, ``(points, ANGLES)``, of these `Rings.samples`."""
        return self.component @ rings.swapaxes(1, 2)

    def unlikeness(self) -> Array:
        """W of equation 5, before it is normalised, for each shift of the ring.

        The printed mean over all pairs of features is not 0 for two identical sets, although the
        paper's figure 3 is. So each feature is paired with its nearest.
        """
        return np.asarray(np.sqrt(nearest_costs(self.mixture.means, self.mixture)[1]).mean(axis=0))


def nearest_costs(features: Array, mixture: Mixture) -> Floats:
    """``(2, points, ANGLES)``: for each rotation, the cost of equation 2 under the nearest
    Gaussian, and the squared distance to its mean."""
    features = np.ascontiguousarray(features, np.float32)
    products = (mixture.turned_means @ features.T).reshape(ANGLES, len(mixture.means), -1)
    nearest = np.zeros((ANGLES, len(features)), np.int32)
    costs = np.empty((2, *features.shape), np.float32)
    _find_nearest(products, np.vecdot(mixture.means, mixture.means) / 2, nearest)
    _find_costs(features, mixture, nearest, costs)
    return costs


@kernel
def _find_nearest(products: Floats, half_squares: Floats, nearest: Array) -> None:
    """The mean m that is nearest to a ring x has the largest x.m - m.m / 2."""
    largest = np.empty(products.shape[2], np.float32)
    for turn in range(ANGLES):
        largest[:], chosen = -np.inf, nearest[turn]
        for gaussian, half_square in enumerate(half_squares):
            row = products[turn, gaussian]
            for point in range(len(row)):
                closeness, so_far, before = row[point] - half_square, largest[point], chosen[point]
                chosen[point] = np.int32(gaussian) if closeness > so_far else before
                largest[point] = closeness if closeness > so_far else so_far


@kernel
def _find_costs(features: Floats, mixture: Mixture, nearest: Array, costs: Floats) -> None:
    """The ring and its terms are laid out twice, so that each turn of them is one slice."""
    (means, _, coefficients, offsets), size = mixture, ANGLES * _TERMS
    twice, terms = np.empty(2 * ANGLES, np.float32), np.empty(2 * size, np.float32)
    for point in range(len(features)):
        for angle in range(ANGLES):
            twice[angle] = twice[ANGLES + angle] = features[point, angle]
        for angle in range(ANGLES):
            for lag in range(_TERMS):
                term = twice[angle] * (twice[angle + lag] if lag < _TERMS - 1 else np.float32(1))
                terms[angle * _TERMS + lag] = terms[size + angle * _TERMS + lag] = term
        for turn in range(ANGLES):
            gaussian = np.uint32(nearest[turn, point])
            cost, distance = offsets[gaussian], np.float32(0)
            for k in range(size):
                cost += coefficients[gaussian, k] * terms[turn * _TERMS + k]
            for angle in range(ANGLES):
                distance += (twice[turn + angle] - means[gaussian, angle]) ** 2
            costs[0, point, turn], costs[1, point, turn] = cost, distance


@kernel
def _normalise(samples: Floats, coverage: Floats, contrast: Floats) -> None:
    """Take each colour's mean from ``(points, colours, samples)``, and divide by the contrast."""
    zero, (count, colours, size) = np.float32(0), samples.shape
    for point in range(count):
        squares = zero
        for colour in range(colours):
            ring, total, known = samples[point, colour], zero, zero
            for k in range(size):
                total += ring[k] if ring[k] == ring[k] else zero
                known += np.float32(ring[k] == ring[k])
            mean = total / max(known, np.float32(1))
            for k in range(size):
                ring[k] = ring[k] - mean if ring[k] == ring[k] else zero
                squares += ring[k] * ring[k]
        coverage[point], contrast[point] = (
            max(known, 1) / size,
            math.sqrt(squares / (colours * size)),
        )
        gain = np.float32(1 / (contrast[point] + 1e-4))
        for colour in range(colours):
            for k in range(size):
                samples[point, colour, k] *= gain
