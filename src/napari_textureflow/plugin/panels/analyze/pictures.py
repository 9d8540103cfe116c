"""The layers that the panel makes on request. Any thread may prepare them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap as Palette
from napari.layers import Image
from napari.utils.colormaps import Colormap

from ....analysis.boundary import boundary_period, map_boundary_angle
from ....analysis.columns import unit_of
from ....analysis.curvature import curvatures
from ....analysis.painting import paint_regions
from ....analysis.regions import find_regions
from ....analysis.streamlines import trace_streamlines
from ....analysis.weights import flow_period
from ....compute.graph import as_dask
from ....core.angles import AXIAL, from_vector
from ....core.arrays import AnyArray, Array
from ....core.fields import FIELDS
from ....core.flow import Flow
from ....core.lattice import Lattice
from ....core.progress import Progress
from ....pictures.backdrop import display_range
from ....pictures.colours import angle_colours
from ....pictures.figures import wheel_picture
from ....pictures.maps import column_colours
from ....pictures.pages import BOUNDARY_COLOURS
from ....pictures.strokes import View, thin
from ....pictures.survey import colour_survey, survey_colours
from ...layers.derived import in_layer, on_pixels, on_points
from ...layers.labels import SUMMARIZED, role_name
from ...layers.placement import LayerData, Placement, Viewport
from ...layers.regions import full_resolution
from .inputs import Measured

# A lazy flow is thinned to this many points a frame, and to this many in all.
_POINTS_A_FRAME, _POINTS = 1 << 22, 1 << 25
# Past this many pixels a frame, or in all, a survey has one colour for each point.
_SURVEY_PIXELS_A_FRAME, _SURVEY_PIXELS = 1 << 24, 1 << 28
_WHEEL_SIDE = 240
#: The opacity of a map through which the image should show.
_TINT = 0.7


@dataclass(frozen=True)
class PictureInput:
    """A snapshot of a flow, its image and the view, from which any thread may make a picture."""

    flow: Flow
    name: str
    #: The flow's frame that is in view, and the box of its pixels that is.
    frame: tuple[int, ...]
    view: View | None
    #: The image's pixels in the flow's frames, if it is open.
    pixels: AnyArray = None
    is_colour: bool = False

    @classmethod
    def of(cls, flow: Flow, name: str, image: Image | None, viewport: Viewport) -> Self:
        """Take the snapshot. Call this in the main thread."""
        placement = Placement.of_flow(flow)
        frame = placement.nearest_frame(flow.frame_shape, viewport, flow.lattice.ndim)
        place = flow, name, frame, placement.view_in(viewport)
        if image is None:
            return cls(*place)
        first = Placement.of(image).frame_in(
            placement.viewport_at([0] * (placement.ndim - 2), viewport)
        )
        planes = (*flow.frame_shape, *flow.image_shape[:-2])
        counts = ((1,) * len(first) + planes)[len(planes) :]
        frames = tuple(slice(start, start + n) for start, n in zip(first, counts, strict=True))
        pixels = as_dask(full_resolution(image))[frames]
        shape = (*planes, *pixels.shape[len(first) :])
        fits = pixels.size == math.prod(shape)
        return cls(*place, pixels.reshape(shape), image.rgb) if fits else cls(*place)


def region_layers(source: PictureInput, progress: Progress) -> list[LayerData]:
    """The coherent regions, as labels on the flow's points."""
    labels = find_regions(source.flow, progress=progress)
    return [
        on_points(source.flow, labels, role_name("regions", source.name), "labels", opacity=0.4)
    ]


def painted_layers(
    source: PictureInput, progress: Progress, measured: Measured, column: str
) -> list[LayerData]:
    """The regions, coloured by a column of their summary."""
    flow, table = source.flow, measured.table
    values, lattice = paint_regions(flow, measured.source.labels, table, column, progress=progress)
    unit = unit_of(column, table)
    name = role_name(column.replace("_", " ") + f" ({unit})" * bool(unit), source.name)
    colours, limits = column_colours(table, column)
    return [_map(flow, values, name, colours, limits, lattice, opacity=_TINT)]


def boundary_layers(
    source: PictureInput, progress: Progress, measured: Measured
) -> list[LayerData]:
    """A map of the angle to the nearest boundary."""
    flow, labels = source.flow, measured.source.boundaries()
    if getattr(labels, "shape", ())[-2:] != flow.lattice.shape:  # those need every point
        flow = _in_memory(flow, progress)
    reach = measured.source.options.reach
    angle, _ = map_boundary_angle(flow, labels, max_distance=reach, progress=progress)
    name, limits = role_name("boundary angle", source.name), (0, boundary_period(flow) / 2)
    return [_map(flow, angle, name, BOUNDARY_COLOURS, limits, opacity=_TINT)]


def _survey(source: PictureInput, progress: Progress) -> list[LayerData]:
    flow, name = source.flow, role_name("survey", source.name)
    pixels = math.prod(flow.image_shape)
    if pixels <= min(_SURVEY_PIXELS_A_FRAME, _SURVEY_PIXELS // math.prod(flow.frame_shape)):
        channel_axis = -1 if source.is_colour else None
        colours = colour_survey(flow, source.pixels, channel_axis=channel_axis, progress=progress)
        return [on_pixels(flow, colours, name), _wheel(source)]
    flow = _in_memory(flow, progress)
    colours = survey_colours(flow, np.ones((), np.float32))
    return [on_points(flow, colours, name, rgb=True, blending="multiplicative"), _wheel(source)]


def _wheel(source: PictureInput) -> LayerData:
    """A legend beside the image's top right corner, so that screenshots have it."""
    flow = source.flow
    side = max(np.multiply(flow.image_shape, flow.pixel_size)) / 4
    down, across = side / _WHEEL_SIDE / np.array(flow.pixel_size)
    origin = (down - 1) / 2, flow.image_shape[1] + across / 2
    lattice = Lattice((_WHEEL_SIDE, _WHEEL_SIDE), (down, across), origin)
    placement = Placement.of_flow(flow).of_cells(lattice).last_axes(2)
    options = {"name": role_name("wheel", source.name), "rgb": True, "interpolation2d": "linear"}
    return wheel_picture(_WHEEL_SIDE, flow.period), placement.as_options() | options, "image"


def _streamlines(source: PictureInput, progress: Progress) -> list[LayerData]:
    """Streamlines as one Vectors layer of short segments: napari is slow with as many Shapes."""
    flow, placement = source.flow.frame(*source.frame), Placement.of_flow(source.flow)
    if flow.is_lazy:
        flow = thin(flow, source.view, count=_POINTS_A_FRAME // 4)
    lines = trace_streamlines(flow, progress=progress) if flow.signal.size else []
    if not lines:
        raise ValueError("There is no flow to trace in this frame.")
    starts = np.concatenate([line[:-1] for line in lines])
    steps = np.concatenate([np.diff(line, axis=0) for line in lines])
    segments = in_layer(np.stack([starts, steps], axis=1), placement.ndim)
    segments[:, 0, placement.ndim - 2 - len(source.frame) : -2] = source.frame
    # A line has no head, so a period of 360 cannot be shown.
    period = min(flow_period(flow), AXIAL)
    options = {
        **placement.as_options(),
        "name": role_name("streamlines", source.name),
        "vector_style": "line",
        "edge_color": angle_colours(from_vector(steps, flow.pixel_size), period),
        "edge_width": np.ptp(starts, axis=0).max() / 400,
        "opacity": 1.0,
    }
    return [(segments, options, "vectors")]


def _field(
    source: PictureInput, progress: Progress, name: str, limits: tuple[float, float] | None = None
) -> list[LayerData]:
    """A map of a field that has one component, in the image's unit if it is a length."""
    flow, power = _in_memory(source.flow, progress, name), FIELDS[name].length_power
    if name not in flow.fields:
        raise ValueError(f"There is nothing to show: “{source.name}” has no {name}.")
    title = f"{name} ({flow.unit})" if power else name
    values = flow.directions[0].fields[name].reshape(flow.signal.shape) * flow.pixel_length**power
    return [_map(flow, values, role_name(title, source.name), "viridis", limits)]


def _order(source: PictureInput, progress: Progress) -> list[LayerData]:
    """A map of the local order, found before a lazy flow is thinned, which would change it."""
    flow = source.flow
    order = flow.replace(fields={**flow.fields, "signal": flow.order})
    order = _in_memory(order, progress)
    return [_map(order, order.signal, role_name("order", source.name), "viridis", (0, 1))]


def _curvature(source: PictureInput, progress: Progress, which: str) -> list[LayerData]:
    """A map of the magnitude of bend or splay, whose signs flip wherever the angle wraps."""
    flow = _in_memory(source.flow, progress, "kappa")
    period, values = flow_period(flow), np.empty(flow.signal.shape, np.float32)
    if period < AXIAL:  # "along" and "across" cannot be told apart
        which = "curvature"
    for index in np.ndindex(flow.frame_shape):
        bend, splay = (abs(one[0]) for one in curvatures(flow.frame(*index), period))
        values[index] = {"bend": bend, "splay": splay, "curvature": np.hypot(bend, splay)}[which]
        progress(0.0)
    name = role_name(f"{which} (rad/{flow.unit})", source.name)
    return [_map(flow, values / flow.pixel_length, name, "magma")]


PICTURES: dict[str, Callable[[PictureInput, Progress], list[LayerData]]] = {
    "Colour survey": _survey,
    "Streamlines": _streamlines,
    "Order map": _order,
    "Confidence map": partial(_field, name="confidence", limits=(0, 1)),
    **{
        name.capitalize().replace("_", " ") + " map": partial(_field, name=name)
        for name in SUMMARIZED
    },
    "Bend map": partial(_curvature, which="bend"),
    "Splay map": partial(_curvature, which="splay"),
}


def _in_memory(flow: Flow, progress: Progress, field: str = "angle") -> Flow:
    """If a flow is lazy, read it thinned: one `field`, and what it takes to be a flow."""
    if not flow.is_lazy:
        return flow
    read = {"angle", "confidence", "signal", "texture", field}
    flow = flow.replace(fields={n: one for n, one in flow.fields.items() if FIELDS[n].name in read})
    count = min(_POINTS_A_FRAME, _POINTS // math.prod(flow.frame_shape))
    return thin(flow, count=count).compute(progress=progress)


def _map(
    flow: Flow,
    values: Array,
    name: str,
    colours: str | Palette,
    limits: tuple[float, float] | None = None,
    lattice: Lattice | None = None,
    **options: Any,
) -> LayerData:
    if not np.isfinite(values).any():
        raise ValueError(f"There is nothing to show for “{name}”: it was measured nowhere.")
    palette = colormaps.get_cmap(colours)
    options["colormap"] = Colormap(
        palette(np.linspace(0, 1, 256)), name=f"flow {palette.name}", nan_color="transparent"
    )
    options |= {"rgb": False, "contrast_limits": limits or display_range(values)}
    return on_points(flow, values, name, lattice=lattice, **options)
