"""Where a texture is: where the image is nearly as like the patch as the patch is like itself.

One window says that only roughly, and says nothing at the texture's very edge. So likeness is
averaged among nearby places that look alike, and the outline then moves to the image's own edges.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...compute.gaussian import local_mean
from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .grids import Plane
from .matching import Match
from .poses import SIZE
from .windows import FLAT

#: The texture is present where its likeness is above this share of the patch's own.
_ENOUGH = 0.6
#: A match counts for half where its contrast is this share of the texture's own.
_FAINT = 1 / 6
#: Looks differ by about this much within one material: in brightness and in two tints, as
#: deviations of the whole image, and in log contrast.
_LOOK_SCATTER = np.array([0.5, 0.25, 0.25, 0.5], np.float32)
#: This many of the texture's looks are compared. One with a smaller share may be a chance match's.
_LOOKS, _RARE = 128, 1 / 32
#: The sigmas, in nodes, over which likeness is averaged: by itself, and with the look.
_NARROW, _WIDE = 2.0, 6.0
#: Keeps the look of a blank place, or of a region that is hardly present, finite.
_TRACE = 0.01
#: Two textures meet at a step in likeness, which explains this share of its variance. One that
#: recedes fades gradually. Less is asked of a patch from elsewhere, if the worse are the majority.
_APART, _FAIRLY_APART = 0.85, 0.75
#: A part that matches worse is still the texture if it keeps this share of the margin.
#: Deep folds keep over 0.8, and close look-alikes up to 0.76.
_KEPT_MARGIN = 0.78

_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])


class Look(NamedTuple):
    """How the image looks around each point of a grid, whatever its texture."""

    grid: Lattice
    #: ``(4, *grid.shape)``: brightness, two tints, and the mean size of the detail. NaN if masked.
    features: Floats
    #: Of the texture's windows.
    width: float

    @classmethod
    def of(cls, colours: Floats, plane: Plane, grid: Lattice, width: float) -> "Look":
        pixels, sigma = plane.lattice, max(width / 12, 1)
        detail = abs(plane.pixels - local_mean(plane.pixels, pixels, pixels, sigma, _TRACE))
        means, detail = (local_mean(one, pixels, grid, sigma, _TRACE) for one in (colours, detail))
        opponents = np.tensordot(_OPPONENTS, np.broadcast_to(means, (3, *grid.shape)), 1)
        return cls(grid, np.concatenate([opponents, detail[None]], dtype=np.float32), width)

    @property
    def contrast(self) -> Floats:
        """The deviation of the detail, were it normal. 0 where masked."""
        contrast: Floats = np.nan_to_num(self.features[-1]) * np.float32(np.sqrt(np.pi / 2))
        return contrast

    def at(self, nodes: Lattice) -> Floats:
        """The features around the points of a coarser grid, in units of `_LOOK_SCATTER`."""
        features = np.nan_to_num(local_mean(self.features, self.grid, nodes, self.width / 12))
        features[-1] = np.log(features[-1] + _TRACE)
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


def find_extent(match: Match, look: Look, largest_scale: float) -> Array:
    """Whether the texture is at each point of the look's grid.

    Its cores are the patch's place, and wherever the match is enough by both its measures. They
    show how the texture can look, in any light. Elsewhere, the match and the likeness in look to
    the nearest core are added up, so the look decides as far as the texture fails to match itself.

    Each piece needs a core at no more than the `largest_scale` that is sought. A window that is
    enlarged without limit holds a single edge in the end, and that fits any lines.
    """
    grid, own, anchored = match.warp.grid, match.own_likeness, match.anchored
    features, weights = look.at(grid), match.trust + np.float32(FLAT)
    relative, strict = match.likeness / own, match.strict.clip(0, 1)
    typical, sure = ndimage.median_filter((relative + strict) / 2, int(2 * _NARROW + 1)), anchored
    if not anchored.any():  # the best matches stand in for the place where the patch was cut
        merit = typical * match.contrast**0.25
        sure = merit >= np.quantile(merit, 0.9)
    faint = _FAINT * np.median(match.surrounding[sure]) + FLAT
    seen = match.surrounding**2 / (match.surrounding**2 + faint**2)
    least = np.minimum(strict, relative)
    cores = sure | (share(least * seen, weights, features, _NARROW) > _ENOUGH)
    alike = _like_in_look(features, cores)
    evidence = (own * relative.clip(max=1) * seen + alike) / (own + 1) - _ENOUGH
    lookalike = (alike * weights > _ENOUGH) & ~anchored
    if groups := _groups(typical[lookalike], match.margin[lookalike], bool(anchored.any())):
        # Another texture looks like this one, so the match must tell them apart.
        worse, better = groups
        evidence = np.minimum(evidence, (typical - worse) / (better - worse) - 0.5)
    # The evidence against is bounded as that for is, or every border would recede.
    evidence = np.where(anchored, 1 - _ENOUGH, evidence.clip(_ENOUGH - 1)).astype(np.float32)
    cores &= match.warp.planes[SIZE, ..., 0] <= np.log(largest_scale)
    evidence = share(evidence, weights, features, _WIDE)
    evidence = local_mean(evidence, grid, look.grid, grid.step[0] / 2)
    # Overlapping windows repeat one chance match, so a core must fill a window's middle.
    broad = local_mean(cores.astype(np.float32), grid, look.grid, look.width / 4) > 0.5
    sure = local_mean(sure.astype(np.float32), grid, look.grid, grid.step[0] / 2) > 0.5
    present = _with_any(evidence > 0, broad | sure)
    # A hole must be clear too: somewhere, only half as like the patch as is enough.
    present = ~_with_any(~present, (evidence < -_ENOUGH / 2) | (look.contrast < FLAT))
    return look.outline(present)


def _like_in_look(features: Floats, known: Array) -> Floats:
    """From 0 to 1: how like each node's look is to the nearest that is not rare where `known`."""
    points, some = features.reshape(4, -1).T, features[:, known][:, :: known.sum() // _LOOKS + 1]
    distances, rank = np.sum(some**2, axis=0) - 2 * points @ some, int(_RARE * some.shape[1])
    distance = np.partition(distances, rank)[:, rank] + np.sum(points**2, axis=1)
    alike: Floats = np.exp(-distance.reshape(known.shape) / 2)
    return alike


def _groups(values: Floats, margins: Floats, anchored: bool) -> tuple[float, float] | None:
    """The means of the worse and the better group of likenesses (Otsu), if they are two textures.

    A fold lowers the likeness too, but at every turn, so it keeps most of its `Match.margin`.
    """
    if len(values) < 2:
        return None
    order, below = np.argsort(values), np.arange(1.0, len(values))
    between = np.cumsum(values[order] - values.mean())[:-1] ** 2 / (below * below[::-1])
    worse, better = np.split(order, [between.argmax() + 1])
    few = len(worse) < len(better)
    if anchored and few:  # the look is the patch's very own, and the match mostly bears it out
        return None
    apart = _APART if anchored or few else _FAIRLY_APART
    folded = np.median(margins[worse]) > _KEPT_MARGIN * np.median(margins[better])
    if folded or between.max() <= apart * values.var():
        return None
    return float(values[worse].mean()), float(values[better].mean())


def _with_any(region: Array, marks: Array) -> Array:
    """The connected pieces of a region that hold a mark."""
    pieces, count = ndimage.label(region)
    kept = np.zeros(count + 1, bool)
    kept[pieces[marks & region]] = True
    return np.asarray(kept[pieces])


def share(values: Floats, weights: Floats, features: Floats, sigma: float) -> Floats:
    """A joint bilateral filter: weighted means over points that are near and have like features.

    `features` is ``(4, rows, cols)``, and `sigma` is in points. Every second point is read.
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
    for row in range(start, stop):
        total[:], weight[:] = 0, 1e-20
        for other in range(row - reach, row + reach + 1, 2):
            for right in range(-reach, reach + 1 if 0 <= other < rows else -reach, 2):
                near = np.float32(np.exp(-((other - row) ** 2 + right**2) / (2 * sigma**2)))
                for index in range(max(0, -right), min(cols, cols - right)):
                    col, there, distance = np.uint64(index), np.uint64(index + right), one - one
                    for feature in range(4):
                        gap = features[feature, row, col] - features[feature, other, there]
                        distance += gap * gap
                    root = (one + distance * np.float32(1 / 8)) ** 2
                    tap = near * weights[other, there] / (root * root)  # about exp(-distance / 2)
                    total[col] += tap * values[other, there]
                    weight[col] += tap
        for index in range(cols):
            means[row, index] = total[index] / weight[index]
