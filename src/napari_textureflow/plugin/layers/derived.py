"""Layers that are made from a flow, such as maps, and the image that they lie on."""

from pathlib import PurePath
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from ...core.arrays import Array
from ...core.flow import Flow
from ...core.lattice import Lattice
from .origin import FILE_KEY
from .outputs import is_derived
from .placement import LayerData, Placement

_SOURCE_KEY = "image"


def in_layer(coordinates: Array, ndim: int) -> Array:
    """The last `ndim` coordinates, with 0 for any that are missing."""
    margins = [(0, 0)] * (coordinates.ndim - 1) + [(ndim, 0)]
    return np.pad(coordinates.astype(np.float64), margins)[..., -ndim:]


def on_pixels(flow: Flow, values: Array, name: str, **options: Any) -> LayerData:
    """An Image layer of colours ``(*frames, height, width, 3 or 4)`` over a flow's image."""
    placement = Placement.of_flow(flow)
    data = values[(None,) * (placement.ndim + 1 - values.ndim)]
    return data, {**placement.as_options(), "name": name, "rgb": True, **options}, "image"


def on_points(
    flow: Flow,
    values: Array,
    name: str,
    kind: str = "image",
    lattice: Lattice | None = None,
    **options: Any,
) -> LayerData:
    """A layer that has one pixel for each of a flow's points, or of another `lattice`'s."""
    placement = Placement.of_flow(flow).of_cells(lattice or flow.lattice)
    data = values[(None,) * (placement.ndim - flow.signal.ndim)]
    return data, {**placement.as_options(), "name": name, **options}, kind


def source_of(image: Image) -> dict[str, Any]:
    """The metadata by which a flow remembers the layer that it was measured on."""
    path = image.source.path or image.metadata.get(FILE_KEY, [""])[0]
    return {_SOURCE_KEY: {"layer": image.name, "file": PurePath(path).name or image.name}}


def image_name(flow: Flow) -> str:
    """The name of the file or layer that a flow was measured on, in the window or by a command."""
    return _recorded(flow, _SOURCE_KEY, "file") or PurePath(_recorded(flow, "origin", "image")).name


def _recorded(flow: Flow, key: str, name: str) -> str:
    record = flow.metadata.get(key)
    return str(record.get(name) or "") if isinstance(record, dict) else ""


def image_of(viewer: ViewerModel, flow: Flow) -> Image | None:
    """The flow's own image. Failing that, the topmost of its size and place, visible ones first."""
    plane = Placement.of_flow(flow).last_axes(2)
    fitting = [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image)
        and not is_derived(layer)
        and layer.data.shape[: layer.ndim][-flow.lattice.ndim :] == flow.image_shape
        and Placement.of(layer).last_axes(2) == plane
    ]
    own = _recorded(flow, _SOURCE_KEY, "layer")
    return max(reversed(fitting), key=lambda one: (one.name == own, one.visible), default=None)
