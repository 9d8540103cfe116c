"""The structure tensor, which is exact where a single line or one set of stripes is all there is.

It is short, so it follows tight bends and is not biased by a border, as long filters are.
"""

import numpy as np

from ...compute.gaussian import resample_rows, resampling_taps
from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...compute.simd import LANE, LANES, is_number, load, store, where, zeros
from ...core.arrays import Floats
from ...core.lattice import Lattice

# The two sides of the eighth-order compact difference (Lele 1992): the slope filter is the
# derivative of the smoothing one, so the gradient favours no direction.
_SMOOTH = np.array([1 / 36, 4 / 9, 1, 4 / 9, 1 / 36], np.float32)
_SLOPE = np.array([-25 / 216, -20 / 27, 0, 20 / 27, 25 / 216], np.float32)
#: The sigma of the tensor's window, in cells.
_WINDOW = 0.8
_BAND_CELLS = 1 << 14  # their pixels' products stay in the cache


def structure_tensor(pixels: Floats, grid: Lattice, cells: Lattice) -> Floats:
    """``(3, rows, cols)``: the gradients' energy, and that times cos and sin of twice their angle.

    `pixels` are ``(channels, *grid.shape)``.
    """
    down, across = resampling_taps(grid, cells, _WINDOW * cells.step[0])
    sums = np.empty((3, *cells.shape), np.float32)

    def fill(start: int, stop: int) -> None:
        top, bottom = down.first[start], down.first[stop - 1] + down.weights.shape[1]
        products = np.zeros((3, bottom - top, grid.shape[1]), np.float32)
        _products(pixels, top, products)
        resample_rows(products, top, down, across, start, stop, sums)

    most = max(_BAND_CELLS // cells.shape[1], 32)
    in_bands(fill, cells.shape[0], most=most, values=8 * sums.size)
    return sums


@kernel
def _products(pixels: Floats, top: int, out: Floats) -> None:
    """Put the products of the slopes in `out`, whose first row is the pixels' `top`."""
    channels, height, width = pixels.shape
    for row in range(max(top, 2), min(top + out.shape[1], height - 2)):
        for col in range(2, width - 2, LANES):
            downs = rights = mixed = zeros()
            for channel in range(channels):
                down = right = zeros()
                for x in range(5):
                    smooth = slope = zeros()
                    for y in range(5):
                        values = load(pixels, (channel, row + y - 2, col + x - 2))
                        smooth, slope = smooth + _SMOOTH[y] * values, slope + _SLOPE[y] * values
                    down, right = down + _SMOOTH[x] * slope, right + _SLOPE[x] * smooth
                downs, rights, mixed = downs + down**2, rights + right**2, mixed + down * right
            valid = is_number(mixed) & (load(LANE, 0) < width - 2 - col)
            store(out, (0, row - top, col), where(valid, downs + rights, 0.0))
            store(out, (1, row - top, col), where(valid, downs - rights, 0.0))
            store(out, (2, row - top, col), where(valid, 2.0 * mixed, 0.0))
