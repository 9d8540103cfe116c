"""Small additions to magicgui: layouts without margins, a message, and debouncing."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, Widget
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QLabel, QSizePolicy, QWidget
from superqt import QCollapsible
from superqt.utils import QSignalDebouncer


class Box(Container[Widget]):
    """A container without margins. It also takes Qt widgets, for what magicgui lacks."""

    def __init__(self, *items: Widget | QWidget, layout: str = "vertical", labels: bool = False):
        super().__init__(layout=layout, labels=labels)
        self.margins = (0, 0, 0, 0)
        self.add(*items)

    def add(self, *items: Widget | QWidget) -> None:
        """Append magicgui's widgets or Qt's."""
        for item in items:
            if isinstance(item, Widget):
                self.append(item)
            else:
                self.append(holder := Box())
                holder.native.layout().addWidget(item)


def row(*items: Widget | QWidget) -> Box:
    """Widgets side by side."""
    return Box(*items, layout="horizontal")


class Form(Box):
    """magicgui's widgets, one under another, each with its label."""

    def __init__(self, *controls: Widget) -> None:
        super().__init__(*controls, labels=True)
        OnShow(self.native, self._align)

    def _align(self) -> None:
        """magicgui measures the labels before napari's style has widened them."""
        labels = self.native.findChildren(QLabel)
        for label in labels:
            label.setMinimumWidth(max(one.sizeHint().width() for one in labels))


class Fold(QCollapsible):
    """Widgets that are folded away under a title."""

    def __init__(self, title: str, *items: Widget) -> None:
        super().__init__(title)
        self._box = Box(*items)
        self.setDuration(0)
        self.addWidget(self._box.native)
        for layout in (self.layout(), self.content().layout()):
            if layout is not None:
                layout.setContentsMargins(0, 0, 0, 0)


class Message(Label):
    """A line or two of plain text for the user. It takes no room while it is empty."""

    def __init__(self, text: str = "", *, warning: bool = False) -> None:
        super().__init__()
        self.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.native.setWordWrap(True)
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.min_width = 1  # a long file name must not widen the panel
        self.say(text, warning=warning)

    def say(self, text: str, *, warning: bool = False) -> None:
        """Replace the text. A warning is orange."""
        self.value = text
        if (style := "color: #e0861a" if warning else "") != self.native.styleSheet():
            self.native.setStyleSheet(style)
        if not text or self.native.parent() is not None:  # or it would open as a window
            self.visible = bool(text)


class NarrowComboBox(ComboBox):
    """A combo box whose long choices do not widen the panel."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        policy = self.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)

    def refill(self, choices: list[tuple[str, Any]], chosen: Any) -> None:
        """List choices that outlast napari's `reset_choices`, and select `chosen` if it is one."""
        self.choices = ()  # or those that stay would keep their places
        self.choices = lambda _: choices
        if chosen in self.choices:
            self.value = chosen


class OnShow(QObject):
    """Calls `slot` whenever `widget` is shown, or gets another `kind` of event."""

    shown = Signal()

    def __init__(
        self, widget: QWidget, slot: Callable[[], object], kind: QEvent.Type = QEvent.Type.Show
    ) -> None:
        super().__init__(widget)
        self._kind = kind
        self.shown.connect(slot)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:  # noqa: N802
        if event is not None and event.type() == self._kind:
            self.shown.emit()
        return False


def debounced(
    slot: Callable[[], object], milliseconds: int, parent: QObject | None = None
) -> Callable[[], None]:
    """A function that calls `slot` once it has itself not been called for this long."""
    debouncer = QSignalDebouncer(parent=parent)
    debouncer.setTimeout(milliseconds)
    debouncer.triggered.connect(slot)
    return debouncer.throttle
