"""Walls and floors: the chart of a plane is a homography, which holds beyond the measured part."""

from dataclasses import replace

import numpy as np

from ...core.arrays import Array
from .chart import Chart

#: How often the fit is weighted again, and the scale of its weights, in median errors.
_ROUNDS, _OUTLYING = 8, 1.5
#: Toward the horizon, the plane ends at this many times the distance of its middle.
_FARTHEST = 40.0


def as_plane(chart: Chart) -> Chart:
    """The chart with its largest piece replaced by the view of a plane that fits it best."""
    mesh = chart.mesh
    piece = mesh.pieces == np.bincount(mesh.pieces, chart.trust).argmax()
    pixels, places, trust = mesh.positions[piece], chart.places[piece], chart.trust[piece]
    unit = pixels.std() + 1
    points = np.column_stack([(pixels - np.average(pixels, 0, trust)) / unit, np.ones(len(pixels))])
    middle = np.average(places, 0, trust)
    to_pixels, weights, depths = np.linalg.inv(chart.slopes[piece]), trust, np.ones(len(points))
    # place * (1 + tilt . point) = matrix @ point is linear in the unknowns. Errors count in pixels.
    terms = np.zeros((len(points), 2, 8))
    terms[:, 0, :3] = terms[:, 1, 3:6] = points
    terms[..., 6:] = (middle - places)[..., None] * points[:, None, :2]
    system = to_pixels @ np.dstack([terms, places - middle])
    for _ in range(_ROUNDS):
        rows = (system * (np.sqrt(weights) / depths)[:, None, None]).reshape(-1, 9)
        normal = rows.T @ rows
        unknowns = np.linalg.lstsq(normal[:8, :8], normal[:8, 8])[0]
        matrix, tilt = unknowns[:6].reshape(2, 3), unknowns[6:]
        depths = (1 + points[:, :2] @ tilt).clip(1 / _FARTHEST)
        errors = np.linalg.norm(system @ [*unknowns, -1], axis=1) / depths
        weights = trust / (1 + (errors / (_OUTLYING * np.median(errors) + 1e-6)) ** 2) ** 2
    fitted = points @ matrix.T / depths[:, None]
    slopes = (matrix[:, :2] - fitted[..., None] * tilt) / (unit * depths[:, None, None])
    return replace(
        chart,
        places=_merged(chart.places, piece, fitted + middle),
        slopes=_merged(chart.slopes, piece, slopes),
    )


def _merged(old: Array, chosen: Array, new: Array) -> Array:
    merged = old.copy()
    merged[chosen] = new
    return merged
