import csv
import io

import numpy as np
import pandas as pd
import pytest
from files.flows import assert_same, full_flow

import napari_textureflow as tf
from napari_textureflow.io import orientationj
from napari_textureflow.io.tables import save_table, table_text
from napari_textureflow.recipe import Recipe

ORIENTATIONJ = """\
 ,X,Y,Slice,DX,DY,Orientation,Coherency,Energy
1,5,5,0,-0.866,0.500,30.000,0.900,1.000
2,15,5,0,-0.500,-0.866,-60.000,0.500,0.500
3,25,5,0,-1.000,0.000,0.000,0.250,0.250
4,5,15,0,0.000,1.000,90.000,0.750,0.125
5,25,15,0,-0.707,0.707,45.000,1.000,0.125
"""


def rewritten(text, change=lambda cell: cell, rows=lambda rows: rows, **dialect):
    out = io.StringIO()
    header, *body = csv.reader(io.StringIO(text))
    body = [[cell if cell.startswith("{") else change(cell) for cell in row] for row in body]
    csv.writer(out, **dialect).writerows(rows([header, *body]))
    return out.getvalue()


AS_SAVED_ELSEWHERE = {
    "plain": lambda text: text,
    "tabs": lambda text: rewritten(text, delimiter="\t"),
    "decimal commas": lambda text: rewritten(text, lambda c: c.replace(".", ","), delimiter=";"),
    "quoted": lambda text: rewritten(text, quoting=csv.QUOTE_ALL),
    "R": lambda text: rewritten(text, lambda c: {"": "NA", "True": "TRUE"}.get(c, c)),
    "minus signs": lambda text: rewritten(text, lambda c: c.replace("-", "\N{MINUS SIGN}")),
    "title": lambda text: 'My "vectors, day 1\n\n' + text,
    "empty rows": lambda text: rewritten(text, rows=lambda r: [*r[:3], [], [""] * 9, *r[3:], []]),
    "sorted": lambda text: rewritten(text, rows=lambda r: [r[0], *r[:0:-1]]),
    "header": lambda text: rewritten(
        text, rows=lambda r: [[f" {n.replace('_', ' ').title()} " for n in r[0]], *r[1:]]
    ),
}


def load(tmp_path, text):
    (tmp_path / "b.csv").write_text(text, encoding="utf-8", newline="")
    return tf.Flow.load(tmp_path / "b.csv")


@pytest.fixture
def ours(tmp_path):
    full_flow().save(tmp_path / "a.tflow.csv")
    return tmp_path / "a.tflow.csv"


def test_our_table_opens_plainly(ours):
    table = pd.read_csv(ours)
    assert table.angle.count() == np.isfinite(full_flow().fields["angle"]).sum()
    assert set(table.select_dtypes(exclude="number")) == {"inferred", "unit", "textureflow"}
    assert set(zip(table.period, table.step, table.unit, strict=True)) == {
        (360, 1, "µm"),
        (180, 1, "µm"),
    }


@pytest.mark.parametrize("variant", AS_SAVED_ELSEWHERE.values(), ids=AS_SAVED_ELSEWHERE)
def test_tables_read_alike_however_they_were_saved(tmp_path, ours, variant):
    assert_same(load(tmp_path, variant(ours.read_text("utf-8-sig"))), full_flow())
    flow = load(tmp_path, variant(ORIENTATIONJ))
    np.testing.assert_array_equal(flow.angle, [[30, 120, 0], [90, np.nan, 45]])
    np.testing.assert_allclose(flow.confidence[0], [0.9, 0.5, 0.25])
    np.testing.assert_array_equal(flow.positions[1, 2], (15, 25))


def test_a_filtered_table_keeps_its_period_step_and_unit(tmp_path, ours):
    flow = load(tmp_path, pd.read_csv(ours)[1:].to_csv())
    assert [texture.period for texture in flow.textures] == [360, 180]
    assert (flow.lattice, flow.pixel_size, flow.unit) == (full_flow().lattice, (0.5, 0.25), "µm")
    np.testing.assert_array_equal(flow.spacing, full_flow().spacing)


def test_disorder_stays_disorder_in_a_table(tmp_path):
    flow = tf.Flow.from_angles(np.where(np.arange(20) < 5, 30.0, np.nan) * np.ones((20, 1)))
    flow.signal[:, 5:10], flow.signal[:, 10:] = 1, 0
    flow.save(tmp_path / "a.tflow.csv")
    summary = tf.summarize(tf.Flow.load(tmp_path / "a.tflow.csv"))
    assert summary.order_parameter.item() == pytest.approx(0.5)


def test_orientationj_dx_is_negated(tmp_path):
    table = pd.read_csv(io.StringIO(ORIENTATIONJ)).drop(columns="Orientation")
    angle = load(tmp_path, table.to_csv(index=False)).angle
    np.testing.assert_allclose(angle, [[30, 120, 0], [90, np.nan, 45]], atol=0.01)


def test_orientationj_slices_are_frames(tmp_path):
    assert load(tmp_path, ORIENTATIONJ).frame_shape == ()
    flow = load(tmp_path, ORIENTATIONJ + "6,15,15,1,-1,0,10,1,1\n")
    assert (flow.frame_shape, flow.angle[1, 1, 1]) == ((2,), 10)


def test_exports_have_orientationj_columns_and_signs(tmp_path):
    flow = tf.Flow.from_angles([[[30.2, 120.2], [np.nan, 30.2]]] * 2, step=10)
    vectors, counts = orientationj.vector_field_table(flow), orientationj.distribution_table(flow)
    assert list(vectors) == ["X", "Y", "Slice", "DX", "DY", "Orientation", "Coherency", "Energy"]
    expected = [[5, 5, 0, -0.864, 0.503, 30.2, 1, 1], [15, 5, 0, -0.503, -0.864, -59.8, 1, 1]]
    np.testing.assert_allclose(vectors[:2], expected, atol=1e-3)
    assert (list(counts), len(counts)) == (["Orientation", "Slice1", "Slice2"], 180)
    assert counts[counts.Slice2 > 0].to_numpy().tolist() == [[-59.5, 100, 100], [30.5, 200, 200]]
    flow.save(tmp_path / "a.tflow.zarr")
    assert orientationj.distribution_table(tf.Flow.load(tmp_path / "a.tflow.zarr")).equals(counts)
    np.testing.assert_allclose(load(tmp_path, vectors.to_csv()).angle, flow.angle, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("Orientation,Slice1\n-89.5,3\n", "no header"),
        ("X,Y,Orientation\n", "no vectors"),
        (ORIENTATIONJ[:-20], "cut short"),
        (ORIENTATIONJ.replace("-60.000", "sixty"), "line 3: orientation is 'sixty'"),
        (ORIENTATIONJ.replace("3,25", '3,"1,025"'), "line 4: x is '1,025'"),
        ("X\tY\tOrientation\n750\t5\t30\n1,250\t5\t30\n", "decimals or thousands"),
        (ORIENTATIONJ.replace("30.000", "30,000"), "regular"),
        (ORIENTATIONJ.replace("-60.000", "-60,000"), "regular"),
        (ORIENTATIONJ.replace("Energy", "x"), "two columns named x"),
        ('row,col,angle,textureflow\n0,0,0,"{""format_version"": 9}"\n', "newer version"),
        ("row,col,angle,textureflow\n0,0,0,{oops\n", "damaged"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "-ctrl.tif", " @a", 'a,"b"\nc', "µm"]
    save_table(pd.DataFrame({"+name": names, "n": -1.5}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'+name", "'=1+1", "'-ctrl.tif", "' @a", 'a,"b"\nc', "µm")
    assert second[1] == "-1.5"


def test_a_recipe_comes_back_exactly(tmp_path):
    patch = tf.Patch(np.sin(np.indices((16, 16)).sum(axis=0)), period=90, name="weave")
    recipe = Recipe(tf.Settings(step=3), (patch,), relax=True, pixel_size=(0.1, 0.2), unit="µm")
    recipe.save(tmp_path / "a.json")
    loaded = Recipe.load(tmp_path / "a.json")
    assert loaded.to_dict() == recipe.to_dict()
    np.testing.assert_array_equal(loaded.patches[0].pixels, patch.pixels)
    recipe.settings.save(tmp_path / "b.json")
    assert Recipe.load(tmp_path / "b.json") == Recipe(recipe.settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [("step = 4", "JSON"), ('{"stpe": 4}', "stpe"), ('{"format_version": 9}', "newer version")],
)
def test_a_bad_recipe_is_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Recipe.load(tmp_path / "a.json")


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", "UTF-16"), ("cp1252", "not in UTF-8")])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, cause):
    (tmp_path / "a.csv").write_text("row,col,angle,unit\n0,0,30,µm\n", encoding=encoding)
    with pytest.raises(ValueError, match=cause):
        tf.Flow.load(tmp_path / "a.csv")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_table_is_written_as_pandas_would_write_it(separator, count):
    table = pd.DataFrame(
        {
            "a, b": ['say "null"', "x\ty,\r\n", None, "],["],
            "single": np.float32([0.1, np.nan, -3, 1234.567]),
            "too": np.float32([np.nan, np.nan, 0, 0.001]),
            "double": [1 / 3, np.nan, 2.0, 1e15],
            "endless": [np.inf, -np.inf, np.nan, 0.5],
            "whole": [1, -2, 3, 2**62],
            "gaps": pd.array([1, None, 3, 4], "Int64"),
            "mixed": [1, True, 1.0, "1"],
        }
    )[:count]
    expected = table.to_csv(sep=separator, index=False, lineterminator="\r\n")
    assert table_text(table, separator) == expected
