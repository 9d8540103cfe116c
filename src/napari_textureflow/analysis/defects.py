"""The singularities of a flow: points around which its angle winds."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage as ndi
from scipy import sparse

from .. import angles
from ..arrays import Array
from ..flow import Flow
from ..progress import Progress, part, silent
from .resolution import measuring_step, thinned
from .summary import summarize
from .tables import check_length, make_table
from .weights import Weights, flow_period

if TYPE_CHECKING:
    from pandas import DataFrame

_RADIUS_PER_CORRELATION = 0.5
_RADIUS_STEPS = (2.0, 8.0)
_SMOOTHING = 0.4
_LEAST_FIT = 0.5
_LEAST_COVER = 0.6
_SAMPLED_FRAMES = 5
_RING = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def find_defects(
    flow: Flow, *, radius: float | None = None, progress: Progress = silent
) -> "DataFrame":
    """Doc."""
    check_length("radius", radius)
    flow = thinned(flow, measuring_step(flow))
    frames = list(np.ndindex(flow.frame_shape))
    length = _choose_radius(flow, frames) if radius is None else radius / flow.pixel_length
    rows = []
    for index, frame in enumerate(frames):
        plane = flow.frame(*frame).compute(progress=part(progress, *[index / len(frames)] * 2))
        rows.append({"frame": index} | _frame_defects(plane, length))
        progress((index + 1) / len(frames))
    return make_table(flow, rows).assign(radius=length * flow.pixel_length, unit=flow.unit)


def _choose_radius(flow: Flow, frames: list[tuple[int, ...]]) -> float:
    sample = frames[:: math.ceil(len(frames) / _SAMPLED_FRAMES)]
    lengths = np.concatenate([summarize(flow.frame(*one))["correlation_length"] for one in sample])
    length = np.median(np.nan_to_num(lengths, nan=np.inf)) / flow.pixel_length
    least, most = np.multiply(_RADIUS_STEPS, max(flow.pitch))
    return float(np.clip(_RADIUS_PER_CORRELATION * length, least, most))


def _frame_defects(flow: Flow, radius: float) -> dict[str, Any]:
    period, pitch = flow_period(flow), np.array(flow.pitch)
    director = Weights(flow, period).director
    known = np.isfinite(director)
    director = np.where(known, director, 0)
    gaps = (
        ndi.distance_transform_edt(~known, sampling=pitch) if known.any() else np.zeros(known.shape)
    )
    smooth = _smooth(director, _SMOOTHING * radius / pitch, gaps.max() / (_SMOOTHING * radius))
    places, windings = _zeros(smooth)
    depths = ndi.map_coordinates(gaps, places.T, order=1)
    places, windings = _merge(places * pitch, windings, radius / 2 + depths)
    places /= pitch
    depths = ndi.map_coordinates(gaps, places.T, order=1)
    cover, match = _match_rings(
        director, known, places, windings, (radius + depths)[:, None] / pitch
    )
    real = (cover >= _LEAST_COVER) & (abs(match) >= _LEAST_FIT)
    charge, match = windings[real] * period / 360, match[real]
    row, col = (places[real] * flow.lattice.step + flow.lattice.origin).T
    turns = np.where(np.isclose(charge, 1), np.nan, 1 - charge)
    return {
        "row": row,
        "col": col,
        "y": row * flow.pixel_size[0],
        "x": col * flow.pixel_size[1],
        "charge": charge,
        "axis": angles.wrap(np.angle(match) * period / (2 * np.pi) / turns, period / abs(turns)),
        "fit": abs(match),
    }


def _smooth(director: Array, sigma: Array, reach: float) -> Array:
    smooth = ndi.gaussian_filter(director.astype(np.complex128), sigma, mode="constant")
    wider = smooth
    for octave in range(1, math.ceil(math.log2(max(reach, 1))) + 1):
        wider = ndi.uniform_filter(
            wider, 2 * np.ceil(sigma * 2**octave).astype(int) + 1, mode="constant"
        )
        smooth = smooth + wider * 0.03**octave
    return smooth


def _zeros(field: Array) -> tuple[Array, Array]:
    phase = np.angle(field)
    down, right = (angles.difference(np.diff(phase, axis=axis), 0, 2 * np.pi) for axis in (0, 1))
    winding = np.rint((np.diff(right, axis=0) - np.diff(down, axis=1)) / (2 * np.pi)).astype(int)
    row, col = np.nonzero(winding)
    corners = np.stack([field[row + r, col + c] for r in (0, 1) for c in (0, 1)])
    centre, by_row, by_col = np.array([[0.5] * 4, [-1, -1, 1, 1], [-1, 1, -1, 1]]) @ corners / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        shift = np.array([(centre.conj() * by_col).imag, (by_row.conj() * centre).imag])
        shift /= -(by_row.conj() * by_col).imag
    places = np.column_stack([row, col]) + 0.5 + np.nan_to_num(shift.T).clip(-0.5, 0.5)
    return places, winding[row, col]


def _merge(places: Array, windings: Array, sizes: Array) -> tuple[Array, Array]:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    if len(places) < 2:
        return places, windings
    distances, neighbours = KDTree(places).query(places, k=min(len(places), 4))
    first, rank = np.nonzero(distances < sizes[:, None] + sizes[neighbours])
    links = sparse.coo_array(
        (np.ones(len(first)), (first, neighbours[first, rank])), shape=(len(places),) * 2
    )
    _, group = connected_components(links, directed=False)
    net = np.bincount(group, windings).astype(int)
    weight = windings * net[group] > 0
    centres = np.column_stack([np.bincount(group, weight * one) for one in places.T])
    return centres[net != 0] / np.bincount(group, weight)[net != 0, None], net[net != 0]


def _match_rings(director, known, places, windings, radii):
    around = np.stack([-np.sin(_RING), np.cos(_RING)])
    at = places.T[:, :, None] + radii.T[:, :, None] * around[:, None]
    values = ndi.map_coordinates(director, at, order=1, mode="grid-constant")
    cover = ndi.map_coordinates(known.astype(np.float32), at, order=1, mode="grid-constant").mean(
        axis=1
    )
    match = (values * np.exp(-1j * windings[:, None] * _RING)).mean(axis=1) / np.maximum(
        cover, 1e-9
    )
    return cover, match
