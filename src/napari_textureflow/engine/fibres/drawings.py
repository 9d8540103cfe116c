"""What a program drew into a picture: padding, seams and data bars.

A recorded picture has noise, so its neighbouring pixels mostly differ. What a program drew is
exactly flat and has straight bounds, and is masked. A binary or noiseless image is flat
throughout, and is left as it is.
"""

import numpy as np

from ...compute.jit import kernel
from ...compute.padding import find_padding
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats

#: The widest seam that is bridged, in pixels.
_THIN = 3


def without_drawings(pixels: Floats) -> Floats:
    """``(channels, height, width)``, with NaN for whatever a program drew."""
    grey = _grey(pixels)
    flat = _flat_shares(grey)
    for axis in (0, 1):
        if (drawn := _drawn_rows(flat[axis])).any():
            pixels = pixels.copy()
            _mask_rows(pixels.swapaxes(1, 1 + axis), drawn)
            flat = _flat_shares(grey := _grey(pixels))
    if (padding := find_padding(grey)) is not None:
        return np.where(padding, np.float32(np.nan), pixels)
    return pixels


def _grey(pixels: Floats) -> Floats:
    """A plane that is flat only where every channel is."""
    return np.asarray(pixels[0] if len(pixels) == 1 else pixels[0] + 2 * pixels[1] + 4 * pixels[2])


def _mask_rows(pixels: Floats, drawn: Array) -> None:
    """A thin seam is bridged instead, since every filter that touches a mask loses by it."""
    pixels[:, drawn] = np.nan
    rows = np.flatnonzero(~drawn)
    for at in np.flatnonzero((np.diff(rows) > 1) & (np.diff(rows) <= _THIN + 1)):
        above, below = rows[at : at + 2]
        ends = pixels[:, above], pixels[:, below]
        pixels[:, above : below + 1] = np.linspace(*ends, below - above + 1, axis=1)


def _flat_shares(plane: Floats) -> tuple[Array, Array]:
    """In each row, and in each column, the share of the steps between pixels that are 0."""
    plane = np.require(plane, np.float32, ["C", "W"])
    rows = np.zeros((2, len(plane)), np.int32)

    def count(start: int, stop: int) -> Array:
        cols = np.zeros((2, plane.shape[1]), np.int32)
        _count_steps(plane, start, stop, rows, cols)
        return cols

    cols = np.sum(in_bands(count, len(plane), values=plane.size), axis=0)
    return rows[0] / np.maximum(rows[1], 1), cols[0] / np.maximum(cols[1], 1)


@kernel
def _count_steps(plane: Floats, start: int, stop: int, rows: Array, cols: Array) -> None:
    """Count the steps that are 0, and those that are known, along some rows and down to them."""
    for row in range(start, stop):
        flat = known = 0
        for col in range(plane.shape[1] - 1):
            step = plane[row, col + 1] - plane[row, col]
            flat, known = flat + (step == 0), known + (step == step)
        rows[0, row], rows[1, row] = flat, known
        for col in range(plane.shape[1] if row else 0):
            step = plane[row, col] - plane[row - 1, col]
            cols[0, col] += step == 0
            cols[1, col] += step == step


def _drawn_rows(flat: Array) -> Array:
    """Which rows are a seam, or belong to a band along the top or the bottom, by `_flat_shares`."""
    drawn = flat == 1
    if drawn.all() or np.median(flat[~drawn]) > 0.5:
        return np.zeros(len(flat), bool)
    for shares, marked in ((flat, drawn), (flat[::-1], drawn[::-1])):
        depth = np.argmax(shares <= 0.5)
        if depth and shares[depth - 1] - shares[depth] > 0.5:
            marked[:depth] = True
    return np.asarray(drawn)
