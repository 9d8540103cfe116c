"""A small picture of a flow on its image. Pillow draws it, since a report needs hundreds."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from ..analysis.labels import Labels
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .backdrop import brightness, shrink
from .colours import to_bytes
from .section import Section
from .strokes import strokes, thin

_SIDE = 320
_OVERSAMPLING = 2  # Pillow's lines have hard edges
_VECTORS = 900
_DIMMING = 0.7


def miniature(
    flow: Flow, channels: AnyArray | None, labels: Labels, progress: Progress = silent
) -> bytes:
    """A JPEG of the first frame's vectors and outlines, on what `channels_under` gives."""
    flow, channels, labels, _ = Section.of(flow, channels, labels)
    extent = np.multiply(flow.image_shape, flow.pixel_size)
    height, width = _OVERSAMPLING * np.ceil(_SIDE * extent / extent.max()).astype(int)
    zoom = np.divide((height, width), flow.image_shape)
    grey = np.zeros((1, 1), np.float32)
    if channels is not None:
        plane = np.moveaxis(channels, 0, -1)
        grey = brightness(
            shrink(plane, 2 * _OVERSAMPLING * _SIDE, part(progress, 0, 0.5))[0].mean(-1)
        )
    picture = Image.fromarray(to_bytes(_DIMMING * grey)).resize((width, height)).convert("RGB")
    pen = ImageDraw.Draw(picture)

    def points(places: Array) -> list[float]:
        return list(((places + 0.5) * zoom)[:, ::-1].ravel())

    if isinstance(labels, Sequence):
        for shape in labels:
            corners = points(shape.corners())
            pen.line(corners + corners[:2] * shape.closed, "white", _OVERSAMPLING)
    elif labels is not None:
        edges = find_boundaries(_sampled(labels, height, width))
        picture.paste("white", mask=Image.fromarray(edges))
    shown = thin(flow, count=_VECTORS).compute(progress=part(progress, 0.5, 1))
    ends, colours, _ = strokes(shown)
    for line, colour in zip(ends, to_bytes(colours).tolist(), strict=True):
        pen.line(points(line), tuple(colour[:3]), _OVERSAMPLING + 1)
    file = io.BytesIO()
    picture.reduce(_OVERSAMPLING).save(file, "JPEG", quality=80, subsampling=0)
    return file.getvalue()


def _sampled(plane: AnyArray, height: int, width: int) -> Array:
    """The nearest pixel to each of ``(height, width)`` evenly spaced points."""
    rows, cols = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((height, width), plane.shape, strict=True)
    )
    return np.asarray(plane[rows][:, cols])
