"""The automatic choices for a volume: its axial blur, and the finest scale worth measuring."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...compute.parallel import parallel_map
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from ...core.settings import Parameters
from .grids import resampled, smooth
from .measuring import VolumeMeasurer, filled
from .tensors import axes_of, trace
from .votes import cast_votes

#: Scales and blurs are tried at powers of this, up to so many.
_RUNG, _RUNGS = math.sqrt(2), 6
#: Each trial looks at this many voxels along each side of a sample.
_TRIAL_SIDE = 36
#: A grid with fewer voxels than this along an axis shows little but its border, and is not tried.
_LEAST_SIDE = 10
#: Shrinking z must make fibres rounder by the first factor, or the specimen itself is long in z.
#: From there to the second, more and more of the blur is undone, so that like volumes get like.
_ROUNDER = 1.2, 1.3
#: Nothing is blurred if its `sharpness` is above this. A sharp, isotropic network has 0.7.
_SHARP = 0.4
#: Fibres are wider than the filter while its response grows by this factor at each rung.
#: Sharp edges, which a fine filter measures best, give less. Fibres leave the volume's own voxels,
#: with their noise, at the growth that an edge would give: one rung.
_GROWTH = 1.8


class _Shape(NamedTuple):
    """The votes of a sample, where it is bright. Their eigenvalues are l1 >= l2 >= l3."""

    #: ``(l2 - l3) / l1``: 1 for round fibres, 0 for ribbons and for noise.
    roundness: float
    #: ``l3 / l2``: 0 for a clear direction, 1 for none.
    vagueness: float
    #: ``l1 - l3``.
    response: float
    #: The strongest votes along z, over the strongest across it.
    sharpness: float


def prepare(
    samples: Sequence[Floats], voxel_size: tuple[float, ...], parameters: Parameters
) -> tuple[VolumeMeasurer, Parameters]:
    """A measurer, and the parameters with the step and the axial blur filled in.

    `samples` are standardised parts of the volume, and `voxel_size` is in pixels of length.
    """
    sheets, finest = parameters.structure == "sheets", min(voxel_size[1:])
    samples = [filled(sample)[0] for sample in samples]

    def spacing(scale: float, blur: float) -> tuple[float, ...]:
        # Enlarging an axis would streak its noise, which would then look like fibres.
        return tuple(map(max, (scale * blur, scale, scale), voxel_size))

    @cache
    def shape_on(sides: tuple[float, ...], region: tuple[float, ...]) -> _Shape:
        counts = _TRIAL_SIDE * np.divide(region, sides)
        return _shape(samples, np.divide(sides, voxel_size), counts, sheets)

    def fits(sides: tuple[float, ...]) -> bool:
        return bool((np.multiply(samples[0].shape, voxel_size) / sides >= _LEAST_SIDE).all())

    def shrunk(rung: int) -> _Shape:
        sides = (finest * _RUNG ** (rung + 1), finest * _RUNG, finest * _RUNG)
        return shape_on(sides, sides) if fits(sides) else _Shape(*[math.nan] * 4)

    # Blur does not turn a sheet, whose brightness varies along one line alone.
    blur = parameters.axial_blur or (1.0 if sheets else _axial_blur(shrunk))

    def shapes(rung: int) -> tuple[_Shape, _Shape]:
        fine, coarse = (spacing(finest * _RUNG**one, blur) for one in (rung, rung + 1))
        return shape_on(fine, fine), shape_on(coarse if fits(coarse) else fine, fine)

    if parameters.step is None:
        scale = finest * round(_RUNG ** _scale(shapes, sheets), 1)
    else:
        scale = max(parameters.step / 2, finest)
    measurer = VolumeMeasurer(voxel_size, spacing(scale, blur), sheets)
    return measurer, parameters.replace(step=2 * scale, axial_blur=blur)


def _axial_blur(shrunk: Callable[[int], _Shape]) -> float:
    """The factor by which z must shrink for fibres to be round, if that clearly rounds them.

    `shrunk` gives NaN at a rung that cannot be tried.
    """

    def roundness(rung: int) -> float:
        return shrunk(rung).roundness

    if not shrunk(0).sharpness < _SHARP:
        return 1.0
    best = 0
    while best < _RUNGS and roundness(best + 1) > roundness(best):
        best += 1
    if not (share := np.interp(roundness(best) / (roundness(0) + TINY), _ROUNDER, (0, 1))):
        return 1.0
    before, peak, after = map(roundness, (best - 1, best, best + 1))
    vertex = (after - before) / (2 * (2 * peak - before - after)) if peak > after else 0
    return float(round(_RUNG ** (share * (best + vertex)), 2))


def _scale(shapes: Callable[[int], tuple[_Shape, _Shape]], sheets: bool) -> int:
    """The finest rung that is neither lost in noise nor much finer than the fibres.

    `shapes` gives those of one region at a rung and at the next.
    """
    for rung in range(_RUNGS):
        here, coarser = shapes(rung)
        is_noisy = here.vagueness > 0.5 and coarser.vagueness < 0.85 * here.vagueness
        is_too_fine = coarser.response > (_GROWTH if rung or sheets else _RUNG) * here.response
        clear = max(1.1 * here.vagueness, 0.15)  # neighbours must not be blurred together
        if not (is_noisy or (is_too_fine and coarser.vagueness < clear)):
            return rung
    return _RUNGS


def _shape(samples: Sequence[Floats], steps: Array, counts: Array, sheets: bool) -> _Shape:
    """The shape of the votes around each sample's middle, on up to `counts` of these steps."""

    def measures(sample: Floats) -> Floats:
        sides = np.minimum(sample.shape / steps, counts + 4.5).astype(int).clip(6) // 2 * 2
        corner = (np.subtract(sample.shape, 1) - (sides - 1) * steps) / 2
        grid = Lattice(tuple(sides), tuple(steps), tuple(corner))
        inner = cast_votes(resampled(sample, grid), sheets).misfit[:, 1:-1, 1:-1, 1:-1]
        local = smooth(inner, 0.7)
        least, middle, _ = axes_of(local)
        zz, yy, xx, _, _, yx = inner
        across = (yy + xx) / 2 + np.hypot((yy - xx) / 2, yx)
        return np.array([least, middle, trace(local) - least - middle, zz, across]).reshape(5, -1)

    least, middle, most, zz, across = np.hstack(parallel_map(measures, samples)) + TINY
    weights = np.minimum(most, np.quantile(most, 0.98))  # so that no one speck decides
    vagueness = float(np.average(least / middle, weights=weights))
    # Blobs are no measure of roundness, however bright.
    on_fibres = np.sqrt(weights) * (1 - least / middle) ** 4 + TINY
    roundness = float(np.average((middle - least) / most, weights=on_fibres))
    response = float(np.mean((1 - least / most) * weights))
    sharpness = float(np.quantile(zz, 0.99) / np.quantile(across, 0.99))
    return _Shape(roundness, vagueness, response, sharpness)
