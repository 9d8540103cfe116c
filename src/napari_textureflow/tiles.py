"""Working through frames and overlapping tiles."""

import math
import operator
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .arrays import AnyArray, Array, Fields
from .engine.runtime import one_thread
from .fields import FIELDS
from .graph import as_dask, on_cluster_worker, require_memory, run_graph, task_progress
from .progress import Progress


@dataclass(frozen=True)
class Span:
    """One tile along one axis."""

    #: The part of the inputs that it reads.
    source: slice
    #: The part of the result that it computes, and the part of that which is kept.
    padded: slice
    core: slice

    @property
    def kept(self) -> slice:
        """The core, counted from the start of the padded part."""
        return slice(self.core.start - self.padded.start, self.core.stop - self.padded.start)


@dataclass(frozen=True)
class Place:
    """One tile of one frame."""

    frame: tuple[int, ...]
    rows: Span
    cols: Span


#: Takes a place's part of each input, without frame axes, and returns its padded result.
Work = Callable[[Fields, Place, Progress], Fields]


def spans(
    count: int, length: int, halo: int = 0, source: Callable[[slice], slice] = lambda same: same
) -> list[Span]:
    """Cut ``range(count)`` into cores of `length`, padded by `halo` where there is room."""
    cores = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    padded = [slice(max(core.start - halo, 0), min(core.stop + halo, count)) for core in cores]
    return [Span(source(wide), wide, core) for wide, core in zip(padded, cores, strict=True)]


def even_length(count: int, most: int) -> int:
    """The length of the fewest equal pieces, each at `most` long, that make up `count`."""
    return math.ceil(count / math.ceil(count / max(most, 1)))


@dataclass(frozen=True)
class Tiling:
    """All the places of a job, and the fields that each gives."""

    frame_shape: tuple[int, ...]
    rows: Sequence[Span]
    cols: Sequence[Span]
    names: Sequence[str]
    directions: int

    @property
    def grid(self) -> tuple[int, ...]:
        return (*self.frame_shape, len(self.rows), len(self.cols))

    def place(self, index: Iterable[int]) -> Place:
        *frame, row, col = map(int, index)
        return Place(tuple(frame), self.rows[row], self.cols[col])

    def run(
        self, work: Work, inputs: Mapping[str, AnyArray], progress: Progress
    ) -> dict[str, AnyArray]:
        """The whole result: lazy if an input is, and otherwise in memory."""
        if not all(isinstance(values, np.ndarray) for values in inputs.values()):
            return self._graph(work, inputs)
        if self.grid != (1, 1):
            return in_memory(self._graph(work, inputs), progress)
        fields = self.run_at((0, 0), work, inputs, progress)
        progress(1.0)
        return _without_empty_directions(fields)

    def run_at(
        self, index: Sequence[int], work: Work, inputs: Mapping[str, Array], progress: Progress
    ) -> Fields:
        """The padded result of one place, from inputs in memory."""
        place = self.place(index)
        part: Any = (..., *place.frame, place.rows.source, place.cols.source)
        return work({name: values[part] for name, values in inputs.items()}, place, progress)

    def _graph(self, work: Work, inputs: Mapping[str, AnyArray]) -> dict[str, AnyArray]:
        import dask.array as da

        axes, label = tuple(f"axis-{n}" for n in range(len(self.grid))), uuid.uuid4().hex
        numbers = da.from_array(np.arange(math.prod(self.grid)).reshape(self.grid), chunks=1)
        arguments = [numbers, axes]
        for order, values in enumerate(inputs.values()):
            leading = (f"leading-{order}",) * (values.ndim - len(axes))
            arguments += [self._windows(values), (*leading, *axes)]
        # Each block of this array is the dictionary of one place's fields.
        results = da.blockwise(
            partial(self._task, work, tuple(inputs)),
            axes,
            *arguments,
            name=f"tile-{label}",
            align_arrays=False,
            concatenate=True,
            meta=np.empty((0,) * len(axes), object),
        )
        chunks = (
            *((1,) * size for size in self.frame_shape),
            *(_lengths(span.core for span in axis) for axis in (self.rows, self.cols)),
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

    def _windows(self, values: AnyArray) -> AnyArray:
        """A Dask array whose blocks are the places' overlapping sources."""
        import dask.array as da

        rows, cols = ([span.source for span in axis] for axis in (self.rows, self.cols))
        leading = (-1,) * (values.ndim - len(self.grid))
        chunks = (*leading, *(1 for _ in self.frame_shape), _lengths(rows), _lengths(cols))
        values = as_dask(values)
        values = da.concatenate([values[..., window, :] for window in rows], axis=-2)
        values = da.concatenate([values[..., window] for window in cols], axis=-1)
        return values.rechunk(chunks, method="tasks")

    def _task(self, work: Work, names: Sequence[str], number: Array, *blocks: Array) -> Fields:
        place = self.place(np.unravel_index(number.item(), self.grid))
        frame = (..., *(0 for _ in place.frame), slice(None), slice(None))
        inputs = {name: block[frame] for name, block in zip(names, blocks, strict=True)}
        with one_thread() if on_cluster_worker() else nullcontext():
            fields = work(inputs, place, task_progress())
        core: Any = (..., *(None for _ in place.frame), place.rows.kept, place.cols.kept)
        return {name: np.ascontiguousarray(values[core]) for name, values in fields.items()}


def in_memory(fields: Mapping[str, AnyArray], progress: Progress) -> Fields:
    """Compute or read lazy fields."""
    if isinstance(fields["signal"], np.ndarray):
        return dict(fields)
    # Twice: Dask holds every block while it joins them.
    require_memory(2 * sum(values.nbytes for values in fields.values()))
    (computed,) = run_graph(dict(fields), progress=progress)
    return _without_empty_directions(computed)


def _without_empty_directions(fields: Fields) -> Fields:
    count = 1 + sum(not np.isnan(angle).all() for angle in fields["angle"][1:])
    return {
        name: values[:count] if FIELDS[name].per_direction else values
        for name, values in fields.items()
    }


def _lengths(slices: Iterable[slice]) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in slices)
