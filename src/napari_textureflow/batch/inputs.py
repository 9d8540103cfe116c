"""Finding the inputs of a batch, and pairing them with their masks or labels."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.atomic import SYSTEM_FILES
from ..core.progress import Progress
from ..io import flows, images
from ..io.regions import REGION_SUFFIXES

#: The folder, in an output folder, for files that could be neither used nor replaced.
SET_ASIDE = "textureflow-earlier"
#: The hidden folder, beside what a command wrote, that has the checksums of it.
RECORDS = ".textureflow"

# Results, overlays, rose plots and a study's settings, which are never taken for images.
_OWN_OUTPUT = re.compile(
    r"\.tflow(\.zarr|\.csv)?(\.png)?$|-roses/.*-rose\.png$|/textureflow-settings\.json$", re.I
)
# A user's folder may be named alike, so these count only beside `RECORDS`.
_FIGURES = re.compile(r"-(comparison/[^/]*|plots/.*-\w+)\.(png|svg|pdf)$")
_ENDING = re.compile(r"(\.ome|\.tflow)?\.[^.]*(\.gz)?$", re.I)
_COMPANION_TAG = re.compile(r"[-_. ]((cp_)?mask|label|roi|roiset|annotation)s?$")


class Source(NamedTuple):
    """One input: a file, or one scene of a file that holds several."""

    path: Path
    scene: str | None = None

    def __str__(self) -> str:
        return f"{as_typed(self.path)}, scene {self.scene}" if self.scene else as_typed(self.path)

    @property
    def stem(self) -> str:
        """Its name, without ``.tif``, ``.ome.tif``, ``.tflow.csv`` or the like."""
        name = _ENDING.sub("", self.path.name) or self.path.name
        return f"{name}-{self.scene}" if self.scene else name

    @property
    def resolved(self) -> "Source":
        return Source(self.path.resolve(), self.scene)


def absolute(path: str | Path) -> Path:
    """The full path. A link keeps its own name and folder, which are what the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def as_typed(path: Path) -> str:
    """A path as the user would type it."""
    return as_text(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def as_text(name: str | Path) -> str:
    """A file's name, with any bytes that are not UTF-8 written as ``\\xe9``."""
    return os.fsencode(name).decode(errors="backslashreplace")


def find_images(
    paths: Sequence[Path], note: Callable[[str], None], *, skip: Collection[Path] = ()
) -> list[Source]:
    """The images in these files and folders. Each other file in the folders gets a `note`."""
    named, seen, found = set(map(absolute, paths)), set[Path](), []
    files = [file for path in paths for file in _files_at(absolute(path), skip)]
    keys = {(file.parent, _key(file)) for file in files if _is_image(file)}
    for file in dict.fromkeys(files):
        untagged = _COMPANION_TAG.sub("", _key(file))
        if file not in named and _is_own_output(file):
            continue
        if file not in named and not _is_image(file):
            note(f"Passed over {as_typed(file)}: it is no kind of image that can be read.")
        elif file not in named and untagged != _key(file) and (file.parent, untagged) in keys:
            note(f"Passed over {as_typed(file)}: it is named as a mask or labels.")
        elif file.resolve() in seen:
            note(f"Passed over {as_typed(file)}: it is a link to, or part of, another input.")
        else:
            inside = [Source(file)]
            with suppress(OSError, ValueError, TypeError):  # reported when its turn comes
                parts = images.parts(file)
                seen |= {part.resolve() for part in parts}
                inside = _images_in(parts[0])
            found += inside
    for folder in filter(_is_folder, named):
        if not any(source.path.is_relative_to(folder) for source in found):
            note(f"{as_typed(folder)} holds no images.")
    if not found:
        raise ValueError(f"Give images that end in {', '.join(images.SUFFIXES)}, or Zarr.")
    return distinct(found)


def first_image(folder: Path, progress: Progress, *, skip: Collection[Path] = ()) -> Source:
    """An image in this folder or below that is not named as a mask, without opening them all."""
    for file in _files_at(folder, skip):
        progress(0.0)
        is_other = _is_own_output(file) or _COMPANION_TAG.search(_key(file))
        if _is_image(file) and not is_other:
            with suppress(OSError, ValueError, TypeError):
                return _images_in(file)[0]
    raise ValueError(f"{as_typed(folder)} holds no images.")


def find_flows(path: Path, *, skip: Collection[Path] = ()) -> list[Source]:
    """This file, or the flows in this folder and its subfolders."""
    found = flows_in(absolute(path), skip) if _is_folder(path) else [absolute(path)]
    if not found:
        raise ValueError(f"{path} holds no flows ({', '.join(flows.SUFFIXES)}).")
    return distinct(map(Source, found))


def flows_in(folder: Path, skip: Collection[Path] = ()) -> list[Path]:
    """What is named as a flow in this folder and its subfolders."""
    return [one for one in _files_at(folder, skip) if one.name.lower().endswith(flows.SUFFIXES)]


def distinct(sources: Iterable[Source]) -> list[Source]:
    """The first of each set of inputs that are links to one file."""
    found: dict[Source, Source] = {}
    for source in sources:
        found.setdefault(source.resolved, source)
    return list(found.values())


def relative_places(files: Sequence[Path], given: Sequence[Path] = ()) -> dict[Path, Path]:
    """Each file's path from the folder that holds them all, and all the `given` folders."""
    folders = [absolute(path) for path in given if _is_folder(path)]
    folders += [one.parent for one in files]
    shared = shared_depth(folder.parts[1:] for folder in folders)  # after the drive
    return {one: Path(*one.parts[1 + shared :]) for one in files}


def shared_depth(paths: Iterable[Sequence[str]]) -> int:
    """How many parts these paths have in common, from their start."""
    levels = zip(*paths, strict=False)
    return len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))


class Companions:
    """One file of masks or labels for all inputs, or a folder with one for each, by name."""

    def __init__(self, path: Path | None, kind: Literal["mask", "label"]) -> None:
        self.path, self.kind = path and absolute(path), kind
        self.files = [self.path] if self.path else []
        if self.path and _is_folder(self.path):
            files = [f for f in _files_at(self.path) if not _is_own_output(f)]
            drawn = [f for f in files if f.suffix.lower() in REGION_SUFFIXES]
            pictures, drawn_on = list(filter(_is_image, files)), set(map(_key, drawn))
            # Where some are named as masks, or are drawn on, the others are the images themselves.
            masks = [f for f in [*pictures, *drawn] if _COMPANION_TAG.search(_key(f))]
            beside = masks or any(drawn_on & {_key(f), _folded(f.name)} for f in pictures)
            self.files = list(dict.fromkeys([*(masks if beside else pictures), *drawn]))
        elif path:
            path.stat()  # a missing one is refused before any image is measured

    def pair(self, inputs: Iterable[Source]) -> Callable[[Source], Path | None]:
        """A function from each of the inputs to its companion. It raises if that is unsure."""
        if self.path is None or not _is_folder(self.path):
            return lambda _: self.path
        by_name = defaultdict(list)
        for file in self.files:
            for name in {_key(file), _COMPANION_TAG.sub("", _key(file))}:
                by_name[name].append(file)
        matches, claims = {}, defaultdict(set)
        for one in inputs:  # QuPath adds its ending to an image's whole name
            names = [one.stem] if one.scene else [one.stem, one.path.name]
            matches[one] = self._best(one.path, [f for n in names for f in by_name[_folded(n)]])
            for file in matches[one]:
                claims[file].add(one.path.parent)

        def companion(one: Source) -> Path:
            files = matches[one]
            if not files:
                raise ValueError(f"{self.path} has no {self.kind} file named {one.stem}.")
            if len(files) > 1:
                raise ValueError(f"{files[0]} and {files[1]} both match it by name. Remove one.")
            if len(claims[files[0]]) > 1:
                raise ValueError(
                    f"{files[0]} matches images in several folders. Put each such file in a "
                    "subfolder that is named as its image's folder is."
                )
            return files[0]

        return companion

    def _best(self, image: Path, files: list[Path]) -> list[Path]:
        """Of the files whose subfolders are the image's last folders, those that have the most."""
        assert self.path is not None
        folders = [_folded(name) for name in reversed(image.parent.parts)]
        by_depth = defaultdict(list)
        for file in files:
            subfolders = [_folded(name) for name in file.parent.relative_to(self.path).parts]
            if subfolders[::-1] == folders[: len(subfolders)]:
                by_depth[len(subfolders)].append(file)
        best = by_depth[max(by_depth, default=0)]
        # Either tag serves for either kind, but a_mask and a_labels may both be there.
        own_kind = [one for one in best if _key(one).removesuffix("s").endswith(self.kind)]
        return own_kind or best


def _key(path: Path) -> str:
    return _folded(Source(path).stem)


def _folded(name: str) -> str:
    # macOS stores an accent apart from its letter.
    return unicodedata.normalize("NFC", name).casefold()


def _is_folder(path: Path) -> bool:
    """Whether this is a folder of files, and not a Zarr."""
    markers = ("zarr.json", ".zarray", ".zgroup")
    return path.is_dir() and not any((path / marker).exists() for marker in markers)


def _is_own_output(path: Path) -> bool:
    in_figures = _FIGURES.search(path.as_posix()) and (path.parent / RECORDS).is_dir()
    return bool(in_figures or _OWN_OUTPUT.search(path.as_posix()))


def _is_image(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(images.SUFFIXES)


def _files_at(path: Path, skip: Collection[Path] = ()) -> Iterator[Path]:
    """A file itself, or the files and Zarrs in a folder and below that are not hidden."""
    return _walk(path, {one.resolve() for one in skip}) if _is_folder(path) else iter([path])


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=_in_counting_order):
        hidden = entry.name.startswith(".") or entry.name in (SET_ASIDE, *SYSTEM_FILES)
        if hidden or entry.resolve() in seen:
            continue
        if _is_folder(entry) and entry.suffix.lower() != ".zarr":
            yield from _walk(entry, seen)
        else:
            yield entry


def _in_counting_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name.casefold()), path.name


def _images_in(file: Path) -> list[Source]:
    if file.is_dir():
        from ..io.readers.ome_zarr import images_in

        if len(wells := images_in(file)) > 1:  # a plate is laid out as a folder is
            return list(map(Source, wells))
    return [Source(file, scene) for scene in images.scenes(file)]
