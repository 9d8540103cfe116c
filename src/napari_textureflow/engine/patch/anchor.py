"""Finding where a patch was cut from an image. There, its pose and its presence are certain."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from .grids import Plane
from .windows import FLAT

_PROBES = 256
#: How far a pixel may be from its probe, as a share of the gap between the first two probes.
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Fingerprint:
    """Some of an example's pixels, which tell it from any other piece of its texture."""

    #: ``(probes, 2)``: rows and columns, before the example was shrunk.
    offsets: Array
    #: On the scale from the first probe, which is dark, to the second, which is light.
    values: Array
    shrink: int

    @classmethod
    def of(cls, pixels: Floats, shrink: int) -> "Fingerprint":
        """From one channel, NaN where masked."""
        known = np.flatnonzero(np.isfinite(pixels))
        some = np.random.default_rng(0).choice(known, _PROBES)
        # Not the very extremes, which may be hot pixels, and mended in the image alone.
        ranked = some[np.argsort(pixels.flat[some], kind="stable")][4:-4]
        probes = np.concatenate([ranked[[0, -1]], some[np.isin(some, ranked)]])
        values = pixels.flat[probes] - pixels.flat[probes[0]]
        offsets = np.column_stack(np.unravel_index(probes, pixels.shape))
        return cls(offsets, values / max(values[1], FLAT), shrink)

    def locate(self, plane: Plane) -> Array | None:
        """The row and column of the example's first pixel, whatever the gain and offset.

        None if the plane does not hold the example's very pixels.
        """
        corner = self.offsets.min(axis=0)
        offsets = self.offsets - corner
        height, width = np.subtract(plane.pixels.shape, offsets.max(axis=0))
        if min(height, width) <= 0:
            return None
        dark, light, third = (plane.pixels[r : r + height, c : c + width] for r, c in offsets[:3])
        fits = _agree(third, dark, light - dark, self.values[2])
        rows, cols = np.divmod(np.flatnonzero(fits), width)
        dark, gap = dark[rows, cols], light[rows, cols] - dark[rows, cols]
        for done, ((down, right), value) in enumerate(zip(offsets, self.values, strict=True)):
            kept = np.flatnonzero(_agree(plane.pixels[rows + down, cols + right], dark, gap, value))
            if not len(kept):
                return None
            if done == _PROBES // 8:  # an exactly periodic image fits at too many places to try
                away = np.hypot(rows[kept] - height / 2, cols[kept] - width / 2)
                kept = kept[np.argsort(away, kind="stable")[:_PROBES]]
            rows, cols, dark, gap = rows[kept], cols[kept], dark[kept], gap[kept]
        first: Array = np.array([rows[0], cols[0]]) - corner + (self.shrink - 1) / 2
        return first


def _agree(seen: Floats, dark: Floats, gap: Floats, value: float) -> Array:
    close: Array = abs(seen - dark - value * gap) < _TOLERANCE * (gap - FLAT)
    return close
