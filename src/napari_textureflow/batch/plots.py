"""The figures that go with one flow's tables."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from ..analysis.labels import Labels, enclosing
from ..core.flow import Flow
from ..pictures.pages import Page
from .backdrop import backdrop_of
from .inputs import Source


def figures(
    flow: Flow,
    image: Source,
    labels: Labels,
    tables: Mapping[str, pd.DataFrame],
    columns: list[str],
    band: float | None,
    reach: float | None,
) -> Iterator[tuple[str, Callable[[Path], None]]]:
    """The name of each figure, and a function that saves it. They show the first frame."""
    page = Page(flow, labels=labels, **backdrop_of(flow, image)._asdict())
    summary = tables["summary"]
    if flow.is_volume:
        yield "directions", page.save_directions
    for column in columns:
        if column not in summary.select_dtypes("number"):
            raise ValueError(f"The summary has no column of numbers that is named {column!r}.")
        if summary["frame"].nunique() > 1 or (flow.is_volume and "depth" in summary):
            yield column, partial(page.save_trend, summary=summary, column=column)
        elif enclosing(labels) is not None:
            yield column, partial(page.save_regions, summary=summary, column=column)
    if "boundary" in tables:
        yield "boundary", partial(page.save_boundary, band=band, max_distance=reach)
    if "density" in tables:
        defects = tables["defects"]
        yield "defects", partial(page.save_defects, defects=defects, counts=tables["density"])
