"""The default method: match rings and band energies with the patch's, then register."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import angles
from ...arrays import Array, Floats
from ...lattice import Lattice
from ...progress import Progress, part
from . import bands
from .fitting import Warp
from .grids import Plane, blur
from .labels import Labels, Prior, pick
from .model import FINE, Model
from .registration import Registered
from .rings import TURN, ScaleSpace, poses

_PRIOR = Prior(turn_rate=0.08, scale_rate=0.25, cap=1.0)
_FINE_PRIOR = Prior(turn_rate=0.06, scale_rate=0.0, cap=1.0)
#: The cost of band energies that have nothing in common with the patch's.
_BAND_WEIGHT = 6.0
#: A mismatch of rings that is as good as none.
_NOISE = 0.05
#: How strongly the fine search holds to the coarse one's rotation, where that is smooth.
_LOYALTY = 0.3
#: The closest that the nodes of the full search come, in pixels.
_LEAST_PITCH = 8.0
#: Large rings match less well, but are less biased in scale, so their weights are raised.
_LARGE_RING_TRUST = 3.0
#: The windows of the fit after each round of registration, in steps of the fine grid.
_WINDOWS = ((1.3,), (1.2, 2.4, 4.5))


@dataclass(frozen=True)
class Match:
    """The texture's best pose at each point of a grid, whether or not it is there."""

    warp: Warp
    registered: Registered
    #: The cosine between the band amplitudes there and the patch's.
    band_similarity: Floats
    #: By how much the cost of the rotation is below that of the others.
    decisiveness: Floats


@dataclass(frozen=True)
class Search:
    """A texture, and the sizes at which it is sought. Scales are from its pixels to the image's."""

    model: Model
    #: The scale at which it is as large as in the patch, and the least and greatest scales.
    natural: float
    least: float
    greatest: float

    @property
    def pitch(self) -> float:
        """Of the grid on which every label is tried."""
        return max(self.model.radius * self.natural, _LEAST_PITCH)

    @property
    def shifts(self) -> Array:
        """Each scale, as a number of bands."""
        first, last = (
            round(bands.PER_OCTAVE * math.log2(s), 6) for s in (self.least, self.greatest)
        )
        return np.arange(math.floor(first), math.ceil(last) + 1)

    @property
    def labels(self) -> Labels:
        scales = np.exp2(self.shifts / bands.PER_OCTAVE)
        return Labels(scales, self.model.period, self.model.similarity)

    def match(self, plane: Plane, progress: Progress) -> Match:
        """Label a coarse grid, label a finer grid's rotations, and register."""
        labels, grid = self.labels, plane.grid(self.pitch)
        space = ScaleSpace.of(plane, 1.2 * self.model.radius * self.greatest)
        progress(0.0)
        similarity = labels.folded(self.band_similarities(plane, grid, part(progress, 0, 0.1)))
        costs = self.ring_costs(space, grid, part(progress, 0.1, 0.5))
        costs += _BAND_WEIGHT * (1 - similarity)
        label, values = labels.solve(costs, _PRIOR, plane, grid, part(progress, 0.5, 0.55))
        fine = plane.grid(FINE * self.pitch)
        warp = labels.smooth(grid, values).on(fine)
        warp = self._search_turns(plane, space, warp, part(progress, 0.55, 0.65))
        warp, registered = self._register(space, warp, part(progress, 0.65, 1.0))
        decisiveness = pick(costs.mean(axis=-1), label // labels.turns) - pick(costs, label)
        return Match(
            warp,
            registered,
            blur(pick(similarity, label), grid, fine, self.pitch / 2),
            blur(decisiveness, grid, fine, 1.5 * self.pitch),
        )

    def ring_costs(self, space: ScaleSpace, grid: Lattice, progress: Progress) -> Floats:
        """``(*grid.shape, scales, turns)``: the log of the best place's mismatch."""
        labels, places = self.labels, self.model.places
        at = poses(grid.positions[:, :, None], 0.0, places.radius * labels.scales)
        costs = _log_mismatch(labels.folded(places.best_correlations(space, at, progress)))
        # Small rings see little, and so match something at any turn. That is no evidence.
        costs -= costs.mean(axis=-1, keepdims=True)
        return costs.reshape(*grid.shape, len(labels.scales), labels.turns)

    def band_similarities(self, plane: Plane, grid: Lattice, progress: Progress) -> Floats:
        """``(*grid.shape, scales, ANGLES)``: the cosine of band amplitudes with the patch's."""
        own, shifts = self.model.bands, self.shifts
        seen = range(max(own.start + shifts[0], 0), max(own.stop + shifts[-1], 1))
        energies = bands.band_energies(plane, seen, grid, 0.6 * self.pitch, progress)
        templates = np.zeros((len(shifts), bands.DIRECTIONS, *energies.shape[2:]), np.float32)
        for template, shift in zip(templates, shifts, strict=True):
            resolved = np.arange(max(own.start, -shift), own.stop)
            energy = self.model.energies[resolved]
            share = energy.sum() / self.model.energies[own].sum()
            amplitudes = np.sqrt(energy / max(energy.sum(), 1e-30)) * share**0.1
            for turn in range(bands.DIRECTIONS):
                template[turn, resolved + shift - seen.start] = np.roll(amplitudes, turn, axis=1)
        compared = templates[:, 0].any(axis=-1).T.astype(np.float32)
        lengths = np.sqrt(energies.sum(axis=-1) @ compared + 1e-12)
        flat = np.sqrt(energies).reshape(*grid.shape, -1)
        products = flat @ templates.reshape(-1, flat.shape[-1]).T
        return np.tile(products.reshape(*lengths.shape, -1) / lengths[..., None], 2)

    def _search_turns(
        self, plane: Plane, space: ScaleSpace, warp: Warp, progress: Progress
    ) -> Warp:
        """Try every rotation again on smaller rings, to place edges and singularities better."""
        labels, places, grid = (
            replace(self.labels, scales=np.ones(1)),
            self.model.fine_places,
            warp.grid,
        )
        rotation, log_scale = warp.values
        at = poses(grid.positions, 0.0, places.radius * np.exp(log_scale))
        costs = _log_mismatch(labels.folded(places.best_correlations(space, at, progress)))
        steps = (rotation / TURN)[..., None]
        away = angles.difference(np.arange(labels.turns, dtype=np.float32), steps, labels.turns)
        freedom = 1 + blur(_roughness(steps, labels.turns) ** 2, grid, grid, grid.step[0])
        costs = costs.reshape(away.shape) + _LOYALTY * np.minimum(away**2 / freedom, 4)
        _, values = labels.solve(costs, _FINE_PRIOR, plane, grid, part(progress, 1, 1))
        values[1] = log_scale
        return labels.smooth(grid, values)

    def _register(
        self, space: ScaleSpace, warp: Warp, progress: Progress
    ) -> tuple[Warp, Registered]:
        """Small rings follow the rotation closely; large ones see enough to tell the scale."""
        share = 1 / (len(_WINDOWS) + 1)
        large = self.model.registrar.register(space, warp, part(progress, 0, share))
        for number, sigmas in enumerate(_WINDOWS, start=1):
            stage = part(progress, number * share, (number + 1) * share)
            small = self.model.fine_registrar.register(space, warp, stage)
            warp = warp.fitted(*small.with_scales_of(large, _LARGE_RING_TRUST), sigmas)
            log_scale = warp.values[1]
            np.clip(log_scale, math.log(self.least), math.log(self.greatest), out=log_scale)
        return warp, small


def _log_mismatch(correlation: Floats) -> Floats:
    return np.log(np.float32(1 + _NOISE) - correlation * correlation)


def _roughness(values: Floats, period: int) -> Floats:
    """The largest difference between each value and its eight neighbours."""
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), mode="edge")
    rows, cols, _ = values.shape
    around = [padded[r : r + rows, c : c + cols] for r in range(3) for c in range(3)]
    roughness: Floats = abs(angles.difference(np.stack(around), values, period)).max(axis=0)
    return roughness
