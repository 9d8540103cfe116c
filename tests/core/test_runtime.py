import gc
import os
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

from napari_textureflow.compute.parallel import (
    THREADS,
    elementwise,
    in_bands,
    in_vectors,
    one_thread,
    parallel_map,
)


def test_nested_work_keeps_its_order_and_reports_in_the_calling_thread():
    reporters = set()
    sums = parallel_map(
        lambda count: sum(in_bands(lambda start, stop: sum(range(start, stop)), count)),
        range(50),
        lambda _: reporters.add(threading.get_ident()),
    )
    assert sums == [sum(range(count)) for count in range(50)]
    assert reporters == {threading.get_ident()}


@pytest.mark.skipif(THREADS < 2, reason="It needs a second core.")
def test_an_inner_loop_takes_a_core_that_falls_idle():
    threads = set()

    def step(_):
        threads.add(threading.get_ident())
        time.sleep(0.001 if len(threads) == 1 else 0)

    for counts in ([3000, 0], [0, 3000]):
        threads.clear()
        parallel_map(lambda count: parallel_map(step, range(count)), counts)
        assert len(threads) > 1


@pytest.mark.parametrize("failing", [0, 1, 2, 3])
def test_an_error_stops_the_work_and_leaves_none_running(failing):
    started, finished = [], []

    def work(item):
        if item == failing:
            raise KeyError(item)
        started.append(item)
        time.sleep(0.002)
        finished.append(item)

    with pytest.raises(KeyError):
        parallel_map(work, range(10_000))
    assert len(started) == len(finished) < 10_000


def test_a_loop_keeps_nothing_for_the_garbage_collector():
    array = np.ones(4)
    watched = weakref.ref(array)
    gc.disable()
    try:
        with one_thread():
            parallel_map(array.take, range(4))
        del array
        assert watched() is None
    finally:
        gc.enable()


def test_bands_cover_the_range_and_light_work_stays_in_one():
    bands = in_bands(range, 1000, most=7)
    assert [index for band in bands for index in band] == list(range(1000))
    assert max(map(len, bands)) <= 7
    assert in_bands(range, 1000, values=1000) == [range(1000)]


def test_no_vector_lies_in_two_bands():
    bands = []
    in_vectors(lambda *band: bands.append(band), 1001, values=1 << 24)
    starts, stops = np.transpose(sorted(bands))
    assert [0, *stops] == [*starts, 1001]
    assert not np.any(starts % 16)


@pytest.mark.parametrize("shape", [(0,), (200_000,), (1, 1), (400, 500), (2, 400, 500)])
def test_elementwise_gives_what_the_function_gives(shape):
    first, second = np.random.default_rng(0).random((2, *shape), np.float32)
    np.testing.assert_array_equal(elementwise(np.add, first, second), first + second, strict=True)
    both, less = elementwise(lambda a, b: (np.stack([a, b]), a < b), first, second)
    np.testing.assert_array_equal(both, np.stack([first, second]), strict=True)
    np.testing.assert_array_equal(less, first < second, strict=True)


def test_a_cached_kernel_follows_an_edit_to_a_callee_in_another_file(tmp_path):
    header = "from napari_textureflow.compute.jit import inline, kernel\n"
    caller = "from callee import answer\n@kernel\ndef ask(): return answer()\n"
    (tmp_path / "caller.py").write_text(header + caller)

    def run(answer):
        (tmp_path / "callee.py").write_text(f"{header}@inline\ndef answer(): return {answer}\n")
        script = "from caller import ask; print(ask(), len(ask.stats.cache_hits))"
        command = [sys.executable, "-B", "-c", script]
        environment = os.environ | {"NUMBA_DISABLE_JIT": "0"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(2), run(2)] == [["1", "0"], ["2", "0"], ["2", "1"]]
