"""The Select patch panel: draw examples of a texture, and see what was learned from them."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

from magicgui.widgets import LineEdit
from napari.components import ViewerModel
from napari.layers import Shapes

from ...core.angles import AXIAL
from ...core.errors import BAD_INPUT
from ...core.progress import Progress
from ...measure.patch import Patch
from ..layers.patches import (
    DrawnTexture,
    drawn_textures,
    fix,
    image_under,
    is_patch_layer,
    patch_layer_of,
    patch_layer_options,
    start_texture,
)
from ..layers.placement import Placement
from ..qt.thumbnail import Thumbnail
from ..qt.widgets import Box, Form, Message, NarrowComboBox, debounced, row
from .base import Panel
from .layer_boxes import ImageBox

_REST_MS = 100
_SYMMETRIES = {
    360.0: "one way (360°)",
    180.0: "two ways (180°)",
    120.0: "three ways (120°)",
    90.0: "four ways (90°)",
    60.0: "six ways (60°)",
}


class SelectPatch(Panel):
    """Makes a Shapes layer to draw patches on, and describes each texture in it."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.image = ImageBox(self.viewer, "The image to take the patch from.")
        self.draw_button = self.button(
            "Draw patch", self.draw, "Drag over the image to mark an example of the texture."
        )
        self.another_button = self.button(
            "Another texture",
            partial(self.draw, another=True),
            "The next shapes get their own colour, and mark a different texture.",
        )
        self.another_button.enabled = False
        self.cards = Box()
        hint = Message(
            "Mark a few repeats of the texture with a rectangle, an ellipse or a polygon. "
            "Fibres need no patch."
        )
        self._described: Hashable = ()
        self._describe_soon = debounced(self._describe, _REST_MS, self.native)
        actions = row(self.draw_button, self.another_button)
        self.lay_out(Form(self.image), actions, hint, self.cards, self.runner)

        self.image.changed.connect(self._describe_soon)
        self.viewer.layers.events.inserted.connect(self._on_inserted)
        self.viewer.layers.events.removed.connect(self._describe_soon)
        for layer in self.viewer.layers:
            self._watch(layer)
        self._describe_soon()

    def draw(self, *, another: bool = False) -> None:
        """Get the chosen image's patch layer ready for a rectangle, making it if need be."""
        image = self.image.required()
        shapes = patch_layer_of(self.viewer, image)
        if shapes is None:
            if not self.can_add_shapes(self.draw):
                return
            options = patch_layer_options(image.name, image.data.shape[: image.ndim])
            shapes = Shapes(ndim=image.ndim, **options, **Placement.of(image).as_options())
            self.viewer.add_layer(shapes)
        image.visible = shapes.visible = True
        self.viewer.layers.selection.active = shapes
        shapes.mode = "add_rectangle"
        if another:
            start_texture(shapes)

    def _on_inserted(self, event: Any) -> None:
        self._watch(event.value)
        self._describe_soon()

    def _watch(self, layer: Any) -> None:
        if is_patch_layer(layer):
            image_under(self.viewer, layer)  # binds it, before the image can be renamed
            for event in (layer.events.data, layer.events.edge_color, layer.events.metadata):
                event.connect(self._describe_soon)

    def _describe(self) -> None:
        shapes = patch_layer_of(self.viewer, self.image.layer)
        textures: list[DrawnTexture] = []
        if shapes is not None:
            with self.runner.reporting():
                textures = drawn_textures(self.viewer, shapes, self.image.layer)
        self.another_button.enabled = bool(textures)
        key = tuple(texture.key for texture in textures)
        if key == self._described:
            return
        self._described = key

        def show(patches: list[Patch | str]) -> None:
            self.cards.clear()
            self.cards.extend(map(partial(TextureCard, shapes), textures, patches))

        self.runner.start("", partial(_learn, textures), show)


class TextureCard(Box):
    """One texture's thumbnail, direction and symmetry or, if `patch` is text, that problem."""

    def __init__(self, shapes: Shapes, texture: DrawnTexture, patch: Patch | str) -> None:
        super().__init__(layout="horizontal")
        count = len(texture.examples)
        title = texture.name + (f", {count} examples" if count > 1 else "")
        if isinstance(patch, str):
            self.text = Message(f"{title}: {patch}", warning=True)
            self.add(self.text)
            return
        direction = round(patch.direction) % max(patch.period, AXIAL)
        crossed = (
            "" if patch.cross_direction is None else f", crossed at {patch.cross_direction:.0f}°"
        )
        self.text = Message(
            f"{title}\nDirection {direction:g}°{crossed}\nSymmetry {patch.period:g}°"
        )
        self.symmetry = NarrowComboBox(
            choices=[
                ("automatic symmetry", None),
                *((words, key) for key, words in _SYMMETRIES.items()),
            ],
            tooltip="Overrule the symmetry: how many ways the texture can face and look the same.",
        )
        self.symmetry.value = texture.period
        self.symmetry.changed.connect(lambda period: fix(shapes, texture.colour, period=period))
        self.direction = LineEdit(
            value="" if texture.direction is None else f"{texture.direction:g}",
            tooltip="Overrule the direction: degrees, counter-clockwise from the right.",
        )
        self.direction.native.setPlaceholderText("automatic direction")
        self.direction.native.editingFinished.connect(partial(self._fix_direction, shapes, texture))
        self.add(Thumbnail(patch, texture.colour), Box(self.text, self.direction, self.symmetry))

    def _fix_direction(self, shapes: Shapes, texture: DrawnTexture) -> None:
        text = self.direction.value.strip().removesuffix("°").replace(",", ".")
        try:
            direction = float(text) if text else None
        except ValueError:
            direction = math.nan
        if direction is None or math.isfinite(direction):
            fix(shapes, texture.colour, direction=direction)
        else:
            self.text.value = "Give the direction in degrees, or leave it empty."


def _learn(textures: list[DrawnTexture], progress: Progress) -> list[Patch | str]:
    """Each texture's patch, with its direction and symmetry learned, or else why it has none."""
    patches: list[Patch | str] = []
    for texture in textures:
        try:
            patch = texture.patch()
            _ = patch.direction, patch.period  # learned here, and not in the main thread
            patches.append(patch)
        except BAD_INPUT as error:
            patches.append(str(error))
        progress(len(patches) / len(textures))
    return patches
