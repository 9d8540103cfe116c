"""The few options of the tables, and their controls."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from magicgui.widgets import CheckBox, LineEdit

from ....analysis.reference import Reference


@dataclass(frozen=True)
class Options:
    """Lengths are in the flow's unit. None leaves the choice to the analysis."""

    reference: Reference | None = None
    band: float | None = None
    reach: float | None = None
    radius: float | None = None
    search_range: float | None = None
    interval: str | None = None
    axis: str | None = None
    swap_sides: bool = False


# The label, what an empty box means, and the tooltip.
_BOXES = {
    "reference": (
        "Reference",
        "long axis",
        "What relative angles are measured from: an angle in degrees, or “axis” for each region's "
        "long axis.",
    ),
    "band": ("Band", "automatic", "The width of the bands of distance, in the image's unit."),
    "reach": ("Reach", "no limit", "Leave out what is farther from the boundary than this."),
    "radius": (
        "Radius",
        "automatic",
        "Defects closer than this count as one, or cancel. Use one radius to compare images.",
    ),
    "search_range": ("Search", "automatic", "The farthest that a defect moves between frames."),
    "interval": ("Interval", "not known", "The step between frames, such as 5 min or 2 µm."),
    "axis": (
        "Helix axis",
        "none",
        "Adds the helix angle about z, y or x through the middle of the volume,\n"
        "or about two points (z y x) in voxels, such as 0 50 50, 99 50 60.",
    ),
}


class OptionBoxes:
    """A control for each of `Options`. Those that a table does not use are hidden."""

    def __init__(self) -> None:
        self.controls: dict[str, LineEdit | CheckBox] = {
            name: LineEdit(label=label, tooltip=tooltip)
            for name, (label, _, tooltip) in _BOXES.items()
        }
        self.controls["swap_sides"] = CheckBox(
            text="Swap the sides of lines", tooltip="Make the other side the positive one."
        )
        self._used: Collection[str] = ()

    def use(self, names: Collection[str]) -> None:
        """Show these options alone."""
        self._used = names
        for name, control in self.controls.items():
            control.visible = name in names
        self.hint({})

    def hint(self, chosen: Mapping[str, str]) -> None:
        """Say in the empty boxes what was `chosen` for them."""
        for name, (_, usual, _) in _BOXES.items():
            self.controls[name].native.setPlaceholderText(chosen.get(name, usual))

    @property
    def typed(self) -> dict[str, Any]:
        """What the options in use hold."""
        return {name: self.controls[name].value for name in self._used}

    def read(self) -> Options:
        """The options in use. It raises ValueError if one cannot be read."""
        return Options(**{name: _parsed(name, value) for name, value in self.typed.items()})


def _parsed(name: str, value: str | bool) -> Any:
    if isinstance(value, bool):
        return value
    if not (text := value.strip()) or name in ("interval", "axis"):
        return text or None
    if name == "reference" and text.lower() in ("axis", "long axis"):
        return "axis"
    with suppress(ValueError):
        number = float(text.removesuffix("°"))
        if math.isfinite(number) and (number > 0 or name == "reference"):
            return number
    wanted = "an angle or “axis”" if name == "reference" else "a positive number, such as 2.5"
    raise ValueError(f"{_BOXES[name][0]} must be {wanted}, not “{text}”.")
