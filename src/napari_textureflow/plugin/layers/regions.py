"""Shapes, Labels and mask layers, on the pixels of an image that may lie anywhere else."""

import functools
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes

from ...core.arrays import AnyArray, Array
from ...core.shapes import fill
from .placement import Placement, Viewport, transform

#: The rows and the columns of a box of pixels.
Box: TypeAlias = tuple[slice, slice]
#: Gives a layer's labels on a block of pixels, from its matrix to the world and its shape.
_Rasterizer: TypeAlias = Callable[[Viewport, Array, tuple[int, int]], Array]

#: The feature of a Shapes layer that names its regions.
NAME_FEATURE = "name"
OUTLINE_COLOUR = "#ffe14d"

_OPEN = ("line", "path")
_ELLIPSE_VERTICES = 128
_CHUNK = 1024


@dataclass(frozen=True)
class Outline:
    """A rectangle, ellipse, polygon, line or path, in the coordinates of its Shapes layer."""

    #: Its place in the layer, from 0.
    index: int
    frame: tuple[int, ...]
    vertices: Array
    closed: bool = True

    def moved(self, source: Placement, target: Placement, viewport: Viewport) -> "Outline":
        """This outline of a layer at `source`, in the frames and pixels of one at `target`."""
        there = source.viewport_at(self.frame, viewport)
        matrix = np.linalg.inv(target.plane_to_world(there)) @ source.plane_to_world(there)
        return replace(
            self, frame=target.frame_in(there), vertices=transform(matrix, self.vertices)
        )


def outlines(shapes: Shapes, *, lines: bool = False) -> list[Outline]:
    """The shapes that enclose an area in the plane and, if asked, its `lines` and paths."""
    return [
        Outline(
            index,
            tuple(int(axis) for axis in np.rint(corners[0, :-2])),
            _ellipse(corners[:, -2:]) if kind == "ellipse" else corners[:, -2:].astype(float),
            kind not in _OPEN,
        )
        for index, (corners, kind) in enumerate(zip(shapes.data, shapes.shape_type, strict=True))
        if (lines or kind not in _OPEN) and not np.ptp(corners[:, :-2], axis=0).any()
    ]


def shape_labels(shapes: Shapes) -> list[int | str]:
    """Each shape's label in tables: its name, or else its number from 1."""
    names = shapes.features.get(NAME_FEATURE, [""] * shapes.nshapes)
    return [name if isinstance(name, str) and name else n for n, name in enumerate(names, 1)]


def outline_style(image_shape: Sequence[float]) -> dict[str, Any]:
    """Options for a Shapes layer whose regions do not hide the image."""
    return {
        "face_color": "transparent",
        "edge_color": OUTLINE_COLOUR,
        "edge_width": max(image_shape) / 250,
        "opacity": 1.0,
    }


def pixels_inside(polygon: Array, shape: tuple[int, int]) -> tuple[Box, Array]:
    """The box around a polygon, cut to an image, and which of its pixel centres lie inside."""
    # Rounded, so that an edge through pixel centres stays on them under any transform.
    polygon = polygon.round(4)
    first = np.ceil(polygon.min(axis=0)).clip(0, shape).astype(int)
    last = (np.floor(polygon.max(axis=0)) + 1).clip(first, shape).astype(int)
    # Enlarged by a hair, so that centres on the outline count, as they do in napari.
    polygon = polygon + 1e-9 * (polygon - polygon.mean(axis=0)) - first
    inside = np.zeros(last - first, bool)
    for row, start, stop in fill(polygon, *map(range, inside.shape)):
        inside[row, start:stop] = True
    return (slice(first[0], last[0]), slice(first[1], last[1])), inside


def label_image(
    layer: Layer, image: Placement, shape: Sequence[int], viewport: Viewport
) -> AnyArray:
    """The label that `layer` shows over each pixel of an image, as a lazy array.

    Shapes are numbered from 1, and an Image layer is 1 where it is positive. `shape` is the
    image's, frames included; without them, its first frame is meant.
    Call this in the main thread, and compute the result in any.
    """
    import dask.array as da

    rasterize = _rasterizer(layer)
    is_picture = isinstance(layer, Image)
    dtype = layer.dtype if isinstance(layer, Labels) else np.int32

    def block(block_id: tuple[int, ...]) -> Array:
        *frame, row, col = (0,) * (image.ndim - len(shape)) + block_id
        there = image.viewport_at(frame, viewport)
        to_world = image.plane_to_world(there)
        to_world[:2, 2] = transform(to_world, (row * _CHUNK, col * _CHUNK))
        labels = rasterize(there, to_world, (chunks[-2][row], chunks[-1][col]))
        if is_picture:
            labels = np.atleast_3d(labels)[..., :3].max(axis=-1) > 0
        return labels.astype(dtype, copy=False)[(None,) * (len(shape) - 2)]

    chunks = da.core.normalize_chunks((*[1] * (len(shape) - 2), _CHUNK, _CHUNK), tuple(shape))
    name = f"labels-{uuid.uuid4().hex}"
    return da.map_blocks(block, chunks=chunks, meta=np.empty((), dtype), name=name)


def label_volume(
    layer: Layer, image: Placement, shape: Sequence[int], viewport: Viewport
) -> AnyArray:
    """`label_image` for a volume. A shape, or a 2D layer, holds through all its planes."""
    if layer.ndim == 2:
        labels = label_image(layer, image, shape[-2:], viewport)
    else:
        labels = label_image(layer, image, shape, viewport)
        labels = labels.max(axis=-3, keepdims=True) if isinstance(layer, Shapes) else labels
    return np.broadcast_to(labels, tuple(shape))


def full_resolution(layer: Layer) -> AnyArray:
    """A layer's array. NumPy would take the coarsest level of a multiscale one."""
    return layer.data[0] if layer.multiscale else layer.data


def _ellipse(corners: Array) -> Array:
    turn = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    axes = (corners[[1, 3]] - corners[0]) / 2
    vertices: Array = corners.mean(axis=0) + np.column_stack([np.cos(turn), np.sin(turn)]) @ axes
    return vertices


def _rasterizer(layer: Layer) -> _Rasterizer:
    if isinstance(layer, Shapes):
        return functools.partial(_rasterize_shapes, outlines(layer), Placement.of(layer))
    return functools.partial(_rasterize_array, full_resolution(layer), Placement.of(layer))


def _rasterize_shapes(
    drawn: list[Outline],
    source: Placement,
    viewport: Viewport,
    to_world: Array,
    shape: tuple[int, int],
) -> Array:
    labels = np.zeros(shape, np.int32)
    to_pixels = np.linalg.inv(to_world) @ source.plane_to_world(viewport)
    frame = source.frame_in(viewport)
    for outline in drawn:
        if outline.frame == frame:
            box, inside = pixels_inside(transform(to_pixels, outline.vertices), shape)
            labels[box][inside] = outline.index + 1
    return labels


def _rasterize_array(
    values: AnyArray, source: Placement, viewport: Viewport, to_world: Array, shape: tuple[int, int]
) -> Array:
    frame = source.frame_in(viewport)
    to_source = (np.linalg.inv(source.plane_to_world(viewport)) @ to_world).round(9)
    grid = np.ogrid[: shape[0], : shape[1]]
    # Without a rotation these stay a column and a row, which is much quicker.
    rows, cols = (
        np.floor(sum(w * g for w, g in zip(weights, grid, strict=True) if w) + offset + 0.5)
        for *weights, offset in to_source[:2]
    )
    *frames, height, width = values.shape[: source.ndim]
    inside = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
    if not (inside.any() and all(0 <= i < n for i, n in zip(frame, frames, strict=True))):
        return np.zeros(shape, values.dtype)
    rows, cols = rows.clip(0, height - 1).astype(int), cols.clip(0, width - 1).astype(int)
    top, left = rows.min(), cols.min()
    part = np.asarray(values[(*frame, slice(top, rows.max() + 1), slice(left, cols.max() + 1))])
    labels: Array = part[rows - top, cols - left]
    labels[~inside] = 0
    return labels
