"""OrientationJ's tables, with its columns and its signs.

Its Orientation is our angle, from -90 to 90. Its (DX, DY) is (-cos, sin) of that angle.
"""

import math

import numpy as np
import pandas as pd

from ..compute.graph import run_graph
from ..core import angles
from ..core.arrays import AnyArray, Array
from ..core.flow import Flow
from .tables import TextTable

#: The least that a table of vectors must have.
LAYOUTS = (("x", "y", "orientation"), ("x", "y", "dx", "dy"))


def vector_field_table(flow: Flow) -> pd.DataFrame:
    """The strongest direction at each point, as OrientationJ's Vector Field table.

    Parameters
    ----------
    flow : Flow
        Its frames become slices. A lazy flow is computed.

    Returns
    -------
    pandas.DataFrame
        A row for each point that has a direction: ``X``, ``Y``, ``Slice`` (from 0), ``DX``, ``DY``,
        ``Orientation`` (degrees, -90 to 90), ``Coherency`` (our confidence) and ``Energy`` (our
        signal, over its maximum).

    Examples
    --------
    >>> from napari_textureflow import Flow
    >>> from napari_textureflow.io.orientationj import vector_field_table
    >>> table = vector_field_table(Flow.from_angles([[30.0, 120.0]]))
    >>> table["Orientation"].tolist()
    [30.0, -60.0]
    """
    flow.geometry.require_plane("OrientationJ's table")
    flow = flow.compute() if flow.is_lazy else flow
    angle, confidence, signal = map(_slices, (flow.angle, flow.confidence, flow.signal))
    number, row, col = points = np.nonzero(np.isfinite(angle))
    orientation = _orientation(angle[points])
    energy = np.nan_to_num(signal)
    return pd.DataFrame(
        {
            "X": _pixels(flow.lattice.cols, flow.lattice.step[1])[col],
            "Y": _pixels(flow.lattice.rows, flow.lattice.step[0])[row],
            "Slice": number,
            "DX": -np.cos(np.radians(orientation)),
            "DY": np.sin(np.radians(orientation)),
            "Orientation": orientation,
            "Coherency": confidence[points],
            "Energy": energy[points] / (energy.max() or 1),
        }
    )


def distribution_table(flow: Flow) -> pd.DataFrame:
    """The pixels in each degree of orientation, as OrientationJ's Distribution table.

    Each point's strongest direction counts for the pixels of its cell, if it was measured.

    Parameters
    ----------
    flow : Flow
        Its frames become slices. A lazy flow is counted tile by tile.

    Returns
    -------
    pandas.DataFrame
        ``Orientation``, the centres of 180 bins from -89.5 to 89.5 degrees, and each frame's
        counts in ``Slice1``, ``Slice2``, ...

    Examples
    --------
    >>> from napari_textureflow import Flow
    >>> from napari_textureflow.io.orientationj import distribution_table
    >>> table = distribution_table(Flow.from_angles([[30.2, 30.7, 120.4]]))
    >>> table[table["Slice1"] > 0].to_dict("list")
    {'Orientation': [-59.5, 30.5], 'Slice1': [1, 2]}
    """
    flow.geometry.require_plane("OrientationJ's table")
    orientation = _slices(np.where(flow.inferred, np.nan, _orientation(flow.angle)))
    counts = [np.histogram(plane, bins=180, range=(-90, 90))[0] for plane in orientation]
    if flow.is_lazy:
        counts = list(run_graph(*counts))
    cell = math.prod(flow.lattice.step)
    slices = {
        f"Slice{number}": np.rint(count * cell).astype(np.int64)
        for number, count in enumerate(counts, start=1)
    }
    return pd.DataFrame({"Orientation": np.arange(-89.5, 90), **slices})


def vector_columns(table: TextTable) -> dict[str, Array]:
    """A Vector Field table, as the columns that `flow_from_vectors` takes."""
    direction = ["orientation"] if "orientation" in table else ["dx", "dy"]
    theirs = table.numbers(["x", "y", "slice", *direction, "coherency"])
    if "orientation" in theirs:
        angle = theirs["orientation"]
    else:
        down, right = theirs["dy"], theirs["dx"]
        angle = angles.from_vector(np.stack([down, right], axis=-1))
        angle[(down == 0) & (right == 0)] = np.nan
    ours = {"row": theirs["y"], "col": theirs["x"], "angle": angle}
    if "coherency" in theirs:
        ours["confidence"] = theirs["coherency"]
    if "slice" in theirs and (theirs["slice"] > 0).any():
        ours["frame"] = theirs["slice"]
    return ours


def _orientation(angle: AnyArray) -> AnyArray:
    return angles.wrap(angle + 90) - 90


def _slices(values: AnyArray) -> AnyArray:
    return values.reshape(-1, *values.shape[-2:])


def _pixels(centres: Array, step: float) -> Array:
    # Scripts index images with X and Y. The middle of an even cell is rounded up, as it is there.
    return np.floor(centres + 0.5).astype(np.int64) if step == round(step) else centres
