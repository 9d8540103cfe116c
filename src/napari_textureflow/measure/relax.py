"""Relaxing a flow, frame by frame and tile by tile."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..compute.tiled import PendingFields, TiledJob, Work
from ..compute.tiles import Partition, Tile, Tiling
from ..core.arrays import AnyArray, Fields
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from ..core.settings import RELAXATION, Parameters, Settings
from ..engine.relaxation import HALO, relax_plane, relaxed_names

#: The longest side of a tile, in lattice points, without its halo.
TILE_SIDE = 1050
VOLUME_TILE_SIDE = 96


def relax_flow(
    flow: Flow,
    *,
    settings: Settings | None = None,
    progress: Progress = silent,
    on_iteration: Callable[[float], None] | None = None,
    **changes: Any,
) -> Flow:
    """Refine a flow by relaxation labeling [1]_.

    It removes noise, fills small holes and rejects what is no flow, and keeps discontinuities,
    singularities and overlapping flows. A volume is relaxed by robust local fits instead, which
    give its bend, splay and twist. They take `rho_min` alone, and have no iterations to report.

    Parameters
    ----------
    flow : Flow
        Any flow. It is left as it is.
    settings : Settings, optional
        Their part on relaxation replaces the flow's own.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.
    on_iteration : callable, optional
        Called with the average local consistency after each iteration. Of several frames or
        tiles the middle one reports; a lazy flow does not.
    **changes
        Any setting of relaxation by name: ``rho_min=0.4``.

    Returns
    -------
    Flow
        With both curvatures, and filled points marked `inferred`. Lazy if `flow` is.

    References
    ----------
    .. [1] O. Ben-Shahar and S. W. Zucker, "The Perceptual Organization of Texture Flow: A
       Contextual Inference Approach", 2003.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> angle = np.full((16, 16), 30.0)
    >>> angle[8, 8] = np.nan
    >>> round(float(tf.relax_flow(tf.Flow.from_angles(angle)).angle[8, 8]))
    30
    """
    if not isinstance(flow, Flow):
        raise TypeError("relax_flow takes a Flow. Make one with estimate_flow or Flow.from_angles.")
    if unknown := changes.keys() - set(RELAXATION):
        raise ValueError(f"Relaxation takes {', '.join(RELAXATION)}; not {', '.join(unknown)}.")
    chosen = (settings or flow.parameters).model_dump(include=set(RELAXATION)) | changes
    parameters = flow.parameters.replace(**chosen)
    if flow.is_volume:
        return _relax_volume(flow, parameters, progress)
    pitch, periods = flow.pitch, tuple(texture.period for texture in flow.textures)

    def relax_tiles(report: Callable[[float], None]) -> Work:
        # The work may be sent to a cluster, so it must not refer to the whole flow.
        return lambda fields, _, done: relax_plane(fields, pitch, periods, parameters, done, report)

    tiling = Tiling(tuple(_partition(flow, k, TILE_SIDE, HALO) for k in (0, 1)), flow.frame_shape)
    names = relaxed_names(flow.fields)
    job = TiledJob(tiling, relax_tiles(silent), names, len(flow.fields["angle"]))
    progress(0.0)
    if on_iteration is not None and not flow.is_lazy:
        watched = replace(job, work=relax_tiles(on_iteration))
        if tiling.is_whole:
            job = watched
        else:  # a callback cannot follow the graph to a cluster, so one tile is run twice
            share = 1 / (1 + math.prod(tiling.grid))
            middle = tiling.tile(size // 2 for size in tiling.grid)
            watched.run_tile(middle, flow.fields, part(progress, 0.0, share))
            progress = part(progress, share, 1.0)
    fields = _run(job, flow, TILE_SIDE, HALO, progress)
    return flow.replace(fields=fields, parameters=parameters, relaxed=True)


def _relax_volume(flow: Flow, parameters: Parameters, progress: Progress) -> Flow:
    from ..engine.volume import relaxing

    pitch, least_support, halo = flow.pitch, parameters.rho_min, relaxing.HALO

    def work(fields: Fields, tile: Tile, progress: Progress) -> Fields:
        return relaxing.relax_volume(fields, pitch, least_support, progress)

    partitions = tuple(_partition(flow, axis, VOLUME_TILE_SIDE, halo) for axis in range(3))
    names = relaxing.relaxed_names(flow.fields)
    job = TiledJob(Tiling(partitions, flow.frame_shape), work, names, len(flow.fields["angle"]))
    progress(0.0)
    fields = _run(job, flow, VOLUME_TILE_SIDE, halo, progress)
    return flow.replace(fields=fields, parameters=parameters, relaxed=True)


def _run(
    job: TiledJob, flow: Flow, side: int, halo: int, progress: Progress
) -> dict[str, AnyArray]:
    """The job's result; if it can, in the very tasks that make a lazy flow."""
    if isinstance(flow.fields, PendingFields) and flow.fields.can_continue(halo, side):
        return flow.fields.continued(job.work, halo, job.names)
    return job.run(flow.fields, progress)


def _partition(flow: Flow, axis: int, side: int, halo: int) -> Partition:
    """Whole chunks of a lazy flow if they are small enough, so that few wait in memory."""
    chunk = flow.signal.chunksize[axis - flow.lattice.ndim] if flow.is_lazy else math.inf
    if chunk > side:
        return Partition.even(flow.lattice.shape[axis], side, halo)
    return Partition(flow.lattice.shape[axis], int(chunk * max(side // 2 // chunk, 1)), halo)
