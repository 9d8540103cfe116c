import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from cli.scenes import LEFT, angle_of, flows_in, run, stripes, write, written

import napari_textureflow as tf
from napari_textureflow.recipe import Recipe

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def test_a_bad_file_is_reported_and_the_rest_go_on():
    write("in/a.png", stripes(30))
    Path("in/b.tif").write_text("not an image")
    write("in/c.png", np.zeros((1, 50), np.uint8))
    write("in/d.jpg", stripes(60))
    zarr.create_array("in/e.zarr", data=stripes(90))
    Path("in/notes.txt").write_text("no image")
    Path("in/._a.png").write_text("a file manager's")
    output = run("estimate in absent.tif -o out", status=1)
    failed = [line for line in output.splitlines() if line.startswith("Failed")]
    for name, line in zip(("b.tif", "c.png", "absent.tif"), failed, strict=True):
        assert name in line
    assert [angle_of(f"out/{name}") for name in flows_in("out")] == [30, 60, 90]


def test_inputs_of_one_name_never_share_an_output_even_across_runs():
    angles = {"x/a.png": 20, "x/a.tif": 40, "x/deeper/a.png": 60, "y/a.png": 80}
    for name, angle in angles.items():
        write(name, stripes(angle))
    Path("out").mkdir()
    tf.Flow.from_angles(np.full((9, 9), 100.0)).save("out/a.tflow")
    run("estimate x -o out")
    run("estimate y -o out")
    assert not written(run("estimate y x -o out"))
    assert sorted(angle_of(f"out/{name}") for name in flows_in("out")) == [20, 40, 60, 80, 100]
    run("summarize out -o t.csv")
    table = pd.read_csv("t.csv").query("folder != 'out'").sort_values("mean_angle")
    assert list(table.folder + "/" + table.file) == [
        "x/a.png",
        "x/a.tif",
        "x/deeper/a.png",
        "y/a.png",
    ]


def test_a_study_makes_its_choices_once_and_keeps_them_for_later_images():
    for wavelength in (6, 12):
        write(f"in/{wavelength}.png", stripes(30, wavelength=wavelength))
    run("estimate in -o in/out --overlay")
    write("in/20.png", stripes(30, wavelength=20))
    assert written(run("estimate in -o in/out")) == ["20.tflow"]
    chosen = Recipe.load("in/out/textureflow-settings.json").settings
    assert None not in (chosen.step, chosen.window)
    assert {tf.Flow.load(path).settings for path in Path("in/out").glob("*.tflow")} == {chosen}
    assert not written(run("estimate in -o in/out --settings in/out/textureflow-settings.json"))


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_study_at_two_magnifications_is_measured_in_one_unit(one_by_one):
    for name, size, unit, wavelength in (("a", 0.5, "µm", 8), ("b", 250, "nm", 16)):
        sizes = {"PhysicalSizeX": size, "PhysicalSizeXUnit": unit}
        write(f"in/{name}.ome.tif", stripes(30, (96, 96), wavelength), metadata=sizes)
        if one_by_one or name == "b":
            run("estimate in -o out")
    coarse, fine = tf.Flow.load("out/a.tflow"), tf.Flow.load("out/b.tflow")
    assert (fine.unit, fine.pixel_length, fine.settings.lengths_in) == ("µm", 0.25, "physical")
    assert fine.settings.window == pytest.approx(coarse.settings.window)


@pytest.mark.parametrize("kind", ["tflow", "zarr", "csv"])
def test_only_whole_results_of_the_same_input_and_settings_are_reused(kind):
    def rerun(options=""):
        fixed = "--step 4 --window 4"
        output = run(f"estimate in -o out --format {kind} {fixed} {options}")
        return [name[0] for name in written(output)]

    write("in/a.tif", stripes(30))
    write("in/b.tif", stripes(60))
    assert (rerun(), rerun()) == (["a", "b"], [])
    before = Path("in/b.tif").stat()
    write("in/b.tif", stripes(90))
    os.utime("in/b.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "b" in rerun()
    assert angle_of(next(Path("out").glob("b.*"))) == 90
    assert rerun("--pixel-size 2") == ["a", "b"]
    write("mask.png", LEFT)
    assert rerun("--mask mask.png") == ["a", "b"]
    write("mask.png", ~LEFT)
    assert rerun("--mask mask.png") == ["a", "b"]


def test_moved_folders_are_still_recognised():
    write("in/a.tif", stripes(30))
    run("estimate in -o out")
    Path("archive").mkdir()
    shutil.move("out", "archive/results")
    assert not written(run("estimate in -o archive/results"))
    assert str(Path.cwd()) not in str(tf.Flow.load("archive/results/a.tflow").metadata)


def test_masks_are_paired_by_name_and_folder():
    for name in ("x/a", "x/b", "y/a", "y/b", "x/c", "y/c"):
        write(f"in/{name}.tif", stripes(30))
    masks = {"x/a": LEFT, "y/A": ~LEFT, "x/b": LEFT, "c": LEFT}
    for name, mask in masks.items():
        write(f"in/masks/{name}.png", mask)
    output = run("estimate in -o out --mask in/masks", status=1)
    assert "no mask file named b" in output
    assert "several folders" in output
    assert flows_in("out") == ["x/a.tflow", "x/b.tflow", "y/a.tflow"]
    for name, side in (("x/a", True), ("y/a", False)):
        flow = tf.Flow.load(f"out/{name}.tflow")
        assert set(flow.positions[np.isfinite(flow.angle)][:, 1] < 32) == {side}


def test_a_plate_is_a_folder_of_images_and_is_never_written_into():
    plate = zarr.create_group("plate.zarr")
    for well, angle in (("A/1", 30), ("B/1", 60)):
        plate.create_array(well, data=stripes(angle))
    run("estimate plate.zarr -o out")
    assert [angle_of(f"out/{name}") for name in flows_in("out")] == [30, 60]
    assert "change an input" in run("estimate plate.zarr/A/1 -o plate.zarr", status=2)


def interrupted(action, command):
    """Run a command in a process that does `action` when its second result is half written."""
    script = f"""
import os, resource, signal
from napari_textureflow import Flow, cli
save, saves = Flow.save, []
def save_then_stop(flow, path, progress):
    saves.append(path)
    def stop(fraction):
        if len(saves) == 2 and fraction > 0.3:
            {action}
    save(flow, path, progress=stop)
Flow.save = save_then_stop
cli.main()
"""
    arguments = [sys.executable, "-c", script, *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


@posix_only
@pytest.mark.parametrize(
    ("action", "kind", "status", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", "tflow", 130, "Interrupted"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "zarr", -9, ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))", "tflow", 1, "b.tflow. File too"),
    ],
    ids=["Ctrl-C", "kill", "full disk"],
)
def test_an_interrupted_batch_goes_on_where_it_stopped(action, kind, status, message):
    write("in/a.tif", stripes(30))
    write("in/b.tif", stripes(60))
    command = f"estimate in -o out --format {kind}"
    result = interrupted(action, command)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
    assert "Traceback" not in result.stderr
    run("summarize out -o t.csv")
    assert list(pd.read_csv("t.csv").file) == ["a.tif"]
    assert [name[0] for name in written(run(command))] == ["b"]
    assert [path.name for path in Path("out").glob(".*")] == [".textureflow"]
