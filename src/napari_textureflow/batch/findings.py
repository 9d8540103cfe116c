"""What a study has found: its table, and the comparisons, figures and report made from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ..analysis.compare import Observations
from ..analysis.distribution import angle_distribution
from ..analysis.labels import Labels
from ..core.flow import Flow
from ..core.progress import Progress, equal_parts, silent
from ..io.flows import load_header
from ..io.images import read_labels
from ..io.regions import REGION_SUFFIXES, read_regions
from ..pictures.backdrop import channels_under
from .backdrop import backdrop_of
from .conditions import with_animals
from .inputs import Source, as_text
from .methods import methods


@dataclass(frozen=True, eq=False)
class ImageSummary:
    """One image's files, its rows of the table, and its `rose_of` if that was made."""

    image: Source
    flow: Path
    labels: Path | None
    table: pd.DataFrame
    distribution: pd.DataFrame | None
    condition: str

    @property
    def folder(self) -> str:
        """As the table names it."""
        return str(next(iter(self.table["folder"]), self.condition))

    @property
    def name(self) -> str:
        """Its folder, file and scene, as text."""
        file = " ".join(filter(None, [self.image.path.name, self.image.scene]))
        return f"{self.folder}/{as_text(file)}"


@dataclass(frozen=True, eq=False)
class Findings:
    """The summaries of a study's images, and the warnings that a reader of them should see."""

    images: Sequence[ImageSummary]
    warnings: Sequence[str] = ()
    #: Whether each subfolder of a condition, and not each image, is one observation.
    animals: bool = False

    @cached_property
    def table(self) -> pd.DataFrame:
        table = pd.concat([one.table for one in self.images], ignore_index=True)
        return with_animals(table) if self.animals else table

    @cached_property
    def roses(self) -> dict[str, pd.DataFrame]:
        """Each condition's distribution of angles, in which its images count equally."""
        found = defaultdict(list)
        for one in self.images:
            if one.distribution is not None and len(one.distribution):
                found[one.condition].append(one.distribution)
        # Flows of different periods have different bins.
        alike = len({tuple(one["angle"]) for each in found.values() for one in each}) == 1
        return {name: _mean(pd.concat(each)) for name, each in found.items() if alike}

    def observations(self, column: str) -> Observations:
        """What is compared of a column."""
        return Observations.of(self.table, column, per="animal" if self.animals else None)

    def save_figure(self, path: Path, column: str) -> None:
        """Draw the comparison of a column."""
        from ..pictures.comparison import save_comparison

        save_comparison(path, self.observations(column), self.roses)

    def save_report(self, path: Path, columns: Sequence[str], progress: Progress = silent) -> None:
        """Write one page with the comparisons of these columns, and a picture of every image."""
        from ..pictures.report import Miniature, save_report

        compared, warnings = [], list(self.warnings)
        for column in columns:
            try:
                compared.append(self.observations(column))
            except ValueError as error:  # the pictures are still worth having
                warnings.append(str(error))
        miniatures = []
        for one, at in equal_parts(self.images, progress):
            at(0.0)
            miniatures.append(Miniature(one.condition, one.name, one.table, _miniature(one, at)))
        text = methods([load_header(one.flow) for one in self.images], compared)
        save_report(path, compared, self.roses, miniatures, text, warnings)


def without_rows(images: Sequence[ImageSummary]) -> list[str]:
    """A warning for each image that is in no table, since its labels are empty."""
    return [f"{one.image} has no labelled region." for one in images if one.table.empty]


def labels_in(path: Path, flow: Flow, *, lines: bool = False) -> Labels:
    """The regions of a flow that a file holds: an image of labels, or outlines and `lines`."""
    if path.suffix.lower() in REGION_SUFFIXES:
        if flow.is_volume:
            raise ValueError(f"{path.name} holds outlines. A volume needs a stack of labels.")
        return read_regions(path, (*flow.frame_shape, *flow.image_shape), lines=lines)
    return read_labels(path)


def rose_of(flow: Flow, labels: Labels, progress: Progress = silent) -> pd.DataFrame | None:
    """The distribution of angles over all regions and frames. A volume's directions fit no rose."""
    if flow.is_volume:
        return None
    if isinstance(labels, Sequence):
        labels = [replace(shape, label=1) for shape in labels]
    elif labels is not None:
        labels = labels != 0
    return _mean(angle_distribution(flow, labels, progress=progress))


def _mean(distributions: pd.DataFrame) -> pd.DataFrame:
    return distributions.groupby("angle", as_index=False)["share"].mean()


def _miniature(summary: ImageSummary, progress: Progress) -> bytes:
    from ..pictures.miniature import miniature

    flow = Flow.load(summary.flow)
    labels = summary.labels and labels_in(summary.labels, flow, lines=True)
    channels = channels_under(flow, *backdrop_of(flow, summary.image))
    return miniature(flow, channels, labels, progress)
