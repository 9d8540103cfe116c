"""Corrections, from what the user draws: a line is a stroke, and a closed shape is erased."""

from collections.abc import Hashable

import numpy as np
from napari.layers import Layer, Shapes

from ...core.shapes import Shape
from ...measure.correct import Stroke
from .outputs import OUTPUT_KEY
from .placement import Placement, Viewport
from .regions import Outline, outline_style, outlines


def drawing_layer(flow_layer: Layer, viewport: Viewport) -> Shapes:
    """An empty layer, over a flow's, to draw its corrections on."""
    placement = Placement.of(flow_layer)
    in_view = np.ptp(np.reshape(placement.view_in(viewport) or (0, 0, 1, 1), (2, 2)), axis=0)
    return Shapes(
        ndim=placement.ndim,
        name="drawn corrections",
        metadata={OUTPUT_KEY: None},
        **outline_style(in_view) | {"edge_color": "white"},
        **placement.as_options(),
    )


def close_last(shapes: Shapes) -> None:
    """Make the last path a polygon, or remove it if it encloses nothing."""
    shapes.selected_data = {shapes.nshapes - 1}
    if len(shapes.data[-1]) < 3:
        shapes.remove_selected()
    else:
        shapes.selected_data = set()
        shapes.shape_type = [*shapes.shape_type[:-1], "polygon"]


def drawn_corrections(
    shapes: Shapes, target: Placement, frame_shape: tuple[int, ...], viewport: Viewport
) -> list[Stroke | Shape]:
    """Each shape in turn, in the pixels and the frames of a flow that lies at `target`."""
    closed, found = {one.index: one for one in outlines(shapes)}, list[Stroke | Shape]()
    sizes = (*(1,) * (target.ndim - 2 - len(frame_shape)), *frame_shape)
    for index, corners in enumerate(shapes.data):
        line = Outline(index, tuple(np.rint(corners[0, :-2]).astype(int)), corners[:, -2:])
        one = closed.get(index, line).moved(Placement.of(shapes), target, viewport)
        if not all(0 <= at < size for at, size in zip(one.frame, sizes, strict=True)):
            raise ValueError("The flow has no frame here. Move the slider onto it.")
        frame = one.frame[len(sizes) - len(frame_shape) :]
        found.append(
            Shape(one.vertices, frame=frame) if index in closed else Stroke(one.vertices, frame)
        )
    return found


def key_of(correction: Stroke | Shape) -> Hashable:
    """A value that changes whenever a correction does."""
    places = correction.path if isinstance(correction, Stroke) else correction.outline
    return isinstance(correction, Stroke), correction.frame, np.asarray(places).tobytes()
