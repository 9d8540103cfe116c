"""Passing on napari's warning of inconsistent units only if they stay so.

Layers come and go one by one, and napari warns at each step. Its own listeners are called before
any of a plugin's, so all its messages are held back until the layers rest.
"""

from napari.components import ViewerModel
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QTimer

_REST_MS = 400
_WARNING = "Inconsistent units"


class _Hold:
    """There is one for all viewers, as there is one manager of messages."""

    def __init__(self) -> None:
        self._viewers: list[ViewerModel] = []
        self._waits = self._first = 0

    def extend(self, viewer: ViewerModel) -> None:
        if not self._waits:
            self._first = len(notification_manager.records)
            notification_manager.notification_ready.block()
        self._viewers.append(viewer)
        self._waits += 1
        QTimer.singleShot(_REST_MS, self._release)

    def _release(self) -> None:
        self._waits -= 1
        if self._waits:
            return
        viewers, self._viewers = self._viewers, []
        is_due = any(one.layers and one.layers.extent.units is None for one in viewers)
        notification_manager.notification_ready.unblock()
        for notice in notification_manager.records[self._first :]:
            if not notice.message.startswith(_WARNING):
                notification_manager.notification_ready(notice)
            elif is_due:
                notification_manager.notification_ready(notice)
                is_due = False


#: Call this with a viewer whose layers are about to change.
hold_unit_warning = _Hold().extend
