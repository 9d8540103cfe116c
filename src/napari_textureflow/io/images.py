"""Reading images, masks and labels, with their axes and their pixel size."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ..compute.graph import is_lazy
from ..core.arrays import AnyArray
from ..core.units import Calibration, calibration, converted_step
from ..measure.channels import COLOURS
from ..measure.image import check_size
from .readers.formats import FORMATS, PICTURE, explaining, format_of, lazy_pixels, open_file
from .readers.stored import Scene, StoredImage

#: The endings of the images that can be read. A Zarr is a folder, and may have any name.
SUFFIXES = tuple(suffix for one in FORMATS for suffix in one.suffixes)
JPEG_SUFFIXES = (".jpg", ".jpeg")

# Larger images are read piece by piece, as they are needed.
_EAGER_BYTES = 1 << 27
_LONGEST_NAME = 60


@dataclass(frozen=True)
class ImageFile:
    """An image as `estimate_flow` takes it."""

    #: ``(*frames, height, width)``, with colours on a last axis or channels on a first one.
    pixels: AnyArray
    channel_axis: int | None
    calibration: Calibration | None
    #: One for each channel, "" if it has none. Empty for one channel without a name.
    channel_names: tuple[str, ...] = ()
    #: A letter for each axis of frames: T for time, Z for depth, and Q for any other.
    frame_axes: str = ""
    #: The distance between planes along Z, in the calibration's unit.
    z_step: float | None = None
    #: The time between frames along T, in seconds.
    frame_interval: float | None = None
    #: The rows at the bottom that hold an SEM's data bar. Their pixels are NaN, and so are masked.
    data_bar: int = 0

    @property
    def frame_steps(self) -> list[tuple[float | None, str | None]]:
        """The step and the unit of each axis of frames; None where the file does not say."""
        depth = self.z_step, self.calibration.unit if self.calibration else None
        known = {"T": (self.frame_interval, "s"), "Z": depth}
        return [known.get(axis, (None, None)) for axis in self.frame_axes]


def scenes(path: str | Path) -> list[str | None]:
    """``[None]`` for a file with one image, otherwise a name for each, safe in a file's name."""
    with open_file(Path(path)) as found:
        return [None] if len(found) == 1 else [*_names(found)]


def parts(path: str | Path) -> list[Path]:
    """The files that hold this file's images: itself, or all those of an OME-TIFF in several.

    Each of them opens as the whole, so a batch measures the first alone.
    """
    path = Path(path)
    with open_file(path) as found:
        names = dict.fromkeys(file.name for scene in found for file in scene.files)
    return [path.with_name(name) for name in names] or [path]


def read_image(path: str | Path, *, scene: str | None = None, lazy: bool = False) -> ImageFile:
    """Read a TIFF of any flavour, CZI, ND2, LIF, MRC, NIfTI, PNG, JPEG, BMP, Zarr or OME-Zarr.

    Parameters
    ----------
    path : str or Path
        The file, or the folder of a Zarr.
    scene : str, optional
        One of the file's `scenes`, if it has several.
    lazy : bool, optional
        Give a Dask array, which is otherwise done only above 128 MiB. PNG, JPEG and BMP never are.

    Returns
    -------
    ImageFile
        Its ``pixels`` at full resolution, their ``channel_axis`` (None if there is one channel),
        and what the file states: ``channel_names``, a ``calibration`` with ``pixel_size`` and
        ``unit``, the ``frame_axes``, the ``z_step`` in that unit, and the ``frame_interval`` in
        seconds.

    Raises
    ------
    ValueError
        If the file is damaged, or has several scenes and none of them is named.

    Notes
    -----
    Axes:

    - Axes of length 1 are dropped. Time and z are frames. The rows of a vertical section run along
      z, and those of a kymograph along time.
    - A Zarr array's axes go by their names. Without names, a last axis of 3 or 4 is colour.
    - tifffile marks a stack of three or four planes as RGB unless it is told otherwise. Such a file
      is read as frames; write ``metadata={"axes": "CYX"}`` and ``photometric="minisblack"`` for
      channels.
    - Pixels are taken as they are stored, as in napari: neither a JPEG's EXIF rotation nor a
      NIfTI's affine is applied. A plane may have up to 1e11 pixels.
    - The data bar that an FEI microscope's tags state becomes NaN, so that the image keeps its size
      and its labels still fit. Mask any other bar yourself.

    Channels:

    - A photograph's are ``red``, ``green`` and ``blue``. A LIF's are named by their dye, or else
      their display colour. The wavelengths of a spectral scan are channels. Channels that are each
      in colour become grey.
    - Alpha is a mask. The fourth sample of a TIFF is alpha only if it is marked so, and is opaque
      in most places where it is not clear.
    - A palette picture is read in its colours. Grey data under a lookup table, whose colours change
      smoothly from each value to the next, is read by its values.

    Units:

    - A length that pint knows gets its usual symbol, so ``um`` and ``micron`` are ``µm``, and
      converts to any other. Metres become ``µm``. Other units are kept as text.
    - A print resolution is never a pixel size. Nor is an ImageJ calibration in inches, or in
      centimetres at 1 pixel a centimetre or at a usual number of dots per inch.
    - A kymograph has no pixel size, so its angles are in pixels.

    Any file of an OME-TIFF in several opens as the whole, and is refused if one is missing. They
    find each other by name, so do not rename them. If the one file that describes them is gone,
    each of the others opens alone, with a warning.

    Examples
    --------
    >>> import numpy as np
    >>> import tifffile
    >>> from napari_textureflow.io.images import read_image
    >>> pixels = np.zeros((40, 60), np.uint8)
    >>> tifffile.imwrite("a.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    >>> image = read_image("a.tif")
    >>> image.pixels.shape, image.calibration
    ((40, 60), Calibration(pixel_size=(0.25, 0.25), unit='µm'))
    """
    return _read(Path(path), scene, lazy, "image")


def read_mask(path: str | Path) -> AnyArray:
    """An image that is true wherever it does not look black or transparent.

    Under a lookup table, as in ImageJ's inverted masks, it is true wherever it is not zero.
    """
    path = Path(path)
    planes = _planes(_read(path, None, False, "mask"))
    # JPEG leaves faint ripples round every edge.
    lit = planes > (planes.max() / 2 if path.suffix.lower() in JPEG_SUFFIXES else 0)
    return lit.any(axis=0)


def read_labels(path: str | Path) -> AnyArray:
    """An image of whole numbers, 0 outside every region."""
    path = Path(path)
    if path.suffix.lower() in JPEG_SUFFIXES:
        raise ValueError(f"JPEG changes the numbers of labels. Save {path} as TIFF or PNG.")
    planes = _planes(_read(path, None, False, "labels"))
    if len(planes) > 1 and (planes != planes[0]).any():
        raise ValueError(f"{path} is in colour. Save labels as one channel of whole numbers.")
    if planes.dtype.kind != "f":
        return planes[0]
    if (planes % 1 != 0).any():
        raise ValueError(f"{path} is not an image of labels: some of its values are fractions.")
    return planes[0].astype(np.int64)


def _planes(image: ImageFile) -> AnyArray:
    """The channels along the first axis, with transparent pixels black."""
    if image.channel_axis is None:
        return image.pixels[None]
    planes = np.moveaxis(image.pixels, image.channel_axis, 0)
    if image.channel_axis == 0 or len(planes) != 4:
        return planes
    opaque = planes[3:] > 0
    painted = planes[:3] * opaque
    return painted if painted.any() or opaque.all() else opaque  # drawn in black on a clear layer


def _names(found: Sequence[Scene]) -> list[str]:
    """The scenes' names, made safe in a file's name, and distinct even where case is ignored."""
    names = [re.sub(r"[^\w#+=,() -]+", "-", one.name)[-_LONGEST_NAME:].strip("- ") for one in found]
    uses = Counter(name.casefold() for name in names)
    if "" not in uses and max(uses.values()) == 1:
        return names
    digits = len(str(len(names)))
    return [f"{name or 'scene'}-{number:0{digits}}" for number, name in enumerate(names, 1)]


def _read(
    path: Path, scene: str | None, lazy: bool, role: Literal["image", "mask", "labels"]
) -> ImageFile:
    with open_file(path) as found:
        names = _names(found)
        if scene not in names and (scene is not None or len(found) > 1):
            listed = ", ".join(names[:8]) + (", ..." if names[8:] else "")
            raise ValueError(
                f"{path} has {len(names)} scenes ({listed}). Choose one of them."
                if len(found) > 1
                else f"{path} has one image, and no scene {scene!r}."
            )
        index = 0 if scene is None else names.index(scene)
        with explaining(path):
            stored = found[index].describe()
            check_size(stored.shape)
            is_large = math.prod(stored.shape) * stored.dtype.itemsize > _EAGER_BYTES
            if (lazy or is_large) and format_of(path) != PICTURE:
                pixels = lazy_pixels(path, index, stored)
            else:
                pixels = stored.read(tuple(slice(0, size) for size in stored.shape))
            if role != "image":
                stored = replace(stored, data_bar=0)
            if role == "labels" or (role == "mask" and not _shows_black(stored)):
                stored = replace(stored, palette=None)
            if role == "mask" and stored.is_negative:
                pixels = ~pixels if pixels.dtype.kind in "bu" else pixels
            return _arranged(pixels, stored)


def _shows_black(stored: StoredImage) -> bool:
    """Whether a palette has a background. That of a picture of labels may have none."""
    if stored.palette is None:
        return False
    shown = stored.palette.take(np.unique(stored.sample()), axis=0, mode="clip")
    return bool(not shown[:, :3].any(axis=1).all() or not shown[:, 3:].all())


def _arranged(pixels: AnyArray, stored: StoredImage) -> ImageFile:
    """Drop axes of length 1, and put the others in the order of `ImageFile`."""
    kept = [size != 1 for size in stored.shape]
    pixels = pixels[tuple(slice(None) if keep else 0 for keep in kept)]
    axes = [axis for axis, keep in zip(stored.axes, kept, strict=True) if keep]
    # The rows of a vertical section run along Z, and those of a kymograph along T.
    rows = next((axis for axis in "YZT" if axis in axes), "Y")
    if axes.count(rows) != 1 or axes.count("X") != 1:
        raise ValueError("It has no rows and columns.")
    place = {"C": 0, rows: 2, "X": 3, "S": 4}
    pixels = pixels.transpose(sorted(range(len(axes)), key=lambda axis: place.get(axes[axis], 1)))
    frame_axes = "".join(axis if axis in "TZ" else "Q" for axis in axes if axis not in place)
    if stored.palette is not None:
        pixels, axes = _coloured(pixels, stored.palette), [*axes, "S"]
    pixels, channel_axis, names = _with_channels(pixels, axes, stored.channel_names)
    if stored.data_bar:
        blank = np.zeros(stored.shape[stored.axes.index(rows)], np.float32)
        blank[-stored.data_bar :] = np.nan
        pixels = pixels + (blank[:, None, None] if channel_axis == -1 else blank[:, None])
    height, width, depth, time = (stored.steps.get(axis, (0, "")) for axis in (rows, *"XZT"))
    size = calibration(height, width)
    size = size and size.converted("µm" if size.unit == "m" else None)
    z_step = converted_step(depth, size.unit) if size and "Z" in frame_axes else None
    interval = converted_step(time, "s") if "T" in frame_axes else None
    return ImageFile(
        pixels, channel_axis, size, names, frame_axes, z_step, interval, stored.data_bar
    )


def _coloured(indices: AnyArray, palette: AnyArray) -> AnyArray:
    if not is_lazy(indices):
        return palette.take(indices, axis=0, mode="clip")
    chunks = (*indices.chunks, palette.shape[1:])
    meta = np.empty((0,) * len(chunks), palette.dtype)
    return indices.map_blocks(_coloured, palette, chunks=chunks, new_axis=indices.ndim, meta=meta)


def _with_channels(
    pixels: AnyArray, axes: Sequence[str], names: Sequence[str]
) -> tuple[AnyArray, int | None, tuple[str, ...]]:
    """The pixels, their axis of channels, and the names of those."""
    if "S" in axes:
        if pixels.shape[-1] == 2:  # grey and alpha
            pixels = pixels[..., [0, 0, 0, 1]]
        if "C" not in axes:
            return pixels, -1, COLOURS[: pixels.shape[-1]]
        pixels = pixels[..., :3].mean(axis=-1, dtype=np.float32)  # each channel is in colour
    if "C" not in axes:
        return pixels, None, tuple(names) if len(names) == 1 and names[0] else ()
    if tuple(names) in (COLOURS, COLOURS[:3]):  # or they would pass for a photograph's
        names = [name.title() for name in names]
    return pixels, 0, tuple(names) if len(names) == len(pixels) else ("",) * len(pixels)
