"""The nearest place on a boundary, for each of a flow's points."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.arrays import Array
from ..core.progress import part
from .blocks import Block, Frame, map_windows
from .labels import Polygons
from .outlines import MARGIN, trace_line, trace_outlines


class Matches(NamedTuple):
    """A block's points with their nearest boundaries. One whose cell is split comes again."""

    points: Array
    pixels: Array
    #: It is negative, if only as -0, inside a region and to the right of a line.
    distance: Array
    nearest: Array


@dataclass(frozen=True)
class Boundaries:
    """Close points along every boundary of a frame, as `trace_outlines` gives them."""

    points: Array
    pixel_size: tuple[float, ...]
    image_shape: tuple[int, ...]
    reach: float
    #: The number of each boundary, rising, and its label.
    regions: Array
    labels: Array

    @classmethod
    def of(cls, frame: Frame, max_distance: float | None) -> Self:
        flow, regions, labels = frame.flow, frame.extents.regions, frame.labels
        trace = partial(trace_outlines, geometry=flow.geometry)
        found = map_windows(trace, frame.region_map, part(frame.progress, 0, 0.3), MARGIN)
        if isinstance(frame.region_map, Polygons):
            lines = frame.region_map.lines
            names = list(dict.fromkeys([*labels, *(line.label for line in lines)]))
            found += [trace_line(line, names.index(line.label), flow.geometry) for line in lines]
            regions, labels = np.arange(len(names)), np.array(names, object)
        place = flow.pixel_size, flow.image_shape, max_distance or math.inf
        return cls(np.concatenate(found), *place, regions, labels)

    def match(self, block: Block) -> Matches:
        """A point in a region goes to that region's boundary, and any other to the nearest."""
        cover, places = block.cover, block.flow.positions.reshape(-1, 2)
        uncovered = np.outer(*map(np.diff, block.edges)).ravel() - cover.sum(axis=0)
        outside = np.flatnonzero(uncovered > 0)
        inner, own = self._nearest(places[cover.indices], block.regions[block.owners])
        outer, other = self._nearest(places[outside], None)

        distance = np.concatenate([-inner, outer])
        near = np.isfinite(distance)
        points = np.concatenate([cover.indices, outside])[near]
        pixels = np.concatenate([cover.data, uncovered[outside]])[near]
        distance, nearest = distance[near], self.points[np.concatenate([own, other])[near]]

        # In the frame of a line, a point lies ahead (real) and to the left (imaginary).
        offset = (places[points] - nearest["place"]) * self.pixel_size @ (-1j, 1)
        offset *= np.exp(-1j * np.radians(nearest["tangent"]))
        distance = np.where(
            nearest["open"], np.copysign(distance, offset.imag.round(9) + 0), distance
        )
        beside = offset.real * nearest["end"] < 1e-9  # past an end there is no side or tangent
        return Matches(points[beside], pixels[beside], distance[beside], nearest[beside])

    def _nearest(self, places: Array, regions: Array | None) -> tuple[Array, Array]:
        """The distance and index of the nearest point, on any boundary or on that of `regions`."""
        places = places * self.pixel_size
        tree, most = self._tree, self.reach
        if regions is not None:
            tree, places = self._trees, self._with_region_axis(places, regions)
            most = min(most, self._region_gap / 2)
        distances, indices = tree.query(places, distance_upper_bound=most)
        return distances, indices

    @property
    def _region_gap(self) -> float:
        """More than any distance on the image."""
        return 4 * math.hypot(*np.multiply(self.image_shape, self.pixel_size))

    def _with_region_axis(self, places: Array, regions: Array) -> Array:
        # With each region on a plane of its own, one tree serves as a tree for each.
        # Its rank places it, since floats cannot tell the largest labels apart.
        first, last = (np.searchsorted(self._regions, regions, side) for side in ("left", "right"))
        return np.column_stack([places, np.where(last > first, first, -1) * self._region_gap])

    @cached_property
    def _regions(self) -> Array:
        return np.unique(self.points["region"])

    @cached_property
    def _tree(self) -> Any:
        return _build_tree(self.points["place"] * self.pixel_size)

    @cached_property
    def _trees(self) -> Any:
        places = self.points["place"] * self.pixel_size
        return _build_tree(self._with_region_axis(places, self.points["region"]))


def _build_tree(places: Array) -> Any:
    from scipy.spatial import KDTree

    # These options make queries from far off a curve several times quicker.
    return KDTree(places, leafsize=32, balanced_tree=False, compact_nodes=False)
