"""One run of a study: what was asked for, and what its thread has found so far."""

import time
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ...batch.findings import Findings, ImageSummary
from ...batch.inputs import Source
from ...batch.pipeline import run_study
from ...batch.study import SETTINGS_FILE, Study
from ...core.errors import explain
from ...core.progress import Progress, silent
from ...core.settings import Channel
from ...recipe import Recipe

#: The table grows this seldom, since each change repaints it.
_SECONDS = 0.5


@dataclass(frozen=True)
class Request:
    """The inputs of ``textureflow estimate``, and the labels of ``summarize``."""

    folder: Path
    output: Path
    channel: Channel
    labels: Path | None
    mask: Path | None
    settings: Path | None
    relax: bool
    #: "fibres" or "sheets" to measure volumes.
    structure: str | None = None

    def study(self) -> Study:
        """The settings file's study, or the default one, with this channel and relaxation."""
        recipe = Recipe.load(self.settings) if self.settings else Recipe()
        if self.channel is not None:
            recipe = replace(recipe, settings=recipe.settings.replace(channel=self.channel))
        if self.structure is not None:
            recipe = replace(recipe, settings=recipe.settings.replace(structure=self.structure))
        return Study.of(replace(recipe, relax=self.relax, volume=self.structure is not None))


class StudyRun:
    """The batch's `Reporter`. Its thread only appends, and the main thread reads."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.notes: list[str] = []
        self.failures: list[str] = []
        #: Those whose rows have been taken, by the table's ``flow`` column.
        self.images: dict[str, ImageSummary] = {}
        self._found: deque[ImageSummary] = deque()
        self._progress: Progress = silent
        self._taken_at = 0.0

    def work(self, progress: Progress) -> Findings:
        """Run the study. Any thread may call this."""
        self._progress, asked = progress, self.request
        return run_study(
            asked.folder,
            asked.study(),
            asked.output,
            self,
            self._found.append,
            mask=asked.mask,
            labels=asked.labels,
            also_read=[asked.settings] if asked.settings else [],
        )

    @property
    def is_due(self) -> bool:
        """Whether it is time to `take` again."""
        return time.monotonic() - self._taken_at > _SECONDS

    def take(self) -> list[pd.DataFrame]:
        """The rows of each image that was finished since the last call."""
        self._taken_at = time.monotonic()
        new = [self._found.popleft() for _ in range(len(self._found))]
        self.images |= {flow: one for one in new for flow in one.table["flow"][:1]}
        return [one.table for one in new if len(one.table)]

    def progress(self, fraction: float) -> None:
        self._progress(fraction)

    def note(self, message: str) -> None:
        if not message.endswith(SETTINGS_FILE):  # where the choices are kept is no news
            self.notes.append(message)

    def result(self, path: Path, outcome: str) -> None:
        """Its rows will tell."""

    def failure(self, source: Source, error: Exception) -> None:
        self.failures.append(f"{source.path.parent.name}/{source.stem} failed. {explain(error)}")
