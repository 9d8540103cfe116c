"""Controls for `Settings`, whose defaults, limits and help all come from that model."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from magicgui.widgets import LineEdit, create_widget
from napari.layers import Image

from ...core.geometry import PIXEL, pixel_length
from ...core.settings import LENGTHS, SUM, Parameters, Settings
from ...core.units import Calibration, conversion_factor
from ..layers.pixel_size import (
    TYPED_KEY,
    can_be_typed,
    describe,
    is_from_file,
    known_calibration,
    known_voxel_size,
)
from ..qt.widgets import Form, NarrowComboBox

_CHANNELS = [("all", None), ("red", 0), ("green", 1), ("blue", 2), ("their sum", SUM)]
#: The settings that are typed, since they are automatic while empty.
_AUTOMATIC = (*LENGTHS, "axial_blur")
_PRECISION = 0.001
_SCHEMA = Settings.model_json_schema()["properties"]


class SettingsForm(Form):
    """A row for each of some settings. An empty length is automatic, and shows what was chosen."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__()
        self.controls = {name: _control(name) for name in Settings.model_fields if name in names}
        # Controls round what they show, so the exact values are kept here.
        self._values: dict[str, Any] = Settings().model_dump()
        self._chosen: Parameters | None = None
        self._pixel_length, self._unit = 1.0, PIXEL
        for name, control in self.controls.items():
            control.changed.connect(partial(self._on_edit, name))
            self.append(control)
        self._fill()

    @property
    def settings(self) -> Settings:
        """What the controls say. It raises ValueError if that makes no sense."""
        return Settings.model_validate(self._values)

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._values = settings.model_dump()
        self._fill()
        self.changed.emit(self)

    def reset(self) -> None:
        """Go back to the defaults."""
        self.settings = Settings()

    def calibrate(self, size: Calibration) -> None:
        """Say how large the image's pixels are. Physical lengths are converted to their unit."""
        factor = conversion_factor(self._unit, size.unit)
        before = self._pixel_length, self._unit
        self._pixel_length, self._unit = pixel_length(size.pixel_size), size.unit
        if factor != 1 and self._values["lengths_in"] == "physical":
            self._rescale_lengths(factor)
        if (self._pixel_length, self._unit) != before:
            self._fill()

    def hide_rows(self, hidden: Collection[str]) -> None:
        """Show every row but those that do not apply."""
        for name, control in self.controls.items():
            control.visible = name not in hidden

    def show_choices(self, chosen: Parameters | None) -> None:
        """Show a run's automatic choices, given in pixels, in the lengths that are empty."""
        self._chosen = chosen
        self._fill()

    def fix_choices(self) -> None:
        """Fill the empty lengths with the last run's choices."""
        if self._chosen is None:
            raise ValueError("Nothing has been chosen yet. Run first.")
        empty = {
            name: value for name, value in self._choices().items() if self._values[name] is None
        }
        self.settings = self.settings.replace(**empty)

    def _choices(self) -> dict[str, float | None]:
        chosen = self._chosen or Parameters()
        settings = chosen.as_settings(self._values["lengths_in"], self._pixel_length)
        return {name: getattr(settings, name) for name in _AUTOMATIC}

    def _on_edit(self, name: str, value: Any) -> None:
        self._values[name] = _number(value) if name in _AUTOMATIC else value
        if name == "lengths_in":
            self._rescale_lengths(self._pixel_length ** (1 if value == "physical" else -1))
            self._fill()

    def _rescale_lengths(self, factor: float) -> None:
        for name in LENGTHS:
            if isinstance(self._values[name], float):
                self._values[name] = float(f"{self._values[name] * factor:.13g}")

    def _fill(self) -> None:
        choices = self._choices()
        unit = self._unit if self._values["lengths_in"] == "physical" else "px"
        for name, control in self.controls.items():
            value = self._values[name]
            if name in _AUTOMATIC:
                value = f"{value:.6g}" if isinstance(value, float) else value or ""
                own = unit if name in LENGTHS else "times"
                choice = f": {choices[name]:.3g} {own}" if choices[name] else f" ({own})"
                control.native.setPlaceholderText("automatic" + choice)
            with control.changed.blocked():
                if name == "channel" and value not in control.choices:
                    control.set_choice(f"channel {value}", value)
                control.value = value


class PixelSizeBox(LineEdit):
    """Shows an image's pixel size, and lets the user type one that its layer lacks."""

    def __init__(self) -> None:
        super().__init__(
            label="Pixel size",
            tooltip="For lengths in physical units: 0.25 um, or 0.5 x 0.25 um for height and "
            "width,\nor 2 x 0.5 x 0.5 um for a voxel's z, y and x.\n"
            "A layer's own scale and unit go first. Without either, the file's is used.",
        )
        self._image: Image | None = None
        self.changed.connect(self._on_edit)

    def show_image(self, image: Image | None, ndim: int = 2) -> None:
        """Stand for this image from now on: for its pixels, or with 3 axes for its voxels."""
        self.label = "Voxel size" if ndim == 3 else "Pixel size"
        self._image, typed, hint = image, "", "not known"
        editable = image is not None and can_be_typed(image, ndim)
        self.native.setReadOnly(not editable)
        if image is not None:
            typed = image.metadata.get(TYPED_KEY, "") if editable else ""
            known = known_calibration(image)
            if known := known_voxel_size(image) if ndim == 3 else known:
                source = "file" if is_from_file(image) else "layer"
                hint = f"{source}: {describe(known, '.4g')}"
        self.native.setPlaceholderText(hint)
        if typed != self.value:
            with self.changed.blocked():
                self.value = typed

    def _on_edit(self, text: str) -> None:
        if self._image is not None:
            self._image.metadata[TYPED_KEY] = text


def structure_box(has_depth: Callable[[], bool] = lambda: True) -> NarrowComboBox:
    """The choice between planes, whose value is None, and the structures of a volume."""
    choices = [("planes", None)]
    volumes = [(f"a volume of {one}", one) for one in _SCHEMA["structure"]["enum"]]
    return NarrowComboBox(
        label="Measure as",
        choices=lambda _: choices + volumes * has_depth(),
        tooltip="A volume's last slider is z, and its directions may leave the plane.\n"
        "Sheets are measured by their normals.",
    )


def title(name: str) -> str:
    """A setting's name, as the user reads it."""
    return Settings.model_fields[name].title or name.replace("_", " ").capitalize()


def _number(text: str) -> float | str | None:
    """None if nothing was typed. Text that is no number is kept, for `Settings` to refuse."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.strip() or None


def _control(name: str) -> Any:
    """The widget that magicgui makes for the type, the default and the limits of a setting."""
    field, schema = Settings.model_fields[name], _SCHEMA[name]
    make = partial(create_widget, name=name, label=title(name))
    options: dict[str, Any] = {"tooltip": f"<qt>{field.description}</qt>"}  # rich text is wrapped
    if name in _AUTOMATIC:  # text, since a spin box cannot be left empty
        return make("", options=options)
    if name == "channel":
        return make(options=options | {"choices": _CHANNELS})
    if "maximum" in schema:
        options |= {"min": schema.get("minimum", _PRECISION), "max": schema["maximum"]}
    if field.annotation is not float:
        return make(field.default, field.annotation, options=options)
    box: Any = make(field.default, float, options=options | {"step": _PRECISION})
    box.step = 0.05  # it keeps the decimals that the finer step gave it
    return box
