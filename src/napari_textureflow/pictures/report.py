"""A study's report: one HTML page that needs no other file."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ..analysis.compare import Observations
from ..core.angles import AXIAL
from ..core.atomic import atomic_path
from .comparison import comparison_figure
from .figures import draw_wheel

_DPI = 200


class Miniature(NamedTuple):
    """One image in a report."""

    condition: str
    name: str
    #: Its rows of the study's table.
    rows: pd.DataFrame
    jpeg: bytes


def save_report(
    path: str | Path,
    compared: Sequence[Observations],
    roses: Mapping[Any, pd.DataFrame],
    images: Sequence[Miniature],
    methods: str,
    warnings: Sequence[str],
) -> None:
    """Write the page. A failure leaves the old file."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "brief": _brief}
    sections = [
        {
            "heading": one.heading,
            "per": one.per,
            "png": _png(comparison_figure(one, roses)),
            "pairs": one.compare().to_dict("records") if len(one.conditions) > 1 else [],
        }
        for one in compared
    ]
    periods = sorted({period for one in images for period in one.rows.get("period", [AXIAL])})
    in_space = any("mean_azimuth" in one.rows for one in images)
    page = environment.get_template("report.html.jinja").render(
        sections=sections,
        images=[(one, [_mean(one.rows, each) for each in compared]) for one in images],
        wheels=[_wheel(period, in_space) for period in periods],
        in_space=in_space,
        methods=methods,
        warnings=warnings,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _mean(rows: pd.DataFrame, like: Observations) -> float:
    """An image's mean, as it entered a comparison."""
    if rows.empty or like.column not in rows:
        return math.nan
    return float(Observations.of(rows, like.column, period=like.period).means["value"].mean())


def _wheel(period: float, in_space: bool) -> bytes:
    figure = Figure((1.3, 1.3))
    draw_wheel(figure.add_axes((0, 0, 1, 1)), period, in_space=in_space)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    return file.getvalue()


def _brief(number: float) -> str:
    if not math.isfinite(number):
        return "\N{EN DASH}"
    return format(number, ",.0f" if abs(number) >= 1000 else ".3g").replace(
        "-", "\N{MINUS SIGN}", 1 * (number < 0)
    )
