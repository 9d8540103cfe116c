"""What is analysed: a flow and its regions, taken from their layers."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from napari.layers import Labels as LabelsLayer
from napari.layers import Layer, Shapes, Vectors

from ....analysis.distribution import angle_distribution
from ....analysis.labels import Labels, enclosing, labels_on
from ....analysis.reference import Reference
from ....analysis.timeline import with_frame_interval
from ....core.arrays import AnyArray
from ....core.flow import Flow
from ....core.progress import Progress
from ....core.shapes import Shape
from ...layer_flow import LayerFlow
from ...layers.derived import image_name
from ...layers.placement import Placement, Viewport
from ...layers.record import checksum
from ...layers.regions import (
    OUTLINE_COLOUR,
    full_resolution,
    label_image,
    label_volume,
    outline_style,
    outlines,
    shape_labels,
)
from .options import Options

_DRAWN_KEY = "textureflow regions"
# Larger labels take too long to check for changes at every move of a slider.
_CHECKED_BYTES = 1 << 25


@dataclass(frozen=True, eq=False)
class AnalysisInput:
    """A snapshot of a flow and its regions, which any thread may measure."""

    flow: Flow
    name: str
    #: The regions, as labels or shapes on the flow's image; None for the whole of it.
    labels: Labels = None
    options: Options = field(default_factory=Options)
    _last_distribution: dict[Hashable, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(
        cls, flow: Flow, name: str, regions: Layer | None, options: Options, viewport: Viewport
    ) -> Self:
        """Read the `regions` layer, if there is one. Call this in the main thread."""
        labels: Labels = None
        if flow.is_volume and regions is not None:
            labels = _voxel_labels(regions, flow, viewport)
        elif isinstance(regions, Shapes):
            labels = _shapes(regions, flow, viewport, options.swap_sides)
        elif regions is not None:
            labels = _labels(regions, flow, viewport)
        return cls(with_frame_interval(flow, options.interval), name, labels, options)

    @property
    def has_regions(self) -> bool:
        """Whether the rows are of regions, and not of the whole image."""
        return enclosing(self.labels) is not None

    @property
    def reference(self) -> Reference:
        """What a summary's relative angles are measured from."""
        return "axis" if self.options.reference is None else self.options.reference

    def boundaries(self) -> Labels:
        """The labels. It raises ValueError if there are none."""
        if self.labels is None:
            raise ValueError("Draw a boundary, or choose or draw the regions to measure from.")
        return self.labels

    def distribution(
        self, frame: tuple[int, ...], reference: Reference, progress: Progress
    ) -> pd.DataFrame:
        """The angles in each region of a frame. The last table is kept: a slide is slow to read."""
        if (table := self._last_distribution.get((frame, reference))) is None:
            flow, labels = self.flow.frame(*frame), labels_on(self.labels, frame)
            table = angle_distribution(flow, labels, reference=reference, progress=progress)
            self._last_distribution.clear()
            self._last_distribution[frame, reference] = table
        return table


@dataclass(frozen=True, eq=False)
class Measured:
    """A table, with what its plots and layers need."""

    source: AnalysisInput
    table: pd.DataFrame
    #: A line for the user, on how to read it.
    note: str = ""
    #: If it is of defects: a row for each, and their `count_defects`.
    defects: pd.DataFrame | None = None
    counts: pd.DataFrame | None = None
    #: If it is of faults: a row for each.
    faults: pd.DataFrame | None = None
    #: Whether it has one row for each region of a frame.
    can_be_painted: bool = False
    #: Whether it is in another program's layout, to which no column may be added.
    is_foreign: bool = False

    @property
    def image_name(self) -> str:
        """The name of the image, or else of the flow."""
        return image_name(self.source.flow) or self.source.name

    def for_export(self) -> pd.DataFrame:
        """The table, after a column that names its image as the command's tables do."""
        if self.is_foreign:
            return self.table
        return self.table.assign(file=self.image_name)[["file", *self.table]]


def fingerprint(layer: Layer | None) -> tuple[Any, ...]:
    """A value that changes with a flow or its regions, but not when they are only redrawn."""
    content: Hashable = None
    if layer is None:
        return ()
    if isinstance(layer, Vectors):
        source = LayerFlow.of(layer)
        whole = source.record and source.origin == "whole" and source.record.flow
        content = whole or checksum(source.vectors)
    elif isinstance(layer, Shapes):
        content = tuple(corners.tobytes() for corners in layer.data)
    elif isinstance(layer.data, np.ndarray) and layer.data.nbytes <= _CHECKED_BYTES:
        content = checksum(layer.data)  # undoing a stroke sends no event of its own
    return layer.unique_id, Placement.of(layer), content


def region_layer_options(
    flow_layer: Vectors, image_shape: tuple[int, ...], name: str
) -> dict[str, Any]:
    """Options for a Shapes layer whose regions hold for every frame."""
    return {
        **Placement.of(flow_layer).last_axes(2).as_options(),
        "name": name,
        "ndim": 2,
        **outline_style(image_shape[-2:]),
        "metadata": {_DRAWN_KEY: name},
    }


def drawn_as(layer: Layer | None) -> str | None:
    """The name with which `region_layer_options` made the layer, if it did."""
    return None if layer is None else layer.metadata.get(_DRAWN_KEY)


def number_shapes(layer: Shapes) -> None:
    """Write on each shape the label that it has in the tables."""
    numbers = [str(index + 1) for index in range(layer.nshapes)]
    layer.text = {"string": {"array": numbers, "default": ""}, "color": OUTLINE_COLOUR, "size": 20}


def _shapes(layer: Shapes, flow: Flow, viewport: Viewport, swap_sides: bool) -> list[Shape]:
    source, image = Placement.of(layer), Placement.of_flow(flow)
    sizes = (1,) * (image.ndim - 2 - len(flow.frame_shape)) + flow.frame_shape
    shapes, labels = [], shape_labels(layer)
    for outline in outlines(layer, lines=True):
        moved = outline.moved(source, image, viewport)
        corners = moved.vertices[::-1] if swap_sides and not moved.closed else moved.vertices
        shape = Shape(corners, labels[outline.index], closed=moved.closed)
        if not outline.frame or not sizes:
            shapes.append(shape)
            continue
        # A shape with fewer axes than the flow holds along those that it lacks.
        own = moved.frame[-len(outline.frame) :]
        frames = [index for index in np.ndindex(sizes) if index[-len(own) :] == own]
        shapes += [replace(shape, frame=at[len(at) - len(flow.frame_shape) :]) for at in frames]
    if not shapes:
        where = ", on a frame with flow" if layer.ndim > 2 else ""
        raise ValueError(
            f"Draw a rectangle, an ellipse, a polygon or a line in “{layer.name}”{where}."
        )
    return shapes


def _labels(layer: LabelsLayer, flow: Flow, viewport: Viewport) -> AnyArray:
    image, source, values = Placement.of_flow(flow), Placement.of(layer), full_resolution(layer)
    frames = flow.frame_shape if layer.ndim > 2 else ()
    grids = (image, flow.image_shape), (image.of_cells(flow.lattice), flow.lattice.shape)
    for placement, shape in grids:
        if values.shape == (*frames, *shape) and _coincide(source, placement):
            return values
    return label_image(layer, image, (*frames, *flow.image_shape), viewport)


def _voxel_labels(layer: Layer, flow: Flow, viewport: Viewport) -> AnyArray:
    image = Placement.of_flow(flow)
    shape = (*(flow.frame_shape if layer.ndim > 3 else ()), *flow.image_shape)
    if isinstance(layer, Shapes):
        if not outlines(layer):
            raise ValueError(f"Draw a rectangle, an ellipse or a polygon in “{layer.name}”.")
    elif layer.data.shape == shape and _coincide(Placement.of(layer), image):
        return full_resolution(layer)
    return label_volume(layer, image, shape, viewport)


def _coincide(source: Placement, other: Placement) -> bool:
    if source.ndim > other.ndim:
        return False
    first, second = source.as_options(), other.last_axes(source.ndim).as_options()
    numbers = ("scale", "translate", "rotate", "shear", "affine")
    return first["units"] == second["units"] and all(
        np.allclose(first[name], second[name], rtol=1e-9, atol=0) for name in numbers
    )
