"""Saving and opening a flow, in the format that the file's name asks for."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ..core.flow import Flow
from ..core.progress import Progress, silent
from .header import Header

#: The endings under which ImageJ and spreadsheets save a table.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")


class Format(NamedTuple):
    """One way to store a flow. Its functions are named, since Zarr and pandas import slowly."""

    #: The ending of the files that we write. Its last part alone is enough to choose the format.
    suffix: str
    #: The module in this package, and its functions behind `save_flow`, `load_flow`, `load_header`.
    module: str
    save: str
    load: str
    load_header: str
    #: The last suffixes of the files that it opens.
    opens: tuple[str, ...] = ()

    def call(self, function: str, *arguments: Any) -> Any:
        """Import the format's module, and call one of its functions."""
        return getattr(import_module(f".{self.module}", __package__), function)(*arguments)


#: Every format, by its name in ``--format``.
FORMATS = {
    "tflow": Format(".tflow", "store", "save_zipped", "load_zipped", "load_header"),
    "zarr": Format(".tflow.zarr", "store", "save_folder", "load_folder", "load_header"),
    "csv": Format(".tflow.csv", "vector_csv", "save", "load", "load_header", TABLE_SUFFIXES),
}
#: The endings of the files that hold a flow.
SUFFIXES = tuple(one.suffix for one in FORMATS.values())
#: The ending of VTK image data, to which a volume's flow is exported. It does not open again.
VTK_SUFFIX = ".vti"


def save_flow(flow: Flow, path: str | Path, *, progress: Progress = silent) -> None:
    """Write a ``.tflow``, ``.tflow.zarr``, ``.tflow.csv`` or ``.vti``, whole or not at all."""
    path = Path(path)
    if path.suffix.lower() == VTK_SUFFIX:
        from .vtk import export

        export(flow, path, progress)
    elif kind := format_to_save(path):
        kind.call(kind.save, flow, path, progress)
    else:
        raise ValueError(f"Cannot save {path.name}. End its name in {' or '.join(SUFFIXES)}.")


def load_flow(path: str | Path) -> Flow:
    """Open what `save_flow` wrote (a folder lazily), or OrientationJ's table of vectors."""
    path = Path(path)
    path.stat()  # a missing file is not a damaged one
    kind = _format_to_open(path)
    flow: Flow = kind.call(kind.load, path)
    return flow


def load_header(path: Path) -> Header:
    """All but the arrays of a saved flow. It raises as `load_flow` does if the file is damaged."""
    kind = _format_to_open(path)
    header: Header = kind.call(kind.load_header, path)
    return header


def format_to_save(path: Path) -> Format | None:
    """The format that a name asks for, if any."""
    last = path.suffix.lower()
    return next((one for one in FORMATS.values() if last and one.suffix.endswith(last)), None)


def _format_to_open(path: Path) -> Format:
    if path.is_dir():
        return FORMATS["zarr"]
    last = path.suffix.lower()
    return next((one for one in FORMATS.values() if last in one.opens), FORMATS["tflow"])
