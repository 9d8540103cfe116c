"""A flow as a plain table with a row for each vector (``.tflow.csv``)."""

import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.angles import AXIAL
from ..core.arrays import Array
from ..core.fields import FIELDS, MAX_TEXTURES
from ..core.flow import Flow, Texture
from ..core.progress import Progress, part
from ..vectors import PHYSICAL_PLACES, PLACES, flow_from_vectors, frame_labels, vector_table
from . import orientationj
from .header import DamagedFileError, Header, describe, read_header
from .tables import TextTable, read_table, save_table

_NEEDED = ("row", "col", "angle")
# The column whose first cell holds the flow's header. A comment line would trip other readers.
_HEADER = "textureflow"
_POINTS_AT_A_TIME = 20_000


def save(flow: Flow, path: Path, progress: Progress) -> None:
    """Write a ``.tflow.csv``."""
    save_table(_parts(flow, progress), path)


def load(path: Path) -> Flow:
    """Read a ``.tflow.csv``, a table like it, or OrientationJ's table of vectors."""
    table = read_table(path, [_NEEDED, *orientationj.LAYOUTS])
    if not all(name in table for name in _NEEDED):
        return _on_lattice(orientationj.vector_columns(table), path)
    frames = [name for name in table.cells if name == "frame" or name.startswith("axis_")]
    places = [*PLACES, *PHYSICAL_PLACES][0 if "elevation" in table else 1 :]
    columns = table.numbers([*frames, *places, "direction", *FIELDS, "period"])
    if (stored := _stored_header(table)) is None:
        return _on_lattice(columns, path, **_attributes(columns, table))
    header = read_header(stored, path)
    # The points that have no row are all background, or all not measured.
    signal = np.float32(0 if stored.get("background") else np.nan)
    like = header.flow({"signal": np.broadcast_to(signal, header.shape("signal"))})
    return _on_lattice(columns, path, like=like)


def load_header(path: Path) -> Header:
    """The header of a ``.tflow.csv``."""
    return read_header(_stored_header(read_table(path, [_NEEDED])), path)


def _parts(flow: Flow, progress: Progress) -> Iterator[pd.DataFrame]:
    if flow.is_lazy:
        flow = flow.compute(progress=part(progress, 0, 0.5))
        progress = part(progress, 0.5, 1)
    description = json.dumps(describe(flow) | {"background": bool((flow.signal == 0).any())})
    periods = np.array([texture.period for texture in flow.textures])
    for table in _bands(flow, progress):
        table["period"] = periods[np.maximum(table.get("texture", 1), 1) - 1]
        table["step"] = round(flow.step * flow.pixel_length, 12)
        table["unit"] = flow.unit
        table[_HEADER] = ""
        if len(table):
            table.loc[0, _HEADER], description = description, ""
            yield table
    if description:
        yield pd.DataFrame([{"unit": flow.unit, _HEADER: description}], columns=table.columns)


def _bands(flow: Flow, progress: Progress) -> Iterator[pd.DataFrame]:
    rows, *others = flow.lattice.shape
    height = max(1, _POINTS_AT_A_TIME // math.prod(others))
    for done, index in enumerate(np.ndindex(flow.frame_shape)):
        for top in range(0, rows, height):
            some, whole = slice(top, top + height), slice(None)
            box = (whole, whole, some) if flow.is_volume else (some, whole, whole)
            band = flow.frame(*index).crop(*box)
            # Without its incoherent points, a disordered image would reopen as an ordered one.
            table = vector_table(band, incoherent=True)
            for place, label in enumerate(frame_labels(index, flow.frame_shape).items()):
                table.insert(place, *label)
            yield table
            progress((done + min(1, (top + height) / rows)) / math.prod(flow.frame_shape))


def _stored_header(table: TextTable) -> dict[str, object] | None:
    text = table.first_text(_HEADER)
    try:
        return None if text is None else dict(json.loads(text))
    except (TypeError, ValueError) as error:
        raise DamagedFileError(table.path, f"its {_HEADER} cell was changed") from error


def _attributes(columns: dict[str, Array], table: TextTable) -> dict[str, Any]:
    """What the columns tell of a flow whose header was filtered out, or never there."""
    depth, height, width = map(partial(_pixel_side, columns), PHYSICAL_PLACES, PLACES)
    sides = (height or width or 1.0, width or height or 1.0)
    numbers = np.nan_to_num(columns.get("texture", np.ones_like(columns["row"])), nan=1)
    periods = columns.get("period", np.full_like(numbers, AXIAL))
    given = np.isfinite(periods)
    if not np.all((periods[given] > 0) & (periods[given] <= 360)):
        raise ValueError(f"{table.path}: the period must be above 0, and up to 360 degrees.")
    period_of = dict(zip(numbers[given], periods[given], strict=True))
    unit = table.first_text("unit") or "pixel"
    if "\N{REPLACEMENT CHARACTER}" in unit:
        raise ValueError(
            f"{table.path} is not in UTF-8, so its unit is lost. Save it as CSV UTF-8."
        )
    count = int(numbers.clip(1, MAX_TEXTURES).max(initial=1))
    return {
        "pixel_size": (depth or sides[0], *sides) if "elevation" in columns else sides,
        "unit": unit,
        "textures": [Texture(float(period_of.get(n + 1, AXIAL))) for n in range(count)],
    }


def _pixel_side(columns: dict[str, Array], physical: str, pixels: str) -> float | None:
    if physical not in columns or pixels not in columns:
        return None
    usable = (columns[pixels] > 0) & (columns[physical] > 0)
    ratios = columns[physical][usable] / columns[pixels][usable]
    return float(f"{np.median(ratios):.9g}") if usable.any() else None


def _on_lattice(columns: dict[str, Array], path: Path, **attributes: Any) -> Flow:
    try:
        return flow_from_vectors(columns, **attributes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
