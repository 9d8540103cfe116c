"""A volume's vectors: whole in the 3D view, and projected on the slice in view in 2D."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from ...core.angles import AXIAL, to_direction
from ...core.arrays import AnyArray, Array, Floats
from ...core.flow import Flow
from ...pictures.colours import direction_colours
from ...pictures.strokes import STROKE_SHARE, foreshortened, thin_volume
from ...vectors import PLACES
from .placement import Placement, Viewport

if TYPE_CHECKING:
    import pandas as pd

#: Fewer than in a plane can be read, since in a slice most are foreshortened.
_COUNT = 1500
#: In 3D, vectors lie behind one another, so they must be thinner.
_GIRTH_IN_3D = 0.55
#: How far beyond the canvas a slice is drawn on each side, as a share of the canvas.
_MARGIN = 0.2
#: How far a vector and its rim reach from their point, in lengths of the vector.
_REACH = 0.6
#: A sparse volume gets more points than a full one, as if at least this share of it had flow.
_LEAST_SHARE = 0.2
#: napari colours by one feature, so directions are numbered in steps of these many degrees.
_TURN, _RISE = 3, 6
_TURNS, _RISES = round(AXIAL / _TURN), 90 // _RISE + 1


def direction_palette() -> Floats:
    """The colour of each `palette_index`."""
    rise, turn = np.divmod(np.arange(_TURNS * _RISES), _TURNS)
    return direction_colours(_TURN * turn, _RISE * rise)


def palette_index(azimuth: AnyArray, elevation: AnyArray) -> AnyArray:
    """Where these directions are in `direction_palette`."""
    return np.rint(azimuth / _TURN) % _TURNS + _TURNS * np.rint(abs(elevation) / _RISE)


@dataclass(frozen=True)
class VolumeView:
    """What a viewer shows of a volume. Views that are equal draw the same points alike."""

    #: Along z, y and x: the voxel at which the volume is cut, or None if the axis is on screen.
    cut: tuple[float | None, ...]
    #: The first and the last corner of the part to draw, in voxels.
    box: Array = field(compare=False)

    @classmethod
    def of(cls, flow: Flow, placement: Placement, viewport: Viewport) -> Self:
        """The view of a flow that lies at `placement`."""
        first, last = placement.box_in(viewport)[:, -3:]
        cut = tuple(float(a) if a == b else None for a, b in zip(first, last, strict=True))
        margin = _MARGIN * (last - first)
        box = np.array([first - margin, last + margin])
        shown = first != last
        box[:, shown] = box.clip(-1, flow.image_shape)[:, shown] + [[-0.5], [0.5]]
        return cls(cut, box)

    def thin(self, frame: Flow) -> Flow:
        """The points of one frame that get a vector."""
        (first, last), count = self.box, float(_COUNT)
        if self._shown.all():
            sample = thin_volume(frame, first, last, _COUNT)
            share = 1.0 if frame.is_lazy else float(np.isfinite(sample.angle).mean())
            count = _COUNT / max(share, _LEAST_SHARE)
        return self._inside(thin_volume(frame, first, last, count))

    def vectors(self, thinned: Flow, table: "pd.DataFrame") -> Array:
        """The centre and the displacement ``(n, 2, 3)``, in voxels, of each row of a table."""
        centres = table[list(PLACES)].to_numpy(float, copy=True)
        centres[:, ~self._shown] = self.box[0, ~self._shown]
        azimuth, elevation = table[["angle", "elevation"]].to_numpy(float).T
        seen = foreshortened(np.column_stack(to_direction(azimuth, elevation)) * self._shown)
        voxels = self._length(thinned) / np.array(thinned.pixel_size)
        return np.stack([centres, seen * voxels], axis=1)

    def girth(self, thinned: Flow) -> float:
        """The length of a vector in voxels of the mean side on screen, or less in 3D."""
        side = np.exp(np.log(self._on_screen(thinned.pixel_size)).mean())
        return float(self._length(thinned) / side * (_GIRTH_IN_3D if self._shown.all() else 1))

    @property
    def _shown(self) -> Array:
        return np.array([voxel is None for voxel in self.cut])

    def _inside(self, thinned: Flow) -> Flow:
        """Leave out vectors that would stick out of the volume, and so shift napari's sliders."""
        kept = [slice(None)] * 3
        for axis in np.flatnonzero(self._shown):
            reach = _REACH * self._length(thinned) / thinned.pixel_size[axis]
            places, end = thinned.lattice.along(int(axis)), thinned.image_shape[axis] - 1
            if len(fit := np.flatnonzero((places >= reach) & (places <= end - reach))):
                kept[axis] = slice(int(fit[0]), int(fit[-1]) + 1)
        return thinned.crop(kept[1], kept[2], kept[0])

    def _on_screen(self, values: tuple[float, ...]) -> Array:
        return np.array(values)[self._shown if self._shown.any() else slice(None)]

    def _length(self, thinned: Flow) -> float:
        """In the flow's unit."""
        return float(STROKE_SHARE * self._on_screen(thinned.pitch).min() * thinned.pixel_length)
