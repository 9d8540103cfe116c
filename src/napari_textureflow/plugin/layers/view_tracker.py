"""Vectors that follow the zoom and the sliders, and what else is kept up in a viewer."""

import weakref
from collections.abc import Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from napari import Viewer
from napari.components import ViewerModel
from napari.layers import Points, Vectors
from napari.utils.notifications import show_warning

from ...core.errors import BAD_INPUT
from ...core.progress import Progress
from ..qt.jobs import Worker
from ..qt.widgets import debounced
from .calibrating import Calibrator
from .glyphs import Glyphs, PointSubset
from .outputs import is_derived
from .placement import Placement, Viewport
from .record import FlowRecord
from .reopened import ReopenedFlows
from .rims import Rims
from .selected_labels import SelectedLabels
from .vectors import redraw

#: How long the camera must rest before the vectors are drawn again.
_REST_MS = 80

_trackers: dict[int, "_ViewTracker"] = {}


def track_view(viewer: ViewerModel) -> None:
    """From now on, keep every flow in `viewer` drawn for the view. Calling again does nothing."""
    if id(viewer) not in _trackers:
        _trackers[id(viewer)] = _ViewTracker(viewer)
        weakref.finalize(viewer, _trackers.pop, id(viewer)).atexit = False


def _forbid_edits(event: Any) -> None:
    event.source.editable = False


class _ViewTracker:
    """Draws a viewer's flows again when the view changes. Lazy ones are read in another thread."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._worker, self._selected_labels = Worker(), SelectedLabels(viewer)
        self._calibrator, self._reopened = Calibrator(viewer), ReopenedFlows(viewer)
        self._reading: list[tuple[int, Hashable]] = []
        self._rims = Rims(viewer) if isinstance(viewer, Viewer) else None  # only with a window
        self._update_soon = debounced(self._update, _REST_MS)
        # Before the next paint, or a playing film would flicker; but not from within `redraw`.
        self._on_slider = debounced(self._update, 0)

        camera, dims = viewer.scene.camera.events, viewer.dims.events
        for event in (camera.zoom, camera.center, viewer.canvas.events.size, dims.ndisplay):
            event.connect(self._update_soon)
        for event in (dims.point, dims.order):
            event.connect(self._on_slider)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._select_canvas)
        for layer in viewer.layers:
            self._watch(layer)

    def _select_canvas(self) -> None:
        """Avert a crash in napari 0.10, which frees a layer's shaders in any OpenGL context.

        After a panel has been repainted that context is Qt's, and Mesa crashes at a later draw.
        """
        with suppress(AttributeError):  # there is no window, or napari has changed
            self._viewer().window._qt_viewer.canvas.native.makeCurrent()  # type: ignore[union-attr]

    def _on_inserted(self, event: Any) -> None:
        self._watch(event.value)

    def _watch(self, layer: Any) -> None:
        if isinstance(layer, Vectors):
            for event in (layer.events.visible, layer.events.length, layer.events.metadata):
                event.connect(self._update_soon)
            self._update_soon()
        elif FlowRecord.of(layer) or (isinstance(layer, Points) and is_derived(layer)):
            # Edits of these would reach no table. napari allows them again with each new array.
            layer.editable = False
            layer.events.editable.connect(_forbid_edits, position="last")

    def _update(self) -> None:
        to_read = []
        for layer, record, subset in self._outdated():
            if record.flow.is_lazy:
                to_read.append((layer, record, subset))
            else:
                redraw(layer, record.replace(glyphs=subset.glyphs()))
        reading = [(id(record), subset.key) for _, record, subset in to_read]
        if not to_read:
            self._worker.cancel()
        elif reading != self._reading or not self._worker.busy:
            self._reading = reading
            self._read(to_read)

    def _outdated(self) -> list[tuple[Vectors, FlowRecord, PointSubset]]:
        viewer = self._viewer()
        if viewer is None:
            return []
        viewport, outdated = Viewport.of(viewer), []
        for layer in viewer.layers:
            record = FlowRecord.of(layer)
            if layer.visible and record is not None and record.glyphs is not None:
                subset = PointSubset.in_viewport(
                    record.flow, Placement.of(layer), viewport, layer.length
                )
                if subset.key != record.glyphs.subset.key and record.is_intact(layer):
                    outdated.append((layer, record, subset))
        return outdated

    def _read(self, wanted: list[tuple[Vectors, FlowRecord, PointSubset]]) -> None:
        def read(progress: Progress) -> list[Glyphs]:
            return [subset.glyphs(progress) for *_, subset in wanted]

        def draw(outcome: Future[list[Glyphs]]) -> None:
            try:
                results = outcome.result()
            except BAD_INPUT as error:
                show_warning(f"The flow could not be read: {error}")
                return
            for (layer, record, _), glyphs in zip(wanted, results, strict=True):
                if FlowRecord.of(layer) is record and record.is_intact(layer):
                    redraw(layer, record.replace(glyphs=glyphs))

        self._worker.start(read, draw)
