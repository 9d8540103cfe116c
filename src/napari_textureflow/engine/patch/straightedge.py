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
_TAPER = np.hanning(_SAMPLES + 2)[1:-1] / np.hanning(_SAMPLES + 2).sum()


def straightened(example: Example, width: float, direction: float) -> float:
    """In the upright texture: the direction of any straight lines that run near this one."""
    length = min(_LENGTH * width, 0.85 * example.side)
    spots = example.spots(length / 2, 4)
    blur, energies = np.full(len(spots.poses), 0.6 * length / _SAMPLES), []
    for turning in length * to_matrices(similarity(direction + _TURNS)):
        matrices = to_matrices(spots.poses) @ turning
        squares, _ = example.space.sample(spots.positions, matrices, _PATTERN, blur)
        slopes = np.nan_to_num(np.diff(squares.reshape(-1, _SAMPLES, _SAMPLES), axis=1))
        signed, unsigned = slopes @ _TAPER, abs(slopes) @ _TAPER
        unsigned -= (unsigned @ _TAPER[1:])[:, None]
        energies.append(np.mean((signed**2 + unsigned**2) @ _TAPER[1:]))
    logs = np.log(np.add(energies, 1e-12))
    best = int(logs.argmax())
    if best in (0, len(logs) - 1) or logs[best] - np.median(logs) < math.log(DISTINCT):
        return direction
    left, right = logs[best] - logs[best - 1], logs[best] - logs[best + 1]
    offset = (left - right) / (2 * (left + right)) * (_TURNS[1] - _TURNS[0])
    return float(direction + _TURNS[best] + offset)
