"""Relaxing a volume's flow by robust local fits.

The plane's network holds every direction and curvature as a label. In a volume that would be
millions a point. Instead each direction is judged by the support of its 26 neighbours, holes take
the direction that their neighbours support best, and a line is fitted through those that agree.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ...compute.jit import inline, kernel
from ...compute.parallel import in_bands
from ...core import angles
from ...core.arrays import Array, Fields, Floats
from ...core.fields import FIELDS, Carry
from ...core.progress import Progress, part
from .tensors import f32

#: How many points away the flow bears on a point, rounded up to keep the engine's tiles aligned.
HALO = 8
CURVATURES = ("bend", "splay", "twist")

#: Directions that differ by more than this support each other no longer.
_AGREES = math.cos(math.radians(30))
#: The least spread, as a squared sine, that a neighbourhood is taken to have: about 2 degrees.
_LEAST_SPREAD = 1e-3
#: A direction moves half-way to its fit at this squared sine between them: about 4 degrees.
_CLEARLY_OFF = 5e-3
#: A hole closes by one point in each round.
_ROUNDS = 4
#: The support that fills a point. Beside a flat front it is 9 of 26, so fronts stay where they are.
_FILLS = 0.38
#: The vector of a point without a direction.
_NONE = (f32(0), f32(0), f32(0))


def relaxed_names(names: Iterable[str]) -> tuple[str, ...]:
    """The arrays of a relaxed flow."""
    return tuple(dict.fromkeys([*names, *CURVATURES, "inferred"]))


def relax_volume(
    fields: Fields, pitch: Sequence[float], least_support: float, progress: Progress
) -> Fields:
    """Relax one volume's fields. `pitch` is the distance between points along each axis."""
    # A layer of background all around spares the kernels any test for the border.
    inner, layer = np.s_[..., 1:-1, 1:-1, 1:-1], [(1, 1)] * 3
    vectors = np.stack(
        angles.to_direction(fields["angle"], fields["elevation"]), axis=-1, dtype=f32
    )
    vectors = np.pad(np.nan_to_num(vectors), [(0, 0), *layer, (0, 0)])
    live = np.pad((fields["signal"] != 0) | np.isfinite(fields["angle"][0]), layer)
    shape, depth = vectors.shape[:-1], live.shape[0] - 2

    support = np.zeros(shape, f32)
    in_bands(lambda a, b: _judge(vectors, live, a, b, support), depth, part(progress, 0, 0.3))
    kept = support >= least_support
    order = np.argsort(~kept, axis=0, kind="stable")  # ranks have no gaps
    vectors = np.take_along_axis(vectors * kept[..., None], order[..., None], axis=0)
    kept = np.take_along_axis(kept, order, axis=0)

    for _ in range(_ROUNDS):
        holes = np.argwhere(live & ~vectors[0].any(axis=-1))
        filling = np.zeros((len(holes), 3), f32)
        _fill(vectors, live, holes, filling)
        vectors[0, *holes.T] = filling
        progress(0.4)

    fitted, sides = np.full((7, *shape), np.nan, f32), np.array(pitch, f32)
    in_bands(lambda a, b: _fit(vectors, live, sides, a, b, fitted), depth, part(progress, 0.4, 1))
    z, y, x, *computed = fitted[inner]
    names = ("angle", "elevation", "confidence", *CURVATURES)
    result = dict(
        zip(names, (*angles.from_direction(z, y, x), *map(np.copy, computed)), strict=True)
    )
    kept, order = kept[inner], order[inner]
    was_inferred = np.take_along_axis(fields.get("inferred", np.zeros_like(kept)), order, axis=0)
    result["inferred"] = np.where(kept, was_inferred, np.isfinite(z))
    for name, values in fields.items():
        if FIELDS[name].carry is Carry.KEPT:
            result[name] = values
        elif name not in result:
            result[name] = np.where(kept, np.take_along_axis(values, order, axis=0), np.nan)
    return result


@inline
def _partner(vectors: Floats, z: int, y: int, x: int, n: tuple[f32, ...]) -> tuple[int, f32, f32]:
    """Which direction at a point is nearest to `n`: its rank, the cosine to it, and its support."""
    best, cosine = 0, f32(0)
    for rank in range(len(vectors)):
        one = vectors[rank, z, y, x, 0] * n[0] + vectors[rank, z, y, x, 1] * n[1]
        one += vectors[rank, z, y, x, 2] * n[2]
        if abs(one) > abs(cosine):
            best, cosine = rank, one
    support = (abs(cosine) - f32(_AGREES)) * f32(2 / (1 - _AGREES))
    return best, cosine, min(max(support, f32(0)), f32(1))


@inline
def _vector(vectors: Floats, rank: int, z: int, y: int, x: int) -> tuple[f32, f32, f32]:
    return vectors[rank, z, y, x, 0], vectors[rank, z, y, x, 1], vectors[rank, z, y, x, 2]


@inline
def _support(vectors: Floats, live: Array, z: int, y: int, x: int, n: tuple[f32, ...]) -> f32:
    """How well the neighbours that are not background agree with `n`. It needs several."""
    total, count = f32(0), 0
    for k in range(z - 1, z + 2):
        for j in range(y - 1, y + 2):
            for i in range(x - 1, x + 2):
                if live[k, j, i] and (k != z or j != y or i != x):
                    total += _partner(vectors, k, j, i, n)[2]
                    count += 1
    return total / f32(max(count, 5))


@kernel
def _judge(vectors: Floats, live: Array, start: int, stop: int, support: Floats) -> None:
    for rank in range(len(vectors)):
        for z in range(start + 1, stop + 1):
            for y in range(1, live.shape[1] - 1):
                for x in range(1, live.shape[2] - 1):
                    n = _vector(vectors, rank, z, y, x)
                    if n != _NONE:
                        support[rank, z, y, x] = _support(vectors, live, z, y, x, n)


@kernel
def _fill(vectors: Floats, live: Array, holes: Array, out: Floats) -> None:
    for hole in range(len(holes)):
        z, y, x = holes[hole, 0], holes[hole, 1], holes[hole, 2]
        best = f32(_FILLS)
        for k in range(27):
            n = _vector(vectors, 0, z + k // 9 - 1, y + k // 3 % 3 - 1, x + k % 3 - 1)
            support = _support(vectors, live, z, y, x, n) if n != _NONE else f32(0)
            if support > best:
                best = support
                out[hole, 0], out[hole, 1], out[hole, 2] = n


@kernel
def _fit(vectors: Floats, live: Array, pitch: Floats, start: int, stop: int, out: Floats) -> None:
    """Fit ``n + G offset`` around each direction. `out` gets n, its support and its curvatures."""
    normal, slopes, terms = np.empty((4, 7), f32), np.empty((3, 3), f32), np.empty((8, 32), f32)
    for rank in range(len(vectors)):
        for z in range(start + 1, stop + 1):
            for y in range(1, live.shape[1] - 1):
                for x in range(1, live.shape[2] - 1):
                    n = _vector(vectors, rank, z, y, x)
                    if n == _NONE:
                        continue
                    support = _normal_equations(vectors, live, z, y, x, n, terms, normal)
                    _solve(normal)
                    # A fit has a bias of its own, so it replaces only what is clearly off.
                    a, b, c = normal[0, 4] - n[0], normal[0, 5] - n[1], normal[0, 6] - n[2]
                    off = a * a + b * b + c * c
                    share = off / (off + f32(_CLEARLY_OFF))
                    a, b, c = n[0] + share * a, n[1] + share * b, n[2] + share * c
                    scale = f32(1) / np.sqrt(a * a + b * b + c * c)
                    a, b, c = a * scale, b * scale, c * scale
                    for i in range(3):
                        for j in range(3):
                            slopes[i, j] = normal[1 + i, 4 + j] / pitch[i]  # d n_j / d x_i
                    curl_z, curl_y = slopes[1, 2] - slopes[2, 1], slopes[2, 0] - slopes[0, 2]
                    curl_x = slopes[0, 1] - slopes[1, 0]
                    twist = -(a * curl_z + b * curl_y + c * curl_x)
                    squared = curl_z * curl_z + curl_y * curl_y + curl_x * curl_x
                    bend = np.sqrt(max(squared - twist * twist, f32(0)))  # |n x curl n|
                    splay = abs(slopes[0, 0] + slopes[1, 1] + slopes[2, 2])
                    for index, value in enumerate((a, b, c, support, bend, splay, twist)):
                        out[index, rank, z, y, x] = value


@inline
def _normal_equations(
    vectors: Floats,
    live: Array,
    z: int,
    y: int,
    x: int,
    n: tuple[f32, ...],
    terms: Floats,
    out: Floats,
) -> f32:
    """Fill the four equations of the weighted fit, with three right sides. Returns the support.

    Weights fall off at the neighbours' own spread, so a fibre is not pulled by one that it touches.
    """
    terms[:] = 0
    total, count, sharpness = f32(0), 0, f32(0)
    for k in range(27):
        dz, dy, dx = k // 9 - 1, k // 3 % 3 - 1, k % 3 - 1
        count += live[z + dz, y + dy, x + dx]
        rank, cosine, support = _partner(vectors, z + dz, y + dy, x + dx, n)
        sign = f32(-1) if cosine < 0 else f32(1)
        terms[0, k], terms[1, k], terms[2, k], terms[3, k] = support > 0, dz, dy, dx
        for c in range(3):
            terms[4 + c, k] = sign * vectors[rank, z + dz, y + dy, x + dx, c]
        terms[7, k] = f32(1) - cosine * cosine
        total += support
        sharpness += support / (terms[7, k] + f32(_LEAST_SPREAD)) if k != 13 else f32(0)
    spread = f32(2) * total / (sharpness + f32(1))  # twice the harmonic mean
    for k in range(32):
        weight = spread / (spread + terms[7, k])
        terms[7, k] = terms[0, k] * weight * weight
    for row in range(4):
        for col in range(7):
            product = f32(1e-4) if row == col else f32(0)  # no neighbours, no slope
            for k in range(32):
                product += terms[7, k] * terms[row, k] * terms[col, k]
            out[row, col] = product
    return min(total / f32(count), f32(1))


@inline
def _solve(equations: Floats) -> None:
    """Gauss-Jordan elimination, in place. A positive definite matrix needs no pivoting."""
    for pivot in range(4):
        scale = f32(1) / equations[pivot, pivot]
        for col in range(7):
            equations[pivot, col] *= scale
        for row in range(4):
            factor = f32(0) if row == pivot else equations[row, pivot]
            for col in range(7):
                equations[row, col] -= factor * equations[pivot, col]
