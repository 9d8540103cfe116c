"""When, or how deep, each of a flow's frames is."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.flow import Flow
from ..core.units import converted_step, is_length, unit_registry, unit_symbol

_KEY = "frame_steps"
_NUMBER_AND_UNIT = re.compile(r"\s*([\d.]+(?:e-?\d+)?)\s*([^\W\d]*)\s*")


class FrameAxis(NamedTuple):
    """One of a flow's leading axes. `name` is "time", "depth", or "frame" if it has no unit."""

    place: int
    name: str = "frame"
    step: float = 1.0
    unit: str = "frame"


def with_frame_steps(flow: Flow, steps: Sequence[tuple[float | None, str | None]]) -> Flow:
    """The flow, remembering the step and the unit of its leading axes wherever it is saved."""
    if not flow.frame_shape:
        return flow
    return flow.replace(metadata={**flow.metadata, _KEY: [list(one) for one in steps]})


def with_frame_interval(flow: Flow, interval: float | str | None) -> Flow:
    """The flow with this step along its `main_axis`: seconds, or text such as "5 min"."""
    if interval is None:
        return flow
    steps = [(axis.step, axis.unit) for axis in frame_axes(flow)] or [(1.0, "frame")]
    steps[main_axis(flow).place] = step = parse_interval(interval)
    if is_length(step[1]) and not is_length(flow.unit):
        raise ValueError("A step in depth needs the image's pixel size too. Estimate with that.")
    return with_frame_steps(flow, steps)


def parse_interval(interval: float | str) -> tuple[float, str]:
    """The size and the unit of a step between frames."""
    parts = _NUMBER_AND_UNIT.fullmatch(str(interval))
    if parts and parts[1].count(".") < 2 and parts[1] != ".":
        axis = _axis(0, float(parts[1]), parts[2] or "s")
        if axis.name != "frame":
            return axis.step, axis.unit
    raise ValueError(
        f"Give the frame interval as a positive time or depth, such as 5 min, not {interval!r}."
    )


def frame_axes(flow: Flow) -> list[FrameAxis]:
    """What is known of each leading axis."""
    count = len(flow.frame_shape)
    steps = [(None, None)] * count + list(flow.metadata.get(_KEY, ()))
    return [_axis(place, *step) for place, step in enumerate(steps[len(steps) - count :])]


def main_axis(flow: Flow) -> FrameAxis:
    """The axis that a film runs along: that of time, or else the first with several frames."""
    axes = [axis for axis in frame_axes(flow) if flow.frame_shape[axis.place] > 1]
    return max(axes, key=lambda axis: axis.name == "time", default=FrameAxis(0))


def _axis(place: int, step: float | None, unit: str | None) -> FrameAxis:
    if step and unit and 0 < step < math.inf:
        if is_length(unit):
            return FrameAxis(place, "depth", step, unit_symbol(unit))
        if converted_step((step, unit.lower()), "s"):
            return FrameAxis(place, "time", step, f"{unit_registry().Unit(unit.lower()):~}")
    return FrameAxis(place)
