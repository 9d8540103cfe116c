"""Laying a texture flat."""

import math

import numpy as np

from ..compute.graph import require_memory
from ..core.arrays import AnyArray, Floats
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from ..engine.surface.resampling import invert, resample
from .surface import (
    Surface,
    as_dtype,
    checked_image,
    frame_pixels,
    frames_with_points,
    require_room,
)


def texture_coordinates(
    flow: Flow, image: AnyArray | None = None, *, square: bool = False, progress: Progress = silent
) -> Floats:
    """Find each pixel's place on the flat texture, by integrating the flow's warp.

    The places jump at cuts: between pieces, behind singularities, and along folds.

    Parameters
    ----------
    flow : Flow
        Without a patch, its stripes become rows and keep their widths.
    image : (*frames, H, W) or (*frames, H, W, channels) array, optional
        The flow's image. If it shows a regular texture, the places are locked to its repeats [1]_,
        and do not drift.
    square : bool, optional
        Lay the patch's lines along the rows and columns, and so at right angles if it has two
        families. Otherwise the flat texture is as slanted as the patch.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    (*frames, H, W, 2) ndarray
        The (row, column) on the flat texture, in the patch's pixels. NaN where there is no flow.

    References
    ----------
    .. [1] M. J. Hÿtch, E. Snoeck and R. Kilaas, Ultramicroscopy 74, 131-146, 1998.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> places = tf.texture_coordinates(tf.Flow.from_angles(np.full((8, 8), 30), step=4))
    >>> (places[10, 20] - places[10, 10]).round(1)
    array([5. , 8.7], dtype=float32)
    """
    require_room(flow, 8)
    image = None if image is None else checked_image(image, flow)
    places = np.full((*flow.frame_shape, *flow.image_shape, 2), np.nan, np.float32)
    for index, frame, region, report in frames_with_points(flow, progress):
        pixels = None if image is None else frame_pixels(image, index)
        surface = Surface.of(frame, region, pixels, report)
        places[index] = (surface.squared() if square else surface).chart.at_pixels()
    return places


def flatten(
    image: AnyArray,
    flow: Flow,
    *,
    square: bool = False,
    size: float = 1.0,
    progress: Progress = silent,
) -> np.ma.MaskedArray:
    """Resample an image so that its texture lies flat, without aliasing.

    Parameters
    ----------
    image : (*frames, H, W) or (*frames, H, W, channels) array
        The image that the flow was estimated on.
    flow : Flow
    square : bool, optional
        As for `texture_coordinates`.
    size : float, optional
        How many of the result's pixels make one of the patch's.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    (*frames, rows, cols) or (*frames, rows, cols, channels) masked array
        With the image's dtype. Each pixel goes to `size` times its place in
        ``texture_coordinates(flow, image)``. What the image does not show is masked, and 0.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> stripes = np.sin(np.indices((64, 64)).sum(axis=0) / 3)
    >>> flat = tf.flatten(stripes, tf.Flow.from_angles(np.full((16, 16), 45), step=4))
    >>> bool(flat.std(axis=1).max() < 0.05)
    True
    """
    if not 0 < size < math.inf:
        raise ValueError(f"The size must be a positive number, not {size}.")
    require_room(flow, 8)
    image, frames = checked_image(image, flow), {}
    for index, frame, region, report in frames_with_points(flow, progress):
        pixels = frame_pixels(image, index)
        surface = Surface.of(frame, region, pixels, part(report, 0, 0.7))
        chart = (surface.squared() if square else surface).chart
        shape = tuple(math.ceil(size * side) for side in chart.extent)
        per_pixel = 12 + pixels.shape[2] * (12 + 16 * math.prod(flow.frame_shape))
        require_memory(per_pixel * math.prod(shape), "Flatten it at a smaller size.")
        sources = invert(size * chart.at_pixels(), shape)
        flat = resample(pixels, sources, progress=part(report, 0.7, 1))
        unseen = np.isnan(flat)
        flat[unseen] = 0
        frames[index] = as_dtype(flat, np.dtype(image.dtype)), unseen
    # Frames differ in size, and are masked beyond their own.
    largest = (*flow.frame_shape, *np.max([one.shape for one, _ in frames.values()], axis=0))
    stack, mask = np.zeros(largest, image.dtype), np.ones(largest, bool)
    for index, (values, unseen) in frames.items():
        own = np.s_[: values.shape[0], : values.shape[1]]
        stack[index][own], mask[index][own] = values, unseen
    result = np.ma.MaskedArray(stack, mask, fill_value=0)
    return result if image.ndim == result.ndim else result[..., 0]
