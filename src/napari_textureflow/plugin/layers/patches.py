"""Patches, from shapes that the user draws.

In a layer that Select patch made, shapes of one colour are examples of one texture. In any other
Shapes layer, all are.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Shapes

from ...core.arrays import AnyArray, Array
from ...core.units import Calibration
from ...measure.patch import Patch
from ...recipe import Recipe
from .labels import TEXTURE_COLOURS
from .pixel_size import calibration_of
from .placement import Placement, Viewport
from .regions import Outline, full_resolution, outlines, pixels_inside

#: In a patch layer's metadata: the name or the unique id of the image that it lies on.
_IMAGE_KEY = "textureflow patches of"
#: In a patch layer's metadata: what the user has fixed, by colour, as arguments of `Patch`.
_FIXED_KEY = "textureflow fixed"

_MAX_SIDE = 2048
_REMEMBERED = 16
_learned: OrderedDict[Hashable, Patch] = OrderedDict()


def patch_layer_options(image: str, image_shape: Sequence[int]) -> dict[str, Any]:
    """Options for a Shapes layer whose patches are cut from the image of this name."""
    return {
        "name": f"{image} patches",
        "face_color": "transparent",
        "edge_color": TEXTURE_COLOURS[0],
        "edge_width": min(max(max(image_shape[-2:]) / 160, 1.0), 8.0),
        "opacity": 1.0,
        "metadata": {_IMAGE_KEY: image},
    }


def is_patch_layer(layer: Layer) -> bool:
    """Whether Select patch made this layer, or a sample did."""
    return isinstance(layer, Shapes) and _IMAGE_KEY in layer.metadata


def image_under(viewer: ViewerModel, shapes: Shapes) -> Image | None:
    """The image that a patch layer was made for, even if it has since been renamed."""
    key = shapes.metadata.get(_IMAGE_KEY)
    for layer in viewer.layers:
        if isinstance(layer, Image) and key in (layer.name, layer.unique_id):
            shapes.metadata[_IMAGE_KEY] = layer.unique_id
            return layer
    return None


def patch_layer_of(viewer: ViewerModel, image: Image | None) -> Shapes | None:
    """The topmost patch layer that was made for `image`."""
    made = (layer for layer in reversed(viewer.layers) if is_patch_layer(layer))
    return next(
        (one for one in made if image is not None and image_under(viewer, one) is image), None
    )


def start_texture(shapes: Shapes) -> None:
    """Give the shapes that are drawn next a colour, and so a texture, of their own."""
    used = [_hex(colour) for colour in shapes.edge_color]
    free = [colour for colour in TEXTURE_COLOURS if colour not in used]
    shapes.selected_data = set()  # or they would change colour too
    shapes.current_edge_color = (
        free[0] if free else _hex(np.random.default_rng(len(used)).random(3))
    )


def fix(shapes: Shapes, colour: str, **fixed: float | None) -> None:
    """Set the `period` or the `direction` of the texture of this colour; None has it found."""
    known = shapes.metadata.get(_FIXED_KEY, {})
    shapes.metadata[_FIXED_KEY] = known | {colour: known.get(colour, {}) | fixed}
    shapes.events.metadata()


@dataclass(frozen=True)
class DrawnTexture:
    """A snapshot of one texture's shapes and the image under them, for use in any thread."""

    name: str
    colour: str
    pixels: AnyArray
    #: The height and width of the image.
    shape: tuple[int, int]
    pixel_size: tuple[float, ...] | None
    #: In the image's frames and pixels.
    examples: tuple[Outline, ...]
    #: In degrees, if the user has fixed them. The direction is that in the first example.
    period: float | None = None
    direction: float | None = None

    @property
    def key(self) -> Hashable:
        """A value that changes whenever the user changes this texture."""
        drawn = tuple((one.frame, one.vertices.tobytes()) for one in self.examples)
        fixed = self.period, self.direction
        return self.name, self.colour, fixed, id(self.pixels), self.pixel_size, drawn

    def patch(self) -> Patch:
        """Cut the patch out. One that was cut before keeps what was learned from it."""
        cuts = [self._cut(example) for example in self.examples]
        digests = [
            (array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest())
            for cut in cuts
            for array in cut
        ]
        key = self.name, self.period, self.direction, self.pixel_size, *digests
        example = partial(Patch, pixel_size=self.pixel_size, period=self.period, name=self.name)
        patch = _learned.pop(key, None) or Patch.combine(
            example(pixels, mask=mask, direction=None if number else self.direction)
            for number, (pixels, mask) in enumerate(cuts)
        )
        _learned[key] = patch
        while len(_learned) > _REMEMBERED:
            _learned.popitem(last=False)
        return patch

    def _cut(self, example: Outline) -> tuple[Array, Array]:
        if np.minimum(np.ptp(example.vertices, axis=0), self.shape).max() > _MAX_SIDE:
            raise ValueError(
                f"The patch is over {_MAX_SIDE} pixels across. Zoom in, and draw it around a few "
                "repeats of the texture."
            )
        box, inside = pixels_inside(example.vertices, self.shape)
        frames = zip(example.frame, self.pixels.shape, strict=False)
        if not (inside.any() and all(0 <= index < size for index, size in frames)):
            raise ValueError("A patch has no pixels inside the image. Move it onto the image.")
        return np.asarray(self.pixels[(*example.frame, *box)]), inside


def drawn_textures(viewer: ViewerModel, shapes: Shapes, target: Image | None) -> list[DrawnTexture]:
    """The textures in a Shapes layer, in the order they were drawn, to be sought in `target`."""
    image = image_under(viewer, shapes) if is_patch_layer(shapes) else target
    if image is None:
        raise ValueError(
            f"The image that “{shapes.name}” was drawn on has been deleted. "
            "Draw a new patch with Select patch."
        )
    viewport, source, placement = Viewport.of(viewer), Placement.of(shapes), Placement.of(image)
    colours = [_hex(colour) for colour in shapes.edge_color]
    groups: dict[str, list[Outline]] = {}
    for outline in outlines(shapes):
        colour = colours[outline.index if is_patch_layer(shapes) else 0]
        groups.setdefault(colour, []).append(outline.moved(source, placement, viewport))
    pixels = full_resolution(image)
    size, target_size = calibration_of(image), calibration_of(target or image)
    if size is not None and target_size is not None:
        size = size.converted(target_size.unit)
    return [
        DrawnTexture(
            f"Texture {number}",
            colour,
            pixels,
            pixels.shape[image.ndim - 2 : image.ndim],
            None if size is None else size.pixel_size,
            tuple(examples),
            **shapes.metadata.get(_FIXED_KEY, {}).get(colour, {}),
        )
        for number, (colour, examples) in enumerate(groups.items(), start=1)
    ]


def cut_patches(textures: Sequence[DrawnTexture]) -> tuple[Patch, ...]:
    """A patch for each texture. An error says which one is at fault."""
    patches = []
    for texture in textures:
        try:
            patches.append(texture.patch())
        except ValueError as error:
            raise ValueError(f"{texture.name}: {error}" if textures[1:] else error) from error
    return tuple(patches)


def in_unit_of(recipe: Recipe, size: Calibration | None) -> tuple[Patch, ...]:
    """A recipe's patches, with their pixel sizes in an image's unit."""
    if size is None or recipe.unit in (None, size.unit):
        return recipe.patches
    saved = [patch.to_dict() for patch in recipe.patches]
    for example in (example for patch in saved for example in patch["examples"]):
        if example["pixel_size"] is not None:
            own = Calibration(example["pixel_size"], str(recipe.unit))
            example["pixel_size"] = own.converted(size.unit).pixel_size
    return tuple(map(Patch.from_dict, saved))


def _hex(colour: Array) -> str:
    return "#" + bytes(round(255 * float(level)) for level in colour[:3]).hex()
