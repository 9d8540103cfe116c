"""The layers that show defects and faults."""

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.utils.colormaps import Colormap

from ....analysis.defects import defect_rays
from ....core.angles import to_vector
from ....core.arrays import Array
from ....core.flow import Flow
from ....measure.surface import radius
from ....pictures.colours import NEGATIVE, POSITIVE
from ...layers.derived import in_layer
from ...layers.labels import role_name
from ...layers.outputs import show_layers
from ...layers.placement import LayerData, Placement
from ...layers.rims import RIMS_KEY

#: What the layers' names start with.
_ROLES = ("tracks", "defect axes", "defects")


def show_defects(viewer: ViewerModel, flow: Flow, name: str, table: pd.DataFrame) -> None:
    """Show a table of defects, in place of the last one of this flow."""
    obsolete = [role_name(role, name) for role in _ROLES]
    _show(viewer, _layers(flow, name, table), obsolete)


def show_faults(viewer: ViewerModel, flow: Flow, name: str, table: pd.DataFrame) -> None:
    """Ring each of a table's faults, in place of the last ones of this flow."""
    placement = Placement.of_flow(flow)
    options = placement.as_options() | {
        "name": role_name("faults", name),
        "ndim": placement.ndim,
        "features": table,
        "size": 3 * radius(flow),
        "face_color": "transparent",
        "border_color": POSITIVE,
        "border_width": 0.1,
    }
    _show(viewer, [(_places(flow, table), options, "points")], [])


def _show(viewer: ViewerModel, layers: list[LayerData], obsolete: list[str]) -> None:
    selection = show_layers(viewer, layers, obsolete)[-1].selected_data
    # napari's keys select and delete points even in a layer that is not editable.
    selection.events.items_changed.connect(lambda added, _: added and selection.clear())


def _places(flow: Flow, table: pd.DataFrame) -> Array:
    frames = np.unravel_index(table["frame"].to_numpy(int), flow.frame_shape or (1,))
    places = np.column_stack([*frames, table["row"], table["col"]])
    return in_layer(places, Placement.of_flow(flow).ndim)


def _layers(flow: Flow, name: str, table: pd.DataFrame) -> list[LayerData]:
    """Any tracks, a ray along each of a defect's axes, and a point, with its row, on each."""
    placement, places = Placement.of_flow(flow), _places(flow, table)
    charge, size = table["charge"].to_numpy(float), max(flow.image_shape) / 70
    colours = np.where(charge > 0, POSITIVE, NEGATIVE)
    tracks, axes, points = (
        {**placement.as_options(), "name": role_name(role, name), "opacity": 1.0} for role in _ROLES
    )
    points |= {
        "ndim": placement.ndim,
        "features": table,
        "size": size,
        "symbol": np.where(charge > 0, "disc", "diamond") if len(table) else "disc",
        "face_color": colours if len(table) else POSITIVE,
        "border_color": "black",
    }
    owner, angle = defect_rays(flow, table)
    rays = in_layer(1.5 * size * to_vector(angle, flow.pixel_size), placement.ndim)
    axes |= {
        "ndim": placement.ndim,
        "vector_style": "line",
        "edge_color": colours[owner] if len(owner) else POSITIVE,
        "edge_width": size / 3,
        "metadata": {RIMS_KEY: False},  # so that it gets no layer of rims
    }
    layers: list[LayerData] = [
        (np.stack([places[owner], rays], axis=1), axes, "vectors"),
        (places, points, "points"),
    ]
    # napari takes a track's first axis for time, and has room for one more besides the plane.
    if "track" in table and len(table) and placement.ndim <= 4:
        tracks |= {
            "features": {"positive": (charge > 0).astype(float)},
            "color_by": "positive",
            "colormaps_dict": {"positive": Colormap([NEGATIVE, POSITIVE], name="charge")},
            "tail_length": 3 * max(flow.frame_shape),
            "tail_width": 4,
            "blending": "translucent_no_depth",
        }
        layers.insert(0, (np.column_stack([table["track"], places]), tracks, "tracks"))
    return layers
