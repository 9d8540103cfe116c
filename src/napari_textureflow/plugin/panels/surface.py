"""The panel that flattens a texture, replaces it, or lays a picture on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes, Vectors

from ...core.arrays import AnyArray, Array
from ...core.flow import Flow
from ...core.progress import Progress
from ...measure.flatten import flatten
from ...measure.retexture import lay_picture, retexture
from ...measure.synthesize import MAGNIFICATIONS
from ..layers.derived import image_of
from ..layers.outputs import is_derived, show_layers
from ..layers.patches import drawn_textures, image_under, is_patch_layer
from ..layers.placement import Placement, Viewport, transform
from ..layers.regions import full_resolution, label_image
from ..layers.surfaces import flat_layer, painted_layer, pixels_under
from ..qt.widgets import Form
from .base import Panel
from .layer_boxes import FlowBox, LayerBox


class SurfacePanel(Panel):
    """Works on the surface that a flow shows. Each result is a layer."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.flow = FlowBox(self.viewer, "The flow of the surface.")
        self.square = CheckBox(
            text="Make the lines square",
            tooltip="Lays the texture's lines along the rows and columns, so it faces you.",
        )
        self.flatten_button = self.button(
            "Flatten", self.flatten, "Lay the flow's image flat, in a layer beside it."
        )
        self._make_paint_controls()
        self.lay_out(
            Form(self.flow),
            self.square,
            self.flatten_button,
            Form(self.mask, self.magnification, self.angle, self.patch, self.seed),
            self.run_button,
            Form(self.picture, self.centre),
            self.picture_button,
            self.runner,
        )

    def flatten(self) -> None:
        """Lay the chosen flow's image flat."""
        self.flow.read(self.runner, self._flatten)

    def run(self) -> None:
        """Give the chosen flow's surface the chosen patch's texture."""
        self.flow.read(self.runner, self._retexture)

    def lay_picture(self) -> None:
        """Lay the chosen picture on the chosen flow's surface."""
        self.flow.read(self.runner, self._lay_picture)

    def _make_paint_controls(self) -> None:
        self.mask = LayerBox(
            self.viewer,
            (Labels, Shapes),
            none="Automatic",
            label="Outline",
            accepts=lambda layer: not (is_patch_layer(layer) or is_derived(layer)),
            tooltip="Paint or draw the surface, if its outline is not found well.",
        )
        least, most = MAGNIFICATIONS
        self.magnification = FloatSpinBox(
            value=1.0,
            min=least,
            max=most,
            step=0.05,
            label="Size",
            tooltip="Magnifies the new texture or the picture.",
        )
        self.angle = SpinBox(
            min=-180, max=180, step=15, label="Turn", tooltip="Counter-clockwise, in degrees."
        )
        self.patch = LayerBox(
            self.viewer,
            Shapes,
            label="Texture",
            accepts=is_patch_layer,
            preferred=is_patch_layer,
            tooltip="Draw it on any image with Select patch. Its newest texture is used.",
        )
        self.seed = SpinBox(
            max=999_999, label="Seed", tooltip="Varies a texture that is not regular."
        )
        self.run_button = self.button(
            "Retexture", self.run, "Replace the surface's texture, and keep its shape and shading."
        )
        self.picture = LayerBox(
            self.viewer,
            Image,
            label="Picture",
            preferred=lambda layer: not is_derived(layer),
            tooltip="An image such as a logo. It may be transparent.",
        )
        self.centre = LayerBox(
            self.viewer,
            Points,
            none="The middle",
            label="At",
            preferred=lambda layer: not is_derived(layer),
            tooltip="Add a Points layer and click on the surface. Its last point is used.",
        )
        self.picture_button = self.button(
            "Lay picture", self.lay_picture, "Lay the picture on the surface, bent and shaded."
        )

    def _flatten(self, flow: Flow, vectors: Vectors) -> None:
        image, square = self._image(flow), self.square.value
        pixels = pixels_under(flow, image, Viewport.of(self.viewer))

        def done(flat: np.ma.MaskedArray) -> None:
            layer = flat_layer(flow, image, flat, f"{vectors.name} flattened")
            show_layers(self.viewer, [layer])
            self.viewer.reset_view()

        def work(progress: Progress) -> np.ma.MaskedArray:
            return flatten(pixels, flow, square=square, progress=progress)

        self.runner.start("Flattening…", work, done, needs=[vectors, image])

    def _retexture(self, flow: Flow, vectors: Vectors) -> None:
        shapes, seed = self.patch.layer, self.seed.value
        target = image_of(self.viewer, flow)
        textures = [] if shapes is None else drawn_textures(self.viewer, shapes, target)
        if not textures:
            raise ValueError("There is no patch. Draw one, on any image, with Select patch.")

        def paint(pixels: AnyArray, flow: Flow, **options: Any) -> Array:
            return retexture(pixels, flow, textures[-1].patch(), seed=seed, **options)

        self._paint(flow, vectors, paint, "retextured", image_under(self.viewer, shapes), shapes)

    def _lay_picture(self, flow: Flow, vectors: Vectors) -> None:
        picture = self.picture.layer
        if picture is None or picture is image_of(self.viewer, flow):
            raise ValueError("Open the picture to lay on the surface, and choose it as Picture.")
        paint = partial(lay_picture, picture=full_resolution(picture), centre=self._centre(flow))
        self._paint(flow, vectors, paint, "with picture", picture)

    def _paint(
        self,
        flow: Flow,
        vectors: Vectors,
        paint: Callable[..., Array],
        suffix: str,
        source: Image | None,
        shapes: Shapes | None = None,
    ) -> None:
        """Run `paint`, which takes its colours from `source`, and show what it gives."""
        image, viewport = self._image(flow), Viewport.of(self.viewer)
        pixels, mask = pixels_under(flow, image, viewport), None
        if self.mask.layer is not None:
            mask = label_image(self.mask.layer, Placement.of_flow(flow), flow.image_shape, viewport)
        options = {"size": self.magnification.value, "angle": self.angle.value, "mask": mask}

        def done(painted: Array) -> None:
            layer = painted_layer(flow, image, painted, f"{vectors.name} {suffix}")
            show_layers(self.viewer, [layer])
            for cover in (vectors, shapes, self.mask.layer, None if source is image else source):
                if cover is not None:
                    cover.visible = False

        def work(progress: Progress) -> Array:
            return paint(pixels, flow, progress=progress, **options)

        self.runner.start("Painting…", work, done, needs=[vectors, image])

    def _image(self, flow: Flow) -> Image:
        if (image := image_of(self.viewer, flow)) is None:
            raise ValueError("Open the image that this flow was estimated on.")
        return image

    def _centre(self, flow: Flow) -> tuple[float, float] | None:
        """The last of the chosen points, in the pixels of the flow's image."""
        points, viewport = self.centre.layer, Viewport.of(self.viewer)
        if points is None or not len(points.data):
            return None
        world = transform(Placement.of(points).plane_to_world(viewport), points.data[-1, -2:])
        to_pixels = np.linalg.inv(Placement.of_flow(flow).plane_to_world(viewport))
        row, col = transform(to_pixels, world).round().tolist()
        return row, col
