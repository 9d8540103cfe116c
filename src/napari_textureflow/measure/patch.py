"""An example of a texture."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.versioned import read_json, write_json
from ..engine.patch.flatness import FLAT, is_flat
from .channels import Channels
from .image import checked_pixel_size, merged
from .patch_file import PatchFile

if TYPE_CHECKING:
    from ..engine.patch.learning import LearnedTexture

#: The fewest pixels across a patch.
MIN_SIDE = 12


class Patch:
    """Example pixels of one texture. It never changes, and what is learned from it is kept.

    Parameters
    ----------
    pixels : (H, W) or (H, W, channels) array
        It should hold several repeats of the texture. NaN, infinite and transparent pixels do
        not count.
    mask : (H, W) array, optional
        True where the pixels count.
    pixel_size : float or (height, width), optional
        In the unit of the image's pixel size. By default the pixels are the image's size.
    period : float, optional
        The turn, in degrees, after which the texture looks the same. Found by default.
    direction : float, optional
        The way that the texture runs in the patch, in degrees. Found by default.
    name : str, optional
        The texture's name in layers and tables.

    Notes
    -----
    - A patch under 12 pixels across is refused, and so is a flat one: without its shading, it
      varies by under two grey levels and 1.5% of its brightness, or correlates no further than the
      next pixel. That covers clear sky, gradients and camera noise.
    - A patch over 320 pixels across is shrunk as far as its detail allows, then cropped to its
      middle.
    - Patch and image are standardised separately, so gain and offset do not matter. In colour, the
      mixture of channels that varies most in the patch is matched. If either is grey, brightness
      is.
    - Examples that are combined may differ in size by up to three times. Each is matched against
      the first to align it, unless it has a `direction` of its own.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> tf.Patch(np.sin(np.indices((48, 48))[0])).period
    180.0
    """

    def __init__(
        self,
        pixels: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        pixel_size: float | tuple[float, ...] | None = None,
        period: float | None = None,
        direction: float | None = None,
        name: str = "",
    ) -> None:
        self._pixels = _checked_pixels(pixels)
        self._mask = _checked_mask(mask, pixels, self._pixels)
        self._pixel_size = None if pixel_size is None else checked_pixel_size(pixel_size)
        self._period = _checked_period(period)
        if direction is not None and not math.isfinite(direction):
            raise ValueError(f"The direction must be a number of degrees, not {direction}.")
        self._direction = None if direction is None else float(direction)
        self._name = str(name)
        self._more: tuple[Patch, ...] = ()
        _require_texture(self._pixels, self._mask)

    @classmethod
    def combine(cls, patches: Iterable["Patch"]) -> "Patch":
        """Make one texture from several examples, which may be turned relative to each other.

        Parameters
        ----------
        patches : iterable of Patch

        Returns
        -------
        Patch
            With the first's name and direction. Rotation and scale are relative to the first.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> rows, cols = np.indices((32, 48))
        >>> tf.Patch.combine([tf.Patch(np.sin(rows)), tf.Patch(np.sin(cols))])
        <Patch: 32 x 48, 32 x 48>
        """
        examples = [example for patch in patches for example in patch.examples]
        if not examples:
            raise ValueError("Give at least one patch to combine.")
        if len({example._period for example in examples} - {None}) > 1:
            raise ValueError("Examples of one texture must have the same period.")
        combined = examples[0]._alone()
        combined._more = tuple(examples[1:])
        return combined

    @property
    def pixels(self) -> Array:
        """The pixels as given; those of the first example if there are several."""
        return self._pixels

    @property
    def mask(self) -> Array:
        """``(H, W)``, True where the pixels count."""
        return self._mask

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """The height and width of a pixel, or None if they are the image's."""
        return self._pixel_size

    @property
    def name(self) -> str:
        """The texture's name, or an empty string."""
        return self._name

    @cached_property
    def examples(self) -> tuple["Patch", ...]:
        """Each example by itself."""
        return (self._alone(), *self._more) if self._more else (self,)

    @property
    def period(self) -> float:
        """The turn, in degrees, after which the texture looks the same."""
        return self._learned.model.period

    @property
    def direction(self) -> float:
        """The way that the texture runs in the patch, in degrees in ``[0, period)``."""
        return self._learned.model.direction

    @property
    def cross_direction(self) -> float | None:
        """The direction of a second family of lines, in degrees in ``[0, 180)``, or None."""
        return self._learned.model.cross_direction

    def for_image(
        self, channel: int | None = None, pixel_size: tuple[float, ...] | None = None
    ) -> "Patch":
        """Adapt the patch to the image that it is to be compared with.

        Parameters
        ----------
        channel : int, optional
            The channel to keep of each example that has several.
        pixel_size : (height, width), optional
            For each example that has none.

        Returns
        -------
        Patch
            This one, with all that it has learned, if nothing changes.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Patch(np.sin(np.indices((32, 32, 3))[0])).for_image(channel=1).pixels.shape
        (32, 32)
        """

        def adapted(one: Patch) -> Patch:
            changes: dict[str, Any] = {}
            if channel is not None and one.pixels.shape[2:] > (1,):
                channels = Channels.of(one.pixels, -1)
                changes["pixels"] = channels.select(channels.index(channel))[0]
            if pixel_size and not one.pixel_size:
                changes["pixel_size"] = pixel_size
            return one._alone(**changes) if changes else one

        examples = tuple(map(adapted, self.examples))
        return self if examples == self.examples else self.combine(examples)

    def to_dict(self) -> dict[str, Any]:
        """Describe the patch exactly, in a form that JSON can hold.

        Returns
        -------
        dict
            Everything that was given, and nothing that was learned.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Patch(np.sin(np.indices((32, 32))[0]), name="twill").to_dict()["examples"][0]["name"]
        'twill'
        """
        examples = [
            one._arguments() | {"mask": None if one.mask.all() else one.mask}
            for one in self.examples
        ]
        saved = PatchFile.model_validate({"examples": examples})
        return saved.model_dump(mode="json", by_alias=True)

    @classmethod
    def from_dict(cls, saved: dict[str, Any], source: str | Path = "This") -> "Patch":
        """Make the patch that `to_dict` described.

        Parameters
        ----------
        saved : dict
        source : str or Path, optional
            What an error calls `saved`.

        Returns
        -------
        Patch

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Patch.from_dict(tf.Patch(np.sin(np.indices((32, 32))[0]), name="twill").to_dict())
        <Patch 'twill': 32 x 32>
        """
        examples = PatchFile.parse(saved, source).examples
        try:
            return cls.combine(cls(**dict(example)) for example in examples)
        except ValueError as error:
            raise PatchFile.refusal(source, str(error)) from error

    def save(self, path: str | Path) -> None:
        """Write the patch. A failure leaves the old file.

        Parameters
        ----------
        path : str or Path
            A ``.tpatch`` file.

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Patch(np.sin(np.indices((32, 32))[0]), name="twill").save("a.tpatch")
        """
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> "Patch":
        """Open a saved patch.

        Parameters
        ----------
        path : str or Path
            A ``.tpatch`` file.

        Returns
        -------
        Patch

        Examples
        --------
        >>> import numpy as np, napari_textureflow as tf
        >>> tf.Patch(np.sin(np.indices((32, 32))[0]), name="twill").save("a.tpatch")
        >>> tf.Patch.load("a.tpatch")
        <Patch 'twill': 32 x 32>
        """
        return cls.from_dict(read_json(path), path)

    def __repr__(self) -> str:
        sizes = ", ".join("{} x {}".format(*example.mask.shape) for example in self.examples)
        return f"<Patch{f' {self.name!r}' if self.name else ''}: {sizes}>"

    def _alone(self, **changes: Any) -> "Patch":
        """The first example by itself, with some of its arguments changed."""
        return Patch(**self._arguments() | changes)

    def _arguments(self) -> dict[str, Any]:
        """What the first example was made from."""
        return {
            "pixels": self.pixels,
            "mask": self.mask,
            "pixel_size": self.pixel_size,
            "period": self._period,
            "direction": self._direction,
            "name": self.name,
        }

    @cached_property
    def _learned(self) -> "LearnedTexture":
        """What the engine learns from the examples. Importing it late keeps the start quick."""
        from ..engine.patch.examples import RawExample
        from ..engine.patch.learning import LearnedTexture

        given = [
            RawExample(_channels(one.pixels, one.mask), one.mask, one.pixel_size, one._direction)
            for one in self.examples
        ]
        period = next((one._period for one in self.examples if one._period), None)
        return LearnedTexture(given, period)


def _channels(pixels: Array, mask: Array) -> Array:
    """``(channels, height, width)``: three if the patch is in colour, and otherwise one."""
    channels = Channels.of(np.atleast_3d(pixels), -1).select(None)
    colour = len(channels) == 3 and bool(((channels != channels[0]) & mask).any())
    return merged(channels, None, colour)


def _checked_pixels(pixels: ArrayLike) -> Array:
    array = np.asarray(pixels)
    if array.dtype.kind not in "buif":
        raise ValueError(f"A patch must hold real numbers, not {array.dtype}.")
    if array.ndim not in (2, 3):
        raise ValueError(
            f"A patch must have the shape (height, width) or (height, width, channels), "
            f"not {array.shape}. Cut it from one frame."
        )
    array = array.astype(array.dtype.newbyteorder("="), order="C")
    array.flags.writeable = False
    return array


def _checked_mask(mask: ArrayLike | None, given: ArrayLike, pixels: Array) -> Array:
    usable = np.isfinite(pixels) & ~np.ma.getmask(given)
    counts = np.asarray(np.atleast_3d(usable).all(axis=2))
    if pixels.shape[2:] == (4,):
        counts &= pixels[..., 3] != 0
    if mask is not None:
        if np.shape(mask) != counts.shape:
            raise ValueError(
                f"The patch's mask must have its shape, {counts.shape}, not {np.shape(mask)}."
            )
        counts &= np.asarray(mask) != 0
    counts.flags.writeable = False
    return counts


def _checked_period(period: float | None) -> float | None:
    if period is None:
        return None
    if period not in (360, 180, 120, 90, 60):
        raise ValueError(f"The period must be 360, 180, 120, 90 or 60 degrees, not {period}.")
    return float(period)


def _require_texture(pixels: Array, mask: Array) -> None:
    if not mask.any() or not pixels.size:
        raise ValueError("The patch has no pixels. Draw it inside the image.")
    if not _holds_square(mask):
        raise ValueError(
            f"The patch is too small. Make it at least {MIN_SIDE} pixels across, "
            "and large enough to hold several repeats of the texture."
        )
    if is_flat(np.atleast_3d(pixels), mask):
        raise ValueError(FLAT)


def _holds_square(mask: Array) -> bool:
    """Whether most of some square of MIN_SIDE counts. A few dead pixels do no harm."""
    if min(mask.shape) < MIN_SIDE or mask.all():
        return bool(min(mask.shape) >= MIN_SIDE)
    from scipy import ndimage

    return bool(ndimage.uniform_filter(mask, MIN_SIDE, np.float32, "constant").max() > 0.9)
