"""A picture of a flow's vectors on its image, with a legend and a scale bar."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..core.arrays import AnyArray
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .backdrop import channels_under
from .figures import draw_wheel, save_figure
from .maps import draw_image, draw_vectors
from .section import Section
from .strokes import thin

_DPI = 150
_PICTURE_INCHES = 8.0
_LEGEND_INCHES = 1.5
_DIMMING = 0.55


def save_overlay(
    path: str | Path,
    flow: Flow,
    image: AnyArray | None = None,
    *,
    channel_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
    progress: Progress = silent,
) -> None:
    """Draw the first frame's vectors, coloured by angle, on their image, with a legend and scale.

    The picture's size is the same whatever the image's, and lazy input is never loaded whole.
    Of a volume, it shows the middle slice.

    Parameters
    ----------
    path : str or Path
        A ``.png``, an ``.svg`` or a ``.pdf``.
    flow : Flow
    image : array, optional
        As it was given to `estimate_flow`. Without it, the flow is shown on black.
    channel_axis, channel_names : optional
        As they were given to `estimate_flow`.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Examples
    --------
    >>> from napari_textureflow import Flow
    >>> from napari_textureflow.pictures.overlay import save_overlay
    >>> save_overlay("vectors.png", Flow.from_angles([[0, 30], [60, 90]], step=8))
    """
    channels = channels_under(flow, image, channel_axis, channel_names)
    in_space = flow.is_volume
    flow, channels, *_ = Section.of(flow, channels, None)
    height, width = np.multiply(flow.image_shape, flow.pixel_size)
    picture = _PICTURE_INCHES * np.array([width, height]) / max(width, height)
    periods = sorted({texture.period for texture in flow.textures})
    size = picture[0] + _LEGEND_INCHES, max(picture[1], _LEGEND_INCHES * len(periods))
    figure = Figure(figsize=size, facecolor="black")

    axes = figure.add_axes((0, 0, picture[0] / size[0], 1))
    # Grey and dimmed, so that every colour in the picture is an angle.
    draw_image(
        axes, flow, channels, dimming=_DIMMING, font_size=10, progress=part(progress, 0, 0.5)
    )
    draw_vectors(axes, thin(flow).compute(progress=part(progress, 0.5, 1)), picture[0])

    wide, tall = np.divide(_LEGEND_INCHES, size)
    for place, period in enumerate(periods, start=1):
        legend = figure.add_axes((1 - wide, 1 - place * tall, wide, tall))
        draw_wheel(legend, period, "white", in_space=in_space)
    save_figure(figure, path, dpi=_DPI)
