"""The entries of File > Open Sample. A texture's sample comes with a patch drawn on it."""

from functools import partial

import numpy as np

from .. import samples
from ..core.units import unit_registry
from .layers.origin import VOLUME_KEY
from .layers.patches import patch_layer_options
from .layers.placement import LayerData
from .qt.compilation import compile_shapes
from .qt.jobs import wait_for


def _layers(name: str) -> list[LayerData]:
    """The image of the function of this name in `samples`, and its patch if it has one."""

    def prepare() -> samples.Sample:
        made: samples.Sample = getattr(samples, name.replace(" ", "_"))()
        if made.patch_box is not None:
            compile_shapes()
        return made

    unit_registry()  # loaded here, since napari would use it half loaded
    sample = wait_for("Making the sample. The first time, this has to compile.", prepare)
    if sample is None:
        return []
    layers: list[LayerData] = [(sample.image, {"name": name}, "image")]
    if sample.patch_box is not None:
        top, left, height, width = sample.patch_box
        corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * (height, width) + (top, left) - 0.5
        layers.append(([corners], patch_layer_options(name, sample.image.shape[:2]), "shapes"))
    return layers


def moving_defects() -> list[LayerData]:
    """The film, with its pixel size and its frame interval."""
    unit_registry()
    if (film := wait_for("Making the sample.", samples.moving_defects)) is None:
        return []
    options = {
        "name": "film",
        "scale": (film.frame_interval, film.pixel_size, film.pixel_size),
        "units": ("min", "µm", "µm"),
        "axis_labels": ("t", "y", "x"),
    }
    return [(film.image, options, "image")]


def wound_tube() -> list[LayerData]:
    """The volume, marked so that Estimate offers to measure it as one."""
    unit_registry()
    if (tube := wait_for("Making the sample.", samples.wound_tube)) is None:
        return []
    options = {
        "name": "wound tube",
        "units": ("µm",) * 3,
        "axis_labels": ("z", "y", "x"),
        "metadata": {VOLUME_KEY: True},
    }
    return [(tube.volume, options, "image")]


brick = partial(_layers, "brick")
woven_spiral = partial(_layers, "woven spiral")
tiled_fan = partial(_layers, "tiled fan")
draped_cloth = partial(_layers, "draped cloth")
fibres = partial(_layers, "fibres")
crossing_fibres = partial(_layers, "crossing fibres")
shaded_object = partial(_layers, "shaded object")
