"""Measuring an image's planes tile by tile, on square pixels."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..compute.binning import SquareAxis, square_axes
from ..compute.tiled import TiledJob
from ..compute.tiles import Partition, Tile, Tiling
from ..core.arrays import AnyArray, Array, Fields
from ..core.fields import blank_masked
from ..core.lattice import Lattice
from ..core.progress import Progress, part
from ..engine.measurer import ImageTile
from .image import Image
from .learning import Learner, PlaneModel

#: The longest side of a tile, in pixels, without its halo. Half that with a point at every pixel.
TILE_SIDE = 2100


def measure_planes(
    image: Image, learner: Learner, joint: PlaneModel, progress: Progress
) -> tuple[dict[str, AnyArray], Lattice]:
    """The fields of every frame, and their lattice on the image.

    `joint` was learned from all the frames together, and its automatic choices hold for each.
    """
    measurer, learner = joint.measurer, learner.fixed_by(joint)
    axes = square_axes(image.shape, image.pixel_size)
    step = round(measurer.parameters.step or 1)
    lattice = Lattice.centred([axis.square_size for axis in axes], (step, step))
    partitions = tuple(
        Partition.even(
            len(points),
            learner.tile_scale * TILE_SIDE // max(step, 2),
            math.ceil(measurer.halo / step),
            partial(_source, axis, points, step),
        )
        for axis, points in zip(axes, (lattice.rows, lattice.cols), strict=True)
    )
    frames = list(np.ndindex(image.frame_shape))
    models: dict[tuple[int, ...], PlaneModel] = {}
    if len(frames) == 1:
        models[frames[0]] = joint
    elif not Tiling(partitions).is_whole:
        for frame in frames:
            done = 0.05 * len(models) / len(frames)
            models[frame] = learner.learn(image.frame(frame), part(progress, done, done))
            progress(0.05 * len(models) / len(frames))
    tile_measurer = _TileMeasurer(learner, models, axes, image.pixel_size, lattice)
    tiling = Tiling(partitions, image.frame_shape)
    job = TiledJob(tiling, tile_measurer.measure, measurer.names, measurer.directions)
    inputs = {"pixels": image.pixels} | ({} if image.mask is None else {"mask": image.mask})
    return job.run(inputs, part(progress, 0.05, 1.0)), tile_measurer.image_lattice


@dataclass(frozen=True)
class _TileMeasurer:
    """What measuring a tile needs beside its own pixels. It can be sent to a cluster."""

    learner: Learner
    #: By frame. A frame that is missing here is one tile, and learns from that.
    models: dict[tuple[int, ...], PlaneModel]
    axes: tuple[SquareAxis, SquareAxis]
    pixel_size: tuple[float, ...] | None
    #: On the image with square pixels.
    lattice: Lattice

    @property
    def image_lattice(self) -> Lattice:
        (down, across), (top, left), step = self.axes, self.lattice.origin, self.lattice.step[0]
        return Lattice(
            self.lattice.shape,
            (step * down.binning, step * across.binning),
            (float(down.to_image(top)), float(across.to_image(left))),
        )

    def measure(self, inputs: Fields, tile: Tile, progress: Progress) -> Fields:
        """Standardise a tile, run the engine on it, and blank the points that are masked."""
        raw, mask = inputs["pixels"], inputs.get("mask")
        model = self.models.get(tile.frame) or self.learner.learn(Image(raw, mask, self.pixel_size))
        square = self._squared(model.standardise(raw, mask), tile)
        fields = model.measurer.measure(square, progress)
        rows, cols = square.lattice.nearest_pixels(square.pixels.shape[1:])
        masked = np.isnan(square.pixels[0].take(rows, axis=0).take(cols, axis=1))
        if model.thin_mask and mask is not None:
            masked |= ~self._at_points(mask, tile)
        blank_masked(fields, masked)
        return fields

    def _at_points(self, source: Array, tile: Tile) -> Array:
        """The pixels under a tile's points."""
        pixels = self.image_lattice.nearest_pixels([axis.size for axis in self.axes])
        for axis, span in enumerate(tile.spans):
            source = source.take(pixels[axis][span.padded] - span.source.start, axis, mode="clip")
        return source

    def _squared(self, pixels: Array, tile: Tile) -> ImageTile:
        """A tile's pixels, resampled to be square, with its part of the lattice."""
        (down, across), (rows, cols), lattice = self.axes, tile.spans, self.lattice
        tall = _cells(down, lattice.rows, lattice.step[0], rows.padded)
        wide = _cells(across, lattice.cols, lattice.step[1], cols.padded)
        return ImageTile(
            across.resample(down.resample(pixels, 1, tall), 2, wide),
            lattice.crop(rows.padded, cols.padded).shifted((-tall.start, -wide.start)),
            ((down.square_size - 1) / 2 - tall.start, (across.square_size - 1) / 2 - wide.start),
        )


def _cells(axis: SquareAxis, points: Array, step: float, which: slice) -> slice:
    """The square pixels in the cells of these points."""
    first, last = points[which][[0, -1]]
    return slice(
        max(math.ceil(first - step / 2), 0), min(math.floor(last + step / 2) + 1, axis.square_size)
    )


def _source(axis: SquareAxis, points: Array, step: float, which: slice) -> slice:
    return axis.source(_cells(axis, points, step, which))
