"""From labels to continuous angles and curvatures, smoothing as far as the noise asks."""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Floats
from ...progress import Progress, part
from .compatibilities import RADIUS, Labels
from .helicoid import MAX_REACH, Evidence, Helicoids, fit_helicoids
from .labelling import Labelling
from .measurements import Measurements
from .neighbours import SAME_FLOW, mean_of_neighbours
from .slots import Slots, disc_sum

#: A measurement this far from a flow does not belong to it.
BELONGS = math.radians(30)
TOL1 = math.radians(45)
TOL2 = math.radians(36)
MIN_REACH = 2.3
NOISE_RADIUS = 6.0
WHITE, SMOOTH = 0.15, 0.4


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


def refine(
    labelling: Labelling, measured: Measurements, labels: Labels, progress: Progress
) -> Refined:
    """Fit once at the network's own radius to see the noise, and again at the reach it asks for."""
    slots, nodes = labelling.slots, labelling.nodes
    centres = labels.gradients
    guides = Helicoids(
        nodes["orientation"] * np.float32(labels.orientation_step),
        *(
            part.astype(np.float32).take(nodes["curvature"])
            for part in (centres.real, centres.imag)
        ),
    )
    measurement, turn = measured.nearest(slots, guides.angle, labels.period)
    own = abs(turn) <= labels.orientation_step
    belongs = abs(turn) < BELONGS * labels.shrink
    evidence = Evidence(measured.angle[measurement], measured.confidence[measurement] * belongs)
    reach = np.full_like(turn, RADIUS)
    rough = fit_helicoids(slots, labels, guides, evidence, reach, TOL1, part(progress, 0, 0.5))

    measurement, turn = measured.nearest(slots, rough.angle, labels.period)
    belongs = own | (abs(turn) < BELONGS * labels.shrink)
    residual = np.where(belongs, turn, 0)
    evidence = Evidence(measured.angle[measurement], measured.confidence[measurement] * belongs)
    noise, whiteness = _noise(slots, labels, rough.angle, residual, evidence.weight)
    longest = np.clip(MAX_REACH * np.cbrt(noise / math.radians(5)), MIN_REACH, MAX_REACH)
    reach = MIN_REACH + (longest - MIN_REACH) * whiteness
    trust = (1 - 3 * whiteness).clip(0) * belongs
    guides = rough._replace(angle=rough.angle + trust * residual)
    fine = fit_helicoids(slots, labels, guides, evidence, reach, TOL2, part(progress, 0.5, 1))
    angle = fine.angle + trust * (rough.angle + residual - fine.angle)
    return Refined(slots, labels, fine._replace(angle=angle), measurement, ~belongs)


def _noise(
    slots: Slots, labels: Labels, angle: Floats, residual: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """The size of the residuals around each slot, and how white they are, from 0 to 1."""
    adjacent = mean_of_neighbours(slots, labels, angle, residual, weight, weight > 0, 1)
    mass, variance, covariance = (
        disc_sum(slots.total(weight * values), NOISE_RADIUS)
        for values in (1, residual**2, residual * np.nan_to_num(adjacent))
    )
    correlation = covariance / (variance + np.float32(1e-12))
    whiteness = ((SMOOTH - correlation) / (SMOOTH - WHITE)).clip(0, 1)
    return slots.read(np.sqrt(variance / (mass + np.float32(1e-6)))), slots.read(whiteness)
