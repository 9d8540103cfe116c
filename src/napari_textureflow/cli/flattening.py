"""The ``flatten`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .console import reporting


def flatten(
    image: Annotated[Path, Argument(help="An image.")],
    flow: Annotated[Path, Argument(help="Its saved flow.")],
    output: Annotated[Path, Option("--output", "-o", help="A .tif or a .png.")],
    square: Annotated[
        bool, Option("--square", help="Lay the texture's lines along the rows and columns.")
    ] = False,
    size: Annotated[float, Option(help="The result's pixels to one of the patch's.")] = 1.0,
    scene: Annotated[str | None, Option(help="The scene, if the image has several.")] = None,
) -> None:
    """Resample an image so that its texture lies flat."""
    with reporting() as console:
        from ..batch.flattening import flatten_file

        flatten_file(image, flow, output, console, scene=scene, square=square, size=size)
