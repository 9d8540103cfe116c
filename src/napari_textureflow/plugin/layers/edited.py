"""The user's edits of a layer's vectors, carried over to the points that they stand for."""

from collections import defaultdict

import numpy as np

from ...compute.gridding import nearest_points
from ...core import angles
from ...core.arrays import Array
from ...core.flow import Flow
from ...measure import edits
from ...vectors import frame_columns
from .glyphs import Glyphs


def with_edits(flow: Flow, drawn: Glyphs, vectors: Array) -> Flow:
    """`flow`, after its `drawn` vectors became these. No other point changes."""
    source = _sources(vectors, drawn)
    angle = angles.from_vector(vectors[:, 1, -2:], flow.pixel_size)
    turn = np.full(len(drawn.vectors), np.nan)  # NaN if it was deleted
    turn[source[source >= 0]] = angle[source >= 0]
    turn = angles.difference(
        turn, angles.from_vector(drawn.vectors[:, 1, -2:], flow.pixel_size), 360
    )
    shown, place = drawn.features, [*frame_columns(len(flow.frame_shape)), "row", "col"]
    # Of the several lines that show one direction, the first that has changed speaks for it.
    rows = shown.assign(turn=turn)[~(abs(turn) < 1e-3)].drop_duplicates([*place, "direction"])
    if len(rows):
        flow = edits.with_marks(flow)
        index, owner = _points(flow, rows[place].to_numpy(float))
        points = edits.read_points(flow, index)
        wanted = points["angle"].copy()
        wanted[rows["direction"] - 1, owner] = (rows["angle"] + rows["turn"]) % 360
        flow = edits.write_points(flow, index, edits.redirected(points, wanted, flow))
    if (added := source < 0).any():
        flow = edits.with_marks(flow)
        index, owner = _points(flow, _centres(vectors[added], drawn))
        wanted = np.empty(len(index[0]))
        wanted[owner] = angle[added]
        around = {name: shown[name].to_numpy() for name in shown}
        points = edits.drawn(edits.read_points(flow, index), wanted, flow, around)
        flow = edits.write_points(flow, index, points)
    return flow


def _sources(vectors: Array, drawn: Glyphs) -> Array:
    """The index of the drawn vector that each of `vectors` was, or -1.

    The layer's features are no guide, since napari truncates them when vectors are removed. A
    vector that was turned is recognised by where it starts, or by its centre.
    """
    source = np.full(len(vectors), -1)
    for key in (lambda one: one, lambda one: one[:, 0], lambda one: _centres(one, drawn)):
        free, known = np.setdiff1d(np.arange(len(drawn.vectors)), source), defaultdict(list)
        for index, one in zip(free, _rounded(key(drawn.vectors[free])), strict=True):
            known[one].append(index)  # lines that cross share their centre, and are taken in turn
        sought = _rounded(key(vectors[source < 0]))
        source[source < 0] = [known[one].pop(0) if known[one] else -1 for one in sought]
    return source


def _rounded(items: Array) -> list[bytes]:
    # Adding 0 turns -0 into 0.
    return [item.tobytes() for item in items.astype(np.float64).round(3) + 0.0]


def _centres(vectors: Array, drawn: Glyphs) -> Array:
    return np.asarray(vectors[:, 0] + drawn.subset.length / 2 * vectors[:, 1])


def _points(flow: Flow, places: Array) -> tuple[edits.Index, Array]:
    """The distinct points of `flow` at these places in its layer, and which of them each is."""
    frames = np.rint(places[:, :-2]).astype(int)
    sizes = (*(1,) * (frames.shape[1] - len(flow.frame_shape)), *flow.frame_shape)
    rows, cols = nearest_points(flow.lattice, places[:, -2:])
    off = abs(places[:, -2:] - np.c_[flow.lattice.rows[rows], flow.lattice.cols[cols]])
    if (off > flow.lattice.step).any() or ((frames < 0) | (frames >= sizes)).any():
        raise ValueError(
            "A vector was added outside the flow. Move it onto the flow, or remove it."
        )
    every = np.c_[frames, rows, cols][:, -flow.signal.ndim :]
    distinct, owner = np.unique(every, axis=0, return_inverse=True)
    return tuple(distinct.T), owner.ravel()
