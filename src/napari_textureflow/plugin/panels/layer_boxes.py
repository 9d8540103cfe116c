"""The controls that choose a panel's layers."""

from collections.abc import Callable, Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer, Vectors
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QStyle, QStyleOptionComboBox, QStylePainter

from ...core.flow import Flow
from ..layer_flow import LayerFlow
from ..layers.origin import FILE_KEY, holds_labels
from ..layers.outputs import is_derived
from ..qt.jobs import Runner
from ..qt.widgets import NarrowComboBox


class _MiddleElider(QObject):
    """Draws a combo box's long choice without its middle, since flows' names differ at the end."""

    def eventFilter(self, box: Any, event: QEvent | None) -> bool:  # noqa: N802
        if event is None or event.type() != QEvent.Type.Paint:
            return False
        option, painter, combo = (
            QStyleOptionComboBox(),
            QStylePainter(box),
            QStyle.ComplexControl.CC_ComboBox,
        )
        box.initStyleOption(option)
        room = box.style().subControlRect(
            combo, option, QStyle.SubControl.SC_ComboBoxEditField, box
        )
        option.currentText = box.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideMiddle, room.width()
        )
        painter.drawComplexControl(combo, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
        return True


class LayerBox(NarrowComboBox):
    """A choice among a viewer's layers, which keeps itself up to date.

    `none` names the choice of no layer, whose value is None. Without it, the topmost layer is
    chosen at first. A layer that is `preferred` goes before it, and is chosen when it is added.
    One that is `unlikely` is listed last.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        kinds: type[Layer] | tuple[type[Layer], ...],
        *,
        none: str = "",
        accepts: Callable[[Layer], bool] = lambda layer: not is_derived(layer),
        preferred: Callable[[Layer], bool] = lambda layer: False,
        unlikely: Callable[[Layer], bool] = lambda layer: False,
        **options: Any,
    ) -> None:
        def choices(_: object) -> Sequence[tuple[str, Any]]:
            layers = [one for one in viewer.layers if isinstance(one, kinds) and accepts(one)]
            layers.reverse()
            named = [(one.name, one) for one in sorted(layers, key=unlikely)]
            return [(none, None)] * bool(none) + named + offered

        offered: list[tuple[str, Any]] = []
        super().__init__(choices=choices, **options)
        self.native.installEventFilter(_MiddleElider(self.native))
        self._preferred, self._offered = preferred, offered
        self._watched: Layer | None = None
        self._slots: list[tuple[Callable[[Any], object], Sequence[str]]] = []
        for layer in viewer.layers:
            self._prefer(layer)
        events = viewer.layers.events
        for event in (events.removed, events.reordered, events.renamed):
            event.connect(self._refill)
        events.inserted.connect(self._on_inserted)
        self.changed.connect(self._on_choice)
        self._on_choice()

    @property
    def layer(self) -> Any:
        """The chosen layer, or None."""
        return self.value if self.choices else None

    def offer(self, name: str, value: Any) -> None:
        """List, and choose, one thing that is not a layer. It replaces the last such."""
        self._offered[:] = [(name, value)]
        self._refill()
        self.value = value

    def watch(self, slot: Callable[[Any], object], *names: str) -> None:
        """Call ``slot(event)`` on the events of these names, of whichever layer is chosen."""
        self._slots.append((slot, names))

    def _on_choice(self) -> None:
        if self._watched is not None:
            self._watched.events.disconnect(self._on_event)
        self._watched = self.layer if isinstance(self.layer, Layer) else None
        if self._watched is not None:
            self._watched.events.connect(self._on_event)

    def _on_event(self, event: Any) -> None:
        for slot, names in self._slots:
            if event.type in names:
                slot(event)

    def _refill(self) -> None:
        before = self.layer
        with self.changed.blocked():
            self.native.clear()  # or magicgui would keep the old order
            self.reset_choices()
            if self.choices:
                self.value = before if before in self.choices else self.choices[0]
        if self.layer is not before:
            self.changed.emit(self.layer)

    def _on_inserted(self, event: Any) -> None:
        self._refill()
        self._prefer(event.value)

    def _prefer(self, layer: Layer | None) -> None:
        if layer in self.choices and self._preferred(layer):
            self.value = layer


class ImageBox(LayerBox):
    """A choice of image, which moves on to each image that the user opens, unless of labels."""

    def __init__(self, viewer: ViewerModel, tooltip: str) -> None:
        def preferred(image: Image) -> bool:
            return not holds_labels(image) and (_was_opened(image) or holds_labels(self.layer))

        super().__init__(
            viewer,
            Image,
            preferred=preferred,
            unlikely=holds_labels,
            label="Image",
            tooltip=tooltip,
        )

    def required(self) -> Image:
        """The chosen image. It raises ValueError if there is none."""
        if self.layer is None:
            raise ValueError("Open an image first, or a sample from File > Open Sample.")
        return self.layer


class FlowBox(LayerBox):
    """A choice of Vectors layer, which moves on to each `preferred` one added or selected."""

    def __init__(
        self,
        viewer: ViewerModel,
        tooltip: str,
        label: str = "Flow",
        preferred: Callable[[Layer], bool] = lambda layer: True,
        **options: Any,
    ) -> None:
        super().__init__(
            viewer, Vectors, preferred=preferred, label=label, tooltip=tooltip, **options
        )
        viewer.layers.selection.events.active.connect(self._on_active)

    def read(
        self, runner: Runner, then: Callable[[Flow, Vectors], object], *, volumes: bool = False
    ) -> None:
        """Make the chosen layer's flow in the background, then call ``then(flow, layer)``.

        A volume's flow is refused, unless `then` can take `volumes`.
        """
        if (layer := self.layer) is None:
            raise ValueError("There is no flow yet. Estimate one, or open a saved one.")
        source = LayerFlow.of(layer)
        if source.record and source.record.flow.is_volume and not volumes:
            raise ValueError(
                f"This has no meaning for a volume, and “{layer.name}” is the flow of one. "
                "Estimate with Measure as set to planes."
            )
        runner.start("", lambda _: source.flow(), lambda flow: then(flow, layer), needs=[layer])

    def _on_active(self, event: Any) -> None:
        self._prefer(event.value)


def _was_opened(layer: Layer) -> bool:
    return bool(layer.source.path or layer.source.sample or FILE_KEY in layer.metadata)
