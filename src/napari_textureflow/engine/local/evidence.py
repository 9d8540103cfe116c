"""Which directions are real: those that stand clear of what chance gives noise and clutter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Floats
from ...fields import MAX_DIRECTIONS
from .bands import COVERAGE, ENERGY
from .filters import TINY, blur
from .profiles import crossing_families, pointwise, profile_at
from .votes import Votes
from .windows import Window

#: The score, in standard deviations of chance, that a direction needs on its own.
SIGNIFICANT = 5.0

# Among other fibres less is needed: for faint ones, and for ones too curly for a wide window.
_FAINT_SCORE = 3.3
_CURLY_SCORE = 1.5
#: The mean scores of a neighbourhood between which it comes to count as fibres. Chance gives 2.2.
_AMONG_FIBRES = 2.6, 3.3

# Windows, in sigmas of the filter.
_CENTRE = 2.2
_NEIGHBOURHOOD = 14.0

#: A window speaks for its centre if that has this share of the support found elsewhere in it.
_PRESENT = np.float32(0.45)
#: Families do not cross where a narrower window finds this share of their energy in one peak.
_ONE_PEAK = np.float32(0.8)


@dataclass(frozen=True)
class Candidates:
    """Directions, ``(directions, rows, cols)``, strongest first. A score of 0 is none."""

    cos: Floats
    sin: Floats
    #: How many standard deviations each stands above chance.
    score: Floats
    #: Its share of the energy.
    share: Floats

    @classmethod
    def single(cls, votes: Votes, windows: Sequence[Window], phasors: Floats, sigma: float) -> Self:
        """Score one direction a point by its best window. `sigma` is the filter's, in cells.

        A wide window finds faint fibres, but also reaches from bright ones into the background.
        So it counts only where its centre supports the direction as the rest of it does.
        """
        planes = pointwise(profile_at, 3, votes.moments, phasors)
        planes[1] = votes.moments[COVERAGE]
        support, coverage = blur(planes[:2], _CENTRE * sigma)
        here = support / (coverage + TINY)
        planes[0], planes[1], planes[2] = support, support * here, coverage
        best, share = np.zeros((2, 1, *here.shape), np.float32)
        for window in windows:
            total, squares, coverage = blur(planes, window.sigma)
            present = np.maximum(here, total / (coverage + TINY)) * total > _PRESENT * squares
            score = present * window.height / window.chance
            coherence = window.height / (window.moments[ENERGY] + TINY)
            share = np.where(score > np.minimum(best, SIGNIFICANT), coherence, share)
            best = np.maximum(best, score)
        return cls(phasors[:1], phasors[1:2], best, share)

    def with_crossings(self, windows: Sequence[Window]) -> Self:
        """Put the families that cross in one of the two widest windows in place of their blend."""
        cos, sin, score, share = planes = np.zeros(
            (4, MAX_DIRECTIONS, *self.cos.shape[1:]), np.float32
        )
        cos[0], sin[0], score[0], share[0] = self.cos[0], self.sin[0], self.score[0], self.share[0]
        for rank, window in enumerate(windows[:2]):
            least = np.where(score[1] > 0, np.float32(np.inf), SIGNIFICANT * window.chance)
            shape = least.shape[1], max(round(window.sigma), 1)
            families = pointwise(crossing_families, 9, window.moments, window.peak, least, *shape)
            at = np.nonzero(families[2])
            found = families[:, *at]
            shares = found[2::3] / window.moments[ENERGY][at]
            real = np.ones(len(at[0]), np.bool_)
            for narrower in windows[rank + 1 : rank + 2]:  # else a tight bend passes for a crossing
                real = (
                    narrower.height[at]
                    < _ONE_PEAK * shares.sum(axis=0) * narrower.moments[ENERGY][at]
                )
            values = np.stack([found[0::3], found[1::3], found[2::3] / window.chance[at], shares])
            planes[:, :, *at] = np.where(real, values, planes[:, :, *at])
        return type(self)(cos, sin, score, share)


def needed_score(votes: Votes, score: Floats, widest: Window, sigma: float) -> Floats:
    """The score that makes a direction real. `sigma` is the filter's, in cells."""
    weight = votes.moments[ENERGY]
    planes = np.stack([weight * np.minimum(score, SIGNIFICANT), weight])
    total, whole = blur(planes, _NEIGHBOURHOOD * sigma)
    low, high = _AMONG_FIBRES
    trust = np.clip((total / (whole + np.float32(0.005)) - low) / (high - low), 0, 1)
    # Windows as wide as the neighbourhood have already gathered what it has to say.
    curly = min(max(_NEIGHBOURHOOD * sigma / widest.sigma - 1, 0), 1)
    plain = SIGNIFICANT + votes.signal.dark * np.float32(_FAINT_SCORE - SIGNIFICANT)
    return np.asarray(SIGNIFICANT + trust * (plain + curly * (_CURLY_SCORE - plain) - SIGNIFICANT))
