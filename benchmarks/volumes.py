"""Accuracy, time and memory for volumes, beside the peers.

    python benchmarks/volumes.py [peers] [large] [SIDE...]

`peers` needs the `benchmark` extra. `large` goes from Zarr to Zarr at each SIDE, by default 256
and 1024. The second takes minutes, and some 6 GB of temporary files.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from timing import cost_of, cost_of_python, print_table

import napari_textureflow as tf
from napari_textureflow import samples

GRADIENT, WINDOW = 1.0, 4.0  # the peers' sigmas
ZARR_TO_ZARR = """
import sys, time, pathlib, zarr, napari_textureflow as tf
volume, folder = zarr.open_array(sys.argv[1]), pathlib.Path(sys.argv[1]).parent
tf.estimate_volume(volume[:48, :48, :48], voxel_size=1)  # loads the kernels
start = time.perf_counter()
tf.estimate_volume(volume, voxel_size=1).save(folder / "flow.tflow.zarr")
(folder / "seconds").write_text(str(time.perf_counter() - start))
"""


def ours(volume, relax=False):
    flow = tf.estimate_volume(volume, voxel_size=1)
    return (tf.relax_flow(flow) if relax else flow).dense().direction


def with_structure_tensor(volume):
    import structure_tensor as st

    vectors = st.eig_special_3d(st.structure_tensor_3d(volume, GRADIENT, WINDOW))[1]
    return np.moveaxis(vectors[::-1], 0, -1)


def with_diplib(volume):
    import diplib as dip

    tensor = dip.StructureTensor(
        dip.Image(volume, None), gradientSigmas=[GRADIENT], tensorSigmas=[WINDOW]
    )
    return np.asarray(dip.SmallestEigenvector(tensor))[..., ::-1]


def with_orientationpy(volume):
    os.environ["TQDM_DISABLE"] = "1"
    import orientationpy as op

    tensor = op.computeStructureTensor(op.computeGradient(volume), sigma=WINDOW)
    angles = op.computeOrientation(tensor, mode="fibre")
    theta, phi = np.radians(angles["theta"]), np.radians(angles["phi"])
    return np.stack([np.cos(theta), np.sin(theta) * np.sin(phi), np.sin(theta) * np.cos(phi)], -1)


def peers(side=192):
    sample = samples.wound_tube(side, noise=0.15)
    on_fibres = (samples.wound_tube(side, noise=0).volume > 0.5) & np.isfinite(
        sample.direction[..., 0]
    )
    methods = {
        "estimate, dense": ours,
        "estimate, relax, dense": partial(ours, relax=True),
        "structure-tensor": with_structure_tensor,
        "DIPlib": with_diplib,
        "orientationpy": with_orientationpy,
    }

    def row(name, method):
        cosine = abs((method(sample.volume) * sample.direction).sum(axis=-1))[on_fibres]
        error = np.nanmean(np.degrees(np.arccos(cosine.clip(max=1))))
        cost = cost_of(partial(method, sample.volume))
        return name, f"{error:.2f}°", f"{np.isfinite(cosine).mean():.1%}", cost

    print_table(
        [f"{side} cubed", "Mean error", "Answered", "Cost"], map(row, methods, methods.values())
    )


def large(sides):
    block = (samples.wound_tube(128).volume * 500 + 1000).astype(np.uint16)

    def row(side):
        volume = da.tile(da.from_array(block), (-(-side // 128),) * 3)[:side, :side, :side]
        with tempfile.TemporaryDirectory() as folder:
            volume.to_zarr(Path(folder, "volume.zarr"))
            cost = cost_of_python("-c", ZARR_TO_ZARR, Path(folder, "volume.zarr"))
            cost.seconds = float(Path(folder, "seconds").read_text())
        return f"{side} cubed", cost, f"{cost.seconds / side**3 * 1e9:.0f}"

    print_table(["Zarr to Zarr", "Cost", "ns a voxel"], map(row, sides))


if __name__ == "__main__":
    chosen = [word for word in sys.argv[1:] if not word.isdecimal()] or ["peers", "large"]
    sides = [int(word) for word in sys.argv[1:] if word.isdecimal()]
    if "peers" in chosen:
        peers(*sides[:1])
    if "large" in chosen:
        large(sides or (256, 1024))
