"""The singularities of a flow: points around which its angle winds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..compute.graph import require_memory
from ..core import angles
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, part, silent
from ..core.shapes import expand
from ..measure.sampling import spread
from .resolution import detail_size, measuring_step, middle, thinned
from .tables import NEEDS_WHOLE_FRAME, check_length, make_table
from .weights import flow_period
from .windings import DefectFinder

#: The radii that are tried, in units of `detail_size`. They double at every second one.
_RADII = 1.25 * np.sqrt(2) ** np.arange(7)
#: A count is noise if only the first share of it is left at twice the radius, and stable if the
#: second is. Pure noise keeps a quarter.
_NOISY, _STABLE = 0.45, 0.72
#: The radius is chosen from this many frames, and this many rows and columns in the middle of each.
SAMPLED_FRAMES = 4
_SAMPLED_SIDE = 768
_BYTES_PER_POINT = 250


def find_defects(
    flow: Flow, *, radius: float | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Find the topological defects of a flow: the points around which its angle winds.

    Parameters
    ----------
    flow : Flow
        A lazy flow is read one frame at a time.
    radius : float, optional
        The radius of the loop on which a defect must show, in the flow's unit. Defects that are
        closer than this count as one, or cancel. By default it is the smallest at which their
        number is stable, and the same for all frames. To compare flows, use `choose_radius`.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each defect, as trackpy can link them: ``frame``; ``row`` and ``col`` in pixels;
        ``y`` and ``x`` in the flow's unit; ``charge``; ``axis``, the angle of a ray that the flow
        runs along; ``fit``, from 0 to 1; ``radius``.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> rows, cols = np.mgrid[:40, :40] - 19.5
    >>> comet = tf.Flow.from_angles(np.degrees(np.arctan2(-rows, cols)) / 2)
    >>> tf.find_defects(comet)[["row", "col", "charge"]].round(1)
        row   col  charge
    0  19.5  19.5     0.5
    """
    flow.geometry.require_plane("Finding defects")
    check_length("radius", radius)
    flow = thinned(flow, measuring_step(flow))
    require_memory(_BYTES_PER_POINT * math.prod(flow.lattice.shape), NEEDS_WHOLE_FRAME)
    frames = [flow.frame(*index) for index in np.ndindex(flow.frame_shape)]
    choosing = 1 / (1 + len(frames)) if radius is None else 0
    if radius is None:
        radius = choose_radius([flow], progress=part(progress, 0, choosing))
    elif radius > (most := max(np.multiply(flow.image_shape, flow.pixel_size))):
        raise ValueError(f"The radius must be smaller than the image, {most:g} {flow.unit}.")
    radius = max(radius, max(flow.pitch) * flow.pixel_length)
    rows = []
    for (index, frame), share in equal_parts(enumerate(frames), part(progress, choosing, 1)):
        finder = DefectFinder(frame.compute(progress=part(share, 0, 0.5)))
        rows.append({"frame": index} | _columns(finder, radius / flow.pixel_length))
        share(1.0)
    return make_table(flow, rows).assign(radius=radius, unit=flow.unit)


def choose_radius(flows: Sequence[Flow], *, progress: Progress = silent) -> float:
    """Choose one radius for `find_defects` on several flows, so that their counts compare.

    Parameters
    ----------
    flows : sequence of Flow
        All in one unit. Up to four of their frames are sampled.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    float
        The smallest radius, in that unit, at which the defects are no longer mostly noise.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> tf.choose_radius([tf.Flow.from_angles(np.zeros((40, 40)), step=4)])
    5.0
    """
    for flow in flows:
        flow.geometry.require_plane("Finding defects")
    if len({flow.unit for flow in flows}) != 1:
        raise ValueError("Give one or more flows, all in the same unit of length.")
    flows = spread(flows, SAMPLED_FRAMES)
    frames = [(flow, index) for flow in flows for index in np.ndindex(flow.frame_shape)]
    sample = frames[:: math.ceil(len(frames) / SAMPLED_FRAMES)]
    finders = [
        DefectFinder(_sampled_part(flow.frame(*index)).compute(progress=part(progress, 0, 0)))
        for flow, index in sample
    ]
    radii, counts = _RADII * max(detail_size(flow) * flow.pixel_length for flow in flows), []
    # The radius grows smoothly with the noise, so that similar images get similar radii.
    radius, noisiness = float(radii[0]), 1.0
    for index, tried in enumerate(radii):
        found = (one.defects(tried / one.flow.pixel_length) for one in finders)
        counts.append(sum(len(one.windings) for one in found))
        progress((index + 1) / len(radii))
        if index >= 2:
            kept = counts[-1] / counts[-3] if counts[-3] else 1.0
            noisiness *= float(np.interp(kept, (_NOISY, _STABLE), (1, 0)))
            radius *= math.sqrt(2) ** noisiness
        if noisiness == 0:
            break
    return radius


def defect_rays(flow: Flow, defects: pd.DataFrame) -> tuple[Array, Array]:
    """The rays along which the flow points straight away from a defect: their rows and angles."""
    axis, charge = (defects[name].to_numpy(float) for name in ("axis", "charge"))
    counts = np.rint(abs(1 - charge) * 360 / flow_period(flow) * np.isfinite(axis)).astype(int)
    owner, rank = expand(np.zeros_like(counts), counts)
    return owner, axis[owner] + 360 * rank / counts[owner]


def _sampled_part(flow: Flow) -> Flow:
    return middle(thinned(flow, measuring_step(flow)), _SAMPLED_SIDE)


def _columns(finder: DefectFinder, radius: float) -> dict[str, Any]:
    flow, period = finder.flow, finder.period
    _, windings, match = defects = finder.defects(radius)
    places = finder.centres(defects, radius)
    row, col = (places * flow.lattice.step + flow.lattice.origin).T
    charge = windings * period / 360
    # The angle is charge * phi + offset, which equals phi on the axis.
    offset = np.angle(match) * period / (2 * np.pi)
    lag = np.where(np.isclose(charge, 1), np.nan, 1 - charge)
    return {
        "row": row,
        "col": col,
        "y": row * flow.pixel_size[0],
        "x": col * flow.pixel_size[1],
        "charge": charge,
        "axis": angles.wrap(offset / lag, period / abs(lag)),
        "fit": abs(match),
    }
