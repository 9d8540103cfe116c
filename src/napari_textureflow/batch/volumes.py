"""What a study of volumes does differently: their voxel sizes, and the choices that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.settings import Settings
from ..core.units import Calibration
from ..io.images import ImageFile
from ..measure.image import same_length

#: The settings that a volume chooses for itself, unless they are given.
AUTOMATIC = ("step", "axial_blur")


def voxel_size(
    image: ImageFile, given: Calibration | None, saved: Calibration | None
) -> Calibration:
    """The size that the user has `given`, or else the file's, or else that of `saved` settings."""
    axes, plane = image.frame_axes, image.calibration
    if not axes:
        raise ValueError("It is one plane, and no volume.")
    if "Z" in axes[:-1] or (axes[-1] == "T" and given is None):
        raise ValueError(
            "Its planes are not stacked along z. Save it in the order T, Z, Y, X or, if its file "
            "takes z for time, give --voxel-size."
        )
    stated = None
    if plane and image.z_step:
        stated = Calibration((image.z_step, *plane.pixel_size), plane.unit)
    size = given or stated or saved or plane
    if size is None or len(size.pixel_size) != 3:
        raise ValueError(
            "The distance between its planes is not known. Give --voxel-size, such as 2x0.5x0.5, "
            "or 1 for cubes, and --unit; or settings that were saved with a voxel size."
        )
    return size


def same_voxels(one: Sequence[float] | None, other: Sequence[float] | None) -> bool:
    """Whether two voxel sizes are alike, or both unknown."""
    return all(map(same_length, one, other)) if one and other else not (one or other)


def settings_at(
    settings: Settings, size: Sequence[float] | None, chosen: Mapping[str, Any]
) -> Settings:
    """The settings for voxels of one size. What was `chosen` on other voxels is chosen anew."""
    if same_voxels(size, chosen.get("voxel_size")):
        return settings
    own = [name for name in AUTOMATIC if getattr(settings, name) == chosen.get(name)]
    return settings.replace(**dict.fromkeys(own))
