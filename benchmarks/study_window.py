"""The longest that the Study panel keeps a real window from responding, with 10,000 cells.

xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/study_window.py
"""

import tempfile
from pathlib import Path

import numpy as np
import tifffile
from timing import print_table
from window import Window, spin

from napari_textureflow import samples

IMAGES, SIDE = 200, 60
CELLS = 1 + np.arange(50, dtype=np.uint8).reshape(5, 10).repeat(12, 0).repeat(6, 1)


def write_study(root):
    fibres = samples.fibres(15 * SIDE).image.reshape(15, SIDE, 15, SIDE).swapaxes(1, 2)
    for number, image in enumerate(fibres.reshape(-1, SIDE, SIDE)[:IMAGES]):
        path = root / "images" / "ab"[number % 2] / f"{number}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, image)
    tifffile.imwrite(root / "cells.tif", CELLS)


def rows(root):
    window = Window()
    panel = window.panel("Study")
    panel.form.folder.value, panel.form.regions.value = root / "images", root / "cells.tif"
    panel.ask_save_path = lambda title, name, kinds: root / (name + next(iter(kinds)))
    spin(1)
    actions = {
        "Run": panel.run,
        "Run again": panel.run,
        "Compare another column": lambda: setattr(panel.column, "value", "mean_angle"),
        "Open the first image": lambda: panel.table.selectRow(0),
        "Open another": lambda: panel.table.selectRow(7000),
        "Save the table": panel.save_table,
        "Save the figure": panel.save_figure,
        "Save the report": panel.save_report,
    }
    for name, action in actions.items():
        seconds, stall = window.time(action, lambda: not panel.busy)
        assert len(panel.table.frame) == IMAGES * int(CELLS.max())
        yield name, f"{seconds:.1f} s", f"{stall:.2f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder))
        print_table(["Action", "Takes", "Longest stall"], rows(Path(folder)))
