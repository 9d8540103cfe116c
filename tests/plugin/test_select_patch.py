import numpy as np
import pytest
from common import angle_error
from plugin.conftest import PATIENCE_MS
from plugin.geometry import rectangle

from napari_textureflow.plugin.layer_flow import flow_of
from napari_textureflow.plugin.layers.patches import cut_patches, drawn_textures
from napari_textureflow.plugin.panels.estimate import EstimateFlow
from napari_textureflow.plugin.panels.select_patch import SelectPatch


@pytest.fixture
def cards(qtbot):
    """Waits until a panel describes this many textures, and returns what it says."""

    def texts(panel, count):
        qtbot.waitUntil(lambda: len(panel.cards) == count, timeout=PATIENCE_MS)
        return [card.text.value for card in panel.cards]

    return texts


def test_one_click_gives_a_layer_to_draw_on(viewer, open_panel, press, stripes):
    image = viewer.add_image(stripes(), scale=(2, 2), units="um")
    panel = open_panel(SelectPatch)
    press(panel, panel.draw_button)
    press(panel, panel.draw_button)
    _, shapes = viewer.layers
    assert viewer.layers.selection.active is shapes
    assert shapes.mode == "add_rectangle"
    assert shapes.units == image.units
    assert shapes.current_face_color == "#00000000"


def test_without_an_image_it_says_so(open_panel, press):
    panel = open_panel(SelectPatch)
    assert "Open an image" in press(panel, panel.draw_button)


def test_shapes_are_one_texture_until_another_is_started(viewer, open_panel, press, cards, stripes):
    viewer.add_image(np.hstack([stripes(30), stripes(100, spacing=5)]))
    panel = open_panel(SelectPatch)
    press(panel, panel.draw_button)
    shapes = viewer.layers[-1]
    shapes.add_rectangles([rectangle(0, 0, 40, 40), rectangle(50, 50, 90, 90)])
    assert "2 examples" in cards(panel, 1)[0]
    press(panel, panel.another_button)
    shapes.add_ellipses([rectangle(10, 150, 80, 230)])
    texts = cards(panel, 2)
    directions = [float(text.split("Direction ")[1].split("°")[0]) for text in texts]
    assert angle_error(directions, [30, 100]).max() <= 2
    assert all("Symmetry 180°" in text for text in texts)
    assert len(np.unique(shapes.edge_color, axis=0)) == 2

    estimate = open_panel(EstimateFlow)
    press(estimate, estimate.run_button)
    assert len(flow_of(estimate.result.layer).textures) == 2
    assert any(layer.name.startswith("texture: ") for layer in viewer.layers)


@pytest.mark.parametrize(
    ("box", "problem"),
    [((5, 5, 9, 9), "too small"), ((10, 140, 60, 200), "flat"), ((-90, 0, -40, 50), "inside")],
)
def test_a_bad_patch_is_explained(viewer, open_panel, press, cards, stripes, box, problem):
    viewer.add_image(np.hstack([stripes(), np.zeros((96, 96))]))
    panel, estimate = open_panel(SelectPatch), open_panel(EstimateFlow)
    press(panel, panel.draw_button)
    assert "has no patch" in press(estimate, estimate.run_button)
    viewer.layers[-1].add_rectangles([rectangle(*box)])
    assert problem in cards(panel, 1)[0]
    assert problem in press(estimate, estimate.run_button)


def test_the_symmetry_can_be_overruled(viewer, open_panel, press, cards, stripes):
    image = viewer.add_image(stripes())
    panel = open_panel(SelectPatch)
    press(panel, panel.draw_button)
    shapes = viewer.layers[-1]
    shapes.add_rectangles([rectangle(0, 0, 40, 40)])
    cards(panel, 1)
    panel.cards[0].symmetry.value = 360.0
    assert cut_patches(drawn_textures(viewer, shapes, image))[0].period == 360


def test_a_grey_patch_from_another_image_works_on_colour(viewer, open_panel, press, stripes):
    grey = viewer.add_image(stripes(0), name="grey")
    panel = open_panel(SelectPatch)
    press(panel, panel.draw_button)
    shapes = viewer.layers[-1]
    shapes.add_rectangles([rectangle(10, 10, 60, 60)])
    grey.name = "renamed"
    colour = viewer.add_image(stripes(50)[..., None] * [1, 0.6, 0.2], rgb=True)

    estimate = open_panel(EstimateFlow)
    estimate.image.value, estimate.patches.value = colour, shapes
    press(estimate, estimate.run_button)
    assert np.nanmedian(angle_error(flow_of(estimate.result.layer).rotation, 50)) < 2

    viewer.layers.remove(grey)
    assert "has been deleted" in press(estimate, estimate.run_button)


def test_the_direction_can_be_set(viewer, open_panel, press, cards, stripes, qtbot):
    image = viewer.add_image(stripes(30))
    panel = open_panel(SelectPatch)
    press(panel, panel.draw_button)
    shapes = viewer.layers[-1]
    shapes.add_rectangles([rectangle(10, 10, 70, 70)])
    cards(panel, 1)
    for typed, shown in [("north", "in degrees"), ("120", "Direction 120°"), ("", "Direction 30°")]:
        panel.cards[0].direction.value = typed
        panel.cards[0].direction.native.editingFinished.emit()
        qtbot.waitUntil(lambda s=shown: s in panel.cards[0].text.value, timeout=PATIENCE_MS)
        (patch,) = cut_patches(drawn_textures(viewer, shapes, image))
        assert patch.direction == pytest.approx(120 if typed == "120" else 30, abs=0.5)
