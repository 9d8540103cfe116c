import numpy as np
import pytest
from common import compiled
from patch import naive
from scipy import ndimage

from napari_textureflow.compute.blas import serial_blas
from napari_textureflow.core import warps
from napari_textureflow.core.lattice import Lattice
from napari_textureflow.engine.patch import growth, look, mismatch, poses, repeats, spectrum
from napari_textureflow.engine.patch.anchor import Fingerprint
from napari_textureflow.engine.patch.fitting import Warp, fit_planes
from napari_textureflow.engine.patch.grids import Plane
from napari_textureflow.engine.patch.places import NO_PLACES, Places, compare_places, middles
from napari_textureflow.engine.patch.registration import Registrar
from napari_textureflow.engine.patch.scale_space import ScaleSpace
from napari_textureflow.engine.patch.windows import TAPER, Windows, surrounding_contrast


def mottle(shape=(64, 64), seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return (smooth / smooth.std()).astype(np.float32)


def space_of(pixels):
    return ScaleSpace.of(Plane.whole(pixels.astype(np.float32)), 4)


def windows_of(pixels, positions, matrix=((1.0, 0), (0, 1))):
    positions = np.reshape(positions, (-1, 2))
    return Windows.of(space_of(pixels), positions, np.tile(matrix, (len(positions), 1, 1)))


def scattered(count, side=64):
    return np.random.default_rng(0).uniform(17, side - 18, (count, 2))


def spectrum_of(pixels, positions):
    return spectrum.Spectrum.of(lambda pose: windows_of(pixels, positions, poses.to_matrices(pose)))


def test_a_tile_has_the_whole_planes_grid():
    whole = Plane.whole(mottle((101, 90)))
    tile = Plane(whole.pixels[33:, 20:], (whole.centre[0] - 33, whole.centre[1] - 20))
    every, some = whole.grid(6.4), tile.grid(6.4)
    skipped = np.subtract(every.shape, some.shape)
    np.testing.assert_allclose(
        np.add(some.positions, (33, 20)), every.positions[skipped[0] :, skipped[1] :]
    )


def test_poses_and_stored_warps_give_their_matrices_back():
    some = np.random.default_rng(0).uniform(-1, 1, (50, 4))
    matrices = poses.to_matrices(some)
    products = poses.to_matrices(poses.composed(some, some[::-1].copy()))
    np.testing.assert_allclose(products, matrices @ matrices[::-1], atol=1e-12)
    rotation = warps.seen_direction(matrices, 20) - 20
    stored, (longest, shortest) = warps.decompose(matrices, rotation), np.linalg.svd(matrices).S.T
    np.testing.assert_allclose(stored["stretch"], longest / shortest)
    np.testing.assert_allclose(stored["scale"] ** 2, np.linalg.det(matrices))
    np.testing.assert_allclose(warps.compose(stored, rotation), matrices, atol=1e-12)
    turned = matrices @ naive.turning(-90)
    np.testing.assert_allclose(warps.compose(stored, rotation - 90), turned, atol=1e-12)


@pytest.mark.parametrize("place", [(30.3, 25.6), (4.2, 30.1)])
def test_a_fine_window_interpolates_the_pixels(place):
    image, matrix = mottle(), naive.turning(25) @ [[0.9, 0.3], [0, 0.6]]
    seen, found = naive.window(image, place, matrix), windows_of(image, place, matrix)
    weights = TAPER**2 * np.isfinite(seen)
    centred = np.nan_to_num(seen - np.average(np.nan_to_num(seen), weights=weights))
    deviation = np.average(centred**2, weights=weights) ** 0.5
    far_from_the_cut = ndimage.binary_erosion(
        np.isfinite(seen).reshape(32, 32), np.ones((3, 3)), 12, border_value=1
    ).ravel()
    np.testing.assert_allclose(
        found.samples[0][far_from_the_cut], (centred / deviation)[far_from_the_cut], atol=0.02
    )
    assert not found.samples[0][np.isnan(seen)].any()
    assert found.contrast[0] == pytest.approx(deviation, rel=1e-4)
    assert found.trust[0] == pytest.approx((weights.sum() / np.sum(TAPER**2)) ** 4, rel=1e-4)


def test_a_coarse_window_sees_a_blurred_image():
    image, matrix = mottle((200, 200)), 4.7 * np.eye(2)
    found = windows_of(image, (99, 100), matrix)
    blurred = ndimage.gaussian_filter(image, (found.blur[0] ** 2 - 0.25) ** 0.5)
    assert found.blur[0] == pytest.approx(2)
    assert np.corrcoef(found.samples[0], naive.window(blurred, (99, 100), matrix))[0, 1] > 0.995


def test_a_spectrum_is_the_root_of_the_gradients_amplitudes():
    windows = windows_of(mottle(), (30, 31))
    down, right = np.indices((32, 32)).reshape(2, -1)
    waves = np.exp(2j * np.pi * spectrum.FREQUENCIES.T @ [right, -down])
    amplitudes = abs(waves @ (windows.samples[0] * TAPER)) * np.hypot(*spectrum.FREQUENCIES)
    expected = np.sqrt(amplitudes / amplitudes.sum())
    np.testing.assert_allclose(spectrum.spectra(windows)[0], expected, atol=1e-4)


def test_the_spectral_match_is_a_partial_correlation():
    positions = scattered(9)
    image = mottle() + naive.stripes(20, 7, (64, 64))
    own = spectrum_of(image, positions)
    windows = windows_of(image + mottle(seed=1), positions)
    radii = np.hypot(*spectrum.FREQUENCIES)
    smooth = np.exp(-own.blur * (np.pi * radii) ** 2) * np.array([radii**0, radii])
    expected = [
        naive.partial_correlation(one, own.terms[0], smooth) for one in spectrum.spectra(windows)
    ]
    found, _ = spectrum.compare_spectra(own, windows)
    np.testing.assert_allclose(found.match, np.square(expected), atol=0.01)


@pytest.mark.parametrize("by_places", [False, True])
def test_registration_recovers_an_affine_warp(by_places):
    plaid = sum(naive.stripes(*wave, (96, 96)) for wave in [(0, 7), (80, 9), (130, 5)])
    patch = mottle((96, 96)) if by_places else plaid
    truth = np.array([0.35, 0.15, 0.2, -0.15])
    image = naive.under(patch, poses.to_matrices(truth))
    spots = Lattice((40, 40), (1.5, 1.5), (18.0, 18.0)).positions
    places = Places.of(windows_of(patch, spots), False, 0.0) if by_places else NO_PLACES
    registrar = Registrar(space_of(image), 1.0, spectrum_of(patch, spots[::4, ::4]), places)
    positions = Lattice((3, 3), (6.0, 6.0), (42.0, 42.0)).positions.reshape(-1, 2)
    found = np.tile(truth + np.array([0.08, -0.06, -0.08, 0.08]), (9, 1))
    for _ in range(4):
        found = registrar.register(positions, found).poses
    assert abs(found - truth).max() < 0.04


def test_the_best_place_favours_no_size_in_another_piece_of_the_texture():
    spots = Lattice((24, 24), (2.5, 2.5), (18.0, 18.0)).positions
    places = Places.of(windows_of(mottle((96, 96)), spots), True, 0.0)
    others = Lattice((20, 20), (13.0, 13.0), (20.0, 20.0)).positions
    found, _ = compiled(compare_places)(places, windows_of(mottle((300, 300), seed=1), others))
    step = np.linalg.solve(found.normal.sum(axis=-1), found.gradient.sum(axis=-1))
    assert abs(step[poses.SIZE]) < 0.01


def test_the_gap_to_the_best_place_is_regressed_on_the_nuisances():
    places = Places.of(windows_of(mottle((96, 96)), scattered(203, 96)), True, 0.0)
    windows, expected = windows_of(mottle(seed=1), scattered(21)), []
    for seen in middles(windows)[0] @ places.basis.T:
        unit, best = seen / np.linalg.norm(seen), places.features[np.argmax(places.features @ seen)]
        mean = (unit + best) / np.linalg.norm(unit + best)
        design = np.array([mean, *(places.derivatives @ mean).reshape(7, -1)[:3]])
        shared = design @ (unit - best)
        explained = shared @ np.linalg.solve(design @ design.T + 1e-3 * np.eye(4), shared)
        expected.append(seen @ seen * (unit @ best + explained / 2) ** 2)
    found, _ = compiled(compare_places)(places, windows)
    np.testing.assert_allclose(found.match, expected, atol=1e-4)


def test_registration_does_not_depend_on_which_windows_come_together():
    windows_under = windows_of(mottle((96, 96)), scattered(100, 96))
    own = spectrum_of(mottle(), scattered(9)), Places.of(windows_under, True, 0.0)
    registrar = Registrar(space_of(mottle(seed=1)), 1.0, *own)
    random = np.random.default_rng(0)
    positions, tried = random.uniform(-20, 80, (150, 2)), random.normal(0, 0.3, (150, 4))
    every, some = (registrar.register(positions[at:], tried[at:]) for at in (0, 137))
    for whole, part in zip(every, some, strict=True):
        assert np.isfinite(whole).all()
        np.testing.assert_array_equal(whole[137:], part)


def test_beside_a_texture_one_half_of_a_window_is_blank():
    image = np.where(np.arange(96) < 48, mottle((96, 96)), 0)
    windows = windows_of(image, [(48, 24), (48, 50)])
    within, beside = (compiled(surrounding_contrast)(windows, index) for index in (0, 1))
    assert within > windows.contrast[0] / 2
    assert beside < windows.contrast[1] / 100


def test_a_node_tries_the_mean_of_the_neighbours_that_agree_with_the_best():
    turns = np.array([0, 0.1, np.pi - 0.04, 1.5, 0.2, 0])  # the last is beyond the border
    known, tried = poses.similarity(turns), np.full((5, 4), np.nan)
    fresh, settled = np.array([np.inf, -2, np.inf, -1, np.inf, np.inf]), np.arange(6) % 4 > 0
    arguments = np.array([0]), np.array([[1, 2, 3, 4, 5]]), fresh, settled, known, tried
    assert growth._propose(*arguments).all()
    np.testing.assert_allclose(tried[0], [0.03, 0, 0, 0], atol=1e-12)
    assert not growth._propose(*arguments).any()


def test_a_residual_is_whitened_once_what_is_unknown_is_filled_in():
    random, size = np.random.default_rng(0), len(mismatch._CENTRE)
    windows = random.normal(size=(19, size)).astype(np.float32)
    windows[3, :50] = windows[18, 20:] = np.nan
    whitening = (0.7 * np.eye(size) + random.normal(0, 0.01, (size, size))).astype(np.float32)
    whitening = (whitening + whitening.T) / 2
    expected = [naive.residual(one, whitening, mismatch._CENTRE) for one in windows]
    found = mismatch._residuals(windows, whitening, whitening @ whitening)
    np.testing.assert_allclose(found.T, expected, rtol=1e-3)


@pytest.mark.parametrize("alternate", [False, True])
def test_a_profile_keeps_the_sign_of_edges_unless_they_alternate(alternate):
    rows, cols = np.indices((40, 24))
    samples = np.float32(np.sin(rows / 2) * (-1) ** (cols // 4 * alternate))[None]
    samples[0, 30:, 5:] = np.nan
    slopes = np.diff(samples[0, :30], axis=0)
    expected = np.mean(abs(slopes) if alternate else slopes, axis=1)
    found = repeats._edges(samples)[0]
    np.testing.assert_allclose(found[:29], expected - expected.mean(), atol=1e-5)
    assert np.isnan(found[29:]).all()


def test_a_patch_is_located_by_its_very_pixels():
    image = mottle((90, 120))
    fingerprint = Fingerprint.of(3 * image[31:70, 12:44] + 5, shrink=1)
    assert fingerprint.locate(Plane.whole(image)).tolist() == [31, 12]
    for other in (mottle(seed=1), -image, 0 * image, image[:20]):
        assert fingerprint.locate(Plane.whole(other)) is None


@pytest.mark.parametrize("sigma", [2, 3])
def test_evidence_is_shared_among_points_that_look_alike(sigma):
    random = np.random.default_rng(0)
    values, weights = random.uniform(0.1, 1, (2, 9, 12)).astype(np.float32)
    features = random.normal(0, 0.3, (6, 9, 12)).astype(np.float32)
    expected = [naive.bilateral(values, weights, features, *at, sigma) for at in np.ndindex(9, 12)]
    found = look.share(values, weights, features, sigma)
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-5)


def test_consensus_drops_a_lone_pose_and_keeps_an_edge():
    grid, truth = Lattice.of_pixels((8, 8)), poses.similarity(np.indices((8, 8))[1] // 4)
    seen = truth.copy()
    seen[2, 1] = 1
    np.testing.assert_allclose(Warp.by_consensus(grid, seen, np.pi).poses, truth.reshape(-1, 4))


@pytest.mark.parametrize(("turn", "period"), [(np.pi / 2, np.pi), (np.pi, 2 * np.pi)])
def test_an_island_takes_the_poses_around_it_and_a_long_strip_keeps_its_own(turn, period):
    kept = poses.similarity(np.tile(np.arange(12) == 8, (20, 1)) * turn)
    seen = kept.copy()
    seen[:3, 2:4, poses.TURN] = turn
    warp = Warp.flat(Lattice.of_pixels((20, 12)), seen, period).without_islands(16)
    np.testing.assert_allclose(warp.poses, kept.reshape(-1, 4), atol=1e-6)


def test_the_fit_is_weighted_least_squares_while_there_are_no_outliers():
    random = np.random.default_rng(0)
    values = random.normal(0, 0.005, (9, 11)) + 0.004 * np.arange(11)
    values, weights = values.astype(np.float32), random.uniform(0.2, 1, (9, 11)).astype(np.float32)
    planes, _ = fit_planes(values, weights, np.zeros((9, 11, 3), np.float32), np.pi, 1.5)
    expected = [naive.plane_value(values, weights, *at, 1.5, 3) for at in np.ndindex(9, 11)]
    np.testing.assert_allclose(planes[..., 0].ravel(), expected, atol=1e-4)


def test_a_warp_crosses_the_period_and_keeps_a_discontinuity():
    def truth(lattice):
        rows, cols = np.moveaxis(lattice.positions, -1, 0)
        return (2.9 + 0.01 * rows + 1.5 * (cols > 30)) % np.pi

    coarse, fine = (
        Lattice((16, 16), (4.0, 4.0), (0.0, 0.0)),
        Lattice((40, 40), (1.5, 1.5), (0.2, 0.2)),
    )
    seen = poses.similarity(truth(coarse).ravel())
    warp = Warp.flat(coarse, seen).fitted(seen, np.ones(4), (1.2, 2.4))
    assert abs(np.sin(warp.on(fine).poses[:, 0] - truth(fine).ravel())).max() < 0.003


def test_the_limit_on_blas_lasts_until_its_last_user_leaves():
    from threadpoolctl import threadpool_info, threadpool_limits

    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        before, first, second = threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == before
