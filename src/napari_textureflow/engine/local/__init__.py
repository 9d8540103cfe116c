"""Flow without a patch: fibres, stripes and shading."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ... import angles
from ...arrays import Array, Fields, Floats
from ...progress import Progress
from ...settings import Settings
from ..measurer import Measurer, Tile


@dataclass(frozen=True)
class _Tensor:
    settings: Settings
    halo: int
    directions: int = 1
    names: tuple[str, ...] = (
        *("angle", "confidence", "signal", "spacing", "strength"),
        *("order_cos", "order_sin", "kappa_t", "kappa_n"),
    )

    def measure(self, tile: Tile, progress: Progress) -> Fields:
        size, window, step = self.settings.fibre_size, self.settings.window, self.settings.step
        assert size and window and step
        at = np.ix_(*tile.lattice.nearest_pixels(tile.pixels.shape[1:]))
        grey = tile.pixels.mean(0)
        right = ndimage.gaussian_filter(grey, size / 3, order=(0, 1))
        up = -ndimage.gaussian_filter(grey, size / 3, order=(1, 0))
        doubled = np.nan_to_num(-((right + 1j * up) ** 2))

        def pool(values: Array, sigma: float) -> Array:
            return np.asarray(ndimage.gaussian_filter(values, sigma)[at])

        moment, energy = pool(doubled, window), pool(abs(doubled), window) + 1e-12
        progress(0.5)
        coherence = abs(moment) / energy
        found = np.where(coherence > 0.35, 1, np.nan)[None]
        signal = pool(abs(doubled), step / 2)
        order = pool(doubled, step / 2) / (signal + 1e-12)
        contrast = np.nan_to_num(grey - ndimage.gaussian_filter(grey, 4 * size)) ** 2
        fields = {
            "angle": found * angles.wrap(np.degrees(np.angle(moment)) / 2),
            "confidence": found * coherence,
            "strength": found * coherence,
            "spacing": found * 2 * np.pi * np.sqrt(pool(contrast, window) / energy),
            "kappa_t": found * 0,
            "kappa_n": found * 0,
            "signal": signal * 10,
            "order_cos": order.real,
            "order_sin": order.imag,
        }
        return {name: values.astype(np.float32) for name, values in fields.items()}


def prepare(samples: Sequence[Floats], settings: Settings) -> Measurer:
    """Fill in the automatic choices."""
    chosen = settings.replace(
        fibre_size=settings.fibre_size or 3.0,
        window=settings.window or 6.0,
        step=max(1, round(settings.step or 6)),
    )
    return _Tensor(chosen, halo=64)
