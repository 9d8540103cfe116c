"""What a command shows while it runs, and the status with which it ends."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from tqdm import tqdm

from ..core.errors import explain

if TYPE_CHECKING:
    from ..batch.inputs import Source


class Status(IntEnum):
    """The exit status of a command that did not wholly succeed."""

    SOME_FAILED = 1
    REFUSED = 2
    INTERRUPTED = 130


class Console:
    """A batch's `Reporter`, on standard error. The bar is drawn only on a terminal."""

    def __init__(self) -> None:
        self.failures = 0
        self.bar = tqdm(
            total=1.0,
            disable=None,
            leave=False,
            miniters=0,
            smoothing=0,
            bar_format="{percentage:3.0f}% |{bar}| {elapsed}, {remaining} to go",
        )

    def progress(self, fraction: float) -> None:
        self.bar.update(min(fraction, 1.0) - self.bar.n)

    def note(self, message: str) -> None:
        tqdm.write(message.encode(errors="backslashreplace").decode(), file=sys.stderr)

    def result(self, path: Path, outcome: str) -> None:
        from ..batch.inputs import as_typed

        self.note(f"{outcome} {as_typed(path)}")

    def failure(self, source: "Source", error: Exception) -> None:
        self.failures += 1
        message = explain(error)
        named = str(source.path) in message and not source.scene
        self.note(f"Failed: {message}" if named else f"Failed: {source}: {message}")


@contextmanager
def reporting() -> Iterator[Console]:
    """Run a command's work, and turn its end into a message and an exit status."""
    console = Console()
    note_once = cache(console.note)  # a file may be opened many times
    # It logs each odd tag of each page, which buries our messages. What bears on pixels raises.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        with console.bar, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note_once(str(message))
            yield console
    except KeyboardInterrupt:
        console.note("Interrupted. Finished files are kept; run the command again to go on.")
        raise typer.Exit(Status.INTERRUPTED) from None
    except (OSError, ValueError) as error:
        console.note(f"Error: {explain(error)}")
        raise typer.Exit(Status.REFUSED) from None
    if console.failures:
        console.note(f"{console.failures} of the inputs failed.")
        raise typer.Exit(Status.SOME_FAILED)
