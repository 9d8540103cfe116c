"""A DataFrame on screen. Only the cells in view are formatted, so its length does not matter.

magicgui's own table makes a Qt item of every cell.
"""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import QSizePolicy, QTableView

from ...analysis.columns import KEYS, meaning, unit_of

_Role = Qt.ItemDataRole
_WIDEST_COLUMN = 130
_LEAST_HEIGHT = 120


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._columns: list[Any] = []
        #: The text and the tooltip of each column.
        self._headers: list[tuple[str, str]] = []

    def show(self, table: pd.DataFrame, names: Sequence[str], *, has_grown: bool) -> bool:
        """Show these columns. Rows that were only added keep the selection; if so, it is True."""
        headers = [(_header(name, table), _tooltip(meaning(name, table))) for name in names]
        columns = [table[name].to_numpy() for name in names]
        if has_grown and headers == self._headers:
            self.beginInsertRows(QModelIndex(), self.rowCount(), len(table) - 1)
            self._columns = columns
            self.endInsertRows()
            return True
        self.beginResetModel()
        self._columns, self._headers = columns, headers
        self.endResetModel()
        return False

    def rowCount(self, parent: QModelIndex | None = None) -> int:  # noqa: N802
        return len(self._columns[0]) if self._columns else 0

    def columnCount(self, parent: QModelIndex | None = None) -> int:  # noqa: N802
        return len(self._columns)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        value = self._columns[index.column()][index.row()]
        return _brief(value) if role == _Role.DisplayRole else _tooltip(str(value))

    def headerData(  # noqa: N802
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal:
            text, tooltip = self._headers[section]
            return {_Role.DisplayRole: text, _Role.ToolTipRole: tooltip}.get(_Role(role))
        return None


class Table(QTableView):
    """Shows a table with its main columns first, and no empty ones. It takes any spare height.

    `frame` is the table as it is saved.
    """

    #: With the row, as a dictionary: whenever another is selected, and at each click on one.
    row_selected = Signal(dict)
    row_clicked = Signal(dict)
    copy_asked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.frame: pd.DataFrame | None = None
        self._headline: Sequence[str] = ()
        self._names: list[str] = []
        self._model = _Model()
        self.setModel(self._model)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setStyleSheet("QTableView::item:selected { background: #3f5fc6; color: white }")
        self.setMinimumHeight(_LEAST_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        across, down = self.horizontalHeader(), self.verticalHeader()
        assert across is not None
        assert down is not None
        across.setMaximumSectionSize(_WIDEST_COLUMN)
        across.setResizeContentsPrecision(20)
        across.setHighlightSections(False)
        down.setDefaultSectionSize(self.fontMetrics().height() + 6)
        down.hide()
        self.clicked.connect(lambda index: self.row_clicked.emit(self._row(index)))

    def present(self, table: pd.DataFrame | None, headline: Sequence[str] = ()) -> None:
        """Show another table, or none. The `headline` columns come first, also after `append`."""
        self._headline = headline
        self._show(table, has_grown=False)

    def append(self, rows: pd.DataFrame) -> None:
        """Add rows at the end, and leave the view where it is."""
        if len(rows):
            parts = [rows] if self.frame is None else [self.frame, rows]
            self._show(pd.concat(parts, ignore_index=True), has_grown=True)
            self._fit_names(rows)

    def _fit_names(self, rows: pd.DataFrame) -> None:
        """Widen the columns of text for new rows. Qt measures only those in view."""
        for place, name in enumerate(self._names):
            if name in rows and not pd.api.types.is_numeric_dtype(rows[name]):
                longest = max(map(str, rows[name].unique()), key=len)
                width = self.fontMetrics().horizontalAdvance(f"{longest}MM")
                self.setColumnWidth(place, max(width, self.columnWidth(place)))

    def _show(self, table: pd.DataFrame | None, *, has_grown: bool) -> None:
        self.frame = table
        table = pd.DataFrame() if table is None else table
        self._names = _shown(table, self._headline)
        if not self._model.show(table, self._names, has_grown=has_grown):
            self.resizeColumnsToContents()

    def _row(self, index: QModelIndex) -> dict[str, Any]:
        assert self.frame is not None
        return dict(self.frame.iloc[[index.row()]].to_dict("records")[0])

    def select(self, **values: object) -> None:
        """Select the first row with these values, silently, unless such a row is selected."""
        if self.frame is None or not set(values) <= set(self.frame):
            return
        matches = np.all([self.frame[name] == value for name, value in values.items()], axis=0)
        current = self.currentIndex()
        if matches.any() and not (current.isValid() and matches[current.row()]):
            self.blockSignals(True)
            self.selectRow(int(matches.argmax()))
            self.blockSignals(False)

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:  # noqa: N802
        super().currentChanged(current, previous)
        if self.frame is not None and current.isValid():
            self.row_selected.emit(self._row(current))

    def keyPressEvent(self, event: QKeyEvent | None) -> None:  # noqa: N802
        if event is not None and event.matches(QKeySequence.StandardKey.Copy):
            self.copy_asked.emit()
        else:
            super().keyPressEvent(event)


def _shown(table: pd.DataFrame, headline: Sequence[str]) -> list[str]:
    """The columns on screen, in order. Keys lead, unless the headline gives one its place."""
    keys = [name for name in KEYS if name in table]
    leading = [] if set(keys) & set(headline) else keys
    names = [name for name in dict.fromkeys([*leading, *headline, *table]) if name in table]
    if table.empty:
        return names
    # A frame or a label that is 0 throughout only says that there is no other.
    hidden = [name for name in keys if (table[name] == 0).all()]
    return [name for name in names if name not in hidden and table[name].notna().any()]


def _header(name: str, table: pd.DataFrame) -> str:
    """A column's name and unit, on two lines."""
    unit = unit_of(name, table)
    first, *rest = name.split("_") + [f"({unit})"] * bool(unit)
    return f"{first}\n{' '.join(rest)}".strip()


def _tooltip(text: str) -> str:
    """Qt takes any tooltip that looks like HTML for it."""
    return text and f"<qt>{html.escape(text)}</qt>"


def _brief(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    number = float(value)
    if abs(number) >= 1000 or number.is_integer():
        return f"{number:,.0f}"
    return f"{number:.1f}" if abs(number) >= 10 else f"{number:.3g}".replace("nan", "NaN")
