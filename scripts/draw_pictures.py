"""Draw the manual's pictures from the project's samples: all of them, or those that are named.

xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/draw_pictures.py [NAME...]
"""

import os
import sys
import tempfile
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""  # napari's defaults, not this user's preferences

import napari
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Rectangle
from PIL import Image
from qtpy.QtTest import QTest
from scipy import ndimage

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.io.images import read_image, read_labels
from napari_textureflow.pictures.backdrop import brightness
from napari_textureflow.pictures.colours import angle_colours, direction_colours
from napari_textureflow.pictures.figures import draw_wheel
from napari_textureflow.pictures.maps import draw_vectors
from napari_textureflow.pictures.pages import Page
from napari_textureflow.pictures.plots import draw_distribution
from napari_textureflow.pictures.strokes import thin
from napari_textureflow.pictures.survey import colour_survey
from napari_textureflow.plugin.launch import PLUGIN

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
WIDTH = 1200  # pixels
INCHES = 9.0
#: Each picture's function writes this file, in an empty working directory.
DRAFT = "draft.png"
PICTURES = {}


def picture(draw):
    PICTURES[draw.__name__.replace("_", "-")] = draw
    return draw


@contextmanager
def panels(*titles):
    """Square axes side by side, saved as the draft."""
    figure = Figure((INCHES, INCHES / len(titles) + 0.3), layout="constrained")
    row = figure.subplots(1, len(titles))
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, size=10)
        axes.set_axis_off()
    yield row
    figure.savefig(DRAFT, dpi=WIDTH / INCHES)


def show(axes, image, flow=None, count=700):
    """An image, or a flow's vectors on it in grey."""
    if flow is None:
        axes.imshow(image if image.ndim == 3 else brightness(image), cmap="gray")
        return
    grey = image.mean(axis=-1) if image.ndim == 3 else image
    axes.imshow(0.6 * brightness(grey), cmap="gray", vmin=0, vmax=1)
    draw_vectors(axes, thin(flow, count=count), INCHES / 3)
    axes.set(xlim=(-0.5, grey.shape[1] - 0.5), ylim=(grey.shape[0] - 0.5, -0.5))


@contextmanager
def window(*names):
    """A real window with these panels, whose screenshot is the draft."""
    viewer = napari.Viewer()
    viewer.window.resize(1400, 900)
    docked = [viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in names]
    yield viewer, *(panel for _, panel in docked)
    docked[-1][0].raise_()
    settle(*(panel for _, panel in docked))
    viewer.fit_to_view()
    QTest.qWait(1500)
    viewer.window.screenshot(DRAFT, flash=False)
    viewer.close()


def settle(*shown):
    QTest.qWait(700)
    for panel in shown:
        while getattr(panel, "busy", panel.runner.busy) or panel.compilation.is_alive():
            QTest.qWait(100)


def run(panel):
    settle(panel)
    panel.run_button.native.click()
    settle(panel)


@cache
def cloth():
    sample = samples.draped_cloth()
    return sample, tf.estimate_flow(sample.image, sample.patch)


@cache
def study():
    folder = Path("study").resolve()
    samples.write_study(folder)
    return folder


def cells():
    """The actin and the labels of one of the study's images."""
    name = "treated/01.ome.tif"
    return read_image(study() / "images" / name).pixels[1], read_labels(study() / "labels" / name)


def rendered(volume, flow, side=400, tilt=50):
    """A volume seen at a slant, each voxel in the colour of its measured direction."""
    dense = flow.dense()
    colours = direction_colours(dense.azimuth, dense.elevation)
    opacity = colours[..., 3] * (ndimage.gaussian_filter(volume, 0.6) - 0.35).clip(0, 1)
    offsets = np.linspace(-0.72, 0.72, side) * len(volume)
    down, right = np.meshgrid(offsets, offsets, indexing="ij")
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    seen, clear = np.zeros((side, side, 3)), np.ones((side, side))
    for depth in offsets[::2]:
        at = np.stack([-depth * cos - down * sin, down * cos - depth * sin, right])
        at += (len(volume) - 1) / 2
        stopped = clear * ndimage.map_coordinates(opacity, at, order=1)
        nearest = tuple(np.rint(at).astype(int).clip(0, len(volume) - 1))
        light = 0.75 - depth / len(volume)
        seen += (light * stopped)[..., None] * colours[nearest][..., :3]
        clear -= stopped
    return seen.clip(0, 1)


@picture
def overview():
    tube = samples.wound_tube().volume
    image = samples.fibres(320, seed=2, wavelength=260).image
    sample, flow = cloth()
    with panels("Fibres", "A draped cloth, from a patch", "A volume") as row:
        show(row[0], image, tf.estimate_flow(image))
        show(row[1], sample.image, flow)
        outline(row[1], sample.patch_box)
        show(row[2], rendered(tube, tf.relax_flow(tf.estimate_volume(tube, voxel_size=1))))


def outline(axes, box):
    top, left, height, width = box
    axes.add_patch(Rectangle((left, top), width, height, fill=False, ec="yellow", lw=2, zorder=9))


@picture
def angles():
    with panels("Counter-clockwise on screen", "A period of 180°", "A period of 360°") as row:
        down, right = np.indices((200, 200)) - 100
        turn = np.radians(30)
        stripes = np.cos((right * np.sin(turn) + down * np.cos(turn)) / 3)
        axes, colour = row[0], 0.8 * angle_colours(30)[:3]
        axes.imshow(stripes, cmap="gray", vmin=-9, vmax=1)
        for end, ink in (((190, 110), "black"), ((30, 190), "black"), ((169, 30), colour)):
            arrow = {"arrowstyle": "->", "lw": 2, "color": ink, "shrinkA": 0}
            axes.annotate("", end, (30, 110), arrowprops=arrow)
        axes.text(190, 126, "x, columns", ha="right")
        axes.text(38, 188, "y, rows")
        axes.add_patch(Arc((30, 110), 150, 150, theta1=-30, theta2=0, lw=1.5))
        axes.text(110, 94, "30°", size=13)
        draw_wheel(row[1], 180)
        draw_wheel(row[2], 360)


@picture
def patches():
    sample, good = cloth()
    boxes = {
        "Good: several repeats": sample.patch_box,
        "Bad: less than a repeat": (100, 250, 13, 13),
        "Bad: mostly the wall": (4, 4, 64, 64),
    }
    with panels(*boxes) as row:
        for axes, box in zip(row, boxes.values(), strict=True):
            patch = samples.Sample(sample.image, patch_box=box).patch
            flow = good if box == sample.patch_box else tf.estimate_flow(sample.image, patch)
            show(axes, sample.image, flow)
            outline(axes, box)
            inset = axes.inset_axes((0.72, 0.02, 0.26, 0.26), xticks=[], yticks=[], zorder=10)
            inset.imshow(patch)
            inset.spines[:].set(color="yellow", linewidth=2)


@picture
def relaxation():
    random = np.random.default_rng(0)
    down, right = np.indices((32, 32))
    truth = np.where(right < 18, np.degrees(np.arctan2(right + 4, down + 2)), 150 - down)
    noisy = truth + random.normal(0, 8, truth.shape)
    noisy = np.where(random.random(truth.shape) < 0.25, random.uniform(0, 180, truth.shape), noisy)
    noisy[18:23, 6:11] = np.nan
    true, before = (tf.Flow.from_angles(one, step=8) for one in (truth, noisy))
    flows = true, before, tf.relax_flow(before)
    with panels("The true flow", "With noise, outliers and a hole", "Relaxed") as row:
        for axes, flow in zip(row, flows, strict=True):
            show(axes, np.zeros(flow.image_shape), flow, count=truth.size)


@picture
def cell_alignment():
    actin, labels = cells()
    flow = tf.estimate_flow(actin, pixel_size=0.3, unit="µm")
    Page(flow, actin, labels).save_regions(DRAFT, tf.summarize(flow, labels), "order_parameter")


@picture
def boundary():
    image = samples.fibres(256).image
    flow = tf.estimate_flow(image, pixel_size=0.5, unit="µm")
    edge = tf.Shape([(0, 100), (255, 140)], closed=False)
    Page(flow, image, [edge]).save_boundary(DRAFT, band=10)


@picture
def surfaces():
    sample, flow = cloth()
    flat = tf.flatten(sample.image, flow, square=True)
    with panels("The image", "Flattened", "Retextured") as row:
        show(row[0], sample.image)
        show(row[1], flat.filled(255))
        show(row[2], tf.retexture(sample.image, flow, samples.tiled_fan(256).patch))


@picture
def defects():
    film = samples.moving_defects()
    flow = tf.estimate_flow(film.image, pixel_size=film.pixel_size, unit="µm")
    tracks = tf.track_defects(flow, frame_interval="2 min")
    counts = tf.count_defects(flow, tracks, frame_interval="2 min")
    Page(flow, film.image, frame=6).save_defects(DRAFT, tracks, counts)


@picture
def survey():
    image = samples.fibres(320).image
    flow = tf.estimate_flow(image)
    figure = Figure((INCHES, 3.3), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(1, 1.8))
    axes = left.add_subplot()
    axes.set_axis_off()
    show(axes, colour_survey(flow, image))
    draw_distribution(right, tf.angle_distribution(flow), centred=True)
    figure.savefig(DRAFT, dpi=WIDTH / INCHES)


@picture
def window_cells():
    actin, labels = cells()
    place = {"scale": (0.3, 0.3), "units": ("µm", "µm")}
    with window("Estimate flow", "Analyze") as (viewer, estimate, analyze):
        viewer.add_image(actin, name="actin", **place)
        regions = viewer.add_labels(labels, name="cells", **place)
        regions.contour = 1
        run(estimate)
        analyze.regions.value = regions


@picture
def window_study():
    with window("Study") as (_, panel):
        panel.form.choose(study() / "images", study() / "labels", "actin")
        run(panel)
        panel.table.row_clicked.emit(panel.table.frame.iloc[0].to_dict())


@picture
def window_patch():
    with window("Select patch", "Estimate flow") as (viewer, _, estimate):
        viewer.open_sample(PLUGIN, "woven_spiral")
        run(estimate)


@picture
def window_volume():
    with window("Estimate flow", "Analyze") as (viewer, estimate, analyze):
        viewer.open_sample(PLUGIN, "wound_tube")
        run(estimate)
        viewer.dims.ndisplay = 3
        viewer.layers["wound tube"].opacity = 0.5
        viewer.scene.camera.angles = (0, 8, 14)
        analyze.boxes.controls["axis"].value = "z"


def main():
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in sys.argv[1:] or PICTURES:
            PICTURES[name]()
            with Image.open(DRAFT) as draft:
                draft.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
                path = FOLDER / f"{name}.jpg"
                draft.convert("RGB").save(path, quality=82, subsampling=0, optimize=True)
            print(f"{path.name}: {path.stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    main()
