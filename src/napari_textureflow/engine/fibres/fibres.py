"""From a tile's pixels to its fibres: their directions, their sizes and their distribution."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...compute.gaussian import TINY, blur, interpolate, local_mean, resample
from ...compute.parallel import parallel_map
from ...compute.pyramid import anchored_grid
from ...core import harmonics
from ...core.arrays import Array, Fields, Floats
from ...core.fields import HARMONICS, MAX_DIRECTIONS
from ...core.lattice import Lattice
from ...core.progress import Progress, equal_parts, part
from .bank import FINEST, filter_band, octave_of, pyramid_levels
from .directions import PLANES, Windows
from .elements import find_elements
from .histograms import BINS, Oriented, add_harmonics, histogram, over_bins, read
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
        #: The pixels that are neither masked nor a mark.
        self._known: Array = np.isfinite(pixels[0])
        self._grid: Callable[[float], Lattice] = partial(anchored_grid, pixels.shape[1:], centre)
        coarsest = np.clip(min(pixels.shape[1:]) / 5, FINEST, _COARSEST)
        wavelengths = [FINEST * 2**octave for octave in range(octave_of(coarsest) + 1)]
        if width is not None:
            wavelengths = [max(WAVELENGTH_PER_WIDTH * width, FINEST)]
        octaves = list(map(octave_of, wavelengths))
        levels = pyramid_levels(pixels, centre, octaves[-1] + 1)
        stages = equal_parts(zip(octaves, wavelengths, strict=True), part(progress, 0, 0.6))
        bands = {
            octave: filter_band(levels[octave], self._grid(2.0 * 2**octave), wavelength, stage)
            for (octave, wavelength), stage in stages
        }
        self._bands: dict[int, Found] = {}
        self._informative: dict[int, Floats] = {}
        self._widths: dict[int, tuple[Floats, Floats]] = {}
        for (octave, band), stage in equal_parts(bands.items(), part(progress, 0.6, 1)):
            beside = bands.get(octave - 1), bands.get(octave + 1)
            elements = find_elements(band, *beside, floor(band.wavelength))
            self._bands[octave] = found = Found(elements, band.cells, band.coverage)
            for_vote, for_length = beyond_chance(found, self._grid)
            self._informative[octave] = for_vote
            elements.length[:] *= for_length
            self._widths[octave] = measure_widths(
                elements, band.wavelength, levels[max(octave - 1, 0)]
            )
            stage(1.0)
        #: Each element's energy over the typical energy of the fibres around it.
        self._contrast = self._contrasts()
        #: The length of fibre that each element counts for, over the area of its cell.
        self._density = {octave: self._densities(octave) for octave in bands}

    def votes(self, lattice: Lattice) -> Floats:
        """The elements' votes for their directions, as `Windows` takes them."""

        def add(octave: int, planes: Floats) -> None:
            elements, cells, _ = self._bands[octave]
            quality = elements.vote * np.minimum(self._contrast[octave] / _LEAK, 1) ** 3
            weights = quality * self._informative[octave] / np.float32(_COARSER_VOTES**octave)
            add_harmonics(elements, weights, cells, planes[:-1])
            add_harmonics(elements, weights * quality, cells, planes[-1:])

        return self._on_lattice(add, PLANES, lattice)

    def directions(self, windows: Windows, lattice: Lattice) -> tuple[Array, Array, Fields]:
        """The significant peaks of the votes, strongest first.

        Returns their rough phasors, where there is one, and their fields.
        """
        phasors, heights = windows.peaks()
        at = np.nonzero(heights)
        rows, cols = (axis.astype(np.float32) for axis in (lattice.rows, lattice.cols))
        peaks = Oriented(rows[at[1]], cols[at[2]], (np.angle(phasors[at]) / 2).astype(np.float32))
        measured = [
            read(*one, peaks) for one in (significance(self._bands, self._grid), self._sizes())
        ]
        values = np.zeros((8, *heights.shape), np.float32)
        values[:, at[0], at[1], at[2]] = np.concatenate(measured)
        score, length, area, support, *logs = values

        def strongest(real: Array, count: int) -> Callable[[Array], Array]:
            order = np.argsort(-heights * real, axis=0, kind="stable")[:count]
            return partial(np.take_along_axis, indices=order, axis=0)

        # A bend spreads its evidence over many directions, but its fibre is counted all the same.
        counted, anything = self._at_points(lattice)
        is_highest = heights == heights.max(axis=0)
        score = np.maximum(score, counted / _CROSSED * is_highest)
        known = self._known_at(lattice)
        covered = np.where(known, np.clip(score.max(axis=0) - 0.5, 0, 1), np.nan)
        among = local_mean(covered, lattice, lattice, _AROUND, least=0.01)
        score = np.fmax(score, among / _AMONG * is_highest)
        real = (score > 1) & (heights > 0) & known & ((anything > _GAP) | (counted > _CROSSED))
        first = strongest(real, 1)
        real &= (length >= _WEAKEST * first(length)) | (area >= _WEAKEST * first(area))
        ranked = strongest(real, MAX_DIRECTIONS)
        strength, score = ranked(heights * real), ranked(score)
        fields = {
            "confidence": score**2 / (score**2 + 1),
            "strength": strength / (strength.sum(axis=0) + TINY),
        }
        for name, total, weight in zip(("width", "spacing"), logs[::2], logs[1::2], strict=True):
            weight = np.where(
                (ranked(support) > _MEASURABLE) & (ranked(weight) > 0), ranked(weight), np.nan
            )
            fields[name] = np.exp(ranked(total) / weight)
        return ranked(phasors), strength > 0, fields

    def distribution(self, lattice: Lattice, angle: Floats) -> Fields:
        """The length of fibre per area at each point, and the harmonics of its directions.

        `angle` is the strongest direction at each point, in degrees.
        """

        def add(octave: int, planes: Floats) -> None:
            elements, cells, _ = self._bands[octave]
            add_harmonics(elements, self._density[octave], cells, planes)

        planes = self._on_lattice(add, 1 + len(HARMONICS), lattice)
        has_flow = np.isfinite(angle)
        planes *= self._known_at(lattice) & (has_flow | (planes[0] > 10 * _FAINT))
        faint = has_flow * np.float32(_FAINT)
        signal = planes[0] + faint
        sums = planes[1::2] + np.complex64(1j) * planes[2::2] + faint * harmonics.of_angle(angle)
        return {"signal": signal, **harmonics.as_arrays(sums / (signal + TINY))}

    def _known_at(self, lattice: Lattice) -> Array:
        return self._known[np.ix_(*lattice.nearest_pixels(self._known.shape))]

    def _at_points(self, lattice: Lattice) -> Floats:
        """``(2, rows, cols)``: what lies at each point, per cell and in any direction.

        That is the length of fibre that is counted, and the evidence for anything as strong as the
        fibres around.
        """
        found = np.zeros((2, *lattice.shape), np.float32)
        for octave, (elements, cells, coverage) in self._bands.items():
            length = elements.length / np.float32(cells.step[0])
            strong = np.minimum(self._contrast[octave], 1) ** 2
            planes = np.concatenate([np.zeros((2, *cells.shape), np.float32), coverage])
            add_harmonics(
                elements, elements.evidence * np.sqrt(elements.clarity) * length, cells, planes[:1]
            )
            add_harmonics(elements, elements.evidence * strong, cells, planes[1:2])
            found += interpolate(per_area(planes, 1.25), cells, lattice)
        return found

    def _contrasts(self) -> dict[int, Floats]:
        """Each element's energy over the geometric mean of the fibres' around it, by octave."""
        grid = self._grid(_AROUND / 2)
        sums = np.zeros((2, *grid.shape), np.float32)
        for elements, *_ in self._bands.values():
            length = elements.length * elements.clarity**2
            weights = np.stack([length * np.log(elements.energy), length])
            sums += histogram(elements, weights, grid, bins=1)[:, 0]
        logs, lengths = blur(sums, 2.0)
        # Where no fibre is clear enough to count, none is faint beside another.
        typical = np.exp(np.where(lengths > 1e-6, logs / (lengths + TINY), np.float32(-30)))
        return {
            octave: elements.energy / read(typical[None, None], grid, elements)[0]
            for octave, (elements, *_) in self._bands.items()
        }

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
            grid, pitch = self._grid(4 * cells.step[0]), np.float32(cells.step[0])
            length, contrast = self._density[octave], self._contrast[octave]
            clear = np.minimum(contrast, 1)
            # The sharpest outline is the fibre's own. Gaps and overlaps have gentler ones.
            sharp = length * pitch * np.minimum(rise**2 * contrast / elements.energy, 100) ** 3
            repeats = elements.evidence * clear * elements.fundamental / pitch
            weights = (
                *(length, length * pitch, elements.line * clear),
                *(sharp * np.log(width), sharp, repeats * elements.log_wavelength, repeats),
            )
            sums = histogram(elements, np.stack(weights), grid) / np.float32(16)
            return blur(sums.reshape(-1, *grid.shape), 1.0), grid

        *finer, (sums, grid) = parallel_map(own, self._bands)
        for more, finer_grid in reversed(finer):
            sums, grid = more + interpolate(sums, grid, finer_grid), finer_grid
        return over_bins(sums.reshape(-1, BINS, *grid.shape)), grid

    def _on_lattice(
        self, add: Callable[[int, Floats], None], count: int, lattice: Lattice
    ) -> Floats:
        """What ``add(octave, planes)`` puts in the cells of each band, summed on a lattice."""
        cells = self._bands[max(self._bands)].cells
        planes = np.zeros((count, *cells.shape), np.float32)
        for octave, found in reversed(self._bands.items()):
            if found.cells != cells:
                planes, cells = interpolate(planes, cells, found.cells), found.cells
            add(octave, planes)
        return resample(planes, cells, lattice, 0.45 * max(lattice.step[0], cells.step[0]))
