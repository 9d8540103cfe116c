"""Putting a run's layers in the viewer, in place of those of the last run.

A layer that the user has since edited, moved or renamed is never replaced.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Vectors

from ...core.arrays import AnyArray
from ...core.flow import Flow
from .labels import MARKS, ROLES, label_layers, role_name
from .placement import LayerData, Placement, Viewport
from .record import METADATA_KEY, FlowRecord, checksum
from .vectors import redraw, vector_layer

#: In the metadata of every layer that a panel adds: its `_Stamp`, or None if it has none yet.
OUTPUT_KEY = "textureflow output"


class _Stamp(NamedTuple):
    """How a layer was when it was shown, to tell later whether the user has changed it."""

    #: napari numbers a name that is taken, so this may not be the layer's.
    wanted_name: str
    state: tuple[str, Placement, Hashable]


def flow_layers(flow: Flow, name: str) -> list[LayerData]:
    """napari's layer data for a flow, the vectors last. Any thread may call this."""
    return [*label_layers(flow, name), vector_layer(flow, name, Viewport())]


def is_derived(layer: Layer) -> bool:
    """Whether we made this layer from a flow, as a map or streamlines are, and it holds none."""
    return OUTPUT_KEY in layer.metadata and FlowRecord.of(layer) is None


def show_flow(viewer: ViewerModel, layers: Sequence[LayerData]) -> Vectors:
    """Show what `flow_layers` made, hide other flows in its place, and return its vectors."""
    name = layers[-1][1]["name"]
    obsolete = [role_name(role, one) for role in ROLES for one in (name, relaxed_name(name))]
    shown = show_layers(viewer, layers, obsolete)[-1]
    hide_flows(viewer, Placement.of(shown), but=shown)
    shown.visible = True
    return shown


def relaxed_name(name: str) -> str:
    """The name of the flow that is relaxed from the one of this name."""
    return f"{name} relaxed"


def hide_flows(viewer: ViewerModel, placement: Placement, but: Vectors) -> None:
    """Hide the flows that lie at `placement`, and their marks, since they would cover a new one."""
    for other in viewer.layers:
        is_flow = isinstance(other, Vectors) and FlowRecord.of(other) is not None
        if is_flow and other is not but and other.visible:
            other.visible = Placement.of(other).last_axes(2) != placement.last_axes(2)
            if not other.visible and (marks := labels_of(viewer, other).get(MARKS)) is not None:
                marks.visible = False


def labels_of(viewer: ViewerModel, vectors: Vectors) -> dict[str, Labels]:
    """The Labels layers that show the same flow as `vectors`, and nothing else, by role."""
    own = FlowRecord.of(vectors)
    records = ((one, FlowRecord.of(one)) for one in viewer.layers if isinstance(one, Labels))
    return {
        record.role: layer
        for layer, record in records
        if own and record and record.flow is own.flow and record.is_intact(layer)
    }


def hand_over_labels(viewer: ViewerModel, vectors: Vectors, name: str) -> None:
    """Let the flow of this name use the Labels layers of `vectors`, or else remove them.

    Any that the user has renamed are left alone.
    """
    for role, layer in labels_of(viewer, vectors).items():
        if layer.name != role_name(role, vectors.name):
            continue
        if _is_as_shown(layer) and role != MARKS and role_name(role, name) not in viewer.layers:
            hand_over(layer, role_name(role, name))
        else:
            viewer.layers.remove(layer)


def replace_flow(viewer: ViewerModel, vectors: Vectors, layers: Sequence[LayerData]) -> Vectors:
    """Put a corrected flow in the layers of the flow that it was. No later run replaces them."""
    old: dict[str, Layer] = {"": vectors, **labels_of(viewer, vectors)}
    with keeping_selection(viewer):
        for data, options, kind in layers:
            role = options["metadata"][METADATA_KEY].role
            if role in old or role == MARKS:
                before = old.pop(role, None)
                name = options["name"] if before is None else before.name
                layer = _show(viewer, before, data, options | {"name": name}, kind)
                layer.metadata[OUTPUT_KEY] = None
                if layer is not before:
                    viewer.layers.move(viewer.layers.index(layer), viewer.layers.index(vectors))
        for stale in old.values():
            viewer.layers.remove(stale)
    return vectors


def show_layers(
    viewer: ViewerModel, layers: Sequence[LayerData], obsolete: Collection[str] = ()
) -> list[Layer]:
    """Replace the last run's layers of the same names, and remove those named `obsolete`."""
    names = {*obsolete, *(options["name"] for _, options, _ in layers)}
    last = {
        stamp.wanted_name: layer
        for layer in viewer.layers
        if (stamp := layer.metadata.get(OUTPUT_KEY))
        and stamp.wanted_name in names
        and _is_as_shown(layer)
    }
    with keeping_selection(viewer):
        shown = [_show(viewer, last.pop(new[1]["name"], None), *new) for new in layers]
        for stale in last.values():
            viewer.layers.remove(stale)
    if any(isinstance(layer, Image) for layer in shown):
        for other in viewer.layers:  # an earlier picture would show through the gaps of this one
            if isinstance(other, Image) and is_derived(other) and other not in shown:
                other.visible = False
    return shown


@contextmanager
def still_replaceable(layer: Layer) -> Iterator[None]:
    """Move a layer without that counting as the user's change."""
    was_as_shown = _is_as_shown(layer)
    yield
    if was_as_shown:
        layer.metadata[OUTPUT_KEY] = layer.metadata[OUTPUT_KEY]._replace(state=_state(layer))


def hand_over(layer: Layer, name: str) -> None:
    """Let the next layer of this name take the place of `layer`, unless the user has changed it."""
    if _is_as_shown(layer):
        layer.name = name
        layer.metadata[OUTPUT_KEY] = _Stamp(name, _state(layer))


def _is_as_shown(layer: Layer) -> bool:
    stamp: _Stamp | None = layer.metadata.get(OUTPUT_KEY)
    return stamp is not None and stamp.state == _state(layer)


@contextmanager
def keeping_selection(viewer: ViewerModel) -> Iterator[None]:
    """Select again what was selected, since napari selects each layer that is added."""
    selection = list(viewer.layers.selection)
    yield
    kept = [layer for layer in selection if layer in viewer.layers]
    if kept and set(kept) != set(viewer.layers.selection):
        viewer.layers.selection = kept


def _show(
    viewer: ViewerModel, old: Layer | None, data: AnyArray, options: dict[str, Any], kind: str
) -> Layer:
    metadata = options.get("metadata", {}) | {OUTPUT_KEY: None}
    record: FlowRecord | None = metadata.get(METADATA_KEY)
    if old is not None and record is not None and _can_update(old, record, data):
        layer = old
        _update(layer, record, data, options)
    elif kind == "labels" and isinstance(old, Labels) and not record and old.ndim == data.ndim:
        layer, old.data = old, data
        Placement.of(options).apply_to(layer)
    else:
        # A flow is hidden at first, or napari would draw its thumbnail four times.
        visible = options.get("visible", not record)
        layer = Layer.create(data, options | {"metadata": metadata, "visible": visible}, kind)
        images = [place for place, other in enumerate(viewer.layers) if isinstance(other, Image)]
        viewer.add_layer(layer)  # and then moved, since Qt warns of an insertion below the top
        if isinstance(layer, Image):  # just above the other images, where it hides no vectors
            viewer.layers.move(len(viewer.layers) - 1, max(images, default=-1) + 1)
        if old is not None:
            viewer.layers.remove(old)
            layer.name = options["name"]
    if (record := FlowRecord.of(layer)) is not None:
        record.replace(placement=Placement.of(layer)).attach(layer)  # as napari rounded it
    layer.metadata[OUTPUT_KEY] = _Stamp(options["name"], _state(layer))
    layer.events.metadata()
    return layer


def _can_update(layer: Layer, record: FlowRecord, data: AnyArray) -> bool:
    """A layer's axes are fixed, and so is whether it has levels. A volume has its own colours."""
    if (before := FlowRecord.of(layer)) and before.flow.is_volume != record.flow.is_volume:
        return False
    return layer.ndim == record.placement.ndim and not (layer.multiscale or isinstance(data, list))


def _update(layer: Layer, record: FlowRecord, data: AnyArray, options: dict[str, Any]) -> None:
    """Show another flow in a layer, which keeps the style that the user has given it."""
    record.placement.apply_to(layer)
    if isinstance(layer, Labels):
        layer.data, layer.features = data, options["features"]
        if layer.colormap != options["colormap"]:
            layer.colormap = options["colormap"]
        record.attach(layer)
    else:
        redraw(layer, record)


def _state(layer: Layer) -> tuple[str, Placement, Hashable]:
    content: Hashable
    if (record := FlowRecord.of(layer)) is not None:  # its data change with the zoom
        content = record.is_intact(layer) or object()  # once edited, it equals no state
    elif isinstance(layer, Image):  # it cannot be painted on, and may be large
        content = id(layer.data)
    else:
        content = checksum(np.asarray(layer.data)), *layer.features
    return layer.name, Placement.of(layer), content
