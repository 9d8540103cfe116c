"""The label cost of Tai et al. (sections 3 and 4.2): the distance to principal features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Floats
from ...lattice import Lattice
from ...progress import Progress, part, silent
from ..runtime import in_bands, kernel
from .fitting import Warp
from .grids import Plane, blur
from .labels import Labels, Prior
from .matching import Search
from .rings import ANGLES, RINGS, ScaleSpace, poses

_SCALES = 8
_PRIOR = Prior(turn_rate=20 / (ANGLES - 1), scale_rate=10 / (_SCALES - 1), cap=5.0)

# The paper leaves the rest open.
#: The outermost ring, as a share of the texture's own radius.
_RADIUS = 1.0
#: The most of the patch's width that a ring's radius may take, once the patch is shrunk.
_WIDEST = 0.3
_PLACES = 1500
_GAUSSIANS = 32
#: A Gaussian with less than this share of the mean weight is dropped.
_LEAST_WEIGHT = 0.2
#: Added to each Gaussian's variances, as a share of the features' mean variance.
_RIDGE = 0.1
#: The weight of a node's mean cost against the prior.
_DATA_WEIGHT = 2.0
_POOL = 0.5
_WINDOWS = (1.0, 2.0)


@dataclass(frozen=True)
class PrincipalFeatures:
    """The patch at one scale, as a mixture of Gaussians over one ring of 24 numbers."""

    #: Of the outermost ring in the image.
    radius: float
    #: The first principal component over the rings and the colours.
    component: Floats
    means: Floats
    #: For each Gaussian, the matrix that makes its deviations white.
    whiteners: Floats
    #: Minus twice the log of each Gaussian's weight and normalising constant.
    offsets: Floats

    @classmethod
    def of(cls, rings: Floats, radius: float) -> "PrincipalFeatures":
        """PCA, k-means and EM on rings ``(places, ANGLES, rings * colours)``."""
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        analysis = PCA(1, svd_solver="covariance_eigh").fit(rings.reshape(-1, rings.shape[-1]))
        component = analysis.components_[0]
        features = (rings @ component).astype(np.float64)
        count = min(_GAUSSIANS, max(len(features) // 16, 1))
        with warnings.catch_warnings():  # a regular patch may have fewer distinct places than that
            warnings.simplefilter("ignore", ConvergenceWarning)
            centres = KMeans(count, n_init=1, random_state=0).fit(features).cluster_centers_
            mixture = GaussianMixture(
                count,
                means_init=centres,
                init_params="k-means++",
                reg_covar=_RIDGE * features.var() + 1e-9,
                tol=0.05,
                random_state=0,
            ).fit(features)
        kept = mixture.weights_ >= _LEAST_WEIGHT / count
        whiteners = mixture.precisions_cholesky_[kept]
        log_densities = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
        offsets = -2 * (log_densities + np.log(mixture.weights_[kept]))
        arrays = component, mixture.means_[kept], whiteners.swapaxes(1, 2), offsets
        return cls(radius, *(np.ascontiguousarray(array, np.float32) for array in arrays))

    def costs(self, rings: Floats) -> Floats:
        """``(points, ANGLES)``: the cost of each rotation (equation 2)."""
        costs = np.empty((len(rings), ANGLES), np.float32)
        _nearest_costs(rings @ self.component, self.means, self.whiteners, self.offsets, costs)
        return costs


@dataclass(frozen=True)
class PaperSearch:
    """A texture's principal features at each of the scale labels."""

    labels: Labels
    features: tuple[PrincipalFeatures, ...]
    pitch: float
    coloured: bool

    @classmethod
    def of(cls, search: Search, coloured: bool, progress: Progress = silent) -> "PaperSearch":
        model, scales = search.model, np.linspace(search.least, search.greatest, _SCALES)
        coloured = coloured and len(model.colour_weights) == 3
        radius = _RADIUS * model.radius * search.natural
        widest = _WIDEST * model.examples[0].side
        spaces = [
            _spaces(e.colours if coloured else e.plane.pixels[None], e.plane, widest * e.scale)
            for e in model.examples
        ]
        features = []
        for scale in scales:
            # Rings on the patch resized by `scale` are rings on the patch, resized by its inverse.
            own = min(radius / scale, widest)
            places = (
                e.poses(e.places(own, _PLACES // len(spaces), 24), own) for e in model.examples
            )
            rings = np.concatenate([_rings(*pair)[0] for pair in zip(spaces, places, strict=True)])
            features.append(PrincipalFeatures.of(rings, own * scale))
            progress(len(features) / _SCALES)
        labels = Labels(scales, model.period, model.similarity)
        return cls(labels, tuple(features), search.pitch, coloured)

    def match(self, colours: Floats, plane: Plane, progress: Progress) -> tuple[Warp, Floats]:
        """The warp, and the labels' values to which it was fitted."""
        channels = colours if self.coloured else plane.pixels[None]
        spaces = _spaces(channels, plane, max(features.radius for features in self.features))
        grid, dense = plane.grid(self.pitch), plane.grid(self.pitch / 3)
        costs = np.empty((*grid.shape, _SCALES, self.labels.turns), np.float32)
        for index, features in enumerate(self.features):
            stage = part(progress, 0.9 * index / _SCALES, 0.9 * (index + 1) / _SCALES)
            each = self._costs(features, spaces, dense, stage)
            costs[:, :, index] = _DATA_WEIGHT * blur(each, dense, grid, _POOL * self.pitch)
        _, values = self.labels.solve(costs, _PRIOR, plane, grid, part(progress, 0.9, 1.0))
        return self.labels.smooth(grid, values, _WINDOWS), values

    def _costs(
        self,
        features: PrincipalFeatures,
        spaces: list[ScaleSpace],
        grid: Lattice,
        progress: Progress,
    ) -> Floats:
        at = poses(grid.positions, 0.0, features.radius)

        def band(start: int, stop: int) -> Floats:
            rings, whole = _rings(spaces, at[start:stop])
            costs: Floats = -self.labels.folded(-features.costs(rings)) * whole[:, None]
            return costs

        return np.concatenate(in_bands(band, len(at), progress, most=2048)).reshape(*grid.shape, -1)


def _spaces(channels: Floats, plane: Plane, radius: float) -> list[ScaleSpace]:
    return [ScaleSpace.of(Plane(channel, plane.centre), radius) for channel in channels]


def _rings(spaces: Sequence[ScaleSpace], at: Array) -> tuple[Floats, Array]:
    """``(poses, ANGLES, rings * colours)`` with the shading removed, and which are whole."""
    samples = np.stack([space.sample(at) for space in spaces], axis=1)
    known = np.isfinite(samples)
    samples[~known] = 0
    counts = known.sum(axis=2, keepdims=True, dtype=np.float32).clip(1)
    samples = (samples - samples.sum(axis=2, keepdims=True) / counts) * known
    samples /= np.sqrt(np.mean(samples**2, axis=(1, 2), keepdims=True) + 1e-8)
    return samples.reshape(len(at), len(spaces) * RINGS, ANGLES).swapaxes(1, 2), known.all(
        axis=(1, 2)
    )


@kernel
def _nearest_costs(
    features: Floats, means: Floats, whiteners: Floats, offsets: Floats, costs: Floats
) -> None:
    count = features.shape[1]
    twice, deviation = np.empty(2 * count, np.float32), np.empty(count, np.float32)
    for point in range(len(features)):
        for angle in range(2 * count):
            twice[angle] = features[point, angle % count]
        for turn in range(count):
            upright = twice[turn:]
            nearest, least = 0, np.float32(np.inf)
            for gaussian in range(len(means)):
                distance = np.float32(0)
                for angle in range(ANGLES):
                    distance += (upright[angle] - means[gaussian, angle]) ** 2
                if distance < least:
                    nearest, least = gaussian, distance
            for angle in range(ANGLES):
                deviation[angle] = upright[angle] - means[nearest, angle]
            cost = offsets[nearest]
            for axis in range(ANGLES):
                white = np.float32(0)
                for angle in range(ANGLES):
                    white += whiteners[nearest, axis, angle] * deviation[angle]
                cost += white * white
            costs[point, turn] = cost
