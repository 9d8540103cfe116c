"""Relaxation of a flow, after Ben-Shahar and Zucker (2003).

A relaxation labeling network decides which flows there are at each point. A helicoid fitted to the
measurements of each flow then gives its angle and both curvatures, free of the labels' steps.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ... import angles
from ...arrays import Array, Fields
from ...fields import FIELDS
from ...progress import Progress, part
from ...settings import Settings
from .compatibilities import ANY_CURVATURE, Labels
from .labelling import label_flows
from .measurements import Measurements
from .ranking import ranked
from .refinement import refine

#: What goes with a direction unchanged, and is taken from its neighbours where it is inferred.
_CARRIED = ("scale", "spacing", "strength")
_HALO = 32


def relaxed_layout(names: Iterable[str], directions: int) -> tuple[tuple[str, ...], int]:
    """The fields and the number of directions that `relax_plane` returns for such an input."""
    return tuple(dict.fromkeys([*names, "kappa_t", "kappa_n", "inferred"])), directions


def halo(settings: Settings, pitch: tuple[float, float]) -> int:
    """How many lattice points around a tile bear on it. Any influence from farther has died out."""
    return _HALO


def relax_plane(
    fields: Fields,
    pitch: tuple[float, float],
    periods: Sequence[float],
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Fields:
    """Relax one plane of a flow. Each texture is relaxed on its own, with its own period.

    `on_iteration` gets the average local consistency: equation 8, per point that is not background.
    """
    shape = fields["angle"].shape
    # What an earlier relaxation inferred is no evidence. It is inferred afresh.
    usable = np.isfinite(fields["angle"]) & ~fields.get("inferred", np.False_)
    points = max(np.count_nonzero(fields["signal"]), 1)
    consistencies = np.zeros(len(periods))
    textures = []
    for index, period in enumerate(periods):

        def report(consistency: float, index: int = index) -> None:
            consistencies[index] = consistency / points
            on_iteration(float(consistencies.sum()))

        mask = usable & (fields.get("texture", np.uint8(1)) == index + 1)
        stage = part(progress, 0.95 * index / len(periods), 0.95 * (index + 1) / len(periods))
        if mask.any():
            flows = _relax_texture(fields, mask, Labels.of(period, pitch), settings, stage, report)
            textures.append(flows | {"texture": np.full_like(flows["point"], index + 1, np.uint8)})
            del flows

    names, _ = relaxed_layout(fields, shape[0])
    relaxed = ranked(textures, [name for name in names if FIELDS[name].per_direction], shape)
    progress(1.0)
    return {name: relaxed[name] if name in relaxed else fields[name].copy() for name in names}


def _relax_texture(
    fields: Fields,
    mask: Array,
    labels: Labels,
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Fields:
    """The flows of the measurements that `mask` picks, as columns with a row for each."""
    measured = Measurements.chosen(fields, mask)
    curvature = _starting_curvatures(fields, measured, labels)
    stage = part(progress, 0, 0.55)
    found = label_flows(
        measured, curvature, fields["signal"], labels, settings, stage, on_iteration
    )
    refined = refine(found, measured, labels, part(progress, 0.55, 0.95))

    angle, along_x, along_y = refined.helicoids
    degrees = angles.wrap(np.degrees(angle), np.float32(labels.degrees))
    cos, sin = (trig(np.radians(degrees)) / np.float32(labels.unit) for trig in (np.cos, np.sin))
    flows = {
        "point": found.slots.point,
        "angle": degrees,
        "confidence": found.confidence(refined.inferred),
        "kappa_t": along_x * cos + along_y * sin,  # equation 3
        "kappa_n": along_y * cos - along_x * sin,
        "inferred": refined.inferred,
    }
    for name in fields.keys() & _CARRIED:
        flows[name] = refined.carry(measured.read(fields[name]))
        progress(0.95)
    return flows


def _starting_curvatures(fields: Fields, measured: Measurements, labels: Labels) -> Array:
    """Each measurement's curvature class."""
    if not fields.keys() >= {"kappa_t", "kappa_n"}:
        return np.full(len(measured.angle), ANY_CURVATURE, np.uint8)
    bend, splay = (measured.read(fields[name]) * labels.unit for name in ("kappa_t", "kappa_n"))
    cos, sin = np.cos(measured.angle), np.sin(measured.angle)
    return labels.curvature_class(bend * cos - splay * sin, bend * sin + splay * cos)
