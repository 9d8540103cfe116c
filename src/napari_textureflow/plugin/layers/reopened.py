"""Bringing a flow into sight when it is opened."""

import weakref
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Vectors

from .derived import image_of
from .outputs import OUTPUT_KEY, hide_flows, is_derived, keeping_selection, labels_of
from .placement import Placement, Viewport
from .record import FlowRecord


class ReopenedFlows:
    """Moves the view to each flow that is opened, and keeps its image from covering it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")

    def _on_inserted(self, event: Any) -> None:
        viewer, layer = self._viewer(), event.value
        if viewer is None or OUTPUT_KEY in layer.metadata:
            return
        if isinstance(layer, Image):
            _put_under_its_flow(viewer, layer)
        elif isinstance(layer, Vectors) and (record := FlowRecord.of(layer)):
            hide_flows(viewer, Placement.of(layer), but=layer)
            _look_at(viewer, Placement.of(layer), record)


def _look_at(viewer: ViewerModel, placement: Placement, record: FlowRecord) -> None:
    flow, viewport = record.flow, Viewport.of(viewer)
    planes = (*flow.frame_shape, *flow.image_shape[:-2])
    frame = (*(0,) * placement.ndim, *placement.nearest_frame(planes, viewport))
    frame = frame[len(frame) - placement.ndim + 2 :]
    if frame != placement.frame_in(viewport):
        viewer.dims.point = (
            *placement.viewport_at(frame, viewport).point[:-2],
            *viewport.point[-2:],
        )
    if (view := placement.view_in(viewport)) is not None:
        first, last = np.reshape(view, (2, 2))
        if (last < 0).any() or (first > flow.image_shape[-2:]).any():
            viewer.reset_view()


def _put_under_its_flow(viewer: ViewerModel, image: Image) -> None:
    """If a flow was opened before any image, this one is its image if it fits."""
    layers = viewer.layers
    if any(isinstance(one, Image) and one is not image and not is_derived(one) for one in layers):
        return
    for layer in layers:
        record = FlowRecord.of(layer)
        if not (isinstance(layer, Vectors) and record):
            continue
        # A command's flow has no placement, and napari spells its unit in another way.
        if image_of(viewer, Placement.of(layer).place(record.flow)) is image:
            lowest = min(map(layers.index, [layer, *labels_of(viewer, layer).values()]))
            with keeping_selection(viewer):
                layers.move(layers.index(image), lowest)
            _look_at(viewer, Placement.of(layer), record)
            return
