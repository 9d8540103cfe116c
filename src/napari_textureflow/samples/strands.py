"""Fibres as a fluorescence microscope shows them."""

import math

import numpy as np
from scipy import ndimage

from ..core.angles import to_vector, wrap
from ..core.arrays import Array, Floats
from .sample import Sample

_PEAK_LEVEL = 1000.0
_BACKGROUND = 0.05
_FULL_WIDTH_IN_SIGMAS = 2.355
_LENGTH_IN_WIDTHS = 30
_WAVES = 6


def fibres(
    size: int = 512,
    *,
    seed: int = 0,
    width: float = 3.0,
    density: float = 0.7,
    noise: float = 0.1,
    waviness: float = 30.0,
    wavelength: float = 300.0,
) -> Sample:
    """Draw bright wavy fibres on a dark ground.

    Parameters
    ----------
    size : int, optional
        The image's side, in pixels.
    seed : int, optional
        The same seed gives the same image.
    width : float, optional
        A fibre's width at half its height, in pixels.
    density : float, optional
        The mean number of fibres over a pixel.
    noise : float, optional
        The shot noise on a typical fibre, as a share of its brightness.
    waviness, wavelength : float, optional
        The deviation of the angle in degrees, and the distance in pixels over which it swings.

    Returns
    -------
    Sample
        Grey, in 16 bits.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> samples.fibres(64).image.shape
    (64, 64)
    """
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 180) + waviness * _waves(size, wavelength, random)
    return _render([angle], width, density, noise, random)


def crossing_fibres(
    size: int = 512,
    *,
    seed: int = 0,
    width: float = 3.0,
    density: float = 0.7,
    noise: float = 0.1,
    waviness: float = 12.0,
    wavelength: float = 400.0,
    crossing: float = 70.0,
) -> Sample:
    """Draw two families of fibres that cross.

    Parameters
    ----------
    size, seed, width, density, noise, waviness, wavelength : optional
        As for `fibres`. Each family has that density.
    crossing : float, optional
        The angle between the families, in degrees.

    Returns
    -------
    Sample
        With a map of angles for each family.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> len(samples.crossing_fibres(64).angles)
    2
    """
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 180) + waviness * _waves(size, wavelength, random)
    return _render([angle, angle + crossing], width, density, noise, random)


def _waves(size: int, wavelength: float, random: np.random.Generator) -> Floats:
    """A smooth random map with a deviation of about 1."""
    steps = np.arange(size, dtype=np.float32)
    total = np.zeros((size, size), np.float32)
    for _ in range(_WAVES):
        frequency = 2 * math.pi / wavelength * random.uniform(0.5, 1.5)
        down, right = (frequency * to_vector(random.uniform(0, 360))).tolist()
        total += np.cos(down * steps[:, None] + (right * steps + random.uniform(0, 2 * math.pi)))
    return total * np.float32(math.sqrt(2 / _WAVES))


def _render(
    families: list[Floats], width: float, density: float, noise: float, random: np.random.Generator
) -> Sample:
    """Draw a family of fibres along each map of angles, and add shot noise."""
    drawn = [_draw(angle, width, density, random) for angle in families]
    angles = tuple(
        np.where(family > 0.25, wrap(angle), np.nan).astype(np.float32)
        for family, angle in zip(drawn, families, strict=True)
    )
    return Sample(exposed(np.sum(drawn, axis=0), noise, random), angles)


def exposed(drawn: Array, noise: float, random: np.random.Generator) -> Array:
    """Drawn fibres as a 16-bit image, with a background and shot noise."""
    light: Array = _BACKGROUND + drawn
    if noise:
        light = random.poisson(light / noise**2) * noise**2
    image: Array = np.rint(_PEAK_LEVEL * light).clip(0, 65535).astype(np.uint16)
    return image


def _draw(angle: Floats, width: float, density: float, random: np.random.Generator) -> Array:
    """Fibres along the streamlines of `angle`. A typical one is 1 at its brightest."""
    size, length = len(angle), round(_LENGTH_IN_WIDTHS * width)
    # Fibres also start outside the image, so that its border is as dense as its middle.
    count = math.ceil(density * (size + 2 * length) ** 2 / (width * length))
    path = [random.uniform(-length, size + length, (count, 2))]

    def heading(at: Array) -> Array:
        return to_vector(ndimage.map_coordinates(angle, at.T, order=1, mode="nearest"))

    for _ in range(length):
        path.append(path[-1] + heading(path[-1] + heading(path[-1]) / 2))
    return painted(np.array(path), random.lognormal(0, 0.35, count), width, size)


def painted(paths: Array, brightness: Array, width: float, size: int) -> Array:
    """Tapered fibres of these brightnesses, along points ``(length, fibres, 2)`` a pixel apart."""
    taper = np.sin(np.linspace(0, np.pi, len(paths))) ** 0.5
    sigma = width / _FULL_WIDTH_IN_SIGMAS
    image = splat(np.concatenate(paths), (taper[:, None] * brightness).ravel(), size)
    # Sharing a point among four pixels has already added a sixth to the variance.
    blurred: Array = ndimage.gaussian_filter(image, math.sqrt(max(sigma**2 - 1 / 6, 0)))
    return blurred * (sigma * math.sqrt(2 * math.pi))


def splat(points: Array, weights: Array, size: int) -> Floats:
    """Share each point's weight among the four pixels around it."""
    near = ((points > -1) & (points < size)).all(axis=1)
    points, weights = points[near] + 1, weights[near]
    corner = points.astype(np.intp)
    image = np.zeros((size + 2, size + 2), np.float32)
    for step in np.ndindex(2, 2):
        shares = (1 - abs(points - corner - step)).prod(axis=1) * weights
        np.add.at(image.ravel(), (corner + step) @ (size + 2, 1), shares.astype(np.float32))
    return image[1:-1, 1:-1]
