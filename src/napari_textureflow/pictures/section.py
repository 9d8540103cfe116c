"""The plane of a flow that a picture shows: a frame, or the middle slice of a volume."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..analysis.labels import Labels, labels_on
from ..core.arrays import AnyArray
from ..core.fields import FIELDS
from ..core.flow import Flow
from ..core.geometry import Geometry
from ..core.lattice import Lattice


class Section(NamedTuple):
    """One plane's flow, its channels ``(channels, height, width)`` and its labels.

    A volume's keeps its elevations, and is fit for drawing alone.
    """

    flow: Flow
    channels: AnyArray | None
    labels: Labels
    #: Where a volume was cut, in words.
    caption: str = ""

    @classmethod
    def of(
        cls, flow: Flow, channels: AnyArray | None, labels: Labels, frame: tuple[int, ...] = ()
    ) -> Self:
        """Take a frame, by default the first, of a flow and of what `channels_under` gives."""
        frame = frame or (0,) * len(flow.frame_shape)
        flow, channels = flow.frame(*frame), None if channels is None else channels[:, *frame]
        if not flow.is_volume:
            return cls(flow, channels, labels_on(labels, frame))
        lattice, layer = flow.lattice, flow.lattice.shape[0] // 2
        plane = int(lattice.nearest_pixels(flow.image_shape)[0][layer])
        if labels is not None and not isinstance(labels, Sequence):
            labels = labels[frame[: labels.ndim - 3]]
            labels = labels[plane if labels.shape == flow.image_shape else layer]
        fields = {
            name: np.take(values, layer, int(FIELDS[name].per_direction))
            for name, values in flow.fields.items()
        }
        points = Lattice(lattice.shape[1:], lattice.step[1:], lattice.origin[1:])
        geometry = Geometry(points, flow.image_shape[1:], flow.pixel_size[1:], flow.unit)
        cut = flow.replace(fields=fields, geometry=geometry)
        return cls(cut, None if channels is None else channels[:, plane], labels, f"plane {plane}")
