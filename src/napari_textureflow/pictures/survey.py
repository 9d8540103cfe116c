"""The colour survey: the image in the colours of its angles."""

import math
from collections.abc import Sequence

import numpy as np

from ..compute.graph import require_memory
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, silent
from .backdrop import brightness, channels_under
from .colours import angle_colours, to_bytes

_WORKING_BYTES_PER_PIXEL = 150


def colour_survey(
    flow: Flow,
    image: AnyArray | None = None,
    *,
    channel_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Array:
    """Colour an image by its flow: hue for the angle, and brightness from the image.

    Saturation follows the confidence, so no-flow stays grey. `colours.colour_wheel` is the legend.

    Parameters
    ----------
    flow : Flow
    image : array, optional
        As it was given to `estimate_flow`. Without it, the flow is shown on black.
    channel_axis, channel_names : optional
        As they were given to `estimate_flow`.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    (*frames, H, W, 3) ndarray of uint8

    Examples
    --------
    >>> from napari_textureflow import Flow
    >>> from napari_textureflow.pictures.survey import colour_survey
    >>> colour_survey(Flow.from_angles([[0, 60]])).tolist()
    [[[255, 64, 64], [64, 255, 64]]]
    """
    flow.geometry.require_plane("A colour survey")
    frames, pixels = math.prod(flow.frame_shape), math.prod(flow.image_shape)
    require_memory(pixels * (3 * frames + _WORKING_BYTES_PER_PIXEL))
    channels = channels_under(flow, image, channel_axis, channel_names)
    survey = np.empty((*flow.frame_shape, *flow.image_shape, 3), np.uint8)
    for index, report in equal_parts(np.ndindex(flow.frame_shape), progress):
        dense = flow.frame(*index).compute(progress=report).dense()
        if channels is None:
            value = np.isfinite(dense.angle)
        else:
            value = brightness(np.asarray(channels[(slice(None), *index)]).mean(axis=0))
        survey[index] = survey_colours(dense, value)
        report(1.0)
    return survey


def survey_colours(flow: Flow, value: Array) -> Array:
    """RGB bytes for each point of a flow in memory, with a brightness `value` from 0 to 1."""
    hue = angle_colours(flow.angle, flow.periods)[..., :3]
    saturation = np.sqrt(np.nan_to_num(flow.confidence))[..., None]
    return to_bytes(value[..., None] * (1 - saturation * (1 - hue)))
