"""Every input is measured or named, whatever its kind, scenes, channels and regions."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from cli.scenes import LEFT, angle_of, flows_in, run, stripes, write, written
from roifile import ImagejRoi, roiwrite

import napari_textureflow as tf

HALVES = {
    "left": [(0, 0), (32, 0), (32, 64), (0, 64)],
    "=right": [(32, 0), (64, 0), (64, 64), (32, 64)],
}


def draw(name, labels):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".geojson"):
        features = [
            {
                "geometry": {"type": "Polygon", "coordinates": [HALVES[one]]},
                "properties": {"name": one},
            }
            for one in labels
        ]
        Path(name).write_text(json.dumps({"features": features}))
    else:
        rois = [ImagejRoi.frompoints(HALVES[one], name=one) for one in labels]
        roiwrite(name, rois if name.endswith(".zip") else rois[0])


def test_every_file_that_is_not_measured_is_named():
    write("in/a.tif", stripes(30))
    others = ["in/b.dm3", "in/c.vsi", "in/deep/no ending", "in/notes.txt", "unknown/d.ims"]
    for name in others:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(bytes(99))
    Path("in/link.tif").symlink_to("a.tif")
    output = run("estimate in unknown -o out")
    assert [name for name in [*others, "in/link.tif"] if f"over {name}:" not in output] == []
    assert "unknown holds no images" in output
    assert flows_in("out") == ["in/a.tflow"]
    assert "d.ims" in run("estimate unknown -o out", status=2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
@pytest.mark.parametrize("kind", ["tflow", "zarr", "csv"])
def test_a_name_that_is_not_utf8_is_measured_like_any_other(kind):
    write(os.fsdecode(b"in/trait\xe9/\xb5m.tif"), stripes(30))
    write("in/z/a.tif", stripes(60))
    command = f"estimate in -o out --format {kind} --overlay"
    assert (len(written(run(command))), written(run(command))) == (2, [])
    run("summarize out -o t.csv --rose png")
    assert pd.read_csv("t.csv")[["folder", "file"]].iloc[0].tolist() == [r"trait\xe9", r"\xb5m.tif"]


def test_a_channel_is_chosen_by_name_or_number_and_never_by_default():
    for name, order in (("a", [0, 1]), ("b", [1, 0])):
        names = {"axes": "CYX", "Channel": {"Name": [["DAPI", "actin"][i] for i in order]}}
        write(f"in/{name}.ome.tif", np.stack([stripes(30), stripes(100)])[order], metadata=names)
    output = run("estimate in -o out", status=1)
    assert ("--channel" in output, "1 (actin)" in output, flows_in("out")) == (True, True, [])
    for channel, angles in (("actin", [100, 100]), ("0", [30, 100])):
        run(f"estimate in -o out --channel {channel} --overlay")
        assert [angle_of(f"out/{name}.tflow") for name in "ab"] == angles
    write("grey.png", stripes(100))
    run("estimate in/a.ome.tif -o a.tflow --channel actin --patch grey.png")
    assert angle_of("a.tflow") == 100


def test_each_scene_is_an_input_with_its_own_mask_and_row():
    with tifffile.TiffWriter("a.ome.tif", ome=True) as file:
        file.write(stripes(30), metadata={"Name": "wide"})
        file.write(stripes(100, (64, 48)), metadata={"Name": "narrow"})
    write("masks/a-wide.png", LEFT)
    assert "Give a folder" in run("estimate a.ome.tif -o a.tflow", status=2)
    assert "scene narrow" in run("estimate a.ome.tif -o out --mask masks", status=1)
    assert flows_in("out") == ["a-wide.tflow"]
    run("estimate a.ome.tif -o out --overlay")
    run("relax out -o relaxed")
    assert not written(run("estimate a.ome.tif -o out") + run("relax out -o relaxed"))
    assert run("summarize relaxed -o t.csv") == "Wrote t.csv\n"
    table = pd.read_csv("t.csv")
    assert list(table.file) == ["a.ome.tif"] * 2
    assert dict(zip(table.scene, table.mean_angle.round(), strict=True)) == {
        "wide": 30,
        "narrow": 100,
    }


def test_an_image_in_several_files_counts_once_and_changes_with_any_of_them():
    def write_parts(angles):
        planes = "".join(
            f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
            for t in range(2)
        )
        for t, angle in enumerate(angles):
            description = (
                f'<OME UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" '
                'Type="uint8" SizeX="64" SizeY="64" SizeC="1" SizeZ="1" SizeT="2">'
                f'<Channel SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
            )
            write(f"in/{t}.ome.tif", stripes(angle), description=description, metadata=None)

    write_parts([30, 60])
    assert "Passed over in/1.ome.tif" in run("estimate in -o out")
    assert not written(run("estimate in/1.ome.tif -o out"))
    write_parts([30, 100])
    assert written(run("estimate in -o out")) == flows_in("out") == ["0.tflow"]


@pytest.mark.parametrize("name", ["a.roi", "a.zip", "a_RoiSet.zip", "a.geojson", "a.tif.geojson"])
@pytest.mark.parametrize("folder", ["in", "masks"])
def test_drawn_regions_are_masks(folder, name):
    write("in/a.tif", stripes(30))
    draw(f"{folder}/{name}", ["left"])
    run(f"estimate in -o out --mask {folder}")
    flow = tf.Flow.load("out/a.tflow")
    assert set(flow.positions[np.isfinite(flow.angle)][:, 1] < 32) == {True}


def test_masks_of_different_kinds_may_share_a_folder():
    for name in "ab":
        write(f"in/{name}.tif", stripes(30))
    draw("masks/a.roi", ["left"])
    write("masks/b.png", LEFT)
    run("estimate in -o out --mask masks")
    np.testing.assert_array_equal(*(tf.Flow.load(f"out/{name}.tflow").angle for name in "ab"))


@pytest.mark.parametrize("name", ["RoiSet.zip", "cells.geojson"])
def test_drawn_regions_are_labels_and_boundaries_with_their_names(name):
    write("a.tif", np.where(LEFT, stripes(30), stripes(120)))
    draw(name, HALVES)
    run("estimate a.tif -o a.tflow")
    run(f"summarize a.tflow -o t.csv --labels {name} --boundary --distribution --rose png")
    table = pd.read_csv("t.csv")
    assert (list(table.label), list(table.area)) == (["left", "'=right"], [2048, 2048])
    np.testing.assert_allclose(table.mean_angle, [30, 120], atol=3)
    assert set(pd.read_csv("t-boundary.csv").label) == set(table.label)
    assert Path("t-roses/a-rose.png").exists()
