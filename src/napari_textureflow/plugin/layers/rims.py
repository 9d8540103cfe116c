"""A black rim around each of our vectors, so that it can be read on any image.

napari has no such style, so the rims are a layer of wider, black vectors just under their own.
"""

import weakref
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Vectors

from ..qt.widgets import debounced
from .labels import role_name
from .outputs import OUTPUT_KEY, is_derived, keeping_selection
from .placement import Placement
from .record import FlowRecord

#: In the metadata of a layer of rims: whether it was last meant to be visible.
RIMS_KEY = "textureflow rims"
#: The thickness of a rim, in widths of its vector.
_THICKNESS = 0.42


class Rims:
    """Keeps a layer of rims under each of our vectors in view, unless the user deletes it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._rims: dict[Vectors, Vectors] = {}
        self._update_soon = debounced(self._update, 0)  # the list must not change in its events
        layers = viewer.layers.events
        for event in (layers.inserted, layers.removed, layers.reordered):
            event.connect(self._update_soon)
        for event in (viewer.dims.events.ndisplay, viewer.canvas.grid.events.enabled):
            event.connect(self._update_soon)
        self._update_soon()

    def _on_units(self, event: Any) -> None:
        """At once, or napari would warn that the two layers' units conflict."""
        if (rims := self._rims.get(event.source)) is not None:
            Placement.of(event.source).apply_to(rims)

    def _update(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        layers = viewer.layers
        # Rims go with their layer, or when it is hidden. Another layer takes them if it can, since
        # napari is slow to add and to remove one.
        spare = [
            self._rims.pop(layer)
            for layer, rims in list(self._rims.items())
            if layer not in layers or (rims in layers and rims.visible and not layer.visible)
        ]
        spare = [rims for rims in spare if rims in layers]
        with keeping_selection(viewer):
            for layer in [one for one in layers if isinstance(one, Vectors)]:
                if RIMS_KEY in layer.metadata or not (FlowRecord.of(layer) or is_derived(layer)):
                    continue
                layer.events.connect(self._update_soon)
                layer.events.units.connect(self._on_units)
                if layer not in self._rims and layer.visible and len(layer.data):
                    fits = spare and spare[-1].ndim == layer.ndim and spare[-1].visible
                    self._rims[layer] = (
                        spare.pop() if fits else viewer.add_layer(_empty_rims(layer))
                    )
            for rims in spare:
                layers.remove(rims)
        can_overlay = viewer.dims.ndisplay == 2 and not viewer.canvas.grid.enabled
        for layer, rims in self._rims.items():
            if rims in layers:
                if layers.index(rims) != layers.index(layer) - 1:
                    layers.move(layers.index(rims), layers.index(layer))
                _match(rims, layer, layer.visible and can_overlay)


def _empty_rims(layer: Vectors) -> Vectors:
    metadata = {OUTPUT_KEY: None, RIMS_KEY: False}
    placement = Placement.of(layer).as_options()  # at once, or napari would warn of its units
    return Vectors(
        ndim=layer.ndim, edge_color="black", visible=False, metadata=metadata, **placement
    )


def _match(rims: Vectors, layer: Vectors, visible: bool) -> None:
    """Make `rims` surround the vectors of `layer`. Rims that the user has hidden stay hidden."""
    was_visible, rims.metadata[RIMS_KEY] = rims.metadata[RIMS_KEY], visible
    visible = rims.visible if visible == was_visible else visible
    start, displacement = layer.data[:, 0], layer.data[:, 1] * layer.length
    lengths = np.linalg.norm(displacement, axis=1, keepdims=True)
    margin = displacement * (_THICKNESS * layer.edge_width / np.where(lengths, lengths, 1))
    wanted = {
        "name": role_name("rims", layer.name),
        "opacity": layer.opacity,
        "vector_style": layer.vector_style,
        "edge_width": layer.edge_width * (1 + 2 * _THICKNESS),
        "data": np.stack([start - margin, displacement + 2 * margin], axis=1),
    }
    Placement.of(layer).apply_to(rims)
    with rims.events.visible.blocker():
        for name, value in wanted.items():
            if not np.array_equal(getattr(rims, name), value):
                rims.visible = False  # so that it is refreshed once, and not at each change
                setattr(rims, name, value)
    if rims.visible != visible or not visible:
        rims.visible = visible
