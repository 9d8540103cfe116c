"""The result of every estimation and relaxation."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import angles, warps
from .arrays import AnyArray, Array
from .fields import FIELDS, MAX_DIRECTIONS, check_shapes, take_directions
from .geometry import Geometry
from .lattice import Lattice
from .progress import Progress, silent
from .settings import LengthsIn, Parameters, Settings


@dataclass(frozen=True)
class Texture:
    """A texture's period and own direction, in degrees: what a flow keeps of its patch."""

    period: float = angles.AXIAL
    direction: float = 0.0
    name: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Flow:
    """Directions and sizes on a lattice of points over an image.

    Each array property has the shape ``(*frame_shape, rows, cols)``, describes the strongest
    direction at each point, and is NaN where there is no flow or the flow lacks that quantity.
    The arrays are Dask arrays if the flow `is_lazy`.

    Lengths are in pixels and curvatures in radians per pixel. If pixels are not square, that
    means their longer side, and angles are physical.

    A volume's flow has a third axis, ``(*frame_shape, planes, rows, cols)``, and a `direction`.

    Get one from `estimate_flow`, `estimate_volume`, `Flow.load` or `Flow.from_angles`.

    Parameters
    ----------
    fields : mapping of str to array
        The arrays, as `napari_textureflow.core.fields` declares them.
    geometry : Geometry
        The lattice, and the image's shape and calibration.
    textures : tuple of Texture, optional
        One for each patch, or one for fibres.
    parameters : Parameters, optional
        The settings as used: in pixels, with the automatic choices filled in.
    lengths_in : {"pixels", "physical"}, optional
        How the lengths were asked for, and so how `settings` gives them.
    relaxed : bool, optional
        Whether `relax_flow` made it.
    metadata : mapping, optional
        Anything that JSON can hold, such as a layer's transform. It is saved with the flow.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow = tf.Flow.from_angles(np.full((4, 6), 30), step=5)
    >>> flow.angle.shape, flow.image_shape
    ((4, 6), (20, 30))
    """

    fields: Mapping[str, AnyArray]
    geometry: Geometry
    textures: tuple[Texture, ...] = (Texture(),)
    parameters: Parameters = field(default_factory=Parameters)
    lengths_in: LengthsIn = "pixels"
    relaxed: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_angles(
        cls,
        *maps: ArrayLike,
        step: float = 1.0,
        origin: tuple[float, float] | None = None,
        period: float = angles.AXIAL,
    ) -> "Flow":
        """Make a flow from maps of angles.

        Parameters
        ----------
        *maps : (*frames, rows, cols) array_like
            Degrees, NaN where not measured. Give one map for each direction that overlaps, up to 3.
        step : float, optional
            The distance between the maps' points, in image pixels.
        origin : (row, column), optional
            The image position of the first point. By default its cell starts at the image's corner.
        period : float, optional
            The turn, in degrees, after which a direction is the same.

        Returns
        -------
        Flow
            With a confidence and a signal of 1 wherever there is an angle.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[10, 200]]).angle.tolist()
        [[10.0, 20.0]]
        """
        if not 1 <= len(maps) <= MAX_DIRECTIONS:
            raise ValueError(f"Give 1 to {MAX_DIRECTIONS} maps of angles, not {len(maps)}.")
        shapes = {np.shape(one) for one in maps}
        shape = shapes.pop()
        if shapes or len(shape) < 2 or 0 in shape:
            raise ValueError("The maps of angles must have one shape, with rows and columns.")
        if not (0 < step < math.inf and 0 < period <= 360):
            raise ValueError("The step must be positive, and the period above 0 and up to 360.")
        angle = np.ma.masked_invalid(np.ma.stack(maps).astype(np.float64)).filled(np.nan)
        angle = np.take_along_axis(angle, np.isnan(angle).argsort(axis=0, kind="stable"), axis=0)
        measured = np.where(np.isnan(angle), np.nan, 1).astype(np.float32)
        top, left = ((step - 1) / 2,) * 2 if origin is None else origin
        lattice = Lattice(shape[-2:], (float(step),) * 2, (float(top), float(left)))
        arrays = {
            "angle": angles.wrap((angle % period).astype(np.float32), np.float32(period)),
            "confidence": measured,
            "signal": measured[0],
        }
        return cls(arrays, Geometry.around(lattice), textures=(Texture(float(period)),))

    @classmethod
    def from_directions(cls, vectors: ArrayLike, *, step: float = 1.0) -> "Flow":
        """Make a volume's flow from vectors.

        Parameters
        ----------
        vectors : (*frames, planes, rows, cols, 3) array_like
            In (z, y, x) order, of any length and either sign; NaN or zero where not measured.
        step : float, optional
            The distance between their points, in cubic voxels.

        Returns
        -------
        Flow
            With a confidence and a signal of 1 wherever there is a vector.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_directions([[[(1, 0, 1)]]]).elevation.round().tolist()
        [[[45.0]]]
        """
        given = np.asarray(vectors, np.float32)
        if given.ndim < 4 or given.shape[-1] != 3:
            raise ValueError(f"The vectors need the shape (Z, Y, X, 3), not {given.shape}.")
        known = given.any(axis=-1) & np.isfinite(given).all(axis=-1)
        azimuth, elevation = angles.from_direction(
            *np.where(known, np.moveaxis(given, -1, 0), np.nan)
        )
        planes = cls.from_angles(azimuth, step=step)
        lattice = Lattice(azimuth.shape[-3:], (float(step),) * 3, ((step - 1) / 2,) * 3)
        return cls({**planes.fields, "elevation": elevation[None]}, Geometry.around(lattice))

    @classmethod
    def load(cls, path: str | Path) -> "Flow":
        """Open a saved flow.

        Parameters
        ----------
        path : str or Path
            A ``.tflow``, a ``.tflow.zarr`` or a table of vectors (``.csv``).

        Returns
        -------
        Flow
            Lazy if it is a ``.tflow.zarr``.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[10, 20]]).save("a.tflow")
        >>> tf.Flow.load("a.tflow").angle.tolist()
        [[10.0, 20.0]]
        """
        from ..io.flows import load_flow

        return load_flow(path)

    def save(self, path: str | Path, *, progress: Progress = silent) -> None:
        """Write the flow. A failure leaves the old file.

        Parameters
        ----------
        path : str or Path
            Its ending picks the format: ``.tflow``, ``.tflow.zarr`` or ``.tflow.csv``; or, to
            export a volume for ParaView, ``.vti``.
        progress : callable, optional
            Called often with the fraction done. Raise `Cancelled` from it to stop.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[10, 20]]).save("a.tflow.csv")
        """
        from ..io.flows import save_flow

        save_flow(self, path, progress=progress)

    @property
    def angle(self) -> AnyArray:
        """Degrees in ``[0, period)``, counter-clockwise on screen from the +x axis."""
        return self._field("angle")

    @property
    def azimuth(self) -> AnyArray:
        """The `angle`: in a volume, that of the direction as seen along z."""
        return self.angle

    @property
    def elevation(self) -> AnyArray:
        """Degrees from -90 to 90 by which the direction, followed along its azimuth, rises in z."""
        return self._field("elevation") if self.is_volume else self.angle * 0

    @property
    def direction(self) -> AnyArray:
        """``(..., 3)``: physical unit vectors in (z, y, x) order. Their sign means nothing."""
        from ..compute.directions import unit_vectors

        return unit_vectors(self.azimuth, self.elevation)

    @property
    def confidence(self) -> AnyArray:
        """How well the direction is supported, from 0 to 1."""
        return self._field("confidence")

    @property
    def rotation(self) -> AnyArray:
        """The turn relative to the patch, in degrees."""
        own_direction = self._by_texture([texture.direction for texture in self.textures])
        return angles.wrap(self.angle - own_direction, self.periods)

    @property
    def scale(self) -> AnyArray:
        """The size relative to the patch."""
        return self._field("scale")

    @property
    def warp(self) -> AnyArray:
        """``(..., 2, 2)``: the local linear map from the patch to the image, x right and y up.

        Like the rotation, it is known up to a turn of the patch by the period.
        """
        arrays = {name: self.fields[name][0] for name in warps.ARRAYS if name in self.fields}
        return warps.compose({"scale": self.scale} | arrays, self.rotation)

    @property
    def stretch(self) -> AnyArray:
        """How foreshortened the texture is: the ratio of the warp's singular values, from 1 up."""
        return self._field("stretch") if "stretch" in self.fields else self.scale * 0 + 1

    @property
    def cross_angle(self) -> AnyArray:
        """The direction of the patch's second family of lines, in ``[0, 180)``, if it has one."""
        return angles.wrap(self.angle + self._field("crossing"), np.float32(angles.AXIAL))

    @property
    def texture(self) -> AnyArray:
        """1 for the first texture, 2 for the second, and so on; 0 where there is no flow."""
        if "texture" in self.fields:
            return self._field("texture")
        return np.isfinite(self.angle).astype(np.uint8)

    @property
    def spacing(self) -> AnyArray:
        """The distance between the lines that run along `angle`, where they repeat."""
        return self._field("spacing")

    @property
    def cross_spacing(self) -> AnyArray:
        """The distance between the lines that run along `cross_angle`."""
        return self._field("cross_spacing")

    @property
    def shear(self) -> AnyArray:
        """How far the two families of lines are from square, in degrees from 0 to 90."""
        return self._field("shear")

    @property
    def mismatch(self) -> AnyArray:
        """How unlike the patch each place is once the warp is undone, as a share of contrast."""
        return self._field("mismatch")

    @property
    def width(self) -> AnyArray:
        """Without a patch: the width of the fibres."""
        return self._field("width")

    @property
    def order(self) -> AnyArray:
        """From 0 to 1: how parallel the fibres are around each point. It is NaN on background."""
        from ..analysis.order import local_order

        self.geometry.require_plane("The local order")
        return local_order(self)

    @property
    def kappa_t(self) -> AnyArray:
        """Bend: how fast the angle turns along the flow."""
        return self._field("kappa_t")

    @property
    def kappa_n(self) -> AnyArray:
        """Splay: how fast the angle turns across the flow, to its left."""
        return self._field("kappa_n")

    @property
    def bend(self) -> AnyArray:
        """How fast the direction turns along itself, without a sign."""
        return self._field("bend") if self.is_volume else abs(self.kappa_t)

    @property
    def splay(self) -> AnyArray:
        """How fast neighbouring fibres draw apart, without a sign."""
        return self._field("splay") if self.is_volume else abs(self.kappa_n)

    @property
    def twist(self) -> AnyArray:
        """In a volume: how fast fibres turn about their neighbours; positive if right-handed."""
        return self._field("twist")

    @property
    def inferred(self) -> AnyArray:
        """True where relaxation filled in a direction that was not measured."""
        return self._field("inferred")

    @property
    def corrected(self) -> AnyArray:
        """True where the user has set the direction; see `correct_flow`."""
        return self._field("corrected")

    @property
    def erased(self) -> AnyArray:
        """True where the user has erased the flow, which makes it background."""
        return self._field("erased")

    @property
    def signal(self) -> AnyArray:
        """How much texture there is, with a direction or without; 0 on background."""
        return self.fields["signal"]

    @property
    def background(self) -> AnyArray:
        """True where there is nothing to measure. Any other no-flow is incoherent signal."""
        return ~(self.signal > 0) & np.isnan(self.angle)

    @property
    def directions(self) -> tuple["Flow", ...]:
        """A flow for each overlapping direction, ranked point by point."""
        ranks = (slice(rank, rank + 1) for rank in range(len(self.fields["angle"])))
        return tuple(self.replace(fields=take_directions(self.fields, one)) for one in ranks)

    @property
    def period(self) -> float:
        """The turn, in degrees, after which the first texture looks the same."""
        return self.textures[0].period

    @property
    def periods(self) -> AnyArray:
        """The period at each point, or one number if the textures agree."""
        return self._by_texture([texture.period for texture in self.textures])

    @property
    def settings(self) -> Settings:
        """How the flow was made, with the automatic choices filled in."""
        return self.parameters.as_settings(self.lengths_in, self.pixel_length)

    @property
    def lattice(self) -> Lattice:
        """The points, in image pixels."""
        return self.geometry.lattice

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The height and width of the image."""
        return self.geometry.image_shape

    @property
    def pixel_size(self) -> tuple[float, ...]:
        """The height and width of a pixel, in `unit`."""
        return self.geometry.pixel_size

    @property
    def unit(self) -> str:
        """The unit of `pixel_size`: "pixel" if the image is not calibrated."""
        return self.geometry.unit

    @property
    def positions(self) -> Array:
        """The image (row, column) of each point, ``(rows, cols, 2)``."""
        return self.lattice.positions

    @property
    def pixel_length(self) -> float:
        """One pixel of length, in `unit`."""
        return self.geometry.pixel_length

    @property
    def pitch(self) -> tuple[float, ...]:
        """The distance between rows of points and between columns of points, as lengths."""
        return self.geometry.pitch

    @property
    def step(self) -> float:
        """The distance between the nearest points."""
        return min(self.pitch)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The sizes of the leading axes; empty for a single image."""
        return tuple(self.signal.shape[: -self.lattice.ndim])

    @property
    def is_volume(self) -> bool:
        """Whether the lattice has three axes. Stacks of planes are frames, and no volume."""
        return self.geometry.is_volume

    @property
    def is_lazy(self) -> bool:
        """Whether the arrays are computed or read only when asked for."""
        return not isinstance(self.signal, np.ndarray)

    def replace(self, **changes: Any) -> "Flow":
        """Copy the flow with some attributes changed.

        Parameters
        ----------
        **changes
            Arguments of `Flow`, or `lattice`, `image_shape`, `pixel_size` or `unit`.

        Returns
        -------
        Flow
            It shares the arrays. Any that does not fit the lattice or the others is refused.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[0]]).replace(pixel_size=(0.3, 0.3), unit="µm").pixel_length
        0.3
        """
        geometric = {name: changes.pop(name) for name in vars(self.geometry) if name in changes}
        geometry = dataclasses.replace(changes.pop("geometry", self.geometry), **geometric)
        check_shapes(changes.get("fields", self.fields), geometry.lattice.shape)
        return dataclasses.replace(self, geometry=geometry, **changes)

    def frame(self, *index: int) -> "Flow":
        """Select one frame.

        Parameters
        ----------
        *index : int
            An index for each leading axis, or for the first few.

        Returns
        -------
        Flow
            Without those axes.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Flow.from_angles(np.zeros((5, 4, 6))).frame(2).angle.shape
        (4, 6)
        """
        if len(index) > len(self.frame_shape):
            raise IndexError(f"There is no frame {index} among frames of shape {self.frame_shape}.")
        return self.replace(fields=self._select(index))

    def crop(self, rows: slice, cols: slice, planes: slice = slice(None)) -> "Flow":
        """Select part of the lattice.

        Parameters
        ----------
        rows, cols : slice
            Of the points, not of the image's pixels.
        planes : slice, optional
            The same along a volume's z axis.

        Returns
        -------
        Flow
            Its points keep their places on the image.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Flow.from_angles(np.zeros((8, 8))).crop(slice(2, 4), slice(5, 8)).positions[0, 0]
        array([2., 5.])
        """
        box = (planes, rows, cols)[-self.lattice.ndim :]
        return self.replace(fields=self._select((..., *box)), lattice=self.lattice.crop(*box))

    def compute(self, *, progress: Progress = silent) -> "Flow":
        """Compute or read a lazy flow. One that cannot fit in memory is refused at once.

        Parameters
        ----------
        progress : callable, optional
            Called often with the fraction done. Raise `Cancelled` from it to stop.

        Returns
        -------
        Flow
            With NumPy arrays.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[10, 20]]).save("a.tflow.zarr")
        >>> tf.Flow.load("a.tflow.zarr").compute().is_lazy
        False
        """
        from ..compute.tiled import in_memory

        return self.replace(fields=in_memory(self.fields, progress))

    def dense(self) -> "Flow":
        """Interpolate the flow to every pixel of its image.

        Angles are interpolated on the circle, and never across a discontinuity, between two
        overlapping flows, or more than half a step into no-flow.

        Returns
        -------
        Flow
            With arrays ``(*frames, H, W)``. It is lazy if this one is. Otherwise, in a plane, each
            field is interpolated when it is first read.

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Flow.from_angles([[10, 20]], step=4).dense().angle.shape
        (4, 8)
        """
        from ..measure.dense import dense_flow

        return dense_flow(self)

    def __repr__(self) -> str:
        points = " x ".join(map(str, self.signal.shape))
        kind = "relaxed" if self.relaxed else "measured"
        return f"<Flow: {points} points, step {self.step:g}, period {self.period:g}, {kind}>"

    def _field(self, name: str) -> AnyArray:
        """An array, of the strongest direction if each has one; "no flow" if the flow lacks it."""
        declared = FIELDS[name]
        if name not in self.fields:
            return np.full_like(self.signal, declared.missing, dtype=declared.dtype)
        return self.fields[name][0] if declared.per_direction else self.fields[name]

    def _by_texture(self, values: list[float]) -> AnyArray:
        chosen: AnyArray = np.float32(values[0])
        for number, value in enumerate(values[1:], start=2):
            if value != values[0]:
                chosen = np.where(self.texture == number, np.float32(value), chosen)
        return chosen

    def _select(self, index: tuple[Any, ...]) -> dict[str, AnyArray]:
        return {
            name: values[(slice(None), *index) if FIELDS[name].per_direction else index]
            for name, values in self.fields.items()
        }
