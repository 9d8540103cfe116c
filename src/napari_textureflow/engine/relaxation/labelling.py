"""Which flows there are: the network first judges the measurements, then fills the gaps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import angles
from ...arrays import Array, Floats
from ...progress import Progress, part
from ...settings import Settings
from .compatibilities import Labels
from .measurements import Measurements
from .network import SAME_FLOW, State, expected_context, settle
from .slots import Slots, closing

#: A gap is filled if a disc of this radius, in lattice points, does not fit in it. A gap that was
#: measured and had no direction is evidence against a flow, and must be narrower.
UNMEASURED_GAP, INCOHERENT_GAP = 5.0, 3.2


@dataclass(frozen=True)
class Labelling:
    """A node for each flow at each point."""

    slots: Slots
    nodes: Array
    #: As a share of what a whole neighbourhood can give.
    support: Floats
    #: The share of each point's neighbourhood that was measured.
    context: Floats

    def confidence(self, inferred: Array) -> Floats:
        """How well each flow agrees with those around it, and less far from any measurement."""
        agreement = self.support / self.slots.read(expected_context(self.slots.occupied))
        evidence = np.where(inferred, self.slots.read(self.context), np.float32(1))
        confidence: Floats = agreement.clip(0, 1) * evidence
        return confidence


def label_flows(
    measured: Measurements,
    curvature: Array,
    signal: Floats,
    labels: Labels,
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Labelling:
    """Run the network from the measurements and their curvature classes."""
    context = expected_context(measured.slots.occupied)

    def run(slots: Slots, state: State, stage: Progress, fill: bool) -> Array:
        settle(slots, state, context, labels, settings, stage, on_iteration, fill=fill)
        return _distinct(slots, state, state.alive(settings), labels)

    # Having been measured makes a direction at least as likely as not.
    confidence = (1 + measured.confidence) / 2
    judged = State.starting(labels.orientation_class(measured.angle), curvature, confidence)
    kept = run(measured.slots, judged, part(progress, 0, 0.7), fill=False)

    counts = measured.slots.count(kept)
    slots = Slots.counted(_room(counts, signal))
    filled, occupied = State.vacant(len(slots.point)), slots.rank < slots.read(counts)
    for target, source in zip(filled, judged, strict=True):
        target[occupied] = source[kept]
    kept = run(slots, filled, part(progress, 0.7, 1), fill=True)
    slots = Slots.counted(slots.count(kept))
    return Labelling(slots, filled.nodes[kept], filled.support[kept] * slots.read(context), context)


def _room(counts: Array, signal: Floats) -> Array:
    """How many flows each point may have. A closing fills holes and moves no free edge."""
    room = counts
    for gaps, radius in ((signal > 0, INCOHERENT_GAP), (np.isnan(signal), UNMEASURED_GAP)):
        for count in range(1, counts.max() + 1):
            if (empty := gaps & (counts < count)).any():
                room = np.where(empty & closing(counts >= count, radius), np.uint8(count), room)
    return room


def _distinct(slots: Slots, state: State, alive: Array, labels: Labels) -> Array:
    """The slots that are alive, less any that repeats a better supported flow at its point."""
    kept = alive.copy()
    for gap in (1, 2):
        one = np.flatnonzero((slots.point[gap:] == slots.point[:-gap]) & alive[gap:] & alive[:-gap])
        first, second = (state.nodes["orientation"][one + k].astype(int) for k in (0, gap))
        one = one[abs(angles.difference(first, second, labels.orientations)) <= SAME_FLOW]
        kept[np.where(state.support[one] < state.support[one + gap], one, one + gap)] = False
    return kept
