"""Carrying a stroke that the user has drawn through the coherent region that it lies in.

Neighbouring directions that continue one another are linked. The stroke diffuses along the links,
which orders the points by how closely they are tied to it. Of the regions in that order, the one
is taken whose correction leaves the flow most consistent (a sweep cut). So a region that blends
into its surroundings here and there is still told from them.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ...core import angles, warps
from ...core.arrays import Array, Fields
from ...core.progress import Progress
from .compatibilities import RADIUS, LabelSpace
from .refinement import DUPLICATE_TURN

#: A stroke can turn a square that is this many times as wide as it is long, or half of the flow.
#: It goes farther only as that mends the flow at the region's edge.
_SPAN = 3
#: The cost of a discontinuity inside the region, in links. It keeps a stroke out of a tangle.
_BREAK = 0.25
#: A part of the stroke is carried only if it is this share of the longest part that is.
_LEAST_SHARE = 1 / 3
#: How firmly the stroke holds a point, in links. It evens out the tremor of a hand.
_GRIP = 0.1
#: The diffusion is solved on about this many groups of directions.
_GROUPS = 40_000
#: Directions whose link is stronger than this are parts of one flow.
_WELL_LINKED = 0.5
#: The width of a stroke, in points.
STROKE_WIDTH = 2.0


class Choice(NamedTuple):
    """The points that a stroke changes, by flat index: the direction that each keeps, and how."""

    point: Array
    rank: Array
    angle: Array


def carry_stroke(
    fields: Fields, periods: Sequence[float], points: Array, tangent: Array, progress: Progress
) -> Choice:
    """What changes in a plane whose `points`, which all have a flow, must run at `tangent`.

    Where the stroke runs along one of several directions, that one is chosen. Where it runs along
    none, or one that leads nowhere, the strongest is turned.
    """
    network = _Network(fields, periods)
    rank, agrees = network.nearest(points, tangent)
    is_crossing = network.present.sum(axis=0) > 1
    nodes = rank * network.size + points
    pending = ~agrees | is_crossing[points]
    carried = np.zeros_like(pending)
    carried[pending] = network.in_long_runs(nodes[pending], agrees[pending])

    kept, angle = np.full(network.size, -1), np.full(network.size, np.nan)
    free = np.ones(network.size, bool)
    free[points[~pending]] = False

    def take(region: Array, turned: Array) -> None:
        rank_of, point = np.divmod(region, network.size)
        kept[point], angle[point], free[point] = rank_of, turned, False

    progress(0.0)
    if count := np.count_nonzero(chosen := carried & agrees):
        region, own = network.region(nodes[chosen], np.zeros(count), free & is_crossing)
        if len(region) >= 2 * count:
            take(region, own)
    turning = carried & ~agrees
    if (kept < 0).all():  # any second direction is no family, but a trace of the flow around
        against = ~agrees | (rank > 0)
        turning[against] = network.in_long_runs(points[against], against[against])
    progress(0.0)
    if (turning := turning & free[points]).any():
        seeds = points[turning]
        own = network.unstretched(seeds, network.angle[seeds])
        take(*network.region(seeds, network.unstretched(seeds, tangent[turning]) - own, free))
    # Under the stroke itself the flow follows it, whatever was carried there.
    strays = pending & ~(network.apart(points, angle[points], tangent) < 1)
    kept[points[strays]] = rank[strays]
    angle[points[strays]] = np.where(agrees, network.angle[nodes], tangent)[strays]
    changed = np.flatnonzero(kept >= 0)
    return network.snapped(Choice(changed, kept[changed], angle[changed]))


class _Network:
    """The directions of a plane as a graph. A node's number is its flat index among the angles."""

    def __init__(self, fields: Fields, periods: Sequence[float]) -> None:
        shape = fields["angle"].shape
        self.shape, self.size = shape[1:], math.prod(shape[1:])
        self.flat = {name: fields[name].ravel() for name in warps.ARRAYS if name in fields}
        self.crossing = fields["crossing"].ravel() if "crossing" in fields else None
        self.angle = fields["angle"].ravel()
        self.ranked = self.angle.reshape(-1, self.size)
        self.present = np.isfinite(self.ranked)
        self.texture = fields.get("texture", np.ones(shape, np.uint8)).ravel()
        by_texture = [periods[0], *periods]
        shrink = [LabelSpace.of(period, (1, 1)).shrink for period in by_texture]
        self.period = np.array(by_texture, np.float32).take(self.texture)
        self.tolerance = np.array(shrink, np.float32).take(self.texture) * math.degrees(
            DUPLICATE_TURN
        )

    def apart(self, nodes: Array, first: Array, second: Array) -> Array:
        """The turn between two angles at these nodes. Under 1, they are one flow."""
        turn: Array = abs(angles.difference(first, second, self.period[nodes]))
        return np.asarray(turn / self.tolerance[nodes])

    def nearest(self, points: Array, angle: Array) -> tuple[Array, Array]:
        """The rank of each point's direction that agrees with `angle`, or 0; and if any does."""
        nodes = self._nodes(points)
        apart = np.nan_to_num(self.apart(nodes, self.angle[nodes], angle), nan=np.inf)
        agrees = apart.min(axis=0) < 1
        return apart.argmin(axis=0) * agrees, agrees

    def unstretched(self, nodes: Array, angle: Array) -> Array:
        """Angles with the foreshortening undone, where a wrong match is off by a constant turn."""
        return warps.stretched(angle, self._warp(nodes), inverse=True)

    def in_long_runs(self, nodes: Array, kind: Array) -> Array:
        """Which of a stroke's nodes are linked to enough others of their `kind` to be carried.

        A stroke that overshoots a little into the next region does not turn that too.
        """
        if not len(nodes):
            return np.zeros(0, bool)
        links = self.links[nodes][:, nodes].multiply(sparse.csr_array(kind[:, None] == kind))
        run = csgraph.connected_components(links > 0, directed=False)[1]
        sizes = np.bincount(run)
        return np.asarray(sizes[run] >= max(_LEAST_SHARE * sizes.max(), RADIUS * STROKE_WIDTH))

    def region(self, seeds: Array, turn: Array, allowed: Array) -> tuple[Array, Array]:
        """The nodes, one to a point, that `seeds` carry their `turn` to, and their new angles."""
        nodes = np.flatnonzero(self.present & allowed)
        part = csgraph.connected_components(self.links[nodes][:, nodes], directed=False)[1]
        nodes = nodes[np.isin(part, part[nodes.searchsorted(seeds)])]
        sources = np.zeros((len(nodes), 3))
        phase = 2 * np.pi * turn / self.period[seeds]
        sources[nodes.searchsorted(seeds)] = np.c_[
            np.ones_like(phase), np.cos(phase), np.sin(phase)
        ]
        tie, cos, sin = self._diffused(nodes, sources).T
        order = np.argsort(-(tie + sources[:, 0]), kind="stable")  # the seeds come first
        order = order[np.sort(np.unique(nodes[order] % self.size, return_index=True)[1])]
        nodes, phase = nodes[order], np.arctan2(sin[order], cos[order])
        own = self.unstretched(nodes, self.angle[nodes])
        angle = warps.stretched(own + phase * self.period[nodes] / (2 * np.pi), self._warp(nodes))

        length = len(seeds) / STROKE_WIDTH
        price = 2 * length / max((_SPAN * length) ** 2, self.present[0].sum() / 2)
        cost = self._costs(nodes, angle) + price * np.arange(len(nodes))
        count = len(seeds) + int(cost[len(seeds) - 1 :].argmin())
        return nodes[:count], angle[:count]

    def snapped(self, choice: Choice) -> Choice:
        """The choice, with a measured angle in place of each that comes close to one."""
        point, rank, angle = choice
        other, agrees = self.nearest(point, angle)
        agrees &= self.present[:, point].sum(axis=0) > 1
        rank = np.where(agrees, other, rank)
        nodes = rank * self.size + point
        if self.crossing is not None:
            off = angles.difference(self.angle[nodes] + self.crossing[nodes], angle)
            is_near = abs(off) < self.tolerance[nodes]
            crossed = np.where(is_near, angle + off, angle)
            # The second family was not sought on its own, so it is only as good as the match was.
            # The flow around the region tells; if there is none, the stroke must be close to it.
            gain = self._continuity(nodes, crossed) - self._continuity(nodes, angle)
            is_close = 2 * np.count_nonzero(abs(off) < self.tolerance[nodes] / 2) > len(off)
            if gain > 0 or (gain == 0 and is_close):
                angle = crossed
        return Choice(point, rank, np.where(agrees, self.angle[nodes], angle))

    @cached_property
    def pairs(self) -> Array:
        """``(2, n)``: each point with a flow, and the next in its row or column within reach."""
        index, found = np.arange(self.size).reshape(self.shape), []
        for lines in (index, index.T):
            line, place = np.nonzero(self.present[0][lines])
            near = (np.diff(line) == 0) & (np.diff(place) <= RADIUS)
            points = lines[line, place]
            found.append([points[:-1][near], points[1:][near]])
        return np.concatenate(found, axis=1)

    @cached_property
    def links(self) -> sparse.csr_array:
        """How well each two neighbouring nodes continue one another, from 0 to 1."""
        found = []
        for first in self._nodes(self.pairs[0]):
            for second in self._nodes(self.pairs[1]):
                both = np.isfinite(self.angle[first] + self.angle[second])
                one, other = first[both], second[both]
                weight = self._affinity(one, self.angle[one], other)
                found.append([column[weight > 0] for column in (weight, one, other)])
        weight, one, other = map(np.concatenate, zip(*found, strict=True))
        links = sparse.csr_array((weight, (one, other)), (len(self.angle),) * 2, dtype=np.float64)
        return links + links.T

    @cached_property
    def coherent_sizes(self) -> Array:
        """For each point, how many strongest directions are well linked to its own."""
        links = self.links[: self.size, : self.size] > _WELL_LINKED
        part = csgraph.connected_components(links, directed=False)[1]
        return np.asarray(np.bincount(part)[part])

    def _nodes(self, points: Array) -> Array:
        return np.arange(len(self.ranked))[:, None] * self.size + points

    def _warp(self, nodes: Array) -> Fields:
        return {name: values[nodes] for name, values in self.flat.items()}

    def _affinity(self, nodes: Array, angle: Array, others: Array) -> Array:
        """How well `others` continue `nodes`, were they at `angle`: Tukey's biweight."""
        apart = self.apart(nodes, angle, self.angle[others]) / 2
        linked = (apart < 1) & (self.texture[nodes] == self.texture[others])
        return np.where(linked, (1 - apart**2) ** 2, 0)

    def _likeness(self, nodes: Array, angle: Array, points: Array) -> Array:
        """How well `nodes` ``(k, n)`` and the directions at `points` all continue one another."""
        affinity = self._affinity(nodes[:, None], angle[:, None], self._nodes(points))
        there = np.where(self.present[:, points], affinity.max(axis=0), 1)
        here = np.where(np.isfinite(angle), affinity.max(axis=1), 1)
        return np.asarray(np.minimum(there.min(axis=0), here.min(axis=0)))

    def _continuity(self, nodes: Array, angle: Array) -> float:
        """How well the flow around a region continues its `nodes`, were they at `angle`."""
        place = np.full(self.size, -1)
        place[nodes % self.size] = np.arange(len(nodes))
        inner, outer = np.concatenate([self.pairs, self.pairs[::-1]], axis=1)
        is_edge = (place[inner] >= 0) & (place[outer] < 0)
        own = place[inner[is_edge]]
        return float(self._likeness(nodes[own][None], angle[own][None], outer[is_edge]).sum())

    def _diffused(self, nodes: Array, sources: Array) -> Array:
        """The steady state of `sources` that spread along the links, and slowly fade."""
        # The well-linked nodes of each block count as one, which keeps the edges of regions sharp.
        links = self.links[nodes][:, nodes].tocoo()
        side = math.ceil(math.sqrt(len(nodes) / _GROUPS))
        row, col = np.divmod(nodes % self.size, self.shape[1])
        block = row // side * self.shape[1] + col // side
        inner = (block[links.row] == block[links.col]) & (links.data > _WELL_LINKED)
        joined = sparse.coo_array(
            (links.data[inner], (links.row[inner], links.col[inner])), links.shape
        )
        group = csgraph.connected_components(joined, directed=False)[1]
        member = sparse.csr_array((np.ones(len(nodes)), (group, np.arange(len(nodes)))))
        loss = links.sum(axis=1) + _GRIP * sources[:, 0] + 1 / len(nodes)
        system = member @ (sparse.diags_array(loss) - links) @ member.T
        solved = linalg.splu(system.tocsc(), "MMD_AT_PLUS_A").solve(member @ (_GRIP * sources))
        return np.asarray(solved[group])

    def _costs(self, nodes: Array, angle: Array) -> Array:
        """The consistency lost if the first 1, 2, ... of `nodes` take their `angle`."""
        count = len(nodes)
        place = np.full(self.size, count)
        place[nodes % self.size] = np.arange(count)
        inner, outer = np.where(
            place[self.pairs[0]] < place[self.pairs[1]], self.pairs, self.pairs[::-1]
        )
        inner, outer = (one[place[inner] < count] for one in (inner, outer))
        enters, leaves, own = place[inner], place[outer], self._nodes(inner)
        before = self._likeness(own, self.angle[own], outer)
        lost = before - self._likeness(nodes[enters][None], angle[enters][None], outer)
        # The smaller part yields: a region gains nothing by matching specks that it has outgrown.
        ends = np.where(lost < 0, np.clip(self.coherent_sizes[outer], enters, leaves), leaves)
        change = np.bincount(enters, lost, count + 1) - np.bincount(ends, lost, count + 1)
        inside = leaves < count
        one, other = nodes[enters[inside]], nodes[leaves[inside]]
        breaks = self._affinity(one, self.angle[one], other) == 0
        change = change + _BREAK * np.bincount(leaves[inside], breaks, count + 1)
        return np.asarray(change.cumsum()[:count])
