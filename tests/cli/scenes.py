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

LEFT = np.indices((64, 64))[1] < 32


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
    assert status in (None, result.exit_code), result.output
    return result.output


def angle_of(path):
    return round(float(np.nanmedian(Flow.load(path).compute().angle)) / 5) * 5


def written(output):
    return [Path(line[6:]).name for line in output.splitlines() if line.startswith("Wrote ")]


def contents(folder="."):
    """The bytes of every file that a user sees."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".textureflow" not in path.parts}


def edit(path):
    """Change a saved flow as a user would, and give its new bytes."""
    flow = Flow.load(path).compute()
    flow.crop(slice(1, None), slice(None)).save(path)
    return contents(path) if Path(path).is_dir() else {Path(path): Path(path).read_bytes()}


def flows_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.tflow"))
