"""The tables that the panel offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ....analysis.boundary import angle_to_boundary, default_band
from ....analysis.columns import short_unit
from ....analysis.defects import find_defects
from ....analysis.distribution import angle_distribution
from ....analysis.faults import find_faults
from ....analysis.orientation import parse_axis
from ....analysis.summary import summarize
from ....analysis.timeline import main_axis
from ....analysis.tracks import count_defects, track_defects
from ....core.progress import Progress, part
from ....io.orientationj import distribution_table, vector_field_table
from .inputs import AnalysisInput, Measured
from .plot import DefectsPlot, Plots, ProfilePlot, roses, summary_plots


@dataclass(frozen=True)
class TableKind:
    """One of the tables that Analyze offers: its title, and the function that makes it."""

    title: str
    make: Callable[[AnalysisInput, Progress], Measured]
    #: What to say if it has no rows.
    if_empty: str
    plots: Callable[[Measured], Plots] = roses
    #: The columns that come first on screen, where there is room for only a few.
    headline: tuple[str, ...] = ()
    #: The fields of `Options` that bear on it.
    options: tuple[str, ...] = ()
    uses_regions: bool = True


def chosen_options(measured: Measured) -> dict[str, str]:
    """What the automatic options came to, in words."""
    flow, defects, axis = measured.source.flow, measured.defects, main_axis(measured.source.flow)
    lengths = {"band": default_band(flow)}
    if defects is not None and len(defects):
        lengths |= defects.filter(["radius", "search_range"]).iloc[0].to_dict()
    unit = short_unit(flow.unit)
    chosen = {name: f"automatic: {length:.3g} {unit}" for name, length in lengths.items()}
    chosen["reach"] = f"no limit (in {unit})"
    if axis.name != "frame" and measured.source.options.interval is None:
        chosen["interval"] = f"{axis.step:g} {axis.unit}"
    if "share" in measured.table or not measured.source.has_regions:
        chosen["reference"] = "none"
    return chosen


def _summary(
    source: AnalysisInput,
    progress: Progress,
    by: Literal["texture", "family", "depth"] | None = None,
) -> Measured:
    flow, labels, text = source.flow, source.labels, source.options.axis
    axis = parse_axis(text, flow.image_shape) if text else None
    table = summarize(flow, labels, by=by, reference=source.reference, axis=axis, progress=progress)
    can_be_painted = by is None and source.has_regions and not flow.is_volume
    return Measured(source, table, can_be_painted=can_be_painted)


def _distribution(source: AnalysisInput, progress: Progress) -> Measured:
    start = source.options.reference or 0
    table = angle_distribution(source.flow, source.labels, reference=start, progress=progress)
    return Measured(source, table)


def _boundary(source: AnalysisInput, progress: Progress) -> Measured:
    source.flow.geometry.require_plane("The angle to a boundary")
    flow, labels, options = source.flow, source.boundaries(), source.options
    table = angle_to_boundary(
        flow, labels, band=options.band, max_distance=options.reach, progress=progress
    )
    lines = [one for one in labels if not one.closed] if isinstance(labels, list) else []
    if len(lines) != 1:
        inside = ["inside a region"] * source.has_regions
        where = ", and ".join(inside + ["right of a line, as it was drawn"] * bool(lines))
        return Measured(source, table, f"Distance is negative {where}.")
    down, right = np.diff(lines[0].corners()[[0, -1]], axis=0)[0]
    sides = {"above": right, "below": -right, "right of": down, "left of": -down}
    side = max(sides, key=lambda name: sides[name])
    return Measured(source, table, f"Distance is positive {side} the line.")


def _defects(source: AnalysisInput, progress: Progress, *, tracked: bool) -> Measured:
    flow, options, finding = source.flow, source.options, part(progress, 0, 0.9)
    find = partial(track_defects, search_range=options.search_range) if tracked else find_defects
    defects = find(flow, radius=options.radius, progress=finding)
    counts = count_defects(flow, defects, progress=part(progress, 0.9, 1))
    charges = (defects.drop_duplicates("track") if tracked else defects)["charge"]
    note = f"{(charges > 0).sum():,} positive (red), {(charges < 0).sum():,} negative (blue)"
    return Measured(source, defects, note + (" tracks." if tracked else "."), defects, counts)


def _counts(source: AnalysisInput, progress: Progress) -> Measured:
    measured = _defects(source, progress, tracked=math.prod(source.flow.frame_shape) > 1)
    return replace(measured, table=measured.counts)


def _faults(source: AnalysisInput, progress: Progress) -> Measured:
    faults = find_faults(source.flow, progress=progress)
    return Measured(source, faults, faults=faults)


def _vector_field(source: AnalysisInput, progress: Progress) -> Measured:
    table = vector_field_table(source.flow.compute(progress=progress))
    return Measured(source, table, is_foreign=True)


def _histogram(source: AnalysisInput, progress: Progress) -> Measured:
    return Measured(source, distribution_table(source.flow), is_foreign=True)


_NO_REGIONS = "No region lies on this flow. Paint one, or choose other regions."
_NO_FLOW = "There is no flow here."

_summary_kind = partial(
    TableKind,
    plots=summary_plots,
    headline=(
        *("mean_angle", "order_parameter", "relative_angle", "alignment", "spread"),
        *("helix_angle", "mean_azimuth", "mean_elevation"),
    ),
    options=("reference", "interval", "axis"),
)
_defect_kind = partial(
    TableKind,
    if_empty="This flow has no defects.",
    plots=lambda _: {"Defects": DefectsPlot},
    options=("radius", "search_range", "interval"),
    uses_regions=False,
)

SUMMARY = _summary_kind("Summary", _summary, _NO_REGIONS)
BOUNDARY = TableKind(
    "Angle to boundary",
    _boundary,
    "No region has a boundary inside the image.",
    lambda _: {"Against distance": ProfilePlot},
    ("distance", "mean_angle", "alignment"),
    ("band", "reach", "swap_sides"),
)
DEFECTS = _defect_kind(
    "Defects",
    partial(_defects, tracked=False),
    headline=("charge", "axis"),
    options=("radius", "interval"),
)
TRACKS = _defect_kind(
    "Defect tracks", partial(_defects, tracked=True), headline=("time", "track", "charge", "speed")
)
TABLES = (
    SUMMARY,
    _summary_kind("Summary by texture", partial(_summary, by="texture"), _NO_REGIONS),
    _summary_kind("Summary by crossing family", partial(_summary, by="family"), _NO_FLOW),
    _summary_kind("Volume by depth", partial(_summary, by="depth"), _NO_REGIONS),
    BOUNDARY,
    TableKind("Distribution of angles", _distribution, _NO_REGIONS, options=("reference",)),
    DEFECTS,
    TRACKS,
    _defect_kind("Defect density", _counts, headline=("density", "positive", "negative")),
    TableKind(
        "Faults",
        _faults,
        "This texture has no faults.",
        headline=("severity", "row", "col"),
        uses_regions=False,
    ),
    TableKind("OrientationJ vector field", _vector_field, _NO_FLOW, uses_regions=False),
    TableKind("OrientationJ distribution", _histogram, _NO_FLOW, uses_regions=False),
)
