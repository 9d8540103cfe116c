"""A film of fibres whose defects move at known speeds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..core.angles import to_vector, wrap
from ..core.arrays import Array
from .strands import exposed, painted

_PIXEL_SIZE, _FRAME_INTERVAL = 0.5, 2.0
_WIDTH, _DENSITY, _LENGTH = 2.5, 1.0, 36
#: Each defect's charge; its start, as x + iy with y up, in a square from -1 to 1; and its heading.
#: The last two meet and annihilate.
_DEFECTS = (
    (0.5, -0.7 + 0.65j, -10),
    (-0.5, 0.6 + 0.55j, 80),
    (0.5, 0.15 + 0.15j, -25),
    (-0.5, -0.55 + 0.0j, 160),
    (0.5, -0.35 - 0.6j, 0),
    (-0.5, 0.25 - 0.6j, 180),
)
#: How far positive and negative defects move in the whole film, in that square.
_TRAVELS = {0.5: 0.6, -0.5: 0.2}


@dataclass(frozen=True)
class Film:
    """Frames, and what is known of them.

    Parameters
    ----------
    image, angle : (frames, H, W) ndarray
        The pixels, and the fibres' direction in degrees.
    defects : DataFrame
        ``frame``, ``track``, ``row``, ``col``, ``charge``, and ``speed`` in µm per minute.
    pixel_size, frame_interval : float
        In µm and in minutes.
    """

    image: Array
    angle: Array
    defects: pd.DataFrame
    pixel_size: float = _PIXEL_SIZE
    frame_interval: float = _FRAME_INTERVAL


def moving_defects(size: int = 320, *, frames: int = 13, seed: int = 0, noise: float = 0.1) -> Film:
    """Draw a film in which three pairs of defects move steadily, and one pair annihilates.

    By default the +1/2 defects move at 2 µm a minute, and the -1/2 at a third of that.

    Parameters
    ----------
    size : int, optional
        The side of a frame, in pixels.
    frames : int, optional
        Two or more. The defects go as far whatever their number.
    seed : int, optional
        The same seed gives the same film.
    noise : float, optional
        The shot noise on a typical fibre, as a share of its brightness.

    Returns
    -------
    Film
        With its ``image``, the true ``angle`` and ``defects``, a ``pixel_size`` in µm and a
        ``frame_interval`` in minutes.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> samples.moving_defects(32, frames=3).image.shape
    (3, 32, 32)
    """
    if frames < 2:
        raise ValueError("A film needs two or more frames.")
    random, defects = np.random.default_rng(seed), _defects(size, frames)
    count = round(_DENSITY * (size + _LENGTH) ** 2 / (_WIDTH * _LENGTH))
    middles = random.uniform(-_LENGTH / 2, size + _LENGTH / 2, (count, 2))
    brightness = random.lognormal(0, 0.35, count)
    images, angles = [], []
    for _, rows in defects.groupby("frame"):
        angle = partial(_angle, defects=rows[["row", "col", "charge"]].to_numpy())
        light = painted(_fibres(middles, angle), brightness, _WIDTH, size)
        images.append(exposed(light, noise, random))
        angles.append(wrap(angle(np.moveaxis(np.indices((size, size)), 0, -1))))
    return Film(np.array(images), np.array(angles, np.float32), defects)


def _defects(size: int, frames: int) -> pd.DataFrame:
    charge, start, heading = map(np.array, zip(*_DEFECTS, strict=True))
    step = np.array([_TRAVELS[one] for one in charge]) / (frames - 1)
    place = start + np.arange(frames)[:, None] * step * np.exp(1j * np.radians(heading))
    alive = np.ones(place.shape, bool)
    alive[:, -2:] = np.diff(place[:, -2:].real) > 1e-9
    frame, track = np.nonzero(alive)
    return pd.DataFrame(
        {
            "frame": frame,
            "track": track + 1,
            "row": (1 - place[alive].imag) * size / 2,
            "col": (1 + place[alive].real) * size / 2,
            "charge": charge[track],
            "speed": step[track] * size / 2 * _PIXEL_SIZE / _FRAME_INTERVAL,
        }
    )


def _angle(places: Array, defects: Array) -> Array:
    """The director of a nematic with one elastic constant: the sum of charge times bearing."""
    down, right = (places[..., axis, None] - defects[:, axis] for axis in (0, 1))
    angle: Array = np.degrees(np.arctan2(-down, right)) @ defects[:, 2]
    return angle


def _fibres(middles: Array, angle: Callable[[Array], Array]) -> Array:
    """Points ``(length, fibres, 2)`` a pixel apart, along the director both ways from `middles`."""
    step = to_vector(angle(middles)) * np.array([1, -1])[:, None, None]
    path = [np.stack([middles, middles])]
    for _ in range(_LENGTH // 2):
        ahead = to_vector(angle(path[-1] + step / 2))
        step = np.where((ahead * step).sum(axis=-1, keepdims=True) < 0, -ahead, ahead)
        path.append(path[-1] + step)
    forward, backward = np.swapaxes(path, 0, 1)
    return np.concatenate([backward[:0:-1], forward])
