"""The instrument's marks, which are no specimen: padding, seams, data bars, scan lines, blocks.

`drawings` are masked and `scan_lines` are subtracted. What remains of those, JPEG's blocks and the
rounding to grey levels are noise of a known shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...compute.gaussian import local_mean
from ...compute.parallel import elementwise, parallel_map, side_by_side
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .bank import FINEST, WHITE_ENERGY, radial_gain
from .drawings import without_drawings
from .elements import NoiseFloor
from .scan_lines import remove_scan_lines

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
        steps, samples = side_by_side(
            partial(parallel_map, _least_step, [sample[0] for sample in samples]),
            partial(parallel_map, without_drawings, samples),
        )
        mixtures = _principal_mixtures(samples)
        samples = [_mixed(mixtures, sample) for sample in samples]
        views = [view for one in samples for view in (one[0], one[0].T)]
        both_ways, (low, high, gain) = side_by_side(
            partial(parallel_map, lambda view: (_block_variance(view), _repeats(view)), views),
            partial(_range_and_gain, samples),
        )
        blocks, repeats = np.median(np.reshape(both_ways, (-1, 2, 2)).min(axis=1), axis=0)
        blocks = float(blocks / gain**2)
        rounding = min(float(min(steps) / gain), _COARSEST_ROUNDING)
        return cls(mixtures / gain, low / gain, high / gain, blocks, rounding, float(repeats))

    def remove(self, pixels: Floats) -> tuple[Floats, Callable[[float], NoiseFloor]]:
        """A tile's mixtures without the marks, and the noise that these leave at a wavelength."""
        planes = elementwise(self._specimen, without_drawings(pixels))
        if self.repeats > _REPEATED:  # the steps between the old pixels would pass for lines
            grid = Lattice.of_pixels(planes.shape[1:])
            planes = local_mean(planes, grid, grid, _SMOOTHING * self.repeats) + 0 * planes
        remains = [
            np.sum(list(map(remove_scan_lines, view)), axis=0)
            for view in (planes, planes.swapaxes(1, 2))
        ]

        def floor(wavelength: float) -> NoiseFloor:
            white = _SPARSE * self.blocks * WHITE_ENERGY * (FINEST / wavelength) ** 2
            # Rounding turns a gentle slope into a sawtooth, of any wavelength.
            everywhere = max(white, (self.rounding / np.pi) ** 2)
            return NoiseFloor(everywhere, *(_energy(one, wavelength) for one in remains))

        return planes, floor

    def _specimen(self, pixels: Floats) -> Floats:
        """A bright speck would outshine the fibres as far as the coarsest filter reaches."""
        planes = _mixed(self.mixtures, pixels)
        return np.clip(planes, self.low[:, None, None], self.high[:, None, None], out=planes)


def _energy(spectrum: Array, wavelength: float) -> float:
    """What scan lines with this spectrum give the filter that lies along them."""
    gain = radial_gain(np.linspace(0, np.pi, len(spectrum), endpoint=False), wavelength)
    return 2 * float(np.mean(spectrum * gain**2))


def _mixed(mixtures: Floats, pixels: Floats) -> Floats:
    return np.asarray(np.einsum("mc,crx->mrx", mixtures, pixels, order="C"))


def _range_and_gain(samples: Sequence[Floats]) -> tuple[Floats, Floats, float]:
    """Each mixture's range without dirt, and the first one's deviation within that."""
    values = np.concatenate([one.reshape(len(one), -1) for one in samples], axis=1)
    low, high = (np.array([_quantile(one, at) for one in values]) for at in (_DIRT, 1 - _DIRT))
    # Where nearly all is one value, the rest is the specimen.
    low, high = np.where(low < high, [low, high], [[-np.inf], [np.inf]]).astype(np.float32)
    first = values[0][np.isfinite(values[0])].clip(low[0], high[0])
    return low, high, float(first.std() if len(first) else 0) or 1.0


def _quantile(values: Floats, share: float) -> float:
    """Of those that are not NaN, or 0. Several times quicker than NumPy's, which interpolates."""
    count = values.size - np.count_nonzero(np.isnan(values))
    rank = round(share * (count - 1))
    return float(np.partition(values.ravel("K"), rank)[rank]) if count else 0.0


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
    most = 4 * _quantile(steps, 0.8)  # so that fibres count for little
    sums, counts = (
        one.sum(axis=0, dtype=np.float32).reshape(-1, 8).sum(axis=0)
        for one in (np.fmax(np.minimum(steps, most), 0), np.isfinite(steps))
    )
    means = sums / np.maximum(counts, 1)
    edge = int(means.argmax())
    return float(means[edge] - max(means[edge - 1], means[edge - 7])) / 2
