"""Work in another thread, with a progress bar and a Cancel button."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from magicgui.widgets import ProgressBar, PushButton
from napari.components import ViewerModel
from napari.layers import Layer
from napari.qt import get_current_stylesheet
from qtpy.QtCore import QEventLoop, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QProgressDialog

from ...core.errors import BAD_INPUT, explain
from ...core.progress import Cancelled, Progress
from .widgets import Box, Message, row

Result = TypeVar("Result")

_POLL_MS = 15
_DIALOG_MS = 1500
# Progress is first shown after this long, and then this seldom. Each change repaints the window,
# which without a GPU takes its time from the job.
_FIRST_PROGRESS_SECONDS, _PROGRESS_SECONDS = 0.2, 0.5
# A redraw lets go of the GIL hundreds of times, and each time waits this long for a worker to
# give it back. Python's own 5 ms would add up to seconds.
_SWITCH_INTERVAL = 1e-4


class _JobThread(threading.Thread, Generic[Result]):
    """Calls ``work(progress)`` once the thread `before` it has stopped, and keeps the outcome."""

    def __init__(self, work: Callable[[Progress], Result], before: threading.Thread | None) -> None:
        super().__init__(target=self._run, args=(work, before), daemon=True)
        self.outcome: Future[Result] = Future()
        self.fraction, self.cancelled = 0.0, False
        self.start()

    def _run(self, work: Callable[[Progress], Result], before: threading.Thread | None) -> None:
        try:
            if before is not None:
                before.join()
            self._report(0.0)
            with eager_switching():
                self.outcome.set_result(work(self._report))
        except Exception as error:
            self.outcome.set_exception(error)

    def _report(self, fraction: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.fraction = fraction


class Worker(QObject):
    """Runs one job at a time. A new job cancels the last, whose result is never delivered.

    The main thread polls, so a job never touches Qt and may outlive the window.
    """

    progressed = Signal(float)
    #: Emitted before the result or the error is delivered, and after cancelling.
    stopped = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._job: _JobThread[Any] | None = None
        self._deliver: Callable[[Future[Any]], None] | None = None
        self._timer = QTimer(self)
        self._timer.setInterval(_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        """Whether a result is still to be delivered."""
        return self._deliver is not None

    def start(
        self, work: Callable[[Progress], Result], deliver: Callable[[Future[Result]], None]
    ) -> None:
        """Call ``work(progress)`` in another thread, then `deliver` in this one."""
        if self._job is not None:
            self._job.cancelled = True
        self._job, self._deliver = _JobThread(work, self._job), deliver
        self._timer.start()

    def cancel(self) -> None:
        """Drop the job at once. Its thread stops when it next reports progress."""
        if self._job is not None and self.busy:
            self._job.cancelled = True
            self._stop()

    def _poll(self) -> None:
        job, deliver = self._job, self._deliver
        if job is None or deliver is None:
            return
        if job.outcome.done():
            self._job = None
            self._stop()
            deliver(job.outcome)
        else:
            self.progressed.emit(job.fraction)

    def _stop(self) -> None:
        self._timer.stop()
        self._deliver = None
        self.stopped.emit()


class Runner(Box):
    """A panel's `Worker`, with its progress bar, its Cancel button and its messages."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.message, self.bar = Message(), ProgressBar(max=100)
        self.cancel_button = PushButton(text="Cancel")
        self._row = row(self.bar, self.cancel_button)
        super().__init__(self._row, self.message)
        self._needs: Sequence[Layer] = ()
        self._text: str | None = None
        self._shown_at = 0.0
        self.worker = Worker(self.native)

        self._row.hide()
        self.cancel_button.clicked.connect(self.cancel)
        self.worker.progressed.connect(self._show_progress)
        self.worker.stopped.connect(self._row.native.hide)
        viewer.layers.events.removed.connect(self._on_layer_removed)

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self.worker.busy

    def start(
        self,
        text: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        *,
        needs: Sequence[Layer | None] = (),
    ) -> None:
        """Show `text`, call ``work(progress)`` in another thread, then `done` in this one.

        `work` must not touch layers. Deleting a layer that it `needs` cancels it.
        """

        def deliver(outcome: Future[Result]) -> None:
            self._needs = ()
            self.message.say("")
            with self.reporting():
                done(outcome.result())

        self._needs = [layer for layer in needs if layer is not None]
        self._text, self._shown_at = text, time.monotonic()
        self.worker.start(work, deliver)

    def cancel(self) -> None:
        """Stop the job, if there is one."""
        if self.busy:
            self.worker.cancel()
            self._needs = ()
            self.message.say("Cancelled.")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input as a message, in place of a traceback."""
        try:
            yield
        except BAD_INPUT as error:
            self.message.say(explain(error), warning=True)

    def _show_progress(self, fraction: float) -> None:
        pause = _FIRST_PROGRESS_SECONDS if self._row.native.isHidden() else _PROGRESS_SECONDS
        if time.monotonic() - self._shown_at < pause:
            return
        self._shown_at = time.monotonic()
        self.bar.value = int(100 * fraction)
        self._row.show()
        if self._text is not None:
            self.message.say(self._text)
            self._text = None

    def _on_layer_removed(self, event: Any) -> None:
        if event.value in self._needs:
            self.cancel()
            self.message.say(
                f"Stopped, because “{event.value.name}” was deleted. "
                "Choose another layer and run again.",
                warning=True,
            )


def wait_for(text: str, work: Callable[[], Result]) -> Result | None:
    """Call `work` for a caller that needs its result at once, and keep the window alive meanwhile.

    If that takes long, a dialog shows `text`. It gives None if the user quits first.
    """
    if QApplication.instance() is None or threading.current_thread() is not threading.main_thread():
        return work()
    dialog = QProgressDialog(text, "", 0, 0)
    dialog.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
    dialog.setWindowTitle("Texture Flow")
    dialog.setStyleSheet(get_current_stylesheet())
    dialog.setCancelButton(None)
    dialog.setMinimumDuration(_DIALOG_MS)
    dialog.setValue(0)  # starts that delay
    job, loop, timer = _JobThread(lambda _: work(), None), QEventLoop(), QTimer()
    timer.timeout.connect(lambda: loop.quit() if job.outcome.done() else None)
    timer.start(_POLL_MS)
    loop.exec()
    timer.stop()
    dialog.reset()
    return job.outcome.result() if job.outcome.done() else None


_switching = threading.Lock()
_usual_intervals: list[float] = []


@contextmanager
def eager_switching() -> Iterator[None]:
    """Keep the window responsive while this thread runs Python."""
    with _switching:
        _usual_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        yield
    finally:
        with _switching:
            sys.setswitchinterval(_usual_intervals.pop())
