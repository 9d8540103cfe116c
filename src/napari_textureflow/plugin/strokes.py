"""The vectors to draw of a flow: a readable number of them, where the viewer is looking."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..angles import to_vector
from ..arrays import Array
from ..flow import Flow
from ..pictures.strokes import READABLE_COUNT, stroke_length, thin
from ..progress import Progress, silent
from ..vectors import frame_columns, frame_labels, vector_table
from .placement import Placement, Sight

# A stack of more frames than this has only the one in view drawn.
_FRAMES_AT_ONCE = 12
# How many times wider than the view the drawn part is, so that a short pan finds vectors.
_OVERSCAN = 1.4


@dataclass(frozen=True, eq=False)
class Part:
    """Some points of a flow, in all its frames or in one."""

    thinned: Flow
    #: The index of `thinned` in the whole flow, if it is one frame of it.
    frame: tuple[int, ...]
    #: The number of the layer's axes. A flow of one frame may lie on a stack.
    ndim: int
    frame_shape: tuple[int, ...]
    #: The layer's length control, by which napari multiplies each vector.
    length: float

    @classmethod
    def in_sight(cls, flow: Flow, placement: Placement, sight: Sight, length: float = 1) -> Self:
        """The part to show. Nothing is read yet."""
        thinned, frame = _thin(flow, placement, sight), tuple[int, ...]()
        if flow.frame_shape and (flow.is_lazy or math.prod(flow.frame_shape) > _FRAMES_AT_ONCE):
            index = np.clip(placement.frame_in(sight), 0, np.subtract(flow.frame_shape, 1))
            frame = tuple(index.tolist())
            thinned = thinned.frame(*frame)
        return cls(thinned, frame, placement.ndim, flow.frame_shape, length)

    @property
    def key(self) -> Hashable:
        """Parts of one flow that have the same key look the same."""
        return self.thinned.lattice, self.frame, self.length

    def strokes(self, progress: Progress = silent) -> "Strokes":
        """Read the points, and centre a vector on each."""
        flow = self.thinned.compute(progress=progress) if self.thinned.is_lazy else self.thinned
        table = vector_table(flow)
        if self.frame:
            for place, column in enumerate(frame_labels(self.frame, self.frame_shape).items()):
                table.insert(place, *column)
        periods = np.array([texture.period for texture in flow.textures])
        if np.ptp(periods):
            table["hue"] = table["angle"] * (periods.max() / periods[table["texture"] - 1])
        vectors = np.zeros((len(table), 2, self.ndim))
        vectors[:, 1, -2:] = to_vector(table["angle"].to_numpy(float), flow.pixel_size)
        vectors[:, 1] *= stroke_length(flow)
        axes = [*frame_columns(len(self.frame_shape)), "row", "col"]
        vectors[:, 0, -len(axes) :] = table[axes].to_numpy()
        vectors[:, 0] -= vectors[:, 1] * (self.length / 2)
        return Strokes(self, vectors, table)


@dataclass(frozen=True, eq=False)
class Strokes:
    """The data and the features of a Vectors layer that shows a `part`."""

    part: Part
    vectors: Array
    features: pd.DataFrame

    @property
    def length(self) -> float:
        """The length of each vector, in pixels."""
        return stroke_length(self.part.thinned)

    @property
    def colour_feature(self) -> str:
        """The angle or, if the textures' periods differ, the angle stretched to the longest."""
        return "hue" if "hue" in self.features else "angle"


def _thin(flow: Flow, placement: Placement, sight: Sight) -> Flow:
    view = placement.view_in(sight)
    if view is None:
        return thin(flow)
    first, last = np.reshape(view, (2, 2))
    margin = (last - first) * ((_OVERSCAN - 1) / 2)
    extent = np.multiply(flow.lattice.shape, flow.lattice.step)
    growth = np.minimum(last - first + 2 * margin, extent) / np.minimum(last - first, extent)
    (top, left), (bottom, right) = first - margin, last + margin
    return thin(flow, (top, left, bottom, right), count=round(READABLE_COUNT * growth.prod()))
