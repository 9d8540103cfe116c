"""A table's column, painted on the regions that its rows are of."""

import math
from functools import partial

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.flow import Flow
from ..core.lattice import Lattice
from ..core.progress import Progress, silent
from ..core.shapes import expand
from .blocks import each_frame, map_windows
from .labels import Labels, RegionMap, enclosing, on_image_of

#: Past this many pixels in all, only every few rows and columns are painted.
_MOST_PIXELS = 1 << 25


def paint_regions(
    flow: Flow, labels: Labels, table: pd.DataFrame, column: str, *, progress: Progress = silent
) -> tuple[Array, Lattice]:
    """Each region's value ``(*frames, rows, cols)``, NaN outside them, and the pixels painted.

    `table` is the summary of these regions. Of a region's several rows, the first counts.
    """
    flow = on_image_of(labels, flow)
    frames = math.prod(flow.frame_shape)
    stride = math.ceil(math.sqrt(frames * math.prod(flow.image_shape) / _MOST_PIXELS))
    shape = tuple(math.ceil(size / stride) for size in flow.image_shape)
    painted = np.full((frames, *shape), np.nan, np.float32)
    values = table.drop_duplicates(["frame", "label"]).set_index(["frame", "label"])[column]
    for frame in each_frame(flow, enclosing(labels), progress):
        own = np.array([values.get((frame.index, label), np.nan) for label in frame.labels])
        pixels = partial(_pixels, stride=stride)
        for region, row, col in map_windows(pixels, frame.region_map, frame.progress):
            painted[frame.index, row, col] = own[np.searchsorted(frame.extents.regions, region)]
    lattice = Lattice(shape, (float(stride),) * 2, (0.0, 0.0))
    return painted.reshape(*flow.frame_shape, *shape), lattice


def _pixels(window: RegionMap, _box: Array, stride: int) -> tuple[Array, Array, Array]:
    """The region, row and column of each pixel in a region, on a grid of this stride."""
    runs = window.runs()
    region, row, start, stop = runs[runs[:, 1] % stride == 0].T
    first, last = -(-start // stride), -(-stop // stride)
    run, col = expand(first, last - first)
    return region[run], row[run] // stride, col
