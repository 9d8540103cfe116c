"""From a tile's pixels to its fibres: their directions, their sizes and their distribution."""

import math
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Self, TypeVar

import numpy as np

from ...compute.decimation import wide_blur
from ...compute.gaussian import TINY, blur, interpolate, linear_taps, resampling_taps
from ...compute.jit import kernel
from ...compute.parallel import elementwise, in_bands, parallel_map, side_by_side
from ...compute.pyramid import anchored_grid
from ...compute.simd import LANES, load, store
from ...compute.simd_math import log
from ...core import harmonics
from ...core.arrays import Array, Fields, Floats
from ...core.fields import HARMONICS, MAX_DIRECTIONS
from ...core.lattice import Lattice
from ...core.progress import Progress, part, silent
from .bank import FINEST, Band, filter_band, octave_of, pyramid_levels
from .directions import VOTES, Windows
from .elements import COVERED, Elements, find_elements
from .histograms import BINS, Oriented, Profile, Source, histogram, profile, read, scatter
from .marks import Marks
from .significance import Found, beyond_chance, per_area, significance
from .widths import measure_widths

#: The wavelength that a fibre excites most, in its widths.
WAVELENGTH_PER_WIDTH = 2.2

#: The coarsest band has this wavelength, in pixels, if it fits five times into the image.
_COARSEST = 256.0
#: The sigma, in pixels, of a point's neighbourhood.
_AROUND = 36.0
#: A bright fibre is seldom hidden by others, so it counts less, by this power of its contrast.
_EXPOSED = 0.25
#: Wide fibres hide one another more, so each counts by this power of its width.
_HIDDEN = 0.4
#: Below this share of the typical energy, an element is mostly a leak from stronger structure.
_LEAK = 0.03
#: A point with less evidence than this at it lies in a gap, whatever a wide window says.
_GAP = 0.02
#: A point lies on a fibre if this length of one, in cells and weighted by how clear it is, is
#: counted in each cell at it.
_CROSSED = 0.07
#: The sigma, in cells, of what is at a point.
_AT_POINT = 1.25
#: A point lies among fibres if they cover this share of its neighbourhood, as at no outer rim.
_AMONG = 0.55
#: A band's votes count this many times less than the next finer one's: they are a quarter as
#: many, and are blurred more by bends.
_COARSER_VOTES = 6
#: A further direction needs this share of the first one's fibres, by length or by area.
_WEAKEST = 0.15
#: Fibres too faint to be counted one by one are given this length, in pixels per square pixel.
_FAINT = 3e-4
#: A size is reported if it rests on this much evidence per cell.
_MEASURABLE = 3e-3

_TWO_SUMS = profile(harmonics=0, second=True)
_Result = TypeVar("_Result")


class Fibres:
    """The line elements of a tile, band by band, and what follows from them on a lattice."""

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
        self._grid: Callable[[float], Lattice] = partial(anchored_grid, pixels.shape[1:], centre)
        coarsest = np.clip(min(pixels.shape[1:]) / 5, FINEST, _COARSEST)
        wavelengths = [FINEST * 2**octave for octave in range(octave_of(coarsest) + 1)]
        if width is not None:
            wavelengths = [max(WAVELENGTH_PER_WIDTH * width, FINEST)]
        octaves = {octave_of(wavelength): wavelength for wavelength in wavelengths}
        levels = pyramid_levels(pixels, centre, max(octaves) + 1)

        def filtered(octave: int) -> Band:
            return filter_band(levels[octave], self._grid(2.0 * 2**octave), octaves[octave])

        bands = _for_each(filtered, octaves, part(progress, 0, 0.5))

        def searched(octave: int) -> tuple[Found, Floats, tuple[Floats, Floats]]:
            band, beside = bands[octave], (bands.get(octave - 1), bands.get(octave + 1))
            elements = find_elements(band, *beside, floor(band.wavelength))
            found = Found(elements, band.cells, band.coverage * (band.coverage > COVERED))
            for_vote, for_length = beyond_chance(found, self._grid)
            elements.length[:] *= for_length
            finer = levels[max(octave - 1, 0)]
            return found, for_vote, measure_widths(elements, band.cells, band.wavelength, finer)

        results = _for_each(searched, octaves, part(progress, 0.5, 1)).items()
        self._bands = {octave: found for octave, (found, _, _) in results}
        self._informative = {octave: for_vote for octave, (_, for_vote, _) in results}
        self._widths = {octave: widths for octave, (_, _, widths) in results}
        #: Each element's energy over the typical energy of the fibres around it.
        self._contrast = self._contrasts()
        #: The length of fibre that each element counts for, over the area of its cell.
        self._density = _for_each(self._densities, octaves)

    @classmethod
    def of_image(cls, pixels: Floats, marks: Marks) -> Self:
        """The fibres of every width, in pixels that are no part of a larger image."""
        return cls(pixels, tuple((side - 1) / 2 for side in pixels.shape[1:]), marks, None, silent)

    def votes(self, lattice: Lattice) -> Floats:
        """The elements' votes for their directions, as `Windows` takes them."""

        def weigh(octave: int, vote: Floats, contrast: Floats, informative: Floats) -> Floats:
            strong = np.minimum(contrast / _LEAK, 1)
            quality = vote * strong * strong * strong
            weight = quality * informative / _COARSER_VOTES**octave
            return np.stack([weight, weight * quality])

        weights = [
            elementwise(partial(weigh, k), elements.vote, self._contrast[k], self._informative[k])
            for k, (elements, *_) in self._bands.items()
        ]
        return self._on_lattice(weights, VOTES, lattice)

    def directions(self, windows: Windows, lattice: Lattice) -> tuple[Floats, Fields]:
        """The significant peaks of the votes, strongest first.

        Returns their rough phases, which are NaN where there is none, and their fields.
        """
        histograms, evidence, (phases, heights), (counted, anything) = side_by_side(
            self._sizes,
            partial(significance, self._bands, self._grid),
            windows.peaks,
            partial(self._at_points, lattice),
        )
        phases[heights == 0] = np.nan
        points = Oriented.everywhere(phases[0])

        def at_peaks(phases: Floats, sums: Floats, grid: Lattice) -> Floats:
            peaks = (points._replace(angle=one.ravel() / 2) for one in phases)
            values = np.stack([read(sums, grid, one, lattice) for one in peaks], axis=1)
            return values.reshape(-1, *phases.shape)

        (score,) = at_peaks(phases, *evidence)
        # A bend spreads its evidence over many directions, but its fibre is counted all the same.
        score[0] = np.maximum(score[0], counted / _CROSSED)
        known = self._known_at(lattice)
        covered = np.clip(score.max(axis=0) - 0.5, 0, 1) * known
        covered, area = wide_blur(np.stack([covered, known]), _AROUND / lattice.step[0])
        among = covered / (area + TINY)
        score[0] = np.fmax(score[0], among / _AMONG)
        real = (score > 1) & (heights > 0) & (known & ((anything > _GAP) | (counted > _CROSSED)))
        phases, heights, score = _only(real, phases, heights, score)

        length, area, *sizes = at_peaks(phases, *histograms)
        real = (heights > 0) & ((length >= _WEAKEST * length[0]) | (area >= _WEAKEST * area[0]))
        phases, heights, score, support, *logs = (
            one[:MAX_DIRECTIONS] for one in _only(real, phases, heights, score, *sizes)
        )
        fields = {
            "confidence": score**2 / (score**2 + 1),
            "strength": heights / (np.fmax(heights, 0).sum(axis=0) + TINY),
        }
        for name, total, weight in zip(("width", "spacing"), logs[::2], logs[1::2], strict=True):
            weight = np.where((support > _MEASURABLE) & (weight > 0), weight, np.nan)
            fields[name] = np.exp(total / weight)
        return phases, fields

    def lengths(self, lattice: Lattice) -> Floats:
        """Planes of the length of fibre per area, and of the harmonics of that length."""
        weights = [one[None] for one in self._density.values()]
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

        planes = elementwise(normalised, lengths, self._known_at(lattice), angle)
        return dict(zip(("signal", *HARMONICS), planes, strict=True))

    def _known_at(self, lattice: Lattice) -> Array:
        rows, cols = lattice.nearest_pixels(self._known.shape)
        return self._known.take(rows, axis=0).take(cols, axis=1)

    def _at_points(self, lattice: Lattice) -> Floats:
        """``(2, rows, cols)``: what lies at each point, per cell and in any direction.

        That is the length of fibre that is counted, and the evidence for anything as strong as the
        fibres around.
        """

        def weigh(evidence: Floats, clarity: Floats, length: Floats, contrast: Floats) -> Floats:
            counted, strong = np.sqrt(clarity) * length, np.minimum(contrast, 1) ** 2
            return np.stack([evidence * counted, evidence * strong])

        def own(octave: int) -> tuple[Floats, Lattice]:
            elements, cells, _ = found = self._bands[octave]
            columns = elements.evidence, elements.clarity, elements.length, self._contrast[octave]
            grid = self._grid(max(cells.step[0], FINEST))
            # Sharing among points that lie farther apart than cells, and back, blurs too.
            apart = grid.step[0] / cells.step[0]
            sigma = math.sqrt(_AT_POINT**2 - (apart**2 - 1) / 3) / apart
            sums, area = per_area(found, elementwise(weigh, *columns), _TWO_SUMS, grid, sigma)
            sums[0] /= cells.step[0]
            return sums / area, grid

        return interpolate(*_on_finest(parallel_map(own, self._bands)), lattice)

    def _contrasts(self) -> dict[int, Floats]:
        """Each element's energy over the geometric mean of the fibres' around it, by octave."""
        grid = self._grid(_AROUND / 2)

        def source(found: Found) -> Source:
            elements, cells, _ = found
            length = elements.length * elements.clarity**2
            weights = np.stack([length * np.log(elements.energy), length])
            return Source(elements, weights[None], linear_taps(grid, cells))

        sources = parallel_map(source, self._bands.values())
        logs, lengths = blur(scatter(sources, _TWO_SUMS, grid.shape)[0], 2.0)
        # Where no fibre is clear enough to count, none is faint beside another.
        typical = np.exp(np.where(lengths > 1e-6, logs / (lengths + TINY), np.float32(-30)))

        def contrast(octave: int) -> Floats:
            elements, cells, _ = self._bands[octave]
            (around,) = read(typical[None, None], grid, elements, cells)
            return np.asarray(elements.energy / (around + TINY))

        return _for_each(contrast, self._bands)

    def _densities(self, octave: int) -> Floats:
        elements, cells, _ = self._bands[octave]
        contrast = self._contrast[octave]
        # An element that is both unclear and fainter than the fibres around is mostly noise.
        share = contrast ** np.where(contrast < 1, 1 - elements.clarity, np.float32(-_EXPOSED))
        hidden = 2 ** (_HIDDEN * (octave - 1))
        return np.asarray(elements.length * share * np.float32(hidden / cells.step[0] ** 2))

    def _sizes(self) -> tuple[Floats, Lattice]:
        """Histograms over place and direction, and their grid.

        They hold the fibres' length, their area and the evidence for their sizes; then the
        weighted sum of log widths and its weight; and the same for spacings.
        """

        def own(octave: int) -> tuple[Floats, Lattice]:
            (elements, cells, _), (width, rise) = self._bands[octave], self._widths[octave]
            grid, pitch = self._grid(4 * cells.step[0]), cells.step[0]
            weights = np.empty((7, len(width)), np.float32)
            columns = self._density[octave], self._contrast[octave], width, rise
            weigh = partial(_weigh_sizes, elements, *columns, pitch, weights)
            in_bands(weigh, len(width), values=weights.size)
            sums = histogram(elements, cells, weights[:, None], profile(), grid)
            return blur(sums.reshape(-1, *grid.shape), 1.0), grid

        sums, grid = _on_finest(parallel_map(own, self._bands))
        return sums.reshape(-1, BINS, *grid.shape), grid

    def _on_lattice(self, weights: list[Floats], by: Profile, lattice: Lattice) -> Floats:
        """The mean over cells of each band's weights ``(terms, elements)``, summed on a lattice."""
        finest, step = self._bands[min(self._bands)].cells.step[0], lattice.step[0]
        sources = []
        for (elements, cells, _), own in zip(self._bands.values(), weights, strict=True):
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


def _on_finest(bands: Iterable[tuple[Floats, Lattice]]) -> tuple[Floats, Lattice]:
    """The sum of planes on ever coarser grids, on the first of them."""
    *finer, (sums, grid) = bands
    for more, finer_grid in reversed(finer):
        sums, grid = np.add(more, interpolate(sums, grid, finer_grid), out=more), finer_grid
    return sums, grid


@kernel
def _weigh_sizes(
    elements: Elements,
    density: Floats,
    contrasts: Floats,
    width: Floats,
    rise: Floats,
    pitch: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """What each element adds to the histograms of `Fibres._sizes`, whose points have 16 cells."""
    for at in range(start, stop, LANES):
        length, contrast = load(density, at), load(contrasts, at)
        clear = min(contrast, 1.0)
        # The sharpest outline is the fibre's own. Gaps and overlaps have gentler ones.
        outline = load(rise, at) ** 2 * contrast / load(elements.energy, at)
        sharp = length * pitch * min(outline, 100.0) ** 3
        repeats = load(elements.evidence, at) * clear * load(elements.fundamental, at) / pitch
        weights = (
            length,
            length * pitch,
            load(elements.line, at) * clear,
            sharp * log(load(width, at)),
            sharp,
            repeats * load(elements.log_wavelength, at),
            repeats,
        )
        for k in range(len(weights)):
            store(out, (k, at), weights[k] / 16.0)


def _only(real: Array, *arrays: Floats) -> list[Floats]:
    """Arrays ``(peaks, rows, cols)`` with only the `real` peaks, moved to the first ranks.

    Other places are NaN, and ranks that no point needs are dropped. The arguments are reordered.
    """
    moved = np.flatnonzero((real[1:] > real[:-1]).any(axis=0))
    real = real.reshape(len(real), -1)
    order = np.argsort(~real[:, moved], axis=0, kind="stable")
    real[:, moved] = real[order, moved]
    ranks = max(np.count_nonzero(real.any(axis=1)), 1)
    blank = np.where(real[:ranks], np.float32(0), np.float32(np.nan))
    kept = []
    for array in arrays:
        flat = array.reshape(real.shape)
        flat[:, moved] = flat[order, moved]
        kept.append((flat[:ranks] + blank).reshape(-1, *array.shape[1:]))
    return kept
