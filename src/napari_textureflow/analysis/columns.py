"""What the tables' columns mean, and their units: for headers, tooltips and the axes of plots."""

import math
from typing import NamedTuple

import pandas as pd

from ..core.angles import AXIAL
from ..core.geometry import PIXEL

#: The columns that say what a row is of, and measure nothing.
KEYS = ("frame", "time", "depth", "label", "texture", "family", "track")
#: The columns that are angles on a circle, each with its period, or None for the table's.
_PERIODS = {
    **dict.fromkeys(("angle", "mean_angle")),
    **dict.fromkeys(("mean_azimuth", "reference_angle", "helix_angle"), AXIAL),
    "heading": 360.0,
}


class Column(NamedTuple):
    """`unit` may hold ``{length}`` and ``{time}``, which each table fills in.

    The manual adds the `definition`, in the symbols of docs/analysis.md, to the `meaning`.
    """

    unit: str
    meaning: str
    definition: str = ""


_LENGTH, _AREA, _SPEED, _TURN = "{length}", "{length}²", "{length}/{time}", "rad/{length}"
COLUMNS = {
    "file": Column("", "The image."),
    "folder": Column("", "The image's folder."),
    "scene": Column("", "The image's scene, if some files have several."),
    "flow": Column("", "The saved flow that was summarised."),
    "condition": Column("", "The uppermost folder in which the images' paths differ."),
    "animal": Column("", "The condition's subfolder."),
    "frame": Column(
        "",
        "The frame, counted from 0.",
        "With several leading axes, `axis_0`, `axis_1`, ... give its index on each.",
    ),
    "time": Column("{time}", "The time since the first frame."),
    "depth": Column(_LENGTH, "The distance from the first plane."),
    "label": Column("", "The region or boundary. 0 is the whole image."),
    "texture": Column("", "The texture, counted from 1."),
    "family": Column("", "The family of crossing fibres, counted from 1."),
    "fraction": Column(
        "", "This texture's or family's share of the region's signal.", "It is weighted by s w."
    ),
    "area": Column(_AREA, "The area that this row covers."),
    "signal_share": Column("", "The share of the area that is not background."),
    "flow_share": Column(
        "",
        "The share of the area that has a direction.",
        "Inferred ones count. Gaps between fibres have one, so this is not their cover.",
    ),
    "total_signal": Column(
        "",
        "How much fibre or texture the row rests on.",
        "Σ s, over its pixels. It weights the regions in an image's mean order.",
    ),
    "corrected_share": Column("", "The share of the area that was corrected or erased by hand."),
    "mean_angle": Column(
        "°",
        "The mean direction, counter-clockwise from the x axis.",
        "arg Z · P / 2π, in [0, P). In a table of bands, the mean angle δ to the boundary: 0 "
        "along it, 90 across it, 45 for no preference.",
    ),
    "mean_angle_ci95": Column(
        "°", "Half the width of the mean angle's 95% interval.", "P / 2 if any mean is possible."
    ),
    "spread": Column(
        "°", "The circular standard deviation of the angles.", "√(-2 ln |Z|) · P / 2π."
    ),
    "order_parameter": Column(
        "",
        "0 for no preferred direction, 1 for perfect alignment.",
        "|Z|. In a volume, (3 `eigenvalue_1` - 1) / 2.",
    ),
    "concentration": Column(
        "",
        "The κ of the von Mises distribution that has this order.",
        "It solves I₁(κ) / I₀(κ) = |Z|.",
    ),
    "mean_scale": Column("", "The texture's size, relative to the patch."),
    "mean_stretch": Column("", "How foreshortened the texture is, from 1 up."),
    "mean_crossing": Column(
        "°",
        "The angle between the texture's two families of lines.",
        "⟨`cross_angle` - `angle`⟩, from 0 to 180.",
    ),
    "mean_shear": Column("°", "How far those families are from square."),
    "mean_spacing": Column(
        _LENGTH,
        "The distance at which the fibres or lines repeat.",
        "Of counted fibres, NaN if under 10% of the directions have one.",
    ),
    "mean_cross_spacing": Column(_LENGTH, "The same, for the second family of lines."),
    "line_count": Column(
        "1/{length}", "Threads, courses or stripes in a unit of length.", "1 / `mean_spacing`."
    ),
    "cross_line_count": Column("1/{length}", "The same, for the second family of lines."),
    "mean_mismatch": Column("", "How unlike the patch the texture is, as a share of its contrast."),
    "mismatch": Column("", "How unlike the patch the fault is, as a share of the contrast."),
    "severity": Column("", "Robust standard deviations of its mismatch above the median."),
    "mean_width": Column(
        _LENGTH, "The width of the fibres.", "NaN if under 10% of the directions have one."
    ),
    "mean_bend": Column(
        _TURN, "How fast the angle turns along the flow.", "⟨|`kappa_t`|⟩; NaN if P < 180."
    ),
    "mean_splay": Column(
        _TURN, "How fast the angle turns across the flow.", "⟨|`kappa_n`|⟩; NaN if P < 180."
    ),
    "mean_curvature": Column(
        _TURN, "Bend and splay together.", "⟨√(`kappa_t`² + `kappa_n`²)⟩, for any period."
    ),
    "correlation_length": Column(
        _LENGTH,
        "The distance at which the correlation is a half.",
        "The least such; NaN if the flow is uniform, or it stays higher.",
    ),
    "period": Column(
        "°",
        "The turn after which a direction is the same.",
        "Textures with different periods are pooled at their greatest common divisor.",
    ),
    "aspect_ratio": Column(
        "",
        "The region's length over its width.",
        "It is that of the ellipse with the region's second moments.",
    ),
    "reference_angle": Column(
        "°",
        "The region's long axis, or the angle that was given.",
        "The axis is NaN under an `aspect_ratio` of 1.05, and for the whole image.",
    ),
    "relative_angle": Column("°", "From the reference to the mean angle: 0 along, 90 across."),
    "alignment": Column(
        "",
        "+1 if all lies along the reference or boundary, -1 if across it.",
        "|Z| cos(2π `relative_angle` / P). In a band, the real part of Z, with angles taken "
        "from the tangent.",
    ),
    "volume": Column("{length}³", "The volume that this row covers."),
    "mean_azimuth": Column(
        "°",
        "The mean direction seen along z, counter-clockwise from x.",
        "It is the first eigenvector's; NaN if the first two eigenvalues are within 0.02.",
    ),
    "mean_elevation": Column(
        "°",
        "How far the mean direction rises out of the image plane.",
        "Its sign flips where the azimuth wraps.",
    ),
    **{
        f"eigenvalue_{rank}": Column("", f"The orientation tensor's {name} eigenvalue.")
        for rank, name in enumerate(("largest", "middle", "least"), start=1)
    },
    **{
        f"a_{i}{j}": Column("", f"The orientation tensor: the mean of n_{i} n_{j}, by length.")
        for i, j in ("zz", "zy", "zx", "yy", "yx", "xx")
    },
    "mean_twist": Column(_TURN, "How fast fibres turn about their neighbours; + is right-handed."),
    "helix_angle": Column("°", "0 around the axis, ±90 along it; + is right-handed."),
    "axial_blur": Column("", "The ratio of axial to lateral blur that was undone."),
    "unit": Column("", "The unit of length."),
    "time_unit": Column("", "The unit of time."),
    "relaxed": Column("", "Whether the flow was relaxed."),
    "settings": Column("", "How the flow was measured.", "It is JSON."),
    "angle": Column("°", "The centre of the bin."),
    "share": Column("", "The share of the fibres in this bin."),
    "distance": Column(_LENGTH, "The band's centre: negative in a region, or right of a line."),
    "parallel_share": Column("", "The share of the fibres within 30° of the boundary."),
    "perpendicular_share": Column("", "The share of the fibres over 60° from the boundary."),
    "row": Column("px", "The position, down the image."),
    "col": Column("px", "The position, across the image."),
    "y": Column(_LENGTH, "The position, down the image."),
    "x": Column(_LENGTH, "The position, across the image."),
    "charge": Column(
        "", "The turns that the flow makes around the defect.", "q, a multiple of P / 360."
    ),
    "axis": Column(
        "°",
        "The direction of a +1/2 defect's tail, or of an arm of a -1/2.",
        "The angle of a ray that the flow runs along, modulo P / |1 - q|; NaN for +1.",
    ),
    "fit": Column(
        "",
        "1 for an ideal defect.",
        "|Σ z exp(-i n b)| / Σ |z| on a loop, where b is the bearing and n = 360 q / P.",
    ),
    "radius": Column(_LENGTH, "The loop on which a defect had to show."),
    "track": Column("", "The same number for one defect in all its frames."),
    "speed": Column(
        _SPEED,
        "From the defect's places before and after; farther if it is slow.",
        "NaN in a track of one point. Without a frame interval, it is per frame.",
    ),
    "heading": Column("°", "Where the defect is moving, counter-clockwise from the x axis."),
    "search_range": Column(
        _LENGTH,
        "The farthest that a defect could move between frames.",
        "Unless given, half the spacing of like defects or, if less, 3 times the 90th "
        "percentile of the steps found with that; but at least `radius`.",
    ),
    "positive": Column("", "The number of defects with a positive charge."),
    "negative": Column("", "The number of defects with a negative charge."),
    "density": Column(
        f"1/{_AREA}",
        "The number of defects, over the area that has texture.",
        "Gaps in that area are closed up to a radius of 4 steps, or of 4.8 fibre widths if that"
        " is more.",
    ),
    "positive_speed": Column(_SPEED, "The mean speed of the positive defects."),
    "negative_speed": Column(_SPEED, "The mean speed of the negative defects."),
}
_TO_BOUNDARY = "The mean angle to the boundary: 0 along it, 90 across it, 45 for no preference."


def meaning(name: str, table: pd.DataFrame) -> str:
    """A sentence on a column; empty if it is not one of ours."""
    if name == "mean_angle" and "distance" in table:
        return _TO_BOUNDARY
    return COLUMNS[name].meaning if name in COLUMNS else ""


def unit_of(name: str, table: pd.DataFrame) -> str:
    """A column's unit; empty if it has none, or if the rows differ in it."""
    unit = COLUMNS[name].unit if name in COLUMNS else ""
    for field, column in (("{length}", "unit"), ("{time}", "time_unit")):
        if field in unit:
            stated = list(table[column].unique()) if column in table else []
            if len(stated) != 1:
                return ""
            unit = unit.replace(field, short_unit(str(stated[0])))
    return unit


def period_of(name: str, table: pd.DataFrame) -> float:
    """The period of a column of angles; infinite for a linear column."""
    # Against distance, angles are to a boundary, and run from along it to across it.
    if name not in _PERIODS or "distance" in table:
        return math.inf
    if own := _PERIODS[name]:
        return own
    periods = table["period"].dropna().unique() if "period" in table else []
    if len(periods) > 1:
        raise ValueError("These angles have different periods, so they cannot be compared.")
    return float(periods[0]) if len(periods) else AXIAL


def circle_start(values: pd.Series, period: float) -> float:
    """Where the range of these angles begins: at 0, unless they have a sign."""
    return -period / 2 if (values < 0).any() else 0.0


def short_unit(unit: str) -> str:
    """A unit as it is written after a number."""
    return "px" if unit == PIXEL else unit


def heading(name: str, table: pd.DataFrame) -> str:
    """A column's name in words, with its unit: "Mean width (µm)"."""
    words, unit = name.replace("_", " "), unit_of(name, table)
    words = name if name.startswith("a_") else words[:1].upper() + words[1:]  # a symbol, or words
    return words + (f" ({unit})" if unit else "")


def measurements(table: pd.DataFrame) -> list[str]:
    """The columns that hold measured numbers, and are not empty."""
    numbers = table.select_dtypes("number").dropna(axis=1, how="all")
    return [n for n in numbers if n not in (*KEYS, "period") and not n.startswith("axis_")]
