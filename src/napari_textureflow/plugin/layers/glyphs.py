"""The vectors to draw of a flow: a readable number of them, where the viewer is looking."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...core.angles import to_vector
from ...core.arrays import Array
from ...core.flow import Flow
from ...core.progress import Progress, silent
from ...pictures.strokes import READABLE_COUNT, View, all_lines, stroke_length, thin
from ...vectors import PLACES, frame_columns, frame_labels, vector_table
from .placement import Placement, Viewport
from .volume_view import VolumeView, palette_index

if TYPE_CHECKING:
    import pandas as pd

# A stack of more frames than this has only the one in view drawn.
_FRAMES_AT_ONCE = 12
# How many times wider than the view the drawn part is, so that a short pan finds vectors.
_OVERSCAN = 1.4
_CANVAS_COUNT = 1.3 * READABLE_COUNT  # an image seldom fills the canvas
_LEAST_COUNT = 100
# A wide view of a slide touches every chunk of its flow, so this many points are kept in memory.
_OVERVIEW_COUNT = 400**2

_overviews: WeakKeyDictionary[Flow, tuple[tuple[int, ...], Flow]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PointSubset:
    """The points of a flow that get a vector on screen, in all its frames or in one."""

    #: The flow that the points are taken from.
    whole: Flow
    #: The points, not yet read if the flow is lazy.
    thinned: Flow
    #: The index of `thinned` in the whole flow, if it is one frame of it.
    frame: tuple[int, ...]
    #: The number of the layer's axes. A flow of one frame may lie on a stack.
    ndim: int
    #: The layer's length control, by which napari multiplies each vector.
    length: float
    #: If the points come from a lazy flow's thinned copy in memory, the view that they fill.
    overview_of: View | None = None
    #: How the flow is seen, if it is a volume's.
    volume_view: VolumeView | None = None

    @classmethod
    def in_viewport(
        cls, flow: Flow, placement: Placement, viewport: Viewport, length: float = 1
    ) -> Self:
        """The points to show for a viewport. Nothing is read yet."""
        if flow.is_volume:
            seen, shown = VolumeView.of(flow, placement, viewport), placement.ndim
            frame = placement.nearest_frame(flow.frame_shape, viewport, 3)
            return cls(flow, seen.thin(flow.frame(*frame)), frame, shown, length, None, seen)
        frames, frame, view = flow, tuple[int, ...](), placement.view_in(viewport)
        if flow.frame_shape and (flow.is_lazy or math.prod(flow.frame_shape) > _FRAMES_AT_ONCE):
            frame = placement.nearest_frame(flow.frame_shape, viewport)
            frames = flow.frame(*frame)
        thinned = _thin(frames, view)
        if flow.is_lazy and view is not None:
            overview = thin(frames, count=_OVERVIEW_COUNT)
            if thinned.step >= overview.step > flow.step:
                return cls(flow, _thin(overview, view), frame, placement.ndim, length, view)
        return cls(flow, thinned, frame, placement.ndim, length)

    @property
    def key(self) -> Hashable:
        """Subsets of one flow that have the same key look the same."""
        return self.thinned.lattice, self.frame, self.length, self.volume_view

    def glyphs(self, progress: Progress = silent) -> "Glyphs":
        """Read the points, and centre a vector on each."""
        flow = self._read(progress)
        table = vector_table(flow)
        if self.frame:
            labels = frame_labels(self.frame, self.whole.frame_shape)
            table = table.assign(**labels)[[*labels, *table]]
        periods = np.array([texture.period for texture in flow.textures])
        period = periods[np.asarray(table.get("texture", np.ones(len(table), int))) - 1]
        if np.ptp(periods):
            table["hue"] = table["angle"] * (periods.max() / period)
        owner, angle = all_lines({name: table[name].to_numpy() for name in table}, period)
        table = table.iloc[owner].reset_index(drop=True)
        vectors = np.zeros((len(table), 2, self.ndim))
        axes = [*frame_columns(len(self.whole.frame_shape)), *PLACES[-flow.lattice.ndim :]]
        vectors[:, 0, -len(axes) :] = table[axes].to_numpy()
        if self.volume_view is None:
            vectors[:, 1, -2:] = to_vector(angle, flow.pixel_size)
            vectors[:, 1] *= stroke_length(flow)
        else:
            table["hue"] = palette_index(table["angle"].to_numpy(), table["elevation"].to_numpy())
            vectors[..., -3:] = self.volume_view.vectors(flow, table)
        vectors[:, 0] -= vectors[:, 1] * (self.length / 2)
        return Glyphs(self, vectors, table)

    def _read(self, progress: Progress) -> Flow:
        if self.overview_of is not None:
            return _thin(_read_overview(self.whole, self.frame, progress), self.overview_of)
        return self.thinned.compute(progress=progress) if self.thinned.is_lazy else self.thinned


@dataclass(frozen=True, eq=False)
class Glyphs:
    """The data and the features of a Vectors layer that shows a `subset` of a flow."""

    subset: PointSubset
    vectors: Array
    #: A row for each vector. The several lines of one direction have the same.
    features: "pd.DataFrame"

    @property
    def length(self) -> float:
        """The length, in pixels, to which the width of the vectors is in proportion."""
        seen, flow = self.subset.volume_view, self.subset.thinned
        return stroke_length(flow) if seen is None else seen.girth(flow)

    @property
    def colour_feature(self) -> str:
        """The angle or, if the textures' periods differ, the angle stretched to the longest.

        In a volume it is the place of the direction in `direction_palette`.
        """
        return "hue" if "hue" in self.features else "angle"


def _thin(flow: Flow, view: View | None) -> Flow:
    """Points that are evenly spaced on the screen, whatever the zoom."""
    if view is None:
        return thin(flow)
    first, last = np.reshape(view, (2, 2))
    margin = (last - first) * ((_OVERSCAN - 1) / 2)
    drawn = np.minimum(
        last - first + 2 * margin, np.multiply(flow.lattice.shape, flow.lattice.step)
    )
    count = max(_CANVAS_COUNT * drawn.prod() / (last - first).prod(), _LEAST_COUNT)
    (top, left), (bottom, right) = first - margin, last + margin
    return thin(flow, (top, left, bottom, right), count=round(count))


def _read_overview(flow: Flow, frame: tuple[int, ...], progress: Progress) -> Flow:
    known = _overviews.get(flow)
    if known is None or known[0] != frame:
        overview = thin(flow.frame(*frame), count=_OVERVIEW_COUNT).compute(progress=progress)
        known = _overviews[flow] = frame, overview
    return known[1]
