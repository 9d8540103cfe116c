"""How well a texture matches itself elsewhere, and the turn after which it looks the same."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ...core.arrays import Array, Floats
from .examples import Example, Spots
from .places import RADIUS, middles
from .poses import similarity, to_matrices

#: How many places are sought, and among how many.
_ASKED, _KNOWN = 128, 600
#: A turn clearly changes a texture if it adds the first to its mismatch, and leaves it the same if
#: it adds less than the second. Light from one side does that much to any relief.
_CHANGED, _ALIKE = 0.15, 0.1


def self_mismatch(examples: Sequence[Example], spacing: float) -> Callable[[float], float]:
    """A function of a turn in degrees: the share of a turned place that no other place explains.

    `spacing` is that of a window's samples. A place that overlaps another, or lies further along
    the same line, is not another place.
    """
    radius = RADIUS * spacing
    known = [one.spots(radius, _KNOWN // len(examples) + 1) for one in examples]
    # These lie on another grid, or a regular texture could be in step with it at one turn alone.
    asked = [one.spots(radius, _ASKED // len(examples) + 1) for one in examples]

    def features(spots: Sequence[Spots], matrix: Array) -> list[Floats]:
        return [
            middles(one.windows(at, spacing, matrix))[0]
            for one, at in zip(examples, spots, strict=True)
        ]

    others = np.concatenate(features(known, np.eye(2)))
    starts = np.cumsum([0] + [len(spots.positions) for spots in known])
    penalties = []
    for start, few, many in zip(starts, asked, known, strict=False):
        apart = (many.positions - few.positions[:, None])[..., ::-1] * (1, -1)
        across = abs(np.einsum("ax,akx->ak", np.linalg.inv(to_matrices(few.poses))[:, 1], apart))
        penalty = np.zeros((len(across), len(others)), np.float32)
        near = across < 0.7 * np.minimum(radius, across.max(axis=1, keepdims=True))
        penalty[:, start : start + near.shape[1]] = 2 * near
        penalties.append(penalty)

    @cache
    def mismatch(degrees: float) -> float:
        turned = features(asked, to_matrices(similarity(math.radians(degrees))))
        best = (np.concatenate(turned) @ others.T - np.concatenate(penalties)).max(axis=1)
        return float(1 - np.mean(best.clip(0, 1) ** 2))

    return mismatch


def find_period(mismatch: Callable[[float], float], match: Callable[[float], float]) -> float:
    """180 degrees, unless the texture clearly repeats sooner or clearly does not.

    Both are functions of a turn: the `self_mismatch`, and the match with the mean spectrum. Places
    alone would take one corner in a pattern of stripes for a symmetry of them all.
    """

    def rise(degrees: float) -> float:
        return mismatch(degrees) - mismatch(0)

    polar = rise(180) > _CHANGED
    for period in (120.0,) if polar else (60.0, 90.0):
        repeats = rise(period) < _ALIKE and match(period) > match(0) / 2
        if repeats and rise(period / 2) > max(_CHANGED, 2 * rise(period)):
            return period
    return 360.0 if polar else 180.0
