"""Where a flow's points lie on its image, and how large the image's pixels are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .lattice import Lattice

#: The unit of an image that is not calibrated.
PIXEL = "pixel"


def pixel_length(pixel_size: Sequence[float]) -> float:
    """What "one pixel" means as a length when a pixel's sides differ: its longest side."""
    return max(pixel_size)


@dataclass(frozen=True)
class Geometry:
    """A lattice over a calibrated image, with any number of axes. It holds no values."""

    lattice: Lattice
    image_shape: tuple[int, ...]
    #: The side of a pixel along each axis, in `unit`.
    pixel_size: tuple[float, ...]
    unit: str = PIXEL

    def __post_init__(self) -> None:
        if not self.lattice.ndim == len(self.image_shape) == len(self.pixel_size):
            raise ValueError("The lattice, the image and the pixel size must have the same axes.")

    @classmethod
    def around(
        cls, lattice: Lattice, pixel_size: Sequence[float] | None = None, unit: str = PIXEL
    ) -> Self:
        """A lattice on the smallest image that reaches to its last cell's far edge."""
        image_shape = tuple(
            max(1, math.ceil(origin + (count - 0.5) * step - 1e-3))
            for count, step, origin in zip(lattice.shape, lattice.step, lattice.origin, strict=True)
        )
        return cls(lattice, image_shape, tuple(pixel_size or [1.0] * lattice.ndim), unit)

    @property
    def is_volume(self) -> bool:
        """Whether the lattice has three axes."""
        return self.lattice.ndim == 3

    def require_plane(self, what: str) -> None:
        """Refuse a volume, for which `what` has no meaning."""
        if self.lattice.ndim != 2:
            raise ValueError(
                f"{what} is for planes, and this flow is of a volume. Measure the stack as planes."
            )

    def require_volume(self, what: str) -> None:
        """Refuse a plane, for which `what` has no meaning."""
        if not self.is_volume:
            raise ValueError(
                f"{what} is for volumes, and this flow is of planes. Measure the stack as a volume."
            )

    @property
    def pixel_length(self) -> float:
        """One pixel of length, in `unit`."""
        return pixel_length(self.pixel_size)

    @property
    def pitch(self) -> tuple[float, ...]:
        """The distance between points along each axis, in pixels of length."""
        sides = zip(self.lattice.step, self.pixel_size, strict=True)
        return tuple(step * (side / self.pixel_length) for step, side in sides)
