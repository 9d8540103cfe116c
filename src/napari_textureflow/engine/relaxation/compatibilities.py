"""The network's labels, and their compatibilities under the right helicoid (section 3.3).

The two curvatures are held along the image's axes, as the complex number ``(kappa_t + i kappa_n)
exp(i theta)``, which is the gradient of theta (equation 3). A helicoid then has the same shape at
every orientation, and one table serves them all.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from ...compute.simd import aligned
from ...core import angles
from ...core.arrays import Array
from . import simd

#: How far nodes are connected, in lattice points.
RADIUS = 4.2

#: The curvature classes, in units of `CURVATURE_STEP`: the paper's 5 x 5 and four beyond them.
#: The gentlest come first, and so win ties.
CURVATURES = np.array(
    sorted(
        (complex(x, y) for x in range(-3, 4) for y in range(-3, 4) if x * x + y * y <= 9), key=abs
    )
)
#: In place of a curvature class: not measured, and so compatible with any.
ANY_CURVATURE = len(CURVATURES)

# Angles are for a period of 180 degrees, and shrink with a shorter one.
CURVATURE_STEP = 0.1
_ORIENTATIONS = 32
# Classes overlap: they are as wide as the paper's eight, and four times as close.
_CLASS_WIDTH = math.pi / 8
_SURROUND_WIDTH = 2 * _CLASS_WIDTH
_INHIBITION = 0.25
_CURVATURE_TOLERANCE = 0.2
_SAMPLES = 4
#: The largest entry of the table. It is fine enough that supports seldom tie.
MAX_COMPATIBILITY = 16383


@dataclass(frozen=True)
class LabelSpace:
    """The classes of orientation and of curvature that a node can take. Angles are in radians."""

    #: The texture's period, in degrees.
    degrees: float
    #: The lattice's mean spacing in pixels, which is the unit of length from here on.
    unit: float = field(compare=False)
    #: The distances between rows and between columns, in that unit.
    pitch: tuple[float, ...]

    @classmethod
    def of(cls, period: float, pitch: tuple[float, ...]) -> Self:
        """For a period in degrees and a pitch in pixels."""
        unit = math.sqrt(pitch[0] * pitch[1])
        return cls(period, unit, (pitch[0] / unit, pitch[1] / unit))

    @property
    def period(self) -> float:
        """The turn after which the texture looks the same."""
        return math.radians(self.degrees)

    @property
    def orientations(self) -> int:
        """The number of orientation classes, which is a power of two."""
        return _ORIENTATIONS if self.degrees <= 180 else 2 * _ORIENTATIONS

    @property
    def orientation_step(self) -> float:
        """The turn from one orientation class to the next."""
        return self.period / self.orientations

    @property
    def shrink(self) -> float:
        """What a tolerance meant for a period of 180 degrees is multiplied by."""
        return self.orientation_step * _ORIENTATIONS / math.pi

    @property
    def gradients(self) -> Array:
        """The centre of each curvature class."""
        centres: Array = CURVATURES * CURVATURE_STEP * self.shrink
        return centres

    def orientation_class(self, angle: Array) -> Array:
        """The class nearest to each angle."""
        nearest = np.rint(angle / np.float32(self.orientation_step)).astype(np.int32)
        classes: Array = (nearest & self.orientations - 1).astype(np.uint8)
        return classes

    def curvature_class(self, along_x: Array, along_y: Array) -> Array:
        """The class nearest to a gradient, or `ANY_CURVATURE` for NaN and beyond them all."""
        beyond = int(CURVATURES.real.max()) + 1
        classes = np.full((2 * beyond + 1,) * 2, ANY_CURVATURE, np.uint8)
        classes[CURVATURES.real.astype(int), CURVATURES.imag.astype(int)] = range(len(CURVATURES))
        steps = (np.rint(along / (CURVATURE_STEP * self.shrink)) for along in (along_x, along_y))
        x, y = (np.fmin(np.fmax(step, -beyond), beyond).astype(np.int8) for step in steps)
        nearest: Array = classes[x, y]
        return nearest


@lru_cache(maxsize=8)
def compatibilities(labels: LabelSpace) -> tuple[Array, float]:
    """The table of r_ij, as int16, and the support s_max that a whole flow gives with it.

    Its axes are the neighbour's curvature class, its orientation class less the node's, its row
    and column, and the node's own curvature class. So a smooth flow reads adjacent entries.
    """
    steps = np.arange(-int(RADIUS), int(RADIUS) + 1)
    distance = np.hypot(steps[:, None], steps)
    connected = (distance > 0) & (distance <= RADIUS)
    offsets = (steps * labels.pitch[1] - 1j * steps[:, None] * labels.pitch[0])[connected]
    sampled = _sample(labels, offsets)
    # Each curvature class has its own s_max (figure 10A); scale them to one.
    sampled /= sampled[:, :ANY_CURVATURE].max(axis=(1, 2)).sum(axis=0)
    s_max = MAX_COMPATIBILITY / float(sampled.max())
    table = aligned(*sampled.shape[1:3], *connected.shape, simd.WIDTH, dtype=np.int16)
    table[:] = 0
    table[:, :, connected, : len(CURVATURES)] = np.moveaxis(np.rint(sampled * s_max), 0, 2)
    # Spare elements of the SIMD vector repeat the first class, which wins the tie.
    table[..., len(CURVATURES) :] = table[..., :1]
    return table, s_max


def _sample(labels: LabelSpace, offsets: Array) -> Array:
    """The chance that a helicoid from each class meets each other class, less the surround."""
    grid = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5) * CURVATURE_STEP * labels.shrink
    drawn = labels.gradients[:, None] + (grid + 1j * grid[:, None]).ravel()
    # Proposition 3 in complex form: the angle turns by arg(1 + i conj(gradient) offset).
    twist = 1 + 1j * drawn.conj() * offsets[:, None, None]
    turn, gradient = np.angle(twist).astype(np.float32), (drawn / twist.conj()).astype(np.complex64)

    centres = np.arange(labels.orientations, dtype=np.float32) * labels.orientation_step
    apart = abs(angles.difference(turn[..., None], centres, labels.period)) / labels.shrink
    # Over the orientations in a class, the chance is a tent and needs no samples.
    centre, surround = (np.maximum(1 - apart / w, 0) for w in (_CLASS_WIDTH, _SURROUND_WIDTH))
    by_orientation = centre - _INHIBITION * surround

    missed = abs(gradient[..., None] - labels.gradients.astype(np.complex64)) / labels.shrink
    by_curvature = np.ones((*turn.shape, len(CURVATURES) + 1), np.float32)
    by_curvature[..., :ANY_CURVATURE] = np.clip(1.5 - 1.5 * missed / _CURVATURE_TOLERANCE, 0, 1)
    joint: Array = by_curvature.swapaxes(-1, -2) @ by_orientation
    return np.moveaxis(joint, 1, -1)
