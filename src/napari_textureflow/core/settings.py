"""Every option, with its default and its help text."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from .versioned import Length, Versioned, read_json, write_json

Positive = Annotated[float, Field(gt=0)]
LengthsIn = Literal["pixels", "physical"]
#: A channel's name or number, `SUM`, or None for the only channel or a photograph's colours.
Channel: TypeAlias = str | int | None

#: The choice of channel that adds them all.
SUM = "sum"

#: The settings that are lengths. Each is automatic while it is None.
LENGTHS = ("step", "fibre_size", "window", "narrowest_window", "ring_radius")
#: The settings that would change what is measured in a plane, and have no meaning for a volume.
FOR_PLANES = ("mode", "fibre_size", "window", "narrowest_window")
#: The settings that have no meaning for a plane.
FOR_VOLUMES = ("structure", "axial_blur")
#: The settings that bear on relaxation alone.
RELAXATION = ("delta", "beta", "rho_min", "max_iterations")


class Settings(BaseModel):
    """How a flow is estimated and relaxed. None asks for an automatic choice.

    ``flow.settings`` has those choices filled in: pass it on to treat other images alike.

    Parameters
    ----------
    **values
        Any of the fields. Each one's description and default are in ``Settings.model_fields``, and
        in ``textureflow estimate --help``.

    Examples
    --------
    >>> import napari_textureflow as tf
    >>> tf.Settings(lengths_in="physical", window=3).lengths
    {'window': 3.0}
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channel: str | NonNegativeInt | None = Field(
        default=None,
        description="The channel to measure: its name, its number from 0, or 'sum' to add them "
        "all. One channel, or a photograph's colours, need no choice.",
    )
    lengths_in: LengthsIn = Field(
        default="pixels",
        description="Whether these lengths are in pixels or in the unit of the pixel size.",
    )
    step: Positive | None = Field(
        default=None, description="The distance between measured points; rounded to whole pixels."
    )

    # Without a patch.
    mode: Literal["fibres", "shading"] = Field(
        default="fibres",
        description="Follow fibres and stripes, or the lines of equal brightness of a surface.",
    )
    fibre_size: Positive | None = Field(
        default=None, description="Follow fibres of this width alone, not of every width."
    )
    window: Positive | None = Field(
        default=None, description="How far directions are averaged at most, as a Gaussian's sigma."
    )
    narrowest_window: Positive | None = Field(
        default=None,
        description="The window narrows to this where the flow turns sharply. If only the "
        "window is set, it is the same everywhere.",
    )

    # With a patch.
    method: Literal["matching", "paper"] = Field(
        default="matching",
        description="'matching' finds the full local warp from the patch. 'paper' is Tai et al.'s "
        "method, which finds rotation and scale alone.",
    )
    everywhere: bool = Field(
        title="All is the texture",
        default=False,
        description="Take all of the mask, or of the image if there is none, to be the patch's "
        "texture. Otherwise its outline is found.",
    )
    min_scale: float = Field(
        title="Smallest scale",
        default=0.25,
        ge=0.125,
        le=1,
        description="The smallest size sought, relative to the patch. Once found, a texture is "
        "followed beyond it.",
    )
    max_scale: float = Field(
        title="Largest scale",
        default=2.0,
        ge=1,
        le=8,
        description="The largest size sought, relative to the patch. Once found, a texture is "
        "followed beyond it.",
    )
    ring_radius: Positive | None = Field(
        default=None, description="The radius of the pieces that are compared, in the patch."
    )

    # In a volume.
    structure: Literal["fibres", "sheets"] = Field(
        default="fibres",
        description="In a volume, measure the direction of fibres or the normal of sheets.",
    )
    axial_blur: Annotated[float, Field(ge=1, le=20)] | None = Field(
        default=None,
        description="In a volume, how many times longer the blur is along z than across. "
        "1 corrects nothing.",
    )

    # Relaxation, after Ben-Shahar and Zucker.
    delta: float = Field(
        title="Update step",
        default=1.0,
        gt=0,
        le=1,
        description="The first step of the confidences. Later steps grow.",
    )
    beta: float = Field(
        title="No-flow weight",
        default=0.0,
        ge=0,
        le=1,
        description="How much a lack of flow counts against a neighbour.",
    )
    rho_min: float = Field(
        title="Least confidence",
        default=0.3,
        gt=0,
        le=1,
        description="The least confidence at which a flow keeps its edge; higher rejects more.",
    )
    max_iterations: int = Field(
        title="Most iterations",
        default=40,
        ge=1,
        le=1000,
        description="Stop each stage (judging, then filling) here if the "
        "consistency has not levelled off.",
    )

    @field_validator("channel", mode="before")
    @classmethod
    def _check_channel(cls, channel: object) -> object:
        if isinstance(channel, str) and channel.removeprefix("-").isdecimal():
            channel = int(channel)
        if channel == "" or (isinstance(channel, int) and channel < 0):
            raise ValueError("give a name, or a number from 0")
        return channel

    @model_validator(mode="after")
    def _check_scales(self) -> Self:
        if self.min_scale >= self.max_scale:
            raise ValueError("min_scale must be below max_scale")
        return self

    @property
    def lengths(self) -> dict[str, float]:
        """The lengths that are fixed, by name."""
        return {name: value for name in LENGTHS if (value := getattr(self, name)) is not None}

    def replace(self, **changes: object) -> Self:
        """Copy the settings with some changed, and check them.

        Parameters
        ----------
        **changes
            New values, by name.

        Returns
        -------
        Settings

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Settings().replace(mode="shading").mode
        'shading'
        """
        return self.model_validate(self.model_dump() | changes)

    def in_pixels(self, pixel_length: float) -> "Parameters":
        """Convert the lengths to pixels, if they are physical.

        Parameters
        ----------
        pixel_length : float
            The longer side of the image's pixels.

        Returns
        -------
        Parameters

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Settings(lengths_in="physical", window=3).in_pixels(0.5).window
        6.0
        """
        values = self.model_dump() | {"lengths_in": "pixels"}
        if self.lengths_in == "physical":
            values |= {name: _as_pixels(v * (1 / pixel_length)) for name, v in self.lengths.items()}
        return Parameters.model_validate(values)

    def save(self, path: str | Path) -> None:
        """Write the settings as JSON. A failure leaves the old file.

        Parameters
        ----------
        path : str or Path

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Settings(window=3).save("study.json")
        """
        version = SettingsFile().format_version
        write_json(path, {"format_version": version} | self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: str | Path) -> "Settings":
        """Open saved settings.

        Parameters
        ----------
        path : str or Path
            What `save` wrote, or a file of the widget or a study, whose settings alone are read.

        Returns
        -------
        Settings

        Examples
        --------
        >>> import napari_textureflow as tf
        >>> tf.Settings(window=3).save("study.json")
        >>> tf.Settings.load("study.json").window
        3.0
        """
        return SettingsFile.load(path).settings


class Parameters(Settings):
    """What a measurement runs with, and its flow records: settings whose lengths are in pixels.

    `Settings` are the user's request, in either unit. They are converted where they enter, and
    `as_settings` converts back where they leave, so no code in between asks about units.
    """

    lengths_in: Literal["pixels"] = "pixels"

    def as_settings(self, lengths_in: LengthsIn, pixel_length: float) -> Settings:
        """The request that repeats this measurement, made on pixels `pixel_length` long."""
        values = self.model_dump() | {"lengths_in": lengths_in}
        if lengths_in == "physical":
            values |= {name: _as_physical(v * pixel_length) for name, v in self.lengths.items()}
        return Settings.model_validate(values)


class WithSettings(Versioned):
    """The base of the formats that hold `Settings`."""

    format_version: PositiveInt = 2

    @classmethod
    def parse(cls, saved: Any, source: str | Path) -> Self:
        """As for `Versioned`. In version 1, a channel of None stood for their sum."""
        match saved:
            case {"settings": {"channel": None} as old} if saved.get("format_version", 1) == 1:
                saved = saved | {"settings": old | {"channel": SUM}}
        return super().parse(saved, source)


class SettingsFile(WithSettings, extra="forbid"):
    """The JSON of a `Recipe`, which explains the fields. Its patches are not yet decoded."""

    settings: Settings = Settings()
    relax: bool = False
    pixel_size: Annotated[tuple[Length, ...], Field(min_length=2, max_length=3)] | None = None
    unit: str | None = None
    chosen_from: dict[str, Any] | None = None
    volume: bool = False
    patches: list[dict[str, Any]] = Field(default_factory=list)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a recipe, or the bare settings that `Settings.save` writes."""
        saved = read_json(path)
        if isinstance(saved, dict) and saved.keys() & cls.model_fields <= {"format_version"}:
            saved = {"format_version": saved.pop("format_version", 1), "settings": saved}
        return cls.parse(saved, path)

    @classmethod
    def refusal(cls, source: str | Path, problem: str) -> ValueError:
        return ValueError(f"{source} has a wrong setting. {problem}.")


# These two drop the error of a conversion, so that a round trip gives back the very same length.
def _as_physical(length: float) -> float:
    return float(f"{length:.15g}")


def _as_pixels(length: float) -> float:
    short = float(f"{length:.9g}")
    return short if math.isclose(short, length, rel_tol=2e-14) else length
