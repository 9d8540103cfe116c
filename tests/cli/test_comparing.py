"""From folders of conditions to a test, figures and a report."""

import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.scenes import run, stripes, write

import napari_textureflow as tf
from napari_textureflow import samples


def write_images(folders, count=1):
    """Images at about each folder's angle, no two of them alike."""
    for folder, angle in folders.items():
        for number in range(count):
            write(f"in/{folder}/{number}.tif", stripes(angle + 2 * number, (48, 48)))


def test_the_sample_study_gives_its_known_answers():
    truth = samples.write_study("sample", images=1)
    run("estimate sample/images -o flows --channel actin")
    output = run("summarize flows -o t.csv --labels sample/labels --compare")
    assert "Too few images to test: control has 1" in output
    both = pd.read_csv("t.csv").merge(truth, on=["folder", "file", "label"])
    assert len(both) == len(truth) >= 10
    assert abs(both.order_parameter_x - both.order_parameter_y).mean() < 0.05
    assert abs((both.mean_angle_x - both.mean_angle_y + 90) % 180 - 90).mean() < 3
    assert {path.name for path in Path("t-comparison").glob("o*")} == {
        "order_parameter.png",
        "order_parameter.svg",
    }
    assert "holds no images" in run("estimate t-comparison -o more", status=2)
    assert "is not empty" in run("sample sample", status=2)


def test_the_command_and_the_api_agree_and_names_stay_text():
    write_images({"=a<b>&": 170, "$x_$": 10}, count=3)
    write("in/$x_$/bare.tif", stripes(90, (48, 48)))
    for name, folder in itertools.product(["0", "1", "2", "bare"], ["=a<b>&", "$x_$"]):
        write(f"cells/{folder}/{name}.tif", np.full((48, 48), name != "bare", np.uint8))
    run("estimate in -o flows")
    output = run("summarize flows -o t.csv --labels cells --compare --report --column mean_angle")
    assert "bare.tif has no labelled region" in output
    saved = pd.read_csv("t-comparison.csv").iloc[0]
    assert (saved.condition_a, saved.condition_b, saved.n_a) == ("$x_$", "'=a<b>&", 3)
    assert saved.difference == pytest.approx(-20, abs=0.5)
    api = tf.compare(pd.read_csv("t.csv"), "mean_angle", by="folder")
    assert saved.p_value == pytest.approx(api.p_value[0])
    page = Path("t-report.html").read_text(encoding="utf-8")
    assert "=a<b>" not in page
    assert "=a&lt;b&gt;&amp;/2.tif" in page
    assert page.count("data:image/jpeg") == 7
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert "In 7 images, the orientation of fibres was measured" in page


def test_subfolders_are_animals_only_if_the_user_says_so():
    write_images({"a/m1": 20, "a/m2": 25, "b/m1/left": 50, "b/m1/right": 55}, count=2)
    run("estimate in -o flows")
    run("summarize flows -o t.csv --animals")
    table = pd.read_csv("t.csv")
    assert list(table.animal.unique()) == ["a/m1", "a/m2", "b/m1"]
    assert tf.compare(table)[["n_a", "n_b"]].to_numpy().tolist() == [[4, 4]]
    assert tf.compare(table, per="animal")[["n_a", "n_b"]].to_numpy().tolist() == [[2, 1]]
    assert "It has: area" in run("summarize flows -o t.csv --compare --column nope", status=2)
    write_images({"c": 90})
    run("estimate in -o flows")
    assert "no animal's folder" in run("summarize flows -o t.csv --animals", status=2)


@pytest.mark.parametrize(
    "names", [("0.tif", "0.tif"), ("0.tif", "1.tif"), ("m1/0.tif", "m2/0.tif")]
)
def test_conditions_that_swap_names_are_listed_under_their_new_ones(names):
    write(f"in/a/{names[0]}", stripes(20))
    write(f"in/b/{names[1]}", stripes(70))
    run("estimate in -o flows")
    for old, new in ("ax", "ba", "xb"):
        shutil.move(f"in/{old}", f"in/{new}")
    assert "2 of the images have moved" in run("summarize flows -o t.csv")
    table = pd.read_csv("t.csv")
    assert dict(zip(table.condition, np.round(table.mean_angle), strict=True)) == {"b": 20, "a": 70}


def test_an_image_that_changed_after_it_was_measured_is_named():
    write_images({"a": 20})
    run("estimate in -o flows")
    write_images({"a": 60})
    assert "0.tif, have changed since" in run("summarize flows -o t.csv")
