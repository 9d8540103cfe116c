"""Woven cloth that hangs in folds."""

import numpy as np
from scipy import ndimage

from ..core.angles import wrap
from ..core.arrays import Array
from ..pictures.colours import to_bytes
from .sample import Sample, places

#: The distance between the check's bands, in pixels: along the weft, and along the warp.
_REPEAT = 15.0, 18.0
_WHITE, _WEFT, _WARP = np.array([[0.97, 0.95, 0.9], [0.62, 0.3, 0.33], [0.8, 0.42, 0.36]])
_WALL = (0.2, 0.25, 0.3)


def draped_cloth(size: int = 512, *, seed: int = 0, noise: float = 0.01) -> Sample:
    """Draw a length of gingham that hangs in folds before a plain wall.

    Parameters
    ----------
    size : int, optional
        The image's side, in pixels.
    seed : int, optional
        The same seed gives the same image.
    noise : float, optional
        The deviation of the noise, as a share of white.

    Returns
    -------
    Sample
        Its angles are those of the weft, which runs across the folds.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> samples.draped_cloth(128).image.shape
    (128, 128, 3)
    """
    random = np.random.default_rng(seed)
    z = places(2 * size).astype(complex)  # twice as fine, so that edges are smooth
    drop = (1 - z.imag) / 2
    # The folds fan out and deepen toward the hem.
    across = z.real / (0.8 + 0.2 * drop)
    phase, depth = 7.5 * across + random.uniform(-0.5, 0.5), 0.15 + 0.85 * drop
    x = z.real * (1.08 - 0.08 * drop) + 0.016 * depth * np.sin(2 * phase)
    y = z.imag + 0.055 * depth * np.cos(phase) - 0.08 * z.real**2
    cloth = (abs(x) < 0.88) & (y > -0.88) & (y < 0.84)
    light = 0.76 - 0.24 * depth * np.sin(phase + 0.5)
    colours = _gingham(x * size / 2, y * size / 2) * light[..., None]
    image = np.where(cloth[..., None], colours, _WALL)
    image = ndimage.gaussian_filter(image, 1, axes=(0, 1))[::2, ::2]
    down, right = np.gradient(y)
    weft = np.where(cloth, wrap(np.degrees(np.arctan2(right, down))), np.nan)[::2, ::2]
    side = min(max(size // 6, 64), size // 2)
    return Sample(
        to_bytes(image + random.normal(0, noise, image.shape)),
        (wrap(weft.astype(np.float32)),),
        patch_box=(size // 8, (size - side) // 2, side, side),
    )


def _gingham(x: Array, y: Array) -> Array:
    """Each dyed band takes its share of the light, so the cloth is darkest where two cross."""
    warp, weft = (
        (at / repeat % 1 < 0.5)[..., None] for at, repeat in zip((x, y), _REPEAT, strict=True)
    )
    colours: Array = _WHITE * np.where(warp, _WARP, 1) * np.where(weft, _WEFT, 1)
    return colours
