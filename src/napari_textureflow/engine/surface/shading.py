"""The light that falls on a surface, apart from its texture."""

import math

import numpy as np

from ...compute.gaussian import interpolate
from ...compute.pyramid import Pyramid
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .chart import Chart

#: Brightness is blurred by this many wavelengths, which leaves under 1% of a wave.
_SIGMA = 0.5
#: This share of the surface has no more than full light, and no part has more than so much.
_LIT, _BRIGHTEST = 0.85, 1.1


def find_shading(chart: Chart, brightness: Floats, opacity: Floats, waves: Array) -> Floats:
    """At each pixel: 1 in full light, and less in shade.

    It is the surface's brightness, blurred at each place just enough to remove these waves of the
    flat texture.
    """
    pixels = Lattice.of_pixels(brightness.shape)
    sigmas = _SIGMA / np.linalg.norm(waves @ chart.slopes, axis=-1).min(axis=1)
    depths = 2 * np.log2(sigmas.clip(1, max(*pixels.shape, 4) / 4), dtype=np.float32) + 0.5
    depths = interpolate(depths[None, chart.mesh.nearest], chart.mesh.grid, pixels)[0]
    weights = opacity**8  # the outline's pixels are mixed with what lies behind
    pyramid = Pyramid(np.stack([weights * brightness, weights]), (0.0, 0.0), _half_octaves)
    light = np.zeros_like(brightness)
    for depth in range(math.floor(depths.min()), math.ceil(depths.max()) + 1):
        level = pyramid.level(depth)
        total, weight = interpolate(level.pixels, level.grid, pixels) + np.float32(1e-9)
        light += (1 - abs(depths - depth)).clip(0) * total / weight
    shading: Floats = (light / np.quantile(light[chart.region], _LIT)).clip(max=_BRIGHTEST)
    return shading


def _half_octaves(depth: int) -> tuple[float, float]:
    """The step and the sigma of a level."""
    return 2.0 ** max(depth // 2 - 1, 0), 2 ** (depth / 2) if depth else 0.0
