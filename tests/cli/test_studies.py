"""What happens to a study as its files are added to, copied, moved and damaged."""

import json
import logging
import shutil
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from cli.scenes import LEFT, angle_of, flows_in, run, stripes, write, written
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow.io import images


def write_calibrated(name, size, wavelength):
    sizes = {"PhysicalSizeX": size, "PhysicalSizeXUnit": "µm"}
    write(f"in/{name}.ome.tif", stripes(30, (96, 96), wavelength), metadata=sizes)


def test_a_rerun_replaces_its_own_results_and_no_copy_of_them():
    write("in/a.tif", stripes(30))
    run("estimate in -o out/nested --step 2")
    run("estimate in/a.tif -o out/a-trial.tflow --step 2")
    run("estimate in -o out --step 2")
    shutil.copy("out/a.tflow", "out/a copy.tflow")
    Path("out/old").mkdir()
    shutil.copy("out/a.tflow", "out/old")
    run("estimate in -o out --step 4")
    steps = {name: tf.Flow.load(f"out/{name}").step for name in flows_in("out")}
    assert steps.pop("a.tflow") == 4
    assert list(steps.values()) == [2] * 4


def test_an_image_that_is_moved_to_another_condition_is_listed_there():
    for name, angle in (("control/a", 20), ("control/b", 40), ("treated/c", 60)):
        write(f"{name}.tif", stripes(angle))
    run("estimate control treated -o flows")
    shutil.move("control/b.tif", "treated")
    run("estimate control treated -o flows")
    assert flows_in("flows") == ["control/a.tflow", "treated/b.tflow", "treated/c.tflow"]
    assert run("summarize flows -o t.csv") == "Wrote t.csv\n"
    assert list(pd.read_csv("t.csv").folder) == ["control", "treated", "treated"]
    Path("treated/b.tif").unlink()
    assert "b.tif, have been moved or deleted" in run("summarize flows -o t.csv")


def test_a_renamed_folder_is_listed_under_its_new_name():
    write("ctrl/a.tif", stripes(30))
    run("estimate ctrl -o flows")
    shutil.move("ctrl", "control")
    run("estimate control -o flows")
    run("summarize flows -o t.csv")
    assert list(pd.read_csv("t.csv").folder) == ["control"]


def test_the_folder_column_keeps_the_condition_above_its_subfolders():
    for folder in ("control/mouse1", "treated/mouse2"):
        write(f"{folder}/a.tif", stripes(30))
    run("estimate control treated -o flows")
    run("summarize flows -o t.csv")
    assert list(pd.read_csv("t.csv").folder) == ["control/mouse1", "treated/mouse2"]


def test_changing_one_image_costs_only_its_own_result():
    for name in "ab":
        write(f"in/{name}.tif", stripes(30))
    run("estimate in -o out")
    write("in/a.tif", stripes(60, wavelength=20))
    assert written(run("estimate in -o out")) == ["a.tflow"]


def test_a_study_keeps_its_patch_when_another_image_comes_first():
    write("in/b.tif", stripes(30))
    run("estimate in -o out --patch-box 8 8 48 48")
    textures = tf.Flow.load("out/b.tflow").textures
    write("in/a.tif", stripes(100))
    assert written(run("estimate in -o out --patch-box 8 8 48 48")) == ["a.tflow"]
    run("estimate in -o out --patch-box 8 8 48 48 --step 8")
    assert {tf.Flow.load(f"out/{name}.tflow").textures for name in "ab"} == {textures}
    run("estimate in -o out --patch-box 4 4 48 48 --step 8")
    assert tf.Flow.load("out/b.tflow").textures != textures


def test_one_study_is_not_told_that_its_settings_differ_between_magnifications():
    for name, size in (("a", 0.3225), ("b", 0.2354), ("c", 1.29)):
        write_calibrated(name, size, 4.5 / size)
    run("estimate in -o out")
    assert run("summarize out -o t.csv") == "Wrote t.csv\n"


def test_a_large_damaged_file_does_not_stop_the_study(monkeypatch):
    monkeypatch.setattr(images, "_EAGER_BYTES", 0)
    write("in/a.tif", stripes(30))
    zarr.create_array("in/b.zarr", data=stripes(60))
    Path("in/b.zarr/c/0/0").write_bytes(b"damaged")
    assert "b.zarr" in run("estimate in -o out", status=1)
    assert flows_in("out") == ["a.tflow"]


def test_a_librarys_log_of_odd_tags_does_not_bury_the_messages(caplog):
    write("in/a.tif", stripes(30), extratags=[(274, "H", 1, 99, True)])
    logging.getLogger("tifffile").setLevel(logging.NOTSET)
    images.read_image("in/a.tif")
    assert caplog.records
    caplog.clear()
    run("estimate in -o out")
    assert not caplog.records


def test_a_warning_is_shown_once():
    link = '<?xml version="1.0"?><OME xmlns="ome"><BinaryOnly MetadataFile="gone.ome"/></OME>'
    for name in "ab":
        write(f"in/{name}.ome.tif", stripes(30), description=link, metadata=None)
    with warnings.catch_warnings(action="always"):
        assert run("estimate in -o out").count("gone.ome is missing") == 1


def test_a_named_channel_is_not_assumed_of_an_image_without_names():
    write("a.tif", stripes(30))
    assert "one channel, without a name" in run("estimate a.tif -o out --channel actin", status=1)


def test_a_failure_says_that_an_earlier_result_remains():
    write("in/a.tif", stripes(30))
    run("estimate in -o out")
    Path("in/a.tif").write_text("damaged")
    assert "a.tflow is left as it was" in run("estimate in -o out", status=1)


def test_one_uncalibrated_image_does_not_cost_the_others_their_common_scale():
    write_calibrated("a", 0.5, 8)
    write_calibrated("b", 0.31, 13)
    write("in/c.png", stripes(30))
    run("estimate in -o out")
    assert tf.Flow.load("out/b.tflow").settings.lengths_in == "physical"
    assert run("summarize out -o t.csv").splitlines()[1:] == [
        "The lengths are in different units: pixel, µm."
    ]
    assert not written(run("estimate in -o out"))


def test_an_image_reads_the_same_alone_as_in_a_study_of_any_magnifications():
    noise = np.random.default_rng(0).normal(size=(96, 96))
    fibres = ndimage.gaussian_filter(noise, (1.2, 2.4)).astype(np.float32)
    write("alone.tif", fibres)
    write("in/uncalibrated.tif", fibres)
    for size in (0.004, 0.25, 0.5, 40):
        write(f"in/{size}.ome.tif", fibres, metadata={"PhysicalSizeX": size})
    run("estimate alone.tif -o alone.tflow")
    run("estimate in -o out")
    run("summarize alone.tflow out -o t.csv")
    alone, *others = pd.read_csv("t.csv").order_parameter
    assert 0.2 < alone < 0.9
    np.testing.assert_allclose(others, [alone] * 5, atol=0.03)


def test_only_physical_lengths_of_the_users_own_need_a_pixel_size():
    write_calibrated("a", 0.5, 8)
    run("estimate in -o out")
    write("in/later.png", stripes(30))
    assert written(run("estimate in -o out")) == ["later.tflow"]
    alike = "--settings out/textureflow-settings.json"
    assert len(written(run(f"estimate in -o alike {alike}"))) == 2
    assert not written(run(f"estimate in -o alike {alike}"))
    windows = [tf.Flow.load(f"alike/{name}.tflow").settings.window for name in ("a", "later")]
    assert windows[0] == 0.5 * windows[1]
    own = f"estimate in -o own {alike} --window 5 --lengths-in physical"
    assert "no pixel size" in run(own, status=1)


def test_a_study_with_a_patch_takes_an_uncalibrated_image():
    write_calibrated("a", 0.5, 8)
    write_calibrated("b", 0.4, 10)
    write("in/c.png", stripes(60))
    run("estimate in -o out --patch-box 8 8 48 48")
    assert angle_of("out/c.tflow") == 60


def test_the_fibre_size_of_a_study_of_the_first_release_is_not_kept_without_a_word():
    write("in/a.tif", stripes(30))
    old = {"settings": {"fibre_size": 4}, "chosen_from": {"request": "0", "images": {}}}
    Path("out").mkdir()
    for path in ("old.json", "out/textureflow-settings.json"):
        Path(path).write_text(json.dumps(old))
    run("estimate in -o out")
    assert tf.Flow.load("out/a.tflow").settings.fibre_size is None
    with warnings.catch_warnings(action="always"):
        assert "fixes a fibre size" in run("estimate in -o kept --settings old.json")
        assert "0.1" not in run("estimate in -o typed --settings old.json --fibre-size 4")
    assert tf.Flow.load("kept/a.tflow").settings.fibre_size == 4


def test_lengths_in_pixels_are_kept_at_any_magnification_with_a_warning():
    write_calibrated("a", 0.5, 8)
    write_calibrated("b", 0.25, 16)
    run("estimate in -o out --step 4")
    assert [tf.Flow.load(f"out/{name}.tflow").step for name in "ab"] == [4, 4]
    assert "different scales" in run("summarize out -o t.csv")


def test_summarize_tells_of_unlike_patches():
    for name, angle in (("a", 30), ("b", 60)):
        write(f"{name}.tif", stripes(angle))
        run(f"estimate {name}.tif -o out/{name} --patch-box 8 8 48 48")
    assert "same patches" in run("summarize out -o t.csv")


def test_a_study_counts_defects_at_one_radius():
    rows, cols = np.indices((60, 60)) - 29.5
    for step in (1, 2, 4):
        half_turn = np.degrees(np.arctan2(-rows, cols)) / 2
        tf.Flow.from_angles(half_turn, step=step).save(f"{step}.tflow")
    run("summarize 1.tflow 2.tflow 4.tflow -o t.csv --defects")
    radii = pd.read_csv("t-defects.csv").radius
    assert len(radii) == 3
    flows = [tf.Flow.load(f"{step}.tflow") for step in (1, 2, 4)]
    assert set(radii) == {tf.choose_radius(flows)}
    run("summarize 1.tflow 2.tflow 4.tflow -o t.csv --defects --defect-radius 12")
    assert set(pd.read_csv("t-defects.csv").radius) == {12}


def test_a_long_study_has_the_radius_of_the_api_and_outlasts_a_damaged_flow():
    rows, cols = np.indices((40, 40)) - 19.5
    half_turn = np.degrees(np.arctan2(-rows, cols)) / 2
    flows = [tf.Flow.from_angles(half_turn, step=step) for step in (3, 1, 2, 1, 1, 4)]
    Path("flows").mkdir()
    for number, flow in enumerate(flows):
        flow.save(f"flows/{number}.tflow.zarr")
    run("summarize flows -o t.csv --defects")
    assert list(pd.read_csv("t-defects.csv").radius) == [tf.choose_radius(flows)] * 6
    Path("flows/0.tflow.zarr/angle/c/0/0/0").write_bytes(b"damaged")
    assert "0.tflow.zarr is damaged" in run("summarize flows -o t.csv --defects", status=1)
    radii = pd.read_csv("t-defects.csv").radius
    assert (len(radii), radii.nunique()) == (5, 1)


def test_a_studys_file_loads_as_settings():
    write("in/a.tif", stripes(30))
    run("estimate in -o out")
    assert tf.Settings.load("out/textureflow-settings.json") == tf.Flow.load("out/a.tflow").settings


def test_masks_labels_and_plots_beside_the_images_are_not_measured():
    write("in/é.bmp", stripes(30))
    name = unicodedata.normalize("NFD", "é")
    write(f"in/{name}_mask.png", LEFT)
    write(f"in/{name}_labels.png", np.full((64, 64), 7, np.uint8))
    assert run("estimate in -o in/flows").count("named as a mask or labels") == 2
    run("summarize in/flows -o in/t.csv --labels in --rose png")
    assert list(pd.read_csv("in/t.csv").label) == [7]
    run("estimate in -o in/flows --mask in")
    assert len(flows_in("in")) == 1
