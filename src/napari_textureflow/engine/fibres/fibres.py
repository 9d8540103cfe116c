"""From a tile's pixels to its fibres: line elements of every size, and how much each counts."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ...compute.gaussian import TINY, blur, linear_taps, resampling_taps
from ...compute.parallel import elementwise, parallel_map
from ...compute.pyramid import anchored_grid
from ...core import harmonics
from ...core.arrays import Array, Fields, Floats
from ...core.fields import HARMONICS
from ...core.lattice import Lattice
from ...core.progress import Progress, part, silent
from .bank import FINEST, Band, filter_band, octave_of, pyramid_levels
from .directions import VOTES
from .elements import COVERED, find_elements
from .histograms import TWO_SUMS, Profile, Source, profile, read, scatter
from .marks import Marks
from .significance import Found, beyond_chance
from .widths import measure_widths

#: The wavelength that a fibre excites most, in its widths.
WAVELENGTH_PER_WIDTH = 2.2
#: The sigma, in pixels, of a point's neighbourhood.
AROUND = 36.0

#: The coarsest band has this wavelength, in pixels, if it fits five times into the image.
_COARSEST = 256.0
#: A bright fibre is seldom hidden by others, so it counts less, by this power of its contrast.
_EXPOSED = 0.25
#: Wide fibres hide one another more, so each counts by this power of its width.
_HIDDEN = 0.4
#: Below this share of the typical energy, an element is mostly a leak from stronger structure.
_LEAK = 0.03
#: A band's votes count this many times less than the next finer one's: they are a quarter as
#: many, and are blurred more by bends.
_COARSER_VOTES = 6
#: Fibres too faint to be counted one by one are given this length, in pixels per square pixel.
_FAINT = 3e-4

_Result = TypeVar("_Result")


class Weighed(NamedTuple):
    """What one band found, and further columns for its elements."""

    found: Found
    #: From 0 to 1: whether the band sees more than noise around it, in its direction.
    informative: Floats
    #: Both are from `measure_widths`.
    width: Floats
    rise: Floats
    #: Its energy over the typical energy of the fibres around it.
    contrast: Floats
    #: The length of fibre that it counts for, over the area of its cell.
    density: Floats


class Fibres:
    """The line elements of a tile, band by band, and their sums on a lattice."""

    def __init__(
        self,
        pixels: Floats,
        centre: tuple[float, ...],
        marks: Marks,
        width: float | None,
        progress: Progress,
    ) -> None:
        """Find the elements of fibres of every width, or of one `width` in pixels."""
        pixels, floor = marks.remove(pixels)
        self.centre = centre
        #: The pixels that are neither masked nor a mark.
        self._known: Array = np.isfinite(pixels[0])
        wavelengths = _wavelengths(min(pixels.shape[1:]), width)
        levels = pyramid_levels(pixels, centre, max(wavelengths) + 1)

        def filtered(octave: int) -> Band:
            return filter_band(levels[octave], self.grid(2.0 * 2**octave), wavelengths[octave])

        bands = _for_each(filtered, wavelengths, part(progress, 0, 0.5))

        def searched(octave: int) -> tuple[Found, Floats, Floats, Floats]:
            band, beside = bands[octave], (bands.get(octave - 1), bands.get(octave + 1))
            elements = find_elements(band, *beside, floor(band.wavelength))
            found = Found(elements, band.cells, band.coverage * (band.coverage > COVERED))
            for_vote, for_length = beyond_chance(found, self.grid)
            elements.length[:] *= for_length
            finer = levels[max(octave - 1, 0)]
            return found, for_vote, *measure_widths(elements, band.cells, band.wavelength, finer)

        results = _for_each(searched, bands, part(progress, 0.5, 1))
        bands.clear()  # they are most of the memory in use
        grid = self.grid(AROUND / 2)
        typical = _typical_energy([found for found, *_ in results.values()], grid)

        def weighed(octave: int) -> Weighed:
            elements, cells, _ = found = results[octave][0]
            (around,) = read(typical[None, None], grid, elements, cells)
            contrast = elements.energy / (around + TINY)
            return Weighed(*results[octave], contrast, _density(found, contrast, octave))

        #: By octave, finest first.
        self.bands: Mapping[int, Weighed] = _for_each(weighed, results)

    @classmethod
    def of_image(cls, pixels: Floats, marks: Marks) -> Self:
        """The fibres of every width, in pixels that are no part of a larger image."""
        return cls(pixels, tuple((side - 1) / 2 for side in pixels.shape[1:]), marks, None, silent)

    def grid(self, step: float) -> Lattice:
        """Points over the tile that are `step` pixels apart, and that other tiles share."""
        return anchored_grid(self._known.shape, self.centre, step)

    def known_at(self, lattice: Lattice) -> Array:
        """Which points are neither masked nor on a mark."""
        rows, cols = lattice.nearest_pixels(self._known.shape)
        return self._known.take(rows, axis=0).take(cols, axis=1)

    def votes(self, lattice: Lattice) -> Floats:
        """The elements' votes for their directions, as `Windows` takes them."""

        def weigh(octave: int, vote: Floats, contrast: Floats, informative: Floats) -> Floats:
            strong = np.minimum(contrast / _LEAK, 1)
            quality = vote * strong * strong * strong
            weight = quality * informative / _COARSER_VOTES**octave
            return np.stack([weight, weight * quality])

        weights = [
            elementwise(partial(weigh, k), one.found.elements.vote, one.contrast, one.informative)
            for k, one in self.bands.items()
        ]
        return self._on_lattice(weights, VOTES, lattice)

    def lengths(self, lattice: Lattice) -> Floats:
        """Planes of the length of fibre per area, and of the harmonics of that length."""
        weights = [one.density[None] for one in self.bands.values()]
        return self._on_lattice(weights, profile(harmonics=harmonics.COUNT), lattice)

    def distribution(self, lengths: Floats, lattice: Lattice, angle: Floats) -> Fields:
        """The signal and the harmonics at each point, from its `lengths`.

        `angle` is the strongest direction at each point, in degrees.
        """
        orders = np.arange(1, harmonics.COUNT + 1, dtype=np.float32)[:, None, None]

        def normalised(planes: Floats, known: Array, angle: Floats) -> Floats:
            has_flow = np.isfinite(angle)
            planes = planes * (known & (has_flow | (planes[0] > 10 * _FAINT)))
            faint, phase = has_flow * np.float32(_FAINT), np.fmax(angle, 0) * (np.pi / 90) * orders
            planes[0] += faint
            planes[1::2] += faint * np.cos(phase)
            planes[2::2] += faint * np.sin(phase)
            planes[1:] /= planes[0] + TINY
            return np.asarray(planes)

        planes = elementwise(normalised, lengths, self.known_at(lattice), angle)
        return dict(zip(("signal", *HARMONICS), planes, strict=True))

    def _on_lattice(self, weights: list[Floats], by: Profile, lattice: Lattice) -> Floats:
        """The mean over cells of each band's weights ``(terms, elements)``, summed on a lattice."""
        found = [one.found for one in self.bands.values()]
        finest, step, sources = found[0].cells.step[0], lattice.step[0], []
        for (elements, cells, _), own in zip(found, weights, strict=True):
            pitch = cells.step[0]
            # A coarser band's sum must be smooth between its cells.
            sigma = math.sqrt((0.45 * max(step, finest)) ** 2 + (pitch**2 - finest**2) / 6)
            down, across = resampling_taps(lattice, cells, sigma)
            down = down._replace(weights=down.weights * (pitch / step) ** 2)
            sources.append(Source(elements, own[None], (down, across)))
        return np.asarray(scatter(sources, by, lattice.shape)[0])


def _for_each(
    work: Callable[[int], _Result], octaves: Collection[int], progress: Progress = silent
) -> dict[int, _Result]:
    return dict(zip(octaves, parallel_map(work, octaves, progress), strict=True))


def _wavelengths(side: int, width: float | None) -> dict[int, float]:
    """The bands' wavelengths by octave, for an image's shorter side or for fibres of one width."""
    if width is not None:
        wavelength = max(WAVELENGTH_PER_WIDTH * width, FINEST)
        return {octave_of(wavelength): wavelength}
    coarsest = min(max(side / 5, FINEST), _COARSEST)
    return {octave: FINEST * 2**octave for octave in range(octave_of(coarsest) + 1)}


def _typical_energy(bands: list[Found], grid: Lattice) -> Floats:
    """The geometric mean of the energy of the fibres within two steps of each point."""

    def source(found: Found) -> Source:
        elements, cells, _ = found
        length = elements.length * elements.clarity**2
        weights = np.stack([length * np.log(elements.energy), length])
        return Source(elements, weights[None], linear_taps(grid, cells))

    logs, lengths = blur(scatter(parallel_map(source, bands), TWO_SUMS, grid.shape)[0], 2.0)
    # Where no fibre is clear enough to count, none is faint beside another.
    return np.exp(np.where(lengths > 1e-6, logs / (lengths + TINY), np.float32(-30)))


def _density(found: Found, contrast: Floats, octave: int) -> Floats:
    elements, cells, _ = found
    # An element that is both unclear and fainter than the fibres around is mostly noise.
    share = contrast ** np.where(contrast < 1, 1 - elements.clarity, np.float32(-_EXPOSED))
    hidden = 2 ** (_HIDDEN * (octave - 1))
    return np.asarray(elements.length * share * np.float32(hidden / cells.step[0] ** 2))
