"""The automatic choices, and the `Measurer` that needs no patch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...compute.curvature import curvatures
from ...compute.parallel import parallel_map
from ...core import angles
from ...core.arrays import Array, Fields, Floats
from ...core.fields import HARMONICS, MAX_DIRECTIONS
from ...core.lattice import Lattice
from ...core.progress import Progress, part, silent
from ...core.settings import Parameters
from ..measurer import ImageTile, Measurer
from .directions import Windows
from .fibres import WAVELENGTH_PER_WIDTH, Fibres
from .marks import Marks
from .shading import Shading, smoothing_width

_LONGEST = {"fibre_size": 250, "window": 500, "narrowest_window": 500, "step": 2000}  # in pixels
#: The time for each point grows with the steps in a window.
_MOST_STEPS = 128
#: The windows, in pixels, among which the flow's finest detail is sought.
_WINDOWS = 48.0, 6.0
#: A window shows detail if it turns the flow this many times more, squared, than chance would.
_DETAIL = 3.0
#: The narrowest window is this many times narrower than that, and the widest so many wider.
_NARROWER, _WIDER = 4, 2
#: The same range, for shading: the widest window is 3.2 times the smoothing's width.
_SHADING_WINDOW = 3.2
#: The windows are chosen from so many crops of this side.
_CROPS, _CROP_SIDE = 4, 128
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
    marks = Marks.of(samples)
    if parameters.fibre_size:
        detail = _NARROWER * max(parameters.fibre_size, _WINDOWS[1])
    else:
        detail = parameters.window or _finest_detail(samples, marks)
    return FibreMeasurer(_with_windows(parameters, _WIDER * detail, detail / _NARROWER), marks)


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


def _finest_detail(samples: Sequence[Floats], marks: Marks) -> float:
    """The narrowest window in which the flow still turns: 6, 12 or 24 pixels."""

    def turning(crop: Floats) -> Floats:
        lattice = Lattice.centred(crop.shape[1:], (3, 3))
        centre = tuple((side - 1) / 2 for side in crop.shape[1:])
        votes = Fibres(crop, centre, marks, None, silent).votes(lattice)
        return Windows.over(votes, lattice.step[0], *_WINDOWS).turning()

    seen, chance = np.sum(parallel_map(turning, _busiest_crops(samples)), axis=0).T
    return float(_WINDOWS[0] / 2 ** (1 + max(np.flatnonzero(seen > _DETAIL * chance), default=0)))


def _busiest_crops(samples: Sequence[Floats]) -> list[Floats]:
    """The crops with the most contrast, from a grid that is the same from either end."""

    def slices(size: int) -> list[slice]:
        count = max(size // _CROP_SIDE, 1)
        starts = np.rint((np.arange(count) + 0.5) * size / count - _CROP_SIDE / 2).clip(0)
        return [slice(start, start + _CROP_SIDE) for start in starts.astype(int)]

    def contrast(crop: Floats) -> float:
        return float(sum(np.nansum(abs(np.diff(crop, axis=axis))) for axis in (1, 2)))

    crops = [
        one[:, rows, cols]
        for one in samples
        for rows in slices(one.shape[1])
        for cols in slices(one.shape[2])
    ]
    return sorted(crops, key=contrast)[-_CROPS:]


@dataclass(frozen=True)
class FibreMeasurer:
    """The `Measurer` of fibres, or of shading."""

    parameters: Parameters
    #: None for shading.
    marks: Marks | None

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
        lattice, width = tile.lattice, self.parameters.fibre_size
        if self.marks is None:
            shading = Shading(tile.pixels, width or 0, lattice, part(progress, 0, 0.6))
            windows = self._windows(shading.votes(), lattice)
            seeds, real, fields = shading.directions(windows)
            return self._refined(windows, seeds, real, fields, part(progress, 0.6, 1)) | {
                "signal": shading.signal(real[0])
            }
        fibres = Fibres(tile.pixels, tile.centre, self.marks, width, part(progress, 0, 0.5))
        windows = self._windows(fibres.votes(lattice), lattice)
        progress(0.6)
        seeds, real, fields = fibres.directions(windows, lattice)
        fields = self._refined(windows, seeds, real, fields, part(progress, 0.7, 0.9))
        return fields | fibres.distribution(lattice, fields["angle"][0])

    def _windows(self, votes: Floats, lattice: Lattice) -> Windows:
        widest, narrowest = self.parameters.window, self.parameters.narrowest_window
        return Windows.over(votes, lattice.step[0], widest or 0, narrowest or 0)

    def _refined(
        self, windows: Windows, seeds: Array, real: Array, fields: Fields, progress: Progress
    ) -> Fields:
        """The fields of the real directions, with their angles and curvatures."""
        angle = np.full(real.shape, np.nan, np.float32)
        for rank in np.flatnonzero(real.any(axis=(1, 2))):
            progress(rank / len(real))
            phase = np.angle(windows.refined(seeds[rank], real[rank]), deg=True)
            np.copyto(
                angle[rank], angles.wrap(phase / 2, np.float32(angles.AXIAL)), where=real[rank]
            )
        pitch = (windows.step, windows.step)
        bend, splay = curvatures(angle, pitch, angles.AXIAL, _SAME_FLOW, isolated=0.0)
        own = {
            name: np.where(real, values, np.nan).astype(np.float32)
            for name, values in fields.items()
        }
        return own | {"angle": angle, "kappa_t": bend, "kappa_n": splay}
