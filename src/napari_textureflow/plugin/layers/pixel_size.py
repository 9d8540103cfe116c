"""An image's pixel size: its layer's scale, or else what the user typed, or else its file's."""

import re

import numpy as np
from napari.layers import Image

from ...core.units import Calibration, calibration, is_length
from ...measure.image import checked_pixel_size
from .origin import origin_of
from .placement import Placement

#: In an image's metadata: the pixel size that the user typed for it.
TYPED_KEY = "textureflow pixel size"
_NUMBER = r"(\d*\.?\d+(?:e-?\d+)?)"
_TYPED = re.compile(rf"{_NUMBER}\s*(?:x\s*{_NUMBER})?\s*([^\W\d]+)")


def calibration_of(image: Image) -> Calibration | None:
    """The size of an image's pixels, if anything says."""
    if (typed := image.metadata.get(TYPED_KEY)) and can_be_typed(image):
        return _parse(typed)
    return layer_calibration(image) or implied_calibration(image)


def can_be_typed(image: Image) -> bool:
    """Whether a typed pixel size counts: the layer has none, or only its file's."""
    return layer_calibration(image) is None or is_from_file(image)


def is_from_file(image: Image) -> bool:
    """Whether an image's pixel size, if none is typed, is the one in its file."""
    known, stated = (
        layer_calibration(image) or implied_calibration(image),
        origin_of(image).calibration,
    )
    if known is None or stated is None:
        return False
    return known.unit == stated.unit and np.allclose(known.pixel_size, stated.pixel_size, atol=0)


def describe(size: Calibration, digits: str = "") -> str:
    """A pixel size as the user would type it."""
    sides = " x ".join(f"{side:{digits}}" for side in dict.fromkeys(size.pixel_size))
    return f"{sides} {size.unit}"


def _parse(text: str) -> Calibration | None:
    match = _TYPED.fullmatch(text.strip().replace(",", "."))
    if match is None:
        raise ValueError(f"“{text}” is no pixel size. Type it with its unit, such as 0.25 um.")
    height, width = checked_pixel_size((float(match[1]), float(match[2] or match[1])))
    return calibration((height, match[3]), (width, match[3]))


def layer_calibration(image: Image) -> Calibration | None:
    """The pixel size that a layer's own scale and units give, if both sides are lengths."""
    placement = Placement.of(image)
    is_known = all(map(is_length, placement.units[-2:]))
    return Calibration(placement.pixel_size, placement.unit) if is_known else None


def implied_calibration(image: Image) -> Calibration | None:
    """The pixel size in a layer's file, unless the layer has a scale that contradicts it.

    napari's own reader drops the pixel size, and others set the scale but not its unit.
    """
    placement, stated = Placement.of(image), origin_of(image).calibration
    if not placement.is_calibrated:
        return stated
    if stated is not None:
        decades = np.log10(np.divide(placement.pixel_size, stated.pixel_size))
        if np.allclose(decades, decades[0].round(), rtol=0, atol=0.004):  # as in another unit
            return stated
    is_kymograph = len(set(placement.units[-2:])) > 1
    return None if is_kymograph else Calibration(placement.pixel_size, placement.unit)
