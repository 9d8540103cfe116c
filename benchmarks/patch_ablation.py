"""The error of the warp on generated surfaces, and what each part of the default method gains.

    python benchmarks/patch_ablation.py [--seed N]

Each generated texture is laid on a slanted plane, a cylinder and folds, with noise. The patch is
another piece of it, seen flat. A last scene has a patch that is cut from bent, wandering stripes.
"""

import argparse
from unittest import mock

import numpy as np
import pandas as pd
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core import angles
from napari_textureflow.engine.patch import matching, model, poses, registration

SIZE = 200
#: Each takes x and y in the image to x and y on the flat texture.
SURFACES = {
    "slant": lambda x, y: np.array([x, 1.3 * y]) / (1.1 - y / 400),
    "cylinder": lambda x, y: np.array([115 * np.arcsin(x / 115), y + x * x / 600]),
    "folds": lambda x, y: np.array([x + 9 * np.sin(x / 28), y + 11 * np.sin(x / 28 + y / 90)]),
}
#: For each part: its owner, its name there, and what stands in for it.
ABLATIONS = {
    "nothing": (matching, "LAST_FIT", matching.LAST_FIT),
    "the spectrum's step": (registration, "_SPECTRUM_WEIGHT", 0.0),
    "the best place's step": (registration, "_PLACE_WEIGHT", 0.0),
    "the adaptive fit": (matching, "LAST_FIT", (1.0,)),
    "the patch's own warp": (model, "with_own_warp", lambda example, width: example),
}
Y, X = np.mgrid[SIZE // 2 : -SIZE // 2 : -1, -SIZE // 2 : SIZE // 2] - 0.5


def warp_error(surface, pattern, seed):
    """The rms over the image. 0.05 is a turn of 3 degrees, or 5% in size, or 10% in stretch."""
    texture, (x, y) = pattern.swatch(2 * SIZE, seed=seed + 1), surface(X, Y)
    planes = [
        ndimage.map_coordinates(texture[..., c], [SIZE - y, SIZE + x], float) for c in range(3)
    ]
    image = np.random.default_rng(seed).normal(np.dstack(planes), 4)
    slopes = [surface(X + right, Y + up) - (x, y) for right, up in 1e-4 * np.eye(2)]
    left = np.transpose(slopes, (2, 3, 1, 0)) / 1e-4
    left = left @ tf.estimate_flow(image, pattern.swatch(seed=seed)).dense().warp
    turns = poses.to_matrices(poses.similarity(np.radians(np.arange(0, 360, pattern.period))))
    squares = np.min([np.sum((left @ turn - np.eye(2)) ** 2, (-2, -1)) for turn in turns], axis=0)
    return np.sqrt(np.nanmean(squares) / 2)


def wandering_error():
    """The rms error of the angle, in degrees."""
    image = np.sin(2 * np.pi * (Y + 9 * np.sin(X / 25)) / 10)
    angle = tf.estimate_flow(image, image[60:140, 20:110]).dense().angle
    truth = np.degrees(np.arctan(-9 / 25 * np.cos(X / 25)))
    return np.sqrt(np.nanmean(angles.difference(angle, truth) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    seed, rows = parser.parse_args().seed, {}
    for part, replacement in ABLATIONS.items():
        with mock.patch.object(*replacement):
            rows[part] = {
                name: np.mean([warp_error(surface, one, seed) for one in samples.TEXTURES.values()])
                for name, surface in SURFACES.items()
            } | {"wandering stripes": wandering_error()}
    print(pd.DataFrame(rows).T.rename_axis("left out").round(3).to_string())


if __name__ == "__main__":
    main()
