"""A flow as a Zarr group: zipped (``.tflow``) or as a folder (``.tflow.zarr``)."""

import errno
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import LocalStore, ZipStore

from ..compute.graph import require_memory, run_graph
from ..core.arrays import AnyArray, Array
from ..core.atomic import SYSTEM_FILES, atomic_folder, atomic_path, remove_abandoned
from ..core.fields import FIELDS
from ..core.flow import Flow
from ..core.progress import Progress, part
from .header import DamagedFileError, Header, describe, read_header

_ATTRIBUTE = "textureflow"
_CHUNK_SIDE, _VOLUME_CHUNK_SIDE = 512, 96
_CHUNK_KEY = re.compile(r"(\w+)/c(/\d+)+")


def save_zipped(flow: Flow, path: Path, progress: Progress) -> None:
    """Write a ``.tflow``."""
    with atomic_path(path) as temporary:
        if flow.is_lazy:
            flow = flow.compute(progress=part(progress, 0, 0.9))
            progress = part(progress, 0.9, 1)
        attributes = {_ATTRIBUTE: describe(flow)}  # computing drops the directions that are empty
        with ZipStore(temporary, mode="w") as store:
            _write_eagerly(flow, zarr.create_group(store, attributes=attributes), progress)


def save_folder(flow: Flow, path: Path, progress: Progress) -> None:
    """Write a ``.tflow.zarr``. A lazy flow is computed once, and written chunk by chunk."""
    header = describe(flow)
    _require_replaceable(path)
    remove_abandoned(path.parent)
    with atomic_folder(path) as temporary:
        group = zarr.create_group(LocalStore(temporary))
        (_write_lazily if flow.is_lazy else _write_eagerly)(flow, group, progress)
        if _missing_chunks(temporary, dict(group.arrays())):
            raise OSError(errno.EIO, "Chunks are missing; every worker must reach this folder")
        # Last, so that a folder that was left unfinished does not open.
        group.attrs[_ATTRIBUTE] = header
        _require_replaceable(path)


def load_zipped(path: Path) -> Flow:
    """Read a ``.tflow`` into memory."""
    with _opened(path) as (header, arrays):
        require_memory(sum(array.nbytes for array in arrays.values()))
        with _as_damage(path):
            return header.flow({name: array[...] for name, array in arrays.items()})


def load_folder(path: Path) -> Flow:
    """Open a ``.tflow.zarr``. Its arrays are read when they are needed."""
    import dask.array as da

    with _opened(path) as (header, arrays):
        stored = {name: _StoredField(path.resolve(), array) for name, array in arrays.items()}
    return header.flow(
        {
            name: da.from_array(field, field.array.chunks, meta=np.empty(0, field.dtype))
            for name, field in stored.items()
        }
    )


def load_header(path: Path) -> Header:
    """The header of a store of either kind that has all its chunks."""
    if path.is_file():
        with _as_damage(path), zipfile.ZipFile(path) as archive:
            if entry := archive.testzip():
                raise ValueError(f"{entry} fails its checksum")
    with _opened(path) as (header, _):
        return header


class _StoredField:
    """An array in a folder, which may be damaged or replaced between one read and the next."""

    def __init__(self, path: Path, array: AnyArray) -> None:
        self.path, self.array, self.modified = path, array, _modified(path)
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim

    def __dask_tokenize__(self) -> tuple[str, str, int]:
        return str(self.path), self.array.path, self.modified

    def __getitem__(self, index: Any) -> Array:
        with _as_damage(self.path):
            values = np.asarray(self.array[index])
        if _modified(self.path) != self.modified:
            raise ValueError(f"{self.path} has changed since it was opened. Open it again.")
        return values


def _modified(folder: Path) -> int:
    return (folder / "zarr.json").stat().st_mtime_ns


def _write_eagerly(flow: Flow, group: zarr.Group, progress: Progress) -> None:
    side = _VOLUME_CHUNK_SIDE if flow.is_volume else _CHUNK_SIDE
    for done, (name, values) in enumerate(flow.fields.items(), start=1):
        _create(group, name, values, (side,) * flow.lattice.ndim)[...] = values
        progress(done / len(flow.fields))


def _write_lazily(flow: Flow, group: zarr.Group, progress: Progress) -> None:
    import dask.array as da

    sources, targets = [], []
    for name, values in flow.fields.items():
        values = da.asarray(values)
        targets.append(_create(group, name, values, values.chunksize[-flow.lattice.ndim :]))
        # One task to a chunk, so that tasks need no lock and can be run again.
        sources.append(values.rechunk(targets[-1].chunks))
    run_graph(*da.store(sources, targets, lock=False, compute=False), progress=progress)


def _create(group: zarr.Group, name: str, values: AnyArray, tile: tuple[int, ...]) -> AnyArray:
    directions = values.shape[:1] if FIELDS[name].per_direction else ()
    frame_axes = values.ndim - len(tile) - len(directions)
    return group.create_array(
        name,
        shape=values.shape,
        dtype=values.dtype,
        chunks=(*directions, *(1,) * frame_axes, *map(min, tile, values.shape[-len(tile) :])),
        fill_value=FIELDS[name].missing,
        compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
        # Zarr reads a missing chunk as empty. With none left out, a missing one shows damage.
        config={"write_empty_chunks": True},
    )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Header, dict[str, AnyArray]]]:
    """The header and the arrays of a store of either kind, checked to be whole."""
    with _as_damage(path):
        if not path.is_dir():
            zipfile.ZipFile(path).close()
        store = LocalStore(path.resolve(), read_only=True) if path.is_dir() else ZipStore(path)
    with store:
        with _as_damage(path):
            group = zarr.open_group(store, mode="r", zarr_format=3)
        header = read_header(group.attrs.get(_ATTRIBUTE), path)
        with _as_damage(path):
            arrays: dict[str, AnyArray] = {name: group[name] for name in header.fields}
            misshapen = [name for name, one in arrays.items() if one.shape != header.shape(name)]
            if wrong := misshapen or _missing_chunks(path, arrays):
                raise ValueError(f"part of its {wrong[0]} is missing")
        yield header, arrays


def _missing_chunks(path: Path, arrays: dict[str, AnyArray]) -> list[str]:
    """The arrays that lack a chunk. Zarr's own `nchunks_initialized` takes quadratic time."""
    if path.is_dir():
        keys = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
    else:
        with zipfile.ZipFile(path) as archive:
            keys = archive.namelist()
    stored = Counter(chunk[1] for key in keys if (chunk := _CHUNK_KEY.fullmatch(key)))
    return [name for name, array in arrays.items() if stored[name] != array.nchunks]


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    """Turn whatever the zip, Zarr and codec libraries raise on bad bytes into one error."""
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:
        raise DamagedFileError(path, error) from error


def _require_replaceable(path: Path) -> None:
    """Refuse to delete anything but an empty folder, or a flow with nothing else inside."""
    if not path.exists():
        return
    if path.is_dir():
        inside = {entry.name for entry in path.iterdir()} - SYSTEM_FILES
        if not inside or (inside <= {"zarr.json", *FIELDS} and _has_header(path)):
            return
    raise FileExistsError(
        f"{path} is not a saved flow, or holds other files too, so it will not be replaced. "
        "Move it, or choose another name."
    )


def _has_header(folder: Path) -> bool:
    description = folder / "zarr.json"
    return description.is_file() and f'"{_ATTRIBUTE}":'.encode() in description.read_bytes()
