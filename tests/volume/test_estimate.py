"""What estimate_volume finds in volumes whose directions are known."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from volume.rods import error, grain, noisy, rod, rods, unit

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.measure import volume as measuring

CUBE, SLANT = (40, 40, 40), (1, -2, 3)


def estimate(volume, voxel_size=1, **options):
    return tf.estimate_volume(volume, voxel_size=voxel_size, **options)


@pytest.fixture(scope="module")
def slanted():
    return noisy(grain(CUBE, SLANT), 0.2)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), SLANT])
@pytest.mark.parametrize("structure", ["fibres", "sheets"])
def test_directions_and_normals(direction, structure):
    volume = grain((24, 24, 24), direction, sheets=structure == "sheets")
    assert np.median(error(estimate(volume, structure=structure).direction, direction)) < 1.5


def test_the_azimuth_is_the_angle_in_the_plane(slanted):
    flow = estimate(slanted)
    assert np.median(flow.azimuth) == pytest.approx(np.degrees(np.arctan2(2, 3)), abs=1)
    assert np.median(flow.elevation) == pytest.approx(np.degrees(np.arcsin(14**-0.5)), abs=1)
    assert flow.settings.axial_blur == 1


def test_voxels_need_not_be_cubes_and_keep_their_lateral_detail(slanted):
    flow = estimate(slanted[::2], (1, 0.5, 0.5), unit="µm")
    assert np.median(error(flow.direction, SLANT)) < 1.5
    assert flow.lattice.step[1] < 3


def test_gain_mirroring_and_the_settings_change_nothing(slanted):
    flow = estimate(slanted[:32, :32, :32])
    other = estimate(3e4 - 1e3 * slanted[:32, :32, :32][::-1], settings=flow.settings)
    assert error(other.direction[::-1] * (-1, 1, 1), flow.direction).max() < 0.2


def test_background_is_empty():
    assert not (estimate(np.zeros((12, 16, 16))).signal > 0).any()
    assert np.isfinite(estimate(noisy(np.zeros(CUBE), 1)).angle).mean() < 0.02
    flow = estimate(noisy(rod(CUBE, (20, 20, 20), (1, 0, 0)), 0.1))
    far = np.linalg.norm(flow.positions[..., 1:] - 20, axis=-1) > 4 * flow.step
    assert flow.background[far].mean() > 0.98


def test_fibres_count_by_length_whatever_their_width_and_brightness():
    shape = (48, 48, 48)
    thin, thick = rod(shape, (10, 10, 0), (0.1, 0.1, 1)), rod(shape, (0, 32, 24), (1, 0.1, 0.1), 10)
    row = tf.summarize(estimate(noisy(thin + 3 * thick, 0.05))).iloc[0]
    assert (row.a_xx, row.a_zz) == pytest.approx((0.5, 0.5), abs=0.15)


@pytest.mark.parametrize("width", [1.5, 3, 6])
def test_the_signal_adds_up_to_a_fibres_length(width):
    flow = estimate(noisy(rod((32, 32, 32), (16, 16, 16), (1, 0.2, 0.3), width), 1e-3), step=2)
    length_per_plane = flow.signal[3:-3].sum(axis=(1, 2)).mean() * 4
    assert length_per_plane == pytest.approx(np.linalg.norm((1, 0.2, 0.3)), rel=0.15)


def test_the_outline_of_a_cut_out_specimen_is_no_fibre():
    volume = noisy(rods(CUBE, [(0, 1, 0.3)] * 12), 0.05) + 1
    volume[:, np.hypot(*np.indices(CUBE[1:]) - 19.5) > 18] = 0
    assert tf.summarize(estimate(volume)).a_zz[0] < 0.05


def test_hot_pixels_are_mended_but_not_a_fibre_one_voxel_wide(slanted):
    line = np.zeros((24, 32, 32))
    line[np.arange(24), np.arange(24) + 4, 16] = 1
    assert np.nanmedian(error(estimate(line).direction, (1, 1, 0))) < 3
    hot = slanted.copy()
    hot[:, 5::10, 5::10] = 50
    assert np.nanmean(error(estimate(hot).direction, SLANT)) < 2


def test_blobs_bend_nothing(slanted):
    blobs = np.zeros(CUBE)
    blobs[10::19, 10::19, 10::19] = 1
    blobs = ndimage.gaussian_filter(blobs, 2.5)
    assert np.nanmean(error(estimate(slanted + 30 * blobs / blobs.max()).direction, SLANT)) < 2


def test_crossing_families_stay_apart_and_plies_do_not_cross(slanted):
    other = (0, 1, 0.3)
    flow = estimate(slanted + grain(CUBE, other, seed=2))
    found = np.array([one.direction for one in flow.directions])
    for family in (SLANT, other):
        assert (error(found, family) < 3).any(axis=0).mean() > 0.9
    lower = np.indices(CUBE)[0] < 20
    plies = estimate(np.where(lower, grain(CUBE, (0, 1, 0)), grain(CUBE, (0, 0, 1))))
    assert len(plies.directions) == 1
    assert np.median(error(plies.direction[plies.positions[..., 0] < 17], (0, 1, 0))) < 2


def test_axial_blur_is_found_and_undone():
    directions = np.random.default_rng(0).normal(size=(24, 3))
    sharp = rods((96, 56, 56), directions)
    blurred = noisy(ndimage.gaussian_filter1d(sharp, 2.8, axis=0), 0.01)
    true, undone, left = estimate(sharp), estimate(blurred), estimate(blurred, axial_blur=1)
    assert true.settings.axial_blur == 1
    assert undone.settings.axial_blur == pytest.approx(3, abs=0.7)
    a_true, a_undone, a_left = (tf.summarize(one).a_zz[0] for one in (true, undone, left))
    assert abs(a_undone - a_true) < 0.07 < a_left - a_true


def test_a_specimen_that_is_long_in_z_is_not_blurred():
    assert estimate(noisy(rods(CUBE, [(1, 0.1, 0.2)] * 40), 0.05)).settings.axial_blur == 1


def test_masked_voxels_are_not_seen(slanted):
    mask = np.indices(CUBE)[2] < 24
    flow = estimate(np.where(mask, slanted, 50 * grain(CUBE, (1, 0, 0))), mask=mask)
    inside = flow.positions[..., 2] < 23
    assert flow.background[~inside].all()
    assert np.nanmean(error(flow.direction[inside], SLANT)) < 1.5


def test_the_sample_has_its_stated_directions():
    sample = samples.wound_tube(64)
    errors = error(estimate(sample.volume).dense().direction, sample.direction)
    assert np.nanmedian(errors[sample.volume > 0.5]) < 6


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array], ids=["in memory", "lazy"])
def test_tiles_leave_no_seams(wrap, monkeypatch):
    volume = noisy(rods((20, 30, 260), unit([(0.2, 1, 1)] * 30 + [(0, 1, -0.2)] * 10)), 0.1)
    monkeypatch.setattr(measuring, "TILE_POINTS", 200)
    whole = estimate(volume, step=2.6, axial_blur=1)
    monkeypatch.setattr(measuring, "TILE_POINTS", 32)
    tiled = estimate(wrap(volume), step=2.6, axial_blur=1)
    for one, other in (
        (whole, tiled),
        (tf.relax_flow(whole).dense(), tf.relax_flow(tiled).dense()),
    ):
        other = other.compute()
        assert (np.isnan(one.angle) != np.isnan(other.angle)).mean() < 1e-3
        assert np.nanquantile(error(one.direction, other.direction.astype(float)), 0.999) < 0.2
        np.testing.assert_allclose(one.signal.sum(), other.signal.sum(), rtol=1e-3)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((5, 32, 32), {}, "too thin"),
        ((32, 32), {}, "too thin"),
        ((9, 32, 32), {"axial_blur": 8}, "too thin"),
        ((16, 16, 16), {"voxel_size": (0.5, 0.5)}, r"three \(z, y, x\)"),
        ((16, 16, 16), {"voxel_size": None, "unit": "µm"}, "Give the voxel size"),
        ((16, 16, 16), {"patch": np.zeros((9, 9))}, "no meaning for a volume"),
        ((16, 16, 16), {"mode": "shading"}, "no meaning for a volume"),
    ],
)
def test_refusals(shape, options, message):
    with pytest.raises(ValueError, match=message):
        estimate(np.zeros(shape), **options)


def test_a_missing_voxel_size_is_pointed_out():
    with pytest.warns(UserWarning, match="no voxel size"):
        tf.estimate_volume(np.zeros((8, 8, 8)))
