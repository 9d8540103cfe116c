"""From labels to continuous angles and curvatures, smoothing as far as the noise asks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats
from ...progress import Progress, part
from .compatibilities import RADIUS, Labels
from .helicoid import MAX_REACH, Evidence, Helicoids, Windows, fit_helicoids
from .labelling import Labelling
from .measurements import Measurements
from .neighbours import SAME_FLOW, mean_of_neighbours
from .slots import Slots, disc_sum

#: A measurement this far from a flow does not belong to it.
BELONGS = math.radians(30)
#: The shortest reach, which still gives curvatures, and the noise that needs the longest.
MIN_REACH, LOUD = 2.3, math.radians(5)
#: How far residuals are pooled, in lattice points.
NOISE_RADIUS = 6.0
#: Residuals are noise if adjacent ones correlate less than the first, and detail above the second.
WHITE, SMOOTH = 0.15, 0.4
#: The jump in curvature that parts two flows: between labels, and at least between fits.
LABEL_KINK, LEAST_KINK = 0.12, 0.005


@dataclass(frozen=True)
class Refined:
    """A helicoid for each flow at each point."""

    slots: Slots
    labels: Labels
    helicoids: Helicoids
    #: The measurement that belongs to each slot's flow, unless it is `inferred`.
    measurement: Array
    inferred: Array

    def carry(self, measured: Floats) -> Floats:
        """Each flow's own measurement of a quantity; if inferred, its neighbours' mean."""
        values = np.where(self.inferred, np.float32(np.nan), measured[self.measurement])
        flows = self.slots, self.labels, self.helicoids.angle
        known = np.isfinite(values).astype(np.float32)
        for tolerance in (SAME_FLOW, math.inf):
            if (wanted := self.inferred & np.isnan(values)).any():
                means = mean_of_neighbours(*flows, values, known, wanted, int(MAX_REACH), tolerance)
                values[wanted] = means[wanted]
        return values


class _Noise(NamedTuple):
    """The residuals around each slot."""

    deviation: Floats
    #: 1 if they are independent of one another; 0 if they are detail that a helicoid misses.
    whiteness: Floats
    count: Floats


def refine(
    labelling: Labelling, measured: Measurements, labels: Labels, progress: Progress
) -> Refined:
    """Fit once at the network's own radius to see the noise, and again at the reach it asks for."""
    slots = labelling.slots
    guides = _class_centres(labelling.nodes, labels)
    measurement, turn = measured.nearest(slots, guides.angle, labels.period)
    accepted = abs(turn) <= labels.orientation_step

    def evidence(measurement: Array, turn: Floats) -> Evidence:
        belongs = accepted | (abs(turn) < BELONGS * labels.shrink)
        return Evidence(measured.angle[measurement], measured.confidence[measurement] * belongs)

    windows = Windows(np.full_like(turn, RADIUS), np.full_like(turn, LABEL_KINK * labels.shrink))
    members = evidence(measurement, turn)
    guides = fit_helicoids(slots, labels, guides, members, windows, part(progress, 0, 0.4))

    measurement, turn = measured.nearest(slots, guides.angle, labels.period)
    members = evidence(measurement, turn)
    inferred = members.weight == 0
    turn[inferred] = 0
    noise = _noise(slots, labels, guides.angle, turn, members.weight, part(progress, 0.4, 0.5))
    # Where the residuals are detail, no fit can better the measurement itself.
    trust = (1 - 3 * noise.whiteness).clip(0) * ~inferred
    as_measured = guides.angle + turn
    guides.angle[:] += trust * turn
    windows = _windows(noise, labels)
    fitted = fit_helicoids(slots, labels, guides, members, windows, part(progress, 0.5, 1))
    fitted.angle[:] += trust * (as_measured - fitted.angle)
    return Refined(slots, labels, fitted, measurement, inferred)


def _class_centres(nodes: Array, labels: Labels) -> Helicoids:
    centres = labels.gradients.astype(np.complex64)
    angle = nodes["orientation"] * np.float32(labels.orientation_step)
    return Helicoids(angle, centres.real[nodes["curvature"]], centres.imag[nodes["curvature"]])


def _noise(
    slots: Slots,
    labels: Labels,
    angle: Floats,
    residual: Floats,
    weight: Floats,
    progress: Progress,
) -> _Noise:
    adjacent = mean_of_neighbours(slots, labels, angle, residual, weight, weight > 0, 1)
    progress(0.5)
    count, variance, covariance = (
        disc_sum(slots.total(weight * values), NOISE_RADIUS)
        for values in (1, residual**2, residual * np.nan_to_num(adjacent))
    )
    correlation = covariance / (variance + np.float32(1e-12))
    whiteness = ((SMOOTH - correlation) / (SMOOTH - WHITE)).clip(0, 1)
    deviation = np.sqrt(variance / (count + np.float32(1e-6)))
    return _Noise(*map(slots.read, (deviation, whiteness, count)))


def _windows(noise: _Noise, labels: Labels) -> Windows:
    # Bias grows as reach ** 2 and scatter falls as 1 / reach: they balance at noise ** (1 / 3).
    longest = (MAX_REACH * np.cbrt(noise.deviation / LOUD)).clip(MIN_REACH, MAX_REACH)
    gradient_error = noise.deviation / np.sqrt(noise.count + 1)
    return Windows(
        reach=MIN_REACH + (longest - MIN_REACH) * noise.whiteness,
        kink=LEAST_KINK * labels.shrink + 5 * gradient_error,
    )
