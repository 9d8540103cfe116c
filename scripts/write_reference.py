"""Write docs/reference/ from the code: ``python scripts/write_reference.py``.

The pages are committed, so that they can be read on a git host. A test keeps them current.
"""

import importlib
import inspect
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import napari_textureflow as tf
from napari_textureflow import cli
from napari_textureflow.analysis.columns import COLUMNS
from napari_textureflow.core.settings import LENGTHS

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by scripts/write_reference.py; do not edit. -->"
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
#: Columns whose meanings differ in one place, and so share a row.
ALIKE = [
    ("eigenvalue_1", "eigenvalue_2", "eigenvalue_3"),
    ("a_zz", "a_zy", "a_zx", "a_yy", "a_yx", "a_xx"),
    ("row", "col"),
    ("y", "x"),
    ("positive", "negative"),
    ("positive_speed", "negative_speed"),
]
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def entry(member):
    """A heading that links to the source, and a summary. mkdocs_hooks.py expands them."""
    source = f"../../src/{member.__module__.replace('.', '/')}.py"
    return f"### [{member.__name__}]({source})\n\n{inspect.getdoc(member).splitlines()[0]}"


def api():
    yield "# API"
    yield (
        "`mkdocs serve` or `help(name)` shows each name's arguments, notes and example. "
        "[Conventions](../api.md) hold throughout."
    )
    others = {importlib.import_module(f"{tf.__name__}.{path}"): n for path, n in ELSEWHERE.items()}
    public = {module: sorted(module.__all__, key=str.lower) for module in (tf, tf.samples)}
    for module, names in (public | others).items():
        yield f"## `{module.__name__}`"
        members = (getattr(module, name) for name in names)
        yield from (entry(member) for member in members if callable(member))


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


def listed(words, conjunction):
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def commands():
    yield "# Commands"
    yield "[Batches](../command-line.md) says how inputs, outputs and reruns are treated."
    first_in = {}  # the command under which each row is printed
    for name, command in typer.main.get_command(cli.app).commands.items():
        yield f"## textureflow {name}"
        yield inspect.cleandoc(command.help)
        types = getattr(cli, name).__annotations__
        rows, repeated, shared = [], defaultdict(list), []
        for option in command.params:
            if option.name in tf.Settings.model_fields:
                shared.append(f"`{option.opts[0]}`")
                continue
            row = option_row(option, types[option.name])
            if (first := first_in.setdefault(tuple(row), name)) == name:
                rows.append(row)
            else:
                repeated[first].append(f"`{row[0].strip('`').split()[0].rstrip(',')}`")
        if rows:
            yield table(["Argument", "Meaning"], rows)
        for first, options in repeated.items():
            yield f"It takes {listed(options, 'and')} as [`{first}`](#textureflow-{first}) does."
        if len(shared) == len(tf.Settings.model_fields):
            yield "Every [setting](settings.md) is an option too."
        elif shared:
            yield f"Its [settings](settings.md) are {listed(shared, 'and')}."


def shared_start(lists):
    """How many items they all begin with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def merged(sentences):
    """One sentence for several that differ in one place: "its least or largest value"."""
    words = [re.findall(r"\w+|\W", sentence) for sentence in sentences]
    start = shared_start(words)
    end = shared_start([one[start:][::-1] for one in words])
    middles = ["".join(one[start : len(one) - end]) for one in words]
    return "".join([*words[0][:start], listed(middles, "or"), *words[0][len(words[0]) - end :]])


def column_row(names):
    group = [COLUMNS[name] for name in names]
    (unit,) = {column.unit for column in group}
    return [
        ", ".join(f"`{name}`" for name in names),
        unit.format(length="*length*", time="*time*"),
        merged([f"{column.meaning} {column.definition}".strip() for column in group]),
    ]


def columns():
    yield "# Columns"
    yield (
        "*length* is the table's `unit`, and *time* its `time_unit`. [Statistics](../analysis.md) "
        "defines the symbols: the order vector *Z*, the period *P*, the phase *φ*, the signal *s*, "
        "the weight *w* and the mean ⟨ ⟩."
    )
    group_of = {name: group for group in ALIKE for name in group}
    groups = dict.fromkeys(group_of.get(name, (name,)) for name in COLUMNS)
    yield table(["Column", "Unit", "Meaning"], map(column_row, groups))


def pages():
    """The text of each page, by its path."""
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (api, settings, commands, columns)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
