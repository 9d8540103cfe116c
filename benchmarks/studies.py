"""Time and peak memory of a slide and a time-lapse.

    python benchmarks/studies.py

Each slide goes from Zarr to Zarr through ``textureflow estimate --relax``, in a new process. The
time per pixel leaves out the start-up, which is measured on a slide of 256 x 256 pixels.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import zarr
from timing import cost_of, cost_of_command, enlarged, print_table

import napari_textureflow as tf
from napari_textureflow import samples, warmup

BLOCK = 1024  # a sample and its mirror images, which repeat without a seam
FRAMES = 200


def slide(sample, size):
    block = enlarged(sample.image, min(BLOCK, size))
    side, channels = len(block), block.shape[2:]
    with tempfile.TemporaryDirectory() as folder:
        source, patch, output = (Path(folder, n) for n in ("a.zarr", "a.tpatch", "a.tflow.zarr"))
        array = zarr.create_array(
            source, shape=(size, size, *channels), chunks=(512, 512, *channels), dtype=block.dtype
        )
        for top, left in itertools.product(range(0, size, side), repeat=2):
            array[top : top + side, left : left + side] = block
        options = []
        if sample.patch_box:
            tf.Patch(sample.patch).save(patch)
            options = ["--patch", patch]
        return cost_of_command("estimate", source, "-o", output, "--relax", *options)


def slides():
    for name, sample, sizes in (
        ("Fibres", samples.fibres(seed=7), (2048, 16384)),
        ("Patch, colour", samples.tiled_fan(seed=7), (2048, 4096)),
    ):
        start_up = slide(sample, 256).seconds
        for size in sizes:
            cost = slide(sample, size)
            per_pixel = (cost.seconds - start_up) / size**2
            yield name, f"{size:,} x {size:,}", cost, f"{per_pixel * 1e9:.0f} ns"


def time_lapse():
    image = samples.fibres(seed=7).image
    stack = np.stack([np.roll(image, frame, axis=1) for frame in range(FRAMES)])
    for name, run in {
        "Estimate": tf.estimate_flow,
        "Estimate and relax": lambda pixels: tf.relax_flow(tf.estimate_flow(pixels)),
    }.items():
        one, whole = (cost_of(lambda run=run, a=a: run(a)) for a in (stack[FRAMES // 2], stack))
        yield name, one, whole, f"{whole.seconds / one.seconds:.0f}"


if __name__ == "__main__":
    warmup.compile_kernels()
    print_table(["", "Pixels", "Cost", "Per pixel"], slides())
    print_table(["512 x 512", "One frame", f"{FRAMES} frames", "Ratio"], time_lapse())
