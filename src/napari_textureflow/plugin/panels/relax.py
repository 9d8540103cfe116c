"""The Relax flow panel."""

import math
from collections.abc import Callable
from pathlib import Path

from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Layer, Vectors

from ...analysis.resolution import middle
from ...compute.graph import as_dask
from ...core.angles import AXIAL
from ...core.flow import Flow
from ...core.progress import Progress, part
from ...core.settings import RELAXATION, Settings
from ...io.flows import TABLE_SUFFIXES
from ...measure.relax import relax_flow
from ..files import layer_name, on_its_image
from ..layer_flow import LayerFlow
from ..layers.outputs import flow_layers, hand_over_labels, relaxed_name
from ..layers.placement import Viewport
from ..layers.record import FlowRecord
from ..qt.charts import Chart, ConvergencePlot
from ..qt.widgets import Fold, Form, Message, row
from .base import Panel
from .corrections import CorrectionBox
from .layer_boxes import FlowBox
from .result import Result, ResultBox, disk_button, finish, pointing_to_disk
from .settings_form import SettingsForm

_TO_DISK = "Relax to disk…"
# A lazy flow cannot report its consistency, so that of this many points a side is plotted.
_PLOTTED_SIDE = 256


class RelaxFlow(Panel):
    """Relaxes our flows and any Vectors layer in the image plane, and corrects flows by hand."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._consistency: list[float] = []
        self.settings = SettingsForm(RELAXATION)
        self.vectors = FlowBox(
            self.viewer,
            "The flow to relax: ours, or any other vectors in the image plane.",
            label="Vectors",
            preferred=_is_unrelaxed,
        )
        self.note = Message()
        self.directed = CheckBox(
            text="Vectors have a head and a tail",
            tooltip="Tick this for velocities. Leave it for fibres, which point both ways.",
        )
        self.run_button = self.button(
            "Relax", self.run, "Remove noise, fill small holes, and reject what is no flow."
        )
        self.open_button = self.button(
            "Open table…", self.open_table, "Open OrientationJ's Vector Field table, or a flow."
        )
        self.reset_button = self.button("Reset", self.settings.reset, "Use the defaults.")
        self.disk_button = disk_button(
            self, _TO_DISK, lambda: relaxed_name(self._layer().name), self.run
        )
        self.chart = Chart(130, "How well neighbours agree. Relaxation stops when it levels off.")
        self.result = ResultBox(self)
        self.corrections = CorrectionBox(self, self.result)
        self.fold = Fold("Settings", self.settings, row(self.reset_button, self.disk_button))

        inputs = Form(self.vectors), self.note, self.directed
        actions = row(self.run_button, self.open_button)
        self.lay_out(
            *inputs, actions, self.runner, self.chart, self.corrections, self.result, self.fold
        )
        self.chart.hide()
        self.runner.bar.changed.connect(self._plot)
        self.vectors.changed.connect(self._on_choice)
        self.vectors.watch(lambda _: self._describe(), "data", "scale", "metadata")
        self._on_choice()

    def run(self, path: Path | None = None) -> None:
        """Relax the chosen layer, into memory or into the ``*.tflow.zarr`` at `path`."""
        self._describe()
        layer, viewport, settings = self._layer(), Viewport.of(self.viewer), self.settings.settings
        source, period = LayerFlow.of(layer), 360.0 if self.directed.value else AXIAL
        patches = source.record.patches if source.record else ()
        consistency = self._consistency = list[float]()

        def work(progress: Progress) -> Result:
            with pointing_to_disk(_TO_DISK):
                flow = _relax(source.flow(period), settings, path, progress, consistency.append)
            return Result.of(flow, relaxed_name(source.name), viewport, patches)

        def done(result: Result) -> None:
            hand_over_labels(self.viewer, layer, relaxed_name(source.name))
            self.viewer.layers.selection.active = self.result.present(result)
            layer.visible = False
            self._plot()
            if result.is_empty:
                self.runner.message.say(
                    "No coherent flow is left. Check that the vectors follow the image.",
                    warning=True,
                )

        self.chart.present(None)
        self.chart.setVisible(not (source.record and source.record.flow.is_volume))
        self.runner.start("Relaxing…", work, done, needs=[layer])

    def stop(self) -> None:
        self.corrections.finish()
        super().stop()

    def open_table(self) -> None:
        """Ask for a table of vectors or a saved flow, and show it on its image."""
        patterns = " ".join(f"*{suffix}" for suffix in (*TABLE_SUFFIXES, ".tflow"))
        if not (path := self.ask_open_path("Open vectors", f"Tables and flows ({patterns})")):
            return

        def add(flow: Flow) -> None:
            for layer in flow_layers(on_its_image(flow, self.viewer), layer_name(path)):
                self.viewer.add_layer(Layer.create(*layer))
            self.vectors.value = self.viewer.layers[-1]

        self.runner.start(f"Opening {path.name}…", lambda _: Flow.load(path), add)

    def _layer(self) -> Vectors:
        if self.vectors.layer is None:
            raise ValueError("There is no Vectors layer. Estimate a flow first, or open a table.")
        return self.vectors.layer

    def _plot(self) -> None:
        self.chart.present(ConvergencePlot(tuple(self._consistency)))

    def _on_choice(self) -> None:
        record = None if self.vectors.layer is None else FlowRecord.of(self.vectors.layer)
        if record is not None and (used := _relaxation(record.flow.parameters)) != Settings():
            self.settings.settings = used
        is_volume = record is not None and record.flow.is_volume
        self.settings.hide_rows({*RELAXATION} - {"rho_min"} if is_volume else ())
        self._describe()

    def _describe(self) -> None:
        """Say what would be relaxed."""
        source = None if self.vectors.layer is None else LayerFlow.of(self.vectors.layer)
        self.directed.visible = source is not None and source.origin == "foreign"
        if source is None:
            self.note.say("Estimate a flow first, or open a table of vectors.")
        elif source.record is not None and source.origin != "foreign":
            points = math.prod(source.record.flow.signal.shape)
            edited = " Edited vectors change their own points." * (source.origin == "edited")
            self.note.say(f"All {points:,} points are relaxed, however few are shown.{edited}")
        else:
            self.note.say(f"Its {len(source.vectors):,} vectors are put on a lattice, and relaxed.")


def _is_unrelaxed(layer: Layer) -> bool:
    record = FlowRecord.of(layer)
    return record is None or not record.flow.relaxed


def _relaxation(settings: Settings) -> Settings:
    return Settings(**settings.model_dump(include=set(RELAXATION)))


def _relax(
    flow: Flow,
    settings: Settings,
    path: Path | None,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Flow:
    if path is not None:
        flow = flow.replace(fields={name: as_dask(array) for name, array in flow.fields.items()})
    relaxed = relax_flow(flow, settings=settings, progress=progress, on_iteration=on_iteration)
    if flow.is_lazy and not flow.is_volume:
        waiting = part(progress, 0.0, 0.0)
        frame = flow.frame(*(size // 2 for size in flow.frame_shape))
        sample = middle(frame, _PLOTTED_SIDE).compute(progress=waiting)
        relax_flow(sample, settings=settings, progress=waiting, on_iteration=on_iteration)
    return finish(relaxed, path, progress)
