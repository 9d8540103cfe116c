"""What the tables' columns mean, and their units: for headers, tooltips and the axes of plots."""

from typing import NamedTuple

import pandas as pd

from ..core.geometry import PIXEL

#: The columns that say what a row is of, and measure nothing.
KEYS = ("frame", "time", "depth", "label", "texture", "family", "track")


class Column(NamedTuple):
    """`unit` may hold ``{length}`` and ``{time}``, which each table fills in."""

    unit: str
    meaning: str


_LENGTH, _AREA, _SPEED, _TURN = "{length}", "{length}²", "{length}/{time}", "rad/{length}"
_COLUMNS = {
    "file": Column("", "The image."),
    "folder": Column("", "The image's folder."),
    "frame": Column("", "The frame, counted from 0."),
    "time": Column("{time}", "The time since the first frame."),
    "depth": Column(_LENGTH, "The distance from the first plane."),
    "label": Column("", "The region or boundary. 0 is the whole image."),
    "texture": Column("", "The texture, counted from 1."),
    "family": Column("", "The family of crossing fibres, counted from 1."),
    "fraction": Column("", "This texture's or family's share of the region's signal."),
    "area": Column(_AREA, "The area that this row covers."),
    "signal_share": Column("", "The share of the area that is not background."),
    "flow_share": Column("", "The share of the area that has a direction."),
    "corrected_share": Column("", "The share of the area that was corrected or erased by hand."),
    "mean_angle": Column("°", "The mean direction, counter-clockwise from the x axis."),
    "mean_angle_ci95": Column("°", "Half the width of the mean angle's 95% interval."),
    "spread": Column("°", "The circular standard deviation of the angles."),
    "order_parameter": Column("", "0 for no preferred direction, 1 for perfect alignment."),
    "concentration": Column("", "The κ of the von Mises distribution that has this order."),
    "mean_scale": Column("", "The texture's size, relative to the patch."),
    "mean_stretch": Column("", "How foreshortened the texture is, from 1 up."),
    "mean_crossing": Column("°", "The angle between the texture's two families of lines."),
    "mean_shear": Column("°", "How far those families are from square."),
    "mean_spacing": Column(_LENGTH, "The distance at which the fibres or lines repeat."),
    "mean_cross_spacing": Column(_LENGTH, "The same, for the second family of lines."),
    "line_count": Column("1/{length}", "Threads, courses or stripes in a unit of length."),
    "cross_line_count": Column("1/{length}", "The same, for the second family of lines."),
    "mean_mismatch": Column("", "How unlike the patch the texture is, as a share of its contrast."),
    "mismatch": Column("", "How unlike the patch the fault is, as a share of the contrast."),
    "severity": Column("", "The fault's mismatch, over the median."),
    "mean_width": Column(_LENGTH, "The width of the fibres."),
    "mean_bend": Column(_TURN, "How fast the angle turns along the flow."),
    "mean_splay": Column(_TURN, "How fast the angle turns across the flow."),
    "mean_curvature": Column(_TURN, "Bend and splay together."),
    "correlation_length": Column(_LENGTH, "The distance at which the correlation is a half."),
    "period": Column("°", "The turn after which a direction is the same."),
    "aspect_ratio": Column("", "The region's length over its width."),
    "reference_angle": Column("°", "The region's long axis, or the angle that was given."),
    "relative_angle": Column("°", "From the reference to the mean angle: 0 along, 90 across."),
    "alignment": Column("", "+1 if all lies along the reference or boundary, -1 if across it."),
    "volume": Column("{length}³", "The volume that this row covers."),
    "mean_azimuth": Column("°", "The mean direction seen along z, counter-clockwise from x."),
    "mean_elevation": Column("°", "How far the mean direction rises out of the image plane."),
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
    "settings": Column("", "How the flow was measured."),
    "angle": Column("°", "The centre of the bin."),
    "share": Column("", "The share of the fibres in this bin."),
    "distance": Column(_LENGTH, "The band's centre: negative in a region, or right of a line."),
    "parallel_share": Column("", "The share of the fibres within 30° of the boundary."),
    "perpendicular_share": Column("", "The share of the fibres over 60° from the boundary."),
    "row": Column("px", "The position, down the image."),
    "col": Column("px", "The position, across the image."),
    "y": Column(_LENGTH, "The position, down the image."),
    "x": Column(_LENGTH, "The position, across the image."),
    "charge": Column("", "The turns that the flow makes around the defect."),
    "axis": Column("°", "The direction of a +1/2 defect's tail, or of an arm of a -1/2."),
    "fit": Column("", "1 for an ideal defect."),
    "radius": Column(_LENGTH, "The loop on which a defect had to show."),
    "track": Column("", "The same number for one defect in all its frames."),
    "speed": Column(_SPEED, "From the defect's places before and after; farther if it is slow."),
    "heading": Column("°", "Where the defect is moving, counter-clockwise from the x axis."),
    "search_range": Column(_LENGTH, "The farthest that a defect could move between frames."),
    "positive": Column("", "The number of defects with a positive charge."),
    "negative": Column("", "The number of defects with a negative charge."),
    "density": Column(f"1/{_AREA}", "The number of defects, over the area that has texture."),
    "positive_speed": Column(_SPEED, "The mean speed of the positive defects."),
    "negative_speed": Column(_SPEED, "The mean speed of the negative defects."),
}
_TO_BOUNDARY = "The mean angle to the boundary: 0 along it, 90 across it, 45 for no preference."


def meaning(name: str, table: pd.DataFrame) -> str:
    """A sentence on a column; empty if it is not one of ours."""
    if name == "mean_angle" and "distance" in table:
        return _TO_BOUNDARY
    return _COLUMNS[name].meaning if name in _COLUMNS else ""


def unit_of(name: str, table: pd.DataFrame) -> str:
    """A column's unit; empty if it has none, or if the rows differ in it."""
    unit = _COLUMNS[name].unit if name in _COLUMNS else ""
    for field, column in (("{length}", "unit"), ("{time}", "time_unit")):
        if field in unit:
            stated = list(table[column].unique()) if column in table else []
            if len(stated) != 1:
                return ""
            unit = unit.replace(field, short_unit(str(stated[0])))
    return unit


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
