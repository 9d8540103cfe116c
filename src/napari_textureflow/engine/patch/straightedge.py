"""The exact direction of a family of lines, from the whole length that they have in the patch.

Within one window, the staggered edges of a weave line up best some degrees away from its threads.
Over many repeats they line up only along them.
"""

import math

import numpy as np

from .examples import Example
from .lines import DISTINCT
from .poses import similarity, to_matrices

#: The turns that are tried, in radians.
_TURNS = np.radians(np.linspace(-16.5, 16.5, 23))
#: Lines are followed for this many windows, if the patch is that large, with so many samples.
_LENGTH, _SAMPLES = 2.5, 64

_PATTERN = np.array(np.meshgrid(*[np.linspace(-0.5, 0.5, _SAMPLES)] * 2), np.float32).reshape(2, -1)
_TAPER = np.hanning(_SAMPLES + 2)[1:-1].astype(np.float32)
_TAPER /= _TAPER.sum()


def straightened(example: Example, width: float, direction: float) -> float:
    """In the upright texture: the direction of any straight lines that run near this one."""
    length = min(_LENGTH * width, 0.85 * example.side)
    spots = example.spots(length / 2, 4)
    turnings = length * to_matrices(similarity(direction + _TURNS))
    matrices = (to_matrices(spots.poses) @ turnings[:, None]).reshape(-1, 2, 2)
    blur = np.full(len(matrices), 0.6 * length / _SAMPLES)
    positions = np.tile(spots.positions, (len(_TURNS), 1))
    squares = example.space.sample(positions, matrices, _PATTERN, blur)[0]
    slopes = np.diff(squares.reshape(len(_TURNS), -1, _SAMPLES, _SAMPLES), axis=2)
    slopes[np.isnan(slopes)] = 0
    signed, unsigned = slopes @ _TAPER, abs(slopes) @ _TAPER
    unsigned -= (unsigned @ _TAPER[1:])[..., None]
    logs = np.log(np.mean((signed**2 + unsigned**2) @ _TAPER[1:], axis=1) + 1e-12)
    best = int(logs.argmax())
    if best in (0, len(logs) - 1) or logs[best] - np.median(logs) < math.log(DISTINCT):
        return direction
    left, right = logs[best] - logs[best - 1], logs[best] - logs[best + 1]
    offset = (left - right) / (2 * (left + right)) * (_TURNS[1] - _TURNS[0])
    return float(direction + _TURNS[best] + offset)
