"""The Estimate flow panel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes

from ..progress import Progress
from ..recipe import Recipe
from ..settings import RELAXATION, Settings
from .drawing import Drawing
from .estimation import Estimation
from .jobs import explain
from .live import Live
from .outputs import remove_outputs
from .panel import LayerBox, Panel, image_box
from .patches import DrawnTexture, cut_patches, drawn_textures, is_patch_layer, patch_layer_of
from .placement import Placement, Sight
from .result import ON_DISK, Result, ResultBox, pointing_to_disk
from .settings_form import SettingsForm

_WITH_PATCH = ("method", "min_scale", "max_scale", "ring_radius")
_WITHOUT_PATCH = ("mode", "fibre_size", "window", "narrowest_window")
_NO_PATCH = "none: follow fibres"
_TO_DISK = "Run to disk…"
_PREVIEW_PIXELS = 2048**2
_LIVE_PIXELS = 1024**2
_LIVE_PIXELS_WITH_PATCH = 512**2


class EstimateFlow(Panel):
    """Measures an image's flow, with patches or without."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._previewed: object = None
        self._make_inputs()
        self._make_buttons()
        self.settings = SettingsForm([n for n in Settings.model_fields if n not in RELAXATION])
        self.result = ResultBox(self)
        self._live = Live(self, self._update_live)

        for label, control in (
            ("Image", self.image),
            ("Patches", self.patches),
            ("Mask", self.mask),
            ("Frames", self.frames),
        ):
            self.form.add(control, label=label)
        self.form.add(self.run_button, self.preview_button, self.live)
        self.form.add(self.runner)
        self.form.add(self.result)
        self.settings.add(self.fix_button, self.reset_button)
        self.settings.add(self.load_button, self.disk_button)
        self.fold = self.form.fold("Settings", self.settings)

        self.image.changed.connect(self._on_image)
        self.viewer.layers.events.inserted.connect(self._on_inserted)
        self.live.changed.connect(self._on_live)
        for control in (self.image, self.patches, self.mask, self.frames, self.settings):
            control.changed.connect(self._on_input)
        self._on_image()
        self._on_input()

    def run(self, path: Path | None = None) -> None:
        """Measure the whole image, into memory or into the ``*.tflow.zarr`` at `path`."""
        self.live.value = False
        self._start(self._estimation(self.frames.value), self._textures(), path=path, select=True)

    def run_to_disk(self) -> None:
        """Ask for a folder, and measure the whole image into it."""
        if path := self.ask_save_path("Write the flow to", f"{self._image().name} flow", ON_DISK):
            self.run(path)

    def preview(self) -> None:
        """Measure only what is in view."""
        estimation = self._estimation().in_view(Sight.of(self.viewer), _PREVIEW_PIXELS)
        self._start(estimation, self._textures(), is_preview=True, select=True)

    def load_settings(self) -> None:
        """Ask for saved settings and patches, and use them."""
        if path := self.ask_open_path("Load settings", "Settings (*.json)"):
            recipe = Recipe.load(path)
            if recipe.patches:
                self.patches.offer(f"from {path.name}", recipe)
            else:
                self.patches.value = None
            self.settings.settings = recipe.settings

    def _make_inputs(self) -> None:
        viewer = self.viewer
        self.image = image_box(viewer, "The image to measure.")
        self.patches = LayerBox(
            viewer,
            Shapes,
            none=_NO_PATCH,
            tooltip="Examples of the texture, from Select patch.\n"
            "Without one, fibres, stripes or shading are followed.",
        )
        self.mask = LayerBox(
            viewer,
            (Labels, Shapes, Image),
            none="none",
            accepts=lambda layer: not is_patch_layer(layer) and Drawing.of(layer) is None,
            tooltip="Measure only inside these shapes, or where this layer is not zero.",
        )
        self.frames = ComboBox(
            choices=[("this frame", ())],
            tooltip="Each frame is measured as a plane, a z-stack's too,\n"
            "and all with the same automatic choices.",
        )

    def _make_buttons(self) -> None:
        self.run_button = self.button("Run", self.run, "Measure the whole image.")
        self.preview_button = self.button("Preview", self.preview, "Measure only what is in view.")
        self.live = CheckBox(
            text="Live", tooltip="Preview again whenever the patch, a setting or the view changes."
        )
        self.fix_button = self.button(
            "Fix choices",
            lambda: self.settings.fix_choices(),
            "Keep the lengths that the last run chose, to treat other images alike.",
        )
        self.reset_button = self.button(
            "Reset",
            lambda: setattr(self.settings, "settings", Settings()),
            "Go back to the defaults, and to automatic choices.",
        )
        self.load_button = self.button(
            "Load settings…", self.load_settings, "Use saved settings and their patches."
        )
        self.disk_button = self.button(
            _TO_DISK,
            self.run_to_disk,
            "Write the flow to a folder tile by tile, if it is too large for memory.",
        )

    def _on_inserted(self, event: Any) -> None:
        if is_patch_layer(event.value) and event.value in self.patches.choices:
            self.patches.value = event.value

    def _on_image(self) -> None:
        image = self.image.layer
        if (own := patch_layer_of(self.viewer, image)) is not None:
            self.patches.reset_choices()
            self.patches.value = own
        elif image is not None and image.source.sample:  # it would have come with its patch
            self.patches.value = None
        names = [] if image is None else image.axis_labels[:-2]
        choices = [("this frame", ()), ("all frames", tuple(range(len(names))))][: 1 + len(names)]
        if len(names) > 1:
            choices += [(f"all along axis {name}", (axis,)) for axis, name in enumerate(names)]
        self.frames.choices = choices
        self.form.show_row(self.frames, bool(names))
        self.settings.show_choices(None)

    def _on_input(self) -> None:
        image = self.image.layer
        hidden = set(_WITH_PATCH if self.patches.layer is None else _WITHOUT_PATCH)
        if image is None or not image.rgb:
            hidden.add("channel")
        self.settings.hide_rows(hidden)
        if image is not None:
            placement = Placement.of(image)
            self.settings.calibrate(min(placement.pixel_size), placement.unit)
        self._live.watch([self.patches.layer, self.mask.layer, image])

    def _on_live(self, on: bool) -> None:
        self._previewed = None
        self._live.switch(on)

    def _update_live(self, edited: bool) -> None:
        """Preview, unless the pixels are not `edited` and the last preview was of the same."""
        try:
            textures, settings = self._textures(), self.settings.settings
            most = _LIVE_PIXELS if self.patches.layer is None else _LIVE_PIXELS_WITH_PATCH
            estimation = self._estimation().in_view(Sight.of(self.viewer), most)
        except ValueError as error:
            self._previewed = None
            self.runner.cancel()
            self.runner.message.say(explain(error), warning=True)
            return
        inputs = tuple(id(box.layer) for box in (self.image, self.patches, self.mask))
        drawn = [texture.key for texture in textures]
        key = inputs, drawn, settings, estimation.frames, estimation.box
        if edited or key != self._previewed:
            self._previewed = key
            self._start(estimation, textures, is_preview=True)

    def _image(self) -> Image:
        if self.image.layer is None:
            raise ValueError("Open an image first, or a sample from File > Open Sample.")
        return self.image.layer

    def _estimation(self, along: Sequence[int] = ()) -> Estimation:
        image, dims = self._image(), self.viewer.dims
        if not {dims.ndim - 2, dims.ndim - 1} <= set(dims.displayed):
            raise ValueError(
                "Flows are measured in the plane of the last two axes. Roll the viewer back to it."
            )
        return Estimation.of(image, self.mask.layer, Sight.of(self.viewer), along)

    def _textures(self) -> list[DrawnTexture]:
        shapes = self.patches.layer
        if not isinstance(shapes, Shapes):
            return []
        if not (textures := drawn_textures(self.viewer, shapes, self._image())):
            raise ValueError(
                f"“{shapes.name}” has no patch. Draw a rectangle, an ellipse or a polygon in it, "
                f"or set Patches to “{_NO_PATCH}”."
            )
        return textures

    def _start(
        self,
        estimation: Estimation,
        textures: Sequence[DrawnTexture],
        *,
        path: Path | None = None,
        is_preview: bool = False,
        select: bool = False,
    ) -> None:
        image, source, sight = self._image(), self.patches.layer, Sight.of(self.viewer)
        settings, preview_name = self.settings.settings, f"{image.name} preview"
        loaded = source.patches if isinstance(source, Recipe) else ()
        # A preview that happens to cover all that Run would is the result itself.
        is_partial = is_preview and (estimation.box_shape != estimation.shape or self.frames.value)
        name = preview_name if is_partial else f"{image.name} flow"

        def work(progress: Progress) -> Result:
            patches = loaded or cut_patches(textures)
            with pointing_to_disk(_TO_DISK):
                flow = estimation.run(patches, settings, path, progress)
            return Result.of(flow, name, sight, patches)

        def done(result: Result) -> None:
            layer = self.result.present(result)
            if not is_partial:
                remove_outputs(self.viewer, preview_name)
            if select:
                self.viewer.layers.selection.active = layer
            flow = result.flow
            self.settings.show_choices(flow.settings.converted("pixels", flow.pixel_length))
            if result.is_empty:
                self.runner.message.say(_nothing_found(source is not None), warning=True)
            elif is_partial:
                height, width = estimation.box_shape
                self.runner.message.say(
                    f"A preview of {height} x {width} pixels. Run measures all."
                )

        needs = [image, self.mask.layer, None if loaded else source]
        self.runner.start("Estimating…", work, done, needs=needs)


def _nothing_found(with_patch: bool) -> str:
    if with_patch:
        return "The patch's texture was not found. Try a larger patch, or a wider range of scales."
    return "No fibres were found. Draw a patch or, for a smooth surface, set Mode to shading."
