"""Giving an image's layer the pixel size in its file, so that napari's scale bar shows it.

napari's own reader drops the pixel size, and Split Stack drops the unit. Masks and shapes that lay
on the image's pixels are scaled with it, and so stay on them.
"""

import weakref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import notification_manager

from ...core.geometry import PIXEL
from ...core.units import Calibration, is_length
from ..qt.widgets import debounced
from .origin import holds_labels, origin_of
from .outputs import OUTPUT_KEY
from .placement import Placement
from .record import FlowRecord


class Calibrator:
    """Calibrates each layer of a viewer once, so that the user can undo it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._given: weakref.WeakKeyDictionary[Layer, Calibration] = weakref.WeakKeyDictionary()
        #: While napari's messages are held back: how many it had given before.
        self._held_from: int | None = None
        self._release_soon = debounced(self._release, 0)
        viewer.layers.events.inserting.connect(self._hold)
        viewer.layers.events.inserted.connect(self._update, position="first")
        viewer.layers.events.inserted.connect(self._release, position="last")
        self._update()

    def _hold(self) -> None:
        """napari warns that a new layer's units differ before a plugin can give it any."""
        if self._held_from is None:
            self._held_from = len(notification_manager.records)
            notification_manager.notification_ready.block()
            self._release_soon()  # even if adding the layer fails

    def _release(self) -> None:
        if self._held_from is None:
            return
        held, self._held_from = notification_manager.records[self._held_from :], None
        notification_manager.notification_ready.unblock()
        viewer = self._viewer()
        units_agree = viewer is not None and viewer.layers.extent.units is not None
        for notice in held:
            if not (units_agree and notice.message.startswith("Inconsistent units")):
                notification_manager.notification_ready(notice)

    def _update(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        layers = [
            one for one in viewer.layers if not (OUTPUT_KEY in one.metadata or FlowRecord.of(one))
        ]
        images = [one for one in layers if isinstance(one, Image)]
        has_moved = False
        for image in filter(self._is_open, images):
            size = origin_of(image).calibration
            if size is not None and is_length(size.unit):
                is_in_pixels = _has_scale(image, (1, 1))
                if is_in_pixels or _has_scale(image, size.pixel_size):
                    self._give(image, origin_of(image).voxel or size)
                    has_moved |= is_in_pixels
        for layer in filter(self._is_open, layers):
            under = (
                _image_under(layer, layers) if self._given and _has_scale(layer, (1, 1)) else None
            )
            if under in images and under in self._given:
                self._give(layer, self._given[under])
        if has_moved:
            if any(len(size.pixel_size) == 3 for size in self._given.values()):
                middle = [(count - 1) // 2 for count in viewer.dims.nsteps[-3:]]
                viewer.dims.current_step = (*viewer.dims.current_step[:-3], *middle)
            viewer.reset_view()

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
