"""One table for a whole study, and the other tables and pictures that go beside it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, islice, product
from pathlib import Path
from typing import Literal

import pandas as pd

from ..analysis.boundary import angle_to_boundary
from ..analysis.compare import DEFAULT_COLUMN, describe
from ..analysis.defects import SAMPLED_FRAMES, choose_radius, find_defects
from ..analysis.distribution import angle_distribution
from ..analysis.labels import Labels
from ..analysis.orientation import parse_axis
from ..analysis.reference import Reference, check_reference
from ..analysis.regions import find_regions
from ..analysis.summary import summarize
from ..analysis.tables import check_length
from ..analysis.timeline import parse_interval, with_frame_interval
from ..analysis.tracks import count_defects, track_defects
from ..core.flow import Flow
from ..core.geometry import PIXEL
from ..core.progress import Progress, part
from ..io import flows, orientationj
from ..io.header import Header
from ..io.tables import save_table
from ..measure.image import same_length
from ..measure.sampling import spread
from .conditions import ImageNames, with_animals
from .findings import Findings, ImageSummary, labels_in, rose_of, without_rows
from .inputs import Companions, Source, absolute, as_text, distinct, find_flows, relative_places
from .ledger import Ledger, UsersFileError, holding
from .origin import Origin
from .relocation import relocated
from .running import Reporter, run_each


@dataclass(frozen=True)
class Analysis:
    """The tables and plots to make. The fields are the options of ``textureflow summarize``."""

    labels: Path | None = None
    regions: bool = False
    by: Literal["texture", "family", "depth"] | None = None
    boundary: bool = False
    defects: bool = False
    defect_radius: float | None = None
    distribution: bool = False
    rose: Literal["png", "svg"] | None = None
    orientationj: bool = False
    compare: bool = False
    report: bool = False
    columns: Sequence[str] = ()
    animals: bool = False
    reference: float | None = None
    band: float | None = None
    reach: float | None = None
    tracks: bool = False
    frame_interval: str | None = None
    plots: Literal["png", "svg", "pdf"] | None = None
    helix_axis: str | None = None
    paraview: bool = False

    @property
    def tables(self) -> list[str]:
        """The tables besides the summary."""
        defects = self.defects or self.tracks
        asked = self.boundary, defects, defects, self.distribution
        return list(compress(("boundary", "defects", "density", "distribution"), asked))

    @property
    def chosen_columns(self) -> list[str]:
        """What is compared or plotted."""
        return list(dict.fromkeys(self.columns or [DEFAULT_COLUMN]))

    def __post_init__(self) -> None:
        if self.regions and self.labels:
            raise ValueError("Summarise either the coherent regions or your labels, not both.")
        if self.boundary and not (self.labels or self.regions):
            raise ValueError("Angles to a boundary need labels, whose outlines are the boundaries.")
        if self.defect_radius is not None and "defects" not in self.tables:
            raise ValueError("--defect-radius bears on defects. Add --defects.")
        for option, length in (("--band", self.band), ("--reach", self.reach)):
            check_length(option, length)
            if length and not self.boundary:
                raise ValueError(f"{option} bears on --boundary. Add that.")
        check_reference(self.reference or 0)
        if self.helix_axis is not None:
            parse_axis(self.helix_axis, (1, 1, 1))
        if self.frame_interval is not None:
            parse_interval(self.frame_interval)
        if self.columns and not (self.compare or self.report or self.plots):
            raise ValueError("--column says what to compare. Add --compare, --report or --plots.")
        if self.compare and self.by:
            raise ValueError(f"--compare needs whole regions, and --by splits them by {self.by}.")


def summarize_files(
    given: Sequence[Path], output: Path, analysis: Analysis, reporter: Reporter
) -> None:
    """Write the table of the flows under the `given` paths, without those that fail."""
    output = absolute(output)
    if output.suffix.lower() != ".csv" or output.name.lower().endswith(flows.SUFFIXES):
        raise ValueError("The table's name must end in .csv, and not in .tflow.csv.")
    found, labels = [find_flows(path) for path in given], Companions(analysis.labels, "label")
    targets = {"summary": output} | {
        kind: output.with_stem(f"{output.stem}-{kind}") for kind in analysis.tables
    }
    headers = {}
    for source in chain(*found):
        with suppress(OSError, ValueError):  # reported when its turn comes
            headers[source] = flows.load_header(source.path)
    warnings: list[str] = []
    origins = {source: origin_of(source, headers.get(source)) for source in chain(*found)}
    origins = relocated(origins, warnings.append)
    read = [*(source.path for source in origins), *labels.files]
    inputs = distinct(chain(*(_one_for_each_image(each, origins, reporter) for each in found)))
    labels_of = labels.pair(origins[source].image for source in inputs)
    places = relative_places([source.path for source in inputs])
    names = _export_names(places)
    image_names = ImageNames({origins[one].image: origins[one].folder for one in inputs})
    if "defects" in targets and analysis.defect_radius is None and len(inputs) > 1:
        analysis = replace(analysis, defect_radius=_study_radius(list(places)))
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    summaries: list[ImageSummary] = []

    def job(source: Source, progress: Progress) -> None:
        flow, image = Flow.load(source.path), origins[source].image
        flow = with_frame_interval(flow, analysis.frame_interval)
        file, place = labels_of(image), places[source.path].as_posix()
        regions, name = _regions(flow, file, analysis), names[source.path].as_posix()
        made = {
            kind: image_names.add_to(table, image, place)
            for kind, table in _tables(flow, regions, analysis, progress)
        }
        for ending, save in _exports(flow, regions, analysis, name):
            export(ending, save)
        if analysis.plots:
            from .plots import figures

            options = analysis.chosen_columns, analysis.band, analysis.reach
            for kind, save in figures(flow, image, regions, made, *options):
                export(f"-plots/{name}-{kind}.{analysis.plots}", save)
        rose = rose_of(flow, regions) if analysis.compare or analysis.report else None
        condition = image_names.condition(image)
        summaries.append(ImageSummary(image, source.path, file, made["summary"], rose, condition))
        for kind, table in made.items():
            tables[kind].append(table)

    def export(ending: str, save: Callable[[Path], None]) -> Path:
        path = output.parent / f"{output.stem}{ending}"
        ledger.write(path, save, set_aside=not ledger.lists(path))
        return path

    with holding(output, read, reporter, is_folder=False) as ledger:
        for target in targets.values():
            if not (ledger.may_replace(target) or _is_unlisted_table(target, ledger)):
                raise UsersFileError(target)
        failed = run_each(job, inputs, reporter)
        for kind, parts in tables.items():
            table = pd.concat(parts, ignore_index=True)
            save = partial(save_table, with_animals(table) if analysis.animals else table)
            ledger.write(targets[kind], save, set_aside=_is_unlisted_table(targets[kind], ledger))
            reporter.result(targets[kind], "Wrote")
        done = [source for source in inputs if source not in failed]
        warnings += warnings_about(
            [origins[one] for one in done], [headers[one] for one in done if one in headers]
        )
        warnings += without_rows(summaries)
        for warning in warnings:
            reporter.note(warning)
        warnings += [f"{origins[one].image} failed, and is left out." for one in failed]
        if summaries:
            findings = Findings(summaries, warnings, analysis.animals)
            for ending, write in _conclusions(findings, analysis, reporter):
                reporter.result(export(ending, write), "Wrote")


def _conclusions(
    findings: Findings, analysis: Analysis, reporter: Reporter
) -> Iterator[tuple[str, Callable[[Path], None]]]:
    """What comes once to a study: its path after the table's name, and a function that saves it."""
    columns = analysis.chosen_columns
    if analysis.compare:
        tests = pd.concat([findings.observations(column).compare() for column in columns])
        yield "-comparison.csv", partial(save_table, tests)
        for column, suffix in product(columns, ("png", "svg")):
            yield f"-comparison/{column}.{suffix}", partial(findings.save_figure, column=column)
        for _, pair in tests.iterrows():
            reporter.note(f"{pair.column}, {describe(pair)}")
    if analysis.report:
        yield "-report.html", partial(findings.save_report, columns=columns)


def _is_unlisted_table(path: Path, ledger: Ledger) -> bool:
    """Whether this is a table of ours that may or may not be edited, as those of release 0.1."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        ours = file.readline().startswith("file,folder,") and path.resolve() not in ledger.inputs
        return ours and not ledger.lists(path)
    return False


def origin_of(flow: Source, header: Header | None) -> Origin:
    """Where a flow came from. One that does not say stands for its own image."""
    origin = Origin.of(header.metadata, flow.path) if header else None
    return origin or Origin(flow, flow, str(flow), flow.path.parent.name)


def _one_for_each_image(
    found: Sequence[Source], origins: dict[Source, Origin], reporter: Reporter
) -> list[Source]:
    """The flows of one folder, without those whose image has a better one."""

    def merit(flow: Source) -> tuple[bool, bool, float]:
        named = flow.path.as_posix().endswith(f"/{origins[flow].place}")  # as a batch named it
        saved = flow.path.stat().st_mtime if flow.path.exists() else 0
        return origins[flow].image.path.exists(), named, saved

    counted: dict[object, Source] = {}
    for flow in sorted(found, key=merit, reverse=True):
        origin = origins[flow]
        marks: list[object] = [(origin.image, origin.digest), (origin.image, flow.path.parent)]
        # Files with the same content are separate images, unless one of them is gone.
        rivals = marks if (there := origin.image.path.exists()) else [*marks, origin.content]
        if better := next((counted[mark] for mark in rivals if mark in counted), None):
            reporter.note(f"Left out {flow}: its image is counted by {better}.")
        else:
            counted |= dict.fromkeys([*marks, origin.content] if there else marks, flow)
    kept = set(counted.values())
    return [flow for flow in found if flow in kept]


def _study_radius(inputs: Sequence[Path]) -> float | None:
    """One radius for all flows, so that their counts of defects compare; None if units differ."""
    sample = list(islice(_readable(inputs), SAMPLED_FRAMES))
    return choose_radius(sample) if len({flow.unit for flow in sample}) == 1 else None


def _readable(inputs: Sequence[Path]) -> Iterator[Flow]:
    """The flows that a radius can be chosen from, an even spread first."""
    for path in dict.fromkeys([*spread(inputs, SAMPLED_FRAMES), *inputs]):
        with suppress(OSError, ValueError):  # reported when its turn comes
            flow = Flow.load(path)
            if flow.is_lazy:  # its damage shows only when it is read
                choose_radius([flow])
            yield flow


def _export_names(places: dict[Path, Path]) -> dict[Path, Path]:
    short = {path: place.with_name(Source(place).stem) for path, place in places.items()}
    differ = len({str(name).casefold() for name in short.values()}) == len(short)
    return short if differ else places


def _regions(flow: Flow, labels: Path | None, analysis: Analysis) -> Labels:
    if labels is None:
        return find_regions(flow) if analysis.regions else None
    return labels_in(labels, flow, lines=analysis.boundary)


def _tables(
    flow: Flow, labels: Labels, analysis: Analysis, progress: Progress
) -> Iterator[tuple[str, pd.DataFrame]]:
    start: Reference = "axis" if analysis.reference is None else analysis.reference
    at = partial(part, progress)
    if analysis.reference is not None or analysis.rose:
        flow.geometry.require_plane("--rose" if analysis.rose else "--reference")
    axis = None
    if analysis.helix_axis is not None:
        flow.geometry.require_volume("--helix-axis")
        axis = parse_axis(analysis.helix_axis, flow.image_shape)
    table = summarize(flow, labels, by=analysis.by, reference=start, axis=axis, progress=at(0, 0.6))
    yield "summary", table
    if analysis.boundary:
        lengths = {"band": analysis.band, "max_distance": analysis.reach}
        yield "boundary", angle_to_boundary(flow, labels, **lengths, progress=at(0.6, 0.7))
    if "defects" in analysis.tables:
        find = track_defects if analysis.tracks else find_defects
        defects = find(flow, radius=analysis.defect_radius, progress=at(0.7, 0.88))
        yield "defects", defects
        yield "density", count_defects(flow, defects, progress=at(0.88, 0.9))
    if analysis.distribution:
        start = analysis.reference or 0
        yield "distribution", angle_distribution(flow, labels, reference=start, progress=at(0.9, 1))


def _exports(
    flow: Flow, labels: Labels, analysis: Analysis, name: str
) -> Iterator[tuple[str, Callable[[Path], None]]]:
    """What comes one to a flow: its path after the table's name, and a function that saves it."""
    if analysis.orientationj:
        vectors = orientationj.vector_field_table(flow)
        yield f"-orientationj/{name}-vectors.csv", partial(save_table, vectors)
        histogram = orientationj.distribution_table(flow)
        yield f"-orientationj/{name}-distribution.csv", partial(save_table, histogram)
    if analysis.paraview:
        yield f"-paraview/{name}{flows.VTK_SUFFIX}", flow.save
    if analysis.rose:
        from ..pictures.plots import save_distribution

        save = partial(save_distribution, distribution=rose_of(flow, labels), title=as_text(name))
        yield f"-roses/{name}-rose.{analysis.rose}", save


def warnings_about(origins: Sequence[Origin], headers: Sequence[Header]) -> Iterator[str]:
    """Reasons for which rows may not be fit to compare, or may not belong in the table."""
    if len({one.format_version == 1 for one in headers}) > 1:
        yield (
            "Some of these flows are from release 0.1, whose order parameters do not compare with "
            "the others'. Measure their images again."
        )
    # Each image's own pixels round the step and, in one study, may limit any other length too.
    one_study = len({origin.method or origin.input for origin in origins}) == 1
    physical = [one.settings for one in headers if one.settings.lengths_in == "physical"]
    in_pixels = [one for one in headers if one.settings.lengths_in == "pixels"]
    settings = {one.replace(step=None) for one in physical} | {one.settings for one in in_pixels}
    if (len(settings) > 1 and not one_study) or len({one.relaxed for one in headers}) > 1:
        yield "These flows were not all made with the same settings; see the settings column."
    volumes = [one for one in headers if one.geometry.is_volume]
    if 0 < len(volumes) < len(headers):
        yield "Some of these flows are of volumes and some of planes, whose orders do not compare."
    if any(one.unit == PIXEL for one in volumes):
        yield "Some volumes had no voxel size. Their directions are right only if voxels are cubes."
    if any(one.textures != headers[0].textures for one in headers):
        yield "These flows were not all made with the same patches."
    if len(units := {one.unit for one in headers}) > 1:
        yield f"The lengths are in different units: {', '.join(sorted(units))}."
    sizes = [one.geometry.pixel_length for one in in_pixels]
    if len(units) == 1 and sizes and not same_length(min(sizes), max(sizes)):
        yield (
            "The pixel sizes differ, but the settings are in pixels, so the images were measured "
            "at different scales. Give lengths with --lengths-in physical, or give none."
        )
    counts = Counter((origin.image.path.name, origin.content) for origin in origins)
    if repeated := [one for one in origins if counts[one.image.path.name, one.content] > 1]:
        yield f"{repeated[0].image} has more than one flow in the table; see the flow column."
    gone = [origin.image for origin in origins if not origin.image.path.exists()]
    if 0 < len(gone) < len(origins):  # if all are gone, it is the flows that were moved
        yield (
            f"{len(gone)} of the images, such as {gone[0]}, have been moved or deleted. "
            "Their flows count in the table until you delete those too."
        )
