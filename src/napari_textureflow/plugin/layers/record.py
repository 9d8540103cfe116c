"""What each layer of a flow keeps in its metadata: the whole flow, and what is drawn of it."""

import dataclasses
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from napari.layers import Layer

from ...core.arrays import AnyArray, Array
from ...core.flow import Flow
from ...measure.patch import Patch
from .glyphs import Glyphs
from .placement import Placement

METADATA_KEY = "textureflow"


@dataclass(frozen=True, eq=False, repr=False)
class FlowRecord:
    """A layer's flow. It is replaced, never changed, since duplicates of the layer share it."""

    flow: Flow
    #: The layer's transform when the flow was put in it.
    placement: Placement
    #: The patches that the flow was measured with, if they are known.
    patches: tuple[Patch, ...] = ()
    #: What a Vectors layer shows. The layer has copies, so that an edit in place is noticed.
    glyphs: Glyphs | None = None
    #: The one colour that the user gave all the vectors. It outlasts a view that shows none.
    plain_colour: Array | None = None
    #: What a Labels layer shows, such as "orientation", and the `checksum` of that.
    role: str = ""
    checksum: Hashable = None

    @staticmethod
    def of(layer: Layer | Mapping[str, Any]) -> "FlowRecord | None":
        """The record of a layer or of a writer's state; None if it is not ours."""
        metadata = layer["metadata"] if isinstance(layer, Mapping) else layer.metadata
        record = metadata.get(METADATA_KEY)
        return record if isinstance(record, FlowRecord) else None

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        return dataclasses.replace(self, **changes)

    def attach(self, layer: Layer) -> None:
        """Make this the layer's record."""
        layer.metadata[METADATA_KEY] = self

    def has_vectors(self, vectors: AnyArray) -> bool:
        """Whether these are still the vectors that were drawn."""
        return self.glyphs is not None and np.array_equal(vectors, self.glyphs.vectors)

    def has_labels(self, labels: AnyArray) -> bool:
        """Whether these are still the labels that were drawn."""
        return checksum(labels) == self.checksum

    def is_intact(self, layer: Layer) -> bool:
        """Whether drawing on `layer` again would lose nothing of the user's."""
        if self.glyphs is None:
            return self.has_labels(layer.data)
        if layer.edge_color_mode == "direct" and np.diff(layer.edge_color, axis=0).any():
            return False
        return self.has_vectors(layer.data) and bool(layer.features.equals(self.glyphs.features))


def checksum(labels: AnyArray) -> Hashable:
    """What changes when labels are painted on; None for multiscale ones, which cannot be."""
    if isinstance(labels, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(labels).data)
    return getattr(labels, "name", None)  # Dask renames an array that is assigned to
