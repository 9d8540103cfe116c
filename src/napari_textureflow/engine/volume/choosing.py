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
#: Shrinking z must make fibres this many times rounder, or the specimen itself is long in z.
_ROUNDER = 1.25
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

    def roundness(rung: int) -> float:
        sides = (finest * _RUNG ** (rung + 1), finest * _RUNG, finest * _RUNG)
        return shape_on(sides, sides).roundness if fits(sides) else math.nan

    # Blur does not turn a sheet, whose brightness varies along one line alone.
    blur = parameters.axial_blur or (1.0 if sheets else _axial_blur(roundness))

    def shapes(rung: int) -> tuple[_Shape, _Shape]:
        fine, coarse = (spacing(finest * _RUNG**one, blur) for one in (rung, rung + 1))
        return shape_on(fine, fine), shape_on(coarse if fits(coarse) else fine, fine)

    if parameters.step is None:
        scale = finest * round(_RUNG ** _scale(shapes, sheets), 1)
    else:
        scale = max(parameters.step / 2, finest)
    measurer = VolumeMeasurer(voxel_size, spacing(scale, blur), sheets)
    return measurer, parameters.replace(step=2 * scale, axial_blur=blur)


def _axial_blur(roundness: Callable[[int], float]) -> float:
    """The factor by which z must shrink for fibres to be round, if that clearly rounds them.

    `roundness` is NaN at a rung that cannot be tried.
    """
    best = 0
    while best < _RUNGS and roundness(best + 1) > roundness(best):
        best += 1
    if not roundness(best) > _ROUNDER * roundness(0):
        return 1.0
    before, peak, after = map(roundness, (best - 1, best, best + 1))
    vertex = (after - before) / (2 * (2 * peak - before - after)) if peak > after else 0
    return float(round(_RUNG ** (best + vertex), 2))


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

    def eigenvalues(sample: Floats) -> Floats:
        sides = np.minimum(sample.shape / steps, counts + 4.5).astype(int).clip(6) // 2 * 2
        corner = (np.subtract(sample.shape, 1) - (sides - 1) * steps) / 2
        grid = Lattice(tuple(sides), tuple(steps), tuple(corner))
        inner = cast_votes(resampled(sample, grid), sheets).misfit[:, 1:-1, 1:-1, 1:-1]
        local = smooth(inner, 0.7)
        least, middle, _ = axes_of(local)
        return np.array([least, middle, trace(local) - least - middle]).reshape(3, -1)

    least, middle, most = np.hstack(parallel_map(eigenvalues, samples)) + TINY
    weights = np.minimum(most, np.quantile(most, 0.98))  # so that no one speck decides
    vagueness = float(np.average(least / middle, weights=weights))
    # Blobs are no measure of roundness, however bright.
    on_fibres = np.sqrt(weights) * (1 - least / middle) ** 4 + TINY
    roundness = float(np.average((middle - least) / most, weights=on_fibres))
    return _Shape(roundness, vagueness, float(np.mean((1 - least / most) * weights)))
