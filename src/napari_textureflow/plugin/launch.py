"""A napari window with a sample open and the main panels docked."""

from typing import Any

import napari
from qtpy.QtCore import QTimer

PLUGIN = "napari-textureflow"
PANELS = ("Select patch", "Estimate flow", "Relax flow", "Analyze", "Study")


def dock_panels(viewer: napari.Viewer) -> dict[str, tuple[Any, Any]]:
    """Dock the main panels as tabs, and return each one's dock and panel by name."""
    dock = viewer.window.add_plugin_dock_widget  # napari 0.9 ignores the manifest's `tabify`
    return {name: dock(PLUGIN, name, tabify=True) for name in PANELS}


def run_demo() -> None:
    """Show the sample, one click from its flow, until the user closes the window."""
    viewer = napari.Viewer(title="napari: Texture Flow")
    viewer.open_sample(PLUGIN, "woven_spiral")
    dock, _ = dock_panels(viewer)["Estimate flow"]
    # Once Qt has laid out the tabs and the canvas.
    QTimer.singleShot(0, dock.raise_)
    QTimer.singleShot(0, viewer.reset_view)
    napari.run()
