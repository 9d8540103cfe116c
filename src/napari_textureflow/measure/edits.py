"""Changing single points of a flow, so that all its fields still agree, and marking them.

The points are held as `Fields` whose last axis runs over them. An `Index` says where they are.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..compute.graph import run_graph
from ..core import angles, harmonics, warps
from ..core.arrays import AnyArray, Array, Fields
from ..core.fields import FIELDS, HARMONICS
from ..core.flow import Flow

#: The indices of some points along each axis of frames, the rows and the columns.
Index = tuple[Array, ...]

#: The values tried for the order of a family of fibres about its own direction.
_ORDERS = np.linspace(0, 1, 41)


def with_marks(flow: Flow) -> Flow:
    """The flow with the fields that mark corrections, which it lacks until it has one."""
    return flow.replace(fields={**flow.fields, "corrected": flow.corrected, "erased": flow.erased})


def read_points(flow: Flow, index: Index) -> Fields:
    """A flow's values at some points."""
    points = {
        name: (values.vindex if flow.is_lazy else values)[_with_ranks(values, index)]
        for name, values in flow.fields.items()
    }
    return dict(run_graph(points)[0]) if flow.is_lazy else points


def write_points(flow: Flow, index: Index, points: Fields) -> Flow:
    """A copy of the flow with new values at some points. A lazy flow stays lazy."""

    def written(values: AnyArray, new: Array) -> AnyArray:
        put = partial(_put, index, new)
        return values.map_blocks(put, meta=values._meta) if flow.is_lazy else put(values)

    return flow.replace(fields={n: written(one, points[n]) for n, one in flow.fields.items()})


def erased(fields: Fields, where: Array) -> Fields:
    """The fields, with background in place of the points `where`."""
    where = where & (fields["signal"] != 0)
    result = {
        name: np.where(where, np.array(FIELDS[name].background, values.dtype), values)
        for name, values in fields.items()
    }
    return result | {"erased": fields["erased"] | where}


def redirected(points: Fields, angle: Array, flow: Flow) -> Fields:
    """The points of `flow`, with each direction turned to its `angle`, or removed if that is NaN.

    A direction takes its fibres with it, and its warp keeps its foreshortening.
    """
    old, kept = points["angle"], np.isfinite(angle)
    periods = np.array([flow.period, *(one.period for one in flow.textures)], np.float32)
    angle = angle.astype(np.float32)
    wrapped = angles.wrap(angle, periods.take(points.get("texture", 1)))
    new = points | {"angle": wrapped, "corrected": np.ones_like(points["corrected"])}
    if "kappa_t" in points:  # the angle's gradient stays as it is in the image
        kappa = (points["kappa_t"] + 1j * points["kappa_n"]) * np.exp(
            1j * np.radians(old - wrapped)
        )
        new |= {"kappa_t": kappa.real, "kappa_n": kappa.imag}
    if "skew" in points:
        new |= warps.turned(points, old, angle)
    if "crossing" in points:
        new |= _families(points, angle, new["crossing"])

    weight = np.fmax(points.get("strength", points["confidence"]), 1e-6) * np.isfinite(old)
    shares = weight / weight.sum(axis=0)
    left = np.maximum((shares * kept).sum(axis=0), 1e-6)
    new["signal"] = points["signal"] * np.where((kept == np.isfinite(old)).all(axis=0), 1, left)
    if "strength" in points:
        new["strength"] = points["strength"] / left
    if HARMONICS[0] in points:
        moved = _moved(harmonics.as_complex(points), old, angle, shares, shares * kept / left)
        new |= harmonics.as_arrays(moved)
    if "order_cos" in points:
        first = (points["order_cos"] + 1j * points["order_sin"])[None]
        (order,) = _moved(first, old, angle, shares, shares * kept / left)
        new |= {"order_cos": order.real, "order_sin": order.imag}

    ranks = np.argsort(~kept, axis=0, kind="stable")
    for name, values in new.items():
        if (field := FIELDS[name]).per_direction:
            values = np.take_along_axis(np.where(kept, values, field.missing), ranks, axis=0)
        new[name] = values.astype(field.dtype)
    return erased(new, np.asarray(~kept.any(axis=0)))


def drawn(points: Fields, angle: Array, flow: Flow, around: Mapping[str, Array]) -> Fields:
    """The points of `flow`, each with one direction that was not measured, at its `angle`.

    It counts as much as a typical one of the directions `around`, and has their scale and texture.
    """
    counts = np.bincount(np.ravel(around.get("texture", 1)), minlength=2)
    texture = 1 + int(counts[1:].argmax())
    angle = angles.wrap(angle.astype(np.float32), np.float32(flow.textures[texture - 1].period))
    waves = harmonics.of_angle(angle)
    given: dict[str, Any] = {
        "angle": angle,
        "texture": texture,
        "signal": np.where(points["signal"] > 0, points["signal"], _typical(around["signal"])),
        "scale": _typical(around["scale"]) if "scale" in around else 1,
        **dict.fromkeys(("confidence", "strength", "stretch", "corrected"), 1),
        **dict.fromkeys(("strain_cos", "strain_sin", "skew"), 0),
        **harmonics.as_arrays(waves),
        "order_cos": waves[0].real,
        "order_sin": waves[0].imag,
    }
    new = {name: FIELDS[name].blank(values.shape) for name, values in points.items()}
    for name in new.keys() & given:
        new[name][0 if FIELDS[name].per_direction else ...] = given[name]
    return new


def _families(points: Fields, angle: Array, crossing: Array) -> Fields:
    """A patch's two families of lines. They swap where the `angle` is now the second's."""
    swaps = abs(angles.difference(angle, points["angle"] + points["crossing"])) < 0.01
    crossing = np.where(swaps, angles.AXIAL - points["crossing"], crossing)
    changed = {"crossing": crossing}
    if "shear" in points:
        changed["shear"] = abs(90 - crossing)
    if "cross_spacing" in points:
        pair = np.stack([points["spacing"], points["cross_spacing"]])
        changed["spacing"], changed["cross_spacing"] = np.where(swaps, pair[::-1], pair)
    return changed


def _typical(values: Array) -> float:
    return float(np.median(values[values > 0])) if (values > 0).any() else 1.0


def _moved(waves: Array, old: Array, new: Array, before: Array, after: Array) -> Array:
    """Harmonics, once the directions that had the shares `before` have moved and have `after`.

    A lone direction turns them whole. Among several, each is taken for a wrapped Cauchy
    distribution, of the order that fits the harmonics best.
    """
    count = len(waves)
    was, now = (
        (w * harmonics.of_angle(a)[:count]).sum(axis=1) for w, a in ((before, old), (after, new))
    )
    profiles = _ORDERS[:, None] ** np.arange(1, count + 1)
    misfit = profiles**2 @ abs(was) ** 2 - 2 * profiles @ (waves * was.conj()).real
    fitted = profiles[np.nan_to_num(misfit).argmin(axis=0)].T
    return np.asarray(np.where(np.isfinite(old).sum(axis=0) == 1, waves * was.conj(), fitted) * now)


def _with_ranks(values: AnyArray, index: Index) -> Index:
    return (np.arange(len(values))[:, None], *index) if values.ndim > len(index) else index


def _put(index: Index, new: Array, block: Array, block_info: Any = None) -> Array:
    """A copy of an array, or of one of Dask's blocks, with the `new` values that fall in it."""
    starts = [0] * block.ndim
    if block_info is not None:
        starts = [start for start, _ in block_info[0]["array-location"]]
    if block.ndim > len(index):
        new = new[starts[0] : starts[0] + len(block)]
    local = np.array(index) - np.array(starts[-len(index) :])[:, None]
    inside = ((local >= 0) & (local < np.c_[list(block.shape[-len(index) :])])).all(axis=0)
    if inside.any():
        block = block.copy()
        block[(..., *local[:, inside])] = new[..., inside]
    return block
