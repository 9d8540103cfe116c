import numpy as np
import pytest
from analysis.known import uniform, winding

import napari_textureflow as tf
from napari_textureflow.analysis.timeline import with_frame_steps


def pair(time):
    """A +1/2 that moves right by 2 points a frame, and a -1/2 that moves up by 1."""
    return winding((64, 64), (20.5, 15.5 + 2 * time, 0.5), (48.5 - time, 40.5, -0.5))


@pytest.fixture(scope="module")
def film():
    flow = tf.Flow.from_angles([pair(time) for time in range(6)], step=2)
    return flow.replace(pixel_size=(0.25, 0.25), unit="µm")


def test_speed_and_density_are_physical(film):
    tracks = tf.track_defects(film, frame_interval="2 minutes")
    assert tracks["track"].nunique() == 2
    assert tracks["time_unit"][0] == "min"
    means = tracks.groupby("charge")["speed"].mean()
    assert means.tolist() == pytest.approx([0.25, 0.5], rel=0.02)
    assert tracks[tracks["charge"] < 0]["heading"].tolist() == pytest.approx([90] * 6, abs=3)
    counts = tf.count_defects(film, tracks, frame_interval="2 min")
    assert counts["time"].tolist() == [0, 2, 4, 6, 8, 10]
    assert counts["density"].tolist() == [2 / 32**2] * 6
    assert counts["positive_speed"].tolist() == pytest.approx([0.5] * 6, rel=0.05)
    with pytest.raises(ValueError, match="frame_interval"):
        tf.count_defects(film, tracks)


def test_a_track_outlasts_a_blank_frame():
    angles = np.array([pair(time) for time in range(6)])
    angles[[0, 3]] = np.nan
    flow = tf.Flow.from_angles(angles)
    tracks = tf.track_defects(flow)
    assert tracks.groupby("track").size().tolist() == [4, 4]
    assert tracks[tracks["charge"] > 0]["speed"].tolist() == pytest.approx([2] * 4, rel=0.05)
    assert tf.count_defects(flow, tracks)["density"].isna().tolist() == [1, 0, 0, 1, 0, 0]


def test_a_defect_that_dies_is_not_joined_to_one_that_is_born():
    places = [(20.5, 20.5 + time + 22 * (time > 7), 0.5) for time in range(24)]
    tracks = tf.track_defects(tf.Flow.from_angles([winding((50, 90), one) for one in places]))
    assert tracks.groupby("track").size().tolist() == [8, 16]


def test_a_film_of_stacks_is_tracked_along_time_and_says_how_deep():
    stacks = tf.Flow.from_angles([[pair(time) for time in range(3)]] * 2).replace(unit="µm")
    tracks = tf.track_defects(with_frame_steps(stacks, [(500, "nm"), (10, "second")]))
    assert tracks.groupby("track")["depth"].agg(set).tolist() == [{0}, {0}, {0.5}, {0.5}]
    assert tracks["speed"].max() == pytest.approx(0.2, rel=0.05)


def test_density_is_over_the_tissue_with_its_small_gaps():
    angle = np.zeros((60, 60))
    angle[:, 30:] = angle[20:23, 10:13] = np.nan
    flow = tf.Flow.from_angles([angle] * 2)
    counts = tf.count_defects(flow, tf.track_defects(flow))
    assert counts[["positive", "area", "density"]].to_numpy().tolist() == [[0, 1800, 0]] * 2


@pytest.mark.parametrize("interval", [0, -1, "soon", "5 kg", "1,5 min", "1.2.3 s", np.nan])
def test_a_bad_interval_is_refused(film, interval):
    with pytest.raises(ValueError, match="frame interval"):
        tf.track_defects(film, frame_interval=interval)


def test_one_image_has_no_tracks():
    with pytest.raises(ValueError, match="film"):
        tf.track_defects(uniform(0))


def test_an_error_in_position_does_not_add_to_a_slow_speed():
    jitter = np.random.default_rng(0).normal(0, 0.5, (24, 2))
    places = [(20.5 + dy, 14.5 + 0.4 * time + dx, 0.5) for time, (dy, dx) in enumerate(jitter)]
    film = tf.Flow.from_angles([winding((40, 40), one) for one in places])
    assert tf.track_defects(film, radius=4)["speed"].mean() == pytest.approx(0.4, rel=0.15)


def test_a_defect_that_speeds_up_is_not_smoothed():
    time = np.arange(8)
    film = tf.Flow.from_angles([winding((40, 70), (20.5, 15.5 + t**2 / 2, 0.5)) for t in time])
    assert tf.track_defects(film)["speed"][1:-1].tolist() == pytest.approx(time[1:-1], abs=0.15)
