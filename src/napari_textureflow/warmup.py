"""Compiling the kernels before they are needed."""

import numpy as np

import napari_textureflow as tf

from .progress import Progress, silent


def compile_kernels(progress: Progress = silent) -> None:
    """Run every engine once on a tiny image: slow after installing, and quick from then on."""
    rows, cols = np.mgrid[:64, :64]
    stripes = np.sin(rows + cols / 2)
    progress(0.0)
    flow = tf.estimate_flow(stripes)
    progress(0.25)
    patch = tf.Patch(stripes[:40, :40])
    tf.estimate_flow(stripes, patch)
    progress(0.6)
    flow = tf.relax_flow(flow)
    flow.dense()
    progress(0.8)
    tf.summarize(flow, by="family")
    tf.trace_streamlines(flow)
    tf.synthesize(patch, flow)
    progress(1.0)


if __name__ == "__main__":  # the compiler holds the GIL, so a window runs this in another process
    compile_kernels(lambda fraction: print(fraction, flush=True))
