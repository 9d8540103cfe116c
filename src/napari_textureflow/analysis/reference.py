"""The direction that a region's angles are measured from: its long axis, or one that is given."""

import math
from typing import Literal, TypeAlias

import numpy as np

from ..core import angles
from ..core.arrays import Array
from .blocks import Frame

#: Degrees, or each region's own long axis.
Reference: TypeAlias = float | Literal["axis"]

#: A region that is less elongated than this has no long axis: a few pixels would turn it.
_LEAST_ASPECT_RATIO = 1.05


def check_reference(reference: Reference) -> None:
    """Refuse what is neither an angle nor "axis"."""
    if reference != "axis" and (isinstance(reference, str) or not math.isfinite(reference)):
        raise ValueError(f"The reference must be an angle in degrees or 'axis', not {reference!r}.")


def reference_angles(frame: Frame, reference: Reference) -> tuple[Array, Array]:
    """Each region's reference in degrees, or NaN if it has no long axis; and its aspect ratio.

    The axis and the ratio are those of the ellipse that has the region's second moments.
    """
    pixels, (height, width) = frame.extents.pixels, frame.flow.pixel_size
    known = np.where((pixels > 0) & (not frame.is_whole), pixels, np.nan)
    row, col, row_row, col_col, row_col = frame.extents.moments.T / known
    # A pixel is a rectangle, whose own variance is a twelfth.
    yy = (row_row - row**2 + 1 / 12) * height**2
    xx = (col_col - col**2 + 1 / 12) * width**2
    elongation = xx - yy - 2j * (row_col - row * col) * height * width
    aspect_ratio = np.sqrt((xx + yy + abs(elongation)) / (xx + yy - abs(elongation)))
    if reference != "axis":
        return np.full(len(pixels), float(reference)), aspect_ratio
    angle = angles.wrap(np.angle(elongation, deg=True) / 2)
    return np.where(aspect_ratio >= _LEAST_ASPECT_RATIO, angle, np.nan), aspect_ratio


def relative_columns(
    frame: Frame, reference: Reference, mean: Array, order: Array, period: float
) -> dict[str, Array]:
    """How each region's `mean` angle and `order` lie to its reference."""
    start, aspect_ratio = reference_angles(frame, reference)
    if reference == "axis" and period > angles.AXIAL:  # an axis has no head or tail
        relative = abs(angles.difference(mean, start))
    else:
        relative = abs(angles.difference(mean, start, period))
    along = np.where(order == 0, 0 * start, order * np.cos(2 * np.pi * relative / period))
    return {
        "aspect_ratio": aspect_ratio,
        "reference_angle": start,
        "relative_angle": relative,
        "alignment": along,
    }
