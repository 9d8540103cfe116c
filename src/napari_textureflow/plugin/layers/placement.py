"""Where a layer's pixels lie in napari's world, and what the viewer is looking at.

napari's own ``world_to_data`` takes one point at a time and ignores units, which its rendering
converts. These snapshots do neither, and are safe to hand to another thread.
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from numpy.typing import ArrayLike

from ...analysis.timeline import frame_axes, with_frame_steps
from ...core.arrays import AnyArray, Array
from ...core.flow import Flow
from ...core.geometry import PIXEL
from ...core.lattice import Lattice
from ...core.units import conversion_factor, is_length, unit_symbol
from ...pictures.strokes import View

#: The data, the options and the kind of a layer, as napari takes them from plugins.
LayerData: TypeAlias = tuple[AnyArray, dict[str, Any], str]

#: The events by which a layer says that its `Placement` has changed.
TRANSFORM_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")

#: The unit of a layer that has a scale but no units.
UNNAMED = "unit"
_METADATA_KEY = "napari_layer"


@dataclass(frozen=True)
class Viewport:
    """Where a viewer's sliders stand and what its canvas covers, in world coordinates."""

    #: The position of the sliders, on every axis.
    point: tuple[float, ...] = ()
    #: Empty if the layers' units conflict: napari then ignores them.
    units: tuple[str, ...] = ()
    #: The canvas's corners in the last two axes; None unless it shows those axes in 2D.
    corners: tuple[tuple[float, float], ...] | None = None
    #: The axes on screen, counted from the end.
    displayed: tuple[int, ...] = (-2, -1)
    #: The least and the greatest coordinate on the canvas along each of those; None in 3D.
    ranges: tuple[tuple[float, float], ...] | None = None

    @classmethod
    def of(cls, viewer: ViewerModel) -> Self:
        """What `viewer` shows now."""
        dims, corners, ranges = viewer.dims, None, None
        displayed = tuple(sorted(axis - dims.ndim for axis in dims.displayed))
        if len(displayed) == 2:
            camera = viewer.scene.camera
            half = np.divide(viewer.canvas.viewbox_size(viewer.layers), 2 * camera.zoom)
            ends = camera.center[-2:] + np.array([-half, half])
            ranges = tuple((low, high) for low, high in ends.T[np.argsort(dims.displayed)])
            corners = tuple(itertools.product(*ranges)) if displayed == (-2, -1) else None
        units = tuple(map(str, viewer.layers.extent.units or ()))
        return cls(tuple(dims.point), units, corners, displayed, ranges)


@dataclass(frozen=True)
class Placement:
    """A layer's transform, in types that JSON can hold. The last two axes are the plane.

    A volume's z is the axis before those, and counts among the frames wherever no flow is given.
    """

    scale: list[float]
    translate: list[float]
    rotate: list[list[float]]
    shear: list[Any]
    affine: list[list[float]]
    units: list[str]
    axis_labels: list[str]

    @classmethod
    def of(cls, layer: Layer | Mapping[str, Any]) -> Self:
        """The placement of a layer, or of the state that napari hands to a writer."""
        names = [field.name for field in dataclasses.fields(cls)]
        state = layer if isinstance(layer, Mapping) else {n: getattr(layer, n) for n in names}
        numbers: dict[str, Any] = {
            name: np.asarray(state[name], float).tolist() for name in names[:-2]
        }
        words: dict[str, Any] = {name: [str(word) for word in state[name]] for name in names[-2:]}
        return cls(**numbers | words)

    @classmethod
    def of_flow(cls, flow: Flow) -> "Placement":
        """The placement of the image that `flow` was measured on, or else its pixel size."""
        if is_placed(flow):
            return cls.of(flow.metadata[_METADATA_KEY])
        leading, ndim = len(flow.frame_shape), flow.signal.ndim
        return cls(
            scale=[1.0] * leading + list(flow.pixel_size),
            translate=[0.0] * ndim,
            rotate=np.eye(ndim).tolist(),
            shear=[0.0] * (ndim * (ndim - 1) // 2),
            affine=np.eye(ndim + 1).tolist(),
            units=[PIXEL] * leading
            + [flow.unit if is_length(flow.unit) else PIXEL] * (ndim - leading),
            axis_labels=[str(axis) for axis in range(-ndim, 0)],
        )

    def place(self, flow: Flow) -> Flow:
        """`flow`, remembering this placement wherever it is saved.

        It keeps its own step between frames along any axis that has no unit here.
        """
        steps = list(zip(self.scale, self.units, strict=True))[: -flow.lattice.ndim]
        for back, axis in enumerate(frame_axes(flow)[::-1], 1):
            if steps[-back][1] == PIXEL:
                steps[-back] = axis.step, axis.unit
        flow = with_frame_steps(flow, steps)
        return flow.replace(metadata={**flow.metadata, _METADATA_KEY: self.as_options()})

    def as_options(self) -> dict[str, Any]:
        """Keyword arguments for a new layer."""
        return dataclasses.asdict(self)

    def apply_to(self, layer: Layer) -> None:
        """Move an existing layer here."""
        present = Placement.of(layer).as_options()
        for name, value in self.as_options().items():
            if value != present[name]:
                setattr(layer, name, value)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.scale)

    @property
    def pixel_size(self) -> tuple[float, float]:
        """The height and width of a pixel, in `unit`."""
        height, width = self.sides(2)
        return height, width

    def sides(self, count: int) -> tuple[float, ...]:
        """The sides of a pixel along the last `count` axes, in `unit`."""
        matrix = self._to_world(self.units[-1:] * count)[-count - 1 : -1, -count - 1 : -1]
        # Rounded, so that a rotation leaves square pixels exactly square.
        return tuple(float(f"{side:.12g}") for side in np.linalg.norm(matrix, axis=0))

    @property
    def unit(self) -> str:
        """The symbol of the plane's unit."""
        if self.units[-1] != PIXEL:
            return unit_symbol(self.units[-1])
        return PIXEL if self.pixel_size == (1, 1) else UNNAMED

    @property
    def is_calibrated(self) -> bool:
        """Whether the layer says how large its pixels are."""
        return self.unit != PIXEL

    def calibrated(self, pixel_size: Sequence[float], unit: str) -> Self:
        """The same place on an image whose pixels, which were of size 1, now have this size."""
        count = len(pixel_size)
        factor = [*[1.0] * (self.ndim - count), *pixel_size]
        return dataclasses.replace(
            self,
            scale=np.multiply(self.scale, factor).tolist(),
            translate=np.multiply(self.translate, factor).tolist(),
            units=[*self.units[:-count], *[unit] * count],
        )

    def starting_at(self, frame: Sequence[int]) -> Self:
        """The placement of the part of a stack that starts at `frame`."""
        return self._resampled([*frame, 0, 0], [1] * self.ndim)

    def of_cells(self, lattice: Lattice) -> Self:
        """The placement of an array that has one element for each point of `lattice`."""
        leading = self.ndim - lattice.ndim
        return self._resampled([0] * leading + [*lattice.origin], [1] * leading + [*lattice.step])

    def last_axes(self, ndim: int) -> "Placement":
        """The placement without the axes before the last `ndim`."""
        kept = slice(self.ndim - ndim, None)
        inner = self._inner().set_slice(list(range(self.ndim))[kept])
        state = {name: getattr(inner, name) for name in ("scale", "translate", "rotate", "shear")}
        state |= {"units": self.units[kept], "axis_labels": self.axis_labels[kept]}
        return Placement.of(state | {"affine": np.array(self.affine)[kept, kept]})

    def frame_in(self, viewport: Viewport) -> tuple[int, ...]:
        """The index of the frame under the sliders. It may lie outside the layer."""
        return tuple(int(index) for index in np.rint(self._from_world(viewport)[:-2]))

    def box_in(self, viewport: Viewport) -> Array:
        """The first and the last corner of what is on screen, along all of this layer's axes.

        They are the slider's pixel along an axis that is not displayed, and infinite in 3D.
        """
        box = np.tile(np.rint(self._from_world(viewport)), (2, 1))
        shown = [axis for axis in viewport.displayed if axis >= -self.ndim]
        if viewport.ranges is None:
            box[:, shown] = [[-np.inf], [np.inf]]
        else:
            corners = [
                self._from_world(viewport, dict(zip(viewport.displayed, one, strict=True)))
                for one in itertools.product(*viewport.ranges)
            ]
            box[:, shown] = np.sort(corners, axis=0)[[0, -1]][:, shown]
        return box

    def viewport_at(self, frame: Sequence[int], viewport: Viewport) -> Viewport:
        """`viewport`, with the sliders moved to one of this layer's frames."""
        point = transform(self._to_world(viewport.units), [*frame, 0, 0])
        return dataclasses.replace(viewport, point=(*viewport.point[: -self.ndim], *point))

    def plane_to_world(self, viewport: Viewport) -> Array:
        """The 3 x 3 matrix from (row, column, 1) in the frame in view to the world's plane."""
        matrix = self._to_world(viewport.units)
        plane = matrix[-3:, -3:].copy()
        plane[:, -1] += matrix[-3:, :-3] @ np.array(self.frame_in(viewport), float)
        return plane

    def nearest_frame(
        self, frame_shape: Sequence[int], viewport: Viewport, ndim: int = 2
    ) -> tuple[int, ...]:
        """Of frames that fill the axes before the last `ndim`, the one nearest to the sliders."""
        stop = self.ndim - ndim
        index = self.frame_in(viewport)[stop - len(frame_shape) : stop]
        return tuple(min(max(i, 0), size - 1) for i, size in zip(index, frame_shape, strict=True))

    def view_in(self, viewport: Viewport) -> View | None:
        """The box, in this layer's pixels, around all that the canvas shows."""
        if viewport.corners is None:
            return None
        corners = transform(np.linalg.inv(self.plane_to_world(viewport)), viewport.corners)
        (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0)
        return top, left, bottom, right

    def _inner(self) -> CompositeAffine:
        return CompositeAffine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)

    def _from_world(self, viewport: Viewport, moved: Mapping[int, float] | None = None) -> Array:
        """The sliders' position in this layer's pixels, once `moved` along some axes."""
        point = [0.0] * self.ndim + list(viewport.point)
        for axis, value in (moved or {}).items():
            point[axis] = value
        return transform(np.linalg.inv(self._to_world(viewport.units)), point[-self.ndim :])

    def _to_world(self, units: Sequence[str]) -> Array:
        matrix: Array = np.array(self.affine) @ self._inner().affine_matrix
        for back, (own, wanted) in enumerate(zip(self.units[::-1], units[::-1], strict=False), 2):
            matrix[-back] *= conversion_factor(own, wanted)
        return matrix

    def _resampled(self, origin: Sequence[float], step: Sequence[float]) -> Self:
        return dataclasses.replace(
            self,
            scale=np.multiply(self.scale, step).tolist(),
            translate=transform(self._inner().affine_matrix, origin).tolist(),
        )


def go_to_frame(viewer: ViewerModel, flow: Flow, number: int) -> None:
    """Move the sliders to one of a flow's frames, as tables count them."""
    placement, ndim = Placement.of_flow(flow), flow.lattice.ndim
    frame = map(int, np.unravel_index(number, flow.frame_shape))
    corner = [*[0] * placement.ndim, *frame, *[0] * ndim][-placement.ndim :]
    there = placement.viewport_at(corner[:-2], Viewport.of(viewer))
    viewer.dims.point = (*there.point[:-ndim], *viewer.dims.point[-ndim:])


def is_placed(flow: Flow) -> bool:
    """Whether `flow` remembers the transform of a layer."""
    return _METADATA_KEY in flow.metadata


def transform(matrix: Array, points: ArrayLike) -> Array:
    """Points ``(..., n)`` through an affine matrix ``(n + 1, n + 1)``."""
    moved: Array = np.asarray(points, float) @ matrix[:-1, :-1].T + matrix[:-1, -1]
    return moved
