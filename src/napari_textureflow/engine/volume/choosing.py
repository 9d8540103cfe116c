"""The automatic choices for a volume: its axial blur, and the finest scale worth measuring."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...compute.gaussian import TINY
from ...compute.parallel import parallel_map
from ...core.arrays import Floats
from ...core.lattice import Lattice
from ...core.settings import Parameters
from .grids import resampled, smooth
from .measuring import VolumeMeasurer, filled
from .tensors import axes_of, trace
from .votes import cast_votes

#: Scales and blurs are tried at powers of this, up to so many.
_RUNG, _RUNGS = math.sqrt(2), 6
#: Each trial looks at this many voxels along each side of a sample.
_TRIAL_SIDE = 40
#: Shrinking z must make fibres this many times rounder, or the specimen itself is long in z.
_ROUNDER = 1.25
#: Fibres are wider than the filter while its response grows by this factor at each rung.
_GROWTH = 1.5


class _Shape(NamedTuple):
    """The votes of a sample, where it is bright. Their eigenvalues are l1 >= l2 >= l3."""

    #: ``(l2 - l3) / l1``: 1 for round fibres, 0 for ribbons and for noise.
    roundness: float
    #: ``l3 / l2``: 0 for a clear direction, 1 for none.
    vagueness: float
    #: ``l2 - l3``.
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
    def shape_on(sides: tuple[float, ...]) -> _Shape:
        return _shape(samples, np.divide(sides, voxel_size), sheets)

    blur = parameters.axial_blur
    if blur is None and not sheets:
        side = _RUNG * finest
        blur = _axial_blur(lambda rung: shape_on((side * _RUNG**rung, side, side)).roundness)
    blur = blur or 1.0  # blur does not turn a sheet, whose brightness varies along one line alone
    if parameters.step is None:
        rung = _scale(lambda rung: shape_on(spacing(finest * _RUNG**rung, blur)))
        scale = finest * round(_RUNG**rung, 1)
    else:
        scale = max(parameters.step / 2, finest)
    measurer = VolumeMeasurer(voxel_size, spacing(scale, blur), sheets)
    return measurer, parameters.replace(step=2 * scale, axial_blur=blur)


def _axial_blur(roundness: Callable[[int], float]) -> float:
    """The factor by which z must shrink for fibres to be round, if that clearly rounds them."""
    best = 0
    while best < _RUNGS and roundness(best + 1) > roundness(best):
        best += 1
    if not roundness(best) > _ROUNDER * roundness(0):
        return 1.0
    before, peak, after = map(roundness, (best - 1, best, best + 1))
    vertex = (after - before) / (2 * (2 * peak - before - after)) if peak > after else 0
    return float(round(_RUNG ** (best + vertex), 2))


def _scale(shape: Callable[[int], _Shape]) -> int:
    """The finest rung that is neither lost in noise nor much finer than the fibres."""
    for rung in range(_RUNGS):
        here, coarser = shape(rung), shape(rung + 1)
        is_noisy = here.vagueness > 0.5 and coarser.vagueness < 0.85 * here.vagueness
        is_too_fine = coarser.response > _GROWTH * here.response
        if not (is_noisy or (is_too_fine and coarser.vagueness < 1.1 * here.vagueness)):
            return rung
    return _RUNGS


def _shape(samples: Sequence[Floats], steps: Sequence[float], sheets: bool) -> _Shape:
    """The shape of the votes around each sample's middle, on a grid with these steps."""

    def eigenvalues(sample: Floats) -> Floats:
        sides = np.clip(np.divide(sample.shape, steps) // 2 * 2, 6, _TRIAL_SIDE).astype(int)
        corner = np.floor((np.subtract(sample.shape, 1) - (sides - 1) * steps) / 2)
        grid = Lattice(tuple(sides), tuple(steps), tuple(corner))
        inner = cast_votes(resampled(sample, grid), sheets).misfit[:, 1:-1, 1:-1, 1:-1]
        local = smooth(inner, 0.7)
        least, middle, _ = axes_of(local)
        return np.array([least, middle, trace(local) - least - middle]).reshape(3, -1)

    least, middle, most = np.hstack(parallel_map(eigenvalues, samples)) + TINY
    weights = np.minimum(most, np.quantile(most, 0.98))  # so that no one speck decides
    ratios = (middle - least) / most, least / middle
    roundness, vagueness = (float(np.average(one, weights=weights)) for one in ratios)
    return _Shape(roundness, vagueness, float(np.mean(ratios[0] * weights)))
