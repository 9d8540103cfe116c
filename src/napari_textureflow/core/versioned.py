"""JSON that states its format version: patches, recipes and the headers of saved flows."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from .atomic import atomic_path
from .errors import first_problem

Length = Annotated[FiniteFloat, Field(gt=0)]


class Versioned(BaseModel):
    """The base of each format. The default `format_version` is the newest that can be read."""

    format_version: PositiveInt = 1

    @classmethod
    def parse(cls, saved: Any, source: str | Path) -> Self:
        """Check JSON values. If they are wrong or too new, a `ValueError` names their `source`."""
        version = cls.model_fields["format_version"]
        found = saved.get(version.alias or "format_version") if isinstance(saved, dict) else None
        if isinstance(found, int) and found > version.default:
            raise ValueError(
                f"{source} was saved by a newer version of napari-textureflow (format {found}; "
                f"this one reads up to {version.default}). Update the plugin to open it."
            )
        try:
            return cls.model_validate(saved)
        except ValidationError as error:
            raise cls.refusal(source, first_problem(error)) from error

    @classmethod
    def refusal(cls, source: str | Path, problem: str) -> ValueError:
        """The error for values that do not fit the format. Each format words its own."""
        raise NotImplementedError


def read_json(path: str | Path) -> Any:
    """The values in a JSON file."""
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as JSON ({error}).") from error


def write_json(path: str | Path, values: Any) -> None:
    """Write a JSON file. A failure leaves the old one."""
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")
