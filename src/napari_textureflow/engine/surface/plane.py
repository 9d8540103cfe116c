"""Walls and floors: the chart of a plane is a homography, which holds beyond the measured part."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Array
from .chart import Chart
from .integration import robust

#: How often a fit is weighted again.
_ROUNDS = 8
#: Lines meet in one point if half of them miss it by under this sine.
_CONCURRENT = math.sin(math.radians(1.5))
#: Toward the horizon, the plane ends at this many times the distance of its middle.
_FARTHEST = 40.0


class _Piece(NamedTuple):
    """The largest piece of a chart."""

    nodes: Array
    #: Their homogeneous positions ``(n, 3)``, from the piece's middle and in a unit of its size.
    points: Array
    unit: float

    @classmethod
    def of(cls, chart: Chart) -> Self:
        nodes = chart.main_piece
        pixels = chart.mesh.positions[nodes]
        pixels = pixels - np.average(pixels, 0, chart.trust[nodes])
        unit = float(pixels.std()) + 1
        return cls(nodes, np.column_stack([pixels / unit, np.ones(len(pixels))]), unit)

    def under(self, chart: Chart, matrix: Array, tilt: Array) -> Chart:
        """The chart with this piece at ``matrix @ point / (1 + tilt @ point)``, packed."""
        depths = (1 + self.points[:, :2] @ tilt).clip(1 / _FARTHEST)[:, None]
        fitted = self.points @ matrix.T / depths
        places, slopes = chart.places.copy(), chart.slopes.copy()
        places[self.nodes] = fitted
        slopes[self.nodes] = (
            (matrix[:, :2] - fitted[..., None] * tilt) / depths[..., None] / self.unit
        )
        return replace(chart, places=places, slopes=slopes).packed()


def plane_of_lines(chart: Chart, lines: Array) -> Chart | None:
    """The plane on which both families of `lines` are parallel, if each has a vanishing point.

    It rests on their directions alone, which are measured better than their spacing.
    """
    piece = _Piece.of(chart)
    slopes, trust = chart.slopes[piece.nodes], chart.trust[piece.nodes]
    points = [_vanishing_point(piece.points, np.linalg.inv(slopes) @ one, trust) for one in lines.T]
    if points[0] is None or points[1] is None:
        return None
    horizon = np.cross(points[0], points[1])
    if np.mean(piece.points @ horizon * horizon[2] > 0) < 0.9:  # it runs through the surface
        return None
    # Each coordinate is 0 on the line from the middle to the other family's vanishing point.
    levels = np.array([[point[1], -point[0], 0] for point in (points[1], points[0])])
    tilt = horizon[:2] / horizon[2]
    found, measured = (
        piece.under(chart, levels, tilt).slopes[piece.nodes],
        np.linalg.inv(lines) @ slopes,
    )
    sizes = np.sum(found * measured, axis=2) / np.sum(found**2, axis=2)
    sizes = np.quantile(sizes, 0.5, axis=0, weights=trust, method="inverted_cdf")
    return piece.under(chart, lines * sizes @ levels, tilt)


def nearest_plane(chart: Chart) -> Chart:
    """The plane that fits the places of the chart's largest piece best."""
    piece = _Piece.of(chart)
    points, places, trust = piece.points, chart.places[piece.nodes], chart.trust[piece.nodes]
    places = places - np.average(places, 0, trust)
    # place * (1 + tilt @ point) = matrix @ point is linear in the unknowns. Errors count in pixels.
    terms = np.zeros((len(points), 2, 8))
    terms[:, 0, :3] = terms[:, 1, 3:6] = points
    terms[..., 6:] = -places[..., None] * points[:, None, :2]
    system = np.linalg.inv(chart.slopes[piece.nodes]) @ np.dstack([terms, places])
    weights, depths = trust, np.ones(len(points))
    for _ in range(_ROUNDS):
        rows = (system * (np.sqrt(weights) / depths)[:, None, None]).reshape(-1, 9)
        normal = rows.T @ rows
        unknowns = np.linalg.lstsq(normal[:8, :8], normal[:8, 8])[0]
        depths = (1 + points[:, :2] @ unknowns[6:]).clip(1 / _FARTHEST)
        errors = np.linalg.norm(system @ [*unknowns, -1], axis=1) / depths
        weights = trust * robust(errors**2, np.median(errors) + 1e-6)
    return piece.under(chart, unknowns[:6].reshape(2, 3), unknowns[6:])


def _vanishing_point(points: Array, steps: Array, trust: Array) -> Array | None:
    """Where the lines through homogeneous points meet, each along its step; None if they do not."""
    steps = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    lines, weights = np.cross(points, np.pad(steps, ((0, 0), (0, 1)))), trust
    for _ in range(_ROUNDS):
        point: Array = np.linalg.eigh(lines.T * weights @ lines)[1][:, 0]
        distances = np.linalg.norm(point[:2] - point[2] * points[:, :2], axis=1) + 1e-6
        sines = abs(lines @ point) / distances
        weights = trust * robust(sines**2, np.median(sines) + 1e-6) / distances.clip(0.1) ** 2
    return point if np.median(sines) < _CONCURRENT else None
