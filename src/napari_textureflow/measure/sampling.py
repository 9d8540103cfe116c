"""The parts of an image from which its levels and the automatic choices are learned."""

import itertools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..compute.graph import is_lazy, run_graph
from ..core.arrays import Array
from ..core.progress import Progress, part, silent
from .image import Image, merged

Item = TypeVar("Item")

#: How many crops stand for a large plane, or for several planes together.
CROPS = 16
_CROP_SIDE = 256
_WHOLE_PLANE = 1100 * 1100  # up to this many pixels, a plane is its own sample
_CANDIDATES = 1024  # enough to find a specimen that covers a hundredth of its slide
_SPECKS = 3  # this many crops may owe their contrast to dirt
_FAINT = 0.25  # crops with less than this share of the best ones' contrast are mostly empty
_CORE_SIDE = 32  # of the cubes of a volume that are ranked by their contrast
_CORES = 64
_AROUND = 48  # how many voxels around a chosen cube are read with it

#: Raw pixels ``(channels, *shape)`` and their mask, if any.
Crop = tuple[Array, Array | None]
Box = tuple[slice, ...]


def sample_plane(plane: Image, progress: Progress = silent) -> list[Crop]:
    """All of a small plane, or crops of a large one."""
    if plane.shape[0] * plane.shape[1] > _WHOLE_PLANE:
        return crop_plane(plane, CROPS, progress)
    return _read(plane, [(slice(None), slice(None))], progress)


def crop_plane(plane: Image, count: int, progress: Progress) -> list[Crop]:
    """Up to `count` crops from where the plane has content. They depend on its pixels alone."""
    rows, cols = (_centred_slices(size, _CROP_SIDE) for size in plane.shape)
    boxes: list[Box] = list(itertools.product(rows, cols))
    if plane.mask is not None and len(boxes) > _CANDIDATES:
        strips = _computed([plane.mask[band].any(axis=0) for band in rows], progress)
        covered = [strip[band].any() for strip in strips for band in cols]
        boxes = list(itertools.compress(boxes, covered)) or boxes[:1]
    # Every fifth pixel of a whole crop is the same set from either end.
    return _read(plane, _with_content(plane, boxes, count, _CANDIDATES, 5, progress), progress)


def sample_volume(volume: Image, count: int, progress: Progress) -> list[Crop]:
    """Up to `count` crops of a volume, each around a cube that has content."""

    def along(size: int) -> list[slice]:
        inset = max(min(_CORE_SIDE, size - _CORE_SIDE) // 2, 0)  # so that a crop has some room
        inner = _centred_slices(size - 2 * inset, _CORE_SIDE)
        return [slice(one.start + inset, one.stop + inset) for one in inner]

    cores = list(itertools.product(*map(along, volume.shape)))
    crops = []
    for core in _with_content(volume, cores, count, _CORES, 1, progress):
        # As much on either side, so that the cube stays in the middle.
        room = [min(_AROUND, s.start, n - s.stop) for s, n in zip(core, volume.shape, strict=True)]
        crops.append(tuple(slice(s.start - n, s.stop + n) for s, n in zip(core, room, strict=True)))
    return _read(volume, crops, progress)


def _with_content(
    image: Image, boxes: Sequence[Box], count: int, tries: int, stride: int, progress: Progress
) -> list[Box]:
    """Up to `count` boxes, spread over those of some `tries` that have a fair contrast."""
    order = np.random.default_rng(0).permutation(len(boxes))
    for start in range(0, len(boxes), tries):  # one round, unless the image is nearly blank
        tried = [boxes[index] for index in order[start : start + tries]]
        contrast = np.array([_contrast(*crop) for crop in _read(image, tried, progress, stride)])
        if contrast.any():
            break
    ranked = np.argsort(-contrast, kind="stable")
    varied = int(np.count_nonzero(contrast))
    best = contrast[ranked[min(varied // 16, _SPECKS)]]
    kept = max(int((contrast >= _FAINT * best).sum()), min(count, varied))
    return spread([tried[index] for index in ranked[:kept]], count)


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _centred_slices(size: int, most: int) -> list[slice]:
    """Equal slices from one end of an axis to the other, the same from either end."""
    side = min(size, most)
    count = -(-size // side)
    starts = [round(index * (size - side) / max(count - 1, 1)) for index in range(count)]
    return [slice(start, start + side) for start in starts]


def _read(plane: Image, boxes: Sequence[Box], progress: Progress, stride: int = 1) -> list[Crop]:
    boxes = [tuple(slice(one.start, one.stop, stride) for one in box) for box in boxes]
    pixels = _computed([plane.pixels[:, *box] for box in boxes], progress)
    if plane.mask is None:
        return [(crop, None) for crop in pixels]
    return list(zip(pixels, _computed([plane.mask[box] for box in boxes], progress), strict=True))


def _computed(arrays: list[Array], progress: Progress) -> Sequence[Array]:
    # How many reads are to come is not known, so these can be cancelled but report no advance.
    return run_graph(*arrays, progress=part(progress, 0, 0)) if is_lazy(arrays[0]) else arrays


def _contrast(raw: Array, mask: Array | None) -> float:
    """The mean deviation, with masked pixels counting as none."""
    grey = merged(raw, mask, colour=False)
    values = grey[np.isfinite(grey)].astype(np.float64)
    return float(np.abs(values - values.mean()).sum() / grey.size) if values.size else 0.0
