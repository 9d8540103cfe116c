"""Giving an image's layer the pixel size in its file, so that napari's scale bar shows it.

napari's own reader drops the pixel size, and Split Stack drops the unit. Masks and shapes that lay
on the image's pixels are scaled with it, and so stay on them.
"""

import weakref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.geometry import PIXEL
from ...core.units import Calibration, is_length
from .origin import FILE_KEY, holds_labels, origin_of
from .outputs import OUTPUT_KEY, is_derived, still_replaceable
from .pixel_size import SCALED_KEY, TYPED_KEY, calibration_of, can_be_typed, scaled_size
from .placement import Placement
from .record import FlowRecord


class Calibrator:
    """Calibrates each layer of a viewer once, so that the user can undo it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._given: weakref.WeakKeyDictionary[Layer, Calibration] = weakref.WeakKeyDictionary()
        self._is_inserting = self._has_moved = False
        viewer.layers.events.inserting.connect(self._on_inserting)
        viewer.dims.events.units.connect(self._on_units)
        viewer.layers.events.inserted.connect(self._on_inserted, position="first")
        self._on_inserted()

    def _on_inserting(self) -> None:
        self._is_inserting = True

    def _on_units(self) -> None:
        """Calibrate a new layer in pixels as soon as it conflicts with the others.

        napari's canvas would warn of that conflict before any plugin is told of the insertion.
        """
        if self._is_inserting:
            self._is_inserting = False
            self._update()

    def _on_inserted(self) -> None:
        self._is_inserting = False
        self._update()
        if self._has_moved and (viewer := self._viewer()) is not None:
            self._has_moved = False
            if any(len(size.pixel_size) == 3 for size in self._given.values()):
                middle = [(count - 1) // 2 for count in viewer.dims.nsteps[-3:]]
                viewer.dims.current_step = (*viewer.dims.current_step[:-3], *middle)
            viewer.reset_view()

    def _update(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        layers = [
            one for one in viewer.layers if not (OUTPUT_KEY in one.metadata or FlowRecord.of(one))
        ]
        images = [one for one in layers if isinstance(one, Image)]
        for image in filter(self._is_open, images):
            size = origin_of(image).calibration
            if size is not None and is_length(size.unit):
                is_in_pixels = _has_scale(image, (1, 1))
                if is_in_pixels or _has_scale(image, size.pixel_size):
                    self._give(image, origin_of(image).voxel or size)
                    self._has_moved |= is_in_pixels
        sizes = {one: size for one in images if (size := scaled_size(one) or self._given.get(one))}
        for layer in filter(self._is_open, layers):
            under = _image_under(layer, layers) if sizes and _has_scale(layer, (1, 1)) else None
            if under in sizes:
                self._give(layer, sizes[under])

    def _is_open(self, layer: Layer) -> bool:
        return layer not in self._given and Placement.of(layer).units[-2:] == [PIXEL] * 2

    def _give(self, layer: Layer, size: Calibration) -> None:
        self._given[layer] = size
        placement = Placement.of(layer)
        sides = size.pixel_size
        is_stack = len(sides) == 3 and layer.ndim > 2 and placement.units[-3] == PIXEL
        if not (is_stack and np.isclose(placement.scale[-3], (1, sides[0]), atol=0).any()):
            sides = sides[-2:]
        factors = np.divide(sides, placement.sides(len(sides)))
        placement.calibrated(factors.tolist(), size.unit).apply_to(layer)


def show_typed_size(viewer: ViewerModel, image: Image) -> None:
    """Scale an image, and all that lies on it, to its typed pixel size; or back, if that is gone.

    Nothing moves while another image is open, since the other layers may belong to either.
    """
    own, file = Placement.of(image), image.metadata.get(FILE_KEY)
    now = Calibration(own.pixel_size, own.unit if is_length(own.unit) else PIXEL)
    before = image.metadata[SCALED_KEY][1] if scaled_size(image) else now
    is_typed = image.metadata.get(TYPED_KEY) and can_be_typed(image)
    size = (calibration_of(image) if is_typed else None) or before
    is_kymograph = own.units[-2] != own.units[-1]
    if size == now or is_kymograph or not (size is before or is_length(size.unit)):
        return
    others = (one for one in viewer.layers if isinstance(one, Image) and one is not image)
    if not all(
        is_derived(one) or holds_labels(one) or (file and one.metadata.get(FILE_KEY) == file)
        for one in others
    ):
        return
    factors = np.divide(size.pixel_size, own.pixel_size).tolist()
    image.metadata[SCALED_KEY] = size, before
    for layer in list(viewer.layers):
        if (placement := Placement.of(layer)).units[-2:] == own.units[-2:]:
            with still_replaceable(layer):
                placement.calibrated(factors, size.unit).apply_to(layer)
    viewer.reset_view()


def _has_scale(layer: Layer, size: tuple[float, ...]) -> bool:
    return bool(np.allclose(Placement.of(layer).pixel_size, size, rtol=1e-6, atol=0))


def _image_under(layer: Layer, layers: list[Layer]) -> Image | None:
    """The nearest image below a layer, or else above it. A mask's is of its own size."""
    place = layers.index(layer)
    others = [*layers[:place][::-1], *layers[place + 1 :]]
    images = [one for one in others if isinstance(one, Image) and not holds_labels(one)]
    if isinstance(layer, Image) and not holds_labels(layer):
        return None
    if isinstance(layer, Image | Labels):
        images = [one for one in images if _plane(one) == _plane(layer)]
    return next(iter(images), None)


def _plane(layer: Image | Labels) -> tuple[int, ...]:
    return tuple(layer.data.shape[layer.ndim - 2 : layer.ndim])
