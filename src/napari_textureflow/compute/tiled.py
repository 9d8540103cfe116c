"""Computing a flow's fields tile by tile: in memory, or lazily as a Dask graph."""

import math
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.arrays import AnyArray, Array, Fields
from ..core.fields import FIELDS, take_directions
from ..core.progress import Progress, silent
from .graph import active_client, cores_are_taken, require_memory, run_graph, task_progress
from .parallel import in_bands, one_thread
from .tiles import Tile, Tiling, lengths

#: A tile this many halos long spends little on computing its own halo.
_TILE_OVER_HALO = 12

#: Takes a tile's part of each input, without frame axes, and returns its padded result.
Work = Callable[[Fields, Tile, Progress], Fields]


@dataclass(frozen=True)
class TiledJob:
    """Work to do on each tile, which gives the arrays `names`, with up to `directions` ranks."""

    tiling: Tiling
    work: Work
    names: Sequence[str]
    directions: int
    #: Further work on each lazy tile's result, and the halo that it needs.
    next_stage: tuple[Work, int] | None = None

    def run(self, inputs: Mapping[str, AnyArray], progress: Progress) -> dict[str, AnyArray]:
        """The whole result: lazy if an input is, and otherwise in memory."""
        if not all(isinstance(values, np.ndarray) for values in inputs.values()):
            return PendingFields(self._graph(inputs), self, inputs)
        if self.tiling.is_whole:
            fields = self.run_tile(next(iter(self.tiling)), inputs, progress)
        elif active_client() is None:
            fields = self._run_in_place(inputs, progress)
        else:
            return in_memory(self._graph(inputs), progress)
        progress(1.0)
        return without_empty_directions(fields)

    def run_tile(self, tile: Tile, inputs: Mapping[str, Array], progress: Progress) -> Fields:
        """The padded result of one tile, from inputs in memory."""
        part = {name: values[tile.source] for name, values in inputs.items()}
        return self.work(part, tile, progress)

    def _run_in_place(self, inputs: Mapping[str, Array], progress: Progress) -> Fields:
        """One task a tile, written straight into the result, since threads share memory."""
        from dask.delayed import delayed

        tiling = self.tiling
        points = (*tiling.frame_shape, *(partition.count for partition in tiling.partitions))
        layouts = {
            name: (FIELDS[name].shape(self.directions, points), np.dtype(FIELDS[name].dtype))
            for name in self.names
        }
        require_memory(sum(math.prod(shape) * dtype.itemsize for shape, dtype in layouts.values()))
        result = {name: np.empty(*layout) for name, layout in layouts.items()}

        def fill(index: tuple[int, ...]) -> None:
            tile = tiling.tile(index)
            with _fair_share():
                fields, _ = tile.trim(self.run_tile(tile, inputs, task_progress()), 0)
            for name, values in fields.items():
                result[name][tile.core] = values

        run_graph(list(map(delayed(fill), np.ndindex(tiling.grid))), progress=progress)
        return result

    def _graph(self, inputs: Mapping[str, AnyArray]) -> dict[str, AnyArray]:
        """Lazy fields, which all come from one task for each tile."""
        import dask.array as da

        grid = self.tiling.grid
        axes, label = tuple(f"axis-{n}" for n in range(len(grid))), uuid.uuid4().hex
        arguments = [da.from_array(np.arange(math.prod(grid)).reshape(grid), chunks=1), axes]
        for order, values in enumerate(inputs.values()):
            leading = (f"leading-{order}",) * (values.ndim - len(axes))
            arguments += [self.tiling.sources(values), (*leading, *axes)]
        # Each block of this array is the dictionary of one tile's fields.
        results = da.blockwise(
            partial(self._task, tuple(inputs)),
            axes,
            *arguments,
            name=f"tile-{label}",
            align_arrays=False,
            concatenate=True,
            meta=np.empty((0,) * len(axes), object),
        )
        chunks = (
            *((1,) * size for size in self.tiling.frame_shape),
            *(lengths(span.core for span in partition) for partition in self.tiling.partitions),
        )
        return {
            name: da.map_blocks(
                operator.itemgetter(name),
                results,
                name=f"{name}-{label}",
                chunks=((self.directions,), *chunks) if FIELDS[name].per_direction else chunks,
                new_axis=0 if FIELDS[name].per_direction else None,
                meta=np.empty(0, FIELDS[name].dtype),
            )
            for name in self.names
        }

    def _task(self, names: Sequence[str], number: Array, *blocks: Array) -> Fields:
        tile = self.tiling.tile(np.unravel_index(number.item(), self.tiling.grid))
        inputs = dict(zip(names, (one[self.tiling.without_frames] for one in blocks), strict=True))
        with _fair_share():
            fields = self.work(inputs, tile, task_progress())
            if self.next_stage is not None:
                work, halo = self.next_stage
                fields, tile = tile.trim(fields, halo)
                fields = work(fields, tile, task_progress())
        core, _ = tile.trim(fields, 0)
        frames = tuple(range(-len(self.tiling.grid), -len(tile.spans)))
        return {name: np.expand_dims(values, frames).copy() for name, values in core.items()}


class PendingFields(dict[str, AnyArray]):
    """Lazy fields that remember the job that makes them, so that more can be done in its tasks."""

    def __init__(
        self, arrays: Mapping[str, AnyArray], job: TiledJob, inputs: Mapping[str, AnyArray]
    ) -> None:
        super().__init__(arrays)
        self._job, self._inputs = job, inputs

    def can_continue(self, halo: int, most: int) -> bool:
        """Whether the tiles are at `most` long, yet long enough for this halo to cost little."""
        return self._job.next_stage is None and all(
            one.length <= most and (len(one) == 1 or one.length >= _TILE_OVER_HALO * halo)
            for one in self._job.tiling.partitions
        )

    def continued(self, work: Work, halo: int, names: Sequence[str]) -> dict[str, AnyArray]:
        """The result of `work` on these fields, with each tile making its own wider halo.

        Reading the halo from its neighbours would keep rows of tiles waiting in memory.
        """
        tiling = self._job.tiling
        wider = tuple(replace(one, halo=one.halo + halo) for one in tiling.partitions)
        tiling = replace(tiling, partitions=wider)
        job = replace(self._job, tiling=tiling, names=names, next_stage=(work, halo))
        return job.run(self._inputs, silent)


def in_memory(fields: Mapping[str, AnyArray], progress: Progress) -> Fields:
    """Compute or read lazy fields."""
    if isinstance(fields["signal"], np.ndarray):
        return dict(fields)
    # Twice: Dask holds every block while it joins them.
    require_memory(2 * sum(values.nbytes for values in fields.values()))
    (computed,) = run_graph(dict(fields), progress=progress)
    return without_empty_directions(computed)


def without_empty_directions(fields: Fields) -> Fields:
    """Drop the weaker ranks of direction that no point has."""
    further = fields["angle"][1:]
    axes = tuple(range(1, further.ndim))

    def empty(start: int, stop: int) -> Array:
        return np.asarray(np.isnan(further[..., start:stop, :]).all(axis=axes))

    count = 1 + np.count_nonzero(~np.all(in_bands(empty, further.shape[-2]), axis=0))
    return take_directions(fields, slice(count))


def _fair_share() -> AbstractContextManager[None]:
    """Keep a task to one thread if there are other tasks for the other cores."""
    return one_thread() if cores_are_taken() else nullcontext()
