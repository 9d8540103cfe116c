"""The flow that a Vectors layer stands for: ours, edited since, or another plugin's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from napari.layers import Vectors

from ..core.angles import AXIAL, from_vector, to_vector
from ..core.arrays import Array
from ..core.fields import FIELDS, Blend
from ..core.flow import Flow, Texture
from ..vectors import flow_from_vectors, frame_columns, vector_table
from .layers.edited import with_edits
from .layers.placement import Placement
from .layers.record import FlowRecord

if TYPE_CHECKING:
    import pandas as pd

# Curvatures, and a version-1 flow's order, hold only for the pixels' old shape.
_OF_OLD_ANGLES = [
    name for name, field in FIELDS.items() if field.blend is Blend.VECTOR or field.name == "order"
]


def flow_of(layer: Vectors) -> Flow:
    """Get the flow that a Vectors layer stands for.

    Parameters
    ----------
    layer : napari.layers.Vectors
        One of ours gives its whole flow, however few vectors it shows, with any edits of these
        at their own points. Another plugin's gives a flow that is made from its vectors.

    Returns
    -------
    Flow
        In the layer's present scale and units. Saved, it reopens where the layer is now.

    Examples
    --------
    >>> from napari.layers import Vectors
    >>> from napari_textureflow.plugin.layer_flow import flow_of
    >>> flow_of(Vectors([[(0, 0), (-1, 1)], [(0, 4), (-1, 0)]])).angle.tolist()
    [[45.0, 90.0]]
    """
    return LayerFlow.of(layer).flow()


@dataclass(frozen=True, eq=False)
class LayerFlow:
    """A snapshot of a Vectors layer, from which any thread can make its flow."""

    name: str
    vectors: Array
    placement: Placement
    record: FlowRecord | None

    @classmethod
    def of(cls, layer: Vectors) -> Self:
        """The layer as it is now."""
        return cls(layer.name, layer.data.copy(), Placement.of(layer), FlowRecord.of(layer))

    @classmethod
    def of_state(cls, data: Array, state: Mapping[str, Any]) -> Self:
        """The layer that napari hands to a writer."""
        return cls(state["name"], data, Placement.of(state), FlowRecord.of(state))

    @property
    def origin(self) -> Literal["whole", "edited", "foreign"]:
        """Where the flow comes from.

        "whole": it is the one that the layer carries. "edited": the user has changed our vectors,
        and so some of its points. "foreign": it is made from the vectors of another plugin.
        """
        if self.record is None or self.record.glyphs is None:
            return "foreign"
        return "whole" if self.record.has_vectors(self.vectors) else "edited"

    def flow(self, period: float = AXIAL) -> Flow:
        """The flow. `period` is that of another plugin's vectors, which do not say."""
        if self.record is None or self.record.glyphs is None:
            return self._from_vectors(period)
        flow = self.record.flow
        if flow.is_volume:
            return self.placement.place(self._checked_volume(flow, self.record.placement))
        if self.origin == "edited":
            flow = with_edits(flow, self.record.glyphs, self.vectors[self._usable()])
        return self.placement.place(self._recalibrated(flow, self.record.placement))

    def _from_vectors(self, period: float) -> Flow:
        if not (usable := self._usable()).any():
            raise ValueError(
                f"“{self.name}” has no vectors. Estimate a flow first, or choose another layer."
            )
        size, unit = self.placement.pixel_size, self.placement.unit
        table = self._centres().assign(angle=from_vector(self.vectors[:, 1, -2:], size))[usable]
        leading = self.vectors[usable, 0, :-2]
        first = leading.min(axis=0)
        if (leading != first).any():
            table[frame_columns(len(first))] = leading - first
        flow = flow_from_vectors(table, pixel_size=size, unit=unit, textures=(Texture(period),))
        return self.placement.starting_at(first.tolist()).place(flow)

    def _usable(self) -> Array:
        """Which vectors have a place and a direction."""
        displacement = self.vectors[:, 1]
        usable = np.asarray(np.isfinite(self.vectors).all(axis=(1, 2)) & displacement.any(axis=1))
        lengths = abs(displacement[usable])
        if (lengths[:, :-2] > 1e-6 * lengths.max(axis=1, keepdims=True)).any():
            raise ValueError(
                f"The vectors of “{self.name}” point out of the image plane. Use a layer whose "
                "vectors lie in its last two axes."
            )
        return usable

    def _centres(self) -> "pd.DataFrame":
        """napari draws a vector from its position, but some plugins shift it to centre it."""
        import pandas as pd

        start, displacement = self.vectors[:, 0, -2:], self.vectors[:, 1, -2:]
        middle = start + displacement / 2
        on_grid = _distinct(middle) < _distinct(start) / 2
        return pd.DataFrame(middle if on_grid else start, columns=["row", "col"])

    def _checked_volume(self, flow: Flow, before: Placement) -> Flow:
        """A volume's flow, in the layer's present unit. Its directions cannot follow an edit."""
        if self.origin == "edited":
            raise ValueError(
                f"The vectors of “{self.name}” were edited, which a volume's flow cannot follow. "
                "Estimate or open it again."
            )
        sides, unit = self.placement.sides(3), self.placement.unit
        if (sides, unit) == (before.sides(3), before.unit):
            return flow
        if not np.allclose(
            np.divide(sides, flow.pixel_size), sides[0] / flow.pixel_size[0], atol=0
        ):
            raise ValueError(
                f"The voxels of “{self.name}” have changed shape since it was measured. "
                "Give the volume that scale, and estimate again."
            )
        return flow.replace(pixel_size=sides, unit=unit, lengths_in="pixels")

    def _recalibrated(self, flow: Flow, before: Placement) -> Flow:
        """`flow`, in the scale and units that the user has since given the layer."""
        now, old = self.placement, flow.pixel_size
        if (now.pixel_size, now.unit) == (before.pixel_size, before.unit):
            return flow
        if not math.isclose(now.pixel_size[0] * old[1], now.pixel_size[1] * old[0], rel_tol=1e-6):
            # The pixels have changed shape, which changes every angle.
            table = vector_table(flow, incoherent=True).drop(
                columns=_OF_OLD_ANGLES, errors="ignore"
            )
            table["angle"] = from_vector(to_vector(table["angle"].to_numpy(), old), now.pixel_size)
            flow = flow_from_vectors(table, like=flow).replace(relaxed=False)
        return flow.replace(pixel_size=now.pixel_size, unit=now.unit, lengths_in="pixels")


def _distinct(points: Array) -> int:
    return sum(len(np.unique(axis.round(2))) for axis in points.T)
