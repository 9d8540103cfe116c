"""All that it takes to repeat a measurement, in one file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .core.settings import Settings, SettingsFile
from .core.versioned import write_json
from .measure.patch import Patch


@dataclass(frozen=True)
class Recipe:
    """Settings, patches and a pixel size, as the widget and a study save them for ``--settings``.

    Parameters
    ----------
    settings : Settings, optional
        How to estimate and relax. By default every choice is automatic.
    patches : tuple of Patch, optional
        One for each texture. With none, fibres are measured.
    relax : bool, optional
        Whether the flow is relaxed after it is estimated.
    pixel_size : (height, width), optional
        The size of a pixel, for images that carry no calibration.
    unit : str, optional
        The unit of `pixel_size`, of the patches' pixel sizes and of physical lengths in `settings`.
    chosen_from : dict, optional
        In a study, digests of the request behind its automatic choices, and the length of the
        pixels on which any physical ones were made.
    volume : bool, optional
        Whether stacks are measured as volumes. `pixel_size` is then (z, y, x).

    Examples
    --------
    >>> from napari_textureflow import Settings
    >>> from napari_textureflow.recipe import Recipe
    >>> Recipe(Settings(step=4), relax=True).save("recipe.json")
    >>> recipe = Recipe.load("recipe.json")
    >>> recipe.settings.step, recipe.relax
    (4.0, True)
    """

    settings: Settings = field(default_factory=Settings)
    patches: tuple[Patch, ...] = ()
    relax: bool = False
    pixel_size: tuple[float, ...] | None = None
    unit: str | None = None
    chosen_from: dict[str, Any] | None = None
    volume: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The recipe, exactly, as plain JSON values."""
        patches = [patch.to_dict() for patch in self.patches]
        return SettingsFile(**vars(self) | {"patches": patches}).model_dump(mode="json")

    def save(self, path: str | Path) -> None:
        """Write the recipe as JSON. A failure leaves the old file.

        Parameters
        ----------
        path : str or Path
        """
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a recipe. A wrong or newer file raises `ValueError`.

        Parameters
        ----------
        path : str or Path
            What `save` or `Settings.save` wrote.

        Returns
        -------
        Recipe
        """
        saved = dict(SettingsFile.load(path))
        del saved["format_version"]
        patches = tuple(Patch.from_dict(one, f"A patch in {path}") for one in saved.pop("patches"))
        return cls(patches=patches, **saved)
