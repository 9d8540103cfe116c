"""Noticing what calls for a new preview."""

from collections.abc import Callable, Sequence
from typing import Any

from napari.layers import Layer, Shapes
from qtpy.QtCore import QObject, QTimer

from .panel import Panel

#: How long the mouse must rest before a preview starts.
_REST_MS = 50


class Live(QObject):
    """While it is on, calls ``update(edited)`` soon after the view or a watched layer changes.

    `edited` says that pixels or a mask changed, which cannot be seen by comparing the inputs.
    """

    def __init__(self, panel: Panel, update: Callable[[bool], None]) -> None:
        super().__init__(panel)
        self._update, self._is_on, self._edited = update, False, False
        self._connections: list[tuple[Any, Callable[[], None]]] = []
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._fire)
        camera = panel.viewer.scene.camera.events
        for event in (camera.zoom, camera.center, panel.viewer.dims.events.point):
            event.connect(self._on_change)

    def switch(self, on: bool) -> None:
        """Start, with an update, or stop."""
        self._is_on = on
        self._on_change()

    def watch(self, inputs: Sequence[object]) -> None:
        """Watch the layers among `inputs` in place of the last, and update."""
        for event, slot in self._connections:
            event.disconnect(slot)
        self._connections = []
        for layer in (one for one in inputs if isinstance(one, Layer)):
            self._connections += [
                (layer.events[name], self._on_edit)
                for name in ("data", "paint", "scale", "translate", "rotate", "affine", "units")
                if name in layer.events
            ]
            if isinstance(layer, Shapes):  # set_data comes with every move of a drag
                names = "set_data", "edge_color", "metadata"
                self._connections += [(layer.events[name], self._on_change) for name in names]
        for event, slot in self._connections:
            event.connect(slot)
        self._on_change()

    def _on_edit(self) -> None:
        self._edited = True
        self._on_change()

    def _on_change(self) -> None:
        if self._is_on:
            self._timer.start(_REST_MS)

    def _fire(self) -> None:
        edited, self._edited = self._edited, False
        if self._is_on:
            self._update(edited)
