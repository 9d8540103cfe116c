"""The default method: grow a warp over a grid of nodes, register it again, and smooth it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import local_mean
from ...compute.parallel import side_by_side
from ...core import angles
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from ...core.progress import Progress, part
from .fitting import Warp
from .grids import Plane
from .growth import SEED_SPACING, Seeker, grow
from .mismatch import find_mismatch, whitening_of
from .model import WRONG_TURN, Model
from .poses import SLIGHT, TURN, composed, difference, similarity, squared_length
from .registration import LARGEST_SCALE, NOISE, Registrar
from .scale_space import ScaleSpace
from .windows import BLUR, FLAT

#: Nodes are this many times the root of a window's width apart, in pixels. So wide windows overlap
#: more, and a coarse texture is still followed where it has become fine.
_PITCH = 1.3
#: The sigmas of the last fit, in nodes. Earlier fits have only the first.
LAST_FIT = (1.0, 2.0, 4.0)
#: The shares of the spectrum and of the best place in a match.
_SHARES = np.array([0.75, 0.25])


class Match(NamedTuple):
    """The texture's best pose at each node of a grid, whether or not it is there."""

    warp: Warp
    #: From 0 to 1: the share of the image that the texture explains under that pose.
    likeness: Floats
    #: The same for the patch itself.
    own_likeness: float
    #: As in `Registered`.
    strict: Floats
    #: By how much the mean of both matches falls, nearby, if the pose is turned.
    margin: Floats
    #: How far the measured turn lies from the warp's, in radians.
    residual: Floats
    #: As in `Registered`.
    trust: Floats
    contrast: Floats
    surrounding: Floats
    #: Whether each node lies where the patch was cut.
    anchored: Array
    #: As in `find_mismatch`. The paper's method has none.
    mismatch: Floats | None = None


@dataclass(frozen=True)
class Search:
    """A texture, and the sizes at which it is sought."""

    model: Model
    #: How many of the image's pixels make one of the model's, at a scale of 1.
    natural: float
    #: The least and the greatest scale.
    scales: tuple[float, float]

    @property
    def width(self) -> float:
        """Of a window at a scale of 1, in the image's pixels."""
        return self.model.width * self.natural

    @property
    def pitch(self) -> float:
        """The distance between nodes."""
        return _PITCH * math.sqrt(self.width)

    def match(self, plane: Plane, progress: Progress) -> Match:
        """Find the pose at every node of the plane."""
        model, grid = self.model, plane.grid(self.pitch)
        positions, spacing = grid.positions.reshape(-1, 2), model.spacing * self.natural
        space, places, anchors, whitening = side_by_side(
            lambda: ScaleSpace.of(plane, BLUR * spacing * LARGEST_SCALE, part(progress, 0, 0.05)),
            lambda: model.places,
            lambda: self.anchors(plane, grid),
            lambda: whitening_of(model),
        )
        registrar = Registrar(space, spacing, model.spectrum, places)
        polar = 180 % model.period != 0
        seeker = Seeker(registrar, model.turned_spectra, self.scales, polar, model.turn)
        good = float(np.log(1 + NOISE - model.own_matches).sum()) / 2  # halfway to no match at all
        poses, weights = grow(seeker, grid, anchors, good, part(progress, 0.05, 0.65))
        warp = Warp.by_consensus(grid, poses, math.pi * (1 + polar))
        # A seed that won less than its share of the nodes was a chance match.
        warp = warp.without_islands(SEED_SPACING**2).fitted(poses, weights, LAST_FIT[:1])
        tried = warp.poses
        found = registrar.register(positions, tried, part(progress, 0.65, 0.9))
        warp = warp.fitted(found.poses, found.weights, LAST_FIT[:1])
        moved = squared_length(difference(warp.poses, tried)) > (SLIGHT / 2) ** 2
        if moved.any():
            again = registrar.register(
                positions[moved], warp.poses[moved], part(progress, 0.9, 0.95)
            )
            found.update(moved, again)
        warp = warp.fitted(found.poses, found.weights, LAST_FIT)

        likeness = found.matches @ _SHARES
        residual = angles.difference(found.poses[:, TURN], warp.poses[:, TURN], warp.period)
        measured = likeness, found.strict, residual, found.trust, found.contrast, found.surrounding
        likeness, strict, residual, trust, contrast, around = (
            np.asarray(one.reshape(grid.shape), np.float32) for one in measured
        )
        anchored = np.zeros(grid.shape, bool)
        anchored.flat[anchors[0]] = True
        margin = _margin(registrar, warp, plane.grid(SEED_SPACING * self.pitch))
        progress(1.0)
        own = max(float(model.own_matches @ _SHARES), FLAT)
        maps = strict, margin, residual, trust, contrast, around, anchored
        return Match(warp, likeness, own, *maps, find_mismatch(whitening, space, self.width, warp))

    def anchors(self, plane: Plane, grid: Lattice) -> tuple[Array, Array]:
        """The flat indices of the nodes that lie where an example was cut, and their poses."""
        nodes, poses = [np.empty(0, np.intp)], [np.empty((0, 4))]
        for example in self.model.examples:
            corner, shrink = example.fingerprint.locate(plane), example.fingerprint.shrink
            if corner is None:
                continue
            origin = tuple((grid.origin - corner) / shrink)
            within = Lattice(grid.shape, (grid.step[0] / shrink,) * 2, origin)
            rows, cols = (
                np.flatnonzero((at >= 0) & (at <= side - 1))
                for at, side in zip((within.rows, within.cols), example.room.shape, strict=True)
            )
            if len(rows) and len(cols):
                within = within.crop(slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1))
                room = example.room[np.ix_(*within.nearest_pixels(example.room.shape))].ravel()
                inside = (room >= min(self.model.radius, room.max())) & (room > 0)
                nodes.append((rows[:, None] * grid.shape[1] + cols).ravel()[inside])
                to_image = similarity(0.0, math.log(shrink / self.natural))
                poses.append(example.warp.on(within).poses[inside] + to_image)
        return np.concatenate(nodes), np.concatenate(poses)


def _margin(registrar: Registrar, warp: Warp, sparse: Lattice) -> Floats:
    """How much better the warp's poses match than wrongly turned ones, around each of its nodes."""
    positions, poses = sparse.positions.reshape(-1, 2), warp.on(sparse).poses
    turns = np.full(len(poses), math.radians(WRONG_TURN))
    right, *wrong = (
        registrar.register(positions, composed(poses, similarity(way * turns)))
        for way in (0, 1, -1)
    )
    gains = np.mean(right.matches - (wrong[0].matches + wrong[1].matches) / 2, axis=1)
    sums = np.stack([gains * right.trust, right.trust + 1e-6]).reshape(2, *sparse.shape)
    total, weight = local_mean(sums, sparse, warp.grid, sparse.step[0] / 2)
    margin: Floats = total / weight
    return margin
