"""The regular grid of points at which a flow is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Lattice:
    """Points at ``origin + index * step``, in image pixels, along any number of axes.

    Pixel centres are whole numbers. Each point stands for the cell, a step wide, around it.
    """

    shape: tuple[int, ...]
    step: tuple[float, ...]
    origin: tuple[float, ...]

    @classmethod
    def of_pixels(cls, image_shape: Sequence[int]) -> Self:
        """A point at every pixel."""
        return cls.centred(image_shape, [1.0] * len(image_shape))

    @classmethod
    def centred(cls, image_shape: Sequence[int], step: Sequence[float]) -> Self:
        """The fewest cells that cover an image, centred so that mirroring commutes with them."""
        axes = list(zip(image_shape, map(float, step), strict=True))
        shape = tuple(math.ceil(size / step) for size, step in axes)
        origin = (
            (size - 1 - (n - 1) * step) / 2 for n, (size, step) in zip(shape, axes, strict=True)
        )
        return cls(shape, tuple(step for _, step in axes), tuple(origin))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def along(self, axis: int) -> Array:
        """The image coordinates of the points along one axis."""
        return self.origin[axis] + self.step[axis] * np.arange(self.shape[axis])

    def index(self, axis: int, coordinates: Array) -> Array:
        """The inverse of `along`: the fractional index at each of these image coordinates."""
        return (coordinates - self.origin[axis]) / self.step[axis]

    @property
    def rows(self) -> Array:
        """The image row of each row of points."""
        return self.along(-2)

    @property
    def cols(self) -> Array:
        """The image column of each column of points."""
        return self.along(-1)

    @property
    def positions(self) -> Array:
        """The image coordinates of every point, as an array ``(*shape, ndim)``."""
        return np.stack(np.meshgrid(*map(self.along, range(self.ndim)), indexing="ij"), axis=-1)

    def nearest(self, axis: int, places: Array) -> Array:
        """The index of the point that is nearest to each place on an axis."""
        return np.rint(self.index(axis, places)).astype(int).clip(0, self.shape[axis] - 1)

    def nearest_pixels(self, image_shape: Sequence[int]) -> tuple[Array, ...]:
        """For each axis, the index of the pixel under each point."""
        return tuple(
            nearest(self.along(axis), (size - 1) / 2).clip(0, size - 1)
            for axis, size in enumerate(image_shape)
        )

    def crop(self, *slices: slice) -> "Lattice":
        """The points that a slice for each axis selects, where they are."""
        kept = [range(size)[one] for size, one in zip(self.shape, slices, strict=True)]
        axes = list(zip(kept, self.step, self.origin, strict=True))
        steps = tuple(step * one.step for one, step, _ in axes)
        origin = tuple(start + step * one.start for one, step, start in axes)
        return Lattice(tuple(map(len, kept)), steps, origin)

    def shifted(self, offset: Sequence[float]) -> "Lattice":
        """The same points, moved by so many pixels along each axis."""
        origin = tuple(start + by for start, by in zip(self.origin, offset, strict=True))
        return Lattice(self.shape, self.step, origin)


def nearest(coordinates: Array, centre: float) -> Array:
    """Round to indices. Ties go toward `centre`, so that mirroring commutes with it."""
    rounded = np.where(
        coordinates < centre, np.floor(coordinates + 0.5), np.ceil(coordinates - 0.5)
    )
    return rounded.astype(np.intp)
