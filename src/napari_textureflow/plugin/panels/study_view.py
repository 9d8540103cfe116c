"""Showing the image behind a row of a study, with its flow, in place of the last one."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap

from ...batch.findings import ImageSummary
from ...core.arrays import AnyArray
from ...core.flow import Flow
from ...core.units import unit_symbol
from ...io.images import read_image, read_labels
from ...io.regions import REGION_SUFFIXES
from ...measure.channels import Channels
from ..layers.opened import image_layers, region_layer
from ..layers.origin import FILE_KEY, forget_origin
from ..layers.outputs import flow_layers, hand_over, show_flow, show_layers
from ..layers.patches import patch_layer_of
from ..layers.placement import LayerData, Placement, go_to_frame
from ..qt.jobs import Runner

#: napari cycles through at most this many colours of labels.
_MOST_COLOURS = 2**16 - 1


class _Opened(NamedTuple):
    summary: ImageSummary
    flow: Flow
    channels: list[LayerData]
    labels: list[LayerData]
    vectors: list[LayerData]
    last_label: int


class StudyView:
    """Keeps one of a study's images in the viewer. Layers that the user has edited stay.

    The others are used again if they can be, since napari is slow to add or remove a layer.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer, self.runner = viewer, Runner(viewer)
        self._wanted: ImageSummary | None = None
        self._row: Mapping[str, Any] = {}
        self._shown: _Opened | None = None
        self._channels: list[Image] = []
        #: The outlines, if there are any, and then the vectors; and the names that they were given.
        self._outputs: list[Layer] = []
        self._names: list[str] = []
        self.runner.cancel_button.clicked.connect(self.stop)

    def show(self, summary: ImageSummary, row: Mapping[str, Any]) -> None:
        """Open the image unless it is open, and go to the row's frame and cell."""
        self._wanted, self._row = summary, row
        if not self.runner.busy:
            self._catch_up()

    def stop(self) -> None:
        """Open nothing more."""
        self._wanted = None
        self.runner.cancel()

    def _catch_up(self) -> None:
        if (wanted := self._wanted) is None:
            return
        is_there = all(layer in self.viewer.layers for layer in self._channels)
        if self._shown and self._shown.summary is wanted and is_there:
            self._go_to_row(self._shown)
        else:
            self.runner.start("Opening…", lambda _: _open(wanted), self._begin)

    def _begin(self, opened: _Opened) -> None:
        if opened.summary is self._wanted:
            old = [layer for layer in self._channels if layer in self.viewer.layers]
            can_refill = self._can_refill(old, opened.channels)
            # In a batch napari draws nothing, and so sees no conflict of old units with new ones.
            with self.viewer.layers.batched_update() if old and not can_refill else nullcontext():
                if can_refill:
                    for layer, channel in zip(old, opened.channels, strict=True):
                        _refill(layer, *channel[:2])
                else:
                    self._replace(old, opened.channels)
                self._show_outputs(opened)
            self._shown = opened
            self.viewer.reset_view()
        self._catch_up()

    def _can_refill(self, layers: Sequence[Image], channels: Sequence[LayerData]) -> bool:
        """Whether the new channels are of the same kind, and no patch was drawn on the old ones."""
        wanted = [(options["rgb"], [*options["units"]]) for _, options, _ in channels]
        present = [(one.rgb, [*map(unit_symbol, Placement.of(one).units)]) for one in layers]
        return present == wanted and all(patch_layer_of(self.viewer, one) is None for one in layers)

    def _replace(self, old: Sequence[Image], channels: Sequence[LayerData]) -> None:
        # The new come first: napari can crash when it draws a viewer that was just emptied.
        self._channels = [self.viewer.add_layer(Layer.create(*channel)) for channel in channels]
        for layer in old:
            self.viewer.layers.remove(layer)
        for layer, (_, options, _) in zip(self._channels, channels, strict=True):
            layer.name = options["name"]  # napari numbered it if an old layer had that name

    def _show_outputs(self, opened: _Opened) -> None:
        viewer, outlines = self.viewer, opened.labels
        if opened.summary.labels and not outlines:
            outlines = [region_layer(opened.summary.labels, self._channels[0])]
        names = [options["name"] for _, options, _ in (*outlines, *opened.vectors)]
        for layer, name in zip(self._outputs[::-1], names[::-1], strict=False):
            hand_over(layer, name)
        self._outputs = show_layers(viewer, outlines, self._names[:-1])
        self._outputs.append(show_flow(viewer, opened.vectors))
        self._names = names
        for layer in self._outputs:
            if viewer.layers.index(layer) < viewer.layers.index(self._channels[-1]):
                viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))

    def _go_to_row(self, shown: _Opened) -> None:
        if shown.flow.frame_shape:
            go_to_frame(self.viewer, shown.flow, self._row["frame"])
        if isinstance(layer := self._outputs[0], Labels):
            # With `show_selected_label`, napari 0.10 may outline the next label too.
            layer.selected_label, layer.contour = self._row["label"], 2
            layer.colormap = _outlining(self._row["label"], shown.last_label)


def _refill(layer: Image, data: AnyArray, options: Mapping[str, Any]) -> None:
    """Show another image of the same kind in a layer."""
    forget_origin(layer)
    layer.metadata, layer.data = options["metadata"], data
    layer.reset_contrast_limits("data")
    layer.contrast_limits_range = layer.contrast_limits
    for name in ("name", "scale", "axis_labels", "visible", "colormap", "blending"):
        if name in options:
            setattr(layer, name, options[name])


def _outlining(label: int, last: int) -> CyclicLabelColormap:
    """One label in white, and the others faint. A direct colour map takes napari 0.3 s."""
    colours = np.tile([1, 1, 1, 0.2], (min(max(last, 1), _MOST_COLOURS) + 1, 1))
    colours[(label - 1) % (len(colours) - 1) + 1, 3], colours[0] = 1, 0
    return CyclicLabelColormap(colors=colours)


def _open(summary: ImageSummary) -> _Opened:
    """Read an image's files. Any thread may call this."""
    flow, name = Flow.load(summary.flow), f"{summary.folder} {summary.image.stem}"
    channels = _channels(summary, flow)
    axes = {key: list(channels[0][1][key]) for key in ("scale", "units", "axis_labels")}
    placement = replace(Placement.of_flow(flow), **axes)
    labels, last_label = list[LayerData](), 0
    if summary.labels and summary.labels.suffix.lower() not in REGION_SUFFIXES:
        data = read_labels(summary.labels)
        options = placement.last_axes(data.ndim).as_options()
        labels = [(data, options | {"name": f"{name} labels", "opacity": 1.0}, "labels")]
        last_label = int(data.max())
    flow = placement.place(flow)
    vectors = flow_layers(flow, f"{name} flow")[-1:]  # its hidden labels would slow each click
    return _Opened(summary, flow, channels, labels, vectors, last_label)


def _channels(summary: ImageSummary, flow: Flow) -> list[LayerData]:
    """The image's layers. The channel that was measured is grey, and alone in view."""
    path, scene = summary.image
    file = read_image(path, scene=scene, lazy=True)
    layers = [one for one in image_layers(path) if one[1]["metadata"][FILE_KEY][1] == scene]
    measured = None
    if len(layers) > 1:
        measured = Channels(file.pixels, file.channel_names).index(flow.parameters.channel)
    for index, (_, options, _) in enumerate(layers):
        options["name"] = f"{summary.folder} {options['name']}"
        options["visible"] = measured in (None, index)
        if index == measured:
            options |= {"colormap": "gray", "blending": "translucent_no_depth"}
    return layers
