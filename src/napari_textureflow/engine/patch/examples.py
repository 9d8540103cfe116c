"""A user's example of a texture, made ready to learn from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...compute.binning import squared
from ...compute.levels import Levels
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .anchor import Fingerprint
from .fitting import Warp
from .flatness import FLAT
from .grids import Plane
from .poses import SIZE, to_matrices
from .scale_space import ScaleSpace
from .windows import SIDE, Windows, area

#: A larger example is shrunk if its texture is coarse, and then cropped to this many pixels.
_LARGEST_SIDE = 320
#: The share of its variance that an example must keep when it is halved.
_KEPT_VARIANCE = 0.9
#: The fewest square pixels across an example.
_LEAST_SIDE = 6
#: If no window fits whole, it must have this share of the most room that there is.
_FITTING = 0.8


class RawExample(NamedTuple):
    """One example, as the user gave it."""

    #: ``(channels, height, width)``, with 1 or 3 channels.
    raw: Array
    mask: Array
    pixel_size: tuple[float, float] | None
    direction: float | None


class Pixels(NamedTuple):
    """An example's pixels, standardised and of a bounded size."""

    #: ``(channels, height, width)``, square, and NaN where masked.
    colours: Floats
    #: The same before they were shrunk or made square, and the factor by which they were shrunk.
    original: Floats
    shrink: int

    @classmethod
    def of(cls, given: RawExample) -> "Pixels":
        """Raises ValueError if too little is left of the example."""
        rows, cols = (np.flatnonzero(given.mask.any(axis=axis)) for axis in (1, 0))
        box = np.s_[..., rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
        raw, mask = given.raw[box], given.mask[box]
        shrink = _harmless_shrink(raw, mask)
        colours = original = _window(raw, mask, shrink * _LARGEST_SIDE)
        for _ in range(shrink.bit_length() - 1):
            colours = _halved(colours)
        if not np.nanstd(colours, axis=(1, 2)).max() > 0:
            raise ValueError(FLAT)
        colours = squared(colours, given.pixel_size)
        if min(colours.shape[1:]) < _LEAST_SIDE or np.isnan(colours).all():
            raise ValueError(
                "The patch is too small once its pixels are made square. Make it wider."
            )
        return cls(colours, original, shrink)


class Spots(NamedTuple):
    """Evenly spread places in an example."""

    grid: Lattice
    #: The flat indices of the grid's points that are among them.
    chosen: Array
    #: ``(n, 2)``, and the example's own pose at each.
    positions: Array
    poses: Array


@dataclass(frozen=True, eq=False)
class Example:
    """Square, standardised pixels, and how the texture lies in them."""

    #: ``(channels, height, width)``, with 1 or 3 channels and NaN where masked.
    colours: Floats
    #: The one channel that is matched, and the same at every blur.
    plane: Plane
    space: ScaleSpace
    #: Each pixel's distance to the nearest one that is masked or outside.
    room: Array
    fingerprint: Fingerprint
    #: From the upright texture, in the pixels of its first example, to these pixels.
    warp: Warp

    @classmethod
    def of(cls, pixels: Pixels, weights: Floats) -> "Example":
        """With `weights` to mix the colours. So far, the texture is taken to be upright."""
        plane = Plane.whole(mix(pixels.colours, weights))
        known = np.isfinite(plane.pixels)
        known = known | (ndimage.uniform_filter(known.astype(np.float32), 7) > 0.9)  # dead pixels
        room = ndimage.distance_transform_edt(np.pad(known, 1))[1:-1, 1:-1]
        space = ScaleSpace.of(plane, max(known.shape) / SIDE)
        fingerprint = Fingerprint.of(mix(pixels.original, weights), pixels.shrink)
        upright = Warp.flat(plane.grid(2 * max(known.shape)), np.zeros(4))
        return cls(pixels.colours, plane, space, room, fingerprint, upright)

    @cached_property
    def side(self) -> float:
        """The width of the widest part."""
        return 2 * float(self.room.max())

    def under(self, warp: Warp) -> "Example":
        """The same pixels, in which the texture is known to lie like this."""
        return replace(self, warp=warp)

    def spots(self, radius: float, count: int) -> Spots:
        """About `count` places where a window of this radius fits, or fits best."""
        radius *= math.exp(self.warp.planes[SIZE, ..., 0].mean())
        fits = self.room >= min(radius, _FITTING * self.side / 2)
        step = max(math.sqrt(fits.sum() / count), radius / SIDE)
        while True:
            grid = self.plane.grid(step)
            chosen = np.flatnonzero(fits[np.ix_(*grid.nearest_pixels(fits.shape))])
            if len(chosen):
                positions = grid.positions.reshape(-1, 2)[chosen]
                return Spots(grid, chosen, positions, self.warp.on(grid).poses[chosen])
            step /= 2

    def windows(self, spots: Spots, spacing: float, matrix: Array) -> Windows:
        """Upright windows with samples so far apart, read through a further matrix.

        That matrix leaves the blur alone, so that windows under different ones can be compared.
        """
        own = spacing * to_matrices(spots.poses)
        return Windows.of(self.space, spots.positions, own @ matrix, np.sqrt(area(own)))


def principal_colour(colours: Floats) -> Floats:
    """The mixture of the channels that varies the most; equal thirds if they all vary alike."""
    values = colours[:, np.isfinite(colours[0])]
    axis = np.linalg.eigh(np.atleast_2d(np.cov(values)))[1][:, -1]
    return np.asarray(axis * math.copysign(len(axis) ** -0.5, axis.sum()), np.float32)


def mix(colours: Floats, weights: Floats) -> Floats:
    """One channel. A single weight asks for the mean of the colours."""
    if len(colours) == 1:
        return np.ascontiguousarray(colours[0])
    mixed: Floats = np.einsum("c,c...", np.broadcast_to(weights / (3 / len(weights)), 3), colours)
    return mixed


def _window(raw: Array, mask: Array, side: int) -> Floats:
    """The standardised square of at most that side around the mask's middle."""
    row = int(np.searchsorted(np.cumsum(mask.sum(axis=1)), mask.sum() / 2))
    inside = np.flatnonzero(mask[row])
    middle = row, inside[len(inside) // 2]
    starts = [
        max(min(at - side // 2, n - side), 0) for at, n in zip(middle, mask.shape, strict=True)
    ]
    box = np.s_[..., starts[0] : starts[0] + side, starts[1] : starts[1] + side]
    number = np.result_type(raw.dtype, np.float32)
    known = np.where(mask[box], raw[box], number.type(np.nan))
    return Levels.of([known]).standardise(known)


def _halved(colours: Floats) -> Floats:
    even = colours[:, : colours.shape[1] // 2 * 2, : colours.shape[2] // 2 * 2]
    rows = even[:, ::2] + even[:, 1::2]
    return np.asarray((rows[..., ::2] + rows[..., 1::2]) / 4, np.float32)


def _harmless_shrink(raw: Array, mask: Array) -> int:
    """The power of two by which a large example can shrink and keep its detail."""
    shrink, most = 1, min(min(mask.shape) / _LARGEST_SIDE, 16)
    if most <= 1:
        return shrink
    colours = _window(raw, mask, 2 * _LARGEST_SIDE)
    variance = np.nanvar(colours, axis=(1, 2)).sum()
    while shrink < most:
        colours = _halved(colours)
        if (
            np.isnan(colours).all()
            or np.nanvar(colours, axis=(1, 2)).sum() < _KEPT_VARIANCE * variance
        ):
            break
        shrink *= 2
    return shrink
