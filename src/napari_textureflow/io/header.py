"""The header of a saved flow, which every format stores as the same JSON."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError, model_validator

from ..core.arrays import AnyArray
from ..core.errors import first_problem
from ..core.fields import FIELDS, MAX_DIRECTIONS
from ..core.flow import Flow, Texture
from ..core.geometry import Geometry
from ..core.lattice import Lattice
from ..core.settings import Settings, WithSettings
from ..core.versioned import Length


class DamagedFileError(ValueError):
    """A file that is not a whole flow."""

    def __init__(self, path: str | Path, reason: object) -> None:
        super().__init__(path, str(reason))

    def __str__(self) -> str:
        path, reason = self.args
        return f"{path} is damaged, unfinished or not a flow ({reason}). Copy or make it again."


class _Texture(BaseModel):
    period: Annotated[Length, Field(le=360)]
    direction: FiniteFloat
    name: str


class Header(WithSettings):
    """All of a saved flow but its arrays. Later releases must go on reading format version 1."""

    format_version: PositiveInt = 2
    fields: list[str]
    directions: Annotated[int, Field(ge=1, le=MAX_DIRECTIONS)]
    frame_shape: tuple[PositiveInt, ...]
    lattice_shape: tuple[PositiveInt, ...]
    lattice_step: tuple[Length, ...]
    lattice_origin: tuple[FiniteFloat, ...]
    image_shape: tuple[PositiveInt, ...]
    pixel_size: tuple[Length, ...]
    unit: str
    textures: Annotated[list[_Texture], Field(min_length=1)]
    settings: Settings
    relaxed: bool
    metadata: dict[str, Any]

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        lattice = self.lattice_shape, self.lattice_step, self.lattice_origin
        axes = 3 if "elevation" in self.fields else 2
        if {*map(len, (*lattice, self.image_shape, self.pixel_size))} != {axes}:
            raise ValueError(f"its lattice, image and pixel size must each have {axes} axes")
        return self

    @classmethod
    def refusal(cls, source: str | Path, problem: str) -> ValueError:
        return DamagedFileError(source, problem)

    @property
    def geometry(self) -> Geometry:
        """Where the points lie."""
        lattice = Lattice(self.lattice_shape, self.lattice_step, self.lattice_origin)
        return Geometry(lattice, self.image_shape, self.pixel_size, self.unit)

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of a field."""
        return FIELDS[name].shape(self.directions, (*self.frame_shape, *self.lattice_shape))

    def flow(self, fields: dict[str, AnyArray]) -> Flow:
        """The flow that has these arrays."""
        geometry = self.geometry
        return Flow(
            fields,
            geometry,
            tuple(Texture(one.period, one.direction, one.name) for one in self.textures),
            self.settings.in_pixels(geometry.pixel_length),
            self.settings.lengths_in,
            self.relaxed,
            self.metadata,
        )


def describe(flow: Flow) -> dict[str, Any]:
    """A flow's header, as plain JSON values."""
    header = {
        "fields": list(flow.fields),
        "directions": len(flow.fields["angle"]),
        "frame_shape": flow.frame_shape,
        "lattice_shape": flow.lattice.shape,
        "lattice_step": flow.lattice.step,
        "lattice_origin": flow.lattice.origin,
        "image_shape": flow.image_shape,
        "pixel_size": flow.pixel_size,
        "unit": flow.unit,
        "textures": [vars(texture) for texture in flow.textures],
        "settings": flow.settings.model_dump(),
        "relaxed": flow.relaxed,
        "metadata": dict(flow.metadata),
    }
    try:
        plain: dict[str, Any] = json.loads(json.dumps(header, default=_from_numpy))
        version = Header.model_validate(plain).format_version
    except ValidationError as error:
        raise ValueError(f"This flow cannot be saved: {first_problem(error)}.") from error
    except TypeError as error:
        raise ValueError(f"A flow's metadata must be what JSON can hold: {error}.") from error
    return {"format_version": version} | plain


def read_header(stored: Any, path: str | Path) -> Header:
    """The header in JSON values that were read from `path`, where `describe` had put them."""
    if not isinstance(stored, dict) or "format_version" not in stored:
        raise DamagedFileError(path, "it has no description")
    header = Header.parse(stored, path)
    if not {"angle", "confidence", "signal"} <= set(header.fields) <= FIELDS.keys():
        raise DamagedFileError(path, f"its arrays are {', '.join(header.fields)}")
    return header


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
