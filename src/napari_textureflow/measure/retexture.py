"""Giving a surface in a photograph another texture, or laying a picture on it."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..compute.distance import depth_inside
from ..core.arrays import AnyArray, Array, Floats
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from ..engine.surface.integration import turning
from ..engine.surface.matte import feathered, find_matte
from ..engine.surface.resampling import resample
from ..engine.surface.shading import find_shading
from ..engine.synthesis.tiling import Tile, make_tile
from .patch import Patch
from .surface import (
    Surface,
    as_dtype,
    at_pixels,
    checked_image,
    frame_pixels,
    frames_with_points,
    radius,
    require_room,
    upright_turn,
)
from .synthesize import magnification, square_plane

#: Unless told, a picture is as wide as this share of the side of a square as large as the surface.
_PICTURE = 0.4
#: A texture's colours are learned where its mismatch is under this many times the median.
_TYPICAL = 2.0
#: A step on the flat texture crosses a cut if it is this many times as long as one nearby.
_CUT = 2.0


class _Paint(NamedTuple):
    """What is laid on a surface, at each pixel of its image."""

    #: ``(height, width, 1 or 3)``, from 0 to 1, and already multiplied by the opacity.
    colours: Floats
    opacity: Floats | float


def retexture(
    image: AnyArray,
    flow: Flow,
    patch: Patch | ArrayLike,
    *,
    size: float = 1.0,
    angle: float = 0.0,
    mask: ArrayLike | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Array:
    """Replace the texture of a surface, and keep its shape, its outline and its shading.

    Parameters
    ----------
    image : (*frames, H, W) or (*frames, H, W, 3 or 4) array
        The image that the flow was estimated on.
    flow : Flow
    patch : Patch or array
        The new texture, seen from the front. Its lines are laid along the surface's.
    size : float, optional
        Magnifies the texture, as in `synthesize`.
    angle : float, optional
        Turns it on the surface, counter-clockwise, in degrees.
    mask : (H, W) array, optional
        The surface. By default its outline is sought near that of the flow.
    seed : int, optional
        For a texture that is not regular. The same seed gives the same image.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    ndarray
        With the image's dtype, and in colour if the image or the patch is.

    Examples
    --------
    >>> import napari_textureflow as tf
    >>> from napari_textureflow import samples
    >>> cloth, bricks = samples.draped_cloth(128), samples.TEXTURES["brickwork"].swatch()
    >>> tf.retexture(cloth.image, tf.estimate_flow(cloth.image, cloth.patch), bricks).shape
    (128, 128, 3)
    """
    patch = patch if isinstance(patch, Patch) else Patch(patch)
    size, plane = magnification(patch, flow, size), _levels(patch.pixels, patch.mask)[0]
    plane = square_plane(plane, patch)
    turn = _radians(angle) + upright_turn(math.radians(patch.direction))

    @cache
    def tile() -> Tile:
        return make_tile(plane, 2 * max(flow.image_shape) / size, seed, part(progress, 0, 0))

    def paint(surface: Surface, progress: Progress) -> _Paint:
        places, (down, across) = surface.chart.at_pixels(), surface.lines[:, 0]
        onto_lines = turning(upright_turn(math.atan2(across, down)) - turn)
        matrix = np.asarray(tile().matrix @ onto_lines / size, np.float32)
        return _Paint(resample(tile().colours, places @ matrix.T, wrap=True, progress=progress), 1)

    return _painted(image, flow, mask, plane.shape[2], paint, progress)


def lay_picture(
    image: AnyArray,
    flow: Flow,
    picture: ArrayLike,
    *,
    centre: tuple[float, float] | None = None,
    size: float = 1.0,
    angle: float = 0.0,
    mask: ArrayLike | None = None,
    progress: Progress = silent,
) -> Array:
    """Lay a picture, such as a logo, on a surface, so that it bends and is shaded with it.

    Parameters
    ----------
    image, flow
        As for `retexture`.
    picture : (rows, cols) or (rows, cols, 3 or 4) array
        The old texture shows where it is transparent.
    centre : (row, column), optional
        The pixel of the image on which its middle lies. By default, the one farthest from the
        surface's outline and its cuts.
    size : float, optional
        At 1, its longer side is 0.4 of that of a square as large as the surface.
    angle, mask, progress : optional
        As for `retexture`.

    Returns
    -------
    ndarray
        As from `retexture`.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> flow = tf.Flow.from_angles(np.full((16, 16), 20), step=4)
    >>> laid = tf.lay_picture(np.ones((64, 64)), flow, np.zeros((5, 9)), centre=(20, 30))
    >>> laid[[20, 50], 30].round(2).tolist()
    [0.0, 1.0]
    """
    picture, turn = np.asarray(picture), _radians(angle)
    if picture.dtype.kind not in "buif" or not picture.size or not _is_picture(picture.shape):
        raise ValueError(
            f"The picture must be one grey, RGB or RGBA image, not {picture.shape} {picture.dtype}."
        )
    if not 0 < size < math.inf:
        raise ValueError(f"The size must be a positive number, not {size}.")
    opacity = np.isfinite(np.atleast_3d(picture)).all(axis=2, keepdims=True).astype(np.float32)
    if picture.shape[2:] == (4,):
        opacity *= _levels(picture[..., 3])[0]
    layers = np.dstack([_levels(picture)[0] * opacity, opacity])
    layers = np.pad(layers, ((1, 1), (1, 1), (0, 0)))  # clear beyond its border

    def paint(surface: Surface, progress: Progress) -> _Paint:
        places = surface.chart.at_pixels()
        pixel = _middle(places) if centre is None else _on_surface(centre, places)
        side = size * _PICTURE * _flat_side(places)
        matrix = turning(-turn) * max(picture.shape[:2]) / side
        at = (places - places[pixel]) @ matrix.T + (np.array(layers.shape[:2]) - 1) / 2
        reach = max(layers.shape) / 2 + 2 * np.linalg.norm(matrix) * radius(flow)
        at[abs(at - at[pixel]).max(axis=2) > reach] = np.nan
        # Where the flat texture overlaps itself, other parts of the image have the same places.
        parts, _ = ndimage.label(np.isfinite(at[..., 0]))
        at[parts != parts[pixel]] = np.nan
        laid = resample(layers, at, progress=progress)
        return _Paint(laid[..., :-1], laid[..., -1:].clip(0, 1))

    return _painted(image, flow, mask, layers.shape[2] - 1, paint, progress)


def _painted(
    image: AnyArray,
    flow: Flow,
    mask: ArrayLike | None,
    colours: int,
    paint: Callable[[Surface, Progress], _Paint],
    progress: Progress,
) -> Array:
    """The image, with what `paint` gives for each frame's surface laid on it."""
    require_room(flow, 200)
    image = checked_image(image, flow)
    shape = tuple(image.shape[len(flow.frame_shape) :])
    if not _is_picture(shape):
        raise ValueError(f"The image has {shape[2]} channels. Give one, or a photograph's colours.")
    if mask is not None and (np.shape(mask) != flow.image_shape or not np.any(mask)):
        raise ValueError(f"The mask must mark the surface, and have the shape {flow.image_shape}.")
    channels = (3,) if colours == 3 and shape[2:] < (3,) else shape[2:]
    result = np.empty((*flow.frame_shape, *shape[:2], *channels), image.dtype)
    result[:] = image if channels == shape[2:] else np.reshape(image, (*result.shape[:-1], 1))
    for index, frame, region, report in frames_with_points(flow, progress):
        raw, pixels = np.asarray(image[(*index, ...)]), frame_pixels(image, index)
        levels, black, white = _levels(raw)
        if mask is None:
            matte = find_matte(levels, region, _typical(frame), _margin(frame))
        else:
            matte = np.maximum(feathered(np.asarray(mask) != 0), np.asarray(mask) != 0)
        surface = Surface.of(frame, matte > 0, pixels, part(report, 0.3, 0.7))
        surface = surface.squared() if surface.seen_at_a_slant() else surface
        light = find_shading(surface.chart, levels.mean(axis=2), matte, _waves(surface, frame))
        new, opacity = map(np.nan_to_num, paint(surface, part(report, 0.7, 1)))
        cover = opacity * matte[..., None]
        new = (
            black * cover + (white - black) * (new * light[..., None]).clip(0, 1) * matte[..., None]
        )
        blended = as_dtype(new + (1 - cover) * np.nan_to_num(pixels[..., :3]), raw.dtype)
        np.copyto(np.atleast_3d(result[index])[..., :3], blended, where=cover > 0)
    return result


def _levels(pixels: Array, known: Array | None = None) -> tuple[Floats, float, float]:
    """``(height, width, 1 or 3)`` from 0 to 1, and the levels of black and white.

    Bytes, and floats up to 1, have the usual levels. Any other image is as bright as it can be.
    """
    values = np.atleast_3d(pixels)[..., :3].astype(np.float32)
    counted = values if known is None else values[known]
    counted = counted[np.isfinite(counted)]
    black, white = float(counted.min(initial=0)), float(counted.max(initial=0))
    white = 255.0 if pixels.dtype == np.uint8 else max(white, 1.0)
    return np.nan_to_num((values - black) / (white - black)).clip(0, 1), black, white


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and shape[2:] in ((), (1,), (3,), (4,))


def _radians(angle: float) -> float:
    if not math.isfinite(angle):
        raise ValueError(f"The angle must be a number of degrees, not {angle}.")
    return math.radians(angle)


def _margin(flow: Flow) -> float:
    """How far the flow's outline may be from the surface's, in pixels."""
    return flow.step if flow.parameters.everywhere else max(0.7 * radius(flow), flow.step)


def _typical(flow: Flow) -> Array:
    """The pixels that are about as like the patch as most of the flow is."""
    known = np.isfinite(flow.mismatch)
    usual = np.median(flow.mismatch[known]) if known.any() else np.inf
    return at_pixels(flow, np.isfinite(flow.angle) & ~(flow.mismatch > _TYPICAL * usual))


def _waves(surface: Surface, flow: Flow) -> Array:
    """The texture's own waves. If it has none, any that are shorter than a window are its own."""
    return surface.waves if len(surface.waves) else np.eye(2) / (2 * radius(flow))


def _middle(places: Floats) -> tuple[int, ...]:
    """The pixel with the most room, between outlines and cuts. Of several, the most central."""
    whole = np.isfinite(places[..., 0])
    pixels = np.argwhere(whole)
    for axis in (0, 1):
        steps = np.linalg.norm(np.diff(places, axis=axis, append=np.nan), axis=2)
        steps[np.isnan(steps)] = np.inf
        whole &= steps < _CUT * ndimage.minimum_filter1d(steps, 5, axis)
    room = depth_inside(whole)[tuple(pixels.T)]
    aside = np.linalg.norm(pixels - pixels.mean(axis=0), axis=1)
    return tuple(pixels[np.argmax(room - aside / 10)])


def _on_surface(centre: tuple[float, float], places: Floats) -> tuple[int, ...]:
    inside = np.shape(centre) == (2,) and all(
        0 <= at + 0.5 < size for at, size in zip(centre, places.shape, strict=False)
    )
    if not inside or np.isnan(places[pixel := tuple(int(at + 0.5) for at in centre)]).any():
        raise ValueError(f"The picture's centre, {centre}, is not on the surface. Move it there.")
    return pixel


def _flat_side(places: Floats) -> float:
    """Of a square as large as the surface, at the scale that most of it has."""
    down, across = (
        np.diff(places, axis=axis)[: len(places) - 1, : places.shape[1] - 1] for axis in (0, 1)
    )
    areas = abs(down[..., 0] * across[..., 1] - down[..., 1] * across[..., 0])
    areas = areas[np.isfinite(areas)]
    return math.sqrt(np.median(areas) * len(areas)) if len(areas) else 1.0
