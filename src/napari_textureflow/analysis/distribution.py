"""Histograms of angles, for rose plots."""

from functools import partial

import numpy as np
import pandas as pd

from ..compute.graph import require_memory
from ..core.angles import wrap
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.harmonics import as_arrays, of_angle
from ..core.progress import Progress, silent
from .blocks import Block, each_frame
from .density import shares
from .labels import Labels, enclosing
from .reference import Reference, check_reference, reference_angles
from .tables import make_table
from .weights import Weights, flow_period, mean_and_order, ratio

_MOST_BINS = 3600
_BYTES_PER_ROW = 128


def angle_distribution(
    flow: Flow,
    labels: Labels = None,
    *,
    bins: int = 36,
    reference: Reference = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """The share of a flow's fibres in each bin of angle, for a histogram or a rose plot.

    Parameters
    ----------
    flow : Flow
        A lazy flow is read block by block.
    labels : array or list of Shape, optional
        The regions, as for `summarize`.
    bins : int, optional
        How many bins cover the flow's period.
    reference : float or "axis", optional
        What the angles are measured from: this angle in degrees, or each region's long axis.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each frame, label and bin. ``angle`` is the bin's centre. ``share`` adds up to
        1, or is NaN in a region without flow. Of a flow estimated without a patch it counts fibres
        by their length, as `summarize` does; of any other, directions by strength and signal.
        ``mean_angle`` and ``order_parameter`` are the region's.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow = tf.Flow.from_angles(np.full((8, 8), 80))
    >>> tf.angle_distribution(flow, bins=3)["share"].tolist()
    [0.0, 1.0, 0.0]
    """
    flow.geometry.require_plane("The distribution of angles")
    if not (1 <= bins <= _MOST_BINS and bins == int(bins)):
        raise ValueError(f"bins must be a whole number from 1 to {_MOST_BINS}, not {bins}.")
    check_reference(reference)
    bins, period, rows = int(bins), flow_period(flow), []
    for frame in each_frame(flow, enclosing(labels), progress):
        require_memory(_BYTES_PER_ROW * bins * len(frame.extents.regions))
        starts, _ = reference_angles(frame, reference)
        add_up = partial(
            _add_up, regions=frame.extents.regions, bins=bins, starts=np.nan_to_num(starts)
        )
        mass, measured, directed, x, y, *sums = frame.extents.add_up(
            frame.map(add_up, frame.progress)
        ).T
        if Weights(flow, period).is_counted:
            harmonics = np.array(sums[::2]) + 1j * np.array(sums[1::2])
            harmonics = ratio(harmonics * of_angle(-starts), mass * (directed > 0))
            counts = shares(harmonics, np.linspace(0, period, bins + 1))
        else:
            counts = np.transpose(sums)
        total = counts.sum(axis=1) * np.isfinite(starts)
        mean, order = mean_and_order(flow, period, x + 1j * y, mass, measured, directed)
        rows.append(
            {
                "frame": frame.index,
                "label": np.repeat(frame.labels, bins),
                "angle": np.tile((np.arange(bins) + 0.5) * period / bins, len(counts)),
                "share": ratio(counts, total[:, None]).ravel(),
                "mean_angle": np.repeat(wrap(mean - starts, period), bins),
                "order_parameter": np.repeat(order, bins),
            }
        )
    return make_table(flow, rows)


def _add_up(block: Block, regions: Array, bins: int, starts: Array) -> tuple[Array, Array]:
    """The totals for `mean_and_order`, and then the harmonics or else the bins from `starts`."""
    period = flow_period(block.flow)
    weights = Weights(block.flow, period)
    planes = [weights.mass, weights.measured, weights.directed]
    planes += [weights.order.real, weights.order.imag]
    if weights.is_counted:
        planes += as_arrays(weights.harmonics).values()
    totals = np.column_stack([block.total(plane) for plane in planes])
    if weights.is_counted:
        return block.regions, totals
    start = starts[np.searchsorted(regions, block.regions)][block.owners]
    counts = np.zeros((len(block.regions), bins))
    for angle, strength in zip(block.flow.fields["angle"], weights.strengths, strict=True):
        turn = np.nan_to_num(angle).ravel()[block.cover.indices] - start
        index = np.floor(turn * bins / period).astype(np.intp) % bins
        counts += block.histogram(index, bins, weights.signal * strength)
    return block.regions, np.hstack([totals, counts])
