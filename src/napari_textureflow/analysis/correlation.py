"""The distance over which directions stay alike, from sums over pairs of points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..engine.analysis.sums import sum_pairs
from ..flow import Flow
from .blocks import Block, Census
from .weights import ratio

#: Distances, in steps, at which pairs are taken within each block.
_NEAR = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
#: Farther pairs cross blocks, and come from a thumbnail with a point at every this many.
_THINNING = 16
#: A variance below this is rounding: the flow is uniform.
_UNIFORM = 1e-6


@dataclass(frozen=True)
class Pairs:
    """What one block adds to the correlation of its regions."""

    regions: Array
    #: Sums of 1, z and |z|^2, as ``(regions, 4)``.
    moments: Array
    #: Sums of 1, distance and |z - z'|^2, as ``(regions, distances, 3)``.
    near: Array
    #: The thumbnail's entries: region, row, column, pixels and z.
    thumbnail: tuple[Array, ...]

    @classmethod
    def of(cls, block: Block, director: Array) -> "Pairs":
        known = np.isfinite(director)
        z = np.where(known, director, 0).astype(np.complex128)
        moments = [block.total(one) for one in (known, z.real, z.imag, z.real**2 + z.imag**2)]
        on_thumbnail = np.zeros_like(known)
        on_thumbnail[::_THINNING, ::_THINNING] = True
        entries = np.flatnonzero(on_thumbnail.ravel()[block.cover.indices])
        row, col = np.divmod(block.cover.indices[entries], known.shape[1])
        thumbnail = (
            block.regions[block.owners[entries]],
            (row + block.corner[0]) // _THINNING,
            (col + block.corner[1]) // _THINNING,
            block.cover.data[entries],
            director[row, col],
        )
        near = _pair_sums(block.cover, director, block.flow.pitch, _NEAR)
        return cls(block.regions, np.column_stack(moments), near, thumbnail)


def correlation_lengths(flow: Flow, census: Census, parts: Sequence[Pairs]) -> Array:
    """For each region, the distance in pixels at which the correlation falls to a half."""
    count, x, y, square = census.gather([(one.regions, one.moments) for one in parts]).T
    variance = ratio(square - ratio(x**2 + y**2, count), count)
    near = census.gather([(one.regions, one.near) for one in parts])
    sums = np.concatenate([near, _far_sums(flow, census, parts)], axis=1)
    lengths = np.full(len(count), np.nan)
    scale = np.where(variance > _UNIFORM, 2 * variance, np.nan)
    last_distance, last = np.zeros(len(count)), np.ones(len(count))
    for weight, distance, difference in sums.transpose(1, 2, 0):
        distance, correlation = ratio(distance, weight), 1 - ratio(difference, weight) / scale
        between = last_distance + (distance - last_distance) * ratio(last - 0.5, last - correlation)
        lengths = np.where(np.isnan(lengths) & (correlation <= 0.5), between, lengths)
        last_distance = np.where(weight > 0, distance, last_distance)
        last = np.where(weight > 0, correlation, last)
    return lengths


def _far_sums(flow: Flow, census: Census, parts: Sequence[Pairs]) -> Array:
    region, row, col, pixels, z = map(
        np.concatenate, zip(*(p.thumbnail for p in parts), strict=True)
    )
    director = np.full([-(-size // _THINNING) for size in flow.lattice.shape], np.nan, np.complex64)
    director[row, col] = z
    entries = np.searchsorted(census.regions, region), row * director.shape[1] + col
    cover = sparse.csr_array((pixels, entries), shape=(len(census.regions), director.size))
    octaves = math.ceil(math.log2(max(director.shape)))
    distances = [base << octave for octave in range(max(octaves - 2, 1)) for base in (4, 6)]
    down, across = flow.pitch
    return _pair_sums(cover, director, (down * _THINNING, across * _THINNING), distances)


def _pair_sums(
    cover: sparse.csr_array, director: Array, pitch: tuple[float, float], distances: Sequence[int]
) -> Array:
    """Pairs run four ways at each distance. Far pairs are sparser, since they repeat each other."""
    ways = np.radians([0, 45, 90, 135])
    unit = np.column_stack([np.sin(ways), np.cos(ways)]) * min(pitch) / pitch
    steps = np.concatenate([np.rint(unit * distance) for distance in distances])
    strides = np.repeat([1 << max(one.bit_length() - 3, 0) for one in distances], len(ways))
    offsets = np.column_stack([steps, strides]).astype(np.int64)
    vectors = np.ascontiguousarray(director, np.complex64)[..., None].view(np.float32)
    sums = np.zeros((cover.shape[0], len(offsets), 2))
    ends, points = (one.astype(np.int64, copy=False) for one in (cover.indptr, cover.indices))
    sum_pairs(
        ends, points, cover.data, vectors, offsets, np.zeros(director.shape, np.float32), sums
    )
    length = np.hypot(*(steps * pitch).T)
    weight = sums[..., 0] * (length > 0)
    stacked = np.stack([weight, weight * length, sums[..., 1]], axis=-1)
    totals: Array = stacked.reshape(-1, len(distances), len(ways), 3).sum(axis=2)
    return totals
