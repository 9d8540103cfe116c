"""What the analyses share: building a table, and checking a request."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.flow import Flow
from ..core.units import converted_step
from .timeline import frame_axes

#: What to do if an analysis that cannot work block by block runs out of memory.
NEEDS_WHOLE_FRAME = (
    "This analysis needs a whole frame at once. Analyse a part of the image (in Python, "
    "flow.crop), or estimate the flow with a larger step."
)


def make_table(flow: Flow, parts: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """One table from each frame's columns, `frame` among them. A scalar fills its column."""
    pieces = [np.broadcast_arrays(*one.values()) for one in parts]
    columns = map(np.concatenate, zip(*pieces, strict=True))
    table = pd.DataFrame(dict(zip(parts[0], columns, strict=True))).infer_objects()
    indices = np.unravel_index(table["frame"].to_numpy(int), flow.frame_shape or (1,))
    for axis in reversed(frame_axes(flow)):
        if axis.name not in table and flow.frame_shape[axis.place] > 1:
            if axis.name == "time":
                table.insert(1, "time", indices[axis.place] * float(axis.step))
                table["time_unit"] = axis.unit
            elif step := converted_step((axis.step, axis.unit), flow.unit):
                table.insert(1, "depth", indices[axis.place] * step)
    if len(flow.frame_shape) > 1:
        for place, index in enumerate(indices):
            table.insert(1 + place, f"axis_{place}", index)
    return table


def check_length(name: str, length: float | None) -> None:
    """Refuse a length that is neither automatic nor positive."""
    if length is not None and not 0 < length < math.inf:
        raise ValueError(f"{name} must be a positive length, or None to choose it, not {length}.")


def round_length(length: float) -> float:
    """The nearest of 1, 2 or 5 times a power of ten."""
    decade = 10.0 ** math.floor(math.log10(length))
    return min((one * decade for one in (1, 2, 5, 10)), key=lambda one: abs(math.log(one / length)))
