"""How far each main kernel is from the limit of one core, and whether its loops are vectorised.

    python benchmarks/kernels.py

Kernels are timed inside real runs, and their work is counted from their arguments. The limits are
a float32 matrix product and a large copy. Instructions are read on x86 only.
"""

import os
import re
import tempfile
import time
from contextlib import ExitStack
from unittest import mock

# Machine code can be read only where it has just been compiled.
CACHE = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_CACHE_DIR=CACHE.name, NUMBA_NUM_THREADS="1")

import numpy as np  # noqa: E402
from speed import fibres, tiles  # noqa: E402
from timing import REPEATS, cost_of, print_table  # noqa: E402

import napari_textureflow as tf  # noqa: E402
from napari_textureflow.compute import gaussian  # noqa: E402
from napari_textureflow.compute.blas import serial_blas  # noqa: E402
from napari_textureflow.engine import interpolation  # noqa: E402
from napari_textureflow.engine.fibres import bank  # noqa: E402
from napari_textureflow.engine.patch import fitting, registration  # noqa: E402
from napari_textureflow.engine.relaxation import helicoid, network  # noqa: E402

OPERATIONS, BYTES = "Gop/s", "GB/s"


def transformed(*_):
    cells = bank._BLOCK**2
    return bank.DIRECTIONS * 5 * cells * np.log2(cells)  # the usual count, for each direction


def pooling(planes, top, first_rows, down, first_cols, across, start, stop, *_):
    rows = min(stop - start, first_rows[stop - 1] + down.shape[1] - first_rows[start])
    width = planes.shape[2] if rows == stop - start else len(across)
    return 2 * len(planes) * ((stop - start) * down.shape[1] * width + rows * across.size)


def blur(planes, down, across, start, stop, out):
    return 2 * (len(down) + len(across)) * planes[:, start:stop].size


def support(rule, slots, context, state, buffers, totals, start, stop):
    stale = np.count_nonzero(state.slack[slots.first[start, 0] : slots.first[stop - 1, -1]] < 0)
    return stale * 55 * 2 * 32  # neighbours, times a multiply and an add for each curvature


def fit(planes, *_):
    reach = planes[helicoid._REACH, :, helicoid._RIM : -helicoid._RIM]
    return 2 * 75 * np.pi * float((reach**2).sum())  # two steps, of 75 operations a neighbour


def planes(seen, window, period, planes, misses, start, stop):
    return misses[start:stop].size * 2 * 30 * len(window) ** 2 * np.pi / 4  # two steps


def registered(registrar, *arguments):
    *_, start, stop = arguments  # second steps are not counted
    products = sum(matrix.size for matrix in registrar.places[:3])
    return (stop - start) * (2 * products + 150_000)  # and the window with its spectrum


#: What each does, where it is called from, its name, and its work.
KERNELS = [
    ("Filters", bank, "_respond", transformed, OPERATIONS),
    ("Resampling", gaussian, "_resample", pooling, OPERATIONS),
    ("Windows", gaussian, "_blur", blur, OPERATIONS),
    ("Support", network, "_update", support, OPERATIONS),
    ("Helicoid fit", helicoid, "_fit_rows", fit, OPERATIONS),
    ("Dense blend", interpolation, "_blend", lambda *arguments: arguments[-1].nbytes, BYTES),
    ("Registration", registration, "_register", registered, OPERATIONS),
    ("Warp fit", fitting, "_fit", planes, OPERATIONS),
]


def limits():
    matrix, large = np.ones((1024, 1024), np.float32), np.ones((2, 1 << 26), np.float32)
    with serial_blas():
        product = cost_of(lambda: matrix @ matrix).seconds
    copy = cost_of(lambda: np.copyto(*large)).seconds
    return {OPERATIONS: 2 * 1024**3 / product / 1e9, BYTES: large.nbytes / copy / 1e9}


def counting(kernel, work, totals):
    def run(*arguments):
        totals[0] += work(*arguments)
        start = time.perf_counter()
        result = kernel(*arguments)
        totals[1] += time.perf_counter() - start
        return result

    return run


def widest_arithmetic(kernel):
    code = "".join(kernel.inspect_asm().values())
    registers = re.findall(r"\tv?(?:fmadd\d+ps|(?:add|mul|min)ps|p(?:mull|maxs)d)\t.*%(.)mm", code)
    return max(({"x": 128, "y": 256, "z": 512}[kind] for kind in registers), default="none")


def rows(limit):
    def job():
        dict(tf.relax_flow(tf.estimate_flow(fibres(2048))).dense().fields)
        tf.estimate_flow(*tiles(1024))

    job()
    runs = np.zeros((REPEATS, len(KERNELS), 2))
    for totals in runs:
        with ExitStack() as stack:
            for (_, module, name, work, _), own in zip(KERNELS, totals, strict=True):
                timed = counting(getattr(module, name), work, own)
                stack.enter_context(mock.patch.object(module, name, timed))
            job()
    totals = runs.min(axis=0)
    for (title, module, name, _, unit), (work, seconds) in zip(KERNELS, totals, strict=True):
        rate, bits = work / seconds / 1e9, widest_arithmetic(getattr(module, name))
        yield (
            title,
            f"{1000 * seconds:.0f}",
            f"{rate:.2g} {unit}",
            f"{rate / limit[unit]:.0%}",
            bits,
        )


if __name__ == "__main__":
    limit = limits()
    print("One core:", ", ".join(f"{value:.0f} {unit}" for unit, value in limit.items()))
    print_table(["Kernel", "ms", "Rate", "Of the limit", "Vector bits"], rows(limit))
