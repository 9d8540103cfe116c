"""Estimating the flow of a volume: check it, learn from a sample, then measure tile by tile."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute.levels import BRIGHTEST, Levels
from ..compute.padding import mask_padding
from ..compute.tiled import TiledJob
from ..compute.tiles import Partition, Tile, Tiling
from ..core.arrays import AnyArray, Array, Fields, Floats
from ..core.fields import blank_masked
from ..core.flow import Flow
from ..core.geometry import PIXEL, Geometry
from ..core.lattice import Lattice
from ..core.progress import Progress, part, silent
from ..core.settings import FOR_PLANES, Settings
from .image import Image, merged
from .learning import is_thin
from .sampling import Crop, sample_volume, spread

if TYPE_CHECKING:
    from ..engine.volume.measuring import VolumeMeasurer

#: The longest side of a tile, without its halo: in points, and in voxels.
TILE_POINTS, TILE_VOXELS = 96, 320
#: How many places stand for a volume, or for all its frames together.
_SAMPLES = 4
#: ``(2, 8, 3)``: the opposite neighbours in the next two planes, but for those straight along z.
_SLANTS = np.multiply.outer((1, -1), [(1, y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def estimate_volume(
    volume: AnyArray,
    *,
    mask: AnyArray | None = None,
    voxel_size: float | Sequence[float] | None = None,
    unit: str | None = None,
    channel_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Flow:
    """Measure which way fibres run, or sheets face, at every point of a volume.

    Parameters
    ----------
    volume : (*frames, Z, Y, X) array
        Frames are measured one by one with the same settings. NaN counts as masked.
    mask : (Z, Y, X), (Y, X) or (*frames, Z, Y, X) array, optional
        Non-zero where to measure.
    voxel_size : float or (z, y, x), optional
        The sides of a voxel. Without it they are taken to be equal, with a warning.
    unit : str, optional
        The unit of `voxel_size`.
    channel_axis, channel_names : optional
        As for `estimate_flow`.
    settings : Settings, optional
        By default every choice is automatic.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.
    **changes
        Settings by name: ``structure="sheets"``, ``axial_blur=1``, ``step``, ``channel``.

    Returns
    -------
    Flow
        With `direction`, `azimuth` and `elevation`. Its ``settings.axial_blur`` is the blur that
        was undone. Lazy if the volume or the mask is a Dask or Zarr array.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> z, y, x = np.indices((32, 32, 32))
    >>> rods = np.sin((x - z) / 1.4) + np.sin(y)
    >>> flow = tf.estimate_volume(rods, voxel_size=1)
    >>> round(float(np.nanmedian(abs(flow.elevation))))
    45
    """
    from ..engine.volume import choosing, measuring

    settings = _checked_settings(settings or Settings(), changes, voxel_size)
    if voxel_size is None and unit not in (None, PIXEL):
        raise ValueError(f"Give the voxel size in {unit} too, as (z, y, x), or give no unit.")
    image = Image.checked(
        volume, mask, voxel_size, channel_axis, settings.channel, channel_names, ndim=3
    )
    if voxel_size is None:
        warnings.warn(
            "The volume has no voxel size, so its voxels are taken to be cubes. If its planes are "
            "farther apart than its pixels, the directions are wrong. Give voxel_size=(z, y, x).",
            stacklevel=2,
        )
    progress(0.0)
    sides, length = image.pixel_size or (1.0, 1.0, 1.0), image.pixel_length or 1.0
    frames = list(np.ndindex(image.frame_shape))
    chosen = spread(frames, _SAMPLES)
    greys, samples = {}, []
    for frame in frames:
        count = max(_SAMPLES // len(chosen), 1)
        crops = sample_volume(image.frame(frame), count, part(progress, 0.0, 0.0))
        greys[frame] = _Greys.of(crops)
        samples += [greys[frame].standardise(*crop) for crop in crops if frame in chosen]
    relative = tuple(side / length for side in sides)
    measurer, parameters = choosing.prepare(samples, relative, settings.in_pixels(length))
    lattice = measurer.lattice(image.shape)
    if min(lattice.shape) < 3:
        raise ValueError(
            f"A volume of {image.shape} is too thin for a step of {parameters.step:.3g} pixels and "
            f"an axial blur of {parameters.axial_blur:g}. Give a smaller step or axial_blur, or "
            "measure it plane by plane."
        )

    def partition(axis: int) -> Partition:
        most = min(TILE_POINTS, int(TILE_VOXELS / lattice.step[axis]))
        even = Partition.even(lattice.shape[axis], max(most, 2 * measuring.HALO)).length
        length = math.ceil(even / measuring.ALIGNMENT) * measuring.ALIGNMENT
        source = partial(measurer.source, lattice, axis, image.shape[axis])
        return Partition(lattice.shape[axis], length, measuring.HALO, source)

    tiling = Tiling(tuple(map(partition, range(3))), image.frame_shape)
    work = partial(_measure_tile, measurer, lattice, image.shape, greys)
    job = TiledJob(tiling, work, measuring.NAMES, measuring.DIRECTIONS)
    inputs = {"pixels": image.pixels} | ({} if image.mask is None else {"mask": image.mask})
    unit = unit or (PIXEL if voxel_size is None else "unit")
    return Flow(
        job.run(inputs, part(progress, 0.05, 1.0)),
        Geometry(lattice, image.shape, sides, unit),
        parameters=parameters,
        lengths_in=settings.lengths_in,
    )


def _checked_settings(settings: Settings, changes: dict[str, Any], voxel_size: object) -> Settings:
    if "patch" in changes:
        raise ValueError("A patch has no meaning for a volume. Use it on planes, in estimate_flow.")
    if "pixel_size" in changes:
        raise ValueError("A volume has a voxel_size, (z, y, x), and no pixel_size.")
    settings = settings.replace(**changes)
    for name in FOR_PLANES:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise ValueError(f"The setting {name} has no meaning for a volume. Leave it unset.")
    if settings.lengths_in == "physical" and settings.lengths and voxel_size is None:
        raise ValueError(
            "The settings' lengths are physical, but the volume has no voxel size. Give one."
        )
    return settings


@dataclass(frozen=True)
class _Greys:
    """How to standardise one frame's voxels."""

    levels: Levels
    #: Whether the mask traces single fibres. It then picks the points to report, and hides nothing.
    thin_mask: bool

    @classmethod
    def of(cls, crops: Sequence[Crop]) -> "_Greys":
        thin = is_thin([mask for _, mask in crops if mask is not None])
        return cls(Levels.of([_as_plane(raw, None if thin else mask) for raw, mask in crops]), thin)

    def standardise(self, raw: Array, mask: Array | None) -> Floats:
        plane = _as_plane(raw, None if self.thin_mask else mask)
        voxels = self.levels.standardise(plane).reshape(raw.shape[1:])
        self._restore_fibres(voxels, plane.reshape(voxels.shape))
        mask_padding(voxels)
        return voxels

    def _restore_fibres(self, voxels: Floats, raw: Array) -> None:
        """Put back what was mended of thin fibres. Unlike a hot pixel, they cross planes aslant."""
        with np.errstate(over="ignore", invalid="ignore"):
            read = (raw - self.levels.offset) / self.levels.gain
            places = np.argwhere(abs(read - voxels) > 1)
            own, mended = read[*places.T], voxels[*places.T]
            beside = (places[:, None, None] + _SLANTS).clip(0, np.subtract(raw.shape, 1))
            goes_on = ((read[*beside.T] - mended) / (own - mended) > 0.2).all(axis=1).any(axis=0)
        goes_on &= (abs(own) < BRIGHTEST) & (raw[*places.T] != self.levels.no_data)
        voxels[*places[goes_on].T] = own[goes_on]


def _as_plane(raw: Array, mask: Array | None) -> Array:
    """A volume's planes, one below the other: a camera's hot pixels are mended within each."""
    return merged(raw, mask, colour=False).reshape(1, -1, raw.shape[-1])


def _measure_tile(
    measurer: "VolumeMeasurer",
    lattice: Lattice,
    shape: tuple[int, ...],
    greys: dict[tuple[int, ...], _Greys],
    inputs: Fields,
    tile: Tile,
    progress: Progress,
) -> Fields:
    """Standardise a tile, run the engine on it, and blank the points that are masked."""
    voxels = greys[tile.frame].standardise(inputs["pixels"], inputs.get("mask"))
    points = lattice.crop(*(span.padded for span in tile.spans))
    corner = [span.source.start for span in tile.spans]
    fields = measurer.measure(voxels, points.shifted([-start for start in corner]), progress)
    under = np.ix_(*map(np.subtract, points.nearest_pixels(shape), corner))
    masked = np.isnan(voxels[under])
    blank_masked(fields, masked | ~inputs["mask"][under] if "mask" in inputs else masked)
    return fields
