"""The families of lines that a person sees in a texture."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from ...core.arrays import Array
from .poses import similarity, to_matrices
from .windows import SIDE, TAPER, Windows

_DIRECTIONS = 36
#: A second family has at least this share of the first's salience.
_SECOND = 0.15
#: A direction stands out if edges line up along it this many times better than beside it.
DISTINCT = 1.5

_WEIGHTS = TAPER.reshape(SIDE, SIDE)[1:] * TAPER.reshape(SIDE, SIDE)[:-1]
_LENGTHS = _WEIGHTS.sum(axis=1) + 1e-9


def find_lines(windows_under: Callable[[Array], Windows]) -> list[float]:
    """The direction, in radians, of the most salient lines, and of a second family if there is one.

    `windows_under` gives the texture's windows, read through a further matrix.
    """
    step = math.pi / _DIRECTIONS
    turnings = to_matrices(similarity(step * np.arange(_DIRECTIONS)))
    salience = np.array([_salience(windows_under(one)) for one in turnings]) + 1e-12
    salience = ndimage.gaussian_filter1d(salience, 1, mode="wrap")
    first = int(salience.argmax())
    salience = np.roll(salience, -first)
    before, after = np.roll(salience, 1), np.roll(salience, -1)
    valley = np.maximum(
        np.minimum.accumulate(salience), np.minimum.accumulate(salience[::-1])[::-1]
    )
    others = (salience > before) & (salience >= after) & (salience > DISTINCT * valley)
    second = int(np.argmax(salience * others))
    peaks = [0, second] if others.any() and salience[second] > _SECOND * salience[0] else [0]
    # The vertex of a parabola through the logs, which is exact for a Gaussian peak.
    left, right = np.log(salience / before)[peaks], np.log(salience / after)[peaks]
    offsets = (left - right) / (2 * (left + right) + 1e-12)
    return [float(turn) for turn in step * (first + np.array(peaks) + offsets) % math.pi]


def head_is_behind(windows: Windows) -> bool:
    """Tells one end of a texture with a head and a tail from the other, alike in every example."""
    samples = windows.samples.reshape(-1, SIDE, SIDE)
    weights, gap = TAPER.reshape(SIDE, SIDE)[1:-1, 1:-1], np.s_[1:-1]
    along = samples[:, gap, 2:] - samples[:, gap, :-2]
    across = samples[:, :-2, gap] - samples[:, 2:, gap]
    return max((float(np.sum(weights * slope**3)) for slope in (along, across)), key=abs) < 0


def _salience(windows: Windows) -> float:
    """How strongly edges line up along the windows' rows: a Hough transform, at one direction.

    Edges count with their sign, and again without it, since those of a chessboard alternate. The
    fourth power prefers a few bold lines to many faint ones.
    """
    slopes = np.diff(windows.samples.reshape(-1, SIDE, SIDE), axis=1)
    signed, unsigned = (np.vecdot(one, _WEIGHTS) / _LENGTHS for one in (slopes, abs(slopes)))
    unsigned = (unsigned - (unsigned @ _LENGTHS / _LENGTHS.sum())[:, None]).clip(0)
    return math.sqrt(windows.trust @ ((signed**2) ** 2 + (unsigned**2) ** 2) @ _LENGTHS)
