"""Conditions are compared by their images, and equal ones differ 5% of the time."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import napari_textureflow as tf
from napari_textureflow.analysis.compare import Observations
from napari_textureflow.io.tables import table_text


def cells(random, conditions):
    """Each condition is (images, mean, deviation of images). Images have 1 to 30 cells."""
    parts = []
    for name, (images, mean, deviation) in conditions.items():
        file = np.repeat(np.arange(images), random.integers(1, 31, images))
        value = random.normal(mean, deviation, images)[file] + random.normal(0, 4, len(file))
        parts.append(pd.DataFrame({"folder": name, "file": file, "value": value}))
    table = pd.concat(parts)
    return table.assign(mean_angle=table.value % 180)


@pytest.fixture
def table():
    return cells(np.random.default_rng(0), {"a": (5, 0, 3), "b": (8, 9, 6)})


def test_it_is_welchs_test_of_the_images_means(table):
    means = table.groupby(["folder", "file"]).value.mean()
    expected = stats.ttest_ind(means["b"], means["a"], equal_var=False)
    pair = tf.compare(table, "value", by="folder").iloc[0]
    assert (pair.n_a, pair.n_b, pair.note) == (5, 8, "")
    np.testing.assert_allclose(
        [pair.difference, pair.ci_low, pair.ci_high, pair.p_value],
        [means["b"].mean() - means["a"].mean(), *expected.confidence_interval(), expected.pvalue],
    )


@pytest.mark.parametrize("column", ["value", "mean_angle"])
def test_equal_conditions_differ_one_time_in_twenty(column):
    random, tests = np.random.default_rng(1), []
    for _ in range(12):  # 600 pairs, none of which share a condition
        kinds = itertools.cycle([(5, 0, 10), (9, 0, 3)])
        study = cells(random, {name: next(kinds) for name in range(100)})
        observed = Observations.of(study, column)
        estimates = [(name, observed.estimate(name)) for name in range(100)]
        tests += [
            observed.test(*a, *b) for a, b in zip(estimates[::2], estimates[1::2], strict=True)
        ]
    tests = pd.DataFrame(tests)
    assert 0.03 < (tests.p_value < 0.05).mean() < 0.075
    assert ((tests.ci_low > 0) | (tests.ci_high < 0)).equals(tests.p_value < 0.05)


def test_more_frames_or_cells_of_the_same_images_are_no_more_evidence(table):
    film = pd.concat([table.assign(frame=frame) for frame in range(5)])
    pd.testing.assert_frame_equal(tf.compare(film, "value"), tf.compare(table, "value"))


def test_cells_with_few_fibres_do_not_raise_an_images_order():
    random, tables = np.random.default_rng(0), []
    cells = np.repeat(np.arange(40)[:, None] + 1, 40, axis=1)
    for folder, file in itertools.product(["full", "half bare"], range(4)):
        angle = random.normal(50, 29, cells.shape)  # each point is a fibre, and their order is 0.6
        angle[: 20 * (folder == "half bare"), 2:] = np.nan
        tables.append(
            tf.summarize(tf.Flow.from_angles(angle), cells).assign(folder=folder, file=file)
        )
    table = pd.concat(tables)
    assert tf.compare(table.drop(columns="total_signal")).difference[0] > 0.08
    assert abs(tf.compare(table).difference[0]) < 0.03
    faded = table.assign(frame=1, total_signal=table.total_signal / 9, order_parameter=0.0)
    film = tf.compare(pd.concat([table, faded]))
    assert film.mean_a[0] == pytest.approx(tf.compare(table).mean_a[0] / 2)


def test_a_volumes_angles_are_the_same_on_either_side_of_their_wrap():
    table = pd.DataFrame({"folder": [*"aaabbb"], "file": [*"123123"]})
    table["mean_elevation"] = [29, -30, 31, -9, 10, -11]
    table["helix_angle"] = [-86, 88, -88, -35, -30, -25]
    for column, means in (("mean_elevation", [30, 10]), ("helix_angle", [-88.67, -30])):
        pair = tf.compare(table, column).iloc[0]
        assert [pair.mean_a, pair.mean_b] == pytest.approx(means, abs=0.01)
        assert pair.p_value < 0.01


def test_rows_without_a_value_are_counted(table):
    table = table.reset_index(drop=True)
    table.loc[[0, 1, len(table) - 1], "value"] = np.nan, np.inf, np.nan
    pair = tf.compare(table, "value").iloc[0]
    assert (pair.missing_a, pair.missing_b, pair.note) == (2, 1, "")


def test_scenes_are_images_and_animals_are_means_of_images(table):
    scenes = table.assign(scene=table.file, file="all.lif")
    pd.testing.assert_frame_equal(tf.compare(scenes, "value"), tf.compare(table, "value"))
    table["animal"] = table.file // 2
    means = table.groupby(["folder", "animal", "file"]).value.mean().groupby(level=[0, 1]).mean()
    pair = tf.compare(table, "value", per="animal").iloc[0]
    assert (pair.n_a, pair.n_b, pair.per) == (3, 4, "animal")
    assert pair.p_value == pytest.approx(
        stats.ttest_ind(means["a"], means["b"], equal_var=False)[1]
    )


@pytest.mark.parametrize("period", [90, 180, 360])
def test_angles_may_be_turned_and_mirrored(table, period):
    def result(sign, turn):
        turned = table.assign(mean_angle=(sign * table.value + turn) % period, period=period)
        pair = tf.compare(turned, "mean_angle").iloc[0]
        return sign * pair.difference, pair.p_value

    np.testing.assert_allclose(result(-1, 0), result(1, 45))
    assert result(1, 0)[0] == pytest.approx(tf.compare(table, "value").difference[0], abs=0.3)


def test_angles_to_a_boundary_are_linear(table):
    assert "directions" in tf.compare(table, "mean_angle").test[0]
    for linear in (
        tf.compare(table.assign(distance=1), "mean_angle"),
        tf.compare(table, "mean_angle", period=math.inf),
    ):
        assert "directions" not in linear.test[0]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda t: t[t.file < 2], "Too few images to test: a has 2"),
        (lambda t: t.assign(mean_angle=t.mean_angle.where(t.folder == "a")), "b has 0"),
        (lambda t: t.assign(mean_angle=0.1), "does not vary"),
        (lambda t: t.assign(mean_angle=36 * t.file), "no direction in common"),
    ],
)
def test_it_says_why_there_is_no_test(table, change, note):
    pair = tf.compare(change(table), "mean_angle").iloc[0]
    assert note in pair.note
    assert pair[["ci_low", "ci_high", "p_value", "p_holm"]].isna().all()


def test_several_pairs_are_adjusted_by_holms_method():
    study = cells(np.random.default_rng(0), {"c": (5, 0, 3), "a": (5, 4, 3), "b": (5, 9, 3)})
    tests = tf.compare(study, "value")
    assert list(tests.condition_a + tests.condition_b) == ["ca", "cb", "ab"]
    tests = tests.sort_values("p_value")
    np.testing.assert_allclose(tests.p_holm, np.maximum.accumulate(tests.p_value * [3, 2, 1]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"column": "valeu"}, "It has: .*value"),
        (lambda t: t.drop(columns="file"), {}, "name its image"),
        (lambda t: t[t.folder == "a"], {}, "only one condition"),
        (lambda t: t.assign(cell=range(len(t))), {"per": "cell"}, "not independent"),
        (lambda t: t.assign(side=np.arange(len(t)) % 2), {"by": "side"}, "not independent"),
        (lambda t: t.assign(family=np.arange(len(t)) % 2), {}, "one family at a time"),
        (lambda t: t.assign(area=1.0, unit=t.folder), {"column": "area"}, "different units"),
    ],
)
def test_what_cannot_be_compared_is_refused(table, change, options, message):
    with pytest.raises(ValueError, match=message):
        tf.compare(change(table), **{"column": "value"} | options)


def _saved_again(text):
    yield text
    yield text.replace(",", ";").replace(".", ",")
    header, _, rows = text.partition("\n")
    yield f"My study\n\n{header.replace('_', ' ').title()}\n,,,\n{rows},,,\n".replace(",", "\t")


def test_a_table_that_was_saved_again_gives_the_same_test(tmp_path):
    table = cells(np.random.default_rng(0), {"None": (4, 0, 3), "+drug": (4, 9, 6)})
    table["file"] = table["file"].map(["1", "01", "001", "NA"].__getitem__)
    path = tmp_path / "table.csv"
    for text in _saved_again(table_text(table).replace("\r", "")):
        path.write_text(text)
        got = tf.compare(tf.load_table(path), "mean_angle")
        pd.testing.assert_frame_equal(got, tf.compare(table, "mean_angle"))
    with pytest.raises(ValueError, match="load_table"):
        tf.compare(pd.read_csv(path), "mean_angle")
    with pytest.raises(ValueError, match="holds text, such as 'dead'"):
        tf.compare(table.assign(value=["dead", *table["value"][1:]]), "value")
