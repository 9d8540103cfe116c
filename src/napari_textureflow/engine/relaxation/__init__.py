"""Relaxation of a flow, after Ben-Shahar and Zucker (2003).

A relaxation labeling network decides which flows there are at each point. A helicoid fitted to the
measurements of each flow then gives its angle and both curvatures, free of the labels' steps.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ... import angles
from ...arrays import Array, Fields
from ...fields import FIELDS
from ...progress import Progress, part, silent
from ...settings import Settings
from .compatibilities import ANY_CURVATURE, Labels
from .helicoid import MAX_REACH
from .labelling import label_flows
from .measurements import Measurements
from .neighbours import mean_of_neighbours
from .refinement import refine

_ADDED = ("kappa_t", "kappa_n", "inferred")
#: What goes with a direction unchanged, and is taken from its neighbours where it is inferred.
_CARRIED = ("scale", "spacing", "strength")


def relaxed_layout(names: Iterable[str], directions: int) -> tuple[tuple[str, ...], int]:
    """The fields and the number of directions that `relax_plane` returns for such an input."""
    return tuple(dict.fromkeys([*names, *_ADDED])), directions


def halo(settings: Settings, pitch: tuple[float, float]) -> int:
    """How many lattice points around a tile bear on it."""
    return 32


def relax_plane(
    fields: Fields,
    pitch: tuple[float, float],
    periods: Sequence[float],
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None] | None,
) -> Fields:
    """Relax one plane of a flow. Each texture is relaxed on its own, with its own period."""
    fields = {name: np.ascontiguousarray(values) for name, values in fields.items()}
    names, _ = relaxed_layout(fields, len(fields["angle"]))
    shape = fields["angle"].shape
    relaxed = {
        name: FIELDS[name].blank(shape) if FIELDS[name].per_direction else fields[name].copy()
        for name in names
    }
    # What an earlier relaxation inferred is no evidence. It is inferred afresh.
    usable = np.isfinite(fields["angle"]) & ~fields.get("inferred", np.False_)
    found = []
    for index, period in enumerate(periods):
        mask = usable & (fields.get("texture", 1) == index + 1)
        if mask.any():
            stage = part(progress, index / len(periods), (index + 1) / len(periods))
            found.append(
                _relax_texture(fields, mask, pitch, period, settings, stage, on_iteration or silent)
            )
            found[-1]["texture"] = np.full(len(found[-1]["point"]), index + 1, np.uint8)
    if found:
        flows = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
        key = flows.get("strength", flows["confidence"])
        order = np.lexsort((-key, flows["point"]))
        point = flows["point"][order]
        rank = np.arange(len(point)) - np.searchsorted(point, point)
        order, target = (
            order[rank < shape[0]],
            (rank * shape[1] * shape[2] + point)[rank < shape[0]],
        )
        for name in relaxed.keys() & flows.keys():
            relaxed[name].reshape(-1)[target] = flows[name][order]
    progress(1.0)
    return relaxed


def _relax_texture(
    fields: Fields,
    mask: Array,
    pitch: tuple[float, float],
    period: float,
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Fields:
    unit = math.sqrt(pitch[0] * pitch[1])
    labels = Labels(math.radians(period), (pitch[0] / unit, pitch[1] / unit))
    measured = Measurements.chosen(fields, mask)
    curvature = np.full(len(measured.angle), ANY_CURVATURE, np.uint8)
    if "kappa_t" in fields and "kappa_n" in fields:
        bend, splay = (fields[name].take(measured.source) for name in ("kappa_t", "kappa_n"))
        turn = np.cos(measured.angle) + 1j * np.sin(measured.angle)
        curvature = labels.curvature_class((bend + 1j * splay) * turn * unit)
    labelling = label_flows(
        measured,
        curvature,
        fields["signal"] != 0,
        labels,
        settings,
        part(progress, 0, 0.5),
        on_iteration,
    )
    refined = refine(labelling, measured, labels, part(progress, 0.5, 0.95))
    angle, x, y = refined.helicoids
    degrees = angles.wrap(np.degrees(angle), np.float32(period))
    cos, sin = np.cos(np.radians(degrees)) / unit, np.sin(np.radians(degrees)) / unit
    flows = {
        "point": labelling.slots.point,
        "angle": degrees,
        "confidence": labelling.support.clip(0, 1),
        "kappa_t": x * cos + y * sin,
        "kappa_n": y * cos - x * sin,
        "inferred": refined.inferred,
    }
    for name in fields.keys() & _CARRIED:
        values = fields[name].take(measured.source[refined.measurement])
        known = (np.isfinite(values) & ~refined.inferred).astype(np.float32)
        means = mean_of_neighbours(
            labelling.slots, labels, angle, values, known, refined.inferred, int(MAX_REACH)
        )
        flows[name] = np.where(refined.inferred, means, values)
    return flows
