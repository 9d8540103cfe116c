"""Relaxing one plane of a flow, from its fields to the relaxed fields."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from ...compute.parallel import elementwise
from ...compute.turns import wrapped
from ...core import angles
from ...core.arrays import Array, Fields, Floats
from ...core.fields import FIELDS, Blend, Carry
from ...core.progress import Progress, part
from ...core.settings import Parameters
from .compatibilities import ANY_CURVATURE, LabelSpace
from .labelling import label_flows
from .measurements import Measurements, flattened
from .network import State
from .ranking import ranked
from .refinement import DUPLICATE_TURN, refine

#: How many lattice points around a tile bear on it. Any influence from farther has died out.
HALO = 32


def relaxed_names(names: Iterable[str]) -> tuple[str, ...]:
    """The fields that `relax_plane` returns when it is given these."""
    return tuple(dict.fromkeys([*names, "kappa_t", "kappa_n", "inferred"]))


def relax_plane(
    fields: Fields,
    pitch: tuple[float, ...],
    periods: Sequence[float],
    parameters: Parameters,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Fields:
    """Relax one plane of a flow. Each texture is relaxed on its own, with its own period.

    `pitch` is the distance between rows and between columns, in pixels. `periods` are in degrees.
    `on_iteration` gets the average local consistency: equation 8, per point that is not background.
    """
    shape = fields["angle"].shape
    usable = np.isfinite(fields["angle"], order="C")
    points = int(np.count_nonzero(fields["signal"])) or 1
    consistencies = np.zeros(len(periods))
    textures = []
    for index, period in enumerate(periods):

        def report(consistency: float, index: int = index) -> None:
            consistencies[index] = consistency / points
            on_iteration(float(consistencies.sum()))

        mask = usable & (fields.get("texture", np.uint8(1)) == index + 1)
        stage = part(progress, 0.95 * index / len(periods), 0.95 * (index + 1) / len(periods))
        if mask.any():
            flows = _relax_texture(
                fields, mask, LabelSpace.of(period, pitch), parameters, stage, report
            )
            textures.append(flows | {"texture": np.full_like(flows["point"], index + 1, np.uint8)})
            del flows

    names = relaxed_names(fields)
    relaxed = ranked(
        textures, [name for name in names if FIELDS[name].carry is not Carry.KEPT], shape
    )
    if "corrected" in fields:
        _hold_corrections(relaxed, fields)
    progress(1.0)
    return {name: relaxed[name] if name in relaxed else fields[name].copy() for name in names}


def _hold_corrections(relaxed: Fields, given: Fields) -> None:
    """Give back to each corrected point the directions that the user left there.

    Only their curvatures are the network's, where it kept the same direction.
    """
    held = given["corrected"]
    turn = relaxed["angle"][:, held] - given["angle"][:, held]
    is_kept = abs(angles.difference(turn, 0)) < math.degrees(DUPLICATE_TURN)
    for name, values in relaxed.items():
        own = given[name][:, held] if name in given else FIELDS[name].missing
        if FIELDS[name].blend is Blend.VECTOR:
            own = np.where(is_kept, values[:, held] * np.sign(np.cos(np.radians(turn))), own)
        values[:, held] = own


def _relax_texture(
    fields: Fields,
    mask: Array,
    labels: LabelSpace,
    parameters: Parameters,
    progress: Progress,
    on_iteration: Callable[[float], None],
) -> Fields:
    """Relax the measurements that `mask` picks. Each result is a vector, with an entry a flow."""
    measured = Measurements.chosen(fields, mask)
    progress(0.0)
    found = label_flows(
        measured,
        _starting_state(fields, measured, labels),
        np.ascontiguousarray(fields["signal"]),
        labels,
        parameters,
        part(progress, 0, 0.5),
        on_iteration,
    )
    refined = refine(found, measured, labels, part(progress, 0.5, 0.9))
    confidence = found.confidence(refined.inferred)
    flows = {"point": found.slots.point, "inferred": refined.inferred, "confidence": confidence}
    source = measured.source.take(refined.measurement)
    del measured, found  # to lower the peak of memory
    if "texture" in fields:  # a poor match with a patch is doubtful, however smooth its angles are
        np.fmin(confidence, refined.carry(fields["confidence"], source), out=confidence)
    for name in (name for name in fields if FIELDS[name].carry is Carry.CARRIED):
        progress(0.9)
        flows[name] = refined.carry(fields[name], source)
    reported = elementwise(partial(_in_flow_frame, labels), *refined.helicoids)
    flows |= zip(("angle", "kappa_t", "kappa_n"), reported, strict=True)
    progress(1.0)
    kept = refined.distinct(confidence)
    del refined, reported, confidence
    return flows if kept.all() else {name: flows.pop(name)[kept] for name in list(flows)}


def _starting_state(fields: Fields, measured: Measurements, labels: LabelSpace) -> State:
    """The state in which the network starts: the node that is nearest to each measurement."""
    given = flattened(fields, "kappa_t", "kappa_n")

    def quantise(source: Array, angle: Floats) -> tuple[Array, Array]:
        if len(given) < 2:
            return labels.orientation_class(angle), np.full(len(angle), ANY_CURVATURE, np.uint8)
        bend, splay = (values.take(source) * labels.unit for values in given.values())
        cos, sin = np.cos(angle), np.sin(angle)
        gradient = bend * cos - splay * sin, bend * sin + splay * cos  # equation 14
        return labels.orientation_class(angle), labels.curvature_class(*gradient)

    orientation, curvature = elementwise(quantise, measured.source, measured.angle)
    # Having been measured makes a direction at least as likely as not.
    return State.starting(orientation, curvature, (measured.confidence + 1) / 2)


def _in_flow_frame(
    labels: LabelSpace, angle: Floats, along_x: Floats, along_y: Floats
) -> tuple[Floats, Floats, Floats]:
    """The angle in degrees, and both curvatures per pixel by equation 3."""
    degrees = wrapped(angle * (180 / math.pi), labels.degrees)
    cos, sin = (trig(degrees * (math.pi / 180)) / labels.unit for trig in (np.cos, np.sin))
    return degrees, along_x * cos + along_y * sin, along_y * cos - along_x * sin
