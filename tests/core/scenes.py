"""An image whose flow bends."""

import numpy as np


def waves(shape=(200, 230), seed=0):
    """Noisy stripes that bend."""
    rows, cols = np.indices(shape)
    phase = rows + 0.4 * cols + 14 * np.sin(cols / 37) + 6 * np.sin(rows / 53)
    noise = np.random.default_rng(seed).normal(0, 0.2, shape)
    return (np.sin(2 * np.pi * phase / 9) + noise).astype(np.float32)
