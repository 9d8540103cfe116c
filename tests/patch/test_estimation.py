from types import SimpleNamespace

import numpy as np
import pytest
from patch.naive import bent, stripes
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core import angles
from napari_textureflow.measure import planes

PATCH, IMAGE = stripes(30, 10, (64, 64)), stripes(75, 15)


def swatch(name):
    return samples.TEXTURES[name].swatch()


def scene_of(name, size=160):
    """Another piece of the texture than the swatch, with some noise."""
    image, rotation, scale = bent(samples.TEXTURES[name].swatch(360, seed=1), size)
    image += np.random.default_rng(0).normal(0, 4, image.shape)
    return SimpleNamespace(image=image, rotation=rotation, scale=scale)


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def assert_uniform(flow, angle=75, scale=1.5):
    assert abs(angles.difference(flow.angle, angle, flow.period)).max() < 1
    np.testing.assert_allclose(flow.scale, scale, rtol=0.06)


def share_alike(first, second, period=180):
    close = abs(angles.difference(first, second, period)) < 1
    return (close | (np.isnan(first) & np.isnan(second))).mean()


@pytest.fixture(scope="module")
def tiles():
    return scene_of("roof tiles")


def test_angle_is_along_stripes_and_rotation_is_relative():
    flow = tf.estimate_flow(IMAGE, PATCH)
    assert_uniform(flow)
    np.testing.assert_allclose(flow.rotation, 45, atol=1)
    assert flow.confidence.min() > 0.8
    assert (flow.texture == 1).all()


@pytest.mark.parametrize(
    ("name", "turn", "size"),
    [(name, 1, 0.03) for name in ("basket", "roof tiles", "brickwork")]
    + [("twill", 1.25, 0.045), ("wood", 3, 0.1), ("seeds", 6, 0.3)],
)
def test_a_known_flow_is_recovered(name, turn, size):
    period = samples.TEXTURES[name].period
    scene = scene_of(name)
    flow = tf.estimate_flow(scene.image, swatch(name)).dense()
    assert np.isfinite(flow.angle).mean() > 0.97
    assert rms(angles.difference(flow.rotation, scene.rotation, period)) < turn
    assert rms(flow.scale - scene.scale) < size


def test_a_bent_patch_is_learned_through_its_own_warp():
    y, x = np.mgrid[100:-100:-1, -100:100] + 0.5
    image = np.sin(2 * np.pi * np.hypot(x, y) / 10)
    flow = tf.estimate_flow(image, image[:56, 72:128]).dense()
    error = angles.difference(flow.angle, np.degrees(np.arctan2(y, x)) + 90)
    assert np.isfinite(error).mean() > 0.97
    assert rms(error[np.hypot(x, y) > 20]) < 1.5


def test_lines_may_wander_in_the_patch():
    y, x = np.mgrid[100:-100:-1, -100:100] + 0.5
    image = np.sin(2 * np.pi * (y + 7 * np.sin(x / 18)) / 10)
    flow = tf.estimate_flow(image, image[60:140, 20:110]).dense()
    error = angles.difference(flow.angle, np.degrees(np.arctan(-7 / 18 * np.cos(x / 18))))
    assert np.isfinite(error).all()
    assert rms(error) < 4


def test_the_turns_of_chevrons_are_their_pattern():
    rows, cols = np.indices((128, 128))
    chevrons = np.sin(0.6 * (rows + abs(cols % 32 - 16)))
    flow = tf.estimate_flow(chevrons, chevrons[:96, :96])
    assert rms(angles.difference(flow.rotation, 0)) < 1


def test_a_narrow_limb_of_finer_stripes_is_kept():
    image = 0.3 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 1)
    image[20:140, 40:260] = np.sign(stripes(80, 24, (120, 220)))
    image[140:280, 100:122] = np.sign(stripes(5, 8, (140, 22)))
    found = np.isfinite(tf.estimate_flow(image, image[30:130, 100:220]).dense().angle)
    assert found[160:260, 106:116].mean() > 0.9
    assert not found[170:, 150:].any()


def test_a_discontinuity_stays_sharp():
    truth = np.where(np.arange(128) < 64, 20, 85) * np.ones((128, 1))
    flow = tf.estimate_flow(stripes(truth, 10, (128, 128)), PATCH).dense()
    away = abs(np.arange(128) - 63.5) > 12
    assert abs(angles.difference(flow.angle, truth))[:, away].max() < 3


def test_gain_offset_and_inversion_change_nothing(tiles):
    patch = swatch("roof tiles")
    expected = tf.estimate_flow(tiles.image, patch).angle
    brighter = tf.estimate_flow(tiles.image * 1e6 + 3e7, patch * 1e-3).angle
    inverted = tf.estimate_flow(255 - tiles.image, 255 - patch).angle
    assert share_alike(brighter, expected, 360) == 1
    assert share_alike(inverted, expected) == 1


def test_shading_is_removed(tiles):
    shade = np.geomspace(0.1, 1, 160)[:, None, None]
    flow = tf.estimate_flow(tiles.image * shade, swatch("roof tiles")).dense()
    assert np.isfinite(flow.angle).mean() > 0.97
    assert rms(angles.difference(flow.rotation, tiles.rotation, 360)) < 2


def test_turning_and_mirroring_the_image_do_the_same_to_the_flow(tiles):
    patch = swatch("roof tiles")
    expected = tf.estimate_flow(tiles.image, patch).rotation
    turned = np.rot90(tf.estimate_flow(np.rot90(tiles.image), patch).rotation, -1) - 90
    mirrored = -tf.estimate_flow(tiles.image[::-1], patch[::-1]).rotation[::-1]
    assert share_alike(turned, expected, 360) > 0.995
    assert share_alike(mirrored, expected, 360) > 0.98


def test_tiles_agree_with_the_whole(monkeypatch):
    scene = samples.tiled_fan(640)
    strip = scene.image[250:350]
    whole = tf.estimate_flow(strip, scene.patch)
    monkeypatch.setattr(planes, "TILE_SIDE", 100)
    assert share_alike(tf.estimate_flow(strip, scene.patch).angle, whole.angle, 360) > 0.995


def test_the_chosen_settings_give_the_same_flow_again():
    first = tf.estimate_flow(IMAGE, tf.Patch(PATCH, pixel_size=0.7), pixel_size=0.9)
    again = tf.estimate_flow(
        IMAGE, tf.Patch(PATCH, pixel_size=0.7), pixel_size=0.9, settings=first.settings
    )
    np.testing.assert_array_equal(again.angle, first.angle)


def test_rings_follow_the_textures_size():
    plaids = (stripes(0, s, (240, 240)) + stripes(90, s, (240, 240)) for s in (12, 36))
    fine, coarse = (tf.estimate_flow(IMAGE, plaid) for plaid in plaids)
    assert coarse.settings.ring_radius / fine.settings.ring_radius == pytest.approx(3, rel=0.15)


def test_the_ring_radius_can_be_set_within_limits():
    assert_uniform(tf.estimate_flow(IMAGE, PATCH, ring_radius=16))
    with pytest.raises(ValueError, match="ring radius must be"):
        tf.estimate_flow(IMAGE, PATCH, ring_radius=60)


def test_a_wider_range_of_scales_on_request():
    large = stripes(75, 40, (200, 200))
    assert_uniform(tf.estimate_flow(large, PATCH, max_scale=8), scale=4)
    small = tf.estimate_flow(stripes(75, 6), stripes(30, 42, (200, 200)), min_scale=0.125)
    assert_uniform(small, scale=1 / 7)


@pytest.mark.parametrize("method", ["matching", "paper"])
def test_no_flow_on_background_or_on_another_texture(method):
    clutter = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 1.5)
    image = np.hstack([np.zeros((96, 96)), IMAGE, clutter / clutter.std()])
    flow = tf.estimate_flow(image, PATCH, method=method).dense()
    flat, striped, cluttered = np.s_[:, :72], np.s_[:, 108:180], np.s_[:, 204:]
    assert np.isnan(flow.angle[flat]).all()
    assert (flow.signal[flat] == 0).all()
    assert np.isfinite(flow.angle[striped]).all()
    assert np.isnan(flow.angle[cluttered]).all()
    assert (flow.signal[cluttered] > 0).all()


def test_each_point_gets_the_texture_that_fits():
    names = "basket", "roof tiles"
    halves = [scene_of(name, 128).image.mean(-1) for name in names]
    flow = tf.estimate_flow(np.hstack(halves), [swatch(name) for name in names]).dense()
    assert (flow.texture[:, :116] == 1).mean() > 0.97
    assert (flow.texture[:, 140:] == 2).mean() > 0.97
    assert [texture.period for texture in flow.textures] == [90, 360]


def test_colour_tells_textures_apart():
    red, green = (2, 1, 1), (1, 2, 1)
    image = np.hstack([(IMAGE[..., None] + 3) * colour for colour in (red, green)])
    flow = tf.estimate_flow(image, [(PATCH[..., None] + 3) * c for c in (red, green)]).dense()
    assert (flow.texture[:, :84] == 1).all()
    assert (flow.texture[:, 108:] == 2).all()


def test_examples_may_be_turned_relative_to_each_other(tiles):
    first = swatch("roof tiles")[:40, :40]
    patch = tf.Patch.combine([tf.Patch(first), tf.Patch(np.rot90(swatch("roof tiles")))])
    flow = tf.estimate_flow(tiles.image, patch).dense()
    assert flow.period == 360
    assert rms(angles.difference(flow.rotation, tiles.rotation, 360)) < 2
    assert rms(flow.scale - tiles.scale) < 0.06


def test_only_the_pixels_inside_the_patchs_mask_count():
    inside = np.hypot(*(np.indices((64, 64)) - 32)) < 24
    pixels = np.where(inside, PATCH, 5 * stripes(120, 5, (64, 64)))
    assert_uniform(tf.estimate_flow(IMAGE, tf.Patch(pixels, mask=inside)))


def test_grey_and_colour_mix():
    def tinted(grey):
        return np.dstack([grey, grey / 2 + 1, grey / 5])

    assert_uniform(tf.estimate_flow(tinted(IMAGE), PATCH))
    assert_uniform(tf.estimate_flow(IMAGE, tinted(PATCH)))


def test_stripes_of_colour_alone_are_followed():
    image, patch = (np.dstack([grey, -grey, 0 * grey]) for grey in (IMAGE, PATCH))
    assert_uniform(tf.estimate_flow(image, patch))


def test_patches_are_matched_in_physical_space():
    finer = tf.Patch(stripes(30, 30, (160, 160)), pixel_size=1 / 3)
    oblong = tf.Patch(stripes(30, 10, (128, 64))[::2], pixel_size=(2, 1))
    for patch in (finer, oblong):
        assert_uniform(tf.estimate_flow(IMAGE, patch, pixel_size=1))
    with pytest.raises(ValueError, match="same unit"):
        tf.estimate_flow(IMAGE, finer, pixel_size=1e-4)


def test_a_huge_coarse_patch_keeps_its_scale():
    flow = tf.estimate_flow(stripes(75, 120, (500, 500)), stripes(30, 100, (1400, 1400)))
    assert_uniform(flow, scale=1.2)


@pytest.mark.parametrize("method", ["matching", "paper"])
def test_progress_rises_to_the_end_and_can_cancel(method):
    seen = []
    tf.estimate_flow(IMAGE, PATCH, method=method, progress=seen.append)
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1

    def cancel(fraction):
        if fraction > 0.5:
            raise tf.Cancelled

    with pytest.raises(tf.Cancelled):
        tf.estimate_flow(IMAGE, PATCH, method=method, progress=cancel)
