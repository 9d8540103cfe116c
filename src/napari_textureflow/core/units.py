"""Pixel sizes and their units. pint is slow to load, so it waits until a unit must be looked up."""

import math
import re
import threading
import unicodedata
from dataclasses import dataclass
from typing import Any

# Spellings, in lower case, that pint lacks or takes for another unit.
_ALIASES = {
    **dict.fromkeys(["um", "micron", "microns"], "micrometer"),
    "å": "angstrom",
    **dict.fromkeys(["px", "pixels"], "pixel"),
    "au": "arbitrary",
}
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Calibration:
    """The height and width of a pixel, after the depth if it is a voxel, and their unit."""

    pixel_size: tuple[float, ...]
    unit: str

    def converted(self, unit: str | None) -> "Calibration":
        """The same size in another unit, if both are known lengths; otherwise as it is."""
        if unit is None or unit == self.unit or not (is_length(self.unit) and is_length(unit)):
            return self
        factor = conversion_factor(self.unit, unit)
        return Calibration(tuple(float(f"{side * factor:.15g}") for side in self.pixel_size), unit)


def calibration(height: tuple[float, str], width: tuple[float, str]) -> Calibration | None:
    """From a size and a unit for each side. None if they say that the image is not calibrated.

    Nor is a kymograph, whose sides are a length and a time.
    """
    if _name(width[1]) in ("", "pixel"):
        return None
    unit = unit_symbol(width[1])
    tall, wide = converted_step(height, unit), converted_step(width, unit)
    return Calibration((tall, wide), unit) if tall and wide else None


def converted_step(step: tuple[float, str], unit: str) -> float | None:
    """A size and its unit, in `unit`. None unless it is positive, and of the same kind."""
    size, own = step
    if not 0 < size < math.inf:
        return None
    old, new = _parsed(own), _parsed(unit)
    is_alike = old is not None and new is not None and old.is_compatible_with(new)
    if not is_alike and unit_symbol(own) != unit:
        return None
    factor = conversion_factor(own, unit)
    return float(size if factor == 1 else f"{size * factor:.15g}")


def unit_symbol(unit: str) -> str:
    """One spelling for each unit of length: "micron" and "um" are "µm". Other text is kept."""
    if not is_length(unit):
        return _unescaped(unit)
    # Unicode has two of both µ and Å, and releases of pint differ in which they write.
    symbol = unicodedata.normalize("NFC", f"{_parsed(unit):~}")
    return symbol.replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")


def is_length(unit: str) -> bool:
    """Whether this text names a physical unit of length. A pixel is none."""
    parsed = _parsed(unit)
    return parsed is not None and bool(parsed.is_compatible_with("meter"))


def conversion_factor(source: str, target: str) -> float:
    """How many `target` units make one `source` unit; 1 if they are unknown or unlike in kind."""
    old, new = _parsed(source), _parsed(target)
    if old is None or new is None or not old.is_compatible_with(new):
        return 1.0
    return float((1.0 * old).m_as(new))


def unit_registry() -> Any:
    """pint's shared registry, which napari uses too, with its definitions loaded."""
    import pint

    # pint reads its units on first use, and meanwhile tells other threads that they do not exist.
    with _LOADING:
        registry = pint.get_application_registry()  # type: ignore[no-untyped-call]
        registry.Unit("pixel")
    return registry


def _name(unit: str) -> str:
    """A unit as pint spells it. Case matters only in a symbol: Mm is not mm."""
    word = _unescaped(unit)
    return _ALIASES.get(word.lower(), word.lower() if len(word) > 2 else word)


def _unescaped(unit: str) -> str:
    """ImageJ writes what is not ASCII as a backslash, a u and four hexadecimal digits."""
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), unit).strip()


def _parsed(unit: str) -> Any:
    """The pint unit of this name, or None. The text is never evaluated as an expression."""
    registry, name = unit_registry(), _name(unit)
    return registry.Unit(name) if name.isidentifier() and registry.parse_unit_name(name) else None
