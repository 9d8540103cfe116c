"""The Estimate flow panel."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes

from ...core.errors import explain
from ...core.geometry import PIXEL
from ...core.progress import Progress
from ...core.settings import RELAXATION, SUM, Settings
from ...core.units import Calibration
from ...recipe import Recipe
from ..layers.calibrating import show_typed_size
from ..layers.origin import VOLUME_KEY
from ..layers.outputs import is_derived
from ..layers.patches import (
    DrawnTexture,
    cut_patches,
    drawn_textures,
    in_unit_of,
    is_patch_layer,
    patch_layer_of,
)
from ..layers.pixel_size import calibration_of, describe, voxel_size_of
from ..layers.placement import Viewport
from ..layers.record import FlowRecord
from ..qt.widgets import Fold, Form, row
from .base import Panel
from .estimation import Estimation
from .layer_boxes import ImageBox, LayerBox
from .live import PREVIEW_PIXELS, LivePreview
from .result import Result, ResultBox, disk_button, pointing_to_disk
from .settings_form import PixelSizeBox, SettingsForm, structure_box

_WITH_PATCH = ("method", "everywhere", "min_scale", "max_scale", "ring_radius")
_WITHOUT_PATCH = ("mode", "fibre_size", "window", "narrowest_window")
_NO_PATCH = "none: follow fibres"
_TO_DISK = "Run to disk…"


class EstimateFlow(Panel):
    """Measures an image's flow, with patches or without."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._previewed: object = None
        self._was_sample = False
        self.settings = SettingsForm(Settings.model_fields.keys() - {*RELAXATION, "structure"})
        self._make_inputs()
        self._make_buttons()
        self.result = ResultBox(self)
        self._live = LivePreview(self, self._update_live, self.patches, self.mask_box, self.image)

        inputs = Form(self.image, self.kind, self.patches, self.mask_box, self.frames)
        self.settings.insert(0, self.pixel_size)
        buttons = row(self.fix_button, self.reset_button), row(self.load_button, self.disk_button)
        self.fold = Fold("Settings", self.settings, *buttons)
        actions = row(self.run_button, self.preview_button, self.live)
        self.lay_out(inputs, actions, self.runner, self.result, self.fold)

        self.viewer.layers.events.inserted.connect(self._on_inserted)
        self.live.changed.connect(self._on_live)
        inputs.changed.connect(self._on_input)
        self.settings.changed.connect(self._on_input)
        self.pixel_size.native.editingFinished.connect(self._show_pixel_size)
        self._on_image()
        self._on_input()

    def run(self, path: Path | None = None) -> None:
        """Measure the whole image, into memory or into the ``*.tflow.zarr`` at `path`."""
        self.live.value = False
        self._show_pixel_size()
        estimation = self._estimation(self.frames.value)
        self._start([estimation], self._textures(), path=path, select=True)

    def preview(self) -> None:
        """Measure only what is in view."""
        self._require_planes("Preview")
        estimation = self._estimation().in_view(Viewport.of(self.viewer), PREVIEW_PIXELS)
        self._start([estimation], self._textures(), is_preview=True, select=True)

    def stop(self) -> None:
        self.live.value = False
        super().stop()

    def load_settings(self) -> None:
        """Ask for saved settings and patches, and use them."""
        if path := self.ask_open_path("Load settings", "Settings (*.json)"):
            self._use(Recipe.load(path), path.name)

    def _use(self, recipe: Recipe, file_name: str) -> None:
        if recipe.volume and recipe.settings.structure not in self.kind.choices:
            raise ValueError(f"{file_name} is for volumes. Choose a z-stack first.")
        self.kind.value = recipe.settings.structure if recipe.volume else None
        if recipe.patches:
            self.patches.offer(f"from {file_name}", recipe)
        else:
            self.patches.value = None
        if recipe.unit is not None:
            size = Calibration(recipe.pixel_size or (1.0, 1.0), recipe.unit)
            image = self.image.layer
            if recipe.pixel_size and image is not None and calibration_of(image) is None:
                self.pixel_size.value = describe(size)
            self.settings.calibrate(size)  # until the image's own converts its lengths, below
        self.settings.settings = recipe.settings
        channel, image = recipe.settings.channel, self.image.layer
        if channel not in (None, SUM) and image is not None and not image.rgb:
            self.runner.message.say(
                f"These settings are for channel {channel}. Choose its layer, or move to it."
            )

    def _make_inputs(self) -> None:
        viewer = self.viewer
        self.image = ImageBox(viewer, "The image to measure.")
        self.image.changed.connect(self._on_image)
        self.kind = structure_box(lambda: getattr(self.image.layer, "ndim", 0) > 2)
        self.kind.changed.connect(self._on_kind)
        self.patches = LayerBox(
            viewer,
            Shapes,
            label="Patches",
            none=_NO_PATCH,
            tooltip="Examples of the texture, from Select patch.\n"
            "Without one, fibres, stripes or shading are followed.",
        )
        self.mask_box = LayerBox(
            viewer,
            (Labels, Shapes, Image),
            label="Mask",
            none="none",
            accepts=_may_mask,
            tooltip="Measure only inside these shapes, or where this layer is not zero.",
        )
        self.pixel_size = PixelSizeBox()
        self.frames = ComboBox(
            label="Frames",
            choices=[("this frame", ())],
            tooltip="All frames are measured with the same automatic choices.",
        )

    def _make_buttons(self) -> None:
        self.run_button = self.button("Run", self.run, "Measure the whole image.")
        self.preview_button = self.button("Preview", self.preview, "Measure only what is in view.")
        self.live = CheckBox(
            text="Live", tooltip="Preview again whenever the patch, a setting or the view changes."
        )
        self.fix_button = self.button(
            "Fix choices",
            self.settings.fix_choices,
            "Keep the lengths that the last run chose, to treat other images alike.",
        )
        self.reset_button = self.button(
            "Reset", self.settings.reset, "Go back to the defaults, and to automatic choices."
        )
        self.load_button = self.button(
            "Load settings…", self.load_settings, "Use saved settings and their patches."
        )
        self.disk_button = disk_button(
            self, _TO_DISK, lambda: f"{self.image.required().name} flow", self.run
        )

    def _on_inserted(self, event: Any) -> None:
        if is_patch_layer(event.value) and event.value in self.patches.choices:
            self.patches.value = event.value

    def _on_image(self) -> None:
        image = self.image.layer
        if (own := patch_layer_of(self.viewer, image)) is not None and own in self.patches.choices:
            self.patches.value = own
        elif image is not None and image.source.sample:  # it would have come with its patch
            self.patches.value = None
        self.kind.reset_choices()
        self.kind.visible = len(self.kind.choices) > 1
        is_sample = bool(self.kind.choices[-1] and image.metadata.get(VOLUME_KEY))
        if is_sample or self._was_sample:  # the sample's choice is not the user's, so it goes
            self.kind.value = "fibres" if is_sample else None
        self._was_sample = is_sample
        self._on_kind()

    @property
    def _ndim(self) -> int:
        """The number of axes that are measured together."""
        return 3 if self.kind.value and getattr(self.image.layer, "ndim", 0) > 2 else 2

    def _on_kind(self) -> None:
        image = self.image.layer
        names = [] if image is None else image.axis_labels[: -self._ndim]
        choices = [("this frame", ()), ("all frames", tuple(range(len(names))))][: 1 + len(names)]
        if len(names) > 1:
            choices += [(f"all along axis {name}", (axis,)) for axis, name in enumerate(names)]
        self.frames.choices = choices
        self.frames.visible = bool(names)
        self.settings.show_choices(None)

    def _on_input(self) -> None:
        image = self.image.layer
        hidden = set(_WITH_PATCH if self.patches.layer is None else _WITHOUT_PATCH)
        hidden |= {*_WITH_PATCH, *_WITHOUT_PATCH} if self.kind.value else {"axial_blur"}
        if image is None or not image.rgb:
            hidden.add("channel")
        self.settings.hide_rows(hidden)
        self._calibrate()
        self._live.update_soon()

    def _calibrate(self) -> None:
        image = self.image.layer
        self.pixel_size.show_image(image, self._ndim)
        with suppress(ValueError):  # a pixel size may be half typed
            size_of = voxel_size_of if self._ndim == 3 else calibration_of
            size = None if image is None else size_of(image)
            self.settings.calibrate(size or Calibration((1.0, 1.0), PIXEL))

    def _show_pixel_size(self) -> None:
        if (image := self.image.layer) is not None and not self.kind.value:
            with suppress(ValueError):  # Run says what is wrong with it
                show_typed_size(self.viewer, image)

    def _on_live(self, on: bool) -> None:
        self._previewed = None
        self._live.switch(on)

    def _update_live(self, edited: bool) -> None:
        """Preview the middle of the view and then all of it, unless that was done already."""
        try:
            self._require_planes("Live")
            textures, settings = self._textures(), self.settings.settings
            stages = self._live.stages(self._estimation(), Viewport.of(self.viewer))
        except ValueError as error:
            self._previewed = None
            self.runner.cancel()
            self.runner.message.say(explain(error), warning=True)
            return
        estimation = stages[-1]
        inputs = tuple(id(box.layer) for box in (self.image, self.patches, self.mask_box))
        drawn = [texture.key for texture in textures]
        key = inputs, drawn, settings, estimation.frames, estimation.box, estimation.calibration
        if edited or key != self._previewed:
            self._previewed = key
            self._start(stages, textures, is_preview=True)

    def _require_planes(self, what: str) -> None:
        if self.kind.value:
            self.live.value = False
            raise ValueError(f"{what} shows one plane, and has no meaning for a volume. Press Run.")

    def _estimation(self, along: Sequence[int] = ()) -> Estimation:
        image, dims = self.image.required(), self.viewer.dims
        if not (self.kind.value or {dims.ndim - 2, dims.ndim - 1} <= set(dims.displayed)):
            raise ValueError(
                "Flows are measured in the plane of the last two axes. Roll the viewer back to it."
            )
        viewport = Viewport.of(self.viewer)
        return Estimation.of(image, self.mask_box.layer, viewport, along, self.kind.value)

    def _textures(self) -> list[DrawnTexture]:
        shapes = self.patches.layer
        if shapes is not None and self.kind.value:
            raise ValueError(f"A patch has no meaning for a volume. Set Patches to “{_NO_PATCH}”.")
        if not isinstance(shapes, Shapes):
            return []
        if not (textures := drawn_textures(self.viewer, shapes, self.image.required())):
            raise ValueError(
                f"“{shapes.name}” has no patch. Draw a rectangle, an ellipse or a polygon in it, "
                f"or set Patches to “{_NO_PATCH}”."
            )
        return textures

    def _start(
        self,
        stages: Sequence[Estimation],
        textures: Sequence[DrawnTexture],
        *,
        path: Path | None = None,
        is_preview: bool = False,
        select: bool = False,
    ) -> None:
        """Measure and show each of the `stages` in turn, all in one layer."""
        image, source = self.image.required(), self.patches.layer
        self._calibrate()
        settings, first = self.settings.settings, stages[0]
        loaded = in_unit_of(source, first.calibration) if isinstance(source, Recipe) else ()
        # A preview that covers at once all that Run would is the result itself.
        is_all = first.box_shape == first.shape and not self.frames.value
        is_partial = is_preview and not is_all
        name = f"{image.name} {'preview' if is_partial else 'flow'}"
        needs = [image, self.mask_box.layer, None if loaded else source]

        def start(estimation: Estimation, *rest: Estimation) -> None:
            viewport, started = Viewport.of(self.viewer), time.monotonic()

            def work(progress: Progress) -> Result | None:
                patches = loaded or cut_patches(textures)
                try:
                    with pointing_to_disk(_TO_DISK):
                        flow = estimation.run(patches, settings, path, progress)
                except ValueError:  # a mask may miss the middle; any other fault will recur
                    if rest:
                        return None
                    raise
                return Result.of(flow, name, viewport, patches, with_labels=not is_partial)

            def done(result: Result | None) -> None:
                if result is not None:
                    if self.live.value:
                        pixels = math.prod(estimation.box_shape)
                        self._live.record_time(pixels, time.monotonic() - started)
                    self._present(result, select=select)
                if rest:
                    start(*rest)
                elif result is not None and result.is_empty:
                    words = _nothing_found(source is not None, estimation.structure)
                    self.runner.message.say(words, warning=True)
                elif is_partial:
                    size = " x ".join(map(str, estimation.box_shape))
                    self.runner.message.say(f"A preview of {size} pixels. Run measures all.")

            self.runner.start("Estimating…", work, done, needs=needs)

        start(*stages)

    def _present(self, result: Result, *, select: bool) -> None:
        layer = self.result.present(result)
        if select:
            self.viewer.layers.selection.active = layer
        self.settings.show_choices(result.flow.parameters)


def _may_mask(layer: Layer) -> bool:
    return not (is_patch_layer(layer) or is_derived(layer) or FlowRecord.of(layer))


def _nothing_found(with_patch: bool, structure: str | None) -> str:
    if structure:
        return f"No {structure} were found in the volume. Check Measure as, and the voxel size."
    if with_patch:
        return (
            "The patch's texture was not found. Try a larger patch or a wider range of scales, "
            f"or set Patches to “{_NO_PATCH}”."
        )
    return "No fibres were found. Draw a patch or, for a smooth surface, set Mode to shading."
