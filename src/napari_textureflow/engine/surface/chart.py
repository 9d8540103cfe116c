"""A map from an image to its flat texture, known at the nodes of a mesh."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core.arrays import Array, Floats
from .mesh import Mesh

#: An edge is torn if it is out by this many times its length.
_TORN = 1.0
#: Between the pieces of the flat texture, in its pixels.
_GAP = 8.0
#: A piece ends where its texture is this many times finer than usual, and is only a blur.
_HORIZON = 8.0


@dataclass(frozen=True)
class Chart:
    """Each node's place on the flat texture."""

    mesh: Mesh
    #: ``(nodes, 2)``.
    places: Array
    #: ``(nodes, 2, 2)``: the derivatives of the place by the pixel, as they were measured.
    slopes: Array
    #: From 0 to 1, for each node: how well they were.
    trust: Array
    #: The pixels that are on the surface, ``(height, width)``.
    region: Array

    def transformed(self, matrix: Array) -> Self:
        """The chart of the flat texture under a linear map."""
        return replace(self, places=self.places @ matrix.T, slopes=matrix @ self.slopes)

    def packed(self) -> Self:
        """With its pieces in rows from (0, 0), so that none lies on another."""
        low, high = self._bounds
        sizes, corners = high - low + _GAP, np.zeros_like(low)
        width = max(sizes[:, 1].max(), 1.5 * math.sqrt(sizes.prod(axis=1).sum()))
        top = left = bottom = 0.0
        for piece in np.argsort(-sizes[:, 0], kind="stable"):
            if left + sizes[piece, 1] > width:
                top, left = bottom, 0.0
            corners[piece] = top, left
            left, bottom = left + sizes[piece, 1], max(bottom, top + sizes[piece, 0])
        return replace(self, places=self.places + (corners - low)[self.mesh.pieces])

    @property
    def extent(self) -> Array:
        """The height and width of the flat texture, once it is `packed`."""
        extent: Array = self._bounds[1].max(axis=0)
        return extent

    @property
    def main_piece(self) -> Array:
        """Whether each node is in the piece that has the most trust."""
        nodes: Array = self.mesh.pieces == np.bincount(self.mesh.pieces, self.trust).argmax()
        return nodes

    def at_pixels(self) -> Floats:
        """``(height, width, 2)``: the place of each pixel, or NaN outside the region."""
        grid, places = self.mesh.grid, np.full((*self.region.shape, 2), np.nan, np.float32)
        rows, cols = (grid.index(axis, np.arange(n)) for axis, n in enumerate(self.region.shape))
        # Each node has a linear map from the grid's indices.
        slopes, indices = self._fitted_slopes * grid.step, np.argwhere(self.mesh.inside)
        offsets = self.places - np.einsum("nij,nj->ni", slopes, indices)
        maps = np.concatenate([slopes, offsets[..., None]], axis=2)[self.mesh.nearest]

        def band(start: int, stop: int) -> None:
            _blend(maps, rows[start:stop], cols, self.region[start:stop], places[start:stop])

        in_bands(band, len(rows), values=places.size)
        return places

    def owners(self) -> Array:
        """The node that is nearest to each pixel."""
        grid = self.mesh.grid
        cells = (grid.nearest(axis, np.arange(n)) for axis, n in enumerate(self.region.shape))
        owners: Array = self.mesh.nearest[np.ix_(*cells)]
        return owners

    def smoother(self, sigma: float) -> Callable[[Array], Array]:
        """A blur of ``(nodes, n)`` values by `sigma` on the flat texture, and at least a node."""
        lengths = np.linalg.norm(self._expected, axis=1)
        return self.mesh.smoother(np.hypot(sigma / lengths, 0.7))

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """The least and the greatest place of each piece, short of any horizon."""
        pieces, slopes = self.mesh.pieces, self._fitted_slopes
        numbers, sizes = np.arange(pieces.max() + 1), np.linalg.norm(self.slopes, axis=(1, 2))
        seen = sizes <= _HORIZON * ndimage.median(sizes, pieces, numbers)[pieces]
        places, reach = self.places[seen], abs(slopes[seen]) @ np.array(self.mesh.grid.step) / 2
        low, high = (
            np.transpose([extreme(one, pieces[seen], numbers) for one in (places + side * reach).T])
            for extreme, side in ((ndimage.minimum, -1), (ndimage.maximum, 1))
        )
        return low, high

    @cached_property
    def _expected(self) -> Array:
        return edge_steps(self.mesh, self.slopes)

    @cached_property
    def _fitted_slopes(self) -> Array:
        """The slopes that the places have, from the edges that are not torn."""
        mesh, expected = self.mesh, self._expected
        steps = mesh.differences @ self.places
        errors, whole = steps - expected, _alike(steps, expected)
        # Edges in line that stretch alike are not torn, however far they stretch.
        pairs = np.hstack(list(mesh.meeting))
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        whole[pairs[:, _alike(*steps[pairs])]] = True
        slopes = self.slopes.copy()
        for axis, step in enumerate(mesh.grid.step):
            weights = whole & (mesh.axes == axis)
            sums = abs(mesh.differences).T @ np.column_stack([errors * weights[:, None], weights])
            slopes[..., axis] += sums[:, :2] / sums[:, 2:].clip(1) / step
        return slopes


def edge_steps(mesh: Mesh, slopes: Array) -> Array:
    """``(edges, 2)``: how far each edge goes on the flat texture, by the slopes at its ends."""
    steps: Array = (mesh.on_edges(slopes) * mesh.grid.step)[np.arange(len(mesh.axes)), :, mesh.axes]
    return steps


def _alike(first: Array, second: Array) -> Array:
    gap, *lengths = np.linalg.norm([first - second, first, second], axis=-1)
    alike: Array = gap < _TORN * np.minimum(*lengths)
    return alike


@kernel
def _blend(maps: Array, rows: Array, cols: Array, region: Array, places: Floats) -> None:
    """Blend the maps of the four nodes around each pixel, except those across a cut."""
    last_row, last_col = maps.shape[0] - 1, maps.shape[1] - 1
    for i in range(len(rows)):
        y = rows[i]
        near_row = min(max(int(y + 0.5), 0), last_row)
        far_row = min(max(near_row + (1 if y > near_row else -1), 0), last_row)
        for j in range(len(cols)):
            if not region[i, j]:
                continue
            x = cols[j]
            near_col = min(max(int(x + 0.5), 0), last_col)
            far_col = min(max(near_col + (1 if x > near_col else -1), 0), last_col)
            down, across = abs(y - near_row), abs(x - near_col)
            v = u = limit = total = sum_v = sum_u = 0.0
            for corner in range(4):
                r = far_row if corner >= 2 else near_row
                c = far_col if corner % 2 else near_col
                own_v = maps[r, c, 0, 0] * y + maps[r, c, 0, 1] * x + maps[r, c, 0, 2]
                own_u = maps[r, c, 1, 0] * y + maps[r, c, 1, 1] * x + maps[r, c, 1, 2]
                if corner == 0:
                    v, u = own_v, own_u
                    limit = maps[r, c, 0, 0] ** 2 + maps[r, c, 0, 1] ** 2
                    limit += maps[r, c, 1, 0] ** 2 + maps[r, c, 1, 1] ** 2
                if (own_v - v) ** 2 + (own_u - u) ** 2 <= _TORN**2 * limit / 2:
                    weight = (down if corner >= 2 else 1 - down) * (
                        across if corner % 2 else 1 - across
                    )
                    total, sum_v, sum_u = (
                        total + weight,
                        sum_v + weight * own_v,
                        sum_u + weight * own_u,
                    )
            places[i, j, 0], places[i, j, 1] = sum_v / total, sum_u / total
