"""Estimating a flow: check the input, learn from a sample, then measure tile by tile."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import AnyArray, Array
from ..core.fields import MAX_TEXTURES
from ..core.flow import Flow, Texture
from ..core.geometry import PIXEL, Geometry
from ..core.progress import Progress, part, silent
from ..core.settings import Parameters, Settings
from .channels import Channels, channels_last
from .image import Image, same_length
from .learning import Learner
from .patch import Patch
from .planes import measure_planes

PixelSize: TypeAlias = float | tuple[float, ...]
Patches: TypeAlias = Patch | Array | Sequence[Patch | Array] | None

_SHORTEST = 0.1  # in pixels; a shorter length is a mistaken unit


def estimate_flow(
    image: AnyArray,
    patch: Patches = None,
    *,
    mask: AnyArray | None = None,
    pixel_size: PixelSize | None = None,
    unit: str | None = None,
    channel_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Flow:
    """Measure which way a texture runs, and how large it is, at every point of an image.

    Parameters
    ----------
    image : (*frames, H, W) or (*frames, H, W, 3 or 4) array
        Grey or colour. Frames are measured one by one with the same settings. NaN, infinite and
        transparent pixels count as masked.
    patch : Patch or array, or a list of them, optional
        An example of each texture, which is sought by a method that builds on [1]_. Without one,
        fibres, stripes or shading are followed.
    mask : (H, W) or (*frames, H, W) array, optional
        Non-zero where to measure.
    pixel_size : float or (height, width), optional
        The sides of a pixel.
    unit : str, optional
        The unit of `pixel_size`.
    channel_axis : int, optional
        The axis that holds channels, if it is not a last axis of 3 or 4. Unless they are a
        photograph's colours, choose one with ``channel``, or add them with ``channel="sum"``.
    channel_names : sequence of str, optional
        A name for each channel, by which it can be chosen.
    settings : Settings, optional
        By default every choice is automatic.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.
    **changes
        Any of the `Settings` by name: ``method="paper"``, ``channel="actin"``.

    Returns
    -------
    Flow
        Lazy if the image or the mask is a Dask or Zarr array.

    Notes
    -----
    - An image is at least 8 pixels a side. Its dtype, gain, offset, byte order and memory layout
      make no difference.
    - Without a `channel`, only a photograph is measured: a last axis of 3, or of 4 if the fourth is
      opaque in most places where it is not clear, and no `channel_names`. Contrast in its hue
      counts. With ``channel="sum"``, a patch in colour is still matched in three.
    - No-data values far outside the image's range count as masked. A lone hot, dead or masked pixel
      takes its neighbours' median, even if one pixel in a hundred is faulty.
    - What a mask hides does not bear on the result, unless the mask traces single fibres, as
      ``image > threshold`` does. One that is under 18 pixels wide on average (twice its area over
      its outline) only picks the points to report.
    - A pixel's sides may differ 20-fold. The finer axis is binned to match the coarser, since
      unequal sharpness would favour one direction, so detail that only it resolves is not measured.

    References
    ----------
    .. [1] Tai, Brown and Tang (2007), on estimating texture flow from an example patch.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> stripes = np.sin(np.indices((64, 64)).sum(axis=0) / 2)
    >>> round(float(np.median(tf.estimate_flow(stripes).angle)))
    45
    """
    settings = (settings or Settings()).replace(**changes)
    if pixel_size is None and unit not in (None, PIXEL):
        raise ValueError(f"Give the pixel size in {unit} too, or give no unit.")
    checked = Image.checked(image, mask, pixel_size, channel_axis, settings.channel, channel_names)
    patches = _patches(patch, checked, channel_axis)
    progress(0.0)
    learner = _learner(patches, settings, checked.pixel_length)
    joint = learner.learn_jointly(checked, progress=part(progress, 0.0, 0.0))
    fields, lattice = measure_planes(checked, learner, joint, progress)
    unit = unit or (PIXEL if pixel_size is None else "unit")
    return Flow(
        fields,
        Geometry(lattice, checked.shape, checked.pixel_size or (1.0, 1.0), unit),
        tuple(Texture(p.period, p.direction, p.name) for p in patches) or (Texture(),),
        joint.measurer.parameters,
        settings.lengths_in,
    )


def choose_settings(
    images: Sequence[AnyArray],
    patch: Patches = None,
    *,
    masks: Sequence[AnyArray | None] | None = None,
    pixel_sizes: Sequence[PixelSize | None] | None = None,
    channel_axes: Sequence[int | None] | None = None,
    channel_names: Sequence[Sequence[str] | None] | None = None,
    settings: Settings | None = None,
) -> Settings:
    """Make the automatic choices once, from a sample of a study's images, to use for them all.

    Parameters
    ----------
    images : sequence of array
        Each as for `estimate_flow`.
    patch : Patch or array, or a list of them, optional
        As for `estimate_flow`.
    masks, pixel_sizes, channel_axes, channel_names : sequence, optional
        One for each image, as for `estimate_flow`.
    settings : Settings, optional
        What is fixed here is kept.

    Returns
    -------
    Settings
        If the pixel sizes differ, its lengths are physical, unless `settings` gives one in pixels.

    Examples
    --------
    >>> import numpy as np, napari_textureflow as tf
    >>> stripes = np.sin(np.indices((64, 64)).sum(axis=0) / 2)
    >>> settings = tf.choose_settings([stripes, stripes[::-1]])
    >>> tf.estimate_flow(stripes, settings=settings).settings.window == settings.window
    True
    """
    if not len(images):
        raise ValueError("Give at least one image to choose the settings from.")
    settings, unset = settings or Settings(), [None] * len(images)
    axes = unset if channel_axes is None else channel_axes
    sizes = unset if pixel_sizes is None else pixel_sizes
    names = unset if channel_names is None else channel_names
    channels = [settings.channel] * len(images)
    arguments = images, unset if masks is None else masks, sizes, axes, channels, names
    study = [Image.checked(*each) for each in zip(*arguments, strict=True)]
    patches = _patches(patch, study[0], axes[0])
    lengths = sorted(image.pixel_length or 0.0 for image in study)  # 0 if not calibrated
    usual = lengths[len(lengths) // 2]
    alike = [image for image in study if same_length(image.pixel_length or 0, usual)]
    physical = len(alike) < len(study) and all(lengths) and not settings.lengths
    chosen = _learner(patches, settings, usual or None).learn_jointly(*alike).measurer.parameters
    return chosen.as_settings("physical" if physical else settings.lengths_in, usual or 1.0)


def _learner(patches: Sequence[Patch], settings: Settings, pixel_length: float | None) -> Learner:
    """Choose the engine. Each is imported only when it is needed, which keeps the start quick."""
    parameters = _in_pixels(settings, pixel_length)
    if patches:
        from ..engine.patch.matcher import prepare

        textures = [patch._learned for patch in patches]
        # A patch's pose is carried across a whole tile, so a photograph should be one.
        engine = partial(prepare, textures, pixel_length)
        return Learner(engine, parameters, uses_colour=True, tile_scale=2)
    from ..engine import fibres

    in_colour = parameters.mode == "fibres" and parameters.channel != "sum"
    return Learner(fibres.prepare, parameters, uses_colour=in_colour)


def _in_pixels(settings: Settings, pixel_length: float | None) -> Parameters:
    """The user's request, checked against the image's calibration, with a whole step."""
    if settings.lengths_in == "physical" and pixel_length is None:
        raise ValueError(
            "The settings' lengths are physical, but the image has no pixel size. Give one."
        )
    parameters = settings.in_pixels(pixel_length or 1.0)
    for name, length in parameters.lengths.items():
        if length < _SHORTEST:
            raise ValueError(
                f"The {name.replace('_', ' ')} is only {length:.2g} pixels. Check its unit, "
                "and the pixel size."
            )
    if parameters.step is None:
        return parameters
    return parameters.replace(step=max(round(parameters.step), 1))


def _patches(patch: Patches, image: Image, channel_axis: int | None) -> tuple[Patch, ...]:
    """One `Patch` for each texture. Bare pixels are taken to be cut from an image like this."""
    if patch is None:
        return ()

    def from_pixels(pixels: AnyArray) -> Patch:
        if np.ndim(pixels) != 3 or channel_axis in (None, -1, image.pixels.ndim - 1):
            return Patch(pixels)
        channels = Channels.of(np.asarray(pixels), 0)
        index = None if image.channel is None else channels.index(image.channel)
        return Patch(channels_last(channels.select(index)))

    given = patch if isinstance(patch, list | tuple) else [patch]
    if not 1 <= len(given) <= MAX_TEXTURES:
        raise ValueError(f"Give 1 to {MAX_TEXTURES} patches, or None to follow fibres.")
    patches = (one if isinstance(one, Patch) else from_pixels(one) for one in given)
    oblong = image.pixel_size if len(set(image.pixel_size or ())) > 1 else None
    return tuple(one.for_image(image.channel, oblong) for one in patches)
