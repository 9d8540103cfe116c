"""Comparing the middle of a window with the most similar place in the patch.

Unlike a spectrum, this sees shapes: a head from a tail, light lines from dark ones, and the pose of
a texture that has no direction but repeats itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...compute.jit import kernel
from ...core.arrays import Array, Floats
from .evidence import Evidence, multiply_rows, sweep
from .windows import FLAT, SIDE, Windows, X, Y, taper

#: Of the middle of a window, in samples.
RADIUS = SIDE / 3
#: How many principal components of the places are kept.
_COMPONENTS = 48
#: What a place may undergo besides a change of pose: two shifts, and a change of focus.
_NUISANCES = 3

_INSIDE = np.flatnonzero(taper(RADIUS))
_TAPER = taper(RADIUS)[_INSIDE]
_LEVEL = _TAPER / np.linalg.norm(_TAPER)


def middles(windows: Windows) -> tuple[Floats, Floats]:
    """The tapered middle of each window, less its mean, with unit length; and the length it had."""
    tapered = windows.samples.take(_INSIDE, axis=1)
    tapered -= (tapered @ _LEVEL**2)[:, None]
    tapered *= _TAPER
    lengths = np.sqrt(np.vecdot(tapered, tapered)) + np.float32(1e-6)
    tapered /= lengths[:, None]
    return tapered, lengths


@dataclass(frozen=True)
class Places:
    """The middles of many upright windows of a texture, as principal components."""

    #: ``(samples, components)``.
    basis: Floats
    #: ``(components, places)``, with unit length.
    features: Floats
    #: ``(components, changes * components)``: takes a middle to its derivatives, by the nuisances
    #: and then by the pose.
    derivatives: Floats
    #: The match that the best place reaches by chance, as it does at a wrong turn.
    chance: float

    @classmethod
    def of(cls, windows: Windows, half_turns: bool, chance: float) -> "Places":
        """With `half_turns`, each place is also known upside down."""
        seen, lengths = middles(windows)
        samples = windows.samples / lengths[:, None]
        if half_turns:
            seen, samples = (np.concatenate([one, one[:, ::-1]]) for one in (seen, samples))
        basis = _principal_components(seen[::3])
        features = seen @ basis
        changes = (samples @ _derivative_filters(basis)).reshape(len(seen), _NUISANCES + 4, -1)
        changes[:, _NUISANCES:] *= windows.shown()[:, None]
        inverse = np.linalg.pinv(features.T @ features, FLAT, hermitian=True)
        derivatives = inverse @ (features.T @ changes.reshape(len(seen), -1))
        return cls(basis, np.ascontiguousarray(_unit(features).T), derivatives, chance)

    def compare(self, windows: Windows) -> tuple[Evidence, Array]:
        """What each window's best place says, and the contrast of the window's middle.

        The derivatives are those of the mean of the two (Benhimane and Malis, 2004), so the step
        changes its sign if they change roles. The place's alone would favour a larger size, since
        enlarging either leaves less in it to disagree.
        """
        seen, lengths = middles(windows)
        seen = seen @ self.basis
        best = self.features.T[(seen @ self.features).argmax(axis=1)]
        described, seen = np.vecdot(seen, seen), _unit(seen)
        mean, found = _unit(seen + best), Evidence.empty(len(seen))
        _regress(mean, mean @ self.derivatives, seen - best, found)
        found.match[:] *= described
        return found, windows.contrast * lengths / np.linalg.norm(_TAPER)


@kernel
def _regress(means: Floats, changes: Floats, gaps: Floats, found: Evidence) -> None:
    """Each gap on the changes of pose, less what its mean and the nuisances explain."""
    count, first = _NUISANCES + 6, _NUISANCES + 1
    rows, gram = np.empty((count, _COMPONENTS), np.float32), np.empty((count, count))
    for index in range(len(means)):
        for k in range(_COMPONENTS):
            rows[0, k], rows[-1, k] = means[index, k], gaps[index, k]
        for change in range(count - 2):
            for k in range(_COMPONENTS):
                rows[1 + change, k] = changes[index, change * _COMPONENTS + k]
        multiply_rows(rows, gram)
        for pivot in range(first):
            sweep(gram, pivot, 1e-3)  # the ridge drops a shift along plain lines
        found.match[index] = min(max(1 - gram[-1, -1] / 2, 0.0), 1.0) ** 2
        for row in range(4):
            found.gradient[index, row] = gram[first + row, -1]
            for col in range(4):
                found.normal[index, row, col] = gram[first + row, first + col]


def _unit(rows: Floats) -> Floats:
    units: Floats = rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + np.float32(1e-9))
    return units


def _principal_components(features: Floats) -> Floats:
    """By two rounds of subspace iteration, which is near enough."""
    basis = np.random.default_rng(0).standard_normal((features.shape[1], _COMPONENTS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(features.T @ (features @ basis))[0]
    return np.ascontiguousarray(basis)


def _derivative_filters(basis: Floats) -> Floats:
    """``(SIDE**2, changes * components)``: gives how a window's components change as it moves.

    Integrating by parts puts each derivative on the basis, which is smooth and ends at zero.
    """
    filters = np.zeros((basis.shape[1], SIDE * SIDE), np.float32)
    filters[:, _INSIDE] = (basis - np.outer(_LEVEL, _LEVEL @ basis)).T * _TAPER
    waves = (2j * np.pi * fft.fftfreq(SIDE)).astype(np.complex64)
    waves[SIDE // 2] = 0
    slope = fft.ifft(waves[:, None] * fft.fft(np.eye(SIDE, dtype=np.float32), axis=0), axis=0).real

    def right(values: Floats) -> Floats:
        return np.reshape(values.reshape(-1, SIDE) @ slope.T, filters.shape)

    def up(values: Floats) -> Floats:
        return np.reshape(-slope @ values.reshape(-1, SIDE, SIDE), filters.shape)

    nuisances = right(filters), up(filters), right(right(filters)) + up(up(filters))
    aspect, shear = right(filters * X), right(filters * Y)
    turn, size = up(filters * X) - shear, aspect + up(filters * Y)
    return np.concatenate([*nuisances, turn, size, aspect, shear]).T
