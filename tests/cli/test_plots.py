"""Open boundaries, tracks and their figures, from the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.scenes import run, stripes, write
from roifile import ROI_TYPE, ImagejRoi

import napari_textureflow as tf
from napari_textureflow import samples


def test_a_line_from_imagej_is_a_boundary():
    write("in/a.tif", stripes(30))
    ImagejRoi(roitype=ROI_TYPE.LINE, x1=0, y1=32, x2=63, y2=32, name="edge").tofile("a.roi")
    run("estimate in -o flows")
    run(
        "summarize flows -o t.csv --labels a.roi --boundary --band 8 --reach 16 --reference 40 "
        "--plots svg"
    )
    table = pd.read_csv("t-boundary.csv")
    assert table["distance"].tolist() == [-12, -4, 4, 12]
    assert table["mean_angle"].tolist() == pytest.approx([30] * 4, abs=2)
    assert pd.read_csv("t.csv")["relative_angle"].item() == pytest.approx(10, abs=1)
    assert "Angle to the boundary" in Path("t-plots/a-boundary.svg").read_text()


def test_the_sample_film_gives_its_speeds_in_its_file_s_units():
    film = samples.moving_defects(224, frames=4)
    metadata = {"axes": "TYX", "unit": "um", "finterval": 60 * film.frame_interval}
    write("in/film.tif", film.image[:3], imagej=True, resolution=(2, 2), metadata=metadata)
    run("estimate in -o flows")
    run("summarize flows -o t.csv --tracks --plots png")
    found, density = pd.read_csv("t-defects.csv"), pd.read_csv("t-density.csv")
    assert density[["time", "positive", "negative"]].to_numpy()[0].tolist() == [0, 3, 3]
    speeds = 60 * found.groupby("charge")["speed"].median()
    np.testing.assert_allclose(speeds, film.defects.groupby("charge")["speed"].mean(), rtol=0.15)
    assert pd.read_csv("t.csv")["time"].tolist() == [0, 120, 240]
    names = sorted(path.name for path in Path("t-plots").glob("*.png"))
    assert names == ["film-defects.png", "film-order_parameter.png"]


@pytest.mark.parametrize("options", ["--band 5", "--reach 5", "--frame-interval soon"])
def test_an_idle_or_bad_option_is_refused(options):
    tf.Flow.from_angles([[0, 10]]).save("a.tflow")
    output = run(f"summarize a.tflow -o t.csv {options}", status=None)
    assert "bears on" in output or "frame interval" in output
    assert not Path("t.csv").exists()
