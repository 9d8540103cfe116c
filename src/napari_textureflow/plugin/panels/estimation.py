"""One estimation, as the panel asks for it: taken from the layers, then run in any thread."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from napari.layers import Image, Layer

from ...analysis.timeline import with_frame_steps
from ...compute.graph import as_dask, is_lazy, run_graph
from ...core.arrays import AnyArray
from ...core.flow import Flow
from ...core.progress import Progress, part
from ...core.settings import FOR_PLANES, FOR_VOLUMES, Channel, Settings
from ...core.units import Calibration
from ...measure.estimate import estimate_flow
from ...measure.image import MIN_SIDE
from ...measure.patch import Patch
from ...measure.volume import estimate_volume
from ..layers.derived import source_of
from ..layers.origin import channel_of, origin_of
from ..layers.pixel_size import calibration_of, voxel_size_of
from ..layers.placement import Placement, Viewport
from ..layers.regions import Box, full_resolution, label_image, label_volume
from .result import finish

# A mask of up to this many pixels is drawn at once, so that an empty one is noticed.
_EAGER_MASK = 1 << 26


@dataclass(frozen=True)
class Estimation:
    """A snapshot of the frames to measure, their mask, and the box to measure in them."""

    #: All of the layer's pixels.
    pixels: AnyArray
    is_colour: bool
    #: Selects the frames: an index on every leading axis, or a slice on every one.
    frames: tuple[int | slice, ...]
    #: Where the first of these frames lies in napari's world.
    placement: Placement
    calibration: Calibration | None
    #: The height and width of the image.
    shape: tuple[int, int]
    box: Box
    #: A lazy array that is True where to measure, over the whole of the selected frames.
    mask: AnyArray = None
    #: The channel that a grey layer shows, as the settings are to record it.
    channel: Channel = None
    #: What the flow is to remember of its image.
    source: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: "fibres" or "sheets" if the last of `frames` is a volume's z; None for planes.
    structure: str | None = None
    #: What the image's file says of the steps between frames.
    frame_steps: Sequence[tuple[float | None, str | None]] = ()

    @classmethod
    def of(
        cls,
        image: Image,
        mask: Layer | None,
        viewport: Viewport,
        along: Sequence[int] = (),
        structure: str | None = None,
    ) -> Self:
        """The frame in view, and all that differ from it only `along` some leading axes."""
        pixels, placement = full_resolution(image), Placement.of(image)
        *sizes, height, width = pixels.shape[: image.ndim]
        if (origin := origin_of(image)).is_misread:
            raise ValueError(
                f"napari has not opened “{image.name}” in its colours. Open it with "
                "File > IO Utilities > Open file… (Texture Flow)."
            )
        if min(height, width) < MIN_SIDE:
            raise ValueError(
                f"“{image.name}” is {height} x {width} pixels, which has no room for a flow. "
                f"Choose an image of at least {MIN_SIDE} x {MIN_SIDE}."
            )
        depth = [image.ndim - 3] if structure else []
        if origin.channel_axis in depth:
            raise ValueError(
                f"The last slider of “{image.name}” runs through channels, not along z. Open it "
                "with File > IO Utilities > Open file… (Texture Flow)."
            )
        whole = {*along, *depth}
        first = [0 if axis in whole else i for axis, i in enumerate(placement.frame_in(viewport))]
        if not all(0 <= index < size for index, size in zip(first, sizes, strict=True)):
            raise ValueError(f"“{image.name}” has no frame here. Move the slider onto it.")
        counts = [size if axis in whole else 1 for axis, size in enumerate(sizes)]
        frames = [
            slice(i, i + n) if along or axis in depth else i
            for axis, (i, n) in enumerate(zip(first, counts, strict=True))
        ]
        placement = placement.starting_at(first)
        inside = None
        if mask is not None and structure:
            voxels = (*(counts if along and mask.ndim > 3 else counts[-1:]), height, width)
            inside = label_volume(mask, placement, voxels, viewport) != 0
        elif mask is not None:
            varies = along and mask.ndim > 2
            shape = (*counts, height, width) if varies else (height, width)
            inside = label_image(mask, placement, shape, viewport) != 0
        if origin.data_bar:
            import dask.array as da

            above = da.arange(height, chunks=1024)[:, None] < height - origin.data_bar
            inside = da.broadcast_to(above, (height, width)) if inside is None else inside & above
        box = slice(0, height), slice(0, width)
        size = voxel_size_of(image) if structure else calibration_of(image)
        channel, shape = None if image.rgb else channel_of(image, frames), (height, width)
        where = tuple(frames), placement, size, shape, box
        steps = origin.frame_steps[: -1 if structure else None]
        return cls(pixels, image.rgb, *where, inside, channel, source_of(image), structure, steps)

    @property
    def box_shape(self) -> tuple[int, int]:
        """The height and width of what is measured."""
        return self.box[0].stop - self.box[0].start, self.box[1].stop - self.box[1].start

    def in_view(self, viewport: Viewport, most_pixels: int) -> Self:
        """The same, but only in the view or, if that has too many pixels, in its middle."""
        view = self.placement.view_in(viewport) or (0, 0, *self.shape)
        first, last = np.rint(np.add(view, (0, 0, 1, 1))).reshape(2, 2).clip(0, self.shape)
        if (last <= first).any():
            raise ValueError("The image is out of view. Move to it, or press the Home button.")
        size = (last - first) * min(1, math.sqrt(most_pixels / (last - first).prod()))
        size = np.minimum(np.maximum(size, 8 * MIN_SIDE), self.shape).astype(int)
        top, left = ((first + last - size) // 2).clip(0, self.shape - size).astype(int).tolist()
        box = slice(top, top + int(size[0])), slice(left, left + int(size[1]))
        return dataclasses.replace(self, box=box)

    def run(
        self, patches: Sequence[Patch], settings: Settings, path: Path | None, progress: Progress
    ) -> Flow:
        """The flow, in memory or else in the folder at `path`."""
        pixels = as_dask(self.pixels) if path or is_lazy(self.pixels) else self.pixels
        mask = None if self.mask is None else self.mask[(..., *self.box)]
        if mask is not None and mask.size <= _EAGER_MASK:
            (mask,) = run_graph(mask, progress=part(progress, 0.0, 0.0))
            if not mask.any() and self.box_shape != self.shape:
                raise ValueError("The mask is empty in this view. Move to it, or use no mask.")
        pixels, size = pixels[(*self.frames, *self.box)], self.calibration
        # The form hides these, and keeps their values for when they apply again.
        unused = [
            *(FOR_PLANES if self.structure else FOR_VOLUMES),
            *["channel"] * (not self.is_colour),
        ]
        settings = settings.replace(**Settings().model_dump(include=set(unused)))
        options: dict[str, Any] = {"mask": mask, "settings": settings, "progress": progress}
        options["channel_axis"] = -1 if self.is_colour else None
        if self.structure and size:
            options |= {"voxel_size": size.pixel_size, "structure": self.structure}
            flow = estimate_volume(pixels, unit=size.unit, **options)
        else:
            options |= {"pixel_size": size.pixel_size, "unit": size.unit} if size else {}
            flow = estimate_flow(pixels, list(patches) or None, **options)
            lattice = flow.lattice.shifted([side.start for side in self.box])
            flow = flow.replace(lattice=lattice, image_shape=self.shape)
        if not self.is_colour:
            flow = flow.replace(parameters=flow.parameters.replace(channel=self.channel))
        flow = with_frame_steps(flow.replace(metadata=self.source), self.frame_steps)
        return finish(self.placement.place(flow), path, progress)
