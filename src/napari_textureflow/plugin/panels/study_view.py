"""Showing the image behind a row of a study, with its flow, in place of the last one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtCore import QTimer

from ...batch.findings import ImageSummary
from ...core.flow import Flow
from ...io.images import read_image, read_labels
from ...io.regions import REGION_SUFFIXES
from ...measure.channels import Channels
from ..layers.opened import image_layers, region_layer
from ..layers.origin import FILE_KEY
from ..layers.outputs import flow_layers, hand_over, show_flow, show_layers
from ..layers.placement import LayerData, Placement, go_to_frame
from ..qt.jobs import Runner


class _Opened(NamedTuple):
    summary: ImageSummary
    flow: Flow
    channels: list[LayerData]
    labels: list[LayerData]
    vectors: list[LayerData]


class StudyView:
    """Keeps one of a study's images in the viewer. Layers that the user has edited stay."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer, self.runner = viewer, Runner(viewer)
        self._wanted: ImageSummary | None = None
        self._row: Mapping[str, Any] = {}
        self._shown: _Opened | None = None
        self._channels: list[Layer] = []
        self._outlines: list[Layer] = []
        self._vectors: Layer = None
        self._names: list[str] = []
        self._steps: Iterator[None] = iter(())
        self._timer = QTimer(self.runner.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._step)
        self._is_adding = False
        self.runner.cancel_button.clicked.connect(self.stop)

    @property
    def busy(self) -> bool:
        """Whether an image is being read or shown."""
        return self.runner.busy or self._is_adding

    def show(self, summary: ImageSummary, row: Mapping[str, Any]) -> None:
        """Open the image unless it is open, and go to the row's frame and cell."""
        self._wanted, self._row = summary, row
        if not self.busy:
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
            self._go_to_row(self._shown.flow)
        else:
            self.runner.start("Opening…", lambda _: _open(wanted), self._begin)

    def _begin(self, opened: _Opened) -> None:
        if opened.summary is not self._wanted:
            self._catch_up()
            return
        self._steps, self._is_adding = self._replace(opened), True
        self._step()

    def _step(self) -> None:
        """napari takes a while over each layer, so the window gets a turn between them."""
        is_done = True
        try:
            is_done = next(self._steps, True) is True
        finally:
            self._is_adding = not is_done
        if not is_done:
            self._timer.start(0)
        else:
            self._catch_up()

    def _replace(self, opened: _Opened) -> Iterator[None]:
        viewer, old, self._channels = self.viewer, self._channels, []
        # The new come first: napari can crash when it draws a viewer that was just emptied.
        for channel in opened.channels:
            self._channels.append(viewer.add_layer(Layer.create(*channel)))
            yield
        outlines = opened.labels
        if opened.summary.labels and not outlines:
            outlines = [region_layer(opened.summary.labels, self._channels[0])]
        names = [options["name"] for _, options, _ in (*outlines, *opened.vectors)]
        # napari collects all of Python's garbage at each removal, which is most of a click's time.
        # So the vectors' layer is used again, and the others go together.
        if self._vectors in viewer.layers:
            hand_over(self._vectors, names[-1])
        with viewer.layers.batched_update():
            self._outlines = show_layers(viewer, outlines, {*self._names} - {names[-1]})
            for layer in old:
                with suppress(ValueError):  # the user may have deleted it
                    viewer.layers.remove(layer)
        yield
        self._vectors = show_flow(viewer, opened.vectors)
        viewer.layers.move(viewer.layers.index(self._vectors), len(viewer.layers))
        for layer, (_, options, _) in zip(self._channels, opened.channels, strict=True):
            layer.name = options["name"]  # napari numbered it if an old layer had that name
        self._shown, self._names = opened, names
        viewer.reset_view()

    def _go_to_row(self, flow: Flow) -> None:
        if flow.frame_shape:
            go_to_frame(self.viewer, flow, self._row["frame"])
        for layer in self._outlines:
            if isinstance(layer, Labels):
                # With `show_selected_label`, napari 0.10 may outline the next label too.
                layer.selected_label, layer.contour = self._row["label"], 2
                layer.colormap = _outlining(self._row["label"])


def _outlining(label: int) -> DirectLabelColormap:
    """One label in white, and the others faint."""
    return DirectLabelColormap(color_dict={None: "#ffffff30", label: "white", 0: "transparent"})


def _open(summary: ImageSummary) -> _Opened:
    """Read an image's files. Any thread may call this."""
    flow, name = Flow.load(summary.flow), f"{summary.folder} {summary.image.stem}"
    channels = _channels(summary, flow)
    axes = {key: list(channels[0][1][key]) for key in ("scale", "units", "axis_labels")}
    placement = replace(Placement.of_flow(flow), **axes)
    labels: list[LayerData] = []
    if summary.labels and summary.labels.suffix.lower() not in REGION_SUFFIXES:
        data = read_labels(summary.labels)
        options = placement.last_axes(data.ndim).as_options()
        style = {"opacity": 1.0, "colormap": _outlining(0)}
        labels = [(data, options | style | {"name": f"{name} labels"}, "labels")]
    flow = placement.place(flow)
    vectors = flow_layers(flow, f"{name} flow")[-1:]  # its hidden labels would slow each click
    return _Opened(summary, flow, channels, labels, vectors)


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
