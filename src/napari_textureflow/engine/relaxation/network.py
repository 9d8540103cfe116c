"""The relaxation labeling network (section 3), which decides what flow there is.

A node is a position, an orientation and both curvatures. Of the nodes that one flow could take at
one point, only the best supported holds the flow's confidence, so a slot stands for them all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats
from ...progress import Progress, part
from ...settings import Settings
from ..runtime import in_bands, inline, kernel
from . import lanes
from .compatibilities import ANY_CURVATURE, RADIUS, Labels, compatibilities
from .slots import Slots, disc_sum, half_widths, run

#: Neighbours see a confidence in this many steps, so that a slow drift seldom wakes them.
LEVELS = 8
#: Orientation classes this close, at one point, are one flow.
SAME_FLOW = 4
#: The share of s_max by which a curvature class must beat the one that holds the confidence.
LOYALTY = 0.04
#: The least context, as a share of the neighbourhood, that a node is expected to have.
LEAST_CONTEXT = 0.15
#: The change of the average local consistency at which it has levelled off.
LEVEL = 1e-5
_BAND_POINTS = 100_000

#: What a node shows to its neighbours.
NODE = np.dtype([("orientation", "u1"), ("curvature", "u1"), ("level", "u1")], align=True)


class _Rule(NamedTuple):
    """The constants of the update."""

    table: Array
    widths: Array
    s_max: float
    delta: float
    beta: float
    s_min: float


class _State(NamedTuple):
    first: Array
    col: Array
    #: The share of a whole neighbourhood's support that each point can expect.
    context: Floats
    confidence: Floats
    #: As a share of s_max.
    support: Floats
    #: Whether a slot without confidence may take a flow from its neighbours.
    fill: bool


class Network:
    """The nodes with any confidence, one to a slot."""

    def __init__(
        self, slots: Slots, nodes: Array, confidence: Floats, context: Floats, fill: bool
    ) -> None:
        self.slots, self.nodes, self.confidence = slots, nodes, confidence
        self.nodes["level"] = np.rint(confidence * LEVELS)
        self.support = np.zeros_like(confidence)
        self._state = _State(slots.first, slots.col, context, confidence, self.support, fill)

    @property
    def alive(self) -> Array:
        """Whether each slot's confidence is heading for 1."""
        return (self.confidence > 0) & (self.support >= self._s_min)

    def settle(
        self,
        labels: Labels,
        settings: Settings,
        progress: Progress,
        on_iteration: Callable[[float], None],
    ) -> None:
        """Apply equation 12 until the sum of the local consistencies (equation 8) levels off."""
        table, s_max = compatibilities(labels)
        self._s_min = settings.rho_min / 2
        rule = _Rule(
            table, half_widths(RADIUS), s_max * LEVELS, settings.delta, settings.beta, self._s_min
        )
        rows, cols = self.slots.shape
        following = self.nodes.copy()
        awake, woken = np.ones((rows, cols), np.bool_), np.zeros((rows, cols), np.bool_)
        changes = np.zeros((rows, 2))

        def update(start: int, stop: int) -> None:
            _update(rule, self._state, self.nodes, following, awake, woken, changes, start, stop)

        consistency = 0.0
        for iteration in range(settings.max_iterations):
            # Few nodes stay awake for long, so most of the work comes early.
            stage = part(progress, 1 - 0.8**iteration, 1 - 0.8 ** (iteration + 1))
            in_bands(update, rows, stage, most=max(_BAND_POINTS // cols, 1))
            self.nodes, following, awake, woken = following, self.nodes, woken, awake
            gain, movement = changes.sum(axis=0)
            consistency += gain
            on_iteration(consistency)
            if movement <= LEVEL * len(self.nodes):
                break


def expected_context(measured: Array) -> Floats:
    """The share of each neighbourhood that could give support: s_max shrinks with it."""
    whole = int((2 * half_widths(RADIUS) + 1).sum()) - 1
    share = (disc_sum(measured, RADIUS) - measured) / np.float32(whole)
    context: Floats = LEAST_CONTEXT + (1 - LEAST_CONTEXT) * share
    return context


@kernel
def _update(
    rule: _Rule,
    state: _State,
    nodes: Array,
    following: Array,
    awake: Array,
    woken: Array,
    changes: Array,
    start: int,
    stop: int,
) -> None:
    """One iteration over some rows. A point sleeps until it or a neighbour changes."""
    first, confidence, support = state.first, state.confidence, state.support
    for row in range(start, stop):
        gain = movement = 0.0
        for col in range(awake.shape[1]):
            if not awake[row, col]:
                continue
            awake[row, col] = False
            s_max = rule.s_max * state.context[row, col]
            for slot in range(first[row, col], first[row, col + 1]):
                node, before = nodes[slot], confidence[slot]
                orientation, curvature = np.intp(node.orientation), np.intp(node.curvature)
                candidates = np.int64(1) << orientation
                if before == 0:
                    curvature = ANY_CURVATURE
                    candidates = 0
                    if state.fill:
                        candidates = _on_offer(rule, first, nodes, following, row, col, slot)
                held, best = curvature, 0
                candidate = 0
                while candidates != 0:
                    if candidates >> candidate & 1:
                        candidates ^= np.int64(1) << candidate
                        choice, found = _best_curvature(
                            rule, first, state.col, nodes, row, col, candidate, held, s_max
                        )
                        if found > best:
                            orientation, curvature, best = candidate, choice, found
                    candidate += 1

                share = np.float32((1 + rule.beta) * best / s_max - rule.beta)
                normalised = (share - rule.s_min) / (1 - rule.s_min)
                after = np.float32(min(max(before + rule.delta * normalised, 0.0), 1.0))
                change = after * share - before * support[slot]
                gain, movement = gain + change, movement + abs(change)
                confidence[slot], support[slot] = after, share

                level = np.intp(np.rint(after * LEVELS))
                updated = following[slot]
                updated.orientation, updated.curvature = orientation, curvature
                updated.level = level
                if level != node.level or (level > 0 and curvature != node.curvature):
                    _wake(woken, rule.widths, row, col)
                elif after != before or (after > 0 and curvature != node.curvature):
                    woken[row, col] = True
        changes[row, 0], changes[row, 1] = gain, movement


@inline
def _best_curvature(
    rule: _Rule,
    first: Array,
    columns: Array,
    nodes: Array,
    row: int,
    col: int,
    orientation: int,
    held: int,
    s_max: float,
) -> tuple[int, int]:
    """The best supported curvature class at this orientation, and its support (equation 7)."""
    side, _, curvatures, orientations, _ = rule.table.shape
    radius = side // 2
    sums = lanes.zeros()
    for other_row in range(max(row - radius, 0), min(row + radius + 1, len(first))):
        down = other_row - row + radius
        low, high = run(first, other_row, col, rule.widths[down])
        for other in range(np.uintp(low), np.uintp(high)):
            node = nodes[other]
            offset = down * side + columns[other] - col + radius
            turn = (np.intp(node.orientation) - orientation) & (orientations - 1)
            entry = (offset * curvatures + node.curvature) * orientations + turn
            sums = lanes.add_row(sums, rule.table, entry, node.level)
    best = np.intp(lanes.largest(sums))
    if held != ANY_CURVATURE and lanes.lane(sums, held) + LOYALTY * s_max >= lanes.lane(sums, best):
        best = held
    return best, lanes.lane(sums, best)


@inline
def _on_offer(
    rule: _Rule, first: Array, nodes: Array, following: Array, row: int, col: int, slot: int
) -> int:
    """A bit for each orientation class that an adjacent point has and this one lacks."""
    offered = np.int64(0)
    for other_row in range(max(row - 1, 0), min(row + 2, len(first))):
        low, high = run(first, other_row, col, 1)
        for other in range(low, high):
            if nodes[other].level > 0:
                offered |= np.int64(1) << nodes[other].orientation
    for other in range(first[row, col], first[row, col + 1]):
        node = following[other] if other < slot else nodes[other]
        if node.level > 0:
            for turn in range(-SAME_FLOW, SAME_FLOW + 1):
                offered &= ~(np.int64(1) << ((node.orientation + turn) & rule.table.shape[3] - 1))
    return offered


@inline
def _wake(woken: Array, widths: Array, row: int, col: int) -> None:
    # Bands may meet here, but they all write the same value.
    radius = len(widths) // 2
    rows, cols = woken.shape
    for other_row in range(max(row - radius, 0), min(row + radius + 1, rows)):
        width = widths[other_row - row + radius]
        for other_col in range(max(col - width, 0), min(col + width + 1, cols)):
            woken[other_row, np.uintp(other_col)] = True
