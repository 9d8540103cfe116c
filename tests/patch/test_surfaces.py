"""Textures on slanted and folded surfaces: the warp, the extent, the direction, the confidence."""

import numpy as np
import pytest
from patch.naive import seen_through, stripes, turning, under
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow.core import angles
from napari_textureflow.engine.patch.grids import Plane
from napari_textureflow.engine.patch.look import Look, like_in_look
from napari_textureflow.engine.patch.matching import Search
from napari_textureflow.measure import planes
from napari_textureflow.vectors import vector_table


def board(x, y):
    return np.sign(np.sin(np.pi * x / 9) * np.sin(np.pi * y / 9))


def check(x, y):
    return (x % 12 < 4) + 1.5 * (y % 9 < 4)


def floor(x, y):
    """A plane in perspective, with its lines at 30 degrees to the view."""
    return np.tensordot(turning(-30), [x, 1.2 * y], 1) / (1 - y / 330)


def folds(x, y):
    return x + 9 * np.sin(x / 25), y + 8 * np.sin(x / 25 + 1)


def flat(pattern, size=72):
    return seen_through(pattern, lambda x, y: (x, y), size)[0]


def warp_error(found, truth, period=180):
    turns = range(0, 360, int(period))
    left = [np.linalg.inv(truth) @ found @ turning(turn) - np.eye(2) for turn in turns]
    return np.min(np.linalg.norm(left, axis=(-2, -1)), axis=0) / 2**0.5


def heading(warp, degrees):
    x, y = np.moveaxis(warp @ turning(degrees)[:, 0], -1, 0)
    return np.degrees(np.arctan2(y, x))


def clutter(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return noise / noise.std()


@pytest.fixture(scope="module")
def draped():
    image, truth = seen_through(check, folds, 200)
    return tf.estimate_flow(image, flat(check)), truth


@pytest.mark.parametrize("relax", [False, True])
def test_the_warp_and_both_families_follow_folds(draped, relax):
    flow, truth = draped
    flow = (tf.relax_flow(flow) if relax else flow).dense()
    assert np.isfinite(flow.angle).all()
    assert np.median(warp_error(flow.warp, truth)) < 0.05
    assert np.median(abs(angles.difference(flow.angle, heading(truth, 0)))) < 2
    assert np.median(abs(angles.difference(flow.cross_angle, heading(truth, 90)))) < 1
    longest, shortest = np.moveaxis(np.linalg.svd(flow.warp).S, -1, 0)
    np.testing.assert_allclose(flow.stretch, longest / shortest, rtol=1e-4)
    np.testing.assert_allclose(flow.scale**2, longest * shortest, rtol=1e-4)


@pytest.mark.parametrize("name", ["a.tflow", "a.tflow.zarr", "a.tflow.csv"])
def test_the_warp_is_saved(draped, tmp_path, name):
    flow, _ = draped
    flow.save(tmp_path / name)
    again = tf.Flow.load(tmp_path / name)
    for field in ("warp", "stretch", "cross_angle"):
        np.testing.assert_allclose(getattr(again, field), getattr(flow, field), atol=1e-3)


def test_the_tables_hold_the_warp(draped):
    flow, _ = draped
    table, summary = vector_table(flow), tf.summarize(flow).iloc[0]
    np.testing.assert_array_equal(table["cross_angle"], flow.cross_angle.ravel())
    assert summary["mean_stretch"] == pytest.approx(flow.stretch.mean(), rel=0.02)
    assert summary["mean_crossing"] == pytest.approx(90, abs=3)


def test_a_flow_with_only_a_scale_has_a_warp_without_stretch():
    flow = tf.Flow.from_angles(np.full((2, 3), 30))
    assert np.isnan([flow.warp[..., 0, 0], flow.stretch, flow.cross_angle]).all()
    flow = flow.replace(fields={**flow.fields, "scale": np.full((1, 2, 3), 2, np.float32)})
    np.testing.assert_allclose(flow.warp[1, 2], 2 * turning(30), atol=1e-6)
    assert (flow.stretch == 1).all()


def test_a_patch_cut_from_a_floor_is_followed_far_beyond_the_scales_sought():
    image, truth = seen_through(lambda x, y: board(x * 0.75, y * 0.75), floor, 320)
    flow = tf.estimate_flow(image, image[124:196, 124:196], min_scale=0.9, max_scale=1.1).dense()
    assert np.isfinite(flow.angle).mean() > 0.97
    assert np.nanmedian(warp_error(flow.warp, truth @ np.linalg.inv(truth[160, 160]))) < 0.05
    assert np.nanmin(flow.scale) < 0.5 < 1.6 < np.nanmax(flow.scale)
    errors = [abs(angles.difference(flow.angle, heading(truth, one))) for one in (0, 90)]
    assert min(np.nanquantile(error, 0.95) for error in errors) < 4  # one family throughout


def test_a_stretch_of_three_is_reached():
    def cylinder(x, y):
        return 125 * np.arcsin(x / 125), y

    image, truth = seen_through(lambda x, y: check(x / 1.5, y), cylinder, 244)
    flow = tf.estimate_flow(image, image[86:158, 86:158]).dense()
    steep = abs(1 / truth[..., 0, 0] - 2.6) < 0.4
    assert np.median(flow.stretch[steep] * truth[steep, 0, 0]) == pytest.approx(1, abs=0.15)


def test_plain_stripes_report_no_stretch_and_no_second_family():
    flow = tf.estimate_flow(stripes(75, 15, (128, 128)), stripes(30, 10, (64, 64)))
    assert flow.stretch.max() < 1.1
    assert np.isnan(flow.cross_angle).all()


def test_a_sheared_board_points_along_its_edges():
    sides = np.column_stack([turning(36)[:, 0], turning(107)[:, 0]])
    patch = tf.Patch(under(flat(lambda x, y: board(x / 1.5, y / 1.5), 200), sides)[50:150, 50:150])
    assert sorted([patch.direction, patch.cross_direction]) == pytest.approx([36, 107], abs=2)


def test_bold_checks_outweigh_a_faint_twill():
    gingham = flat(lambda x, y: 1.0 * (x % 24 < 12) + (y % 24 < 12), 96) + 0.15 * stripes(45, 4)
    assert abs(angles.difference(tf.Patch(gingham).direction, 0, 90)) < 2


@pytest.fixture(scope="module")
def island():
    """Two pieces of cloth, one partly in shadow, among clutter of another brightness."""
    rows, cols = np.indices((200, 300))
    first, second = np.hypot(rows - 100, cols - 90) < 75, np.hypot(rows - 70, cols - 240) < 45
    cloth = seen_through(check, folds, 300)[0][:200] * np.interp(rows, (110, 150), (1, 0.35))
    turned = under(flat(check, 300), turning(50))[:200]
    return np.select([first, second], [cloth, turned], 3 + 0.5 * clutter((200, 300))), first, second


def test_the_outline_follows_the_edges_of_every_piece(island):
    image, first, second = island
    found = np.isfinite(tf.estimate_flow(image, image[45:105, 60:120]).dense().angle)
    assert found[ndimage.binary_erosion(first | second, iterations=5)].mean() > 0.98
    assert not found[~ndimage.binary_dilation(first | second, iterations=8)].any()


@pytest.mark.parametrize("seed", range(3))
def test_blank_background_beside_uneven_stripes_gets_no_flow(seed):
    rng = np.random.default_rng(seed)
    bands = np.repeat(np.arange(40) % 2, rng.integers(3, 20, 40))[:160]
    image = np.ones((240, 360))
    image[:, 100:260] = bands
    image = ndimage.gaussian_filter(image, 0.7) + 0.003 * rng.normal(size=image.shape)
    found = np.isfinite(tf.estimate_flow(image, image[50:190, 110:250]).dense().angle)
    dark = 100 + np.flatnonzero(bands == 0)
    assert found[:, dark[0] + 4 : dark[-1] - 4].mean() > 0.98
    assert not found[:, : dark[0] - 16].any()
    assert not found[:, dark[-1] + 16 :].any()


def masonry(seed, shape=(300, 500), course=26):
    """Level courses of rough stones, each of its own length and shade, with uneven joints."""
    rng = np.random.default_rng(seed)
    shades, joints = np.zeros(shape), np.zeros(shape)
    for top in range(0, shape[0], course):
        joints[top] = 1
        for left in np.cumsum(rng.integers(20, 70, shape[1] // 20)) - 20:
            shades[top : top + course, left:] = rng.normal()
            joints[top : top + course, left : left + 1] = 0.7
    joints *= np.exp(0.6 * clutter(shape, seed + 1))
    return ndimage.gaussian_filter(0.08 * shades - joints + 0.2 * rng.normal(size=shape), 0.6)


@pytest.mark.parametrize("seed", range(3))
def test_the_scale_of_a_rough_wall_does_not_creep_away_from_the_patch(seed):
    image = masonry(seed)
    flow = tf.estimate_flow(image, image[20:105, 20:160], everywhere=True)
    assert np.median(flow.scale) == pytest.approx(1, abs=0.1)


def test_the_scale_of_a_texture_without_a_repeat_does_not_creep():
    images = [ndimage.gaussian_filter(clutter((200, 200), seed), (0, 3)) for seed in range(3)]
    flows = [tf.estimate_flow(one, one[10:74, 10:74], everywhere=True) for one in images]
    assert np.mean([np.median(flow.scale) for flow in flows]) == pytest.approx(1, abs=0.05)


def test_another_texture_of_the_same_look_is_left_out():
    cloth, outside = flat(check, 200), np.hypot(*(np.indices((200, 200)) - 100)) > 70
    image = np.where(outside, cloth.mean() + cloth.std() * clutter((200, 200)), cloth)
    found = np.isfinite(tf.estimate_flow(image, image[70:130, 70:130]).dense().angle)
    assert (found == ~outside).mean() > 0.9


def test_a_surface_is_followed_into_a_deep_shadow():
    cloth, cols = flat(check, 240), np.arange(240)
    image = cloth * (1 - 0.7 / (1 + np.exp((150 - cols) / 4)))
    image[190:] = cloth.mean() + 0.02 * cloth.std() * clutter((50, 240))
    found = np.isfinite(tf.estimate_flow(image, image[60:130, 30:100]).dense().angle)
    assert found[:180].mean() > 0.98
    assert not found[205:].any()


@pytest.mark.parametrize("seed", range(2))
def test_light_marks_do_not_look_like_dark_ones(seed):
    marks = np.maximum(ndimage.gaussian_filter(clutter((200, 300), seed), (0, 3)), 0) ** 2
    marks -= marks.mean()
    image = np.where(np.arange(300) < 150, marks, -marks)
    plane = Plane.whole((image / image.std()).astype(np.float32))
    nodes = plane.grid(8)
    look, left = Look.of(plane.pixels[None], plane, nodes, 48), nodes.positions[..., 1] < 150
    alike = like_in_look(look.at(nodes, np.zeros(nodes.shape)), left)
    assert np.median(alike[~left]) < 0.6 < np.median(alike[left])


def test_a_texture_that_matches_worse_in_its_folds_is_kept_whole():
    def deep_folds(x, y):
        return x + 12 * np.sin(x / 22), y + 14 * np.sin(x / 22)

    image = seen_through(check, deep_folds, 200)[0]
    assert np.isfinite(tf.estimate_flow(image, flat(check)).angle).all()


def test_a_corner_in_a_print_of_stripes_is_no_symmetry():
    rows, cols = np.indices((72, 72))
    patch = tf.Patch(np.sin(np.maximum(rows, cols - 24) * 2 * np.pi / 9))
    assert patch.period >= 180
    assert abs(angles.difference(patch.direction, 0)) < 3


def test_the_outline_of_a_coarse_texture_lies_on_its_edge():
    beyond = np.hypot(*(np.indices((300, 300)) - 150)) - 110
    image = np.where(beyond < 0, stripes(30, 24, (300, 300)), 2 + 0.02 * clutter((300, 300)))
    found = np.isfinite(tf.estimate_flow(image, image[80:220, 80:220]).dense().angle)
    assert (found == (beyond < 0))[abs(beyond) > 8].all()
    assert np.sqrt(found.sum() / np.pi) == pytest.approx(110, abs=2)


def test_all_of_a_mask_can_be_declared_the_texture(island):
    image, first, _ = island
    mask = ndimage.binary_dilation(first, iterations=25)
    flow = tf.estimate_flow(image, image[45:105, 60:120], mask=mask, everywhere=True, step=1)
    assert np.isfinite(flow.angle[mask]).all()
    assert np.isnan(flow.angle[~ndimage.binary_dilation(mask)]).all()


def test_tiles_agree_where_only_one_holds_the_patch(monkeypatch):
    image = seen_through(check, lambda x, y: (x, y + 8 * np.sin(x / 30)), 900)[0][:120]
    image += 0.2 * clutter(image.shape)
    whole = tf.estimate_flow(image, image[30:90, 20:80])
    monkeypatch.setattr(planes, "TILE_SIDE", 120)
    tiled = tf.estimate_flow(image, image[30:90, 20:80])
    assert np.quantile(abs(angles.difference(tiled.angle, whole.angle)), 0.99) < 1
    assert np.quantile(warp_error(tiled.warp, whole.warp), 0.99) < 0.03


@pytest.mark.parametrize("relax", [False, True])
def test_confidence_is_lower_where_the_angle_is_wrong(relax):
    image, truth = seen_through(check, folds, 240)
    image += np.linspace(0, 4, 240) * clutter(image.shape)
    flow = tf.estimate_flow(image, flat(check), everywhere=True)
    flow = (tf.relax_flow(flow) if relax else flow).dense()
    error = abs(angles.difference(flow.angle, heading(truth, 0)))
    wrong, right = flow.confidence[error > 10][::3], flow.confidence[error < 3][::37]
    assert len(wrong) > 50
    assert (wrong[:, None] < right).mean() > 0.8


def test_a_texture_without_a_direction_has_signal_and_no_angle():
    flow = tf.estimate_flow(clutter((160, 160)), clutter((96, 96), seed=1))
    assert np.isnan(flow.angle).all()
    assert (flow.signal > 0).all()


@pytest.mark.parametrize("side", [72, 700])
def test_the_patchs_place_is_known_even_if_it_was_shrunk(side):
    image = ndimage.zoom(clutter((100, 110)), side / 72, order=1).astype(np.float32)
    corner, patch = side // 4, tf.Patch(image[side // 4 :, side // 4 :][:side, :side])
    search = Search(*patch._learned.for_image(colour=False, image_pixel=None), (0.25, 2))
    grid = Plane.whole(image).grid(search.pitch)
    nodes, _ = search.anchors(Plane.whole(image), grid)
    assert (search.natural > 1) == (side == 700)
    middle = grid.positions.reshape(-1, 2)[nodes].mean(axis=0)
    np.testing.assert_allclose(middle, corner + side / 2, atol=search.pitch)
