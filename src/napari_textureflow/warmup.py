"""Compiling the kernels before they are needed."""

import numpy as np

import napari_textureflow as tf


def compile_kernels() -> None:
    """Run every engine once on a tiny image: slow after installing, and quick from then on."""
    rows, cols = np.mgrid[:64, :64]
    stripes = np.sin(rows + cols / 2)
    flow = tf.estimate_flow(stripes)
    patch = tf.Patch(stripes[:40, :40])
    tf.flatten(stripes, tf.estimate_flow(stripes, patch))
    flow = tf.relax_flow(flow)
    dict(flow.dense().fields)
    tf.summarize(flow, by="family")
    tf.trace_streamlines(flow)
    tf.synthesize(patch, flow)


if __name__ == "__main__":
    compile_kernels()
