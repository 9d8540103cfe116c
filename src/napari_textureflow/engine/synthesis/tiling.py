"""A tile of an example's texture, whose copies cover a plane without a seam."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from ...compute.distance import depth_inside
from ...core.arrays import Array, Floats
from ...core.progress import Progress
from .example import Example, unshaded
from .quilt import quilt

#: An example is regular if it correlates with itself this well under two shifts.
_REGULAR = 0.55
#: Those shifts go this far along one of its axes, and at most so far along the other, as shares of
#: its size. Going the whole way is worth this much correlation, since a large tile varies more.
_ALONG, _ASIDE, _VARIETY = (0.25, 0.7), 0.2, 0.15
#: Copies fade into each other over about this many pixels.
_FADE = 3.0
#: A synthesised tile is at most this many times as wide as its example.
_WIDEST = 6


class Tile(NamedTuple):
    """A picture that repeats in both directions."""

    #: ``(rows, cols, channels)``.
    colours: Floats
    #: ``(2, 2)``: takes a (row, col) of the example to one of the tile.
    matrix: Array


def make_tile(plane: Floats, extent: float, seed: int, progress: Progress) -> Tile:
    """From an example ``(height, width, channels)``, NaN where masked, for a plane `extent` wide.

    A regular texture is cut at whole repeats, so its rows run on unbroken. Any other is quilted.
    """
    even = unshaded(plane)
    shifts = _repeats(even)
    if shifts is not None and np.isfinite((tile := _cut(even, shifts)).colours).all():
        return tile
    overlap = math.ceil(4 * _FADE)
    side = math.ceil(min(extent, _WIDEST * max(plane.shape[:2]))) + overlap
    flat = np.zeros((side + overlap,) * 2, np.float32)
    canvas = quilt(Example(plane), flat, flat + 1, math.tau, (1.0, 1.0), seed, progress)
    return _cut(canvas, side * np.eye(2))


def _repeats(plane: Floats) -> Array | None:
    """``(2, 2)``: in its columns, a shift down and one across under which the plane repeats."""
    known = np.isfinite(plane[..., :1]).astype(float)
    values = np.nan_to_num(plane - np.nanmean(plane, axis=(0, 1)))

    def lagged(first: Array, second: Array) -> Array:
        sums: Array = signal.fftconvolve(first, second[::-1, ::-1], axes=(0, 1)).sum(axis=2)
        return sums

    energy = lagged(values**2, known)
    likeness = 2 * lagged(values, values) / (energy + energy[::-1, ::-1]).clip(1e-9)
    likeness[lagged(known, known) < 0.15 * known.sum()] = -1
    size = np.array(plane.shape[:2])
    lags = np.moveaxis(np.indices(likeness.shape), 0, -1) - (size - 1)
    shifts = []
    for axis in (0, 1):
        along, aside = lags[..., axis] / size[axis], abs(lags[..., 1 - axis]) / size[1 - axis]
        allowed = (along >= _ALONG[0]) & (along <= _ALONG[1]) & (aside <= _ASIDE)
        best = np.where(allowed, likeness + _VARIETY * (along - aside), -np.inf).argmax()
        if likeness.flat[best] < _REGULAR:
            return None
        shifts.append(lags.reshape(-1, 2)[best])
    return np.transpose(shifts).astype(float)


def _cut(plane: Floats, shifts: Array) -> Tile:
    """The cell that two shifts span in the plane's middle. NaN where no copy of it has a pixel."""
    shape = np.rint(np.linalg.norm(shifts, axis=0)).astype(int)
    to_plane, centre = shifts / shape, (np.array(plane.shape[:2]) - 1) / 2
    known = np.isfinite(plane[..., 0])
    room = depth_inside(known) - 1
    layers = np.dstack([np.nan_to_num(plane), (room / _FADE).clip(0, 1)])
    # The cell and its surroundings, out to half a cell. Folded, each part lies on its copy.
    start = np.floor(centre - to_plane @ shape)
    wide = np.dstack(
        [
            ndimage.affine_transform(layer, to_plane, start, tuple(2 * shape), order=order)
            for layer, order in zip(
                np.moveaxis(layers, -1, 0), [3] * plane.shape[2] + [1], strict=True
            )
        ]
    )
    down, across = (
        (0.5 + (n / 2 - abs(np.arange(2 * n) - n)) / (2 * _FADE)).clip(1e-4, 1) for n in shape
    )
    weights = wide[..., -1:] * np.outer(down, across)[..., None]
    total, weight = (
        one.reshape(2, shape[0], 2, shape[1], -1).sum(axis=(0, 2))
        for one in (weights * wide[..., :-1], weights)
    )
    colours = total / np.where(weight > 0, weight, np.nan)
    return Tile(colours.astype(np.float32), np.linalg.inv(to_plane))
