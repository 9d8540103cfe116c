"""The relaxation labeling network (section 3), which decides what flow there is.

A node is a position, an orientation and both curvatures. Of the nodes that one flow could take at
one point, only the best supported holds the flow's confidence, so one slot stands for them all.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ...compute.jit import Index, borrowing, inline, kernel
from ...compute.parallel import in_bands, parallel_map
from ...compute.simd import LANES, load, store, zeros
from ...core.arrays import Array, Floats
from ...core.progress import Progress, part
from ...core.settings import Parameters
from . import simd
from .compatibilities import ANY_CURVATURE, MAX_COMPATIBILITY, RADIUS, LabelSpace, compatibilities
from .discs import disc_sum, half_widths
from .slots import Slots, slots_near

#: Neighbours see a confidence in this many steps, so that a slow drift seldom disturbs them.
LEVELS = 8
#: Each iteration's step is this much longer than the last, so that confidences end at 0 or 1.
STEP_GROWTH = 1.5
#: Orientation classes this close, at one point, are one flow.
SAME_FLOW_CLASSES = 4
#: The share of s_max by which a curvature class must beat the one that holds the confidence.
HYSTERESIS = 0.04
#: The least context, as a share of the neighbourhood, that a node is expected to have.
LEAST_CONTEXT = 0.1
#: The change of the average local consistency at which it has levelled off, for a whole step.
CONVERGED = 1e-6

#: What neighbours read of a slot: its two classes, and its confidence in `LEVELS`.
NODE = np.dtype([("orientation", "u1"), ("curvature", "u1"), ("level", "u2")], align=True)
_REACH = int(RADIUS)
_NEIGHBOURS = int((2 * half_widths(RADIUS) + 1).sum()) - 1


class State(NamedTuple):
    """The network's variables, one of each to a slot."""

    nodes: Array
    confidence: Floats
    #: The sum of equation 7, as a share of s_max, which is the support that a whole flow gives.
    support: Floats
    #: How much more the neighbours may change before the support is summed again.
    slack: Floats

    @classmethod
    def vacant(cls, count: int) -> Self:
        """So many slots, none of which holds a flow."""
        nothing = np.zeros(count, np.float32)
        return cls(np.zeros(count, NODE), nothing, nothing.copy(), nothing - 1)

    @classmethod
    def starting(cls, orientation: Array, curvature: Array, confidence: Array) -> Self:
        """A slot for each of these nodes, with no support summed yet."""
        state = cls.vacant(len(confidence))
        state.nodes["orientation"], state.nodes["curvature"] = orientation, curvature
        state.nodes["level"], state.confidence[:] = np.rint(confidence * LEVELS), confidence
        return state

    def moved(self, sources: Array, targets: Array, count: int) -> Self:
        """`count` slots, vacant but for `targets`, which take over from `sources`."""
        state = self.vacant(count)
        parallel_map(lambda k: state[k].put(targets, self[k].take(sources)), range(len(self)))
        return state

    @property
    def alive(self) -> Array:
        """Whether each slot's flow is more likely than not."""
        return self.confidence > 0.5


class _Rule(NamedTuple):
    """The constants of one iteration."""

    #: The `compatibilities`, and the `half_widths` of the disc of connected points.
    table: Array
    widths: Array
    s_max: float
    #: As a share of s_max.
    s_min: float
    beta: float
    delta: float
    fill: bool


class _Buffers(NamedTuple):
    """All nodes change at once, so an iteration reads one copy of each array and writes another."""

    nodes: Array
    next_nodes: Array
    #: By how many levels each point has just changed. They are padded by `_REACH`.
    moves: Floats
    next_moves: Floats

    def swapped(self) -> Self:
        """The buffers of the next iteration."""
        return type(self)(self.next_nodes, self.nodes, self.next_moves, self.moves)


def expected_context(measured: Array) -> Floats:
    """The share of each point's neighbourhood that could support it. s_max shrinks with it."""
    share = (disc_sum(measured, RADIUS) - measured) / np.float32(_NEIGHBOURS)
    context: Array = LEAST_CONTEXT + (1 - LEAST_CONTEXT) * share
    return context


def converge(
    slots: Slots,
    state: State,
    context: Floats,
    labels: LabelSpace,
    parameters: Parameters,
    progress: Progress,
    on_iteration: Callable[[float], None],
    *,
    fill: bool,
) -> None:
    """Apply equation 12 to `state` until the consistency (equation 8) levels off.

    `context` is from `expected_context`. With `fill`, a slot without confidence may take up a flow
    from its neighbours. `on_iteration` gets the sum of the local consistencies.
    """
    table, s_max = compatibilities(labels)
    s_min = parameters.rho_min / 2  # what a flow of that confidence gives at its edge (figure 10B)
    constants = table, half_widths(RADIUS), s_max * LEVELS, s_min, parameters.beta
    rows, cols = slots.shape
    moves = np.zeros((2, rows + 2 * _REACH, cols + 2 * _REACH), np.float32)
    buffers = _Buffers(state.nodes, np.empty_like(state.nodes), *moves)
    consistency = (state.confidence * (state.support - s_min)).sum(dtype=float) / (1 - s_min)
    changes = np.zeros((rows, 2))
    for iteration in range(parameters.max_iterations):
        rule = _Rule(*constants, parameters.delta * STEP_GROWTH**iteration, fill)
        # Most slots are soon at rest, so most of the work comes early.
        stage = part(progress, 1 - 0.8**iteration, 1 - 0.8 ** (iteration + 1))
        update = partial(_update, rule, slots, context, state, buffers, changes)
        work = len(state.nodes) * (_NEIGHBOURS if iteration < 2 and not fill else 4)
        in_bands(update, rows, stage, most=slots.band_rows, values=work)
        buffers = buffers.swapped()
        gain, change = changes.sum(axis=0)
        on_iteration(consistency := consistency + gain)
        if change <= CONVERGED * len(state.nodes) * min(rule.delta, 1):
            break
    state.nodes.view(np.uint32)[:] = buffers.nodes.view(np.uint32)


@kernel
def _update(
    rule: _Rule,
    slots: Slots,
    context: Floats,
    state: State,
    buffers: _Buffers,
    changes: Array,
    start: int,
    stop: int,
) -> None:
    """One iteration over some rows.

    `changes` gets the sum of the changes of each row's consistencies, and of their sizes.
    """
    first, _, columns = slots
    _, confidence, support, slack = state
    nodes, next_nodes, moves, next_moves = buffers
    disturbance = np.empty((2, moves.shape[1]), np.float32)
    per_level = np.float32((1 + rule.beta) * MAX_COMPATIBILITY / rule.s_max)
    restless = np.empty(first[stop - 1, -1] - first[start, 0] + 1, np.uint32)
    for row in range(start, stop):
        _box_sums(moves, row, disturbance)
        for col in range(moves.shape[1]):
            next_moves[row + _REACH, col] = 0
        count = 0
        for slot in range(np.uintp(first[row, 0]), np.uintp(first[row, -1])):
            next_nodes[slot] = nodes[slot]
            slack[slot] -= disturbance[1, np.uintp(columns[slot])] * per_level
            restless[count] = slot
            count += (slack[slot] < 0) | ((confidence[slot] > 0) & (confidence[slot] < 1))

        gain = change = np.float64(0)
        for slot in restless[:count]:
            node, updated, col = nodes[slot], next_nodes[slot], columns[slot]
            before, share = confidence[slot], support[slot]
            local = before * _normalised(share, rule.s_min)
            if slack[slot] < 0:
                s_max = rule.s_max * context[row, col]
                best = _choose(rule, slots, nodes, next_nodes, row, slot, before, s_max)
                share = np.float32((1 + rule.beta) * best / s_max - rule.beta)
                # Until it has run out, the support cannot have crossed s_min.
                slack[slot] = abs(share - rule.s_min) * context[row, col]
            normalised = _normalised(share, rule.s_min)
            after = np.float32(min(max(before + rule.delta * normalised, 0.0), 1.0))
            if after == 0 and rule.fill:  # look for a flow now, and again at any change nearby
                slack[slot] = -before
            updated.level = np.rint(after * LEVELS)
            levels = np.intp(node.level), np.intp(updated.level)
            switched = updated.curvature != node.curvature
            moved = max(levels) if switched else max(levels) - min(levels)
            next_moves[row + _REACH, col + _REACH] += moved

            gain += after * normalised - local
            change += abs(after * normalised - local)
            confidence[slot], support[slot] = after, share
        changes[row, 0], changes[row, 1] = gain, change


@inline
def _normalised(share: np.float32, s_min: float) -> np.float64:
    """Section 3.4: 0 at s_min, and 1 at s_max."""
    return np.float64((share - s_min) / (1 - s_min))


@borrowing
def _box_sums(moves: Floats, row: int, sums: Floats) -> None:
    """Put in ``sums[1]`` the total of `moves`, which is padded, around each point of `row`."""
    for col in range(0, moves.shape[1], LANES):
        total = zeros()
        for down in range(2 * _REACH + 1):
            total += load(moves, (row + down, col))
        store(sums, (0, col), total)
    for col in range(0, moves.shape[1] - 2 * _REACH, LANES):
        total = zeros()
        for across in range(2 * _REACH + 1):
            total += load(sums, (0, col + across))
        store(sums, (1, col), total)


@borrowing
def _choose(
    rule: _Rule,
    slots: Slots,
    nodes: Array,
    next_nodes: Array,
    row: int,
    slot: int,
    confidence: float,
    s_max: float,
) -> int:
    """Give the slot its best supported node, and return that support."""
    first, _, columns = slots
    node, chosen, col = nodes[slot], next_nodes[slot], int(columns[slot])
    if confidence > 0 or not rule.fill:
        sums = _supports(rule, first, columns, nodes, row, col, np.int64(node.orientation))
        curvature = simd.argmax(sums)
        if node.curvature == ANY_CURVATURE or (
            simd.element(sums, curvature) > simd.element(sums, node.curvature) + HYSTERESIS * s_max
        ):
            chosen.curvature = curvature
        return int(simd.element(sums, chosen.curvature))

    best, candidates = 0, _candidates(rule, first, nodes, next_nodes, row, col, slot)
    for orientation in range(rule.table.shape[1] if candidates else 0):
        if candidates >> orientation & 1:
            sums = _supports(rule, first, columns, nodes, row, col, orientation)
            curvature = simd.argmax(sums)
            if simd.element(sums, curvature) > best:
                best = simd.element(sums, curvature)
                chosen.orientation, chosen.curvature = orientation, curvature
    return best


@borrowing
def _supports(
    rule: _Rule, first: Array, columns: Array, nodes: Array, row: int, col: int, orientation: Index
) -> simd.Vector:
    """Equation 7 for every curvature class at one position and orientation."""
    orientations = rule.table.shape[1]
    sums = simd.zeros()
    for other_row in range(max(row - _REACH, 0), min(row + _REACH + 1, len(first))):
        down = np.uintp(other_row - row + _REACH)
        low, high = slots_near(first, other_row, col, rule.widths[down])
        for other in range(low, high):
            node = nodes[other]
            offset = np.intp(down) * (2 * _REACH + 1) + columns[other] - col + _REACH
            turn = (np.intp(node.orientation) - orientation) & (orientations - 1)
            entry = (node.curvature * orientations + turn) * (2 * _REACH + 1) ** 2 + offset
            sums = simd.add_row(sums, rule.table, entry, node.level)
    return sums


@borrowing
def _candidates(
    rule: _Rule, first: Array, nodes: Array, next_nodes: Array, row: int, col: int, slot: int
) -> int:
    """A bit for each orientation class that an adjacent point has and this one lacks."""
    candidates = 0
    for other_row in range(max(row - 1, 0), min(row + 2, len(first))):
        low, high = slots_near(first, other_row, col, 1)
        for other in range(low, high):
            if nodes[other].level > 0:
                candidates |= 1 << nodes[other].orientation
    for other in range(first[row, col], first[row, col + 1]):
        # Slots of one point take turns, or two would take up the same flow.
        node = next_nodes[other] if other < slot else nodes[other]
        if node.level > 0:
            for turn in range(-SAME_FLOW_CLASSES, SAME_FLOW_CLASSES + 1):
                candidates &= ~(1 << ((node.orientation + turn) & (rule.table.shape[1] - 1)))
    return candidates
