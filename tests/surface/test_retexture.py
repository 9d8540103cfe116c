import numpy as np
import pytest
from scipy import linalg, ndimage

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core.lattice import Lattice
from napari_textureflow.engine.surface import matte
from napari_textureflow.engine.surface.mesh import Mesh

from .weaves import sheared, weave

ROWS, COLS = np.indices((60, 60))
STRIPES = 0.5 + 0.4 * np.sin(2 * np.pi * ROWS / 11)
LEVEL = tf.Flow.from_angles(np.zeros((40, 40)), step=4)


@pytest.fixture(scope="module")
def cloth():
    sample = samples.draped_cloth(288)
    return sample, tf.estimate_flow(sample.image, sample.patch)


def test_the_sample_s_angles_are_its_own(cloth):
    sample, flow = cloth
    error = (flow.dense().angle - sample.angles[0] + 90) % 180 - 90
    assert np.nanmedian(abs(error)) < 2


def test_the_paint_covers_the_cloth_and_nothing_else(cloth):
    sample, flow = cloth
    green = np.dstack([0 * STRIPES, STRIPES, 0 * STRIPES])
    painted, inside = tf.retexture(sample.image, flow, green), np.isfinite(sample.angles[0])
    assert painted.dtype == np.uint8
    assert not painted[ndimage.binary_erosion(inside, iterations=2), 0].any()
    beside = ~ndimage.binary_dilation(inside, iterations=4)
    assert np.array_equal(painted[beside], sample.image[beside])


def test_new_stripes_follow_the_weft(cloth):
    sample, flow = cloth
    found = tf.estimate_flow(tf.retexture(sample.image, flow, STRIPES)).dense().angle
    assert np.nanmedian(abs((found - sample.angles[0] + 90) % 180 - 90)) < 2


def test_the_shading_stays_and_the_old_texture_goes():
    light = np.tile(np.linspace(0.4, 1, 160), (160, 1))
    image = light * (0.6 + 0.4 * np.sign(np.sin(np.arange(160)))[:, None])
    laid = tf.lay_picture(image, LEVEL, np.full((40, 40), 0.5), size=4)
    assert (laid / light)[8:-8, 16:-16].std() < 0.01


@pytest.mark.parametrize("angle", [0, 90])
def test_a_regular_texture_s_rows_run_unbroken(angle):
    painted = tf.retexture(np.ones((160, 160)), LEVEL, STRIPES, angle=angle, size=2)
    rows = painted.T if angle else painted
    assert rows.std(axis=1).max() < 0.02
    assert abs(np.fft.rfft(rows[:154, 0] - 0.5))[7] == pytest.approx(0.4 * 77, rel=0.05)


def test_an_irregular_texture_is_synthesised_by_its_seed():
    seeds, white = samples.TEXTURES["seeds"].swatch(), np.full((160, 160), 255, np.uint8)
    first, again, other = (tf.retexture(white, LEVEL, seeds, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert first.std(axis=(0, 1)) == pytest.approx(seeds.std(axis=(0, 1)), rel=0.15)


def test_a_picture_keeps_its_handedness_and_its_transparency():
    picture = np.zeros((20, 20, 4), np.uint8)
    picture[:10, 10:] = 255, 0, 0, 255
    image = np.full((160, 160, 3), 200, np.uint8)
    red = tf.lay_picture(image, LEVEL, picture, centre=(60, 90))[..., 1] < 100
    assert ndimage.center_of_mass(red) == pytest.approx((60 - 16, 90 + 16), abs=1)
    red = tf.lay_picture(image, LEVEL, picture, centre=(60, 90), angle=90)[..., 1] < 100
    assert ndimage.center_of_mass(red) == pytest.approx((60 - 16, 90 - 16), abs=1)


def test_a_picture_is_not_sheared_by_lines_that_cross_aslant():
    cloth = weave(sheared(25, 30), 144)
    flow = tf.estimate_flow(cloth, cloth[24:120, 24:120])
    laid = tf.lay_picture(cloth, flow, np.tile([1.0, 0, 0], (9, 9, 1)))
    red = laid[..., 0] - laid[..., 1] > 0.5
    assert red[ndimage.find_objects(red.astype(int))[0]].mean() > 0.93


def test_a_picture_avoids_a_gap_unless_it_is_put_there():
    angle = np.zeros((40, 40))
    angle[:, 14:22] = np.nan
    laid = tf.lay_picture(np.ones((160, 160)), tf.Flow.from_angles(angle, step=4), np.zeros((9, 9)))
    assert ndimage.center_of_mass(laid < 0.5) == pytest.approx((80, 124), abs=2)


def test_bad_input_is_refused():
    image = np.ones((160, 160))
    with pytest.raises(ValueError, match="not on the surface"):
        tf.lay_picture(image, LEVEL, STRIPES, centre=(-5, 20))
    with pytest.raises(ValueError, match="one grey, RGB or RGBA"):
        tf.lay_picture(image, LEVEL, np.ones((3, 8, 8)))
    with pytest.raises(ValueError, match="mask must mark"):
        tf.retexture(image, LEVEL, STRIPES, mask=np.zeros((160, 160)))


def test_the_matte_s_blur_solves_the_heat_equation():
    random = np.random.default_rng(0)
    mesh = Mesh.of(Lattice.of_pixels((9, 12)), random.random((9, 12)) > 0.2)
    values = random.normal(size=mesh.inside.sum()).astype(np.float32)
    sigmas, flux = random.uniform(0, 8, len(mesh.tails)), np.zeros((len(values),) * 2)
    for *ends, sigma in zip(mesh.tails, mesh.heads, sigmas, strict=True):
        flux[np.ix_(ends, ends)] += sigma**2 / 2 * np.array([[1, -1], [-1, 1]])
    blurred = matte._diffused(mesh, values, sigmas)
    np.testing.assert_allclose(blurred, linalg.expm(-flux) @ values, atol=1e-3)
