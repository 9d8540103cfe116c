"""Spreading work over the cores.

Kernels are serial and release the GIL; a thread pool of our own runs them in parallel. numba's
own parallel loops would abort the process if two threads met in its workqueue layer.

`parallel_map` is the one loop. `in_bands` runs it over a range of rows, and `elementwise` over
NumPy arithmetic. Loops may be nested: each takes whichever cores are idle. So independent stages
can run side by side, and one stage's serial steps leave no core waiting.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..core.arrays import Array
from ..core.progress import Progress, silent
from .simd import LANES

Item = TypeVar("Item")
Result = TypeVar("Result")
Arrays = TypeVar("Arrays", bound=Array | tuple[Array, ...])

#: The cores that this process may use, unless NUMBA_NUM_THREADS says otherwise.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

_BANDS_PER_THREAD = 4
#: Fewer array values than this are not worth handing to another thread.
_LEAST_VALUES = 1 << 18
#: With more in a band, its scratch arrays no longer fit in the cache.
_MOST_VALUES = 1 << 20
#: NumPy works on so many points at a time, so that its temporary arrays are small.
_BAND_POINTS = 1 << 16
_serial = ContextVar("serial", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep work in the calling thread, because something else already fills the cores."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], progress: Progress = silent
) -> list[Result]:
    """``work(item)`` for each item, on every core. `progress` runs in the calling thread."""
    waiting = deque(enumerate(items))
    count = len(waiting)
    results: dict[int, Result] = {}
    helpers: list[Future[None]] = []
    cores = _cores()

    # No function here refers to itself: that cycle would keep the work's arrays until a collection.
    def take_turns(recruit: Callable[[], None], report: Progress) -> None:
        try:
            while (taken := _take(waiting)) is not None:
                recruit()
                results[taken[0]] = work(taken[1])
                report(len(results) / count)
        finally:
            waiting.clear()  # after an error, the other threads stop too

    def recruit() -> None:
        for _ in range(0 if _serial.get() else cores.claim(len(waiting))):
            helpers.append(cores.start(take_turns, lambda: None, silent))

    # The caller works too: waking a thread for each item would cost as much as a small item.
    try:
        take_turns(recruit, progress)
    finally:
        started = [future for future in helpers if not future.cancel()]
        if not all(future.done() for future in started):
            with cores.lent():
                wait(started)
    for future in started:
        future.result()
    progress(1.0)
    return [results[index] for index in range(count)]


def side_by_side(*stages: Callable[[], Any], progress: Progress = silent) -> list[Any]:
    """The results of stages that do not depend on one another. Give the longest first."""
    return parallel_map(lambda stage: stage(), stages, progress)


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def in_bands(
    work: Callable[[int, int], Result],
    count: int,
    progress: Progress = silent,
    *,
    most: int | None = None,
    values: int | None = None,
) -> list[Result]:
    """``work(start, stop)`` over bands that cover ``range(count)``, on every core.

    No band is longer than `most`. For light work, give the number of array `values` that the whole
    loop touches: a small loop then stays in one band. How the range is cut depends on the machine,
    so the answer must not depend on it.
    """
    bands = THREADS * _BANDS_PER_THREAD
    if values is not None:
        per_thread = values // (_MOST_VALUES * THREADS)
        bands = max(min(values // _LEAST_VALUES, THREADS), per_thread * THREADS, 1)
    bands = max(bands, -(-count // most) if most else 0)
    if bands == 1 and count:  # most loops over a small image, which the rest would slow down
        results = [work(0, count)]
        progress(1.0)
        return results
    edges = sorted({count * band // bands for band in range(bands + 1)})
    return parallel_map(lambda band: work(*band), pairwise(edges), progress)


def in_vectors(work: Callable[[int, int], None], count: int, *, values: int) -> None:
    """`in_bands` that are cut between `simd` vectors, so that no store reaches into another."""
    in_bands(
        lambda start, stop: work(start * LANES, min(stop * LANES, count)),
        -(-count // LANES),
        values=values,
    )


def elementwise(function: Callable[..., Arrays], *arrays: Array) -> Arrays:
    """``function(*arrays)``, in bands: on every core, and with small temporary arrays.

    The arrays are all vectors, or all stacks of planes ``(..., rows, cols)``. `function` must
    treat each point on its own, and return such an array or a tuple of them.
    """
    if sum(array.size for array in arrays) < _LEAST_VALUES:
        return function(*arrays)
    points = arrays[0].shape[-2:]

    def band(array: Array, start: int, stop: int) -> Array:
        return array[..., start:stop, :] if len(points) == 2 else array[..., start:stop]

    empty = function(*(band(array, 0, 0) for array in arrays))
    several = isinstance(empty, tuple)
    results = tuple(
        np.empty(like.shape[: -len(points)] + points, like.dtype) for like in _as_tuple(empty)
    )

    def fill(start: int, stop: int) -> None:
        parts = function(*(band(array, start, stop) for array in arrays))
        for result, part in zip(results, _as_tuple(parts), strict=True):
            band(result, start, stop)[...] = part

    most = max(_BAND_POINTS // math.prod(points[1:]), 1)
    in_bands(fill, points[0], most=most, values=sum(array.size for array in (*arrays, *results)))
    return cast(Arrays, results if several else results[0])


def _as_tuple(arrays: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return arrays if isinstance(arrays, tuple) else (arrays,)


class _Cores:
    """The threads that help, and a count of the cores that none of ours is using."""

    def __init__(self) -> None:
        self._idle, self._lock = THREADS - 1, threading.Lock()
        # A thread that waits lends its core to another, so there may be more threads than cores.
        self._pool = ThreadPoolExecutor(2 * THREADS, "textureflow")

    def claim(self, most: int) -> int:
        """Take up to so many idle cores, and say how many. Each must be given to `start`."""
        with self._lock:
            count = max(min(most, self._idle), 0)
            self._idle -= count
        return count

    def start(self, work: Callable[..., None], *arguments: object) -> Future[None]:
        """Work on a core that was claimed. It is idle again once that ends or is cancelled."""
        future = self._pool.submit(work, *arguments)
        future.add_done_callback(lambda _: self._add(1))
        return future

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Count the calling thread's core as idle."""
        self._add(1)
        try:
            yield
        finally:
            self._add(-1)

    def _add(self, count: int) -> None:
        with self._lock:
            self._idle += count


_cores = cache(_Cores)

if hasattr(os, "register_at_fork"):  # a forked child inherits the pool without its threads
    os.register_at_fork(after_in_child=_cores.cache_clear)
