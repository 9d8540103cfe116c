"""The orientation tensor of a volume's flow, and angles about an axis. See docs/volumes.md."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..compute.tiles import Partition, Tiling, starmap
from ..core import angles
from ..core.arrays import AnyArray, Array, Fields
from ..core.flow import Flow
from ..core.geometry import Geometry
from ..core.progress import Progress, equal_parts
from .labels import WHOLE_IMAGE, cell_edges, label_array, whole_numbers
from .tables import make_table
from .weights import ratio

#: Two points ``(z, y, x)`` on an axis, in the volume's voxels.
Axis: TypeAlias = Sequence[Sequence[float]] | Array

_ENTRIES = {
    "a_zz": (0, 0),
    "a_zy": (0, 1),
    "a_zx": (0, 2),
    "a_yy": (1, 1),
    "a_yx": (1, 2),
    "a_xx": (2, 2),
}
_CURVATURES = ("bend", "splay", "twist")
#: The longest side of a block, in points and in voxels.
_MOST_POINTS, _MOST_VOXELS = 64, 192
#: There is no mean direction if the two largest eigenvalues are closer than this.
_DISTINCT = 0.02


def helix_angle(flow: Flow, axis: Axis) -> AnyArray:
    """Measure how steeply the fibres of a volume wind about an axis.

    Parameters
    ----------
    flow : Flow
        From `estimate_volume`.
    axis : (2, 3) array_like
        Two points ``(z, y, x)`` on the axis, in voxels.

    Returns
    -------
    array
        Degrees at each point: 0 around the axis and ±90 along it. It is positive for a right-handed
        helix, if x points right, y up the screen and z towards the viewer.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow = tf.Flow.from_directions(np.full((4, 4, 4, 3), (1, -1, 0)))
    >>> round(float(tf.helix_angle(flow, [(0, 0, -5), (1, 0, -5)])[0, 0, 0]))
    45
    """
    flow.geometry.require_volume("A helix angle")
    return _helix_angles(flow.geometry, _checked_axis(axis), flow.azimuth, flow.elevation)


def summarize_volume(
    flow: Flow, labels: Any, by: str | None, axis: Axis | None, progress: Progress
) -> pd.DataFrame:
    """`summarize` for a volume: a row for each frame and label and, if asked, each depth."""
    if by not in (None, "depth"):
        raise ValueError(f"A volume is summarised whole or by 'depth', not by {by!r}.")
    ends = None if axis is None else _checked_axis(axis)
    labels = None if labels is None else label_array(flow, labels)
    rows = []
    for index, (frame, share) in enumerate(equal_parts(np.ndindex(flow.frame_shape), progress)):
        own = labels if labels is None or labels.ndim == 3 else labels[frame]
        totals = _totals(flow.frame(*frame), own, by == "depth", ends, share)
        keys = {"frame": index, "label": totals.index.get_level_values("label").to_numpy()}
        if by == "depth":
            planes = flow.lattice.along(0)[totals.index.get_level_values("layer")]
            keys["depth"] = (planes * flow.pixel_size[0]).round(12)
        rows.append(keys | _statistics(flow, {k: v.to_numpy() for k, v in totals.items()}))
    return make_table(flow, rows)


def direction_weights(fields: Fields) -> Array:
    """The length of fibre that each measured direction stands for, in each voxel of its cell."""
    measured = np.isfinite(fields["angle"]) & ~fields.get("inferred", np.False_)
    shares = np.fmax(fields.get("strength", fields["confidence"]), 1e-6) * measured
    weights = np.fmax(fields["signal"], 0) * np.nan_to_num(ratio(shares, shares.sum(axis=0)))
    return np.asarray(weights)


def parse_axis(text: str, shape: Sequence[int]) -> Array:
    """Two points from six numbers, or from "z", "y" or "x" for that axis through the middle."""
    if (name := text.strip().lower()) in ("z", "y", "x"):
        middle = (np.array(shape) - 1) / 2
        return np.array([middle, middle + np.eye(3)["zyx".index(name)]])
    try:
        return _checked_axis(np.array(re.findall(r"[^\s,;()\[\]]+", text), float).reshape(2, 3))
    except ValueError:
        raise ValueError(
            "Give the helix axis as z, y or x, or as two different points in voxels, such as "
            f"0 50 50, 99 50 60; not as “{text}”."
        ) from None


def _totals(
    flow: Flow, labels: AnyArray | None, by_depth: bool, axis: Array | None, progress: Progress
) -> pd.DataFrame:
    """The sums of `_quantities` over the voxels of each label and layer of points."""
    lattice, edges = flow.lattice, cell_edges(flow)
    sides = (int(np.clip(_MOST_VOXELS / step, 1, _MOST_POINTS)) for step in lattice.step)
    tiling = Tiling(tuple(map(Partition, lattice.shape, sides)))
    jobs = []
    for tile, fields in zip(tiling, tiling.cut(flow.fields), strict=True):
        cores = tuple(span.core for span in tile.spans)
        own = [one[core.start : core.stop + 1] for one, core in zip(edges, cores, strict=True)]
        window = labels
        if labels is not None:
            voxels = tuple(slice(one[0], one[-1]) for one in own)
            window = labels[voxels if labels.shape == flow.image_shape else cores]
        geometry = replace(flow.geometry, lattice=lattice.crop(*cores))
        layers = np.arange(cores[0].start, cores[0].stop) * by_depth
        work = partial(_block_totals, geometry, list(map(np.diff, own)), layers, axis)
        jobs.append((work, fields, window))
    lazy = flow.is_lazy or not isinstance(labels, np.ndarray | None)
    blocks = starmap(operator.call, jobs, progress, lazy=lazy)
    return pd.concat(blocks).groupby(["label", "layer"]).sum()


def _block_totals(
    geometry: Geometry,
    cells: Sequence[Array],
    layers: Array,
    axis: Array | None,
    fields: Fields,
    labels: Array | None,
) -> pd.DataFrame:
    """`cells` has each cell's length in voxels, along each axis."""
    shape = geometry.lattice.shape
    points = np.arange(math.prod(shape)).reshape(shape)
    voxels = np.einsum("i,j,k", *cells).ravel()
    if labels is not None and labels.shape != shape:
        for dimension, lengths in enumerate(cells):
            points = points.repeat(lengths, dimension)
        voxels = np.ones(points.size, int)
    points, names = points.ravel(), np.full(points.size, WHOLE_IMAGE)
    if labels is not None:
        names = whole_numbers(labels).ravel().astype(np.int64)
        points, voxels, names = (one[names != 0] for one in (points, voxels, names))
    numbers, names = pd.factorize(names)
    layer_numbers, layers = pd.factorize(layers)
    groups = numbers * len(layers) + layer_numbers[points // math.prod(shape[1:])]
    size = len(names) * len(layers), math.prod(shape)
    cover = sparse.csr_array((voxels.astype(float), (groups, points)), size)
    totals = {
        name: cover @ one.ravel() for name, one in _quantities(geometry, fields, axis).items()
    }
    table = pd.DataFrame(
        totals, pd.MultiIndex.from_product([names, layers], names=["label", "layer"])
    )
    return table[table["voxels"] > 0]


def _quantities(geometry: Geometry, fields: Fields, axis: Array | None) -> Fields:
    """What each voxel of a point's cell adds to its region."""
    signal = np.fmax(fields["signal"], 0)
    present = np.isfinite(fields["angle"])
    weights = direction_weights(fields)
    azimuth, elevation = np.nan_to_num(fields["angle"]), np.nan_to_num(fields["elevation"])
    direction = angles.to_direction(azimuth, elevation)
    quantities = {
        "voxels": np.ones_like(signal),
        "signal": (signal > 0) | present[0],
        "flow": present[0],
        "mass": signal,
        "directed": weights.sum(axis=0),
    }
    for name, (i, j) in _ENTRIES.items():
        quantities[name] = (weights * direction[i] * direction[j]).sum(axis=0)
    for name in fields.keys() & _CURVATURES:
        quantities[name] = (weights * np.nan_to_num(fields[name])).sum(axis=0)
    if axis is not None:
        doubled = np.radians(2 * _helix_angles(geometry, axis, azimuth, elevation))
        for name, wave in (("helix_cos", np.cos), ("helix_sin", np.sin)):
            quantities[name] = (weights * np.nan_to_num(wave(doubled))).sum(axis=0)
    return quantities


def _statistics(flow: Flow, totals: Fields) -> dict[str, Any]:
    mass, directed = totals["mass"], totals["directed"]
    tensor = np.empty((len(mass), 3, 3))
    for name, (i, j) in _ENTRIES.items():
        # Signal without a direction counts as disorder, so that it cannot pass for order.
        entry = ratio(totals[name] + (i == j) * (mass - directed) / 3, mass * (directed > 0))
        tensor[:, i, j] = tensor[:, j, i] = entry
    values, vectors = np.linalg.eigh(np.nan_to_num(tensor))
    values = np.where(directed[:, None] > 0, values[:, ::-1].clip(0, 1), np.nan)
    has_mean = values[:, 0] - values[:, 1] > _DISTINCT
    azimuth, elevation = angles.from_direction(*np.where(has_mean, vectors[..., 2].T, np.nan))
    columns = {
        "volume": totals["voxels"] * math.prod(flow.pixel_size),
        "signal_share": ratio(totals["signal"], totals["voxels"]),
        "flow_share": ratio(totals["flow"], totals["voxels"]),
        "mean_azimuth": azimuth,
        "mean_elevation": elevation,
        "order_parameter": (3 * values[:, 0] - 1) / 2,
        **{f"eigenvalue_{rank + 1}": values[:, rank] for rank in range(3)},
        **{name: tensor[:, i, j] for name, (i, j) in _ENTRIES.items()},
    }
    for name in _CURVATURES:
        columns[f"mean_{name}"] = (
            ratio(totals.get(name, mass * np.nan), directed) / flow.pixel_length
        )
    if "helix_cos" in totals:
        doubled = np.degrees(np.arctan2(totals["helix_sin"], totals["helix_cos"]))
        columns["helix_angle"] = np.where(directed > 0, doubled / 2, np.nan)
    blur = np.full(len(mass), flow.parameters.axial_blur or np.nan)
    return columns | {"axial_blur": blur, "total_signal": mass}


def _checked_axis(axis: Axis) -> Array:
    ends = np.asarray(axis, np.float64)
    if ends.shape != (2, 3) or not np.isfinite(ends).all() or (ends[0] == ends[1]).all():
        raise ValueError(f"Give the axis as two different points (z, y, x) in voxels, not {axis}.")
    return ends


def _helix_angles(
    geometry: Geometry, ends: Array, azimuth: AnyArray, elevation: AnyArray
) -> AnyArray:
    """The angle out of the plane across the axis, going counter-clockwise about it."""
    start, stop = ends * geometry.pixel_size
    a, b, c = ((stop - start) / np.linalg.norm(stop - start)).astype(np.float32)
    lines = (geometry.lattice.along(k) * geometry.pixel_size[k] - start[k] for k in range(3))
    p, q, r = np.ix_(*(line.astype(np.float32) for line in lines))
    z, y, x = angles.to_direction(azimuth, elevation)
    around = z * (b * r - c * q) + y * (c * p - a * r) + x * (a * q - b * p)
    along = np.clip(z * a + y * b + x * c, -1, 1)
    return np.degrees(np.arcsin(np.where(around < 0, -along, along)))
