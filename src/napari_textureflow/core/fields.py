"""The quantities that a flow can hold, and how each is treated.

Tiles, interpolation, relaxation, tables and saved files all read this one declaration.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import DTypeLike

from .arrays import AnyArray, Array

#: The most directions that can overlap at one point.
MAX_DIRECTIONS = 3
#: The most textures that the `texture` field can number.
MAX_TEXTURES = 255


class Blend(Enum):
    """How `Flow.dense` finds a field's value between the points of the lattice."""

    #: The nearest point's value.
    NEAREST = auto()
    #: Bilinearly, from the neighbours that continue the same direction.
    LINEAR = auto()
    #: As LINEAR, on the circle of the texture's period.
    CIRCULAR = auto()
    #: Two components, along the direction and to its left. They are blended as one vector in the
    #: image's axes, because both change sign where the angle wraps by a half turn.
    VECTOR = auto()
    #: With the angle, as a direction in space. It changes sign where the angle wraps.
    ELEVATION = auto()


class Carry(Enum):
    """What relaxation does with a field."""

    #: It stays at its point, unchanged.
    KEPT = auto()
    #: It goes with its direction. A direction that is filled in takes its neighbours' mean.
    CARRIED = auto()
    #: Relaxation gives it new values.
    COMPUTED = auto()


@dataclass(frozen=True)
class Field:
    """One quantity of a flow, held as one array for each of its components.

    An array's shape is ``(directions, *frames, *lattice)`` if `per_direction`, and otherwise
    lacks the first axis. Directions are ranked point by point, strongest first, with no gaps.
    """

    name: str
    blend: Blend
    carry: Carry
    #: Empty for a scalar.
    components: tuple[str, ...] = ()
    per_direction: bool = True
    #: 1 for a length and -1 for a curvature. Tables give such fields in physical units.
    length_power: int = 0
    dtype: DTypeLike = np.float32
    #: The value that means "no flow".
    missing: float = np.nan
    #: The value on masked pixels, if it is not `missing`.
    masked: float | None = None
    #: Whether `summarize` reports its mean, as ``mean_<name>``. It must not be negative.
    summarized: bool = False

    @property
    def arrays(self) -> tuple[str, ...]:
        """The names of its arrays, which are also its columns in a table."""
        return tuple(f"{self.name}_{one}" for one in self.components) or (self.name,)

    @property
    def background(self) -> float:
        """The value where there is nothing to measure."""
        return self.missing if self.masked is None else self.masked

    def shape(self, directions: int, points: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of each array, where `points` is ``(*frames, *lattice)``."""
        return (directions, *points) if self.per_direction else points

    def blank(self, shape: tuple[int, ...]) -> Array:
        """An array that says "no flow" everywhere."""
        return np.full(shape, self.missing, self.dtype)


_WAVES = tuple(f"{wave}{order}" for order in (2, 4, 6, 8) for wave in ("cos", "sin"))

_DECLARED = (
    # Every flow has these three.
    Field("angle", Blend.CIRCULAR, Carry.COMPUTED),
    Field("confidence", Blend.LINEAR, Carry.COMPUTED),
    # How much texture there is, with a direction or without: for fibres, their length per area.
    # 0 is background or masked. NaN is "not measured", which relaxation may fill.
    Field("signal", Blend.NEAREST, Carry.KEPT, per_direction=False, masked=0),
    # With patches.
    Field("scale", Blend.LINEAR, Carry.CARRIED, summarized=True),
    # The rest of the warp; see `core.warps`. `strain` is half the log of the stretch, times the cos
    # and sin of twice the angle of its axis. `skew` is the part of the rotation, in degrees, that
    # the stretch causes. `crossing` is the turn from the angle to a second family of lines.
    Field("stretch", Blend.LINEAR, Carry.CARRIED, summarized=True),
    Field("strain", Blend.LINEAR, Carry.CARRIED, ("cos", "sin")),
    Field("skew", Blend.LINEAR, Carry.CARRIED),
    Field("crossing", Blend.LINEAR, Carry.CARRIED, summarized=True),
    # How far those families are from square, in degrees, and the second's spacing.
    Field("shear", Blend.LINEAR, Carry.CARRIED, summarized=True),
    Field("cross_spacing", Blend.LINEAR, Carry.CARRIED, length_power=1, summarized=True),
    Field("mismatch", Blend.LINEAR, Carry.CARRIED, summarized=True),
    Field("texture", Blend.NEAREST, Carry.COMPUTED, dtype=np.uint8, missing=0),
    # With a patch or without.
    Field("spacing", Blend.LINEAR, Carry.CARRIED, length_power=1, summarized=True),
    # Without a patch. `strength` is the direction's share of the votes at its point.
    Field("width", Blend.LINEAR, Carry.CARRIED, length_power=1, summarized=True),
    Field("strength", Blend.LINEAR, Carry.CARRIED),
    # How the fibres at a point are distributed over direction: the means of cos and sin of 2, 4, 6
    # and 8 times their angles. Relaxation leaves them alone, so disorder never looks like order.
    Field("harmonic", Blend.NEAREST, Carry.KEPT, _WAVES, per_direction=False),
    # Only in flows of format version 1: the first two of those, weighted by energy.
    Field("order", Blend.NEAREST, Carry.KEPT, ("cos", "sin"), per_direction=False),
    # In a volume, where `angle` is the azimuth and `signal` is the length of fibre per volume.
    Field("elevation", Blend.ELEVATION, Carry.COMPUTED),
    Field("bend", Blend.LINEAR, Carry.COMPUTED, length_power=-1),
    Field("splay", Blend.LINEAR, Carry.COMPUTED, length_power=-1),
    Field("twist", Blend.LINEAR, Carry.COMPUTED, length_power=-1),
    # After relaxation; estimation may start the curvatures.
    Field("kappa", Blend.VECTOR, Carry.COMPUTED, ("t", "n"), length_power=-1),
    Field("inferred", Blend.NEAREST, Carry.COMPUTED, dtype=np.bool_, missing=False),
    # The points that the user has changed, and those that the user has made background.
    Field("corrected", Blend.NEAREST, Carry.KEPT, per_direction=False, dtype=bool, missing=False),
    Field("erased", Blend.NEAREST, Carry.KEPT, per_direction=False, dtype=bool, missing=False),
)

#: The field that each array belongs to, by the array's name.
FIELDS = {name: field for field in _DECLARED for name in field.arrays}
#: The arrays that hold the distribution of fibres. `core.harmonics` works with them.
HARMONICS = FIELDS["harmonic_cos2"].arrays


def fields_among(arrays: Iterable[str]) -> list[Field]:
    """The fields that these arrays make up, each once. Names of anything else are ignored."""
    return list(dict.fromkeys(FIELDS[name] for name in arrays if name in FIELDS))


def check_shapes(arrays: Mapping[str, AnyArray], lattice_shape: tuple[int, ...]) -> None:
    """Raise ValueError unless these are a flow's arrays, all with the same frames and points."""
    if unknown := [name for name in arrays if name not in FIELDS]:
        raise ValueError(f"A flow has no field {unknown[0]!r}. It can hold {', '.join(FIELDS)}.")
    if "signal" not in arrays:
        raise ValueError("A flow needs the field 'signal'. Give all its fields, changed or not.")
    points = (*np.shape(arrays["signal"])[: -len(lattice_shape)], *lattice_shape)
    ranked = (np.shape(one) for name, one in arrays.items() if FIELDS[name].per_direction)
    directions = next((shape[0] for shape in ranked if len(shape) > len(points)), 1)
    for name, values in arrays.items():
        if np.shape(values) != (wanted := FIELDS[name].shape(directions, points)):
            axes = "directions, " * FIELDS[name].per_direction + "any frames, and the lattice"
            raise ValueError(
                f"The flow's {name} must have the shape {wanted} ({axes}), not {np.shape(values)}."
            )


def take_directions(arrays: Mapping[str, AnyArray], ranks: slice) -> dict[str, AnyArray]:
    """A flow's arrays, with only the directions of these ranks. The strongest has rank 0."""
    return {name: v[ranks] if FIELDS[name].per_direction else v for name, v in arrays.items()}


def blank_masked(arrays: Mapping[str, Array], masked: Array) -> None:
    """Give each array, in place, its value for masked pixels at these points."""
    if masked.any():
        for name, values in arrays.items():
            values[..., masked] = FIELDS[name].background
