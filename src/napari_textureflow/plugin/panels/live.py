"""Live previews: when to make one, and how much of it to show first."""

import math
from collections.abc import Callable

from ..layers.placement import TRANSFORM_EVENTS, Viewport
from ..qt.widgets import debounced
from .base import Panel
from .estimation import Estimation
from .layer_boxes import LayerBox

#: How long the mouse must rest before a preview starts.
_REST_MS = 50
#: How long the first part of a preview should take. With the rest and the drawing, that makes half
#: a second.
_SECONDS = 0.25
_LEAST_PIXELS = 360**2
#: Its size with a patch, which is slower than fibres, until one has been timed.
_PATCH_PIXELS = 600**2
#: The most that any preview measures.
PREVIEW_PIXELS = 2048**2


class LivePreview:
    """While it is on, calls ``update(edited)`` soon after the view or a chosen layer changes.

    `edited` says that pixels or a mask changed, which cannot be seen by comparing the inputs.
    """

    def __init__(
        self, panel: Panel, update: Callable[[bool], None], patches: LayerBox, *pixels: LayerBox
    ) -> None:
        self._update, self._is_on, self._edited = update, False, False
        # How many pixels can be measured in time on this machine, with a patch and without.
        self._budgets = {True: _PATCH_PIXELS, False: PREVIEW_PIXELS}
        self._patches = patches
        self.update_soon = debounced(self._fire, _REST_MS, panel.native)
        camera = panel.viewer.scene.camera.events
        for event in (camera.zoom, camera.center, panel.viewer.dims.events.point):
            event.connect(self.update_soon)
        for box in pixels:
            box.watch(self._on_edit, "data", "paint", *TRANSFORM_EVENTS)
        names = "set_data", "data", "edge_color", "metadata"  # set_data comes during a drag
        patches.watch(lambda _: self.update_soon(), *names, *TRANSFORM_EVENTS)

    @property
    def quick_pixels(self) -> int:
        """How many pixels can be measured without the user waiting."""
        return self._budgets[self._patches.layer is not None]

    def stages(self, whole: Estimation, viewport: Viewport) -> list[Estimation]:
        """What to measure in turn: a small image whole, or else the view, after its middle."""
        if math.prod(whole.shape) <= self.quick_pixels:
            return [whole]
        view = whole.in_view(viewport, PREVIEW_PIXELS)
        if math.prod(view.box_shape) <= 2 * self.quick_pixels:  # its middle would save little
            return [view]
        return [whole.in_view(viewport, self.quick_pixels), view]

    def switch(self, on: bool) -> None:
        """Start, with an update, or stop."""
        self._is_on = on
        self.update_soon()

    def record_time(self, pixels: int, seconds: float) -> None:
        """Learn from how long a preview took."""
        affordable = min(
            max(round(pixels * _SECONDS / max(seconds, 0.01)), _LEAST_PIXELS), PREVIEW_PIXELS
        )
        # Only by large steps, or a small image would be shown now whole and now in two parts.
        if affordable > 1.5 * self.quick_pixels or seconds > 1.25 * _SECONDS:
            self._budgets[self._patches.layer is not None] = affordable

    def _on_edit(self, event: object) -> None:
        self._edited = True
        self.update_soon()

    def _fire(self) -> None:
        edited, self._edited = self._edited, False
        if self._is_on:
            self._update(edited)
