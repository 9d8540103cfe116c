"""A flow at every pixel of its image."""

import math
from functools import partial

import numpy as np

from ..compute.graph import require_memory
from ..compute.tiled import TiledJob
from ..compute.tiles import Partition, Tile, Tiling
from ..core.arrays import Fields
from ..core.flow import Flow
from ..core.lattice import Lattice, nearest
from ..core.progress import Progress, silent
from ..engine.interpolation import Targets, interpolate

#: The longest side of a tile of a lazy result, in pixels.
TILE_SIDE = 2100
VOLUME_TILE_SIDE = 160


def dense_flow(flow: Flow) -> Flow:
    """The flow, interpolated to every pixel as each field declares. It is lazy if `flow` is."""
    pixels = Lattice.of_pixels(flow.image_shape)
    if flow.lattice == pixels:
        return flow
    if not flow.is_lazy:
        per_point = sum(values.nbytes for values in flow.fields.values())
        require_memory(per_point // math.prod(flow.lattice.shape) * math.prod(flow.image_shape))
    side = VOLUME_TILE_SIDE if flow.is_volume else TILE_SIDE
    partitions = tuple(
        Partition.even(
            size, side if flow.is_lazy else size, source=partial(_source, flow.lattice, axis)
        )
        for axis, size in enumerate(flow.image_shape)
    )
    work = partial(_fill, flow.lattice, tuple(texture.period for texture in flow.textures))
    tiling = Tiling(partitions, flow.frame_shape)
    job = TiledJob(tiling, work, tuple(flow.fields), len(flow.fields["angle"]))
    return flow.replace(fields=job.run(flow.fields, silent), lattice=pixels)


def _source(lattice: Lattice, axis: int, pixels: slice) -> slice:
    """The points along an axis that bear on these pixels; at least one."""
    first, last = lattice.index(axis, np.array([pixels.start, pixels.stop]))
    start = min(max(math.floor(first) - 1, 0), lattice.shape[axis] - 1)
    return slice(start, min(max(math.ceil(last) + 2, start + 1), lattice.shape[axis]))


def _fill(
    lattice: Lattice, periods: tuple[float, ...], fields: Fields, tile: Tile, progress: Progress
) -> Fields:
    """The fields at a tile's pixels, from those at the points of its source."""
    targets = []
    for axis, (count, span) in enumerate(zip(lattice.shape, tile.spans, strict=True)):
        at = lattice.index(axis, np.arange(span.padded.start, span.padded.stop))
        index = nearest(at, (count - 1) / 2)
        in_source = np.where((index >= 0) & (index < count), index - span.source.start, -1)
        targets.append(Targets(in_source, (at - index).astype(np.float32)))
    if lattice.ndim == 3:
        from ..engine.volume import interpolation

        return interpolation.interpolate(fields, targets, progress)
    return interpolate(fields, periods, targets[0], targets[1], progress)
