"""From labels to continuous angles and curvatures, smoothing as far as the noise asks."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.parallel import elementwise
from ...core import angles
from ...core.arrays import Array, Floats
from ...core.progress import Progress, part
from .compatibilities import RADIUS, LabelSpace
from .discs import disc_sum
from .helicoid import MAX_REACH, Helicoids, Observations, Windows, fit_helicoids
from .labelling import Labelling
from .measurements import Measurements
from .neighbours import SAME_FLOW, mean_of_neighbours
from .slots import Directions, Slots

#: A measurement this far from a flow does not belong to it.
INLIER_TURN = math.radians(30)
#: Two fits this close, at one point, are one flow.
DUPLICATE_TURN = math.radians(15)
#: The shortest reach, which still gives curvatures, and the noise that needs the longest.
MIN_REACH, MAX_NOISE = 2.3, math.radians(5)
#: How far residuals are pooled, in lattice points.
NOISE_RADIUS = 6.0
#: Residuals are noise if adjacent ones correlate less than the first, and detail above the second.
WHITE, SMOOTH = 0.1, 0.3
#: The jump in curvature that parts two flows: between labels, and at least between fits.
LABEL_KINK, LEAST_KINK = 0.12, 0.005
#: Between fits, the jump must also be this many standard errors.
KINK_ERRORS = 5


@dataclass(frozen=True)
class Refined:
    """A helicoid for each flow at each point."""

    slots: Slots
    labels: LabelSpace
    helicoids: Helicoids
    #: The measurement that belongs to each slot's flow, unless it is `inferred`.
    measurement: Array
    inferred: Array

    def distinct(self, merit: Floats) -> Array:
        """Which slots to keep: all but those whose fit duplicates one of more `merit`."""
        every, tolerance = np.ones_like(self.inferred), DUPLICATE_TURN * self.labels.shrink
        return self.slots.distinct(
            every, self.helicoids.angle, self.labels.period, tolerance, merit
        )

    def carry(self, field: Floats, source: Array) -> Floats:
        """The value of a measured `field` for each flow, read at the flat indices `source`.

        An inferred flow has no value of its own, and takes the mean of its neighbours'.
        """
        values = field.take(source)
        values[self.inferred] = np.nan
        flows = Directions(self.slots, self.helicoids.angle), self.labels
        known = np.isfinite(values).astype(np.float32)
        for tolerance in (SAME_FLOW, math.inf):
            if (wanted := self.inferred & np.isnan(values)).any():
                means = mean_of_neighbours(*flows, values, known, wanted, int(MAX_REACH), tolerance)
                values[wanted] = means[wanted]
        return values


class _Pairing(NamedTuple):
    """The measurement nearest to each slot's flow."""

    measurement: Array
    residual: Floats
    observed: Observations


def refine(
    labelling: Labelling, measured: Measurements, labels: LabelSpace, progress: Progress
) -> Refined:
    """Fit once at the network's own radius to see the noise, and again at the reach it asks for."""
    slots = labelling.slots
    initial, accepted = _rough_fit(labelling, measured, labels, part(progress, 0, 0.4))
    measurement, residual, observed = _pair(slots, measured, labels, initial.angle, accepted)
    inferred = observed.weight == 0
    stage = part(progress, 0.4, 0.5)
    moments = _moments(Directions(slots, initial.angle), labels, residual, observed.weight, stage)
    reach, kink, trust = elementwise(
        partial(_adapt_to_noise, labels, moments), slots.point, inferred
    )
    progress(0.5)
    initial.angle[:] += trust * residual
    del moments, residual

    def blend(angle: Floats, measurement: Floats, trust: Floats) -> Floats:
        turn: Floats = angles.difference(measurement, angle, labels.period)
        return angle + trust * turn

    windows = Windows(reach, kink)
    fitted = fit_helicoids(slots, labels, initial, observed, windows, part(progress, 0.5, 1))
    del initial
    angle = elementwise(blend, fitted.angle, observed.angle, trust)
    return Refined(slots, labels, fitted._replace(angle=angle), measurement, inferred)


def _rough_fit(
    labelling: Labelling, measured: Measurements, labels: LabelSpace, progress: Progress
) -> tuple[Helicoids, Array]:
    """A first fit, from each node's classes, and whether a measurement lies in those classes."""
    slots, centres = labelling.slots, _class_centres(labelling.nodes, labels)
    progress(0.0)
    pairing = _pair(slots, measured, labels, centres.angle, np.zeros(len(slots.point), bool))
    observed = pairing.observed
    accepted = (observed.weight > 0) & (abs(pairing.residual) <= labels.orientation_step)
    limits = RADIUS, LABEL_KINK * labels.shrink
    windows = Windows(*(np.full_like(centres.angle, limit) for limit in limits))
    return fit_helicoids(slots, labels, centres, observed, windows, progress), accepted


def _pair(
    slots: Slots, measured: Measurements, labels: LabelSpace, angle: Floats, accepted: Array
) -> _Pairing:
    """Pair each flow's `angle` with the nearest measurement at its point.

    That measurement has weight only if it is near enough, or if the network `accepted` it.
    """

    def weigh(index: Array, turn: Floats, accepted: Array) -> tuple[Floats, Floats, Floats]:
        belongs = accepted | (abs(turn) < INLIER_TURN * labels.shrink)
        weight = measured.confidence[index] * belongs
        return np.where(belongs, turn, 0), measured.angle[index], weight

    index, turn = measured.nearest(slots, angle, labels.period)
    residual, *observed = elementwise(weigh, index, turn, accepted)
    return _Pairing(index, residual, Observations(*observed))


def _class_centres(nodes: Array, labels: LabelSpace) -> Helicoids:
    """The helicoid at the middle of each node's classes."""
    centres = labels.gradients.astype(np.complex64)

    def centre(nodes: Array) -> tuple[Floats, Floats, Floats]:
        angle = nodes["orientation"] * np.float32(labels.orientation_step)
        return angle, centres.real[nodes["curvature"]], centres.imag[nodes["curvature"]]

    return Helicoids(*elementwise(centre, nodes))


def _moments(
    flows: Directions, labels: LabelSpace, residual: Floats, weight: Floats, progress: Progress
) -> list[Floats]:
    """Three planes of local sums, from which the residuals' variance and correlation follow.

    They sum the weight, the squared residual, and its product with the mean of the adjacent ones.
    """
    adjacent = mean_of_neighbours(flows, labels, residual, weight, weight > 0, 1, progress=progress)
    np.nan_to_num(adjacent, copy=False)
    weighted = weight * residual
    terms = weight, weighted * residual, np.multiply(weighted, adjacent, out=adjacent)
    return [disc_sum(flows.slots.total(term), NOISE_RADIUS) for term in terms]


def _adapt_to_noise(
    labels: LabelSpace, moments: list[Floats], point: Array, inferred: Array
) -> tuple[Floats, Floats, Floats]:
    """Each slot's `Windows`, and the share of its own measurement in its final angle."""
    count, squares, products = (plane.take(point) for plane in moments)
    noise = np.sqrt(squares / (count + 1e-6))
    whiteness = ((SMOOTH - products / (squares + 1e-12)) / (SMOOTH - WHITE)).clip(0, 1)
    # Bias grows as reach ** 2 and scatter falls as 1 / reach: they balance at noise ** (1 / 3).
    longest = (MAX_REACH * np.cbrt(noise / MAX_NOISE)).clip(MIN_REACH, MAX_REACH)
    reach = MIN_REACH + (longest - MIN_REACH) * whiteness
    kink = LEAST_KINK * labels.shrink + KINK_ERRORS * noise / np.sqrt(count + 1)
    # Where the residuals are detail, no fit can better the measurement itself.
    return reach, kink, (1 - 3 * whiteness).clip(0) * ~inferred
