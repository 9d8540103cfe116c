"""The pixels under a flow, and the layers that show them flattened or painted."""

import dataclasses
from typing import Any

import numpy as np
from napari.layers import Image

from ...compute.graph import as_dask, is_lazy
from ...core.arrays import AnyArray, Array
from ...core.flow import Flow
from .placement import LayerData, Placement, Viewport
from .regions import full_resolution

#: A flattened image starts this many of its image's widths to the right.
_BESIDE = 1.05


def pixels_under(flow: Flow, image: Image, viewport: Viewport) -> AnyArray:
    """The frames of an image that a flow was measured on. A lazy image is not read."""
    placement, pixels = Placement.of_flow(flow), full_resolution(image)
    start = placement.viewport_at([0] * (placement.ndim - 2), viewport)
    first = Placement.of(image).nearest_frame(pixels.shape[: image.ndim - 2], start)
    frames: list[int | slice] = list(first)
    for back, count in enumerate(flow.frame_shape[::-1][: len(first)], start=1):
        frames[-back] = slice(first[-back], first[-back] + count)
    return (as_dask(pixels) if is_lazy(pixels) else pixels)[(*frames, ...)]


def painted_layer(flow: Flow, image: Image, pixels: Array, name: str) -> LayerData:
    """A layer that takes the place of a flow's image, and is shown as that is."""
    return _like(image, flow, pixels, Placement.of_flow(flow), name)


def flat_layer(flow: Flow, image: Image, flat: np.ma.MaskedArray, name: str) -> LayerData:
    """A layer beside a flow's image, with square pixels. It is 0 where nothing was seen."""
    placement = Placement.of_flow(flow)
    *leading, height, width = placement.scale
    *others, left = placement.translate
    side = max(abs(height), abs(width))
    placement = dataclasses.replace(
        placement,
        scale=[*leading, side, side],
        translate=[*others, left + _BESIDE * max(width, 0) * flow.image_shape[1]],
    )
    return _like(image, flow, flat.filled(), placement, name)


def _like(image: Image, flow: Flow, pixels: Array, placement: Placement, name: str) -> LayerData:
    is_colour = pixels.ndim > len(flow.frame_shape) + 2
    options: dict[str, Any] = {**placement.as_options(), "name": name, "rgb": is_colour}
    options |= {"contrast_limits": image.contrast_limits, "gamma": image.gamma}
    if not is_colour:
        options["colormap"] = image.colormap
    return pixels[(None,) * (placement.ndim + is_colour - pixels.ndim)], options, "image"
