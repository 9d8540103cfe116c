"""What the docked panels share: their frame, their jobs, and their file dialogs."""

from collections.abc import Callable
from pathlib import Path

from magicgui.widgets import Container, PushButton, Widget
from napari.components import ViewerModel
from napari.utils.history import get_open_history, get_save_history, update_save_history
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QAbstractItemView,
    QDockWidget,
    QFileDialog,
    QMainWindow,
    QSizePolicy,
    QTabWidget,
    QWidget,
)

from ...core.progress import Progress
from ..layers.view_tracker import track_view
from ..qt.compilation import start_compiling
from ..qt.jobs import Runner
from ..qt.widgets import Box, Message, OnShow

_WIDTH = 310
# Loading kernels that are compiled already takes less than this, and needs no announcement.
_NOTICE_MS = 3000


class Panel(Box):
    """A docked panel. A subclass makes its controls, and passes them and `runner` to `lay_out`."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy would wrap every layer, and make `is` fail on them.
        self.viewer: ViewerModel = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.runner = Runner(self.viewer)
        #: Apart from `runner`, where a new run would drop a save that is under way.
        self.saving = Runner(self.viewer)
        self.notice = Message()

        track_view(self.viewer)
        self.compilation = start_compiling()
        self._notice_timer = QTimer(self.native)
        self._notice_timer.timeout.connect(self._announce_compilation)
        self._notice_timer.start(_NOTICE_MS)
        self.native_parent_changed.connect(self._on_parent)

    def lay_out(self, *rows: Widget | QWidget) -> None:
        """Fill the panel with these rows, which scroll if the dock is too short for them."""
        rows_box = Box(*rows, self.saving, self.notice)
        self.content = Container(widgets=[rows_box], labels=False, scrollable=True)
        self.content.native.layout().addStretch()
        # A row that can grow, as a table can, gets all the spare height.
        for place, one in enumerate(rows):
            if isinstance(one, QAbstractItemView):
                rows_box.native.layout().setStretch(place, 1)
                self.content.native.layout().setStretch(0, 1)
        # napari docks a container's `native`, which would leave its scroll area behind.
        self.add(self.content.root_native_widget)
        self.content.min_width = _WIDTH
        # They fill the dock. napari 0.9 caps a panel's height as it docks it, so that is undone.
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self[0].native.setSizePolicy(policy)
        OnShow(self.native, lambda: self.native.setSizePolicy(policy))
        OnShow(self.native, self._show_tabs_in_full)

    def stop(self) -> None:
        """End all work, because the panel was closed."""
        self.runner.cancel()

    def button(self, text: str, action: Callable[[], object], tooltip: str = "") -> PushButton:
        """A button whose action's bad input becomes the panel's message."""

        def act() -> None:
            with self.runner.reporting():
                action()

        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(act)
        return button

    def can_add_shapes(self, retry: Callable[[], object]) -> bool:
        """Whether a Shapes layer can be made without a pause. If not, `retry` is called later."""
        ready = self.compilation.shapes_ready
        if not (is_ready := ready.is_set()):
            self.runner.start("Getting ready…", lambda _: ready.wait(), lambda _: retry())
        return is_ready

    def ask_save_path(self, title: str, name: str, kinds: dict[str, str]) -> Path | None:
        """Ask where to save. `kinds` maps extensions to descriptions; the path ends in one."""
        if self.saving.busy:
            raise ValueError("Another file is still being saved. Try again when it is done.")
        filters = {f"{words} (*{extension})": extension for extension, words in kinds.items()}
        stem = "".join("_" if character in '\\/:*?"<>|' else character for character in name)
        start = Path(get_save_history()[0]) / stem
        while True:
            chosen, kind = QFileDialog.getSaveFileName(
                self.native, title, str(start), ";;".join(filters)
            )
            if not chosen:
                return None
            start = Path(chosen)
            if not chosen.lower().endswith(tuple(kinds)):
                start = Path(chosen + filters.get(kind, next(iter(kinds))))
                if start.exists():  # the dialog asked about another name
                    continue
            update_save_history(str(start))
            return start

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """Write a file in the background, and say how that ended."""
        say = self.saving.message.say
        self.saving.start(f"Saving {path.name}…", write, lambda _: say(f"Saved {path.name}."))

    def forget_save(self) -> None:
        """Stop saying that a file was saved, because a new result has not been."""
        if self.saving.message.value.startswith("Saved"):
            self.saving.message.say("")

    def ask_open_path(self, title: str, kinds: str) -> Path | None:
        """Ask for a file. `kinds` is a Qt filter, such as ``"Tables (*.csv)"``."""
        chosen, _ = QFileDialog.getOpenFileName(self.native, title, get_open_history()[0], kinds)
        return Path(chosen) if chosen else None

    def _on_parent(self) -> None:
        if self.native.parent() is None:  # this is all that a panel hears when its dock is closed
            self.stop()

    def _show_tabs_in_full(self) -> None:
        """Run the dock's tabs down its side. Along its foot, each has room for a few letters."""
        window, dock = self.native.window(), self.native.parentWidget()
        while dock is not None and not isinstance(dock, QDockWidget):
            dock = dock.parentWidget()
        right = Qt.DockWidgetArea.RightDockWidgetArea
        if dock and isinstance(window, QMainWindow) and window.dockWidgetArea(dock) == right:
            dock.setWindowTitle(dock.windowTitle().partition(" (")[0])  # without the plugin's name
            window.setTabPosition(right, QTabWidget.TabPosition.East)

    def _announce_compilation(self) -> None:
        if self.compilation.is_alive():
            self.notice.say(
                "Compiling for this computer. This happens once, and takes about half a minute. "
                "You can go on working."
            )
            self._notice_timer.setInterval(_NOTICE_MS // 10)
        else:
            self.notice.say("")
            self._notice_timer.stop()
