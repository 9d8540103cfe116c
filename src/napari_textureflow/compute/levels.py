"""Grey levels as the engines want them, whatever the camera's gain, offset and faults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.arrays import Array, Floats
from .jit import kernel
from .parallel import parallel_map

_SAMPLE_SIZE = 1 << 14
_TAIL = 0.005  # the share of pixels, at each end, that may be faulty
_LONG_TAIL = 0.05  # the same on a bad sensor
_FAR = 4  # a long tail that widens the range this many times is looked at for faults
_NO_DATA = 10  # a common value this many ranges beyond all others is no measurement
_HOT = 3.0  # how many deviations a hot pixel stands clear of its neighbours
BRIGHTEST = 1e4  # in deviations; squares of squares still fit a float32
_BAND_PIXELS = 1 << 17  # stays in the cache


@dataclass(frozen=True)
class Levels:
    """The offset and gain of one plane, and its usual range once they are removed."""

    offset: float = 0.0
    gain: float = 1.0
    low: float = 0.0
    high: float = 0.0
    #: The value that stands for missing pixels, such as -9999, or NaN if there is none.
    no_data: float = np.nan

    @classmethod
    def of(cls, samples: Sequence[Array]) -> Self:
        """Learn the levels from some pixels, ignoring the few most extreme."""
        values, tail = _typical_values(samples)
        if (no_data := _no_data(values, tail)) is not None:
            rest = cls.of([np.where(sample == no_data, np.nan, sample) for sample in samples])
            return replace(rest, no_data=no_data)
        usual, core = (
            cls._between(values, tail),
            cls._between(values, int(_LONG_TAIL * len(values))),
        )
        if not 0 < _FAR * core._range < usual._range:
            return usual
        # Many hot pixels, or a few bright fibres. Only the fibres outlast mending.
        rest = cls._between(*_typical_values([core.standardise(sample) for sample in samples]))
        return replace(
            rest, offset=core.offset + core.gain * rest.offset, gain=core.gain * rest.gain
        )

    @property
    def _range(self) -> float:
        return (self.high - self.low) * self.gain

    @classmethod
    def _between(cls, values: Array, tail: int) -> Self:
        """The levels of sorted values, with this many at each end clipped."""
        if not len(values) or values[tail] == values[-1 - tail]:
            return cls(float(values[tail]) if len(values) else 0.0)
        low, high = values[tail], values[-1 - tail]
        shares = (values.clip(low, high) - low) / (high - low)
        offset, gain = low + shares.mean() * (high - low), shares.std() * (high - low)
        return cls(*map(float, (offset, gain, (low - offset) / gain, (high - offset) / gain)))

    def standardise(self, raw: Array) -> Floats:
        """``(channels, height, width)`` with mean 0 and deviation 1, and lone faults mended.

        Other pixels that are not finite, in any channel, become NaN in all.
        """
        pixels = np.empty(raw.shape, np.float32)
        masked = [self._fill(*planes) for planes in zip(pixels, raw, strict=True)]
        if any(masked) and len(pixels) > 1:
            pixels[:, np.isnan(pixels).any(axis=0)] = np.nan
        return pixels

    def _fill(self, plane: Floats, raw: Array) -> bool:
        """Standardise one channel into `plane`, and say whether any of it is masked."""
        offset = np.result_type(raw.dtype, np.float32).type(self.offset)
        height, width = raw.shape
        rows = max(1, _BAND_PIXELS // width)

        def convert(start: int) -> Array:
            band = plane[start : start + rows]
            with np.errstate(over="ignore", invalid="ignore"):
                np.divide(raw[start : start + rows] - offset, self.gain, out=band)
                if not np.isnan(self.no_data):
                    band[raw[start : start + rows] == self.no_data] = np.nan
            usual = (band >= self.low - 1) & (band <= self.high + 1)
            return np.asarray(np.flatnonzero(~usual) + start * width)

        suspects = np.concatenate(parallel_map(convert, range(0, height, rows)))
        plane.ravel()[suspects] = mended = _mend(plane, suspects)
        return bool(np.isnan(mended).any())


def _typical_values(samples: Sequence[Array]) -> tuple[Array, int]:
    """Some of the pixels, sorted, and how many at each end may be faulty."""
    rng, count = np.random.default_rng(0), _SAMPLE_SIZE // len(samples)
    few = [s[np.unravel_index(rng.integers(s.size, size=count), s.shape)] for s in samples]
    values = _sorted_finite(few)
    tail = int(_TAIL * len(values))
    if len(values) < count // 16 or values[tail] == values[-1 - tail]:
        return _sorted_finite(samples), 0  # what little there is must all count
    return values, tail


def _no_data(values: Array, tail: int) -> float | None:
    """The value at either end of sorted ones that many pixels have, far from all the others."""
    for extreme in values[[0, -1]] if len(values) else ():
        rest = values[values != extreme]
        if len(values) - len(rest) > tail and len(rest) > 2 * tail:
            low, high = rest[tail], rest[-1 - tail]
            if 0 < _NO_DATA * (high - low) < min(abs(extreme - low), abs(extreme - high)):
                return float(extreme)
    return None


def _sorted_finite(arrays: Sequence[Array]) -> Array:
    values = np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
    return np.sort(values[np.isfinite(values)])


@kernel
def _mend(plane: Floats, suspects: Array) -> Floats:
    """New values for the suspects: the neighbours' median if a fault stands alone or in a pair."""
    height, width = plane.shape
    mended = np.empty(len(suspects), np.float32)
    around = np.empty(8, np.float32)
    for index, suspect in enumerate(suspects):
        row, col = suspect // width, suspect % width
        count = gaps = 0
        for r in range(max(row - 1, 0), min(row + 2, height)):
            for c in range(max(col - 1, 0), min(col + 2, width)):
                if r == row and c == col:
                    continue
                if not np.isfinite(plane[r, c]):
                    gaps += 1
                    continue
                place = count  # insertion sort
                while place and around[place - 1] > plane[r, c]:
                    around[place] = around[place - 1]
                    place -= 1
                around[place] = plane[r, c]
                count += 1
        value = plane[row, col] if np.isfinite(plane[row, col]) else np.float32(np.nan)
        if count >= 3:
            low, high = around[1], around[count - 2]
            margin = _HOT + high - low
            hot = value < low - margin or value > high + margin
            if hot or (np.isnan(value) and gaps <= 1):
                value = (around[(count - 1) // 2] + around[count // 2]) / np.float32(2)
        mended[index] = value if np.isnan(value) else min(max(value, -BRIGHTEST), BRIGHTEST)
    return mended
