"""The Study panel gives what the commands give, and shows the image behind a row."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.scenes import run, stripes, write
from napari.layers import Image, Labels

from napari_textureflow.batch import pipeline
from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.origin import FILE_KEY, origin_of
from napari_textureflow.plugin.layers.patches import patch_layer_options
from napari_textureflow.plugin.panels.study import StudyPanel

HALVES = 1 + (np.indices((48, 48))[1] >= 24).astype(np.uint8)


@pytest.fixture
def wait(qtbot):
    return lambda panel: qtbot.waitUntil(lambda: not panel.busy, timeout=180_000)


@pytest.fixture
def panel(open_panel, qtbot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for condition, angle in (("control", 20), ("treated", 60)):
        for number in range(3):
            channels = np.stack([stripes(one, (48, 48)) for one in (120, angle + 3 * number)])
            metadata = {"axes": "CYX", "Channel": {"Name": ["dna", "actin"]}, "PhysicalSizeX": 0.5}
            write(f"in/{condition}/{number}.ome.tif", channels, metadata=metadata)
    write("cells.tif", HALVES)
    made = open_panel(StudyPanel)
    made.form.folder.value, made.form.regions.value = "in", "cells.tif"
    qtbot.waitUntil(lambda: "actin" in made.form.channel.choices)
    return made


def test_a_study_ends_in_the_commands_table_and_test(panel, press, wait, choose_file, viewer):
    assert "Choose the one to measure" in press(panel, panel.run_button)
    panel.form.channel.value = "actin"
    assert "6 images done" in press(panel, panel.run_button)
    panel.column.value = "mean_angle"
    wait(panel)
    assert "treated \N{MINUS SIGN} control: +40" in panel.verdict.value
    for button, name in ((panel.table_button, "table.csv"), (panel.test_button, "test.csv")):
        choose_file(name)
        press(panel, button)
    assert run("estimate in -o in-flows --channel actin").count("Already done") == 6
    run("summarize in-flows -o t.csv --labels cells.tif --compare --column mean_angle")
    for ours, theirs in (("table.csv", "t.csv"), ("test.csv", "t-comparison.csv")):
        pd.testing.assert_frame_equal(pd.read_csv(ours), pd.read_csv(theirs))

    counts = []
    for row, angle in ((0, 20), (11, 66)):
        panel.table.selectRow(row)
        wait(panel)
        assert np.nanmedian(flow_of(viewer.layers[-1]).angle) == pytest.approx(angle, abs=1)
        counts.append(list(viewer.layers))  # removing a layer is slow
    assert counts[0] == counts[1]
    shown = [
        layer for layer in viewer.layers if isinstance(layer, Image | Labels) and layer.visible
    ]
    assert [layer.name for layer in shown] == ["treated 2 actin", "treated 2 labels"]
    assert (shown[1].selected_label, *shown[1].scale) == (2, 0.5, 0.5)
    assert 0 < shown[1].get_color(1)[3] < shown[1].get_color(2)[3] == 1

    assert origin_of(shown[0]).channel == 1
    assert shown[0].metadata[FILE_KEY][0].endswith(str(Path("treated", "2.ome.tif")))

    viewer.add_shapes(**patch_layer_options(shown[0].name, (64, 64)))  # it must not change image
    panel.table.selectRow(0)
    wait(panel)
    assert shown[0] not in viewer.layers
    assert [layer.name for layer in viewer.layers][-2:] == ["control 0 labels", "control 0 flow"]

    panel.per.value = True
    wait(panel)
    assert "no animal's folder" in panel.comparing.message.value
    assert not panel.test_button.enabled


def test_a_cancelled_run_goes_on_and_names_what_failed(panel, press, wait, qtbot, monkeypatch):
    summarize, calls, cancelled = pipeline.summarize, [], threading.Event()

    def stall_at_the_third(*arguments, **options):
        calls.append(None)
        if len(calls) == 3:
            cancelled.wait(60)
        return summarize(*arguments, **options)

    monkeypatch.setattr(pipeline, "summarize", stall_at_the_third)
    folder = panel.form.folder.value.absolute()
    (folder / "treated" / "0.ome.tif").write_text("damaged")
    panel.form.channel.value = "actin"
    panel.run_button.native.click()
    qtbot.waitUntil(lambda: len(calls) == 3, timeout=180_000)
    panel.runner.cancel_button.native.click()
    cancelled.set()
    assert len(panel.table.frame) == 4
    done = {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*.tflow")}
    assert "5 images done, and 1 failed" in press(panel, panel.run_button)
    wait(panel)
    assert [path.stat().st_mtime_ns for path in done] == [*done.values()] != []
    assert len(panel.table.frame) == 10
    assert panel.problems.value.startswith("treated/0 failed")
    assert "Too few images" in panel.verdict.value
