"""Layers for the images and the regions in other programs' files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from napari.utils.notifications import show_warning

from ...core.geometry import PIXEL
from ...core.units import is_length
from ...io.images import ImageFile, read_image, scenes
from ...io.regions import read_regions
from .origin import FILE_KEY, origin_of
from .placement import LayerData, Placement
from .regions import NAME_FEATURE, outline_style

_SIZES_IN_VIEW = 8  # outlines are drawn for a view this many times as wide as a region
_CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def image_layers(path: Path) -> list[LayerData]:
    """A layer for each channel of each scene. The first scene is on top, and alone in view."""
    names, layers = scenes(path), list[LayerData]()
    for scene in names:
        try:
            file = read_image(path, scene=scene, lazy=len(names) > 1)
        except ValueError as error:
            if len(names) == 1:
                raise
            show_warning(f"{scene} is left out. {error}")
            continue
        name = " ".join(filter(None, [path.name.partition(".")[0], scene]))
        options = {"visible": not layers, "metadata": {FILE_KEY: (str(path), scene)}}
        layers[:0] = _channel_layers(file, name, options | _calibrated(file))
    return layers


def region_layer(path: Path, image: Image | None) -> LayerData:
    """The regions in a file as named polygons and paths, on the image that they were drawn on."""
    size = () if image is None else image.data.shape[: image.ndim]
    channel_axis = None if image is None else origin_of(image).channel_axis

    def without_channel(axes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(one for axis, one in enumerate(axes) if axis != channel_axis)

    shapes = read_regions(path, without_channel(size), lines=True)
    frames = list(np.ndindex(size[:-2] if any(shape.frame for shape in shapes) else ()))
    drawn = [
        (one, at) for one in shapes for at in frames if one.frame in (None, without_channel(at))
    ]
    polygons = [
        np.hstack([np.tile(frame, (len(shape.corners()), 1)), shape.corners()])
        for shape, frame in drawn
    ]
    usual = np.median([np.ptp(shape.corners(), axis=0) for shape in shapes], axis=0)
    options = outline_style(np.minimum(_SIZES_IN_VIEW * usual, size[-2:] or np.inf)) | {
        "name": path.stem,
        "shape_type": ["polygon" if shape.closed else "path" for shape, _ in drawn],
        "features": {NAME_FEATURE: [shape.label for shape, _ in drawn]},
        "feature_defaults": {NAME_FEATURE: ""},
    }
    options["text"] = {"string": {"feature": NAME_FEATURE}, "color": options["edge_color"]}
    if image is not None:
        options |= Placement.of(image).last_axes(len(frames[0]) + 2).as_options()
    return polygons, options, "shapes"


def _channel_layers(file: ImageFile, name: str, options: dict[str, Any]) -> Iterator[LayerData]:
    if file.channel_axis != 0:
        yield file.pixels, options | {"name": name, "rgb": file.channel_axis == -1}, "image"
        return
    for index, channel in enumerate(file.channel_names):
        own = {
            "name": f"{name} {channel or f'channel {index}'}",
            "rgb": False,
            "colormap": _CHANNEL_COLOURS[index % len(_CHANNEL_COLOURS)],
            "blending": "additive" if index else "translucent_no_depth",
            "metadata": dict(options["metadata"]),
        }
        yield file.pixels[index], options | own, "image"


def _calibrated(file: ImageFile) -> dict[str, Any]:
    """The options that give a layer its file's axes and steps."""
    size = file.calibration
    unit = size.unit if size and is_length(size.unit) else None
    height, width = size.pixel_size if size else (None, None)
    steps = [(step, own if own == "s" else unit) for step, own in file.frame_steps]
    steps = [one if all(one) else (1.0, PIXEL) for one in (*steps, (height, unit), (width, unit))]
    scale, units = zip(*steps, strict=True)
    labels = [axis.lower().replace("q", "frame") for axis in file.frame_axes + "YX"]
    return {"scale": scale, "units": units, "axis_labels": labels}
