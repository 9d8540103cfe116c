import numpy as np
import pytest

from napari_textureflow import Flow
from napari_textureflow.core import angles, warps
from napari_textureflow.pictures.colours import angle_colours, angle_palette, colour_wheel
from napari_textureflow.pictures.strokes import all_lines, strokes, thin


def test_colours_go_once_around_in_a_period():
    np.testing.assert_allclose(angle_colours(10), angle_colours(190), atol=1e-6)
    np.testing.assert_allclose(angle_colours(10), angle_colours(5, 90), atol=1e-6)
    assert angle_colours([0, 60, 120])[:, :3].argmax(axis=1).tolist() == [0, 1, 2]
    assert angle_colours(np.nan)[3] == 0
    np.testing.assert_allclose(angle_palette(5), angle_colours([0, 45, 90, 135, 180]), atol=1e-6)


def test_the_wheel_has_each_direction_s_colour():
    wheel = colour_wheel(101)
    np.testing.assert_allclose(wheel[20, 80], angle_colours(45), atol=1e-5)
    assert wheel[50, 50, 3] == wheel[0, 0, 3] == 0


@pytest.mark.parametrize("shape", [(500, 500), (90, 1000), (2, 40_000)])
def test_thinning_keeps_a_readable_number(shape):
    assert 300 < thin(Flow.from_angles(np.zeros(shape))).angle.size < 3200


def test_a_small_flow_is_shown_whole():
    flow = Flow.from_angles(np.zeros((20, 30)), step=4)
    assert thin(flow).lattice == flow.lattice


def test_panning_keeps_the_same_points_and_only_those_in_view():
    flow = Flow.from_angles(np.zeros((500, 500)), step=2)
    here, there = (thin(flow, (top, 100, top + 400, 500)).lattice for top in (50, 63))
    assert set(there.rows[there.rows < 450]) <= set(here.rows)
    assert 50 <= here.rows[0] < 60
    assert 490 < here.cols[-1] <= 500


@pytest.mark.parametrize("top", [-500, 500])
def test_a_view_beside_the_flow_has_no_vectors(top):
    flow = Flow.from_angles(np.zeros((50, 50)))
    assert strokes(thin(flow, (top, 0, top + 100, 100)))[0].shape == (0, 2, 2)


def test_strokes_are_centred_and_physical_for_every_direction():
    flow = Flow.from_angles([[30, np.nan]], [[120, np.nan]], step=4).replace(pixel_size=(2, 1))
    (ends, colours, _), angle = strokes(flow), [30, 120]
    np.testing.assert_allclose(colours, angle_colours(angle), atol=1e-6)
    np.testing.assert_allclose(ends.mean(axis=1), [flow.positions[0, 0]] * 2)
    np.testing.assert_allclose(angles.from_vector(ends[:, 1] - ends[:, 0], (2, 1)), angle, 1e-5)


@pytest.mark.parametrize(("period", "count"), [(90, 2), (60, 3), (120, 3), (180, 1), (360, 1)])
@pytest.mark.parametrize("turn", [-20, 20])
def test_every_family_is_drawn_as_it_lies_wherever_the_angle_wraps(period, count, turn):
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    warp = np.array([[[cos, -sin], [sin, cos]]]) @ [[1, 0.5], [0, 0.8]]
    seen = np.concatenate([warps.seen_direction(warp, k * period) for k in range(count)])
    arrays = warps.decompose(warp, seen[:1]) | {"angle": seen[:1] % period}
    owner, angle = all_lines(arrays, np.array([period]))
    assert owner.tolist() == [0] * count
    np.testing.assert_allclose(np.sort(angle % 180), np.sort(seen % 180))
