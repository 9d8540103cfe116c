"""A user's image, checked, with its axes in one order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np

from ..compute.binning import square_axes
from ..compute.graph import as_dask, is_lazy
from ..core.arrays import AnyArray, Array
from ..core.geometry import pixel_length
from ..core.settings import Channel
from .channels import Channels

#: The shortest side, in pixels, on which a direction can be measured.
MIN_SIDE = 8
#: The fewest planes of a volume.
MIN_PLANES = 8
#: How many times longer than wide a pixel may be.
MAX_ASPECT = 20
#: The most pixels in one plane: several times those of the largest whole slides.
MAX_PIXELS = 10**11


@dataclass(frozen=True)
class Image:
    """An image, its mask and its calibration. Lazy arrays are not read until they are needed."""

    #: ``(channels, *frames, *shape)``.
    pixels: AnyArray
    #: ``(*frames, *shape)``, true where to measure; None for everywhere.
    mask: AnyArray | None
    #: The sides of a pixel; None if not calibrated.
    pixel_size: tuple[float, ...] | None
    #: The number of the one channel that was chosen, if any.
    channel: int | None = None
    #: 2 for planes, and 3 for volumes.
    ndim: int = 2

    @classmethod
    def checked(
        cls,
        image: AnyArray,
        mask: AnyArray | None = None,
        pixel_size: float | Sequence[float] | None = None,
        channel_axis: int | None = None,
        channel: Channel = None,
        channel_names: Sequence[str] | None = None,
        ndim: int = 2,
    ) -> Self:
        """Take the arguments of `estimate_flow`, or raise a ValueError that says what is wrong."""
        check_size(getattr(image, "shape", ()))
        masks = [] if mask is None else [_as_array(mask, ndim)]
        pixels = _as_array(image, ndim)
        if pixels.dtype.kind not in "buif":
            raise ValueError(f"The image must hold real numbers, not {pixels.dtype}.")
        if isinstance(image, np.ma.MaskedArray):
            pixels = np.where(image.mask, np.nan, pixels)
        channels = Channels.of(pixels, channel_axis, channel_names)
        pixels = channels.pixels
        if ndim == 3 and (pixels.ndim < 4 or pixels.shape[-3] < MIN_PLANES):
            raise ValueError(
                f"An array of shape {np.shape(image)} is too thin to measure as a volume, which "
                f"needs at least {MIN_PLANES} planes. Measure it plane by plane instead."
            )
        if pixels.ndim < 3 or min(pixels.shape[-2:]) < MIN_SIDE or 0 in pixels.shape:
            raise ValueError(
                f"An image of shape {np.shape(image)} has no room for a flow. Use one of at least "
                f"{MIN_SIDE} x {MIN_SIDE} pixels or, if one axis holds channels, say which."
            )
        shape = pixels.shape[1:]
        size = None if pixel_size is None else checked_pixel_size(pixel_size, ndim)
        if ndim == 2 and min(axis.square_size for axis in square_axes(shape[-2:], size)) < MIN_SIDE:
            raise ValueError(
                f"The image is under {MIN_SIDE} pixels across once its pixels of {pixel_size} are "
                "made square. Check the pixel size, or use a larger image."
            )
        if masks and masks[0].shape not in (shape, shape[-ndim:], shape[-2:]):
            raise ValueError(
                f"The mask has the shape {masks[0].shape} and the image {shape}. "
                "Use a mask that was made for this image."
            )
        if masks and not is_lazy(masks[0]) and not masks[0].any():
            raise ValueError("The mask is empty. Paint the region to measure, or use no mask.")
        index, inside = channels.index(channel), None
        for one in masks if channels.alpha is None or index == 3 else [*masks, channels.alpha]:
            selected = one if one.dtype == bool else abs(one) > 0
            inside = selected if inside is None else inside & selected
        inside = None if inside is None else np.broadcast_to(inside, shape)
        return cls(channels.select(index), inside, size, index, ndim)

    @property
    def shape(self) -> tuple[int, ...]:
        """The height and width, after a volume's depth."""
        return tuple(self.pixels.shape[-self.ndim :])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[1 : -self.ndim])

    @property
    def pixel_length(self) -> float | None:
        """One pixel of length, if calibrated."""
        return None if self.pixel_size is None else pixel_length(self.pixel_size)

    def frame(self, index: tuple[int, ...]) -> "Image":
        mask = None if self.mask is None else self.mask[index]
        return replace(self, pixels=self.pixels[(slice(None), *index)], mask=mask)


def check_size(shape: Sequence[int]) -> None:
    """Refuse an image whose planes are too large, before even its chunks are listed."""
    sides = sorted(map(int, shape))[-2:]
    if math.prod(sides) > MAX_PIXELS:
        raise ValueError(
            f"The image is {' x '.join(map(str, shape))} pixels, and the limit is {MAX_PIXELS:,} "
            "in a plane. Measure a part of it, or a coarser level."
        )


@overload
def checked_pixel_size(pixel_size: float | Sequence[float]) -> tuple[float, float]: ...
@overload
def checked_pixel_size(pixel_size: float | Sequence[float], ndim: int) -> tuple[float, ...]: ...
def checked_pixel_size(pixel_size: float | Sequence[float], ndim: int = 2) -> tuple[float, ...]:
    """The sides of a pixel, or of a voxel, from one number or one for each axis."""
    sides = [float(side) for side in np.ravel(pixel_size)]
    name, count = ("pixel", "two") if ndim == 2 else ("voxel", "three (z, y, x)")
    if len(sides) not in (1, ndim) or not all(0 < side < math.inf for side in sides):
        raise ValueError(
            f"The {name} size must be one or {count} positive numbers, not {pixel_size}."
        )
    if max(sides) > MAX_ASPECT * min(sides):
        raise ValueError(
            f"{name.title()}s of {' by '.join(f'{side:g}' for side in sides)} are over "
            f"{MAX_ASPECT} times longer than wide. Check the {name} size and its units."
        )
    # Sides that differ by rounding alone are not worth resampling the image.
    return tuple(
        next(first for first in sides if math.isclose(first, side, rel_tol=1e-6))
        for side in sides * (ndim // len(sides))
    )


def same_length(one: float, other: float) -> bool:
    """Whether two pixel lengths are those of one magnification."""
    return math.isclose(one, other, rel_tol=0.01)


def merged(raw: Array, mask: Array | None, colour: bool) -> Array:
    """``(channels, *shape)`` as grey unless `colour`, with NaN outside the mask."""
    number = np.result_type(raw.dtype, np.float32)
    if len(raw) > 1 and not colour:
        with np.errstate(over="ignore", invalid="ignore"):
            raw = sum(raw[1:], start=raw[0].astype(number))[None]
    return raw if mask is None or mask.all() else np.where(mask, raw, number.type(np.nan))


def _as_array(array: AnyArray, ndim: int) -> AnyArray:
    return as_dask(array, ndim) if is_lazy(array) else np.asarray(array)
