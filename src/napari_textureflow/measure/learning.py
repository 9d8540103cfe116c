"""What is learned from a whole plane, or a whole study, before any tile is measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.binning import squared
from ..compute.levels import Levels
from ..compute.parallel import parallel_map
from ..core.arrays import Array, Floats
from ..core.progress import Progress, silent
from ..core.settings import Parameters
from ..engine.measurer import Engine, Measurer
from .image import Image, merged
from .sampling import CROPS, Crop, crop_plane, sample_plane, spread

_THIN = 18  # in pixels; a mask that is narrower on average leaves a filter no room


@dataclass(frozen=True)
class PlaneModel:
    """How to standardise one plane's pixels, and the measurer that is ready for them."""

    colour: bool
    #: Whether the mask traces single fibres. It then picks the points to report, and hides nothing.
    thin_mask: bool
    levels: Levels
    measurer: Measurer

    def standardise(self, raw: Array, mask: Array | None) -> Floats:
        """Part of the plane, ``(channels, height, width)``, as the measurer takes it."""
        hiding = None if self.thin_mask else mask
        return self.levels.standardise(merged(raw, hiding, self.colour))


@dataclass(frozen=True)
class Learner:
    """Samples an image's planes, and has an engine make its automatic choices from the sample."""

    engine: Engine
    parameters: Parameters
    #: Whether the engine is given the three channels of a colour image, or their sum.
    uses_colour: bool
    #: How many times the usual side its tiles may have.
    tile_scale: int = 1

    def learn(self, plane: Image, progress: Progress = silent) -> PlaneModel:
        """The model of one plane."""
        return self._model([(plane, sample_plane(plane, progress))])

    def learn_jointly(self, *images: Image, progress: Progress = silent) -> PlaneModel:
        """A model whose automatic choices suit all these images and their frames.

        It can measure only if there is just one plane, since each has its own levels.
        """
        places = [(image, frame) for image in images for frame in np.ndindex(image.frame_shape)]
        planes = [image.frame(frame) for image, frame in spread(places, CROPS)]
        if len(planes) == 1:
            return self.learn(planes[0], progress)
        count = CROPS // len(planes)
        return self._model([(plane, crop_plane(plane, count, progress)) for plane in planes])

    def fixed_by(self, model: PlaneModel) -> "Learner":
        """A learner that repeats the model's automatic choices."""
        return replace(self, parameters=model.measurer.parameters)

    def _model(self, planes: Sequence[tuple[Image, list[Crop]]]) -> PlaneModel:
        colour = self.uses_colour and all(len(plane.pixels) == 3 for plane, _ in planes)
        colour = colour and any(_has_colour(raw) for _, crops in planes for raw, _ in crops)
        samples = []
        for plane, crops in planes:
            thin = is_thin([mask for _, mask in crops if mask is not None])
            raws = [merged(raw, None if thin else mask, colour) for raw, mask in crops]
            levels = Levels.of(raws)
            samples += [
                squared(s, plane.pixel_size) for s in parallel_map(levels.standardise, raws)
            ]
        # A frame may be masked whole; the engines learn nothing from a blank in its place.
        seen = [sample for sample in samples if not np.isnan(sample[0]).all()]
        measurer = self.engine(seen or [np.zeros_like(samples[0])], self.parameters)
        return PlaneModel(colour, thin, levels, measurer)


def is_thin(masks: Sequence[Array]) -> bool:
    """Whether masks trace single fibres, as a threshold does, and not regions."""
    area = sum(np.count_nonzero(mask) for mask in masks)
    outline = sum(np.count_nonzero(np.diff(mask, axis=axis)) for mask in masks for axis in (-2, -1))
    return bool(2 * area < _THIN * outline)


def _has_colour(raw: Array) -> bool:
    return not all(np.array_equal(raw[0], other, equal_nan=True) for other in raw[1:])
