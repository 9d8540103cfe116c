"""Write docs/reference/ from the code: ``python scripts/write_reference.py``.

The pages are committed, so that they can be read on a git host. A test keeps them current.
"""

import importlib
import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import napari_textureflow as tf
from napari_textureflow import cli
from napari_textureflow.analysis.columns import COLUMNS
from napari_textureflow.core.settings import LENGTHS

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by scripts/write_reference.py. Edit the code, and run that. -->"
#: The public names that are imported from their own modules.
ELSEWHERE = {
    "io.images": ["read_image", "scenes", "read_labels", "read_mask"],
    "io.regions": ["read_regions"],
    "io.orientationj": ["vector_field_table", "distribution_table"],
    "core.shapes": ["shapes_mask"],
    "vectors": ["vector_table", "flow_from_vectors"],
    "recipe": ["Recipe"],
    "pictures.overlay": ["save_overlay"],
    "pictures.plots": ["save_distribution"],
    "pictures.survey": ["colour_survey"],
    "pictures.pages": ["Page"],
    "plugin.layer_flow": ["flow_of"],
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def call(member):
    """The arguments' names, as in ``(image, patch, *, mask)``."""
    signature = inspect.signature(member)
    bare = [inspect.Parameter(one.name, one.kind) for one in signature.parameters.values()]
    return str(inspect.Signature(bare))


def entry(prefix, member):
    """A heading to link to, a link for readers on a git host, and mkdocstrings' directive."""
    name, module = member.__name__, member.__module__
    summary = inspect.getdoc(member).splitlines()[0]
    return (
        f"### {name}\n\n`{prefix}.{name}{call(member) if inspect.isfunction(member) else ''}`\n\n"
        f"{summary} [Docstring](../../src/{module.replace('.', '/')}.py)\n\n::: {module}.{name}"
    )


def api():
    yield "# API"
    yield (
        "`mkdocs serve`, with the `docs` extra, shows each name's arguments, notes and example "
        "here. So does `help(name)` in Python. [Conventions](../api.md) hold throughout."
    )
    for title, prefix, module in (("Main names", "tf", tf), ("Samples", "tf.samples", tf.samples)):
        yield f"## {title}"
        members = (getattr(module, name) for name in sorted(module.__all__, key=str.lower))
        yield from (entry(prefix, member) for member in members if callable(member))
    yield "## Files, tables and pictures"
    for path, names in ELSEWHERE.items():
        module = importlib.import_module(f"{tf.__name__}.{path}")
        yield from (entry(module.__name__, getattr(module, name)) for name in names)


def values(name, field):
    if allowed := choices(field.annotation):
        return ", ".join(f"`{one}`" for one in allowed)
    if name in LENGTHS:
        return "a length"
    schema = [*field.metadata, *nested_constraints(field.annotation)]
    bounds = ((sign, getattr(one, key, None)) for one in schema for key, sign in _BOUNDS.items())
    return ", ".join(f"{sign} {bound}" for sign, bound in bounds if bound is not None)


def nested_constraints(annotation):
    """The constraints of ``Annotated[..., Field(...)] | None``."""
    for option in get_args(annotation):
        for extra in getattr(option, "__metadata__", ()):
            yield from getattr(extra, "metadata", ())


def settings():
    yield "# Settings"
    yield (
        "Each is a field of `tf.Settings`, an argument of the function that it bears on, an option "
        "of `textureflow estimate` (`fibre_size` is `--fibre-size`), and a control in the window."
    )
    rows = (
        [
            f"`{name}`",
            "automatic" if field.default is None else f"`{field.default}`",
            values(name, field),
            field.description,
        ]
        for name, field in tf.Settings.model_fields.items()
    )
    yield table(["Setting", "Default", "Values", "Meaning"], rows)


def choices(annotation):
    """The values of any Literal in an annotation."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def option_row(option, annotation):
    if option.param_type_name == "argument":
        return [f"`{option.metavar or option.name.upper()}`", option.help]
    words = ", ".join([*option.opts, *option.secondary_opts])
    if not option.is_flag:
        words += f" {option.metavar or '/'.join(choices(annotation)) or 'VALUE'}"
    default = f" [default: {option.default}]" if option.default else ""
    return [f"`{words}`", option.help + default + " Required." * option.required]


def commands():
    yield "# Commands"
    yield "[Batches](../command-line.md) says how inputs, outputs and reruns are treated."
    for name, command in typer.main.get_command(cli.app).commands.items():
        yield f"## textureflow {name}"
        yield inspect.cleandoc(command.help)
        types = getattr(cli, name).__annotations__
        if own := [one for one in command.params if one.name not in tf.Settings.model_fields]:
            yield table(["Argument", "Meaning"], (option_row(one, types[one.name]) for one in own))
        if shared := [f"`{one.opts[0]}`" for one in command.params if one not in own]:
            yield f"And these [settings](settings.md): {', '.join(shared)}."


def columns():
    yield "# Columns"
    yield (
        "*length* is the table's `unit`, and *time* its `time_unit`. [Statistics](../analysis.md) "
        "defines the symbols: the order vector *Z*, the period *P*, the phase *φ*, the signal *s*, "
        "the weight *w* and the mean ⟨ ⟩."
    )
    rows = (
        [
            f"`{name}`",
            column.unit.format(length="*length*", time="*time*"),
            f"{column.meaning} {column.definition}".strip(),
        ]
        for name, column in COLUMNS.items()
    )
    yield table(["Column", "Unit", "Meaning"], rows)


def pages():
    """The text of each page, by its path."""
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (api, settings, commands, columns)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
