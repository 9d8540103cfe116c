"""A flow at every pixel of its image."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from ..compute.graph import require_memory
from ..compute.tiled import TiledJob, without_empty_directions
from ..compute.tiles import Partition, Span, Tile, Tiling
from ..core.arrays import Array, Fields
from ..core.fields import FIELDS, Blend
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
        if not flow.is_volume:
            geometry = dataclasses.replace(flow.geometry, lattice=pixels)
            return dataclasses.replace(flow, fields=_AtPixels(flow), geometry=geometry)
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


class _AtPixels(Mapping[str, Array]):
    """A plane flow's fields at every pixel, each interpolated when it is first read.

    A flow has over a dozen, and most uses of a dense one read two or three.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow, self._made = flow, dict[str, Array]()
        # Copied, or a later edit of the flow's arrays would reach the fields not yet read.
        self._fields = without_empty_directions({k: v.copy() for k, v in flow.fields.items()})

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Array:
        if name not in self._made:
            # Whichever thread is first, all then get the same arrays.
            self._made = self._interpolated(name) | self._made
        return self._made[name]

    def _interpolated(self, name: str) -> Fields:
        flow, field = self._flow, FIELDS[name]
        names = ("angle", *field.arrays) if field.blend is Blend.VECTOR else field.arrays
        out = _empty({name: self._fields[name] for name in names}, flow.image_shape)
        spans = [Span(slice(0, None), *[slice(0, size)] * 2) for size in flow.image_shape]
        rows, cols = _targets(flow.lattice, spans)
        periods = tuple(texture.period for texture in flow.textures)
        for frame in np.ndindex(flow.frame_shape):
            at = (..., *frame, slice(None), slice(None))
            given, wanted = ({k: v[at] for k, v in one.items()} for one in (self._fields, out))
            interpolate(given, periods, rows, cols, wanted)
        return out


def _source(lattice: Lattice, axis: int, pixels: slice) -> slice:
    """The points along an axis that bear on these pixels; at least one."""
    first, last = lattice.index(axis, np.array([pixels.start, pixels.stop]))
    start = min(max(math.floor(first) - 1, 0), lattice.shape[axis] - 1)
    return slice(start, min(max(math.ceil(last) + 2, start + 1), lattice.shape[axis]))


def _fill(
    lattice: Lattice, periods: tuple[float, ...], fields: Fields, tile: Tile, progress: Progress
) -> Fields:
    """The fields at a tile's pixels, from those at the points of its source."""
    targets = _targets(lattice, tile.spans)
    if lattice.ndim == 3:
        from ..engine.volume import interpolation

        return interpolation.interpolate(fields, targets, progress)
    out = _empty(fields, tuple(len(one.nearest) for one in targets))
    interpolate(fields, periods, targets[0], targets[1], out)
    return out


def _targets(lattice: Lattice, spans: Sequence[Span]) -> list[Targets]:
    """Where the spans' pixels lie among the points of their sources."""
    targets = []
    for axis, (count, span) in enumerate(zip(lattice.shape, spans, strict=True)):
        at = lattice.index(axis, np.arange(span.padded.start, span.padded.stop))
        index = nearest(at, (count - 1) / 2)
        in_source = np.where((index >= 0) & (index < count), index - span.source.start, -1)
        targets.append(Targets(in_source, (at - index).astype(np.float32)))
    return targets


def _empty(fields: Fields, shape: tuple[int, ...]) -> Fields:
    return {k: np.empty((*v.shape[:-2], *shape), FIELDS[k].dtype) for k, v in fields.items()}
