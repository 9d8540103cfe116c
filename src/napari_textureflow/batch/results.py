"""A result for each input: its name, and whether it is to be made, kept or replaced."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ..compute.graph import active_client, run_graph
from ..core.atomic import remove_abandoned
from ..core.flow import Flow
from ..core.progress import Progress, part
from ..io import flows
from ..io.header import DamagedFileError
from .backdrop import backdrop_of
from .inputs import Source, absolute, as_typed, flows_in, relative_places
from .ledger import Ledger, UsersFileError, holding
from .origin import Origin
from .running import Reporter, run_each

#: Further work on an input and its result, as soon as that is up to date.
Then: TypeAlias = Callable[[Source, Path, Progress], None]


@dataclass(frozen=True)
class Destination:
    """Where a batch writes its results, in which format, and whether with pictures."""

    #: The name of one result, or a folder.
    path: Path
    #: The format of the results in a folder, as `FORMATS` names it.
    kind: str = "tflow"
    overlay: bool = False

    @property
    def is_folder(self) -> bool:
        return flows.format_to_save(self.path) is None

    @property
    def suffix(self) -> str:
        """The ending of the results' format."""
        return (flows.format_to_save(self.path) or flows.FORMATS[self.kind]).suffix

    @property
    def streams(self) -> bool:
        """Whether the work is to be a graph: to reach a cluster, or to go to disk tile by tile."""
        return active_client() is not None or self.suffix.endswith(".zarr")

    def held(
        self, sources: Sequence[Source], also_read: Sequence[Path], reporter: Reporter
    ) -> AbstractContextManager[Ledger]:
        """Check that the results of these inputs can go here, and keep other runs away."""
        path = absolute(self.path)
        if not self.is_folder and len(sources) > 1:
            raise ValueError(f"There are {len(sources)} inputs. Give a folder as the output.")
        like_a_file = path.is_file() or path.suffix.lower() in (".png", ".tif", flows.VTK_SUFFIX)
        if self.is_folder and like_a_file and not path.is_dir():
            raise ValueError(f"The output must be a folder, or end in {', '.join(flows.SUFFIXES)}.")
        inputs = [*(source.path for source in sources), *also_read]
        return holding(path, inputs, reporter, is_folder=self.is_folder)


@dataclass(frozen=True)
class Results:
    """The results of one run, in a destination that it holds."""

    destination: Destination
    ledger: Ledger
    #: What an input's result would be made from now, and the function that makes it.
    identify: Callable[[Source], Origin]
    make: Callable[[Source, Progress], Flow]

    def update(
        self, sources: Sequence[Source], given: Sequence[Path], then: Then | None = None
    ) -> None:
        """Bring up to date the result of each input that was found under the `given` paths."""
        output, reporter = absolute(self.destination.path), self.ledger.reporter
        named = {sources[0]: (output, output)}
        plan = self._plan(sources, given) if self.destination.is_folder else named
        for folder in {target.parent for _, target in plan.values()}:
            remove_abandoned(folder)
        updated = set()

        def job(source: Source, progress: Progress) -> None:
            share = 0.8 if then else 1.0
            self._update(source, *plan[source], part(progress, 0.0, share))
            updated.add(source)
            if then:
                then(source, plan[source][1], part(progress, share, 1.0))

        run_each(job, sources, reporter)
        for earlier in filter(Origin.read, (plan[one][0] for one in sources if one not in updated)):
            reporter.note(f"{as_typed(earlier)} is left as it was, and may be out of date.")

    def _plan(
        self, sources: Sequence[Source], given: Sequence[Path]
    ) -> dict[Source, tuple[Path, Path]]:
        """Where each input's result is, and where it belongs: elsewhere if the input has moved."""
        root, suffix, lists = self.ledger.root, self.destination.suffix, self.ledger.lists
        places = relative_places([source.path for source in sources], given)
        usual = {one: root / places[one.path].with_name(one.stem + suffix) for one in sources}
        found = {p: Origin.read(p) for p in flows_in(root) if p.name.lower().endswith(suffix)}
        # A result that has lost its origin keeps no input from its name: `_update` will judge it.
        taken = {str(path).casefold() for path in found if found[path] or not lists(path)}
        owned, orphans, wanted = dict[Source, Path](), defaultdict(list), set(usual.values())
        for path, origin in found.items():
            placed = origin and path in (root / origin.place, usual.get(origin.input))
            if origin and origin.input.path.exists():
                owned |= {origin.input.resolved: path} if placed else {}
            elif origin and (placed or (path in wanted and lists(path))):
                orphans[origin.content].append(path)
        plan = {one: (owned[one.resolved],) * 2 for one in sources if one.resolved in owned}
        # Of identical images, one that finds a result under its own name is served first.
        others = [one for one in sources if one not in plan]
        for one in sorted(others, key=lambda one: usual[one] not in found):
            earlier = None
            with suppress(OSError, ValueError):  # reported when its turn comes
                if orphans and (alike := orphans[self.identify(one).content]):
                    earlier = alike.pop(alike.index(usual[one]) if usual[one] in alike else 0)
            paths = (usual[one].with_name(name + suffix) for name in _names(one))
            target = next(p for p in paths if p == earlier or str(p).casefold() not in taken)
            taken.add(str(target).casefold())
            plan[one] = earlier or target, target
        return plan

    def _update(self, source: Source, earlier: Path, target: Path, progress: Progress) -> None:
        ledger, before, drawn = self.ledger, Origin.read(earlier), _overlay(earlier).exists()
        place = target.relative_to(ledger.root).as_posix() if self.destination.is_folder else ""
        origin = replace(self.identify(source), place=place)
        intact, current = ledger.may_replace(earlier), before and before.key == origin.key
        doubtful = not intact and self._cannot_be_judged(earlier, before)
        if intact and before == origin:
            outcome = "Already done:"
        elif intact or doubtful:
            outcome = "Followed its input:" if (moved := intact and current) else "Wrote"
            flow = Flow.load(earlier) if moved else self.make(source, part(progress, 0.0, 0.9))
            flow = flow.replace(metadata={**flow.metadata, **origin.as_metadata(target)})
            saving = part(progress, 0.02 if flow.is_lazy else 0.9, 0.99)
            if not place and intact and before and before.is_of_another_image(origin):
                ledger.set_aside(earlier)  # one name was given to two results
            ledger.write(target, partial(flow.save, progress=saving), set_aside=doubtful)
            if earlier != target:
                ledger.remove(earlier, set_aside=doubtful)
            if earlier != target or doubtful:
                ledger.remove(_overlay(earlier), set_aside=doubtful)
        elif before and current and (earlier, before.folder) == (target, origin.folder):
            outcome = "Kept as you saved it:"
        else:
            raise UsersFileError(earlier)
        ledger.reporter.result(target, outcome)
        if self.destination.overlay or drawn:
            self._draw(target, origin.image)

    def _cannot_be_judged(self, path: Path, origin: Origin | None) -> bool:
        """Whether this is a result, but damaged or from release 0.1, so that no edit would show."""
        if origin and not origin.method:
            return True
        return bool(origin or self.ledger.lists(path)) and _is_damaged(path)

    def _draw(self, result: Path, source: Source) -> None:
        picture = _overlay(result)
        if picture.exists() and picture.stat().st_mtime_ns >= result.stat().st_mtime_ns:
            return
        if not self.ledger.may_replace(picture):
            self.ledger.reporter.note(f"{as_typed(picture)} is yours, and is not drawn again.")
            return
        from ..pictures.overlay import save_overlay

        flow = Flow.load(result)
        backdrop = backdrop_of(flow, source)._asdict()
        self.ledger.write(picture, partial(save_overlay, flow=flow, **backdrop))


def _is_damaged(path: Path) -> bool:
    try:
        flow = Flow.load(path)
        if flow.is_lazy:  # its damage shows only when it is read
            run_graph(*(field.max() for field in flow.fields.values()))
    except ValueError as error:
        return isinstance(error, DamagedFileError)
    return False


def _overlay(result: Path) -> Path:
    return result.with_name(f"{result.name}.png")


def _names(source: Source) -> Iterator[str]:
    """Names for an input's result, from the best on, without end."""
    yield source.stem
    parts = source.path.parent.name, source.path.name.replace(".", "-"), source.scene
    longer = "-".join(filter(None, parts)).lstrip(".")
    yield longer
    yield from (f"{longer}-{number}" for number in itertools.count(2))
