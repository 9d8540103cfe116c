"""One specimen gives one order parameter, and one distribution lies behind every statistic."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from common import angle_error
from fibres.pictures import as_jpeg, clutter, order_parameter, scattered, stripes, von_mises
from scipy import ndimage

import napari_textureflow as tf

ANGLES, ORDER = von_mises(2.0, 500)


@pytest.fixture(scope="module")
def specimen():
    return 60 + 50 * scattered(ANGLES) + 3 * clutter(0, 384)


@pytest.fixture(scope="module")
def flow(specimen):
    return tf.estimate_flow(specimen)


def with_data_bar(image):
    bar = np.zeros((40, image.shape[1]))
    bar[8:12, 20:140] = bar[20:34, 20:200:7] = 255
    return np.vstack([image, bar])


def with_seams(image):
    return image * (np.indices(image.shape) % 120 != 119).all(axis=0)


CHANGES = {
    "enlarged": lambda a: ndimage.zoom(a, 1.4),
    "shifted": lambda a: ndimage.shift(a, 0.5, order=1, mode="nearest"),
    "blurred": lambda a: ndimage.gaussian_filter(a, 1),
    "JPEG": lambda a: as_jpeg(a, 50),
    "inverted": np.negative,
    "grain": lambda a: a + 10 * clutter(1, 384, 1.0),
    "scan lines": lambda a: a + 8 * clutter(2, 384)[:, :1],
    "specks": lambda a: a + ndimage.gaussian_filter(3e4 * (clutter(3, 384) > 3.8), 2),
    "padding": lambda a: np.pad(a, ((0, 70), (31, 5))),
    "blank corners": lambda a: ndimage.rotate(a, 20),
    "no-data value": lambda a: ndimage.rotate(a, 35, order=1, cval=-9999),
    "seams": with_seams,
    "data bar": with_data_bar,
}


@pytest.mark.parametrize("change", CHANGES)
def test_how_it_was_imaged_does_not_matter(specimen, flow, change):
    changed = tf.estimate_flow(CHANGES[change](specimen))
    assert order_parameter(changed) == pytest.approx(
        order_parameter(flow), abs=0.06 if change == "grain" else 0.03
    )


@pytest.mark.parametrize("concentration", [0.1, 1, 3, 10])
@pytest.mark.parametrize(("width", "count"), [(0.8, 700), (2.5, 200)])
def test_order_is_that_of_the_fibres_drawn(concentration, width, count):
    angles, order = von_mises(concentration, count)
    image = scattered(angles, width=width, length=100) + 0.1 * clutter(0, 384)
    assert order_parameter(tf.estimate_flow(image)) == pytest.approx(order, abs=0.08)


def test_a_few_bright_fibres_count_by_their_length():
    faint, bright = scattered(np.full(300, 30)), scattered(np.full(12, 120), seed=1)
    flow = tf.estimate_flow(faint + 10 * bright + 0.05 * clutter(0, 384))
    assert order_parameter(flow) == pytest.approx(288 / 312, abs=0.05)


def test_an_image_reads_the_same_in_a_study_and_in_a_film(specimen, flow):
    other = scattered(von_mises(8, 80)[0], width=4) + 0.3 * clutter(1, 384)
    in_study = tf.estimate_flow(specimen, settings=tf.choose_settings([other, other, specimen]))
    in_film = tf.estimate_flow(np.stack([other, specimen])).frame(1)
    for one in in_study, in_film:
        assert order_parameter(one) == pytest.approx(order_parameter(flow), abs=0.01)


def test_the_rose_is_that_of_the_fibres_and_agrees_with_the_summary(flow):
    rose = tf.angle_distribution(flow, bins=180)
    mean = (rose["share"] * np.exp(2j * np.radians(rose["angle"]))).sum()
    summary = tf.summarize(flow).iloc[0]
    assert abs(mean) == pytest.approx(summary.order_parameter, abs=0.002)
    assert angle_error(np.angle(mean, deg=True) / 2, summary.mean_angle) < 0.1
    drawn = np.histogram(ANGLES % 180, 12, (0, 180))[0] / len(ANGLES)
    assert abs(tf.angle_distribution(flow, bins=12)["share"] - drawn).sum() / 2 < 0.08


def test_the_rose_of_crossing_stripes_has_their_two_peaks():
    flow = tf.estimate_flow(stripes(22.5, 8, 192) + stripes(97.5, 8, 192))
    shares = tf.angle_distribution(flow, bins=12)["share"]
    np.testing.assert_allclose(shares[[1, 6]], 0.5, atol=0.03)


def test_boundary_shares_come_from_the_same_distribution(flow):
    upper = np.indices(flow.image_shape)[0] < 192
    table = tf.angle_to_boundary(flow, upper, band=1000).set_index("distance").loc[-500]
    rose = tf.angle_distribution(flow, upper, bins=180)
    acute = angle_error(rose["angle"], 0)
    assert table.parallel_share == pytest.approx(rose["share"][acute < 30].sum(), abs=0.02)
    assert table.perpendicular_share == pytest.approx(rose["share"][acute > 60].sum(), abs=0.02)
    assert table.mean_angle == pytest.approx(rose["share"] @ acute, abs=1)


def test_local_order_tells_aligned_from_scattered_fibres():
    parts = [scattered(von_mises(kappa, 400)[0], size=256) for kappa in (50, 0.01)]
    flow = tf.estimate_flow(
        np.hstack([*parts, np.zeros((256, 256))]) + 0.05 * np.tile(clutter(0, 256), 3)
    )
    aligned, disordered, blank = (
        flow.order[:, abs(flow.lattice.cols - at) < 90] for at in (128, 384, 670)
    )
    assert np.nanmedian(aligned) > 0.95
    assert np.nanmedian(disordered) < 0.5
    assert np.isnan(blank).mean() > 0.95
    lazy = flow.replace(fields={name: da.from_array(one, 50) for name, one in flow.fields.items()})
    assert isinstance(lazy.order, da.Array)
    np.testing.assert_allclose(lazy.order, flow.order, atol=1e-4)


def test_relaxing_and_every_format_keep_the_statistics(flow, tmp_path):
    relaxed = tf.relax_flow(flow)
    for name in "a.tflow", "a.tflow.csv", "a.tflow.zarr":
        relaxed.save(tmp_path / name)
        rose = tf.angle_distribution(tf.Flow.load(tmp_path / name))
        np.testing.assert_allclose(rose["share"], tf.angle_distribution(flow)["share"], atol=1e-4)


def test_turning_the_angles_of_a_saved_table_turns_the_statistics(flow, tmp_path):
    flow.save(path := tmp_path / "a.tflow.csv")
    table = pd.read_csv(path, low_memory=False)
    table.assign(angle=(table["angle"] + 40) % 180).to_csv(path, index=False)
    turned = tf.Flow.load(path)
    assert angle_error(
        *(tf.summarize(one)["mean_angle"].item() for one in (turned, flow))
    ) == pytest.approx(40, abs=0.5)
    before, after = (tf.angle_distribution(one)["share"] for one in (flow, turned))
    np.testing.assert_allclose(after, np.roll(before, 8), atol=0.003)


def test_dropping_the_strongest_directions_from_a_table_turns_nothing(tmp_path):
    flow = tf.estimate_flow(stripes(20, 7) + stripes(80, 7))
    flow.save(path := tmp_path / "a.tflow.csv")
    pd.read_csv(path, low_memory=False).query("direction == 2").to_csv(path, index=False)
    assert tf.summarize(tf.Flow.load(path))["mean_angle"].item() == pytest.approx(50, abs=2)
