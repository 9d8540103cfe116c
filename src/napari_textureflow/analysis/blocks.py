"""Walk over a flow and its regions block by block, so that neither need fit in memory.

A block is a tile of the lattice without a halo. The blocks depend on the lattice alone, so a lazy
flow gives the very sums that it would give in memory.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from ..compute.tiles import Partition, Tiling, starmap
from ..core.arrays import Array, Fields
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, part
from .kernels.sums import Cover, cover_cells
from .labels import Labels, RegionMap, cell_edges, on_image_of, region_maps

Result = TypeVar("Result")

#: Blocks start on multiples of this many points, so that strides carry on from one to the next.
ALIGNMENT = 128
#: The longest side of a block, in points and in pixels.
_MOST_POINTS = 512
_MOST_PIXELS = 2048


@dataclass(frozen=True)
class Block:
    """A rectangle of one frame's points, in memory, and the regions over it."""

    flow: Flow
    #: The lattice row and column of its first point.
    corner: tuple[int, int]
    #: For each axis: the first pixel of each cell, then the end of the last cell.
    edges: tuple[Array, Array]
    region_map: RegionMap

    @cached_property
    def _cover(self) -> tuple[Array, sparse.csr_array]:
        (rows, cols), (row_edges, col_edges) = self.flow.lattice.shape, self.edges
        left = col_edges[0]
        runs = self.region_map.runs()
        regions, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
        runs[:, 1] = (np.searchsorted(row_edges, runs[:, 1], side="right") - 1) * cols
        runs[:, 2:] -= left
        cell_of_col = np.repeat(np.arange(cols), np.diff(col_edges))
        most = (cell_of_col[runs[:, 3] - 1] - cell_of_col[runs[:, 2]] + 1).sum()
        cover = Cover(np.empty(most), np.empty(most, int), np.zeros(len(regions) + 1, int))
        tally = np.zeros(rows * cols)
        cover_cells(np.ascontiguousarray(runs), cell_of_col, col_edges - left, tally, cover)
        cover = Cover(cover.pixels[: cover.ends[-1]], cover.points[: cover.ends[-1]], cover.ends)
        return regions, sparse.csr_array(cover, shape=(len(regions), rows * cols))

    @property
    def regions(self) -> Array:
        """The numbers of the regions that have pixels here, in rising order."""
        return self._cover[0]

    @property
    def cover(self) -> sparse.csr_array:
        """``(regions, points)``: how many pixels each region has in each point's cell."""
        return self._cover[1]

    @cached_property
    def owners(self) -> Array:
        """For each entry of `cover`, the index of its region in `regions`."""
        return np.repeat(np.arange(len(self.regions)), np.diff(self.cover.indptr))

    def total(self, values: Array) -> Array:
        """For each region, the sum over its pixels of their points' values."""
        totals: Array = self.cover @ values.ravel()
        return totals

    def histogram(self, bins: Array, count: int, values: Array) -> Array:
        """`total`, split into `count` bins. `bins` has one for each entry of `cover`."""
        weights = self.cover.data * values.ravel()[self.cover.indices]
        totals = np.bincount(self.owners * count + bins, weights, len(self.regions) * count)
        return totals.reshape(-1, count)


@dataclass(frozen=True)
class Extents:
    """The area, bounding box and moments of every region of a frame, by rising number."""

    regions: Array
    #: How many pixels each holds.
    pixels: Array
    #: The (row, column) at which each one's bounding box starts, and before which it stops.
    starts: Array
    stops: Array
    #: Sums over each one's pixels of row, column, their squares, and their product.
    moments: Array

    @classmethod
    def of(cls, region_map: RegionMap, progress: Progress) -> "Extents":
        """Measure the regions, a window at a time."""
        parts = map_windows(_window_extents, region_map, progress)
        nowhere = np.zeros((len(region_map.always_listed), 2), np.int64)
        empty = nowhere[:, 0], nowhere + 2**62, nowhere, np.zeros((len(nowhere), 5))
        parts.append(cls(region_map.always_listed, *empty))
        columns = zip(*(vars(one).values() for one in parts), strict=True)
        return _merged(*map(np.concatenate, columns))

    def add_up(self, parts: Sequence[tuple[Array, Array]]) -> Array:
        """Add up the blocks' ``(regions, sums)`` into one row for each region."""
        totals = np.zeros((len(self.regions), *parts[0][1].shape[1:]))
        for regions, sums in parts:
            totals[np.searchsorted(self.regions, regions)] += sums
        return totals


@dataclass(frozen=True)
class Frame:
    """One frame of a flow, with its regions."""

    index: int
    flow: Flow
    region_map: RegionMap
    extents: Extents
    #: For the work that is left to do on this frame.
    progress: Progress
    #: Whether no regions were given, so that its one region is the image.
    is_whole: bool

    @property
    def labels(self) -> Array:
        """The user's label for each of ``extents.regions``."""
        return self.region_map.names(self.extents.regions)

    def map(self, work: Callable[[Block], Result], progress: Progress) -> list[Result]:
        """``work(block)`` for each block, in parallel."""
        flow = self.flow
        fitting = _MOST_PIXELS / max(flow.lattice.step) // ALIGNMENT * ALIGNMENT
        side = int(np.clip(fitting, ALIGNMENT, _MOST_POINTS))
        tiling = Tiling(tuple(Partition(count, side) for count in flow.lattice.shape))
        row_edges, col_edges = cell_edges(flow)
        jobs = []
        for tile, fields in zip(tiling, tiling.cut(flow.fields), strict=True):
            rows, cols = (span.core for span in tile.spans)
            edges = row_edges[rows.start : rows.stop + 1], col_edges[cols.start : cols.stop + 1]
            region_map = self.region_map.window(*(range(one[0], one[-1]) for one in edges))
            geometry = replace(flow.geometry, lattice=flow.lattice.crop(rows, cols))
            as_flow = partial(
                Flow, geometry=geometry, textures=flow.textures, parameters=flow.parameters
            )
            visit = partial(_visit, work, as_flow, (rows.start, cols.start), edges)
            jobs.append((visit, fields, region_map))
        return starmap(operator.call, jobs, progress, lazy=flow.is_lazy or self.region_map.is_lazy)


def each_frame(flow: Flow, labels: Labels, progress: Progress) -> Iterator[Frame]:
    """The frames of a flow in turn, each with its share of `progress`."""
    flow, last = on_image_of(labels, flow), None
    frames = zip(np.ndindex(flow.frame_shape), region_maps(flow, labels), strict=True)
    for index, ((frame, region_map), share) in enumerate(equal_parts(frames, progress)):
        if region_map is not last:
            extents, last = Extents.of(region_map, part(share, 0, 0.1)), region_map
        rest = part(share, 0.1, 1)
        yield Frame(index, flow.frame(*frame), region_map, extents, rest, labels is None)


def map_windows(
    work: Callable[[RegionMap, Array], Result], whole: RegionMap, progress: Progress, halo: int = 0
) -> list[Result]:
    """``work(window, box)`` for each tile of a frame's regions, where the flow has points or not.

    `box` is ``[(top, left), (bottom, right)]``, the tile's own pixels with the ends excluded. The
    window reaches `halo` pixels beyond it.
    """
    jobs, axes = [], (whole.rows, whole.cols)
    for tile in Tiling(tuple(Partition(len(axis), _MOST_PIXELS, halo) for axis in axes)):
        down, across = tile.spans
        rows, cols = whole.rows[down.core], whole.cols[across.core]
        window = whole.window(whole.rows[down.padded], whole.cols[across.padded])
        jobs.append((window, np.array([(rows.start, cols.start), (rows.stop, cols.stop)])))
    return starmap(work, jobs, progress, lazy=whole.is_lazy)


def _window_extents(region_map: RegionMap, _box: Array) -> Extents:
    region, row, start, stop = region_map.runs().T
    starts, stops = np.column_stack([row, start]), np.column_stack([row + 1, stop])
    length, col = stop - start, (start + stop - 1) / 2
    means = np.column_stack([row, col, row**2, col**2 + (length**2 - 1) / 12, row * col])
    return _merged(region, length, starts, stops, means * length[:, None])


def _merged(regions: Array, pixels: Array, starts: Array, stops: Array, moments: Array) -> Extents:
    """The extents of whole regions, from those of their pieces."""
    order = regions.argsort(kind="stable")
    unique, firsts = np.unique(regions[order], return_index=True)
    return Extents(
        unique,
        np.add.reduceat(pixels[order], firsts),
        np.minimum.reduceat(starts[order], firsts),
        np.maximum.reduceat(stops[order], firsts),
        np.add.reduceat(moments[order], firsts),
    )


def _visit(
    work: Callable[[Block], Result],
    as_flow: Callable[[Fields], Flow],
    corner: tuple[int, int],
    edges: tuple[Array, Array],
    fields: Fields,
    region_map: RegionMap,
) -> Result:
    """Run `work` on a block, once Dask has read its fields and labels."""
    return work(Block(as_flow(fields), corner, edges, region_map))
