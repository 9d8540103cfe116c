"""Defects through a film: their tracks, speeds and numbers."""

import math

import numpy as np
import pandas as pd
from scipy import ndimage as ndi

from ..core import angles
from ..core.arrays import Array
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, part, silent
from .defects import find_defects
from .labels import cell_edges
from .resolution import detail_size, measuring_step, thinned
from .tables import check_length, make_table
from .timeline import main_axis, with_frame_interval

#: A defect may be missed in this many frames running, and keep its track.
_MEMORY = 2
#: The automatic search range is this many times the step that nine links in ten stay under.
_USUAL_STEPS = 3
#: A speed is taken over this many errors of position, which then add under 1% to it.
_ERRORS = 20
#: Gaps between fibres count as texture up to this radius, in units of `detail_size`.
_GAP = 4


def track_defects(
    flow: Flow,
    *,
    radius: float | None = None,
    search_range: float | None = None,
    frame_interval: float | str | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Find the defects in each frame of a film, and link those of one charge with trackpy [1]_.

    Parameters
    ----------
    flow : Flow
        With several frames. A lazy flow is read one frame at a time.
    radius : float, optional
        As for `find_defects`.
    search_range : float, optional
        The farthest that a defect may move between frames, in the flow's unit. By default it is
        chosen from the spacing of the defects and from their usual steps.
    frame_interval : float or str, optional
        Seconds, or text such as "5 min". By default it is that of the file or layer that the flow
        was measured on. Without any, speeds are per frame.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        The table of `find_defects`, with ``track``, numbered from 1; ``speed``, in ``unit`` per
        ``time_unit``; and ``heading``, the angle of the motion.

    References
    ----------
    .. [1] J. C. Crocker and D. G. Grier, Methods of digital video microscopy for colloidal
       studies, J. Colloid Interface Sci. 179, 1996. :DOI:`10.1006/jcis.1996.0217`

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> time, rows, cols = np.mgrid[:3, :40, :40]
    >>> film = tf.Flow.from_angles(np.degrees(np.arctan2(19.5 - rows, cols - 17.5 - 2 * time)) / 2)
    >>> tf.track_defects(film, frame_interval=4)[["time", "track", "speed"]].round(1)
       time  track  speed
    0   0.0      1    0.5
    1   4.0      1    0.5
    2   8.0      1    0.5
    """
    flow.geometry.require_plane("Tracking defects")
    if math.prod(flow.frame_shape) < 2:
        raise ValueError("Tracks need a film. Estimate the flow of all its frames.")
    check_length("search_range", search_range)
    flow = with_frame_interval(flow, frame_interval)
    table, axis = (
        find_defects(flow, radius=radius, progress=part(progress, 0, 0.9)),
        main_axis(flow),
    )
    index = list(np.unravel_index(table["frame"].to_numpy(int), flow.frame_shape))
    moments, places = index.pop(axis.place), table[["y", "x"]].to_numpy(float)
    # Defects are linked only within one charge, and one plane of a film of stacks.
    kinds = np.unique(np.column_stack([table["charge"], *index]), axis=0, return_inverse=True)[1]
    if search_range is None and len(table):
        search_range = _choose_range(flow, places, moments, kinds, table["radius"].iloc[0])
    track = _link(places, moments, kinds, search_range or 0)
    # Jerky motion looks like error, but an error in position cannot exceed the defect's own size.
    least = min(_ERRORS * _position_error(places, moments, track), 2 * table["radius"].max())
    velocity = _velocities(places, moments * axis.step, track, least)
    speed = np.hypot(*velocity.T)
    table.insert(table.columns.get_loc("row"), "track", track)
    progress(1.0)
    return table.assign(
        speed=speed,
        heading=np.where(speed > 0, angles.from_vector(velocity), np.nan),
        search_range=search_range,
        time_unit=axis.unit,
    )


def count_defects(
    flow: Flow,
    defects: pd.DataFrame,
    *,
    frame_interval: float | str | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Count the defects in each frame, and give their density and mean speed.

    Parameters
    ----------
    flow : Flow
    defects : DataFrame
        The flow's table from `find_defects` or `track_defects`, or some of its rows.
    frame_interval : float or str, optional
        As for `track_defects`.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        A row for each frame: ``positive`` and ``negative``; the ``area`` that has texture; the
        ``density`` of both kinds on it; and, of tracks, ``positive_speed`` and ``negative_speed``.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> rows, cols = np.mgrid[:40, :50] - 19.5
    >>> comet = tf.Flow.from_angles(np.degrees(np.arctan2(-rows, cols)) / 2)
    >>> tf.count_defects(comet, tf.find_defects(comet))[["positive", "negative", "density"]]
       positive  negative  density
    0         1         0   0.0005
    """
    flow.geometry.require_plane("Counting defects")
    flow = thinned(with_frame_interval(flow, frame_interval), measuring_step(flow))
    gap, areas = _GAP * detail_size(flow), []
    for index, share in equal_parts(np.ndindex(flow.frame_shape), progress):
        areas.append(_textured_area(flow.frame(*index), gap))
        share(1.0)
    frames, area = np.arange(len(areas)), np.array(areas)
    signs = {"positive": defects[defects["charge"] > 0], "negative": defects[defects["charge"] < 0]}
    counts = {
        sign: np.bincount(rows["frame"].to_numpy(int), minlength=len(frames))
        for sign, rows in signs.items()
    }
    density = sum(counts.values()) / np.where(area > 0, area, np.nan)
    table = make_table(flow, [{"frame": frames, **counts, "area": area, "density": density}])
    if "speed" in defects:
        unit = main_axis(flow).unit
        if (defects["time_unit"] != unit).any():
            raise ValueError("Give the frame_interval with which these defects were tracked.")
        for sign, rows in signs.items():
            table[f"{sign}_speed"] = rows.groupby("frame")["speed"].mean()
        table["time_unit"] = unit
    return table.assign(unit=flow.unit)


def _choose_range(flow: Flow, places: Array, moments: Array, kinds: Array, radius: float) -> float:
    """Half the spacing of like defects, or less if nearly all of them take far shorter steps.

    A range that is longer than needed would join a defect that dies to another that is born.
    """
    area = math.prod(np.multiply(flow.image_shape, flow.pixel_size))
    most = np.unique(np.column_stack([kinds, moments]), axis=0, return_counts=True)[1].max()
    widest = math.sqrt(area / most) / 2
    steps = np.hypot(*_velocities(places, moments, _link(places, moments, kinds, widest)).T)
    usual = np.nanpercentile(steps, 90) if np.isfinite(steps).any() else widest
    return float(min(widest, max(_USUAL_STEPS * usual, radius)))


def _link(places: Array, moments: Array, kinds: Array, search_range: float) -> Array:
    """The track of each defect, numbered from 1 as they appear. Rows are in order of time."""
    import trackpy

    trackpy.quiet()
    tracks = np.zeros(len(places), np.int64)
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        frames = np.split(own, np.searchsorted(moments[own], np.arange(moments[own].max()) + 1))
        linked = trackpy.link_iter(
            (places[rows] for rows in frames),
            search_range,
            memory=_MEMORY,
            link_strategy="recursive",  # the default compiles a kernel at each start
            adaptive_stop=search_range / 100,  # in a crowd, search less far rather than fail
        )
        tracks[own] = tracks.max() + 1 + np.concatenate([ids for _, ids in linked])
    numbered: Array = pd.factorize(tracks)[0] + 1
    return numbered


def _position_error(places: Array, moments: Array, tracks: Array) -> float:
    """The deviation of a coordinate, from third differences, in which smooth motion cancels."""
    order = np.argsort(tracks, kind="stable")
    places, moments, tracks = places[order], moments[order], tracks[order]
    unbroken = (tracks[3:] == tracks[:-3]) & (moments[3:] - moments[:-3] == 3)
    jerks = np.diff(places, 3, axis=0)[unbroken]
    return math.sqrt(np.mean(jerks**2) / 20) if len(jerks) else 0.0  # 20 = 1 + 9 + 9 + 1


def _velocities(places: Array, times: Array, tracks: Array, least: float = 0.0) -> Array:
    """Central differences along each track, one-sided at its ends; NaN if it has one point.

    Each is widened until it should span the distance `least`, or holds the whole track.
    """
    motion = pd.DataFrame(np.column_stack([places, times]))
    along = motion.groupby(tracks)
    first, last = along.transform("first"), along.transform("last")

    def across(reach: int) -> Array:
        return np.array(along.shift(-reach).fillna(last) - along.shift(reach).fillna(first))

    change, reach, short = across(1), 1, np.ones(len(motion), bool)
    while short.any() and reach < np.bincount(tracks).max():
        wider = across(reach := 2 * reach)
        # Judged by the wider span, or those that error has lengthened would be the ones to stay.
        short &= np.hypot(*wider[:, :2].T) * change[:, 2] < least * wider[:, 2]
        change[short] = wider[short]
    velocities: Array = change[:, :2] / np.where(change[:, 2:] > 0, change[:, 2:], np.nan)
    return velocities


def _textured_area(flow: Flow, gap: float) -> float:
    """The area of a frame that is not background, once gaps of this radius are closed."""
    textured = ~np.asarray(flow.background)
    if textured.any():
        near = ndi.distance_transform_edt(~textured, sampling=flow.pitch) <= gap
        textured = near if near.all() else ndi.distance_transform_edt(near, flow.pitch) > gap
    heights, widths = map(np.diff, cell_edges(flow))
    return float(heights @ textured @ widths * math.prod(flow.pixel_size))
