"""What the speed benchmarks share: a clock, a memory gauge, large images and a table."""

import ctypes
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import psutil

REPEATS = 3


@dataclass
class Cost:
    seconds: float = 0.0
    megabytes: float = 0.0

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


@contextmanager
def metered(process, baseline=0):
    """The time that a block takes, and the most memory above `baseline` that a process holds."""
    cost, done = Cost(), threading.Event()

    def watch():
        try:
            while not done.wait(0.005):
                held = (process.memory_info().rss - baseline) / 1e6
                cost.megabytes = max(cost.megabytes, held)
        except psutil.Error:  # the process has ended
            pass

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        done.set()
        watcher.join()


def cost_of(function):
    """The best time of a warm function, and the most memory that it adds."""
    process = psutil.Process()
    if sys.platform == "linux":  # or memory that earlier work has freed would be reused unseen
        ctypes.CDLL(None).malloc_trim(0)
    with metered(process, process.memory_info().rss) as cost:
        function()
    for _ in range(REPEATS):
        start = time.perf_counter()
        function()
        cost.seconds = min(cost.seconds, time.perf_counter() - start)
    return cost


def cost_of_python(*arguments, env=None):
    """The time and the peak memory of a new process."""
    command = [sys.executable, *map(str, arguments)]
    child = psutil.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with metered(child) as cost:
        output, _ = child.communicate()
    if child.returncode:
        raise RuntimeError(output.decode())
    return cost


def cost_of_command(*arguments):
    return cost_of_python("-m", "napari_textureflow.cli", *arguments)


def enlarged(image, size):
    """A square image continued by mirroring, so that every size has the same content."""
    padding = [(0, max(size - len(image), 0))] * 2 + [(0, 0)] * (image.ndim - 2)
    return np.pad(image, padding, mode="symmetric")[:size, :size]


def print_table(header, rows):
    """Markdown, a row at a time."""
    print("\n| " + " | ".join(map(str, header)) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
