"""From a tile's pixels to its fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import angles
from ...arrays import Array, Fields, Floats
from ...fields import MAX_DIRECTIONS
from ...progress import Progress, part
from ...settings import Settings
from ..measurer import Measurer, Tile
from .bands import Pyramid
from .choices import FIBRE_SIZE, choose
from .curvature import curvatures
from .evidence import Candidates, needed_score
from .filters import DERIVATIVE_REACH
from .survey import survey_reach
from .votes import Votes, fibre_votes, shading_votes
from .windows import Window, caution, ladder, strongest_direction

#: The share of the gradients' energy that shading must explain, for a surface to be smooth.
_SMOOTH = 0.4
#: The score at which the confidence is a half.
_EVEN_ODDS = 3.0
#: Two passes of the widest window leave next to nothing beyond this many of its sigmas.
_WINDOW_REACH = 4.5


def prepare(samples: Sequence[Floats], settings: Settings) -> Measurer:
    """Fill in the automatic choices, and learn the image's typical contrast."""
    chosen, typical = choose(samples, settings)
    assert chosen.fibre_size and chosen.window and chosen.narrowest_window
    windows = ladder(chosen.window, chosen.narrowest_window)
    return LocalMeasurer(chosen, chosen.fibre_size / FIBRE_SIZE, windows, typical)


@dataclass(frozen=True)
class LocalMeasurer:
    """The `Measurer` that needs no patch."""

    settings: Settings
    #: The filter's sigma, in pixels.
    sigma: float
    #: The windows' sigmas, widest first.
    windows: tuple[float, ...]
    #: The image's mean energy at the filter's scale.
    typical: float

    names = (
        *("angle", "confidence", "strength", "spacing", "kappa_t", "kappa_n"),
        *("signal", "order_cos", "order_sin"),
    )

    @property
    def directions(self) -> int:
        return MAX_DIRECTIONS if self.settings.mode == "fibres" else 1

    @property
    def halo(self) -> int:
        windows = _WINDOW_REACH * self.windows[0] + DERIVATIVE_REACH * 2 * self.sigma
        return math.ceil(max(windows, survey_reach(self.sigma)))

    def measure(self, tile: Tile, progress: Progress) -> Fields:
        vote = fibre_votes if self.settings.mode == "fibres" else shading_votes
        voting, step = part(progress, 0, 0.45), tile.lattice.step[0]
        votes = vote(
            Pyramid(tile.pixels, tile.centre), tile.lattice, self.sigma, self.typical, voting
        )
        candidates, needed = self._candidates(votes, step, part(progress, 0.45, 0.9))
        real = (candidates.score > needed) & ~votes.signal.empty
        if self.settings.mode == "shading":
            real &= candidates.share > _SMOOTH
        fields = _direction_fields(candidates, real, votes)
        progress(0.95)
        fields["kappa_t"], fields["kappa_n"] = curvatures(fields["angle"], step)
        return fields | votes.signal.fields(real[0])

    def _candidates(
        self, votes: Votes, step: float, progress: Progress
    ) -> tuple[Candidates, Floats]:
        """The directions at each point, and the score that makes them real."""
        windows = []
        for sigma in self.windows:
            windows.append(Window.over(votes, sigma, step))
            progress(0.3 * len(windows) / len(self.windows))
        wary = caution(self.windows[0], self.sigma)
        phasors = strongest_direction(votes, windows, wary, part(progress, 0.3, 0.6))
        candidates = Candidates.single(votes, windows, phasors, self.sigma / step)
        progress(0.75)
        if self.directions > 1:
            candidates = candidates.with_crossings(windows)
        progress(0.95)
        return candidates, needed_score(votes, candidates.score[0], windows[0], self.sigma / step)


def _direction_fields(candidates: Candidates, real: Array, votes: Votes) -> Fields:
    names = "angle", "confidence", "strength", "spacing"
    fields = {name: np.full(real.shape, np.nan, np.float32) for name in names}
    whole = np.maximum(votes.signal.purity, candidates.share.sum(axis=0))
    for rank in np.flatnonzero(real.any(axis=(1, 2))):
        # Half a turn is added to the phasor and taken off the angle, to land in [0, 180].
        angle = (
            np.arctan2(-candidates.sin[rank], -candidates.cos[rank]) * np.float32(90 / np.pi) + 90
        )
        square = candidates.score[rank] ** 2
        values = (
            np.where((angle > 0) & (angle < angles.AXIAL), angle, np.float32(0)),
            square / (square + _EVEN_ODDS**2),
            candidates.share[rank] / whole,
            votes.spacing,
        )
        for name, value in zip(names, values, strict=True):
            np.copyto(fields[name][rank], value, where=real[rank])
    return fields
