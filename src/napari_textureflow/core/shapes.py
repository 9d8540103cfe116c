"""Regions given by their outlines. Unlike the labels of an image, they may overlap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array

#: No corner may be farther from the image's origin, in pixels.
_FARTHEST = 4e6


@dataclass(frozen=True, eq=False)
class Shape:
    """A polygon to summarise. It holds the pixels whose centres are inside it. Or an open line.

    Parameters
    ----------
    outline : (n, 2) array_like
        The corners, as rows and columns in image pixels. For a hole or a further piece, close
        the outline, go round that, and come back to the first corner.
    label : int or str, optional
        Its name in tables. Shapes with the same label form one region.
    frame : tuple of int, optional
        The index of the one frame that it lies on. By default it lies on every frame.
    closed : bool, optional
        False for a line or path, which holds no pixels and is a boundary for `angle_to_boundary`.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> square = tf.Shape([(0.5, 0.5), (0.5, 4.5), (4.5, 4.5), (4.5, 0.5)], "wound")
    >>> tf.summarize(tf.Flow.from_angles(np.zeros((8, 8))), [square])["area"].tolist()
    [16.0]
    """

    outline: ArrayLike
    label: int | str = 1
    frame: tuple[int, ...] | None = None
    closed: bool = True

    def corners(self) -> Array:
        """The outline as a checked array."""
        corners = np.asarray(self.outline, np.float64)
        least = 3 if self.closed else 2
        is_on_plane = corners.shape[1:] == (2,) and (abs(corners) < _FARTHEST).all()
        if not is_on_plane or len(corners) < least:
            raise ValueError(
                f"Shape {self.label!r} needs {'three' if self.closed else 'two'} or more corners, "
                "each a (row, column) in the image's pixels."
            )
        return corners


def join_rings(rings: Sequence[Array]) -> Array:
    """One outline for an outer ring, its holes and further pieces, as napari draws them too.

    Each line from ring to ring is run along in both directions, and so encloses nothing.
    """
    loops = [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings]
    first, *others = loops
    detours = [np.concatenate([first[:1], loop, loop[:1]]) for loop in others]
    return np.concatenate([first, *detours, first[:1]]) if others else first


def split_rings(corners: Array) -> list[Array]:
    """The closed rings of an outline, without the lines that only lead from one to another."""
    rings = []
    path: dict[tuple[float, ...], int] = {}  # each corner that is not yet in a ring, by its place
    for corner in map(tuple, [*corners.tolist(), corners[0].tolist()]):
        start = path.setdefault(corner, len(path))
        ring = [path.popitem()[0] for _ in range(start + 1, len(path))]
        if len(ring) > 1:
            rings.append(np.array([corner, *ring[::-1]]))
    return rings


def shapes_mask(shapes: Iterable[Shape], image_shape: Sequence[int]) -> Array:
    """Which pixels of ``(*frames, height, width)`` lie in a shape.

    The mask has no frames if every shape lies on them all.
    """
    shapes = [shape for shape in shapes if shape.closed]
    has_frames = any(shape.frame is not None for shape in shapes)
    mask = np.zeros(image_shape if has_frames else image_shape[-2:], bool)
    for shape in shapes:
        planes = mask[shape.frame or ()]
        for row, start, stop in fill(shape.corners(), *map(range, image_shape[-2:])):
            planes[..., row, start:stop] = True
    return mask


def expand(starts: Array, counts: Array) -> tuple[Array, Array]:
    """For ranges of integers laid end to end: which range each belongs to, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts + counts - counts.cumsum())[owner]


def fill(corners: Array, rows: range, cols: range) -> Array:
    """The runs ``(row, start, stop)`` of the pixels whose centres are inside a polygon.

    `corners` is ``(n, 2)``. The even-odd rule holds, and runs are clipped to `rows` and `cols`.
    """
    (row0, col0), (row1, col1) = corners.T, np.roll(corners, -1, axis=0).T
    first, last = np.ceil(np.sort([row0, row1], axis=0)).clip(rows.start, rows.stop).astype(int)
    edge, row = expand(first, last - first)
    col = col0[edge] + (row - row0[edge]) * (col1 - col0)[edge] / (row1 - row0)[edge]
    order = np.lexsort((col, row))
    crossings = np.ceil(col[order]).clip(cols.start, cols.stop).astype(int)
    return np.column_stack([row[order][::2], crossings.reshape(-1, 2)])


def union(runs: Array) -> Array:
    """Runs ``(region, row, start, stop)`` trimmed so that no region holds a pixel twice."""
    runs = runs[np.lexsort(runs.T[2::-1])]
    # Shifting each row of each region past the last lets one running maximum serve them all.
    new_row = np.diff(runs[:, :2], axis=0, prepend=-1).any(axis=1)
    shift = new_row.cumsum() * runs[:, 3].max(initial=0)
    reached = np.maximum.accumulate(runs[:, 3] + shift)
    runs[1:, 2] = np.maximum(runs[1:, 2], reached[:-1] - shift[1:])
    kept: Array = runs[runs[:, 2] < runs[:, 3]]
    return kept
