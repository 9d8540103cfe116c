"""The ``textureflow`` command: arguments, messages and exit codes."""

import atexit
import gc

import typer

from .commands import demo, estimate, flatten, relax, sample, summarize

app = typer.Typer(
    help="Measure which way a texture runs, and how large it is, at every point of an image.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (estimate, relax, summarize, flatten, sample, demo):
    app.command()(command)


def main() -> None:
    """Run the command in ``sys.argv``."""
    atexit.register(gc.freeze)  # or Python would search numba's objects for garbage as it exits
    app(prog_name="textureflow")
