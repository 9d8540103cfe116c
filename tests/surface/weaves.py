"""Generated weaves whose threads are known."""

import numpy as np
from scipy import ndimage


def weave(place, size=192, pitch=(9.0, 12.0), over=1, seed=0):
    """`place` takes x + iy in pixels, y up and 0 in the middle, to the flat cloth.

    The weft runs along x, `pitch[0]` apart, and passes `over` so many threads of the warp.
    """
    steps = (np.arange(2 * size) - size + 0.5) / 2
    flat = place(steps - 1j * steps[:, None])
    weft, warp = flat.imag / pitch[0], flat.real / pitch[1]
    on_top = (np.floor(weft) + np.floor(warp)) % (2 * over) < over
    threads = np.where(on_top, abs(np.sin(np.pi * weft)), 0.8 * abs(np.sin(np.pi * warp)))
    image = ndimage.gaussian_filter(threads, 1).reshape(size, 2, size, 2).mean(axis=(1, 3))
    return image + np.random.default_rng(seed).normal(0, 0.02, image.shape)


def sheared(turn, shear):
    """The weft runs at `turn` degrees, and the warp leans by `shear`. Threads keep their length."""

    def place(z):
        z, lean = z * np.exp(-1j * np.radians(turn)), np.radians(shear)
        return z.real - z.imag * np.tan(lean) + 1j * z.imag / np.cos(lean)

    return place


def bent(z):
    return z + 4 * np.sin(z.imag / 35) + 6j * np.cos(z.real / 40)
