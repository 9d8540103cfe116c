import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

import napari_textureflow as tf
from napari_textureflow.cli import app
from napari_textureflow.core import warps
from napari_textureflow.engine.surface.resampling import invert, resample

from .weaves import bent, sheared, weave

SIZE = 192


def plane(size=SIZE, step=1):
    steps = np.arange((step - 1) / 2, size, step) - (size - 1) / 2
    return steps - 1j * steps[:, None]


def flow_of(place, period=180, bias=1.0):
    """The exact flow of a map from x + iy to the flat texture, with its scale times `bias`."""
    z = plane(step=4)
    slopes = [(place(z + 1e-4 * way) - place(z)) / 1e-4 for way in (1, 1j)]
    warp = np.linalg.inv(np.stack([np.stack([s.real, s.imag], -1) for s in slopes], -1))
    angle = warps.seen_direction(warp, 0)
    parts = warps.decompose(warp * np.asarray(bias)[..., None, None], angle)
    parts["crossing"] = (warps.seen_direction(warp, 90) - angle) % 180
    flow = tf.Flow.from_angles(angle, step=4, period=period)
    return flow.replace(fields={**flow.fields, **{k: v[None] for k, v in parts.items()}})


def drift(places, truth, where=True):
    """The RMS distance from the true places, after the best similarity."""
    known = np.isfinite(places[..., 0]) & where
    basis = np.column_stack([(places[..., 1] - 1j * places[..., 0])[known], np.ones(known.sum())])
    return np.sqrt(
        np.mean(abs(basis @ np.linalg.lstsq(basis, truth[known])[0] - truth[known]) ** 2)
    )


def slanted(z):
    return (z.real + 1.3j * z.imag) / (1 - z.imag / 400)


@pytest.mark.parametrize("period", [60, 90, 180, 360])
@pytest.mark.parametrize("place", [bent, slanted, lambda z: 90j * np.log(z + 130)])
def test_exact_warps_integrate_to_their_map(place, period):
    assert drift(tf.texture_coordinates(flow_of(place, period)), place(plane())) < 0.25


def test_the_image_s_repeats_remove_a_drift():
    flow = flow_of(bent, bias=1 + 0.08 * np.sin(plane(step=4).real / 40))
    assert drift(tf.texture_coordinates(flow), bent(plane())) > 1.5
    assert drift(tf.texture_coordinates(flow, weave(bent)), bent(plane())) < 0.6


def test_a_plane_holds_where_its_texture_is_hidden():
    image, patchy = weave(slanted), 1 + 0.1 * np.sin(plane(step=4).imag / 15)
    image[:30] = image.mean()
    assert (
        drift(tf.texture_coordinates(flow_of(slanted, bias=patchy), image), slanted(plane())) < 0.5
    )


def test_a_fold_that_hides_cloth_spares_its_surroundings():
    def folded(z):  # the fold opens from the middle to the right, and hides a wedge
        return np.where(z.imag > 0, z + 0.5j * z.real.clip(0), z)

    places = tf.texture_coordinates(flow_of(folded))
    assert drift(places, folded(plane()), abs(plane().imag) > 8) < 1


def test_rings_become_rows_with_one_cut():
    radius, around = abs(plane()), np.angle(plane(step=4), deg=True)
    flow = tf.Flow.from_angles(np.where(abs(plane(step=4)) > 20, around + 90, np.nan), step=4)
    flat = tf.flatten(radius, flow)
    assert flat.std(axis=1).max() < 1
    assert flat.count() > 0.6 * radius.size
    assert ndimage.label(~flat.mask)[1] == 1


def test_separate_pieces_do_not_overlap():
    angle = np.full((24, 24), 80.0)
    angle[:, 10:14], angle[:, 14:] = np.nan, 10
    labels = np.tile(np.arange(96) // 48 + 1, (96, 1))
    flat = tf.flatten(labels, tf.Flow.from_angles(angle, step=4))
    assert np.bincount(flat.compressed())[1:] == pytest.approx([96 * 40] * 2, rel=0.05)


def test_sheared_threads_are_made_square():
    place = sheared(25, 20)
    image = weave(place, 128, (6, 7))
    places = tf.texture_coordinates(
        tf.estimate_flow(image, image[24:104, 24:104]), image, square=True
    )
    assert drift(places, place(plane(128))) < 0.3
    assert np.ptp(places[..., 0] + place(plane(128)).imag) < 2


def test_pixels_need_not_be_square():
    flow = tf.Flow.from_angles(np.full((8, 16), 30), step=4).replace(pixel_size=(2.0, 1.0))
    rows, cols = np.indices((32, 64))
    assert drift(tf.texture_coordinates(flow), cols - 2j * rows) < 1e-3


def test_each_pixel_goes_to_its_coordinates():
    flow, rows = flow_of(bent), np.indices((SIZE, SIZE), float)[0]
    image = np.dstack([rows, rows.T])
    places, flat = tf.texture_coordinates(flow, image)[9:-9, 9:-9], tf.flatten(image, flow, size=2)
    back = ndimage.map_coordinates(flat[..., 1], np.moveaxis(2 * places, -1, 0), order=1)
    assert back == pytest.approx(rows.T[9:-9, 9:-9], abs=0.05)


def test_what_shrinks_is_not_aliased():
    image = np.sin(2.2 * plane().real)
    flat = tf.flatten(image, tf.Flow.from_angles(np.full((48, 48), 20), step=4), size=0.3)
    assert flat[ndimage.binary_erosion(~flat.mask, iterations=3)].std() < 0.03


def test_resampling_matches_plain_interpolation():
    rng = np.random.default_rng(0)
    image, places = rng.random((9, 7, 2)), np.moveaxis(np.indices((20, 20)), 0, -1) * 0.7 - 2.2

    def taps(at, size):  # Catmull and Rom's, from their matrix
        basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
        return (np.floor(at).astype(int) + np.arange(-1, 3)) % size, (at % 1) ** np.arange(
            4
        ) @ basis

    for (row, col), found in zip(
        places.reshape(-1, 2), resample(image, places, wrap=True).reshape(-1, 2), strict=True
    ):
        (rows, down), (cols, across) = taps(row, 9), taps(col, 7)
        assert found == pytest.approx(down @ (across @ image[np.ix_(rows, cols)]), abs=1e-4)


def test_inverting_matches_the_inverse_matrix_and_leaves_cuts_open():
    matrix, grid = np.array([[1.3, 0.4], [-0.2, 0.9]]), np.moveaxis(np.indices((60, 60)), 0, -1)
    places = grid[:20, :20] @ matrix.T + 5
    places[:, 10:, 1] += 20
    found = invert(places, (60, 60))
    known = np.isfinite(found[..., 0])
    shifts = np.where(found[..., 1:] > 9.5, [5, 25], [5, 5])
    assert found[known] == pytest.approx(
        ((grid - shifts) @ np.linalg.inv(matrix).T)[known], abs=1e-3
    )
    assert known.sum() == pytest.approx(19 * 18 * np.linalg.det(matrix), rel=0.05)


def test_frames_keep_their_dtype_and_may_be_lazy():
    image = np.random.default_rng(0).integers(0, 60000, (2, 32, 32, 3), np.uint16)
    flow = tf.Flow.from_angles(np.stack([np.zeros((8, 8)), np.full((8, 8), 30)]), step=4)
    flat = tf.flatten(da.from_array(image), flow)
    assert (flat.dtype, flat.shape[0], flat.shape[3]) == (np.uint16, 2, 3)
    assert np.array_equal(flat[1].filled(), tf.flatten(image[1], flow.frame(1)).filled())


def test_a_frame_without_points_is_blank():
    flow = tf.Flow.from_angles(np.full((2, 8, 8), [[[np.nan]], [[0]]]), step=4)
    assert tf.flatten(np.ones((2, 32, 32)), flow).count(axis=(1, 2)).astype(bool).tolist() == [0, 1]


def test_bad_input_is_refused():
    flow, image = tf.Flow.from_angles(np.zeros((8, 8)), step=4), np.zeros((32, 32))
    with pytest.raises(ValueError, match="no points"):
        tf.flatten(image, tf.Flow.from_angles(np.full((8, 8), np.nan), step=4))
    with pytest.raises(ValueError, match="memory"):
        tf.texture_coordinates(tf.Flow.from_angles(np.zeros((8, 8)), step=100_000))
    with pytest.raises(ValueError, match="smaller size"):
        tf.flatten(image, flow, size=1e5)
    with pytest.raises(ValueError, match="estimated on"):
        tf.flatten(image[1:], flow)


def test_the_command_writes_what_the_api_gives_and_spares_a_user_s_file(tmp_path):
    image = np.random.default_rng(0).integers(0, 255, (32, 32, 3), np.uint8)
    flow = tf.Flow.from_angles(np.full((8, 8), 30), step=4)
    Image.fromarray(image).save(tmp_path / "a.png")
    flow.save(tmp_path / "a.tflow")
    (tmp_path / "mine.tif").write_text("notes")

    def run(name):
        paths = [str(tmp_path / one) for one in ("a.png", "a.tflow", name)]
        return CliRunner().invoke(app, ["flatten", *paths[:2], "-o", paths[2], "--size", "2"])

    names = "b.png", "b.tif", "b.tif", "mine.tif", "a.png", "b.jpg"
    assert [run(name).exit_code for name in names] == [0, 0, 0, 2, 2, 2]
    flat, png = tf.flatten(image, flow, size=2), np.asarray(Image.open(tmp_path / "b.png"))
    assert np.array_equal(tifffile.imread(tmp_path / "b.tif"), flat.filled())
    assert np.array_equal(png, np.dstack([flat.filled(), 255 * ~flat.mask[..., 0]]))
    assert (tmp_path / "mine.tif").read_text() == "notes"
