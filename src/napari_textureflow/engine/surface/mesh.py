"""A lattice's nodes as a graph, and sparse least squares on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ...compute.distance import nearest_true
from ...core.arrays import Array
from ...core.lattice import Lattice

#: Smoothing is this many implicit steps of diffusion, which together are near a Gaussian.
_PASSES = 3


@dataclass(frozen=True)
class Mesh:
    """Some points of a grid, with edges to their neighbours below and to the right."""

    grid: Lattice
    #: Which of the grid's points are nodes. They are numbered in reading order.
    inside: Array
    #: For each edge: its two nodes, and 0 if it runs down or 1 if across.
    tails: Array
    heads: Array
    axes: Array

    @classmethod
    def of(cls, grid: Lattice, labels: Array) -> Self:
        """The points that have a label above 0. Only neighbours of one label are joined."""
        inside = labels > 0
        numbers = np.cumsum(inside).reshape(inside.shape) - 1
        edges = []
        for axis in (0, 1):
            tail, head = ((slice(None),) * axis + (ends,) for ends in (np.s_[:-1], np.s_[1:]))
            joined = inside[tail] & (labels[tail] == labels[head])
            edges.append(
                [numbers[tail][joined], numbers[head][joined], np.full(joined.sum(), axis)]
            )
        return cls(grid, inside, *np.concatenate(edges, axis=1))

    def keeping(self, kept: Array) -> Self:
        """The mesh with its other edges cut."""
        return replace(self, tails=self.tails[kept], heads=self.heads[kept], axes=self.axes[kept])

    @cached_property
    def positions(self) -> Array:
        """``(nodes, 2)``, in pixels."""
        positions: Array = self.grid.positions[self.inside]
        return positions

    @cached_property
    def nearest(self) -> Array:
        """The number of the node that is nearest to each of the grid's points."""
        numbers = np.cumsum(self.inside).reshape(self.inside.shape) - 1
        nearest: Array = numbers[nearest_true(self.inside)]
        return nearest

    @cached_property
    def pieces(self) -> Array:
        """The number of the connected piece that each node is in."""
        pieces: Array = csgraph.connected_components(self.graph(np.ones(len(self.axes))), False)[1]
        return pieces

    @cached_property
    def differences(self) -> Any:
        """The sparse matrix ``(edges, nodes)`` that takes each tail's value from its head's."""
        count = len(self.axes)
        places = np.tile(np.arange(count), 2), np.concatenate([self.tails, self.heads])
        return sparse.csr_array(
            (np.repeat([-1.0, 1.0], count), places), (count, len(self.positions))
        )

    @cached_property
    def meeting(self) -> Array:
        """``(axis, end, nodes)``: the edge whose tail, or head, each node is; or else -1."""
        meeting = np.full((2, 2, len(self.positions)), -1)
        for end, nodes in enumerate((self.tails, self.heads)):
            meeting[self.axes, end, nodes] = np.arange(len(nodes))
        return meeting

    @cached_property
    def corners(self) -> Array:
        """``(2, n)``: each edge that runs down, with each that runs across from one of its ends."""
        pairs = np.hstack([[one, other] for one in self.meeting[0] for other in self.meeting[1]])
        return np.asarray(pairs[:, (pairs >= 0).all(axis=0)])

    def graph(self, costs: Array) -> Any:
        """The edges as `scipy.sparse.csgraph` takes them."""
        ends = self.tails.astype(np.int32), self.heads.astype(np.int32)
        return sparse.csr_array((costs, ends), (len(self.positions),) * 2)

    def on_edges(self, values: Array) -> Array:
        """The mean of the values at each edge's ends."""
        means: Array = (values[self.tails] + values[self.heads]) / 2
        return means

    def integrate(self, steps: Array, weights: Any) -> Array:
        """The values at the nodes whose differences are nearest to these steps along the edges.

        `weights` has one for each edge, or is a sparse matrix that couples them. The first node
        of each piece is 0.
        """
        weights = weights if sparse.issparse(weights) else sparse.diags_array(weights)
        pinned = np.zeros(len(self.positions))
        pinned[np.unique(self.pieces, return_index=True)[1]] = 1
        weighted = self.differences.T @ weights
        return _factorised(weighted @ self.differences + sparse.diags_array(pinned))(
            weighted @ steps
        )

    def smoother(self, sigmas: Array) -> Callable[[Array], Array]:
        """A blur of ``(nodes, n)`` values that crosses no cut. Each edge has a sigma, in edges."""
        flux = self.differences.T @ sparse.diags_array(sigmas**2 / (2 * _PASSES)) @ self.differences
        diffuse = _factorised(sparse.eye_array(len(self.positions)) + flux)

        def smooth(values: Array) -> Array:
            for _ in range(_PASSES):
                values = diffuse(values)
            return values

        return smooth


def _factorised(matrix: Any) -> Callable[[Array], Array]:
    """The solver of a symmetric, positive definite system, which needs no pivoting."""
    factors = linalg.splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    solve: Callable[[Array], Array] = factors.solve
    return solve
