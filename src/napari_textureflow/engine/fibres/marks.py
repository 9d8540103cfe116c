"""The instrument's marks, which are no specimen: padding, seams, data bars, scan lines, blocks.

A recorded picture has noise, so its neighbouring pixels mostly differ. What a program drew is
exactly flat and has straight bounds, and is masked. A binary or noiseless image is flat
throughout, and is left as it is. Scan lines, JPEG's blocks and the rounding to grey levels are
noise of a known shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage

from ...compute.gaussian import local_mean
from ...compute.padding import find_padding
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .bank import FINEST, WHITE_ENERGY, radial_gain
from .elements import NoiseFloor

#: The widest seam that is bridged, in pixels.
_THIN = 3
#: How many frequencies of a row profile are averaged, to tell scan lines from stripes.
_FREQUENCIES = 9
#: The percentage of pixels, at each end of the range, that may be dirt.
_DIRT = 1.0
#: What JPEG leaves of noise is sparse. It misleads as this many times its variance would.
_SPARSE = 6.0
#: Grey levels that lie farther apart, in deviations of the image, are counts or classes.
_COARSEST_ROUNDING = 1 / 8
#: A mixture of colours is measured if it has this share of the fine contrast of the best one.
_WEAKEST_MIXTURE = 0.1
#: An image whose pixels repeat more often is smoothed, by this many of its old pixels.
_REPEATED, _SMOOTHING = 1.4, 0.6


@dataclass(frozen=True)
class Marks:
    """What is learned about an image's colours, range and compression, for all its tiles."""

    #: ``(mixtures, channels)``: the principal mixtures of the channels, scaled to the specimen.
    mixtures: Floats
    #: Each mixture's range without dirt.
    low: Floats
    high: Floats
    #: The variance of the offsets of JPEG's blocks.
    blocks: float
    #: The step between grey levels.
    rounding: float
    #: How many times each pixel was repeated along both axes, if the image was enlarged so.
    repeats: float

    @classmethod
    def of(cls, samples: Sequence[Floats]) -> Self:
        """Learn them from samples of the image, ``(channels, height, width)``."""
        step = min(_least_step(sample[0]) for sample in samples)
        samples = [_without_drawings(sample) for sample in samples]
        mixtures = _principal_mixtures(samples)
        samples = [np.einsum("mc,crx->mrx", mixtures, sample) for sample in samples]
        values = np.concatenate([one.reshape(len(one), -1) for one in samples], axis=1)
        values = values[:, np.isfinite(values[0])]
        low, high = (
            np.percentile(values, [_DIRT, 100 - _DIRT], axis=1)
            if values.size
            else np.zeros((2, len(mixtures)))
        )
        # Where nearly all is one value, the rest is the specimen.
        low, high = np.where(low < high, [low, high], [[-np.inf], [np.inf]]).astype(np.float32)
        blocks = np.median(
            [min(_block_variance(one[0]), _block_variance(one[0].T)) for one in samples]
        )
        repeats = np.median([min(_repeats(one[0]), _repeats(one[0].T)) for one in samples])
        gain = np.float32(values[0].clip(low[0], high[0]).std() if values.size else 0) or 1
        blocks, rounding = float(blocks / gain**2), min(float(step / gain), _COARSEST_ROUNDING)
        return cls(mixtures / gain, low / gain, high / gain, blocks, rounding, float(repeats))

    def remove(self, pixels: Floats) -> tuple[Floats, Callable[[float], NoiseFloor]]:
        """A tile's mixtures without the marks, and the noise that these leave at a wavelength."""
        planes = np.einsum("mc,crx->mrx", self.mixtures, _without_drawings(pixels))
        if self.repeats > _REPEATED:  # the steps between the old pixels would pass for lines
            grid = Lattice.of_pixels(planes.shape[1:])
            planes = local_mean(planes, grid, grid, _SMOOTHING * self.repeats) + 0 * planes
        # A bright speck would outshine the fibres as far as the coarsest filter reaches.
        np.clip(planes, self.low[:, None, None], self.high[:, None, None], out=planes)
        remains = [
            np.sum(list(map(_remove_scan_lines, view)), axis=0)
            for view in (planes, planes.swapaxes(1, 2))
        ]

        def floor(wavelength: float) -> NoiseFloor:
            white = _SPARSE * self.blocks * WHITE_ENERGY * (FINEST / wavelength) ** 2
            gains = (
                radial_gain(np.linspace(0, np.pi, len(one), endpoint=False), wavelength)
                for one in remains
            )
            return NoiseFloor(
                # Rounding turns a gentle slope into a sawtooth, of any wavelength.
                max(white, (self.rounding / np.pi) ** 2),
                *(
                    2 * float(np.mean(one * gain**2))
                    for one, gain in zip(remains, gains, strict=True)
                ),
            )

        return planes, floor


def _principal_mixtures(samples: Sequence[Floats]) -> Floats:
    """The mixtures of the channels in which nearby pixels differ most, strongest first."""
    if len(samples[0]) == 1:
        return np.ones((1, 1), np.float32)
    pairs = [(s[:, 3:], s[:, :-3]) for s in samples] + [(s[..., 3:], s[..., :-3]) for s in samples]
    steps = (np.nan_to_num(one - other).reshape(len(one), -1) for one, other in pairs)
    variances, mixtures = np.linalg.eigh(sum(np.einsum("ap,bp->ab", one, one) for one in steps))
    return np.asarray(mixtures.T[variances >= _WEAKEST_MIXTURE * variances[-1]][::-1], np.float32)


def _least_step(plane: Floats) -> float:
    """The smallest difference between neighbours along the rows or the columns."""
    steps = (abs(np.diff(plane, axis=axis)) for axis in (0, 1))
    return float(min(np.where(one > 0, one, np.inf).min(initial=np.inf) for one in steps))


def _repeats(plane: Floats) -> float:
    """The mean length of the runs of equal rows, among the rows that are not flat."""
    varied = np.nansum(abs(np.diff(plane[1:], axis=1)), axis=1) > 0
    new = np.nansum(abs(np.diff(plane, axis=0)), axis=1) > 0
    return float(varied.sum() / max((varied & new).sum(), 1))


def _block_variance(plane: Floats) -> float:
    """Half of what the squared steps at every eighth column have beyond those beside them."""
    steps = np.diff(plane) ** 2
    steps = steps[:, : steps.shape[1] // 8 * 8]
    known = np.isfinite(steps)
    if not known.any():
        return 0.0
    steps = np.minimum(
        steps, 4 * np.percentile(steps[known], 80)
    )  # so that fibres count for little
    sums, counts = (
        one.sum(axis=0).reshape(-1, 8).sum(axis=0) for one in (np.where(known, steps, 0), known)
    )
    means = sums / np.maximum(counts, 1)
    edge = int(means.argmax())
    return float(means[edge] - max(means[edge - 1], means[edge - 7])) / 2


def _without_drawings(pixels: Floats) -> Floats:
    """A copy of ``(channels, height, width)`` in which whatever a program drew is NaN."""
    pixels = pixels.copy()
    grey = (
        pixels[0]
        if len(pixels) == 1
        else np.einsum("c,crx->rx", np.array([1, 2, 4], np.float32), pixels)
    )
    for view, plane in ((pixels, grey), (pixels.swapaxes(1, 2), grey.T)):
        drawn = _drawn_rows(plane)
        view[:, drawn] = plane[drawn] = np.nan
        # A thin seam is bridged, since every filter that touches a mask loses by it.
        rows = np.flatnonzero(~drawn)
        for above, below in zip(
            rows[:-1][np.diff(rows) > 1], rows[1:][np.diff(rows) > 1], strict=True
        ):
            if below - above <= _THIN + 1:
                view[:, above : below + 1] = np.linspace(
                    view[:, above], view[:, below], below - above + 1, axis=1
                )
    if (padding := find_padding(grey)) is not None:
        pixels[:, padding] = np.nan
    return pixels


def _remove_scan_lines(plane: Floats) -> Array:
    """Take out offsets that differ at random from row to row. Return the spectrum that remains.

    Their level is what the two halves of each row have in common at most frequencies, unlike
    stripes and fibres along the rows, and at most rows, unlike an edge.
    """
    halves = np.array([_row_means(half) for half in np.array_split(plane, 2, 1)])
    left, right = fft.dct(halves, norm="ortho")
    level = np.median(ndimage.uniform_filter1d(left * right, _FREQUENCIES)[len(left) // 2 :])
    # The median squared step between offsets is about their variance. Twice that bounds it.
    steps = np.diff([halves[0] + halves[1], halves[0] - halves[1]]) / 2
    level = min(level, 2 * np.subtract(*np.median(steps**2, axis=1)) if steps.size else 0)
    if level <= 0:
        return np.zeros(len(plane))
    spectrum = (left + right) / 2
    power = ndimage.uniform_filter1d(spectrum**2, _FREQUENCIES)
    # The power scatters about its mean, and up to thrice the level is still chance.
    share = (3 * level / np.maximum(power, 3 * level)) ** 2
    plane -= fft.idct(spectrum * share, norm="ortho")[:, None]
    # What is taken of the specimen's own profile is drawn across the background.
    return np.asarray(level * (1 - share) ** 2 + np.maximum(power - level, 0) * share**2)


def _row_means(plane: Floats) -> Array:
    known = np.isfinite(plane)
    counts = known.sum(axis=1)
    means = plane.sum(axis=1, where=known) / np.maximum(counts, 1)
    rows = np.arange(len(plane))
    return np.asarray(
        np.interp(rows, rows[counts > 0], means[counts > 0]) if counts.any() else means
    )


def _drawn_rows(plane: Floats) -> Array:
    """Which rows are a seam, or belong to a band along the top or the bottom."""
    steps = np.diff(plane)
    flat = np.count_nonzero(steps == 0, axis=1) / np.maximum(np.isfinite(steps).sum(axis=1), 1)
    drawn = flat == 1
    if drawn.all() or np.median(flat[~drawn]) > 0.5:
        return np.zeros(len(plane), bool)
    for shares, marked in ((flat, drawn), (flat[::-1], drawn[::-1])):
        depth = np.argmax(shares <= 0.5)
        if depth and shares[depth - 1] - shares[depth] > 0.5:
            marked[:depth] = True
    return np.asarray(drawn)
