"""The image as it appears behind a flow."""

import math
from collections.abc import Sequence

import numpy as np

from ..compute.graph import as_dask, run_graph
from ..core.arrays import AnyArray, Array, Floats
from ..core.flow import Flow
from ..core.progress import Progress, silent
from ..core.settings import SUM
from ..measure.image import Image

_SATURATED_PERCENT = 0.5


def channels_under(
    flow: Flow,
    image: AnyArray | None,
    channel_axis: int | None,
    channel_names: Sequence[str] | None,
) -> AnyArray | None:
    """The channels that `flow` was measured on, ``(channels, *frames, height, width)``, if any."""
    if image is None:
        return None
    pixels = Image.checked(image, None, None, channel_axis, SUM, channel_names).pixels
    if len(pixels) > 1 and (channel := flow.parameters.channel) is not None:
        pixels = Image.checked(image, None, None, channel_axis, channel, channel_names).pixels
    if pixels.shape[1:] != (*flow.frame_shape, *flow.image_shape):
        raise ValueError(f"An image of shape {image.shape} is not the one that this flow lies on.")
    return pixels


def shrink(plane: AnyArray, longest: int, progress: Progress = silent) -> tuple[Array, Array]:
    """Block means of ``(height, width, ...)``, at most `longest` a side, and the block's shape.

    A large or lazy plane is read a piece at a time.
    """
    factor = math.ceil(max(plane.shape[:2]) / longest)
    block = np.minimum(factor, plane.shape[:2])
    if factor == 1:
        return np.asarray(plane), block
    import dask.array as da

    blocks = {axis: int(size) for axis, size in enumerate(block)}
    means = da.coarsen(
        np.mean, as_dask(plane).rechunk("auto").astype(np.float32), blocks, trim_excess=True
    )
    return run_graph(means, progress=progress)[0], block


def display_range(pixels: Array) -> tuple[float, float]:
    """The levels to show as black and white, so that a few hot pixels do not darken the rest."""
    levels = pixels[np.isfinite(pixels)].astype(np.float64)
    if not levels.size:
        return 0.0, 1.0
    low, high = np.percentile(levels, [_SATURATED_PERCENT, 100 - _SATURATED_PERCENT])
    if low == high:
        low, high = levels.min(), levels.max()
    return float(low), float(high if high > low else low + max(1, abs(low)))


def brightness(pixels: Array, limits: tuple[float, float] | None = None) -> Floats:
    """Levels from 0 to 1 between `limits`, which default to `display_range`. NaN is black."""
    low, high = limits or display_range(pixels)
    levels = (np.asarray(pixels, np.float64) - low) / (high - low)
    scaled: Floats = np.nan_to_num(levels.clip(0, 1)).astype(np.float32)
    return scaled
