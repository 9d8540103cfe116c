"""Small images on disk, and the command run as a user runs it."""

import shlex
from pathlib import Path

import common
import numpy as np
import tifffile
from PIL import Image
from typer.testing import CliRunner

from napari_textureflow import Flow
from napari_textureflow.cli import app


def stripes(angle, shape=(64, 64), wavelength=8):
    noise = np.random.default_rng(0).normal(0, 3, shape)
    return (128 + 100 * common.stripes(angle, wavelength, shape) + noise).astype(np.uint8)


def write(name, pixels, **options):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, **options)
    else:
        Image.fromarray(pixels).save(path)


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def angle_of(path):
    return round(float(np.nanmedian(Flow.load(path).compute().angle)) / 5) * 5


def flows_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.tflow"))
