"""Time and peak memory of a slide and a time-lapse.

    python benchmarks/studies.py

Each slide is estimated and relaxed from Zarr to Zarr in a new process, whose whole peak memory
counts. The time leaves out that process's start-up.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr
from timing import cost_of, cost_of_python, enlarged, print_table

import napari_textureflow as tf
from napari_textureflow import samples, warmup

BLOCK = 1024  # a sample and its mirror images, which repeat without a seam
FRAMES = 200


def measure(folder):
    """What the new process does."""
    image, patch = zarr.open_array(folder / "slide.zarr", mode="r"), folder / "slide.tpatch"
    patch = tf.Patch.load(patch) if patch.exists() else None
    for source in (zarr.array(image[:2048, :2048], chunks=image.chunks), image):  # warm, then timed
        start = time.perf_counter()
        tf.relax_flow(tf.estimate_flow(source, patch)).save(folder / f"{id(source)}.tflow.zarr")
    (folder / "seconds").write_text(str(time.perf_counter() - start))


def slide(sample, size):
    block = enlarged(sample.image, BLOCK)
    shape, chunks = ((side, side, *block.shape[2:]) for side in (size, 512))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        image = zarr.create_array(
            folder / "slide.zarr", shape=shape, chunks=chunks, dtype=block.dtype
        )
        for top, left in itertools.product(range(0, size, BLOCK), repeat=2):
            image[top : top + BLOCK, left : left + BLOCK] = block
        if sample.patch_box:
            tf.Patch(sample.patch).save(folder / "slide.tpatch")
        cost = cost_of_python(__file__, folder)
        cost.seconds = float((folder / "seconds").read_text())
    return cost


def slides():
    for name, sample, sizes in (
        ("Smooth fibres", samples.fibres(seed=7), (2048, 16384)),
        ("Curly fibres, step 2", samples.fibres(seed=7, wavelength=40), (2048, 16384)),
        ("Patch, colour", samples.tiled_fan(seed=7), (2048, 4096)),
    ):
        for size in sizes:
            cost = slide(sample, size)
            yield name, f"{size:,} x {size:,}", cost, f"{cost.seconds / size**2 * 1e9:.0f} ns"


def time_lapse():
    image = samples.fibres(seed=7).image
    stack = np.stack([np.roll(image, frame, axis=1) for frame in range(FRAMES)])
    for name, run in {
        "Estimate": tf.estimate_flow,
        "Estimate and relax": lambda pixels: tf.relax_flow(tf.estimate_flow(pixels)),
    }.items():
        one, whole = (cost_of(lambda run=run, a=a: run(a)) for a in (stack[FRAMES // 2], stack))
        yield name, one, whole, f"{whole.seconds / one.seconds:.0f}"


if __name__ == "__main__" and sys.argv[1:]:
    measure(Path(sys.argv[1]))
elif __name__ == "__main__":
    warmup.compile_kernels()
    print_table(["", "Pixels", "Cost", "Per pixel"], slides())
    print_table(["512 x 512", "One frame", f"{FRAMES} frames", "Ratio"], time_lapse())
