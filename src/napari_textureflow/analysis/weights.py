"""How much each direction of a flow counts, and where it points on the circle of its period."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..core import harmonics
from ..core.angles import AXIAL, wrap
from ..core.arrays import Array
from ..core.fields import HARMONICS
from ..core.flow import Flow

#: Counted fibres have an order if more than this share of their points have a measured direction.
_DIRECTED = 0.05


def common_period(*periods: float) -> float:
    """The largest period at which angles with all these periods can be compared."""
    if len(set(periods)) == 1:
        return periods[0]
    return math.gcd(*(round(period * 1000) for period in periods)) / 1000


def flow_period(flow: Flow) -> float:
    """The period at which all of a flow's textures can be pooled."""
    return common_period(*(texture.period for texture in flow.textures))


def counts_fibres(flow: Flow) -> bool:
    """Whether a flow keeps the distribution of its fibres. One of format version 1 does not."""
    return HARMONICS[0] in flow.fields


def phasor(angle: Array, period: float) -> Array:
    """``exp(2 pi i angle / period)``, or 0 where the angle is NaN."""
    known = np.isfinite(angle)
    phase = np.where(known, angle, 0).astype(np.float32) * np.float32(2 * np.pi / period)
    return cast(Array, (np.cos(phase) + np.complex64(1j) * np.sin(phase)) * known)


def ratio(top: Array, bottom: Array) -> Array:
    """`top` over `bottom`, and NaN where there was nothing to average."""
    with np.errstate(invalid="ignore"):  # a complex number warns when divided by NaN
        quotient: Array = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


@dataclass(frozen=True)
class Weights:
    """What each direction of one frame in memory adds to a statistic, at a `period`.

    `chosen`, ``(directions, rows, cols)``, picks the directions of one texture or family.
    """

    flow: Flow
    period: float
    chosen: Array | None = None

    @cached_property
    def present(self) -> Array:
        """Which directions there are, inferred ones too."""
        known: Array = np.isfinite(self.flow.fields["angle"])
        return known if self.chosen is None else known & self.chosen

    @property
    def has_flow(self) -> Array:
        return np.asarray(self.present.any(axis=0))

    @cached_property
    def measured(self) -> Array:
        """Which points have a direction that was measured."""
        return np.asarray(self.strengths.any(axis=0))

    @cached_property
    def signal(self) -> Array:
        """The flow's signal, with 0 where it was not measured."""
        return cast(Array, np.fmax(self.flow.signal, 0))

    @property
    def directed(self) -> Array:
        """Adds up to more than 0 over counted fibres, and to less over a few flecks of noise."""
        return self.measured - np.float32(_DIRECTED) * (self.mass > 0)

    @cached_property
    def strengths(self) -> Array:
        """Each direction's share of its point's signal; 0 unless it was measured."""
        fields = self.flow.fields
        measured = np.isfinite(fields["angle"]) & ~fields.get("inferred", np.False_)
        if "strength" in fields:
            strengths = np.fmax(fields["strength"], 0) * measured
        else:
            strengths = _shares(np.fmax(fields["confidence"], 1e-6) * measured)
        if self.chosen is None:
            return cast(Array, strengths)
        if counts_fibres(self.flow):  # `strength` favours fine fibres; groups are told by length
            strengths = _shares(np.fmax(_fibres_along(self.flow), 1e-6) * (strengths > 0))
        return cast(Array, strengths * self.chosen)

    @cached_property
    def shares(self) -> Array:
        """`strengths`, scaled to add up to 1 at each point that has any."""
        return _shares(self.strengths)

    @cached_property
    def phasors(self) -> Array:
        return phasor(self.flow.fields["angle"], self.period)

    @cached_property
    def director(self) -> Array:
        """The mean phasor of each point's measured directions; NaN where there are none."""
        return np.where(self.measured, (self.shares * self.phasors).sum(axis=0), np.nan)

    @cached_property
    def mass(self) -> Array:
        """The signal that counts at each point. Incoherent signal is in no texture or family."""
        return self.signal if self.chosen is None else self.signal * self.strengths.sum(axis=0)

    @property
    def is_counted(self) -> bool:
        """Whether the flow `counts_fibres`, and all of them are wanted."""
        return self.chosen is None and self.period == AXIAL and counts_fibres(self.flow)

    @cached_property
    def harmonics(self) -> Array:
        """Each point's `mass` times the harmonics of its fibres, if the flow `is_counted`."""
        return cast(Array, self.signal * np.nan_to_num(harmonics.as_complex(self.flow.fields)))

    @cached_property
    def order(self) -> Array:
        """Each point's `mass` times its mean phasor. Their sums' ratio is the order vector."""
        fields = self.flow.fields
        if self.is_counted:
            return cast(Array, self.harmonics[0])
        if self.chosen is None and self.period == AXIAL and "order_cos" in fields:
            mean = np.nan_to_num(fields["order_cos"] + 1j * fields["order_sin"])
        else:
            mean = (self.strengths * self.phasors).sum(axis=0)
        return cast(Array, self.signal * mean)


def mean_and_order(
    flow: Flow, period: float, vector: Array, mass: Array, measured: Array, directed: Array
) -> tuple[Array, Array]:
    """From each region's totals of `Weights.order`, `mass`, `measured` and `directed`."""
    # Signal of which nothing is known has no order, not an order of zero.
    known = directed > 0 if counts_fibres(flow) else (measured > 0) | (vector != 0)
    order = np.minimum(ratio(abs(vector), mass * known), 1)
    degrees = np.where((measured > 0) & (order > 0), period / (2 * np.pi), np.nan)
    return wrap(np.angle(vector) * degrees, period), order


def _fibres_along(flow: Flow) -> Array:
    """For each direction, the mean over its point's fibres of a kernel of their angle to it.

    The kernel is the highest power of the cosine that the harmonics give exactly.
    """
    terms = harmonics.cosine_power(harmonics.COUNT)
    turned = harmonics.as_complex(flow.fields)[:, None] * harmonics.of_angle(-flow.fields["angle"])
    return cast(Array, terms[0] + np.tensordot(terms[1:], turned.real, axes=1))


def _shares(weights: Array) -> Array:
    shares: Array = weights / np.maximum(weights.sum(axis=0), 1e-30)
    return shares
