"""A volume of fibres whose directions are known."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.arrays import Floats


@dataclass(frozen=True)
class VolumeSample:
    """A volume, and its fibres' true directions.

    Parameters
    ----------
    volume : (Z, Y, X) ndarray
    direction : (Z, Y, X, 3) ndarray
        Unit vectors in (z, y, x) order; NaN outside the specimen.
    axis : ((z, y, x), (z, y, x))
        Two points on the axis about which the fibres wind.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> samples.wound_tube(32).direction.shape
    (32, 32, 32, 3)
    """

    volume: Floats
    direction: Floats
    axis: tuple[tuple[float, float, float], tuple[float, float, float]]


def wound_tube(size: int = 96, *, noise: float = 0.1, seed: int = 0) -> VolumeSample:
    """Draw a tube of fibres along z, whose helix angle turns from 60° inside to -60° outside.

    The fibres of a heart's wall turn in that way.

    Parameters
    ----------
    size : int, optional
        The side of the volume, in cubic voxels.
    noise : float, optional
        Its deviation, relative to a fibre's brightness.
    seed : int, optional

    Returns
    -------
    VolumeSample

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> samples.wound_tube(32).volume.shape
    (32, 32, 32)
    """
    rng, centre = np.random.default_rng(seed), (size - 1) / 2
    inner, outer = 0.15 * size, 0.45 * size

    def helix(radius: Floats) -> Floats:
        return np.asarray(np.radians(60 - 120 * (radius - inner) / (outer - inner)))

    # Fibres are as long as the volume, and start beyond its ends too.
    count = round(0.03 * 2 * np.pi * (outer**2 - inner**2))
    radius = np.sqrt(rng.uniform(inner**2, outer**2, (count, 1))).astype(np.float32)
    run = np.arange(-size / 2, size / 2, 0.25)
    height = rng.uniform(-size / 2, 1.5 * size, (count, 1)) + run * np.sin(helix(radius))
    turn = rng.uniform(0, 2 * np.pi, (count, 1)) + run * np.cos(helix(radius)) / radius
    points = np.stack([height, centre - radius * np.sin(turn), centre + radius * np.cos(turn)], -1)
    # Counted on a grid twice as fine, so that fibres have no steps.
    fine = np.histogramdd(points.reshape(-1, 3), 2 * size, [(-0.5, size - 0.5)] * 3)[0]
    blurred = ndimage.gaussian_filter(fine.astype(np.float32), 2.0)
    volume = blurred.reshape(size, 2, size, 2, size, 2).sum(axis=(1, 3, 5)) * (np.pi / 2)
    volume += rng.normal(0, noise, volume.shape)

    y, x = np.mgrid[:size, :size] - centre + 1e-9
    radii = np.hypot(y, x)
    around = np.cos(helix(radii)) / radii
    plane = np.stack([np.sin(helix(radii)), -x * around, y * around], -1).astype(np.float32)
    plane[(radii < inner) | (radii > outer)] = np.nan
    axis = (0.0, centre, centre), (size - 1.0, centre, centre)
    return VolumeSample(volume, np.repeat(plane[None], size, axis=0), axis)
