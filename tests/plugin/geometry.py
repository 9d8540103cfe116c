"""Where napari itself puts things, as a check on the plugin's own arithmetic."""

import numpy as np

TRANSFORMS = {
    "plain": {},
    "calibrated": {"scale": (0.25, 0.25), "translate": (40, -7), "units": "um"},
    "tall pixels": {"scale": (0.5, 0.25), "units": "um"},
    "turned": {"scale": (2, 2), "rotate": 25, "translate": (5, 90)},
    "affine": {
        "scale": (1.5, 1.5),
        "rotate": -70,
        "affine": np.array([[0.8, 0.6, 11], [0.6, -0.8, -3], [0, 0, 1]]),
    },
}


def in_pixels_of(image, layer, points):
    """Points of `layer`, in the image's data coordinates."""
    return np.array([image.world_to_data(layer.data_to_world(point)) for point in points])


def ends_on(image, vectors):
    """Where each drawn vector starts and ends on the image."""
    start, displacement = vectors.data[:, 0], vectors.data[:, 1] * vectors.length
    return in_pixels_of(image, vectors, start), in_pixels_of(image, vectors, start + displacement)


def rectangle(top, left, bottom, right):
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]], float)
