"""An image's pixel size: its layer's scale, or else what the user typed, or else its file's."""

import re

import numpy as np
from napari.layers import Image

from ...core.geometry import PIXEL
from ...core.units import Calibration, calibration, conversion_factor, is_length
from ...measure.image import checked_pixel_size
from .origin import origin_of
from .placement import UNNAMED, Placement

#: In an image's metadata: the pixel size that the user typed for it.
TYPED_KEY = "textureflow pixel size"
#: There too, once the layer has a typed size: that size, and the one that it had before.
SCALED_KEY = "textureflow scaled"
_NUMBER = r"(\d*\.?\d+(?:e-?\d+)?)"
_TYPED = re.compile(rf"{_NUMBER}\s*(?:x\s*{_NUMBER}\s*)?(?:x\s*{_NUMBER})?\s*([^\W\d]+)")


def calibration_of(image: Image) -> Calibration | None:
    """The size of an image's pixels, if anything says."""
    if (typed := image.metadata.get(TYPED_KEY)) and can_be_typed(image):
        return _parse(typed, 2)
    return known_calibration(image)


def known_calibration(image: Image) -> Calibration | None:
    """The pixel size that the layer states or implies, whatever is typed."""
    return layer_calibration(image) or implied_calibration(image)


def voxel_size_of(image: Image) -> Calibration:
    """The size of a stack's voxels. It raises if that is not known: directions depend on it."""
    is_typed = (typed := image.metadata.get(TYPED_KEY, "")) and can_be_typed(image, 3)
    if size := _parse(typed, 3) if is_typed else known_voxel_size(image):
        return size
    raise ValueError(
        f"“{image.name}” has no voxel size: the distance between its planes is not known. Type "
        "Voxel size under Settings, such as 2 x 0.5 x 0.5 um, or 1 unit for cubes of any size."
    )


def known_voxel_size(image: Image) -> Calibration | None:
    """The voxel size that a layer's scale gives, with its file's where that says nothing."""
    placement, stated = Placement.of(image), origin_of(image).voxel
    sides, (z_unit, _, unit) = placement.sides(3), placement.units[-3:]
    plane = known_calibration(image)
    if is_length(z_unit) and is_length(unit):
        return Calibration(sides, placement.unit)
    if z_unit != PIXEL:  # such as a time
        return None
    if stated is not None and plane is not None and sides[0] == 1:
        depth = stated.pixel_size[0] * conversion_factor(stated.unit, plane.unit)
        return Calibration((depth, *plane.pixel_size), plane.unit)
    if sides == (1, 1, 1) or (sides[0] == 1 and is_length(unit)):
        return None
    # A scale without a unit for z is taken to be in that of the plane.
    if plane is None or sides[1:] == (1, 1):
        return stated or Calibration(sides, UNNAMED)
    return Calibration((sides[0] * plane.pixel_size[1] / sides[2], *plane.pixel_size), plane.unit)


def can_be_typed(image: Image, ndim: int = 2) -> bool:
    """Whether a typed pixel size counts: the layer has none, or only its file's or a typed one."""
    lacks_depth = ndim == 3 and not is_length(Placement.of(image).units[-3])
    is_free = layer_calibration(image) is None or is_from_file(image)
    return lacks_depth or is_free or scaled_size(image) is not None


def scaled_size(image: Image) -> Calibration | None:
    """The typed pixel size that the layer was given, if it still has it."""
    size: Calibration | None = image.metadata.get(SCALED_KEY, [None])[0]
    return size if _are_equal(size, layer_calibration(image)) else None


def is_from_file(image: Image) -> bool:
    """Whether an image's pixel size, if none is typed, is the one in its file."""
    known = known_calibration(image)
    return _are_equal(known, origin_of(image).calibration)


def _are_equal(one: Calibration | None, other: Calibration | None) -> bool:
    if one is None or other is None:
        return False
    return one.unit == other.unit and np.allclose(one.pixel_size, other.pixel_size, atol=0)


def describe(size: Calibration, digits: str = "") -> str:
    """A pixel size as the user would type it."""
    listed = size.pixel_size if len(set(size.pixel_size)) > 1 else size.pixel_size[:1]
    sides = " x ".join(f"{side:{digits}}" for side in listed)
    return f"{sides} {size.unit}"


def _parse(text: str, ndim: int) -> Calibration | None:
    match = _TYPED.fullmatch(text.strip().replace(",", "."))
    if match is None:
        raise ValueError(f"“{text}” is no pixel size. Type it with its unit, such as 0.25 um.")
    *numbers, unit = filter(None, match.groups())
    if 1 < len(numbers) < ndim:
        raise ValueError(f"“{text}” is no voxel size. Type z, y and x, such as 2 x 0.5 x 0.5 um.")
    sides = checked_pixel_size([float(one) for one in numbers * ndim][-ndim:], ndim)
    plane = calibration((sides[-2], unit), (sides[-1], unit))
    return plane and Calibration(sides, plane.unit)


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
