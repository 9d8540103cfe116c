"""From local warps to places on the flat texture: combing, then robust least squares."""

import math

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ...core import angles
from ...core.arrays import Array
from ...core.progress import Progress
from .chart import edge_steps
from .mesh import Mesh

#: Combing takes a step that turns by this many radians to be twice as long as one that does not.
_SLIGHT_TURN = 0.08
#: The strain at which an edge's weight halves, and how often the weights are found again.
_STRAIN, _ROUNDS = 0.12, 2
#: A line's direction is measured this many times more surely, in variance, than its spacing.
_STRAIGHTNESS = 20.0


def comb(mesh: Mesh, warps: Array, periods: Array, trust: Array) -> tuple[Mesh, Array]:
    """Turn each warp ``(nodes, 2, 2)`` by whole periods, in radians, to continue its neighbours.

    The turn is carried along the smoothest paths from the middle of each piece. Behind a
    singularity two such paths disagree, so the mesh is cut there. Returns that mesh, and the warps.
    """
    turns = np.arctan2(warps[:, 1, 0] - warps[:, 0, 1], warps[:, 0, 0] + warps[:, 1, 1])
    bends = angles.difference(turns[mesh.heads], turns[mesh.tails], periods[mesh.tails])
    costs = (1 + (bends / _SLIGHT_TURN) ** 2) / np.sqrt(mesh.on_edges(trust))
    pieces, numbers = mesh.pieces, np.arange(mesh.pieces.max() + 1)
    room = ndimage.distance_transform_edt(np.pad(mesh.inside, 1))[1:-1, 1:-1][mesh.inside]
    roughness = abs(mesh.differences).T @ costs + 1
    seeds = np.ravel(ndimage.maximum_position(room / roughness, pieces, numbers))
    _, parents, _ = csgraph.dijkstra(mesh.graph(costs), False, seeds, True, min_only=True)
    parents[seeds] = seeds
    # Each node's whole periods from its seed, by pointer jumping.
    laps = np.rint((turns[parents] - turns) / periods)
    while (parents != parents[parents]).any():
        laps, parents = laps + laps[parents], parents[parents]
    # The flat texture is turned as little as it can be from the image.
    laps -= np.rint(ndimage.mean(turns / periods + laps, pieces, numbers))[pieces]
    continued = abs(mesh.differences @ (turns + laps * periods) - bends) < 1e-3
    return mesh.keeping(continued), warps @ turning(laps * periods)


def integrate(
    mesh: Mesh, slopes: Array, trust: Array, normals: Array, measured: bool, progress: Progress
) -> Array:
    """The places ``(nodes, 2)`` whose derivatives by the pixel are nearest to these slopes.

    The rows of `normals` are square to two families of lines on the flat texture, which are kept
    straight. If the slopes' sizes were `measured`, edges that cannot agree with the rest, as across
    a fold, lose their weight. Otherwise the texture stretches as it must.
    """
    steps = edge_steps(mesh, slopes)
    squares = np.sum(steps**2, axis=1)
    jumps = (slopes[mesh.heads] - slopes[mesh.tails]) * mesh.grid.step
    prior = np.minimum(trust[mesh.tails], trust[mesh.heads])
    prior = prior * robust(np.sum(jumps**2, axis=(1, 2)) / squares / 4)
    weights = prior
    for done in range(_ROUNDS if measured else 0):
        errors = mesh.differences @ mesh.integrate(steps, weights / squares) - steps
        weights = prior * robust(np.sum(errors**2, axis=1) / squares)
        progress((done + 1) / (_ROUNDS + 2))
    levels = [
        mesh.integrate(steps @ normal, _along_lines(mesh, normal @ slopes, weights))
        for normal in normals
    ]
    places: Array = np.linalg.solve(normals, levels).T
    return places


def robust(squared_strains: Array) -> Array:
    """Geman and McClure's weights. None is zero, or its piece would come loose."""
    weights: Array = 1 / (1 + squared_strains / (2.4 * _STRAIN**2)) ** 2 + 1e-4
    return weights


def turning(radians: Array | float) -> Array:
    """The matrices that turn counter-clockwise, for (x, y) with y up and for (row, col) alike."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([np.stack([cos, -sin], axis=-1), np.stack([sin, cos], axis=-1)], axis=-2)


def _along_lines(mesh: Mesh, gradients: Array, weights: Array) -> sparse.csr_array:
    """Weights for one coordinate that punish its change along its own level lines the most."""
    gradients = mesh.on_edges(gradients) * mesh.grid.step
    weights = weights / np.sum(gradients**2, axis=1)
    down, across = mesh.corners
    normal = gradients[down] + gradients[across]
    along = normal @ turning(math.pi / 2) / (np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12)
    places = np.tile(np.arange(len(down)), 2), mesh.corners.ravel()
    change = sparse.csr_array((along.T.ravel(), places), (len(down), len(weights)))
    stiffness = sparse.diags_array(_STRAIGHTNESS / 4 * np.minimum(weights[down], weights[across]))
    return sparse.diags_array(weights) + change.T @ stiffness @ change
