"""Values between the points of a volume's lattice, never mixing two different directions."""

import math
from collections.abc import Sequence

import numpy as np

from ...compute.jit import kernel
from ...compute.parallel import in_bands
from ...core import angles
from ...core.arrays import Array, Fields, Floats
from ...core.fields import FIELDS, Blend
from ...core.progress import Progress
from ..interpolation import JUMP, Targets
from .tensors import f32, u64

_CONTINUES = math.cos(JUMP * math.pi)
_BAND_PLANES = 16


def interpolate(fields: Fields, targets: Sequence[Targets], progress: Progress) -> Fields:
    """One volume's fields at these planes, rows and columns.

    Each place has the directions of its nearest point. Along each axis in turn they are blended
    with those of the next point that continue them, as vectors.
    """
    planes, rows, cols = targets
    shape = tuple(len(one.nearest) for one in targets)
    result = {name: np.empty((*v.shape[:-3], *shape), v.dtype) for name, v in fields.items()}
    linear = [name for name in fields if FIELDS[name].blend is Blend.LINEAR]
    stepwise = [name for name in fields if FIELDS[name].blend is Blend.NEAREST]

    def band(start: int, stop: int) -> None:
        nearest = planes.nearest[start:stop]
        first = max(nearest[nearest >= 0].min(initial=nearest.max()) - 1, 0)
        near = {name: v[..., first : max(nearest.max(), 0) + 2, :, :] for name, v in fields.items()}
        nearest, offset = np.maximum(nearest - first, -1), planes.offset[start:stop]
        for name in stepwise:
            out = result[name][..., start:stop, :, :]
            values = near[name].take(cols.nearest, -1).take(rows.nearest, -2)
            values.take(nearest, -3, out=out, mode="wrap")
            out[..., nearest < 0, :, :] = FIELDS[name].missing
            out[..., rows.nearest < 0, :] = out[..., cols.nearest < 0] = FIELDS[name].missing
        ranks = max(sum(not np.isnan(one).all() for one in near["angle"]), 1)
        for name in ("angle", "elevation", *linear):
            result[name][ranks:, start:stop] = np.nan
        vectors = angles.to_direction(near["angle"][:ranks], near["elevation"][:ranks])
        values = np.stack([*vectors, *(near[name][:ranks] for name in linear)], 1, dtype=f32)
        values = _along_rows(_along_rows(values.swapaxes(-1, -2), cols).swapaxes(-1, -2), rows)
        values = values.reshape(*values.shape[:2], 1, -1, shape[1] * shape[2])
        for index in range(stop - start):  # a plane at a time, which stays in the cache
            one = Targets(nearest[index : index + 1], offset[index : index + 1])
            z, y, x, *others = (
                _along_rows(values, one).reshape(ranks, -1, *shape[1:]).swapaxes(0, 1)
            )
            blended = (*angles.from_direction(z, y, x), *others)
            for name, plane in zip(("angle", "elevation", *linear), blended, strict=True):
                result[name][:ranks, start + index] = plane

    in_bands(band, shape[0], progress, most=_BAND_PLANES)
    return result


def _along_rows(values: Floats, targets: Targets) -> Floats:
    """Interpolate ``(ranks, channels, planes, rows, cols)``, whose first channels are a vector."""
    out = np.empty((*values.shape[:3], len(targets.nearest), values.shape[4]), f32)
    _blend(np.ascontiguousarray(values), *targets, out)
    return out


@kernel
def _blend(values: Floats, nearest: Array, offset: Floats, out: Floats) -> None:
    ranks, channels, planes, height, width = values.shape
    weights, left = np.empty(width, f32), np.empty(width, f32)
    for plane in range(planes):
        for row, own in enumerate(nearest):
            other = min(max(own + (1 if offset[row] > 0 else -1), 0), height - 1)
            for rank in range(ranks):
                if own < 0:
                    out[rank, :, plane, row] = np.nan
                    continue
                left[:] = abs(offset[row])
                for partner in range(ranks):
                    az, ay, ax = (
                        values[rank, 0, plane, own],
                        values[rank, 1, plane, own],
                        values[rank, 2, plane, own],
                    )
                    bz, by, bx = (
                        values[partner, 0, plane, other],
                        values[partner, 1, plane, other],
                        values[partner, 2, plane, other],
                    )
                    for i in range(u64(width)):
                        cosine = az[i] * bz[i] + ay[i] * by[i] + ax[i] * bx[i]
                        continues = abs(cosine) > f32(_CONTINUES)
                        weights[i] = np.copysign(left[i], cosine) if continues else f32(0)
                        left[i] = f32(0) if continues else left[i]
                    for c in range(channels):
                        mine, theirs = values[rank, c, plane, own], values[partner, c, plane, other]
                        line = out[rank, c, plane, row]
                        for i in range(u64(width)):
                            weight = weights[i]
                            change = (weight if c < 3 else abs(weight)) * theirs[i] - abs(
                                weight
                            ) * mine[i]
                            so_far = mine[i] if partner == 0 else line[i]
                            line[i] = (
                                so_far + change if (weight != 0) & (change == change) else so_far
                            )
