"""A study on disk: two conditions of two-channel images of cells, with labels and answers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from ..core.angles import to_vector, wrap
from ..core.arrays import Array
from ..core.atomic import atomic_folder
from ..core.progress import Progress, silent
from .strands import splat

#: The channel that holds the fibres.
CHANNEL = "actin"

#: For each condition, the cells' usual angle and the deviation of a cell's fibres, in degrees.
_CONDITIONS = {"control": (30.0, 14.0), "treated": (60.0, 26.0)}
_PIXEL_SIZE = 0.3  # µm
_GRID, _PITCH = 3, 112  # cells to a side, and pixels to a cell
_FIBRES_PER_CELL, _FIBRE_LENGTH, _FIBRE_SIGMA = 30, 44, 1.0
_PHOTONS = 100


def write_study(
    folder: str | Path, *, images: int = 6, seed: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Write a study in which a treatment disorders the actin of cells, and turns them.

    ``images/control`` and ``images/treated`` hold OME-TIFFs with the channels nuclei and actin,
    ``labels`` the cells' outlines, and ``truth.csv`` the table that is returned.

    Parameters
    ----------
    folder : str or Path
        One that is new or empty.
    images : int, optional
        How many each condition has.
    seed : int, optional
        The same seed gives the same study.
    progress : callable, optional
        Called often with the fraction done. Raise `Cancelled` from it to stop.

    Returns
    -------
    DataFrame
        For each cell, the ``mean_angle`` and ``order_parameter`` of the fibres that were drawn.

    Examples
    --------
    >>> from napari_textureflow import samples
    >>> list(samples.write_study("sample", images=1))
    ['file', 'folder', 'label', 'mean_angle', 'order_parameter']
    """
    from ..io.tables import save_table

    folder, random, rows = Path(folder), np.random.default_rng(seed), []
    if images < 1:
        raise ValueError(f"Each condition needs at least one image, not {images}.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ValueError(f"{folder} is not empty. Choose a new folder for the sample study.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    names = [(one, f"{number + 1:02}.ome.tif") for one in _CONDITIONS for number in range(images)]
    with atomic_folder(folder) as root:
        for done, (condition, name) in enumerate(names):
            progress(done / len(names))
            channels, labels, truth = _image(*_CONDITIONS[condition], random)
            _write(root / "images" / condition / name, channels, ["nuclei", CHANNEL])
            _write(root / "labels" / condition / name, labels[None], ["cells"])
            rows += [{"file": name, "folder": condition} | cell for cell in truth]
        table = pd.DataFrame(rows)
        save_table(table, root / "truth.csv")
    return table


def _write(path: Path, channels: Array, names: list[str]) -> None:
    import tifffile

    path.parent.mkdir(parents=True, exist_ok=True)
    sizes = {"PhysicalSizeX": _PIXEL_SIZE, "PhysicalSizeY": _PIXEL_SIZE}
    metadata = {"axes": "CYX", "Channel": {"Name": names}, **sizes}
    tifffile.imwrite(path, channels, metadata=metadata, compression="zlib")


def _image(
    angle: float, deviation: float, random: np.random.Generator
) -> tuple[Array, Array, list[dict[str, object]]]:
    """The channels, the labels and each cell's truth. Images differ, as coverslips do."""
    angle, deviation = random.normal(angle, 8), deviation * random.lognormal(0, 0.12)
    light = np.zeros((2, _GRID * _PITCH, _GRID * _PITCH))
    labels, truth = np.zeros(light.shape[1:], np.uint16), list[dict[str, object]]()
    places = random.choice(_GRID**2, random.integers(5, _GRID**2 + 1), replace=False)
    for label, place in enumerate(sorted(places), start=1):
        box = tuple(slice(_PITCH * at, _PITCH * (at + 1)) for at in divmod(place, _GRID))
        own = random.normal(angle, 15), deviation * random.lognormal(0, 0.2)
        light[:, *box], inside, order = _cell(*own, random)
        labels[box] = label * inside
        mean_angle = wrap(np.degrees(np.angle(order)) / 2)
        truth.append({"label": label, "mean_angle": mean_angle, "order_parameter": abs(order)})
    return random.poisson(_PHOTONS * (0.05 + light)).astype(np.uint16), labels, truth


def _cell(
    angle: float, deviation: float, random: np.random.Generator
) -> tuple[Array, Array, complex]:
    """A cell's two channels, its mask, and the mean of exp(2i angle) along its fibres."""
    centre = _PITCH / 2 + random.uniform(-3, 3, 2)
    radii = random.uniform((46, 34), (51, 42))
    axes = to_vector([angle, angle + 90])

    def radius(points: Array) -> Array:
        """1 on the cell's outline."""
        return np.asarray(np.linalg.norm((points - centre) @ axes.T / radii, axis=-1))

    angles = random.normal(angle, deviation, _FIBRES_PER_CELL)
    # Spread evenly over the cell, as the seeds of a sunflower are.
    ranks = np.arange(_FIBRES_PER_CELL) + 0.5
    spiral = np.sqrt(ranks / _FIBRES_PER_CELL)[:, None] * to_vector(137.5 * ranks)
    middles = centre + (0.85 * radii * spiral) @ axes
    steps = np.arange(_FIBRE_LENGTH) - _FIBRE_LENGTH / 2
    points = middles + steps[:, None, None] * to_vector(angles)
    kept = radius(points) < 0.94
    brightness = kept * random.lognormal(0, 0.2, _FIBRES_PER_CELL)
    fibres = splat(points.reshape(-1, 2), brightness.ravel(), _PITCH)
    radial = radius(np.moveaxis(np.indices((_PITCH, _PITCH)), 0, -1))
    actin = 2.5 * ndimage.gaussian_filter(fibres, _FIBRE_SIGMA)
    actin += 0.1 * ndimage.gaussian_filter(1.0 * (radial < 1), 3)
    nucleus = ndimage.gaussian_filter(1.0 * (radial < 0.33), 1.5)
    order = np.average(np.exp(2j * np.radians(angles)), weights=kept.sum(axis=0))
    return np.stack([nucleus, actin]), radial < 1, complex(order)
