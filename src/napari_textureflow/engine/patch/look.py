"""How an image looks, whatever its texture: its colour, and statistics of its detail."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import local_mean
from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .grids import Plane
from .windows import FLAT

#: Looks differ by about this much within one material: in brightness and two tints, as deviations
#: of the whole image, in the logs of contrast and of the grain's share in it, and in skew.
_LOOK_SCATTER = np.array([0.75, 0.25, 0.25, 0.75, 0.5, 0.25], np.float32)
#: Grain is the detail that a blur with this sigma takes away, in pixels.
_FINEST = 0.7
#: This many of the texture's looks are compared. One with a smaller share may be a chance match's.
_LOOKS, _RARE = 128, 1 / 32
#: Keeps the look of a blank place, or of a region that is hardly present, finite.
_TRACE = 0.01

_CONTRAST, _GRAIN = 3, 4
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])


class Look(NamedTuple):
    """How the image looks around each point of a grid, whatever its texture."""

    grid: Lattice
    #: ``(6, *grid.shape)``: brightness, two tints, the mean size of the detail and of the grain,
    #: and the detail's mean sign, or skew, which tells dark marks from light ones. NaN if masked.
    features: Floats
    #: Of the texture's windows.
    width: float

    @classmethod
    def of(cls, colours: Floats, plane: Plane, grid: Lattice, width: float) -> "Look":
        pixels, sigma = plane.lattice, max(width / 12, 1)
        detail, grain = (
            plane.pixels - local_mean(plane.pixels, pixels, pixels, one, _TRACE)
            for one in (sigma, _FINEST)
        )
        size = abs(detail)
        means, *others = (
            local_mean(one, pixels, grid, sigma, _TRACE)
            for one in (colours, size, abs(grain), detail / (size + np.float32(_TRACE)))
        )
        opponents = np.tensordot(_OPPONENTS, np.broadcast_to(means, (3, *grid.shape)), 1)
        return cls(grid, np.concatenate([opponents, others], dtype=np.float32), width)

    @property
    def contrast(self) -> Floats:
        """The deviation of the detail, were it normal. 0 where masked."""
        contrast: Floats = np.nan_to_num(self.features[_CONTRAST]) * np.float32(np.sqrt(np.pi / 2))
        return contrast

    def at(self, nodes: Lattice, size: Floats) -> Floats:
        """The features around the points of a coarser grid, in units of `_LOOK_SCATTER`.

        A texture has more grain where it is seen smaller, which the log of its `size` makes up for.
        """
        features = np.nan_to_num(local_mean(self.features, self.grid, nodes, self.width / 12))
        features[_CONTRAST] = np.log(features[_CONTRAST] + _TRACE)
        features[_GRAIN] = np.log(features[_GRAIN] + _TRACE / 2) - features[_CONTRAST] + size / 2
        return features / _LOOK_SCATTER[:, None, None]

    def outline(self, region: Array) -> Array:
        """The region, with each point near its border given to the side that it looks more like.

        That is Bayes' rule, with the share, the mean and the scatter of each side taken within
        half a window (Brox and Cremers, 2009). Features are linear in the image, so a blurred edge
        is crossed at its middle.
        """

        def nearby(maps: Array, sigma: float = self.width / 2) -> Floats:
            return local_mean(maps, self.grid, self.grid, sigma)

        seen = self.features
        mean, squares = nearby(seen), nearby(seen**2)
        inside = np.where(np.isnan(seen[0]), np.nan, region).astype(np.float32)
        prior = nearby(inside).clip(FLAT, 1 - FLAT)
        excess = nearby(seen * inside) - prior * mean
        within, beyond = mean + excess / (prior + _TRACE), mean - excess / (1 - prior + _TRACE)
        scatter = (squares - mean**2 - excess * (within - beyond)).clip(0) + _TRACE**2
        odds = np.sum(((seen - beyond) ** 2 - (seen - within) ** 2) / (2 * scatter), axis=0)
        odds += np.log(prior / (1 - prior))
        sides = nearby(np.tanh(odds / 2), self.width / 12)
        return np.where(np.isnan(sides), region, sides > 0)


def like_in_look(features: Floats, known: Array) -> Floats:
    """From 0 to 1: how like each node's look is to the nearest that is not rare where `known`."""
    points = features.reshape(len(features), -1).T
    some = features[:, known][:, :: known.sum() // _LOOKS + 1]
    distances, rank = np.sum(some**2, axis=0) - 2 * points @ some, int(_RARE * some.shape[1])
    distance = np.partition(distances, rank)[:, rank] + np.sum(points**2, axis=1)
    alike: Floats = np.exp(-distance.reshape(known.shape) / 2)
    return alike


def share(values: Floats, weights: Floats, features: Floats, sigma: float) -> Floats:
    """A joint bilateral filter: weighted means over points that are near and have like features.

    `features` is as in `Look.at`, and `sigma` is in points. A wide filter skips every second.
    """
    means = np.empty_like(values)
    in_bands(partial(_share, values, weights, features, float(sigma), means), len(values), most=64)
    return means


@kernel
def _share(
    values: Floats,
    weights: Floats,
    features: Floats,
    sigma: float,
    means: Floats,
    start: int,
    stop: int,
) -> None:
    (rows, cols), reach, one = values.shape, 2 * int(sigma), np.float32(1)
    total, weight = np.empty(cols, np.float32), np.empty(cols, np.float32)
    stride = 2 if sigma > 2 else 1
    for row in range(start, stop):
        total[:], weight[:] = 0, 1e-20
        for other in range(row - reach, row + reach + 1, stride):
            for right in range(-reach, reach + 1 if 0 <= other < rows else -reach, stride):
                near = np.float32(np.exp(-((other - row) ** 2 + right**2) / (2 * sigma**2)))
                for index in range(max(0, -right), min(cols, cols - right)):
                    col, there, distance = np.uint64(index), np.uint64(index + right), one - one
                    for feature in range(len(_LOOK_SCATTER)):
                        gap = features[feature, row, col] - features[feature, other, there]
                        distance += gap * gap
                    root = (one + distance * np.float32(1 / 8)) ** 2
                    tap = near * weights[other, there] / (root * root)  # about exp(-distance / 2)
                    total[col] += tap * values[other, there]
                    weight[col] += tap
        for index in range(cols):
            means[row, index] = total[index] / weight[index]
