"""What Estimate and Relax do with a flow: finish it, show it, describe it and save it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from magicgui.widgets import PushButton
from napari.layers import Vectors

from ...compute.graph import TooLargeError
from ...core.flow import Flow
from ...core.geometry import PIXEL
from ...core.progress import Progress
from ...io.flows import VTK_SUFFIX
from ...measure.patch import Patch
from ...recipe import Recipe
from ..layer_flow import LayerFlow
from ..layers.labels import label_layers
from ..layers.outputs import replace_flow, show_flow
from ..layers.placement import LayerData, Viewport
from ..layers.record import FlowRecord
from ..layers.vectors import vector_layer
from ..qt.charts import Chart, WheelPlot
from ..qt.widgets import Box, Message, row
from .base import Panel
from .settings_form import title

_ON_DISK = {".tflow.zarr": "Flow in a folder"}
_FLOW_FILES = {".tflow": "Flow", ".tflow.csv": "Table of vectors", **_ON_DISK}
_VOLUME_FILES = {**_FLOW_FILES, VTK_SUFFIX: "Export for ParaView"}
_COLOURS = "A vector's colour is its angle, counter-clockwise from the x axis."
_COLOURS_IN_SPACE = "A vector's colour is its azimuth, and fades to white as it turns along z."


def finish(flow: Flow, path: Path | None, progress: Progress) -> Flow:
    """Compute a flow into memory or, tile by tile, into the folder at `path`."""
    if path is not None:
        flow.save(path, progress=progress)
        return Flow.load(path)
    return flow.compute(progress=progress) if flow.is_lazy else flow


def disk_button(
    panel: Panel, text: str, name: Callable[[], str], run: Callable[[Path], None]
) -> PushButton:
    """A button that asks for a folder, suggesting ``name()``, and calls `run` with it."""

    def ask() -> None:
        if path := panel.ask_save_path("Write the flow to", name(), _ON_DISK):
            run(path)

    tooltip = "Write the flow to a folder tile by tile, if it is too large for memory."
    return panel.button(text, ask, tooltip)


@contextmanager
def pointing_to_disk(button: str) -> Iterator[None]:
    """If a result does not fit in memory, raise an error that names the `button` to use."""
    try:
        yield
    except TooLargeError as error:
        need = str(error).partition(". ")[0]
        raise ValueError(
            f"{need}. Use “{button}” under Settings, which writes a *.tflow.zarr tile by tile."
        ) from error


@dataclass(frozen=True)
class Result:
    """A flow that is ready to be shown, so that the main thread has little left to do."""

    flow: Flow
    layers: list[LayerData]
    description: str
    #: Whether no point has a flow.
    is_empty: bool

    @classmethod
    def of(
        cls,
        flow: Flow,
        name: str,
        viewport: Viewport,
        patches: Sequence[Patch],
        *,
        with_labels: bool = True,
    ) -> Self:
        """Prepare the layers and the description."""
        share = None if flow.is_lazy else float(np.isfinite(flow.angle).mean())
        layers = [
            *(label_layers(flow, name) if with_labels else ()),
            vector_layer(flow, name, viewport, patches),
        ]
        return cls(flow, layers, _describe(flow, share), share == 0)


class ResultBox(Box):
    """The legend and the figures of a panel's last result, and the buttons that save it."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.layer: Vectors | None = None
        self.wheel = Chart(92, _COLOURS)
        self.wheel.setFixedWidth(116)
        self.text = Message()
        self.save_button = panel.button(
            "Save flow…", self.save_flow, "Save every point, however few vectors are shown."
        )
        self.recipe_button = panel.button(
            "Save settings…",
            self.save_settings,
            "Save the settings and patches that gave this result,\n"
            "to load here or to pass to textureflow estimate --settings.",
        )
        self._panel = panel
        self.add(row(self.wheel, self.text), row(self.save_button, self.recipe_button))
        self.hide()
        panel.viewer.layers.events.removed.connect(self._on_layer_removed)

    def present(self, result: Result, into: Vectors | None = None) -> Vectors:
        """Put a result in the viewer, or `into` the layers of a flow, and describe it here."""
        viewer, layers = self._panel.viewer, result.layers
        layer = show_flow(viewer, layers) if into is None else replace_flow(viewer, into, layers)
        self.layer = layer
        flow = result.flow
        self.wheel.present(WheelPlot(max(one.period for one in flow.textures), flow.is_volume))
        self.wheel.setToolTip(_COLOURS_IN_SPACE if flow.is_volume else _COLOURS)
        self.text.say(result.description)
        self._panel.forget_save()
        self.recipe_button.enabled = result.flow.parameters.step is not None
        self.show()
        return layer

    def save_flow(self) -> None:
        """Ask for a file, and save the flow there."""
        source = LayerFlow.of(self.layer)
        kinds = _VOLUME_FILES if source.record and source.record.flow.is_volume else _FLOW_FILES
        if path := self._panel.ask_save_path("Save the flow", source.name, kinds):
            self._panel.save(path, lambda progress: source.flow().save(path, progress=progress))

    def save_settings(self) -> None:
        """Ask for a file, and save what it takes to repeat the result there."""
        record = FlowRecord.of(self.layer)
        assert self.layer is not None
        assert record is not None
        name = f"{self.layer.name} settings"
        if path := self._panel.ask_save_path("Save the settings", name, {".json": "Settings"}):
            self._panel.save(path, lambda _: _recipe(record).save(path))

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.hide()


def _recipe(record: FlowRecord) -> Recipe:
    flow = record.flow
    if "texture" in flow.fields and not record.patches:
        raise ValueError("A saved flow does not hold its patches. Estimate it again, then save.")
    if flow.unit == PIXEL:
        return Recipe(flow.settings, record.patches, flow.relaxed, volume=flow.is_volume)
    # In physical units, so that images of another magnification are measured at the same scale.
    settings = flow.parameters.as_settings("physical", flow.pixel_length)
    size = flow.pixel_size, flow.unit
    return Recipe(settings, record.patches, flow.relaxed, *size, volume=flow.is_volume)


def _describe(flow: Flow, share: float | None) -> str:
    lines = [" × ".join(map(str, flow.signal.shape)) + " points"]  # noqa: RUF001
    if share is not None:
        lines.append(f"{share:.0%} with flow")
    if share is not None and "corrected" in flow.fields:
        lines += [f"{flow.corrected.sum():,} corrected", f"{flow.erased.sum():,} erased"]
    if flow.is_volume and flow.parameters.structure == "sheets":
        lines.append("Normals of sheets")
    if flow.is_volume and (blur := flow.parameters.axial_blur):
        lines.append("No axial blur undone" if blur == 1 else f"Axial blur {blur:.3g}, undone")
    if flow.relaxed:
        if share is not None:
            lines.append(f"{flow.inferred.mean():.0%} filled in")
        return "\n".join(lines)
    factor, unit = (1.0, "px") if flow.unit == PIXEL else (flow.pixel_length, flow.unit)
    for name, length in flow.parameters.lengths.items():
        if name != "narrowest_window":
            rounded = float(f"{length * factor:.3g}")
            lines.append(f"{title(name)} {rounded:g} {unit}")
    return "\n".join(lines)
