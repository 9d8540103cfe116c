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
from .network import NODE, SAME_FLOW, Network, expected_context
from .slots import Slots, closing

#: Gaps are filled if a disc of this radius, in lattice points, does not fit in them.
HOLE_RADIUS = 5.0


@dataclass(frozen=True)
class Labelling:
    """A node for each flow at each point."""

    slots: Slots
    nodes: Array
    #: As a share of s_max.
    support: Floats


def label_flows(
    measured: Measurements,
    curvature: Array,
    fillable: Array,
    labels: Labels,
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Labelling:
    """Run the network from the measurements and their curvature classes."""
    slots = measured.slots
    context = expected_context(np.diff(slots.first) > 0)
    nodes = np.zeros(len(slots.point), NODE)
    nodes["orientation"], nodes["curvature"] = labels.orientation_class(measured.angle), curvature
    # Having been measured makes a direction at least as likely as not.
    network = Network(slots, nodes, (1 + measured.confidence) / 2, context, fill=False)
    network.settle(labels, settings, part(progress, 0, 0.7), on_iteration)

    kept = _distinct(network, labels)
    counts = slots.count(kept)
    room = _room(counts, fillable)
    wider = Slots.counted(room)
    occupied = wider.rank < wider.read(counts)
    nodes, confidence = np.zeros(len(occupied), NODE), np.zeros(len(occupied), np.float32)
    nodes[occupied], confidence[occupied] = network.nodes[kept], network.confidence[kept]
    network = Network(wider, nodes, confidence, context, fill=True)
    network.settle(labels, settings, part(progress, 0.7, 1), on_iteration)

    kept = _distinct(network, labels)
    return Labelling(Slots.counted(wider.count(kept)), network.nodes[kept], network.support[kept])


def _room(counts: Array, fillable: Array) -> Array:
    """How many flows each point may have. A closing fills holes and moves no free edge."""
    room = np.zeros_like(counts)
    for fewer in range(counts.max()):
        room += closing(counts > fewer, HOLE_RADIUS)
    return np.where(fillable, room, counts)


def _distinct(network: Network, labels: Labels) -> Array:
    """The slots that are alive, less any that repeats a better supported flow at its point."""
    alive, point = network.alive, network.slots.point
    kept = alive.copy()
    for gap in (1, 2):
        one = np.flatnonzero((point[gap:] == point[:-gap]) & alive[gap:] & alive[:-gap])
        first, second = (network.nodes["orientation"][one + k].astype(int) for k in (0, gap))
        one = one[abs(angles.difference(first, second, labels.orientations)) <= SAME_FLOW]
        kept[np.where(network.support[one] < network.support[one + gap], one, one + gap)] = False
    return kept
