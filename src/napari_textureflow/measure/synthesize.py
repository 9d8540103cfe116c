"""A patch's texture, painted along a flow."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..compute.binning import squared
from ..compute.graph import require_memory
from ..core.arrays import Array, Floats
from ..core.flow import Flow
from ..core.geometry import PIXEL, pixel_length
from ..core.progress import Progress, equal_parts, part, silent
from ..engine.synthesis.example import Example
from ..engine.synthesis.quilt import quilt
from .patch import Patch

#: The least and the most that a patch is magnified. Below the least, texture is a flat colour.
MAGNIFICATIONS = (1 / 8, 16.0)
_WORKING_BYTES_PER_PIXEL = 80


def synthesize(
    patch: Patch | ArrayLike,
    flow: Flow,
    *,
    size: float = 1.0,
    seed: int = 0,
    progress: Progress = silent,
) -> Array:
    """Paint a patch's texture, turned and scaled to follow a flow's strongest direction.

    Parameters
    ----------
    patch : Patch or array
        Its own direction is laid along ``flow.angle``. Of several examples, the first is used.
    flow : Flow
        Any flow. One without a scale is painted at the patch's size.
    size : float, optional
        Magnifies the texture everywhere. If the patch and the flow both have a pixel size, 1
        keeps the texture's physical size; otherwise its size in pixels.
    seed : int, optional
        The same seed gives the same image.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    (*frames, H, W) or (*frames, H, W, channels) ndarray
        With the patch's channels and dtype. It is 0 wherever ``flow.dense().angle`` is NaN. Each
        frame is painted on its own.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> patch = tf.Patch(np.sin(np.indices((48, 48))[0]), period=180, direction=0)
    >>> tf.synthesize(patch, tf.Flow.from_angles(np.full((8, 8), 60), step=8)).shape
    (64, 64)
    """
    flow.geometry.require_plane("Synthesis")
    patch = patch if isinstance(patch, Patch) else Patch(patch)
    size = magnification(patch, flow, size)
    pixels = patch.pixels
    shape = (*flow.frame_shape, *flow.image_shape, *pixels.shape[2:])
    working = _WORKING_BYTES_PER_PIXEL * math.prod(flow.image_shape)
    require_memory(math.prod(shape) * pixels.itemsize + working)

    example, levels = _example(patch)
    image = np.zeros(shape, pixels.dtype)
    for index, report in equal_parts(np.ndindex(flow.frame_shape), progress):
        frame = flow.frame(*index).compute(progress=part(report, 0, 0.1)).dense()
        canvas = _paint(example, patch.direction, frame, size, seed, part(report, 0.1, 1))
        region = np.isfinite(frame.angle)
        painted = _restore(canvas[region], levels, pixels.dtype)
        image[index][region] = painted.reshape(len(painted), *pixels.shape[2:])
    progress(1.0)
    return image


def _paint(
    example: Example, direction: float, dense: Flow, size: float, seed: int, progress: Progress
) -> Floats:
    rotation = np.radians(dense.angle - direction)
    scale = (size * np.nan_to_num(dense.scale, nan=1.0)).clip(*MAGNIFICATIONS)
    period = math.radians(min(texture.period for texture in dense.textures))
    height, width = np.divide(dense.pixel_size, dense.pixel_length)
    return quilt(example, rotation, scale, period, (height, width), seed, progress)


def magnification(patch: Patch, flow: Flow, size: float) -> float:
    """How many of the flow's pixels one of the patch's spans at this size, if that is possible."""
    if patch.pixel_size is not None and flow.unit != PIXEL:
        size *= pixel_length(patch.pixel_size) / flow.pixel_length
    if not MAGNIFICATIONS[0] <= size <= MAGNIFICATIONS[1]:
        least, most = MAGNIFICATIONS
        raise ValueError(
            f"The patch would be magnified {size:.3g} times, and {least:g} to {most:g} is "
            "possible. Check the size, and the pixel sizes of the patch and the flow."
        )
    return size


def square_plane(levels: Array, patch: Patch) -> Floats:
    """A patch's levels ``(height, width, channels)`` on square pixels, NaN outside its mask."""
    channels = np.where(patch.mask, np.moveaxis(levels, -1, 0), np.nan).astype(np.float32)
    return np.moveaxis(squared(channels, patch.pixel_size), 0, -1)


def _example(patch: Patch) -> tuple[Example, tuple[float, float]]:
    """The patch on square pixels with levels from 0 to 1, and the levels that those were."""
    plane = np.where(patch.mask[..., None], np.atleast_3d(patch.pixels).astype(np.float64), np.nan)
    low, high = np.nanmin(plane), np.nanmax(plane)
    return Example(square_plane((plane - low) / (high - low), patch)), (low, high)


def _restore(canvas: Floats, levels: tuple[float, float], dtype: DTypeLike) -> Array:
    """From between 0 and 1 back to the patch's own levels."""
    values: Array = levels[0] + canvas.clip(0, 1) * np.float64(levels[1] - levels[0])
    return values if np.issubdtype(dtype, np.floating) else np.rint(values)
