"""Estimating and summarising in one pass, so that a study's table grows image by image."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..analysis.summary import summarize
from ..core.flow import Flow
from ..core.progress import Progress, part
from ..io.flows import load_header
from .conditions import ImageNames
from .findings import Findings, ImageSummary, labels_in, rose_of, without_rows
from .inputs import Companions, Source, absolute
from .measuring import estimate_files
from .results import Destination, Then
from .running import Reporter
from .study import Study
from .summarizing import origin_of, warnings_about


def run_study(
    folder: Path,
    study: Study,
    output: Path,
    reporter: Reporter,
    found: Callable[[ImageSummary], None],
    *,
    mask: Path | None = None,
    labels: Path | None = None,
    also_read: Sequence[Path] = (),
) -> Findings:
    """Do what ``estimate`` and then ``summarize`` do, and tell `found` of each image at once."""
    destination, label_files = Destination(output), Companions(labels, "label")
    if not destination.is_folder:
        raise ValueError(f"The results need a folder, and {output.name} is named as one flow.")
    summaries: list[ImageSummary] = []

    def follow(images: Sequence[Source]) -> Then:
        names = ImageNames({image: image.path.parent.name for image in images})
        labels_of = label_files.pair(images)

        def then(image: Source, result: Path, progress: Progress) -> None:
            flow, file = Flow.load(result), labels_of(image)
            regions = labels_in(file, flow) if file else None
            table = summarize(flow, regions, progress=part(progress, 0.0, 0.8))
            table = names.add_to(table, image, result.relative_to(absolute(output)).as_posix())
            rose = rose_of(flow, regions, part(progress, 0.8, 1.0))
            summary = ImageSummary(image, result, file, table, rose, names.condition(image))
            summaries.append(summary)
            found(summary)

        return then

    also_read = [*label_files.files, *also_read]
    estimate_files(
        [folder], study, destination, reporter, mask=mask, also_read=also_read, follow=follow
    )
    headers = {Source(one.flow): load_header(one.flow) for one in summaries}
    origins = [origin_of(flow, header) for flow, header in headers.items()]
    return Findings(
        summaries, [*warnings_about(origins, [*headers.values()]), *without_rows(summaries)]
    )
