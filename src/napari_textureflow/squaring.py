"""Making pixels square, since the engines measure angles and lengths on square ones."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Floats

_REACH = 2  # of the cubic interpolation


@dataclass(frozen=True)
class SquareAxis:
    """An axis of `size` pixels, enlarged about its centre by `stretch`."""

    size: int
    stretch: float

    @property
    def square_size(self) -> int:
        return round(self.size * self.stretch)

    def to_image(self, square: Array | float) -> Array:
        """The image coordinates of places on the enlarged axis."""
        from_centre = square - (self.square_size - 1) / 2
        return np.asarray(from_centre / self.stretch + (self.size - 1) / 2)

    def source(self, square: slice) -> slice:
        """The image pixels from which these square pixels are made."""
        if self.stretch == 1:
            return square
        first, last = self.to_image(np.array([square.start, square.stop - 1]))
        return slice(max(math.floor(first) - _REACH, 0), min(math.ceil(last) + _REACH, self.size))

    def resample(self, pixels: Floats, axis: int, square: slice) -> Floats:
        """These square pixels, from their `source`, by Catmull-Rom interpolation."""
        if self.stretch == 1:
            return pixels
        at = self.to_image(np.arange(square.start, square.stop)) - self.source(square).start
        before = np.floor(at).astype(np.intp)
        t = np.expand_dims(at - before, tuple(range(1, pixels.ndim - axis))).astype(np.float32)
        weights = (
            t * (t * (2 - t) - 1),
            t * t * (3 * t - 5) + 2,
            t * (t * (4 - 3 * t) + 1),
            t * t * (t - 1),
        )
        taps = (
            weight / 2 * pixels.take(before + offset, axis, mode="clip")
            for offset, weight in enumerate(weights, start=-1)
        )
        return sum(taps, start=np.zeros((), np.float32))


def squared(pixels: Floats, stretch: tuple[float, float]) -> Floats:
    """All of ``(channels, height, width)``, with square pixels."""
    for axis, factor in enumerate(stretch, start=1):
        line = SquareAxis(pixels.shape[axis], factor)
        pixels = line.resample(pixels, axis, slice(0, line.square_size))
    return pixels
