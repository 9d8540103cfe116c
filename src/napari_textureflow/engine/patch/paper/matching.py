"""Labelling a grid by the paper's costs and prior, and fitting a warp to the labels."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....compute.gaussian import local_mean
from ....compute.parallel import in_bands
from ....core import angles
from ....core.arrays import Array, Floats
from ....core.lattice import Lattice
from ....core.progress import Progress, part
from ..fitting import Warp
from ..grids import Plane
from ..matching import LAST_FIT, Match, Search
from ..model import PLACES, WIDEST, Model
from ..poses import SIZE, TURN, similarity, to_matrices
from ..scale_space import ScaleSpace
from ..windows import FLAT
from . import propagation
from .features import ANGLES, BLUR, Mixture, PrincipalFeatures, Rings, nearest_costs
from .labels import SCALES, pairwise_costs, pick, to_poses

#: The outermost ring, as a share of the model's radius.
_RADIUS = 0.5
#: The paper has a node at every pixel. Here a node has the mean cost of this many points each way.
_POINTS = 3
#: So many points' rings fit in the cache.
_BAND = 512


class _Seen(NamedTuple):
    """The image's rings at each point."""

    #: ``(SCALES, points, ANGLES)``: on each scale's principal component, in half precision.
    features: Array
    #: By the rings' radius.
    coverage: dict[float, Floats]
    #: Of the widest rings.
    contrast: Floats


def match(search: Search, colours: Floats, plane: Plane, progress: Progress) -> Match:
    """Find the rotation and the scale at every node. `plane` is the `colours`, mixed into one."""
    model, scales = search.model, np.linspace(*search.scales, SCALES)
    coloured = len(colours) == len(model.colour_weights) == 3
    radius = _RADIUS * model.radius * search.natural
    spaces = _spaces(colours, plane, coloured, radius)
    grid, points = plane.grid(search.pitch), plane.grid(search.pitch / _POINTS)
    costs, distances = np.empty((2, *grid.shape, SCALES, ANGLES), np.float32)
    learned = []
    for scale in scales:
        learned.append(principal_features(model, radius, float(scale * search.natural), coloured))
        progress(0.0)
    seen = _see(learned, spaces, points, radius, part(progress, 0, 0.3))
    for index, one in enumerate(learned):
        stage = part(part(progress, 0.3, 0.9), index / SCALES, (index + 1) / SCALES)
        each = _costs(one.mixture, seen.features[index], seen.coverage[one.radius], stage)
        each = local_mean(each.reshape(2, ANGLES, *points.shape), points, grid, search.pitch / 2)
        costs[:, :, index], distances[:, :, index] = np.moveaxis(each, 1, -1)
    prior = pairwise_costs(np.mean([one.unlikeness() for one in learned], axis=0))
    costs = costs.reshape(*grid.shape, -1)
    labels = propagation.solve(costs, prior, part(progress, 0.9, 1.0))
    poses = to_poses(labels, costs, scales) + similarity(model.turn)
    warp = Warp.flat(grid, poses, math.radians(model.period))
    warp = warp.fitted(poses, np.ones(4), LAST_FIT)  # gives values between labels
    warp.planes[SIZE, ..., 0] = warp.planes[SIZE, ..., 0].clip(*np.log(search.scales))

    # The paper labels every pixel. The texture is taken to be where the label's rotation brings the
    # rings nearer to the principal features than the other rotations do, as in the patch itself.
    at_any_turn = pick(distances.mean(axis=-1), labels // ANGLES) + np.float32(1e-9)
    likeness = (1 - pick(distances.reshape(costs.shape), labels) / at_any_turn).clip(0)
    own = np.array(
        [1 - one.own_distances[0] / (one.own_distances.mean() + 1e-9) for one in learned]
    )
    own = own.clip(FLAT).astype(np.float32)
    relative, usual = likeness / own[labels // ANGLES], float(own.mean())
    likeness = relative * np.float32(usual)
    maps = np.stack([seen.coverage[radius] ** 4, seen.contrast]).reshape(2, *points.shape)
    trust, contrast = local_mean(maps, points, grid, search.pitch / 2)
    residual = angles.difference(poses[:, TURN], warp.poses[:, TURN], warp.period)
    residual = residual.reshape(grid.shape).astype(np.float32)
    nowhere = np.zeros(grid.shape, bool)
    return Match(
        warp, likeness, usual, relative, likeness, residual, trust, contrast, contrast, nowhere
    )


@lru_cache(maxsize=8 * SCALES)
def principal_features(
    model: Model, radius: float, scale: float, coloured: bool
) -> PrincipalFeatures:
    """Of the patch, resized by `scale`. Rather than resize it, this resizes the rings."""
    radius = min(radius, WIDEST / 2 * model.examples[0].side * scale)
    own, rings = radius / scale, []
    for example in model.examples:
        spots = example.spots(own, max(PLACES // len(model.examples), 200))
        # The patch is taken as it is. A further example is only turned and scaled, as a whole.
        matrix = np.eye(2)
        if example is not model.examples[0]:
            turns = 360 / model.period
            turn = np.angle(np.exp(1j * turns * (spots.poses[:, TURN] - model.turn)).sum()) / turns
            matrix = to_matrices(similarity(turn, spots.poses[:, SIZE].mean()))
        spaces = _spaces(example.colours, example.plane, coloured, own * np.hypot(*matrix[0]))
        rings.append(Rings.of(spaces, spots.positions, own * matrix).samples)
    return PrincipalFeatures.of(np.concatenate(rings), radius)


def _see(
    learned: Sequence[PrincipalFeatures],
    spaces: Sequence[ScaleSpace],
    points: Lattice,
    widest: float,
    progress: Progress,
) -> _Seen:
    """Sample the rings once for each radius. All scales but the smallest have the `widest`."""
    positions, radii = points.positions.reshape(-1, 2), {widest, *(one.radius for one in learned)}
    seen = _Seen(
        np.empty((SCALES, len(positions), ANGLES), np.float16),
        {radius: np.empty(len(positions), np.float32) for radius in radii},
        np.empty(len(positions), np.float32),
    )

    def band(start: int, stop: int) -> None:
        rings = {one: Rings.of(spaces, positions[start:stop], one * np.eye(2)) for one in radii}
        for features, one in zip(seen.features, learned, strict=True):
            features[start:stop] = one.project(rings[one.radius].samples)
        for radius in radii:
            seen.coverage[radius][start:stop] = rings[radius].coverage
        seen.contrast[start:stop] = rings[widest].contrast

    in_bands(band, len(positions), progress, most=_BAND)
    return seen


def _costs(mixture: Mixture, features: Array, coverage: Floats, progress: Progress) -> Floats:
    """`nearest_costs` as ``(2, ANGLES, points)``. Rings that are cut off count for little."""
    costs = np.empty((2, ANGLES, len(features)), np.float32)

    def band(start: int, stop: int) -> None:
        found = nearest_costs(features[start:stop], mixture).swapaxes(1, 2)
        costs[..., start:stop] = found * coverage[start:stop] ** 8

    in_bands(band, len(features), progress, most=_BAND)
    return costs


def _spaces(colours: Floats, plane: Plane, coloured: bool, radius: float) -> list[ScaleSpace]:
    channels = colours if coloured else plane.pixels[None]
    return [ScaleSpace.of(Plane(channel, plane.centre), BLUR * radius) for channel in channels]
