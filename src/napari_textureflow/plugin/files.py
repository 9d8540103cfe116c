"""napari's reader of flows, images and regions, and its writer of flows."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import napari
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.history import get_open_history, update_open_history
from napari.utils.notifications import show_warning
from qtpy.QtWidgets import QFileDialog

from ..core.flow import Flow
from ..io.flows import SUFFIXES, VTK_SUFFIX
from ..io.regions import REGION_SUFFIXES
from .layer_flow import LayerFlow
from .layers.opened import image_layers, region_layer
from .layers.outputs import flow_layers, is_derived
from .layers.pixel_size import is_from_file, known_voxel_size, layer_calibration
from .layers.placement import LayerData, Placement, is_placed
from .layers.record import FlowRecord
from .layers.rims import RIMS_KEY
from .layers.view_tracker import track_view

Paths = str | Sequence[str]

# A reader that took folders would be offered for every folder, so a Zarr is opened by its index.
_ZARR_FILES = ("zarr.json", ".zattrs")


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]]:
    """`read`. The manifest has chosen the files by their names."""
    return read


def read(path: Paths) -> list[LayerData]:
    """The layers of each saved flow, image or file of regions."""
    viewer, layers = napari.current_viewer(), []
    for one in _paths(path):
        one = one.parent if one.name in _ZARR_FILES else one
        if one.name.lower().endswith(SUFFIXES):
            flow = Flow.load(one)
            if viewer is not None:
                track_view(viewer)
                flow = on_its_image(flow, viewer)
            layers += flow_layers(flow, layer_name(one))
        elif one.suffix.lower() in REGION_SUFFIXES:
            images = _images(viewer) if viewer else []
            layers.append(region_layer(one, max(images, key=lambda i: i.visible, default=None)))
        else:
            layers += image_layers(one)
    return layers


def open_files() -> None:
    """Ask for files, and open them with `read` even if napari has a reader of its own."""
    _open(QFileDialog.getOpenFileNames(None, "Open with Texture Flow", get_open_history()[0])[0])


def open_folder() -> None:
    """Ask for a Zarr or a ``*.tflow.zarr``, and open it."""
    folder = QFileDialog.getExistingDirectory(None, "Open a Zarr", get_open_history()[0])
    _open([folder] if folder else [])


def _open(paths: Sequence[str]) -> None:
    viewer = napari.current_viewer()
    for path in paths:
        for layer in read(path):
            viewer.add_layer(Layer.create(*layer))
        update_open_history(path)


def _write(suffix: str, path: str, layers: Sequence[LayerData]) -> list[str]:
    """Save the one flow among `layers`. Its Labels layers are made again when it is opened."""
    # Not every system's dialog adds the ending.
    if not path.lower().endswith((*SUFFIXES, VTK_SUFFIX)):
        path += suffix
        if Path(path).exists():
            raise FileExistsError(f"{path} exists. To replace it, choose it by its full name.")
    layers = [layer for layer in layers if RIMS_KEY not in layer[1]["metadata"]]
    vectors = [(data, state) for data, state, kind in layers if kind == "vectors"]
    others = [
        f"“{state['name']}”"
        for data, state, kind in layers
        if kind != "vectors" and not ((record := FlowRecord.of(state)) and record.has_labels(data))
    ]
    try:
        if len(vectors) != 1:
            raise ValueError("A file holds one flow. Select one Vectors layer, and save that.")
        LayerFlow.of_state(*vectors[0]).flow().save(path)
    except ValueError as error:  # napari would report this as "no plugin found"
        raise OSError(f"{Path(path).name} was not saved. {error}") from error
    if others:
        show_warning(
            f"{Path(path).name} holds the flow alone. Save {', '.join(others)} separately."
        )
    return [path]


write_zipped = partial(_write, ".tflow")
write_table = partial(_write, ".tflow.csv")
write_folder = partial(_write, ".tflow.zarr")
write_vtk = partial(_write, VTK_SUFFIX)


def layer_name(path: Path) -> str:
    """A file's name without its ending."""
    endings = (suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix))
    return path.name[: -len(next(endings, path.suffix)) or None]


def on_its_image(flow: Flow, viewer: ViewerModel) -> Flow:
    """Place a flow that was made outside napari on the topmost open image that it fits.

    It fits one of its own size. A table of bare vectors does not know that size, so a flow
    without a calibration also fits a larger image.
    """
    if is_placed(flow):
        return _on_calibrated_image(flow, viewer)
    size = (*flow.frame_shape, *flow.image_shape)
    images = [
        (layer.data.shape[: layer.ndim][-len(size) :], layer)
        for layer in _images(viewer)
        if layer.ndim >= len(size)
    ]
    fitting = [layer for shape, layer in images if shape == size]
    if flow.unit == "pixel" and not flow.is_volume:
        # OrientationJ's last cells start on the image, but their centres may lie beyond it.
        lattice = flow.lattice
        starts = lattice.rows[-1] - lattice.step[0] / 2, lattice.cols[-1] - lattice.step[1] / 2
        last = (*flow.frame_shape, *starts)
        fitting += [
            layer
            for shape, layer in images
            if all(end <= side for end, side in zip(last, shape, strict=True))
        ]
    return Placement.of(fitting[0]).last_axes(len(size)).place(flow) if fitting else flow


def _on_calibrated_image(flow: Flow, viewer: ViewerModel) -> Flow:
    """Scale a flow whose layer lay on bare pixels, if its image's layer now has their size."""
    placement = Placement.of_flow(flow)
    for image in [] if placement.is_calibrated else _images(viewer):
        if image.data.shape[: image.ndim][-flow.lattice.ndim :] == flow.image_shape:
            known = known_voxel_size if flow.is_volume else layer_calibration
            size = known(image) if is_from_file(image) and layer_calibration(image) else None
            return placement.calibrated(size.pixel_size, size.unit).place(flow) if size else flow
    return flow


def _images(viewer: ViewerModel) -> list[Image]:
    """The user's images, topmost first."""
    return [
        one for one in reversed(viewer.layers) if isinstance(one, Image) and not is_derived(one)
    ]


def _paths(path: Paths) -> list[Path]:
    return [Path(path)] if isinstance(path, str | os.PathLike) else [Path(one) for one in path]
