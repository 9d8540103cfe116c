"""A flow's orientation, size and texture, as Labels layers with one label for each point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.utils.color import ColorArray
from napari.utils.colormaps import AVAILABLE_COLORMAPS, Colormap, CyclicLabelColormap

from ...core.arrays import AnyArray, Array
from ...core.fields import FIELDS, Field
from ...core.flow import Flow
from ...pictures.colours import NEGATIVE, POSITIVE, angle_colours
from .placement import LayerData, Placement
from .record import METADATA_KEY, FlowRecord, checksum

#: One for each texture, in turn: Okabe and Ito's colours, which the colour-blind can tell apart.
TEXTURE_COLOURS = ("#f0e442", "#56b4e9", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#0072b2")

#: The fields whose means are reported. The first that a flow holds is its texture's size.
SUMMARIZED = {name: field for name, field in FIELDS.items() if field.summarized}
#: The role of the layer that marks what the user has corrected and erased.
MARKS = "corrections"
#: What a flow's Labels layers can show.
ROLES = ("orientation", "elevation", *SUMMARIZED, "texture", MARKS)

_MARK_COLOURS = ("#56b4e9", "#d55e00")
_LEVELS_PER_OCTAVE = 12
_LONGEST_LEVEL = 2048


@dataclass(frozen=True)
class _Legend:
    """What labels 1, 2, ... mean, and their colours."""

    meanings: dict[str, Any]
    colours: Array
    #: What label 0 means.
    blank: str = "no flow"


def role_name(role: str, name: str) -> str:
    """The name of a layer that goes with a flow's. napari's list shows only a name's two ends."""
    return f"{role}: {name}"


def label_layers(flow: Flow, name: str) -> Iterator[LayerData]:
    """A flow's Labels layers. All but its marks start hidden, so that the vectors can be read."""
    placement = Placement.of_flow(flow).of_cells(flow.lattice)
    for role, (labels, legend) in _maps(flow):
        labels = labels[(None,) * (placement.ndim - labels.ndim)]
        levels = _pyramid(labels) if flow.is_lazy else [labels]
        data = levels if len(levels) > 1 else labels
        count = len(legend.colours)
        options = {
            **placement.as_options(),
            "name": role_name(role, name),
            "multiscale": len(levels) > 1,
            # Not a DirectLabelColormap, which has napari compile a kernel in the main thread.
            "colormap": CyclicLabelColormap(colors=np.vstack([np.zeros(4), legend.colours])),
            "features": {"index": np.arange(count + 1)}
            | {key: [legend.blank, *values] for key, values in legend.meanings.items()},
            "metadata": {
                METADATA_KEY: FlowRecord(flow, placement, role=role, checksum=checksum(data))
            },
            # napari would read the labels of a whole slide in the main thread.
            "visible": role == MARKS and len(levels) == 1,
            "opacity": 0.3 if role == MARKS else 0.7,
        }
        yield data, options, "labels"


def _maps(flow: Flow) -> Iterator[tuple[str, tuple[AnyArray, _Legend]]]:
    yield "orientation", _orientation(flow)
    if flow.is_volume:
        yield "elevation", _elevation(flow)
    if size := next((name for name in SUMMARIZED if name in flow.fields), None):
        yield size, _size(flow, SUMMARIZED[size])
    if len(flow.textures) > 1:
        yield "texture", _texture(flow)
    if "corrected" in flow.fields:
        yield MARKS, _marks(flow)


def _orientation(flow: Flow) -> tuple[AnyArray, _Legend]:
    """The label is the angle in whole degrees. Since 0 means no flow, 0 degrees is the period."""
    period = max(texture.period for texture in flow.textures)
    degrees = np.arange(1, np.ceil(period) + 1)
    whole = np.rint(flow.angle)
    labels = _as_labels(np.where(whole == 0, np.ceil(flow.periods), whole), len(degrees))
    meanings = [f"{angle % period:g}°" for angle in degrees]
    return labels, _Legend({"angle": meanings}, angle_colours(degrees, period))


def _elevation(flow: Flow) -> tuple[AnyArray, _Legend]:
    """Whole degrees, from label 1 for -90. Blue falls along the azimuth, and red rises."""
    degrees = np.arange(-90, 91)
    colours = Colormap([NEGATIVE, "white", POSITIVE]).map((degrees + 90) / 180)
    legend = _Legend({"elevation": [f"{angle}°" for angle in degrees]}, colours)
    return _as_labels(np.rint(flow.elevation) + 91, len(degrees)), legend


def _size(flow: Flow, field: Field) -> tuple[AnyArray, _Legend]:
    """Lengths, or ratios to the patch, in equal steps of their logarithm."""
    # The smallest size that has a label, and the range that the colours span.
    least, usual = 1 / 32, (1 / 4, 4)
    factor, unit = 1.0, ""
    if field.length_power:
        least, usual, factor, unit = 1.0, (2, 64), flow.pixel_length, f" {flow.unit}"
    values = getattr(flow, field.name)
    sizes = least * 2 ** (np.arange(10 * _LEVELS_PER_OCTAVE + 1) / _LEVELS_PER_OCTAVE)
    level = np.rint(np.log2(np.clip(values / least, 1, sizes[-1] / least)) * _LEVELS_PER_OCTAVE)
    colours = AVAILABLE_COLORMAPS["viridis"].map(np.interp(np.log(sizes), np.log(usual), (0, 1)))
    legend = _Legend({field.name: [f"{size * factor:.3g}{unit}" for size in sizes]}, colours)
    return _as_labels(level + 1, len(sizes)), legend


def _texture(flow: Flow) -> tuple[AnyArray, _Legend]:
    names = [texture.name or f"Texture {n}" for n, texture in enumerate(flow.textures, start=1)]
    colours = np.resize(ColorArray(TEXTURE_COLOURS), (len(names), 4))
    return flow.texture.copy(), _Legend({"texture": names}, colours)


def _marks(flow: Flow) -> tuple[AnyArray, _Legend]:
    legend = _Legend({MARKS: ["corrected", "erased"]}, ColorArray(_MARK_COLOURS), "none")
    return np.where(flow.erased, np.uint8(2), flow.corrected), legend


def _as_labels(values: AnyArray, most: int) -> AnyArray:
    return np.where(np.isnan(values), 0, values).astype(np.min_scalar_type(most))


def _pyramid(labels: AnyArray) -> list[AnyArray]:
    levels, stride = [labels], 1
    while max(levels[-1].shape[-2:]) > _LONGEST_LEVEL and min(levels[-1].shape[-2:]) > 4:
        stride *= 4
        levels.append(labels[..., stride // 2 :: stride, stride // 2 :: stride])
    return levels
