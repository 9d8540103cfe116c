"""A real window with OpenGL, used with the mouse. These tests need a display, such as Xvfb."""

import os
import subprocess
import sys
from itertools import pairwise

import napari
import numpy as np
import pytest
import tifffile
from common import angle_error
from napari.utils.notifications import notification_manager
from plugin.conftest import PATIENCE_MS
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QOpenGLContext

import napari_textureflow as tf
from napari_textureflow import demo
from napari_textureflow.plugin import launch
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.outputs import flow_layers, show_flow
from napari_textureflow.plugin.layers.view_tracker import track_view

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def window(qtbot):
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)
    yield viewer
    viewer.close()


def drag(qtbot, viewer, *corners):
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    legs = [np.linspace(start, end, 4)[1:] for start, end in pairwise(corners)]
    offsets = (np.vstack([corners[0], *legs]) - camera.center[-2:]) * camera.zoom
    first, *rest = (canvas.rect().center() + QPoint(int(x), int(y)) for y, x in offsets)
    qtbot.mousePress(canvas, LEFT, pos=first)
    for point in rest:
        qtbot.mouseMove(canvas, point)
        qtbot.wait(40)
    qtbot.mouseRelease(canvas, LEFT, pos=rest[-1])


def hues_on_screen(viewer):
    """Which of red, green and blue is brightest, at each pixel of the canvas that has a colour."""
    rgb = viewer.screenshot(canvas_only=True, flash=False)[..., :3].astype(int)
    return rgb[np.ptp(rgb, axis=-1) > 150].argmax(axis=-1)


def test_draw_estimate_relax_save_and_reopen(qtbot, window, stripes, choose_file, tmp_path):
    def click(name, button):
        dock, panel = docked[name]
        dock.raise_()
        qtbot.mouseClick(button.native, LEFT)
        qtbot.waitUntil(lambda: not (panel.runner.busy or panel.saving.busy), timeout=PATIENCE_MS)

    window.add_image(stripes(60, (160, 200)), name="a", scale=(0.5, 0.5), units="um")
    docked = launch.dock_panels(window)
    select, estimate, relax, *_ = (panel for _, panel in docked.values())
    qtbot.wait(100)
    window.reset_view()

    click("Select patch", select.draw_button)
    drag(qtbot, window, (20, 20), (45, 45))
    qtbot.waitUntil(lambda: bool(select.cards), timeout=PATIENCE_MS)
    assert "Symmetry 180°" in select.cards[0].text.value
    qtbot.waitUntil(select.cards[0].text.native.isVisible)
    qtbot.waitUntil(
        lambda: (
            select.cards[0].native.visibleRegion().boundingRect() == select.cards[0].native.rect()
        )
    )
    window.layers["a patches"].visible = False

    click("Estimate flow", estimate.run_button)
    click("Relax flow", relax.run_button)
    relaxed = flow_of(window.layers["a flow relaxed"])
    assert np.nanmedian(angle_error(relaxed.angle, 60)) < 1
    assert (hues_on_screen(window) == 1).sum() > 5000
    for panel in (select, estimate, relax):
        assert panel.content.native.width() <= panel.content.root_native_widget.viewport().width()
    assert relax.content.height > 0.7 * relax.native.window().height()

    path = choose_file(tmp_path / "saved.tflow")
    click("Relax flow", relax.result.save_button)
    reopened = window.open(path, plugin=launch.PLUGIN)[-1]
    np.testing.assert_array_equal(flow_of(reopened).angle, relaxed.angle)
    assert relax.vectors.choices[0] is reopened


def test_a_drag_mends_a_region_and_another_erases_one(qtbot, window):
    wrong = tf.Flow.from_angles(np.pad(np.full((12, 12), 90), 6), step=4)
    vectors = show_flow(window, flow_layers(wrong, "a"))
    box = window.window.add_plugin_dock_widget(launch.PLUGIN, "Relax flow")[1].corrections
    qtbot.wait(100)
    window.reset_view()
    qtbot.mouseClick(box.stroke_button.native, LEFT)
    drag(qtbot, window, (48, 30), (48, 66))
    qtbot.waitUntil(lambda: bool(flow_of(vectors).corrected.sum() == 144), timeout=PATIENCE_MS)
    assert angle_error(flow_of(vectors).angle, 0).max() < 1
    qtbot.mouseClick(box.erase_button.native, LEFT)
    drag(qtbot, window, (4, 4), (4, 20), (20, 20), (20, 4))
    qtbot.waitUntil(lambda: bool(flow_of(vectors).erased.sum() == 16), timeout=PATIENCE_MS)


def test_the_colours_on_screen_follow_the_result(qtbot, window, press, stripes):
    image = window.add_image(stripes())
    dock, panel = window.window.add_plugin_dock_widget(launch.PLUGIN, "Estimate flow")
    for angle, hue in ((120, 2), (0, 0)):
        image.data = stripes(angle)
        press(panel, panel.run_button)
        assert np.mean(hues_on_screen(window) == hue) > 0.99

    canvas, contexts = window.window._qt_viewer.canvas.native, []
    window.layers.events.removed.connect(lambda: contexts.append(QOpenGLContext.currentContext()))
    canvas.doneCurrent()
    window.layers.pop()
    assert contexts == [canvas.context()]

    panel.live.value = True
    window.window.remove_dock_widget(dock)
    assert not panel.live.value


def test_vectors_have_black_rims_on_a_bright_image(qtbot, window, press, stripes):
    def black_share():
        qtbot.wait(100)
        rgb = window.screenshot(canvas_only=True, flash=False)[..., :3]
        row, col = np.array(rgb.shape[:2]) // 2
        return np.mean(rgb[row - 100 : row + 100, col - 100 : col + 100].max(axis=-1) < 20)

    window.add_image(stripes(), contrast_limits=(-9, 1))
    _, panel = window.window.add_plugin_dock_widget(launch.PLUGIN, "Estimate flow")
    press(panel, panel.run_button)
    assert 0.03 < black_share() < 0.3
    window.dims.ndisplay = 3
    window.dims.ndisplay = 2
    panel.result.layer.visible = False
    assert black_share() == 0
    panel.result.layer.visible = True
    assert 0.03 < black_share() < 0.3


def test_rims_stay_under_their_vectors_and_go_with_them(qtbot, window, press, stripes, tmp_path):
    def names():
        qtbot.wait(100)
        return [layer.name for layer in window.layers]

    window.add_image(stripes(), name="a")
    _, panel = window.window.add_plugin_dock_widget(launch.PLUGIN, "Estimate flow")
    press(panel, panel.run_button)
    vectors = panel.result.layer
    assert names()[-2:] == ["rims: a flow", "a flow"]
    assert window.layers.selection.active is vectors
    assert window.layers.save(str(tmp_path / "all.tflow"))
    vectors.name = "kept"
    window.layers.move(len(window.layers) - 1, 0)
    assert names()[:2] == ["rims: kept", "kept"]
    window.layers.remove(vectors)
    assert "rims: kept" not in names()

    press(panel, panel.run_button)
    assert "rims: a flow" in names()
    window.layers.remove("rims: a flow")
    press(panel, panel.run_button)
    assert "rims: a flow" not in names()


def test_calibrating_layers_provokes_no_warning_of_units(qtbot, window, stripes, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, stripes(), imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    track_view(window)
    with notification_manager:
        notification_manager.records.clear()
        window.open([path, path])
        window.add_labels(np.ones(stripes().shape, np.uint8))
        qtbot.wait(50)
        assert [tuple(layer.scale) for layer in window.layers] == [(0.25, 0.25)] * 3
        assert not notification_manager.records
        window.add_image(stripes())  # it has no file, so this conflict is real
        assert notification_manager.records[0].message.startswith("Inconsistent units")


def test_analyze_rests_behind_another_tab(qtbot, window):
    docked = launch.dock_panels(window)
    (dock, panel), (other, _) = docked["Analyze"], docked["Study"]
    qtbot.wait(50)
    other.raise_()
    show_flow(window, flow_layers(tf.Flow.from_angles(np.full((9, 9), 30)), "a"))
    qtbot.waitUntil(lambda: not panel.busy, timeout=PATIENCE_MS)
    assert panel.table.frame is None
    dock.raise_()
    qtbot.waitUntil(lambda: panel.table.frame is not None, timeout=PATIENCE_MS)


def test_the_demo_opens_on_the_sample(qtbot, window, monkeypatch):
    monkeypatch.setattr(napari, "Viewer", lambda **_: window)
    monkeypatch.setattr(napari, "run", lambda: qtbot.wait(200))
    demo.main()
    assert len(window.window.dock_widgets) == len(launch.PANELS)
    panel = window.window.dock_widgets["Estimate flow (napari-textureflow)"]
    assert not panel.native.visibleRegion().isEmpty()
    assert panel.patches.layer is window.layers["woven spiral patches"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux may lack a display")
def test_without_a_display_the_demo_writes_files(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "napari_textureflow.demo"]
    said = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "No display" in said
    assert tf.Flow.load(tmp_path / demo.FOLDER / "woven-spiral.tflow").relaxed
    assert (tmp_path / demo.FOLDER / "woven-spiral.png").stat().st_size > 10_000
