import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt

from napari_textureflow.plugin.qt.table import Table


@pytest.fixture
def table(qtbot):
    made = Table()
    qtbot.addWidget(made)
    return made


def rows(count=2, **columns):
    usual = {"frame": 0, "label": np.arange(count) + 1, "mean_width": 2.0, "spread": np.nan}
    return pd.DataFrame(usual | {"unit": "µm"} | columns)


def headers(table, role=Qt.ItemDataRole.DisplayRole):
    model = table.model()
    return [
        model.headerData(n, Qt.Orientation.Horizontal, role) for n in range(model.columnCount())
    ]


def test_headers_have_units_and_tooltips_and_empty_columns_are_hidden(table):
    table.present(rows())
    assert headers(table) == ["label", "mean\nwidth (µm)", "unit"]
    assert "width of the fibres" in headers(table, Qt.ItemDataRole.ToolTipRole)[1]
    table.append(rows(unit="nm", spread=3.0))
    assert headers(table) == ["label", "mean\nwidth", "spread\n(°)", "unit"]


def test_appended_rows_keep_the_selection_and_can_be_clicked(table, qtbot):
    table.append(rows())
    table.selectRow(1)
    table.append(rows(10_000))
    assert (table.model().rowCount(), table.currentIndex().row()) == (10_002, 1)
    place = table.visualRect(table.model().index(1, 0)).center()
    with qtbot.waitSignal(table.row_clicked) as click:
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert click.args[0]["label"] == 2
