"""Regions that were drawn in ImageJ or QuPath."""

import itertools
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from ..core.arrays import Array
from ..core.shapes import Shape, join_rings

#: The endings of ImageJ's ROIs and sets of ROIs, and of QuPath's GeoJSON.
REGION_SUFFIXES = (".roi", ".zip", ".geojson")

_ARC_POINTS = 32  # on a quarter of an ellipse, or on one curve of a composite ROI
# The commands of a composite ROI's path, by the number of (x, y) points that follow each.
_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)
_PATH_POINTS = {_MOVE: 1, _LINE: 1, _QUADRATIC: 2, _CUBIC: 3, _CLOSE: 0}


@dataclass(frozen=True)
class _Drawing:
    """One ROI or annotation."""

    name: str
    #: Its closed rings, as (x, y) from the image's corner. A line or a point has none.
    rings: list[Array]
    #: Its time point and slice, from 0. None stands for all.
    position: tuple[int | None, int | None]
    #: Its open lines, likewise.
    lines: list[Array]


def read_regions(
    path: str | Path, image_shape: Sequence[int] | None = None, *, lines: bool = False
) -> list[Shape]:
    """Read ImageJ's ``.roi`` or ``RoiSet.zip``, or QuPath's GeoJSON.

    Parameters
    ----------
    path : str or Path
    image_shape : (*frames, height, width), optional
        The image that they were drawn on, without its channels. Regions that were drawn on
        different frames of it keep their frames; otherwise each lies on them all.
    lines : bool, optional
        Also give straight, segmented and freehand lines, as open boundaries.

    Returns
    -------
    list of Shape
        One for each region, labelled with its name. A name that is used twice on a frame gets a
        number. Points, and lines that are not asked for, are left out with a warning.

    Raises
    ------
    ValueError
        If the file is damaged, or has no region on the image.

    Notes
    -----
    - Each ROI or annotation is one region, with its holes and all its pieces. A spline is read as
      the polygon of its nodes.
    - Its label is its name, or else its class in QuPath, or else its number. A second ``cell`` on a
      frame is ``cell (2)``.
    - With two axes of frames, these must be time and then z.

    Examples
    --------
    >>> from roifile import ImagejRoi
    >>> from napari_textureflow.io.regions import read_regions
    >>> ImagejRoi.frompoints([(0, 0), (9, 0), (9, 9)], name="wound").tofile("a.roi")
    >>> [shape.label for shape in read_regions("a.roi", (20, 20))]
    ['wound']
    """
    path = Path(path)
    drawings = _drawings(path)
    if not (kept := [one for one in drawings if one.rings or (lines and one.lines)]):
        wanted = "an outline or a line, not" if lines else "a closed outline, not a line or"
        raise ValueError(f"{path} holds no region. Draw {wanted} a point.")
    if others := [one.name for one in drawings if not (one.rings or (lines and one.lines))]:
        named = ", ".join(others[:5]) + (", ..." if others[5:] else "")
        kinds = "points" if lines else "lines and points"
        warnings.warn(f"{path.name}: {kinds} are left out ({named}).", stacklevel=2)
    frame_shape = tuple(image_shape[:-2]) if image_shape else ()
    if len({one.position for one in kept}) == 1:
        frame_shape = ()
    names, shapes = {one.name for one in kept}, []
    labels: dict[object, Iterator[str]] = {}
    for one in kept:
        pieces = [join_rings(one.rings)] if one.rings else one.lines
        for frame in _frames(one, frame_shape, path):
            label = next(labels.setdefault((one.name, frame), _numbered(one.name, names)))
            # A pixel's centre is our whole number.
            shapes += [Shape(xy[:, ::-1] - 0.5, label, frame, bool(one.rings)) for xy in pieces]
    if image_shape and not any(_touches(shape, image_shape[-2:]) for shape in shapes):
        raise ValueError(f"No region of {path} lies on the image. Were they drawn on another one?")
    return shapes


def _drawings(path: Path) -> list[_Drawing]:
    path.stat()  # a missing file is not an unreadable one
    is_imagej = path.suffix.lower() in (".roi", ".zip")
    try:
        return list(_imagej(path) if is_imagej else _geojson(path))
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # each decoder has errors of its own
        kind = "ImageJ's ROIs" if is_imagej else "QuPath's GeoJSON"
        raise ValueError(f"Cannot read {path} as {kind} ({error}). Export it again.") from error


def _numbered(name: str, taken: set[str]) -> Iterator[str]:
    """A name, and then the same with each number that is free."""
    yield name
    yield from (label for n in itertools.count(2) if (label := f"{name} ({n})") not in taken)


def _frames(
    drawing: _Drawing, frame_shape: tuple[int, ...], path: Path
) -> Sequence[tuple[int, ...] | None]:
    """The frames that a drawing lies on. With two axes, they are time and then depth."""
    stated = [index for index in drawing.position if index is not None]
    if not frame_shape or not stated:
        return [None]
    # With one axis, the other index is 0 or not stated.
    position = (max(stated),) if len(frame_shape) == 1 else drawing.position
    if len(frame_shape) > 2 or any(np.greater_equal([i or 0 for i in position], frame_shape)):
        raise ValueError(
            f"{drawing.name!r} in {path} was drawn on a frame that the image does not have."
        )
    along = zip(position, frame_shape, strict=True)
    return list(itertools.product(*(range(size) if i is None else [i] for i, size in along)))


def _touches(shape: Shape, size: Sequence[int]) -> bool:
    corners = shape.corners()
    return bool(((corners.max(axis=0) > 0) & (corners.min(axis=0) < np.subtract(size, 1))).all())


def _imagej(path: Path) -> Iterator[_Drawing]:
    from roifile import ImagejRoi

    if path.suffix.lower() == ".roi":
        files = [(path, path.read_bytes())]
    else:
        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(".roi")]
            files = [(Path(name), archive.read(name)) for name in names if "__MACOSX" not in name]
    for name, content in files:
        roi = ImagejRoi.frombytes(content)
        time, depth = roi.t_position, roi.z_position or roi.position  # from 1; 0 is not stated
        position = time - 1 if time else None, depth - 1 if depth else None
        yield _Drawing(roi.name or name.stem, _usable(_roi_rings(roi)), position, _roi_lines(roi))


def _roi_lines(roi: Any) -> list[Array]:
    from roifile import ROI_TYPE

    if roi.roitype not in (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE):
        return []
    # ImageJ counts a line's coordinates from the centre of a pixel, and an area's from its corner.
    return _usable([roi.coordinates() + 0.5], corners=2)


def _roi_rings(roi: Any) -> list[Array]:
    from roifile import ROI_SUBTYPE, ROI_TYPE

    if roi.composite:
        return _path_rings(roi.multi_coordinates)
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        return [roi.coordinates()]
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL) or roi.subtype == ROI_SUBTYPE.TEXT:
        return []
    if roi.subpixelrect:
        corner, size = np.array([(roi.xd, roi.yd), (roi.widthd, roi.heightd)])
    else:
        corner, size = np.array([(roi.left, roi.top), (roi.right - roi.left, roi.bottom - roi.top)])
    # An oval is a rectangle whose corners are as round as they can be.
    arc = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(roi.rounded_rect_arc_size, size)
    turns = np.pi / 2 * np.linspace(range(4), range(1, 5), _ARC_POINTS if arc.all() else 1, axis=1)
    sides = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])[:, None]
    points = size + sides * (size - arc) + arc * np.dstack([np.cos(turns), np.sin(turns)])
    return [corner + points.reshape(-1, 2) / 2]


def _path_rings(path: Array) -> list[Array]:
    """The rings of a composite ROI. roifile's own conversion refuses curves, as ovals leave."""
    from scipy.interpolate import BPoly

    rings: list[list[Array]] = []
    while len(path):
        command, end = path[0], 1 + 2 * _PATH_POINTS[int(path[0])]
        points, path = path[1:end].reshape(-1, 2), path[end:]
        if command == _MOVE:
            rings.append([])
        if command in (_QUADRATIC, _CUBIC):
            bezier = BPoly(np.vstack([rings[-1][-1], points])[:, None], [0, 1])
            points = bezier(np.linspace(0, 1, _ARC_POINTS)[1:])
        rings[-1].extend(points)
    return [np.array(ring) for ring in rings]


def _geojson(path: Path) -> Iterator[_Drawing]:
    content = json.loads(path.read_bytes())
    features = content if isinstance(content, list) else content.get("features", [content])
    for number, feature in enumerate(features, 1):
        geometry, about = feature.get("geometry", feature) or {}, feature.get("properties") or {}
        kind = about.get("classification")
        name = about.get("name") or (kind.get("name") if isinstance(kind, dict) else kind)
        plane = geometry.get("plane", {})  # QuPath leaves out the first plane's
        position = plane.get("t", 0), plane.get("z", 0)
        rings, lines = _usable(_geometry_rings(geometry)), _usable(_geometry_lines(geometry), 2)
        yield _Drawing(str(name or number), rings, position, lines)


def _geometry_lines(geometry: dict[str, Any]) -> list[Array]:
    match geometry:
        case {"type": "LineString", "coordinates": line}:
            return [np.array(line, float)[:, :2]]
        case {"type": "MultiLineString", "coordinates": lines}:
            return [np.array(line, float)[:, :2] for line in lines]
    return []


def _geometry_rings(geometry: dict[str, Any]) -> list[Array]:
    match geometry:
        case {"type": "Polygon", "coordinates": rings}:
            return [np.array(ring, float)[:, :2] for ring in rings]
        case {"type": "MultiPolygon", "coordinates": polygons}:
            return [np.array(ring, float)[:, :2] for rings in polygons for ring in rings]
        case {"type": "GeometryCollection", "geometries": parts}:
            return [ring for part in parts for ring in _geometry_rings(part)]
    return []


def _usable(pieces: list[Array], corners: int = 3) -> list[Array]:
    return [np.asarray(one, float) for one in pieces if len(np.unique(one, axis=0)) >= corners]
