"""How long the panels take in a real window, and how long they keep it from responding.

xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/window.py
"""

import os
import time

os.environ["NAPARI_CONFIG"] = ""  # napari's defaults, not this user's preferences

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from timing import REPEATS, cost_of, enlarged, print_table

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.plugin.launch import PLUGIN, dock_panels
from napari_textureflow.plugin.layer_flow import flow_of

SIZES = (512, 2048)


def spin(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


class Window:
    def __init__(self):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1440, 820)
        spin(1)
        start = time.perf_counter()
        self.viewer.window.add_plugin_dock_widget(PLUGIN, "Estimate flow", tabify=True)
        self.first_panel_seconds = time.perf_counter() - start
        self.docked = dock_panels(self.viewer)
        self.docked["Flatten and retexture"] = self.viewer.window.add_plugin_dock_widget(
            PLUGIN, "Flatten and retexture"
        )
        self.estimate = self.panel("Estimate flow")
        self.canvas = self.estimate.native.window().findChild(QOpenGLWidget)
        while self.estimate.compilation.is_alive():
            spin(0.1)

    def panel(self, name):
        dock, panel = self.docked[name]
        spin(0.2)
        dock.raise_()
        return panel

    def open(self, pixels):
        self.viewer.layers.clear()
        self.viewer.add_image(pixels)
        self.panel("Estimate flow")

    def time(self, action, is_done):
        """The time until the result is on screen, and the longest that the main thread was busy."""
        spin(0.3)
        ticks = [time.perf_counter()]
        action()
        while not is_done():
            ticks.append(time.perf_counter())
            spin(0.005)
        self.canvas.repaint()
        ticks.append(time.perf_counter())
        return ticks[-1] - ticks[0], np.diff(ticks).max()

    def run(self, panel):
        """As `time`, for a panel's main button."""
        seconds = self.time(panel.run, lambda: not (panel.runner.busy or getattr(panel, "busy", 0)))
        assert not panel.runner.message.value, panel.runner.message.value
        return seconds

    def cancel(self, panel, after):
        """How long the work goes on after Cancel. The next job waits for it to stop."""
        panel.run()
        spin(after)
        start, stopped = time.perf_counter(), []
        panel.runner.cancel()
        panel.runner.start("", lambda _: time.perf_counter(), stopped.append)
        while not stopped:
            spin(0.01)
        return stopped[0] - start

    def live(self, change):
        """The median time from a change to the new vectors, once Live has found its pace."""
        panel, times = self.estimate, []
        panel.live.value = True
        for count in range(2 + REPEATS):
            spin(0.2)
            while panel.runner.busy:
                spin(0.2)
            before = flow_of(panel.result.layer).angle

            def is_new(before=before):
                return not np.may_share_memory(before, flow_of(panel.result.layer).angle)

            times.append(self.time(lambda count=count: change(count), is_new))
        panel.live.value = False
        return np.median(times[2:], axis=0)


def timed(name, result, api=None):
    seconds, stall = result
    extra = "" if api is None else f"{seconds - api:.2f}"
    return name, f"{seconds:.2f}", extra, f"{stall:.2f}", ""


def runs(window, name, panel, call):
    api = cost_of(call).seconds
    yield timed(f"{name}, adding layers", window.run(panel), api)
    again = min(window.run(panel) for _ in range(REPEATS))
    cancel = max(window.cancel(panel, share * api) for share in (0.1, 0.4, 0.7))
    yield *timed(f"{name}, updating them", again, api)[:-1], f"{cancel:.2f}"


def rows(window, size):
    estimate, fibres = window.estimate, enlarged(samples.fibres(seed=7).image, size)
    window.open(fibres)
    yield from runs(window, "Estimate fibres", estimate, lambda: tf.estimate_flow(fibres))
    flow = flow_of(estimate.result.layer)
    yield from runs(window, "Relax", window.panel("Relax flow"), lambda: tf.relax_flow(flow))
    analyze = window.panel("Analyze")
    yield timed("Analyze", min(window.run(analyze) for _ in range(REPEATS)))
    width = window.panel("Estimate flow").settings.controls["window"]
    yield timed("Live, a setting", window.live(lambda n: setattr(width, "value", str(6 + n))))
    width.value = ""

    sample = samples.tiled_fan(seed=7)
    tiles = enlarged(sample.image, size)
    window.open(tiles)
    select = window.panel("Select patch")
    select.draw()
    shapes, (top, left, height, across) = window.viewer.layers[-1], sample.patch_box
    box = np.array([[top, left], [top + height, left + across]]) - 0.5
    spin(0.3)
    yield timed(
        "Select patch", window.time(lambda: shapes.add_rectangles(box), lambda: select.cards)
    )
    window.panel("Estimate flow")
    patch = tf.Patch(sample.patch)
    yield from runs(
        window, "Estimate from a patch", estimate, lambda: tf.estimate_flow(tiles, patch)
    )
    yield timed("Flatten and retexture", window.run(window.panel("Flatten and retexture")))
    window.panel("Estimate flow")
    corners = shapes.data[0]
    yield timed(
        "Live, the patch", window.live(lambda n: setattr(shapes, "data", [corners + n + 1]))
    )


def main():
    window = Window()
    print(f"The first panel opens in {window.first_panel_seconds:.2f} s.")
    for size in SIZES:
        header = [f"{size} x {size}", "to screen, s", "over the API, s", "stall, s", "Cancel, s"]
        print_table(header, rows(window, size))
    window.viewer.close()


if __name__ == "__main__":
    main()
