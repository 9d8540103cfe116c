"""The regions that a user asks about, whether a label image or shapes, behind one interface.

A `RegionMap` holds the regions over a window of one frame. It can be narrowed to a smaller window
without reading it, and gives its pixels as runs along rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ..compute.graph import as_dask, is_lazy
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from ..core.lattice import nearest
from ..core.shapes import Shape, fill, union

#: None for the whole image, a label image or mask (with or without frames), or shapes.
Labels: TypeAlias = AnyArray | Sequence[Shape] | None

#: The label of the one region that there is when no labels are given.
WHOLE_IMAGE = 0


@dataclass(frozen=True)
class LabelImage:
    """The regions of a label image or mask, over a window of one frame."""

    values: AnyArray
    #: The window's pixels.
    rows: range
    cols: range
    #: For labels on the lattice: the row of `values` for each row of pixels, and so for columns.
    lookup: tuple[Array, Array] | None = None

    @property
    def is_lazy(self) -> bool:
        return is_lazy(self.values)

    @property
    def always_listed(self) -> Array:
        """The regions that get a row even if they hold no pixel."""
        return np.arange(1, 2 if self.values.dtype == bool else 1)

    def names(self, regions: Array) -> Array:
        """The user's labels for these regions."""
        return regions

    def window(self, rows: range, cols: range) -> "LabelImage":
        """A smaller window: these rows and columns of the image, which lie within this one's."""
        down, across = _within(rows, self.rows), _within(cols, self.cols)
        if self.lookup is None:
            return LabelImage(self.values[down, across], rows, cols)
        return LabelImage(self.values, rows, cols, (self.lookup[0][down], self.lookup[1][across]))

    def pixels(self) -> Array:
        """The label of each pixel."""
        values: Array = self.values if self.lookup is None else self.values[np.ix_(*self.lookup)]
        return whole_numbers(values)

    def runs(self) -> Array:
        """Rows of ``(region, row, start, stop)``, sorted by region."""
        pixels = self.pixels()
        starts = np.ones(pixels.shape, bool)
        np.not_equal(pixels[:, 1:], pixels[:, :-1], out=starts[:, 1:])
        flat = np.flatnonzero(starts)
        row, col = np.divmod(flat, max(len(self.cols), 1))
        region, start = pixels[row, col].astype(np.int64), col + self.cols.start
        stop = start + np.diff(flat, append=pixels.size)
        runs = np.column_stack([region, row + self.rows.start, start, stop])[region != 0]
        ordered: Array = runs[runs[:, 0].argsort(kind="stable")]
        return ordered


@dataclass(frozen=True)
class Polygons:
    """The regions that shapes outline, over a window of one frame."""

    corners: tuple[Array, ...]
    #: For each polygon: its index into `labels`, and its least and greatest (row, column).
    regions: Array
    bounds: Array
    labels: Array
    rows: range
    cols: range
    #: The frame's open shapes, which are no regions.
    lines: tuple[Shape, ...] = ()

    is_lazy = False

    @classmethod
    def of(cls, shapes: Sequence[Shape], rows: range, cols: range) -> "Polygons":
        lines = tuple(shape for shape in shapes if not shape.closed)
        shapes = [shape for shape in shapes if shape.closed]
        corners = tuple(shape.corners() for shape in shapes)
        labels = {name: index for index, name in enumerate(dict.fromkeys(s.label for s in shapes))}
        regions = np.array([labels[shape.label] for shape in shapes], np.int64)
        bounds = np.reshape([(c.min(axis=0), c.max(axis=0)) for c in corners], (-1, 2, 2))
        return cls(corners, regions, bounds, np.array(list(labels), object), rows, cols, lines)

    @property
    def always_listed(self) -> Array:
        """The regions that get a row even if they hold no pixel."""
        return np.arange(len(self.labels))

    def names(self, regions: Array) -> Array:
        names: Array = self.labels[regions]
        return names

    def window(self, rows: range, cols: range) -> "Polygons":
        low, high = self.bounds.swapaxes(0, 1)
        near = ((low <= (rows.stop, cols.stop)) & (high >= (rows.start - 1, cols.start - 1))).all(1)
        corners = tuple(self.corners[index] for index in np.flatnonzero(near))
        regions, bounds = self.regions[near], self.bounds[near]
        return replace(self, corners=corners, regions=regions, bounds=bounds, rows=rows, cols=cols)

    def touching(self, index: int) -> list[Array]:
        """The polygons of one polygon's region that may touch it, itself included."""
        own = np.flatnonzero(self.regions == self.regions[index])
        (low, high), (least, most) = self.bounds[own].swapaxes(0, 1), self.bounds[index]
        return [self.corners[one] for one in own[((low < most + 1) & (high > least - 1)).all(1)]]

    def runs(self) -> Array:
        """Rows of ``(region, row, start, stop)``, sorted by region."""
        runs = [
            np.insert(fill(corners, self.rows, self.cols), 0, region, axis=1)
            for region, corners in zip(self.regions, self.corners, strict=True)
        ]
        return union(np.concatenate([np.empty((0, 4), np.int64), *runs]))


RegionMap: TypeAlias = LabelImage | Polygons


def whole_numbers(values: Array) -> Array:
    """The values, checked to be labels."""
    if values.dtype.kind == "f" and not (values == values.round()).all():
        raise ValueError("Labels must be whole numbers, with 0 for none. Is this an image?")
    if not np.can_cast(values.dtype, np.int64) and float(abs(values).max(initial=0)) >= 2**63:
        raise ValueError("Labels must be smaller than 2^63. Number them anew.")
    return values


def cell_edges(flow: Flow) -> tuple[Array, ...]:
    """For each axis: the first pixel of each cell, then the end of the last cell."""
    edges = []
    for axis, size in enumerate(flow.image_shape):
        index = flow.lattice.index(axis, np.append(np.arange(size), (size - 1) / 2))
        cells = nearest(index[:-1], centre=index[-1])
        edges.append(np.searchsorted(cells, np.arange(flow.lattice.shape[axis] + 1)))
    return tuple(edges)


def on_image_of(labels: Labels, flow: Flow) -> Flow:
    """The flow, with the labels' height and width if it knew its image's only to within a step.

    Another program's table of vectors does not say where its image ended.
    """
    size = getattr(labels, "shape", ())[-2:]
    if flow.parameters.step is not None or len(size) < 2 or size == flow.lattice.shape:
        return flow
    near = (abs(np.subtract(size, flow.image_shape)) < flow.lattice.step).all()
    return flow.replace(image_shape=size) if near else flow


def enclosing(labels: Labels) -> Labels:
    """The labels, or None for the whole image if they are only lines, which enclose nothing."""
    shapes = [labels] if isinstance(labels, Shape) else labels
    if not (isinstance(shapes, Sequence) and shapes):
        return labels
    are_lines = all(isinstance(one, Shape) and not one.closed for one in shapes)
    return None if are_lines else labels


def labels_on(labels: Labels, frame: tuple[int, ...]) -> Labels:
    """The labels of one frame, for that frame of the flow."""
    labels = [labels] if isinstance(labels, Shape) else labels
    if isinstance(labels, Sequence):
        return [replace(shape, frame=None) for shape in labels if shape.frame in (None, frame)]
    return labels if labels is None or labels.ndim == 2 else labels[frame]


def region_maps(flow: Flow, labels: Labels) -> list[RegionMap]:
    """The regions on each frame. Frames with the same regions share one object."""
    if labels is None:
        (top, bottom), (left, right) = (edges[[0, -1]] - 0.5 for edges in cell_edges(flow))
        outline = [(top, left), (top, right), (bottom, right), (bottom, left)]
        labels = Shape(outline, WHOLE_IMAGE)
    if isinstance(labels, Shape):
        labels = [labels]
    if isinstance(labels, Sequence) and all(isinstance(shape, Shape) for shape in labels):
        return _shape_maps(flow, labels)
    values, frames = label_array(flow, labels), list(np.ndindex(flow.frame_shape))
    if values.ndim == 2:
        return [_label_image(flow, values)] * len(frames)
    return [_label_image(flow, values[frame]) for frame in frames]


def _shape_maps(flow: Flow, shapes: Sequence[Shape]) -> list[RegionMap]:
    frames = list(np.ndindex(flow.frame_shape))
    rows, cols = map(range, flow.image_shape)
    on_frame: dict[tuple[int, ...], list[Shape]] = {frame: [] for frame in frames}
    if all(shape.frame is None for shape in shapes):
        return [Polygons.of(shapes, rows, cols)] * len(frames)
    for shape in shapes:
        for frame in frames if shape.frame is None else [tuple(np.ravel(shape.frame).tolist())]:
            if frame not in on_frame:
                raise ValueError(
                    f"Shape {shape.label!r} lies on frame {frame}, but the flow's frames have the "
                    f"shape {flow.frame_shape}. Give frame=None for a shape on every frame."
                )
            on_frame[frame].append(shape)
    return [Polygons.of(on_frame[frame], rows, cols) for frame in frames]


def label_array(flow: Flow, labels: Any) -> AnyArray:
    """A label image or mask, checked to lie on the flow's image or on its lattice."""
    labels = as_dask(labels) if is_lazy(labels) else np.asarray(labels)
    if labels.dtype.kind not in "biuf":
        shapes = "" if flow.is_volume else ", or a list of Shape"
        raise ValueError(f"Labels must be an array of whole numbers, a mask{shapes}.")
    ndim = flow.lattice.ndim
    planes = (tuple(flow.image_shape), tuple(flow.lattice.shape))
    if labels.shape[-ndim:] not in planes or labels.shape[:-ndim] not in ((), flow.frame_shape):
        wanted = " or ".join(map(str, dict.fromkeys([planes[0], flow.frame_shape + planes[0]])))
        raise ValueError(
            f"The labels have the shape {labels.shape}, but the flow's image needs {wanted}. "
            "Give labels that were drawn on that image."
        )
    return labels


def _label_image(flow: Flow, values: AnyArray) -> LabelImage:
    if values.shape == tuple(flow.image_shape):
        return LabelImage(values, range(values.shape[0]), range(values.shape[1]))
    edges = cell_edges(flow)
    rows, cols = (range(one[0], one[-1]) for one in edges)
    down, across = (np.repeat(np.arange(len(one) - 1), np.diff(one)) for one in edges)
    return LabelImage(np.asarray(values), rows, cols, (down, across))


def _within(part: range, whole: range) -> slice:
    return slice(part.start - whole.start, part.stop - whole.start)
