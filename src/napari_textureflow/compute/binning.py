"""Making pixels square, since the engines measure angles and lengths on square ones.

The finer axis is binned. Enlarging the coarser one instead would leave it blurred and its noise
streaked, which favours one direction and so biases the order parameter.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, Floats
from ..core.geometry import pixel_length

_LOBES = 3  # of the Lanczos kernel that splits a pixel between two bins


@dataclass(frozen=True)
class SquareAxis:
    """An axis of `size` pixels, cut about its centre into bins of `binning` pixels."""

    size: int
    binning: float

    @property
    def square_size(self) -> int:
        return max(round(self.size / self.binning), 1)

    def to_image(self, square: Array | float) -> Array:
        """The image coordinates of places on the binned axis."""
        from_centre = square - (self.square_size - 1) / 2
        return np.asarray(from_centre * self.binning + (self.size - 1) / 2)

    def source(self, square: slice) -> slice:
        """The image pixels from which these square pixels are made."""
        if self.binning == 1:
            return square
        first, last = self.to_image(np.array([square.start - 0.5, square.stop - 0.5]))
        return slice(max(math.floor(first) - _LOBES, 0), min(math.ceil(last) + _LOBES, self.size))

    def resample(self, pixels: Floats, axis: int, square: slice) -> Floats:
        """These square pixels, from their `source`: each the mean of the image over its bin."""
        if self.binning == 1:
            return pixels
        edges = self.to_image(np.arange(square.start, square.stop + 1) - 0.5)[:, None]
        taps = np.floor(edges[:-1]) + np.arange(-_LOBES, math.ceil(self.binning) + _LOBES + 1)
        shares = _share_before(edges[1:] - taps) - _share_before(edges[:-1] - taps)
        # A pixel with no share is swapped for one with, or a NaN would reach bins beyond its own.
        taps = np.where(abs(shares) < 1e-6, np.rint((edges[:-1] + edges[1:]) / 2), taps)
        taps = taps.astype(np.intp) - self.source(square).start
        weights = (shares / self.binning).astype(np.float32)
        along = (-1, *(1,) * (pixels.ndim - axis - 1))
        parts = (
            weight.reshape(along) * pixels.take(tap, axis, mode="clip")
            for weight, tap in zip(weights.T, taps.T, strict=True)
        )
        return sum(parts, start=np.zeros((), np.float32))


def square_axes(
    shape: tuple[int, ...], pixel_size: tuple[float, ...] | None
) -> tuple[SquareAxis, SquareAxis]:
    """The rows and the columns of an image."""
    height, width = pixel_size = pixel_size or (1.0, 1.0)
    side = pixel_length(pixel_size)
    return SquareAxis(shape[0], side / height), SquareAxis(shape[1], side / width)


def squared(pixels: Floats, pixel_size: tuple[float, ...] | None) -> Floats:
    """All of ``(channels, height, width)``, with square pixels."""
    for axis, line in enumerate(square_axes((pixels.shape[1], pixels.shape[2]), pixel_size), 1):
        pixels = line.resample(pixels, axis, slice(0, line.square_size))
    return pixels


def _share_before(edge: Array) -> Array:
    """How much of the pixel at 0 lies before `edge`: its running sum, interpolated."""
    nodes = np.floor(edge - 0.5)[..., None] + 0.5 + np.arange(1 - _LOBES, _LOBES + 1)
    weights = np.sinc(edge[..., None] - nodes) * np.sinc((edge[..., None] - nodes) / _LOBES)
    return np.asarray((weights * (nodes > 0)).sum(-1) / weights.sum(-1))
