"""The image on which a saved flow is drawn."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.arrays import AnyArray
from ..core.flow import Flow
from ..io.images import read_image
from ..pictures.backdrop import channels_under
from .inputs import Source


class Backdrop(NamedTuple):
    """An image, as the pictures take it. Without one, a flow is drawn on black."""

    image: AnyArray | None = None
    channel_axis: int | None = None
    channel_names: Sequence[str] | None = None


def backdrop_of(flow: Flow, source: Source) -> Backdrop:
    """The flow's image; none if its file is gone or damaged, or no longer fits the flow."""
    try:
        file = read_image(source.path, scene=source.scene)
        backdrop = Backdrop(file.pixels, file.channel_axis, file.channel_names)
        channels_under(flow, *backdrop)
    except (OSError, ValueError):
        return Backdrop()
    return backdrop
