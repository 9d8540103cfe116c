"""The light that falls on a surface, apart from its texture."""

import numpy as np

from ...compute.gaussian import interpolate
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .chart import Chart

#: Each pixel counts by this power of its brightness. The light shows best on the texture's pale
#: parts, and their mean does not depend on how much of a window its dark parts take.
_POWER = 3
#: This share of the surface has no more than full light.
_LIT = 0.85


def find_shading(chart: Chart, brightness: Floats, opacity: Floats, sigma: float) -> Floats:
    """At each pixel: 1 in full light, and less in shade.

    Detail under `sigma` on the flat texture is taken for the texture's own.
    """
    values = brightness[chart.region].astype(float) + 1e-3
    weights = (opacity[chart.region] ** 8 + 1e-6) * values**_POWER
    total, weight = chart.smoother(sigma)(chart.totals([weights * values, weights])).T
    light: Array = total / weight.clip(1e-30)
    light = (light / np.quantile(light, _LIT))[chart.mesh.nearest].astype(np.float32)
    return interpolate(light[None], chart.mesh.grid, Lattice.of_pixels(brightness.shape))[0]
