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
from ...compute.jit import kernel
from ...compute.padding import find_padding
from ...compute.parallel import elementwise, in_bands, parallel_map
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .bank import FINEST, WHITE_ENERGY, radial_gain
from .elements import NoiseFloor

#: The widest seam that is bridged, in pixels.
_THIN = 3
#: How many frequencies of a row profile are averaged, to tell scan lines from stripes.
_FREQUENCIES = 9
#: The share of pixels, at each end of the range, that may be dirt.
_DIRT = 0.01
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
        step = min(parallel_map(_least_step, (sample[0] for sample in samples)))
        samples = parallel_map(_without_drawings, samples)
        mixtures = _principal_mixtures(samples)
        samples = [_mixed(mixtures, sample) for sample in samples]
        joined = np.concatenate([one.reshape(len(one), -1) for one in samples], axis=1)
        values = [one[np.isfinite(one)] for one in joined]
        low, high = (np.array([_quantile(one, at) for one in values]) for at in (_DIRT, 1 - _DIRT))
        # Where nearly all is one value, the rest is the specimen.
        low, high = np.where(low < high, [low, high], [[-np.inf], [np.inf]]).astype(np.float32)
        views = [view for one in samples for view in (one[0], one[0].T)]
        both_ways = parallel_map(lambda view: (_block_variance(view), _repeats(view)), views)
        blocks, repeats = np.median(np.reshape(both_ways, (-1, 2, 2)).min(axis=1), axis=0)
        gain = np.float32(values[0].clip(low[0], high[0]).std() if len(values[0]) else 0) or 1
        blocks, rounding = float(blocks / gain**2), min(float(step / gain), _COARSEST_ROUNDING)
        return cls(mixtures / gain, low / gain, high / gain, blocks, rounding, float(repeats))

    def remove(self, pixels: Floats) -> tuple[Floats, Callable[[float], NoiseFloor]]:
        """A tile's mixtures without the marks, and the noise that these leave at a wavelength."""
        planes = elementwise(self._specimen, _without_drawings(pixels))
        if self.repeats > _REPEATED:  # the steps between the old pixels would pass for lines
            grid = Lattice.of_pixels(planes.shape[1:])
            planes = local_mean(planes, grid, grid, _SMOOTHING * self.repeats) + 0 * planes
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

    def _specimen(self, pixels: Floats) -> Floats:
        """A bright speck would outshine the fibres as far as the coarsest filter reaches."""
        planes = _mixed(self.mixtures, pixels)
        return np.clip(planes, self.low[:, None, None], self.high[:, None, None], out=planes)


def _mixed(mixtures: Floats, pixels: Floats) -> Floats:
    return np.asarray(np.einsum("mc,crx->mrx", mixtures, pixels, order="C"))


def _quantile(values: Floats, share: float) -> float:
    """Several times quicker than NumPy's, which interpolates. It is 0 if there are no values."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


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
    varied = (abs(np.diff(plane[1:], axis=1)) > 0).any(axis=1)
    new = (abs(np.diff(plane, axis=0)) > 0).any(axis=1)
    return float(varied.sum() / max((varied & new).sum(), 1))


def _block_variance(plane: Floats) -> float:
    """Half of what the squared steps at every eighth column have beyond those beside them."""
    steps = np.diff(plane) ** 2
    steps = steps[:, : steps.shape[1] // 8 * 8]
    known = np.isfinite(steps)
    if not known.any():
        return 0.0
    most = 4 * _quantile(steps.ravel("K")[known.ravel("K")], 0.8)  # so that fibres count for little
    sums, counts = (
        one.sum(axis=0, dtype=np.float32).reshape(-1, 8).sum(axis=0)
        for one in (np.fmax(np.minimum(steps, most), 0), known)
    )
    means = sums / np.maximum(counts, 1)
    edge = int(means.argmax())
    return float(means[edge] - max(means[edge - 1], means[edge - 7])) / 2


def _without_drawings(pixels: Floats) -> Floats:
    """``(channels, height, width)``, with NaN for whatever a program drew."""
    grey = _grey(pixels)
    flat = _flat_shares(grey)
    for axis in (0, 1):
        if (drawn := _drawn_rows(flat[axis])).any():
            pixels = pixels.copy()
            _mask_rows(pixels.swapaxes(1, 1 + axis), drawn)
            flat = _flat_shares(grey := _grey(pixels))
    if (padding := find_padding(grey)) is not None:
        return np.where(padding, np.float32(np.nan), pixels)
    return pixels


def _grey(pixels: Floats) -> Floats:
    """A plane that is flat only where every channel is."""
    grey = pixels if len(pixels) == 1 else _mixed(np.array([[1, 2, 4]], np.float32), pixels)
    return np.asarray(grey[0])


def _mask_rows(pixels: Floats, drawn: Array) -> None:
    """A thin seam is bridged instead, since every filter that touches a mask loses by it."""
    pixels[:, drawn] = np.nan
    rows = np.flatnonzero(~drawn)
    for at in np.flatnonzero((np.diff(rows) > 1) & (np.diff(rows) <= _THIN + 1)):
        above, below = rows[at : at + 2]
        ends = pixels[:, above], pixels[:, below]
        pixels[:, above : below + 1] = np.linspace(*ends, below - above + 1, axis=1)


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
    plane -= fft.idct(spectrum * share, norm="ortho").astype(np.float32)[:, None]
    # What is taken of the specimen's own profile is drawn across the background.
    return np.asarray(level * (1 - share) ** 2 + np.maximum(power - level, 0) * share**2)


def _row_means(plane: Floats) -> Array:
    if np.isfinite(means := plane.sum(axis=1) / max(plane.shape[1], 1)).all():
        return np.asarray(means, float)
    known = np.isfinite(plane)
    counts = known.sum(axis=1)
    means = plane.sum(axis=1, where=known) / np.maximum(counts, 1)
    rows = np.arange(len(plane))
    return np.asarray(
        np.interp(rows, rows[counts > 0], means[counts > 0]) if counts.any() else means
    )


def _flat_shares(plane: Floats) -> tuple[Array, Array]:
    """In each row, and in each column, the share of the steps between pixels that are 0."""
    plane = np.require(plane, np.float32, ["C", "W"])
    rows = np.zeros((2, len(plane)), np.int32)

    def count(start: int, stop: int) -> Array:
        cols = np.zeros((2, plane.shape[1]), np.int32)
        _count_steps(plane, start, stop, rows, cols)
        return cols

    cols = np.sum(in_bands(count, len(plane), values=plane.size), axis=0)
    return rows[0] / np.maximum(rows[1], 1), cols[0] / np.maximum(cols[1], 1)


@kernel
def _count_steps(plane: Floats, start: int, stop: int, rows: Array, cols: Array) -> None:
    """Count the steps that are 0, and those that are known, along some rows and down to them."""
    for row in range(start, stop):
        flat = known = 0
        for col in range(plane.shape[1] - 1):
            step = plane[row, col + 1] - plane[row, col]
            flat, known = flat + (step == 0), known + (step == step)
        rows[0, row], rows[1, row] = flat, known
        for col in range(plane.shape[1] if row else 0):
            step = plane[row, col] - plane[row - 1, col]
            cols[0, col] += step == 0
            cols[1, col] += step == step


def _drawn_rows(flat: Array) -> Array:
    """Which rows are a seam, or belong to a band along the top or the bottom, by `_flat_shares`."""
    drawn = flat == 1
    if drawn.all() or np.median(flat[~drawn]) > 0.5:
        return np.zeros(len(flat), bool)
    for shares, marked in ((flat, drawn), (flat[::-1], drawn[::-1])):
        depth = np.argmax(shares <= 0.5)
        if depth and shares[depth - 1] - shares[depth] > 0.5:
            marked[:depth] = True
    return np.asarray(drawn)
