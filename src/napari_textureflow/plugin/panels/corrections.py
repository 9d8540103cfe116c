"""The part of Relax flow in which a flow is corrected by hand."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer, Shapes, Vectors

from ...core.flow import Flow
from ...core.progress import Progress
from ...measure.correct import correct_flow
from ..layer_flow import LayerFlow
from ..layers.drawing import close_last, drawing_layer, drawn_corrections, key_of
from ..layers.placement import Viewport
from ..layers.record import FlowRecord
from ..qt.jobs import Runner
from ..qt.widgets import Box, Form, debounced, row
from .base import Panel
from .layer_boxes import FlowBox
from .result import Result, ResultBox


@dataclass
class _Drawing:
    """A flow's layer, and the shapes that are being drawn over it."""

    vectors: Vectors
    shapes: Shapes
    #: The layer as it was before any of the shapes.
    start: LayerFlow
    #: The flow that the layer holds now, and the keys of the corrections that made it.
    flow: Flow
    applied: tuple[Hashable, ...] = ()
    #: How many shapes there were when they last changed.
    count: int = 0


class CorrectionBox(Box):
    """Applies each stroke and erased region to a flow's own layers, as soon as it is drawn."""

    def __init__(self, panel: Panel, result: ResultBox) -> None:
        self._panel, self._result, self._viewer = panel, result, panel.viewer
        self._drawing: _Drawing | None = None
        self._erases = self._must_close = False
        self.runner = Runner(panel.viewer)
        self.flow = FlowBox(
            panel.viewer, "The flow to correct by hand.", label="Correct", accepts=_is_ours
        )
        self.stroke_button = panel.button(
            "Draw stroke",
            self.draw,
            "Drag along the true direction, inside a region that is wrong.\n"
            "The whole region turns. Where families cross, the one along the stroke is kept.",
        )
        self.erase_button = panel.button(
            "Erase",
            partial(self.draw, erase=True),
            "Drag around a region. It becomes background, and leaves every table.\n"
            "A stroke that is then drawn in it fills it again.",
        )
        self.undo_button = panel.button("Undo", self.undo, "Take back the last stroke or erasure.")
        self.undo_button.enabled = False
        buttons = row(self.stroke_button, self.erase_button, self.undo_button)
        super().__init__(Form(self.flow), buttons, self.runner)
        self._apply_soon = debounced(self._apply, 0, self.native)  # napari is still drawing
        self._check_soon = debounced(self._check, 0, self.native)
        panel.viewer.layers.events.removed.connect(self._check_soon)
        self.flow.changed.connect(self._check_soon)
        self.flow.watch(lambda _: self._check_soon(), "metadata")

    def draw(self, *, erase: bool = False) -> None:
        """Get a layer ready over the chosen flow, for strokes or for regions to `erase`."""
        if (vectors := self.flow.layer) is None:
            raise ValueError("There is no flow to correct. Estimate, open or relax one first.")
        if record := FlowRecord.of(vectors):
            record.flow.geometry.require_plane("Correcting by hand")
        self._check()
        if self._drawing is None:
            if not self._panel.can_add_shapes(partial(self.draw, erase=erase)):
                return
            shapes, start = drawing_layer(vectors, Viewport.of(self._viewer)), LayerFlow.of(vectors)
            assert start.record is not None
            self._drawing = _Drawing(vectors, shapes, start, start.record.flow)
            self._viewer.add_layer(shapes)
            shapes.events.data.connect(self._on_shapes)
        shapes = self._drawing.shapes
        vectors.visible = shapes.visible = True
        self._viewer.layers.selection.active = shapes
        # A region is drawn as a path and then closed, since napari's lasso drops its last corner.
        shapes.mode, self._erases = "add_path", erase
        where = "around the region" if erase else "along the true direction"
        self.runner.message.say(f"Drag {where}.")

    def undo(self) -> None:
        """Remove the last shape, and with it its correction."""
        if self._drawing is not None and (count := self._drawing.shapes.nshapes):
            self._drawing.shapes.selected_data = {count - 1}
            self._drawing.shapes.remove_selected()

    def finish(self) -> None:
        """Remove the drawing. The flow keeps its corrections, which can no longer be undone."""
        drawing, self._drawing = self._drawing, None
        self.runner.cancel()
        self.runner.message.say("")
        self.undo_button.enabled = False
        if drawing is not None and drawing.shapes in self._viewer.layers:
            self._viewer.layers.remove(drawing.shapes)

    def _check(self) -> None:
        """Finish if the drawing is gone, or the flow under it is no longer the one chosen."""
        if (drawing := self._drawing) is not None:
            record = FlowRecord.of(drawing.vectors)
            is_same = self.flow.layer is drawing.vectors and record and record.flow is drawing.flow
            if not (is_same and drawing.shapes in self._viewer.layers):
                self.finish()

    def _on_shapes(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._must_close = event.action == "added" and self._erases
            self._apply_soon()

    def _apply(self) -> None:
        if (drawing := self._drawing) is None:
            return
        kinds, must_close, self._must_close = drawing.shapes.shape_type, self._must_close, False
        if must_close and len(kinds) > drawing.count and kinds[-1] == "path":
            close_last(drawing.shapes)
        drawing.count = drawing.shapes.nshapes
        self.undo_button.enabled = drawing.count > 0
        now, viewport = LayerFlow.of(drawing.vectors), Viewport.of(self._viewer)
        frames = drawing.flow.frame_shape
        try:
            wanted = drawn_corrections(drawing.shapes, now.placement, frames, viewport)
        except ValueError as error:
            self._refuse(error)
            return
        keys, done = tuple(map(key_of, wanted)), len(drawing.applied)
        if keys == drawing.applied:
            self.runner.cancel()
            return
        source, rest = now, wanted[done:]
        if keys[:done] != drawing.applied:
            source, rest = replace(drawing.start, placement=now.placement), wanted

        def work(progress: Progress) -> Result | ValueError:
            try:
                flow = correct_flow(source.flow(), *rest, progress=progress)
            except ValueError as error:
                return error
            return Result.of(flow, now.name, viewport, now.record.patches if now.record else ())

        def show(result: Result | ValueError) -> None:
            if isinstance(result, ValueError):
                self._refuse(result)
                return
            before, drawing.flow, drawing.applied = drawing.flow, result.flow, keys
            self._result.present(result, into=drawing.vectors)
            if source is now and _is_unchanged(before, result.flow):
                self.runner.message.say(
                    "Nothing changed: the flow already runs that way, or there is none there."
                )

        self.runner.start("Correcting…", work, show, needs=[drawing.vectors])

    def _refuse(self, error: ValueError) -> None:
        """Say why, and remove a new shape that failed, since it would hold up all that follow."""
        if self._drawing is not None and self._drawing.count > len(self._drawing.applied):
            self.undo()
        self.runner.message.say(str(error), warning=True)


def _is_ours(layer: Layer) -> bool:
    return FlowRecord.of(layer) is not None


def _is_unchanged(before: Flow, after: Flow) -> bool:
    return not after.is_lazy and np.array_equal(
        before.fields["angle"], after.fields["angle"], equal_nan=True
    )
