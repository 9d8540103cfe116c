"""One row of statistics for each region of each frame. docs/analysis.md has the formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from ..compute.graph import require_memory
from ..core import angles
from ..core.arrays import Array
from ..core.fields import FIELDS
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from .blocks import Block, Extents, Frame, each_frame
from .correlation import Pairs, correlation_lengths
from .curvature import curvatures
from .families import Families
from .interval import count_strips, half_widths, part_sums
from .labels import Labels, enclosing
from .orientation import Axis, summarize_volume
from .reference import Reference, check_reference, relative_columns
from .resolution import detail_size
from .tables import make_table
from .weights import Weights, counts_fibres, flow_period, mean_and_order, ratio

_BYTES_PER_REGION = 4000
#: Counted fibres get a mean size if at least this share of a region's directions have one.
_KNOWN = 0.1
#: The fields whose means are reported, each with the power of length in its unit.
_MEANS = {name: field.length_power for name, field in FIELDS.items() if field.summarized}


def summarize(
    flow: Flow,
    labels: Labels = None,
    *,
    by: Literal["texture", "family", "depth"] | None = None,
    reference: Reference = "axis",
    axis: Axis | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Compute the circular statistics [1]_ of a flow, for each frame and region.

    For a volume it gives the orientation tensor instead, and what follows from it.

    Parameters
    ----------
    flow : Flow
        A lazy flow is read block by block.
    labels : (H, W) or (*frames, H, W) array, or list of Shape, optional
        A label image or a mask, in memory or lazy; the result of `find_regions`; or shapes, which
        may overlap. By default the whole image is one region, with the label 0. A volume takes
        a ``(Z, Y, X)`` or ``(*frames, Z, Y, X)`` array.
    by : {"texture", "family", "depth"}, optional
        Split each row by texture, or by family of crossing directions; or a volume's by depth.
    reference : float or "axis", optional
        What ``relative_angle`` and ``alignment`` are measured from: each region's long axis, or
        this angle in degrees.
    axis : (2, 3) array_like, optional
        Two points ``(z, y, x)`` in a volume's voxels. It adds the mean `helix_angle` about them.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each frame and label, with lengths in the flow's unit. What cannot be measured in
        a region is NaN. docs/reference/columns.md defines the columns.

    Notes
    -----
    - Each pixel of a region counts once, with the values of the lattice cell that it lies in, so a
      label smaller than a cell gets that cell's values.
    - A region with no signal, or none of a patch's texture, gets NaN for every statistic. Its area
      and shares stay true.
    - Open shapes are no regions. With only those, the summary is of the whole image.
    - Another program's table of vectors does not give its image's size, so there the labels may
      differ from the flow's size by less than a step. Pixels that a flow does not reach are
      background.

    References
    ----------
    .. [1] K. V. Mardia and P. E. Jupp, Directional Statistics, Wiley, 2000.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow = tf.Flow.from_angles([[0, 60], [0, 60]])
    >>> tf.summarize(flow)[["mean_angle", "order_parameter"]].round(2)
       mean_angle  order_parameter
    0        30.0              0.5
    """
    if flow.is_volume:
        return _with_origin(summarize_volume(flow, labels, by, axis, progress), flow)
    if axis is not None or by == "depth":
        flow.geometry.require_volume("A summary by depth, or about an axis,")
    if by not in (None, "texture", "family"):
        raise ValueError(f"by must be 'texture', 'family' or None, not {by!r}.")
    check_reference(reference)
    rows, families = [], None
    for frame in each_frame(flow, enclosing(labels), progress):
        require_memory(_BYTES_PER_REGION * len(frame.extents.regions))
        linked = 0.4 if by == "family" else 0
        if by == "family":
            families = Families.link(frame, families, part(frame.progress, 0, linked))
        add_up = partial(_add_up, extents=frame.extents, by=by, families=families)
        blocks = frame.map(add_up, part(frame.progress, linked, 1))
        groups = list(zip(*blocks, strict=True))
        rows.append(_frame_rows(frame, groups, by, reference))
    return _with_origin(make_table(flow, rows), flow)


def _with_origin(table: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    settings = flow.settings.model_dump_json()
    return table.assign(unit=flow.unit, relaxed=flow.relaxed, settings=settings)


@dataclass(frozen=True)
class _Sums:
    """What one block adds to its regions, for one texture or family or for all."""

    period: float
    regions: Array
    totals: dict[str, Array]
    pairs: Pairs


def _add_up(
    block: Block, extents: Extents, by: str | None, families: Families | None
) -> list[_Sums]:
    flow = block.flow
    if families is not None:
        groups = families.split(block)
    elif by == "texture":
        texture = flow.fields.get("texture", np.uint8(1))
        groups = [
            Weights(flow, one.period, texture == k + 1) for k, one in enumerate(flow.textures)
        ]
    else:
        groups = [Weights(flow, flow_period(flow))]
    return [
        _Sums(
            one.period, block.regions, _totals(block, one, extents), Pairs.of(block, one.director)
        )
        for one in groups
    ]


def _totals(block: Block, weights: Weights, extents: Extents) -> dict[str, Array]:
    flow = block.flow
    # By length, so that one wide structure does not outweigh the many thin fibres beside it.
    shares = weights.shares * weights.signal if counts_fibres(flow) else weights.shares
    totals = {
        "signal": block.total((weights.signal > 0) | np.isfinite(flow.angle)),
        "flow": block.total(weights.has_flow),
        "corrected": block.total(flow.corrected | flow.erased),
        "measured": block.total(weights.measured),
        "directed": block.total(weights.directed),
        "shares": block.total(shares.sum(axis=0)),
        "squares": block.total(weights.mass**2),
        "parts": part_sums(block, weights, extents),
    }
    bend, splay = curvatures(flow, weights.period)
    quantities = {name: flow.fields[name] for name in _MEANS if name in flow.fields}
    quantities["curvature"] = np.sqrt(bend**2 + splay**2)
    if weights.period >= angles.AXIAL:  # otherwise "along" and "across" could be swapped
        quantities |= {"bend": abs(bend), "splay": abs(splay)}
    for name, values in quantities.items():
        known = shares * np.isfinite(values)
        weighted = known * np.fmax(values, 0)
        totals[name] = np.column_stack([block.total(one.sum(axis=0)) for one in (weighted, known)])
    return totals


def _frame_rows(
    frame: Frame, groups: Sequence[Sequence[_Sums]], by: str | None, reference: Reference
) -> dict[str, Any]:
    """The columns of one frame, with each region's groups next to each other."""
    statistics = [_statistics(frame, group, reference) for group in groups]
    columns = {name: np.column_stack([one[name] for one in statistics]) for name in statistics[0]}
    mass = columns["total_signal"]
    keys = {"frame": frame.index, "label": np.repeat(frame.labels, len(groups))}
    if by is not None:
        keys[by] = np.tile(np.arange(len(groups)) + 1, len(mass))
        keys["fraction"] = ratio(mass, mass.sum(axis=1, keepdims=True)).ravel()
    return keys | {name: values.ravel() for name, values in columns.items()}


def _statistics(frame: Frame, blocks: Sequence[_Sums], reference: Reference) -> dict[str, Array]:
    flow, extents, period = frame.flow, frame.extents, blocks[0].period
    totals = {
        name: extents.add_up([(one.regions, one.totals[name]) for one in blocks])
        for name in blocks[0].totals
    }
    unknown = np.zeros((len(extents.regions), 2))

    def mean(name: str) -> Array:
        return ratio(*totals.get(name, unknown).T)

    def size(name: str) -> Array:
        least = _KNOWN if counts_fibres(flow) else 0
        known = totals.get(name, unknown)[:, 1] >= least * totals["shares"]
        return np.where(known, mean(name), np.nan)

    mass, x, y = totals["parts"].sum(axis=2).T
    angle, order = mean_and_order(
        flow, period, x + 1j * y, mass, totals["measured"], totals["directed"]
    )
    lengths = correlation_lengths(flow, extents, [one.pairs for one in blocks])
    sizes = (extents.stops - extents.starts) * np.divide(flow.pixel_size, flow.pixel_length)
    degrees = period / (2 * np.pi)  # per radian of phase
    per_unit = np.array(1 / flow.pixel_length)
    pixel_area = math.prod(flow.pixel_size)
    # Kish's effective size: the gaps between fibres count for little.
    filled = ratio(mass**2, totals["squares"]) * pixel_area / flow.pixel_length**2
    strips = count_strips(filled, sizes, angle, detail_size(flow))
    with np.errstate(divide="ignore"):
        spread = np.sqrt(2 * np.log(1 / order))
    return {
        "area": extents.pixels * pixel_area,
        "signal_share": ratio(totals["signal"], extents.pixels),
        "flow_share": ratio(totals["flow"], extents.pixels),
        "corrected_share": ratio(totals["corrected"], extents.pixels),
        "mean_angle": angle,
        "mean_angle_ci95": half_widths(totals["parts"], sizes, lengths, strips)
        * np.where(np.isnan(angle), np.nan, degrees),
        "spread": spread * degrees,
        "order_parameter": order,
        "concentration": _concentration(order),
        **{f"mean_{name}": size(name) * flow.pixel_length**power for name, power in _MEANS.items()},
        "line_count": ratio(per_unit, size("spacing")),
        "cross_line_count": ratio(per_unit, size("cross_spacing")),
        "mean_bend": mean("bend") / flow.pixel_length,
        "mean_splay": mean("splay") / flow.pixel_length,
        "mean_curvature": mean("curvature") / flow.pixel_length,
        "correlation_length": lengths * flow.pixel_length,
        "period": np.full(len(mass), period),
        **relative_columns(frame, reference, angle, order, period),
        "total_signal": mass,
    }


def _concentration(order: Array) -> Array:
    """The von Mises kappa that solves ``I1(kappa) / I0(kappa) = order``."""
    kappa = np.concatenate([[0], np.geomspace(1e-3, 1e6, 4096)])
    resultant = special.i1e(kappa) / special.i0e(kappa)
    # kappa (1 - order) runs smoothly from 0 to a half, so it interpolates well.
    smooth = np.interp(order, resultant, kappa * (1 - resultant))
    return np.where(order > resultant[-1], np.inf, ratio(smooth, 1 - order))
