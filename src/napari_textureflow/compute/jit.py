"""How kernels are compiled: numba's options, in one place."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted

from ..core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
#: Kernels pass constants as ``np.int64(0)``: numba would compile anew for each plain literal.
Index = int | np.int64

_INTRINSICS = str(Path(__file__).with_name("simd.py"))
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Or a kernel that others call has a copy in each, optimised differently, and the first that is
    # loaded serves them all. The last digits would then depend on what had run before.
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Every fast-math flag but the two that assume NaN and infinity away: NaN means "no flow".
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk.

    numba compiles again when the kernel's own file changes, but not when a callee's does. So a
    checksum of the callees' files is added to the name under which the result is kept. That covers
    `simd`, and compiled functions imported by name. After changing another imported constant or
    intrinsic, delete the ``__pycache__`` of the kernels that use it.
    """
    try:
        files = sorted({_INTRINSICS, *_callee_files(function)} - {inspect.getfile(function)})
        checksum = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
        function.__qualname__ += f"_{checksum:08x}"
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except (OSError, RuntimeError):  # there is no source file, or no folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a small function for kernels alone to call."""
    return _inlined(function)


def borrowing(function: Function) -> Function:
    """`inline`, for a function with many arrays and branches that makes and returns no array.

    numba then counts no references to them, which can cost as much as the function's own work.
    """
    return _inlined(function, _nrt=False)


def _inlined(function: Function, **options: Any) -> Function:
    options |= {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def doubles(array: Array) -> Array:
    """As contiguous float64. A kernel is compiled anew for each other type and layout."""
    return np.require(array, np.float64, ["C", "W"])


def _callee_files(function: Callable[..., Any]) -> set[str]:
    """The files of the compiled functions that a function's module imports, and of theirs."""
    files = set()
    for value in function.__globals__.values():
        if is_jitted(value) and value.py_func.__module__ != function.__module__:
            files |= {inspect.getfile(value.py_func), *_callee_files(value.py_func)}
    return files
