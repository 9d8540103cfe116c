"""A volume's flow as VTK image data (``.vti``), which ParaView opens."""

from pathlib import Path
from typing import Any

import numpy as np
from pyevtk.hl import imageToVTK

from ..core.arrays import Array
from ..core.atomic import atomic_path
from ..core.fields import FIELDS
from ..core.flow import Flow
from ..core.progress import Progress, part


def export(flow: Flow, path: Path, progress: Progress) -> None:
    """Write one frame. x, y and z are the volume's columns, rows and planes, in the flow's unit."""
    flow.geometry.require_volume("A VTK file")
    if flow.frame_shape:
        raise ValueError("A VTK file holds one volume. Save each frame: flow.frame(0).save(...).")
    flow = flow.compute(progress=part(progress, 0, 0.8))
    data: dict[str, Any] = {"signal": _for_vtk(flow.signal)}
    tensor = np.zeros((3, 3, *flow.lattice.shape), np.float32)
    for rank, one in enumerate(flow.directions):
        suffix = f"_{rank + 1}" if rank else ""
        vector = np.moveaxis(np.nan_to_num(one.direction)[..., ::-1], -1, 0)
        data[f"direction{suffix}"] = tuple(map(_for_vtk, vector))
        for name, values in one.fields.items():
            if (field := FIELDS[name]).per_direction:
                physical = values[0] * flow.pixel_length**field.length_power
                data[("azimuth" if name == "angle" else name) + suffix] = _for_vtk(physical)
        tensor += (
            np.nan_to_num(one.fields.get("strength", [1])[0], nan=1) * vector * vector[:, None]
        )
    # Viewers interpolate vectors as though their sign mattered. A tensor has none.
    tensor /= np.maximum(np.trace(tensor), 1e-9)
    for i, j in zip(*np.triu_indices(3), strict=True):
        data[f"a_{'xyz'[i]}{'xyz'[j]}"] = _for_vtk(tensor[i, j])
    origin, spacing = (
        tuple(np.multiply(one, flow.pixel_size)[::-1].tolist())
        for one in (flow.lattice.origin, flow.lattice.step)
    )
    with atomic_path(path) as temporary:
        Path(imageToVTK(str(temporary.with_suffix("")), origin, spacing, pointData=data)).replace(
            temporary
        )
    progress(1.0)


def _for_vtk(values: Array) -> Array:
    return np.asfortranarray(values.T, np.float32)
