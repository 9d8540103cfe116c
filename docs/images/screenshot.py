"""Take the README's screenshot, of a real window on the project's own sample.

xvfb-run -a -s "-screen 0 1600x1000x24" python docs/images/screenshot.py
"""

import os
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""  # napari's defaults, not this user's preferences

import napari
from qtpy.QtTest import QTest

from napari_textureflow.plugin.launch import PLUGIN, dock_panels


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1440, 820)
    viewer.open_sample(PLUGIN, "woven_spiral")
    dock, panel = dock_panels(viewer)["Estimate flow"]
    QTest.qWait(500)
    dock.raise_()
    viewer.reset_view()
    panel.fold.expand()
    panel.run()
    while panel.runner.busy or panel.compilation.is_alive():
        QTest.qWait(100)
    QTest.qWait(1000)
    viewer.window.screenshot(Path(__file__).with_suffix(".png"), flash=False)
    viewer.close()


if __name__ == "__main__":
    main()
