"""Finding images that were moved after they were measured, so that none is in a wrong condition."""

import glob
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..io.images import parts
from .inputs import Source, relative_places
from .origin import Origin, checksum


def relocated(
    origins: Mapping[Source, Origin], note: Callable[[str], None]
) -> dict[Source, Origin]:
    """Each flow's origin, with its image where the same content lies now.

    It is sought where the other displaced images were, and under its own name in renamed folders.
    """

    @cache
    def content(path: Path) -> str | None:
        with suppress(OSError, ValueError, TypeError):
            return checksum(*parts(path))
        return None

    measured = {flow: origin for flow, origin in origins.items() if origin.key}
    displaced = {f: one for f, one in measured.items() if content(one.image.path) != one.digest}
    taken = {one.image.path for flow, one in measured.items() if flow not in displaced}
    vacated = {content(one.image.path): one.image.path for one in displaced.values()}
    folders = relative_places([one.image.path.parent for one in measured.values()])
    moved, changed = {}, []
    for flow, origin in displaced.items():
        old = origin.image.path
        renamed = _in_other_folders(old, len(folders[old.parent].parts))
        places = filter(None, [*renamed, vacated.get(origin.digest)])
        if new := next((p for p in places if p not in taken and content(p) == origin.digest), None):
            image = origin.image._replace(path=new)
            moved[flow] = replace(origin, image=image, folder=new.parent.name)
        elif content(old):
            changed.append(origin.image)
    if moved:
        first = next(iter(moved))
        note(
            f"{len(moved)} of the images have moved since they were measured, such as "
            f"{origins[first].image} to {moved[first].image}. They count where they are now."
        )
    if changed:
        note(
            f"{len(changed)} of the images, such as {changed[0]}, have changed since they were "
            "measured. Their rows are of the earlier images until you estimate again."
        )
    return {**origins, **moved}


def _in_other_folders(path: Path, depth: int) -> Iterator[Path]:
    """The files whose path differs from this in the name of one of its last `depth` folders."""
    for folder in path.parents[:depth]:
        with suppress(OSError):
            yield from sorted(folder.parent.glob(f"*/{glob.escape(str(path.relative_to(folder)))}"))
