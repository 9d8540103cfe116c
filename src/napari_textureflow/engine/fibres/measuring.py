"""The automatic choices, and the `Measurer` that needs no patch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.curvature import curvatures
from ...compute.parallel import elementwise, side_by_side
from ...compute.turns import wrapped
from ...core import angles
from ...core.arrays import Fields, Floats
from ...core.fields import HARMONICS, MAX_DIRECTIONS
from ...core.lattice import Lattice
from ...core.progress import Progress, part
from ...core.settings import Parameters
from ..measurer import ImageTile, Measurer
from .detail import NARROWEST, detail_of_image, detail_of_samples
from .directions import Windows
from .fibres import WAVELENGTH_PER_WIDTH, Fibres
from .marks import Marks
from .selection import Histograms, select_directions
from .shading import Shading, smoothing_width

_LONGEST = {"fibre_size": 250, "window": 500, "narrowest_window": 500, "step": 2000}  # in pixels
#: The time for each point grows with the steps in a window.
_MOST_STEPS = 128
#: The narrowest window is this many times narrower than the finest detail, and the widest so
#: many wider.
_NARROWER, _WIDER = 4, 2
#: The same range, for shading: the widest window is 3.2 times the smoothing's width.
_SHADING_WINDOW = 3.2
#: In pixels. The image bears on a point from farther only through its coarsest fibres.
_HALO = 192
#: A neighbour that differs by more degrees than this belongs to another flow.
_SAME_FLOW = 30.0


def prepare(samples: Sequence[Floats], parameters: Parameters) -> Measurer:
    """Learn the instrument's marks, and fill in the windows and the step."""
    for name, longest in _LONGEST.items():
        if (length := getattr(parameters, name) or 0) > longest:
            raise ValueError(
                f"The {name.replace('_', ' ')} is {length:g} pixels, and can be {longest} at most. "
                "Check its unit, or shrink the image."
            )
    if parameters.mode == "shading":
        width = parameters.fibre_size or smoothing_width(samples)
        parameters, widest = parameters.replace(fibre_size=width), _SHADING_WINDOW * width
        return FibreMeasurer(_with_windows(parameters, widest, widest / _NARROWER), None)
    marks, studied = Marks.of(samples), None
    if parameters.fibre_size:
        detail = _NARROWER * max(parameters.fibre_size, NARROWEST)
    elif parameters.window:
        detail = parameters.window
    elif len(samples) == 1:  # all of a small image, whose fibres are then found just once
        fibres = Fibres.of_image(samples[0], marks)
        detail, histograms = side_by_side(
            partial(detail_of_image, samples[0], fibres), partial(Histograms.of, fibres)
        )
        studied = _Studied(samples[0], fibres, histograms)
    else:
        detail = detail_of_samples(samples, marks)
    windows = _with_windows(parameters, _WIDER * detail, detail / _NARROWER)
    return FibreMeasurer(windows, marks, studied)


def _with_windows(given: Parameters, widest: float, narrowest: float) -> Parameters:
    """The parameters, with these windows and a step to suit them wherever they are automatic."""
    widest = given.window or max(min(widest, _LONGEST["window"]), given.narrowest_window or 0)
    narrowest = min(given.narrowest_window or given.window or narrowest, widest)
    least = math.ceil(widest / _MOST_STEPS)
    step = given.step or max(round(1.63 * math.sqrt(narrowest)), least, 2)
    if step < least:
        raise ValueError(
            f"A step of {step:g} is far finer than a window of {widest:g} pixels needs, and would "
            f"be very slow. Use {least} pixels or more."
        )
    return given.replace(window=widest, narrowest_window=narrowest, step=step)


class _Studied(NamedTuple):
    """Pixels whose fibres were found for the automatic choices."""

    pixels: Floats
    fibres: Fibres
    histograms: Histograms

    def covers(self, tile: ImageTile) -> bool:
        """Whether the tile is these very pixels. Their bits are compared, so NaN equals itself."""
        is_same = np.array_equal(self.pixels.view(np.int32), tile.pixels.view(np.int32))
        return is_same and tile.centre == self.fibres.centre


@dataclass(frozen=True)
class FibreMeasurer:
    """The `Measurer` of fibres, or of shading."""

    parameters: Parameters
    #: None for shading.
    marks: Marks | None
    studied: _Studied | None = field(default=None, compare=False, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The arrays that `measure` returns."""
        common = ("angle", "confidence", "signal", "kappa_t", "kappa_n")
        of_fibres = ("strength", "spacing", "width", *HARMONICS)
        return common + of_fibres if self.parameters.mode == "fibres" else common

    @property
    def directions(self) -> int:
        """The most directions at a point."""
        return MAX_DIRECTIONS if self.parameters.mode == "fibres" else 1

    @property
    def halo(self) -> int:
        """How many pixels away the image still bears on a point."""
        wavelength = WAVELENGTH_PER_WIDTH * (self.parameters.fibre_size or 0)
        return math.ceil(max(_HALO, 4 * (self.parameters.window or 0), 4 * wavelength))

    def measure(self, tile: ImageTile, progress: Progress) -> Fields:
        """The flow at every point of a tile's lattice."""
        if self.marks is None:
            return self._of_shading(tile, progress)
        return self._of_fibres(tile, self.marks, progress)

    def _of_shading(self, tile: ImageTile, progress: Progress) -> Fields:
        lattice, width = tile.lattice, self.parameters.fibre_size or 0
        shading = Shading(tile.pixels, width, lattice, part(progress, 0, 0.6))
        windows = self._windows(shading.votes(), lattice)
        seeds, fields = shading.directions(windows)
        fields = self._with_angles(fields, seeds, list(map(windows.refined, seeds)), lattice)
        return fields | {"signal": shading.signal(np.isfinite(fields["angle"][0]))}

    def _of_fibres(self, tile: ImageTile, marks: Marks, progress: Progress) -> Fields:
        lattice = tile.lattice
        if self.studied is not None and self.studied.covers(tile):
            _, fibres, histograms = self.studied
        else:
            width, stage = self.parameters.fibre_size, part(progress, 0, 0.5)
            fibres = Fibres(tile.pixels, tile.centre, marks, width, stage)
            histograms = Histograms.of(fibres)
        progress(0.6)
        windows = self._windows(fibres.votes(lattice), lattice)
        progress(0.65)
        seeds, fields = select_directions(fibres, histograms, windows, lattice)
        *phases, lengths = side_by_side(
            *(partial(windows.refined, rank) for rank in seeds),
            partial(fibres.lengths, lattice),
            progress=part(progress, 0.7, 0.95),
        )
        fields = self._with_angles(fields, seeds, phases, lattice)
        return {**fields, **fibres.distribution(lengths, lattice, fields["angle"][0])}

    def _windows(self, votes: Floats, lattice: Lattice) -> Windows:
        widest, narrowest = self.parameters.window, self.parameters.narrowest_window
        return Windows.over(votes, lattice.step[0], widest or 0, narrowest or 0)

    def _with_angles(
        self, fields: Fields, seeds: Floats, phases: Sequence[Floats], lattice: Lattice
    ) -> Fields:
        """The fields of the directions that have `seeds`, with their angles and curvatures."""
        angle = elementwise(lambda phase: wrapped(phase * (90 / math.pi)), np.stack(phases))
        bend, splay = curvatures(angle, lattice.step, angles.AXIAL, _SAME_FLOW, isolated=0.0)
        real = np.isfinite(seeds)

        def padded(values: Floats) -> Floats:
            every = np.full((self.directions, *seeds.shape[1:]), np.nan, np.float32)
            np.copyto(every[: len(seeds)], values, where=real)
            return every

        fields = fields | {"angle": angle, "kappa_t": bend, "kappa_n": splay}
        return {name: padded(values) for name, values in fields.items()}
