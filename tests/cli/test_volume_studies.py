"""Volumes through the commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.scenes import run, write
from volume.rods import error, grain, unit

import napari_textureflow as tf
from napari_textureflow.pictures.colours import disc_directions
from napari_textureflow.pictures.hemisphere import direction_density


def write_volume(name, direction, seed=0, **facts):
    metadata = {"axes": "ZYX", "unit": "um"} | facts
    voxels = grain((32, 32, 32), unit(direction), seed)[::2].astype(np.float32)
    write(name, voxels, imagej=True, resolution=(2, 2), metadata=metadata)


def test_a_study_of_volumes_is_compared_and_reported():
    for seed in range(6):
        write_volume(f"in/{'ab'[seed % 2]}/{seed}.tif", (seed % 2, -0.5, 1), seed, spacing=1)
    run("estimate in -o flows --volume")
    flow = tf.Flow.load("flows/b/1.tflow")
    assert (flow.pixel_size, flow.unit) == ((1, 0.5, 0.5), "µm")
    assert np.nanmedian(error(flow.direction, unit((1, -0.5, 1)))) < 5
    run("summarize flows -o t.csv --compare --report --column a_zz --helix-axis z")
    assert pd.read_csv("t-comparison.csv").difference[0] == pytest.approx(4 / 9, abs=0.06)
    assert pd.read_csv("t.csv")[["axial_blur", "helix_angle"]].nunique().tolist() == [1, 6]
    report = Path("t-report.html").read_text(encoding="utf-8")
    assert report.count("image/jpeg") == 6
    assert "voxel size 1 by 0.5 by 0.5 µm" in report
    run("summarize flows/a/0.tflow -o d.csv --by depth --plots png --paraview")
    assert Path("d-paraview/0.vti").exists()
    assert len(list(Path("d-plots").glob("*.png"))) == 2


def test_an_unknown_depth_and_what_has_no_meaning_are_refused():
    write_volume("v.tif", (1, 0, 1))
    assert "distance between its planes" in run("estimate v.tif -o v.tflow --volume", None)
    write("bare.tif", np.zeros((9, 16, 16), np.uint8))
    assert "--voxel-size" in run("estimate bare.tif -o bare.tflow --volume", None)
    run("estimate bare.tif -o bare.tflow --volume --voxel-size 1")
    assert "no meaning" in run("estimate v.tif -o v.tflow --volume --patch-box 0 0 16 16", 2)
    assert "Add --volume" in run("estimate v.tif -o v.tflow --structure sheets", 2)
    run("estimate v.tif -o v.tflow --volume --voxel-size 1x0.5x0.5 --unit um")
    for option in ("--defects", "--rose png", "--orientationj", "--regions"):
        assert "is for planes" in run(f"summarize v.tflow -o t.csv {option}", None)


def test_the_equal_area_plot_is_level_for_a_random_network_and_peaks_along_fibres():
    azimuth, elevation = disc_directions(65)
    vectors = np.random.default_rng(0).normal(size=(40, 40, 40, 3))
    level = direction_density(tf.Flow.from_directions(vectors), None, ())
    assert abs(level[np.isfinite(elevation)] - 1).max() < 0.2
    labels = np.ones((40, 40, 40), int)
    vectors[:9], labels[:9] = (-1, 1, 0), 2
    peak = direction_density(tf.Flow.from_directions(vectors), labels, (), 2).argmax()
    assert (azimuth.flat[peak], elevation.flat[peak]) == pytest.approx((90, 45), abs=2)
