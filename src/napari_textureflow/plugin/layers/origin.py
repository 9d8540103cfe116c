"""What an image layer's file says of it, whichever reader opened it.

napari keeps no record of which channel a layer shows, so its pixels are compared with the file's.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from napari.layers import Image

from ...core.arrays import AnyArray
from ...core.settings import Channel
from ...core.units import Calibration
from ...io.images import ImageFile, read_image, scenes
from ...io.readers.formats import PICTURE, format_of
from ...measure.channels import COLOURS, choice_of, middle
from .regions import full_resolution

#: In an image's metadata, which layers that are split from it inherit: its path and its scene.
FILE_KEY = "textureflow file"

#: In the metadata of a sample that is to be measured as a volume.
VOLUME_KEY = "textureflow volume"

_SEARCHED_SCENES = 16
#: In an image of labels, more than this share of the labelled pixels equal their neighbour.
_FLAT_SHARE, _SAMPLED_ROWS = 0.8, 64
_SPLIT_NAME = re.compile(r".* layer (\d+)")  # as napari's Split Stack names its layers
_CHANNEL_LABELS = ("c", "ch", "channel", "channels")


@dataclass(frozen=True)
class Origin:
    """The facts of a layer's file. A layer that has none has the defaults."""

    calibration: Calibration | None = None
    data_bar: int = 0
    #: How the settings name each channel of the file.
    channels: Sequence[Channel] = ()
    #: The layer's axis that runs through those channels, or else the one that the layer holds.
    channel_axis: int | None = None
    channel: int | None = None
    #: Whether the file is in colour, and the layer holds its palette's indices or the like.
    is_misread: bool = False
    #: The distance between the planes along the layer's last slider, in the calibration's unit.
    z_step: float | None = None
    #: The step and the unit along each of the layer's sliders, if they are the file's.
    frame_steps: Sequence[tuple[float | None, str | None]] = ()

    @property
    def voxel(self) -> Calibration | None:
        """The calibration with the `z_step` before it, if both are known."""
        size = self.calibration
        if size is None or self.z_step is None:
            return None
        return Calibration((self.z_step, *size.pixel_size), size.unit)


_origins: dict[Hashable, Origin] = {}
_are_labels: dict[Hashable, bool] = {}


def origin_of(image: Image) -> Origin:
    """Read the layer's file, once."""
    if image.unique_id not in _origins:
        if image.source.path:
            image.metadata.setdefault(FILE_KEY, (image.source.path, None))
        _origins[image.unique_id] = Origin()
        with suppress(ValueError, OSError):  # it may be gone, or of a kind that only others read
            _origins[image.unique_id] = _origin(image)
    return _origins[image.unique_id]


def forget_origin(image: Image) -> None:
    """Forget what is known of a layer, because it is to show another file."""
    for known in (_origins, _are_labels):
        known.pop(image.unique_id, None)


def holds_labels(image: Image) -> bool:
    """Whether an image is a mask or labels: it has two values, or is flat but for its outlines."""
    if image.unique_id not in _are_labels:
        plane = full_resolution(image)[(0,) * (image.ndim - 2)]
        plane = plane if isinstance(plane, np.ndarray) else np.atleast_2d(middle(plane))
        rows = plane[:: max(len(plane) // _SAMPLED_ROWS, 1)]
        is_flat = (rows[:, 1:] == rows[:, :-1])[rows[:, 1:] != 0]
        is_binary = len(np.unique(rows)) == 2
        _are_labels[image.unique_id] = not image.rgb and bool(
            is_binary or is_flat.sum() > _FLAT_SHARE * is_flat.size
        )
    return _are_labels[image.unique_id]


def channel_of(image: Image, frames: Sequence[int | slice]) -> Channel:
    """The channel that these frames of a grey layer are of, if it is one and that is known."""
    origin = origin_of(image)
    labelled = (i for i, name in enumerate(image.axis_labels) if name.lower() in _CHANNEL_LABELS)
    axis = next(labelled, None) if origin.channel_axis is None else origin.channel_axis
    index = origin.channel
    if axis is not None and axis < len(frames):
        along = np.atleast_1d(np.arange(image.data.shape[axis])[frames[axis]])
        index = int(along[0]) if len(along) == 1 else None
    elif FILE_KEY not in image.metadata and not frames:
        index = int(split[1]) if (split := _SPLIT_NAME.fullmatch(image.name)) else None
    return index if index is None or index >= len(origin.channels) else origin.channels[index]


def _origin(image: Image) -> Origin:
    pixels = full_resolution(image)
    for file, is_sure in _files(image):
        axis = file.channel_axis
        planes = file.pixels[None] if axis is None else np.moveaxis(file.pixels, axis, 0)
        is_grey = axis == -1 and not image.rgb and image.source.reader_plugin == "napari"
        if planes.shape[-2:] != pixels.shape[image.ndim - 2 : image.ndim]:
            if is_grey:
                return Origin(file.calibration, is_misread=True)
            continue
        is_stack = file.frame_axes.endswith("Z") and image.ndim > 2
        z_step = (
            file.z_step if is_stack and pixels.shape[image.ndim - 3] == planes.shape[-3] else None
        )
        if image.rgb or (is_sure and axis is None):
            steps = _frame_steps(file, pixels.shape[: image.ndim - 2], planes, None)
            return Origin(file.calibration, file.data_bar, z_step=z_step, frame_steps=steps)
        last = len(planes) - 1
        slider = (
            one
            for one, size in enumerate(pixels.shape[:-2])
            if size == len(planes) > 1 and _look_alike(pixels[*[0] * one, last], planes[last])
        )
        channel_axis = next(slider, None)
        shown = [] if channel_axis is not None else _matching(pixels, planes)
        if is_sure or shown or channel_axis is not None:
            names = file.channel_names if last else ()
            return Origin(
                file.calibration,
                file.data_bar,
                [choice_of(names, index) for index in range(len(names))],
                channel_axis,
                shown[0] if names and len(shown) == 1 else None,
                is_misread=is_grey and names == COLOURS[:3] and channel_axis is None and not shown,
                z_step=None if channel_axis == image.ndim - 3 else z_step,
                frame_steps=_frame_steps(file, pixels.shape[:-2], planes, channel_axis),
            )
    return Origin()


def _frame_steps(
    file: ImageFile, sliders: tuple[int, ...], planes: AnyArray, channel_axis: int | None
) -> Sequence[tuple[float | None, str | None]]:
    steps, sizes = file.frame_steps, list(planes.shape[1:-2])
    if channel_axis is not None:
        steps.insert(channel_axis, (None, None))
        sizes.insert(channel_axis, len(planes))
    return steps if tuple(sizes) == sliders else ()


def _files(image: Image) -> Iterator[tuple[ImageFile, bool]]:
    """Each scene that the layer may be from, and whether it is the only one."""
    path, scene = image.metadata.get(FILE_KEY, (None, None))
    # A PNG or JPEG is slow to decode again, and tells only which colour a split layer holds.
    is_split = not (image.rgb or image.source.path)
    if path is not None and (is_split or format_of(Path(path)) != PICTURE):
        names = [scene] if scene else scenes(Path(path))
        for name in names[:_SEARCHED_SCENES]:
            yield read_image(path, scene=name, lazy=True), len(names) == 1


def _matching(pixels: AnyArray, planes: AnyArray) -> list[int]:
    return [index for index in range(len(planes)) if _look_alike(pixels, planes[index])]


def _look_alike(one: AnyArray, other: AnyArray) -> bool:
    return np.array_equal(middle(one), middle(other), equal_nan=True)
