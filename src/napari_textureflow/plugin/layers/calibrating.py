"""Giving an image's layer the pixel size in its file, so that napari's scale bar shows it.

napari's own reader drops the pixel size, and Split Stack drops the unit. Masks and shapes that lay
on the image's pixels are scaled with it, and so stay on them.
"""

import weakref
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ...core.geometry import PIXEL
from ...core.units import Calibration, is_length
from .origin import holds_labels, origin_of
from .outputs import OUTPUT_KEY
from .placement import Placement
from .record import FlowRecord


class Calibrator:
    """Calibrates each layer of a viewer once, so that the user can undo it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._given: weakref.WeakKeyDictionary[Layer, Calibration] = weakref.WeakKeyDictionary()
        viewer.layers.events.inserted.connect(self._update, position="first")
        self._update()

    def _update(self, event: Any = None) -> None:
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
                    self._give(image, size)
                    has_moved |= is_in_pixels
        for layer in filter(self._is_open, layers):
            under = (
                _image_under(layer, layers) if self._given and _has_scale(layer, (1, 1)) else None
            )
            if under in images and under in self._given:
                self._give(layer, self._given[under])
        if has_moved:
            viewer.reset_view()

    def _is_open(self, layer: Layer) -> bool:
        return layer not in self._given and Placement.of(layer).units[-2:] == [PIXEL] * 2

    def _give(self, layer: Layer, size: Calibration) -> None:
        self._given[layer] = size
        factor = np.r_[np.ones(layer.ndim - 2), np.divide(size.pixel_size, layer.scale[-2:])]
        layer.scale, layer.translate = layer.scale * factor, layer.translate * factor
        layer.units = (*layer.units[:-2], size.unit, size.unit)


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
