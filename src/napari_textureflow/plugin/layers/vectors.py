"""A flow as a Vectors layer."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from napari.layers import Vectors
from napari.utils.colormaps import Colormap

from ...core.flow import Flow
from ...measure.patch import Patch
from ...pictures.colours import angle_palette
from .glyphs import PointSubset
from .placement import LayerData, Placement, Viewport
from .record import METADATA_KEY, FlowRecord
from .volume_view import direction_palette

_WIDTH_SHARE = 0.2


def vector_layer(
    flow: Flow, name: str, viewport: Viewport, patches: Sequence[Patch] = ()
) -> LayerData:
    """A flow's Vectors layer. It carries the whole flow, however few vectors it shows."""
    placement = Placement.of_flow(flow)
    subset = PointSubset.in_viewport(flow, placement, viewport)
    if flow.is_lazy:  # reading may take long, so that is left to the view tracker
        nothing = subset.thinned.crop(slice(0), slice(0))
        subset = dataclasses.replace(subset, thinned=nothing, overview_of=None)
    glyphs = subset.glyphs()
    options = {
        **placement.as_options(),
        **_style(flow),
        "name": name,
        "ndim": placement.ndim,
        "features": glyphs.features.copy(),
        "edge_color": glyphs.colour_feature,
        "edge_colormap": _colormap(flow),
        "edge_width": _WIDTH_SHARE * glyphs.length,
        "opacity": 1.0,
        "metadata": {METADATA_KEY: FlowRecord(flow, placement, tuple(patches), glyphs)},
    }
    return glyphs.vectors.copy(), options, "vectors"


def redraw(layer: Vectors, record: FlowRecord) -> None:
    """Show a record's glyphs in a layer of ours, in the style that the user has given it."""
    before: FlowRecord = layer.metadata[METADATA_KEY]
    old, new = before.glyphs, record.glyphs
    assert old is not None
    assert new is not None
    plain = None
    if layer.edge_color_mode == "direct":
        plain = layer.edge_color[0].copy() if len(layer.data) else before.plain_colour
    recolour = layer.edge_color_mode == "direct" or list(new.features) != list(old.features)

    record.replace(plain_colour=plain).attach(layer)
    # Hidden, the layer is refreshed once and not at each change, which takes 20 ms a time.
    was_visible, style = layer.visible, _style(record.flow)
    restyled = style if style != _style(before.flow) else {}
    with layer.events.visible.blocker(), layer.events.edge_color.blocker():
        layer.visible = False
        if recolour and len(layer.data):
            layer.edge_color = "white"  # the feature that colours it may be about to go
        layer.data = new.vectors.copy()
        layer.features = new.features.copy()
        if recolour:
            layer.edge_color = new.colour_feature if plain is None else plain
        for name, value in restyled.items():
            setattr(layer, name, value)
        layer.edge_width *= new.length / old.length
        layer.visible = was_visible


def _colormap(flow: Flow) -> Colormap:
    if flow.is_volume:
        return Colormap(direction_palette(), name="direction")
    return Colormap(angle_palette(), name="angle")


def _style(flow: Flow) -> dict[str, Any]:
    if flow.is_volume:
        return {"vector_style": "line", "edge_contrast_limits": (0, len(direction_palette()) - 1)}
    periods = [texture.period for texture in flow.textures]
    return {
        "vector_style": "arrow" if min(periods) == 360 else "line",
        "edge_contrast_limits": (0.0, max(periods)),
    }
