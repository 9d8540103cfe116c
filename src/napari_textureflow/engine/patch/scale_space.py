"""Reading a plane through any linear map, as sharply as the spacing of the samples allows."""

import math
from typing import NamedTuple

import numpy as np

from ...compute.jit import doubles, kernel
from ...compute.matrices import vectors
from ...compute.pyramid import Pyramid
from ...compute.simd import LANES, anywhere, floor, gather_pairs, load, store, where, zeros
from ...core.arrays import Array, Floats
from ...core.progress import Progress, silent
from .grids import Plane

#: The sigma of the blur that pixels have to begin with.
PIXEL_BLUR = 0.5


class ScaleSpace(NamedTuple):
    """A plane at blurs half an octave apart."""

    #: All levels, end to end.
    values: Floats
    #: For each level: its start in `values`, rows, columns, step, first row and column, and sigma.
    layout: Array

    @classmethod
    def of(cls, plane: Plane, most_blur: float, progress: Progress = silent) -> "ScaleSpace":
        """With levels up to a sigma of `most_blur` pixels."""
        count = max(math.ceil(2 * math.log2(most_blur / PIXEL_BLUR)), 0) + 1
        pyramid, levels = Pyramid(plane.pixels, plane.centre, _half_octaves), []
        for depth in range(count):
            levels.append(pyramid.level(depth))
            progress((depth + 1) / count)
        starts = np.cumsum([0] + [level.pixels.size for level in levels[:-1]])
        layout = [
            (start, *grid.shape, grid.step[0], *grid.origin, _half_octaves(depth)[1])
            for depth, (start, (_, grid, _)) in enumerate(zip(starts, levels, strict=True))
        ]
        return cls(np.concatenate([level.pixels.ravel() for level in levels]), np.array(layout))

    def sample(
        self, positions: Array, matrices: Array, pattern: Floats, blur: Array
    ) -> tuple[Floats, Array]:
        """The plane at ``position + matrix @ point``, for each point of a pattern. NaN outside it.

        `positions` are ``(n, 2)`` rows and columns. `matrices`, ``(n, 2, 2)``, and `pattern`,
        ``(2, points)``, have x right and y up. Each position is read from the level whose sigma is
        nearest to its `blur`, and those sigmas are returned too.
        """
        return sample(self, doubles(positions), doubles(matrices), doubles(blur), pattern)


def _half_octaves(depth: int) -> tuple[float, float]:
    """The step and the sigma of a level."""
    return 2.0 ** max(depth // 2 - 1, 0), PIXEL_BLUR * 2 ** (depth / 2)


@kernel
def sample(
    space: ScaleSpace, positions: Array, matrices: Array, blur: Array, pattern: Floats
) -> tuple[Floats, Array]:
    """`ScaleSpace.sample`, for kernels. Interpolation is bilinear."""
    (values, layout), sigmas = space, np.empty(len(blur))
    size = len(blur) * pattern.shape[1]
    samples = vectors(size // LANES + 1).ravel()[:size].reshape(len(blur), pattern.shape[1])
    for index in range(len(samples)):
        depth = min(max(round(2 * math.log2(blur[index] / PIXEL_BLUR)), 0), len(layout) - 1)
        start, rows, cols, step, first_row, first_col, sigmas[index] = layout[depth]
        level = values[int(start) : int(start + rows * cols)].reshape(int(rows), int(cols))
        row = (positions[index, 0] - first_row) / step
        col = (positions[index, 1] - first_col) / step
        xx, xy = matrices[index, 0, 0] / step, matrices[index, 0, 1] / step
        yx, yy = matrices[index, 1, 0] / step, matrices[index, 1, 1] / step
        for k in range(0, pattern.shape[1], LANES):
            right, up = load(pattern, (0, k)), load(pattern, (1, k))
            y, x = row - yx * right - yy * up, col + xx * right + xy * up
            inside = (y >= 0.0) & (y < rows - 1) & (x >= 0.0) & (x < cols - 1)
            seen = zeros()
            if anywhere(inside):  # `simd_math.bilinear` would spend time on the border
                above, above_right = gather_pairs(level, (y, x))
                below, below_right = gather_pairs(level, (floor(y) + 1.0, x))
                above += (x - floor(x)) * (above_right - above)
                below += (x - floor(x)) * (below_right - below)
                seen = above + (y - floor(y)) * (below - above)
            store(samples, (index, k), where(inside, seen, np.nan))
    return samples, sigmas
