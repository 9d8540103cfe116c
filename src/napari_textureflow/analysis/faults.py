"""Faults: the places where a texture is unlike its patch."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ..compute.distance import depth_inside
from ..compute.graph import require_memory
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, silent
from ..measure.surface import radius
from .tables import NEEDS_WHOLE_FRAME, make_table

_BYTES_PER_POINT = 120
#: A fault reaches as far as its severity stays over this share of the threshold.
_REACH = 0.6
#: The deviation of a sound texture's mismatch is at least this share of its median.
_STEADIEST = 0.1


def find_faults(flow: Flow, *, threshold: float = 8.0, progress: Progress = silent) -> pd.DataFrame:
    """Find the peaks of ``flow.mismatch``: marks, holes, stains and broken threads.

    The rim of the texture is left out, because other material shows in the windows there.

    Parameters
    ----------
    flow : Flow
        Estimated with a patch of sound texture. A lazy flow is read one frame at a time.
    threshold : float, optional
        How many robust standard deviations a peak must be above the frame's median mismatch.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each fault, the worst of each frame first: ``frame``; the peak's ``row`` and
        ``col`` in pixels, and ``y`` and ``x`` in the flow's unit; its ``mismatch``; ``severity``,
        which is that in such deviations; and ``area``.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> cloth = np.sin(np.indices((128, 128))).sum(axis=0)
    >>> cloth += np.random.default_rng(0).normal(0, 0.2, cloth.shape)
    >>> cloth[86:94, 76:84] = -2
    >>> faults = tf.find_faults(tf.estimate_flow(cloth, cloth[:64, :64]))
    >>> faults[["row", "col"]].round(-1).values.tolist()
    [[90.0, 80.0]]
    """
    flow.geometry.require_plane("Finding faults")
    if "mismatch" not in flow.fields:
        raise ValueError("This flow has no mismatch. Estimate it with a patch of sound texture.")
    if not 0 < threshold < math.inf:
        raise ValueError(f"The threshold must be a positive number of deviations, not {threshold}.")
    require_memory(_BYTES_PER_POINT * math.prod(flow.lattice.shape), NEEDS_WHOLE_FRAME)
    rows = []
    for (number, index), share in equal_parts(enumerate(np.ndindex(flow.frame_shape)), progress):
        frame = flow.frame(*index).compute(progress=share)
        rows.append({"frame": number} | _columns(frame, threshold))
    return make_table(flow, rows).assign(unit=flow.unit)


def _deviations(mismatch: Array, inside: Array) -> Array:
    """From the median of the points `inside`, scaled by their median absolute deviation."""
    values = mismatch[inside & np.isfinite(mismatch)]
    if not len(values):
        return np.zeros_like(mismatch)
    usual = np.median(values)
    deviation = max(1.4826 * np.median(abs(values - usual)), _STEADIEST * usual) + 1e-6
    deviations: Array = np.nan_to_num((mismatch - usual) / deviation)
    return deviations


def _columns(flow: Flow, threshold: float) -> dict[str, Any]:
    # Where the texture is lost altogether, inside its outline, the rim of the hole marks the fault.
    texture = ndimage.binary_fill_holes(np.isfinite(flow.angle))
    reach = radius(flow) * np.fmax(flow.scale, 1)
    # The image's border cuts windows too, but shows no other material.
    inside = depth_inside(texture, flow.pitch) > reach
    if not texture.all():
        inside &= ndimage.distance_transform_edt(texture, flow.pitch) > 2 * reach
    severity = _deviations(flow.mismatch, inside)
    faults, count = ndimage.label(inside & (severity > _REACH * threshold), np.ones((3, 3)))
    is_peak = (severity == ndimage.maximum_filter(severity, 3)) & (severity > threshold)
    peaks = np.flatnonzero(is_peak & (faults > 0))
    peaks = peaks[np.argsort(-severity.flat[peaks], kind="stable")]
    peaks = peaks[np.sort(np.unique(faults.flat[peaks], return_index=True)[1])]
    row, col = flow.positions.reshape(-1, 2)[peaks].T
    cell = math.prod(flow.lattice.step) * math.prod(flow.pixel_size)
    return {
        "row": row,
        "col": col,
        "y": row * flow.pixel_size[0],
        "x": col * flow.pixel_size[1],
        "mismatch": flow.mismatch.flat[peaks],
        "severity": severity.flat[peaks],
        "area": np.bincount(faults.ravel(), minlength=count + 1)[faults.flat[peaks]] * cell,
    }
