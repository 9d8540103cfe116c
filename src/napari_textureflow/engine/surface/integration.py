"""From local warps to places on the flat texture: combing, then robust least squares."""

import math

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ...compute.distance import depth_inside
from ...core import angles
from ...core.arrays import Array
from ...core.progress import Progress
from .chart import edge_steps
from .mesh import Mesh

#: Combing takes a step that turns by this many radians to be twice as long as one that does not.
_SLIGHT_TURN = 0.08
#: An edge's weight halves at each of these shares of its length: the jump in the slopes along it,
#: the gap that the steps around its cells leave, and its own error in a first solution.
_JUMP, _CURL, _STRAIN = 0.24, 0.05, 0.12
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
    room = depth_inside(mesh.inside)[mesh.inside]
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
    weights = np.minimum(trust[mesh.tails], trust[mesh.heads])
    weights *= robust(np.sum(jumps**2, axis=(1, 2)) / squares, _JUMP)
    if measured:
        weights *= robust(_curls(mesh, jumps) / squares, _CURL)
        errors = mesh.differences @ mesh.integrate(steps, weights / squares) - steps
        weights *= robust(np.sum(errors**2, axis=1) / squares, _STRAIN)
    progress(1 / 3)
    levels = [
        mesh.integrate(steps @ normal, _along_lines(mesh, normal @ slopes, weights))
        for normal in normals
    ]
    places: Array = np.linalg.solve(normals, levels).T
    return places


def robust(squares: Array, half: float) -> Array:
    """Geman and McClure's weights, which halve at an error of `half`. None is quite zero."""
    weights: Array = 1 / (1 + squares / (2.4 * half**2)) ** 2 + 1e-3
    return weights


def turning(radians: Array | float) -> Array:
    """The matrices that turn counter-clockwise, for (x, y) with y up and for (row, col) alike."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([np.stack([cos, -sin], axis=-1), np.stack([sin, cos], axis=-1)], axis=-2)


def _curls(mesh: Mesh, jumps: Array) -> Array:
    """For each edge: the mean square of the gaps that the steps around its cells leave.

    On any surface they close, however it bends, unless a fold hides some of it.
    """
    down, across = mesh.corners
    gaps = np.sum((jumps[down, :, 1] - jumps[across, :, 0]) ** 2, axis=1)
    totals, counts = (
        np.bincount(mesh.corners.ravel(), weights, len(jumps))
        for weights in (np.tile(gaps, 2), None)
    )
    curls: Array = totals / counts.clip(1)
    return curls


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
