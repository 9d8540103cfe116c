"""Estimating and relaxing, file by file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..analysis.timeline import with_frame_steps
from ..compute.graph import as_dask, is_lazy
from ..core.flow import Flow
from ..core.progress import Progress, part, silent
from ..io.images import parts, read_image
from ..measure.estimate import estimate_flow
from ..measure.relax import relax_flow
from .inputs import Companions, Source, distinct, find_flows, find_images
from .origin import RELEASE, Origin, checksum, digest
from .results import Destination, Results, Then
from .running import Reporter
from .study import MaskOf, Study


def estimate_files(
    given: Sequence[Path],
    study: Study,
    destination: Destination,
    reporter: Reporter,
    *,
    mask: Path | None = None,
    also_read: Sequence[Path] = (),
    follow: Callable[[Sequence[Source]], Then] | None = None,
) -> None:
    """Measure the images under the `given` paths as one study, and leave alone what is done.

    `mask` is a file for all images, or a folder of them. `also_read` are the files that `study`
    came from, which are neither measured nor replaced. `follow` is given all the images, and
    returns what to do with each one's flow.
    """
    masks = Companions(mask, "mask")
    also_read = [*masks.files, *also_read]
    images = find_images(given, reporter.note, skip=also_read)
    # Scenes share a file, and images may share a mask.
    of_image, of_mask = cache(lambda path: checksum(*parts(path))), cache(checksum)
    mask_of, then = masks.pair(images), follow(images) if follow else None

    def identify(image: Source) -> Origin:
        content, mask = of_image(image.path), mask_of(image)
        key = digest(method, content, image.scene, mask and of_mask(mask))
        return Origin(image, image, content, image.path.parent.name, method, key)

    with destination.held(images, also_read, reporter) as ledger:
        if destination.is_folder:
            study = study.with_choices(images, mask_of, ledger)
        elif study.box:
            study = study.with_patches(images)
        method = study.method
        make = partial(_estimate, study, mask_of, destination.streams)
        Results(destination, ledger, identify, make).update(images, given, then)


def relax_files(
    given: Sequence[Path], changes: Mapping[str, Any], destination: Destination, reporter: Reporter
) -> None:
    """Relax the flows, or tables of vectors, under the `given` paths."""
    skip = [destination.path] if destination.is_folder else []
    if destination.path.resolve() in {path.resolve() for path in given}:
        raise ValueError("The output is also an input. Choose another output.")
    flows = distinct(flow for path in given for flow in find_flows(path, skip=skip))

    def identify(flow: Source) -> Origin:
        content = checksum(flow.path)
        origin = Origin.read(flow.path) or Origin(flow, flow, content, flow.path.parent.name)
        method = digest(RELEASE, origin.method, dict(changes))
        return replace(origin, input=flow, method=method, key=digest(method, content))

    with destination.held(flows, [], reporter) as ledger:
        make = partial(_relax, changes, destination.streams)
        Results(destination, ledger, identify, make).update(flows, given)


def _estimate(
    study: Study,
    mask_of: MaskOf,
    streams: bool,
    source: Source,
    progress: Progress,
) -> Flow:
    read, recipe = study.read(source, mask_of(source)), study.recipe
    read = read._replace(image=as_dask(read.image)) if streams else read
    if is_lazy(read.image) or is_lazy(read.mask):
        progress = part(progress, 0.0, 0.02)  # the work is done when the flow is saved
    estimating = part(progress, 0.0, 0.6 if recipe.relax else 1.0)
    patch, settings = recipe.patches or None, study.settings_for(read)
    if recipe.volume:
        flow = read.as_volume(settings, estimating)
    else:
        flow = estimate_flow(**read._asdict(), patch=patch, settings=settings, progress=estimating)
    if flow.frame_shape:
        steps = read_image(source.path, scene=source.scene, lazy=True).frame_steps
        flow = with_frame_steps(flow, steps[: len(flow.frame_shape)])
    return relax_flow(flow, progress=part(progress, 0.6, 1.0)) if recipe.relax else flow


def _relax(changes: Mapping[str, Any], streams: bool, source: Source, progress: Progress) -> Flow:
    flow = Flow.load(source.path)
    if streams:
        flow = flow.replace(fields={name: as_dask(one) for name, one in flow.fields.items()})
    return relax_flow(flow, progress=silent if flow.is_lazy else progress, **changes)
