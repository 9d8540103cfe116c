"""Running Dask graphs, here or on a cluster, with progress and cancelling."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..core.arrays import AnyArray
from ..core.progress import Cancelled, Progress, silent

#: The side of a chunk of planes, and of volumes. Smaller ones cost more to schedule than to read.
_LEAST_CHUNK = {2: 512, 3: 128}
_POLL_SECONDS = 0.1
_SAVE_LAZILY = (
    "Save it as *.tflow.zarr, which is written tile by tile; in Python, start from a Dask or Zarr "
    "array."
)
_this_thread = threading.local()


class TooLargeError(ValueError):
    """A result would not fit in memory."""


def is_lazy(array: AnyArray) -> bool:
    """Whether `array` is read chunk by chunk, as Dask and Zarr arrays are."""
    return getattr(array, "chunks", None) is not None


def as_dask(array: AnyArray, ndim: int = 2) -> AnyArray:
    """A Dask array over any array of planes or volumes, without reading or copying it."""
    import dask.array as da

    if isinstance(array, da.Array):
        return array
    if not is_lazy(array):
        return da.from_array(_Uncopied(array), chunks=-1, name=False, meta=np.ndarray)
    if hasattr(array, "__dask_graph__"):  # a labelled array around a Dask array
        return da.asarray(array)
    least = _LEAST_CHUNK[ndim]
    long = [size > least for size in array.shape]
    chunks = [
        chunk * -(-least // chunk) if is_long and sum(long[axis:]) <= ndim else chunk
        for axis, (chunk, is_long) in enumerate(zip(array.chunks, long, strict=True))
    ]
    return da.from_array(array, chunks=tuple(chunks), name=False)


class _Uncopied:
    """Hides a NumPy array from `dask.array.from_array`, which would copy it."""

    def __init__(self, array: AnyArray) -> None:
        self._array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: Any) -> AnyArray:
        return self._array[index]


def run_graph(*collections: Any, progress: Progress = silent) -> tuple[Any, ...]:
    """`dask.compute`, on the active `distributed.Client` if there is one."""
    client = active_client()
    if client is None:
        return _run_here(collections, progress)
    return _run_on_cluster(client, collections, progress)


def task_progress() -> Progress:
    """What a task of `run_graph` reports to, so that it can be cancelled half-way."""
    return getattr(_this_thread, "progress", silent)


def cores_are_taken() -> bool:
    """Whether this task's graph, or its cluster's worker, has other tasks for the other cores."""
    is_queued = getattr(_this_thread, "queued", lambda: False)
    return is_queued() or _ask_distributed("get_worker") is not None


def require_memory(size: int, advice: str = _SAVE_LAZILY) -> None:
    """Refuse a result of `size` bytes that this machine cannot hold, and say what to do."""
    if size < 1 << 28:
        return
    import psutil

    if size > (free := psutil.virtual_memory().available):
        raise TooLargeError(
            f"The result needs {size / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free. "
            + advice
        )


def active_client() -> Any:
    """The `distributed.Client` in use, or None."""
    return _ask_distributed("default_client")


def _ask_distributed(getter: str) -> Any:
    """What a function of `distributed` finds, or None. It is not imported only to ask."""
    try:
        return getattr(sys.modules["distributed"], getter)()
    except (KeyError, ValueError):
        return None


def _run_here(collections: tuple[Any, ...], progress: Progress) -> tuple[Any, ...]:
    import dask.config
    from dask.base import compute
    from dask.system import CPU_COUNT

    done, ready, lock, stopped = 0.0, 0, threading.Lock(), threading.Event()
    workers = dask.config.get("num_workers", None) or CPU_COUNT

    def start_thread() -> None:
        _this_thread.progress = report
        _this_thread.queued = lambda: workers >= CPU_COUNT and ready >= workers

    def report(_: float = 0.0) -> None:
        if stopped.is_set():
            raise Cancelled
        with lock:
            progress(done)

    def after_task(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
        nonlocal done, ready
        ready = len(state["ready"])
        left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
        done = 1 - left / (left + len(state["finished"]))
        report()

    # A pool of our own, to wait for the running tasks: they may be writing to a file.
    with ThreadPoolExecutor(workers, initializer=start_thread) as pool:
        try:
            callbacks = [(None, None, None, after_task, None)]
            results = compute(*collections, scheduler="threads", pool=pool, callbacks=callbacks)
            return tuple(results)
        finally:
            stopped.set()


def _run_on_cluster(
    client: Any, collections: tuple[Any, ...], progress: Progress
) -> tuple[Any, ...]:
    from dask.base import compute, persist
    from distributed import futures_of

    running = persist(*collections, scheduler=client)
    futures = futures_of(running)
    try:
        while not any(future.status == "error" for future in futures):
            done = sum(future.done() for future in futures)
            progress(done / len(futures) if futures else 1.0)
            if done == len(futures):
                break
            time.sleep(_POLL_SECONDS)
        return tuple(compute(*running, scheduler=client))
    finally:
        client.cancel(futures)
