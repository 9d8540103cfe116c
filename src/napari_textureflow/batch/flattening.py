"""Flattening an image's file by its saved flow."""

from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

from ..core.flow import Flow
from ..io.images import ImageFile, read_image
from ..measure.flatten import flatten
from .ledger import UsersFileError, holding
from .running import Reporter

_ENDINGS = (".tif", ".tiff", ".png")


def flatten_file(
    image: Path,
    flow: Path,
    output: Path,
    reporter: Reporter,
    *,
    scene: str | None,
    square: bool,
    size: float,
) -> None:
    """Write a TIFF with the image's own values, or a PNG that is clear where nothing was seen."""
    if output.suffix.lower() not in _ENDINGS:
        raise ValueError(f"The output's name must end in {', '.join(_ENDINGS)}.")
    file, measured = read_image(image, scene=scene), Flow.load(flow)
    pixels, is_png = file.pixels, output.suffix.lower() == ".png"
    if file.channel_axis is not None:
        pixels = np.moveaxis(pixels, file.channel_axis, -1)
    is_colour = file.channel_axis == -1
    if is_png and (pixels.dtype != np.uint8 or pixels.ndim != 2 + is_colour):
        raise ValueError("A PNG holds one picture of 8 bits. Write this image to a .tif.")
    with holding(output, [image, flow], reporter, is_folder=False) as ledger:
        if not ledger.may_replace(output):
            raise UsersFileError(output)
        flat = flatten(pixels, measured, square=square, size=size, progress=reporter.progress)
        ledger.write(
            output, lambda path: _save_png(path, flat) if is_png else _save_tiff(path, flat, file)
        )
    reporter.result(output, "Wrote")


def _save_tiff(path: Path, flat: np.ma.MaskedArray, like: ImageFile) -> None:
    is_colour, has_channels = like.channel_axis == -1, like.channel_axis == 0
    tifffile.imwrite(
        path,
        np.moveaxis(flat.filled(), -1, -3) if has_channels else flat.filled(),
        photometric="rgb" if is_colour else "minisblack",
        metadata={"axes": like.frame_axes + "C" * has_channels + "YX" + "S" * is_colour},
    )


def _save_png(path: Path, flat: np.ma.MaskedArray) -> None:
    colours = np.atleast_3d(flat.filled())
    if colours.shape[2] != 4:  # an image's own opacity is 0 there already
        seen = ~np.atleast_3d(np.ma.getmaskarray(flat))[..., 0]
        colours = np.dstack([colours, seen * np.uint8(255)])
    PIL.Image.fromarray(colours).save(path, "PNG")
