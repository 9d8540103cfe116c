"""The colour survey: the image in the colours of its angles."""

import numpy as np

from ..arrays import AnyArray, Array
from ..flow import Flow
from .backdrop import brightness
from .colours import angle_colours


def colour_survey(
    flow: Flow, image: AnyArray | None = None, *, limits: tuple[float, float] | None = None
) -> Array:
    """RGB bytes ``(*frames, height, width, 3)``: hue for angle, brightness from the image.

    Saturation is the confidence, so no-flow stays grey. `image` has the flow's frames, and may
    have channels last; `limits` are its levels for black and white. Without an image, the flow
    is shown on black. `colours.colour_wheel` is the legend.
    """
    shape = (*flow.frame_shape, *flow.image_shape)
    if image is not None and shape not in (image.shape, image.shape[:-1]):
        raise ValueError(f"An image of shape {image.shape} is not the one this flow lies on.")
    dense = flow.dense().compute()
    if image is None:
        return survey_colours(dense, np.isfinite(dense.angle))
    grey = np.asarray(image if image.shape == shape else image[..., :3].mean(axis=-1))
    return survey_colours(dense, brightness(grey, limits))


def survey_colours(flow: Flow, value: Array) -> Array:
    """RGB bytes for each point of a flow in memory, with a brightness `value` from 0 to 1."""
    hue = angle_colours(flow.angle, flow.periods)[..., :3]
    saturation = np.sqrt(np.nan_to_num(flow.confidence))[..., None]
    rgb: Array = np.rint(255 * value[..., None] * (1 - saturation * (1 - hue)))
    return rgb.astype(np.uint8)
