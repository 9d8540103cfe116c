"""A flow as a table of vectors, and any table of vectors as a flow."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .compute.graph import require_memory
from .compute.gridding import extend_lattice, find_lattice, nearest_points
from .core import angles, harmonics
from .core.arrays import Array, Fields
from .core.fields import FIELDS, HARMONICS, MAX_DIRECTIONS, Blend
from .core.flow import Flow, Texture
from .core.geometry import PIXEL, Geometry
from .core.lattice import Lattice

if TYPE_CHECKING:
    import pandas as pd

#: The most points, over all frames, that the lattice under a table of vectors may have.
MAX_POINTS = 50_000_000
#: Beyond a lattice that is known, vectors may add this many points, or else this many for each.
MAX_EMPTY_POINTS, MAX_POINTS_PER_VECTOR = 1_000_000, 100
#: How far from the origin, in pixels, a vector may lie if it is not on an image that is known.
MAX_POSITION = 1_000_000

#: The columns of a position, in pixels and in the flow's unit. A plane has the last two of each.
PLACES, PHYSICAL_PLACES = ("plane", "row", "col"), ("z", "y", "x")

# Vectors in one cell are one direction if they differ by less than this share of the period.
_SAME_DIRECTION = 1 / 12


def frame_columns(count: int) -> list[str]:
    """The names of the columns that hold the indices of `count` leading axes."""
    return ["frame"] if count == 1 else [f"axis_{axis}" for axis in range(count)]


def frame_labels(index: Sequence[Any], frame_shape: tuple[int, ...]) -> dict[str, Any]:
    """The columns that say which frame: its running number and, if several, each axis's index."""
    by_axis = dict(zip(frame_columns(len(frame_shape)), index, strict=True))
    return {"frame": np.ravel_multi_index(tuple(index), frame_shape)} | by_axis if by_axis else {}


def vector_table(flow: Flow, *, incoherent: bool = False) -> "pd.DataFrame":
    """List a flow's vectors, in the order of frame, row, column and direction.

    Parameters
    ----------
    flow : Flow
    incoherent : bool, optional
        Whether each point with signal but no direction, and each that was erased, gets a row too.
        Its ``direction`` is 0.

    Returns
    -------
    DataFrame
        A row for each vector. ``row`` and ``col`` are its centre in image pixels; all other
        lengths, ``x`` and ``y`` among them, are in ``flow.unit``. ``direction`` is 1 for the
        strongest at its point. Each of the flow's arrays has a column. A volume's table also has
        ``plane``, ``z`` and ``elevation``.

    Examples
    --------
    >>> from napari_textureflow import Flow
    >>> from napari_textureflow.vectors import vector_table
    >>> vector_table(Flow.from_angles([[10, 20]], step=3))[["row", "col", "angle"]]
       row  col  angle
    0  1.0  1.0   10.0
    1  1.0  4.0   20.0
    """
    import pandas as pd

    flow = flow.compute() if flow.is_lazy else flow
    listed = np.moveaxis(np.isfinite(flow.fields["angle"]), 0, -1).copy()
    if incoherent:
        listed[..., 0] |= (flow.signal > 0) | flow.erased
    *point, rank = np.nonzero(listed)
    values = {
        name: flow.fields[name][(rank, *point) if field.per_direction else tuple(point)]
        for name, field in FIELDS.items()
        if name in flow.fields
    }
    for name in values:
        if power := FIELDS[name].length_power:
            values[name] = values[name] * np.float32(flow.pixel_length**power)
    if HARMONICS[0] in values:
        values |= _turned(values, -values["angle"])
    if "texture" in values:
        values["rotation"] = np.stack([one.rotation for one in flow.directions])[rank, *point]
    if "crossing" in values:
        values["cross_angle"] = np.stack([one.cross_angle for one in flow.directions])[rank, *point]
    axes = range(-flow.lattice.ndim, 0)
    places = {PLACES[k]: flow.lattice.along(k)[point[k]] for k in axes}
    return pd.DataFrame(
        {
            **frame_labels(point[: axes[0]], flow.frame_shape),
            **places,
            **{
                PHYSICAL_PLACES[k]: (places[PLACES[k]] * flow.pixel_size[k]).round(12)
                for k in reversed(axes)
            },
            "direction": np.where(np.isnan(values["angle"]), 0, rank + 1),
            **values,
        }
    )


def flow_from_vectors(
    table: "Mapping[str, Any] | pd.DataFrame",
    *,
    like: Flow | None = None,
    pixel_size: tuple[float, ...] | None = None,
    unit: str = PIXEL,
    textures: Sequence[Texture] = (Texture(),),
) -> Flow:
    """Put vectors, on a grid or scattered, on a lattice. It is the inverse of `vector_table`.

    Vectors on a grid keep it, and scattered ones get a lattice as dense as they are. Each goes to
    the nearest point. There, those that agree are averaged, and the three strongest are kept.

    Parameters
    ----------
    table : DataFrame, or columns by name
        ``row``, ``col`` and ``angle`` are needed, and the other columns of `vector_table` are used.
        With ``plane`` and ``elevation``, the flow is a volume's.
    like : Flow, optional
        The flow that the vectors came from. Its lattice is used, extended to hold them all; its
        background stays background; and all its attributes are kept, the next three included.
    pixel_size, unit, textures : optional
        The flow's attributes of these names.

    Returns
    -------
    Flow
        Of up to `MAX_POINTS` points. Those without a vector count as not measured.

    Notes
    -----
    - A grid may have holes, rounded positions or a few strays.
    - At one point, vectors within a twelfth of the period are averaged, unless their ``direction``
      or ``texture`` differs.
    - The lattice may have 50 million points over all frames, which also limits reopening a CSV.
      Beyond the lattice of `like`, vectors may add a million points, or 100 for each if that is
      more, and lie up to a million pixels from the origin. So a stray coordinate is refused at
      once.

    Examples
    --------
    >>> from napari_textureflow.vectors import flow_from_vectors
    >>> flow_from_vectors({"row": [0, 0, 4], "col": [0, 4, 0], "angle": [10, 20, 30]}).angle
    array([[10., 20.],
           [30., nan]], dtype=float32)
    """
    frame_names = _frame_names(table, like)
    is_volume = like.is_volume if like else "elevation" in table
    place_names = PLACES[0 if is_volume else 1 :]
    columns = _read_columns(table, [*frame_names, *place_names, *["elevation"] * is_volume])
    places = np.stack([columns[name] for name in place_names], axis=1)
    reach = max(MAX_POSITION, *(like.image_shape if like else (0,)))
    if (farthest := abs(places).max(initial=0)) > reach:
        raise ValueError(
            f"A vector lies {farthest:.3g} pixels from the origin, and the limit is {reach:,}. "
            "Remove it, or give positions in pixels."
        )
    frames = [_indices(columns[name], name, 0, MAX_POINTS) for name in frame_names]
    if like is None:
        if np.isnan(columns["angle"]).all():
            raise ValueError("There are no vectors. Estimate a flow first, or choose other data.")
        geometry = Geometry.around(find_lattice(places, frames), pixel_size, unit)
    else:
        geometry, textures = like.geometry, like.textures
    lattice = extend_lattice(geometry.lattice, places)
    shape = _checked_shape(like, frames, lattice, len(places))
    columns["point"] = np.ravel_multi_index((*frames, *nearest_points(lattice, places)), shape)
    for name in columns.keys() & FIELDS:
        if power := FIELDS[name].length_power:
            columns[name] = columns[name] / geometry.pixel_length**power
    if columns.keys() >= set(HARMONICS):
        # The fibres of a vector that was added without a distribution all run along it.
        for name in HARMONICS:
            along = np.isfinite(columns["angle"]) * ("cos" in name)
            columns[name] = np.where(np.isnan(columns[name]), along, columns[name])
        columns |= _turned(columns, columns["angle"])
    fields = _direction_fields(columns, textures, shape)
    fields |= _point_fields(columns, _background(like, lattice, shape))
    flow = like or Flow(fields, geometry, tuple(textures))
    return flow.replace(fields=fields, lattice=lattice)


def _turned(columns: Fields, angle: Array) -> Fields:
    """The distribution of fibres, turned. In a table it is counted from its own row's angle."""
    return harmonics.as_arrays(harmonics.as_complex(columns) * harmonics.of_angle(angle))


def _frame_names(table: Any, like: Flow | None) -> list[str]:
    if like is not None:
        return frame_columns(len(like.frame_shape))
    count = 0
    while f"axis_{count}" in table:
        count += 1
    return frame_columns(count if count > 1 else int("frame" in table))


def _read_columns(table: Any, needed: list[str]) -> dict[str, Array]:
    """The usable rows of the known columns, as numbers, with defaults for what is missing."""
    needed = [*needed, "angle"]
    if missing := [name for name in needed if name not in table]:
        raise ValueError(f"The table of vectors needs these columns too: {', '.join(missing)}.")
    columns = {}
    for name in dict.fromkeys([*needed, "direction", *FIELDS]):
        if name in table:
            try:
                values = np.asarray(table[name], np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"The vectors' {name} must be numbers: {error}.") from error
            columns[name] = np.where(np.isfinite(values), values, np.nan)
    if any(values.shape != (columns["row"].size,) for values in columns.values()):
        raise ValueError("The table of vectors must have columns of one length.")
    for name in ("direction", "confidence"):
        columns[name] = np.nan_to_num(columns.get(name, np.ones_like(columns["row"])), nan=1)
    if not np.all((columns["confidence"] >= 0) & (columns["confidence"] <= 1)):
        raise ValueError("The vectors' confidence must be from 0 to 1.")
    usable = np.isfinite(columns["angle"]) | (columns.get("signal", 0) > 0)
    usable |= columns.get("erased", 0) > 0
    rise = columns.get("elevation")
    if rise is not None and not (abs(rise[np.isfinite(columns["angle"])]) <= 90).all():
        raise ValueError("Each vector of a volume needs an elevation from -90 to 90 degrees.")
    if (lost := usable & np.isnan(sum(columns.get(name, 0) for name in PLACES))).any():
        raise ValueError(f"Vector {lost.argmax() + 1} has no position. Give it one, or remove it.")
    return _take(columns, usable)


def _indices(values: Array, name: str, low: int, high: int) -> Array:
    # A layer's float32 coordinates are a little off.
    whole = np.rint(values)
    wrong = ~((whole >= low) & (whole <= high) & (abs(values - whole) < 1e-3))
    if wrong.any():
        raise ValueError(
            f"A vector's {name} must be a whole number from {low} to {high:,}, "
            f"not {values[wrong][0]:g}."
        )
    indices: Array = whole.astype(np.intp)
    return indices


def _checked_shape(
    like: Flow | None, frames: list[Array], lattice: Lattice, count: int
) -> tuple[int, ...]:
    known = like.frame_shape if like else (1,) * len(frames)
    counts = (int(index.max(initial=n - 1)) + 1 for index, n in zip(frames, known, strict=True))
    shape = (*counts, *lattice.shape)
    added = max(MAX_EMPTY_POINTS, MAX_POINTS_PER_VECTOR * count)
    if math.prod(shape) > (limit := min(MAX_POINTS, added + (like.signal.size if like else 0))):
        raise ValueError(
            f"These {count:,} vectors need a lattice of {' x '.join(map(str, shape))} points, and "
            f"their limit is {limit:,}. Remove any that lie far from the rest, or some frames."
        )
    require_memory(math.prod(shape) * len(FIELDS) * 4)
    return shape


def _direction_fields(
    columns: dict[str, Array], textures: Sequence[Texture], shape: tuple[int, ...]
) -> Fields:
    vectors = _take(columns, np.isfinite(columns["angle"]))
    names = [name for name in FIELDS if name in vectors and FIELDS[name].per_direction]
    texture = np.nan_to_num(vectors.get("texture", np.ones_like(vectors["angle"])), nan=1)
    vectors["texture"] = _indices(texture, "texture", 1, len(textures))
    vectors["period"] = np.array([one.period for one in textures])[vectors["texture"] - 1]
    vectors = _merged(vectors)
    _wrap_angles(vectors)
    rank = np.arange(len(vectors["point"])) - vectors["point"].searchsorted(vectors["point"])
    vectors, rank = _take(vectors, rank < MAX_DIRECTIONS), rank[rank < MAX_DIRECTIONS]
    fields = {}
    for name in names:
        field = FIELDS[name]
        fields[name] = field.blank((rank.max(initial=0) + 1, *shape))
        values = np.nan_to_num(vectors[name], nan=field.missing)
        fields[name].reshape(-1, math.prod(shape))[rank, vectors["point"]] = values
    return fields


def _merged(vectors: dict[str, Array]) -> dict[str, Array]:
    """One vector for each group that agrees at a point, sorted by point, strongest first."""
    order = np.lexsort((-vectors["confidence"], vectors["direction"], vectors["point"]))
    vectors = _take(vectors, order)
    angle, period, count = vectors["angle"], vectors["period"], len(order)
    leader, turn = np.zeros(count, np.intp), np.zeros(count)
    waiting = np.arange(count)
    # Each round, the first vector still waiting at each point gathers those that agree with it.
    # Their angles soon cover the circle, so the rounds are few however crowded the point is.
    kinds = vectors["texture"], vectors["direction"].clip(1, MAX_DIRECTIONS).round()
    while waiting.size:
        points = vectors["point"][waiting]
        first = waiting[points.searchsorted(points)]
        leader[waiting] = first
        turn[waiting] = angles.difference(angle[waiting], angle[first], period[waiting])
        agrees = abs(turn[waiting]) < _SAME_DIRECTION * period[waiting]
        if "elevation" in vectors:  # in a volume, the strongest stands for those that agree
            unit = np.array(angles.to_direction(angle[waiting], vectors["elevation"][waiting]))
            cosine = abs((unit * unit[:, points.searchsorted(points)]).sum(axis=0))
            agrees, turn[waiting] = cosine > math.cos(_SAME_DIRECTION * math.pi), 0
        for kind in kinds:
            agrees &= kind[waiting] == kind[first]
        waiting = waiting[~agrees]
    weight = vectors["confidence"] + 1e-9
    leaders = np.flatnonzero(leader == np.arange(count))
    total = np.bincount(leader, weight)[leaders]
    merged = _take(vectors, leaders)
    merged["angle"] = merged["angle"] + np.bincount(leader, weight * turn)[leaders] / total
    return _take(merged, np.lexsort((-total, merged["direction"], merged["point"])))


def _wrap_angles(vectors: dict[str, Array]) -> None:
    """Bring the angles into their periods. Where that reverses one, its vector fields flip."""
    period = vectors["period"].astype(np.float32)
    wrapped = angles.wrap((vectors["angle"] % period).astype(np.float32), period)
    reversed_ = np.cos(np.radians(vectors["angle"] - wrapped)) < -0.99
    for name in vectors.keys() & FIELDS:
        if FIELDS[name].blend in (Blend.VECTOR, Blend.ELEVATION):
            vectors[name] = np.where(reversed_, -vectors[name], vectors[name])
    vectors["angle"] = wrapped


def _background(like: Flow | None, lattice: Lattice, shape: tuple[int, ...]) -> Array:
    background = np.zeros(shape, bool)
    if like is not None:
        corner = nearest_points(lattice, np.array([like.lattice.origin]))
        starts = (0,) * len(like.frame_shape) + tuple(index[0] for index in corner)
        window = tuple(slice(a, a + n) for a, n in zip(starts, like.signal.shape, strict=True))
        background[window] = np.asarray(like.signal) == 0
    return background


def _point_fields(columns: dict[str, Array], background: Array) -> Fields:
    columns = {"signal": np.ones_like(columns["angle"])} | columns
    # Where a point has several rows, the strongest direction's is written last.
    columns = _take(columns, np.argsort(-columns["direction"], kind="stable"))
    fields = {}
    for name in (name for name in FIELDS if name in columns and not FIELDS[name].per_direction):
        fields[name] = FIELDS[name].blank(background.shape)
        fields[name].flat[columns["point"]] = np.nan_to_num(columns[name], nan=FIELDS[name].missing)
    fields["signal"][background & np.isnan(fields["signal"])] = 0
    return fields


def _take(columns: dict[str, Array], rows: Array) -> dict[str, Array]:
    return {name: values[rows] for name, values in columns.items()}
