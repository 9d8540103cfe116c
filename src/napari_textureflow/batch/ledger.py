"""The one way in which a command changes files: under a lock, and only files that it wrote."""

import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.atomic import atomic_folder, atomic_path, remove, remove_abandoned
from .inputs import RECORDS, SET_ASIDE, as_typed
from .origin import checksum, digest
from .running import Reporter


class UsersFileError(ValueError):
    """A file of the user's is in the way."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{as_typed(path)} is your own file, or has changed since it was written, so it is "
            "not replaced. Move it away, or choose another output."
        )


@dataclass(frozen=True)
class Ledger:
    """Writes in the folder `root` and below, and knows what was written there by its checksum."""

    root: Path
    #: What the run reads, with links resolved. None of it is ever replaced.
    inputs: set[Path]
    reporter: Reporter

    def lists(self, path: Path) -> bool:
        """Whether a command wrote a file of this name, even if it has been changed since."""
        return _record(path).exists()

    def may_replace(self, path: Path) -> bool:
        """Whether `path` holds nothing, or byte for byte what a command wrote there."""
        if not path.exists() or path.resolve() in self.inputs:
            return not os.path.lexists(path)
        if self.lists(path):
            return checksum(path).encode() in _record(path).read_bytes()
        return not (any(path.iterdir()) if path.is_dir() else path.stat().st_size)

    def write(self, path: Path, save: Callable[[Path], None], *, set_aside: bool = False) -> None:
        """Put what `save` writes at `path`. A user's file there is set aside, or else raises."""
        _make_records(path.parent)
        with (atomic_folder if path.suffix.lower() == ".zarr" else atomic_path)(path) as temporary:
            save(temporary)
            if not self.may_replace(path):  # this late, since the user may save there meanwhile
                if not set_aside:
                    raise UsersFileError(path)
                self.remove(path, set_aside=True)
            with _record(path).open("a") as record:  # first, so that no kill leaves it unlisted
                print(checksum(temporary), file=record)

    def remove(self, path: Path, *, set_aside: bool) -> None:
        """Delete a file if it is as it was written. Otherwise set it aside, or leave it."""
        if self.may_replace(path):
            remove(path)
        elif set_aside:
            self.set_aside(path)
        remove(_record(path))

    def set_aside(self, path: Path) -> None:
        """Move a file to a free place in the folder `SET_ASIDE`, and say so."""
        folders = (self.root / SET_ASIDE / str(number) for number in itertools.count(1))
        places = (folder / path.relative_to(self.root) for folder in folders)
        free = next(place for place in places if not os.path.lexists(place))
        free.parent.mkdir(parents=True, exist_ok=True)
        path.rename(free)
        self.reporter.note(f"Moved the earlier {as_typed(path)} to {as_typed(free)}")


@contextmanager
def holding(
    output: Path, inputs: Iterable[Path], reporter: Reporter, *, is_folder: bool
) -> Iterator[Ledger]:
    """Wait until no other run writes to `output`, and then keep the others waiting."""
    read, real = {path.resolve() for path in inputs}, output.resolve()
    holds_input = not is_folder and any(real in path.parents for path in read)
    if holds_input or not read.isdisjoint([real, *real.parents]):
        raise ValueError(f"Writing {output} would change an input. Choose another output.")
    root = output if is_folder else output.parent
    _make_records(root)
    lock = FileLock(root / RECORDS / "lock" if is_folder else f"{_record(output)}.lock")
    for waited in itertools.count():
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
            break
        if not waited:
            reporter.note(f"Waiting for another run that writes to {as_typed(output)}")
        reporter.progress(0.0)  # which may cancel
    try:
        remove_abandoned(root)
        yield Ledger(root, read, reporter)
    finally:
        lock.release()


def _record(path: Path) -> Path:
    """The hidden file that has the checksum of all that was written at `path`."""
    return path.parent / RECORDS / digest(path.name)[:20]


def _make_records(folder: Path) -> None:
    (folder / RECORDS).mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # whoever may write in the folder must be able to record it
        shutil.copymode(folder, folder / RECORDS)
