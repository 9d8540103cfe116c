"""What each part of the engine without a patch gains: the same images, with one part left out.

    python benchmarks/fibre_ablation.py

Every figure is a mean error, so less is better. The images are generated.
"""

import io
from contextlib import nullcontext
from functools import cache
from unittest.mock import patch

import numpy as np
from PIL import Image
from scipy import ndimage, stats

import napari_textureflow as tf
from napari_textureflow import samples
from napari_textureflow.core.angles import difference, to_vector
from napari_textureflow.engine.fibres import directions, fibres, marks, selection, significance

SIZE = 384
ROWS, COLS = np.indices((SIZE, SIZE))


def noise(seed, sigma=0.0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=ROWS.shape), sigma)
    return values / values.std()


def straight(angles, seed=0):
    """Fibres 3 pixels wide and 80 long, each about 1 high."""
    starts = np.random.default_rng(seed).uniform(0, SIZE, (len(angles), 2))
    points = (starts + np.arange(0, 80, 1 / 6)[:, None, None] * to_vector(angles)) % SIZE
    fine = np.zeros((3 * SIZE, 3 * SIZE))
    np.add.at(fine, tuple((3 * points).astype(int).T), 4.5)
    return ndimage.gaussian_filter(fine, 3.6, mode="wrap")[1::3, 1::3]


def as_jpeg(image):
    Image.fromarray(np.rint(image).clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    return np.array(Image.open(file))


@cache
def images():
    angles = 60 + np.degrees(stats.vonmises.ppf(np.linspace(0.001, 0.999, 500), 2)) / 2
    order = abs(np.exp(2j * np.radians(angles)).mean())
    plain = straight(angles) + 0.1 * noise(0)
    disc = np.hypot(ROWS - SIZE / 2, COLS - SIZE / 2)
    island = straight(np.full(500, 40.0)) * (disc < 60)
    bar = np.where((np.arange(40)[:, None] // 14 == 1) & (COLS[0] % 9 < 2), 5.0, 0)
    stripes, ring = np.sin((ROWS + 0.6 * COLS) / 1.5), np.exp(-((disc - 24) ** 2) / 23)
    seams = COLS % 96 > 1
    known_order = [
        (plain, order),
        (ndimage.gaussian_filter(plain + 0.3 * noise(1), (0.3, 1)), order),
        (plain + 0.3 * noise(2)[:, :1], order),
        (np.vstack([plain + 2, bar]), order),
        ((plain + 1) * seams, order),
        (plain + ndimage.gaussian_filter(600.0 * (noise(3) > 3.7), 2), order),
        (straight(np.full(300, 30.0)) + 8 * straight(np.full(9, 120.0), 1) + noise(4) / 20, 0.94),
        (island + 0.1 * noise(5), 1.0),
    ]
    empty = [
        (stripes * (disc > 30) + 0.1 * noise(11), disc < 20),
        ((1 + 0.1 * noise(12)) * seams, disc > 0),
        (island + 0.1 * noise(6) + 0.1 * noise(7)[:, :1], disc > 85),
        (as_jpeg(200 - 60 * island + 1.5 * noise(8)), disc > 85),
        (as_jpeg(120 - 60 * island + 6 * noise(15)), disc > 85),
        (np.rint(100 + ROWS / 6 + COLS / 15), disc > 0),
        (island + 0.1 * noise(9) + 0.5 * (ROWS > COLS / 3 + 20), disc > 85),
        (
            straight(np.full(3, 20.0)) + 0.02 * noise(10),
            ndimage.distance_transform_edt(straight(np.full(3, 20.0)) < 0.3) > 20,
        ),
    ]
    options = {}, {"width": 10}, {"noise": 1.0}, {"wavelength": 40}, {"density": 0.15}
    generated = [samples.fibres(SIZE, seed=1, **one) for one in options]
    around = np.degrees(np.arctan2(COLS - SIZE / 2, ROWS - SIZE / 2))
    middle = np.s_[92:-92, 92:-92]
    known_angles = [
        *((one.image, one.angles[0]) for one in generated),
        (stripes + 8 * noise(13), np.full(ROWS.shape, np.degrees(np.arctan(0.6)))),
        ((ring + 0.05 * noise(14))[middle], np.where(ring > 0.9, around, np.nan)[middle]),
    ]
    return known_order, empty, known_angles


def errors():
    known_order, empty, known_angles = images()
    orders = [
        tf.summarize(tf.estimate_flow(image))["order_parameter"].item() - truth
        for image, truth in known_order
    ]
    invented = [
        np.isfinite(tf.estimate_flow(image).dense().angle[where]).mean() for image, where in empty
    ]
    turns = [
        abs(difference(tf.estimate_flow(image).dense().angle, truth))[np.isfinite(truth)]
        for image, truth in known_angles
    ]
    stripes = tf.estimate_flow(np.sin((ROWS + 0.6 * COLS)[:128, :128] / 5)).angle
    return [
        np.exp(np.mean([np.log(np.nanmean(one)) for one in turns if np.isfinite(one).any()])),
        np.nanmax(abs(difference(stripes, np.degrees(np.arctan(0.6))))),
        100 * np.mean([np.isnan(one).mean() for one in turns]),
        100 * np.mean(invented),
        100 * np.abs(orders).mean(),
    ]


def band_with(**changes):
    """Every band, with some of its planes replaced by what a function of it gives."""
    original = fibres.filter_band

    def changed(*arguments):
        band = original(*arguments)
        return band._replace(**{name: change(band) for name, change in changes.items()})

    return patch.object(fibres, "filter_band", changed)


def without_swell(band):
    return np.concatenate([band.around[:2], 0 * band.around[2:]])


def without_bends(band):
    """The noise around each cell is taken to be the cell's own."""
    weight, _, *harmonics = band.around
    return np.stack([weight, weight * (np.log(band.noise[0]) - np.euler_gamma), *harmonics])


def alone():
    original = fibres.find_elements
    return patch.object(
        fibres, "find_elements", lambda band, _, __, floor: original(band, None, None, floor)
    )


def trusting(which):
    """Take every vote (0) or every length (1) for more than noise."""
    original = fibres.beyond_chance

    def changed(*arguments):
        shares = original(*arguments)
        shares[which][:] = 1
        return shares

    return patch.object(fibres, "beyond_chance", changed)


def no_turn(narrow, wide, heights, means, size, out, start, stop):
    """Two windows never differ by more than chance."""
    out[0, start:stop], out[1, start:stop] = 0, 1


WITHOUT = {
    "Nothing": nullcontext(),
    "Masking of drawn marks": patch.object(marks, "without_drawings", np.copy),
    "Removal of scan lines": patch.object(
        marks, "remove_scan_lines", lambda plane: np.zeros(len(plane))
    ),
    "JPEG's noise floor": patch.object(marks, "_SPARSE", 0.0),
    "The floor of rounding": patch.object(marks, "_COARSEST_ROUNDING", 0.0),
    "Clipping of dirt": patch.object(marks, "_DIRT", 0.0),
    "The test for edges": band_with(ground=lambda band: 0 * band.ground),
    "The broad swell as noise": band_with(around=without_swell),
    "The noise around a bend": band_with(around=without_bends),
    "The structure tensor": band_with(tensor=lambda band: 0 * band.tensor),
    "Comparing adjacent sizes": alone(),
    "The false counts of noise": trusting(1),
    "Weighing each band's votes": trusting(0),
    "Wide windows of evidence": patch.object(significance, "_PER_OCTAVE", 0.0),
    "Filling in among fibres": patch.object(selection, "_AMONG", np.inf),
    "Counted fibres as evidence": patch.object(selection, "_CROSSED", np.inf),
    "The test for gaps": patch.object(selection, "_GAP", 0.0),
    "The plane fit": patch.object(directions, "_turn_of_plane", lambda asked, *_: 0 * asked[:1]),
    "Narrowing the window": patch.object(directions, "_compare", no_turn),
}


def main():
    print("| Left out | Angle, ° | At a border, ° | Unanswered, % | Invented, % | Order, 0.01 |")
    print("|---|--:|--:|--:|--:|--:|")
    rows = {}
    for name, change in WITHOUT.items():
        with change:
            rows[name] = np.round(errors(), 1)
        cells = (
            f"**{value}**" if value > 1.2 * whole else f"{value}"
            for value, whole in zip(rows[name], rows["Nothing"], strict=True)
        )
        print(f"| {name}", *cells, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    main()
