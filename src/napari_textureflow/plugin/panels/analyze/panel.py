"""The Analyze panel."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes, Vectors
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication, QMenu

from ....analysis.columns import measurements
from ....analysis.labels import WHOLE_IMAGE
from ....analysis.timeline import main_axis
from ....core.flow import Flow
from ....core.progress import Progress
from ....io.tables import save_table, table_text
from ....pictures.figures import FORMATS
from ....pictures.pages import Page
from ...layers.derived import image_of
from ...layers.outputs import show_layers
from ...layers.patches import is_patch_layer
from ...layers.placement import TRANSFORM_EVENTS, LayerData, Placement, Viewport, go_to_frame
from ...layers.record import FlowRecord
from ...layers.regions import shape_labels
from ...qt.jobs import Runner
from ...qt.table import Table
from ...qt.widgets import Box, Form, NarrowComboBox, OnShow, debounced, row
from ..base import Panel
from ..layer_boxes import FlowBox, LayerBox
from .defects import show_defects, show_faults
from .inputs import (
    AnalysisInput,
    Measured,
    drawn_as,
    fingerprint,
    number_shapes,
    region_layer_options,
)
from .options import OptionBoxes
from .pictures import PICTURES, PictureInput, boundary_layers, painted_layers, region_layers
from .plot import PlotBox, TablePlot
from .tables import BOUNDARY, DEFECTS, SUMMARY, TABLES, TRACKS, TableKind, chosen_options

#: How long the layers must rest before the table is made again.
_REST_MS = 200
_OF_STACKS = ("interval", "search_range")
_CHANGES = ("set_data", "data", "metadata", *TRANSFORM_EVENTS)

_MakeLayers: TypeAlias = Callable[[PictureInput, Progress], list[LayerData]]


class Analyze(Panel):
    """Tables and plots that keep up with a flow and its regions, and pictures on request."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._result: Measured | None = None
        self._region = WHOLE_IMAGE
        self._picked: list[int] = []
        self._measured: object = None
        self._is_pending = self._was_out_of_sight = False
        self._refresh_soon = debounced(self._refresh, _REST_MS, self.native)
        self._make_controls()
        self._exports = row(self.copy_button, self.save_button, self.plot_button)
        self.lay_out(
            Form(self.flow, self.regions, self.measure, *self.boxes.controls.values()),
            row(self.draw_button, self.boundary_button),
            row(self.find_button, self.defects_button),
            self.picture_button,
            self.table,
            self.plots,
            self._exports,
            Box(self.measure_button, self.measuring, self.runner),
        )

        for box in (self.flow, self.regions):
            box.changed.connect(self._on_change)
            box.watch(self._on_change, *_CHANGES)
        self.regions.watch(self._on_paint, "paint")
        self.regions.watch(self._on_pick, "selected_label", "highlight")
        self.regions.watch(self._on_shapes, "data")
        self.measure.changed.connect(self._refresh)
        for control in self.boxes.controls.values():
            control.changed.connect(self._on_change)
        self.measuring.cancel_button.clicked.connect(lambda: self.measure_button.show())
        self.table.row_selected.connect(self._on_row)
        self.table.copy_asked.connect(self.copy_button.native.click)
        self.viewer.dims.events.point.connect(self._show_selected)
        OnShow(self.native, self._on_change)
        OnShow(self.native, self._on_repaint, QEvent.Type.Paint)  # all that a raised tab gets
        self._clear()

    def _make_controls(self) -> None:
        self.flow = FlowBox(self.viewer, "The flow to analyse: estimated, relaxed or reopened.")
        self.regions = LayerBox(
            self.viewer,
            (Labels, Shapes),
            label="Regions",
            none="whole image",
            accepts=lambda layer: FlowRecord.of(layer) is None and not is_patch_layer(layer),
            tooltip="Each label or shape gets its own rows.",
        )
        self.measure = NarrowComboBox(
            choices=[(one.title, one) for one in TABLES], label="Table", tooltip="What to measure."
        )
        self.draw_button = self.button(
            "Draw regions", self.draw_regions, "Drag on the image to outline each region."
        )
        self.boundary_button = self.button(
            "Draw boundary",
            self.draw_boundary,
            "Click along a boundary, and double-click at its end. It need not close.",
        )
        self.find_button = self.button(
            "Find regions", self.find_regions, "Split the flow where its angle or curvature jumps."
        )
        self.defects_button = self.button(
            "Find defects",
            self.find_defects,
            "Mark the points that the flow winds around, and track them in a film.",
        )
        self.measure_button = self.button("Measure", self.run, "Read the flow, and fill the table.")
        self.copy_button = self.button("Copy", self.copy_table, "Copy the table for a spreadsheet.")
        self.save_button = self.button("Save table…", self.save_table, "Save the table as CSV.")
        self.plot_button = self.button(
            "Save plot…", self.save_plot, "Save the plot beside its image, as PNG, SVG or PDF."
        )
        self.picture_button = PushButton(
            text="Add picture", tooltip="Add a colour survey, streamlines or a map as a layer."
        )
        self.picture_menu = QMenu(self.picture_button.native)
        self.picture_menu.aboutToShow.connect(self._list_pictures)
        self.picture_button.native.setMenu(self.picture_menu)
        self.measuring, self.table = Runner(self.viewer), Table()
        self.boxes, self.plots = OptionBoxes(), PlotBox()
        self.chart = self.plots.chart

    @property
    def busy(self) -> bool:
        """Whether the table, the plot or a request is still to come."""
        runners = self.runner, self.saving, self.measuring, self.chart.worker
        return self._is_pending or any(runner.busy for runner in runners)

    def run(self) -> None:
        """Fill the table and the plot."""
        self._clear()
        self._measured = self._inputs()
        with self.measuring.reporting():
            self.flow.read(self.measuring, self._measure, volumes=True)

    def stop(self) -> None:
        self.measuring.cancel()
        super().stop()

    def draw_regions(self) -> None:
        """Get a Shapes layer ready to draw regions on."""
        self._draw("regions", "add_rectangle", self._use_regions)

    def draw_boundary(self) -> None:
        """Get a Shapes layer ready to draw an open boundary on."""
        self._draw("boundary", "add_polyline", lambda: setattr(self.measure, "value", BOUNDARY))

    def find_regions(self) -> None:
        """Add the coherent regions as a Labels layer, and measure them."""

        def choose(layers: list[Layer]) -> None:
            self.regions.value = layers[0]
            self._use_regions()

        self._add_layers("Finding regions…", region_layers, choose)

    def find_defects(self) -> None:
        """Show the defects as a table and as Points, and those of a film as Tracks too."""
        if flow := self._recorded_flow():
            flow.geometry.require_plane("Finding defects")
        is_film = flow and math.prod(flow.frame_shape) > 1 and main_axis(flow).name != "depth"
        with self.measure.changed.blocked():
            self.measure.value = TRACKS if is_film else DEFECTS
        if self.flow.layer is not None:
            self.flow.layer.visible = False  # its colours would drown theirs
        self.run()

    def add_picture(self, title: str) -> None:
        """Add one of `pictures` as a layer, and hide the vectors that would cover it."""
        vectors = self.flow.layer

        def reveal(layers: list[Layer]) -> None:
            vectors.visible = False
            if isinstance(layers[0], Image) and not layers[0].rgb:
                layers[0].colorbar.visible = True
            if len(layers) > 1:  # its legend lies beside it
                self.viewer.reset_view()

        with self.runner.reporting():
            if title not in PICTURES:
                self._current()
            self._add_layers("Drawing…", self.pictures()[title], reveal)

    def pictures(self) -> dict[str, _MakeLayers]:
        """The pictures of any flow, and then those of the table."""
        made, result = dict(PICTURES), self._result
        if result is not None and self.measure.value is BOUNDARY:
            made["Angle to boundary map"] = partial(boundary_layers, measured=result)
        if result is not None and result.can_be_painted:
            for column in measurements(result.table):
                paint = partial(painted_layers, measured=result, column=column)
                made[f"Regions by {column.replace('_', ' ')}"] = paint
        return made

    def copy_table(self) -> None:
        """Put the whole table on the clipboard."""
        table = self._current().for_export()

        def done(text: str) -> None:
            if (clipboard := QApplication.clipboard()) is not None:
                clipboard.setText(text)
            self.runner.message.say("Copied the table.")

        self.runner.start("Copying…", lambda _: table_text(table, "\t"), done)

    def save_table(self) -> None:
        """Ask for a file, and save the table there."""
        result = self._current()
        if path := self.ask_save_path("Save the table", self._file_name(result), {".csv": "Table"}):
            self.save(path, lambda _: save_table(result.for_export(), path))

    def save_plot(self) -> None:
        """Ask for a file, and save the plot there, beside the frame in view."""
        result, plot = self._current(), self.chart.plot
        assert isinstance(plot, TablePlot)
        flow, labels = result.source.flow, result.source.labels
        image = self._picture_input(flow, result.source.name)
        page = Page(flow, image.pixels, labels, plot.frame_number, -1 if image.is_colour else None)
        if path := self.ask_save_path("Save the plot", self._file_name(result), FORMATS):
            self.save(path, lambda progress: plot.save(path, page, progress))

    def _file_name(self, result: Measured) -> str:
        return f"{result.image_name.partition('.')[0]} {self.measure.value.title.lower()}"

    def _current(self) -> Measured:
        if self._result is None or self._inputs() != self._measured:
            self._refresh()
            raise ValueError("The table is not up to date. Try again when it has been measured.")
        return self._result

    def _recorded_flow(self) -> Flow | None:
        record = None if self.flow.layer is None else FlowRecord.of(self.flow.layer)
        return None if record is None else record.flow

    def _draw(self, name: str, mode: str, choose_table: Callable[[], None]) -> None:
        def begin(flow: Flow, layer: Vectors) -> None:
            if drawn_as(self.regions.layer) != name:
                options = region_layer_options(layer, flow.image_shape, name)
                self.regions.value = self.viewer.add_shapes(**options)
            choose_table()
            self.viewer.layers.selection.active = self.regions.layer
            self.regions.layer.visible = True
            self.regions.layer.mode = mode

        if self.can_add_shapes(partial(self._draw, name, mode, choose_table)):
            self.flow.read(self.runner, begin, volumes=name == "regions")

    def _list_pictures(self) -> None:
        self.picture_menu.clear()
        regions = QMenu("Regions by", self.picture_menu)
        for title in self.pictures():
            words = title.removeprefix("Regions by ")
            menu = self.picture_menu if words == title else regions
            menu.addAction(words, partial(self.add_picture, title))
        if not regions.isEmpty():
            self.picture_menu.addMenu(regions)

    def _picture_input(self, flow: Flow, name: str) -> PictureInput:
        return PictureInput.of(flow, name, image_of(self.viewer, flow), Viewport.of(self.viewer))

    def _add_layers(
        self, text: str, make: _MakeLayers, then: Callable[[list[Layer]], None]
    ) -> None:
        def begin(flow: Flow, layer: Vectors) -> None:
            source = self._picture_input(flow, layer.name)
            self.runner.start(
                text,
                lambda progress: make(source, progress),
                lambda layers: then(show_layers(self.viewer, layers)),
                needs=[layer],
            )

        self.flow.read(self.runner, begin)

    def _use_regions(self) -> None:
        if not self.measure.value.uses_regions:
            self.measure.value = SUMMARY

    def _chosen_regions(self) -> Layer | None:
        return self.regions.layer if self.measure.value.uses_regions else None

    def _inputs(self) -> object:
        layers = fingerprint(self.flow.layer), fingerprint(self._chosen_regions())
        return self.measure.value, self.boxes.typed, *layers

    def _on_change(self, *_: object) -> None:
        self._is_pending = True
        self._refresh_soon()

    def _on_repaint(self) -> None:
        if self._was_out_of_sight:
            self._was_out_of_sight = False
            self._on_change()

    def _on_paint(self, event: object) -> None:
        self._measured = None
        self._on_change()

    def _on_shapes(self, event: Any) -> None:
        if drawn_as(event.source) and event.action in ("added", "removed"):
            number_shapes(event.source)

    def _refresh(self) -> None:
        """Measure again if anything has changed, unless that means reading a flow from disk."""
        self._is_pending = False
        self._was_out_of_sight = self.native.visibleRegion().isEmpty()  # as behind another tab
        if self._was_out_of_sight or self._inputs() == self._measured:
            return
        if (flow := self._recorded_flow()) is None or not flow.is_lazy:
            self.run()
            return
        self._clear()
        self._measured = self._inputs()
        self.measure_button.show()

    def _clear(self) -> None:
        self.measuring.cancel()
        for runner in (self.measuring, self.runner):
            if not runner.busy:
                runner.message.say("")
        self.forget_save()
        self._result = None
        self.table.present(None)
        self.plots.present(None)
        flow, names = self._recorded_flow(), self.measure.value.options
        is_stack = flow is not None and math.prod(flow.frame_shape) > 1
        unused = ["reference" if flow and flow.is_volume else "axis", *_OF_STACKS * (not is_stack)]
        self.boxes.use([name for name in names if name not in unused])
        self.measure_button.hide()
        self.regions.enabled = self.measure.value.uses_regions
        self._exports.enabled = False

    def _measure(self, flow: Flow, layer: Vectors) -> None:
        measure: TableKind = self.measure.value
        regions, viewport = self._chosen_regions(), Viewport.of(self.viewer)
        source = AnalysisInput.of(flow, layer.name, regions, self.boxes.read(), viewport)
        self.measuring.start(
            "Measuring…",
            lambda progress: measure.make(source, progress),
            lambda result: self._present(measure, result),
        )

    def _present(self, measure: TableKind, result: Measured) -> None:
        self._result, source, table = result, result.source, result.table
        self.table.present(table, measure.headline)
        self.plots.offer(measure.plots(result), table)
        self.boxes.hint(chosen_options(result))
        labels = table["label"].tolist() if "label" in table and len(table) else [WHOLE_IMAGE]
        self._region = self._region if self._region in labels else labels[0]
        self._show_selected()
        self._exports.enabled = True
        if result.defects is not None:
            show_defects(self.viewer, source.flow, source.name, result.defects)
        if result.faults is not None:
            show_faults(self.viewer, source.flow, source.name, result.faults)
        self.measuring.message.say(measure.if_empty if table.empty else result.note)

    def _on_pick(self, event: Any) -> None:
        layer = self._chosen_regions()
        if layer is None:
            return
        if isinstance(layer, Labels):
            picked = [layer.selected_label] if layer.selected_label else []
        else:
            picked = [shape_labels(layer)[index] for index in layer.selected_data]
        if len(picked) == 1 and picked != self._picked:
            self._region = picked[0]
            self._show_selected()
        self._picked = picked

    def _on_row(self, row: dict[str, Any]) -> None:
        self._region = row.get("label", self._region)
        if self._result and (flow := self._result.source.flow).frame_shape and "frame" in row:
            go_to_frame(self.viewer, flow, row["frame"])
        self._show_selected()

    def _show_selected(self) -> None:
        """Plot the selected region in the frame in view, and select its row."""
        if (result := self._result) is None:
            return
        flow = result.source.flow
        placement, viewport = Placement.of_flow(flow), Viewport.of(self.viewer)
        frame = placement.nearest_frame(flow.frame_shape, viewport, flow.lattice.ndim)
        self.plots.present((result, frame, self._region))
        number = np.ravel_multi_index(frame, flow.frame_shape) if frame else 0
        self.table.select(frame=number, label=self._region)
