"""Wide Gaussian blurs, at a cost that does not grow with their width."""

import math
from collections.abc import Callable
from functools import lru_cache

from ..core.arrays import Floats
from ..core.lattice import Lattice
from .gaussian import blur, resample

#: The sigmas, in coarse points, with which planes are taken to a coarse grid and back.
_THERE, _BACK = 0.5, 0.55
#: The coarse grid goes on by so many points beyond the planes, as far as those Gaussians reach.
_BEYOND = 2
#: The whole blur spans at least so many coarse points, so that little is aliased.
_LEAST_SIGMA = 2.5


def wide_blur(planes: Floats, sigma: float) -> Floats:
    """`blur`, to about a percent."""
    return on_coarse_grid(planes, sigma, lambda coarse, rest, _: blur(coarse, rest))


def on_coarse_grid(
    planes: Floats, sigma: float, smooth: Callable[[Floats, float, float], Floats]
) -> Floats:
    """Smooth planes over `sigma` points, on as coarse a grid as that allows.

    ``smooth(coarse, rest, spread)`` gets the coarse planes, the sigma that is left to it, and the
    sigma by which they have already been spread. Its result must vary as slowly as a blur's.
    """
    step = math.floor(sigma / _LEAST_SIGMA)
    if step < 2:
        return smooth(planes, sigma, 0.0)
    fine, coarse = _grids(planes.shape[1:], step)
    rest = math.sqrt((sigma / step) ** 2 - _THERE**2 - _BACK**2)
    smoothed = smooth(resample(planes, fine, coarse, _THERE * step), rest, _THERE)
    return resample(smoothed, coarse, fine, _BACK * step)


@lru_cache(maxsize=64)
def _grids(shape: tuple[int, ...], step: int) -> tuple[Lattice, Lattice]:
    padded = [size + 2 * _BEYOND * step for size in shape]
    coarse = Lattice.centred(padded, (step, step)).shifted([-_BEYOND * step] * 2)
    return Lattice.of_pixels(shape), coarse
