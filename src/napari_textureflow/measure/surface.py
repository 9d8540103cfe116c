"""The surface under one frame of a flow: its chart, and the image that shows it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..compute.distance import nearest_true
from ..compute.graph import require_memory
from ..compute.levels import Levels
from ..core import angles
from ..core.arrays import AnyArray, Array, Floats
from ..core.flow import Flow
from ..core.lattice import Lattice
from ..core.progress import Progress, equal_parts, part
from ..engine.surface.chart import Chart
from ..engine.surface.integration import comb, integrate, turning
from ..engine.surface.locking import lock
from ..engine.surface.mesh import Mesh
from ..engine.surface.plane import plane_of_lines
from ..engine.surface.waves import along_lattice

_TOO_LARGE = "Use a part of the image, or a coarser level of it."
_BYTES_PER_PIXEL = 120
#: The mesh has this many nodes across the image, but they are from one step to two apart. So many
#: pixels apart is never too far.
_NODES_ACROSS, _FINE_ENOUGH = 56, 10.0
#: The trust in a node that has no flow of its own, which is the least that any has.
_GUESSED = 0.02
#: Waves are sought in windows of this many times the flow's radius.
_WINDOW = 8.0
#: Perspective is taken to be that of a lens this many times as long as the image, and to show if it
#: foreshortens by this ratio.
_LENS, _SLANTED = 2.0, 1.1
#: From (x, y) with y up to (row, col).
_TO_INDICES = np.array([[0.0, -1.0], [1.0, 0.0]])


@dataclass(frozen=True)
class Surface:
    """A chart, and what is known of the flat texture."""

    chart: Chart
    #: ``(2, 2)``: in each column, a step along one family of its lines. The second is square to the
    #: first if there is only one.
    lines: Array
    #: As from `find_waves`; none without an image.
    waves: Array

    @classmethod
    def of(cls, flow: Flow, region: Array, pixels: Floats | None, progress: Progress) -> Self:
        """The surface over a `region` of pixels, locked to an image if it shows a patch's texture.

        The flow has one frame, in memory, and the image is ``(height, width, channels)``.
        """
        mesh, points, trust = _nodes(flow, region)
        warps = _warps(flow)[points]
        periods = np.radians(np.broadcast_to(flow.periods, flow.angle.shape)[points], dtype=float)
        mesh, warps = comb(mesh, warps, periods, trust)
        inverses = np.linalg.inv(warps)
        lines = _lines(flow, points, inverses)
        slopes = _TO_INDICES @ inverses @ _TO_INDICES.T * flow.pixel_size / flow.pixel_length
        has_patch, normals = "scale" in flow.fields, np.linalg.inv(lines)
        places = integrate(mesh, slopes, trust, normals, has_patch, part(progress, 0, 0.5))
        chart, waves = Chart(mesh, places, slopes, trust, region).packed(), np.empty((0, 2))
        # Without a patch, uneven spacing is the specimen's own, as it is in growth rings.
        if pixels is not None and has_patch:
            grey = pixels[..., :3].mean(axis=2)
            grey = Levels.of([grey[None]]).standardise(grey[None])[0]
            plane = plane_of_lines(chart, lines) if np.isfinite(flow.cross_angle).any() else None
            width = _WINDOW * radius(flow)
            chart, waves, *_ = lock(chart, plane, grey, width, part(progress, 0.5, 1))
            if len(waves):
                lines = np.transpose([along_lattice(line, waves) for line in lines.T])
        progress(1.0)
        return cls(chart, lines, waves)

    def seen_at_a_slant(self) -> bool:
        """Whether perspective shows, and enough of it to account for lines that are not square.

        If not, they are the texture's own, as are the ribs of a twill or the rows of a honeycomb.
        """
        chart, nodes = self.chart, self.chart.main_piece
        # On a plane, the texture that a pixel covers grows as the cube of its distance.
        distances = np.log(abs(np.linalg.det(chart.slopes[nodes]))) / 3
        covariance = np.cov(
            chart.mesh.positions[nodes].T, distances, ddof=0, aweights=chart.trust[nodes]
        )
        gradient = np.linalg.lstsq(covariance[:2, :2], covariance[:2, 2])[0]
        foreshortening = math.hypot(1, _LENS * max(chart.region.shape) * np.linalg.norm(gradient))
        return bool(foreshortening > max(np.linalg.cond(self.lines), _SLANTED))

    def squared(self) -> Self:
        """With the lines along the nearest rows and columns. Lengths along them stay."""
        first, second = self.lines.T
        upright = np.rint(turning(upright_turn(math.atan2(first[1], first[0]))) @ first)
        side = math.copysign(math.pi / 2, np.linalg.det([first, second]))
        lines = np.column_stack([upright, turning(side) @ upright])
        matrix = lines @ np.linalg.inv(self.lines)
        chart, waves = self.chart.transformed(matrix), self.waves @ np.linalg.inv(matrix)
        return replace(self, chart=chart.packed(), lines=lines, waves=waves)


def upright_turn(direction: float) -> float:
    """The least turn that brings a direction onto the rows or the columns, in radians."""
    return float(angles.difference(0, direction, math.pi / 2))


def radius(flow: Flow) -> float:
    """How far the flow's measurements reach at a scale of 1, in pixels."""
    return flow.parameters.ring_radius or 3 * flow.step


def at_pixels(flow: Flow, chosen: Array) -> Array:
    """The pixels in the cells of some of a flow's points."""
    cells = []
    for axis, size in enumerate(flow.image_shape):
        index = np.floor(flow.lattice.index(axis, np.arange(size)) + 0.5).astype(int)
        cells.append(index.clip(-1, chosen.shape[axis]) + 1)
    pixels: Array = np.pad(chosen, 1)[np.ix_(*cells)]
    return pixels


def frames_with_points(
    flow: Flow, progress: Progress
) -> Iterator[tuple[tuple[int, ...], Flow, Array, Progress]]:
    """Each frame's index, flow, region of pixels and progress. Some frame must have a region."""
    found = False
    for index, report in equal_parts(np.ndindex(flow.frame_shape), progress):
        frame = flow.frame(*index).compute(progress=part(report, 0, 0.05))
        if (region := at_pixels(frame, np.isfinite(frame.angle))).any():
            found = True
            yield index, frame, region, part(report, 0.05, 1)
    if not found:
        raise ValueError("The flow has no points, so it shows no surface. Estimate it again.")
    progress(1.0)


def require_room(flow: Flow, result_bytes_per_pixel: int) -> None:
    """Refuse, before anything is read, a flow whose surface would not fit in memory."""
    flow.geometry.require_plane("A surface")
    per_pixel = _BYTES_PER_PIXEL + result_bytes_per_pixel * math.prod(flow.frame_shape)
    require_memory(per_pixel * math.prod(flow.image_shape), _TOO_LARGE)


def checked_image(image: AnyArray, flow: Flow) -> AnyArray:
    """The flow's image, checked to have its shape and any channels last. A lazy one is not read."""
    image = image if hasattr(image, "dtype") else np.asarray(image)
    shape = (*flow.frame_shape, *flow.image_shape)
    if image.dtype.kind not in "buif":
        raise ValueError(f"The image must hold real numbers, not {image.dtype}.")
    if shape not in (tuple(image.shape), tuple(image.shape[:-1])):
        raise ValueError(
            f"The image has the shape {tuple(image.shape)}, and the flow is of one of {shape}. "
            "Give the image that the flow was estimated on, with any channels last."
        )
    return image


def frame_pixels(image: AnyArray, index: tuple[int, ...]) -> Floats:
    """One frame of a `checked_image`, as ``(height, width, channels)``."""
    return np.atleast_3d(np.ma.filled(np.ma.asarray(image[(*index, ...)], np.float32), np.nan))


def as_dtype(values: Floats, dtype: np.dtype) -> Array:
    """Rounded and clipped, if the type holds whole numbers. NaN is then 0."""
    if dtype.kind == "f":
        return values.astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # The greatest 32-bit or 64-bit integer rounds up as a float, and would overflow.
    high = np.nextafter(np.float32(high), 0) if high > 2**24 else high
    rounded = np.rint(values)
    rounded[np.isnan(rounded)] = 0
    return rounded.clip(low, high, out=rounded).astype(dtype)


def _nodes(flow: Flow, region: Array) -> tuple[Mesh, tuple[Array, ...], Array]:
    """A mesh over the region, the flow's point that serves each node, and the node's trust."""
    wanted = math.sqrt(region.size) / _NODES_ACROSS
    step = round(max(min(wanted, max(2 * flow.step, _FINE_ENOUGH)), flow.step, 1))
    grid = Lattice.centred(region.shape, (step, step))
    inside = region
    for axis in (0, 1):
        starts = np.ceil(grid.along(axis) - step / 2).astype(int).clip(0)
        inside = np.logical_or.reduceat(inside, starts, axis)
    under = np.ix_(*(flow.lattice.nearest(axis, grid.along(axis)) for axis in (0, 1)))
    known = np.isfinite(flow.angle)
    points = tuple(index[under] for index in nearest_true(known))
    mesh = Mesh.of(grid, np.where(inside, flow.texture[points], 0))
    points = tuple(index[inside] for index in points)
    trust = np.nan_to_num(flow.confidence[points].astype(float))
    trust = np.minimum(trust / (np.median(trust) + 1e-6), 1) * known[under][inside]
    return mesh, points, trust.clip(_GUESSED)


def _warps(flow: Flow) -> Array:
    """At every point. Where only the direction is known, the texture is only turned."""
    warps = np.asarray(flow.warp, float)
    turned = turning(np.radians(flow.rotation, dtype=float))
    return np.where(np.isfinite(warps).all(axis=(2, 3), keepdims=True), warps, turned)


def _lines(flow: Flow, points: tuple[Array, ...], inverses: Array) -> Array:
    """`Surface.lines`, of the commonest texture."""
    number = np.bincount(flow.texture[points]).argmax()
    texture, crossing = flow.textures[number - 1], 90.0
    seen = np.where(flow.texture[points] == number, flow.cross_angle[points], np.nan)
    # With a shorter period the families swap, so they are taken as the patch shows them.
    if texture.period >= angles.AXIAL and (known := np.isfinite(seen)).any():
        steps = angles.to_vector(seen[known]) @ _TO_INDICES
        flat = np.einsum("nij,nj->ni", inverses[known], steps) @ _TO_INDICES.T
        crossing = float(np.median(angles.wrap(angles.from_vector(flat) - texture.direction)))
    return angles.to_vector([texture.direction, texture.direction + crossing]).T
