"""From a user's examples to a model of their texture."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...compute.blas import serial_blas
from ...core.arrays import Floats
from ...core.geometry import pixel_length
from ...core.progress import silent
from .examples import Example, Pixels, RawExample, principal_colour
from .matching import Search
from .model import WIDEST, Model, with_own_warp
from .poses import TURN, similarity
from .repeats import line_spacing

#: Further examples may be this many times smaller or larger than the first.
_SIZES = 3.0
#: A window is widened to this many repeats, if the patch has room.
_REPEATS = 2.0


class LearnedTexture:
    """The model of a texture's examples, learned once for colour images and once for grey."""

    def __init__(self, given: Sequence[RawExample], period: float | None) -> None:
        self._given = given
        self.model = learn(given, period, grey=False)

    def for_image(self, colour: bool, image_pixel: float | None) -> tuple[Model, float]:
        """The model to seek, and how many of the image's pixels make one of its own.

        `image_pixel` is the length of the image's pixels, or None if they are not calibrated.
        """
        model = self.model if colour or len(self.model.colour_weights) == 1 else self._grey
        size, shrink = self._given[0].pixel_size, model.examples[0].fingerprint.shrink
        return model, shrink * (pixel_length(size) / image_pixel if size and image_pixel else 1.0)

    @cached_property
    def _grey(self) -> Model:
        # It is the same texture, so it keeps its period and its direction.
        first, *others = self._given
        first = first._replace(direction=self.model.direction)
        return learn([first, *others], self.model.period, grey=True)


@serial_blas()
def learn(given: Sequence[RawExample], period: float | None, grey: bool) -> Model:
    """The model of all the examples, each aligned with the first."""
    pixels, first = [Pixels.of(one) for one in given], given[0]
    grey = grey or any(len(one.colours) == 1 for one in pixels)
    weights = np.ones(1, np.float32) if grey else principal_colour(pixels[0].colours)
    alone = _with_whole_repeats(Example.of(pixels[0], weights), weights)
    model = alone = replace(alone, given_period=period, given_direction=first.direction)
    for one, own in zip(given[1:], pixels[1:], strict=True):
        natural = pixels[0].shrink / own.shrink
        if first.pixel_size and one.pixel_size:
            natural *= pixel_length(first.pixel_size) / pixel_length(one.pixel_size)
        model = model.with_example(
            _aligned(alone, Example.of(own, weights), natural, one.direction)
        )
    if any(one.direction is not None for one in given[1:]) and first.direction is None:
        model = replace(model, given_direction=alone.direction)
    _ = model.direction
    return model


def _with_whole_repeats(example: Example, weights: Floats) -> Model:
    """The model of one example, in windows that show the spacing of its lines.

    Thin lines have little energy at that wavelength, which would leave one of them in a window.
    A lone line fits at any size.
    """
    model = Model.of(example, weights)
    width = _REPEATS * line_spacing(model, math.degrees(model.families[0]))
    fits = model.width < width < WIDEST * example.side
    return Model.of(example, weights, round(width, 1)) if fits else model


def _aligned(model: Model, example: Example, natural: float, direction: float | None) -> Example:
    """The example, with the warp under which the model's texture lies in it.

    `natural` of its pixels make one of the model's. A `direction`, in degrees, overrules the turn.
    """
    # If the first example has a head and a tail, both ends must be tried, however faint they are.
    polar = model if model.given_period else replace(model, given_period=360.0)
    match = Search(polar, natural, (1 / _SIZES, _SIZES)).match(example.plane, silent)
    poses, weights = match.warp.poses, match.trust.ravel() ** 3 + 1e-9
    turns = 2 * math.pi / match.warp.period
    pose = np.average(poses, axis=0, weights=weights) + similarity(0.0, math.log(natural))
    pose[TURN] = np.angle(weights @ np.exp(1j * turns * poses[:, TURN])) / turns
    if direction is not None:
        pose[TURN] = math.radians(direction - model.direction) + model.turn
    return with_own_warp(example.under(example.warp.shifted(pose)), model.width)
