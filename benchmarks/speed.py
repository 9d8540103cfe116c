"""Time and memory of every public function and command, small and large, beside the peers.

    python benchmarks/speed.py [peers] [functions] [commands] [start] [cores] [IMAGE...]

An image file is timed beside the peers, in grey. They come with the `benchmark` extra.
"""

import os
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile
from skimage import io
from timing import cost_of, cost_of_command, cost_of_python, enlarged, print_table

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.compute.parallel import THREADS, one_thread
from napari_textureflow.pictures.overlay import save_overlay
from napari_textureflow.pictures.survey import colour_survey

SIZES = (512, 2048)
HEADER = ["", *(f"{size} x {size}" for size in SIZES)]
WINDOW = 8.0  # the peers' sigma


@cache
def fibres(size):
    return enlarged(samples.fibres(seed=7).image.astype(np.float32), size)


@cache
def tiles(size):
    """A colour image, and its patch."""
    sample = samples.tiled_fan(seed=7)
    return enlarged(sample.image, size), sample.patch


def peers(images=None):
    import diplib
    import orientationpy
    import structure_tensor
    from skimage import feature

    def with_orientationpy(image):
        gradient = orientationpy.computeGradient(image, mode="splines")
        orientationpy.computeOrientation(orientationpy.computeStructureTensor(gradient, WINDOW))

    def at_pixels(flow):
        dense = flow.dense()
        return dense.angle, dense.confidence

    def with_structure_tensor(image):
        structure_tensor.eig_special_2d(structure_tensor.structure_tensor_2d(image, 1.0, WINDOW))

    def with_scikit_image(image):
        rr, rc, cc = feature.structure_tensor(image, WINDOW, order="rc")
        return np.arctan2(2 * rc, cc - rr), np.hypot(2 * rc, cc - rr) / (rr + cc)

    def with_diplib(image):
        tensor = diplib.StructureTensor(image, gradientSigmas=[1.0], tensorSigmas=[WINDOW])
        diplib.StructureTensorAnalysis(tensor, ["orientation", "anisotropy1"])

    contenders = {
        "`estimate_flow`": tf.estimate_flow,
        "estimate, dense": lambda image: at_pixels(tf.estimate_flow(image)),
        "estimate, relax, dense": lambda image: at_pixels(tf.relax_flow(tf.estimate_flow(image))),
        "DIPlib": with_diplib,
        "scikit-image": with_scikit_image,
        "structure-tensor": with_structure_tensor,
        "orientationpy": with_orientationpy,
    }
    images = images or [fibres(size) for size in SIZES]
    for name, run in contenders.items():
        yield name, *(cost_of(partial(run, image)) for image in images)


def calls(size, folder):
    image, (colour, pixels) = fibres(size), tiles(size)
    flow, patch = tf.estimate_flow(image), tf.Patch(pixels)
    relaxed, matched = tf.relax_flow(flow), tf.estimate_flow(colour, patch)
    rows, cols = np.indices(image.shape) * 32 // size
    labels = 1 + 32 * rows + cols
    shaded = enlarged(samples.shaded_object().image, size)
    named = {
        "`estimate_flow`, fibres": lambda: tf.estimate_flow(image),
        "`estimate_flow`, shading": lambda: tf.estimate_flow(shaded, mode="shading"),
        "`estimate_flow`, learning a patch": lambda: tf.estimate_flow(colour, pixels),
        "`estimate_flow`, known `Patch`": lambda: tf.estimate_flow(colour, patch),
        '`estimate_flow`, `method="paper"`': lambda: tf.estimate_flow(
            colour, patch, method="paper"
        ),
        "`choose_settings`, 20 images": lambda: tf.choose_settings([image] * 20),
        "`relax_flow`": lambda: tf.relax_flow(flow),
        "`Flow.dense`": lambda: dict(relaxed.dense().fields),
        "`summarize`": lambda: tf.summarize(relaxed),
        "`summarize`, 1,024 labels": lambda: tf.summarize(relaxed, labels),
        "`summarize`, by family": lambda: tf.summarize(relaxed, by="family"),
        "`angle_distribution`": lambda: tf.angle_distribution(relaxed),
        "`angle_to_boundary`": lambda: tf.angle_to_boundary(relaxed, (rows < 9) & (cols < 9)),
        "`find_defects`": lambda: tf.find_defects(relaxed),
        "`find_regions`": lambda: tf.find_regions(relaxed),
        "`trace_streamlines`": lambda: tf.trace_streamlines(relaxed),
        "`synthesize`": lambda: tf.synthesize(patch, relaxed),
        "`flatten`": lambda: tf.flatten(colour, matched),
        "`retexture`": lambda: tf.retexture(colour, matched, patch),
        "`colour_survey`": lambda: colour_survey(relaxed, image),
        "`save_overlay`": lambda: save_overlay(folder / "overlay.png", relaxed, image),
    }
    for suffix in (".tflow", ".tflow.zarr", ".tflow.csv"):
        path = folder / f"{size}{suffix}"
        named[f"`Flow.save`, `{suffix}`"] = lambda path=path: relaxed.save(path)
        named[f"`Flow.load`, `{suffix}`"] = lambda path=path: tf.Flow.load(path).compute()
    return named


def functions():
    with tempfile.TemporaryDirectory() as folder:
        by_size = [calls(size, Path(folder)) for size in SIZES]
        for name in by_size[0]:
            yield name, *(cost_of(named[name]) for named in by_size)


def commands():
    costs = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            image, flow, relaxed, table = (
                Path(folder, name) for name in ("a.tif", "a.tflow", "b.tflow", "a.csv")
            )
            tifffile.imwrite(image, fibres(size))
            steps = ("estimate", image, flow), ("relax", flow, relaxed), ("summarize", flow, table)
            costs.append([cost_of_command(name, source, "-o", out) for name, source, out in steps])
    return zip((f"`textureflow {name}`" for name, *_ in steps), *costs, strict=True)


def start():
    stripes = (
        "import numpy as np, napari_textureflow as tf; a = np.sin(np.indices((256, 256)).sum(0))"
    )
    with tempfile.TemporaryDirectory() as folder:
        no_cache = os.environ | {"NUMBA_CACHE_DIR": folder}
        yield "Compiling, once", cost_of_python("-m", "napari_textureflow.warmup", env=no_cache)
        for name, code in {
            "`import napari_textureflow`": "import napari_textureflow",
            "First relaxed flow": f"{stripes}; tf.relax_flow(tf.estimate_flow(a))",
            "First flow from a patch": f"{stripes}; tf.estimate_flow(a, a[:64, :64])",
        }.items():
            yield name, cost_of_python("-c", code, env=no_cache)


def cores():
    with tempfile.TemporaryDirectory() as folder:
        named = calls(SIZES[-1], Path(folder))
    for name in (
        "`estimate_flow`, fibres",
        "`estimate_flow`, known `Patch`",
        "`relax_flow`",
        "`Flow.dense`",
    ):
        with one_thread():
            serial = cost_of(named[name]).seconds
        yield name, f"{serial / cost_of(named[name]).seconds:.2f}"


TABLES = {
    "peers": (HEADER, peers),
    "functions": (HEADER, functions),
    "commands": (HEADER, commands),
    "start": (["", "New process"], start),
    "cores": (["", f"Speed-up on {THREADS} threads"], cores),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        if name in TABLES:
            header, rows = TABLES[name]
            print_table(header, rows())
        else:
            print_table(["", name], peers([io.imread(name, as_gray=True).astype(np.float32)]))
