"""Giving every node a pose, by growing outward from the surest ones.

A lattice matches itself under many warps, so a pose is best found from a neighbour's. Nodes are
settled best first, as a flood fills a landscape: each offers its pose to its neighbours, which
register it. The flood starts where the patch was cut. What it does not explain well is searched for
seeds, which compete with it, so that separate pieces and sharp creases are found too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...compute.turns import shortest_turn
from ...core import angles
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from ...core.progress import Progress, part, silent
from .fitting import TOLERANCE
from .model import TURNS
from .poses import METRIC, SIZE, TURN, similarity
from .registration import Registered, Registrar
from .spectrum import spectra
from .windows import SIDE

#: The cost of a pose's squared distance from a plain turn.
_DISTORTION = 0.125
#: The cost of starting afresh from a seed, and more if it lies across or against the patch.
_SEED, _TURNED = 0.4, 0.2
#: Seeds are this many nodes apart. Without an anchor, a first round has them twice as far apart.
SEED_SPACING = 4
#: The search tries this many sizes in an octave, and registers this many of its best poses.
_SIZES, _TRIED = 3, 4
#: Costs this close count as equal, so that many nodes are settled at once.
_TIE = 0.1
#: Poses that are this close lead to the same one.
_SAME = TOLERANCE / 2
_NEIGHBOURS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


class Seeker(NamedTuple):
    """Finds a texture's pose at a place without knowing any pose nearby."""

    registrar: Registrar
    #: `Model.turned_spectra`.
    turned_spectra: Floats
    #: The least and the greatest scale to try.
    scales: tuple[float, float]
    #: Whether the texture has a head and a tail.
    polar: bool
    #: The turn that it has in the patch.
    turn: float
    #: The size that it has where it is surest.
    size: float = 0.0

    def seek(self, positions: Array) -> tuple[Array, Array]:
        """The best pose at each position, and its cost."""
        first, last = (_SIZES * math.log2(scale) for scale in self.scales)
        sizes = np.arange(round(first), round(last) + 1) * math.log(2) / _SIZES
        count = len(positions)
        plain = np.tile(similarity(0.0, sizes), (count, 1))
        seen = spectra(self.registrar.windows(positions.repeat(len(sizes), axis=0), plain))
        seen -= seen.mean(axis=1, keepdims=True)
        seen /= np.linalg.norm(seen, axis=1, keepdims=True) + np.float32(1e-9)
        scores = (seen @ self.turned_spectra.T).reshape(count, len(sizes), TURNS)
        peaks = scores >= ndimage.maximum_filter(scores, (1, 3, 3), mode=["reflect"] * 2 + ["wrap"])
        ranked = np.argsort(-(scores + peaks).reshape(count, -1), axis=1, kind="stable")
        size, turn = np.divmod(ranked[:, :_TRIED, None], TURNS)
        turns = np.pi * (turn / TURNS + np.arange(1 + self.polar))
        poses = similarity(turns, sizes[size]).reshape(-1, 4)
        found = self.registrar.register(positions.repeat(len(poses) // count, axis=0), poses)
        best = self._costs(found).reshape(count, -1).argmin(axis=1)
        found = self.registrar.register(
            positions, found.poses.reshape(count, -1, 4)[range(count), best], steps=2
        )
        return found.poses, self._costs(found)

    def _costs(self, found: Registered) -> Array:
        turn = angles.difference(found.poses[:, TURN], self.turn, np.pi * (1 + self.polar))
        across = np.sin(abs(turn).clip(max=np.pi / 2)) ** 2
        # A window that is cut off matches too easily.
        costs: Array = _costs(found, self.size) + _TURNED * across + (1 - found.trust) / 2
        return costs


def grow(
    seeker: Seeker,
    grid: Lattice,
    anchors: tuple[Array, Array],
    good: float,
    progress: Progress = silent,
) -> tuple[Array, Array]:
    """Each node's pose, and the weights of its numbers, both ``(nodes, 4)``.

    `anchors` are the flat indices of the nodes whose poses are known, and those poses. Where the
    cost of a match is under `good`, no seed is sought.
    """
    flood = _Flood(seeker, grid, progress)
    flood.offer(*anchors, np.full(len(anchors[0]), -np.inf))
    if not len(anchors[0]):
        flood.sow(2 * SEED_SPACING)  # the best of these seeds stands in for an anchor
        flood.costs[flood.costs > flood.costs.min()] = np.inf
        flood.seeker = seeker._replace(size=flood.poses[flood.costs.argmin(), SIZE])
        good = min(good, flood.costs.min() / 2)
    flood.rise(good)
    flood.sow(SEED_SPACING)
    flood.rise(np.inf)
    return flood.poses[:-1], flood.weights


class _Flood:
    """The best pose so far at each node. A last, spare node stands for all beyond the border."""

    def __init__(self, seeker: Seeker, grid: Lattice, progress: Progress) -> None:
        self.seeker, self.shape, self.progress = seeker, grid.shape, progress
        self.positions = grid.positions.reshape(-1, 2)
        count, (rows, cols) = len(self.positions), grid.shape
        numbers = np.pad(np.arange(count).reshape(rows, cols), 1, constant_values=count)
        self.neighbours = np.stack(
            [numbers[1 + r : rows + 1 + r, 1 + c : cols + 1 + c].ravel() for r, c in _NEIGHBOURS], 1
        )
        self.poses, self.costs = np.zeros((count + 1, 4)), np.full(count + 1, np.inf)
        self.settled = np.arange(count + 1) == count
        #: The last pose that each node was asked to register.
        self.tried = np.full((count, 4), np.nan)
        self.weights = np.ones((count, 4))

    def offer(self, nodes: Array, poses: Array, costs: Array) -> Array:
        """Keep each pose that is better than its node's, and say which were."""
        better: Array = costs < self.costs[nodes]
        self.poses[nodes[better]], self.costs[nodes[better]] = poses[better], costs[better]
        return better

    def sow(self, spacing: int) -> None:
        """Seek poses afresh at the unsettled nodes of a sparser grid, which has the middle node.

        That grid is tilted, so that no narrow strip can lie between two of its rows.
        """
        down, across = (np.arange(side) - side // 2 for side in self.shape)
        sparse = (down[:, None] + spacing * across) % (spacing**2 + 1) == 0
        nodes = np.flatnonzero(sparse.ravel() & ~self.settled[:-1])

        def band(start: int, stop: int) -> None:
            poses, costs = self.seeker.seek(self.positions[nodes[start:stop]])
            self.offer(nodes[start:stop], poses, costs + _SEED)

        done, samples = self._done(), SIDE**2 * 32  # about so many windows are read for a seed
        in_bands(band, len(nodes), part(self.progress, done, done), values=len(nodes) * samples)

    def rise(self, limit: float) -> None:
        """Settle nodes, best first, until none that is reached costs less than `limit`."""
        level = -np.inf
        while len(reached := np.flatnonzero(~self.settled & (self.costs < limit))):
            costs = self.costs[reached]
            # The level never falls, and rises fast enough to settle a fair share of the shore.
            level = max(level, costs.min() + _TIE)
            level += _TIE / 2 * (np.mean(costs <= level) < 0.1)
            self._settle(reached[costs <= level])
            self.progress(self._done())

    def _settle(self, nodes: Array) -> None:
        fresh = np.full(len(self.costs), np.inf)
        self.settled[nodes], fresh[nodes] = True, self.costs[nodes]
        touched = np.zeros_like(self.settled)
        touched[self.neighbours[nodes]] = True
        nodes = np.flatnonzero(touched & ~self.settled)
        nodes = nodes[_propose(nodes, self.neighbours, fresh, self.settled, self.poses, self.tried)]
        found = self.seeker.registrar.register(self.positions[nodes], self.tried[nodes], steps=2)
        kept = self.offer(nodes, found.poses, _costs(found, self.seeker.size))
        self.weights[nodes[kept]] = found.weights[kept]

    def _done(self) -> float:
        return float(self.settled[:-1].mean())


@kernel
def _propose(
    nodes: Array, neighbours: Array, fresh: Array, settled: Array, poses: Array, tried: Array
) -> Array:
    """Put the pose that each node should try next in `tried`, and say which have a new one.

    It is that of the best `fresh` neighbour, averaged with the settled ones that agree with it.
    """
    new, gap, total = np.zeros(len(nodes), np.bool_), np.empty(4), np.empty(4)
    for index, node in enumerate(nodes):
        best = neighbours[node, 0]
        for other in neighbours[node]:
            best = other if fresh[other] < fresh[best] else best
        if _agree(tried[node], poses[best], gap):
            continue
        new[index], total[:], count = True, 0, 0
        for other in neighbours[node]:
            if settled[other] and other < len(tried) and _agree(poses[other], poses[best], gap):
                count += 1
                for k in range(4):
                    total[k] += gap[k]
        for k in range(4):
            tried[node, k] = poses[best, k] + total[k] / count
    return new


@inline
def _agree(first: Array, second: Array, gap: Array) -> bool:
    """Whether two poses lead to the same one. Their `difference` is left in `gap`."""
    squares = 0.0
    for k in range(4):
        gap[k] = shortest_turn(first[k], second[k], np.pi) if k == TURN else first[k] - second[k]
        squares += METRIC[k] * gap[k] ** 2
    return squares < _SAME**2


def _costs(found: Registered, usual_size: float) -> Array:
    """Of poses that fit alike, the least distorted is the likeliest."""
    size, aspect, shear = (found.poses[:, SIZE:] - (usual_size, 0, 0)).T
    costs: Array = found.cost + _DISTORTION * ((size + aspect / 2) ** 2 + aspect**2 + shear**2)
    return costs
